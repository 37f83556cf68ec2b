"""The covariance that governs a fit's every standard error, interval and test.

The fitted values are Q·e, where Q has orthonormal columns. Any estimate is a row of `loadings` times those
effects e, so one covariance of e serves for all. Classically it is σ² times the identity.
"""

from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats
from betahat.linalg import Solution
from betahat.linalg.cholesky import divide

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")

_NEGLIGIBLE = 1e-7  # a standard deviation this far below the largest is rounding in the variances


@dataclass(frozen=True, slots=True, eq=False)
class Covariance:
    kind: str
    """One of KINDS, or `cluster`."""
    df: int
    """The degrees of freedom of its t and F tests."""
    scale: float
    root: Floats | None = None
    """The effects' covariance is scale² · root root', or without a root scale² times the identity."""
    description: str | None = None
    blind: Floats | None = None
    """Directions in which the variance cannot be estimated, since one row alone decides them."""

    @staticmethod
    def classical(solution: Solution) -> "Covariance":
        df = solution.n - solution.rank
        return Covariance("classical", df, solution.residual_norm / df**0.5 if df else np.nan)

    def spread(self, loadings: Floats) -> Floats:
        """Rows whose cross-products, times scale², are the covariance of these q × rank loadings."""
        if self.root is None:
            return loadings
        spread: Floats = loadings @ self.root
        if self.blind is not None:
            spread[_lengths(loadings @ self.blind) > _NEGLIGIBLE * _lengths(loadings)] = np.nan
        return spread

    def errors(self, loadings: Floats) -> Floats:
        """The standard errors of q estimates."""
        return self.scale * _lengths(self.spread(loadings))

    def wald(self, estimates: Floats, loadings: Floats) -> float:
        """The F statistic for q independent estimates all being zero; NaN if their covariance is singular."""
        # Orthonormal loadings first, so that collinear predictors do not pass for a singular covariance.
        basis, triangle = np.linalg.qr(loadings.T)
        effects = divide(estimates[None], triangle)[0]
        if self.root is not None:
            spread = self.spread(basis.T)
            if not np.isfinite(spread).all():
                return np.nan
            directions, deviations, _ = np.linalg.svd(spread, full_matrices=False)
            if len(deviations) < len(effects) or deviations[-1] <= _NEGLIGIBLE * deviations[0]:
                return np.nan
            effects = effects @ directions / deviations
        with np.errstate(all="ignore"):
            return float(np.mean(np.square(effects / self.scale)))


def _lengths(rows: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", rows, rows)
    lengths: Floats = np.sqrt(squares)
    for row, square in enumerate(squares.tolist()):
        if square < 1e-280 or square > 1e280:  # hypot is slow, but cannot overflow
            lengths[row] = np.hypot.reduce(rows[row], initial=0.0)
    return lengths
