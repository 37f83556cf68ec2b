"""The table within a grid of cells, such as a workbook's sheet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from betahat.io.conventions import Conventions
from betahat.io.header import HEAD_ROWS, Header, Row, find_header
from betahat.io.options import Options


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

    def tail(self) -> list[Row]:
        return _rows(self.cells.tail(HEAD_ROWS), self.lines.tail(HEAD_ROWS))

    def without(self, rows: int) -> Self:
        above = self.lines < self.tail()[-rows][0]
        return replace(self, cells=self.cells.filter(above), lines=self.lines.filter(above))


def head_rows(options: Options) -> int:
    """How many of a sheet's first rows `sheet_header` needs."""
    return (options.header or 0) + HEAD_ROWS


def sheet_header(head: pl.DataFrame, lines: pl.Series, options: Options, table: str) -> Header:
    return find_header(_rows(head, lines), options.header, "row", table)


def data_rows(cells: pl.DataFrame, lines: pl.Series, header: Header, options: Options) -> pl.Series:
    """Which rows are the table's."""
    return lines > header.line


def row_of(name: str, cells: pl.DataFrame) -> int | None:
    """The first row, from 1, in which a cell holds this name."""
    same = pl.any_horizontal(pl.all().str.strip_chars().str.to_lowercase() == name.lower())
    rows = cells.select(same).to_series().arg_true() if cells.width else []
    return rows[0] + 1 if len(rows) else None


def _rows(cells: pl.DataFrame, lines: pl.Series) -> list[Row]:
    rows = zip(lines, cells.fill_null("").rows(), strict=False)
    return [(line, list(row)) for line, row in rows if "".join(row).strip()]
