"""The sums of rows' scores by cluster.

A cluster meets few of a wide factor's levels, so the sums of coded columns are held sparsely, and take no
more memory than the rows or the clusters' full table, whichever is less.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Column
from betahat.data.columns import concatenate
from betahat.data.factorize import Numbering, key_values
from betahat.data.merging import MergeBuffer
from betahat.linalg import NOWHERE, Block, kernels

_DENSE_CELLS = 1 << 22


@dataclass(frozen=True, slots=True)
class ClusterScores:
    keys: list[Column]
    size: int
    places: Indices
    dense: Floats
    """The sums of the columns at `places`, as columns × clusters."""
    coded: Any
    """Those of the others, as a sparse array of clusters × size; None if there are no others."""

    @classmethod
    def of(cls, keys: Sequence[Column], block: Block, multipliers: Floats, p: int) -> Self:
        """A row's score is the row times its multiplier. Only the model's `p` columns have scores."""
        entries = []
        for group in block.coded:
            columns = group.places[group.codes]
            rows = np.flatnonzero(columns != NOWHERE)
            entries.append((group.scaled(multipliers)[rows], rows, columns[rows]))
        wanted = np.flatnonzero(block.places < p)
        dense = [block.dense[row] for row in wanted]
        return cls._summed(keys, block.size, block.places[wanted], dense, multipliers, entries)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        keys = [concatenate(pieces) for pieces in zip(*(part.keys for part in parts), strict=True)]
        dense = np.concatenate([part.dense for part in parts], axis=1)
        entries, start = [], 0
        for part in parts:
            if part.coded is not None:
                cells = part.coded.tocoo()
                entries.append((cells.data, cells.row + start, cells.col))
            start += part.count
        return cls._summed(keys, parts[0].size, parts[0].places, dense, None, entries)

    @classmethod
    def _summed(
        cls,
        keys: Sequence[Column],
        size: int,
        places: Indices,
        dense: Sequence[Floats] | Floats,
        multipliers: Floats | None,
        entries: list[Any],
    ) -> Self:
        numbering = Numbering([key_values(key) for key in keys])
        codes, count, coded = numbering.codes, numbering.count, None
        if count == len(codes):  # as the cells of two ways usually are, each is a cluster of its own
            codes, sums = np.arange(count), np.multiply(dense, 1.0 if multipliers is None else multipliers)
        else:
            sums, examples = kernels.sums_by_code(dense, codes, count, multipliers), numbering.examples()
            keys = [key[examples] for key in keys]
        if entries:
            from scipy import sparse

            values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
            coded = sparse.csr_array((values, (codes[rows], columns)), (count, size))
        return cls(list(keys), size, places, sums.reshape(len(places), count), coded)

    @property
    def count(self) -> int:
        return int(self.dense.shape[1])

    @property
    def cells(self) -> int:
        return self.dense.size + (0 if self.coded is None else int(self.coded.nnz))

    def products(self) -> Floats:
        """The cross-products of the clusters' sums, size × size."""
        products = np.zeros((self.size, self.size))
        if self.coded is not None:
            products[self.places] = self.dense @ self.coded
            products += products.T
            # Where most cells are filled, BLAS is much the quicker.
            filled = 16 * self.coded.nnz > self.count * self.size
            step = max(1, _DENSE_CELLS // self.size) if filled else self.count
            for start in range(0, self.count, step):
                some = self.coded[start : start + step]
                products += (rows := some.toarray()).T @ rows if filled else (some.T @ some).toarray()
        products[np.ix_(self.places, self.places)] += self.dense @ self.dense.T
        return products

    @classmethod
    def buffer(cls) -> MergeBuffer[Self]:
        return MergeBuffer(cls.merged, lambda part: part.cells)
