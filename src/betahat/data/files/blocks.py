"""Delimited text, cut into blocks of whole records that can be parsed apart."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import IO

import polars as pl

from betahat.arrays import Array
from betahat.data.files.cells import EXACT
from betahat.data.files.conventions import Conventions
from betahat.data.files.header import Header, Row
from betahat.data.files.layout import Layout
from betahat.data.files.options import option
from betahat.data.files.records import BrokenRecord, last_boundary, records, regular_ends
from betahat.errors import DataError, counted

BLOCK_CELLS = 1 << 20
_MOST_BYTES = 8 << 20
_WINDOW = 1 << 17  # bytes before a cut that are searched for an open quote: the longest cell that `csv` takes
_LONGEST_RECORD = 64 << 20


@dataclass(frozen=True)
class Block:
    layout: Layout
    conventions: Conventions
    start: int
    stop: int
    content: bytes | None = None
    """Its bytes as UTF-8, unless they can be read from the file."""

    @property
    def header(self) -> Header:
        return self.layout.header

    def read(self, places: Sequence[int], numeric: Collection[int]) -> tuple[list[pl.Series], int]:
        text = self._text()
        if (ends := self._regular_ends(text)) is not None:
            with suppress(pl.exceptions.PolarsError):
                return self._columns(text, places, numeric), len(ends)
        text, size = self._tidied(text)
        return self._columns(text, places, numeric), size

    def locate(self, row: int) -> str:
        text = self._text()
        if (ends := self._regular_ends(text)) is not None:
            return self._place(text.count(b"\n", 0, ends[row - 1] + 1 if row else 0) + 1)
        line, _ = next(islice(self._records(text), row, None))
        return self._place(line)

    def _regular_ends(self, text: bytes) -> Array | None:
        return regular_ends(text, self.layout.separator.encode(), len(self.header.names))

    def _text(self) -> bytes:
        text = self.content
        if text is None:
            with self.layout.file.open() as stream:
                stream.seek(self.start)
                text = stream.read(self.stop - self.start)
        return text if text.endswith(b"\n") else text + b"\n"

    def _columns(self, text: bytes, places: Sequence[int], numeric: Collection[int]) -> list[pl.Series]:
        if not places or not text:
            return [pl.Series(dtype=pl.String) for _ in places]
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

    def _tidied(self, text: bytes) -> tuple[bytes, int]:
        """The same rows written regularly, and their number."""
        tidy, size, width = io.StringIO(), 0, len(self.header.names)
        writer = csv.writer(tidy, delimiter=self.layout.separator, quoting=csv.QUOTE_ALL, lineterminator="\n")
        for line, row in self._records(text):
            if len(row) != width:
                raise self._ragged(line, row)
            writer.writerow(row)
            size += 1
        return tidy.getvalue().encode(), size

    def _records(self, text: bytes) -> Iterator[Row]:
        try:
            yield from records(text.decode(errors="replace"), self.layout.separator)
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
    """At least one block, and the same ones every time."""
    with layout.stream() as stream:
        for start, stop, content in (_ranges if layout.seekable else _contents)(layout, stream):
            yield Block(layout, conventions, start, stop, content)


def _ranges(layout: Layout, stream: IO[bytes] | IO[str]) -> Iterator[tuple[int, int, bytes | None]]:
    """Reads only around the cuts."""
    start, size = layout.start, block_bytes(layout)
    reach = start + size
    while reach < layout.file.size:
        window = max(start, reach - _WINDOW)
        stream.seek(window)
        if end := last_boundary(_read(stream, reach - window), layout.separator.encode()):
            yield start, window + end, None
            start, reach = window + end, window + end + size
        else:
            _check_length(layout, reach - start)
            reach += _WINDOW // 2
    yield start, layout.file.size, None


def _contents(layout: Layout, stream: IO[bytes] | IO[str]) -> Iterator[tuple[int, int, bytes | None]]:
    start, size, text = layout.start, block_bytes(layout), _read(stream, layout.start)
    text = text[start:] + _read(stream, size)
    while more := _read(stream, size):
        if end := last_boundary(text, layout.separator.encode()):
            yield start, start + end, text[:end]
        _check_length(layout, len(text) - end)
        start, text = start + end, text[end:] + more
    yield start, start + len(text), text


def _read(stream: IO[bytes] | IO[str], size: int) -> bytes:
    piece = stream.read(size)
    return piece.encode(errors="replace") if isinstance(piece, str) else piece


def _check_length(layout: Layout, length: int) -> None:
    if length > _LONGEST_RECORD:
        raise DataError(
            f"{layout.file.name} has a row of over {_LONGEST_RECORD >> 20} MB. "
            "Look for a quote that is never closed."
        )
