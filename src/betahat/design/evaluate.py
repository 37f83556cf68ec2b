"""The value of an expression on a batch of rows."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from betahat.data import Column, RowError
from betahat.design import operators
from betahat.design.factor_functions import with_unknown
from betahat.design.functions import FUNCTIONS, canonical
from betahat.design.levels import NUMBER
from betahat.design.transforms import TRANSFORMS, widened
from betahat.design.values import Matrix, NotNumbers, Numbers, Unusable, Value, as_factor, numbers
from betahat.errors import BetahatError, DataError, option, suggest
from betahat.formula import Node
from betahat.linalg import high

FALLBACKS = {"pi": math.pi, "T": True, "F": False}
"""What these names mean inside an expression, unless the data has such a column."""
STEP_FUNCTIONS = {"sign", "floor", "ceiling", "trunc", "round", "as.integer", "cut"}

_KNOWN = (*FUNCTIONS, *TRANSFORMS)
_ARITHMETIC = {"+", "-", "*", "/", "^", "I", "offset", "poly", "polym", "cbind", "power", "scale", "center"}
_STEPS = {"<", "<=", ">", ">=", "==", "!=", "%in%", "%%", "%/%", "&", "|", "!"}
_STEPS |= {*STEP_FUNCTIONS, "factor", "relevel", "C", "interaction"}
_LABELLING = {"factor", "relevel", "C", "as.character"}


class Call(NamedTuple):
    function: str
    positional: tuple[Node, ...]
    named: dict[str, Node]

    @property
    def learns_levels(self) -> bool:
        """Whether it needs all of its columns' levels, in order, before it can label any row."""
        return self.function == "interaction" or (
            "labels" in self.named and "levels" not in self.named and self.function == "factor"
        )

    @property
    def columns(self) -> tuple[Node, ...]:
        """The arguments that a function learns from."""
        return self.positional or (self.named["x"],)


@lru_cache(maxsize=1024)
def resolve(node: Node) -> Call:
    """Matches a call's arguments to its function's parameters as R does: by name first, then in order."""
    name = canonical(node.value, _KNOWN)
    if (
        name == "poly"
        and sum(
            not label and bool(part.columns()) and part.text not in FALLBACKS
            for label, part in zip(node.labels, node.parts, strict=True)
        )
        > 1
    ):
        name = "polym"
    function: Callable[..., Any] = TRANSFORMS[name].learn if name in TRANSFORMS else FUNCTIONS[name]
    signature = inspect.signature(function)
    parameters = [
        p.name for p in signature.parameters.values() if p.kind != p.VAR_POSITIONAL and p.name != "learnt"
    ]
    unnamed = [part for label, part in zip(node.labels, node.parts, strict=True) if not label]
    named: dict[str, Node] = {}
    for label, part in zip(node.labels, node.parts, strict=True):
        key = {"from": "start", "contr": "contrast"}.get(label, label.lower().replace(".", "_"))
        matches = [key] if key in parameters else [p for p in parameters if p.startswith(key)]
        if label and len(matches) != 1:
            known = [parameter.replace("_", ".") for parameter in parameters]
            raise Unusable(f"{node.value}() has no argument {label!r}. {suggest(label, known)}".strip())
        if label and named.setdefault(matches[0], part) is not part:
            raise Unusable(f"The argument {label!r} is given twice.")
    if len(parameters) == len(signature.parameters):
        for parameter in parameters:
            if unnamed and parameter not in named:
                named[parameter] = unnamed.pop(0)
    if name in ("cbind", "interaction") and not unnamed:
        raise Unusable(f"{node.value}() takes columns, as in {node.value}(a, b).")
    if node.value in ("ordered", "as.ordered"):
        named["ordered"] = Node("constant", "TRUE", node.place, True)
    try:
        signature.bind(*unnamed, **named)
    except TypeError as error:
        raise Unusable(f"{node.value}() cannot be called like this: {error}.") from None
    return Call(name, tuple(unnamed), named)


def learn_zones(nodes: Iterable[Node], zones: Mapping[str, str]) -> dict[str, Any]:
    """The time zone of each call that makes levels of a zoned column. New data is labelled in it too."""
    calls = {part.text: resolve(part) for node in nodes for part in node.walk() if part.kind == "call"}
    columns = {text: call.named["x"] for text, call in calls.items() if call.function in _LABELLING}
    return {t: {"zone": zones[x.value]} for t, x in columns.items() if x.kind == "name" and x.value in zones}


def _operations(node: Node) -> tuple[str, ...]:
    if node.kind == "call":
        return (resolve(node).function,)
    return (node.value,) if node.kind == "unary" else node.labels


@dataclass(slots=True)
class Evaluator:
    columns: Mapping[str, Column]
    size: int
    learned: Mapping[str, Any]
    """What each transform learnt, by the text of its call."""
    exact: bool = False
    """Extended precision, for plain arithmetic. What any other function sees does not depend on it."""
    nudged: Mapping[str, Column] | None = None
    """Slightly changed columns, to measure rounding by. A step, such as a comparison, does not see them."""

    def value(self, node: Node) -> Value:
        if node.kind == "name":
            column = (self.nudged or self.columns).get(node.value)
            return self.learned[node.text] if column is None else column
        if node.kind == "constant":
            return node.value
        try:
            if self.nudged and not _STEPS.isdisjoint(_operations(node)):
                return replace(self, nudged=None).value(node)
            if self.exact and not _ARITHMETIC.issuperset(_operations(node)):
                return replace(self, exact=False).value(node)
            if node.kind == "call":
                return self._call(node, resolve(node))
            result = self.value(node.parts[0])
            if node.kind == "unary":
                return operators.unary(node.value, result)
            for symbol, part in zip(node.labels, node.parts[1:], strict=True):
                result = operators.binary(symbol, result, self.value(part), self.exact)
            return result
        except (Unusable, NotNumbers) as problem:
            raise self.error(node, problem) from None

    def _call(self, node: Node, call: Call) -> Value:
        if call.function in TRANSFORMS:
            x = [widened(self.value(part), self.exact) for part in call.columns]
            return TRANSFORMS[call.function].apply(*x, **self.learned[node.text])
        named = {parameter: self.value(part) for parameter, part in call.named.items()}
        learnt = self.learned.get(node.text, {})
        if "zone" in learnt:
            named["x"] = as_factor(named["x"], learnt["zone"])
        if call.function == "interaction":
            named["learnt"] = learnt["levels"]
        elif call.learns_levels:
            named["x"], named["levels"], named["labels"] = with_unknown(
                named["x"], learnt["levels"][0], named["labels"]
            )
        return FUNCTIONS[call.function](*[self.value(part) for part in call.positional], **named)

    def numeric(self, node: Node) -> list[Numbers]:
        """The columns of an expression that must be numbers. A plain column keeps its type."""
        value = self.value(node)
        if type(value) is np.ndarray and value.dtype.kind in "fiu" and value.ndim:
            return [value]
        if isinstance(value, Matrix):
            return value.columns
        try:
            value = numbers(value)
        except (Unusable, NotNumbers) as problem:
            raise self.error(node, problem) from None
        return [value if high(value).ndim else np.full(self.size, high(value))]

    def single(self, node: Node) -> Numbers:
        first, *others = self.numeric(node)
        if others:
            raise self.error(
                node, Unusable("This must be one column, not several. Fit one response at a time.")
            )
        return first

    def error(self, node: Node, problem: Exception) -> BetahatError:
        if not isinstance(problem, NotNumbers):
            return node.place.error(str(problem))
        factor = problem.factor
        if factor.doubt:
            return DataError(factor.doubt)
        words = factor.recode([1 + (not NUMBER.fullmatch(label)) for label in factor.labels], missing=0)
        row = int(words.argmax())
        holders = [repr(name) for name in node.columns() if self.columns.get(name) is factor]
        what = "text" if factor.kind == "text" else "categories"
        remedy = "Correct or convert the column"
        if factor.value_labels:
            remedy = f"To use the codes behind its labels, read the file with {option('labels', False)}"
        return RowError(
            f"{node.text} must be numbers, but {f'column {holders[0]}' if holders else 'it'} holds {what}, "
            f"such as {factor.labels[factor.codes[row]]!r} in {{row}}. {remedy}, or "
            'make a number of a comparison, as in I(answer == "yes").',
            row,
        )
