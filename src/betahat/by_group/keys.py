"""The groups that some columns make: found in one pass, numbered in order, and recognised in any batch."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Array, Indices
from betahat.data import Batch, Column, Factor, Rows
from betahat.data.columns import concatenate, is_missing
from betahat.design.levels import alphabetical
from betahat.errors import DataError

_NARROW = 1 << 17  # a range of whole numbers that is worth a table of its own
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴/φ, for Fibonacci hashing
_PENDING = 1 << 20  # keys from separate batches that may wait to be merged


class _Ranks:
    """The place of a value among the distinct ones of an array, from a table.

    Whole numbers in a narrow range have a slot each. Others are hashed, and searched for if they collide.
    """

    def __init__(self, values: Array) -> None:
        self._distinct: Array | None = None
        self._low: Any = values.min() if len(values) else 0
        top = values.max(initial=self._low)
        narrow = float(top) - float(self._low) < max(_NARROW, 4 * len(values))
        if narrow and (values.dtype.kind != "f" or _whole(values)):
            present = np.zeros(int(top) - int(self._low) + 1, bool)
            present[self._slots(values)] = True
            self._table = present.cumsum() - 1
            self.count = int(self._table[-1]) + 1
        else:
            ordered = np.sort(values)
            self._distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
            self.count = len(self._distinct)
            self._table = np.zeros(8 << self.count.bit_length(), np.intp)
            self._table[self._slots(self._distinct)] = np.arange(self.count)

    def __call__(self, values: Array) -> Indices:
        ranks: Indices = self._table.take(self._slots(values))
        if self._distinct is not None:
            collided = np.flatnonzero(self._distinct.take(ranks) != values)
            ranks[collided] = np.searchsorted(self._distinct, values[collided])
        return ranks

    def _slots(self, values: Array) -> Any:
        if self._distinct is None:
            return np.subtract(values, self._low, dtype=np.intp, casting="unsafe")
        scrambled = values.astype(np.float64).view(np.uint64) * _GOLDEN
        return (scrambled >> (65 - len(self._table).bit_length())).view(np.int64)


def _whole(values: Array) -> bool:
    return bool(np.abs(values).max(initial=0) < 2**53 and (np.rint(values) == values).all())


class _Numbering:
    """The place of a row among the distinct rows of some arrays, the first of which varies slowest."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._columns, self._pairs = [_Ranks(array) for array in arrays], list[_Ranks]()
        self.codes = self(arrays)
        self.count = (self._pairs or self._columns)[-1].count

    def __call__(self, arrays: Sequence[Array]) -> Indices:
        codes = self._columns[0](arrays[0])
        for step, (ranks, array) in enumerate(zip(self._columns[1:], arrays[1:], strict=True)):
            cells = codes * ranks.count + ranks(array)
            if step == len(self._pairs):
                self._pairs.append(_Ranks(cells))
            codes = self._pairs[step](cells)
        return codes


class _Tally(NamedTuple):
    keys: list[Column]
    sizes: Array


def _values(column: Column) -> Array:
    if isinstance(column, Factor):
        return column.codes
    return column.view(np.int64) if column.dtype.kind in "mM" else column


def _complete(columns: list[Column]) -> Indices | None:
    """The rows that have every key, or None if all do."""
    missing = reduce(np.logical_or, map(is_missing, columns))
    return np.flatnonzero(~missing) if missing.any() else None


def _distinct(columns: list[Column], sizes: Array | None = None) -> _Tally:
    numbering = _Numbering([_values(column) for column in columns])
    examples = np.empty(numbering.count, np.intp)
    examples[numbering.codes] = np.arange(len(numbering.codes))
    return _Tally([column[examples] for column in columns], np.bincount(numbering.codes, sizes))


def _tally(names: Sequence[str], batch: Batch) -> _Tally:
    columns = [batch.columns[name] for name in names]
    rows = _complete(columns)
    return _distinct(columns if rows is None else [column[rows] for column in columns])


def _merged(tallies: list[_Tally]) -> _Tally:
    columns = [concatenate(pieces) for pieces in zip(*(tally.keys for tally in tallies), strict=True)]
    return _distinct(columns, np.concatenate([tally.sizes for tally in tallies]))


class Grouping:
    """Groups are in the order of a factor's levels. It holds no rows, so it can be sent to other machines."""

    def __init__(self, names: Sequence[str], rows: Rows) -> None:
        tallies, pending = list[_Tally](), 0
        for tally in rows.map(partial(_tally, names)):
            tallies.append(tally)
            if (pending := pending + len(tally.sizes)) > _PENDING + len(tallies[0].sizes):
                tallies, pending = [_merged(tallies)], 0
        found = _merged(tallies)
        self.names = names
        self._levels = [_Levels(column) if isinstance(column, Factor) else None for column in found.keys]
        arrays = self._arrays(found.keys)
        self._numbering = _Numbering(arrays)
        order = self._numbering.codes.argsort()
        self.sizes: Indices = found.sizes[order].astype(np.intp)
        """The rows of each group, usable or not."""
        self.keys: list[Column] = [
            Factor(array[order], levels.labels, levels.kind) if levels else _numbers(name, column[order])
            for name, levels, array, column in zip(names, self._levels, arrays, found.keys, strict=True)
        ]
        self.keyless = (rows.count or 0) - int(self.sizes.sum())
        """The rows that lack a key."""

    def __len__(self) -> int:
        return len(self.sizes)

    def codes(self, batch: Batch) -> Indices:
        """Each row's group, or -1."""
        columns = [batch.columns[name] for name in self.names]
        if not self.keyless or (rows := _complete(columns)) is None:
            return self._numbering(self._arrays(columns))
        codes = np.full(batch.size, -1)
        codes[rows] = self._numbering(self._arrays([column[rows] for column in columns]))
        return codes

    def plain_keys(self) -> list[list[Any]]:
        """Each key column as Python's own values."""
        return [_plain(column) for column in self.keys]

    def _arrays(self, columns: list[Column]) -> list[Array]:
        return [
            levels.codes(column) if levels and isinstance(column, Factor) else _values(column)
            for levels, column in zip(self._levels, columns, strict=True)
        ]


class _Levels:
    """A text column's labels in order. Each batch of a file has labels of its own."""

    def __init__(self, factor: Factor) -> None:
        self.kind, self._known = factor.kind, factor.labels
        self.labels = sorted(factor.labels, key=alphabetical) if factor.kind == "text" else factor.labels
        self._places = {label: place for place, label in enumerate(self.labels)}
        self._table = self._recoding(factor.labels)

    def codes(self, factor: Factor) -> Indices:
        table = self._table if factor.labels is self._known else self._recoding(factor.labels)
        return table.take(factor.codes)

    def _recoding(self, labels: Sequence[str]) -> Indices:
        return np.fromiter(map(self._places.__getitem__, labels), np.intp, len(labels))


def _numbers(name: str, values: Column) -> Column:
    """Whole numbers become floats when a column has gaps or comes from a file. They are given back whole."""
    if isinstance(values, Factor) or values.dtype.kind != "f":
        return values
    if ((np.abs(values) >= 2.0**53) & (np.abs(values) <= 2.0**64)).any():
        raise DataError(
            f"Column {name!r} has numbers of 16 digits or more, which may have been rounded to the same "
            "value. Convert it to text to group by it."
        )
    return values.astype(np.int64) if _whole(values) else values


def _plain(column: Column) -> list[Any]:
    values = column
    if isinstance(values, Factor):
        values = values.codes == 1 if values.kind == "logical" else values.text()
    elif values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] == "ns":
        coarse = values.astype(f"{values.dtype.kind}8[us]")  # the finest that Python's times hold
        if (coarse != values).any():
            return list(values)
        values = coarse
    plain: list[Any] = values.tolist()
    return plain
