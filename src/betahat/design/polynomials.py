"""Orthogonal polynomials of a column that arrives in batches.

A Gauss quadrature rule of d + 1 points has the same moments as the values it was made from, up to order
2d + 1. So each batch is reduced to such a rule, and the polynomials of the pooled rules are those of the
whole column: one pass, and no powers of the data are ever summed.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.linalg import Pass


class Recurrence(NamedTuple):
    """q[k+1] = ((x - centres[k]) q[k] - steps[k-1] q[k-1]) / steps[k], from q[0] = 1/sqrt(rows).

    `centres[0]` is the mean, and `steps[0]` the root mean square deviation. There are fewer steps than
    were asked for if the column has too few distinct values.
    """

    rows: float
    centres: list[float]
    steps: list[float]

    def columns(self, x: Any) -> list[Any]:
        """The polynomials of degree 1 and up: of an array, or of anything else that has arithmetic."""
        found = [self.rows**-0.5]
        for k, step in enumerate(self.steps):
            raised = (x - self.centres[k]) * found[k]
            found.append((raised - self.steps[k - 1] * found[k - 1] if k else raised) / step)
        return found[1:]


def recurrence(over: Pass, degree: int) -> Recurrence:
    points, weights = map(np.concatenate, zip(*over(partial(_quadrature, degree)), strict=True))
    if not len(points):
        return Recurrence(0.0, [np.nan], [])
    centres, steps = _lanczos(points, weights, min(degree, len(np.unique(points)) - 1))
    return Recurrence(float(round(weights.sum())), centres.tolist(), steps.tolist())


def _quadrature(degree: int, values: Floats) -> tuple[Floats, Floats]:
    if len(values) <= 4096:
        return values, np.ones(len(values))
    if len(np.unique(values[:256])) <= degree:
        distinct, counts = np.unique(values, return_counts=True)
        if len(distinct) <= degree + 1:
            return distinct, counts.astype(np.float64)
    centres, steps = _lanczos(values, np.ones(len(values)), degree)
    points, vectors = np.linalg.eigh(np.diag(centres - centres[0]) + np.diag(steps, -1))
    return points + centres[0], len(values) * np.square(vectors[0])


def _lanczos(points: Floats, weights: Floats, degree: int) -> tuple[Floats, Floats]:
    weights = weights / weights.sum()
    mean = weights @ points
    spread = np.abs(points - mean).max() or 1.0
    x = (points - mean) / spread
    basis = np.empty((degree + 1, len(x)))
    basis[0] = np.sqrt(weights)
    centres, steps = np.empty(degree + 1), np.empty(degree)
    for k in range(degree + 1):
        raised = x * basis[k]
        centres[k] = raised @ basis[k]
        if k < degree:
            for _ in range(2):  # twice is enough to keep them orthogonal
                raised -= (basis[: k + 1] @ raised) @ basis[: k + 1]
            steps[k] = np.linalg.norm(raised)
            basis[k + 1] = raised / steps[k]
    return mean + spread * centres, spread * steps
