"""One least-squares problem under many weightings of its rows, as a bootstrap needs.

Regressing the residuals on Q gives the change in the fit, from well-conditioned cross-products.
"""

from collections.abc import Callable

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.linalg.batched import solve_stack

_NULL = 1e-11  # the share of a direction's length that rounding in Q could leave in a weighting
_ORTHOGONAL = 1e-7  # a cosine with a lost direction that leaves a coefficient estimable


def reweighted_changes(
    grams: Floats, q: Floats, loadings: Floats, row_weights: Callable[[Mask], Floats]
) -> tuple[Floats, Mask]:
    """Each weighting's change in the coefficients, NaN for those that it cannot estimate, and whether that
    answer can be trusted. The others are for `solve`.

    `grams` are the weighted cross-products of `q` (rank × n) and of the residuals scaled to length 1, which
    is also the unit of the changes. `row_weights` gives some of the weightings, as so many × n.
    """
    stack = solve_stack(grams, squares=np.diagonal(grams).T + 1)  # the columns had length 1
    changes: Floats = (loadings @ stack.coefficients()).T
    trusted = stack.accurate(q.shape[1], judged=stack.kept)  # the RSS is not wanted
    sizes = np.hypot.reduce(loadings, axis=1, initial=0.0)
    for column in np.flatnonzero(~stack.kept[:-1].all(axis=1)).tolist():
        short = ~stack.kept[column]
        directions = stack.dependency(column)[:, short].T
        directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        lost = np.abs(directions @ loadings.T) > _ORTHOGONAL * sizes
        changes[short] = np.where(lost, np.nan, changes[short])
        # The rows can tell whether a direction is lost far better than their cross-products can.
        trusted[short] &= np.einsum("ij,ij->i", np.square(directions @ q), row_weights(short)) < _NULL**2
    return changes, trusted
