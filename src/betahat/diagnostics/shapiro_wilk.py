"""The Shapiro-Wilk test for 3 to 5,000 values, by Royston's (1992) approximations, as R's `shapiro.test`.

`scipy.stats` has it too, but takes longer to import than a whole check takes to run.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from betahat.arrays import Floats, read_only

MOST_VALUES = 5000

# Polynomials, highest power first. These two correct the largest two weights, in 1/√n.
_CORRECTIONS = (
    (-2.706056, 4.434685, -2.07119, -0.147981, 0.221157, 0.0),
    (-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0.0),
)
# The mean and log standard deviation of the normalised statistic: in n up to 11 values, then in log n.
_FEW = (-6.714e-4, 0.025054, -0.39978, 0.544), (-0.0020322, 0.062767, -0.77857, 1.3822)
_MANY = (0.0038915, -0.083751, -0.31082, -1.5861), (0.0030302, -0.082676, -0.4803)


def shapiro_wilk(values: Floats) -> tuple[float, float]:
    """W, the squared correlation of the sorted values with their weights, and its p-value."""
    n, centred = len(values), np.sort(values) - values.mean()
    w = min(float((_weights(n) @ centred) ** 2 / (centred @ centred)), 1.0)
    if n == 3:
        return w, max(6 / math.pi * math.asin(math.sqrt(w)) - 2, 0.0)
    normalised = np.log1p(-w)
    if n <= 11:
        normalised = -np.log(max(0.459 * n - 2.273 - normalised, 0.0))
    mean, log_sd = (
        (np.polyval(c, n) for c in _FEW) if n <= 11 else (np.polyval(c, math.log(n)) for c in _MANY)
    )
    return w, float(special.ndtr((mean - normalised) / math.exp(log_sd)))


@lru_cache(maxsize=8)
def _weights(n: int) -> Floats:
    """Of length 1, and proportional to the normal scores but for those at the ends."""
    weights: Floats = special.ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    weights /= np.linalg.norm(weights)
    if n > 3:
        ends = 1 if n <= 5 else 2
        for at, correction in enumerate(_CORRECTIONS[:ends]):
            weights[-1 - at] += np.polyval(correction, n**-0.5)
            weights[at] = -weights[-1 - at]
        inner = weights[ends:-ends]
        inner *= math.sqrt((1 - 2 * np.square(weights[:ends]).sum()) / (inner @ inner))
    return read_only(weights)
