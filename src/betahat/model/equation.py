"""The fitted equation as text."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from betahat.arrays import Floats
from betahat.design import Design
from betahat.design.evaluate import resolve
from betahat.design.layout import Parts
from betahat.design.polynomials import Recurrence
from betahat.design.transforms import surface_powers
from betahat.errors import BetahatError, check_count, option, suggest
from betahat.formula import Node
from betahat.linalg import Solution
from betahat.parallel import numerics
from betahat.tables import numbers

_Product: TypeAlias = tuple[tuple[Any, ...], Collection[Node], float]
"""A term of an equation: its parts or their text, its factors that have contrasts, and its multiple."""

_FEW_LEVELS = 12


@numerics()
def equation(design: Design, solution: Solution, coef: Floats, by: str | None, digits: int) -> str:
    check_count("digits", digits, 1)
    layout = design.layout
    if by is not None:
        return "\n".join(_by_level(design, solution, coef, _factor(design, by), digits))
    lines = [overall(design, coef, digits)]
    if any(is_orthogonal(design, node) for node in layout.numeric):
        lines += ["", "In plain powers:", _line(design, _in_powers(design, _named(design, coef)), digits)]
    if len(layout.factors) == 1 and len(layout.codes[layout.factors[0]]) <= _FEW_LEVELS:
        lines += ["", *_by_level(design, solution, coef, layout.factors[0], digits)]
    return "\n".join(lines)


def overall(design: Design, coef: Floats, digits: int) -> str:
    return _line(design, _named(design, coef), digits)


def is_orthogonal(design: Design, node: Node) -> bool:
    return bool(_recurrences(design, node))


def _recurrences(design: Design, node: Node) -> list[dict[str, Any]]:
    learnt = design.learned.get(node.text) if node.kind == "call" else None
    return [state for state in learnt.get("polynomials", [learnt]) if "steps" in state] if learnt else []


def _named(design: Design, coef: Floats) -> list[_Product]:
    known = np.flatnonzero(~np.isnan(coef)).tolist()
    return [(design.layout.parts[at], design.layout.contrasted(at), coef.item(at)) for at in known]


def _factor(design: Design, name: str) -> Node:
    factors = design.layout.factors
    for node in (*(f for f in factors if f.text == name), *(f for f in factors if f.columns() == [name])):
        return node
    advice = suggest(str(name), [node.text for node in factors])
    raise BetahatError(f"{option('by')} names {name!r}, which is not a factor in the model. {advice}".strip())


def _by_level(design: Design, solution: Solution, coef: Floats, factor: Node, digits: int) -> Iterable[str]:
    layout = design.layout
    aliased = np.isnan(coef)
    doubt = any(node is factor for column in np.flatnonzero(aliased) for node, _ in layout.parts[column])
    values = np.array([layout.level_values(column, factor) for column in range(layout.p)]).T
    for level, multiples in zip(layout.coding[factor].levels, values, strict=True):
        columns: dict[tuple[Parts, frozenset[Node]], list[int]] = {}
        for column in np.flatnonzero(multiples).tolist():
            rest = tuple(part for part in layout.parts[column] if part[0] is not factor)
            columns.setdefault((rest, frozenset(layout.contrasted(column) - {factor})), []).append(column)
        sums = np.zeros((len(columns), layout.p))
        for row, some in zip(sums, columns.values(), strict=True):
            row[some] = multiples[some]
        terms = zip(columns, (sums @ np.nan_to_num(coef)).tolist(), np.abs(sums) @ ~aliased, strict=True)
        products = sorted(((*key, b) for key, b, known in terms if known), key=lambda term: len(term[0]))
        line = _line(design, _in_powers(design, products), digits)
        if doubt and solution.combine(sums).inestimable().any():
            line = "the data cannot determine its equation"
        yield f"{factor.text} = {level}:  {line}"


def _in_powers(design: Design, terms: Sequence[_Product]) -> list[_Product]:
    """With orthogonal polynomials multiplied out. The powers are about a round number near the mean, where
    those about 0 would cancel and need many more digits."""
    totals: dict[tuple[tuple[Any, ...], frozenset[Node]], float] = {}
    for parts, contrasted, b in terms:
        options = [choices for part in parts for choices in _powers(design, *part)]
        for picks in product(*options):
            key = tuple(part for part, _ in picks if part), frozenset(contrasted)
            totals[key] = totals.get(key, 0.0) + b * math.prod(share for _, share in picks)
    return sorted(((*key, b) for key, b in totals.items()), key=lambda term: bool(term[0]))


def _powers(design: Design, node: Node, k: int) -> Iterator[list[tuple[Any, float]]]:
    """A column of a variable as a product of sums, each of written powers with their multiples."""
    if not (states := _recurrences(design, node)):
        yield [((node, k), 1.0)]
        return
    degrees = surface_powers(len(states), states[0]["degree"])[k]
    for x, state, degree in zip(resolve(node).columns, states, degrees, strict=True):
        mean, spread = state["centres"][0], state["steps"][0]
        centre = round(mean, -math.floor(math.log10(spread))) if abs(mean) > 3 * spread else 0.0
        text = x.text if x.kind in ("name", "call") and not centre else f"({x.text})"
        text = f"({x.text} {'-' if centre > 0 else '+'} {abs(centre):.15g})" if centre else text
        found = Recurrence(state["rows"], state["centres"], state["steps"]).columns(
            np.polynomial.Polynomial([centre, 1.0])
        )
        multiples = found[degree - 1].coef.tolist() if degree else [1.0]
        yield [("" if not j else text if j == 1 else f"{text}^{j}", m) for j, m in enumerate(multiples)]


def _line(design: Design, terms: Iterable[_Product], digits: int) -> str:
    pieces = []
    for parts, contrasted, b in terms:
        names = (part if isinstance(part, str) else design.layout.name((part,), contrasted) for part in parts)
        pieces.append(
            f"{'-' if b < 0 else '+'} {' * '.join([numbers.number(abs(b), min(digits, 17)), *names])}"
        )
    pieces += [f"+ {offset.parts[0].text}" for offset in design.terms.offsets]
    pieces += [f"+ effect of {label}" for label in design.terms.absorbed_labels]
    text = " ".join(pieces) or "+ 0"
    return f"{design.terms.response.text} = {text[2:] if text[0] == '+' else '-' + text[2:]}"
