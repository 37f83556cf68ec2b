"""From a specification and its rows to a solution: learn the design, make the pass, and check the guesses."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from betahat.data import Retyped, Rows
from betahat.design import Chunk, Coder, Design, Gaps, Scan, Specification, Tally, UnseenLevel
from betahat.design.gaps import no_rows
from betahat.design.learn import guess, sample_rows, survey
from betahat.design.reading import learn_transforms
from betahat.design.rounding import Rounding
from betahat.errors import DataError
from betahat.linalg import Basis, Block, Columns, Solution, first_basis, rows_repeat, solve
from betahat.parallel import single_threaded_blas

T = TypeVar("T")

_TINY = 20_000  # cells, below which BLAS starts no threads of its own
_MANY_ROWS = 10_000_000  # what a streamed table is taken to have, until it has been read


@dataclass(frozen=True, slots=True)
class Observed:
    """What a fit remembers of its rows besides their moments."""

    gaps: Gaps
    ranges: Mapping[str, tuple[float, float]]
    """The least and greatest value of each column that enters the model as numbers."""
    counts: tuple[tuple[int, ...], ...]
    """The rows at each level of each of the layout's factors."""
    constant_response: bool
    log_weights: float

    @staticmethod
    def of(tally: Tally, design: Design) -> "Observed":
        assert tally.extent is not None
        ranges = tally.extent.ranges(design.layout)
        counts = tuple(tuple(counts[:-2].tolist()) for counts in tally.counts)
        least, most = tally.extent.low.item(-1), tally.extent.top.item(-1)
        # 0.3 and 0.1 + 0.2 are one value, but whole numbers are exact.
        constant = least == most or (most - least <= 2.0**-50 * abs(most) and bool(least % 1 or most % 1))
        return Observed(tally.gaps or Gaps(), ranges, counts, constant, tally.log_weights)


class _WrongLevels(Exception):
    """The levels that were guessed are not those of the rows used."""


def until_typed(job: Callable[[], T]) -> T:
    """Runs a job that makes a table's first pass, again whenever a late row changes a column's type."""
    while True:
        try:
            return job()
        except Retyped:
            continue


def estimate(
    spec: Specification, spelling: Mapping[str, str], rows: Rows, reference: Mapping[str, object]
) -> tuple[Scan, Solution, Tally]:
    with np.errstate(all="ignore"):
        reading = learn_transforms(spec, spelling, rows)
        if design := guess(reading, rows, reference):
            try:
                return _solved(Scan(Coder(design, spelling), rows), guessed=True)
            except _WrongLevels:
                pass
        return _solved(Scan(Coder(survey(reading, rows, reference), spelling), rows), guessed=False)


def estimate_again(scan: Scan) -> tuple[Scan, Solution, Tally]:
    """For a design whose levels are known to be right."""
    with np.errstate(all="ignore"):
        return _solved(scan, guessed=False)


def _solved(scan: Scan, guessed: bool) -> tuple[Scan, Solution, Tally]:
    layout, count = scan.design.layout, scan.rows.count
    tallies: list[Tally] = []

    def fold(work: Callable[[Block], Any], merge: Callable[[Any, Any], Any], basis: Basis) -> Any:
        result, tally = scan.fold(partial(_on_block, work), merge, basis.exact, basis.width)
        if result is None:
            raise no_rows(tally.gaps or Gaps())
        if guessed and not tallies and not _levels_hold(scan.design, tally):
            raise _WrongLevels
        tallies.append(tally)
        return result

    tiny = count is not None and (count + layout.size) * layout.size < _TINY
    try:
        with nullcontext() if tiny else single_threaded_blas():
            return scan, solve(fold, *_outlook(scan)), tallies[0]
    except UnseenLevel:
        if guessed:
            raise _WrongLevels from None
        raise


def _outlook(scan: Scan) -> tuple[Columns, Basis]:
    """What the solver is told before its first pass."""
    layout = scan.design.layout
    try:
        chunk = scan.first_look(sample_rows(scan.design.spec, scan.rows))
    except DataError:  # the pass will meet this row too, and knows where it is
        chunk = None
    known = layout.p, layout.rounded, layout.tame, layout.spans_constant, Rounding(scan)
    if chunk is None:
        return Columns(*known), Basis(None)
    n = scan.rows.count or _MANY_ROWS
    columns = Columns(*known, partial(rows_repeat, chunk.block, n))
    return columns, first_basis(chunk.block, *chunk.ends(), columns, n)


def _on_block(work: Callable[[Block], T], chunk: Chunk) -> T:
    return work(chunk.block)


def _levels_hold(design: Design, tally: Tally) -> bool:
    """Whether every level occurs, and some occurs twice. A truth value keeps both its levels, as in R."""
    for node, counts in zip(design.layout.factors, tally.counts, strict=True):
        rows = counts.tolist()[:-2]
        if max(rows) == 1 or (min(rows) == 0 and not design.layout.coding[node].logical):
            return False
    return True
