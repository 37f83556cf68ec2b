"""What a robust `Covariance` says of one fit, for thousands at once, which lie along the first axis."""

from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.linalg import solve_stack
from betahat.model.covariance import rounding_floor


def sandwich_tests(
    meat: Floats, units: Floats, directions: Floats, effects: Floats, n: Any, perfect: Any = False
) -> tuple[Floats, Floats]:
    """The standard deviations along some unit loadings, and the Wald statistic t'V⁻¹t of some directions.

    Both are NaN where the variance is only rounding, and are still to be scaled.

    `meat` (fits × rank × rank) is the covariance of the effects, from residuals that were scaled to length 1.
    `units` and `directions` are rows of length 1 or 0, for each fit or for all. The latter are orthogonal.
    `effects` (fits × directions) are t, the estimates in those directions.
    """
    count, k = effects.shape
    n, perfect = np.broadcast_to(n, count), np.broadcast_to(perfect, count)
    deviations = np.sqrt(np.einsum("...ij,...ij->...i", units @ meat, units).clip(0))
    tested = np.broadcast_to(_nonzero(directions), effects.shape)
    variances = directions @ meat @ directions.swapaxes(-1, -2)
    # t'V⁻¹t is what the Cholesky factor of V, bordered by t, explains of that border.
    bordered = np.zeros((k + 1, k + 1, count))
    bordered[:k, :k], bordered[:k, k] = variances.transpose(1, 2, 0), effects.T
    stack = solve_stack(bordered, tested.T)
    definite = (stack.kept[:k] == tested.T).all(axis=0)

    # Traces bound the largest and the least variance, and settle most fits without their eigenvalues.
    trace, least = np.einsum("cii->c", meat), np.where(definite, stack.inverse_trace() ** -0.5, np.inf)
    floor = rounding_floor(np.sqrt(trace), n, perfect)
    near = np.fmin(least, deviations.min(axis=1, where=_nonzero(units), initial=np.inf)) < floor
    if near.any():
        floor[near] = rounding_floor(np.sqrt(np.linalg.eigvalsh(meat[near])[:, -1]), n[near], perfect[near])
        untested = (~tested[near] * trace[near, None])[:, :, None] * np.eye(k)
        least[near] = np.sqrt(np.linalg.eigvalsh(variances[near] + untested).min(axis=1, initial=np.inf))
    deviations[deviations < floor[:, None]] = np.nan
    return deviations, np.where(definite & (least > floor), stack.explained_squares(), np.nan)


def _nonzero(rows: Floats) -> Mask:
    nonzero: Mask = np.einsum("...j,...j->...", rows, rows) > 0
    return nonzero
