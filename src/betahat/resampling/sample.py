"""A fit's rows, held in memory in the coordinates that make refitting cheap.

With weights W, √W·X = Q·R where Q has orthonormal columns. Adding errors e/√w to the response then moves the
coefficients by R⁻¹·Q'e and leaves the residuals e - QQ'e, however collinear X is.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Batch, Column, Factor
from betahat.data.columns import concatenate, is_missing
from betahat.errors import BetahatError, DataError, counted
from betahat.model import Fit, Rowwise
from betahat.model.estimate import until_typed
from betahat.model.perrow import gather


@dataclass(frozen=True)
class Sample:
    rows: Indices
    """Where each row is in the data."""
    roots: Floats
    """√w."""
    residuals: Floats
    """Times √w."""
    response: Floats
    """Less any offset, and times √w."""
    q: Floats
    """Q', as rank × n."""
    loadings: Floats
    """R⁻¹, as p × rank, with NaN for aliased coefficients."""

    @staticmethod
    def of(fit: Fit) -> "Sample":
        solution = fit.solution
        if not solution.rank:
            raise BetahatError("The model has no coefficients to estimate. Add a term or an intercept.")
        q, done = np.empty((solution.rank, fit.n)), 0
        for piece in fit.each(_orthonormal, solution.rank):
            q[:, done : done + piece.shape[1]] = piece
            done += piece.shape[1]
        rows, roots, residuals, response = gather(fit.scan, solution, _vectors)
        with np.errstate(all="ignore"):
            return Sample(rows, roots, residuals, response, q, solution.estimates()[1])

    def leverage(self) -> Floats:
        leverage: Floats = np.einsum("ij,ij->j", self.q, self.q)
        return leverage


def _roots(rows: Rowwise) -> Floats:
    return np.ones(len(rows.residuals)) if rows.weights is None else np.sqrt(rows.weights)


def _orthonormal(rows: Rowwise) -> Floats:
    return rows.projection.loadings() * _roots(rows)


def _vectors(rows: Rowwise) -> tuple[Column, ...]:
    roots, chunk = _roots(rows), rows.chunk
    return chunk.rows, roots, rows.weighted_residuals(), (chunk.response - chunk.offset) * roots


@dataclass(frozen=True)
class Clusters:
    codes: Indices
    """Each row's cluster, numbered in the order that they first occur."""
    order: Indices
    starts: Indices

    @staticmethod
    def of(fit: Fit, name: str, rows: Indices) -> "Clusters":
        column = _column_in_rows(fit, name, rows)
        if missing := int(is_missing(column).sum()):
            raise DataError(
                f"Column {name!r} is missing in {counted(missing, 'row')} of the fit, so they are in no "
                f"cluster. Fit the model with cluster={name!r}, which leaves them out."
            )
        values = column.codes if isinstance(column, Factor) else column
        _, first, codes = np.unique(values, return_index=True, return_inverse=True)
        if len(first) < 2:
            raise DataError(f"Column {name!r} has one value in the rows used, so there is one cluster only.")
        codes = first.argsort().argsort()[codes]
        order = codes.argsort(kind="stable")
        return Clusters(codes, order, np.searchsorted(codes[order], np.arange(len(first))))

    def __len__(self) -> int:
        return len(self.starts)

    def sums(self, values: Floats) -> Floats:
        """Over the last axis, which has an entry per row."""
        return np.add.reduceat(values.take(self.order, axis=-1), self.starts, axis=-1)


def _column_in_rows(fit: Fit, name: str, rows: Indices) -> Column:
    known, source = fit.scan.coder.spelling, fit.data.source.reopened()
    selected = fit.scan.rows if name in known else source.select([source.find(name)])
    pick = partial(_column, known[name] if name in known else source.find(name))
    column = concatenate(until_typed(lambda: list(selected.map(pick))))
    if len(column) != fit.scan.rows.count:
        raise DataError(f"The data's rows have changed since the fit. Fit it again to cluster by {name!r}.")
    return column[rows]


def _column(name: str, batch: Batch) -> Column:
    return batch.columns[name]
