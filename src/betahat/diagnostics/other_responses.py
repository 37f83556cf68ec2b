"""What a fit's columns leave unexplained of other responses than its own, with no new factorisation."""

from collections.abc import Callable
from functools import partial

import numpy as np

from betahat.arrays import Floats
from betahat.design import Chunk
from betahat.diagnostics.absorbed import explained_by_effects, level_sums
from betahat.linalg import Block, add_products, products_between
from betahat.linalg.level_sums import LevelSums
from betahat.model import Residuals
from betahat.model.fitted_model import FittedModel

Responses = Callable[[Chunk], Floats]
"""Gives a new array, count × rows. It may be sent to other machines."""

_CANCELLED = 1e-4  # the share of a sum of squares below which a subtraction keeps too few digits
_SUBTRACTED, _SQUARED = 1e-13, 1e-24  # the share that rounding can leave, after one pass and after two


def residual_squares(model: FittedModel, responses: Responses, count: int) -> tuple[Floats, Floats]:
    """The weighted RSS of each, and about how much of it may be rounding.

    It takes a pass, or two if one of them is fitted nearly exactly by a model without absorbed effects.
    """
    solution, parts = model.solution, model.each(partial(_products, responses), count)
    products, totals, by_level = next(parts)
    for more, squares, sums in parts:
        products += more
        totals += squares
        if by_level and sums:
            by_level.merge(sums)
    whitener = solution.whitener()
    effects = whitener.T @ products
    left: Floats = totals - np.square(effects).sum(axis=0)
    if by_level:
        left = np.maximum(left - explained_by_effects(solution, by_level, totals).diagonal(), 0.0)
    elif not (left > _CANCELLED * totals).all():
        return sum(
            model.each(partial(_left, responses, whitener @ effects), count), 0 * left
        ), _SQUARED * totals
    return left, _SUBTRACTED * totals


def _weighted(z: Floats, rows: Residuals) -> Floats:
    if rows.weights is not None:
        z *= np.sqrt(rows.weights)
    return z


def _products(responses: Responses, rows: Residuals) -> tuple[Floats, Floats, LevelSums | None]:
    z, block = responses(rows.chunk), rows.projection.block.weighted()
    by_level = level_sums(rows, z) if rows.solution.absorbed_rank else None
    products, z = np.zeros((block.size + 1, len(z) + 1)), _weighted(z, rows)
    add_products(products, products_between(block, Block.of(z)))
    return products[:-1, :-1], np.einsum("ij,ij->i", z, z), by_level


def _left(responses: Responses, coefficients: Floats, rows: Residuals) -> Floats:
    z = _weighted(responses(rows.chunk), rows) - rows.projection.block.weighted().times(coefficients)
    return np.asarray(np.einsum("ij,ij->i", z, z))
