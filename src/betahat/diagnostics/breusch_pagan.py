"""Constant variance, by Koenker's studentised Breusch-Pagan test: n R² of the squared residuals on a constant
and the model's columns.

K absorbed effects count among those if they are few. Many are left out, and the statistic is (n - K) R²,
since they correlate the squares, which multiplies its mean by up to n/(n - K).
"""

import math

import numpy as np
from scipy import special

from betahat.diagnostics.absorbed import NO_LEVERAGE, explained_by_effects, has_many_effects
from betahat.diagnostics.assumption import Assumption, judged, rough_percent, status_of, untested
from betahat.diagnostics.residual_sums import ResidualSums, leaves_out_effects
from betahat.linalg.cholesky import factorise
from betahat.model.covariance import Covariance
from betahat.model.fitted_model import FittedModel
from betahat.model.notes import FEW_CLUSTERS
from betahat.model.sandwich import Heteroskedastic

HC3 = Heteroskedastic(3)
HIGH_LEVERAGE = 0.1
"""Past this, robust 95% intervals can cover 90% or less."""

_NAME = "constant variance"
_ROUNDING = 3e-8  # the share of a column's length that may remain of it through rounding in the moments
_DISTORTED = 1.15  # a 95% interval that is this many times too narrow covers 91%


def constant_variance(model: FittedModel, sums: ResidualSums, alpha: float) -> Assumption:
    solution, n, gram = model.solution, model.solution.n, sums.variance.gram()
    many, alone = has_many_effects(solution), leaves_out_effects(model)
    if many and not solution.has_leverage:
        return untested(_NAME, NO_LEVERAGE)
    used = solution.predictors_and_constant()
    triangle, kept = factorise(gram, np.where(used, _ROUNDING * np.sqrt(gram.diagonal()), np.inf))
    df = int(kept.sum()) - 1
    mean = 1 + gram[solution.p, -1] / n if alone else sums.powers[1] / n
    of_mean = n * (mean - 1) ** 2
    explained, total = max(np.square(triangle[kept, -1]).sum() - of_mean, 0.0), gram[-1, -1] - of_mean
    if sums.by_level and not alone:
        squares = np.append(sums.curve_products.diagonal(), gram[-1, -1])
        explained += explained_by_effects(solution, sums.by_level, squares)[2, 2] - of_mean
        df += solution.absorbed_rank - 1
    independent = n - solution.absorbed_rank * many
    if df < 1:
        return untested(_NAME, "there are no predictors for the variance to depend on")
    if solution.df_resid < 2:
        return untested(_NAME, "there are too few rows")
    statistic = independent * explained / total if total > 1e-12 * n else 0.0
    p_value = special.chdtrc(df, statistic)
    # Each column explains some of the squares by chance alone.
    size = math.sqrt(max(explained - df * total / independent, 0.0) / n) / mean
    status = status_of(_NAME, p_value, size, alpha)
    beyond = ", beyond what the weights allow for" * (model.design.model_terms.weights is not None)
    finding = f"the errors' variance changes with the predictors{beyond}"
    finding += f", typically by {rough_percent(size)} of its average"
    # A small group of noisy rows hardly shows in the size, yet it decides its own coefficient's error.
    if status == "slight" and solution.has_leverage and (ratio := _distortion(model)) > _DISTORTED:
        status = "violated"
        finding += f", and enough to put a classical standard error off by a factor of {ratio:.2g}"
    return judged(
        _NAME,
        (statistic, p_value, size),
        status,
        f"No sign that the errors' spread rises or falls with the predictors{beyond}.",
        finding,
        "Prediction intervals are too wide for some rows and too narrow for others. "
        f"{_on_errors(model, sums)}",
    )


def has_few_clusters(covariance: Covariance) -> bool:
    return bool(covariance.estimator.clusters) and covariance.df + 1 < FEW_CLUSTERS


def _on_errors(model: FittedModel, sums: ResidualSums) -> str:
    if not model.covariance.robust:
        return "Standard errors can be too small or too large."
    if has_few_clusters(model.covariance):
        return "The fit's clustered standard errors would allow for this, but they have too few clusters."
    # Effects that lie within the clusters raise the leverage, but do those errors no harm.
    within = model.design.absorbed and model.covariance.estimator.clusters
    if (leverage := sums.influence.leverage) > HIGH_LEVERAGE and not within:
        return (
            "The fit's robust standard errors may still be too small, since some rows have a high leverage "
            f"(up to {leverage:.2f})."
        )
    return "The fit's robust standard errors allow for this."


def _distortion(model: FittedModel) -> float:
    """The largest ratio, either way, of a coefficient's robust and classical errors. It takes a pass."""
    solution = model.solution
    loadings = solution.estimates()[1]
    # Many effects give every row a high leverage, at which HC3 errors are too large.
    robust = (
        (Heteroskedastic(2) if has_many_effects(solution) else HC3)
        .estimate(model.scan, solution)
        .errors(loadings)
    )
    ratios = robust / Covariance.classical(solution).errors(loadings)
    return float(np.fmax.reduce(np.maximum(ratios, 1 / ratios), initial=1.0))
