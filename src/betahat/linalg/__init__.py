"""Accumulate, merge and solve. Nothing here knows a column's name."""

from betahat.linalg import kernels
from betahat.linalg.block import NOWHERE, Block, Coded
from betahat.linalg.double_double import DoubleDouble, high
from betahat.linalg.moments import Moments, accumulate
from betahat.linalg.pilot import PILOT_COLUMNS, first_preconditioner, rows_repeat
from betahat.linalg.preconditioner import Preconditioner
from betahat.linalg.quantiles import Pass, quantiles
from betahat.linalg.rank import Columns
from betahat.linalg.solution import Projection, Solution
from betahat.linalg.solve import solve, submodel

__all__ = [
    "NOWHERE",
    "PILOT_COLUMNS",
    "Block",
    "Coded",
    "Columns",
    "DoubleDouble",
    "Moments",
    "Pass",
    "Preconditioner",
    "Projection",
    "Solution",
    "accumulate",
    "first_preconditioner",
    "high",
    "kernels",
    "quantiles",
    "rows_repeat",
    "solve",
    "submodel",
]
