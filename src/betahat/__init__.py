"""Linear regression with R's answers.

import betahat as bh

fit = bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins")
print(fit)
"""

from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING, Any

from betahat.errors import BetahatError, BetahatWarning, DataError, FormulaError, LimitError

if TYPE_CHECKING:
    from betahat import plot as plot
    from betahat.by_group import lm_by as lm_by
    from betahat.diagnostics.boxcox import boxcox as boxcox
    from betahat.diagnostics.check import check as check
    from betahat.diagnostics.cor import cor as cor
    from betahat.diagnostics.influence import influence as influence
    from betahat.diagnostics.vif import vif as vif
    from betahat.inference.anova import anova as anova
    from betahat.inference.compare import compare as compare
    from betahat.inference.evaluate import evaluate as evaluate
    from betahat.inference.explain import explain as explain
    from betahat.inference.hypothesis import test as test
    from betahat.inference.means import means as means
    from betahat.inference.slopes import slopes as slopes
    from betahat.io import read as read
    from betahat.model import Fit as Fit
    from betahat.model import lm as lm
    from betahat.model import load as load
    from betahat.model.penalized_fit import PenalizedFit as PenalizedFit
    from betahat.penalized.components import pcr as pcr
    from betahat.penalized.components import pls as pls
    from betahat.penalized.shrinkage import lasso as lasso
    from betahat.penalized.shrinkage import ridge as ridge
    from betahat.reporting import report as report
    from betahat.resampling.bootstrap import bootstrap as bootstrap
    from betahat.resampling.simulate import simulate as simulate
    from betahat.selection.cv import cv as cv
    from betahat.selection.stepwise import step as step
    from betahat.selection.subsets import subsets as subsets

# Each name is imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "read": "io",
    "check": "diagnostics.check",
    "boxcox": "diagnostics.boxcox",
    "influence": "diagnostics.influence",
    "cor": "diagnostics.cor",
    "vif": "diagnostics.vif",
    "anova": "inference.anova",
    "compare": "inference.compare",
    "evaluate": "inference.evaluate",
    "explain": "inference.explain",
    "test": "inference.hypothesis",
    "means": "inference.means",
    "slopes": "inference.slopes",
    "Fit": "model",
    "lm": "model",
    "lm_by": "by_group",
    "load": "model",
    "bootstrap": "resampling.bootstrap",
    "simulate": "resampling.simulate",
    "cv": "selection.cv",
    "step": "selection.stepwise",
    "subsets": "selection.subsets",
    "lasso": "penalized.shrinkage",
    "ridge": "penalized.shrinkage",
    "pcr": "penalized.components",
    "pls": "penalized.components",
    "PenalizedFit": "model.penalized_fit",
    "plot": "plot",
    "report": "reporting",
}

__all__ = ["BetahatError", "BetahatWarning", "DataError", "FormulaError", "LimitError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("betahat")
    if name not in _HOMES:
        raise import_module("betahat.keywords").unknown_function(name)
    home = import_module(f"betahat.{_HOMES[name]}")
    value = home if _HOMES[name] == name else getattr(home, name)
    if isinstance(value, FunctionType):
        value = import_module("betahat.keywords").naming_keywords(value)
        value.__module__ = __name__  # where pickle will find it
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
