"""An unknown keyword or function is answered with the right one."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from betahat.errors import BetahatError, suggest

P = ParamSpec("P")
R = TypeVar("R")

# What other libraries call a keyword, and ours in the order that they are tried.
_OURS = {
    "newdata": ["new", "data"],
    "exog": ["new"],
    "data": ["new"],
    "df": ["data"],
    "alpha": ["level", "penalty"],
    "conf_level": ["level"],
    "confidence": ["level"],
    "lambda_": ["penalty"],
    "cov_type": ["vcov"],
    "groups": ["cluster"],
    "maxlags": ["lags"],
    "sample_weight": ["weights"],
    "random_state": ["seed"],
    "typ": ["type"],
    "type": ["scale"],
    "cv": ["folds"],
    "k": ["folds"],
    **{name: ["reps"] for name in ("nsim", "R", "B", "n_resamples")},
    **{name: ["interval"] for name in ("se_fit", "intervals")},
}
_FUNCTIONS = {
    name: instead
    for names, instead in {
        "ols OLS feols regress linregress fit": 'bh.lm("y ~ x", data)',
        "LinearRegression": 'bh.lm("y ~ x", data), or betahat.sklearn.LinearRegressor',
        "read_csv read_excel": "bh.read(path), or give lm the path itself",
        "glm GLM Logit logit": "another library, such as statsmodels: betahat fits only linear models",
        "TukeyHSD emmeans": 'bh.means(fit, "g").pairs()',
        "predict": "fit.predict(new)",
        "update": 'fit.update(". ~ . + x")',
        **{name: f"fit.{name}()" for name in ("summary", "confint", "tidy", "glance", "augment")},
        **{name: f"fit.{name}" for name in ("coef", "residuals", "fitted", "vcov")},
    }.items()
    for name in names.split()
}


class UnknownKeyword(BetahatError, TypeError):
    pass


def naming_keywords(function: Callable[P, R]) -> Callable[P, R]:
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return function
    known = [n for n, p in parameters.items() if n != "self" and p.kind is not p.VAR_POSITIONAL]

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name in keywords:
            if name not in parameters:
                raise unknown_keyword(function.__name__, name, keywords[name], known)
        return function(*arguments, **keywords)

    return checked


def unknown_function(name: str) -> AttributeError:
    instead = f" Use {_FUNCTIONS[name]}." if name in _FUNCTIONS else ""
    return AttributeError(f"module 'betahat' has no attribute {name!r}.{instead}")


def unknown_keyword(function: str, name: str, value: object, known: list[str]) -> UnknownKeyword:
    ours = next((other for other in _OURS.get(name, ()) if other in known), None)
    if ours == "level" and name == "alpha":
        level = 1 - value if isinstance(value, float) and 0 < value < 0.5 else 0.95
        advice = f"Write level={level:g}, which is 1 - alpha."
    elif ours is None and function == "predict" and not suggest(name, known).startswith("Did"):
        advice = f'If it is a predictor, write predict({{"{name}": [...]}}). {suggest(name, known)}'
    else:
        advice = f"Write {ours}=." if ours else suggest(name, known)
    return UnknownKeyword(f"{function}() has no keyword {name!r}. {advice}")
