"""What a fit's columns leave unexplained of other responses than its own, with no new factorisation."""

from collections.abc import Callable
from functools import partial

import numpy as np

from betahat.arrays import Floats
from betahat.design import Chunk
from betahat.linalg import Block, add_products, products_between
from betahat.model import Residuals
from betahat.model.fitted_model import FittedModel

Responses = Callable[[Chunk], Floats]
"""Gives a new array, count × rows. It may be sent to other machines."""

_CANCELLED = 1e-4  # the share of a sum of squares below which a subtraction keeps too few digits


def residual_squares(model: FittedModel, responses: Responses, count: int) -> tuple[Floats, Floats]:
    """The weighted RSS of each, and its sum of squares. It takes a pass, or two if one is nearly fitted."""
    products, totals = np.zeros((model.solution.size, count)), np.zeros(count)
    for more, squares in model.each(partial(_products, responses), count):
        products += more
        totals += squares
    whitener = model.solution.whitener()
    effects = whitener.T @ products
    left: Floats = totals - np.square(effects).sum(axis=0)
    if not (left > _CANCELLED * totals).all():
        left = np.asarray(sum(model.each(partial(_left, responses, whitener @ effects), count)))
    return left, totals


def _weighted(responses: Responses, rows: Residuals) -> Floats:
    z = responses(rows.chunk)
    if rows.weights is not None:
        z *= np.sqrt(rows.weights)
    return z


def _products(responses: Responses, rows: Residuals) -> tuple[Floats, Floats]:
    z, block = _weighted(responses, rows), rows.projection.block.weighted()
    products = np.zeros((block.size + 1, len(z) + 1))
    add_products(products, products_between(block, Block(len(z), z, np.arange(len(z)))))
    return products[:-1, :-1], np.einsum("ij,ij->i", z, z)


def _left(responses: Responses, coefficients: Floats, rows: Residuals) -> Floats:
    z = _weighted(responses, rows) - rows.projection.block.weighted().times(coefficients)
    return np.asarray(np.einsum("ij,ij->i", z, z))
