"""Linear regression with R's answers.

import betahat as bh

fit = bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins")
print(fit)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from betahat.errors import BetahatError, BetahatWarning, DataError, FormulaError, LimitError

if TYPE_CHECKING:
    from betahat.data.files import read as read
    from betahat.model import Fit as Fit
    from betahat.model import lm as lm

# Each name is imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "Fit": "model",
    "lm": "model",
    "read": "data.files",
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
