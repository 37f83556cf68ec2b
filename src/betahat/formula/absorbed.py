"""The factors that a formula absorbs: `y ~ x | firm + industry:year`."""

from collections.abc import Iterator

from betahat.formula.nodes import Node


def split_absorbed(right: Node) -> tuple[Node, tuple[tuple[Node, ...], ...]]:
    """A formula's right side as its predictors, and the variables of each absorbed factor."""
    predictors, after = split_at_bar(right)
    factors = {}
    for term in _summands(after) if after else ():
        variables = {node.text: node for node in _variables(term)}
        factors[frozenset(variables)] = tuple(variables.values())
    return predictors, tuple(factors.values())


def split_at_bar(right: Node) -> tuple[Node, Node | None]:
    if right.kind != "chain" or right.labels[0] != "|":
        return right, None
    if len(right.parts) > 2:
        raise right.parts[2].place.error(
            "A formula has one |, before the absorbed factors. Join them with +. Instruments are not "
            "supported."
        )
    return right.parts[0], right.parts[1]


def _summands(node: Node) -> Iterator[Node]:
    if node.kind == "group" or (node.kind == "chain" and set(node.labels) == {"+"}):
        for part in node.parts:
            yield from _summands(part)
    else:
        yield node


def _variables(node: Node) -> Iterator[Node]:
    if node.kind == "group" or (node.kind == "chain" and set(node.labels) <= {":", "^"}):
        for part in node.parts:
            yield from _variables(part)
    elif node.kind in ("name", "call") and node.columns() and node.text != ".":
        yield node
    else:
        raise node.place.error(
            "After | come the columns whose levels are absorbed, joined by +. For the combinations of two, "
            "write a:b. For 'or', write I(a | b)."
        )
