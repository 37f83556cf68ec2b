"""A model's columns as short vectors, among which every regression gives what it would on the rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.linalg.double_double import DoubleDouble, matmul, power_of_two
from betahat.linalg.solution import Solution

FLOOR = 1e-26
"""A residual sum of squares below this is lost in the rounding of the response, whose length is near 1."""

_ROUNDING = 2.0**-46  # of a combination of the vectors, relative to the sum of its coefficients
_CANCELLING = 1e3  # terms this much longer than their sum cost it three digits


@dataclass(frozen=True, slots=True)
class ReducedRows:
    vectors: Floats
    """As rows of length near 1 or 0: the columns, a constant if they lack one, and the response."""
    low: Floats | None
    """What rounding to float64 took from them."""
    lengths: Floats
    """What the solution's columns were divided by."""
    slack: Floats
    """The rounding that each may hold. A combination is zero if it is no longer than its terms' slack."""
    independent: Mask
    """Vectors of which none is a combination of others. The response is not among them."""
    deficient: bool
    """Whether any column is left out of those."""
    constant: int
    n: int
    absorbed: int
    """The degrees of freedom that every model has used on effects that are in no column."""
    unit: float
    """The length, in the response's units, that 1 stands for."""
    perfect: bool

    @classmethod
    def of(cls, solution: Solution, intercept: bool, lengths: Floats | None = None) -> Self:
        """`intercept` says whether every model will have one, which makes the solution's shift harmless."""
        real = solution._independent()
        vectors = solution._r_factor()[real]
        shift, scale = solution._preconditioner.shift, solution._preconditioner.scale
        if shift is not None and not intercept:
            vectors += vectors[:, :1] * (shift if scale is None else shift * scale / scale[0])
        if lengths is None:
            lengths = power_of_two(np.linalg.norm(vectors.high, axis=0))
        real[-1] = False
        return cls(
            vectors=np.ascontiguousarray((vectors.high / lengths).T),
            low=(vectors.low / lengths).T,
            lengths=lengths,
            slack=solution._tolerance / lengths + _ROUNDING,
            independent=real,
            deficient=not real[:-1].all(),
            constant=0 if solution.intercept else solution.p,
            n=solution.n,
            absorbed=solution.n - solution.rank - solution.df_resid,
            unit=float(lengths[-1]) / solution._response_scale,
            perfect=solution.perfect,
        )

    def df_resid(self, rank: Any) -> Any:
        """Of one model, or of many."""
        return self.n - self.absorbed - rank

    def rss(self, combinations: Floats) -> Floats:
        """The squared length of each residual, given as a combination of the vectors.

        A residual is shortest at the true coefficients, so their errors count only when squared. With the
        sum in extended precision, even nearly collinear models get every digit.
        """
        squares = squared_lengths(combinations @ self.vectors)
        if self.low is not None and (squared_lengths(combinations) > _CANCELLING**2 * squares).any():
            squares = squared_lengths(matmul(combinations, DoubleDouble(self.vectors, self.low)).high)
        return np.where(squares > FLOOR, squares, 0.0) if self.perfect else squares


def squared_lengths(rows: Floats) -> Floats:
    squares: Floats = np.vecdot(rows, rows)
    return squares
