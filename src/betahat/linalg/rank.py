"""Which columns are aliased.

A column is aliased when what remains of it, after the earlier columns, is no longer than rounding could
make it: the rounding of the data, which the design knows about, and that of this computation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.cholesky import divide, factorise
from betahat.linalg.preconditioner import Preconditioner
from betahat.linalg.solution import Solution

Noise: TypeAlias = Callable[[Floats, Floats], Floats]
"""Given combinations of the columns (size × q) and the columns' lengths, the length that rounding in the
data could give each combination."""

ROUNDING = 2.0**-53
_RESOLUTION = 2.0**-48  # of a combination of shifted columns, relative to the sum of its terms' lengths
ABSORBED_RESOLUTION = 2.0**-44  # the same, relative to the lengths that absorbed effects took from them
_PERFECT = 2.0**-52  # the same for the residuals, in extended precision
_PIVOT = 3e-7  # a pivot below this share of its column's length may be all rounding in the moments
CLEAR = 1e3  # cancellation up to this factor is too mild to be mistaken for rounding, even in float32


@dataclass(frozen=True, slots=True)
class ColumnTraits:
    """What the solver is told about the columns of its blocks."""

    p: int
    rounded: Mask
    """Those that arithmetic made, and so rounded unless the pass is exact."""
    tame: Mask
    """Those, like indicators, whose squares cannot underflow."""
    spans_constant: bool
    """Whether the model is known, from its form, to span a constant."""
    noise: Noise
    repeats: Callable[[], bool] = lambda: False
    """Whether rows recur many times, so that their rounding adds up and does not average out."""
    absorbed: Floats | None = None
    """The lengths of what absorbed effects took from the columns, after their shift."""
    absorbed_means: Floats | float = 0.0
    """The lengths of that shift."""

    @property
    def intercept(self) -> bool:
        return len(self.rounded) == self.p + 1

    def subset(self, places: Indices, noise: Noise) -> "ColumnTraits":
        p = int(np.count_nonzero(places < self.p))
        return ColumnTraits(p, self.rounded[places], self.tame[places], True, noise, self.repeats)


@dataclass(slots=True)
class Decomposition:
    solution: Solution
    spread: Floats
    """The summed squares of the terms that cancel to leave each remainder. Rounding in the moments
    changes the remainder's square by about ROUNDING times this."""
    norms: Floats
    """The lengths of the shifted columns."""
    raw_norms: Floats
    """Bounds on their lengths before the shift."""
    absorbed: Floats | None
    """The lengths of what absorbed effects took from them."""
    unresolved: Mask | None = None
    """Columns that were passed over, though it is not yet certain that they are aliased. None if no
    column came near it."""


def is_resolved(spread: Floats, left: Floats) -> Mask:
    """Whether remainders of these lengths stand out from the rounding in the moments."""
    return spread * _PIVOT**2 < np.square(left)


def is_clear(raw_spread: Floats, left: Floats, cancellation: float = CLEAR) -> Mask:
    """The same for the rounding in the data, given the summed squares of their terms before the shift."""
    return raw_spread < np.square(cancellation * left)


def decompose(gram: Floats, n: int, preconditioner: Preconditioner, columns: ColumnTraits) -> Decomposition:
    p, size = columns.p, len(gram)
    squares = gram.diagonal()
    lengths = np.sqrt(squares)
    norms = lengths if preconditioner.mix is None else _shifted_norms(gram, preconditioner)
    raw_norms, absorbed = preconditioner.raw_norms(norms), None
    if columns.absorbed is not None:
        units = 1.0 if preconditioner.scale is None else preconditioner.scale
        absorbed = columns.absorbed * units
        raw_norms = raw_norms + absorbed + columns.absorbed_means * units

    def limit(combinations: Floats) -> Floats:
        scale = np.ones(size) if preconditioner.scale is None else preconditioner.scale
        noise = columns.noise(combinations * scale[:, None], raw_norms / scale)
        least = _RESOLUTION * norms + (0.0 if absorbed is None else ABSORBED_RESOLUTION * absorbed)
        return least @ np.abs(combinations) + noise

    floor = lengths * _PIVOT
    floor[p:] = np.inf
    if preconditioner.mix is not None:
        small = (lengths[preconditioner.replaced] * CLEAR < raw_norms[preconditioner.replaced]) & (
            preconditioner.replaced < p
        )
        if len(suspects := preconditioner.replaced[small]):
            floor[suspects] = np.maximum(floor[suspects], limit(preconditioner.mix[:, small]) / 2)
    while True:
        triangle, kept = factorise(gram, floor)
        solution = Solution(
            n, p, preconditioner, triangle, kept, np.zeros(size), False, columns.spans_constant
        )
        left, terms = triangle.diagonal(), np.square(solution._inner)
        found = Decomposition(solution, squares @ terms, norms, raw_norms, absorbed)
        terms = terms if preconditioner.mix is None else np.square(solution._outer)
        clear = is_clear(np.square(raw_norms) @ terms, left)
        if clear.all() and n > p and preconditioner.mix is None:
            return found
        doubtful = ~(clear & is_resolved(found.spread, left))
        doubtful[:p] |= ~kept[:p]
        doubtful[p:-1] &= not columns.spans_constant
        doubtful[-1] = False
        saturated: Mask = np.greater_equal(
            np.cumsum(kept) - kept, n
        )  # n independent columns leave nothing of any other
        doubtful &= ~saturated
        tolerance = solution._tolerance
        if doubtful.any():
            tolerance[doubtful] = limit(solution._outer[:, doubtful])
        wrong = kept & ((left <= tolerance) | ~is_resolved(found.spread / 10, left) | saturated)
        if not wrong.any():
            break
        first = wrong.argmax()  # the columns after it were judged against its noise
        floor[first : size if saturated[first] else first + 1] = np.inf

    at_most = np.sqrt(np.square(left) + 16 * ROUNDING * found.spread)
    aliased = (at_most <= 2 * tolerance) | saturated
    found.unresolved = doubtful & ~kept & ~aliased
    if not columns.spans_constant:
        solution._spans_constant = bool(aliased[p])
        found.unresolved[p] &= found.spread[p] > 0 and not is_resolved(found.spread[p], left[p])
    resolution = (
        _PERFECT * (norms @ np.abs(solution._outer[:, -1])) if preconditioner.exact or not norms[-1] else -1
    )
    if absorbed is not None:
        resolution = max(resolution, ABSORBED_RESOLUTION / 8 * (absorbed @ np.abs(solution._outer[:, -1])))
    solution.perfect = bool(saturated[-1] or at_most[-1] <= resolution)
    tolerance *= 2 * ~kept
    return found


def _shifted_norms(gram: Floats, preconditioner: Preconditioner) -> Floats:
    assert preconditioner.mix is not None
    # The replaced columns of T's inverse give the shifted columns back.
    replaced = preconditioner.replaced
    others = -preconditioner.mix
    others[replaced] = np.eye(len(replaced))
    inverse = divide(others, preconditioner.mix[replaced])
    squares = gram.diagonal().copy()
    squares[replaced] = np.einsum("ij,ij->j", gram @ inverse, inverse)
    return np.sqrt(np.abs(squares))
