"""The means, standard deviations and correlations of a solution's columns, without their rows.

A solution through the origin does not know the sum of its weighted residuals, which is otherwise 0. Unless
it is told, the response gets the mean of its fitted values, and the root mean square about that mean.
"""

from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.linalg.solution import Solution

_CONSTANT = 1e-14  # the share of a column's length that rounding can leave when its mean is taken out


class ColumnMoments(NamedTuple):
    """Of the model's columns, then of the response less any offset. They are weighted if the fit is."""

    means: Floats
    deviations: Floats
    """Standard deviations that divide by the sum of the weights."""
    root_weight: float
    """The root of that sum."""


def column_moments(solution: Solution, residual_sum: float = 0.0) -> ColumnMoments:
    rows, shift = _rows(solution, residual_sum), solution._preconditioner.shift
    along, centred = _centred(solution, rows, rows)
    root_weight = float(np.linalg.norm(rows[:, solution._constant]) / solution._scale[solution._constant])
    units, places = solution._scale * root_weight, [*range(solution.p), -1]
    means = along / units + (0.0 if shift is None else shift)
    deviations = np.linalg.norm(centred, axis=0) / units
    if (absorbed := solution._absorbed) is not None:
        means, deviations = absorbed.means, np.hypot(deviations, absorbed.between / root_weight)
    return ColumnMoments(means[places], deviations[places], root_weight)


def response_moments(solution: Solution) -> tuple[float, float, float]:
    """The response's mean and standard deviation, and the root of the sum of the weights."""
    means, deviations, root_weight = column_moments(solution)
    return float(means[-1]), float(deviations[-1]), root_weight


def correlations(solution: Solution, residual_sum: float) -> Floats:
    """Among the response, the fitted values and the columns but the intercept. NaN for what is constant.

    With absorbed effects they are those of what the effects leave.
    """
    rows = _rows(solution, residual_sum)
    fitted = np.where(solution._kept, rows[:, -1], 0.0)
    columns = np.column_stack([rows[:, -1], fitted, rows[:, int(solution.intercept) : solution.p]])
    centred = _centred(solution, rows, columns)[1]
    lengths = np.linalg.norm(centred, axis=0)
    centred /= np.where(lengths > _CONSTANT * np.linalg.norm(columns, axis=0), lengths, np.nan)
    matrix: Floats = np.clip(centred.T @ centred, -1.0, 1.0)
    np.fill_diagonal(matrix, matrix.diagonal().round())
    return matrix


def _rows(solution: Solution, residual_sum: float) -> Floats:
    rows, p = solution._r_factor().high, solution.p
    if residual_sum and not solution._spans_constant:
        rows[p, -1] = residual_sum * solution._response_scale * solution._scale[p] / rows[p, p]
        rows[-1, -1] = np.sqrt(np.maximum(rows[-1, -1] ** 2 - rows[p, -1] ** 2, 0.0))
    return rows


def _centred(solution: Solution, rows: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """The length of each column along the constant, and the rest of it."""
    constant = rows[:, solution._constant] / np.linalg.norm(rows[:, solution._constant])
    along = constant @ columns
    return along, columns - np.outer(constant, along)
