"""Constraints on coefficients, from text such as `2*a - factor(cyl)6 = 1` or `exp(a) / b`.

A coefficient's name can hold any character, so the text is read against the names that the model has: at each
place, the longest name that an operator or the end follows. Arithmetic is in fractions, so that whether
constraints repeat or contradict each other does not depend on rounding. What is not linear becomes its
tangent at the estimates.
"""

import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np

from betahat.design.derivatives import DERIVATIVES
from betahat.errors import BetahatError, FormulaError, option, suggest
from betahat.inference.delta_method import Tangent, apply, operate

_CONSTANT = -1
_SIGNS = "+-−"  # the last is the minus of typeset text
_DEEPEST = 100
_MOST_BITS = 8192  # of a fraction, which bounds the cost of a long product
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_AFTER_NAME = re.compile(r"\s*(?:[-−+*/^=<>!),;]|\Z)")
_CALL = re.compile(r"(\w+)\s*\(")
_SPACE = re.compile(r"\s*")
_IGNORED = re.compile(r"[\s`]")
_WORD = re.compile(r"`[^`]*`|(?:[^-+*/^=<>()\s,;]|\([^()]*\))+|.", re.DOTALL)

_Form: TypeAlias = dict[int, Fraction]
"""The non-zero multiple of each coefficient, by its place, and of the constant."""
_Value: TypeAlias = _Form | Tangent
_Divisors: TypeAlias = tuple[tuple[str, Tangent], ...]


class _Side(NamedTuple):
    value: _Value
    text: str
    divisors: _Divisors


class Nonlinear(NamedTuple):
    text: str
    estimate: float
    divisors: _Divisors
    """What it divides by that is itself estimated, as typed."""


class Constraint(NamedTuple):
    multiples: Mapping[int, Fraction]
    """If it is `nonlinear`, its gradient."""
    value: Fraction
    nonlinear: Nonlinear | None = None

    def combination(self, names: Sequence[str]) -> str:
        """The left side as text."""
        if self.nonlinear:
            return self.nonlinear.text
        text = "".join(
            (" - " if m < 0 else " + ") + ("" if abs(m) == 1 else f"{float(abs(m)):.15g}*") + names[place]
            for place, m in self.multiples.items()
        )
        return text[3:] if text.startswith(" + ") else "-" + text[3:]

    def written(self, names: Sequence[str]) -> str:
        return f"{self.combination(names)} = {float(self.value):.15g}"


def parse(
    text: str,
    names: Sequence[str],
    estimate: Callable[[Constraint], float],
    advice: Callable[[str], str | None],
) -> list[Constraint]:
    """`a = b = c` is two constraints, and so is `a = 0, b = 0`. Without `=`, the value is 0.

    `estimate` gives that of a linear combination, and `advice` may explain a name that the model lacks.
    """
    return _ConstraintParser(text, names, estimate, advice).constraints()


def independent(constraints: Iterable[Constraint], names: Sequence[str]) -> list[Constraint]:
    """Those that do not follow from earlier ones, by Gaussian elimination. Non-linear ones all stay."""
    pivots: dict[int, _Form] = {}
    kept = []
    for constraint in constraints:
        if constraint.nonlinear:
            kept.append(constraint)
            continue
        form = _plus(dict(constraint.multiples), {_CONSTANT: constraint.value}, -1)
        while (last := max(form, default=_CONSTANT)) in pivots:
            form = _plus(form, pivots[last], -form[last] / pivots[last][last])
        if last != _CONSTANT:
            pivots[last] = form
            kept.append(constraint)
        elif form:
            raise BetahatError(
                f"{constraint.written(names)} contradicts the constraints before it. Leave one of them out."
            )
    return kept


def starts_with(text: str, name: str) -> bool:
    """Whether the text begins with this whole name, in any spacing."""
    text, name = squeezed(text), squeezed(name)
    return text.startswith(name) and bool(_AFTER_NAME.match(text, len(name)))


def squeezed(text: str) -> str:
    """Without the spaces and backticks that a name may be typed with or without."""
    return _IGNORED.sub("", text)


def _plus(form: _Form, other: _Form, times: Fraction | int) -> _Form:
    """Adds to `form` in place."""
    for place, multiple in other.items():
        if total := form.get(place, 0) + times * multiple:
            form[place] = total
        else:
            form.pop(place, None)
    return form


def _is_number(value: _Value) -> bool:
    return isinstance(value, dict) and value.keys() <= {_CONSTANT}


def _in_range(value: Fraction) -> bool:
    bits = max(value.numerator.bit_length(), value.denominator.bit_length())
    return bits <= _MOST_BITS and (bits < 1000 or sys.float_info.min <= abs(value) <= sys.float_info.max)


@dataclass
class _ConstraintParser:
    text: str
    names: Sequence[str]
    estimate: Callable[[Constraint], float]
    advice: Callable[[str], str | None]
    at: int = 0
    divisors: list[tuple[str, Tangent]] = field(default_factory=list)

    def constraints(self) -> list[Constraint]:
        found = self.equation()
        while self.take(",", ";"):
            found += self.equation()
        if self.skip() < len(self.text):
            if self.text[self.at] in "<>!":
                raise self.error(
                    f'Write = here. For a one-sided test, add {option("alternative", "less")} or "greater".'
                )
            raise self.error("Expected +, -, *, / or = here.")
        return found

    def equation(self) -> list[Constraint]:
        start, sides = self.skip(), [self.side()]
        while self.take("==", "="):
            sides.append(self.side())
        *lefts, right = sides if len(sides) > 1 else [*sides, _Side({}, "0", ())]
        found = []
        for left in lefts:
            if isinstance(left.value, Tangent) or isinstance(right.value, Tangent):
                found.append(self.nonlinear(left, right, start))
                continue
            form = self.checked(_plus(left.value, right.value, -1), start)
            value = -form.pop(_CONSTANT, Fraction(0))
            if not form:
                raise self.error("This constrains no coefficient. Write it as in x = 2.", start)
            found.append(Constraint(form, value))
        return found

    def side(self) -> _Side:
        start, self.divisors = self.skip(), []
        value = self.sum(0)
        text = self.text[start : self.at].strip()
        if isinstance(value, Tangent):
            typed = squeezed(text).replace("**", "^")
            alike = {f"I({typed})", ":".join(typed.split("*")), ":".join(reversed(typed.split("*")))}
            if meant := [name for name in self.names if squeezed(name) in alike]:
                raise self.error(
                    f"If this means the coefficient {meant[0]}, write it so. For arithmetic on the "
                    f"coefficients, put it in brackets: ({text}).",
                    start,
                )
        return _Side(value, text, tuple(self.divisors))

    def nonlinear(self, left: _Side, right: _Side, start: int) -> Constraint:
        if _is_number(left.value):
            raise self.error(f"Put the number last, as in {right.text} = {left.text}.", start)
        if isinstance(right.value, dict) and _is_number(right.value):
            tangent, text, value = (
                self.tangent(left.value),
                left.text,
                right.value.get(_CONSTANT, Fraction(0)),
            )
        else:
            tangent = self.tangent(self.curved("-", left.value, right.value, start))
            text, value = f"{left.text} - ({right.text})", Fraction(0)
        multiples = {place: Fraction(slope) for place, slope in tangent.gradient.items() if slope}
        if not multiples:
            raise self.error("This does not change with the coefficients near their estimates.", start)
        return Constraint(
            multiples, value, Nonlinear(text, float(tangent.value), left.divisors + right.divisors)
        )

    def sum(self, depth: int) -> _Value:
        start, form = self.skip(), self.product(depth)
        while sign := self.take(*_SIGNS):
            other = self.product(depth)
            if isinstance(form, dict) and isinstance(other, dict):
                form = _plus(form, other, 1 if sign == "+" else -1)
            else:
                form = self.curved("+" if sign == "+" else "-", form, other, start)
        return form

    def product(self, depth: int) -> _Value:
        start, form = self.skip(), self.factor(depth)
        while operator := self.take("*", "/"):
            after = self.skip()
            other = self.factor(depth)
            if operator == "/" and not other:
                raise self.error("This divides by zero.", start)
            if operator == "/" and not _is_number(other):
                self.divisors.append((self.text[after : self.at].strip(), self.tangent(other)))
            form = self.scaled(operator, form, other, start)
        return form

    def scaled(self, operator: str, form: _Value, other: _Value, start: int) -> _Value:
        if operator == "*" and _is_number(form):
            form, other = other, form
        if not (isinstance(form, dict) and isinstance(other, dict) and _is_number(other)):
            return self.curved(operator, form, other, start)
        number = other.get(_CONSTANT, Fraction(0))
        return self.checked(_plus({}, form, number if operator == "*" else 1 / number), start)

    def factor(self, depth: int) -> _Value:
        start = self.skip()
        if depth > _DEEPEST:
            raise self.error(f"This is nested more than {_DEEPEST} levels deep.")
        if (place := self.name()) is not None:
            return self.raised({place: Fraction(1)}, depth, start)
        if sign := self.take(*_SIGNS):
            return self.scaled(
                "*", self.factor(depth + 1), {_CONSTANT: Fraction(1 if sign == "+" else -1)}, start
            )
        if match := _NUMBER.match(self.text, start):
            self.at = match.end()
            number = _plus({}, {_CONSTANT: self.number(match[0], start)}, 1)
            self.skip()
            if (place := self.name()) is None:
                return self.raised(number, depth, start)
            return self.scaled(
                "*", self.raised({place: Fraction(1)}, depth, start), number, start
            )  # 2 x is 2*x
        if self.take("("):
            return self.raised(self.bracketed(depth), depth, start)
        if (match := _CALL.match(self.text, start)) and match[1] in DERIVATIVES:
            self.at = match.end()
            try:
                inner = self.bracketed(depth)
            except FormulaError:
                if not any(name.startswith(f"{match[1]}(") for name in self.names):
                    raise
                self.at = start  # more likely a slip in the name of a coefficient such as log(x)
                raise self.unknown() from None
            return self.raised(self.defined(apply(match[1], self.tangent(inner)), start), depth, start)
        raise self.unknown()

    def bracketed(self, depth: int) -> _Value:
        form = self.sum(depth + 1)
        if not self.take(")"):
            raise self.error("Expected ) here.")
        return form

    def raised(self, base: _Value, depth: int, start: int) -> _Value:
        end = self.at
        if self.take("^", "**"):
            return self.curved("^", base, self.factor(depth + 1), start)
        self.at = end
        return base

    def curved(self, symbol: str, left: _Value, right: _Value, start: int) -> _Value:
        return self.defined(operate(symbol, self.tangent(left), self.tangent(right)), start)

    def defined(self, tangent: Tangent, start: int) -> _Value:
        """What involves no coefficient, such as log(2), is a number like any other."""
        if not tangent.is_finite():
            where = ", or no derivative, at the estimates" if tangent.gradient else ""
            raise self.error(f"This has no finite value{where}.", start)
        return tangent if tangent.gradient else _plus({}, {_CONSTANT: Fraction(tangent.value)}, 1)

    def tangent(self, form: _Value) -> Tangent:
        if isinstance(form, Tangent):
            return form
        form = self.checked(form, 0)
        multiples = {place: multiple for place, multiple in form.items() if place != _CONSTANT}
        value = self.estimate(Constraint(multiples, Fraction(0))) if multiples else 0.0
        gradient = {place: np.float64(multiple) for place, multiple in multiples.items()}
        return Tangent(np.float64(value + form.get(_CONSTANT, 0)), gradient)

    def number(self, text: str, start: int) -> Fraction:
        rounded = float(text)
        if math.isinf(rounded):
            raise self.error("This number is too large.", start)
        return Fraction(repr(rounded))

    def name(self) -> int | None:
        """A name as printed wins over one in backticks, and that over one whose spaces differ."""
        text, at = self.text, self.at
        for spell in (str, "`{}`".format):
            ends = [
                (at + len(name), place)
                for place, name in enumerate(map(spell, self.names))
                if text.startswith(name, at)
            ]
            if (found := self.longest(ends)) is not None:
                return found
        rest = squeezed(text[at:])
        loose = [(len(n), place) for place, n in enumerate(map(squeezed, self.names)) if rest.startswith(n)]
        if not loose:
            return None
        # Where each character that counts ends, with any backtick that closes after it.
        stops = [at, *(at + match.end() for match in re.finditer(r"[^\s`]`?", text[at:]))]
        return self.longest([(stops[length], place) for length, place in loose if length])

    def longest(self, ends: list[tuple[int, int]]) -> int | None:
        if not (complete := [(end, place) for end, place in ends if _AFTER_NAME.match(self.text, end)]):
            return None
        # Spaces that end a level's name count only where nothing else fits, or inside backticks.
        self.at, place = max(complete, key=lambda found: (len(self.text[: found[0]].rstrip()), -found[0]))
        return place

    def unknown(self) -> FormulaError:
        match = _WORD.match(self.text, self.at)
        if match is None or match[0] in "*/^=<>),;":
            return self.error("Expected a coefficient or a number here.")
        word, start = match[0], self.at
        if word in self.names:
            self.at = match.end()
            self.skip()
            return self.error("Expected +, -, *, / or = here.")
        self.at = match.end()
        advice = (
            self.advice(self.text[start:])
            or f"The model has no coefficient {word!r}. {suggest(word, self.names)}"
        )
        return self.error(advice.strip(), start)

    def checked(self, form: _Form, start: int) -> _Form:
        if not all(map(_in_range, form.values())):
            raise self.error("These numbers are too large or too small to compute with.", start)
        return form

    def skip(self) -> int:
        self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.at

    def take(self, *marks: str) -> str:
        self.skip()
        mark = next((mark for mark in marks if self.text.startswith(mark, self.at)), "")
        self.at += len(mark)
        return mark

    def error(self, problem: str, start: int | None = None) -> FormulaError:
        span = (self.at, self.at + 1) if start is None else (start, self.at)
        return FormulaError.at(problem, self.text, span)
