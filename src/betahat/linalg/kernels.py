"""Long, thin matrices, laid out and multiplied in the way that BLAS is quickest at.

OpenBLAS multiplies small matrices where they lie, without packing them first. For a few dozen columns, a
stack of such products is twice as fast as one long one, provided that each row starts on a cache line.
"""

from collections.abc import Callable, Sequence

import numpy as np

from betahat.arrays import Array, Floats, Indices

_TILE, _STRIP = 34, 512
_LINE = 8  # numbers


def empty(count: int, length: int, memory: Callable[[int], Floats] = np.empty) -> Floats:
    """count × length, with long rows padded so that each starts on a cache line."""
    return _padded(count, length, memory)[:, :length]


def _padded(count: int, length: int, memory: Callable[[int], Floats]) -> Floats:
    if length < _STRIP:
        return np.empty((count, length))
    stride = length + -length % _LINE
    spare = memory(count * stride + _LINE)
    start = -spare.ctypes.data // spare.itemsize % _LINE
    return spare[start : start + count * stride].reshape(count, stride)


def stack(rows: Sequence[Array], length: int, memory: Callable[[int], Floats] = np.empty) -> Floats:
    """The rows as one matrix. It is one call, since each lets another thread take the interpreter."""
    matrix = _padded(len(rows), length, memory)
    if spare := matrix.shape[1] - length:
        padding = np.zeros(spare)
        rows = [piece for row in rows for piece in (row, padding)]
    np.concatenate(rows, out=matrix.ravel())
    return matrix[:, :length] if spare else matrix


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
    if not whole or not 1 < count <= 3 * _TILE:
        return dense @ dense.T
    strips = _strips(dense, whole)
    products = np.zeros((count, count))
    step = -(-count // -(-count // _TILE))
    # The tiles cover the lower triangle. Leaving out the first row makes no tile a matrix times its own
    # transpose, which NumPy would hand to syrk.
    for top in range(1, count, step):
        for left in range(0, min(top + step, count), step):
            tile = strips[:, top : top + step] @ strips[:, left : left + step].transpose(0, 2, 1)
            tile.sum(axis=0, out=products[top : top + step, left : left + step])
    products[0, 0] = dense[0, :whole] @ dense[0, :whole]
    products = np.where(np.tri(count, dtype=bool), products, products.T)
    return products if whole == length else products + dense[:, whole:] @ dense[:, whole:].T


def product(matrix: Floats, dense: Floats) -> Floats:
    """matrix @ dense"""
    length = dense.shape[1]
    whole = length - length % _STRIP
    if not whole or len(matrix) == 1 or matrix.size > _TILE**2:
        return matrix @ dense
    result = empty(len(matrix), length)
    np.matmul(matrix, _strips(dense, whole), out=_strips(result, whole))
    np.matmul(matrix, dense[:, whole:], out=result[:, whole:])
    return result


def _strips(dense: Floats, whole: int) -> Floats:
    return dense[:, :whole].reshape(len(dense), whole // _STRIP, _STRIP).transpose(1, 0, 2)
