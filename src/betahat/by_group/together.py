"""Fits of many groups at once, kept only where they are sure to be what `lm` would give."""

from collections.abc import Iterator, Mapping

import numpy as np

from betahat.arrays import Indices
from betahat.by_group.estimates import Estimates, Groups
from betahat.by_group.keys import Grouping
from betahat.by_group.moments import GroupMoments, Mixing
from betahat.by_group.numbers import Numbers
from betahat.by_group.shared import own_columns, safe_cancellation
from betahat.design import DroppedRows, Scan
from betahat.linalg.batched import solve_stack

_STACK_CELLS = 1 << 23  # groups × pairs of columns in one pass
_SMALLEST, _LARGEST = 1e-120, 1e120  # sums of squares that leave room for all that is computed from them


def fit_together(
    scan: Scan, grouping: Grouping, reference: Mapping[str, object]
) -> tuple[list[Numbers], DroppedRows]:
    parts, dropped_rows = list[Numbers](), DroppedRows()
    step = _STACK_CELLS // scan.design.layout.size**2
    for start in range(0, len(grouping), step):
        members = np.arange(start, min(start + step, len(grouping)))
        moments = GroupMoments(scan, grouping, members)
        dropped_rows = dropped_rows.plus(moments.dropped_rows)
        with np.errstate(all="ignore"):
            parts += _solved(scan, grouping, members, moments, reference)
    return [part for part in parts if len(part.groups)], dropped_rows


def _solved(
    scan: Scan, grouping: Grouping, members: Indices, moments: GroupMoments, reference: Mapping[str, object]
) -> Iterator[Numbers]:
    design, p, n = scan.design, scan.design.layout.p, moments.n
    squares = np.diagonal(moments.grams).T
    varies = (squares != 0) | moments.underflow
    present, regular = own_columns(design, moments.levels, len(members), reference)
    # A column of zeros is aliased, and so is every column after as many as there are rows.
    wanted = np.zeros(squares.shape, bool)
    wanted[:p] = present & varies[:p]
    wanted &= wanted.cumsum(axis=0) <= n
    perfect = (wanted.sum(axis=0) == n) | ~varies[-1]
    judged = wanted.copy()
    judged[p:-1], judged[-1] = not design.layout.spans_constant, ~perfect

    stack = solve_stack(moments.grams, wanted)
    regular &= ~moments.refused & (stack.kept == wanted).all(axis=0) & wanted.any(axis=0)
    regular &= ((squares > _SMALLEST) & (squares < _LARGEST)).all(axis=0, where=varies)
    regular &= ~perfect | design.terms.intercept
    groups = Groups(members, n, moments.log_weights, moments.shift, squares, present, judged)
    first, limit = Estimates.of(design, groups, stack), safe_cancellation(scan)
    sure = first.accurate() & first.clear_of_aliasing(limit) & (first.mild() | first.well_formed())
    yield first.numbers(regular & sure)

    # What remains of each column is nearly orthogonal to the others, so its moments lose no digits.
    if len(again := np.flatnonzero(regular & ~sure)):
        exact = not first.well_formed()[again].all()
        groups, wanted = groups.take(again), wanted[:, again]
        mixing = Mixing(groups.shift, stack.remainders[..., again], exact)
        stack = solve_stack(GroupMoments(scan, grouping, groups.members, mixing).grams, wanted)
        second = Estimates.of(design, groups, stack, mixing)
        sure = second.accurate() & second.clear_of_aliasing(limit) & (stack.kept == wanted).all(axis=0)
        yield second.numbers(sure & (exact or second.well_formed()))
