"""Pictures of fits and of what is computed from them. Each takes an optional `ax`, and returns its figure."""

from betahat.plot.densities import test
from betahat.plot.draws import sampling
from betahat.plot.estimates import added_variable, coefficients
from betahat.plot.fitted import fit
from betahat.plot.residual import diagnostics, residuals
from betahat.plot.search import selection

__all__ = [
    "added_variable",
    "coefficients",
    "diagnostics",
    "fit",
    "residuals",
    "sampling",
    "selection",
    "test",
]
