"""Fits of many groups at once, from the design that they have in common."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from betahat.arrays import Array, Floats, Indices, Mask
from betahat.by_group.common_design import own_columns, safe_cancellation
from betahat.by_group.covariance import group_errors
from betahat.by_group.estimates import GroupEstimates
from betahat.by_group.keys import Grouping
from betahat.by_group.scan import GroupScan
from betahat.data import Factor
from betahat.design import Chunk, DroppedRows, Scan
from betahat.design.model_frame import ModelFrame
from betahat.linalg import Block, GroupedMoments, GroupedSolution, moments_by, solve_by
from betahat.linalg.grouped import UncopiedBlock
from betahat.linalg.kernels import LONGEST_BLOCK
from betahat.model.covariance import Estimator
from betahat.model.estimate import first_look
from betahat.model.specification import Specification
from betahat.model.statistics import Statistics, fit_statistics

T = TypeVar("T")

PASS_CELLS = 1 << 23
"""The most groups × pairs of columns in one pass."""

_PIECE_CELLS = 1 << 20  # that are sorted by group at a time


class _GroupTotals(NamedTuple):
    moments: GroupedMoments
    levels: list[Indices]
    """For each factor, levels × groups: the rows at each."""
    log_weights: Array

    def merge(self, other: "_GroupTotals") -> "_GroupTotals":
        levels = [mine + theirs for mine, theirs in zip(self.levels, other.levels, strict=True)]
        return _GroupTotals(self.moments.merge(other.moments), levels, self.log_weights + other.log_weights)


def fit_batched(
    specification: Specification, scan: Scan, grouping: Grouping
) -> tuple[list[GroupEstimates], DroppedRows]:
    """Of the groups whose answers are sure to be those of `lm`. The dropped rows are those of all."""
    parts, dropped_rows = list[GroupEstimates](), DroppedRows()
    step = PASS_CELLS // scan.design.layout.size**2
    for start in range(0, len(grouping), step):
        groups = GroupScan(scan, grouping, np.arange(start, min(start + step, len(grouping))))
        parts += _fit(groups, specification.estimator, specification.reference or {})
        dropped_rows = dropped_rows.plus(groups.dropped_rows)
    return parts, dropped_rows


def _fit(
    groups: GroupScan, estimator: Estimator, reference: Mapping[str, object]
) -> Iterator[GroupEstimates]:
    def over_blocks(some: Indices, work: Callable[[Block, Indices], T], exact: bool) -> Iterator[T]:
        return groups.among(some).map(partial(_on_block, work), exact)

    scan, count, totals = groups.scan, len(groups.members), None
    columns, _ = first_look(scan)
    for more in groups.map_frames(partial(_frame_totals, count)):
        totals = more if totals is None else totals.merge(more)
    if totals is None:
        return
    present = own_columns(scan.design, totals.levels, count, reference) & ~groups.refused[:, None]
    for solution in solve_by(totals.moments, columns, present, safe_cancellation(scan), over_blocks):
        some = solution.groups
        found = _estimates(groups.among(some), solution, estimator, present[some], totals.log_weights[some])
        if len(found.groups):
            yield found


def _frame_totals(count: int, frame: ModelFrame, codes: Indices) -> list[_GroupTotals]:
    """Unusable rows are looked for only once the moments show that there are some."""
    usable, parts = frame.usable, []
    rows = frame.batch.size if usable is None else len(usable)
    pieces = -(-rows // min(LONGEST_BLOCK, _PIECE_CELLS // len(frame.design.layout.dense)))
    for piece in range(pieces):
        span = slice(rows * piece // pieces, rows * (piece + 1) // pieces)
        within = span if usable is None or rows == frame.batch.size else usable[span]
        parts.append(_totals(count, frame, within, codes[within]))
    if not all(part.moments.is_finite() for part in parts):
        if usable is None:
            frame.drop_rows()
            return _frame_totals(count, frame, codes)
        deque(frame.chunks(fleeting=True), 0)  # raises for an infinite value, but not for an overflow
    return parts


def _totals(count: int, frame: ModelFrame, within: slice | Indices, codes: Indices) -> _GroupTotals:
    layout, weights = frame.design.layout, None if frame.weights is None else frame.weights[within]
    sizes = (len(layout.codes[node]) for node in layout.factors)
    levels = [
        np.bincount(level[within] * count + codes, minlength=size * count).reshape(size, count)
        for level, size in zip(frame.codes, sizes, strict=True)
    ]
    logs = np.zeros(count) if weights is None else np.bincount(codes, np.log(weights), count)
    dense, coded = frame.columns(within, len(codes))
    columns = UncopiedBlock(layout.size, dense, layout.dense, coded, weights)
    return _GroupTotals(moments_by(columns, codes, count, frame.design.terms.intercept), levels, logs)


def _on_block(work: Callable[[Block, Indices], T], chunk: Chunk, codes: Indices) -> T:
    return work(chunk.block, codes)


def _estimates(
    groups: GroupScan, solution: GroupedSolution, estimator: Estimator, present: Mask, log_weights: Floats
) -> GroupEstimates:
    lengths = solution.residual_norm, solution.explained_norm()
    statistics = fit_statistics(solution.n, solution.rank, solution.spans_constant, *lengths, log_weights)
    errors, df, wald, defined = group_errors(groups, solution, estimator)
    if wald is not None:
        statistics = statistics.with_f(np.where(np.isfinite(statistics.f), wald, statistics.f), df)
    cells = present & defined[:, None]
    return GroupEstimates(
        groups.members[defined],
        df[defined],
        Statistics(*(values[defined] for values in statistics)),
        present.sum(axis=1)[defined],
        Factor(np.nonzero(cells)[1], groups.scan.design.layout.names),
        solution.coefficients[cells],
        np.where(solution.used, errors, np.nan)[cells],
    )
