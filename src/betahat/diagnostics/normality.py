"""Normal errors: by Shapiro-Wilk, whose p-value holds up to 5,000 rows, and beyond by Jarque-Bera."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from betahat.diagnostics.absorbed import NO_LEVERAGE, has_many_effects
from betahat.diagnostics.assumption import Assumption, judged, rough_percent, status_of, untested
from betahat.diagnostics.residual_sums import TAIL, ResidualSums
from betahat.diagnostics.shapiro_wilk import shapiro_wilk
from betahat.model.fitted_model import FittedModel

_NAME = "normality"
_MOST_MIRRORED = 0.15  # the share by which correlated residuals may inflate the variance of the kurtosis


def normality(model: FittedModel, sums: ResidualSums, alpha: float) -> Assumption:
    n = model.solution.n
    skewness, kurtosis = _skewness_and_kurtosis(n, sums)
    if n < 3 or model.solution.df_resid < 2:
        return untested(_NAME, "there are too few rows")
    if has_many_effects(model.solution) and not model.solution.has_leverage:
        return untested(_NAME, NO_LEVERAGE)
    if sums.mirrored > _MOST_MIRRORED * n:
        return untested(
            _NAME, "many absorbed effects rest on so few rows that their residuals mirror each other"
        )
    if not math.isfinite(skewness + kurtosis):
        return untested(_NAME, "the residuals are all the same")
    if sums.residuals:
        statistic, p_value = shapiro_wilk(np.concatenate(sums.residuals))
    else:
        statistic = n * (skewness**2 / 6 + kurtosis**2 / 24)
        p_value = special.chdtrc(2, statistic)
    size = max(skewness, kurtosis / 2, key=abs)
    if is_skewed(model, sums):
        form = f"are skewed to the {'right' if skewness > 0 else 'left'}"
    else:
        form = f"have {'heavier' if kurtosis > 0 else 'lighter'} tails than the normal"
    below, above = (rough_percent(count / n) for count in sums.tails)
    found = judged(
        _NAME,
        (statistic, p_value, size),
        status_of(_NAME, p_value, size, alpha),
        "No sign that the errors are not normal.",
        f"the residuals {form} (skewness {skewness:z.2f}, excess kurtosis {kurtosis:z.2f})",
        "Prediction intervals rest on normality however many rows there are: they expect 2.5% of rows "
        f"beyond {TAIL} standard deviations on each side, and here {below} lie below and {above} above. The "
        "coefficients' intervals and p-values suffer much less, unless one rests on a few rows.",
    )
    return found if sums.residuals else replace(found, test="Jarque-Bera")


def is_skewed(model: FittedModel, sums: ResidualSums) -> bool:
    """Whether the residuals depart from the normal more by their skew than by their tails."""
    skewness, kurtosis = _skewness_and_kurtosis(model.solution.n, sums)
    # Skew brings kurtosis with it: 1.5 times its square in a gamma, and up to about 3 times in a lognormal.
    return abs(skewness) >= abs(kurtosis) / 2 or 0 < kurtosis < 4 * skewness**2


def _skewness_and_kurtosis(n: int, sums: ResidualSums) -> tuple[float, float]:
    mean, second, third, fourth = sums.powers / n
    variance = second - mean**2
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    return float(skewness), float(kurtosis)
