"""One regression on reduced rows, held so that a column enters or leaves it in a single update.

This is the sweep operator in square-root form. It works on vectors and not on their cross-products, so it
loses half as many digits. The vector that it holds for a column is

- outside the model, and for the response: what remains of it after the model's columns;
- inside: its row of the pseudo-inverse, which has the product 1 with that column and 0 with the others.

Either way, the response's projection on a column's vector is what moving that column does to the RSS.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.reduced_rows import ReducedRows, squared_lengths

_ILL_CONDITIONED = 1e8  # the variance inflation past which an update loses more digits than a new start


@dataclass(slots=True)
class Tableau:
    reduced: ReducedRows
    columns: Mask
    """The model's columns."""
    basic: Mask
    """Those that are not aliased."""
    vectors: Floats
    rank: int
    squares: Floats = field(init=False)
    """The vectors' squared lengths."""
    rss: float = field(init=False)
    ill_conditioned: bool = field(init=False)
    """Whether some columns are so nearly collinear that their vectors have lost half their digits."""

    @classmethod
    def of(cls, reduced: ReducedRows, columns: Mask) -> Self:
        basic = columns & reduced.independent
        vectors = reduced.vectors.copy()
        if rank := int(np.count_nonzero(basic)):
            orthonormal, triangle = factorised(vectors[basic])
            vectors -= (vectors @ orthonormal) @ orthonormal.T
            vectors[basic] = blas.dtrsm(1.0, triangle, orthonormal.T)
        tableau = cls(reduced, columns, basic, vectors, rank)
        tableau._complete()
        return tableau

    @property
    def df_resid(self) -> int:
        return int(self.reduced.df_resid(self.rank))

    def residual(self, column: int = -1) -> Floats:
        """What remains of a column outside the model, as a combination of the reduced rows' vectors."""
        combination: Floats = self.vectors.dot(self.reduced.vectors[column])
        combination *= self.basic
        combination[column] = -1.0
        return np.negative(combination, out=combination)

    def aliased(self, columns: Indices) -> Mask:
        """Which of these columns, all outside the model, are combinations of those in it."""
        reduced = self.reduced
        if not reduced.deficient:
            return np.zeros(len(columns), bool)
        coefficients = reduced.vectors[columns] @ self.vectors[self.basic].T
        rounding = reduced.slack[columns] + np.abs(coefficients) @ reduced.slack[self.basic]
        found: Mask = squared_lengths(self.vectors[columns]) <= np.square(rounding)
        found |= self.rank == self.vectors.shape[1]
        return found

    def changes(self) -> Floats:
        """How far the RSS moves if each column alone leaves or enters. Aliased ones give nonsense."""
        vectors = self.vectors
        products = vectors.dot(vectors[-1])
        np.putmask(products, self.basic, vectors.dot(self.reduced.vectors[-1]))
        changes: Floats = products * products / (self.squares + 1e-300)
        return changes

    def change(self, columns: slice) -> float:
        """The same for several columns together, where none of them and none of the model's is aliased."""
        target = self.reduced.vectors[-1] if self.basic[columns.start] else self.vectors[-1]
        return float(squared_lengths(target @ factorised(self.vectors[columns])[0]))

    def moved(self, columns: Mask) -> "Tableau":
        """The regression on these columns instead."""
        leaving = (self.basic > columns).nonzero()[0]
        if len(leaving) and self.ill_conditioned:
            return Tableau.of(self.reduced, columns)
        tableau = Tableau(self.reduced, columns, self.basic.copy(), self.vectors.copy(), self.rank)
        for column in leaving.tolist():
            tableau._pivot(column)
        tableau._complete()
        return tableau

    def _complete(self) -> None:
        """Brings in each of the model's columns that is still outside, unless it is aliased."""
        for column in (self.columns ^ self.basic).nonzero()[0].tolist():
            if not (self.reduced.deficient and self.aliased(np.array([column]))[0]):
                self._pivot(column)
        self.squares = squares = squared_lengths(self.vectors)
        self.rss, self.ill_conditioned = squares.item(-1), squares.item(squares.argmax()) > _ILL_CONDITIONED

    def _pivot(self, column: int) -> None:
        vectors, originals, basic = self.vectors, self.reduced.vectors, self.basic
        own = vectors[column]
        leaves = bool(basic[column])
        shares = vectors.dot(own)
        if leaves:
            np.negative(originals.dot(own), out=shares, where=~basic)
        else:
            np.putmask(shares, basic, vectors.dot(originals[column]))
        own = own / shares.item(column)
        blas.dger(-1.0, own, shares, a=vectors.T, overwrite_a=True)
        vectors[column] = own
        basic[column] = not leaves
        self.rank += -1 if leaves else 1


def factorised(vectors: Floats) -> tuple[Floats, Floats]:
    """Q and R of the matrix whose columns are these vectors. Below its diagonal, R holds other things."""
    packed, scalars = lapack.dgeqrf(vectors.T, lwork=32 * len(vectors))[:2]
    return lapack.dorgqr(packed, scalars, lwork=32 * len(vectors))[0], packed[: len(vectors)]
