"""Whether a formula uses each column for its labels or for its numbers."""

from collections.abc import Iterator
from typing import NamedTuple

from betahat.design.evaluate import resolve
from betahat.formula import Node

_OF_LABELS = {"factor", "relevel", "C", "as.character", "tolower", "toupper", "trimws"}


class ColumnUse(NamedTuple):
    name: str
    how: str
    """`labels` or `numbers`; or `as is`, where the column's own type decides."""
    compared_with: tuple[str, ...] = ()


def column_uses(node: Node, how: str = "as is", texts: tuple[str, ...] = ()) -> Iterator[ColumnUse]:
    """Every use of a column in an expression whose own value is used as `how`."""
    if node.kind == "name":
        yield ColumnUse(node.value, how, texts)
    elif node.kind == "call":
        yield from _in_call(node, how, texts)
    elif node.kind == "group":
        yield from column_uses(node.parts[0], how, texts)
    else:
        quoted = _quoted(*node.parts) if node.labels in (("==",), ("!=",), ("%in%",)) else ()
        for part in node.parts:
            yield from column_uses(part, "labels" if quoted else "numbers", quoted)


def _in_call(node: Node, how: str, texts: tuple[str, ...]) -> Iterator[ColumnUse]:
    function, positional, named = resolve(node)
    uses: dict[Node, tuple[str, tuple[str, ...]]] = {}
    if function == "I":
        uses[named["x"]] = how, texts
    elif function in _OF_LABELS:
        given = "levels" in named and named["levels"].text != "NULL"
        levels = _quoted(named["levels"]) if given else ()
        if levels or not given:  # levels = c(1, 2) says that they are numbers
            uses[named["x"]] = "labels", levels or texts
    elif function == "interaction":
        uses = dict.fromkeys(positional, ("labels", ()))
    elif function == "ifelse":
        sides = named["yes"], named["no"]
        uses = dict.fromkeys(sides, ("labels" if _quoted(*sides) else how, texts))
    elif function == "is.na" and named["x"].kind == "name":
        return
    for part in node.parts:
        yield from column_uses(part, *uses.get(part, ("numbers", ())))


def _quoted(*nodes: Node) -> tuple[str, ...]:
    """The text in those of these expressions that are constants."""
    inner = (part for node in nodes if not node.columns() for part in node.walk())
    return tuple(part.value for part in inner if part.kind == "constant" and isinstance(part.value, str))
