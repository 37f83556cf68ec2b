"""Which formats a column's cells match, in a form that adds up over the chunks of a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

LOGICAL, TEXT = "logical", "text"
"""The formats of a cell, besides a decimal mark for numbers and an order for dates."""

NUMBERS_DIFFER, DATES_DIFFER, TOO_LONG, UNDECODED = "numbers differ", "dates differ", "too long", "undecoded"
LETTER = "letter"  # T or F


class Cell(NamedTuple):
    chunk: int
    row: int
    text: str


@dataclass(frozen=True, slots=True)
class Matches:
    """The cells that are in one format."""

    cells: int = 0
    distinct: int = 0
    stray: Cell | None = None
    """The first cell that is not."""
    traits: Mapping[str, Cell] = field(default_factory=dict)
    """The first cell with each trait."""

    def __add__(self, later: "Matches") -> "Matches":
        traits = {**later.traits, **self.traits}
        return Matches(
            self.cells + later.cells, self.distinct + later.distinct, self.stray or later.stray, traits
        )


@dataclass(frozen=True, slots=True)
class Profile:
    first: Cell | None
    """The first cell that is not missing."""
    formats: Mapping[str, Matches]
    """Every cell matches `TEXT`, whose traits are the column's own."""
    keeps_text: bool = False
    """Whether the column is text whatever its other cells hold."""
    decimals: frozenset[str] = frozenset()
    """In a column that may hold codes, the cells such as 1.1 and 1.10."""

    def matches(self, form: str) -> Matches:
        return self.formats.get(form) or Matches(stray=self.first)

    def __add__(self, later: "Profile") -> "Profile":
        forms = {**self.formats, **later.formats}
        formats = {form: self.matches(form) + later.matches(form) for form in forms}
        keeps_text = self.keeps_text or later.keeps_text
        return Profile(self.first or later.first, formats, keeps_text, self.decimals | later.decimals)
