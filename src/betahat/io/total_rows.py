"""Rows of totals in a file: when to look for them, and what to do about those that are found."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from betahat.arrays import Floats
from betahat.errors import DataError, counted, option
from betahat.io import totals
from betahat.io.cells import as_numbers
from betahat.io.chunk import TextChunk, locate_row
from betahat.io.conventions import Conventions
from betahat.io.header import Header
from betahat.io.options import MISSING
from betahat.io.running_sums import (
    TOTAL,
    ChunkFigures,
    Figures,
    labelled_rows,
    local_subtotals,
    repeated_subtotal,
)
from betahat.io.shape import Shape
from betahat.parallel import numerics

_GLANCED_COLUMNS = 32  # of a wide file, whose ends say whether all of it is searched


def summed_places(shape: Shape) -> list[int]:
    return [place for place in shape.figures if place not in shape.dates]


def label_places(shape: Shape) -> list[int]:
    """The first column of text, if it is among the first few, where a total would be named."""
    return [place for place in sorted(shape.filled) if place < 4 and place not in shape.figures][:1]


def has_labelled_subtotal(shape: Shape, columns: Mapping[int, pl.Series], conventions: Conventions) -> bool:
    """Whether a row that says Total adds up, in any of these columns. They include `label_places`."""
    labels = [columns[place] for place in label_places(shape)]
    if not (labelled := labelled_rows(labels)):
        return False
    numeric = [_best_reading(columns[p], conventions) for p in summed_places(shape) if p in columns]
    if any(found.at in labelled for found in local_subtotals(numeric, labelled)):
        return True
    return repeated_subtotal(numeric, labels) is not None


def small_file_has_totals(
    chunk: TextChunk, columns: Mapping[int, pl.Series], conventions: Conventions
) -> bool:
    """Whether `closing_totals` would have anything to say. `columns` has those of `summed_places`."""
    with np.errstate(all="ignore"):
        values = _values(columns, chunk.header.shape, conventions)
        labelled = any(TOTAL.search(cell) for _, row in chunk.tail()[-1:] for cell in row[:4])
        if not len(values) or not (labelled or totals.has_sums(values)):
            return False
    try:
        return bool(closing_totals(lambda: [chunk], conventions, str)[1])
    except DataError:
        return True


@numerics()
def ends_suggest_totals(last: TextChunk, conventions: Conventions) -> bool:
    """Whether the first or last rows of a large file look like totals."""
    header, places = last.header, summed_places(last.header.shape)
    ending = [row for _, row in last.tail() if len(row) == len(header.names)]
    if not ending or not header.below:
        return False
    glanced = replace(header.shape, figures=tuple(places[:: len(places) // _GLANCED_COLUMNS + 1]))
    header = replace(header, shape=glanced)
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
def closing_totals(
    chunks: Callable[[], Iterable[TextChunk]],
    conventions: Conventions,
    locate: Callable[[int], str] | None = None,
) -> tuple[int, list[str]]:
    """How many rows at the end of a file are summaries, and notes. Other totals are refused."""
    figures = Figures.of(_read(chunk, conventions) for chunk in chunks())
    locate = locate or (lambda row: locate_row(chunks(), row))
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
            "mean of other rows. Delete every such row, since a fit would count its figures twice; or "
            f"give {keep} if it is data."
        )
    if evidence >= totals.POSSIBLE or (figures.marks[-1, 0] and figures.marks[:, 0].sum() == 1):
        place = locate(start if evidence >= totals.POSSIBLE else last)
        return 0, [
            f"The row on {place} could be a total, but its figures do not show that, so it was fitted."
        ]
    return 0, []


def _read(chunk: TextChunk, conventions: Conventions) -> ChunkFigures:
    places = _places(chunk.header)
    columns, _ = chunk.read(places, summed_places(chunk.header.shape))
    return _numbers(dict(zip(places, columns, strict=True)), chunk.header, conventions)


def _places(header: Header) -> list[int]:
    """The numeric columns, and the first few others, where a label would stand."""
    return sorted({*summed_places(header.shape), *range(len(header.names))[:4]})


def _columns(rows: Sequence[Sequence[str]], header: Header) -> dict[int, pl.Series]:
    return {place: pl.Series([row[place] for row in rows], dtype=pl.String) for place in _places(header)}


def _values(columns: Mapping[int, pl.Series], shape: Shape, conventions: Conventions) -> Floats:
    return np.array([_best_reading(columns[place], conventions) for place in summed_places(shape)]).T


def _numbers(columns: Mapping[int, pl.Series], header: Header, conventions: Conventions) -> ChunkFigures:
    values, summed = _values(columns, header.shape, conventions), summed_places(header.shape)
    first = next((place for place, name in enumerate(header.names[:4]) if name), 0)
    if first in summed:
        bare = np.isnan(values[:, summed.index(first)])
    else:
        bare = (columns[first].fill_null("").str.strip_chars() == "").to_numpy()
    labels = [column for place, column in columns.items() if place < 4 and column.dtype == pl.String]
    return ChunkFigures(values, labels, bare)


def _best_reading(cells: pl.Series, conventions: Conventions) -> Floats:
    """With the decimal mark under which more cells are numbers."""
    if conventions.plain == "." and conventions.options.missing == MISSING:
        plain = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain.to_numpy()
    if cells.dtype == pl.String and cells.head(20).str.contains(r"\d[-/:]\d").any():  # times and ranges
        return np.full(len(cells), np.nan)
    first = conventions.likely or conventions.plain or ","
    values = as_numbers(cells, conventions, first)
    if cells.dtype == pl.String and np.isnan(values).any() and not conventions.likely:
        other = as_numbers(cells, conventions, ".,".replace(first, ""))
        return other if np.isnan(other).sum() < np.isnan(values).sum() else values
    return values
