"""Bootstrap intervals (Efron and Tibshirani, 1993, chapters 13 and 14)."""

import numpy as np
from scipy import special

from betahat.arrays import Floats


def skewness(values: Floats) -> float:
    """Σv³ / (Σv²)^1.5: the skewness of a sum of independent terms that are the size of these."""
    scaled = values / (np.abs(values).max() or 1.0)
    squares = np.square(scaled)
    return float(squares @ scaled / (squares.sum() or 1.0) ** 1.5)


def percentile_shares(level: float) -> Floats:
    return np.array([(1 - level) / 2, (1 + level) / 2])


def bca_shares(draws: Floats, estimate: float, acceleration: float, level: float) -> Floats:
    """The percentiles, moved for median bias and for a standard error that varies with the truth."""
    # A draw that differs from the estimate by rounding alone is a tie, and counts as half.
    tie = 1e-9 * np.ptp(draws)
    bias = special.ndtri((np.mean(draws < estimate - tie) + np.mean(draws <= estimate + tie)) / 2)
    z = bias + special.ndtri(percentile_shares(level))
    shares: Floats = special.ndtr(bias + z / np.maximum(1 - acceleration * z, 0.0))
    return shares


def ends(draws: Floats, shares: Floats) -> Floats:
    """Of B draws in order, the (B + 1)·share-th."""
    return np.quantile(draws, shares, method="weibull") if np.isfinite(shares).all() else np.full(2, np.nan)
