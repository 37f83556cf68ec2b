"""Arithmetic, comparisons and logic, with R's treatment of missing values."""

import operator
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from betahat.data.columns import Factor, logical
from betahat.data.convert import label_of
from betahat.design.levels import alphabetical, number_label
from betahat.design.values import (
    Unusable,
    Value,
    as_factor,
    constants,
    floats,
    is_date,
    is_time,
    labelled,
    numbers,
)
from betahat.linalg import DoubleDouble, high

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_LONGEST_SEQUENCE = 10_000


def binary(symbol: str, left: Value, right: Value, exact: bool) -> Value:
    if symbol in _COMPARISONS:
        return _compare(symbol, left, right)
    if symbol == "%in%":
        return _member(left, right if isinstance(right, tuple) else (right,))
    if symbol == ":":
        return sequence(left, right)
    if isinstance(left, tuple):
        return tuple(binary(symbol, item, right, False) for item in left)
    if symbol in "&|":
        return _logic(symbol, floats(left), floats(right))
    if symbol in ("%%", "%/%"):
        return (np.mod if symbol == "%%" else np.floor_divide)(floats(left), floats(right))
    if symbol in "+-" and is_time(left) and is_time(right, "mM"):
        return _between_times(symbol, left, right)
    if symbol == "+" and is_time(left, "m") and is_time(right):
        return _between_times(symbol, right, left)
    left, right = numbers(left), numbers(right)
    if exact and (np.ndim(high(left)) or np.ndim(high(right))):
        left = DoubleDouble.of(left)
    return power(left, right) if symbol == "^" else _ARITHMETIC[symbol](left, right)


def unary(symbol: str, operand: Value) -> Value:
    if symbol == "!":
        return _truth(floats(operand) == 0, np.isnan(floats(operand)))
    return -numbers(operand) if symbol == "-" else numbers(operand)


def power(base: Value, exponent: Value) -> Value:
    """Small whole powers are products: faster than `pow`, and exact in extended precision."""
    if not isinstance(exponent, float) or exponent % 1 or not 0 < abs(exponent) <= 100:
        return np.power(floats(base), floats(exponent))
    result = base
    for bit in bin(int(abs(exponent)))[3:]:
        result = result * result * base if bit == "1" else result * result
    return result if exponent > 0 else 1.0 / result


def sequence(start: Value, to: Value, by: Value = None) -> tuple[float, ...]:
    first, last = constants((start, to), "a sequence")
    step = (1.0 if last >= first else -1.0) if by is None else constants(by, "by")[0]
    if not step or not 0 <= (last - first) / step < _LONGEST_SEQUENCE:
        raise Unusable(f"A sequence must reach its end within {_LONGEST_SEQUENCE:,} steps.")
    return tuple(first + step * index for index in range(int((last - first) / step + 1e-10) + 1))


def as_date(x: Value) -> Value:
    return as_time(x).astype("datetime64[D]")


def as_time(x: Value) -> Value:
    """Text in ISO form as dates or date-times."""
    if is_time(x):
        return x
    labels = [x] if isinstance(x, str) else as_factor(x).labels
    times = np.array([*map(_time, labels), np.datetime64("NaT", "D")])
    return times[0] if isinstance(x, str) else times[as_factor(x).codes]


def _time(text: str) -> np.datetime64:
    try:
        time = datetime.fromisoformat(text)
        time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError):
        raise Unusable("Dates must be written as year-month-day, as in '2025-03-31'.") from None
    return np.datetime64(time if len(text) > len("2025-03-31") else time.date())


def _between_times(symbol: str, left: Value, right: Value) -> Value:
    """A time moved by a duration, or the days (if either is a date) or seconds between two times."""
    if is_time(right, "m"):
        return left + right if symbol == "+" else left - right
    if symbol == "+":
        raise Unusable("Two dates cannot be added. Subtract them, or convert each with as.numeric().")
    return (left - right) / np.timedelta64(1, "D" if is_date(left) or is_date(right) else "s")


def _truth(values: Any, missing: Any) -> Value:
    if np.ndim(values):
        return logical(values, np.broadcast_to(missing, values.shape))
    return np.nan if missing else bool(values)


def _logic(symbol: str, left: Any, right: Any) -> Value:
    decisive = (left == 0) | (right == 0) if symbol == "&" else (abs(left) > 0) | (abs(right) > 0)
    return _truth(decisive != (symbol == "&"), ~decisive & (np.isnan(left) | np.isnan(right)))


def _compare(symbol: str, left: Value, right: Value) -> Value:
    sides = [left, right]
    if any(is_time(side) for side in sides):
        if all(isinstance(side, str) or is_time(side) for side in sides):
            sides = [as_time(side).astype("datetime64[us]") for side in sides]
    elif any(_is_text(side) for side in sides):
        ordering = symbol not in ("==", "!=")
        if not ordering or all(_is_text(side) for side in sides):
            sides = _ranks(sides, ordering)
    left, right = map(floats, sides)
    return _truth(_COMPARISONS[symbol](left, right), np.isnan(left) | np.isnan(right))


def _is_text(value: Value) -> bool:
    return isinstance(value, str) or (isinstance(value, Factor) and value.kind != "logical")


def _ranks(sides: list[Value], ordering: bool) -> list[Value]:
    """Numbers that compare as the two sides' labels do."""
    factors = list(map(labelled, sides))
    for factor in factors:
        if factor.doubt and not any(isinstance(side, str) for side in sides):
            numbers(factor)
        if ordering and factor.kind != "text":
            raise Unusable('Categories are not compared by order. List them, as in g %in% c("a", "b").')
    spelt = [factor.labels for factor in factors]
    if any(factor.kind == "number" for factor in factors):
        spelt = [_by_value(factor.labels) if factor.kind != "number" else factor.labels for factor in factors]
    labels = sorted({label for side in spelt for label in side}, key=alphabetical)
    rank = {label: float(place) for place, label in enumerate(labels)}
    ranks = (np.array([*(rank[label] for label in side), np.nan]) for side in spelt)
    return [side[factor.codes] for side, factor in zip(ranks, factors, strict=True)]


def _by_value(labels: Iterable[str]) -> list[str]:
    """Beside numbers, text stands for the number that it spells: 0.5 is "0.50"."""
    return [number_label(label) or label for label in labels]


def _member(value: Value, choices: tuple[Value, ...]) -> Value:
    factor, wanted = as_factor(value), {label_of(choice) for choice in choices}
    if factor.kind == "number":
        wanted.update(_by_value(wanted))
    return logical(factor.recode([label in wanted for label in factor.labels], missing=0))
