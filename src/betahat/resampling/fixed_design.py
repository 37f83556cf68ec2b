"""Least-squares fits of many responses on one design, which share its factorisation."""

from dataclasses import replace

import numpy as np

from betahat.arrays import Floats
from betahat.model.batched_covariance import sandwich_tests
from betahat.model.sandwich import Sandwich
from betahat.resampling.clusters import Clusters
from betahat.resampling.qr import FitQR

_SCORE_CELLS = 1 << 19


class FixedDesignRefits:
    """Everything is in units of σ and times √w, and has a row for each response."""

    def __init__(self, qr: FitQR, mean: Floats) -> None:
        solution = qr.model.solution
        self._qr, self._slopes = qr, solution.slope_directions()
        if solution.spans_constant:  # a large constant would leave its rounding in the other directions
            constant = qr.roots / np.linalg.norm(qr.roots)
            mean = mean - constant * (constant @ mean)
        self.signal: Floats = self._slopes @ (qr.q @ mean)
        """The true mean in the directions that F tests."""
        self._sandwich = _SandwichRefits(qr, self._slopes) if qr.model.covariance.robust else None

    def __call__(self, errors: Floats) -> dict[str, Floats]:
        """Fits the true mean plus each row of `errors`. A robust fit also gets its Wald `f`."""
        qr = self._qr
        effects = errors @ qr.q.T
        residuals = errors - effects @ qr.q
        tested = effects @ self._slopes.T + self.signal
        found = {
            "deviations": effects @ qr.loadings.T,
            "residual_norm": np.sqrt(np.einsum("ij,ij->i", residuals, residuals)),
            "explained_norm": np.sqrt(np.einsum("ij,ij->i", tested, tested)),
        }
        if self._sandwich:
            step = max(1, _SCORE_CELLS // qr.q.size)
            parts = [
                self._sandwich(*(each[i : i + step] for each in (residuals, found["residual_norm"], tested)))
                for i in range(0, len(errors), step)
            ]
            found["std_errors"], found["f"] = map(np.concatenate, zip(*parts, strict=True))
        else:
            rse = found["residual_norm"] / np.sqrt(qr.model.solution.df_resid)
            found["std_errors"] = rse[:, None] * qr.unit_errors
        return found


class _SandwichRefits:
    """Standard errors and Wald tests by the fit's own estimator, which are NaN where those of `lm` are."""

    def __init__(self, qr: FitQR, slopes: Floats) -> None:
        model, covariance = qr.model, qr.model.covariance
        assert isinstance(covariance.estimator, Sandwich)
        self._qr, self._slopes, self._estimator = qr, slopes, covariance.estimator
        self._leverage = qr.leverage() if self._estimator.uses_leverage else None
        self._clusters = Clusters.of(model, *self._estimator.clusters) if self._estimator.clusters else None
        count = len(self._clusters) if self._clusters else None
        self._correction = self._estimator.correction(model.solution.n, model.solution.df_resid, count)
        # What the design rules out, whatever the response.
        unit = replace(covariance, root=np.eye(len(qr.q)), floor=0.0)
        self._directions = unit.spread(qr.loadings / qr.unit_errors[:, None])
        self._testable = 0 < len(slopes) <= self._estimator.most_constraints(covariance.df) and bool(
            np.isfinite(unit.spread(slopes)).all()
        )

    def __call__(self, residuals: Floats, norms: Floats, tested: Floats) -> tuple[Floats, Floats]:
        estimator, k = self._estimator, len(self._slopes)
        scores = self._qr.q * estimator.adjusted(residuals, self._leverage)[:, None]
        terms = estimator.terms(scores, self._clusters.sums if self._clusters else None)
        lengths = np.where(norms, norms, 1.0)[:, None]
        meat = terms @ terms.transpose(0, 2, 1) / lengths[:, None] ** 2
        spreads, wald = sandwich_tests(
            meat, self._directions, self._slopes, tested / lengths, residuals.shape[1]
        )
        f = wald / (k * self._correction) if self._testable else np.full(len(meat), np.nan)
        return spreads * lengths * np.sqrt(self._correction) * self._qr.unit_errors, f
