"""The syntax tree. Each node carries its text as R would print it, which is how terms get their names."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from betahat.errors import FormulaError

Kind = Literal["name", "constant", "call", "unary", "chain", "group"]

NAME = r"(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f\u0900-\u0dff\u0e00-\u0eff]*"
"""Letters, digits, dots and underscores, and the combining marks that `\\w` leaves out."""

CONSTANTS: dict[str, Any] = {
    "TRUE": True,
    "FALSE": False,
    "True": True,
    "False": False,
    "NULL": None,
    "NA": math.nan,
    "NaN": math.nan,
    "Inf": math.inf,
}

_TIGHT = {"/", "^", ":", "%%", "%/%"}  # operators that R prints without spaces


class Place(NamedTuple):
    """Where a node was typed."""

    source: str
    start: int
    end: int

    @property
    def typed(self) -> str:
        return self.source[self.start : self.end]

    def error(self, problem: str) -> FormulaError:
        return FormulaError.at(problem, self.source, (self.start, self.end))


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Node:
    """A run of operators of one precedence is a single `chain`, so that a long sum is not a deep tree."""

    kind: Kind
    text: str
    place: Place
    value: Any = None
    """A column's or function's name, a constant, or a unary operator."""
    parts: tuple["Node", ...] = ()
    labels: tuple[str, ...] = ()
    """The operators between a chain's parts, or the names of a call's arguments ("" if unnamed)."""
    depth: int = 0

    def __repr__(self) -> str:
        return f"Node({self.text!r})"

    def walk(self) -> Iterator["Node"]:
        """Every node, inner ones first."""
        for part in self.parts:
            yield from part.walk()
        yield self

    def columns(self) -> list[str]:
        """The names that it mentions, in order."""
        if self.kind == "name":
            return [self.value]
        return list(dict.fromkeys(name for part in self.parts for name in part.columns()))


def name(column: str, place: Place | None = None) -> Node:
    text = quote(column)
    return Node("name", text, place or Place(text, 0, len(text)), column)


def constant(value: float | str, place: Place) -> Node:
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else _number(value)
    return Node("constant", text, place, value)


def compound(
    kind: Kind, place: Place, parts: list[Node], labels: list[str], value: str | None = None
) -> Node:
    texts = [part.text for part in parts]
    if kind == "call":
        named = (f"{label} = {text}" if label else text for label, text in zip(labels, texts, strict=True))
        text = f"{value}({', '.join(named)})"
    elif kind == "chain":
        joints = ["", *(label if label in _TIGHT else f" {label} " for label in labels)]
        text = "".join(joint + text for joint, text in zip(joints, texts, strict=True))
    else:
        text = f"({texts[0]})" if kind == "group" else f"{value}{texts[0]}"
    depth = 1 + max((part.depth for part in parts), default=0)
    return Node(kind, text, place, value, tuple(parts), tuple(labels), depth)


def quote(column: str) -> str:
    """A column's name as a formula must spell it."""
    if re.fullmatch(NAME, column) and column not in CONSTANTS and column != ".":
        return column
    return "`" + column.replace("\\", "\\\\").replace("`", "\\`") + "`"


def _number(value: float) -> str:
    """Up to 15 digits, in fixed notation unless scientific notation is shorter."""
    if math.isinf(value):
        return "Inf"
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.replace(".", "")) - 1 - int(exponent))
    return min(f"{value:.{decimals}f}", f"{mantissa}e{exponent}", key=len)
