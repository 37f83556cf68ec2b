"""Whether one fit lies within another, judged by the span of their columns.

The smaller model is placed among the larger one's orthonormal effects. If its columns are among the larger
one's by name, and regressing on those gives its very numbers, no rows are read. Otherwise one pass takes the
cross-products of the two designs.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.errors import BetahatError, counted, listing
from betahat.linalg import (
    Block,
    Solution,
    add_products,
    products_between,
    submodel,
    submodel_effects,
)
from betahat.model import Fit, Residuals

_OUTSIDE = 1e-9  # the squared share of a direction outside a span, up to which it is rounding in the moments
_SAME = 1e-9


class Placed(NamedTuple):
    """A model in the coordinates of a larger one's effects."""

    span: Floats
    """Orthonormal rows."""
    shortfall: Floats
    """The larger model's fitted values less this one's."""

    def holds(self, other: "Placed") -> bool:
        gap = other.shortfall - self.shortfall
        gap /= max(math.hypot(*other.shortfall.tolist(), *self.shortfall.tolist()), 1e-300)
        vectors = np.vstack([other.span, gap])
        return bool(np.square(vectors - vectors @ self.span.T @ self.span).sum(axis=1).max() <= _OUTSIDE)


def place(small: Fit, large: Fit) -> Placed:
    """Refuses, with the reason, unless the two have the same rows and response and `large` spans `small`."""
    if small is large:
        return Placed(np.eye(large._model.solution.rank), np.zeros(large._model.solution.rank))
    if small.n != large.n:
        raise unlike(small, large)
    return _by_name(small, large) or _by_rows(small, large)


def not_nested(one: Fit, other: Fit) -> BetahatError:
    return BetahatError(
        f"The models {one._model.specification.line} and {other._model.specification.line} are not nested: "
        "neither is a special case of the other, so no F test compares them. Test each against a model with "
        "the terms of both, or use compare() or cv()."
    )


def _by_name(small: Fit, large: Fit) -> Placed | None:
    solution, own = large._model.solution, small._model.solution
    places = {name: at for at, name in enumerate(large._model.design.layout.names)}
    columns = [places.get(name, -1) for name in small._model.design.layout.names]
    if -1 in columns or own.intercept != solution.intercept or outcome(small) != outcome(large):
        return None
    found = submodel(solution, columns)
    if not _same_numbers(found, own):
        return None
    return Placed(*submodel_effects(solution, columns, found))


def outcome(fit: Fit) -> list[str]:
    model_terms = fit._model.design.model_terms
    nodes = (model_terms.terms.response, model_terms.weights, *model_terms.terms.offsets)
    return [node.text if node else "" for node in nodes]


def _same_numbers(one: Solution, other: Solution) -> bool:
    if not np.array_equal(one.aliased, other.aliased):
        return False
    (coef, loadings), (other_coef, other_loadings) = one.estimates(), other.estimates()
    sizes, other_sizes = (np.abs(rows).sum(axis=1) for rows in (loadings, other_loadings))
    ours, theirs = np.append(sizes, one.residual_norm), np.append(other_sizes, other.residual_norm)
    apart = np.abs(coef - other_coef) > _SAME * (np.abs(coef) + sizes * one.residual_norm)
    return not (apart.any() or (np.abs(ours - theirs) > _SAME * theirs).any())  # NaN where both are aliased


class _PairedRows(NamedTuple):
    block: Block
    """The working columns, times the root of the weights."""
    values: Floats
    """The response, the weights and the offset."""

    def cut(self, rows: slice) -> "_PairedRows":
        return _PairedRows(self.block.view(rows), self.values[:, rows])


def _rows(rows: Residuals) -> _PairedRows:
    weights = 1.0 if rows.weights is None else rows.weights
    values = np.array(np.broadcast_arrays(rows.chunk.response, weights, rows.chunk.offset))
    return _PairedRows(rows.projection.block.weighted(), values)


def _in_step(
    ours: Iterator[_PairedRows], theirs: Iterator[_PairedRows]
) -> Iterator[tuple[_PairedRows, _PairedRows]]:
    """The same rows of two passes, whose chunks end in different places."""
    one, other = next(ours, None), next(theirs, None)
    while one and other:
        count = min(one.block.rows, other.block.rows)
        yield one.cut(slice(count)), other.cut(slice(count))
        one = one.cut(slice(count, None)) if one.block.rows > count else next(ours, None)
        other = other.cut(slice(count, None)) if other.block.rows > count else next(theirs, None)


def _by_rows(small: Fit, large: Fit) -> Placed:
    if outcome(small)[0] != outcome(large)[0] and not (small._model.has_rows and large._model.has_rows):
        raise unlike(small, large)
    inner, outer = small._model.solution, large._model.solution
    products, offset, offset_square = np.zeros((outer.size + 1, inner.size + 1)), np.zeros(outer.size), 0.0
    for one, other in _in_step(small._model.each(_rows), large._model.each(_rows)):
        if not np.allclose(one.values[:2], other.values[:2], 1e-13, 0):
            raise unlike(small, large, np.allclose(one.values[0], other.values[0], 1e-13, 0))
        add_products(products, products_between(other.block, one.block))
        # The larger model must also span any difference in the offsets.
        if (moved := (one.values[2] - other.values[2]) * np.sqrt(one.values[1])).any():
            offset += other.block.sums_by(np.zeros(len(moved), np.intp), 1, moved)[:, 0]
            offset_square += float(moved @ moved)
    whitener = outer.whitener().T
    coordinates = whitener @ products[:-1, :-1]
    span = (coordinates @ inner.whitener()).T
    inside = np.square(span).sum(axis=1).min(initial=1.0)
    if inside < 1 - _OUTSIDE or np.square(whitener @ offset).sum() < (1 - _OUTSIDE) * offset_square:
        raise not_nested(small, large)
    shortfall = coordinates @ inner.residual_combination()
    return Placed(span, shortfall * (not inner.perfect))


def unlike(one: Fit, other: Fit, same_response: bool = False) -> BetahatError:
    (response, weights, *_), (other_response, other_weights, *_) = outcome(one), outcome(other)
    if response != other_response and not same_response:
        return BetahatError(
            f"The models have different responses, {response} and {other_response}, so their sums of squares "
            "cannot be compared. Give them the same response."
        )
    if same_response or (weights != other_weights and one.n == other.n):
        return BetahatError(
            f"The models have different weights, {weights or 'none'} and {other_weights or 'none'}, so their "
            "sums of squares cannot be compared. Give them the same weights."
        )
    gaps = [
        fit._model.observed.dropped_rows.missing + fit._model.observed.dropped_rows.undefined
        for fit in (one, other)
    ]
    advice = "Fit both on the same data."
    if causes := [name for name in gaps[0] | gaps[1] if gaps[0][name] != gaps[1][name]]:
        advice = f"Drop the rows where {listing(causes, 'or')} is missing, and fit both on the rest."
    return BetahatError(
        f"The models were fitted on different rows: {one._model.specification.line} on "
        f"{counted(one.n, 'row')}, and {other._model.specification.line} on "
        f"{'other ones' if one.n == other.n else f'{other.n:,}'}. {advice}"
    )
