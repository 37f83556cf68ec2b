"""Constants that are also the names of columns, as years are in a wide table."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from betahat.formula.nodes import Node, quote
from betahat.formula.parser import Formula

_SMALL = 100  # numbers below this are in formulas all the time, and name the columns of any headless table


class _Constant(NamedTuple):
    node: Node
    suspect: bool
    """Whether a column of that name is as likely to be meant."""


def check_constants(formula: Formula | Node, columns: Collection[str]) -> tuple[str, ...]:
    """Refuses a constant that may well mean a column, and gives a note on any other that could."""
    notes = []
    for node, suspect in _constants(formula):
        if (typed := node.place.typed) not in columns:
            continue
        if suspect:
            other = f" For the number, write {typed}.0." if typed.isdigit() else ""
            raise node.place.error(
                f"{typed} is a constant here, but the data has a column of that name. "
                f"For the column, write {quote(typed)}.{other}"
            )
        notes.append(
            f"In the formula {typed} is a number. For the column of that name, write {quote(typed)}."
        )
    return tuple(dict.fromkeys(notes))


@lru_cache(maxsize=512)
def _constants(formula: Formula | Node) -> tuple[_Constant, ...]:
    if isinstance(formula, Node):  # a lone expression, such as that of the weights
        return tuple(_in_variable(formula, alone=True))
    return (*_in_variable(formula.response, alone=True), *_in_terms(formula.predictors, adding=True))


def _in_terms(node: Node, adding: bool) -> Iterator[_Constant]:
    if node.kind == "constant":
        # 0 + x and x - 1 are how an intercept is left out. Adding 1 changes nothing, so it may be a column.
        yield _Constant(node, node.text != "0" and (adding or node.text != "1"))
    elif node.kind in ("name", "call"):
        yield from _in_variable(node, alone=True)
    else:
        if not node.columns():
            yield _Constant(node, True)
        signs = (node.value,) if node.kind == "unary" else ("+", *node.labels)
        for sign, part in zip(signs, node.parts, strict=True):
            if sign != "^":
                yield from _in_terms(part, adding != (sign == "-"))


def _in_variable(node: Node, alone: bool) -> Iterator[_Constant]:
    """`alone` says that the expression stands where a column is expected."""
    if node.kind == "name" or (node.kind == "constant" and isinstance(node.value, str)):
        return
    constant = not node.columns()
    if constant:
        yield _Constant(node, alone or not (isinstance(node.value, float) and node.value < _SMALL))
    if node.kind == "call":
        # Further arguments are settings, such as knots, unless the function takes several columns.
        several = node.value.rpartition(".")[2] in ("pmin", "pmax", "ifelse", "where", "minimum", "maximum")
        for place, part in enumerate(node.parts):
            if part.columns() or (node.value != "c" and (place == 0 or several)):
                yield from _in_variable(part, alone=place == 0 and node.value != "seq")
    else:
        for sign, part in zip(("", *node.labels), node.parts, strict=False):
            if sign != "^":
                yield from _in_variable(part, alone and constant)
