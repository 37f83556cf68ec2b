"""The covariance that governs a fit's every standard error, interval and test.

Any estimate is a row of loadings times the solution's effects, so one covariance of the effects serves for
all. Classically it is σ² times the identity. An `Estimator` is a rule for finding it.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from betahat.arrays import Floats
from betahat.design import Scan
from betahat.errors import BetahatError
from betahat.linalg import Projection, Solution
from betahat.linalg.cholesky import divide

NEGLIGIBLE = 1e-7  # a standard deviation this far below the largest is rounding in the variances


@dataclass(frozen=True)
class Estimator:
    """The classical rule, from which those in `sandwich` derive. Its methods take arrays of many fits too."""

    robust: ClassVar[bool] = False
    """Whether it allows the errors' variance to differ by row."""
    serial: ClassVar[bool] = False
    """Whether it allows for correlation between neighbouring rows, whose order then matters."""

    @property
    def name(self) -> str:
        return "classical"

    @property
    def clusters(self) -> tuple[str, ...]:
        """The columns within whose values it allows errors to be correlated."""
        return ()

    def df(self, df_resid: Any, clusters: Any = None) -> Any:
        """The degrees of freedom of its t and F tests, given the number of clusters if it has any."""
        return df_resid

    def most_constraints(self, df: int) -> float:
        """How many it can test at once."""
        return math.inf

    def estimate(self, scan: Scan, solution: Solution) -> "Covariance":
        return Covariance.classical(solution)


CLASSICAL = Estimator()


@dataclass(frozen=True, slots=True, eq=False)
class Covariance:
    estimator: Estimator
    df: int
    """The degrees of freedom of its t and F tests."""
    scale: float
    root: Floats | None = None
    """The effects' covariance is scale² · root root', or without a root scale² times the identity."""
    description: str | None = None
    inestimable: Floats | None = None
    """Directions in which the variance cannot be estimated, since one row alone decides them."""
    floor: float = 0.0
    """Up to this length, what `root` leaves of a unit direction is rounding, and no estimate of variance."""

    repaired: bool = False
    """Whether the estimate had negative eigenvalues, which were set to 0."""

    @staticmethod
    def classical(solution: Solution) -> "Covariance":
        df = solution.df_resid
        return Covariance(CLASSICAL, df, solution.residual_norm / df**0.5 if df else np.nan)

    @property
    def robust(self) -> bool:
        return self.root is not None

    @property
    def rank(self) -> int:
        """Of a robust covariance."""
        assert self.root is not None
        return int(np.count_nonzero(_lengths(self.root.T) >= self.floor))

    def spread(self, loadings: Floats) -> Floats:
        """Rows whose cross-products, times scale², are the covariance of these q × rank loadings."""
        if self.root is None:
            return loadings
        products = self.products(loadings)
        products[1][np.isnan(self._deviations(products))] = np.nan
        return products[1]

    def errors(self, loadings: Floats) -> Floats:
        """The standard errors of q estimates."""
        return self.errors_from(self.products(loadings))

    def products(self, loadings: Floats) -> list[Floats]:
        """The loadings, then the costly part of their `errors`. All are linear: rows can be subtracted."""
        return [loadings, *(loadings @ each for each in (self.root, self.inestimable) if each is not None)]

    def errors_from(self, products: list[Floats]) -> Floats:
        return self.scale * self._deviations(products)

    def _deviations(self, products: list[Floats]) -> Floats:
        sizes = _lengths(products[0])
        if self.root is None:
            return sizes
        deviations = _lengths(products[1])
        deviations[deviations < self.floor * sizes] = np.nan
        if self.inestimable is not None:
            deviations[_lengths(products[2]) > NEGLIGIBLE * sizes] = np.nan
        return deviations

    def wald(self, estimates: Floats, loadings: Floats) -> float:
        """The F statistic for q independent estimates all being zero; NaN if their covariance is singular."""
        if len(estimates) > self.estimator.most_constraints(self.df):
            return np.nan
        # Orthonormal loadings first, so that collinear predictors do not pass for a singular covariance.
        basis, triangle = np.linalg.qr(loadings.T)
        effects = divide(estimates[None], triangle)[0]
        if self.root is not None:
            spread = self.spread(basis.T)
            if not np.isfinite(spread).all():
                return np.nan
            directions, deviations, _ = np.linalg.svd(spread, full_matrices=False)
            if len(deviations) < len(effects) or deviations[-1] <= max(
                NEGLIGIBLE * deviations[0], self.floor
            ):
                return np.nan
            effects = effects @ directions / deviations
        return float(np.mean(np.square(effects / self.scale)))


def rounding_floor(largest: Any, n: Any, perfect: Any) -> Any:
    """The `floor` of a sandwich whose residuals were scaled to length 1, and so are typically 1/√n.
    `largest` is the greatest standard deviation in any direction."""
    return np.where(perfect, 0.0, NEGLIGIBLE * np.maximum(largest, n**-0.5))


class RowVariances:
    """The variance of the fitted value at each of a block's rows, over scale², at a cost that does not grow
    with the levels of its factors. It is NaN where `Covariance.errors` would be."""

    def __init__(self, covariance: Covariance, solution: Solution) -> None:
        def quadratic_form(root: Floats | None) -> Floats | None:
            return None if root is None else (half := solution.whitener() @ root) @ half.T

        if covariance.robust and solution.absorbed_rank:
            raise BetahatError(
                f"The fit's errors are {covariance.description}, which gives none for the absorbed effects, "
                "and so no confidence interval for a fitted value. Ask for a prediction interval, or fit "
                "with classical errors."
            )
        self._floor = covariance.floor
        self._robust, self._inestimable = map(quadratic_form, (covariance.root, covariance.inestimable))
        self._singular = covariance.robust and covariance.rank < solution.rank

    def __call__(self, rows: Projection) -> Floats:
        if self._robust is None:
            return np.maximum(rows.variances(), 0.0)
        variances: Floats = np.maximum(rows.block.quadratic(self._robust), 0.0)
        if self._singular or self._inestimable is not None:
            sizes = rows.variances()
            variances[variances < self._floor**2 * sizes] = np.nan
            if self._inestimable is not None:
                variances[rows.block.quadratic(self._inestimable) > 1e-12 * sizes] = np.nan
        return variances


def _lengths(rows: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", rows, rows)
    lengths: Floats = np.sqrt(squares)
    for row, square in enumerate(squares.tolist()):
        if square < 1e-280 or square > 1e280:  # hypot is slow, but cannot overflow
            lengths[row] = np.hypot.reduce(rows[row], initial=0.0)
    return lengths
