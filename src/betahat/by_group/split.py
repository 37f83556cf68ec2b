"""A table's rows sorted into groups, each of which is then a table that `lm` can take."""

import os
import tempfile
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from betahat.arrays import Array, Indices
from betahat.by_group.keys import Grouping
from betahat.data import Batch, Column, Factor, Rows, Source
from betahat.data.memory import MemoryRows
from betahat.data.output import PandasOutput
from betahat.errors import DataError
from betahat.linalg.grouped import sorting_order
from betahat.model.extra_columns import changed

HELD_CELLS = 1 << 23
"""Of a streamed table. More than that go to a temporary file."""


class KeyedSource(Source):
    """A table in which `.` does not stand for the key columns. A formula can still name them."""

    def __init__(self, whole: Source, keys: Sequence[str]) -> None:
        self.whole, self.keys = whole, keys
        self.output, self.files, self.index_columns = whole.output, whole.files, whole.index_columns
        self.matrices = dict(whole.matrices)
        self.names = tuple(name for name in whole.names if name not in keys)

    def lookup(self, name: str) -> str | None:
        return self.whole.lookup(name)

    def reopened(self) -> Self:
        return self._over(self.whole.reopened())

    def keeping_text(self, codes: Collection[str] = (), text: Collection[str] = ()) -> Self:
        return self._over(self.whole.keeping_text(codes, text))

    def select(self, names: Sequence[str]) -> Rows:
        """The keys come too."""
        return self.whole.keeping_text(self.keys).select(list(dict.fromkeys([*names, *self.keys])))

    def _over(self, whole: Source) -> Self:
        source = copy(self)
        source.whole = whole
        return source


class GroupedTable(NamedTuple):
    source: KeyedSource
    rows: Rows
    grouping: Grouping

    def sorted(self, members: Indices) -> "SortedRows":
        return SortedRows(self, members)

    def rows_for_moments(self, size: int) -> Rows:
        """A sorted copy of rows in memory, if the batches' moments of `size` columns would outweigh it."""
        grouping = self.grouping
        cells = grouping.sizes.sum() * max(1, 12 / size)  # the moments of a few columns cost less to add up
        scattered = grouping.appearances > max(3 * len(grouping), cells / size)
        return (
            self.sorted(np.arange(len(grouping))).every()
            if scattered and not self.rows.streamed
            else self.rows
        )


class SortedRows:
    """The rows of the groups that are `members`, gathered in one pass."""

    def __init__(self, table: GroupedTable, members: Indices) -> None:
        self.source, self.rows, self.grouping = _, rows, grouping = table
        sizes = np.zeros(len(grouping) + 1, np.intp)
        sizes[members] = grouping.sizes[members]
        self._starts = sizes.cumsum() - sizes
        self._places, self._zones = np.empty(0, np.intp), dict(rows.zones)
        self._columns: dict[str, _SortedColumn] = {}
        filled, total = self._starts.copy(), int(sizes.sum())
        for groups, places, batch in rows.map(partial(_in_order, grouping, sizes > 0)):
            if not self._columns:
                spill = rows.streamed and total * (len(batch.columns) + 1) > HELD_CELLS
                self._places = _empty(total, np.intp, spill)
                self._columns = {name: _SortedColumn(c, total, spill) for name, c in batch.columns.items()}
            firsts = np.flatnonzero(np.diff(groups, prepend=-1))
            present, counts = groups[firsts], np.diff(firsts, append=len(groups))
            targets = (filled[present] - firsts).repeat(counts) + np.arange(len(groups))
            filled[present] += counts
            self._places[targets] = places
            for name, column in batch.columns.items():
                self._columns[name].put(targets, column)

    def places(self, group: int) -> Indices:
        """Where a group's rows are in the table."""
        return self._places[self._span(group)]

    def holds(self, names: Sequence[str]) -> bool:
        return self._columns.keys() >= set(names)

    def select(self, group: int, names: Sequence[str]) -> Rows:
        return self._rows(self._span(group), names)

    def every(self) -> Rows:
        return self._rows(slice(None), list(self._columns))

    def _rows(self, span: slice, names: Sequence[str]) -> Rows:
        places = self._places[span]
        columns: dict[str, Any] = {name: self._columns[name].get(span) for name in names}
        return MemoryRows(
            columns, len(places), self.rows.notes, partial(_located, self.rows, places), self._zones
        )

    def _span(self, group: int) -> slice:
        return slice(*self._starts[group : group + 2].tolist())


class OneGroup(KeyedSource):
    """One group's rows, as a table."""

    def __init__(self, rows: SortedRows, group: int) -> None:
        super().__init__(rows.source.whole, rows.source.keys)
        self._sorted, self._group = rows, group
        if isinstance(self.output, PandasOutput) and self.output.index is not None:
            self.output = PandasOutput(self.output.index[rows.places(group)])

    def select(self, names: Sequence[str]) -> Rows:
        held = self._sorted
        if not held.holds(names):  # a column outside the model: group the table again, as it is now
            rows = super().select([self.find(name) for name in (*names, *self.keys)])
            grouping = rows.first_pass(partial(Grouping, self.keys, rows))
            if not np.array_equal(grouping.sizes, held.grouping.sizes):
                raise changed(names[-1])
            held = GroupedTable(self, rows, grouping).sorted(np.array([self._group]))
        return held.select(self._group, names)


def _located(rows: Rows, places: Indices, row: int) -> str:
    return rows.locate(int(places[row]))


def _in_order(grouping: Grouping, wanted: Array, batch: Batch) -> tuple[Indices, Indices, Batch]:
    groups = grouping.codes(batch)
    rows = np.flatnonzero(wanted[groups])
    rows = rows[sorting_order(groups[rows])]
    return groups[rows], rows + batch.start, batch.take(rows)


class _SortedColumn:
    """A column that is filled in a batch at a time."""

    def __init__(self, like: Column, size: int, spill: bool) -> None:
        self._factor = like if isinstance(like, Factor) else None
        self._labels = list(like.labels) if isinstance(like, Factor) else []
        self._codes = {label: code for code, label in enumerate(self._labels)}
        self._values = _empty(size, np.int32 if isinstance(like, Factor) else like.dtype, spill)
        self._spill = spill

    def put(self, targets: Indices, column: Column) -> None:
        if isinstance(column, Factor):
            self._values[targets] = self._recoded(column)
            return
        if (wider := np.result_type(self._values, column)) != self._values.dtype:  # whole numbers, then gaps
            narrow, self._values = self._values, _empty(len(self._values), wider, self._spill)
            self._values[:] = narrow
        self._values[targets] = column

    def get(self, span: slice) -> Column:
        values = self._values[span]
        if self._factor is None:
            return values
        if self._factor.kind == "logical":
            return replace(self._factor, codes=values)
        # Only the group's own labels, or each fit would take time for those of all the groups.
        used = np.unique(values[values >= 0])
        codes = np.where(values < 0, -1, np.searchsorted(used, values))
        return replace(self._factor, codes=codes, labels=[self._labels[code] for code in used.tolist()])

    def _recoded(self, factor: Factor) -> Array:
        if self._factor is not None and factor.labels is self._factor.labels:
            return factor.codes
        for label in factor.labels:
            if self._codes.setdefault(label, len(self._labels)) == len(self._labels):
                self._labels.append(label)
        return factor.recode(map(self._codes.__getitem__, factor.labels))


def _empty(size: int, dtype: Any, spill: bool) -> Array:
    if not spill:
        return np.empty(size, dtype)
    try:
        with tempfile.TemporaryFile() as file:
            if hasattr(os, "posix_fallocate"):  # or a full disk would show only as a crash, on writing
                os.posix_fallocate(file.fileno(), 0, size * np.dtype(dtype).itemsize)
            return np.asarray(np.memmap(file, dtype, "w+", shape=size))
    except OSError as error:
        raise DataError(
            f"Cannot sort the rows into groups in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with more room."
        ) from error
