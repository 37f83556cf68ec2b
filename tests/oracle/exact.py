"""Least squares in rational arithmetic, on the very doubles that a fit is given."""

import math
from fractions import Fraction

import numpy as np


def exact_fit(columns, y, weights=None):
    """The coefficients, standard errors and RSS. A column holds floats, whole numbers or fractions."""
    whole = [_as_integers(column) for column in [*columns, y]]
    w, w_scale = _as_integers(np.ones(len(y)) if weights is None else weights)
    gram = [[Fraction(int((a * w).dot(b)), sa * sb * w_scale) for b, sb in whole] for a, sa in whole]
    p = len(columns)
    for k in range(p):  # sweep
        pivot, row = gram[k][k], gram[k]
        row[k] = Fraction(1)
        gram[k] = row = [value / pivot for value in row]
        for i, other in enumerate(gram):
            if i != k:
                factor, other[k] = other[k], 0
                gram[i] = [a - factor * b for a, b in zip(other, row, strict=True)]
    rss = gram[p][p]
    se = [math.sqrt(gram[k][k] * rss / (len(y) - p)) for k in range(p)]
    return np.array([float(gram[k][p]) for k in range(p)]), np.array(se), float(rss)


def _as_integers(column):
    ratios = [value.as_integer_ratio() for value in np.asarray(column).tolist()]
    scale = math.lcm(*{denominator for _, denominator in ratios})
    return np.array([top * (scale // bottom) for top, bottom in ratios], object), scale


def digits(fit, exact):
    """The fewest correct digits among the coefficients, the standard errors and the RSS."""
    coef, se, rss = exact
    errors = [
        *np.abs(np.asarray(fit.coef) - coef) / np.maximum(np.abs(coef), se),
        *np.abs(np.asarray(fit.se) / se - 1),
        abs(fit.rss / rss - 1),
    ]
    return -math.log10(max(np.max(errors), 1e-17)) if np.isfinite(errors).all() else 0.0
