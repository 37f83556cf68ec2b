"""Delimited text, cut into blocks of whole records that can be parsed apart."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import polars as pl

from betahat.arrays import Array
from betahat.errors import DataError, counted, option
from betahat.io.cells import EXACT
from betahat.io.conventions import Conventions
from betahat.io.header import Header, Row
from betahat.io.layout import CsvLayout
from betahat.io.records import BrokenRecord, are_rows, last_boundary, outside_quotes, records, regular_ends
from betahat.io.storage import check_row_length, read_bytes

BLOCK_CELLS = 1 << 20
SHORT_BYTES = 1 << 15
"""The `csv` module parses this much before polars' threads have woken."""

_SMALL_BYTES = 1 << 20
_MOST_BYTES = 8 << 20
_WINDOW = 1 << 17  # bytes before a cut that are searched first for an open quote
_TAIL_ROWS = 40  # at the end of a file, in which totals and footnotes are looked for
_LINE_END = re.compile("\r\n?|\n")
_COMMENT = re.compile(r" *#(?!#*[,;|\t]|(?:N/A|DIV/0!|NAME\?|[A-Z]+!)(?!\w))")  # not a spreadsheet's error


@dataclass(frozen=True)
class CsvChunk:
    layout: CsvLayout
    conventions: Conventions
    start: int
    stop: int
    content: bytes | None = None
    """Its bytes as UTF-8, unless they can be read from the file."""
    last: bool = False

    @property
    def header(self) -> Header:
        return self.layout.header

    @property
    def small(self) -> bool:
        return self.last and self.start == self.layout.start and self.stop - self.start <= _SMALL_BYTES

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
        decoded = text[self._tail_start(text) :].decode(errors="replace")
        try:
            rows = list(records(decoded, self.layout.separator))
        except BrokenRecord:  # `read` reports it
            return []
        if self.layout.comment != "#":
            return rows
        lines = _LINE_END.split(decoded)
        return [row for row in rows if not _COMMENT.match(lines[row[0] - 1])]

    def without(self, rows: int) -> "CsvChunk":
        text = self._text()
        start, line = self._tail_start(text), self.tail()[-rows][0]
        size = start + sum(map(len, text[start:].splitlines(keepends=True)[: line - 1]))
        return replace(self, stop=self.start + size, content=self.content and text[:size])

    def _tail_start(self, text: bytes) -> int:
        return last_boundary(text[: -_tail_bytes(self.layout)], self.layout.separator.encode())

    def _regular_ends(self, text: bytes) -> Array | None:
        """None where the rows are left to the `csv` module."""
        if len(text) <= SHORT_BYTES:
            return None
        if self.layout.comment != "none" and b"#" in text and _has_comment(text):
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
        if numeric:
            # Unless it is known as the decimal mark, the point of 1.234 must not be taken for one.
            kind = pl.Float64() if self.conventions.plain == "." or b"." not in text else pl.Int64()
            with suppress(pl.exceptions.ComputeError):
                parsed = self._parse(text, places, dict.fromkeys(numeric, kind))
                columns = [(c.cast(pl.Float64) if c.dtype == pl.Int64 else c).rechunk() for c in parsed]
                if not any((c.to_numpy() >= EXACT).any() for c in columns if c.dtype == pl.Float64):
                    return columns
        return self._parse(text, places, {})

    def _parse(
        self, text: bytes, places: Sequence[int], numeric: Mapping[int, pl.DataType]
    ) -> list[pl.Series]:
        marks = [mark for mark in self.conventions.options.missing if mark] if numeric else []
        firsts = {first for first in {mark[0] for mark in marks} if first.encode() in text}
        frame = pl.read_csv(
            text,
            has_header=False,
            separator=self.layout.separator,
            schema={str(at): numeric.get(at, pl.String()) for at in range(len(self.header.names))},
            columns=sorted(set(places)),
            null_values=[mark for mark in marks if mark[0] in firsts] or None,
            decimal_comma=bool(numeric) and self.conventions.plain == ",",
            encoding="utf8-lossy",
        )
        if b"\r" in text and b'"' in text:  # line breaks within cells, as `records` gives them
            frame = frame.with_columns(pl.col(pl.String).str.replace_all("\r\n?", "\n"))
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
        decoded, separator = text.decode(errors="replace"), self.layout.separator
        lines = _LINE_END.split(decoded) if '"' in decoded or "#" in decoded else None
        try:
            for line, row in records(decoded, separator, empty=single and bool(text)):
                if lines is None or self._is_data(line, row, lines):
                    yield line, row or [""]
        except BrokenRecord as broken:
            line, problem = broken.args
            raise DataError(f"The row on {self._place(line)} {problem}. Correct or delete it.") from None

    def _is_data(self, line: int, row: list[str], lines: Sequence[str]) -> bool:
        """Refuses a row that may have been commented out, or that holds other rows between stray quotes."""
        breaks = "".join(row).count("\n")
        commented = self.layout.comment != "none" and _COMMENT.match(lines[line - 1])
        if breaks and len(self.header.names) > 1:
            joined = lines[line - 1 : line + breaks]
            if (commented and self.layout.comment) or are_rows(joined, self.layout.separator, self.header):
                raise DataError(
                    f"A quote on {self._place(line)} is not closed until {counted(breaks, 'line')} later, "
                    "which would make one cell of several rows. Delete the quote or, if it is part of the "
                    "text, double it and put quotes around the cell."
                )
        if not commented or (row[0].strip() in self.conventions.options.missing and not self.layout.comment):
            return True
        if self.layout.comment is None:
            raise DataError(
                f"The row on {self._place(line)} starts with #, so it may have been commented out: "
                f"{lines[line - 1][:80]!r}. Give {option('comment', '#')} to leave out such rows, "
                f"or {option('comment', 'none')} if they are data."
            )
        return False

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
            while left > 0 and (piece := read_bytes(stream, _MOST_BYTES)):
                line += piece.count(b"\n", 0, left)
                left -= len(piece)
        return f"line {line} of {self.layout.file.name}"


def block_bytes(layout: CsvLayout) -> int:
    return min(int(BLOCK_CELLS * max(layout.cell_bytes, 1)), _MOST_BYTES)


def blocks(layout: CsvLayout, conventions: Conventions) -> Iterator[CsvChunk]:
    """At least one block, and the same ones every time. The last is long enough to hold a footer."""
    # A block that is sent to a worker takes its own bytes along, and not the whole of a temporary file.
    layout = replace(layout, file=replace(layout.file, temporary=False))
    with layout.stream() as stream:
        yield from (_ranges if layout.seekable else _contents)(
            partial(CsvChunk, layout, conventions), layout, stream
        )


def _ranges(
    block: Callable[..., CsvChunk], layout: CsvLayout, stream: IO[bytes] | IO[str]
) -> Iterator[CsvChunk]:
    """Reads only around the cuts."""
    start, size, separator = layout.start, block_bytes(layout), layout.separator.encode()
    reach = start + size
    while reach + _tail_bytes(layout) < layout.file.size:
        for begin in (max(start, reach - _WINDOW), start):
            stream.seek(begin)
            text = read_bytes(stream, reach - begin)
            known = 0 if begin == start else outside_quotes(text, separator, len(layout.header.names))
            if known is not None and (end := last_boundary(text[known:], separator)):
                yield block(start, begin + known + end)
                start, reach = begin + known + end, begin + known + end + size
                break
        else:
            check_row_length(layout.file.name, reach - start)
            reach += min(reach - start, _MOST_BYTES)
    yield block(start, layout.file.size, last=True)


def _contents(
    block: Callable[..., CsvChunk], layout: CsvLayout, stream: IO[bytes] | IO[str]
) -> Iterator[CsvChunk]:
    start, size, text = layout.start, block_bytes(layout), read_bytes(stream, layout.start)
    text = text[start:] + read_bytes(stream, size)
    tail = _tail_bytes(layout)
    while len(more := read_bytes(stream, max(size, tail))) >= tail:
        if end := last_boundary(text, layout.separator.encode()):
            yield block(start, start + end, text[:end])
        check_row_length(layout.file.name, len(text) - end)
        start, text = start + end, text[end:] + more
    yield block(start, start + len(text) + len(more), text + more, last=True)


def _tail_bytes(layout: CsvLayout) -> int:
    return min(max(int(_TAIL_ROWS * layout.cell_bytes * len(layout.header.names)), 1 << 11), _MOST_BYTES)


def _has_comment(text: bytes) -> bool:
    starts = re.finditer(rb"\n *#.{0,40}", b"\n" + text)
    return any(_COMMENT.match(start[0].decode(errors="replace"), 1) for start in starts)
