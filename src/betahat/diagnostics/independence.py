"""Independent errors: what a Durbin-Watson result means, which depends on what orders the rows."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from betahat.diagnostics.absorbed import cluster_column
from betahat.diagnostics.assumption import Assumption, judged, status_of, untested
from betahat.diagnostics.durbin_watson import MOST_LEVELS, DurbinWatson
from betahat.diagnostics.remedies import remedy
from betahat.diagnostics.row_order import RowOrder
from betahat.errors import listing, option
from betahat.model.fitted_model import FittedModel
from betahat.model.sandwich import NeweyWest

_NAME = "independence"
_MOST_TIED = 0.25  # the share of neighbours that may tie before the table's order decides the test
_ADEQUATE = 0.88  # the coverage of 95% intervals from which Newey-West errors are worth offering
_STRONGEST = 0.99


def independence(
    model: FittedModel, durbin_watson: DurbinWatson | None, order: RowOrder | None, alpha: float
) -> Assumption:
    if durbin_watson is None:
        found = untested(
            _NAME,
            "absorbed effects themselves correlate the residuals, and the test can allow for only "
            f"{MOST_LEVELS:,} levels",
        )
        return replace(found, verdict=f"{found.verdict} {_on_groups(model)}")
    statistic, mean, p_value = durbin_watson.test()
    if model.solution.df_resid < 2 or math.isnan(p_value):
        return untested(_NAME, "there are too few rows")
    # The residuals' own correlation is about 1 - d/2, but fitting pulls that below the errors'.
    correlation = max(-1.0, min(1.0, (mean - statistic) / 2))
    numbers, status = (statistic, p_value, correlation), status_of(_NAME, p_value, correlation, alpha)
    neighbours = f"neighbours in {f'the order of {order.column}' if order else 'the table'}"
    finding = f"the errors of {neighbours} have a bias-adjusted correlation of about {correlation:.2g}"
    ok = f"No sign that the errors of {neighbours} are correlated."

    if order and order.ties > _MOST_TIED * (model.solution.n - 1):
        meaning = (
            f"But {order.ties:,} of the {model.solution.n:,} rows tie with the one before, and ties keep the "
            f"table's order, so this says little about change along {order.column}. {_on_groups(model)}"
        )
        return judged(_NAME, numbers, "unclear", ok, finding, meaning)
    if not order and not model.covariance.estimator.serial:
        naming = f"If a column such as time orders the rows, name it with {option('order', 'COLUMN')}."
        ok += f" Related rows that lie apart would not show. {naming}"
        causes = (
            "Sorting by the response causes it, and does no harm. In rows sorted by a predictor or listed by "
            "group, it points to a curve or a group that the model leaves out."
            if correlation > 0
            else "In rows that alternate between kinds, it points to a difference that the model leaves out."
        )
        meaning = f"What that means depends on how the rows came to be in this order. {causes}"
        meaning += f" {_on_groups(model)} {naming}"
        # Within large groups even a small correlation matters, so none is called slight.
        return judged(_NAME, numbers, "ok" if status == "ok" else "unclear", ok, finding, meaning)
    found = judged(_NAME, numbers, status, ok, finding, _harm(model, order, correlation))
    return _with_remedy(found, model, order) if status == "violated" else found


def coverage(correlation: float, n: int, lags: int) -> float:
    """Roughly how often a 95% Newey-West interval holds the slope of a trend, if each error has this
    correlation with the last, as in an AR(1). With no lags it is the classical interval.

    Bartlett's weights take in only part of the long-run variance (1 + ρ)/(1 - ρ); fitting the trend takes
    more of it out of the residuals; and what is left is noisy, as if on 1.5 n/(lags + 1) degrees of freedom.
    """
    rho, apart = float(np.clip(correlation, -_STRONGEST, _STRONGEST)), np.arange(1, lags + 1)
    taken_in = 1 + 2 * ((1 - apart / (lags + 1)) * rho**apart).sum()
    share = taken_in * (1 - rho) / (1 + rho) * (1 - (lags + 1) / n) ** 2
    return float(2 * special.stdtr(1.5 * n / (lags + 1), 1.96 * math.sqrt(share)) - 1)


def _on_groups(model: FittedModel) -> str:
    if clusters := model.covariance.estimator.clusters:
        within = listing(clusters)
        return f"The fit's clustered errors are meant for correlation within {within}, and for no other."
    if column := cluster_column(model):
        return f"To allow for any correlation within {column}, fit with {option('cluster', column)}."
    return f"If the rows are a sample of groups, such as schools, fit with {option('cluster', 'COLUMN')}."


def _harm(model: FittedModel, order: RowOrder | None, correlation: float) -> str:
    estimator, n = model.covariance.estimator, model.solution.n
    if estimator.clusters:
        return _on_groups(model)
    lags, errors = 0, "the fit's standard errors"
    if isinstance(estimator, NeweyWest) and not (order and order.ranks is not None):
        lags, errors = estimator.lags_for(n), "the fit's Newey-West errors"
    return (
        f"With {errors}, a 95% interval for a predictor that changes slowly in this order holds the truth in "
        f"{_roughly(coverage(correlation, n, lags))} of samples."
    )


def _with_remedy(found: Assumption, model: FittedModel, order: RowOrder | None) -> Assumption:
    estimator, n = model.covariance.estimator, model.solution.n
    if estimator.clusters:
        return found
    # Andrews (1991): the lags that estimate the long-run variance of an AR(1) with the least squared error.
    rho, usual = min(abs(found.size), _STRONGEST), NeweyWest(None).lags_for(n)
    lags = max(min(int(1.1447 * (4 * rho**2 / (1 - rho**2) ** 2 * n) ** (1 / 3)), n // 4), usual)
    best, unsorted = coverage(found.size, n, lags), order is not None and order.ranks is not None
    now = 0.0
    if isinstance(estimator, NeweyWest) and not unsorted:
        now = coverage(found.size, n, estimator.lags_for(n))
    if now >= _ADEQUATE and best < now + 0.03:
        return found
    if best < _ADEQUATE:
        advice = (
            "No choice of lags lets Newey-West errors make up for this correlation in so few rows. Model the "
            "changes from one row to the next, or add the last row's response as a predictor."
        )
    elif order and unsorted:
        advice = (
            f"Newey-West errors use the rows' order in the table, so sort it by {order.column} first, and "
            f"then fit with {option('vcov', 'HAC')} and {option('lags', lags)}."
        )
    else:
        advice = f"Use Newey-West errors with {lags:,} lags, so that 95% intervals hold the truth in "
        advice += f"{_roughly(best)} of samples"
        return replace(found, remedies=(remedy(model, advice, vcov="HAC", lags=lags),))
    return replace(found, verdict=f"{found.verdict} {advice}")


def _roughly(share: float) -> str:
    return "over 97%" if share > 0.975 else f"roughly {max(5 * round(20 * share), 5)}%"
