"""The numbers that describe a fit and its coefficients, defined as in R.

Each function takes the numbers of one fit, or arrays of those of many.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from betahat.arrays import Floats
from betahat.model.distributions import t_critical, t_p_value


class Statistics(NamedTuple):
    n: Any
    df_model: Any
    df_resid: Any
    rss: Any
    tss: Any
    mse: Any
    rse: Any
    r2: Any
    adj_r2: Any
    f: Any
    f_p_value: Any
    loglik: Any
    aic: Any
    bic: Any

    def with_f(self, f: Any, df: Any) -> "Statistics":
        """With a robust covariance's Wald test in place of the classical F."""
        return self._replace(f=f, f_p_value=special.fdtrc(self.df_model, df, f))

    def plain(self) -> "Statistics":
        """Those of one fit, as Python's own numbers."""
        return Statistics(*(np.asarray(value).item() for value in self))


def fit_statistics(
    n: Any, rank: Any, centred: Any, residual: Any, explained: Any, log_weights: Any = 0.0
) -> Statistics:
    """`residual` and `explained` are the roots of the sums of squares, so that their ratios hold even where
    a sum would overflow. The latter is about the mean if the columns span a constant, as `centred` says."""
    df_model, df_resid = rank - centred, n - rank
    residual, explained = np.float64(residual), np.where(df_model, explained, 0.0)
    total, spare = np.hypot(explained, residual), np.where(df_resid, df_resid, np.nan)
    f = np.square(explained / residual) * spare / np.where(df_model, df_model, np.nan)
    adj_r2 = np.where(
        (df_model == 0) & (total > 0), 0.0, 1 - np.square(residual / total) * (n - centred) / spare
    )
    loglik = log_likelihood(n, residual, log_weights)
    return Statistics(
        n=n,
        df_model=df_model,
        df_resid=df_resid,
        rss=residual * residual,
        tss=total * total,
        mse=residual * residual / n,
        rse=residual / np.sqrt(spare),
        r2=np.square(explained / total),
        adj_r2=adj_r2,
        f=f,
        f_p_value=special.fdtrc(df_model, df_resid, f),
        loglik=loglik,
        aic=penalty("aic", n, rank) - 2 * loglik,
        bic=penalty("bic", n, rank) - 2 * loglik,
    )


def log_likelihood(n: Any, residual: Any, log_weights: Any = 0.0) -> Any:
    return (log_weights - n * (np.log(2 * math.pi / n) + 1)) / 2 - n * np.log(residual)


def penalty(criterion: str, n: Any, rank: Any) -> Any:
    """What "aic" or "bic" adds to -2 log L. The error variance counts as a parameter."""
    return (2.0 if criterion == "aic" else np.log(n)) * (rank + 1)


def confidence_interval(estimate: Floats, error: Floats, df: Any, level: float) -> tuple[Floats, Floats]:
    margin = t_critical(df, level) * error
    return estimate - margin, estimate + margin


def coefficient_table(estimate: Floats, error: Floats, df: Any, level: float) -> dict[str, Floats]:
    """The t tests and confidence intervals of any estimates."""
    statistic, (low, high) = estimate / error, confidence_interval(estimate, error, df, level)
    return {
        "estimate": estimate.copy(),
        "std_error": error.copy(),
        "statistic": statistic,
        "p_value": t_p_value(statistic, df),
        "conf_low": low,
        "conf_high": high,
    }
