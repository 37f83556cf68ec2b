"""How far each row lies from the fit, and how much it moves it."""

from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.model.residuals import Residuals


class Influence(NamedTuple):
    fitted: Floats
    residual: Floats
    leverage: Floats
    std_residual: Floats
    student_residual: Floats
    cooks_d: Floats


def influence(rows: Residuals) -> Influence:
    """The scaled residuals and Cook's distance are NaN for a row that is fitted exactly."""
    solution, leverage = rows.solution, rows.leverage()
    df = solution.df_resid
    left = np.where(leverage < 1, 1 - leverage, np.nan)
    standardised = rows.weighted_residuals() / solution.residual_norm * np.sqrt(df / left)
    squares = np.square(standardised)
    # Leaving a row out takes e²/(1 - h) from the RSS and one degree of freedom, with no refit.
    studentised = standardised * np.sqrt((df - 1 if df > 1 else np.nan) / np.maximum(df - squares, 0.0))
    cooks_d = squares * leverage / (left * (solution.rank + solution.absorbed_rank))
    return Influence(rows.fitted(), rows.residuals, leverage, standardised, studentised, cooks_d)
