"""A matrix among the data's columns, as a variable: `cbind` of its own columns, under the matrix's name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from betahat.formula import nodes
from betahat.formula.nodes import Node
from betahat.formula.terms import Terms


def matrix(node: Node, members: Sequence[str]) -> Node:
    parts = tuple(nodes.name(member, node.place) for member in members)
    return Node("call", node.text, node.place, "cbind", parts, ("",) * len(parts), 1)


def is_matrix(node: Node) -> bool:
    """As opposed to a call of `cbind` that was typed."""
    return node.kind == "call" and node.value == "cbind" and not node.text.startswith("cbind(")


def with_matrices(terms: Terms, matrices: Mapping[str, Sequence[str]]) -> Terms:
    return _with_matrices(terms, tuple((name, tuple(members)) for name, members in matrices.items()))


@lru_cache(maxsize=64)
def _with_matrices(terms: Terms, matrices: tuple[tuple[str, tuple[str, ...]], ...]) -> Terms:
    members = dict(matrices)
    found = {
        n: matrix(n, members[n.value]) for n in terms.variables if n.kind == "name" and n.value in members
    }
    return replace(terms, terms=tuple(tuple(found.get(node, node) for node in term) for term in terms.terms))


def member_suffixes(node: Node, width: int) -> tuple[str, ...]:
    """What R puts after the name of a matrix, or of a call of `cbind`, for each of its columns."""
    if node.kind != "call" or node.value != "cbind" or len(node.parts) != width:
        return ()
    if is_matrix(node):
        name = node.text.strip("`")
        return tuple(part.value.removeprefix(name) for part in node.parts)
    names = tuple(part.value if part.kind == "name" else "" for part in node.parts)
    return names if any(names) else ()
