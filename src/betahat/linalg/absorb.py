"""Least squares with absorbed factors, by block elimination on the moments (Frisch, Waugh and Lovell).

One pass takes the moments and the sums by level. Solving for the effects of each column then gives the
moments of what the effects leave of them. Where that subtraction would lose digits, the effects are taken out
of the rows instead, and refined until nothing of them remains; the ordinary solver does the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from betahat.arrays import Floats
from betahat.errors import DataError, LimitError
from betahat.linalg.absorbed_effects import AbsorbedEffects
from betahat.linalg.block import Block
from betahat.linalg.cholesky import divide
from betahat.linalg.double_double import DoubleDouble
from betahat.linalg.effects_system import EffectsSystem
from betahat.linalg.level_sums import LevelSums
from betahat.linalg.moments import Moments, accumulate
from betahat.linalg.precision import refine
from betahat.linalg.preconditioner import Preconditioner
from betahat.linalg.rank import ABSORBED_RESOLUTION, ColumnTraits, decompose
from betahat.linalg.solution import Solution
from betahat.linalg.solve import LARGEST, SMALLEST, BlockPass, solve

_MOST_CELLS = 1 << 28  # levels × columns
_MOST_REFINEMENTS = 6  # each gains 12 digits or more
_SLIGHT = 1e-4  # the share of a column that the effects may leave before float64 cannot take them out
_SETTLED = (
    1e-3  # a correction this much shorter than its column leaves an error within the solver's tolerance
)
_CLEAN = 1e-11  # the share of a remainder that may still be effects


@dataclass(frozen=True, slots=True)
class _LevelMoments:
    moments: Moments
    by_level: LevelSums
    lengths: Floats
    """Of the dense columns, even where their squares are out of range."""

    @staticmethod
    def of(
        centred: Callable[[Block], Block], levels: Sequence[int], n: int | None, block: Block
    ) -> "_LevelMoments":
        block = replace(centred(block), absorbed=block.absorbed, low=None)
        by_level = LevelSums.of(block, levels, n)
        block = block.weighted(consume=True)
        moments = accumulate(block)
        lengths = np.sqrt(squares := moments.pieces[0].diagonal())
        for row in np.flatnonzero(~((squares > SMALLEST) & (squares < LARGEST))):
            lengths[row] = linalg.norm(block.dense[row], check_finite=False)
        return _LevelMoments(moments, by_level, lengths)

    def merge(self, other: "_LevelMoments") -> "_LevelMoments":
        self.moments.merge(other.moments)
        self.by_level.merge(other.by_level)
        np.hypot(self.lengths, other.lengths, out=self.lengths)
        return self


@dataclass(frozen=True, slots=True)
class _Elimination:
    """Of one pass. Every array has an entry for each of a block's columns."""

    gram: Floats
    lengths: Floats
    means: Floats
    effects: list[Floats]
    explained: Floats
    """The cross-products of what the effects explain, over those of the lengths."""

    @staticmethod
    def of(passed: _LevelMoments, system: EffectsSystem) -> "_Elimination":
        gram, sums, places = passed.moments.gram(), passed.by_level.sums(), passed.moments.places[0][0]
        size, varying, lengths = len(gram), places[1:], np.empty(len(gram))
        lengths[places] = np.where(passed.lengths > 0, passed.lengths, SMALLEST**2)
        found = system.solve([part[1:] / lengths[varying, None] for part in sums])
        effects = [np.zeros((size, part.shape[1])) for part in sums]
        for whole, part in zip(effects, found.effects, strict=True):
            whole[varying] = part * lengths[varying, None]
        means, explained = np.zeros(size), np.zeros((size, size))
        means[varying] = sums[0][1:].sum(axis=1) / gram[places[0], places[0]]
        explained[np.ix_(varying, varying)] = found.products
        return _Elimination(gram, lengths, means, effects, explained)


def solve_absorbed(
    over_blocks: BlockPass, columns: ColumnTraits, shift: Floats, levels: Sequence[int], n: int
) -> Solution:
    """The blocks have no intercept and no coded columns, `n` rows in all, and rows at every level."""
    p, size = columns.p, len(shift)
    if sum(levels) * size > _MOST_CELLS:
        raise LimitError(
            f"{sum(levels):,} absorbed levels by {p:,} columns are past the limit of {_MOST_CELLS:,} "
            "effects. Absorb the model's widest factors too."
        )
    centred = partial(Preconditioner(shift).shifted, consume=True)
    found = over_blocks(
        partial(_LevelMoments.of, centred, levels, n), _LevelMoments.merge, Preconditioner(None)
    )
    system = EffectsSystem([part[0].copy() for part in found.by_level.sums()], found.by_level.tables())
    first = _Elimination.of(found, system)
    del found

    root_weight = np.sqrt(first.gram[p, p])
    of_mean = np.square(first.means / first.lengths * root_weight)
    between = np.sqrt(np.maximum(first.explained.diagonal() - of_mean, 0.0)) * first.lengths
    means = shift + first.means
    absorbed = AbsorbedEffects(
        *system.rank, shift, first.effects, None, means, between, system.weights, system
    )
    # A sample's mean may be far from the table's, and then the shift leaves more than `between` to cancel.
    removed = np.sqrt(np.maximum(first.explained.diagonal(), 0.0)) * first.lengths
    columns = replace(columns, absorbed=removed, absorbed_means=np.abs(shift) * root_weight)
    spare = n - absorbed.rank
    if (solution := _from_moments(first, columns, spare)) is None:
        absorbed = _refined(over_blocks, absorbed, removed, system)
        solution, absorbed = _from_rows(over_blocks, absorbed, columns, spare, system)
    solution.n, solution._absorbed, solution._spans_constant = n, absorbed, False
    return solution


def _from_moments(first: _Elimination, columns: ColumnTraits, spare: int) -> Solution | None:
    """None unless every column is clearly there, and keeps its digits."""
    p, squares = columns.p, first.gram.diagonal()
    gram = first.gram - first.explained * np.outer(first.lengths, first.lengths)
    gram[p] = gram[:, p] = 0.0
    gram[p, p] = squares[p]
    if (
        spare <= p + 1
        or not ((gram.diagonal() > _SLIGHT**2 * squares) & (squares > SMALLEST) & (squares < LARGEST)).all()
    ):
        return None
    found = decompose(gram, spare, Preconditioner(None), columns)
    found.spread = 4 * squares @ np.square(found.solution._inner)  # sums by level round more than BLAS's do
    return found.solution if found.solution.rank == p and refine(found, columns) is None else None


def _refined(
    over_blocks: BlockPass, absorbed: AbsorbedEffects, removed: Floats, system: EffectsSystem
) -> AbsorbedEffects:
    """Solves again for whatever the effects have left in the rows, and adds it to them."""
    for _ in range(_MOST_REFINEMENTS):
        work = partial(_LevelMoments.of, partial(absorbed.within, consume=True), absorbed.levels, None)
        exact = absorbed.low is not None
        found = over_blocks(work, _LevelMoments.merge, Preconditioner(None, exact=exact))
        step = _Elimination.of(found, system)
        correction = np.sqrt(np.abs(step.explained.diagonal())) * step.lengths
        left = np.sqrt(np.fmax(1 - step.explained.diagonal(), 0.0)) * step.lengths
        vanishes = np.fmax(left, correction) <= ABSORBED_RESOLUTION / 8 * removed
        slight = bool(((left < _SLIGHT * removed) & (left > ABSORBED_RESOLUTION / 8 * removed)).any())
        absorbed = _corrected(absorbed, step.effects, slight or exact)
        settled = vanishes | (correction <= _SETTLED * left) | (correction <= 2.0**-50 * removed)
        if settled.all() and exact >= slight:
            return absorbed
    raise _unsolved()


def _from_rows(
    over_blocks: BlockPass,
    absorbed: AbsorbedEffects,
    columns: ColumnTraits,
    spare: int,
    system: EffectsSystem,
) -> tuple[Solution, AbsorbedEffects]:
    """Each column's effects are right to a share of its own length. Where columns nearly cancel, what remains
    of them is much shorter, and so has its effects solved for in its own right."""
    working = Preconditioner(None, exact=absorbed.low is not None)
    for _ in range(_MOST_REFINEMENTS):
        within = partial(_over_within, over_blocks, absorbed)
        solution = solve(within, columns, working, spare)
        working = solution._preconditioner
        if working.mix is None or len(absorbed.levels) == 1:
            return solution, absorbed
        work = partial(_LevelMoments.of, partial(working.apply, consume=True), absorbed.levels, None)
        step = _Elimination.of(within(work, _LevelMoments.merge, working), system)
        replaced = working.replaced
        shares = np.sqrt(np.abs(step.explained.diagonal()))
        sizes = solution._column_norms() + solution._scale * (
            0.0 if columns.absorbed is None else columns.absorbed
        )
        matters = shares * step.lengths > 2.0**-50 * (sizes @ np.abs(solution._outer))
        if not (matters & (shares > _CLEAN) & solution._independent())[replaced].any():
            return solution, absorbed
        corrections = [np.zeros(effects.shape) for effects in step.effects]
        for correction, effects in zip(corrections, step.effects, strict=True):
            correction[replaced] = (
                divide(effects[replaced].T, working.mix[replaced]).T / solution._scale[replaced, None]
            )
        absorbed = _corrected(absorbed, corrections, working.exact)
    raise _unsolved()


def _corrected(absorbed: AbsorbedEffects, corrections: list[Floats], exact: bool) -> AbsorbedEffects:
    lows = absorbed.low or [np.zeros(effects.shape) for effects in absorbed.effects]
    sums = [
        DoubleDouble(*pair) + more for *pair, more in zip(absorbed.effects, lows, corrections, strict=True)
    ]
    return replace(
        absorbed, effects=[each.high for each in sums], low=[each.low for each in sums] if exact else None
    )


def _unsolved() -> DataError:
    return DataError("The absorbed effects could not be solved for accurately. Absorb fewer factors.")


def _over_within(
    over_blocks: BlockPass, absorbed: AbsorbedEffects, work: Callable[[Block], Any], *rest: Any
) -> Any:
    return over_blocks(partial(_on_within, absorbed, work), *rest)


def _on_within(absorbed: AbsorbedEffects, work: Callable[[Block], Any], block: Block) -> Any:
    return work(absorbed.within(block, consume=True))
