"""Some rows of a design matrix, in which wide factors are codes instead of dummy columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg import kernels
from betahat.linalg.double_double import DoubleDouble, high, matmul

NOWHERE = -1
"""The place of a cell that has no column, such as a baseline level."""


@dataclass(slots=True)
class Coded:
    """Columns of which each row has one: row i holds `values[i]` in the column `places[codes[i]]`."""

    codes: Indices
    places: Indices
    values: Floats | DoubleDouble | None = None
    """None stands for ones."""

    def scaled(self, factor: Floats) -> Floats:
        """`factor`, which has an entry per row in its last axis, times the values."""
        return factor if self.values is None else factor * high(self.values)

    def sums(self, dense: Floats) -> Floats:
        """The products of these columns with each row of `dense`, as len(dense) × cells."""
        values = None if self.values is None else high(self.values)
        return kernels.sums_by_code(dense, self.codes, len(self.places), values)

    def times(self, other: "Coded") -> Floats | None:
        """Each row's product of the two values. None stands for ones."""
        if other.values is None:
            return None if self.values is None else high(self.values)
        return self.scaled(high(other.values))

    def table(self, other: "Coded") -> Floats:
        """The products of these columns with the other's, as cells × cells."""
        height, width = len(self.places), len(other.places)
        table = np.bincount(self.codes * width + other.codes, self.times(other), height * width)
        return table.reshape(height, width).astype(np.float64, copy=False)


@dataclass(slots=True)
class Block:
    """The matrix has `size` columns: the model's, then a constant if those lack one, then the response."""

    size: int
    dense: Floats
    """One design column per array row, so that each is contiguous."""
    places: Indices
    """The column that each row of `dense` is."""
    coded: tuple[Coded, ...] = ()
    weights: Floats | None = None
    low: Floats | None = None
    """What rounding to float64 took from `dense`, on passes in extended precision."""
    shared: bool = False
    """Whether it will be used again, and so may not be overwritten. NumPy's flag is lost in a copy."""
    absorbed: tuple[Indices, ...] = ()
    """Each row's level of each absorbed factor."""

    @staticmethod
    def of(columns: Floats | DoubleDouble, weights: Floats | None = None) -> "Block":
        """Of every column, in order."""
        dense, low = high(columns), columns.low if isinstance(columns, DoubleDouble) else None
        return Block(len(dense), dense, np.arange(len(dense)), weights=weights, low=low)

    @property
    def rows(self) -> int:
        return int(self.dense.shape[1])

    @property
    def exact(self) -> DoubleDouble | Floats:
        return self.dense if self.low is None else DoubleDouble(self.dense, self.low)

    def workspace(self, consume: bool) -> Floats:
        """Where to write a changed `dense`: over itself, if the caller gives it up and it is not shared."""
        return self.dense if consume and not self.shared else kernels.empty(*self.dense.shape)

    def take(self, rows: Indices) -> "Block":
        codes = {id(group.codes): group.codes[rows] for group in self.coded}  # shared codes stay shared
        coded = tuple(
            Coded(codes[id(g.codes)], g.places, None if g.values is None else g.values[rows])
            for g in self.coded
        )
        weights = None if self.weights is None else self.weights[rows]
        low = None if self.low is None else self.low.take(rows, axis=1)
        absorbed = tuple(levels[rows] for levels in self.absorbed)
        return Block(
            self.size, self.dense.take(rows, axis=1), self.places, coded, weights, low, False, absorbed
        )

    def view(self, rows: slice) -> "Block":
        """Some consecutive rows, uncopied and without their weights."""
        coded = tuple(
            Coded(g.codes[rows], g.places, None if g.values is None else g.values[rows]) for g in self.coded
        )
        return Block(self.size, self.dense[:, rows], self.places, coded, shared=True)

    def weighted(self, consume: bool = False) -> "Block":
        """The rows times the root of their weights. With `consume`, `dense` may be overwritten."""
        if self.weights is None:
            return self
        root = np.sqrt(self.weights)
        coded = tuple(Coded(group.codes, group.places, group.scaled(root)) for group in self.coded)
        return Block(
            self.size, np.multiply(self.dense, root, out=self.workspace(consume)), self.places, coded
        )

    def slopes(self) -> Iterator[tuple[int, Coded, Coded]]:
        """Each group of slopes whose cells have indicators too: its place, itself, and those."""
        for at, group in enumerate(self.coded):
            for other in self.coded[:at] if group.values is not None else ():
                if other.codes is group.codes and other.values is None:
                    yield at, group, other
                    break

    def expanded(self) -> Floats:
        """Every column in order, as `size` × rows."""
        matrix = np.zeros((self.size + 1, self.rows))
        matrix[self.places] = self.dense
        for group in self.coded:
            matrix[group.places[group.codes], np.arange(self.rows)] = group.scaled(np.ones(self.rows))
        return matrix[:-1]

    def in_order(self) -> Floats:
        """The same, but uncopied where `dense` is that already."""
        return self.dense if np.array_equal(self.places, np.arange(self.size)) else self.expanded()

    def rounding(self) -> "Block":
        """What rounding to float64 took from a block in extended precision."""
        assert self.low is not None
        coded = (replace(g, values=g.values.low) for g in self.coded if isinstance(g.values, DoubleDouble))
        return Block(self.size, self.low, self.places, tuple(coded))

    def times(self, matrix: Floats) -> Floats:
        """The combinations of the columns that `matrix` (size × t) describes, as t × rows."""
        product = kernels.product(matrix[self.places].T, self.dense)
        for group in self.coded:
            product += group.scaled(_entries(matrix, group.places).T.take(group.codes, axis=1))
        return product

    def times_exactly(self, matrix: Floats) -> DoubleDouble:
        product = matmul(matrix[self.places].T, self.exact)
        for group in self.coded:
            entries = _entries(matrix, group.places).T.take(group.codes, axis=1)
            product += entries if group.values is None else DoubleDouble.of(group.values) * entries
        return product

    def quadratic(self, matrix: Floats) -> Floats:
        """x'Mx for each row x, where M is symmetric, at a cost that does not grow with the levels."""
        dense = matrix[self.places]
        half = kernels.product(dense[:, self.places], self.dense)
        for group in self.coded:
            half += group.scaled((2 * _entries(dense.T, group.places)).T.take(group.codes, axis=1))
        total: Floats = np.einsum("ij,ij->j", half, self.dense)
        for one, other in combinations_with_replacement(self.coded, 2):
            first, second = one.places[one.codes], other.places[other.codes]
            entries = matrix[first, second] * ((first != NOWHERE) & (second != NOWHERE))
            total += (1 if one is other else 2) * one.scaled(other.scaled(entries))
        return total

    def sums_by(self, codes: Indices, count: int, factor: Floats) -> Floats:
        """The column sums of `factor` times the rows, within each of `count` groups: size × count."""
        sums = np.zeros((self.size + 1, count))
        if count == 1:
            sums[self.places, 0] = self.dense @ factor
        else:
            sums[self.places] = kernels.sums_by_code(self.dense, codes, count, factor)
        for group in self.coded:
            np.add.at(sums.reshape(-1), group.places[group.codes] * count + codes, group.scaled(factor))
        return sums[:-1]


def _entries(matrix: Floats, places: Indices) -> Floats:
    entries: Floats = matrix[places] * (places != NOWHERE)[:, None]
    return entries
