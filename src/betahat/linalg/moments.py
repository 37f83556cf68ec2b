"""The cross-products of a block's columns, which add up over blocks, threads and machines."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg.block import Block, Coded
from betahat.linalg.double_double import DoubleDouble, high, matmul
from betahat.linalg.kernels import cross_products


@dataclass(slots=True)
class Moments:
    """Held as the pieces that can be non-zero, so that a wide factor costs little to merge."""

    n: int
    size: int
    pieces: list[Floats]
    places: list[tuple[Indices, Indices]]
    """The rows and columns of each piece. A one-dimensional piece is the diagonal between them."""

    def merge(self, other: "Moments") -> "Moments":
        """Adds `other` in place."""
        self.n += other.n
        for mine, theirs in zip(self.pieces, other.pieces, strict=True):
            mine += theirs
        return self

    def gram(self) -> Floats:
        if len(self.pieces) == 1:
            if (places := self.places[0][0]).tolist() == list(range(self.size)):
                return self.pieces[0]
            order = places.argsort()
            return self.pieces[0].take(order, axis=0).take(order, axis=1)
        gram = np.zeros((self.size + 1, self.size + 1))  # cells without a column land in the extra one
        for piece, (rows, columns) in zip(self.pieces, self.places, strict=True):
            rows = rows if piece.ndim == 1 else rows[:, None]
            gram[rows, columns] = gram[columns, rows] = piece
        return gram[:-1, :-1]


def accumulate(block: Block, consume: bool = False) -> Moments:
    """The weighted moments of a block. With `consume`, the block's arrays may be overwritten."""
    dense, coded = block.dense, block.coded
    # Least squares needs the products with the response most: they are the residual's error.
    with_response = None if block.low is None else _with_response(block)
    if block.weights is not None:
        root = np.sqrt(block.weights)
        dense = np.multiply(dense, root, out=block.workspace(consume))
        coded = tuple(Coded(group.codes, group.places, group.scaled(root)) for group in coded)
    pieces, places = [cross_products(dense)], [(block.places, block.places)]
    if with_response is not None:
        last = block.places.argmax()
        pieces[0][last] = pieces[0][:, last] = with_response
    for group in coded:
        pieces.append(_sums(group, dense))
        places.append((block.places, group.places))
    for one, other in combinations_with_replacement(coded, 2):
        values = None if other.values is None else high(other.values)
        products = (
            values if one.values is None else one.scaled(values) if values is not None else high(one.values)
        )
        pieces.append(_table(one, other, products).astype(np.float64, copy=False))
        places.append((one.places, other.places))
    return Moments(block.rows, block.size, pieces, places)


def _sums(group: Coded, dense: Floats) -> Floats:
    sums = np.zeros((len(dense), len(group.places)))
    for total, column in zip(sums, dense, strict=True):
        np.add.at(total, group.codes, group.scaled(column))
    return sums


def _table(one: Coded, other: Coded, products: Floats | None) -> Floats:
    height, width = len(one.places), len(other.places)
    if one.codes is other.codes:
        return np.bincount(one.codes, products, height)  # type: ignore[return-value]
    cells = one.codes * width + other.codes
    return np.bincount(cells, products, height * width).reshape(height, width)  # type: ignore[return-value]


def _with_response(block: Block) -> Floats:
    columns = DoubleDouble.of(block.exact)
    response = columns[block.places.argmax()]
    weighted = response if block.weights is None else response * block.weights
    return matmul(columns, weighted[:, None]).high[:, 0]
