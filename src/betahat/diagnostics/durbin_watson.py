"""The Durbin-Watson test, with the distribution that the design gives it.

The statistic is e'Ae / e'e, where e'Ae sums the squared differences of neighbouring residuals. With Q an
orthonormal basis of the columns and M = I - QQ', it is distributed as Σλχ² / Σχ² over the eigenvalues λ of
MAM. Few rows get that distribution exactly. For more, it is as good as normal, and its mean and variance
need only the products of each row of Q with the two rows before it.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from betahat.arrays import Floats
from betahat.linalg import Block, Products, Solution, add_products, products_between

MOST_LEVELS = 1000
"""Of absorbed factors, whose dummies must be among the columns of Q."""

_EXACT_ROWS = 100  # fewer than this, as in R's lmtest
_SHARES = special.expit(np.linspace(-12, 8, 80))  # of the way to the first pole, where a saddle is sought
_STEP, _DEPTH = 0.1, 36.0


class LaggedProducts(NamedTuple):
    """What one chunk gives."""

    lagged: list[Products]
    """The products of its rows with those one and two before them, and with themselves if it has dummies."""
    differences: float
    ends: Floats
    """Its first two and last two rows, or all of a few, each with its residual in the response's place."""


def lagged_products(block: Block, residuals: Floats, dummies: bool) -> LaggedProducts:
    count = block.rows
    lagged = [products_between(block.view(slice(lag, None)), block.view(slice(-lag))) for lag in (1, 2)]
    lagged += [products_between(block, block)] if dummies else []
    places = np.arange(count) if count < _EXACT_ROWS else np.array([0, 1, count - 2, count - 1])
    ends = block.take(places).expanded().T
    ends[:, -1] = residuals[places]
    steps = np.diff(residuals)
    return LaggedProducts(lagged, float(steps @ steps), ends)


class DurbinWatson:
    """Joins the chunks, which must come in order, with their residuals over the residual standard error."""

    def __init__(self, solution: Solution, levels: int) -> None:
        """`levels` counts the dummies of absorbed effects, which the blocks then have too."""
        self._solution, self._differences = solution, 0.0
        size = solution.size + levels + bool(levels)
        self._lagged = np.zeros((2 + bool(levels), size + 1, size + 1))
        self._first = self._last = np.zeros((0, size))

    def add(self, chunk: LaggedProducts) -> None:
        self._differences += chunk.differences
        for total, pieces in zip(self._lagged, chunk.lagged, strict=True):
            add_products(total, pieces)
        seam, before = np.vstack([self._last, chunk.ends[:2]]), len(self._last)
        for lag, total in enumerate(self._lagged[:2], 1):
            for at in range(max(before, lag), min(before + lag, len(seam))):
                rows = np.flatnonzero(seam[at])
                total[rows, :-1] += np.outer(seam[at, rows], seam[at - lag])
        if before:
            self._differences += float(seam[before, -1] - seam[before - 1, -1]) ** 2
        if len(self._first) < _EXACT_ROWS:
            self._first = np.vstack([self._first, chunk.ends])
        self._last = np.vstack([self._last, chunk.ends])[-2:]

    def _whitener(self) -> Floats:
        """The combinations of a block's columns that are those of Q."""
        whitener, count = self._solution.whitener(), self._solution.absorbed_rank
        if not count:
            return whitener
        # The working columns are orthogonal to the dummies already.
        products = self._lagged[2, len(whitener) : -2, len(whitener) : -2]
        lengths = np.sqrt(products.diagonal())[:, None]
        values, vectors = np.linalg.eigh(products / lengths / lengths.T)
        of_dummies = vectors[:, -count:] / np.sqrt(values[-count:]) / lengths
        return np.pad(linalg.block_diag(whitener, of_dummies), ((0, 1), (0, 0)))

    def test(self) -> tuple[float, float, float]:
        """The statistic, its mean under independence, and the two-sided p-value."""
        statistic, whitener = self._differences / self._solution.df_resid, self._whitener()
        if self._solution.n < _EXACT_ROWS:
            free = np.linalg.qr(self._first @ whitener, mode="complete").Q[:, whitener.shape[1] :]
            steps = free[1:] - free[:-1]
            eigenvalues = np.linalg.eigvalsh(steps.T @ steps)
            mean = float(eigenvalues.mean())
            tail = probability_below_zero((eigenvalues - statistic) * (1 if statistic < mean else -1))
            return statistic, mean, 2 * min(tail, 1 - tail) if np.ptp(eigenvalues) > 1e-9 else np.nan
        mean, variance = self._moments(whitener)
        return statistic, mean, float(2 * special.ndtr(-abs(statistic - mean) / np.sqrt(variance)))

    def _moments(self, whitener: Floats) -> tuple[float, float]:
        n, rank = self._solution.n, whitener.shape[1]
        one = whitener.T @ self._lagged[0, :-1, :-1] @ whitener
        two = np.vdot(self._lagged[1, :-1, :-1], whitener @ whitener.T)
        ends = np.array([self._first[0], self._last[-1]]) @ whitener
        next_in = np.array([self._first[1], self._last[-2]]) @ whitener
        # A has the bands -1, 2, -1 and its square 1, -4, 6, -4, 1, but for their corners.
        qaq = 2 * np.eye(rank) - one - one.T - ends.T @ ends
        qaaq = 6 * rank - 8 * one.trace() + 2 * two - 4 * np.vdot(ends, ends) + 2 * np.vdot(ends, next_in)
        total, squares, df = (
            2 * (n - 1) - qaq.trace(),
            2 * (3 * n - 4) - 2 * qaaq + np.vdot(qaq, qaq),
            self._solution.df_resid,
        )
        return float(total / df), float(2 * (squares - total * total / df) / (df * (df + 2)))


def probability_below_zero(weights: Floats) -> float:
    """P(Σwχ²₁ < 0), with full relative precision even far in the tail.

    This inverts the Laplace transform along the vertical line through its saddle point. Heights that go as a
    hyperbolic sine keep every singularity at a distance, so the trapezoid rule converges geometrically.
    """
    if weights.min() >= 0:
        return 0.0
    grid = _SHARES / (-2 * weights.min())
    logs = -0.5 * np.log1p(np.multiply.outer(2 * grid, weights)).sum(axis=1) - np.log(grid)
    saddle = grid[logs.argmin()]
    # At the height h, the integrand is that at the saddle over the product of every √(1 + ih·rate).
    rates = np.append(2 * weights / (1 + 2 * saddle * weights), [1 / saddle] * 2)
    sizes = np.sort(np.abs(rates))[::-1]
    # Past any of these heights, the largest few factors alone have made it negligible.
    top = (np.exp(2 * _DEPTH / np.arange(1, len(sizes) - 1)) / sizes[2:]).min()
    places = np.arange(0, np.arcsinh(top * sizes[0]), _STEP)
    slopes = np.multiply.outer(np.sinh(places) / sizes[0], rates)
    terms = np.exp(-0.25 * np.log1p(slopes * slopes).sum(axis=1)) * np.cos(np.arctan(slopes).sum(axis=1) / 2)
    return float(np.exp(logs.min()) * (terms @ np.cosh(places) - 0.5) * _STEP / sizes[0] / np.pi)
