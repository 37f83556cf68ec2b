"""A smooth function of the coefficients, as its value and exact gradient at their estimates."""

from typing import NamedTuple

import numpy as np

from betahat.design.derivatives import DERIVATIVES
from betahat.design.functions import FUNCTIONS


class Tangent(NamedTuple):
    """Outside a function's domain it holds NaN or infinity, so use it under `numerics`."""

    value: np.float64
    gradient: dict[int, np.float64]
    """By each coefficient's place."""

    def is_finite(self) -> bool:
        return bool(np.isfinite([self.value, *self.gradient.values()]).all())


def operate(symbol: str, left: Tangent, right: Tangent) -> Tangent:
    a, b = left.value, right.value
    if symbol == "+":
        return _chained(a + b, (1.0, left), (1.0, right))
    if symbol == "-":
        return _chained(a - b, (1.0, left), (-1.0, right))
    if symbol == "*":
        return _chained(a * b, (b, left), (a, right))
    if symbol == "/":
        return _chained(a / b, (1 / b, left), (-a / b / b, right))
    return _chained(a**b, (b * a ** (b - 1), left), (a**b * np.log(a), right))


def apply(function: str, x: Tangent) -> Tangent:
    """One of the `DERIVATIVES`."""
    return _chained(FUNCTIONS[function](x.value), (DERIVATIVES[function](x.value), x))


def _chained(value: np.float64, *inner: tuple[float, Tangent]) -> Tangent:
    gradient: dict[int, np.float64] = {}
    for outer, tangent in inner:
        for place, slope in tangent.gradient.items():
            gradient[place] = gradient.get(place, 0.0) + outer * slope
    return Tangent(value, gradient)
