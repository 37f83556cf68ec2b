"""The tests of the four assumptions, each with the size of its violation and a verdict in words."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from betahat.diagnostics.durbin_watson import Serial
from betahat.diagnostics.remedies import Remedy
from betahat.diagnostics.sums import Sums
from betahat.linalg.cholesky import factorise
from betahat.model import Fit

Status: TypeAlias = Literal["ok", "slight", "violated", "untested"]

TESTS = {
    "linearity": "RESET",
    "independence": "Durbin-Watson",
    "constant variance": "Breusch-Pagan",
    "normality": "Shapiro-Wilk",
}

# With enough rows every test rejects. Below these sizes a violation hardly changes what a fit says.
_MATTERS = {"linearity": 0.01, "independence": 0.1, "constant variance": 0.2, "normality": 0.5}
_ROUNDING = 1e-5  # the share of a column's length that may remain of it through rounding in the moments


@dataclass(frozen=True, slots=True)
class Assumption:
    name: str
    test: str
    statistic: float
    p_value: float
    size: float
    """The share of the RSS that a curve removes; the correlation of neighbouring residuals; the
    variance's coefficient of variation; or the larger of the skewness and half the excess kurtosis."""
    status: Status
    """`slight` is a rejection too small to matter."""
    verdict: str
    remedies: tuple[Remedy, ...] = ()


def untested(name: str, reason: str) -> Assumption:
    return Assumption(name, TESTS[name], math.nan, math.nan, math.nan, "untested", f"Not tested: {reason}.")


def _judged(
    name: str, numbers: tuple[float, float, float], alpha: float, ok: str, finding: str, harm: str
) -> Assumption:
    statistic, p_value, size = map(float, numbers)
    status: Status = "ok" if p_value >= alpha else "slight" if abs(size) < _MATTERS[name] else "violated"
    verdicts = {
        "ok": ok,
        "slight": f"Detectable, but too slight to matter much: {finding}.",
        "violated": f"{finding[0].upper()}{finding[1:]}. {harm}",
    }
    return Assumption(name, TESTS[name], statistic, p_value, size, status, verdicts[status])


def linearity(fit: Fit, sums: Sums, alpha: float) -> Assumption:
    """Ramsey's RESET: the F test of adding the square and the cube of the fitted values."""
    explained = fit._model.solution.whitener().T @ sums.curves
    gram = np.zeros((3, 3))
    gram[:2] = sums.curve_products
    gram[2] = *sums.curve_products[:, 2], sums.powers[1]
    floor = np.append(_ROUNDING * np.sqrt(gram.diagonal()[:2]), np.inf)
    gram[:2, :2] -= explained.T @ explained
    triangle, kept = factorise(gram, floor)
    if not (df := int(kept.sum())) or not fit.df_model:
        return untested("linearity", "the model leaves its fitted values no room to curve")
    if fit.df_resid <= df:
        return untested("linearity", "there are too few rows")
    share = min(np.square(triangle[kept, 2]).sum() / sums.powers[1], np.float64(1))
    statistic = share / (1 - share) * (fit.df_resid - df) / df
    return _judged(
        "linearity",
        (statistic, special.fdtrc(df, fit.df_resid - df, statistic), share),
        alpha,
        "No sign that the relationship curves.",
        f"the residuals follow a curve that accounts for {_percent(share)} of their variation",
        "Predictions are too high in some ranges and too low in others, which can upset the other tests too.",
    )


def independence(fit: Fit, sums: Sums, serial: Serial, alpha: float) -> Assumption:
    statistic, mean, p_value = serial.test(sums.powers[1])
    if fit.df_resid < 2 or math.isnan(p_value):
        return untested("independence", "there are too few rows")
    correlation = max(-1.0, min(1.0, (mean - statistic) / 2))
    harm = {
        "HAC": "The fit's Newey-West errors allow for this.",
        "cluster": "The fit's clustered errors allow for this within a cluster.",
    }.get(
        fit._model.covariance.estimator.name,
        f"Standard errors are likely too {'small' if correlation > 0 else 'large'}.",
    )
    order = "This presumes that the rows are in a meaningful order, such as time"
    return _judged(
        "independence",
        (statistic, p_value, correlation),
        alpha,
        f"No sign that neighbouring rows' errors are correlated. {order}.",
        f"neighbouring rows' residuals have a correlation of about {correlation:.2g}. {order}",
        harm,
    )


def constant_variance(fit: Fit, sums: Sums, alpha: float) -> Assumption:
    """Koenker's studentised Breusch-Pagan: n R² of the squared residuals on a constant and the columns."""
    solution, n, gram = fit._model.solution, fit.n, sums.variance.gram()
    used = solution.predictors_and_constant()
    triangle, kept = factorise(gram, np.where(used, _ROUNDING**1.5 * np.sqrt(gram.diagonal()), np.inf))
    df, mean = int(kept.sum()) - 1, sums.powers[1] / n
    of_mean = n * (mean - 1) ** 2
    explained, total = max(np.square(triangle[kept, -1]).sum() - of_mean, 0.0), gram[-1, -1] - of_mean
    if df < 1:
        return untested("constant variance", "there are no predictors for the variance to depend on")
    if fit.df_resid < 2:
        return untested("constant variance", "there are too few rows")
    statistic = n * explained / total if total > 1e-12 * n else 0.0
    # Each column explains some of the squares by chance alone.
    size = math.sqrt(max(explained - df * total / n, 0.0) / n) / mean
    harm = "Standard errors and prediction intervals are unreliable."
    if fit._model.covariance.robust:
        harm = "The fit's robust standard errors allow for this, but prediction intervals do not."
    return _judged(
        "constant variance",
        (statistic, special.chdtrc(df, statistic), size),
        alpha,
        "No sign that the errors' spread changes with the predictors.",
        f"the errors' variance changes with the predictors, typically by {_percent(size)} of its average",
        harm,
    )


def shape(n: int, sums: Sums) -> tuple[float, float]:
    """The residuals' skewness and excess kurtosis."""
    mean, second, third, fourth = sums.powers / n
    variance = second - mean**2
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    return float(skewness), float(kurtosis)


def normality(fit: Fit, sums: Sums, alpha: float) -> Assumption:
    """Shapiro-Wilk, whose p-value holds up to 5,000 rows. Beyond that Jarque-Bera's does."""
    skewness, kurtosis = shape(fit.n, sums)
    if fit.n < 3 or fit.df_resid < 2:
        return untested("normality", "there are too few rows")
    if not math.isfinite(skewness + kurtosis):
        return untested("normality", "the residuals are all the same")
    if sums.residuals:
        from scipy.stats import shapiro

        with warnings.catch_warnings(action="ignore"):
            statistic, p_value = shapiro(np.concatenate(sums.residuals))
    else:
        statistic = fit.n * (skewness**2 / 6 + kurtosis**2 / 24)
        p_value = special.chdtrc(2, statistic)
    if abs(skewness) >= abs(kurtosis) / 2:
        size, form = skewness, f"are skewed to the {'right' if skewness > 0 else 'left'}"
    else:
        size, form = kurtosis / 2, f"have {'heavier' if kurtosis > 0 else 'lighter'} tails than the normal"
    harm = "Prediction intervals are unreliable, and with so few rows p-values may be too."
    if fit.df_resid >= 100:
        harm = "Prediction intervals are unreliable, but with this many rows p-values mostly hold."
    found = _judged(
        "normality",
        (statistic, p_value, size),
        alpha,
        "No sign that the errors are not normal.",
        f"the residuals {form} (skewness {skewness:z.2f}, excess kurtosis {kurtosis:z.2f})",
        harm,
    )
    return found if sums.residuals else replace(found, test="Jarque-Bera")


def _percent(share: float) -> str:
    return (
        f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%" if share > 1e-5 else "under 0.001%"
    )
