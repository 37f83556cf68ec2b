"""Linearity, by Ramsey's RESET: the F test of adding the square and the cube of the fitted values."""

import numpy as np
from scipy import special

from betahat.diagnostics.absorbed import explained_by_effects
from betahat.diagnostics.assumption import Assumption, judged, rough_percent, status_of, untested
from betahat.diagnostics.residual_sums import ResidualSums
from betahat.linalg.cholesky import factorise
from betahat.model.fitted_model import FittedModel

_NAME = "linearity"
_ROUNDING = 1e-5  # the share of a column's length that may remain of it through rounding in the moments


def linearity(model: FittedModel, sums: ResidualSums, alpha: float, other_doubts: bool = False) -> Assumption:
    """`other_doubts` says that the errors may be unequal or correlated, which upsets the F test."""
    df_resid, explained = model.solution.df_resid, model.solution.whitener().T @ sums.curves
    gram = np.zeros((3, 3))
    gram[:2] = sums.curve_products
    gram[2] = *sums.curve_products[:, 2], df_resid
    floor = np.append(_ROUNDING * np.sqrt(gram.diagonal()[:2]), np.inf)
    gram[:2, :2] -= explained.T @ explained
    if sums.by_level:
        squares = np.append(sums.curve_products.diagonal(), model.solution.n)
        gram[:2, :2] -= explained_by_effects(model.solution, sums.by_level, squares)[:2, :2]
    triangle, kept = factorise(gram, floor)
    if not (df := int(kept.sum())) or not (model.classical_statistics.df_model or sums.by_level):
        return untested(_NAME, "the model leaves its fitted values no room to curve")
    if df_resid <= df:
        return untested(_NAME, "there are too few rows")
    share = min(np.square(triangle[kept, 2]).sum() / df_resid, np.float64(1))
    statistic = share / (1 - share) * (df_resid - df) / df
    p_value = special.fdtrc(df, df_resid - df, statistic)
    harm = "If the curve is real, predictions are too high in some ranges and too low in others"
    harm += ", and the other tests can be upset too."
    if other_doubts:
        harm += " But unequal or correlated errors can also set off this test, so look at the residuals."
    return judged(
        _NAME,
        (statistic, p_value, share),
        status_of(_NAME, p_value, share, alpha),
        "No sign that the residuals curve against the fitted values.",
        f"the residuals follow a curve that accounts for {rough_percent(share)} of their variation",
        harm,
    )
