"""Fitting, and what a fit can say for itself."""

from betahat.model.fit import Fit
from betahat.model.fitting import lm, load, refit
from betahat.model.named import Named
from betahat.model.rowwise import Rowwise

__all__ = ["Fit", "Named", "Rowwise", "lm", "load", "refit"]
