"""Fitting, and what a fit can say for itself."""

from betahat.model.fit import Fit
from betahat.model.fitted_model import FittedModel
from betahat.model.fitting import lm, load, refit
from betahat.model.named_vector import NamedVector
from betahat.model.residuals import Residuals
from betahat.model.specification import Specification

__all__ = ["Fit", "FittedModel", "NamedVector", "Residuals", "Specification", "lm", "load", "refit"]
