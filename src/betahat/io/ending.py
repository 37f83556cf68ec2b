"""Which of a file's rows are no part of its table: another table, footnotes and totals.

A glance at each chunk says whether there may be any. Only then is the whole file surveyed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import polars as pl

from betahat.errors import counted
from betahat.io.chunk import TextChunk
from betahat.io.conventions import Conventions
from betahat.io.footer import footnotes, next_table, note_on, repeats_header
from betahat.io.running_sums import LAST_ROWS
from betahat.io.total_rows import (
    closing_totals,
    ends_suggest_totals,
    has_labelled_subtotal,
    label_places,
    small_file_has_totals,
    summed_places,
)


class Ending(NamedTuple):
    chunk: int
    """The file's last chunk that holds data, counted within the file."""
    line: int | None
    """The first line of it that does not."""
    notes: list[str]


def glanced_places(chunk: TextChunk, conventions: Conventions) -> tuple[list[int], list[int]]:
    """The columns of numbers and of text that `needs_survey` wants, besides the model's."""
    shape = chunk.header.shape
    if conventions.options.totals or not (summed := summed_places(shape)):
        return [], []
    return summed if chunk.small else [], label_places(shape)


def needs_survey(chunk: TextChunk, columns: Mapping[int, pl.Series], conventions: Conventions) -> bool:
    """Whether a chunk that has no ragged row suggests rows that are not data."""
    if repeats_header(chunk):
        return True
    if chunk.last and ((notes := footnotes(chunk)).sure or len(notes.possible) > LAST_ROWS // 2):
        return True
    if conventions.options.totals or not summed_places(chunk.header.shape):
        return False
    if has_labelled_subtotal(chunk.header.shape, columns, conventions):
        return True
    if chunk.small:
        return small_file_has_totals(chunk, columns, conventions)
    return chunk.last and ends_suggest_totals(chunk, conventions)


def find_ending(
    chunks: Callable[[], Iterable[TextChunk]], run: Callable[[Iterable[Callable[[], Any]]], Iterator[Any]]
) -> Ending:
    """`chunks` gives those of one file, and `run` calls tasks wherever the table does its work."""
    tables = list(run(partial(next_table, chunk) for chunk in chunks()))
    number = next((at for at, table in enumerate(tables) if table), len(tables) - 1)
    last, line, notes = next(islice(chunks(), number, None)), None, list[str]()
    header, conventions = last.header, last.conventions
    if table := tables[number]:
        notes.append(note_on(table, header, conventions.options))
        last = last.until(line := table.top)
    possible, sure = footnotes(last)
    data = last.until(possible[0]) if possible else last
    if summed_places(header.shape) and not conventions.options.totals and data.read((), ())[1]:
        summary, on_totals = closing_totals(lambda: chain(islice(chunks(), number), [data]), conventions)
        notes += on_totals
        if summary:
            if len(header.names) == 1:  # empty lines are then rows, which the tail does not have
                summary = int((data.read([0], ())[0][0].tail(summary).str.strip_chars() != "").sum())
            sure, line = len(possible), data.tail()[-summary][0]
    else:
        summary = 0
    if sure:
        place = f"{header.unit} {last.file_line(possible[-sure])} of {header.table}"
        notes.append(f"Left out {counted(sure, 'line')} of footnotes, from {place}.")
        line = line if summary else possible[-sure]
    return Ending(number, line, notes)
