"""Delimited text, cut into blocks of whole records that can be parsed apart."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import polars as pl

from betahat.arrays import Array
from betahat.errors import DataError, counted
from betahat.io.cells import EXACT
from betahat.io.conventions import Conventions
from betahat.io.header import Header, Row
from betahat.io.layout import Layout
from betahat.io.options import option
from betahat.io.records import BrokenRecord, last_boundary, records, regular_ends

BLOCK_CELLS = 1 << 20
_MOST_BYTES = 8 << 20
_SHORT = 1 << 15  # bytes that `csv` parses before polars' threads have woken
_WINDOW = 1 << 17  # bytes before a cut that are searched for an open quote: the longest cell that `csv` takes
_TAIL = 1 << 11  # bytes at the end of a file in which totals and footnotes are looked for
_LONGEST_RECORD = 64 << 20


@dataclass(frozen=True)
class Block:
    layout: Layout
    conventions: Conventions
    start: int
    stop: int
    content: bytes | None = None
    """Its bytes as UTF-8, unless they can be read from the file."""
    last: bool = False

    @property
    def header(self) -> Header:
        return self.layout.header

    def read(self, places: Sequence[int], numeric: Collection[int]) -> tuple[list[pl.Series], int]:
        text = self._text()
        if (ends := self._regular_ends(text)) is not None:
            with suppress(pl.exceptions.PolarsError):
                return self._columns(text, places, numeric), len(ends)
        rows, width = list(self._records(text)), len(self.header.names)
        for line, row in rows:
            if len(row) != width:
                raise self._ragged(line, row)
        return [self._series([row[at] for _, row in rows], at in numeric) for at in places], len(rows)

    def locate(self, row: int) -> str:
        text = self._text()
        if (ends := self._regular_ends(text)) is not None:
            return self._place(text.count(b"\n", 0, ends[row - 1] + 1 if row else 0) + 1)
        line, _ = next(islice(self._records(text), row, None))
        return self._place(line)

    def tail(self) -> list[Row]:
        text = self._text()
        try:
            return list(
                records(text[self._tail_start(text) :].decode(errors="replace"), self.layout.separator)
            )
        except BrokenRecord:  # `read` reports it
            return []

    def without(self, rows: int) -> "Block":
        text = self._text()
        start, line = self._tail_start(text), self.tail()[-rows][0]
        size = start + sum(map(len, text[start:].splitlines(keepends=True)[: line - 1]))
        return replace(self, stop=self.start + size, content=self.content and text[:size])

    def _tail_start(self, text: bytes) -> int:
        return last_boundary(text[:-_TAIL], self.layout.separator.encode())

    def _regular_ends(self, text: bytes) -> Array | None:
        """None where the rows are left to the `csv` module."""
        if len(text) <= _SHORT:
            return None
        return regular_ends(text, self.layout.separator.encode(), len(self.header.names))

    def _text(self) -> bytes:
        text = self.content
        if text is None:
            with self.layout.file.open() as stream:
                stream.seek(self.start)
                text = stream.read(self.stop - self.start)
        return text if text.endswith(b"\n") else text + b"\n"

    def _columns(self, text: bytes, places: Sequence[int], numeric: Collection[int]) -> list[pl.Series]:
        if not places:
            return []
        # With decimal commas, polars would take the point of 1.234 as a decimal mark too.
        if numeric and (self.conventions.plain == "." or b"." not in text):
            with suppress(pl.exceptions.ComputeError):
                columns = [column.rechunk() for column in self._parse(text, places, numeric)]
                if not any((c.to_numpy() >= EXACT).any() for c in columns if c.dtype == pl.Float64):
                    return columns
        return self._parse(text, places, ())

    def _parse(self, text: bytes, places: Sequence[int], numeric: Collection[int]) -> list[pl.Series]:
        marks = [mark for mark in self.conventions.options.missing if mark] if numeric else []
        firsts = {first for first in {mark[0] for mark in marks} if first.encode() in text}
        frame = pl.read_csv(
            text,
            has_header=False,
            separator=self.layout.separator,
            schema={
                str(at): pl.Float64 if at in numeric else pl.String for at in range(len(self.header.names))
            },
            columns=sorted(set(places)),
            null_values=[mark for mark in marks if mark[0] in firsts] or None,
            decimal_comma=bool(numeric) and self.conventions.plain == ",",
            encoding="utf8-lossy",
        )
        return [frame.get_column(str(place)) for place in places]

    def _series(self, cells: list[str], numeric: bool) -> pl.Series:
        series = pl.Series(cells, dtype=pl.String)
        if numeric and self.conventions.plain == ".":
            numbers = series.cast(pl.Float64, strict=False)
            others = np.flatnonzero(~(numbers.to_numpy() < EXACT)).tolist()
            if all(cells[row] in self.conventions.options.missing for row in others):
                return numbers
        return series

    def _records(self, text: bytes) -> Iterator[Row]:
        # In a table of one column, an empty line above the last value is a row whose value is missing.
        single = len(self.header.names) == 1
        text = text.rstrip() if single and self.last else text
        try:
            rows = records(text.decode(errors="replace"), self.layout.separator, empty=single and bool(text))
            yield from ((line, row or [""]) for line, row in rows) if single else rows
        except BrokenRecord as broken:
            line, problem = broken.args
            raise DataError(f"The row on {self._place(line)} {problem}. Correct or delete it.") from None

    def _ragged(self, line: int, row: list[str]) -> DataError:
        width, separator = len(self.header.names), self.layout.separator
        shown = separator.join(row)
        advice = (
            f"Put quotes around any cell that holds {separator!r}"
            if len(row) > width
            else "The file may have been cut off; complete or delete the line"
        )
        return DataError(
            f"The row on {self._place(line)} has {counted(len(row), 'cell')}, but the header on line "
            f"{self.header.line} has {width}: {shown[:80] + '...' * (len(shown) > 80)!r}. {advice}. "
            "If the header or separator was mistaken, give it, "
            f"as in {option('header', self.header.line + 1)} or "
            f"{option('separator', ',' if separator == ';' else ';')}."
        )

    def _place(self, line: int) -> str:
        """Lines are counted only now, because only a message needs them."""
        left = self.start
        with self.layout.stream() as stream:
            while left > 0 and (piece := _read(stream, _MOST_BYTES)):
                line += piece.count(b"\n", 0, left)
                left -= len(piece)
        return f"line {line} of {self.layout.file.name}"


def block_bytes(layout: Layout) -> int:
    return min(int(BLOCK_CELLS * max(layout.cell_bytes, 1)), _MOST_BYTES)


def blocks(layout: Layout, conventions: Conventions) -> Iterator[Block]:
    """At least one block, and the same ones every time. The last is never so short as to split a footer."""
    with layout.stream() as stream:
        yield from (_ranges if layout.seekable else _contents)(
            partial(Block, layout, conventions), layout, stream
        )


def _ranges(block: Callable[..., Block], layout: Layout, stream: IO[bytes] | IO[str]) -> Iterator[Block]:
    """Reads only around the cuts."""
    start, size = layout.start, block_bytes(layout)
    reach = start + size
    while reach + min(size, _TAIL) < layout.file.size:
        window = max(start, reach - _WINDOW)
        stream.seek(window)
        if end := last_boundary(_read(stream, reach - window), layout.separator.encode()):
            yield block(start, window + end)
            start, reach = window + end, window + end + size
        else:
            _check_length(layout, reach - start)
            reach += _WINDOW // 2
    yield block(start, layout.file.size, last=True)


def _contents(block: Callable[..., Block], layout: Layout, stream: IO[bytes] | IO[str]) -> Iterator[Block]:
    start, size, text = layout.start, block_bytes(layout), _read(stream, layout.start)
    text = text[start:] + _read(stream, size)
    while len(more := _read(stream, size)) >= min(size, _TAIL):
        if end := last_boundary(text, layout.separator.encode()):
            yield block(start, start + end, text[:end])
        _check_length(layout, len(text) - end)
        start, text = start + end, text[end:] + more
    yield block(start, start + len(text) + len(more), text + more, last=True)


def _read(stream: IO[bytes] | IO[str], size: int) -> bytes:
    piece = stream.read(size)
    return piece.encode(errors="replace") if isinstance(piece, str) else piece


def _check_length(layout: Layout, length: int) -> None:
    if length > _LONGEST_RECORD:
        raise DataError(
            f"{layout.file.name} has a row of over {_LONGEST_RECORD >> 20} MB. "
            "Look for a quote that is never closed."
        )
