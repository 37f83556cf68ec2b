"""Bootstrap intervals (Efron and Tibshirani, 1993, chapters 13 and 14)."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from scipy import special

from betahat.arrays import Floats
from betahat.model import Residuals
from betahat.resampling.clusters import Clusters
from betahat.resampling.qr import FitQR


def case_influence(qr: FitQR, clusters: Clusters | None) -> tuple[Floats, Floats]:
    """For each term, the acceleration, which is a sixth of the skewness of its linear approximation; and
    that approximation's standard deviation, in the units of `rounding_floor`."""
    factors = qr.roots * (qr.residuals / (qr.model.solution.residual_norm or 1.0))
    influences = ((rows, values * factors[rows]) for rows, values in _sensitivities(qr))
    if clusters is None:
        skewness, deviations = _skewness(values for _, values in influences)
        return skewness / 6, deviations
    sums = np.zeros((len(qr.loadings), len(clusters)))
    for rows, values in influences:
        for total, term in zip(sums, values, strict=True):
            np.add.at(total, clusters.codes[rows], term)
    skewness, deviations = _skewness([sums])
    return skewness / 6, deviations


def residual_acceleration(qr: FitQR, pool: Floats) -> Floats:
    """The acceleration where each row's error is drawn from the `pool`."""
    of_pool = _skewness([pool / (np.abs(pool).max() or 1.0)])[0] * np.sqrt(len(pool))
    of_design = _skewness(values * qr.roots[rows] for rows, values in _sensitivities(qr))[0]
    acceleration: Floats = of_design * of_pool / 6
    return acceleration


def _sensitivities(qr: FitQR) -> Iterator[tuple[slice, Floats]]:
    """Some rows at a time, and their (X'WX)⁻¹x, scaled for each term so that its powers stay in range."""
    combinations, done = qr.model.solution.whitener() @ (qr.loadings / qr.unit_errors[:, None]).T, 0
    for values in qr.model.each(partial(_times, combinations), len(qr.loadings)):
        yield slice(done, done + values.shape[1]), values
        done += values.shape[1]


def _times(combinations: Floats, rows: Residuals) -> Floats:
    return rows.projection.block.times(combinations)


def _skewness(pieces: Iterable[Floats]) -> tuple[Floats, Floats]:
    """The skewness and the standard deviation of a sum of independent terms that are the size of these:
    Σv³ / (Σv²)^1.5 and √Σv², along the last axis."""
    squares, cubes = np.sum([(np.vecdot(v, v), np.vecdot(v * v, v)) for v in pieces], axis=0)
    return cubes / np.where(squares, squares, 1.0) ** 1.5, np.sqrt(squares)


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
