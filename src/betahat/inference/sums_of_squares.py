"""Each term's sum of squares and F statistic, from the solution alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.inference.sum_coding import sum_coded
from betahat.linalg.collinearity import NEGLIGIBLE, dependencies
from betahat.model import Fit


class Effect(NamedTuple):
    df: int
    length: float
    """The root of the sum of squares."""
    statistic: float


def sequential(fit: Fit) -> Iterator[Effect]:
    """Type 1: each term after those before it. The statistics are classical."""
    effects, kept = fit._model.solution.effects(), ~fit._model.solution.aliased
    for span in fit._model.design.layout.spans:
        yield classical(fit, effects[span][kept[span]])


def classical(fit: Fit, effects: Floats) -> Effect:
    length = np.hypot.reduce(effects, initial=0.0)
    return Effect(len(effects), float(length), float(np.square(length / fit.rse) / np.float64(len(effects))))


def beyond(inner: Floats, outer: Floats) -> Floats:
    """Orthonormal rows that span what the orthonormal rows `outer` add to `inner`, which lie among them."""
    if not len(inner):
        return outer
    added: Floats = np.linalg.qr(outer @ inner.T, mode="complete").Q.T[len(inner) :] @ outer
    return added


def marginal(fit: Fit) -> Iterator[Effect]:
    """Type 2: each term after all those that do not contain it."""
    hypotheses, spans = _Hypotheses(fit, None), fit._model.design.layout.spans
    terms = [frozenset(term) for term in fit._model.design.terms.terms]
    interactions = [(term, span) for term, span in zip(terms, spans, strict=True) if len(term) > 1]
    for term, span in zip(terms, spans, strict=True):
        yield hypotheses.effect(
            span, [at for other, columns in interactions if term < other for at in columns]
        )


def partial(fit: Fit) -> Iterator[Effect]:
    """Type 3: each term after all the others, under sum-to-zero contrasts."""
    layout = fit._model.design.layout
    hypotheses = _Hypotheses(fit, sum_coded(layout, bool(fit._model.design.absorbed)))
    return (hypotheses.effect(span, []) for span in layout.spans)


class _Hypotheses:
    """Tests that coefficients are zero. Each is a set of directions among the fit's orthonormal effects."""

    def __init__(self, fit: Fit, recoding: Floats | None) -> None:
        solution = fit._model.solution
        self.fit, self.effects = fit, solution.effects()[~solution.aliased]
        self.loadings = np.nan_to_num(solution.estimates()[1], nan=0.0)
        self.null, self.norms = np.zeros((solution.p, 0)), np.ones(solution.p)
        if solution.rank < solution.p:
            self.null, self.norms = dependencies(solution)
        if recoding is not None:
            self.loadings = recoding @ self.loadings
            self.null = (recoding * self.norms[:, None] / self.norms) @ self.null

    def effect(self, columns: range, given: list[int]) -> Effect:
        """What `columns` add to the model that has neither them nor the `given` columns."""
        before, after = self._directions(given), self._directions([*given, *columns])
        df = len(after) - len(before)
        effect = classical(self.fit, beyond(before, after) @ self.effects)
        if not self.fit._model.covariance.robust or not df:
            return effect
        # The difference of two Wald statistics, which is what the sum of squares is in the classical case.
        return effect._replace(statistic=float(np.maximum(self._wald(after) - self._wald(before), 0.0)) / df)

    def _directions(self, columns: list[int]) -> Floats:
        """Orthonormal rows that span the estimable combinations of these coefficients."""
        loadings, null = self.loadings[columns], self.null[columns]
        if null.any():
            combinations, sizes, _ = np.linalg.svd(null)
            estimable = combinations.T[np.count_nonzero(sizes > NEGLIGIBLE) :]
            loadings = estimable @ (loadings * self.norms[columns, None])
        return np.linalg.qr(loadings.T).Q.T if len(loadings) else loadings

    def _wald(self, directions: Floats) -> float:
        return (
            len(directions) * self.fit._model.covariance.wald(directions @ self.effects, directions)
            if len(directions)
            else 0.0
        )
