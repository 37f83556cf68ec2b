"""What normal theory says of the F test and R², given the noncentrality λ = |true explained part|²/σ²."""

import math
from typing import Any

import numpy as np
from scipy import special

_CERTAIN = 1e9  # a noncentrality past which the series are slow or fail, and their limits are as good


def power(noncentrality: Any, df_model: int, df_resid: int, level: float) -> Any:
    """The chance that the F test rejects. A two-sided t test is the F test of one coefficient."""
    critical = special.fdtri(df_model, df_resid, level)
    missed = special.ncfdtr(df_model, df_resid, np.minimum(noncentrality, _CERTAIN), critical)
    # Far in the tail, the chance of a miss underflows to NaN.
    return 1 - np.where(np.isnan(missed) & (noncentrality > critical * df_model), 0.0, missed)


def mean_f(noncentrality: float, df_model: int, df_resid: int) -> float:
    return (1 + noncentrality / df_model) * df_resid / (df_resid - 2) if df_resid > 2 else math.inf


def mean_r2(noncentrality: float, df_model: int, df_resid: int) -> float:
    """Given J, which is Poisson with mean λ/2, 1 - R² is a beta variable with mean df_resid/(df + 2J)."""
    df, half = df_model + df_resid, noncentrality / 2
    if not 0 < noncentrality < _CERTAIN:
        return 1 - df_resid / (df + noncentrality)
    reach = 10 * math.sqrt(half) + 30
    j = np.arange(max(0, int(half - reach)), int(half + reach))
    chances = np.exp(j * math.log(half) - half - special.gammaln(j + 1))
    return 1 - float(np.average(df_resid / (df + 2 * j), weights=chances))
