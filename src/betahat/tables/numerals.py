"""Numbers that are written one by one, and line up at their decimal points."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

NARROW = ".,()-"
"""What is about half as wide as a digit."""

_HEAD = re.compile(r"\D*[\d,]*")


class Numeral(NamedTuple):
    """A cell of a column whose rows differ in kind, as estimates, standard errors and counts do."""

    value: float
    text: str
    """The value rounded, perhaps in brackets."""
    mark: str = ""
    """Stars, or the letters of a footnote."""

    @property
    def head(self) -> str:
        """The text before the decimal point, or before where that would be."""
        return self.text.removesuffix(self.tail)

    @property
    def tail(self) -> str:
        return _HEAD.sub("", self.text, count=1)


class PaddedNumeral(NamedTuple):
    numeral: Numeral
    before: str
    after: str


def padded_numerals(values: Sequence[Any], marks: bool = True) -> dict[int, PaddedNumeral]:
    """The numerals by row, each with the characters that it lacks and the column's others have.

    Blanks as wide as those give them all one width and one place for the point, in any font whose digits are
    equally wide. Without `marks`, those are taken to have no width.
    """
    numerals = {at: value for at, value in enumerate(values) if isinstance(value, Numeral)}
    before = _lacking(numeral.head for numeral in numerals.values())
    after = _lacking(numeral.tail + numeral.mark * marks for numeral in numerals.values())
    return dict(zip(numerals, map(PaddedNumeral, numerals.values(), before, after), strict=True))


def digit_widths(text: str) -> float:
    """About how many digits would be as wide as a numeral's `text`."""
    return sum(0.55 if character in NARROW else 1 for character in text)


def _lacking(texts: Iterable[str]) -> list[str]:
    counts = [Counter(re.sub(r"\d", "0", text)) for text in texts]
    most = reduce(or_, counts, Counter[str]())
    return ["".join((most - own).elements()) for own in counts]
