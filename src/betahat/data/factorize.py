"""Keys to codes: the distinct rows of some columns, and each row's place among them."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Array, Indices
from betahat.data.columns import Column, Factor, is_missing

_NARROW = 1 << 17  # a range of whole numbers that is worth a table of its own
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴/φ, for Fibonacci hashing


class Factorized(NamedTuple):
    codes: Indices
    """For each row, the place of its keys, or -1 if one of them is missing."""
    keys: list[Column]
    """The distinct rows: numbers in order and a factor in that of its labels, the first column slowest."""


def factorize(columns: Sequence[Column]) -> Factorized:
    if (rows := complete_rows(columns)) is not None:
        codes = np.full(len(columns[0]), -1)
        codes[rows], keys = factorize([column[rows] for column in columns])
        return Factorized(codes, keys)
    numbering = Numbering([key_values(column) for column in columns])
    examples = numbering.examples()
    return Factorized(numbering.codes, [column[examples] for column in columns])


def key_values(column: Column) -> Array:
    if isinstance(column, Factor):
        return column.codes
    return column.view(np.int64) if column.dtype.kind in "mM" else column


def complete_rows(columns: Sequence[Column]) -> Indices | None:
    """The rows that have every key, or None if all do."""
    missing = reduce(np.logical_or, map(is_missing, columns))
    return np.flatnonzero(~missing) if missing.any() else None


class _Ranks:
    """The place of a value among the distinct ones of an array, from a table.

    Whole numbers in a narrow range have a slot each. Others are hashed, and searched for if they collide.
    """

    def learn(self, values: Array) -> Indices:
        """Comes first, and gives the places of the array's own values."""
        self._distinct: Array | None = None
        self._low: Any = values.min() if len(values) else 0
        top = values.max(initial=self._low)
        narrow = float(top) - float(self._low) < max(_NARROW, 4 * len(values))
        if narrow and (values.dtype.kind != "f" or all_whole(values)):
            present = np.zeros(int(top) - int(self._low) + 1, bool)
            present[slots := self._slots(values)] = True
            self._table = present.cumsum() - 1
            self.count = int(self._table[-1]) + 1
            self._table[~present] = -1
            return self._ranks(slots)
        ordered = np.sort(values)
        self._distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        self.count = len(self._distinct)
        self._table = np.zeros(8 << self.count.bit_length(), np.intp)
        self._table[self._slots(self._distinct)] = np.arange(self.count)
        return self(values)

    def __call__(self, values: Array) -> Indices:
        ranks = self._ranks(self._slots(values))
        if self._distinct is not None:
            collided = np.flatnonzero(self._distinct.take(ranks) != values)
            ranks[collided] = np.searchsorted(self._distinct, values[collided])
        return ranks

    def find(self, values: Array) -> Indices:
        """The same for any values, with -1 for those that the array lacked."""
        slots = self._slots(values)
        ranks: Indices = self._table.take(slots, mode="clip")
        if self._distinct is not None:
            others = np.flatnonzero(self._distinct.take(ranks) != values)
            places = np.searchsorted(self._distinct, values[others]).clip(max=self.count - 1)
            ranks[others] = np.where(self._distinct[places] == values[others], places, -1)
            return ranks
        if len(slots) and (slots.min() < 0 or slots.max() >= len(self._table)):
            ranks[(slots < 0) | (slots >= len(self._table))] = -1
        if values.dtype.kind == "f":
            ranks[np.floor(values) != values] = -1
        return ranks

    def _ranks(self, slots: Indices) -> Indices:
        return slots if self.count == len(self._table) else self._table.take(slots)

    def _slots(self, values: Array) -> Any:
        if self._distinct is None:
            return np.subtract(values, self._low, dtype=np.intp, casting="unsafe")
        scrambled = values.astype(np.float64).view(np.uint64) * _GOLDEN
        return (scrambled >> (65 - len(self._table).bit_length())).view(np.int64)


def all_whole(values: Array) -> bool:
    return bool(np.abs(values).max(initial=0) < 2**53 and (np.rint(values) == values).all())


class Numbering:
    """The place of a row among the distinct rows of some arrays, the first of which varies slowest."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._columns, self._pairs = [_Ranks() for _ in arrays], [_Ranks() for _ in arrays[1:]]
        self.codes = self._combined(arrays, _Ranks.learn)
        self.count = (self._pairs or self._columns)[-1].count

    def __call__(self, arrays: Sequence[Array]) -> Indices:
        return self._combined(arrays, _Ranks.__call__)

    def examples(self) -> Indices:
        """For each of the distinct rows, one place where the arrays have it."""
        examples = np.empty(self.count, np.intp)
        examples[self.codes] = np.arange(len(self.codes))
        return examples

    def _combined(self, arrays: Sequence[Array], places: Callable[[_Ranks, Array], Indices]) -> Indices:
        codes = places(self._columns[0], arrays[0])
        for pair, ranks, array in zip(self._pairs, self._columns[1:], arrays[1:], strict=True):
            own = places(ranks, array)
            codes = places(pair, codes * ranks.count + own)
        return codes

    def find(self, arrays: Sequence[Array]) -> Indices:
        """The same for any rows, with -1 for those that are not among the distinct ones."""
        codes = self._columns[0].find(arrays[0])
        for pair, ranks, array in zip(self._pairs, self._columns[1:], arrays[1:], strict=True):
            own = ranks.find(array)
            codes = pair.find(np.where((codes < 0) | (own < 0), -1, codes * ranks.count + own))
        return codes
