"""The factors for whose every level a model has a free effect, however they are written."""

from collections.abc import Iterator, Sequence

from betahat.design import Design
from betahat.formula import Node

_FACTOR = ("factor", "as.factor", "C", "ordered", "as.ordered")


def fixed_effects(design: Design, dummies: bool = True) -> set[frozenset[str]]:
    """Those that are absorbed, and those that are `dummies`, each as its `crossed_variables`."""
    return set(map(crossed_variables, [*design.terms.absorbed, *(_cell_terms(design) if dummies else ())]))


def crossed_variables(term: Sequence[Node]) -> frozenset[str]:
    """The same for a:b, b:a, factor(a):b and interaction(a, b)."""
    found = set[str]()
    for node in term:
        plain = node.kind == "call" and not any(node.labels)
        wraps = plain and (node.value == "interaction" or (node.value in _FACTOR and len(node.parts) == 1))
        found |= crossed_variables(node.parts) if wraps else {node.text}
    return frozenset(found)


def _cell_terms(design: Design) -> Iterator[Sequence[Node]]:
    """The terms of factors alone. In x:a + a:b, though, R codes b as if a had effects, which it lacks."""
    factors, earlier = set(design.layout.factors), list[set[Node]]()
    for term in design.terms.terms:
        if factors.issuperset(term):
            margins = (set(term) - {node} for node in term if len(term) > 1)
            holders = ([other for other in earlier if margin <= other] for margin in margins)
            if all(not found or any(map(factors.issuperset, found)) for found in holders):
                yield term
        earlier.append(set(term))
