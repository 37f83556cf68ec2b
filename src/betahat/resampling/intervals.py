"""Bootstrap intervals (Efron and Tibshirani, 1993, chapters 13 and 14)."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from scipy import special

from betahat.arrays import Floats
from betahat.model import Residuals
from betahat.resampling.sample import Clusters, Sample


def case_acceleration(sample: Sample, clusters: Clusters | None) -> Floats:
    """For each term, a sixth of the skewness of its linear approximation."""
    factors = sample.roots * (sample.residuals / (sample.fit._model.solution.residual_norm or 1.0))
    influences = ((rows, pulls * factors[rows]) for rows, pulls in _pulls(sample))
    if clusters is None:
        return _skewness(values for _, values in influences) / 6
    sums = np.zeros((len(sample.loadings), len(clusters)))
    for rows, values in influences:
        for total, term in zip(sums, values, strict=True):
            np.add.at(total, clusters.codes[rows], term)
    return _skewness([sums]) / 6


def residual_acceleration(sample: Sample, pool: Floats) -> Floats:
    """The same, where each row's error is drawn from the `pool`."""
    of_pool = _skewness([pool / (np.abs(pool).max() or 1.0)]) * np.sqrt(len(pool))
    acceleration: Floats = (
        _skewness(pulls * sample.roots[rows] for rows, pulls in _pulls(sample)) * of_pool / 6
    )
    return acceleration


def _pulls(sample: Sample) -> Iterator[tuple[slice, Floats]]:
    """Some rows at a time, and their (X'WX)⁻¹x, scaled for each term so that its powers stay in range."""
    lengths = np.hypot.reduce(sample.loadings, axis=1, keepdims=True, initial=0.0)
    combinations, done = sample.fit._model.solution.whitener() @ (sample.loadings / lengths).T, 0
    for pulls in sample.fit._model.each(partial(_times, combinations), len(lengths)):
        yield slice(done, done + pulls.shape[1]), pulls
        done += pulls.shape[1]


def _times(combinations: Floats, rows: Residuals) -> Floats:
    return rows.projection.block.times(combinations)


def _skewness(pieces: Iterable[Floats]) -> Floats:
    """Σv³ / (Σv²)^1.5 along the last axis: that of a sum of independent terms that are the size of these."""
    squares, cubes = np.sum([(np.vecdot(v, v), np.vecdot(v * v, v)) for v in pieces], axis=0)
    skewness: Floats = cubes / np.where(squares, squares, 1.0) ** 1.5
    return skewness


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
