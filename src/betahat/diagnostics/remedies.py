"""What to do about a violated assumption, as calls that can be pasted. Each says what it mends."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from betahat.diagnostics.absorbed import cluster_column, has_many_effects
from betahat.diagnostics.assumption import Assumption, Remedy
from betahat.diagnostics.boxcox import TRANSFORMS, BoxCox, best_power, why_not_transformable
from betahat.diagnostics.boxcox_likelihood import NoMaximum
from betahat.diagnostics.breusch_pagan import HC3, HIGH_LEVERAGE, constant_variance
from betahat.diagnostics.changed_formula import with_intercept, with_term
from betahat.diagnostics.influential_rows import is_exact
from betahat.diagnostics.normality import is_skewed, normality
from betahat.diagnostics.reset import linearity
from betahat.diagnostics.residual_sums import ResidualSums, residual_sums
from betahat.diagnostics.suggestions import Suggestions
from betahat.errors import BetahatError
from betahat.model.fitted_model import FittedModel
from betahat.model.fitting import fit_specification

_LESSENED = 0.75  # the most that a transform worth offering leaves of a fault
_HELPED = 0.9  # the same for a term, which may be one of several that are needed
_TESTS = {"linearity": linearity, "constant variance": constant_variance, "normality": normality}


def remedy(model: FittedModel, advice: str, **changes: Any) -> Remedy:
    """The model with these changes to its specification."""
    wanted, source = replace(model.specification, **changes), model.source
    return Remedy(
        advice, wanted.line, wanted.options(), wanted.call(source), wanted.command(source), source.path
    )


class Remedies:
    """For the shape and spread of the residuals. Those for their correlation are in `independence`."""

    def __init__(self, model: FittedModel, sums: ResidualSums, binary: bool) -> None:
        """`binary` says that the response has two values, whose variance follows no power of a predictor."""
        self._model, self._sums, self._binary = model, sums, binary
        self._tried: dict[str, Callable[[str], float]] = {}

    def added_to(self, found: Assumption) -> Assumption:
        offers = {"linearity": self._curve, "constant variance": self._spread, "normality": self._shape}
        if found.status != "violated" or found.name not in offers:
            return found
        return replace(found, remedies=tuple(offers[found.name](found)))

    @cached_property
    def _suggestions(self) -> Suggestions:
        return Suggestions(self._model)

    @cached_property
    def _boxcox(self) -> BoxCox | None:
        model, response = self._model, self._model.design.terms.response
        plain = response.kind == "name" and response.value not in model.design.times
        if not plain or self._sums.least_response <= 0 or why_not_transformable(model):
            return None
        try:
            return best_power(model, 0.95)
        except NoMaximum:
            return None

    def _curve(self, found: Assumption) -> Iterator[Remedy]:
        model = self._model
        if not model.solution.spans_constant:
            advice = "Add an intercept, so that the fit need not pass through the origin"
            yield remedy(model, advice, formula=with_intercept(model))
        if (term := self._suggestions.term()) and self._lessens(with_term(model, term), found, _HELPED):
            yield remedy(model, f"Add {term}, to follow the curve", formula=with_term(model, term))
        yield from self._transformed(found, "straighten the curve")

    def _spread(self, found: Assumption) -> Iterator[Remedy]:
        model, influence = self._model, self._sums.influence
        estimator, high = model.covariance.estimator, influence.leverage > HIGH_LEVERAGE
        if has_many_effects(model.solution):  # HC errors stay biased if each level has few rows
            if not estimator.clusters and (column := cluster_column(model)):
                advice = f"Cluster by {column}, to mend the standard errors but not the prediction intervals"
                yield remedy(model, advice, vcov="classical", lags=None, cluster=column)
        elif not estimator.robust or (
            high and estimator != HC3 and not (estimator.serial or estimator.clusters)
        ):
            advice = "Use HC3, to mend the standard errors but not the prediction intervals"
            advice += "; at this leverage they can still be a little small" * high
            advice += " (an estimate that rests on a row of leverage 1 gets none)" * bool(influence.exact)
            yield remedy(model, advice, vcov=HC3.name)
        weighable = model.design.model_terms.weights is None and not self._binary
        if weighable and (weights := self._suggestions.weights()):
            advice = "Give the noisier rows less weight, to mend standard errors and prediction intervals"
            yield remedy(model, advice, weights=weights)
        yield from self._transformed(found, "even out the spread")

    def _shape(self, found: Assumption) -> Iterator[Remedy]:
        skewed = is_skewed(self._model, self._sums)
        return self._transformed(
            found, "lessen the skew" if skewed else "bring the tails nearer the normal's"
        )

    def _transformed(self, found: Assumption, aim: str) -> Iterator[Remedy]:
        """Box-Cox weighs all the faults together, so its power is offered only for one that it lessens."""
        best = self._boxcox
        if best and best.formula and best.rounded not in (None, 1) and self._lessens(best.formula, found):
            advice = f"Model the {TRANSFORMS[best.rounded or 0].name} of the response, to {aim}"
            yield remedy(self._model, f"{advice} (Box-Cox power {best.power:z.2f})", formula=best.formula)

    def _lessens(self, formula: str, found: Assumption, share: float = _LESSENED) -> bool:
        """Whether the fit of this formula has no more than this share of a fault."""
        if formula not in self._tried:
            self._tried[formula] = _sizes(self._model, formula)
        return abs(self._tried[formula](found.name)) <= share * abs(found.size)


def _sizes(original: FittedModel, formula: str) -> Callable[[str], float]:
    """The size of each fault in the fit of another formula."""
    plain = replace(original.specification, formula=formula, vcov="classical", cluster=None, lags=None)
    try:
        model = fit_specification(plain, original.source)._model
        if is_exact(model):
            return lambda name: 0.0
        sums = residual_sums(model, None, sizes_only=True)[0]
    except BetahatError:  # as when a power overflows
        return lambda name: math.nan
    return lambda name: _TESTS[name](model, sums, 0.0).size
