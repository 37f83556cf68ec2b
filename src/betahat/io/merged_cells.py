"""A sheet's merged cells, spread over the ranges that they cover."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from betahat.arrays import Indices
from betahat.errors import DataError
from betahat.io.shape import has_figures
from betahat.io.sheet_markup import CellRange


class MergedCells:
    """Merged ranges, whose value is stored in the first cell alone.

    A row that holds nothing of its own is gone by now, so a record that is two rows high still counts once.
    """

    def __init__(self, ranges: Sequence[CellRange], lines: pl.Series, left: int, width: int, table: str):
        self._lines = lines.to_numpy()
        top, first, bottom, last = np.array(ranges, np.int64).reshape(-1, 4).T
        start, stop = self._lines.searchsorted(top), self._lines.searchsorted(bottom, "right")
        spans = np.column_stack([start, stop, first - left, np.minimum(last - left + 1, width)])
        spans = spans[np.isin(top, self._lines) & (first >= left) & (first < left + width)]
        if ((spans[:, 1] - spans[:, 0]) * (spans[:, 3] - spans[:, 2])).sum() > len(lines) * width:
            raise DataError(f"The merged cells of {table} overlap. Save it again from a spreadsheet.")
        self._spans: list[list[int]] = spans.tolist()

    def filled_down(self, cells: pl.DataFrame) -> pl.DataFrame:
        return _copied(cells, [(start, stop, first, first) for start, stop, first, _ in self._spans])

    def filled(self, cells: pl.DataFrame, numeric: Sequence[bool], header: int) -> pl.DataFrame:
        """A remark alone in its row stays one cell, and a label such as Total enters no column of numbers."""
        copies = []
        wide = [start for start, _, first, end in self._spans if end > first + 1]
        counts = dict(zip(wide, filled_counts(cells[wide]), strict=True)) if wide else {}
        for start, stop, first, end in self._spans:
            copies.append((start, stop, first, first))
            if end > first + 1 and self._lines[start] > header and (cell := cells[start, first]):
                figure = has_figures([cell])
                across = range(first + 1, end) if figure or counts[start] > 1 else ()
                copies += [(start, stop, first, place) for place in across if figure or not numeric[place]]
        return _copied(cells, copies)


def _copied(cells: pl.DataFrame, copies: Sequence[tuple[int, int, int, int]]) -> pl.DataFrame:
    """Each copy takes the cell at row `start` of one column to the rows up to `stop` of another."""
    height, sources = cells.height, {}
    for start, stop, origin, place in copies:
        if origin == place and stop == start + 1:
            continue
        if place not in sources:
            sources[place] = np.arange(place * height, (place + 1) * height)
        sources[place][start:stop] = origin * height + start
    if not sources:
        return cells
    stacked = pl.concat(cells.get_columns())
    return cells.with_columns(stacked.gather(rows).alias(cells.columns[p]) for p, rows in sources.items())


def filled_counts(cells: pl.DataFrame) -> Indices:
    """How many cells of each row hold something."""
    filled = (pl.concat(cells.get_columns()).str.strip_chars() != "").fill_null(False)
    counts: Indices = filled.to_numpy().reshape(cells.width, cells.height).sum(axis=0)
    return counts
