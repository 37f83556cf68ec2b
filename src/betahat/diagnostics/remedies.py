"""What to do about a violated assumption, as calls that can be pasted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat import formula
from betahat.diagnostics.assumption import Assumption, Remedy
from betahat.diagnostics.breusch_pagan import HC3, HIGH_LEVERAGE
from betahat.diagnostics.residual_sums import ResidualSums
from betahat.diagnostics.suggestions import Suggestions
from betahat.model.fitted_model import FittedModel


def remedy(model: FittedModel, advice: str, **changes: Any) -> Remedy:
    """The model with these changes to its specification."""
    wanted, source = replace(model.specification, **changes), model.source
    return Remedy(
        advice, wanted.line, wanted.options(), wanted.call(source), wanted.command(source), source.path
    )


class Remedies:
    """For the shape and spread of the residuals. Those for their correlation are in `independence`."""

    def __init__(self, model: FittedModel, sums: ResidualSums) -> None:
        self._model, self._influence, self._terms = model, sums.influence, model.design.terms
        response = self._terms.response
        plain = response.kind == "name" and response.value not in model.design.times
        # Through the origin, a model of the log would claim that the response is 1 there.
        self._transformable = (
            sums.least_response > 0 and plain and not self._terms.offsets and model.solution.spans_constant
        )

    def added_to(self, found: Assumption) -> Assumption:
        offers = {"linearity": self._curve, "constant variance": self._spread, "normality": self._skewness}
        if found.status != "violated" or found.name not in offers:
            return found
        return replace(found, remedies=tuple(offers[found.name]()))

    @cached_property
    def _suggestions(self) -> Suggestions:
        return Suggestions(self._model)

    def _curve(self) -> Iterator[Remedy]:
        response = self._terms.response.text
        if not self._model.solution.spans_constant:
            right = " + ".join([*self._terms.labels, *(node.text for node in self._terms.offsets)])
            yield remedy(self._model, "Add an intercept", formula=f"{response} ~ {right}")
        if term := self._suggestions.term():
            yield remedy(self._model, f"Add {term}", formula=f"{response} ~ {self._right_side()} + {term}")
        if self._transformable and self._suggestions.lessens("curve", np.log):
            yield self._transformed("log", "log({})")
        elif self._transformable and not term and self._suggestions.lessens("curve", np.square):
            yield self._transformed("square", "I({}^2)")

    def _spread(self) -> Iterator[Remedy]:
        estimator, high = self._model.covariance.estimator, self._influence.leverage > HIGH_LEVERAGE
        if not estimator.robust or (
            high and estimator != HC3 and not (estimator.serial or estimator.clusters)
        ):
            advice = "Use HC3 standard errors, which do not assume equal variance"
            advice += ", though at this leverage they too can be a little small" * high
            advice += " (an estimate that rests on a row of leverage 1 gets none)" * bool(
                self._influence.exact
            )
            yield remedy(self._model, advice, vcov=HC3.name)
        if self._model.design.model_terms.weights is None and (weights := self._suggestions.weights()):
            yield remedy(self._model, "Give the noisier rows less weight, and check again", weights=weights)
        if self._transformable and self._suggestions.lessens("spread", np.log):
            yield self._transformed("log", "log({})")

    def _skewness(self) -> Iterator[Remedy]:
        if self._transformable and self._suggestions.lessens("skewness", np.log):
            yield self._transformed("log", "log({})")

    def _transformed(self, name: str, form: str) -> Remedy:
        text = f"{form.format(self._terms.response.text)} ~ {self._right_side()}"
        return remedy(self._model, f"Model the {name} of the response", formula=text)

    def _right_side(self) -> str:
        parsed = formula.parse(self._model.specification.formula)
        written = self._terms.written_out()[len(f"{self._terms.response.text} ~ ") :]
        return parsed.predictors.text if formula.has_dot(parsed) else written
