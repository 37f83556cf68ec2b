"""The groups that some columns make: found in one pass, numbered in order, and recognised in any batch."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Array, Indices
from betahat.data import Batch, Column, Factor, Rows, Zoned
from betahat.data.convert import label_of
from betahat.data.factorize import Numbering, all_whole, complete_rows, key_values
from betahat.data.key_index import KeyCounts
from betahat.design.levels import alphabetical
from betahat.errors import DataError


def _key_counts(names: Sequence[str], batch: Batch) -> KeyCounts:
    columns = [batch.columns[name] for name in names]
    rows = complete_rows(columns)
    return KeyCounts.of(columns if rows is None else [column[rows] for column in columns])


class Grouping:
    """Groups are in the order of a factor's levels. It holds no rows, so it can be sent to other machines."""

    def __init__(self, names: Sequence[str], rows: Rows) -> None:
        counts = KeyCounts.buffer()
        self.appearances = 0
        """The batches that each group has rows in, summed over the groups."""
        for each in rows.map_keys(names, partial(_key_counts, names)):
            counts.add(each)
            self.appearances += len(each.sizes)
        found = counts.total()
        self.names, self._zones = names, [rows.zones.get(name) for name in names]
        self._levels = [_KeyLevels(column) if isinstance(column, Factor) else None for column in found.keys]
        arrays = self._arrays(found.keys)
        self._numbering = Numbering(arrays)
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
        if not self.keyless or (rows := complete_rows(columns)) is None:
            return self._numbering(self._arrays(columns))
        codes = np.full(batch.size, -1)
        codes[rows] = self._numbering(self._arrays([column[rows] for column in columns]))
        return codes

    def columns(self, groups: Indices | slice = slice(None)) -> list[Column | Zoned]:
        """The keys of these groups, as the columns of a result."""
        return [
            Zoned(key[groups], zone) if zone and not isinstance(key, Factor) else key[groups]
            for key, zone in zip(self.keys, self._zones, strict=True)
        ]

    def plain_keys(self) -> list[list[Any]]:
        """Each key column as Python's own values."""
        return [_plain(column) for column in self.columns()]

    def index(self) -> dict[tuple[Any, ...], int]:
        """The groups by their `comparable` keys, and by their text: 2007 and "2007" both find a year."""
        plain = self.plain_keys()
        labels = (
            column.labels() if isinstance(column, Zoned) else map(label_of, values)
            for column, values in zip(self.columns(), plain, strict=True)
        )
        spelt = {key: group for group, key in enumerate(zip(*labels, strict=True))}
        return spelt | {self.comparable(key): group for group, key in enumerate(zip(*plain, strict=True))}

    def comparable(self, key: tuple[Any, ...]) -> tuple[Any, ...]:
        """With its zoned times in UTC. A time without a zone is taken to be in that of its column."""
        if not any(self._zones) or len(key) != len(self._zones):
            return key
        return tuple(
            part.replace(tzinfo=part.tzinfo or column.tzinfo()).astimezone(UTC)
            if isinstance(column, Zoned) and isinstance(part, datetime)
            else part
            for part, column in zip(key, self.columns(slice(0)), strict=True)
        )

    def _arrays(self, columns: list[Column]) -> list[Array]:
        return [
            levels.codes(column) if levels and isinstance(column, Factor) else key_values(column)
            for levels, column in zip(self._levels, columns, strict=True)
        ]


class _KeyLevels:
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
    return values.astype(np.int64) if all_whole(values) else values


def _plain(column: Column | Zoned) -> list[Any]:
    if isinstance(column, Zoned):
        if not isinstance((times := _plain(column.utc))[0], datetime):
            return times
        # Within a zone, Python takes the two of an hour that comes twice to be equal. An offset parts them.
        return [
            t.astimezone(timezone(t.utcoffset() or timedelta())) if t and t.fold else t
            for t in column.datetimes()
        ]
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
