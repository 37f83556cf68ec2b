"""Formulas, built with Python's operators, as plain text, TeX and MathML.

    (number(3.5) - symbol("x")) ** 2 / 4

Their symbols are betahat's own. A user's names belong in the prose beside them, where they stay text.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

from betahat.tables import numbers

# How tightly each kind of formula holds together in plain text. A looser one gets brackets as an operand.
_SUM, _PRODUCT, _FRACTION, _POWER, _ATOM = range(5)


@dataclass(frozen=True)
class Maths:
    text: str
    tex: str
    mathml: str
    """One element."""
    value: float = math.nan
    """What a reader gets by working it out from the digits shown. NaN if it has a symbol."""
    binding: int = _ATOM

    def __add__(self, other: "Operand") -> "Maths":
        other = _of(other)
        return _infix(self, ("+", "+", "+"), _held(other, _PRODUCT), self.value + other.value, _SUM)

    def __sub__(self, other: "Operand") -> "Maths":
        other = _of(other)
        return _infix(self, ("-", "-", "&#8722;"), _held(other, _PRODUCT), self.value - other.value, _SUM)

    def __rsub__(self, other: int) -> "Maths":
        return _of(other) - self

    def __mul__(self, other: "Operand") -> "Maths":
        left, right = _held(self, _PRODUCT), _held(_of(other), _PRODUCT)
        return _infix(left, ("*", r"\times", "&#215;"), right, left.value * right.value, _PRODUCT)

    def __truediv__(self, other: "Operand") -> "Maths":
        other = _of(other)
        return Maths(
            f"{_held(self, _POWER).text} / {_held(other, _POWER).text}",
            rf"\frac{{{self.tex}}}{{{other.tex}}}",
            f"<mfrac>{self.mathml}{other.mathml}</mfrac>",
            self.value / other.value if other.value else math.nan,
            _FRACTION,
        )

    def __rtruediv__(self, other: int) -> "Maths":
        return _of(other) / self

    def __pow__(self, power: int) -> "Maths":
        base = _held(self, _ATOM)
        return Maths(
            f"{base.text}^{power}",
            f"{{{base.tex}}}^{{{power}}}",
            f"<msup>{base.mathml}<mn>{power}</mn></msup>",
            math.prod([self.value] * power),  # which, unlike **, gives infinity and no error on overflow
            _POWER,
        )


Operand: TypeAlias = Maths | int

ELLIPSIS = Maths("...", r"\cdots", "<mo>&#8943;</mo>")


@lru_cache(maxsize=1024, typed=True)  # settling a working's digits writes each number many times
def number(value: float, digits: int = 4, whole_below: float = math.inf) -> Maths:
    """Rounded to `digits` significant digits, unless it is an `int`. A small enough one keeps its units."""
    if isinstance(value, int):
        text = str(value)
    elif abs(value) >= max(whole_below, 10.0**digits) and math.isfinite(value):
        text = re.sub(r"\.?0*e", "e", f"{value:#.{digits - 1}e}")
    else:
        text = numbers.number(value, digits)
    size, _, exponent = text.lstrip("-").partition("e")
    if not math.isfinite(value):
        found = symbol(size)
    elif exponent:
        power = f"<mrow>{'<mo>&#8722;</mo>' * (exponent[0] == '-')}<mn>{abs(int(exponent))}</mn></mrow>"
        mathml = f"<mrow><mn>{size}</mn><mo>&#215;</mo><msup><mn>10</mn>{power}</msup></mrow>"
        found = Maths(text, rf"{size} \times 10^{{{int(exponent)}}}", mathml, binding=_PRODUCT)
    else:
        found = Maths(text, size, f"<mn>{size}</mn>")
    if text[0] == "-":
        found = Maths(text, f"-{found.tex}", f"<mrow><mo>&#8722;</mo>{found.mathml}</mrow>", binding=_SUM)
    return replace(found, value=float(text))


def symbol(name: str, index: int | None = None) -> Maths:
    """A letter, in italics, or a word, upright. Either is in ASCII letters and spaces."""
    tex = name if len(name) == 1 else r"\mathrm{" + name.replace(" ", r"\ ") + "}"
    found = Maths(name, tex, f"<mi>{name}</mi>")
    return found if index is None else _indexed(found, index)


def estimate(index: int) -> Maths:
    """β with a hat, which in plain text is b."""
    return _indexed(_accented(Maths("b", r"\beta", "<mi>&#946;</mi>"), "b", "hat", "^"), index)


def fitted(letter: Maths) -> Maths:
    return _accented(letter, f"{letter.text}hat", "hat", "^")


def mean(letter: Maths) -> Maths:
    return _accented(letter, f"{letter.text}bar", "bar", "&#8254;")


def starred(letter: Maths) -> Maths:
    return Maths(f"{letter.text}*", rf"{letter.tex}^{{\ast}}", f"<msup>{letter.mathml}<mo>*</mo></msup>")


def per(top: Maths, bottom: Maths) -> Maths:
    """A fraction on one line, to go inside another."""
    value = (top / bottom).value
    return _infix(_held(top, _POWER), ("/", "/", "/"), _held(bottom, _POWER), value, _PRODUCT)


def sqrt(square: Maths) -> Maths:
    value = math.sqrt(square.value) if square.value >= 0 else math.nan
    return Maths(f"sqrt({square.text})", rf"\sqrt{{{square.tex}}}", f"<msqrt>{square.mathml}</msqrt>", value)


def total(term: Maths) -> Maths:
    """Σ over the rows."""
    held = _held(term, _PRODUCT)
    return Maths(f"sum({term.text})", rf"\sum {held.tex}", f"<mrow><mo>&#8721;</mo>{held.mathml}</mrow>")


def call(name: str, *arguments: Maths) -> Maths:
    function, inside = symbol(name), bracketed(*arguments)
    mathml = f"<mrow>{function.mathml}{inside.mathml}</mrow>"
    return Maths(function.text + inside.text, function.tex + inside.tex, mathml)


def bracketed(*items: Maths) -> Maths:
    """In round brackets, with commas between them."""
    inside = "<mo>,</mo>".join(item.mathml for item in items)
    tex = r",\ ".join(item.tex for item in items)
    tall = r"\frac" in tex
    sign = "<mo>" if tall else '<mo stretchy="false">'
    return Maths(
        f"({', '.join(item.text for item in items)})",
        rf"\left({tex}\right)" if tall else f"({tex})",
        f"<mrow>{sign}(</mo>{inside}{sign})</mo></mrow>",
        items[0].value if len(items) == 1 else math.nan,
    )


def equality(sides: Sequence[Maths]) -> Maths:
    mathml = "<mo>=</mo>".join(side.mathml for side in sides)
    text, tex = " = ".join(side.text for side in sides), " = ".join(side.tex for side in sides)
    return Maths(text, tex, f"<mrow>{mathml}</mrow>", binding=_SUM)


def _of(operand: Operand) -> Maths:
    return operand if isinstance(operand, Maths) else number(operand)


def _held(operand: Maths, binding: int) -> Maths:
    return operand if operand.binding >= binding else bracketed(operand)


def _infix(left: Maths, signs: tuple[str, str, str], right: Maths, value: float, binding: int) -> Maths:
    text, tex, mathml = signs
    return Maths(
        f"{left.text} {text} {right.text}",
        f"{left.tex} {tex} {right.tex}",
        f"<mrow>{left.mathml}<mo>{mathml}</mo>{right.mathml}</mrow>",
        value,
        binding,
    )


def _indexed(base: Maths, index: int) -> Maths:
    return Maths(
        f"{base.text}{index}", f"{base.tex}_{{{index}}}", f"<msub>{base.mathml}<mn>{index}</mn></msub>"
    )


def _accented(letter: Maths, text: str, command: str, mark: str) -> Maths:
    mathml = f'<mover accent="true">{letter.mathml}<mo stretchy="false">{mark}</mo></mover>'
    return Maths(text, rf"\{command}{{{letter.tex}}}", mathml)
