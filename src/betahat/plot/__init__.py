"""Pictures of fits and of what is computed from them. Each takes an optional `ax`, and returns its figure."""

from betahat.plot.estimates import added_variable, coefficients
from betahat.plot.fitted import fit
from betahat.plot.model_selection import selection
from betahat.plot.null_distribution import test
from betahat.plot.residual import diagnostics, residuals
from betahat.plot.sampling_distribution import sampling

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
