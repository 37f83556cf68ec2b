"""The distribution behind Tukey's comparisons: that of the largest |t| among the pairs of k means.

Its tail is that of a single t, times a multiplier that rises smoothly from 1 to the number of pairs. Only
the multiplier is integrated, so a p-value of 1e-200 has as many digits as one of 0.05. And it is
interpolated, so a great many p-values cost little more than one.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from betahat.arrays import Floats
from betahat.model.distributions import t_p_value

_NODES = chebyshev.chebpts1(16)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_APART = 24.0  # from this range on, two pairs all but never both exceed it, so their chances add


def tukey_p_value(statistics: Floats, means: int, df: int) -> Floats:
    """For the t statistics of differences. It is R's `ptukey(sqrt(2) * abs(t), lower.tail = FALSE)`."""
    return tukey_adjusted(t_p_value(statistics, df), statistics, means, df)


def tukey_adjusted(p_values: Floats, statistics: Floats, means: int, df: int) -> Floats:
    """The same, from the p-values that they have one at a time. It uses those up."""
    inner = np.flatnonzero(p_values > 0)
    if means > 2 and len(inner):
        p_values[inner] *= np.exp(_log_multiplier(means, df)(np.log1p(np.abs(statistics[inner]))))
    return np.minimum(p_values, 1.0)


@lru_cache(maxsize=64)
def tukey_critical(means: int, df: int, level: float) -> float:
    """The multiple of a difference's standard error that gives intervals which hold jointly at this level."""
    tails = (1 - level) / np.array([2, means * (means - 1)])
    low, top = -special.stdtrit(df, tails)  # one test's, and Bonferroni's
    while top - low > 1e-13 * top:
        tried = np.linspace(low, top, 130)
        beyond = np.count_nonzero(tukey_p_value(tried[1:-1], means, df) > 1 - level)
        low, top = tried[beyond : beyond + 2]
    return float(top)


class _Interpolant:
    """A smooth function, as a Chebyshev series on each stretch of this width that it is asked about."""

    def __init__(self, function: Callable[[Floats], Floats], width: float) -> None:
        self._function, self._width = function, width
        self._series: dict[int, Floats] = {}

    def __call__(self, x: Floats) -> Floats:
        fractions, wholes = np.modf(x / self._width)
        stretches = wholes.astype(np.intp)
        needed = np.flatnonzero(np.bincount(stretches.ravel())).tolist()
        if new := [stretch for stretch in needed if stretch not in self._series]:
            nodes = (np.array(new)[:, None] + (_NODES + 1) / 2) * self._width
            values = self._function(nodes.ravel()).reshape(nodes.shape)
            self._series.update(zip(new, values @ _TO_SERIES.T, strict=True))
        table = np.zeros((len(_NODES), needed[-1] + 1))
        table[:, needed] = np.transpose([self._series[stretch] for stretch in needed])
        twice, last, before = 4 * fractions - 2, np.zeros(x.shape), np.zeros(x.shape)
        for coefficients in table[:0:-1]:  # Clenshaw's recurrence
            last, before = coefficients.take(stretches) + twice * last - before, last
        found: Floats = table[0].take(stretches) + twice / 2 * last - before
        return found


@lru_cache(maxsize=16)
def _log_multiplier(means: int, df: int) -> _Interpolant:
    """As a function of log(1 + |t|)."""
    known_variance = _Interpolant(partial(_log_normal_multiplier, means), 1.0 if means < 100 else 0.5)
    return _Interpolant(partial(_over_variances, known_variance, means, df), 0.25 if means < 100 else 0.125)


def _log_normal_multiplier(means: int, ranges: Floats) -> Floats:
    """The chance that k standard normals span more than w, over that chance for two of them.

    With the largest at z, the rest all lie below it, and not all above z - w. Trapezoids converge
    geometrically on such an integrand.
    """
    step = 1 / (3 + math.log(means))
    z = ranges[:, None] / 2 + np.arange(-8.5, 9.5, step)
    below = special.ndtr(z)
    spread = -np.expm1((means - 1) * np.log1p(-np.minimum(special.ndtr(z - ranges[:, None]) / below, 1)))
    density = means * np.exp((means - 1) * np.log(below) - z * z / 2) / math.sqrt(2 * math.pi)
    found: Floats = np.log(step * (density * spread).sum(axis=1) / special.erfc(ranges / 2))
    return found


def _over_variances(known_variance: _Interpolant, means: int, df: int, places: Floats) -> Floats:
    """The mean of that multiplier over the log of the estimated deviation, given that one t is so large."""
    t = np.expm1(places)[:, None]
    depth = (34 + 2 * math.log(means)) / df  # how far the log of the density must fall, over df
    step = 1 / math.hypot(2.2 * math.sqrt(df), 6 * math.log(means))
    around = np.arange(
        -math.sqrt(depth) - depth, min(math.sqrt(depth), math.log1p(2 * depth) / 2 + 0.5), step
    )
    logs = around - np.log1p(t * t / df) / 2
    normal = t * np.exp(logs)
    weights = df * (logs - np.expm1(2 * logs) / 2) + special.log_ndtr(-normal)
    weights = np.exp(weights - weights.max(axis=1, keepdims=True))
    multipliers = np.exp(known_variance(np.minimum(math.sqrt(2) * normal, _APART)))
    found: Floats = np.log((weights * multipliers).sum(axis=1) / weights.sum(axis=1))
    return found
