"""Which of a solution's columns are combinations of which others, exactly or nearly."""

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.solution import Solution

NEGLIGIBLE = 1e-7
"""A column's share in an exact dependency, below which it is rounding."""
_NEARLY = 1e-4  # the share of a column's length that remains after the others: a VIF of 1e8


def dependencies(solution: Solution) -> tuple[Floats, Floats]:
    """The combinations of columns that are zero (p × aliased columns), and the columns' lengths.

    The combinations are of columns scaled to length 1, with the largest entry 1 and rounding set to 0.
    Where there is an intercept the lengths are about the means, and its own share is left out.
    """
    p = solution.p
    aliased = np.flatnonzero(~solution._kept[:p])
    norms = solution._column_norms()[:p].copy()
    norms[norms == 0] = 1.0
    shares = solution._outer[:p, aliased] * norms[:, None]
    shares[np.abs(shares) <= solution._tolerance[aliased]] = 0.0
    shares[aliased, np.arange(len(aliased))] = norms[aliased]
    shares[: solution.intercept] = 0.0
    shares /= np.abs(shares).max(axis=0, initial=0.0)
    shares[np.abs(shares) < NEGLIGIBLE] = 0.0
    return (
        shares,
        norms if solution._preconditioner.scale is None else norms / solution._preconditioner.scale[:p],
    )


def nearly_aliased(solution: Solution) -> Mask:
    left, norms = solution._triangle.diagonal(), solution._column_norms()
    nearly: Mask = (solution._kept & (left < _NEARLY * norms))[: solution.p]
    return nearly


def made_of(solution: Solution, columns: Indices, share: float) -> list[Indices]:
    """For each of these columns, the earlier ones that have more than this share in it."""
    p, shift = solution.p, solution._preconditioner.shift
    norms, scale = solution._column_norms()[:p], solution._scale[:p]
    found = []
    for column, weights in zip(columns, solution._unshifted()[:, columns].T, strict=True):
        sizes = np.abs(weights) * norms / scale
        floor = max(share * sizes[int(solution.intercept) :].max(), solution._tolerance[column])
        others = np.flatnonzero(sizes[:column] > floor)
        if solution.intercept and len(others) > 1 and others[0] == 0 and shift is not None:
            # The intercept's share is a difference of the columns' means, and as uncertain as those are.
            means = np.abs(shift[:p] / norms.clip(1e-300)) * scale * norms[0] / scale[0]
            others = others[int(sizes[0] <= floor * means[others].max()) :]
        found.append(others)
    return found


def centred_r_factor(solution: Solution) -> tuple[Indices, Floats]:
    """Independent columns other than the constant, and the triangle of their QR once centred and scaled."""
    rows, kept = solution._r_factor().high, np.flatnonzero(solution._kept[: solution.p])
    triangle = rows[np.ix_(kept, kept)]
    if solution.intercept:
        kept, triangle = kept[1:], triangle[1:, 1:]
    elif solution._spans_constant:  # the constant takes the place of a column that helps to span it
        spare = np.argmax(np.abs(solution._outer[kept, solution.p]) * np.linalg.norm(triangle, axis=0))
        kept, others = np.delete(kept, spare), np.delete(triangle, spare, axis=1)
        constant = rows[solution._kept, solution.p]
        triangle = np.linalg.qr(np.column_stack([constant, others])).R[1:, 1:]
    return kept, triangle / np.linalg.norm(triangle, axis=0)
