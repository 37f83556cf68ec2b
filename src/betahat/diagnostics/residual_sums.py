"""The pass behind `check`: everything that its tests need, as sums that add up over chunks.

Throughout, z is a row's residual times the root of its weight, over the residual standard error.
"""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.diagnostics.durbin_watson import DurbinWatson, LaggedProducts, lagged_products
from betahat.diagnostics.influential_rows import InfluenceCandidates
from betahat.diagnostics.row_order import RowOrder
from betahat.diagnostics.shapiro_wilk import MOST_VALUES
from betahat.linalg import Block, Moments, accumulate, add_products, products_between
from betahat.linalg.descriptive import response_moments
from betahat.model import Residuals
from betahat.model.fitted_model import FittedModel

TAIL = 1.96


@dataclass(slots=True)
class ResidualSums:
    powers: Floats
    """The sums of z, z², z³ and z⁴."""
    tails: Indices
    """How many z lie below -`TAIL`, and above `TAIL`."""
    curves: Floats
    """The weighted products of the fitted values' square and cube with the columns: size × 2."""
    curve_products: Floats
    """Their products with each other and with z: 2 × 3."""
    variance: Moments
    """The unweighted moments of the columns, with z² - 1 in the response's place."""
    least_response: float
    influence: InfluenceCandidates
    residuals: list[Floats]
    """Every z, if there are few enough for the Shapiro-Wilk test."""

    def merge(self, other: "ResidualSums") -> "ResidualSums":
        return ResidualSums(
            self.powers + other.powers,
            self.tails + other.tails,
            self.curves + other.curves,
            self.curve_products + other.curve_products,
            self.variance.merge(other.variance),
            min(self.least_response, other.least_response),
            self.influence.merge(other.influence),
            self.residuals + other.residuals,
        )


def residual_sums(model: FittedModel, order: RowOrder | None) -> tuple[ResidualSums, DurbinWatson]:
    solution, rse = model.solution, model.statistics.rse
    mean, _, root_weight = response_moments(solution)
    spread = solution.explained_norm() / root_weight or 1.0
    durbin_watson, in_order = DurbinWatson(solution), order is None or order.ranks is None
    chunks = model.each(partial(_of_chunk, rse, mean, spread, in_order), 2 * len(model.design.layout.dense))

    def added(pair: tuple[ResidualSums, LaggedProducts | None]) -> ResidualSums:
        if pair[1]:
            durbin_watson.add(pair[1])
        return pair[0]

    if order and not in_order:
        for block, residuals in order.sorted_rows():
            durbin_watson.add(lagged_products(block, residuals / rse))
    return reduce(ResidualSums.merge, map(added, chunks)), durbin_watson


def _of_chunk(
    rse: float, mean: float, spread: float, in_order: bool, rows: Residuals
) -> tuple[ResidualSums, LaggedProducts | None]:
    block, solution = rows.projection.block, rows.solution
    z = rows.weighted_residuals() / rse
    squares, weighted = z * z, block.weighted()

    # Beside the model's columns these two span what the square and the cube of the fitted values do.
    fitted = rows.fitted() - rows.chunk.offset
    centred = (fitted - mean) / spread
    square = centred * (centred if solution.spans_constant else fitted / spread)
    if rows.weights is not None:
        square *= np.sqrt(rows.weights)
    added = np.array([square, square * centred, z])
    curves = np.zeros((block.size + 1, 3))
    add_products(curves, products_between(weighted, Block(2, added[:2], np.arange(2))))

    dense = block.dense.copy()
    dense[block.places.argmax()] = squares - 1
    sums = ResidualSums(
        np.array([z.sum(), squares.sum(), squares @ z, squares @ squares]),
        np.array([np.count_nonzero(z < -TAIL), np.count_nonzero(z > TAIL)]),
        curves[:-1, :-1],
        added[:2] @ added.T,
        accumulate(Block(block.size, dense, block.places, block.coded)),
        float(rows.chunk.response.min()),
        InfluenceCandidates.of(rows),
        [z] if solution.n <= MOST_VALUES else [],
    )
    return sums, lagged_products(weighted, z) if in_order else None
