"""Fits of many groups at once, kept only where they are sure to be what `lm` would give.

The tests are those of `linalg.precision` and `linalg.rank`, with every doubt left to `lm` itself.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.data import Factor
from betahat.design import Design, Gaps, Scan
from betahat.linalg.rank import ROUNDING
from betahat.linalg.stacked import Stack, solve_stack
from betahat.model.groups.keys import Grouping
from betahat.model.groups.moments import GroupMoments
from betahat.model.groups.numbers import Numbers, regular_statistics
from betahat.model.groups.shared import own_columns

_STACK_CELLS = 1 << 23  # groups × pairs of columns in one pass
_TOLERANCE, _SMALL_TOLERANCE, _SMALL_CELLS = 1e-10, 3e-13, 30_000
_SMALLEST, _LARGEST = 1e-120, 1e120  # sums of squares that leave room for all that is computed from them
_CLEAR = 1e3  # cancellation up to this factor is too mild to be mistaken for rounding
_FIFTEEN_DIGITS = 5e-15


def fit_together(
    scan: Scan, grouping: Grouping, reference: Mapping[str, object]
) -> tuple[list[Numbers], Gaps]:
    parts, gaps = list[Numbers](), Gaps()
    step = _STACK_CELLS // scan.design.layout.size**2
    for start in range(0, len(grouping), step):
        members = np.arange(start, min(start + step, len(grouping)))
        moments = GroupMoments(scan, grouping, members)
        gaps = gaps.plus(moments.gaps)
        with np.errstate(all="ignore"):
            parts += _solved(scan, grouping, members, moments, reference)
    return [part for part in parts if len(part.groups)], gaps


def _solved(
    scan: Scan, grouping: Grouping, members: Indices, moments: GroupMoments, reference: Mapping[str, object]
) -> Iterator[Numbers]:
    design, p = scan.design, scan.design.layout.p
    squares = np.diagonal(moments.grams).T
    present, regular = own_columns(design, moments.levels, len(members), reference)
    wanted = np.zeros(squares.shape, bool)
    wanted[:p] = present & ((squares[:p] != 0) | moments.underflow)  # a column of zeros is aliased
    stack = solve_stack(moments.grams, wanted)
    judged = wanted.copy()
    judged[p:-1], judged[-1] = not design.layout.spans_constant, True
    regular &= ~moments.refused & (stack.kept == wanted).all(axis=0) & wanted.any(axis=0)
    regular &= moments.n > wanted.sum(axis=0)
    regular &= ((squares > _SMALLEST) & (squares < _LARGEST)).all(axis=0, where=judged)

    groups = _Groups(members, moments.n, moments.log_weights, moments.shift, squares, present, judged)
    precision = _precision(scan)
    numbers, sure = _checked(design, groups, stack, precision, mixed=False)
    yield numbers.of(regular & sure)
    # What remains of each column is nearly orthogonal to the others, so its moments lose no digits.
    if len(again := np.flatnonzero(regular & ~sure & _well_formed(design, groups, stack))):
        groups, mix = groups.take(again), stack.remainders[..., again]
        grams = GroupMoments(scan, grouping, groups.members, groups.shift, mix).grams
        stack = solve_stack(grams, wanted[:, again]).unmixed(mix)
        numbers, sure = _checked(design, groups, stack, precision, mixed=True)
        yield numbers.of(sure & (stack.kept == wanted[:, again]).all(axis=0))


@dataclass(frozen=True)
class _Groups:
    """What the first pass showed. The groups lie along the last axis."""

    members: Indices
    n: Floats
    log_weights: Floats
    shift: Floats
    squares: Floats
    """Of the shifted columns."""
    present: Mask
    judged: Mask
    """The columns whose remainders must be accurate."""

    def take(self, some: Indices) -> "_Groups":
        return replace(self, **{name: values[..., some] for name, values in vars(self).items()})

    @property
    def raw_norms(self) -> Floats:
        """Bounds on the lengths of the columns before the shift."""
        norms: Floats = np.sqrt(self.squares) + np.abs(self.shift) * np.sqrt(self.squares[0])
        return norms

    @property
    def tolerance(self) -> Floats:
        return np.where(self.n * len(self.squares) <= _SMALL_CELLS, _SMALL_TOLERANCE, _TOLERANCE)


@dataclass(frozen=True)
class _Estimates:
    design: Design
    groups: _Groups
    stack: Stack
    coef: Floats
    errors: Floats

    def of(self, chosen: Mask) -> Numbers:
        layout, groups, p = self.design.layout, self.groups, self.design.layout.p
        effects, rank = self.stack.triangle[:p, -1], self.stack.kept.sum(axis=0)
        if self.design.terms.intercept:
            effects = effects[1:]
        elif layout.spans_constant:
            constant = self.stack.triangle[:p, p]
            effects = effects - constant * (constant * effects).sum(axis=0) / np.square(constant).sum(axis=0)
        explained = np.square(effects).sum(axis=0) * (rank > layout.spans_constant)
        statistics = regular_statistics(
            groups.n[chosen].astype(np.intp),
            rank[chosen],
            layout.spans_constant,
            np.square(self.stack.lengths[-1, chosen]),
            explained[chosen],
            groups.log_weights[chosen],
        )
        cells = (groups.present & chosen).T
        return Numbers(
            groups.members[chosen],
            statistics["df_resid"],
            statistics,
            groups.present.sum(axis=0)[chosen],
            Factor(np.nonzero(cells)[1], layout.names),
            self.coef.T[cells],
            self.errors.T[cells],
        )


def _checked(
    design: Design, groups: _Groups, stack: Stack, precision: float, mixed: bool
) -> tuple[_Estimates, Mask]:
    p, n, lengths = design.layout.p, groups.n, stack.lengths
    weights = stack.remainders[:p].copy()
    weights[0] -= np.einsum("ic,ijc->jc", groups.shift, stack.remainders)
    variances = np.einsum("ijc,jc->ic", np.square(weights), np.where(stack.kept, lengths**-2, 0.0))
    rse = lengths[-1] / np.sqrt(n - stack.kept.sum(axis=0))
    coef, errors = np.where(stack.kept[:p], [0.0 - weights[:, -1], rse * np.sqrt(variances)], np.nan)

    # Sums by group are taken one row after another, so their rounding grows with the rows.
    allowed = groups.tolerance / (ROUNDING * np.maximum(4, 0.4 * np.sqrt(n)))
    least_statistic = np.fmin.reduce(np.abs(coef / errors))
    sure = stack.loss.max(axis=0, where=groups.judged, initial=1.0) <= allowed
    sure &= np.sqrt(n * stack.worst_loss * stack.loss[-1]) <= allowed * np.fmax(1, least_statistic)
    cancellation = np.einsum("ic,ijc->jc", groups.raw_norms, np.abs(stack.remainders)) / lengths
    cancellation = cancellation.max(axis=0, where=groups.judged, initial=1.0)
    sure &= cancellation * precision < 0.01  # or a column may be aliased, to within the data's rounding
    sure &= _well_formed(design, groups, stack) | ((cancellation < _CLEAR) & (not mixed))
    return _Estimates(design, groups, stack, coef, errors), sure


def _well_formed(design: Design, groups: _Groups, stack: Stack) -> Mask:
    """Whether float64 is enough to form the remainders from the columns."""
    sizes = groups.squares + design.layout.rounded[:, None] * np.square(groups.raw_norms)
    forming = np.sqrt(np.einsum("ic,ijc->jc", sizes, np.square(stack.remainders))) / stack.lengths
    forming[-1] *= groups.n**0.25
    enough: Mask = forming.max(axis=0, where=groups.judged, initial=1.0) * 4 * ROUNDING <= groups.tolerance
    return enough


def _precision(scan: Scan) -> float:
    """The relative rounding of the least precise column."""
    columns = scan.rows.sample(0).columns.values()
    kinds = (
        column.dtype for column in columns if not isinstance(column, Factor) and column.dtype.kind == "f"
    )
    return max([_FIFTEEN_DIGITS, *(float(np.finfo(kind).eps) for kind in kinds)])
