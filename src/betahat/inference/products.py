"""The cross-products between two blocks that have equally many rows."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from betahat.arrays import Array, Floats, Indices
from betahat.linalg import Block, Coded

Pieces: TypeAlias = list[tuple[Indices, Indices, Array]]
"""The rows, columns and values of the products that can be non-zero, so that a wide factor costs little."""


def rooted(block: Block) -> Block:
    """The rows times the root of their weights."""
    if block.weights is None:
        return block
    root = np.sqrt(block.weights)
    coded = tuple(replace(group, values=group.scaled(root)) for group in block.coded)
    return Block(block.size, block.dense * root, block.places, coded)


def sliced(block: Block, rows: slice) -> Block:
    """A view of some rows, without their weights."""
    coded = tuple(
        Coded(g.codes[rows], g.places, None if g.values is None else g.values[rows]) for g in block.coded
    )
    return Block(block.size, block.dense[:, rows], block.places, coded)


def cross(one: Block, other: Block) -> Pieces:
    """one' other, unweighted."""
    pieces: Pieces = [(one.places[:, None], other.places, one.dense @ other.dense.T)]
    pieces += [(one.places[:, None], group.places, _sums(group, one.dense)) for group in other.coded]
    for group in one.coded:
        pieces.append((group.places, other.places[:, None], _sums(group, other.dense)))
        for second in other.coded:
            values = group.scaled(second.scaled(np.ones(one.rows)))
            shape = len(group.places), len(second.places)
            if shape[0] * shape[1] <= one.rows:
                table = np.bincount(group.codes * shape[1] + second.codes, values, shape[0] * shape[1])
                pieces.append((group.places[:, None], second.places, table.reshape(shape)))
            else:
                pieces.append((group.places[group.codes], second.places[second.codes], values))
    return pieces


def add_to(total: Floats, pieces: Pieces) -> None:
    """`total` has an extra row and column, which take the cells that have no column."""
    height, width = total.shape
    for rows, columns, values in pieces:
        np.add.at(total.reshape(-1), (rows % height * width + columns % width).ravel(), values.ravel())


def _sums(group: Coded, dense: Floats) -> Floats:
    return np.array([np.bincount(group.codes, group.scaled(column), len(group.places)) for column in dense])
