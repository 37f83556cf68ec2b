"""Long, thin matrices, laid out and multiplied in the way that BLAS is quickest at.

OpenBLAS multiplies small matrices where they lie, without packing them first. For a few dozen columns, a
stack of such products is twice as fast as one long one, provided that each row starts on a cache line.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from betahat.arrays import Array, Floats, Indices, Mask, read_only

LONGEST_BLOCK = 1 << 16  # rows
_ONES = read_only(np.ones(LONGEST_BLOCK))
_STRIP = 512
_BAND, _WIDEST = 12, 96  # rows and columns of the largest product that OpenBLAS still takes for small
_LINE = 8  # numbers
_LONG = 1 << 14  # rows, that repay setting up a sparse matrix


def empty(count: int, length: int, memory: Callable[[int], Floats] = np.empty) -> Floats:
    """count × length. Long rows start an odd number of cache lines apart, so that they do not compete for
    the same places in the cache."""
    if length < _STRIP:
        return np.empty((count, length))
    stride = (-(-length // _LINE) | 1) * _LINE
    spare = memory(count * stride + _LINE)
    start = -spare.ctypes.data // spare.itemsize % _LINE
    return spare[start : start + count * stride].reshape(count, stride)[:, :length]


def stack(rows: Sequence[Array], length: int, memory: Callable[[int], Floats] = np.empty) -> Floats:
    """The rows as one matrix."""
    matrix = empty(len(rows), length, memory)
    matrix[:] = rows
    return matrix


def stack_at(rows: Sequence[Array], places: Indices, memory: Callable[[int], Floats] = np.empty) -> Floats:
    """The same, where a row that is longer than `places` gives only its entries there."""
    matrix = empty(len(rows), len(places), memory)
    for row, into in zip(rows, matrix, strict=True):
        if len(row) == len(places):
            into[:] = row
        elif row.dtype == matrix.dtype:
            row.take(places, out=into, mode="clip")  # any other mode would copy twice
        else:
            into[:] = row.take(places)
    return matrix


def cross_products(dense: Floats) -> Floats:
    """dense @ dense.T"""
    count, length = dense.shape
    whole = length - length % _STRIP
    if not whole or not 1 < count <= 1.5 * _WIDEST:
        return dense @ dense.T
    strips = _strips(dense, whole)
    turned, products = strips.transpose(0, 2, 1), np.zeros((count, count))
    # The tiles cover the lower triangle. Leaving out the first row makes no tile a matrix times its own
    # transpose, which NumPy would hand to syrk.
    tops = range(1, max(count - _BAND // 3, 2), _BAND)  # the last band takes a few rows more, if any are left
    for top, bottom in pairwise((*tops, count)):
        step = _BAND * _WIDEST // max(bottom - top, _BAND)
        for left in range(0, bottom, step):
            right = min(left + step, bottom)
            np.add.reduce(
                strips[:, top:bottom] @ turned[:, :, left:right], out=products[top:bottom, left:right]
            )
    products[0, 0] = dense[0, :whole] @ dense[0, :whole]
    products = np.where(_lower(count), products, products.T)
    return products if whole == length else products + dense[:, whole:] @ dense[:, whole:].T


def product(matrix: Floats, dense: Floats) -> Floats:
    """matrix @ dense"""
    length = dense.shape[1]
    whole = length - length % _STRIP
    if not whole or len(matrix) == 1 or matrix.size > _BAND * _WIDEST:
        return matrix @ dense
    result = empty(len(matrix), length)
    np.matmul(matrix, _strips(dense, whole), out=_strips(result, whole))
    np.matmul(matrix, dense[:, whole:], out=result[:, whole:])
    return result


def sums_by_code(
    dense: Sequence[Floats | None] | Floats, codes: Indices, count: int, factor: Floats | None = None
) -> Floats:
    """len(dense) × count: the sums of each row times `factor`, by code. None stands for ones."""
    sums = np.zeros((len(dense), count))
    if len(codes) < _LONG:
        for total, row in zip(sums, dense, strict=True):
            values = 1.0 if row is None else row
            np.add.at(total, codes, values if factor is None else values * factor)
        return sums
    from scipy import sparse  # whose products, unlike NumPy's sums by code, let other threads run

    assert codes.view(np.uintp).max() < count, "SciPy would write out of bounds"
    ones = constant_column(len(codes))
    starts = _counting()[: len(codes) + 1] if len(codes) <= LONGEST_BLOCK else np.arange(len(codes) + 1)
    parts = ones if factor is None else factor, codes, starts
    indicators = sparse.csc_array(parts, (count, len(codes)))
    for total, row in zip(sums, dense, strict=True):
        total[:] = indicators @ (ones if row is None else row)
    return sums


def constant_column(length: int) -> Floats:
    return _ONES[:length] if length <= LONGEST_BLOCK else np.ones(length)


@cache
def _counting() -> Indices:
    return np.arange(LONGEST_BLOCK + 1)


@cache
def _lower(count: int) -> Mask:
    return np.tri(count, dtype=bool)


def _strips(dense: Floats, whole: int) -> Floats:
    return dense[:, :whole].reshape(len(dense), whole // _STRIP, _STRIP).transpose(1, 0, 2)
