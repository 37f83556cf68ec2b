"""Delimited text, cut into blocks of whole records that can be parsed apart."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import IO

import polars as pl

from betahat.arrays import Array
from betahat.errors import DataError, counted, option
from betahat.io.cells import EXACT, as_plain
from betahat.io.chunk import TAIL_ROWS, RaggedRow
from betahat.io.conventions import Conventions
from betahat.io.header import Header
from betahat.io.layout import CsvLayout
from betahat.io.options import names_option
from betahat.io.records import (
    BrokenRecord,
    are_rows,
    last_boundary,
    outside_quotes,
    records,
    regular_ends,
    single_spaced,
)
from betahat.io.shape import Row, is_comment, is_word, may_be_data, shortened
from betahat.io.storage import check_row_length, read_bytes

BLOCK_CELLS = 1 << 20
SHORT_BYTES = 1 << 15
"""The `csv` module parses this much before polars' threads have woken."""

_SMALL_BYTES = 1 << 20
_MOST_BYTES = 8 << 20
_WINDOW = 1 << 17  # bytes before a cut that are searched first for an open quote
_LINE_END = re.compile("\r\n?|\n")
_SKIPPED = "\x1a"  # stands for a line that is left out, so that the others keep their numbers


@dataclass(frozen=True)
class CsvChunk:
    layout: CsvLayout
    conventions: Conventions
    start: int
    stop: int
    content: bytes | None = None
    """Its bytes as UTF-8, unless they can be read from the file."""
    last: bool = False
    _tail: list[Row] = field(default_factory=list, init=False, compare=False)

    @property
    def header(self) -> Header:
        return self.layout.header

    @property
    def small(self) -> bool:
        return self.last and self.start == self.layout.start and self.stop - self.start <= _SMALL_BYTES

    def read(self, places: Sequence[int], numeric: Collection[int]) -> tuple[list[pl.Series], int]:
        text = self._text()
        regular, ends = text, self._regular_ends(text)
        if ends is None and len(text) > SHORT_BYTES and len(self.header.names) > 1:
            ends = self._regular_ends(regular := self._without_gaps(text))
            # Where a cell has several lines, what was taken out may have been one of them.
            ends = ends if ends is not None and len(ends) == regular.count(b"\n") else None
        if ends is not None:
            with suppress(pl.exceptions.PolarsError):
                return self._columns(regular, places, numeric), len(ends)
        rows, width = self._records(text), len(self.header.names)
        self._tail[:] = [row for row in rows[-TAIL_ROWS:] if row[1] != [""]]
        cells = [row for _, row in rows]
        if set(map(len, cells)) - {width}:
            raise self._ragged(*next(row for row in rows if len(row[1]) != width))
        texts = {at: pl.Series(list(map(itemgetter(at), cells)), dtype=pl.String) for at in places}
        return [as_plain(texts[at], self.conventions) if at in numeric else texts[at] for at in places], len(
            rows
        )

    def locate(self, row: int) -> str:
        text = self._text()
        if (ends := self._regular_ends(text)) is not None:
            return self._place(text.count(b"\n", 0, ends[row - 1] + 1 if row else 0) + 1)
        return self._place(self._records(text)[row][0])

    def rows(self) -> list[Row]:
        return [row for row in self._records(self._text(), strict=False) if row[1] != [""]]

    def tail(self) -> list[Row]:
        if self._tail:
            return self._tail
        text = self._bytes()
        start = last_boundary(text[: -_tail_bytes(self.layout)], self.layout.separator.encode())
        rows = self._records(self._text(start), strict=False)
        above = text.count(b"\n", 0, start)
        if text.find(b"\r", 0, start) >= 0:
            above += text.count(b"\r", 0, start) - text.count(b"\r\n", 0, start)
        self._tail[:] = [(above + line, row) for line, row in rows if row != [""]]
        return self._tail

    def file_line(self, line: int) -> int:
        """Lines are counted only now, because only a message needs them."""
        left = self.start
        with self.layout.stream() as stream:
            while left > 0 and (piece := read_bytes(stream, _MOST_BYTES)):
                line += piece.count(b"\n", 0, left)
                left -= len(piece)
        return line

    def until(self, line: int) -> "CsvChunk":
        text = self._bytes()
        size = sum(map(len, text.splitlines(keepends=True)[: line - 1]))
        return replace(self, stop=self.start + size, content=self.content and text[:size], last=True)

    def _regular_ends(self, text: bytes) -> Array | None:
        """None where the rows are left to the `csv` module."""
        if len(text) <= SHORT_BYTES or self._has_comment(text) or (self.layout.skipped and b"\x1a" in text):
            return None
        return regular_ends(text, self.layout.separator.encode(), len(self.header.names))

    def _without_gaps(self, text: bytes) -> bytes:
        """Less its empty lines, and the comments that leave no doubt."""
        options, separator, shape = self.layout.options, self.layout.separator, self.header.shape

        def kept(found: re.Match[bytes]) -> bytes:
            line = found[0].decode(errors="replace").strip()
            row = line.split(separator)
            sure = options.comment or not may_be_data(row, shape)
            gone = sure and '"' not in line and "\r" not in line and not self._is_data(1, row, [line], False)
            return b"" if gone or not line.strip(_SKIPPED) else found[0]

        comment = b"| *%s.*" % re.escape(options.comment_mark.encode()) if options.comment_mark else b""
        return re.sub(rb"\n(?:[\r\x1a]*%s)(?=\n)" % comment, kept, b"\n" + text)[1:]

    def _has_comment(self, text: bytes) -> bool:
        options, separator = self.layout.options, self.layout.separator
        if not options.comment_mark or (mark := options.comment_mark.encode())[:1] not in text:
            return False
        starts = re.finditer(rb"\n *(%s.{0,40})" % re.escape(mark), b"\n" + text)
        rows = (start[1].decode(errors="replace").split(separator) for start in starts)
        return any(is_comment(row, options, separator == " ") for row in rows)

    def _bytes(self) -> bytes:
        if self.content is not None:
            return self.content
        with self.layout.file.open() as stream:
            stream.seek(self.start)
            return stream.read(self.stop - self.start)

    def _text(self, begin: int = 0) -> bytes:
        """Its lines from that byte on, ready for a parser."""
        text, start, skipped = self._bytes()[begin:], self.start + begin, self.layout.skipped
        if cuts := skipped[bisect_left(skipped, start) : bisect_left(skipped, self.stop)]:
            first, *others = (text[a - start : b - start] for a, b in pairwise((start, *cuts, self.stop)))
            text = f"{_SKIPPED}\n".encode().join([first, *(part.partition(b"\n")[2] for part in others)])
        text = single_spaced(text) if self.layout.separator == " " else text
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
        options = self.conventions.options
        marks = [m for m in options.missing if m and m not in (options.as_level or ())] if numeric else []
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

    def _records(self, text: bytes, strict: bool = True) -> list[Row]:
        """Without comments. Unless `strict`, nothing is refused, and broken text has no rows."""
        # In a table of one column, an empty line above the last value is a row whose value is missing.
        single = len(self.header.names) == 1
        text = text.rstrip() if single and self.last else text
        decoded, separator = text.decode(errors="replace"), self.layout.separator
        try:
            rows = records(decoded, separator, empty=single and bool(text))
        except BrokenRecord as broken:
            if not strict:
                return []
            line, problem, _ = broken.args
            raise DataError(f"The row on {self._place(line)} {problem}. Correct or delete it.") from None
        if single:
            rows = [(line, row or [""]) for line, row in rows if row != [_SKIPPED]]
        if separator == " ":
            rows = [(line, self._without_remark(row)) for line, row in rows]
        mark = self.layout.options.comment_mark
        if (mark and mark in decoded) or ('"' in decoded and len(rows) != decoded.count("\n")):
            lines = _LINE_END.split(decoded)
            return [(line, row) for line, row in rows if self._is_data(line, row, lines, strict)]
        return rows

    def _without_remark(self, row: list[str]) -> list[str]:
        """Between spaces, words such as "Provisional" may follow the last figure."""
        shape = self.header.shape
        if len(row) > shape.width and not is_word(shape.typical[1][-1], shape.missing):
            count, words = shape.compare(row)
            if count and not words and (row[shape.width][:1].isalpha() or row[shape.width][:1] == "#"):
                return row[: shape.width]
        return row

    def _is_data(self, line: int, row: list[str], lines: Sequence[str], strict: bool) -> bool:
        """Refuses a row that may have been commented out, or that holds other rows between stray quotes."""
        options, separator, header = self.layout.options, self.layout.separator, self.header
        breaks, text = "".join(row).count("\n"), lines[line - 1].lstrip()
        commented = text.startswith(options.comment_mark) and is_comment(row, options, separator == " ")
        if strict and breaks and len(header.names) > 1:
            joined = lines[line - 1 : line + breaks]
            if commented or are_rows(joined, separator, header.shape):
                raise DataError(
                    f"A quote on {self._place(line)} is not closed until {counted(breaks, 'line')} later, "
                    "which would make one cell of several rows. Delete the quote or, if it is part of the "
                    "text, double it and put quotes around the cell."
                )
        if not commented or options.comment:
            return not commented
        if [name for cell in row if (name := cell.strip("# "))] == list(header.names):
            return True  # the header of another table
        if strict and may_be_data(row, header.shape):
            raise DataError(
                f"The row on {self._place(line)} starts with #, so it may have been commented out: "
                f"{lines[line - 1][:80]!r}. Give {option('comment', '#')} to leave out such rows, "
                f"or {option('comment', 'none')} if they are data."
            )
        return False

    def _ragged(self, line: int, row: list[str]) -> RaggedRow:
        header, separator, number = self.header, self.layout.separator, self.file_line(line)
        width, shown = len(header.names), separator.join(row)
        if header.line and not header.below:
            advice = (
                f"Put quotes around any cell or name that holds {separator!r}. If line {header.line} "
                f"is a title, give {option('header', False)} or {names_option()} instead"
            )
        else:
            skip = option("skip", [*(self.layout.options.skip or ()), number])
            advice = (
                f"Put quotes around any cell that holds {separator!r}"
                if len(row) > width
                else "The file may have been cut off; complete the line"
            ) + f", or give {skip} to leave it out"
        return RaggedRow(
            f"The row on line {number} of {header.table} has {counted(len(row), 'cell')}, but "
            + (f"the header on line {header.line} has" if header.line else "the others have")
            + f" {width}: {shortened(shown, 80)!r}. {advice}. If the header or separator "
            f"was mistaken, the options {option('header')} and {option('separator')} set them."
        )

    def _place(self, line: int) -> str:
        return f"line {self.file_line(line)} of {self.layout.file.name}"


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
    return min(max(int(TAIL_ROWS * layout.cell_bytes * len(layout.header.names)), 1 << 11), _MOST_BYTES)
