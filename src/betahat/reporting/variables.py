"""Words for a model's variables, and for amounts of them.

Sentences are plain text in which `named` brackets each of the user's names, for a page to set apart.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from betahat.data import Factor
from betahat.design import Layout
from betahat.design.evaluate import resolve
from betahat.diagnostics.few_values import few_valued
from betahat.formula import Node
from betahat.model.fitted_model import FittedModel
from betahat.parallel import numerics
from betahat.plot.number_format import figures
from betahat.plot.predictors import name_of
from betahat.tables import visible

OPEN, CLOSE = "\x02", "\x03"  # `visible` leaves no control character in a name

_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0, "log1p": math.e}
_CURVES = {"poly": "polynomial", "polym": "polynomial", "ns": "spline", "bs": "spline"}
_DAY = 86400
_SPELLS = {"second": 1, "minute": 60, "hour": 3600, "day": _DAY, "year": 365.25 * _DAY}


def named(name: str | Node) -> str:
    return OPEN + visible(name if isinstance(name, str) else name_of(name)) + CLOSE


def value(number: float) -> str:
    """One that a column holds, in full."""
    return f"{number:z.12g}".replace("-", "−")


def was_selected(model: FittedModel) -> bool:
    return model.specification.selected_by is not None


class Logarithm(NamedTuple):
    of: str
    base: float


class Increment(NamedTuple):
    """A rise in a variable: how much that adds to its column, and the words for it."""

    size: float
    words: str


def _bare(node: Node) -> Node:
    """Without any I() or parentheses around it."""
    while node.kind == "group" or _function(node) == "I":
        node = node.parts[0]
    return node


def _function(node: Node) -> str | None:
    return resolve(node).function if node.kind == "call" else None


def members(layout: Layout, node: Node) -> list[Node]:
    """The expression behind each of a variable's columns. They differ only in a matrix."""
    slots = (at for at, (own, _) in enumerate(layout.slots) if own == node)
    return list(map(layout.slot_node, slots)) if layout.coding[node].width > 1 else [node]


def curve(node: Node) -> str | None:
    return _CURVES.get(_function(node) or "")


def logarithm(node: Node) -> Logarithm | None:
    if (function := _function(node := _bare(node))) not in _BASES:
        return None
    arguments = resolve(node).named
    base = _constant(arguments["base"]) if "base" in arguments else _BASES[function or ""]
    if not (base > 0 and base != 1 and math.isfinite(base)):
        return None
    inner = _bare(arguments["x"])
    return Logarithm(named(f"1 + {inner.text}" if function == "log1p" else inner), base)


def _constant(node: Node) -> float:
    if _function(node) == "exp":
        return float(np.exp(min(_constant(node.parts[0]), 700)))
    return node.value if node.kind == "constant" and isinstance(node.value, float) else math.nan


def is_power(node: Node) -> bool:
    """Whether it is a column or a positive power of one, and so is 0 where the column is."""
    node = _bare(node)
    if node.kind == "chain" and node.labels == ("^",):
        return node.parts[0].kind == "name" and _constant(node.parts[1]) > 0
    return node.kind == "name"


def increment(model: FittedModel, node: Node) -> Increment:
    """A rise of a size that the data could show."""
    if log := logarithm(node):
        ratio, words = {2: (2, "twice as large"), 10: (10, "ten times as large")}.get(
            log.base, (1.1, "10% higher")
        )  # type: ignore[call-overload]
        return Increment(math.log(ratio, log.base), f"{log.of} is {words}")
    if _function(node) == "scale" and len(node.parts) == 1:
        return Increment(1, f"{named(node.parts[0])} is one standard deviation higher")
    if _function(node) == "center" and len(node.parts) == 1:
        node = node.parts[0]
    node = _bare(node) if _bare(node).kind == "name" else node
    least, most = model.observed.ranges.get(node.value, (0, 1)) if node.kind == "name" else (0, 1)
    span = most - least
    if node.kind == "name" and (time := model.design.times.get(node.value)):
        seconds = _DAY if time == "date" else 1
        unit = [u for u, size in _SPELLS.items() if seconds <= size <= max(span * seconds / 3, seconds)][-1]
        words = f"{named(node)} is one {unit} {'longer' if time == 'duration' else 'later'}"
        return Increment(_SPELLS[unit] / seconds, words)
    size = 1.0 if 1 <= span <= 1000 or not 0 < span < math.inf else 10.0 ** (math.floor(math.log10(span)) - 1)
    return Increment(size, f"{named(node)} is {figures(size)} higher")


def zero(model: FittedModel, node: Node) -> str:
    """Words for a numeric variable being 0."""
    if log := logarithm(node):
        return f"{log.of} is 1"
    if _function(node) in ("scale", "center") and len(node.parts) == 1:
        return f"{named(node.parts[0])} is at its mean"
    if is_power(node):
        (name,) = node.columns()
        dated = model.design.times.get(name, "").startswith("date")
        return f"{named(name)} is {'1970-01-01' if dated else 0}"
    return f"{named(node)} is 0"


def unseen(model: FittedModel, node: Node) -> bool:
    """Whether the variable's 0 is known to lie outside the data."""
    origin = 0.0
    if _function(node := _bare(node)) in ("log", "log2", "log10"):
        node, origin = _bare(resolve(node).named["x"]), 1.0
    if not is_power(node) or not (limits := model.observed.ranges.get(node.columns()[0])):
        return False
    return not limits[0] <= origin <= limits[1]


@dataclass(frozen=True)
class ResponseWording:
    node: Node
    log: Logarithm | None
    event: str
    """If it is 0 or 1, so that its mean is a probability, the word for 1."""
    unit: str

    @staticmethod
    def of(model: FittedModel) -> "ResponseWording":
        node = model.design.terms.response
        with numerics():
            chunk = next(model.scan.sample(100), None) if model.has_rows else None
            truth = chunk is not None and isinstance(chunk.frame.evaluator.value(node), Factor)
        event = "true" if truth else "1" if few_valued(model, 2).get(node) == [0, 1] else ""
        time = model.design.times.get(node.value) if node.kind == "name" else None
        return ResponseWording(
            node, logarithm(node), event, "" if not time else " days" if time == "date" else " seconds"
        )

    def differs(self, by: float) -> str:
        """`y is on average 3 higher`."""
        direction = "lower" if by < 0 else "higher"
        if self.event:
            amount = f"{figures(abs(by) * 100, 3)} percentage points"
            return f"the probability that {named(self.node)} is {self.event} is {amount} {direction}"
        if self.log is None or not 1e-12 < (ratio := self.ratio(by)) < 1e12:
            return f"{named(self.node)} is on average {figures(abs(by), 3)}{self.unit} {direction}"
        if not 0.1 < ratio < 2:
            return f"{self.log.of} is typically {figures(ratio, 3)} times as large"
        change = math.expm1(by * math.log(self.log.base))
        direction = "lower" if change < 0 else "higher"
        return f"{self.log.of} is typically {figures(abs(change) * 100, 3)}% {direction}"

    def equals(self, fitted: float) -> str:
        if self.event:
            return f"the fitted probability that {named(self.node)} is {self.event} is {figures(fitted, 3)}"
        if self.log and 1e-12 < self.ratio(fitted) < 1e15:
            return f"the typical {self.log.of} is {figures(self.ratio(fitted))}"
        return f"the fitted average of {named(self.node)} is {figures(fitted)}{self.unit}"

    def ratio(self, fitted: float) -> float:
        assert self.log is not None
        return math.exp(min(fitted * math.log(self.log.base), 700))
