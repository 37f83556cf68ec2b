"""The exact derivative of an expression in one column, by the chain rule.

A step, such as a comparison or `round`, is flat. At a corner, as of `abs` or `pmax`, the derivative is the
mean of those on either side. Dates count in days, and other times in seconds.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import mul
from typing import Any

import numpy as np
from scipy import special

from betahat.data import Factor
from betahat.design import operators, splines
from betahat.design.evaluate import STEP_FUNCTIONS, Call, Evaluator, resolve
from betahat.design.polynomials import Recurrence
from betahat.design.transforms import STATISTICS, TRANSFORMS, surface_powers, widened
from betahat.design.values import Matrix, Value, floats, is_date, is_time, numbers
from betahat.formula import Node
from betahat.linalg import DoubleDouble, high

DERIVATIVES: dict[str, Callable[[Any], Any]] = {
    "log": lambda x: 1 / x,
    "log2": lambda x: 1 / (x * math.log(2)),
    "log10": lambda x: 1 / (x * math.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "exp": np.exp,
    "expm1": np.exp,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "cbrt": lambda x: 1 / (3 * np.cbrt(x) ** 2),
    "square": lambda x: 2 * x,
    "abs": np.sign,
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
    "tan": lambda x: 1 / np.cos(x) ** 2,
    "sinh": np.cosh,
    "cosh": np.sinh,
    "tanh": lambda x: 1 / np.cosh(x) ** 2,
    "asin": lambda x: 1 / np.sqrt((1 - x) * (1 + x)),
    "acos": lambda x: -1 / np.sqrt((1 - x) * (1 + x)),
    "atan": lambda x: 1 / (1 + x * x),
    "asinh": lambda x: 1 / np.hypot(1, x),
    "acosh": lambda x: 1 / (np.sqrt(x - 1) * np.sqrt(x + 1)),
    "atanh": lambda x: 1 / ((1 - x) * (1 + x)),
    "gamma": lambda x: special.gamma(x) * special.digamma(x),
    "lgamma": special.digamma,
    "qlogis": lambda x: 1 / (x * (1 - x)),
    "plogis": lambda x: special.expit(x) * special.expit(-x),
    "qnorm": lambda x: math.sqrt(2 * math.pi) * np.exp(special.ndtri(x) ** 2 / 2),
    "pnorm": lambda x: np.exp(-x * x / 2) / math.sqrt(2 * math.pi),
}
"""Of the smooth functions of one number."""

_SMOOTH_OPERATORS = {"+", "-", "*", "/", "^"}
_UNCHANGED = {"I", "offset", "as.numeric"}


def derivative(evaluator: Evaluator, node: Node, name: str) -> Value:
    """A number, a column or a `Matrix`; or None where the expression does not move with the column."""
    if name not in node.columns():
        return None
    if node.kind == "name":
        return None if isinstance(evaluator.value(node), Factor) else np.float64(1.0)
    if node.kind == "call":
        return _of_call(evaluator, node, resolve(node), name)
    slope = derivative(evaluator, node.parts[0], name)
    if node.kind == "unary":
        return None if node.value == "!" else _times(-1.0 if node.value == "-" else 1.0, slope)
    left = evaluator.value(node.parts[0]) if node.labels else None
    for symbol, part in zip(node.labels, node.parts[1:], strict=True):
        right = evaluator.value(part)
        result = operators.binary(symbol, left, right, evaluator.exact)
        slope = _of_operator(symbol, left, right, result, slope, derivative(evaluator, part, name))
        left = result
    return slope


def degree(node: Node, names: set[str]) -> float:
    """Of an expression as a polynomial in these columns. It is infinite if that is not plainly what it is."""
    if names.isdisjoint(node.columns()):
        return 0
    if node.kind == "name":
        return 1
    if node.kind == "call":
        function, _, named = resolve(node)
        if function in STATISTICS:
            return 0
        if function == "poly" and all(part.kind == "constant" for k, part in named.items() if k != "x"):
            return degree(named["x"], names) * float(named["degree"].value if "degree" in named else 1)
        return degree(named["x"], names) if function in (*_UNCHANGED, "scale", "center") else math.inf
    found = math.inf if node.value == "!" else degree(node.parts[0], names)
    for symbol, part in zip(node.labels, node.parts[1:], strict=True):
        other = degree(part, names)
        if symbol in ("+", "-"):
            found = max(found, other)
        elif symbol == "*" or (symbol == "/" and not other):
            found += other
        elif symbol == "^" and part.kind == "constant" and part.value in range(1, 100):
            found *= part.value
        elif found or other:
            found = math.inf
    return found


def has_steps(node: Node, name: str) -> bool:
    """Whether the expression may jump as the column changes."""
    return any(
        name in part.columns()
        and (
            resolve(part).function in STEP_FUNCTIONS
            if part.kind == "call"
            else not _SMOOTH_OPERATORS.issuperset(part.labels)
        )
        for part in node.walk()
    )


def _of_operator(symbol: str, left: Value, right: Value, result: Value, one: Value, other: Value) -> Value:
    if one is None and other is None:
        return None
    if symbol in ("+", "-"):
        if is_time(left, "mM") and is_time(right, "mM"):
            dated = is_date(left) or is_date(right)
            unit = _seconds(result) if is_time(result) else 86400.0 if dated else 1.0
            one, other = _times(_seconds(left) / unit, one), _times(_seconds(right) / unit, other)
        return _plus(one, other if symbol == "+" else _times(-1.0, other))
    if symbol == "%%":
        return _plus(one, _times(-np.floor_divide(floats(left), floats(right)), other))
    if symbol == "*":
        return _plus(_times(numbers(right), one), _times(numbers(left), other))
    if symbol == "/":
        return _times(1.0 / numbers(right), _plus(one, _times(-result, other)))
    return _of_power(numbers(left), numbers(right), result, one, other) if symbol == "^" else None


def _of_power(base: Value, exponent: Value, result: Value, one: Value, other: Value) -> Value:
    if isinstance(result, DoubleDouble):
        base = DoubleDouble.of(base)
    if one is not None:
        one = _times(operators.power(base, exponent - 1.0), _times(exponent, one))
    if other is not None:
        other = _times(special.xlogy(floats(result), floats(base)), other)
    return _plus(one, other)


def _of_call(evaluator: Evaluator, node: Node, call: Call, name: str) -> Value:
    function, named = call.function, call.named
    if function in STEP_FUNCTIONS or function in STATISTICS or function == "is.na":
        return None
    slopes = {part: derivative(evaluator, part, name) for part in node.parts}
    if all(slope is None for slope in slopes.values()):
        return None
    if function in _UNCHANGED:
        return slopes[named["x"]]
    if function == "cbind":
        return Matrix([c for part in call.positional for c in _columns(evaluator, part, slopes[part])])
    if function == "polym":
        return _of_surface(evaluator, call, slopes, evaluator.learned[node.text]["polynomials"])
    plain = replace(evaluator, exact=False)
    if function in ("poly", "scale", "center", "bs", "ns"):
        x = numbers((evaluator if function == "poly" else plain).value(named["x"]))
        outer = _of_transform(
            function, DoubleDouble.of(x) if evaluator.exact else x, evaluator.learned[node.text]
        )
        return Matrix([_times(column, slopes[named["x"]]) for column in outer])
    values = {part: plain.value(part) for part in node.parts}
    if function in DERIVATIVES and ("base" not in named or values[named["base"]] is None):
        return _times(DERIVATIVES[function](floats(values[named["x"]])), slopes[named["x"]])
    result = evaluator.value(node)
    if isinstance(result, Factor):
        return None
    if function == "as.Date":
        return slopes[named["x"]] if is_date(values[named["x"]]) else None
    if function in ("ifelse", "pmin", "pmax"):
        if function == "ifelse":
            truth = floats(values[named["test"]]) != 0
            taken = [(named["yes"], truth), (named["no"], ~truth)]
        else:
            unit = {part: _unit(values[part], result) for part in call.positional or named.values()}
            taken = [(part, floats(values[part]) * unit[part] == floats(result)) for part in unit]
        ties, total = sum(1.0 * mask for _, mask in taken), None
        for part, mask in taken:
            total = _plus(total, _times(slopes[part], mask * _unit(values[part], result) / ties))
        return total
    x = named["x"]
    if function == "power":
        y = named["y"]
        base, exponent = (numbers(evaluator.value(part)) for part in (x, y))
        return _of_power(base, exponent, result, slopes[x], slopes[y])
    if function == "log":
        base = floats(values[named["base"]])
        inner = _plus(_times(1 / floats(values[x]), slopes[x]), _times(-result / base, slopes[named["base"]]))
        return _times(1 / np.log(base), inner)
    if function == "atan2":
        across, up = floats(values[x]), floats(values[named["y"]])
        inner = _plus(_times(across, slopes[named["y"]]), _times(-up, slopes[x]))
        return _times(np.hypot(across, up) ** -2.0, inner)
    raise node.place.error(f"The derivative of {function}() is not known. Compute this column beforehand.")


def _columns(evaluator: Evaluator, node: Node, slope: Value) -> list[Value]:
    if slope is None:
        return [np.float64(0.0)] * len(evaluator.numeric(node))
    return slope.columns if isinstance(slope, Matrix) else [slope]


def _of_surface(evaluator: Evaluator, call: Call, slopes: dict[Node, Value], states: list[Any]) -> Matrix:
    """Each column is a product of a polynomial in each argument."""
    xs = [widened(evaluator.value(part), evaluator.exact) for part in call.columns]
    margins = [
        [1.0, *TRANSFORMS["poly"].apply(x, **state).columns] for x, state in zip(xs, states, strict=True)
    ]
    powers = surface_powers(len(xs), states[0]["degree"])
    columns: list[Value] = [np.float64(0.0)] * len(powers)
    for at, part in enumerate(call.columns):
        if slopes[part] is not None:
            own = [0.0, *(_times(c, slopes[part]) for c in _of_transform("poly", xs[at], states[at]))]
            factors = [*margins[:at], own, *margins[at + 1 :]]
            for place, each in enumerate(powers):
                columns[place] = columns[place] + reduce(
                    mul, (f[k] for f, k in zip(factors, each, strict=True))
                )
    return Matrix(columns)


def _of_transform(function: str, x: Value, state: dict[str, Any]) -> list[Value]:
    if function in ("scale", "center"):
        return [1 / state["scale"]]
    if function in ("bs", "ns"):
        values = floats(x)
        right = np.array(splines.spline(values, **state, slope=True).columns)
        if len(corners := np.flatnonzero(np.isin(values, state["knots"][1:-1]))):
            left = splines.spline(np.nextafter(values[corners], -np.inf), **state, slope=True).columns
            right[:, corners] = (right[:, corners] + left) / 2
        return list(right)
    if "steps" not in state:
        return [1.0, *(operators.power(x, float(k)) * (k + 1.0) for k in range(1, state["degree"]))]
    rule, values = Recurrence(state["rows"], state["centres"], state["steps"]), floats(x)
    polynomials, slopes = [rule.rows**-0.5, *rule.columns(values)], [np.zeros(len(values))]
    for k, step in enumerate(rule.steps):
        raised = polynomials[k] + (values - rule.centres[k]) * slopes[k]
        slopes.append((raised - rule.steps[k - 1] * slopes[k - 1] if k else raised) / step)
    return slopes[1:]


def _seconds(value: Value) -> float:
    return 86400.0 if is_date(value) else 1.0


def _unit(value: Value, result: Value) -> float:
    """What one of the value's units is in the result's, where a date is chosen among date-times."""
    return _seconds(value) / _seconds(result) if is_time(result) else 1.0


def _times(factor: Value, slope: Value) -> Value:
    """Where the slope is 0 so is the product, though the factor be infinite or undefined there."""
    if factor is None or slope is None:
        return None
    if isinstance(slope, Matrix):
        return Matrix([_times(factor, column) for column in slope.columns])
    product = factor * slope
    if np.isfinite(high(product)).all():
        return product
    flat = high(slope) == 0
    if isinstance(product, DoubleDouble):
        return DoubleDouble(np.where(flat, 0.0, product.high), np.where(flat, 0.0, product.low))
    return np.where(flat, 0.0, product)


def _plus(one: Value, other: Value) -> Value:
    return other if one is None else one if other is None else one + other
