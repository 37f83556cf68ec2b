"""What a comparison says of each model: its coefficients, how it was fitted, and its statistics."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from betahat.arrays import Floats
from betahat.errors import listing
from betahat.inference.comparability import Model, response
from betahat.inference.fixed_effects import crossed_variables
from betahat.model import Fit
from betahat.model.penalized_fit import PenalizedFit

INFERENCE = ("std_error", "statistic", "p_value", "conf_low", "conf_high")
STATISTICS = {
    "n": "N",
    "r2": "R-squared",
    "adj_r2": "Adj. R-squared",
    "within_r2": "Within R-squared",
    "rse": "Residual SE",
    "aic": "AIC",
    "bic": "BIC",
    "penalty": "Penalty",
    "components": "Components",
    "cv_mse": "CV MSE",
}
ALWAYS = ("n", "r2", "adj_r2", "rse", "aic", "bic")  # the columns of every `glance`
_RESPONSE, _METHOD, _ERRORS = "Response", "Method", "Std. errors"


def coefficient_columns(fit: Model, level: float) -> Mapping[str, Floats]:
    if isinstance(fit, Fit):
        return fit._model.coefficient_table(level)
    return {
        "estimate": np.array([*fit.coef.values()]),
        **dict.fromkeys(INFERENCE, np.full(len(fit.coef), np.nan)),
    }


def has_statistic(fit: Model, statistic: str) -> bool:
    if isinstance(fit, Fit):
        return statistic in ALWAYS or (statistic == "within_r2" and bool(fit._model.design.absorbed))
    return statistic in ("n", "r2", fit._model.method.parameter) or (
        statistic == "cv_mse" and not math.isnan(fit.cv_mse)
    )


def model_statistics(fits: Sequence[Model]) -> dict[str, list[float]]:
    """Those that any of the models has."""
    return {
        name: [getattr(fit, name) if has_statistic(fit, name) else math.nan for fit in fits]
        for name in STATISTICS
        if any(has_statistic(fit, name) for fit in fits)
    }


def absorbed_factors(fits: Sequence[Model]) -> dict[frozenset[str], list[str]]:
    """The ways in which the models write each absorbed factor."""
    found: dict[frozenset[str], list[str]] = {}
    for fit in fits:
        for factor in fit._model.design.absorbed:
            found.setdefault(crossed_variables(factor.variables), []).append(factor.label)
    return found


def settings(fits: Sequence[Model], labels: Mapping[str, str]) -> dict[str, list[str]]:
    """The rows that say in words how each model was fitted."""
    rows = {}
    responses = list(map(response, fits))
    if len(set(responses)) > 1 or not labels.keys().isdisjoint([_RESPONSE, *responses]):
        rows[_RESPONSE] = [labels.get(name, name) for name in responses]
    if any(isinstance(fit, PenalizedFit) for fit in fits):
        rows[_METHOD] = ["Least squares" if isinstance(fit, Fit) else fit.method for fit in fits]
    if any(isinstance(fit, Fit) for fit in fits):
        rows[_ERRORS] = [_errors(fit, labels) if isinstance(fit, Fit) else "" for fit in fits]
    return rows


def _errors(fit: Fit, labels: Mapping[str, str]) -> str:
    estimator = fit._model.covariance.estimator
    clusters = [labels.get(name, name) for name in estimator.clusters]
    return f"by {listing(clusters)}" if clusters else estimator.name


def described(fit: Model) -> str:
    weights, chosen = fit._model.design.model_terms.weights, fit._model.specification.options()
    errors = fit._model.covariance.description if isinstance(fit, Fit) else None
    return (
        fit._model.specification.line
        + (f"; weights {weights.text}" if weights else "")
        + (f"; subset {chosen['subset']}" if "subset" in chosen else "")
        + "".join(f"; {coding} contrasts for {name}" for name, coding in chosen.get("contrasts", {}).items())
        + (f"; errors {errors}" if errors else "")
    )


def row_names(fits: Sequence[Model]) -> list[str]:
    """Those below the coefficients."""
    absorbed = (name for spellings in absorbed_factors(fits).values() for name in spellings)
    return [_RESPONSE, *settings(fits, {}), *absorbed, *map(STATISTICS.__getitem__, model_statistics(fits))]
