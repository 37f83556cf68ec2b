"""The one pass behind `check`: everything that its tests need, as sums that add up over chunks.

Throughout, z is a row's residual times the root of its weight, over the residual standard error.
"""

from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.diagnostics.durbin_watson import Neighbours, Serial, neighbours
from betahat.linalg import Block, Moments, accumulate, add_products, products_between
from betahat.linalg.descriptive import response_moments
from betahat.model import Fit, Residuals
from betahat.model.influence import influence

MOST_INFLUENTIAL = 5
HELD_ROWS = 5000
"""Up to here the residuals themselves are kept, for the Shapiro-Wilk test."""


class InfluentialRow(NamedTuple):
    row: int
    """Its number in the data, from 1."""
    cooks_d: float
    leverage: float
    student_residual: float


@dataclass(slots=True)
class Sums:
    powers: Floats
    """The sums of z, z², z³ and z⁴."""
    curves: Floats
    """The weighted products of the fitted values' square and cube with the columns: size × 2."""
    curve_products: Floats
    """Their products with each other and with z: 2 × 3."""
    variance: Moments
    """The unweighted moments of the columns, with z² - 1 in the response's place."""
    least_response: float
    exact_rows: int
    """Those of leverage 1."""
    influential: list[InfluentialRow]
    residuals: list[Floats]

    def merge(self, other: "Sums") -> "Sums":
        return Sums(
            self.powers + other.powers,
            self.curves + other.curves,
            self.curve_products + other.curve_products,
            self.variance.merge(other.variance),
            min(self.least_response, other.least_response),
            self.exact_rows + other.exact_rows,
            sorted(self.influential + other.influential, key=lambda row: -row.cooks_d)[:MOST_INFLUENTIAL],
            self.residuals + other.residuals,
        )


def summed(fit: Fit) -> tuple[Sums, Serial]:
    solution = fit._model.solution
    mean, _, root_weight = response_moments(solution)
    spread = solution.explained_norm() / root_weight or 1.0
    serial = Serial(solution)
    chunks = fit._model.each(
        partial(_of_chunk, fit.rse, mean, spread), 2 * len(fit._model.design.layout.dense)
    )

    def added(pair: tuple[Sums, Neighbours]) -> Sums:
        serial.add(pair[1])
        return pair[0]

    return reduce(Sums.merge, map(added, chunks)), serial


def _of_chunk(rse: float, mean: float, spread: float, rows: Residuals) -> tuple[Sums, Neighbours]:
    block, solution = rows.projection.block, rows.solution
    z = rows.weighted_residuals() / rse
    squares, weighted = z * z, block.weighted()
    near = neighbours(weighted, z)

    # Beside the model's columns these two span what the square and the cube of the fitted values do.
    fitted = rows.fitted() - rows.chunk.offset
    centred = (fitted - mean) / spread
    square = centred * (centred if solution.spans_constant else fitted / spread)
    if rows.weights is not None:
        square *= np.sqrt(rows.weights)
    added = np.array([square, square * centred, z])
    curves = np.zeros((block.size + 1, 3))
    add_products(curves, products_between(weighted, Block(2, added[:2], np.arange(2))))

    measures = influence(rows)
    distances = np.nan_to_num(measures.cooks_d, nan=-1.0)
    top = np.argpartition(distances, -min(MOST_INFLUENTIAL, len(z)))[-MOST_INFLUENTIAL:]
    top = np.array(sorted(top[distances[top] >= 0], key=lambda at: (-distances[at], at)), np.intp)
    columns = (rows.chunk.rows + 1, distances, measures.leverage, measures.student_residual)

    dense = block.dense.copy()
    dense[block.places.argmax()] = squares - 1
    return Sums(
        np.array([z.sum(), squares.sum(), squares @ z, squares @ squares]),
        curves[:-1, :-1],
        added[:2] @ added.T,
        accumulate(Block(block.size, dense, block.places, block.coded)),
        float(rows.chunk.response.min()),
        int(np.count_nonzero(measures.leverage == 1)),
        list(map(InfluentialRow, *(column[top].tolist() for column in columns))),
        [z] if solution.n <= HELD_ROWS else [],
    ), near
