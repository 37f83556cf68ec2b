"""Least-squares fits of many responses on one design, which share its factorisation."""

from functools import cached_property

import numpy as np

from betahat.arrays import Floats
from betahat.linalg.batched import solve_stack
from betahat.model.sandwich import Sandwich
from betahat.resampling.sample import Clusters, Sample

_SCORE_CELLS = 1 << 19


class Refits:
    """Everything is in units of σ and times √w, and has a row for each response."""

    def __init__(self, sample: Sample, mean: Floats) -> None:
        fit = sample.fit
        self._fit, self._sample = fit, sample
        # The directions that F tests: all those of the fitted values but the constant's.
        self._tested = np.eye(len(sample.q))
        if fit._model.solution.spans_constant:
            constant = sample.roots / np.linalg.norm(sample.roots)
            mean = mean - constant * (constant @ mean)
            self._tested = np.linalg.qr((sample.q @ constant)[:, None], mode="complete").Q.T[1:]
        self.signal: Floats = self._tested @ (sample.q @ mean)
        """The true mean in those directions."""
        self.unit_errors: Floats = np.hypot.reduce(sample.loadings, axis=1, initial=0.0)
        """The standard errors that σ = 1 gives."""
        cluster = fit._model.specification.cluster
        self._clusters = None if cluster is None else Clusters.of(sample, cluster)

    def __call__(self, errors: Floats) -> dict[str, Floats]:
        """The fits of the true mean plus each row of `errors`."""
        sample, df = self._sample, self._fit.df_resid
        effects = errors @ sample.q.T
        residuals = errors - effects @ sample.q
        rss = np.einsum("ij,ij->i", residuals, residuals)
        tested = effects @ self._tested.T + self.signal
        explained = np.einsum("ij,ij->i", tested, tested)
        if not self._fit._model.covariance.robust:
            spreads, wald = np.sqrt(rss / df)[:, None], explained / rss * df
        else:
            step = max(1, _SCORE_CELLS // sample.q.size)
            parts = [
                self._robust(residuals[i : i + step], tested[i : i + step]) for i in range(0, len(rss), step)
            ]
            spreads, wald = map(np.concatenate, zip(*parts, strict=True))
        return {
            "deviations": effects @ sample.loadings.T,
            "std_errors": spreads * self.unit_errors,
            "rss": rss,
            "explained": explained,
            "f": wald / (len(self.signal) or np.nan),
        }

    def _robust(self, residuals: Floats, tested: Floats) -> tuple[Floats, Floats]:
        """Standard errors as multiples of the unit ones, and Wald statistics, by the fit's own sandwich."""
        covariance, k = self._fit._model.covariance, len(self.signal)
        scores = self._scores(residuals)
        meat = scores @ scores.transpose(0, 2, 1)
        directions = self._sample.loadings / self.unit_errors[:, None]
        spreads = np.sqrt(np.einsum("rpk,pk->rp", directions @ meat, directions).clip(0))
        spreads[:, np.isnan(self._fit.se)] = np.nan
        # t'V⁻¹t is what the Cholesky factor of V, bordered by t, explains of that border.
        grams = np.zeros((k + 1, k + 1, len(meat)))
        grams[:k, :k], grams[:k, k] = (self._tested @ meat @ self._tested.T).transpose(1, 2, 0), tested.T
        stack = solve_stack(grams)
        defined = stack.kept[:k].all(axis=0) & (covariance.inestimable is None)
        return spreads, np.where(defined, np.square(stack.triangle[:k, k]).sum(axis=0), np.nan)

    def _scores(self, residuals: Floats) -> Floats:
        """responses × rank × terms, whose cross-products are the covariance of the effects."""
        fit, estimator = self._fit, self._fit._model.covariance.estimator
        assert isinstance(estimator, Sandwich)
        clusters = self._clusters
        correction = estimator.correction(fit.n, fit.df_resid, clusters and len(clusters))
        scores = (
            self._sample.q * (estimator.adjusted(residuals, self._leverage) * np.sqrt(correction))[:, None]
        )
        return estimator.terms(scores, clusters.sums if clusters else None)

    @cached_property
    def _leverage(self) -> Floats:
        return self._sample.leverage()
