"""Taking the cross-products of each group of a block's rows, such as the groups of `lm_by` or folds.

The rows are sorted by group and cut into strips of one length. All the strips are then multiplied in one
call, whether the groups are thousands of short ones or a few long ones. Coded columns stay codes, and
a few columns of short groups are not worth sorting.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from betahat.arrays import Array, Floats, Indices
from betahat.linalg import kernels
from betahat.linalg.block import Block, Coded
from betahat.linalg.double_double import high
from betahat.linalg.grouped_moments import TINY, GroupedMoments
from betahat.parallel import scratch

_LONGEST = 512  # rows in a strip
_WIDE = 100  # columns, from which it pays to take only one triangle of their products
_LINE = 8  # numbers in a cache line
_HALVED = 16  # columns, from which it pays to leave out a quarter of their products
_NARROW, _SHORT = 6, 128  # columns, and rows in a group, up to which they are summed where they lie
_SHIFT_ROWS = 4  # of a group, whose mean is near enough to that of all


Dense: TypeAlias = Floats | Sequence[Array]


class UncopiedBlock(NamedTuple):
    """As a `Block`, but each dense column is left where it lies, in any type of number."""

    size: int
    dense: Sequence[Array]
    places: Indices
    coded: Sequence[Coded]
    weights: Floats | None


class Strips:
    """Where a block's rows lie when they are sorted by group, with each group padded to whole strips.

    The first strip of every group comes first, in the order of `groups`, and the further strips after those.
    """

    def __init__(self, codes: Indices, sizes: Indices | None = None) -> None:
        sizes = np.bincount(codes) if sizes is None else sizes
        self.groups: Indices = np.flatnonzero(sizes)
        """Those that have rows."""
        self.sizes = sizes = sizes[self.groups]
        self.order = sorting_order(codes)
        self._ends = sizes.cumsum()
        mean = len(codes) / len(sizes)
        enough = min(int(sizes.max()), math.ceil(mean + 1.5 * math.sqrt(mean)))
        length = math.ceil(enough / math.ceil(enough / _LONGEST))
        length += -length % _LINE if length > 8 * _LINE else 0
        further = (sizes - 1) // length
        self._long, self._further = np.flatnonzero(further), further.cumsum() - further
        owners = np.arange(len(sizes))
        self.owners: Indices = np.concatenate([owners, owners.repeat(further)])
        """The place in `groups` of each strip's group."""
        starts = (self._ends - sizes)[self.owners]
        later = self.owners[len(sizes) :]
        starts[len(sizes) :] += (np.arange(len(later)) - self._further[later] + 1) * length
        self._starts, self._counts = starts, np.minimum(self._ends[self.owners] - starts, length)
        padded = np.concatenate([self.order, self.order[:length]])
        self.rows: Indices = sliding_window_view(padded, length)[starts]
        """strips × length: the row at each place. Padding is the number of rows plus the group's place."""
        spare = length - self._counts
        ends = np.arange(1, len(spare) + 1) * length - spare.cumsum()
        padding = np.arange(self.rows.size - len(codes)) + ends.repeat(spare)
        self.rows.put(padding, (len(codes) + self.owners).repeat(spare))

    def cut(self, columns: Dense, shift: Floats | None = None, fleeting: bool = False) -> Floats:
        """columns × rows as columns × strips × length, in which the padding is 0.

        `shift` is columns × `groups`. `fleeting` strips are in the thread's `scratch`.
        """
        rows, memory = len(self.order), scratch if fleeting else np.empty
        strips = kernels.empty(len(columns), self.rows.size, memory).reshape(-1, *self.rows.shape)
        near = np.empty(rows + len(self.groups))
        shifts = np.zeros((len(columns), len(self.groups))) if shift is None else shift
        by_strip = shifts.take(self.owners, axis=1)[..., None]
        shifted = np.count_nonzero(shifts, axis=1)
        for j, (column, into) in enumerate(zip(columns, strips, strict=True)):
            near[:rows] = column  # read in order, it reaches the cache in half the time
            near[rows:] = shifts[j]
            near.take(self.rows, out=into, mode="wrap")  # the quickest mode
            if shifted[j]:
                into -= by_strip[j]
        return strips

    def ones(self) -> Floats:
        """strips × length: 1 for a row, and 0 for padding."""
        return (self.rows < len(self.order)).astype(np.float64)

    def weigh(self, strips: Floats, weights: Floats | None) -> Floats:
        """Multiplies the rows by the root of their weights, in place."""
        if weights is not None:
            strips *= np.sqrt(weights).take(self.rows, mode="clip")
        return strips

    def unpadded(self) -> Indices:
        """The places of the rows in their sorted `order`, counting through all the strips."""
        strips = self._starts.argsort(kind="stable")
        gaps = (np.arange(len(strips)) * self.rows.shape[1] - self._starts)[strips]
        places: Indices = np.arange(len(self.order)) + gaps.repeat(self._counts[strips])
        return places

    def examples(self) -> Indices:
        """few × groups: some rows from all through each group."""
        few = min(max(len(self.order) // len(self.sizes) // 4, 3), _SHIFT_ROWS)
        rows: Indices = self.order.take(
            self._ends - 1 - np.arange(few)[:, None] * (self.sizes - 1) // (few - 1)
        )
        return rows

    def sums(self, by_strip: Array) -> Array:
        """Adds up each group's strips along the first axis, in place."""
        totals, further = by_strip[: len(self.groups)], by_strip[len(self.groups) :]
        if len(further):
            totals[self._long] += np.add.reduceat(further, self._further[self._long])
        return totals

    def moments(self, strips: Floats, count: int) -> GroupedMoments:
        """Of columns that have been `cut` and weighed."""
        size, stack = len(strips), strips.transpose(1, 0, 2)
        products = np.empty((len(stack), size, size))
        # Without its first row, a strip is not multiplied by its own transpose, which NumPy hands to syrk.
        first = int(size < _WIDE)
        turned, half = stack.transpose(0, 2, 1), size // 2 if first and size >= _HALVED else first
        np.matmul(stack[:, half:], turned, out=products[:, half:])
        if half > first:
            np.matmul(stack[:, 1:half], turned[:, :, :half], out=products[:, 1:half, :half])
            products[:, 1:half, half:] = products[:, half:, 1:half].transpose(0, 2, 1)
        products[:, 0, 1:] = products[:, 1:, 0]
        products[:, 0, 0] = np.einsum("ij,ij->i", strips[0], strips[0])
        squares = np.einsum("cii->ci", products).copy()
        if not squares.all():
            zero = squares == 0
            squares[zero] = TINY * stack[zero].any(axis=1)
        return GroupedMoments._of(count, self.groups, self.sizes, self.sums(products), self.sums(squares))


class _Unsorted:
    """As `Strips` of one row each, left in the block's order."""

    def __init__(self, codes: Indices, sizes: Indices) -> None:
        few = 4 * np.count_nonzero(sizes) < len(sizes)  # or it is quicker to keep the groups without rows
        self.groups: Indices = np.flatnonzero(sizes) if few else np.arange(len(sizes))
        self.sizes, self.rows = sizes[self.groups], np.arange(len(codes))[:, None]
        self.owners = ((sizes > 0).cumsum() - 1).take(codes) if few else codes
        self._spare = np.empty(len(codes))

    def cut(self, columns: Dense, shift: Floats | None = None, fleeting: bool = False) -> Floats:
        strips = kernels.empty(len(columns), len(self.rows), scratch if fleeting else np.empty)
        for j, (column, into) in enumerate(zip(columns, strips, strict=True)):
            into[:] = column
            if j and shift is not None:
                into -= shift[j].take(self.owners, out=self._spare, mode="wrap")
        return strips[:, :, None]

    def ones(self) -> Floats:
        return np.ones(self.rows.shape)

    def weigh(self, strips: Floats, weights: Floats | None) -> Floats:
        return strips if weights is None else np.multiply(strips, np.sqrt(weights)[:, None], out=strips)

    def examples(self) -> Indices:
        rows = np.empty((3, len(self.groups)), np.intp)
        for part in range(3):  # a row of each third of the block, or of the one before that has any
            rows[part] = rows[part - 1] if part else -1
            some = slice(len(self.rows) * part // 3, len(self.rows) * (part + 1) // 3)
            rows[part][self.owners[some]] = self.rows[some, 0]
        return np.where(rows < 0, rows[-1], rows)

    def moments(self, strips: Floats, count: int) -> GroupedMoments:
        columns, size, present = strips[:, :, 0], len(strips), len(self.groups)
        products = np.zeros((size, size, present))
        for i, column in enumerate(columns):
            products[i, i:] = products[i:, i] = kernels.sums_by_code(
                columns[i:], self.owners, present, column
            )
        squares = np.diagonal(products).copy("F")
        for column, square in zip(columns, squares.T, strict=True):
            if ((square == 0) & (self.sizes > 0)).any() and _underflows(column):
                square += TINY * (np.bincount(self.owners, column != 0, present) > 0)
        return GroupedMoments._of(count, self.groups, self.sizes, products.transpose(2, 0, 1), squares)


def _near_means(columns: Dense, examples: Indices) -> Floats:
    """columns × groups: the means of few × groups example rows. The first, the constant, gets 0."""
    values = np.zeros((len(columns), *examples.shape))
    for column, into in zip(columns[1:], values[1:], strict=True):
        into[:] = column.take(examples)
    # Measured from one of its values, the mean of a constant column is exactly that constant.
    means: Floats = values[:, 0] + np.full(len(examples), 1 / len(examples)) @ (values - values[:, :1])
    return means


def moments_by(
    block: Block | UncopiedBlock, codes: Indices, count: int, centred: bool = False
) -> GroupedMoments:
    """The weighted cross-products of each of `count` groups, given each row's code from 0.

    With `centred`, the first column must be the constant. Each group is then measured from near its own
    means, and the moments are for `solve_by` alone to read.
    """
    if not len(codes):
        return GroupedMoments.empty(count, block.size)
    sizes = np.bincount(codes)
    brief = len(block.dense) <= _NARROW and sizes.max() <= _SHORT and not _is_sorted(codes)
    strips = _Unsorted(codes, sizes) if brief else Strips(codes, sizes)
    means = _near_means(block.dense, strips.examples()) if centred else None
    cut = strips.cut(block.dense, means, fleeting=isinstance(block, UncopiedBlock))
    moments = strips.moments(strips.weigh(cut, block.weights), count)
    moments.size, moments._places = block.size, [(block.places, block.places)]
    moments._shift = None if means is None else means.T
    if block.coded:
        for rows, columns, piece in _coded_pieces(block, strips, cut.reshape(len(cut), -1)):
            moments._pieces.append(piece)
            moments._places.append((rows, columns))
    return moments


def _coded_pieces(
    block: Block | UncopiedBlock, strips: Strips | _Unsorted, dense: Floats
) -> Iterator[tuple[Indices, Indices, Floats]]:
    """Each group's share of a set of coded columns is taken to be a set of its own."""
    count, roots = len(strips.groups), strips.weigh(strips.ones(), block.weights).ravel()
    sets = []
    for each in block.coded:
        codes, cells = each.codes.take(strips.rows, mode="clip"), len(each.places)
        values = (
            roots if each.values is None else roots * high(each.values).take(strips.rows.ravel(), mode="clip")
        )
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
            products[(products == 0) & (apart.values != 0)] = TINY
        sums = np.bincount(apart.codes, products, len(apart.places)).astype(np.float64, copy=False)
        yield one.places, other.places, sums.reshape(count, -1)


def _underflows(column: Floats) -> bool:
    return bool(np.count_nonzero(column * column == 0) > np.count_nonzero(column == 0))


def _is_sorted(codes: Indices) -> bool:
    return all((some[1:] >= some[:-1]).all() for some in (codes[:64], codes))


def sorting_order(codes: Indices) -> Indices:
    """Rows of one code stay in their order."""
    if _is_sorted(codes):
        return np.arange(len(codes))
    # NumPy sorts 16 bits in linear time.
    order = codes.astype(np.uint8 if (top := codes.max()) < 1 << 8 else np.uint16).argsort(kind="stable")
    for bits in range(16, int(top).bit_length(), 16):
        order = order[(codes[order] >> bits).astype(np.uint16).argsort(kind="stable")]
    return order
