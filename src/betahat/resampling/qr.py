"""The QR factorisation of a fit's design, held in memory, which makes refitting cheap.

With weights W, √W·X = Q·R where Q has orthonormal columns. Adding errors e/√w to the response then moves the
coefficients by R⁻¹·Q'e and leaves the residuals e - QQ'e, however collinear X is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.arrays import Floats
from betahat.data import Column
from betahat.errors import BetahatError, listing
from betahat.model import Residuals
from betahat.model.augment import gather
from betahat.model.fitted_model import FittedModel
from betahat.parallel import numerics


@dataclass(frozen=True)
class FitQR:
    model: FittedModel
    roots: Floats
    """√w."""
    residuals: Floats
    """Times √w."""
    response: Floats
    """Less any offset, and times √w."""
    loadings: Floats
    """R⁻¹, as p × rank, with NaN for aliased coefficients."""

    @staticmethod
    def of(model: FittedModel) -> "FitQR":
        solution = model.solution
        if absorbed := model.design.terms.absorbed_labels:
            raise BetahatError(
                f"A fit that absorbs {listing(absorbed)} cannot be simulated or resampled, since each refit "
                "would have to estimate those effects again. Put them before the |, as factor() terms."
            )
        if not solution.rank:
            raise BetahatError("The model has no coefficients to estimate. Add a term or an intercept.")
        roots, residuals, response = gather(model.scan, solution, _vectors)
        with numerics():
            return FitQR(model, roots, residuals, response, solution.estimates()[1])

    @cached_property
    def q(self) -> Floats:
        """Q', as rank × n."""
        rank = self.model.solution.rank
        q, done = np.empty((rank, self.model.solution.n)), 0
        for piece in self.model.each(_orthonormal, rank):
            q[:, done : done + piece.shape[1]] = piece
            done += piece.shape[1]
        return q

    @cached_property
    def unit_errors(self) -> Floats:
        """The standard errors that σ = 1 gives."""
        errors: Floats = np.hypot.reduce(self.loadings, axis=1, initial=0.0)
        return errors

    def leverage(self) -> Floats:
        leverage: Floats = np.einsum("ij,ij->j", self.q, self.q)
        return leverage


def _roots(rows: Residuals) -> Floats:
    return np.ones(len(rows.residuals)) if rows.weights is None else np.sqrt(rows.weights)


def _orthonormal(rows: Residuals) -> Floats:
    return rows.projection.loadings() * _roots(rows)


def _vectors(rows: Residuals) -> tuple[Column, ...]:
    roots, chunk = _roots(rows), rows.chunk
    return roots, rows.weighted_residuals(), (chunk.response - chunk.offset) * roots
