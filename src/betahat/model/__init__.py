"""Fitting, and what a fit can say for itself."""

from betahat.model.fit import Fit
from betahat.model.fitting import lm, load, refit
from betahat.model.named_vector import NamedVector
from betahat.model.rowwise import Rowwise

__all__ = ["Fit", "NamedVector", "Rowwise", "lm", "load", "refit"]
