"""What an expression can evaluate to, and the conversions between those kinds."""

import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from betahat.arrays import Array, Floats
from betahat.data.columns import Factor
from betahat.data.convert import label_of
from betahat.data.factorize import factorize
from betahat.data.zones import time_labels
from betahat.linalg import DoubleDouble

Numbers: TypeAlias = Floats | DoubleDouble
Value: TypeAlias = Any
"""A column (an array, `DoubleDouble`, `Factor` or `Matrix`), a constant, or a tuple of constants."""


class Unusable(Exception):
    """An argument that a function cannot use. The evaluator adds the place in the formula."""


class NotNumbers(Exception):
    """Text where numbers are needed. The evaluator adds the column and the cell."""

    def __init__(self, factor: Factor) -> None:
        self.factor = factor


@dataclass(slots=True)
class Matrix:
    """Several numeric columns, named by their number after the call that made them."""

    columns: list[Numbers]
    suffixes: tuple[str, ...] = ()
    """What they are named by instead."""


@dataclass(slots=True)
class Declared(Factor):
    """Categories that the formula asked for, which are therefore taken as typed."""

    baseline: str | None = None
    contrast: str | None = None


def numbers(value: Value) -> Any:
    """Float64 or better, whatever the column's type. Dates are days since 1970, and times are seconds."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "mM":
            elapsed = value - np.datetime64(0, "D") if value.dtype.kind == "M" else value
            return elapsed / np.timedelta64(1, "D" if is_date(value) else "s")
        return value.astype(np.float64, copy=False)
    if isinstance(value, DoubleDouble):
        return value
    if isinstance(value, Factor):
        if value.kind != "logical" and (value.codes >= 0).any():
            raise NotNumbers(value)
        return np.where(value.codes < 0, np.nan, value.codes)
    if isinstance(value, float | int | np.datetime64):
        return np.float64(numbers(np.asarray(value)))
    what = {Matrix: "several columns", str: "text", tuple: "a list"}.get(type(value), "NULL")
    raise Unusable(f"This needs numbers, but is given {what}.")


def floats(value: Value) -> Any:
    """`numbers`, for functions that round to float64 anyway."""
    return value.high if isinstance(value, DoubleDouble) else numbers(value)


def is_time(value: Value, kinds: str = "M") -> bool:
    """Whether it is of NumPy's kind M (dates and date-times), or of `kinds` such as m (durations)."""
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in kinds


def is_date(value: Value) -> bool:
    return is_time(value) and np.datetime_data(value.dtype)[0] == "D"


def as_factor(value: Value, zone: str | None = None) -> Factor:
    """Date-times are labelled with the time in `zone`, or else in UTC."""
    if isinstance(value, Factor):
        return value
    array: Array = value.high if isinstance(value, DoubleDouble) else value
    if not isinstance(array, np.ndarray) or array.ndim != 1:
        raise Unusable("This needs one column of the data.")
    check_identifiers(array, 2.0**64)  # larger ones may be measurements
    codes, (distinct,) = factorize([array])
    assert isinstance(distinct, np.ndarray)
    if array.dtype.kind == "M":
        return relabel(Factor(codes, ()), time_labels(distinct, zone))
    if array.dtype.kind == "m":
        distinct = numbers(distinct)
    # As Python's own, numbers are spelt far sooner; but a float32 would gain digits.
    values = distinct if distinct.dtype == np.float32 else distinct.tolist()
    return relabel(Factor(codes, (), "number"), [label_of(number) for number in values])


def labelled(value: Value) -> Factor:
    """`as_factor`, but a constant will do too."""
    if isinstance(value, str | float | bool):
        return Factor(np.array(0 if value == value else -1), [label_of(value)])
    return as_factor(value)


def check_identifiers(array: Array, largest: float = sys.float_info.max) -> None:
    if array.dtype.kind == "f" and 2.0**53 < np.fmax.reduce(np.abs(array), initial=0.0) <= largest:
        raise Unusable(
            "Whole numbers this large cannot be told apart once they are floats, as they are in a column "
            "with missing values. Store these identifiers as text."
        )


def relabel(factor: Factor, labels: list[str]) -> Factor:
    """The factor with a new label for each old one. Labels that become the same are merged."""
    index: dict[str, int] = {}
    table = [index.setdefault(label, len(index)) for label in labels]
    codes = factor.codes if len(index) == len(labels) else factor.recode(table)
    return Factor(codes, list(index), factor.kind, factor.doubt)


def combine(*items: Value) -> tuple[Value, ...]:
    flat = tuple(part for item in items for part in (item if isinstance(item, tuple) else (item,)))
    if not all(isinstance(item, float | bool | str | np.datetime64) for item in flat):
        raise Unusable("c() lists numbers or quoted text, not columns.")
    return flat


def constants(value: Value, name: str) -> list[float]:
    """An argument that must be one or more numbers."""
    items = [floats(item) for item in (value if isinstance(value, tuple) else (value,))]
    if not items or any(np.ndim(item) or np.isnan(item) for item in items):
        raise Unusable(f"'{name}' must be given as numbers, as in c(1, 2), not as a column or NA.")
    return [float(item) for item in items]


def whole_number(value: Value, name: str, least: int, most: int) -> int:
    if not isinstance(value, float | int) or not least <= value <= most or value % 1:
        raise Unusable(f"'{name}' must be a whole number from {least} to {most:,}.")
    return int(value)


def flag(value: Value, name: str) -> bool:
    if not isinstance(value, bool):
        raise Unusable(f"'{name}' must be TRUE or FALSE.")
    return value
