"""Pictures of fits and of what is computed from them. Each takes an optional `ax`, and returns its figure."""

import sys

from betahat.keywords import naming_keywords
from betahat.plot.added_variables import added_variable
from betahat.plot.boxcox_profile import boxcox
from betahat.plot.called_module import PlotModule
from betahat.plot.coefficient_intervals import coefficients
from betahat.plot.effects import means, pairs, slopes
from betahat.plot.fitted import fit
from betahat.plot.model_selection import selection
from betahat.plot.null_distribution import test
from betahat.plot.penalized import path, validation
from betahat.plot.residual import diagnostics, residuals
from betahat.plot.row_influence import influence
from betahat.plot.sampling_distribution import sampling
from betahat.plot.scatterplot import scatter

__all__ = [
    "added_variable",
    "boxcox",
    "coefficients",
    "diagnostics",
    "fit",
    "influence",
    "means",
    "pairs",
    "path",
    "residuals",
    "sampling",
    "scatter",
    "selection",
    "slopes",
    "test",
    "validation",
]

for _name in __all__:
    globals()[_name] = naming_keywords(globals()[_name])
    globals()[_name].__module__ = __name__  # where pickle will find it

sys.modules[__name__].__class__ = PlotModule
