"""The answers to `bh.plot(fit)`, which users of R try first, and to other libraries' names for plots."""

from types import ModuleType
from typing import NoReturn

from betahat.errors import BetahatError, listing, suggest
from betahat.model.hints import UnknownAttribute

# By the names of the classes, so that this file need not import every kind of result.
_CALLS = {
    "Fit": "bh.plot.fit(fit) for the data and the line, or bh.plot.diagnostics(fit) for R's four panels",
    "str": 'bh.plot.scatter("y ~ x", data)',
    "Evaluation": "bh.plot.residuals(evaluation)",
    "Simulation": "bh.plot.sampling(simulation)",
    "Bootstrap": "bh.plot.sampling(bootstrap)",
    "TTest": "bh.plot.test(test)",
    "FTest": "bh.plot.test(test)",
    "CrossValidation": "bh.plot.selection(validation)",
    "Means": "bh.plot.means(means)",
    "Pairs": "bh.plot.pairs(pairs)",
    "Slopes": 'bh.plot.slopes(fit, "x")',
    "BoxCox": "bh.plot.boxcox(fit)",
    "RowInfluence": "bh.plot.influence(fit)",
    "PenalizedFit": "bh.plot.path(fit) or bh.plot.validation(fit)",
    "Selection": "bh.plot.selection(search)",
}

_PICTURES = {
    **dict.fromkeys(("qq", "qqplot", "qqnorm", "leverage", "cooks"), "bh.plot.diagnostics(fit)"),
    **dict.fromkeys(("resid", "residplot", "residual_plot"), "bh.plot.residuals(fit)"),
    **dict.fromkeys(("line", "abline", "regplot", "lmplot", "plot"), "bh.plot.fit(fit)"),
    **dict.fromkeys(("avplot", "avplots", "partregress"), "bh.plot.added_variable(fit)"),
    "show": "matplotlib.pyplot.show()",
    "savefig": "the savefig of the figure that a plot returns",
}


class PlotModule(ModuleType):
    def __getattr__(self, name: str) -> NoReturn:
        instead = f"Use {_PICTURES[name]}." if name in _PICTURES else suggest(name, vars(self)["__all__"])
        raise UnknownAttribute(f"bh.plot has no {name!r}. {instead}")

    def __call__(self, subject: object = None, *others: object, **options: object) -> NoReturn:
        known = (_CALLS[kind.__name__] for kind in type(subject).__mro__ if kind.__name__ in _CALLS)
        call = next(known, f"one of {listing(self.__all__, 'or', 30)}, as in {_CALLS['str']}")
        raise BetahatError(f"bh.plot holds a function for each kind of picture. Call {call}.")
