"""From a specification and its rows to a solution: learn the design, make the pass, and check the guesses."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from betahat.data import Rows
from betahat.design import Chunk, Coder, Design, DroppedRows, ModelTerms, RowSummary, Scan, UnseenLevel
from betahat.design.dropped_rows import no_rows
from betahat.design.learn import guess, sample_rows, survey
from betahat.design.rounding import Rounding
from betahat.design.transform_state import learn_transforms
from betahat.errors import DataError
from betahat.linalg import Block, Columns, Preconditioner, Solution, first_preconditioner, rows_repeat, solve
from betahat.parallel import single_threaded_blas

T = TypeVar("T")

_TINY = 20_000  # cells, below which BLAS starts no threads of its own
_MANY_ROWS = 10_000_000  # what a streamed table is taken to have, until it has been read


@dataclass(frozen=True, slots=True)
class Observed:
    """What a fit remembers of its rows besides their moments."""

    gaps: DroppedRows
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
        return Observed(seen.gaps or DroppedRows(), ranges, counts, constant, seen.log_weights)


class _WrongLevels(Exception):
    """The levels that were guessed are not those of the rows used."""


def estimate(
    model_terms: ModelTerms, column_map: Mapping[str, str], rows: Rows, reference: Mapping[str, object]
) -> tuple[Scan, Solution, RowSummary]:
    with np.errstate(all="ignore"):
        state = learn_transforms(model_terms, column_map, rows)
        if design := guess(state, rows, reference):
            try:
                return _solved(Scan(Coder(design, column_map), rows), guessed=True)
            except _WrongLevels:
                pass
        return _solved(Scan(Coder(survey(state, rows, reference), column_map), rows), guessed=False)


def estimate_again(scan: Scan) -> tuple[Scan, Solution, RowSummary]:
    """For a design whose levels are known to be right."""
    with np.errstate(all="ignore"):
        return _solved(scan, guessed=False)


def _solved(scan: Scan, guessed: bool) -> tuple[Scan, Solution, RowSummary]:
    layout, count = scan.design.layout, scan.rows.count
    summaries: list[RowSummary] = []

    def fold(
        work: Callable[[Block], Any], merge: Callable[[Any, Any], Any], preconditioner: Preconditioner
    ) -> Any:
        result, seen = scan.fold(partial(_on_block, work), merge, preconditioner.exact, preconditioner.width)
        if result is None:
            raise no_rows(seen.gaps or DroppedRows())
        if guessed and not summaries and not _levels_hold(scan.design, seen):
            raise _WrongLevels
        summaries.append(seen)
        return result

    tiny = count is not None and (count + layout.size) * layout.size < _TINY
    try:
        with nullcontext() if tiny else single_threaded_blas():
            return scan, solve(fold, *_outlook(scan)), summaries[0]
    except UnseenLevel:
        if guessed:
            raise _WrongLevels from None
        raise


def _outlook(scan: Scan) -> tuple[Columns, Preconditioner]:
    """What the solver is told before its first pass."""
    layout = scan.design.layout
    try:
        chunk = scan.first_look(sample_rows(scan.design.model_terms, scan.rows))
    except DataError:  # the pass will meet this row too, and knows where it is
        chunk = None
    known = layout.p, layout.rounded, layout.tame, layout.spans_constant, Rounding(scan)
    if chunk is None:
        return Columns(*known), Preconditioner(None)
    n = scan.rows.count or _MANY_ROWS
    columns = Columns(*known, partial(rows_repeat, chunk.block, n))
    return columns, first_preconditioner(chunk.block, *chunk.ends(), columns, n)


def _on_block(work: Callable[[Block], T], chunk: Chunk) -> T:
    return work(chunk.block)


def _levels_hold(design: Design, seen: RowSummary) -> bool:
    """Whether every level occurs, and some occurs twice. A truth value keeps both its levels, as in R."""
    for node, counts in zip(design.layout.factors, seen.counts, strict=True):
        rows = counts.tolist()[:-2]
        if max(rows) == 1 or (min(rows) == 0 and not design.layout.coding[node].logical):
            return False
    return True
