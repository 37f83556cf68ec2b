"""Linear regression with R's answers.

import betahat as bh

fit = bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins")
print(fit)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from betahat.errors import BetahatError, BetahatWarning, DataError, FormulaError, LimitError

if TYPE_CHECKING:
    from betahat import plot as plot
    from betahat.data.files import read as read
    from betahat.diagnostics import check as check
    from betahat.diagnostics import cor as cor
    from betahat.diagnostics import vif as vif
    from betahat.inference import anova as anova
    from betahat.inference import compare as compare
    from betahat.inference import evaluate as evaluate
    from betahat.inference import test as test
    from betahat.model import Fit as Fit
    from betahat.model import lm as lm
    from betahat.model import load as load
    from betahat.model.groups import lm_by as lm_by
    from betahat.reporting import report as report
    from betahat.resampling import bootstrap as bootstrap
    from betahat.resampling import simulate as simulate
    from betahat.selection import cv as cv
    from betahat.selection import step as step
    from betahat.selection import subsets as subsets

# Each name is imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "read": "data.files",
    "check": "diagnostics",
    "cor": "diagnostics",
    "vif": "diagnostics",
    "anova": "inference",
    "compare": "inference",
    "evaluate": "inference",
    "test": "inference",
    "Fit": "model",
    "lm": "model",
    "lm_by": "model.groups",
    "load": "model",
    "bootstrap": "resampling",
    "simulate": "resampling",
    "cv": "selection",
    "step": "selection",
    "subsets": "selection",
    "plot": "plot",
    "report": "reporting",
}

__all__ = ["BetahatError", "BetahatWarning", "DataError", "FormulaError", "LimitError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("betahat")
    if name not in _HOMES:
        raise AttributeError(f"module 'betahat' has no attribute {name!r}")
    home = import_module(f"betahat.{_HOMES[name]}")
    value = globals()[name] = home if _HOMES[name] == name else getattr(home, name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
