"""Predictions on the response's own scale, for a model of its log or of a root.

Transforming a prediction back gives a median, which is below the mean. Duan's (1983) smearing averages the
back-transformed prediction over the residuals. For a log or a root, that needs only a few of their moments.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.arrays import Floats
from betahat.design import Design, Scan
from betahat.design.evaluate import Evaluator, resolve
from betahat.formula import Node
from betahat.linalg import Solution
from betahat.model.residuals import Residuals, each

_BASES = {"log": math.e, "log1p": math.e, "log2": 2.0, "log10": 10.0}
_ROOTS = {"sqrt": 2, "cbrt": 3}
_MOST_ROOT = 10


@dataclass(frozen=True, slots=True)
class Retransformation:
    """y = outer[0] · g(inner[0] · z + inner[1]) + outer[1], where z is the response and g a power or exp."""

    inner: tuple[float, float] = (1.0, 0.0)
    power: int | None = 1
    """None stands for exp."""
    outer: tuple[float, float] = (1.0, 0.0)

    @classmethod
    def of(cls, design: Design) -> Self | None:
        """None if the response is not one column under one log or root, and shifts and multiples."""
        node, found, constants = design.terms.response, cls(), Evaluator({}, 0, design.learned)

        def varies(part: Node) -> bool:
            return any(name not in design.learned for name in part.columns())

        while node.kind != "name":
            if len(inside := list(filter(varies, node.parts))) != 1:
                return None
            values = [None if part is inside[0] else constants.value(part) for part in node.parts]
            if not all(isinstance(value, float | None) for value in values):
                return None
            if (undone := found._undoing(node, values)) is None:
                return None
            node, found = inside[0], undone
        return found

    def back(self, z: Floats) -> Floats:
        inner = self.inner[0] * z + self.inner[1]
        if self.power is not None and self.power % 2 == 0:
            inner = np.maximum(inner, 0.0)  # an even root is never negative
        return self._outer(np.exp(inner) if self.power is None else inner**self.power)

    def mean(self, z: Floats, smearing: Sequence[float]) -> Floats:
        inner, power = self.inner[0] * z + self.inner[1], self.power
        if power is None:
            return self._outer(np.exp(inner) * smearing[0])
        return self._outer(
            sum(math.comb(power, k) * inner ** (power - k) * m for k, m in enumerate(smearing))
        )

    def smearing(self, scan: Scan, solution: Solution) -> list[float]:
        """The mean of g of the residuals or, for a power, those of each power of them up to it."""
        means: list[float] = (
            np.sum(list(each(scan, solution, partial(_sums, self))), axis=0) / solution.n
        ).tolist()
        return means

    def _outer(self, values: Any) -> Floats:
        result: Floats = self.outer[0] * values + self.outer[1]
        return result

    def _undoing(self, node: Node, values: list[Any]) -> Self | None:
        """With one more operation undone. `values` are its arguments, with None for the one that varies."""
        function = resolve(node).function if node.kind == "call" else ""
        if node.kind == "group" or function == "I":
            return self
        if node.kind == "unary":
            return self._then(-1.0 if node.value == "-" else 1.0, 0.0) if node.value != "!" else None
        if function in _BASES and values[0] is None and self.power == 1:
            base = values[-1] or _BASES[function]
            logged = self._then(math.log(base), 0.0)
            return type(self)(logged.outer, None, (1.0, -1.0 * (function == "log1p")))
        if function in _ROOTS or (values[0] is None and (node.labels == ("^",) or function == "power")):
            root = _ROOTS.get(function) or 1 / (values[1] or math.nan)
            whole = 1 <= root <= _MOST_ROOT and abs(root - round(root)) < 1e-9
            return type(self)(self.outer, round(root)) if whole and self.power == 1 else None
        return self._undoing_arithmetic(node, values) if node.kind == "chain" else None

    def _undoing_arithmetic(self, node: Node, values: list[Any]) -> Self | None:
        steps = list(zip(("+" if node.labels[0] in "+-" else "*", *node.labels), values, strict=True))
        own = next(symbol for symbol, value in steps if value is None)
        if set(node.labels) <= {"+", "-"}:
            sign = -1.0 if own == "-" else 1.0
            return self._then(sign, -sign * sum(-v if s == "-" else v for s, v in steps if v is not None))
        if set(node.labels) <= {"*", "/"} and own == "*" and 0 not in values:
            return self._then(math.prod(v if s == "/" else 1 / v for s, v in steps if v is not None), 0.0)
        return None

    def _then(self, multiple: float, shift: float) -> Self:
        return replace(self, outer=(multiple * self.outer[0], multiple * self.outer[1] + shift))


def _sums(back: Retransformation, rows: Residuals) -> Floats:
    errors = back.inner[0] * rows.residuals
    terms = [np.exp(errors)] if back.power is None else [errors**k for k in range(back.power + 1)]
    return np.array([term.sum() for term in terms])
