"""The rows of a file that are not data: totals, and footnotes below the table."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from betahat.arrays import Floats
from betahat.errors import DataError, counted, option
from betahat.io import totals
from betahat.io.cells import as_numbers
from betahat.io.chunk import TextChunk
from betahat.io.conventions import Conventions
from betahat.io.header import Header, Row, has_figures
from betahat.io.options import MISSING
from betahat.io.running_sums import ChunkFigures, Figures
from betahat.parallel import numerics

_GLANCED_COLUMNS = 32  # of a wide file, whose ends say whether all of it is searched
_CREDIT = re.compile(r"\W*(?:data )?(?:sources?|notes?|quellen?|fuentes?|fonte|notas?|bron) ?:", re.I)
_REMARK = re.compile(r"[*#†‡©¹²³]|\(?\w\) |\[\w\]|[^\W\d][\w ]*:(?: |$)|\(\d+ rows?")
_YEAR = re.compile(r"(?:19|20)\d\d\.?")
_WORD = re.compile(r"[^\W\d]{2}")


@numerics()
def needs_survey(last: TextChunk, conventions: Conventions) -> bool:
    """Whether the file that ends with this chunk may have rows that are not data; `settle` then decides."""
    header, tail = last.header, last.tail()
    if _footnotes(tail, header)[1]:
        return True
    if conventions.options.totals or not (header.figures and header.below):
        return False
    if last.small:
        return _is_suspect(_figures([last], conventions))
    ending = [row for _, row in tail if len(row) == len(header.names)]
    if not ending:
        return False
    header = replace(header, figures=header.figures[:: len(header.figures) // _GLANCED_COLUMNS + 1])
    head, end = (
        Figures.of([_numbers(_columns(rows, header), header, conventions)]) for rows in (header.below, ending)
    )
    top, bottom = head.values, end.values
    return (
        totals.inner_total(head) is not None
        or bool(end.hints[-4:].any())
        or any(totals.outweighs(top[at], top[at + 1 :]) for at in range(len(top))[:2])
        or any(totals.outweighs(bottom[at], bottom[:at]) for at in range(len(bottom))[-4:])
    )


@numerics()
def settle(
    above: Callable[[], Iterable[TextChunk]], last: TextChunk, conventions: Conventions
) -> tuple[int, list[str]]:
    """How many rows at the end of `last` are not data, and notes that say so. `above` gives the others."""
    footnotes, prose = _footnotes(last.tail(), last.header)
    data = last.without(prose) if prose else last
    size, summary, notes = data.read((), ())[1], 0, list[str]()
    if last.header.figures and size and not conventions.options.totals:
        figures = _figures(chain(above(), [data]), conventions)
        summary, notes = _judge(figures, lambda row: _locate(chain(above(), [data]), row))
    if summary:
        footnotes = prose
        if len(last.header.names) == 1:  # empty lines are then rows, which the tail does not count
            summary = int((data.read([0], ())[0][0].tail(summary).str.strip_chars() != "").sum())
    if footnotes:
        place = last.locate(size + prose - footnotes)
        notes.append(f"Left out {counted(footnotes, 'line')} of footnotes, from {place}.")
    return summary + footnotes, notes


def _judge(figures: Figures, locate: Callable[[int], str]) -> tuple[int, list[str]]:
    """How many rows at the end are summaries, and notes. Other totals are refused."""
    start, evidence = totals.closing_summary(figures)
    last, keep = int(figures.rows[-1]), option("totals", "keep")
    if evidence >= totals.SURE:
        rows = counted(last + 1 - start, "row")
        note = f"Left out {rows} of totals or averages, from {locate(start)}; {keep} reads them as data."
        return last + 1 - start, [note]
    inner = totals.inner_total(figures)
    if inner is not None or evidence >= totals.LIKELY:
        raise DataError(
            f"The row on {locate(start if inner is None else inner)} adds up like a total, subtotal or "
            "mean of other rows. Delete every such row, since a fit would count its figures twice; or, if it "
            f"is data, give {keep}."
        )
    if evidence >= totals.POSSIBLE or (figures.marks[-1, 0] and figures.marks[:, 0].sum() == 1):
        place = locate(start if evidence >= totals.POSSIBLE else last)
        return 0, [
            f"The row on {place} could be a total, but its figures do not show that, so it was fitted."
        ]
    return 0, []


def _is_suspect(figures: Figures) -> bool:
    try:
        return bool(_judge(figures, str)[1])
    except DataError:
        return True


def _locate(chunks: Iterable[TextChunk], row: int) -> str:
    for chunk in chunks:
        if row < (size := chunk.read((), ())[1]):
            break
        row -= size
    return chunk.locate(row)


def _figures(chunks: Iterable[TextChunk], conventions: Conventions) -> Figures:
    def read(chunk: TextChunk) -> ChunkFigures:
        places = _places(chunk.header)
        columns, _ = chunk.read(places, chunk.header.figures)
        return _numbers(dict(zip(places, columns, strict=True)), chunk.header, conventions)

    return Figures.of(map(read, chunks))


def _places(header: Header) -> list[int]:
    """The numeric columns, and the first few others, where a label would stand."""
    return sorted({*header.figures, *range(len(header.names))[:4]})


def _columns(rows: Sequence[Sequence[str]], header: Header) -> dict[int, pl.Series]:
    return {place: pl.Series([row[place] for row in rows], dtype=pl.String) for place in _places(header)}


def _numbers(columns: Mapping[int, pl.Series], header: Header, conventions: Conventions) -> ChunkFigures:
    values = np.column_stack([_best_reading(columns[place], conventions) for place in header.figures])
    first = next((place for place, name in enumerate(header.names[:4]) if name), 0)
    if first in header.figures:
        bare = np.isnan(values[:, header.figures.index(first)])
    else:
        bare = (columns[first].fill_null("").str.strip_chars() == "").to_numpy()
    labels = [column for place, column in columns.items() if place < 4 and column.dtype == pl.String]
    return ChunkFigures(values, labels, bare)


def _best_reading(cells: pl.Series, conventions: Conventions) -> Floats:
    """With the decimal mark under which more cells are numbers."""
    if conventions.plain == "." and conventions.options.missing == MISSING:
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain.to_numpy()
    if cells.dtype == pl.String and cells.head(20).str.contains(r"\d[-/:]\d").any():  # dates and times
        return np.full(len(cells), np.nan)
    first = conventions.likely or conventions.plain or ","
    values = as_numbers(cells, conventions, first)
    if cells.dtype == pl.String and np.isnan(values).any() and not conventions.likely:
        other = as_numbers(cells, conventions, ".,".replace(first, ""))
        return other if np.isnan(other).sum() < np.isnan(values).sum() else values
    return values


def _footnotes(rows: Sequence[Row], header: Header) -> tuple[int, int]:
    """How many of these last rows are surely footnotes; and how many would be, below a total."""
    sure = prose = 0
    for at in reversed(range(len(rows))):
        if not _is_prose(rows[at][1], len(header.names)):
            break
        prose += 1
        sure = prose if _opens_remarks(rows, at) else sure
    return sure, prose


def _filled(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _is_prose(row: list[str], width: int) -> bool:
    """Words that cannot be a row of data. A comma among them may have made several cells."""
    first, *others = _filled(row)
    alone = len(row) != width or (not others and width > 1)
    if _CREDIT.match(first) and all(_YEAR.fullmatch(cell) or not has_figures([cell]) for cell in others):
        return True
    return alone and bool(_WORD.search(first))


def _opens_remarks(rows: Sequence[Row], at: int) -> bool:
    """Anything else could be a row that was cut off."""
    line, (first, *others) = rows[at][0], _filled(rows[at][1])
    apart = at > 0 and line > rows[at - 1][0] + 1 + "".join(rows[at - 1][1]).count("\n")
    if has_figures(others):
        return bool(_CREDIT.match(first) or (apart and _REMARK.match(first)))
    return bool(_CREDIT.match(first) or _REMARK.match(first)) or first.count(" ") >= (1 if apart else 4)
