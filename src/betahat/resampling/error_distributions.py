"""The errors of a simulation. Those named here have mean 0 and, averaged over the rows, variance 1."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import solve_banded

from betahat.arrays import Floats
from betahat.errors import BetahatError, listing, option

Errors: TypeAlias = str | Callable[[np.random.Generator, int], Any]
Sampler: TypeAlias = Callable[[np.random.Generator, int], Floats]
"""Makes so many samples of errors, one in each row."""

_CORRELATION = 0.7

KINDS = {
    "normal": "normal errors",
    "heavy": "heavy-tailed errors (t on 3 degrees of freedom)",
    "skewed": "skewed errors (exponential, less their mean)",
    "unequal": "normal errors whose spread grows with the mean",
    "autocorrelated": f"normal errors, each correlated {_CORRELATION} with the one in the row before",
}


def describe(errors: Errors) -> str:
    if callable(errors):
        return f"errors from {getattr(errors, '__name__', 'a function')}"
    if not isinstance(errors, str) or errors not in KINDS:
        choices = listing([*map(repr, KINDS), "a function of (rng, n)"], "or")
        raise BetahatError(f"{option('errors')} must be {choices}, not {errors!r}.")
    return KINDS[errors]


def sampler(errors: Errors, trend: Floats) -> Sampler:
    """`trend` has a value for each row, with which unequal spreads grow."""
    n = len(trend)
    if callable(errors):
        return lambda random, count: np.array([_checked(errors(random, n), n) for _ in range(count)])
    samplers: dict[str, Sampler] = {
        "normal": lambda random, count: random.standard_normal((count, n)),
        "heavy": lambda random, count: random.standard_t(3, (count, n)) / math.sqrt(3),
        "skewed": lambda random, count: random.standard_exponential((count, n)) - 1,
        "unequal": partial(_unequal, _spreads(trend)),
        "autocorrelated": partial(_autocorrelated, n),
    }
    return samplers[errors]


def _spreads(trend: Floats) -> Floats:
    """They grow by a factor of e with each standard deviation of the trend, up to two from its mean."""
    trend = trend / (np.abs(trend).max() or 1.0)
    spreads = np.exp(np.clip((trend - trend.mean()) / (trend.std() or 1.0), -2, 2))
    scaled: Floats = spreads / np.sqrt(np.square(spreads).mean())
    return scaled


def _unequal(spreads: Floats, random: np.random.Generator, count: int) -> Floats:
    return random.standard_normal((count, len(spreads))) * spreads


def _autocorrelated(n: int, random: np.random.Generator, count: int) -> Floats:
    # e[t] - ρ·e[t-1] = shock[t] is a banded system. The first error has the variance of all the later ones.
    shocks = random.standard_normal((count, n))
    shocks[:, 1:] *= math.sqrt(1 - _CORRELATION**2)
    bands = np.array([[0.0], [1.0], [-_CORRELATION]]).repeat(n, axis=1)
    errors: Floats = solve_banded((1, 1), bands, shocks.T, check_finite=False).T
    return errors


def _checked(values: Any, n: int) -> Floats:
    errors = np.array(values)
    if errors.shape != (n,) or errors.dtype.kind not in "fiub" or not np.isfinite(errors).all():
        raise BetahatError(
            f"The errors function must return {n:,} finite numbers, one for each row, "
            "as lambda rng, n: rng.laplace(size=n) does."
        )
    return errors.astype(np.float64, copy=False)
