"""From a specification and its rows to a solution: learn the design, make the pass, and check the guesses."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from betahat.data import Rows
from betahat.design import Chunk, Coder, Design, DroppedRows, ModelTerms, RowSummary, Scan, UnseenLevel
from betahat.design.dropped_rows import no_rows
from betahat.design.learn import guess, sample_rows, survey
from betahat.design.rounding import Rounding
from betahat.design.singletons import learn_absorbed
from betahat.design.transform_state import learn_transforms
from betahat.errors import DataError
from betahat.linalg import (
    Block,
    ColumnTraits,
    Preconditioner,
    Solution,
    first_preconditioner,
    rows_repeat,
    solve,
)
from betahat.linalg.pilot import first_shift

T = TypeVar("T")

_MANY_ROWS = 10_000_000  # what a streamed table is taken to have, until it has been read
_NONE_DROPPED = DroppedRows()


@dataclass(frozen=True, slots=True)
class Observed:
    """What a fit remembers of its rows besides their moments."""

    dropped_rows: DroppedRows
    ranges: Mapping[str, tuple[float, float]]
    """The least and greatest value of each column that enters the model as numbers."""
    counts: tuple[tuple[int, ...], ...]
    """The rows at each level of each of the layout's factors."""
    constant_response: bool
    log_weights: float

    @staticmethod
    def of(seen: RowSummary, design: Design) -> "Observed":
        assert seen.extent is not None
        ranges = seen.extent.ranges(design.layout)
        counts = tuple(tuple(counts[:-2].tolist()) for counts in seen.counts)
        least, most = seen.extent.low.item(-1), seen.extent.top.item(-1)
        # 0.3 and 0.1 + 0.2 are one value, but whole numbers are exact.
        constant = least == most or (most - least <= 2.0**-50 * abs(most) and bool(least % 1 or most % 1))
        return Observed(seen.dropped_rows or _NONE_DROPPED, ranges, counts, constant, seen.log_weights)


class Estimate(NamedTuple):
    scan: Scan
    solution: Solution
    observed: Observed


def estimate(
    model_terms: ModelTerms, column_map: Mapping[str, str], rows: Rows, reference: Mapping[str, object]
) -> Estimate:
    return with_design(model_terms, column_map, rows, reference, solve_design)


def with_design(
    model_terms: ModelTerms,
    column_map: Mapping[str, str],
    rows: Rows,
    reference: Mapping[str, object],
    work: Callable[..., T],
) -> T:
    """`work(scan, guessed=...)` with the levels that a sample suggests or, if the rows do not bear those out,
    with all of theirs. Where they are guessed, it must `check_levels` after its first pass."""
    state = learn_transforms(model_terms, column_map, rows)
    if model_terms.keys:
        state = learn_absorbed(state, rows)
    if design := guess(state, rows, reference):
        with suppress(UnseenLevel, _UnusedLevel):
            return work(Scan(Coder(design, column_map), rows), guessed=True)
    return work(Scan(Coder(survey(state, rows, reference), column_map), rows), guessed=False)


class _UnusedLevel(Exception):
    """A level that was guessed is not among the rows used, or none is in more than one."""


def solve_design(
    scan: Scan, choose: Callable[[Chunk], Block] | None = None, guessed: bool = False
) -> Estimate:
    """The least-squares fit of a scan's design. Call it under `numerics`.

    `choose` gives the rows of each chunk that are to count, with their weights, as for a training set or a
    resample. It may be sent to other machines. What is `observed` still covers all the rows.
    """
    summaries: list[RowSummary] = []

    def over_blocks(
        work: "Callable[[Block], Any]", merge: "Callable[[Any, Any], Any]", preconditioner: Preconditioner
    ) -> Any:
        result, seen = scan.reduce(
            partial(_on_block, work, choose), merge, preconditioner.exact, preconditioner.width
        )
        if result is None:
            raise no_rows(seen.dropped_rows or DroppedRows())
        if guessed and not summaries:
            check_levels(scan.design, seen)
        summaries.append(seen)
        return result

    columns, preconditioner = first_look(scan)
    if absorbed := scan.design.absorbed:
        from betahat.linalg.absorb import solve_absorbed

        assert choose is None, "other rows would have other levels"
        shift = np.zeros(len(columns.rounded)) if preconditioner.shift is None else preconditioner.shift
        solution = solve_absorbed(over_blocks, columns, shift, scan.design.absorbed_levels, absorbed[0].n)
    else:
        solution = solve(over_blocks, columns, preconditioner)
    return Estimate(scan, solution, Observed.of(summaries[0], scan.design))


def first_look(scan: Scan) -> tuple[ColumnTraits, Preconditioner]:
    """What the solver is told before its first pass."""
    layout = scan.design.layout
    try:
        chunk = scan.first_look(sample_rows(scan.design.model_terms, scan.rows))
    except DataError:  # the pass will meet this row too, and knows where it is
        chunk = None
    known = layout.p, layout.rounded, layout.tame, layout.spans_constant, Rounding(scan)
    if chunk is None:
        return ColumnTraits(*known), Preconditioner(None)
    n = scan.rows.count or _MANY_ROWS
    columns = ColumnTraits(*known, partial(rows_repeat, chunk.block, n))
    if scan.design.absorbed:
        return columns, Preconditioner(first_shift(chunk.block, *chunk.ends()))
    return columns, first_preconditioner(chunk.block, *chunk.ends(), columns, n)


def _on_block(work: Callable[[Block], T], choose: Callable[[Chunk], Block] | None, chunk: Chunk) -> T | None:
    block = chunk.block if choose is None else choose(chunk)
    return work(block) if block.rows else None


def check_levels(design: Design, seen: RowSummary) -> None:
    """That every level occurs, and some occurs twice. A truth value keeps both its levels, as in R."""
    for node, counts in zip(design.layout.factors, seen.counts, strict=True):
        rows = counts.tolist()[:-2]
        if max(rows) == 1 or (min(rows) == 0 and not design.layout.coding[node].logical):
            raise _UnusedLevel
