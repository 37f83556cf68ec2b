"""The pass behind `check`: everything that its tests need, as sums that add up over chunks.

Throughout, z is a row's residual times the root of its weight, over the residual standard error. Where many
absorbed effects shrink the residuals unevenly, the tests of their spread and shape take z/√(1 - h) instead.
"""

from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.diagnostics.absorbed import has_many_effects, level_sums, standardised_columns, with_dummies
from betahat.diagnostics.durbin_watson import MOST_LEVELS, DurbinWatson, LaggedProducts, lagged_products
from betahat.diagnostics.influential_rows import InfluenceCandidates
from betahat.diagnostics.row_order import RowOrder
from betahat.diagnostics.shapiro_wilk import MOST_VALUES
from betahat.linalg import Block, Moments, accumulate, add_products, products_between
from betahat.linalg.descriptive import ColumnMoments, column_moments
from betahat.linalg.level_sums import LevelSums
from betahat.model import Residuals
from betahat.model.fitted_model import FittedModel
from betahat.model.influence import influence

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
    by_level: LevelSums | None
    """Of that square and cube, if effects are absorbed; and of z² - 1, or 0 if `leaves_out_effects`."""
    mirrored: float
    """With many effects, about the sum of the fourth powers of the correlations between residuals."""
    least_response: float
    influence: InfluenceCandidates
    residuals: list[Floats]
    """Every z, if there are few enough for the Shapiro-Wilk test."""

    def merge(self, other: "ResidualSums") -> "ResidualSums":
        if self.by_level and other.by_level:
            self.by_level.merge(other.by_level)
        return ResidualSums(
            self.powers + other.powers,
            self.tails + other.tails,
            self.curves + other.curves,
            self.curve_products + other.curve_products,
            self.variance.merge(other.variance),
            self.by_level,
            self.mirrored + other.mirrored,
            min(self.least_response, other.least_response),
            self.influence.merge(other.influence),
            self.residuals + other.residuals,
        )


def leaves_out_effects(model: FittedModel) -> bool:
    """Whether the squared residuals are set against the columns alone, and not any absorbed effects too."""
    weighted = model.design.model_terms.weights is not None  # that regression is unweighted, unlike theirs
    return has_many_effects(model.solution) or bool(model.design.absorbed and weighted)


class _Settings(NamedTuple):
    rse: float
    moments: ColumnMoments
    spread: float
    """Of the fitted values."""
    lagged: bool
    influence: bool
    shapiro_wilk: bool
    leaves_out_effects: bool


def residual_sums(
    model: FittedModel, order: RowOrder | None, sizes_only: bool = False
) -> tuple[ResidualSums, DurbinWatson | None]:
    """There is no Durbin-Watson test if too many levels are absorbed.

    `sizes_only` leaves out that test, Shapiro-Wilk's and the influential rows, for judging a trial fit.
    """
    solution, rse, moments = model.solution, model.classical_statistics.rse, column_moments(model.solution)
    spread = float(np.hypot(solution.explained_norm(), solution.absorbed_norm)) / moments.root_weight or 1.0
    levels = sum(model.design.absorbed_levels)
    durbin_watson = DurbinWatson(solution, levels) if levels <= MOST_LEVELS and not sizes_only else None
    in_order = order is None or order.ranks is None
    alone = leaves_out_effects(model)
    measured = solution.has_leverage and (alone or not sizes_only)
    few = solution.n <= MOST_VALUES and not sizes_only
    settings = _Settings(rse, moments, spread, in_order and bool(durbin_watson), measured, few, alone)
    chunks = model.each(partial(_of_chunk, settings), 2 * len(model.design.layout.dense))

    def added(pair: tuple[ResidualSums, LaggedProducts | None]) -> ResidualSums:
        if durbin_watson and pair[1]:
            durbin_watson.add(pair[1])
        return pair[0]

    if durbin_watson and order and not in_order:
        for block, residuals in order.sorted_rows():
            durbin_watson.add(lagged_products(block, residuals / rse, bool(levels)))
    return reduce(ResidualSums.merge, map(added, chunks)), durbin_watson


def _of_chunk(settings: _Settings, rows: Residuals) -> tuple[ResidualSums, LaggedProducts | None]:
    block, solution = rows.projection.block, rows.solution
    z, weighted, absorbed = rows.weighted_residuals() / settings.rse, block.weighted(), solution.absorbed_rank
    lagged = None
    if settings.lagged:
        lagged = lagged_products(with_dummies(rows) if absorbed else weighted, z, bool(absorbed))

    # Beside the model's columns these two span what the square and the cube of the fitted values do.
    fitted = rows.fitted() - rows.chunk.offset
    centred = (fitted - settings.moments.means[-1]) / settings.spread
    square = centred * (centred if solution.spans_constant else fitted / settings.spread)
    added = np.array([square, square * centred, z])
    by_level = None
    if absorbed:
        by_level = level_sums(rows, np.vstack([added[:2], (z * z - 1) * (not settings.leaves_out_effects)]))
    if rows.weights is not None:
        added[:2] *= np.sqrt(rows.weights)
    curves = np.zeros((block.size + 1, 3))
    add_products(curves, products_between(weighted, Block.of(added[:2])))

    candidates, mirrored = InfluenceCandidates([], 0, 0.0, [], (0.0, 0)), 0.0
    if settings.influence:
        measures = influence(rows)
        candidates = InfluenceCandidates.of(rows, measures)
        if has_many_effects(solution):
            z = np.nan_to_num(measures.std_residual)
            mirrored = float((np.minimum(measures.leverage / (1 - measures.leverage), 1) ** 3).sum())
    squares = z * z
    if settings.leaves_out_effects:
        dense = np.vstack([standardised_columns(rows.chunk, settings.moments), np.ones(len(z)), squares - 1])
        variance = Block.of(dense)
        if settings.influence:
            dense[-1, measures.leverage == 1] = 0.0  # such a row says nothing of its variance
    else:
        variance = Block(block.size, block.dense.copy(), block.places, block.coded)
        variance.dense[block.places.argmax()] = squares - 1
    sums = ResidualSums(
        np.array([z.sum(), squares.sum(), squares @ z, squares @ squares]),
        np.array([np.count_nonzero(z < -TAIL), np.count_nonzero(z > TAIL)]),
        curves[:-1, :-1],
        added[:2] @ added.T,
        accumulate(variance),
        by_level,
        mirrored,
        float(rows.chunk.response.min()),
        candidates,
        [z] if settings.shapiro_wilk else [],
    )
    return sums, lagged
