"""What absorbing some factors needs of the rows: sums by level, and the table of each pair of factors.

Like moments, these add up over blocks, threads and machines.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self, TypeAlias

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg.block import Block
from betahat.linalg.kernels import constant_column, sums_by_code

PairTables: TypeAlias = dict[tuple[int, int], Any]
"""For factors i < j, the weight of each pair of their levels: an array, or a sparse one."""

_MOST_DENSE = 1 << 25  # cells of a pair's table
_PENDING_ROWS = 1 << 22  # that may wait to join a sparse table


class _SumsByCode:
    """A block may meet few of many codes, so its sums wait until there are enough to repay a full array."""

    def __init__(
        self, count: int, codes: Indices, columns: Sequence[Floats | None], weights: Floats | None
    ) -> None:
        """None stands for a column of ones."""
        self._shape, self._waiting = (len(columns), count), len(codes)
        self._total: Floats | None = None
        low, high = (0, count) if 8 * count < len(codes) else (int(codes.min()), int(codes.max()) + 1)
        self._pieces: list[tuple[slice | Indices, Any]]
        if high - low <= len(codes):
            codes, self._waiting = codes - low if low else codes, high - low
            self._pieces = [(slice(low, high), sums_by_code(columns, codes, high - low, weights))]
        else:
            factor = 1.0 if weights is None else weights
            self._pieces = [(codes, [factor if column is None else column * factor for column in columns])]

    def merge(self, other: Self) -> None:
        self._pieces += other._pieces
        if other._total is not None:
            self._pieces.append((slice(None), list(other._total)))
        self._waiting += other._waiting
        if self._total is not None or other._total is not None or self._waiting > self._shape[1]:
            self.total()

    def total(self) -> Floats:
        if self._total is None:
            self._total = np.zeros(self._shape)
        for where, columns in self._pieces:
            for total, column in zip(self._total, columns, strict=True):
                if isinstance(where, slice):
                    total[where] += column
                else:
                    np.add.at(total, where, column)
        self._pieces, self._waiting = [], 0
        return self._total


class _DenseTable(_SumsByCode):
    def __init__(
        self, shape: tuple[int, int], rows: Indices, columns: Indices, weights: Floats | None
    ) -> None:
        super().__init__(shape[0] * shape[1], rows * shape[1] + columns, [None], weights)
        self._table_shape = shape

    def table(self) -> Any:
        return self.total().reshape(self._table_shape)


class _SparseTable:
    def __init__(
        self, shape: tuple[int, int], rows: Indices, columns: Indices, weights: Floats | None
    ) -> None:
        values = constant_column(len(rows)) if weights is None else weights
        self._shape, self._pieces = shape, [(values, rows.astype(np.int32), columns.astype(np.int32))]
        self._waiting = len(rows)

    def merge(self, other: Self) -> None:
        self._pieces += other._pieces
        self._waiting += other._waiting
        if self._waiting > _PENDING_ROWS + 2 * len(self._pieces[0][0]):
            cells = self.table().tocoo()
            self._pieces, self._waiting = [(cells.data, cells.row, cells.col)], 0

    def table(self) -> Any:
        from scipy import sparse

        values, rows, columns = map(np.concatenate, zip(*self._pieces, strict=True))
        return sparse.csr_array((values, (rows, columns)), self._shape)


@dataclass(frozen=True, slots=True)
class LevelSums:
    by_factor: list[_SumsByCode]
    by_pair: dict[tuple[int, int], Any]

    @classmethod
    def of(cls, block: Block, levels: Sequence[int], n: int | None) -> Self:
        """The block's first dense column must be the constant. Given `n`, the rows of all the blocks, the
        pairs' tables are taken too."""
        weights, codes = block.weights, block.absorbed
        by_pair: dict[tuple[int, int], Any] = {}
        for i, j in combinations(range(len(levels)), 2) if n else ():
            dense = levels[i] * levels[j] <= min(max(2 * (n or 0), 1 << 16), _MOST_DENSE)
            by_pair[i, j] = (_DenseTable if dense else _SparseTable)(
                (levels[i], levels[j]), codes[i], codes[j], weights
            )
        return cls(
            [_SumsByCode(*each, list(block.dense), weights) for each in zip(levels, codes, strict=True)],
            by_pair,
        )

    def merge(self, other: Self) -> None:
        for mine, theirs in zip(self.by_factor, other.by_factor, strict=True):
            mine.merge(theirs)
        for pair, table in self.by_pair.items():
            table.merge(other.by_pair[pair])

    def sums(self) -> list[Floats]:
        """For each factor, the weighted sums of the dense columns, as columns × levels."""
        return [each.total() for each in self.by_factor]

    def tables(self) -> PairTables:
        return {pair: each.table() for pair, each in self.by_pair.items()}
