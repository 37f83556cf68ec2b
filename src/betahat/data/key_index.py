"""The distinct keys of a table's rows: found a batch at a time, and then recognised in any batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betahat.arrays import Array, Indices
from betahat.data.columns import Column, Factor, concatenate
from betahat.data.factorize import Numbering, factorize, key_values
from betahat.data.merging import MergeBuffer


class KeyCounts(NamedTuple):
    keys: list[Column]
    sizes: Array
    """The rows that have each."""

    @staticmethod
    def of(columns: Sequence[Column], sizes: Array | None = None) -> "KeyCounts":
        """No key may be missing."""
        codes, keys = factorize(columns)
        return KeyCounts(keys, np.bincount(codes, sizes))

    @staticmethod
    def merged(counts: Sequence["KeyCounts"]) -> "KeyCounts":
        columns = [concatenate(pieces) for pieces in zip(*(each.keys for each in counts), strict=True)]
        return KeyCounts.of(columns, np.concatenate([each.sizes for each in counts]))

    @staticmethod
    def buffer() -> MergeBuffer["KeyCounts"]:
        return MergeBuffer(KeyCounts.merged, lambda counts: len(counts.sizes))


class KeyIndex:
    """It holds no rows, so it can be sent to other machines."""

    def __init__(self, keys: Sequence[Column]) -> None:
        """The keys must be distinct, and in the order that `factorize` gives."""
        self.keys = list(keys)
        self._numbering = Numbering([key_values(key) for key in keys])
        self._places: list[dict[str, int] | None] = [None] * len(keys)

    def __len__(self) -> int:
        return len(self.keys[0])

    def codes(self, columns: Sequence[Column]) -> Indices:
        """Each row's place among the keys, or -1. The columns must be of the keys' kinds."""
        return self._numbering.find([self._values(*each) for each in enumerate(columns)])

    def _values(self, place: int, column: Column) -> Array:
        key = self.keys[place]
        if not isinstance(column, Factor) or not isinstance(key, Factor) or column.labels is key.labels:
            return key_values(column)
        if (codes := self._places[place]) is None:  # each batch of a file has labels of its own
            codes = self._places[place] = {label: code for code, label in enumerate(key.labels)}
        return column.recode(codes.get(label, -1) for label in column.labels)
