"""The cluster of each of a fit's rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data.columns import concatenate
from betahat.data.factorize import factorize
from betahat.errors import DataError, counted, option
from betahat.model.extra_columns import identifiers
from betahat.model.fitted_model import FittedModel


@dataclass(frozen=True)
class Clusters:
    codes: Indices
    """Each row's cluster, numbered in the order that they first occur, whatever their labels."""
    order: Indices
    starts: Indices

    @staticmethod
    def of(model: FittedModel, name: str) -> "Clusters":
        scan, column = model.extra_column(name)
        codes, (keys,) = factorize([concatenate(list(scan.map(partial(identifiers, name=column))))])
        if missing := np.count_nonzero(codes < 0):
            raise DataError(
                f"Column {name!r} is missing in {counted(int(missing), 'row')} of the fit, so they are in no "
                f"cluster. Fit the model with {option('cluster', name)}, which leaves them out."
            )
        if len(keys) < 2:
            raise DataError(f"Column {name!r} has one value in the rows used, so there is one cluster only.")
        first = np.full(len(keys), len(codes))
        np.minimum.at(first, codes, np.arange(len(codes)))
        codes = first.argsort().argsort()[codes]
        order = codes.argsort(kind="stable")
        return Clusters(codes, order, np.searchsorted(codes[order], np.arange(len(keys))))

    def __len__(self) -> int:
        return len(self.starts)

    def sums(self, values: Floats) -> Floats:
        """Over the last axis, which has an entry per row."""
        return np.add.reduceat(values.take(self.order, axis=-1), self.starts, axis=-1)
