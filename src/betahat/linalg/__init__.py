"""Accumulate, merge and solve. Nothing here knows a column's name."""

from betahat.linalg import kernels
from betahat.linalg.batched import Stack, solve_stack
from betahat.linalg.block import NOWHERE, Block, Coded
from betahat.linalg.double_double import DoubleDouble, high
from betahat.linalg.grouped import moments_by
from betahat.linalg.grouped_moments import GroupedMoments
from betahat.linalg.grouped_solve import GroupedProjection, GroupedSolution, solve_by
from betahat.linalg.moments import Moments, Products, accumulate, add_products, products_between
from betahat.linalg.pilot import PILOT_COLUMNS, first_preconditioner, rows_repeat
from betahat.linalg.preconditioner import Preconditioner
from betahat.linalg.quantiles import Pass, quantiles
from betahat.linalg.rank import ColumnTraits
from betahat.linalg.solution import Projection, Solution
from betahat.linalg.solve import solve, submodel, submodel_effects

__all__ = [
    "NOWHERE",
    "PILOT_COLUMNS",
    "Block",
    "Coded",
    "ColumnTraits",
    "DoubleDouble",
    "GroupedMoments",
    "GroupedProjection",
    "GroupedSolution",
    "Moments",
    "Pass",
    "Preconditioner",
    "Products",
    "Projection",
    "Solution",
    "Stack",
    "accumulate",
    "add_products",
    "first_preconditioner",
    "high",
    "kernels",
    "moments_by",
    "products_between",
    "quantiles",
    "rows_repeat",
    "solve",
    "solve_by",
    "solve_stack",
    "submodel",
    "submodel_effects",
]
