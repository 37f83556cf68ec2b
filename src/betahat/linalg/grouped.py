"""The cross-products of each group of a block's rows, such as the groups of `lm_by` or folds.

The rows are sorted by group and cut into strips of one length. All the strips are then multiplied in one
call, whether the groups are thousands of short ones or a few long ones. Coded columns stay codes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from betahat.arrays import Array, Floats, Indices
from betahat.linalg.block import Block, Coded
from betahat.linalg.double_double import high

_LONGEST = 512  # rows in a strip
_WIDE = 100  # columns, from which it pays to take only one triangle of their products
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
        # Without its first row, a strip is not multiplied by its own transpose, which NumPy hands to syrk.
        first = int(size < _WIDE)
        np.matmul(stack[:, first:], stack.transpose(0, 2, 1), out=products[:, first:])
        products[:, 0, 1:] = products[:, 1:, 0]
        products[:, 0, 0] = np.einsum("ij,ij->i", strips[0], strips[0])
        squares = np.einsum("cii->ci", products).copy()
        if not squares.all():
            zero = squares == 0
            squares[zero] = _TINY * stack[zero].any(axis=1)
        places = np.arange(size)
        pieces, squares = [self.sums(products)], self.sums(squares)
        return GroupedMoments(count, size, self.groups, self.sizes, pieces, [(places, places)], squares)


@dataclass(slots=True)
class GroupedMoments:
    """Held as `Moments` are, with the groups along the first axis. Those of a block hold only the groups
    that it has rows of, and so cost little to send and to merge."""

    count: int
    size: int
    _groups: Indices
    _n: Indices
    _pieces: list[Floats]
    """The dense columns' products with themselves and with each set of coded ones, then those of the sets."""
    _places: list[tuple[Indices, Indices]]
    _squares: Floats
    """What the rounding in each dense column's products is relative to: 0 only for a column of zeros."""
    _shift: Floats | None = None
    """Of the dense columns."""

    @staticmethod
    def empty(count: int, size: int) -> "GroupedMoments":
        """Of no rows."""
        none, places = np.empty(0, np.intp), np.arange(size)
        products = np.empty((0, size, size))
        return GroupedMoments(count, size, none, none, [products], [(places, places)], products[:, 0])

    @property
    def n(self) -> Indices:
        """The rows of each group."""
        n = np.zeros(self.count, np.intp)
        n[self._groups] = self._n
        return n

    def grams(self) -> Floats:
        """count × size × size."""
        assert self._shift is None
        return np.ascontiguousarray(self._stacked()[0].transpose(2, 0, 1))

    def merge(self, other: "GroupedMoments") -> "GroupedMoments":
        """The sum of the two, either of which may be overwritten."""
        if not (len(self._groups) and len(other._groups)):
            return self if len(self._groups) else other
        return self._complete()._add(other)

    def _stacked(self) -> tuple[Floats, Floats, Floats]:
        """The cross-products, squares and shifts of all the columns, with the groups along the last axis."""
        whole, dense = self._complete(), self._places[0][0]
        # Cells without a column land in the extra one.
        grams = np.zeros((self.size + 1, self.size + 1, self.count))
        for at, (piece, (rows, columns)) in enumerate(zip(whole._pieces, whole._places, strict=True)):
            rows, piece = rows if piece.ndim == 2 else rows[:, None], np.moveaxis(piece, 0, -1)
            if at:
                grams[rows, columns] = grams[columns, rows] = piece
            else:
                grams[rows, columns] = (piece + piece.transpose(1, 0, 2)) / 2
        grams = grams[:-1, :-1]
        squares, shift = np.diagonal(grams).T.copy(), np.zeros((self.size, self.count))
        squares[dense] = np.maximum(squares[dense], whole._squares.T)
        if whole._shift is not None:
            shift[dense] = whole._shift.T
        return grams, squares, shift

    def _complete(self) -> "GroupedMoments":
        def spread(values: Array) -> Array:
            every = np.zeros((self.count, *values.shape[1:]), values.dtype)
            every[self._groups] = values
            return every

        if len(self._groups) == self.count:
            return self
        return replace(
            self,
            _groups=np.arange(self.count),
            _n=spread(self._n),
            _pieces=list(map(spread, self._pieces)),
            _squares=spread(self._squares),
            _shift=None if self._shift is None else spread(self._shift),
        )

    def _add(self, other: "GroupedMoments") -> "GroupedMoments":
        groups, squares = other._groups, other._squares
        at = slice(groups[0], groups[-1] + 1) if groups[-1] - groups[0] < len(groups) else groups
        if self._shift is not None and other._shift is not None:  # a group keeps its first shift
            self._shift[at] = shift = np.where(self._n[at, None] > 0, self._shift[at], other._shift)
            other._move(moved := other._shift - shift)
            squares = np.maximum(squares, _TINY * (moved != 0))
        self._n[at] += other._n
        self._squares[at] += squares
        for mine, theirs in zip(self._pieces, other._pieces, strict=True):
            mine[at] += theirs
        return self

    def _move(self, by: Floats) -> None:
        """With d more in every row, X'X gains sd' + ds' + wdd', where s are the columns' products with the
        constant and w is its own. Here it gains twice one half of that, to be made symmetric at the end."""
        products, dense = self._pieces[0], self._places[0][0]
        twice = products[:, 0] + products[:, :, 0] + products[:, 0, :1] * by
        products += np.einsum("ci,cj->cij", twice, by)
        for piece, (rows, _) in zip(self._pieces[1:], self._places[1:], strict=True):
            if np.array_equal(rows, dense):
                piece[:, 1:] += by[:, 1:, None] * piece[:, :1]


def moments_by(block: Block, codes: Indices, count: int, centred: bool = False) -> GroupedMoments:
    """The weighted cross-products of each of `count` groups, given each row's code from 0.

    With `centred`, the first column must be the constant. Each group is then measured from near its own
    means, and the moments are for `solve_by` alone to read.
    """
    if not block.rows:
        return GroupedMoments.empty(count, block.size)
    strips, shift = Strips(codes), None
    cut = strips.cut(block.dense)
    if centred:
        shift = strips.centres(block.dense)
        shift[0] = 0.0
        cut[1:] -= shift[1:, strips.owners, None]
        shift = np.ascontiguousarray(shift.T)
    moments = strips.moments(strips.weigh(cut, block.weights), count)
    moments.size, moments._places, moments._shift = block.size, [(block.places, block.places)], shift
    if block.coded:
        for rows, columns, piece in _coded_pieces(block, strips, cut.reshape(len(cut), -1)):
            moments._pieces.append(piece)
            moments._places.append((rows, columns))
    return moments


def _coded_pieces(block: Block, strips: Strips, dense: Floats) -> Iterator[tuple[Indices, Indices, Floats]]:
    """Each group's share of a set of coded columns is taken to be a set of its own."""
    count, roots = len(strips.groups), strips.weigh(np.ones(strips.rows.shape), block.weights).ravel()
    sets = []
    for each in block.coded:
        codes, cells = each.codes.take(strips.rows), len(each.places)
        values = roots if each.values is None else roots * high(each.values).take(strips.rows.ravel())
        apart = Coded((codes + strips.owners[:, None] * cells).ravel(), np.tile(each.places, count), values)
        sets.append((each, Coded(codes.ravel(), each.places, values), apart))
        yield block.places, each.places, apart.sums(dense).reshape(-1, count, cells).transpose(1, 0, 2)
    for (one, _, apart), (other, second, _) in combinations_with_replacement(sets, 2):
        if one.codes is not other.codes:
            yield one.places, other.places, apart.table(second).reshape(count, len(one.places), -1)
            continue
        products = apart.times(second)
        assert products is not None
        if one is other and one.values is not None:
            products[(products == 0) & (apart.values != 0)] = _TINY
        sums = np.bincount(apart.codes, products, len(apart.places)).astype(np.float64, copy=False)
        yield one.places, other.places, sums.reshape(count, -1)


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
