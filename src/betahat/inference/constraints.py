"""Linear constraints on coefficients, from text such as `2*a - factor(cyl)6 = 1`.

A coefficient's name can hold any character, so the text is read against the names that the model has: at each
place, the longest name that an operator or the end follows. Arithmetic is in fractions, so that whether
constraints repeat or contradict each other does not depend on rounding.
"""

import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from betahat.errors import BetahatError, FormulaError, option, suggest

_CONSTANT = -1
_SIGNS = "+-−"  # the last is the minus of typeset text
_DEEPEST = 100
_MOST_BITS = 8192  # of a fraction, which bounds the cost of a long product
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_AFTER_NAME = re.compile(r"\s*(?:[-−+*/=<>!),;]|\Z)")
_SPACE = re.compile(r"\s*")
_IGNORED = re.compile(r"[\s`]")
_WORD = re.compile(r"`[^`]*`|(?:[^-+*/=<>()\s,;]|\([^()]*\))+|.", re.DOTALL)

_Form: TypeAlias = dict[int, Fraction]
"""The non-zero multiple of each coefficient, by its place, and of the constant."""


class Constraint(NamedTuple):
    multiples: Mapping[int, Fraction]
    value: Fraction

    def combination(self, names: Sequence[str]) -> str:
        """The left side as text."""
        text = "".join(
            (" - " if m < 0 else " + ") + ("" if abs(m) == 1 else f"{float(abs(m)):.15g}*") + names[place]
            for place, m in self.multiples.items()
        )
        return text[3:] if text.startswith(" + ") else "-" + text[3:]

    def written(self, names: Sequence[str]) -> str:
        return f"{self.combination(names)} = {float(self.value):.15g}"


def parse(text: str, names: Sequence[str]) -> list[Constraint]:
    """`a = b = c` is two constraints, and so is `a = 0, b = 0`. Without `=`, the value is 0."""
    return _ConstraintParser(text, names).constraints()


def independent(constraints: Iterable[Constraint], names: Sequence[str]) -> list[Constraint]:
    """Those that do not follow from earlier ones, by Gaussian elimination."""
    pivots: dict[int, _Form] = {}
    kept = []
    for constraint in constraints:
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


def _in_range(value: Fraction) -> bool:
    bits = max(value.numerator.bit_length(), value.denominator.bit_length())
    return bits <= _MOST_BITS and sys.float_info.min <= abs(value) <= sys.float_info.max


class _ConstraintParser:
    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text, self.names, self.at = text, names, 0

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
        start, sides = self.skip(), [self.sum(0)]
        while self.take("==", "="):
            sides.append(self.sum(0))
        *lefts, right = sides if len(sides) > 1 else [*sides, {}]
        found = []
        for left in lefts:
            form = self.checked(_plus(left, right, -1), start)
            value = -form.pop(_CONSTANT, Fraction(0))
            if not form:
                raise self.error("This constrains no coefficient. Write it as in x = 2.", start)
            found.append(Constraint(form, value))
        return found

    def sum(self, depth: int) -> _Form:
        form = self.product(depth)
        while sign := self.take(*_SIGNS):
            form = _plus(form, self.product(depth), 1 if sign == "+" else -1)
        return form

    def product(self, depth: int) -> _Form:
        start, form = self.skip(), self.factor(depth)
        while operator := self.take("*", "/"):
            other = self.factor(depth)
            if operator == "*" and form.keys() <= {_CONSTANT}:
                form, other = other, form
            if other.keys() - {_CONSTANT}:
                raise self.error(
                    "A constraint must be linear: multiply or divide coefficients by numbers only. "
                    "An interaction's coefficient is written a:b.",
                    start,
                )
            if operator == "/" and not other:
                raise self.error("This divides by zero.", start)
            number = other.get(_CONSTANT, Fraction(0))
            form = self.checked(_plus({}, form, number if operator == "*" else 1 / number), start)
        return form

    def factor(self, depth: int) -> _Form:
        start = self.skip()
        if depth > _DEEPEST:
            raise self.error(f"This is nested more than {_DEEPEST} levels deep.")
        if (place := self.name()) is not None:
            return {place: Fraction(1)}
        if sign := self.take(*_SIGNS):
            return _plus({}, self.factor(depth + 1), 1 if sign == "+" else -1)
        if match := _NUMBER.match(self.text, start):
            self.at = match.end()
            number = self.number(match[0], start)
            self.skip()
            place = self.name()  # 2 x is 2*x
            return _plus({}, {_CONSTANT if place is None else place: number}, 1)
        if self.take("("):
            form = self.sum(depth + 1)
            if not self.take(")"):
                raise self.error("Expected ) here.")
            return form
        raise self.unknown()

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
        if match is None or match[0] in "*/=<>),;":
            return self.error("Expected a coefficient or a number here.")
        word, start = match[0], self.at
        if word in self.names:
            self.at = match.end()
            self.skip()
            return self.error("Expected +, -, *, / or = here.")
        self.at = match.end()
        return self.error(
            f"The model has no coefficient {word!r}. {suggest(word, self.names)}".strip(), start
        )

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
