"""The cross-products of each group of a block's rows, such as the groups of `lm_by` or folds.

The rows are sorted by group and cut into strips of one length. All the strips are then multiplied in one
call, whether the groups are thousands of short ones or a few long ones.
"""

import math
from dataclasses import dataclass

import numpy as np

from betahat.arrays import Array, Floats, Indices
from betahat.linalg.block import Block
from betahat.linalg.moments import accumulate

_LONGEST = 512  # rows in a strip
_MANY_PRODUCTS = 2_000_000  # in a group, which repay a call of its own
_SHIFT_ROWS = 32  # of a group, whose mean is near enough to that of all
_TINY = 5e-324  # stands for a sum of squares that underflowed


class Strips:
    """Where a block's rows lie when they are sorted by group, with each group padded to whole strips.

    The first strip of every group comes first, in the order of `groups`, and the further strips after those.
    """

    def __init__(self, codes: Indices) -> None:
        sizes = np.bincount(codes)
        self.groups: Indices = np.flatnonzero(sizes)
        """Those that have rows."""
        self.sizes = sizes = sizes[self.groups]
        self.order = sorting_order(codes)
        self._ends = sizes.cumsum()
        mean = len(codes) / len(sizes)
        enough = min(int(sizes.max()), math.ceil(mean + 1.5 * math.sqrt(mean)))
        length = math.ceil(enough / math.ceil(enough / _LONGEST))
        further = (sizes - 1) // length
        self._long, self._further = np.flatnonzero(further), further.cumsum() - further
        owners = np.arange(len(sizes))
        self.owners: Indices = np.concatenate([owners, owners.repeat(further)])
        """The place in `groups` of each strip's group."""
        starts = (self._ends - sizes)[self.owners]
        later = self.owners[len(sizes) :]
        starts[len(sizes) :] += (np.arange(len(later)) - self._further[later] + 1) * length
        self._starts, steps = starts, np.arange(length)
        self.filled = steps < (self._ends[self.owners] - starts)[:, None]
        """strips × length: where there is a row, and not padding."""
        self.rows: Indices = self.order.take(starts[:, None] + steps, mode="clip")
        """strips × length: the row at each place. Any row serves as padding."""

    def cut(self, columns: Floats) -> Floats:
        """columns × rows as columns × strips × length."""
        return _taken(columns, self.rows)

    def weigh(self, strips: Floats, weights: Floats | None) -> Floats:
        """Multiplies the rows by the root of their weights, in place, and the padding by 0."""
        if weights is not None:
            strips *= np.sqrt(weights).take(self.rows) * self.filled
        elif not self.filled.all():
            strips *= self.filled.astype(np.float64)
        return strips

    def unpadded(self) -> Indices:
        """The places of the rows in their sorted `order`, counting through all the strips."""
        counts = np.minimum(self._ends[self.owners] - self._starts, self.filled.shape[1])
        strips = self._starts.argsort(kind="stable")
        gaps = (np.arange(len(counts)) * self.filled.shape[1] - self._starts)[strips]
        places: Indices = np.arange(len(self.order)) + gaps.repeat(counts[strips])
        return places

    def centres(self, columns: Floats) -> Floats:
        """columns × groups: the means of a few rows, which for a constant column are exactly its value."""
        few = min(max(len(self.order) // len(self.sizes) // 4, 3), _SHIFT_ROWS)
        rows = self.order.take(self._ends - 1 - np.arange(few)[:, None] * (self.sizes - 1) // (few - 1))
        values = _taken(columns, rows)
        centres: Floats = values[:, 0] + (values - values[:, :1]).sum(axis=1) / few
        return centres

    def sums(self, by_strip: Array) -> Array:
        """Adds up each group's strips along the first axis, in place."""
        totals, further = by_strip[: len(self.groups)], by_strip[len(self.groups) :]
        if len(further):
            totals[self._long] += np.add.reduceat(further, self._further[self._long])
        return totals

    def moments(self, strips: Floats, count: int) -> "GroupedMoments":
        """Of columns that have been `cut` and weighed."""
        size, stack = len(strips), strips.transpose(1, 0, 2)
        products = np.empty((len(stack), size, size))
        # Without its first row, a strip is not multiplied by its own transpose, which is slower.
        np.matmul(stack[:, 1:], stack.transpose(0, 2, 1), out=products[:, 1:])
        products[:, 0, 1:] = products[:, 1:, 0]
        products[:, 0, 0] = np.einsum("ij,ij->i", strips[0], strips[0])
        squares = np.einsum("cii->ci", products).copy()
        if not squares.all():
            zero = squares == 0
            squares[zero] = _TINY * stack[zero].any(axis=1)
        return GroupedMoments(count, self.groups, self.sizes, self.sums(products), self.sums(squares))


@dataclass(slots=True)
class GroupedMoments:
    """Those of a block hold only the groups that it has rows of, and so cost little to send and to merge."""

    count: int
    _groups: Indices
    _n: Indices
    _products: Floats
    _squares: Floats
    """What the rounding in each column's products is relative to. It is 0 only for a column of zeros."""
    _shift: Floats | None = None

    @staticmethod
    def empty(count: int, size: int, centred: bool = False) -> "GroupedMoments":
        """Of no rows."""
        products, squares = np.zeros((count, size, size)), np.zeros((count, size))
        shift = np.zeros((count, size)) if centred else None
        return GroupedMoments(count, np.arange(count), np.zeros(count, np.intp), products, squares, shift)

    @property
    def n(self) -> Indices:
        """The rows of each group."""
        return self._complete()._n

    def grams(self) -> Floats:
        """count × size × size."""
        assert self._shift is None
        return self._complete()._products

    def merge(self, other: "GroupedMoments") -> "GroupedMoments":
        """The sum of the two, either of which may be overwritten."""
        return self._complete()._add(other)

    def _stacked(self) -> tuple[Floats, Floats, Floats]:
        """The cross-products, squares and shifts, with the groups along the last axis."""
        whole = self._complete()
        grams = np.ascontiguousarray(whole._products.transpose(1, 2, 0))
        if whole._shift is not None:
            grams = (grams + grams.transpose(1, 0, 2)) / 2
        squares = np.maximum(np.diagonal(grams).T, whole._squares.T, order="C")
        return grams, squares, np.zeros(squares.shape) if whole._shift is None else whole._shift.T.copy()

    def _complete(self) -> "GroupedMoments":
        if len(self._groups) == self.count:
            return self
        return GroupedMoments.empty(self.count, self._products.shape[1], self._shift is not None)._add(self)

    def _add(self, other: "GroupedMoments") -> "GroupedMoments":
        groups, products, squares = other._groups, other._products, other._squares
        consecutive = len(groups) and groups[-1] - groups[0] < len(groups)
        at = slice(groups[0], groups[-1] + 1) if consecutive else groups
        if self._shift is not None and other._shift is not None:
            # A group keeps its first shift. With d more in every row, X'X gains sd' + ds' + wdd', where s
            # are the column sums and w is that of the constant. Twice one half will be made symmetric.
            self._shift[at] = shift = np.where(self._n[at, None] > 0, self._shift[at], other._shift)
            moved = other._shift - shift
            twice = products[:, 0] + products[:, :, 0] + products[:, 0, :1] * moved
            products += np.einsum("ci,cj->cij", twice, moved)
            squares = np.maximum(squares, _TINY * (moved != 0))
        self._n[at] += other._n
        self._products[at] += products
        self._squares[at] += squares
        return self


def moments_by(block: Block, codes: Indices, count: int, centred: bool = False) -> GroupedMoments:
    """The weighted cross-products of each of `count` groups, given each row's code from 0.

    With `centred`, the first column must be the constant. Each group is then measured from near its own
    means, and the moments are for `solve_by` alone to read.
    """
    if not block.rows:
        return GroupedMoments.empty(count, block.size, centred)
    strips = Strips(codes)
    if not centred and block.rows * block.size**2 > _MANY_PRODUCTS * len(strips.groups):
        parts = np.split(strips.order, strips.sizes.cumsum()[:-1])
        products = np.array([accumulate(block.take(rows), consume=True).gram() for rows in parts])
        squares = np.einsum("cii->ci", products).copy()
        for at in np.flatnonzero(~squares.all(axis=1)):
            squares[at] = np.maximum(squares[at], _TINY * block.take(parts[at]).nonzero_columns())
        return GroupedMoments(count, strips.groups, strips.sizes, products, squares)
    columns = block.in_order()
    cut = strips.cut(columns)
    if not centred:
        return strips.moments(strips.weigh(cut, block.weights), count)
    shift = strips.centres(columns)
    shift[0] = 0.0
    cut[1:] -= shift[1:, strips.owners, None]
    moments = strips.moments(strips.weigh(cut, block.weights), count)
    moments._shift = np.ascontiguousarray(shift.T)
    return moments


def _taken(columns: Floats, rows: Indices) -> Floats:
    if columns.flags.c_contiguous:  # else NumPy would copy them whole first
        return columns.take(rows, axis=1, mode="clip")
    taken = np.empty((len(columns), *rows.shape))
    for column, into in zip(columns, taken, strict=True):
        column.take(rows, out=into, mode="clip")  # any other mode would copy twice
    return taken


def sorting_order(codes: Indices) -> Indices:
    """Rows of one code stay in their order."""
    if (codes[1:] >= codes[:-1]).all():
        return np.arange(len(codes))
    # NumPy sorts 16 bits in linear time.
    order = codes.astype(np.uint8 if (top := codes.max()) < 1 << 8 else np.uint16).argsort(kind="stable")
    for bits in range(16, int(top).bit_length(), 16):
        order = order[(codes[order] >> bits).astype(np.uint16).argsort(kind="stable")]
    return order
