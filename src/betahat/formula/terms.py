"""A formula's right-hand side, expanded into the terms of a model in R's order.

While expanding, a term is a set of variables held as the bits of an integer, so `a:b` is `a | b`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import TypeAlias

from betahat.errors import LimitError
from betahat.formula import nodes
from betahat.formula.absorbed import split_absorbed
from betahat.formula.nodes import Node
from betahat.formula.parser import Formula

MAX_TERMS = 10_000
_MAX_STEPS = 3_000_000  # bounds an expansion whose products are nearly all repeats

Term: TypeAlias = tuple[Node, ...]
"""The variables that are multiplied together, in the order that the formula first mentions them."""


@dataclass(frozen=True, eq=False)
class Terms:
    response: Node
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    mentioned: tuple[str, ...]
    """Every name in the formula, even in a term that it takes away."""
    notes: tuple[str, ...] = ()
    """On what the formula says, where that is probably not what was meant."""
    absorbed: tuple[Term, ...] = ()
    """The factors after `|`. They span the constant, so there is no intercept beside them."""

    @property
    def absorbed_labels(self) -> tuple[str, ...]:
        return tuple(map(_label, self.absorbed))

    @property
    def has_constant(self) -> bool:
        """Whether an intercept or absorbed effects stand for every factor's baseline."""
        return self.intercept or bool(self.absorbed)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(_label, self.terms))

    @cached_property
    def variables(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(node for term in self.terms for node in term))

    def keep(self, places: Iterable[int]) -> "Terms":
        """The model with only these terms."""
        return _kept(self, tuple(sorted(places)))

    def written_out(self) -> str:
        """The formula with every term named."""
        pieces = [*([] if self.has_constant else ["0"]), *self.labels, *(node.text for node in self.offsets)]
        absorbed = f" | {' + '.join(self.absorbed_labels)}" if self.absorbed else ""
        return f"{self.response.text} ~ {' + '.join(pieces) or '1'}{absorbed}"


def _label(term: Term) -> str:
    return ":".join(node.text for node in term)


@lru_cache(maxsize=512)
def _kept(terms: Terms, places: tuple[int, ...]) -> Terms:
    return replace(terms, terms=tuple(terms.terms[place] for place in places))


def has_dot(formula: Formula) -> bool:
    return "." in formula.source and any(node.text == "." for node in formula.predictors.walk())


@lru_cache(maxsize=512)
def expand(formula: Formula, dot: tuple[str, ...] = ()) -> Terms:
    """`dot` names the columns that `.` stands for."""
    predictors, absorbed = split_absorbed(formula.predictors)
    keys = [column for term in absorbed for node in term for column in node.columns()]
    expansion = _Expansion(formula, [column for column in dot if column not in keys])
    found = sorted(expansion.of(predictors, adding=True), key=int.bit_count)
    variables = expansion.variables
    offsets = [node for node in variables if node.kind == "call" and node.value == "offset"]
    terms = []
    for bits in found:
        term = tuple(variables[place] for place in _places(bits))
        if offsets and (inside := [node for node in term if node in offsets]):
            if len(term) > 1:
                raise inside[0].place.error("An offset cannot be in an interaction.")
        elif term == (formula.response,):
            expansion.notes.append(f"{term[0].text} is the response, so it is left out of the predictors.")
        else:
            terms.append(term)
    mentioned = dict.fromkeys([*(column for node in variables for column in node.columns()), *keys])
    notes = tuple(dict.fromkeys(expansion.notes))
    intercept = expansion.intercept and not absorbed
    return Terms(formula.response, tuple(terms), intercept, tuple(offsets), tuple(mentioned), notes, absorbed)


def _places(bits: int) -> Iterable[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


class _Expansion:
    def __init__(self, formula: Formula, dot: Sequence[str]) -> None:
        self.dot = dot
        self.variables = [formula.response]
        self.places = {formula.response.text: 0}
        self.intercept = True
        self.steps = 0
        self.notes: list[str] = []

    def of(self, node: Node, adding: bool) -> list[int]:
        if node.kind == "group":
            return self.of(node.parts[0], adding)
        if node.kind == "chain":
            return self.chain(node, adding)
        if node.kind == "unary" and node.value != "!":
            terms = self.of(node.parts[0], adding == (node.value == "+"))
            return terms if node.value == "+" else []
        if node.kind == "constant":
            if node.text not in ("0", "1"):
                advice = (
                    "Name a column without quotes, or in backticks."
                    if isinstance(node.value, str)
                    else "For arithmetic use I(), as in I(2 * x)."
                )
                raise node.place.error(f"{node.text} is not a term. {advice}")
            self.intercept = adding == (node.text == "1")
            return []
        if node.text == ".":
            return self.limited(self.variable(nodes.name(column)) for column in self.dot)
        return [self.variable(node)]

    def variable(self, node: Node) -> int:
        place = self.places.setdefault(node.text, len(self.variables))
        if place == len(self.variables):
            self.variables.append(node)
        return 1 << place

    def chain(self, node: Node, adding: bool) -> list[int]:
        first = node.labels[0]
        if first == "|":
            problem = (
                "Random effects are not supported. To absorb fixed effects, end the formula with them, as in "
                "y ~ x | firm. For 'or', write I(a | b)."
            )
            raise node.place.error(problem)
        if not {"+", "-", "*", "/", ":", "^", "%in%"}.issuperset(node.labels):
            return [self.variable(node)]  # a comparison is a variable, even without I()
        left = self.of(node.parts[0], adding)
        if first == "^":
            if node.parts[0].kind in ("name", "call") and len(left) == 1 and node.parts[1].value != 1:
                self.notes.append(
                    f"In a formula {node.text} is just {node.parts[0].text}. "
                    f"For the power, write I({node.text})."
                )
            return self.power(left, node.parts[1])
        steps = zip(node.labels, node.parts[1:], strict=True)
        if first in "+-":
            total = dict.fromkeys(left)
            for operator, part in steps:
                for term in self.of(part, adding == (operator == "+")):
                    if operator == "+":
                        total[term] = None
                    else:
                        total.pop(term, None)
                self.check(len(total))
            return list(total)
        for operator, part in steps:
            if number := next((side for side in (node.parts[0], part) if side.text in ("0", "1")), None):
                problem = f"Here {operator} combines terms, not numbers. For arithmetic write I({node.text})."
                raise number.place.error(problem)
            right = self.of(part, adding)
            if operator == ":" or not left:
                left = self.cross(left, right)
            elif operator == "*":
                left = self.limited([*left, *right, *self.cross(left, right)])
            elif operator == "/":
                left = self.limited([*left, *self.cross([reduce(or_, left, 0)], right)])
            else:
                left = self.cross(left, [reduce(or_, right, 0)])
        return left

    def power(self, base: list[int], exponent: Node) -> list[int]:
        order = exponent.value
        if not isinstance(order, float) or not order.is_integer() or order < 1:
            problem = "Here ^ crosses terms, so it takes a whole number from 1 up. For a power, write I(x^2)."
            raise exponent.place.error(problem)
        terms = base
        for _ in range(min(int(order), len(base)) - 1):
            terms = self.cross(base, terms)
        return terms

    def cross(self, left: list[int], right: list[int]) -> list[int]:
        terms: dict[int, None] = {}
        for one in left:
            terms.update(dict.fromkeys([one | other for other in right]))
            self.steps += len(right)
            self.check(len(terms))
        return list(terms)

    def limited(self, terms: Iterable[int]) -> list[int]:
        distinct: dict[int, None] = {}
        for term in terms:
            distinct[term] = None
            self.steps += 1
            self.check(len(distinct))
        return list(distinct)

    def check(self, count: int) -> None:
        if count > MAX_TERMS or self.steps > _MAX_STEPS:
            raise LimitError(
                f"The formula expands past the limit of {MAX_TERMS:,} terms. "
                "Use fewer variables, or interactions of a lower order."
            )
