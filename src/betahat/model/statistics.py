"""The numbers that describe a fit as a whole, defined as in R."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from betahat.linalg import Solution
from betahat.model.covariance import Covariance
from betahat.model.estimate import Observed


class Statistics(NamedTuple):
    n: int
    df_model: int
    df_resid: int
    rss: float
    tss: float
    mse: float
    rse: float
    r2: float
    adj_r2: float
    f: float
    f_p_value: float
    loglik: float
    aic: float
    bic: float


def statistics(solution: Solution, covariance: Covariance, observed: Observed) -> Statistics:
    n, rank, centred = solution.n, solution.rank, solution.spans_constant
    df_model, df_resid = rank - centred, n - rank
    undefined = observed.constant_response and (centred or not solution.explained_norm())
    # Lengths, not their squares, so that the ratios hold even where a sum of squares would overflow.
    residual = np.float64(0.0 if undefined else solution.residual_norm)
    explained = np.float64(0.0 if undefined or not df_model else solution.explained_norm())
    with np.errstate(all="ignore"):
        total, spare = np.hypot(explained, residual), df_resid or np.nan
        f = np.square(explained / residual) * spare / (df_model or np.nan)
        if covariance.root is not None and np.isfinite(f):
            f = _robust_f(solution, covariance)
        loglik = (observed.log_weights - n * (math.log(2 * math.pi / n) + 1)) / 2 - n * np.log(residual)
        return Statistics(
            n=n,
            df_model=df_model,
            df_resid=df_resid,
            rss=float(residual * residual),
            tss=float(total * total),
            mse=float(residual * residual / n),
            rse=float(residual / math.sqrt(spare)),
            r2=float(np.square(explained / total)),
            adj_r2=float(1 - np.square(residual / total) * (n - centred) / spare)
            if df_model or undefined
            else 0.0,
            f=float(f),
            f_p_value=float(special.fdtrc(df_model, covariance.df, f)),
            loglik=float(loglik),
            aic=float(2 * (rank + 1) - 2 * loglik),
            bic=float(math.log(n) * (rank + 1) - 2 * loglik),
        )


def _robust_f(solution: Solution, covariance: Covariance) -> float:
    """The Wald test that the fitted values have no direction but the constant's."""
    kept = solution.kept[: solution.p]
    directions = np.eye(solution.rank)[int(solution.intercept) :]
    if solution.spans_constant and not solution.intercept:
        constant = solution.r_factor().high[: solution.p][kept, solution.p]
        directions = np.linalg.qr(constant[:, None], mode="complete").Q.T[1:]
    if len(directions) > covariance.df and covariance.kind == "cluster":
        return math.nan
    return covariance.wald(directions @ solution.effects()[kept], directions)
