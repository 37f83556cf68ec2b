"""The functions of a formula that treat each row on its own. Parameters have R's names."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from betahat.data.columns import Factor, is_missing, logical
from betahat.design.factor_functions import FACTOR_FUNCTIONS
from betahat.design.operators import as_date, power, sequence
from betahat.design.values import (
    Matrix,
    Unusable,
    Value,
    combine,
    flag,
    floats,
    is_time,
    labelled,
    numbers,
    whole_number,
)
from betahat.errors import suggest


def _elementwise(function: Callable[[Any], Any]) -> Callable[[Value], Value]:
    return lambda x: function(floats(x))


def _log(x: Value, base: Value = None) -> Value:
    if base is None:
        return np.log(floats(x))
    if isinstance(base, float) and base in (2, 10):
        return (np.log2 if base == 2 else np.log10)(floats(x))
    return np.log(floats(x)) / np.log(floats(base))


def _round(x: Value, digits: Value = 0) -> Value:
    """To the nearer of the two candidates as floats, so 0.15 is 0.1 as in R. Only a true tie goes to even."""
    values, unit = floats(x), 10.0 ** whole_number(digits, "digits", -15, 15)
    steps = np.floor(values * unit)
    down, up = steps / unit, np.ceil(values * unit) / unit
    nearer_down = (values - down < up - values) | ((values - down == up - values) & (steps % 2 == 0))
    return np.where(nearer_down, down, up)[()]


def _extreme(plain: np.ufunc, skipping: np.ufunc, x: Value, *others: Value, na_rm: Value = False) -> Value:
    return reduce(skipping if flag(na_rm, "na.rm") else plain, _alike(x, *others))


def _alike(*values: Value) -> list[Value]:
    """Times stay times, so that days never meet seconds."""
    return list(values) if all(map(is_time, values)) else [floats(value) for value in values]


def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    truth = floats(test)
    if not np.ndim(truth):
        raise Unusable("The test of ifelse() must involve a column.")
    sides = (yes, no)
    truths = [isinstance(s, bool) or (isinstance(s, Factor) and s.kind == "logical") for s in sides]
    if not any(isinstance(s, str | Factor) and not known for s, known in zip(sides, truths, strict=True)):
        yes, no = _alike(yes, no)
        chosen: Value = np.where(truth, yes, no)
        chosen[np.isnan(truth)] = None
        return logical(chosen == 1, np.isnan(chosen)) if all(truths) else chosen
    index: dict[str, int] = {}
    first, second = (labelled(side) for side in sides)
    one, other = (f.recode([index.setdefault(k, len(index)) for k in f.labels]) for f in (first, second))
    return Factor(np.where(np.isnan(truth), -1, np.where(truth, one, other)), list(index))


def _cbind(*columns: Value) -> Matrix:
    return Matrix(
        [c for value in columns for c in (value.columns if isinstance(value, Matrix) else [_column(value)])]
    )


def _column(value: Value) -> Value:
    plain = isinstance(value, np.ndarray) and value.dtype.kind in "fiu"  # a block converts it as it copies
    if not plain and not np.ndim(floats(value)):
        raise Unusable("cbind() takes columns.")
    return value if plain else numbers(value)


def _as_numeric(x: Value) -> Value:
    if not isinstance(x, Factor) or x.kind == "logical":
        return numbers(x)
    values = np.array([*map(_number, x.labels), np.nan])
    words = np.isnan(values[:-1])
    if words.any() and (x.kind == "category" or (words.all() and len(words) > 1)):
        return numbers(x)  # R would give the levels' positions, which is seldom what was meant
    return values[x.codes]


def _number(label: str) -> float:
    try:
        return float(label)
    except ValueError:
        return np.nan


def _is_na(x: Value) -> Factor:
    if isinstance(x, Matrix) or not np.ndim(column := x.codes if isinstance(x, Factor) else floats(x)):
        raise Unusable("This needs one column of the data.")
    return logical(is_missing(x if isinstance(x, Factor) else column))


_MATHEMATICS: dict[str, Callable[[Any], Any]] = {
    **{
        name: getattr(np, name)
        for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "cbrt", "square")
    },
    **{name: getattr(np, name) for name in ("abs", "sign", "floor", "trunc")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "ceiling": np.ceil,
    "gamma": special.gamma,
    "lgamma": special.gammaln,
    "qlogis": special.logit,
    "plogis": special.expit,
    "qnorm": special.ndtri,
    "pnorm": special.ndtr,
}

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _elementwise(function) for name, function in _MATHEMATICS.items()},
    **FACTOR_FUNCTIONS,
    "I": lambda x: x,
    "offset": lambda x: numbers(x),
    "c": combine,
    "seq": lambda start, to, by=None: sequence(start, to, by),
    "log": _log,
    "round": _round,
    "power": lambda x, y: power(numbers(x), numbers(y)),
    "atan2": lambda y, x: np.arctan2(floats(y), floats(x)),
    "pmin": partial(_extreme, np.minimum, np.fmin),
    "pmax": partial(_extreme, np.maximum, np.fmax),
    "ifelse": _ifelse,
    "is.na": _is_na,
    "cbind": _cbind,
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(floats(_as_numeric(x))),
    "as.Date": as_date,
}

_SYNONYMS = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "as.factor": "factor",
    "ordered": "factor",
    "as.ordered": "factor",
    "as.double": "as.numeric",
    "absolute": "abs",
    "ceil": "ceiling",
    "logit": "qlogis",
    "maximum": "pmax",
    "minimum": "pmin",
    "pow": "power",
    "where": "ifelse",
    "isnan": "is.na",
    "standardize": "scale",
}


_SHIFTS = {
    **dict.fromkeys(("lag", "shift", "l", "L"), ("lag", "shift(1)")),
    "lead": ("lead", "shift(-1)"),
    "diff": ("change", "diff()"),
}
_ADVICE = {
    "ln": "The natural logarithm is log().",
    "s": "For a smooth curve use a spline, such as ns(x, 4).",
    "i": "Write factor(x) for categories, and a:b for an interaction.",
}


def advice_on_shift(function: str, column: str = "x") -> str:
    suffix, method = _SHIFTS[function]
    made = f'data["{column}_{suffix}"] = data["{column}"].{method}'
    return f"Make the column first, as in {made}, within each unit of a panel."


def canonical(name: str, known: Any) -> str:
    """The name under which a function is known, without NumPy's prefix or another library's spelling."""
    prefix, _, rest = name.partition(".")
    bare = rest if prefix in ("np", "numpy", "math") else name
    bare = _SYNONYMS.get(bare, bare)
    if bare not in known:
        owner, _, method = bare.rpartition(".")
        advice = advice_on_shift(method, owner or "x") if method in _SHIFTS else _ADVICE.get(bare)
        raise Unusable(f"There is no function {name}(). {advice or suggest(bare, known)}")
    return bare
