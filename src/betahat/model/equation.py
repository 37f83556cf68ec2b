"""The fitted equation as text."""

import math
from collections.abc import Iterable

from betahat.arrays import Floats
from betahat.design import Design
from betahat.design.layout import Parts
from betahat.errors import BetahatError, check_count, suggest
from betahat.formula import Node
from betahat.tables import numbers

_FEW_LEVELS = 12


def equation(design: Design, coef: Floats, by: str | None, digits: int) -> str:
    check_count("digits", digits, 1)
    layout = design.layout
    terms = [(parts, b) for parts, b in zip(layout.parts, coef.tolist(), strict=True) if not math.isnan(b)]
    if by is not None:
        return "\n".join(_by_level(design, coef, _factor(design, by), digits))
    lines = [_line(design, terms, digits)]
    if len(layout.factors) == 1 and len(layout.codes[layout.factors[0]]) <= _FEW_LEVELS:
        lines += ["", *_by_level(design, coef, layout.factors[0], digits)]
    return "\n".join(lines)


def _factor(design: Design, name: str) -> Node:
    factors = design.layout.factors
    for node in (*(f for f in factors if f.text == name), *(f for f in factors if f.columns() == [name])):
        return node
    advice = suggest(str(name), [node.text for node in factors])
    raise BetahatError(f"by names {name!r}, which is not a factor in the model. {advice}".strip())


def _by_level(design: Design, coef: Floats, factor: Node, digits: int) -> Iterable[str]:
    layout = design.layout
    for place, level in enumerate(layout.coding[factor].levels):
        sums: dict[Parts, float] = {}
        for parts, b in zip(layout.parts, coef.tolist(), strict=True):
            if not math.isnan(b) and all(k == place for node, k in parts if node is factor):
                rest = tuple(part for part in parts if part[0] is not factor)
                sums[rest] = sums.get(rest, 0.0) + b
        terms = sorted(sums.items(), key=lambda term: len(term[0]))
        yield f"{factor.text} = {level}:  {_line(design, terms, digits)}"


def _line(design: Design, terms: Iterable[tuple[Parts, float]], digits: int) -> str:
    pieces = []
    for parts, b in terms:
        factors = [numbers.number(abs(b), min(digits, 17)), *(design.layout.name((part,)) for part in parts)]
        pieces.append(f"{'-' if b < 0 else '+'} {' * '.join(factors)}")
    pieces += [f"+ {offset.parts[0].text}" for offset in design.terms.offsets]
    text = " ".join(pieces) or "+ 0"
    return f"{design.terms.response.text} = {text[2:] if text[0] == '+' else '-' + text[2:]}"
