"""The cross-products of a block's columns, which add up over blocks, threads and machines."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg.block import Block
from betahat.linalg.double_double import DoubleDouble, matmul
from betahat.linalg.kernels import cross_products

Products: TypeAlias = list[tuple[Indices, Indices, Floats]]
"""The rows, columns and values of the products that can be non-zero, so that a wide factor costs little."""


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
    # Least squares needs the products with the response most: they are the residual's error.
    with_response = None if block.low is None else _with_response(block)
    block = block.weighted(consume)
    dense, coded = block.dense, block.coded
    pieces, places = [cross_products(dense)], [(block.places, block.places)]
    if with_response is not None:
        last = block.places.argmax()
        pieces[0][last] = pieces[0][:, last] = with_response
    for group in coded:
        pieces.append(group.sums(dense))
        places.append((block.places, group.places))
    for one, other in combinations_with_replacement(coded, 2):
        if one.codes is other.codes:
            pieces.append(np.bincount(one.codes, one.times(other), len(one.places)).astype(np.float64))
        else:
            pieces.append(one.table(other))
        places.append((one.places, other.places))
    return Moments(block.rows, block.size, pieces, places)


def products_between(one: Block, other: Block) -> Products:
    """one' other, unweighted, for two blocks that have equally many rows."""
    pieces: Products = [(one.places[:, None], other.places, one.dense @ other.dense.T)]
    pieces += [(one.places[:, None], group.places, group.sums(one.dense)) for group in other.coded]
    for group in one.coded:
        pieces.append((group.places, other.places[:, None], group.sums(other.dense)))
        for second in other.coded:
            if len(group.places) * len(second.places) <= one.rows:
                pieces.append((group.places[:, None], second.places, group.table(second)))
            else:
                values = group.scaled(second.scaled(np.ones(one.rows)))
                pieces.append((group.places[group.codes], second.places[second.codes], values))
    return pieces


def add_products(total: Floats, pieces: Products) -> None:
    """`total` has an extra row and column, which take the cells that have no column."""
    height, width = total.shape
    for rows, columns, values in pieces:
        np.add.at(total.reshape(-1), (rows % height * width + columns % width).ravel(), values.ravel())


def _with_response(block: Block) -> Floats:
    columns = DoubleDouble.of(block.exact)
    response = columns[block.places.argmax()]
    weighted = response if block.weights is None else response * block.weights
    return matmul(columns, weighted[:, None]).high[:, 0]
