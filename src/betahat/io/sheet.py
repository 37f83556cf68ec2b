"""The table within a grid of cells, such as a workbook's sheet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from betahat.errors import DataError, option
from betahat.io.cells import as_plain
from betahat.io.chunk import TAIL_ROWS
from betahat.io.conventions import Conventions
from betahat.io.header import HEAD_ROWS, Header, find_header
from betahat.io.options import Options
from betahat.io.shape import Row, is_comment, may_be_data


@dataclass(frozen=True)
class Sheet:
    header: Header
    cells: pl.DataFrame
    lines: pl.Series
    """The sheet's own number for each row of `cells`."""
    conventions: Conventions
    last = small = True

    def read(self, places: Sequence[int], numeric: Collection[int]) -> tuple[list[pl.Series], int]:
        texts = {at: self.cells.to_series(at) for at in places}
        columns = [as_plain(texts[at], self.conventions) if at in numeric else texts[at] for at in places]
        return columns, self.cells.height

    def locate(self, row: int) -> str:
        return f"row {self.lines[row]} of {self.header.table}"

    def rows(self) -> list[Row]:
        return _rows(self.cells, self.lines)

    def tail(self) -> list[Row]:
        return self._tail

    @cached_property
    def _tail(self) -> list[Row]:
        return _rows(self.cells.tail(TAIL_ROWS), self.lines.tail(TAIL_ROWS))

    def file_line(self, line: int) -> int:
        return line

    def until(self, line: int) -> Self:
        above = self.lines < line
        return replace(self, cells=self.cells.filter(above), lines=self.lines.filter(above))


def head_rows(options: Options) -> int:
    """How many of a sheet's first rows `sheet_header` needs."""
    return (options.header or 0) + len(options.skip or ()) + 2 * HEAD_ROWS


def sheet_header(head: pl.DataFrame, lines: pl.Series, options: Options, table: str) -> Header:
    skipped = set(options.skip or ())
    return find_header([row for row in _rows(head, lines) if row[0] not in skipped], options, table)


def data_rows(cells: pl.DataFrame, lines: pl.Series, header: Header, options: Options) -> pl.Series:
    """Which rows are the table's: those below its headings, less comments and those to be skipped."""
    left_out = list(options.skip or ())
    if left_out and max(left_out) > lines[-1]:
        raise DataError(f"{option('skip')} names row {max(left_out)}, but {header.table} ends above it.")
    below, first = lines >= header.start, min(header.shape.filled, default=0)
    if options.comment_mark:
        marked = below & cells.to_series(first).str.contains(options.comment_mark, literal=True)
        for line, row in _rows(cells.filter(marked), lines.filter(marked)) if marked.any() else ():
            # Nobody comments out a row of a sheet, so one that may be data is.
            if is_comment(row[first:], options) and (options.comment or not may_be_data(row, header.shape)):
                left_out.append(line)
    return below & ~lines.is_in(left_out) if left_out else below


def row_of(name: str, cells: pl.DataFrame) -> int | None:
    """The first row, from 1, in which a cell holds this name."""
    same = pl.any_horizontal(pl.all().str.strip_chars().str.to_lowercase() == name.lower())
    rows: list[int] = cells.select(same).to_series().arg_true().to_list() if cells.width else []
    return rows[0] + 1 if rows else None


def _rows(cells: pl.DataFrame, lines: pl.Series) -> list[Row]:
    rows = zip(lines.head(cells.height).to_list(), cells.rows(), strict=True)
    texts = ((line, [cell or "" for cell in row] if None in row else list(row)) for line, row in rows)
    return [(line, row) for line, row in texts if "".join(row).strip()]
