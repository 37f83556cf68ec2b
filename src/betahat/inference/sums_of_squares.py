"""Each term's sum of squares and F statistic, from the solution alone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.inference.sum_coding import sum_coded
from betahat.linalg.collinearity import NEGLIGIBLE, dependencies
from betahat.model.fitted_model import FittedModel


class SumOfSquares(NamedTuple):
    df: int
    length: float
    """The root of the sum of squares."""
    statistic: float


def sequential(model: FittedModel) -> Iterator[SumOfSquares]:
    """Type 1: each term after those before it. The statistics are classical."""
    effects, kept = model.solution.effects(), ~model.solution.aliased
    for span in model.design.layout.spans:
        yield classical(model, effects[span][kept[span]])


def classical(model: FittedModel, effects: Floats) -> SumOfSquares:
    length = np.hypot.reduce(effects, initial=0.0)
    statistic = np.square(length / model.classical_statistics.rse) / np.float64(len(effects))
    return SumOfSquares(len(effects), float(length), float(statistic))


def beyond(inner: Floats, outer: Floats) -> Floats:
    """Orthonormal rows that span what the orthonormal rows `outer` add to `inner`, which lie among them."""
    if not len(inner):
        return outer
    added: Floats = np.linalg.qr(outer @ inner.T, mode="complete").Q.T[len(inner) :] @ outer
    return added


def marginal(model: FittedModel) -> Iterator[SumOfSquares]:
    """Type 2: each term after all those that do not contain it."""
    hypotheses, spans = _Hypotheses(model, None), model.design.layout.spans
    terms = [frozenset(term) for term in model.design.terms.terms]
    interactions = [(term, span) for term, span in zip(terms, spans, strict=True) if len(term) > 1]
    for term, span in zip(terms, spans, strict=True):
        yield hypotheses.effect(
            span, [at for other, columns in interactions if term < other for at in columns]
        )


def partial(model: FittedModel) -> Iterator[SumOfSquares]:
    """Type 3: each term after all the others, under sum-to-zero contrasts."""
    layout = model.design.layout
    hypotheses = _Hypotheses(model, sum_coded(layout, bool(model.design.absorbed)))
    return (hypotheses.effect(span, []) for span in layout.spans)


class _Hypotheses:
    """Tests that coefficients are zero. Each is a set of directions among the fit's orthonormal effects."""

    def __init__(self, model: FittedModel, recoding: Floats | None) -> None:
        solution = model.solution
        self.model, self.effects = model, solution.effects()[~solution.aliased]
        self.loadings = np.where(solution.aliased[:, None], 0.0, solution.estimates()[1])
        self.null, self.norms = np.zeros((solution.p, 0)), np.ones(solution.p)
        if solution.rank < solution.p:
            self.null, self.norms = dependencies(solution)
        if recoding is not None:
            self.loadings = recoding @ self.loadings
            self.null = (recoding * self.norms[:, None] / self.norms) @ self.null

    def effect(self, columns: range, given: list[int]) -> SumOfSquares:
        """What `columns` add to the model that has neither them nor the `given` columns."""
        after = self._directions([*given, *columns])
        before = self._directions(given) if given else after[:0]
        df = len(after) - len(before)
        effect = classical(self.model, beyond(before, after) @ self.effects)
        if not self.model.covariance.robust or not df:
            return effect
        # The difference of two Wald statistics, which is what the sum of squares is in the classical case.
        return effect._replace(statistic=float(np.maximum(self._wald(after) - self._wald(before), 0.0)) / df)

    def _directions(self, columns: list[int]) -> Floats:
        """Orthonormal rows that span the estimable combinations of these coefficients."""
        loadings, null = self.loadings[columns], self.null[columns]
        if null.size and null.any():
            combinations, sizes, _ = np.linalg.svd(null)
            estimable = combinations.T[np.count_nonzero(sizes > NEGLIGIBLE) :]
            loadings = estimable @ (loadings * self.norms[columns, None])
        if len(loadings) > 1:
            return np.linalg.qr(loadings.T).Q.T
        return np.divide(loadings, math.hypot(*loadings.ravel().tolist()))

    def _wald(self, directions: Floats) -> float:
        return (
            len(directions) * self.model.covariance.wald(directions @ self.effects, directions)
            if len(directions)
            else 0.0
        )
