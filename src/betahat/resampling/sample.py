"""A fit's rows, held in memory in the coordinates that make refitting cheap.

With weights W, √W·X = Q·R where Q has orthonormal columns. Adding errors e/√w to the response then moves the
coefficients by R⁻¹·Q'e and leaves the residuals e - QQ'e, however collinear X is.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Column, Factor
from betahat.data.columns import concatenate, is_missing
from betahat.errors import BetahatError, DataError, counted
from betahat.model import Fit, Residuals
from betahat.model.augment import gather
from betahat.model.extra_columns import identifiers


@dataclass(frozen=True)
class Sample:
    fit: Fit
    roots: Floats
    """√w."""
    residuals: Floats
    """Times √w."""
    response: Floats
    """Less any offset, and times √w."""
    loadings: Floats
    """R⁻¹, as p × rank, with NaN for aliased coefficients."""

    @staticmethod
    def of(fit: Fit) -> "Sample":
        solution = fit._model.solution
        if not solution.rank:
            raise BetahatError("The model has no coefficients to estimate. Add a term or an intercept.")
        roots, residuals, response = gather(fit._model.scan, solution, _vectors)
        with np.errstate(all="ignore"):
            return Sample(fit, roots, residuals, response, solution.estimates()[1])

    @cached_property
    def q(self) -> Floats:
        """Q', as rank × n."""
        rank = self.fit._model.solution.rank
        q, done = np.empty((rank, self.fit.n)), 0
        for piece in self.fit._model.each(_orthonormal, rank):
            q[:, done : done + piece.shape[1]] = piece
            done += piece.shape[1]
        return q

    def leverage(self) -> Floats:
        leverage: Floats = np.einsum("ij,ij->j", self.q, self.q)
        return leverage


def _roots(rows: Residuals) -> Floats:
    return np.ones(len(rows.residuals)) if rows.weights is None else np.sqrt(rows.weights)


def _orthonormal(rows: Residuals) -> Floats:
    return rows.projection.loadings() * _roots(rows)


def _vectors(rows: Residuals) -> tuple[Column, ...]:
    roots, chunk = _roots(rows), rows.chunk
    return roots, rows.weighted_residuals(), (chunk.response - chunk.offset) * roots


@dataclass(frozen=True)
class Clusters:
    codes: Indices
    """Each row's cluster, numbered in the order that they first occur."""
    order: Indices
    starts: Indices

    @staticmethod
    def of(sample: Sample, name: str) -> "Clusters":
        column = _column_in_rows(sample, name)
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


def _column_in_rows(sample: Sample, name: str) -> Column:
    scan, name = sample.fit._model.extra_column(name)
    return concatenate(list(scan.map(partial(identifiers, name=name))))
