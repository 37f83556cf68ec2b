"""The functions of a formula that learn from a whole column.

`learn` sees the column's values, without the missing ones, and the call's other arguments. It returns plain
numbers and text, which are stored with the model and handed to `apply` for any rows, old or new.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from betahat.data.convert import label_of
from betahat.design import splines
from betahat.design.operators import power
from betahat.design.polynomials import Recurrence, recurrence
from betahat.design.values import (
    Declared,
    Matrix,
    Unusable,
    Value,
    constants,
    flag,
    floats,
    numbers,
    relabel,
    whole_number,
)
from betahat.linalg import DoubleDouble, Pass, quantiles

_MOST_DEGREES = 100
_MOST_INTERVALS = 10_000

State = dict[str, Any]


class Transform(NamedTuple):
    learn: Callable[..., State]
    apply: Callable[..., Value]


def _learn_poly(x: Pass, degree: Value = 1, raw: Value = False) -> State:
    if isinstance(degree, np.ndarray) or isinstance(raw, np.ndarray):
        raise Unusable("For several columns name the degree, as in poly(a, b, degree = 2).")
    order = whole_number(degree, "degree", 1, _MOST_DEGREES)
    if flag(raw, "raw"):
        return {"degree": order}
    found = recurrence(x, order)
    if len(found.steps) < order:
        raise Unusable(
            f"A polynomial of degree {order} needs more than {order} distinct values. Lower the degree."
        )
    return {"degree": order, **found._asdict()}


def _poly(x: Value, degree: int, **found: Any) -> Matrix:
    if found:
        return Matrix(list(Recurrence(**found).columns(floats(x))))
    return Matrix([power(numbers(x), float(k)) for k in range(1, degree + 1)])


def _learn_polym(*x: Pass, degree: Value = 1, raw: Value = False) -> State:
    if (
        len(x) < 2
        or math.comb(len(x) + whole_number(degree, "degree", 1, _MOST_DEGREES), len(x)) > _MOST_INTERVALS
    ):
        raise Unusable(f"This takes two columns or more, and may make up to {_MOST_INTERVALS:,} of them.")
    return {"polynomials": [_learn_poly(column, degree, raw) for column in x]}


def surface_powers(count: int, degree: int) -> list[tuple[int, ...]]:
    """The degree in each of `count` columns of each term of a surface. The first one's varies fastest."""
    powers: list[tuple[int, ...]] = [()]
    for _ in range(count):
        powers = [
            (*earlier, k) for k in range(degree + 1) for earlier in powers if sum(earlier) + k <= degree
        ]
    return powers[1:]


def _polym(*x: Value, polynomials: list[State]) -> Matrix:
    margins = [_poly(column, **state).columns for column, state in zip(x, polynomials, strict=True)]
    powers = surface_powers(len(x), polynomials[0]["degree"])
    columns = [reduce(mul, (m[k - 1] for m, k in zip(margins, each, strict=True) if k)) for each in powers]
    return Matrix(columns, tuple(".".join(map(str, each)) for each in powers))


def _mean_and_sd(x: Pass) -> tuple[float, float, float]:
    count, centres, steps = recurrence(x, 1)
    return centres[0], sum(steps) * math.sqrt(count / (count - 1)) if count > 1 else math.nan, count


def _learn_scale(x: Pass, center: Value = True, scale: Value = True) -> State:
    mean, sd, count = _mean_and_sd(x)
    middle = mean * center if isinstance(center, bool) else constants(center, "center")[0]
    if scale is True:  # as in R, the root mean square about whatever was subtracted
        spread = math.hypot(sd, (mean - middle) * math.sqrt(count / max(count - 1, 1)))
    else:
        spread = 1.0 if scale is False else constants(scale, "scale")[0]
    if not abs(spread) > 0 or math.isnan(middle):
        raise Unusable("A column cannot be scaled unless it has at least two different values.")
    return {"center": middle, "scale": spread}


def _scale(x: Value, center: float, scale: float) -> Value:
    return (numbers(x) - center) / scale


def _learn_cut(
    x: Pass,
    breaks: Value,
    labels: Value = None,
    include_lowest: Value = False,
    right: Value = True,
    dig_lab: Value = 3,
) -> State:
    edges = sorted(constants(breaks, "breaks"))
    if len(edges) == 1:
        count = whole_number(edges[0], "breaks", 2, _MOST_INTERVALS)
        least, most = quantiles(x, [0, 1]).tolist()
        edges = np.linspace(least, most, count + 1).tolist()
        edges[0], edges[-1] = least - (most - least) / 1000, most + (most - least) / 1000
    if len(edges) < 2 or not all(one < other for one, other in pairwise(edges)):
        raise Unusable("cut() needs breaks that all differ, and a column that is not constant.")
    lowest, closed_right = flag(include_lowest, "include.lowest"), flag(right, "right")
    if labels is None:
        names = _interval_names(edges, whole_number(dig_lab, "dig.lab", 1, 17), closed_right, lowest)
    elif isinstance(labels, tuple) and len(labels) == len(edges) - 1:
        names = list(map(label_of, labels))
    else:
        raise Unusable(f"'labels' must list {len(edges) - 1} names, one for each interval.")
    return {"breaks": edges, "labels": names, "lowest": lowest, "right": closed_right}


def _interval_names(edges: list[float], digits: int, right: bool, lowest: bool) -> list[str]:
    while len(set(texts := [f"{edge + 0.0:.{digits}g}" for edge in edges])) < len(edges):
        digits += 1
    infinity = " Inf" if edges[0] == -math.inf else "Inf"  # R pads it to the width of -Inf
    texts = [{"-inf": "-Inf", "inf": infinity}.get(text, text) for text in texts]
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(texts)]
    if lowest:
        end = 0 if right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return names


def _cut(x: Value, breaks: list[float], labels: list[str], lowest: bool, right: bool) -> Declared:
    values = floats(x)
    codes = np.searchsorted(np.array(breaks, np.float64), values, "left" if right else "right") - 1
    if lowest:
        codes[values == breaks[0 if right else -1]] = 0 if right else len(labels) - 1
    codes[codes >= len(labels)] = -1
    factor = relabel(Declared(codes, ()), labels)
    return Declared(factor.codes, factor.labels, "category")


def _learn_statistic(statistic: Callable[[Pass], float], x: Pass, na_rm: Value = True) -> State:
    flag(na_rm, "na.rm")  # missing values are skipped either way
    return {"value": float(statistic(x))}


def _learn_quantile(x: Pass, probs: Value = (0.0, 0.25, 0.5, 0.75, 1.0), na_rm: Value = True) -> State:
    flag(na_rm, "na.rm")
    shares = constants(probs, "probs")
    if not all(0 <= share <= 1 for share in shares):
        raise Unusable("'probs' must lie between 0 and 1.")
    found = quantiles(x, shares).tolist()
    return {"value": found if len(found) != 1 else found[0]}


def _statistic(x: Value, value: float | list[float]) -> Value:
    return tuple(value) if isinstance(value, list) else value


_STATISTICS: dict[str, Callable[[Pass], float]] = {
    "mean": lambda x: _mean_and_sd(x)[0],
    "sd": lambda x: _mean_and_sd(x)[1],
    "median": lambda x: quantiles(x, [0.5])[0],
    "min": lambda x: quantiles(x, [0])[0],
    "max": lambda x: quantiles(x, [1])[0],
}
STATISTICS = {*_STATISTICS, "quantile"}
"""Those whose value is the same in every row."""

TRANSFORMS = {
    "poly": Transform(_learn_poly, _poly),
    "polym": Transform(_learn_polym, _polym),
    "scale": Transform(_learn_scale, _scale),
    "center": Transform(lambda x: _learn_scale(x, scale=False), _scale),
    "cut": Transform(_learn_cut, _cut),
    "bs": Transform(splines.learn_bs, splines.spline),
    "ns": Transform(splines.learn_ns, splines.spline),
    "quantile": Transform(_learn_quantile, _statistic),
    **{name: Transform(partial(_learn_statistic, f), _statistic) for name, f in _STATISTICS.items()},
}


def widened(x: Value, exact: bool) -> Value:
    """A transform's column, in the precision of the pass."""
    if not np.ndim(floats(x)):
        raise Unusable("This needs a column of the data.")
    return DoubleDouble.of(numbers(x)) if exact else numbers(x)
