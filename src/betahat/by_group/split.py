"""A table's rows sorted into groups, each of which is then a table that `lm` can take."""

import os
import tempfile
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Array, Indices
from betahat.by_group.keys import Grouping
from betahat.data import Batch, Column, Factor, Rows, Source
from betahat.data.memory import MemoryRows
from betahat.data.output import PandasOutput
from betahat.errors import DataError
from betahat.model.extra_columns import changed

_HELD_CELLS = 1 << 23  # of a streamed table; more than that go to a temporary file


class Keyless(Source):
    """A table in which `.` does not stand for the key columns. A formula can still name them."""

    def __init__(self, source: Source, keys: Sequence[str]) -> None:
        self.whole, self.keys, self.output = source, keys, source.output
        self.names = tuple(name for name in source.names if name not in keys)

    def lookup(self, name: str) -> str | None:
        return self.whole.lookup(name)

    def select(self, names: Sequence[str]) -> Rows:
        """The keys come too."""
        return self.whole.select(list(dict.fromkeys([*names, *self.keys])))


class Split:
    """The rows of the groups that are `members`, gathered in one pass."""

    def __init__(self, source: Keyless, rows: Rows, grouping: Grouping, members: Indices) -> None:
        self.source, self.rows, self.grouping = source, rows, grouping
        sizes = np.zeros(len(grouping) + 1, np.intp)
        sizes[members] = grouping.sizes[members]
        self._starts = sizes.cumsum() - sizes
        self._places = np.empty(0, np.intp)
        self._columns: dict[str, _Gathered] = {}
        filled, total = self._starts.copy(), int(sizes.sum())
        for groups, places, batch in rows.map(partial(_in_order, grouping, sizes > 0)):
            if not self._columns:
                spill = rows.streamed and total * (len(batch.columns) + 1) > _HELD_CELLS
                self._places = _empty(total, np.intp, spill)
                self._columns = {name: _Gathered(c, total, spill) for name, c in batch.columns.items()}
            targets = filled[groups] + np.arange(len(groups)) - np.searchsorted(groups, groups)
            np.add.at(filled, groups, 1)
            self._places[targets] = places
            for name, column in batch.columns.items():
                self._columns[name].put(targets, column)

    def places(self, group: int) -> Indices:
        """Where a group's rows are in the table."""
        return self._places[self._span(group)]

    def holds(self, names: Sequence[str]) -> bool:
        return self._columns.keys() >= set(names)

    def select(self, group: int, names: Sequence[str]) -> Rows:
        span, places = self._span(group), self.places(group)
        columns: dict[str, Any] = {name: self._columns[name].get(span) for name in names}
        return MemoryRows(columns, len(places), self.rows.notes, partial(_located, self.rows, places))

    def _span(self, group: int) -> slice:
        return slice(*self._starts[group : group + 2].tolist())


class Group(Keyless):
    """One group's rows, as a table."""

    def __init__(self, split: Split, group: int) -> None:
        super().__init__(split.source.whole, split.source.keys)
        self._split, self._group = split, group
        if isinstance(self.output, PandasOutput) and self.output.index is not None:
            self.output = PandasOutput(self.output.index[split.places(group)])

    def reopened(self) -> Source:
        group = copy(self)
        group.whole = self.whole.reopened()
        return group

    def select(self, names: Sequence[str]) -> Rows:
        split = self._split
        if not split.holds(names):  # a column outside the model: group the table again, as it is now
            rows = super().select([self.find(name) for name in (*names, *self.keys)])
            grouping = rows.first_pass(lambda: Grouping(self.keys, rows))
            if not np.array_equal(grouping.sizes, split.grouping.sizes):
                raise changed(names[-1])
            split = Split(self, rows, grouping, np.array([self._group]))
        return split.select(self._group, names)


def _located(rows: Rows, places: Indices, row: int) -> str:
    return rows.locate(int(places[row]))


def _in_order(grouping: Grouping, wanted: Array, batch: Batch) -> tuple[Indices, Indices, Batch]:
    groups = grouping.codes(batch)
    rows = np.flatnonzero(wanted[groups])
    rows = rows[groups[rows].astype(np.min_scalar_type(len(wanted))).argsort(kind="stable")]
    return groups[rows], rows + batch.start, batch.take(rows)


class _Gathered:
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
