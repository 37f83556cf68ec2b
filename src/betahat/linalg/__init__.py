"""Accumulate, merge and solve. Nothing here knows a column's name."""

from betahat.linalg import kernels
from betahat.linalg.block import NOWHERE, Block, Coded
from betahat.linalg.double_double import DoubleDouble, high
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
    "Moments",
    "Pass",
    "Preconditioner",
    "Products",
    "Projection",
    "Solution",
    "accumulate",
    "add_products",
    "first_preconditioner",
    "high",
    "kernels",
    "products_between",
    "quantiles",
    "rows_repeat",
    "solve",
    "submodel",
    "submodel_effects",
]
