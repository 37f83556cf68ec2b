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


class Figure(NamedTuple):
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


class PaddedFigure(NamedTuple):
    figure: Figure
    before: str
    after: str


def padded_figures(values: Sequence[Any], marks: bool = True) -> dict[int, PaddedFigure]:
    """The figures by row, each with the characters that it lacks and the column's others have.

    Blanks as wide as those give them all one width and one place for the point, in any font whose digits are
    equally wide. Without `marks`, those are taken to have no width.
    """
    figures = {at: value for at, value in enumerate(values) if isinstance(value, Figure)}
    before = _lacking(figure.head for figure in figures.values())
    after = _lacking(figure.tail + figure.mark * marks for figure in figures.values())
    return dict(zip(figures, map(PaddedFigure, figures.values(), before, after), strict=True))


def digit_widths(text: str) -> float:
    """About how many digits would be as wide as a figure's `text`."""
    return sum(0.55 if character in NARROW else 1 for character in text)


def _lacking(texts: Iterable[str]) -> list[str]:
    counts = [Counter(re.sub(r"\d", "0", text)) for text in texts]
    most = reduce(or_, counts, Counter[str]())
    return ["".join((most - own).elements()) for own in counts]
