"""Thousands of small least-squares problems at once, from their cross-products.

The problems lie along the last axis of every array, so each step of the factorisation is one operation on
all of them. A stack does not settle doubtful cases. It says which columns vanished and which answers are
`accurate` by the rules of `solve`, to which its caller gives the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.double_double import DoubleDouble
from betahat.linalg.precision import keeps_digits
from betahat.linalg.rank import is_resolved


@dataclass(frozen=True, slots=True)
class Stack:
    """The last of the `size` columns is the response."""

    triangle: Floats
    """size × size × count: the Cholesky factors. The row of a column that is not kept holds its diagonal."""
    remainders: Floats
    """size × size × count: column j combines the columns into what remains of j after those before it."""
    kept: Mask
    """size × count: the predictors that were used."""
    loss: Floats
    """size × count: the factor by which cancellation magnifies the rounding in each remainder's square."""

    @property
    def lengths(self) -> Floats:
        """size × count: of the remainders. The response's is the root of the RSS."""
        return np.diagonal(self.triangle).T.copy()

    def coefficients(self) -> Floats:
        """(size - 1) × count, with 0 for the columns that are not kept."""
        return -self.remainders[:-1, -1]

    def dependency(self, column: int) -> Floats:
        """(size - 1) × count: the combination of the predictors that vanishes where this one is not kept."""
        return self.remainders[:-1, column]

    def residual_norms(self) -> Floats:
        return self.triangle[-1, -1, :]

    def explained_squares(self) -> Floats:
        """Of the fitted values. With V bordered by t as the cross-products, this is t'V⁻¹t."""
        squares: Floats = np.square(self.triangle[:-1, -1]).sum(axis=0)
        return squares

    def inverse_trace(self) -> Floats:
        """Of the kept predictors' cross-products. Its reciprocal is at most their least eigenvalue."""
        squares = np.einsum("ijc,ijc->jc", self.remainders, self.remainders) / np.square(self.lengths)
        trace: Floats = squares.sum(axis=0, where=self.kept)
        return trace

    def accurate(
        self,
        n: Indices | int,
        least_statistic: Callable[[], Floats | float] = lambda: 1.0,
        repeats: Callable[[], bool] = lambda: False,
        judged: Mask | None = None,
    ) -> Mask:
        """Whether `solve` would be content with the digits of problems of `n` rows.

        It takes account of the columns that are `judged`: by default the kept ones and the response.
        """
        used = self.kept[:-1] if judged is None else judged[:-1]
        worst = self.loss[:-1].max(axis=0, where=used, initial=1.0)
        response = self.loss[-1] if judged is None else np.where(judged[-1], self.loss[-1], 1.0)
        enough: Mask = keeps_digits(n, len(self.kept), worst, response, least_statistic, repeats)
        return enough

    def unmixed(self, mix: Floats, exact: bool = False) -> "Stack":
        """Given the stack of the columns X·mix, where `mix` is unit upper triangular, that of X.

        Its terms cancel as those of X·mix did, so it is `exact`, in extended precision, if that was.
        """
        triangle, columns = self.triangle.copy(), list[DoubleDouble]()
        for j in range(len(mix)):  # solves R·mix = triangle
            if exact:
                columns.append(
                    sum((c * -mix[k, j] for k, c in enumerate(columns)), DoubleDouble.of(triangle[:, j]))
                )
                triangle[:, j] = columns[-1].high
            else:
                triangle[:j, j] -= np.einsum("ikc,kc->ic", triangle[:j, :j], mix[:j, j])
        remainders = np.empty(mix.shape)
        for i, row in enumerate(mix):
            np.einsum("kc,kjc->jc", row[i:], self.remainders[i:], out=remainders[i])
        return replace(self, triangle=triangle, remainders=remainders)


def solve_stack(grams: Floats, wanted: Mask | None = None, squares: Floats | None = None) -> Stack:
    """Factorises size × size × count cross-products, of which only the upper triangles are read.

    `wanted` (size × count) are the columns that each problem has, if not all. `squares` (the same) are what
    the rounding in each column's sum of squares is relative to, if that is more than the sum itself.
    """
    size, _, count = grams.shape
    squares = np.diagonal(grams).T if squares is None else squares
    triangle, remainders = np.zeros(grams.shape), np.zeros(grams.shape)
    kept, loss, pivots = np.zeros((size, count), bool), np.empty((size, count)), np.zeros((size, count))
    with np.errstate(all="ignore"):
        for j in range(size):
            above = triangle[:j, j]
            row = grams[j, j:] - np.einsum("ic,ikc->kc", above, triangle[:j, j:])
            remainders[:j, j] = -np.einsum("ikc,kc->ic", remainders[:j, :j], above * pivots[:j])
            remainders[j, j] = 1.0
            spread = np.einsum("ic,ic->c", np.square(remainders[: j + 1, j]), squares[: j + 1])
            loss[j] = np.where(row[0] > 0, spread / row[0], np.inf)
            length = np.sqrt(np.maximum(row[0], 0.0))
            if j < size - 1:
                kept[j] = is_resolved(spread, length) & (True if wanted is None else wanted[j])
                np.divide(1.0, length, out=pivots[j], where=kept[j])
                triangle[j, j + 1 :] = row[1:] * pivots[j]
            triangle[j, j] = length
    return Stack(triangle, remainders, kept, loss)
