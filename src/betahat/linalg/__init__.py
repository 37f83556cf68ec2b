"""Accumulate, merge and solve. Nothing here knows a column's name."""

from betahat.linalg import strips
from betahat.linalg.basis import Basis
from betahat.linalg.block import NOWHERE, Block, Coded
from betahat.linalg.extended import Pair, high
from betahat.linalg.moments import Moments, accumulate
from betahat.linalg.pilot import PILOT_COLUMNS, first_basis, rows_repeat
from betahat.linalg.quantiles import Pass, quantiles
from betahat.linalg.rank import Columns
from betahat.linalg.solution import Projection, Solution
from betahat.linalg.solve import solve, submodel

__all__ = [
    "NOWHERE",
    "PILOT_COLUMNS",
    "Basis",
    "Block",
    "Coded",
    "Columns",
    "Moments",
    "Pair",
    "Pass",
    "Projection",
    "Solution",
    "accumulate",
    "first_basis",
    "high",
    "quantiles",
    "rows_repeat",
    "solve",
    "strips",
    "submodel",
]
