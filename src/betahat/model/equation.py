"""The fitted equation as text."""

import math
from collections.abc import Iterable

import numpy as np

from betahat.arrays import Floats
from betahat.design import Design
from betahat.design.layout import Parts
from betahat.errors import BetahatError, check_count, option, suggest
from betahat.formula import Node
from betahat.linalg import Solution
from betahat.tables import numbers

_FEW_LEVELS = 12


def equation(design: Design, solution: Solution, coef: Floats, by: str | None, digits: int) -> str:
    check_count("digits", digits, 1)
    layout = design.layout
    if by is not None:
        return "\n".join(_by_level(design, solution, coef, _factor(design, by), digits))
    lines = [overall(design, coef, digits)]
    if len(layout.factors) == 1 and len(layout.codes[layout.factors[0]]) <= _FEW_LEVELS:
        lines += ["", *_by_level(design, solution, coef, layout.factors[0], digits)]
    return "\n".join(lines)


def overall(design: Design, coef: Floats, digits: int) -> str:
    terms = zip(design.layout.parts, coef.tolist(), strict=True)
    return _line(design, [(parts, b) for parts, b in terms if not math.isnan(b)], digits)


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
    for place, level in enumerate(layout.coding[factor].levels):
        columns: dict[Parts, list[int]] = {}
        for column, parts in enumerate(layout.parts):
            if all(k == place for node, k in parts if node is factor):
                columns.setdefault(tuple(part for part in parts if part[0] is not factor), []).append(column)
        sums = np.zeros((len(columns), layout.p))
        for row, some in zip(sums, columns.values(), strict=True):
            row[some] = 1.0
        terms = zip(columns, (sums @ np.nan_to_num(coef)).tolist(), sums @ ~aliased, strict=True)
        line = _line(
            design, sorted(((p, b) for p, b, known in terms if known), key=lambda t: len(t[0])), digits
        )
        if doubt and solution.combine(sums).inestimable().any():
            line = "the data cannot determine its equation"
        yield f"{factor.text} = {level}:  {line}"


def _line(design: Design, terms: Iterable[tuple[Parts, float]], digits: int) -> str:
    pieces = []
    for parts, b in terms:
        factors = [numbers.number(abs(b), min(digits, 17)), *(design.layout.name((part,)) for part in parts)]
        pieces.append(f"{'-' if b < 0 else '+'} {' * '.join(factors)}")
    pieces += [f"+ {offset.parts[0].text}" for offset in design.terms.offsets]
    pieces += [f"+ effect of {label}" for label in design.terms.absorbed_labels]
    text = " ".join(pieces) or "+ 0"
    return f"{design.terms.response.text} = {text[2:] if text[0] == '+' else '-' + text[2:]}"
