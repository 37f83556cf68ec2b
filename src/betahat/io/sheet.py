"""The table within a grid of cells, such as a workbook's sheet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from betahat.errors import DataError, option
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
        return [self.cells.to_series(place) for place in places], self.cells.height

    def locate(self, row: int) -> str:
        return f"row {self.lines[row]} of {self.header.table}"

    def rows(self) -> list[Row]:
        return _rows(self.cells, self.lines)

    def tail(self) -> list[Row]:
        return _rows(self.cells.tail(HEAD_ROWS), self.lines.tail(HEAD_ROWS))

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
        marked = below & cells.to_series(first).str.strip_chars().str.starts_with(options.comment_mark)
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
    rows = zip(lines, cells.fill_null("").rows(), strict=False)
    return [(line, list(row)) for line, row in rows if "".join(row).strip()]
