"""Least squares for many groups at once, kept only where it is sure to be what `solve` would give.

Groups that would lose digits get a second pass, each under a preconditioner of its own. No doubt about rank
or range is settled here: such a group is left out, for the caller to give to `solve`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TypeAlias

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.batched import Stack, solve_stack
from betahat.linalg.block import Block
from betahat.linalg.double_double import DoubleDouble, high
from betahat.linalg.grouped import Strips
from betahat.linalg.grouped_moments import GroupedMoments
from betahat.linalg.precision import allowed_loss, forms_well
from betahat.linalg.rank import CLEAR, ColumnTraits, is_clear
from betahat.linalg.solve import LARGEST, SMALLEST
from betahat.parallel import scratch

GroupedPass: TypeAlias = Callable[
    [Indices, Callable[[Block, Indices], GroupedMoments], bool], Iterable[GroupedMoments]
]
"""Called with `(groups, work, exact)`, it makes a pass over those groups' rows: `work` on each block and its
rows' places in `groups`. With `exact` the blocks are in extended precision."""

_NEARLY_PERFECT = 1e13  # cancellation in the response, past which what remains of it may be nothing


@dataclass(frozen=True)
class GroupedPreconditioner:
    """As a `Preconditioner`, for each group. The groups lie along the last axis."""

    shift: Floats
    mix: Floats | None = None
    exact: bool = False

    def take(self, some: Indices) -> "GroupedPreconditioner":
        mix = None if self.mix is None else self.mix.take(some, axis=-1)
        return replace(self, shift=self.shift.take(some, axis=-1), mix=mix)

    def apply(self, block: Block, strips: Strips) -> Floats:
        """The working columns, cut into strips."""
        groups, shift = strips.groups[strips.owners], self.shift.take(strips.groups, axis=1)
        if not self.exact:
            cut = strips.cut(block.in_order(), shift)
            return cut if self.mix is None else _combined(cut, self.mix.transpose(2, 1, 0)[groups])
        assert self.mix is not None
        columns = DoubleDouble(strips.cut(block.in_order()), strips.cut(block.rounding().in_order()))
        shifted, mix = columns - shift[:, strips.owners, None] * strips.ones(), self.mix[:, :, groups, None]
        mixed = (sum((shifted[i] * mix[i, j] for i in range(j)), shifted[j]) for j in range(block.size))
        return np.array([high(column) for column in mixed])

    def moments(self, block: Block, codes: Indices) -> GroupedMoments:
        strips = Strips(codes)
        return strips.moments(strips.weigh(self.apply(block, strips), block.weights), self.shift.shape[1])

    def constants(self) -> Floats:
        """The first column's share of each working column, with the shift undone."""
        if self.mix is None:
            return np.eye(len(self.shift), 1) - self.shift
        terms = (DoubleDouble.of(-shift) * row for shift, row in zip(self.shift, self.mix, strict=True))
        return sum(terms, DoubleDouble.of(self.mix[0])).high  # these may cancel


class GroupedProjection:
    """A block's rows as their groups' solutions see them, times the root of their weights.

    They come in no particular order, and with rows of zeros among them.
    """

    def __init__(self, strips: Strips, columns: Floats, count: int) -> None:
        self._strips, self._count = strips, count
        self.q: Floats = columns[:-1].reshape(len(columns) - 1, -1)
        """p × rows: their part of their group's Q."""
        self.residuals: Floats = columns[-1].ravel()
        """Over the root of their group's RSS."""

    def leverage(self) -> Floats:
        leverage: Floats = np.einsum("ij,ij->j", self.q, self.q)
        return leverage

    def codes(self, places: Indices) -> Indices:
        """The groups of some of these rows."""
        strips = self._strips
        codes: Indices = strips.groups[strips.owners].take(places // strips.rows.shape[1])
        return codes

    def in_order(self) -> tuple[Indices, Indices]:
        """Where the real rows are, here and in the block: by group, and then in the block's order."""
        return self._strips.unpadded(), self._strips.order

    def moments(self, multipliers: Floats) -> GroupedMoments:
        """Of `q` times a multiplier for each row, which overwrites it."""
        self.q *= multipliers
        return self._strips.moments(self.q.reshape(-1, *self._strips.rows.shape), self._count)


@dataclass(frozen=True)
class GroupedSolution:
    """What a `Solution` says, for each of some groups, which lie along the first axis.

    Every group has `p` effects. Those of the columns that it does not use are 0, as are their loadings.
    """

    groups: Indices
    n: Indices
    used: Mask
    """groups × p: the columns that are present and not aliased."""
    coefficients: Floats
    """NaN where not used."""
    loadings: Floats
    """groups × p × p: the coefficients are these times the effects."""
    effects: Floats
    residual_norm: Floats
    spans_constant: bool
    _constant: Floats
    """The constant's direction among the effects, if the columns span one."""
    _preconditioner: GroupedPreconditioner
    _remainders: Floats
    """size × size × groups: of the working columns."""
    _scales: Floats
    """(p + 1) × groups: what gives length 1 to those of the predictors and the response."""

    @cached_property
    def _axes(self) -> Floats:
        """groups × (p + 1) × size: the working columns' combinations that are Q's, then the residuals'."""
        axes = self._remainders.take([*range(len(self._scales) - 1), -1], axis=1) * self._scales
        return np.ascontiguousarray(axes.transpose(2, 1, 0))

    @property
    def rank(self) -> Indices:
        rank: Indices = self.used.sum(axis=1)
        return rank

    @property
    def df_resid(self) -> Indices:
        return self.n - self.rank

    @property
    def exact(self) -> bool:
        """Whether the blocks that it projects must be in extended precision."""
        return self._preconditioner.exact

    def explained_norm(self) -> Floats:
        """The length of the fitted values: about their mean, if the columns span a constant."""
        return _explained_norm(self.effects, self._constant)

    def slope_directions(self) -> Floats:
        """groups × p × p: rows that are 0, and orthonormal ones that span the effects but the constant's."""
        directions: Floats = self.used[:, :, None] * np.eye(self.used.shape[1])
        if self.spans_constant:  # Householder's reflection, which takes the constant to one of the axes
            axis = np.arange(len(directions)), np.abs(self._constant).argmax(axis=1)
            normal = self._constant.copy()
            normal[axis] += np.sign(normal[axis])
            directions -= np.einsum("ci,cj->cij", normal / np.abs(normal[axis])[:, None], normal)
            directions[axis] = 0.0
        return directions

    def project(self, block: Block, codes: Indices) -> GroupedProjection:
        """`codes` are the rows' places in `groups`. The result takes over the thread's `scratch`."""
        strips = Strips(codes)
        working = self._preconditioner.apply(block, strips)
        columns = _combined(working, self._axes.take(strips.groups[strips.owners], axis=0), scratch)
        return GroupedProjection(strips, strips.weigh(columns, block.weights), len(self.groups))


def solve_by(
    moments: GroupedMoments,
    columns: ColumnTraits,
    present: Mask,
    cancellation: float,
    over_blocks: GroupedPass,
) -> Iterator[GroupedSolution]:
    """The solutions of those groups that it can vouch for, in a part for each pass.

    The moments are `centred` if the model has an intercept. `present` (groups × p) says which columns each
    group has; one that has none is left out. `cancellation` is how much of it among the predictors could
    not come from rounding in the data.
    """
    grams, squares, shift = moments._stacked()
    p, n, varies = columns.p, moments.n, squares != 0
    # A column of zeros is aliased, and so is every column after as many as there are rows.
    wanted = np.zeros(squares.shape, bool)
    wanted[:p] = present.T & varies[:p]
    wanted &= wanted.cumsum(axis=0) <= n
    perfect = (wanted.sum(axis=0) == n) | ~varies[-1]
    judged = wanted.copy()
    judged[p:-1], judged[-1] = not columns.spans_constant, ~perfect
    stack = solve_stack(grams, wanted, squares)
    regular = (stack.kept == wanted).all(axis=0) & wanted.any(axis=0) & (~perfect | columns.intercept)
    regular &= ((squares > SMALLEST) & (squares < LARGEST)).all(axis=0, where=varies)

    first = _Factorised(columns, np.arange(len(n)), n, squares, judged, GroupedPreconditioner(shift), stack)
    sure = regular & first.accurate() & first.clear(cancellation, _NEARLY_PERFECT)
    if (sure & ~(mild := first.clear(CLEAR, CLEAR) & ~first.interpolates)).any():
        sure &= mild | first.well_formed
    if sure.any():
        yield first.solution(np.flatnonzero(sure))

    # What remains of each column is nearly orthogonal to the others, so its moments lose no digits.
    if len(again := np.flatnonzero(regular & ~sure)):
        exact = not first.well_formed[again].all()
        wanted, judged = wanted.take(again, axis=1), judged.take(again, axis=1)
        better = GroupedPreconditioner(shift, stack.remainders, exact).take(again)
        grams, working, _ = reduce(GroupedMoments.merge, over_blocks(again, better.moments, exact))._stacked()
        stack = solve_stack(grams, wanted, working)
        second = _Factorised(columns, again, n[again], squares.take(again, axis=1), judged, better, stack)
        sure = (stack.kept == wanted).all(axis=0) & second.accurate()
        sure &= second.clear(cancellation, _NEARLY_PERFECT) & (exact or second.well_formed)
        if sure.any():
            yield second.solution(np.flatnonzero(sure))


@dataclass(frozen=True)
class _Factorised:
    """The groups of one pass, which lie along the last axis, and the tests of their answers."""

    columns: ColumnTraits
    groups: Indices
    n: Indices
    squares: Floats
    """Of the shifted columns."""
    judged: Mask
    """The columns whose remainders must be accurate. The response is not one if the fit must be perfect."""
    preconditioner: GroupedPreconditioner
    working: Stack

    def accurate(self) -> Mask:
        """Whether the rounding in the moments leaves enough digits."""
        enough = self.working.accurate(self.n, self._least_statistic, self.columns.repeats, self.judged)
        if self.columns.spans_constant and not self.columns.intercept:
            # Nothing was shifted, so the response's mean cancels in the total sum of squares.
            total = np.hypot(_explained_norm(self._effects.T, self._constant.T), self._residual_norm)
            enough &= np.sqrt(self.squares[-1]) <= allowed_loss(self.n, len(self.squares)) * total
        return enough

    @cached_property
    def well_formed(self) -> Mask:
        """Whether float64 is enough to form the remainders from the columns."""
        spread = self._spread(self.squares + self.columns.rounded[:, None] * self._raw_squares)
        loss = np.where(self.judged, np.sqrt(spread) / self.working.lengths, 0.0)
        enough: Mask = forms_well(
            self.n, len(loss), loss[:-1].max(axis=0), loss[-1], self._least_statistic(), self.columns.repeats
        )
        if self.interpolates.any():  # no standard error dwarfs the rounding in a coefficient
            worst = self.working.loss.max(axis=0, where=self.judged, initial=1.0)
            rounding = np.sqrt(worst * self._raw_spread[-1]) / self._least_ratio
            enough &= ~self.interpolates | (rounding <= allowed_loss(self.n, len(loss)))
        return enough

    @property
    def interpolates(self) -> Mask:
        """Whether a group has a coefficient for each row, and a response that varies."""
        interpolates: Mask = ~self.judged[-1] & (self.squares[-1] != 0)
        return interpolates

    def clear(self, among_predictors: float, in_response: float) -> Mask:
        """Whether the terms, before the shift, cancel by less than these factors."""
        spread, left = self._raw_spread, self.working.lengths
        clear = is_clear(spread, left, among_predictors)
        clear[-1] = is_clear(spread[-1], left[-1], in_response)
        every: Mask = np.logical_and.reduce(clear, axis=0, where=self.judged)
        return every

    def solution(self, some: Indices) -> GroupedSolution:
        p, working = self.columns.p, self.working
        unit = np.where(self._residual_norm, 1 / self._residual_norm, 0.0)
        every = len(some) == len(self.n)
        return GroupedSolution(
            self.groups[some],
            self.n[some],
            working.kept[:p].T[some],
            self._coefficients.T[some],
            self._loadings.transpose(2, 0, 1).take(some, axis=0),
            self._effects.T[some],
            self._residual_norm[some],
            self.columns.spans_constant,
            self._constant.T[some],
            self.preconditioner.take(some),
            working.remainders if every else working.remainders.take(some, axis=2),
            np.vstack([self._pivots, unit]).take(some, axis=1),
        )

    @cached_property
    def _shifted(self) -> Stack:
        mix = self.preconditioner.mix
        return self.working if mix is None else self.working.unmixed(mix, self.preconditioner.exact)

    @cached_property
    def _unshifted(self) -> Floats:
        """The remainders in terms of the model's own columns."""
        constants = np.einsum("ic,ijc->jc", self.preconditioner.constants(), self.working.remainders)
        return np.concatenate([constants[None], self._shifted.remainders[1 : self.columns.p]])

    @cached_property
    def _pivots(self) -> Floats:
        return np.where(self.working.kept, 1 / self.working.lengths, 0.0)[: self.columns.p]

    @cached_property
    def _coefficients(self) -> Floats:
        return np.where(self.working.kept[: self.columns.p], 0.0 - self._unshifted[:, -1], np.nan)

    @cached_property
    def _loadings(self) -> Floats:
        return self._unshifted[:, : self.columns.p] * self._pivots

    @property
    def _effects(self) -> Floats:
        return self._among_effects(-1)

    @property
    def _constant(self) -> Floats:
        p = self.columns.p
        if self.columns.intercept or not self.columns.spans_constant:
            return np.eye(p, 1).repeat(len(self.n), axis=1) * self.columns.intercept
        along = self._among_effects(p)
        constant: Floats = along / np.linalg.norm(along, axis=0)
        return constant

    def _among_effects(self, column: int) -> Floats:
        return np.where(self.working.kept, self._shifted.triangle[:, column], 0.0)[: self.columns.p]

    @property
    def _residual_norm(self) -> Floats:
        return np.where(self.judged[-1], self.working.residual_norms(), 0.0)

    def _least_statistic(self) -> Floats:
        statistic: Floats = self._least_ratio * np.sqrt(self.n) / self._residual_norm
        return statistic

    @cached_property
    def _least_ratio(self) -> Floats:
        """Of a coefficient to its standard error when σ is 1."""
        errors = np.sqrt(np.einsum("ijc,ijc->ic", self._loadings, self._loadings))
        least: Floats = np.fmin.reduce(np.abs(self._coefficients) / errors)
        return least

    @cached_property
    def _raw_squares(self) -> Floats:
        """Bounds on those of the columns before the shift."""
        norms: Floats = np.sqrt(self.squares) + np.abs(self.preconditioner.shift) * np.sqrt(self.squares[0])
        return np.square(norms)

    @cached_property
    def _raw_spread(self) -> Floats:
        return self._spread(self._raw_squares)

    def _spread(self, squares: Floats) -> Floats:
        """The summed squares of the terms that cancel to leave each remainder."""
        remainders = self._shifted.remainders
        spread: Floats = np.einsum("ic,ijc,ijc->jc", squares, remainders, remainders)
        return spread


def _combined(cut: Floats, combinations: Floats, memory: Callable[[int], Floats] = np.empty) -> Floats:
    """Of columns in strips, given strips × combinations × columns."""
    combined = memory(combinations.shape[1] * cut[0].size).reshape(-1, *cut.shape[1:])
    np.matmul(np.ascontiguousarray(combinations), cut.transpose(1, 0, 2), out=combined.transpose(1, 0, 2))
    return combined


def _explained_norm(effects: Floats, constant: Floats) -> Floats:
    about_mean = effects - constant * np.einsum("ci,ci->c", constant, effects)[:, None]
    norm: Floats = np.linalg.norm(about_mean, axis=1)
    return norm
