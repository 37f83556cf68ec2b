"""Whether a fit can be trusted: its assumptions, its influential rows and its collinear terms."""

from betahat.diagnostics.assumptions import Assumption
from betahat.diagnostics.checkup import Check, check
from betahat.diagnostics.correlation import Correlations, cor
from betahat.diagnostics.inflation import Inflation, vif
from betahat.diagnostics.remedies import Remedy
from betahat.diagnostics.sums import InfluentialRow

__all__ = [
    "Assumption",
    "Check",
    "Correlations",
    "Inflation",
    "InfluentialRow",
    "Remedy",
    "check",
    "cor",
    "vif",
]
