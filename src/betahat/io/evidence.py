"""What a column's cells could be, in a form that adds up over the chunks of a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

LOGICAL, TEXT = "logical", "text"
"""The kinds of column, besides a decimal mark for numbers and an order for dates."""

NUMBERS_DIFFER, DATES_DIFFER, TOO_LONG, UNDECODED = "numbers differ", "dates differ", "too long", "undecoded"
LETTER = "letter"  # T or F


class Cell(NamedTuple):
    chunk: int
    row: int
    text: str


@dataclass(frozen=True, slots=True)
class Tally:
    """The cells that can be read as one kind."""

    cells: int = 0
    distinct: int = 0
    stray: Cell | None = None
    """The first cell that cannot."""
    traits: Mapping[str, Cell] = field(default_factory=dict)
    """The first cell with each trait."""

    def __add__(self, later: "Tally") -> "Tally":
        traits = {**later.traits, **self.traits}
        return Tally(
            self.cells + later.cells, self.distinct + later.distinct, self.stray or later.stray, traits
        )


@dataclass(frozen=True, slots=True)
class Evidence:
    first: Cell | None
    """The first cell that is not missing."""
    tallies: Mapping[str, Tally]
    """By kind. Every cell can be read as text, and that tally's traits are the column's own."""

    def tally(self, kind: str) -> Tally:
        return self.tallies.get(kind) or Tally(stray=self.first)

    def __add__(self, later: "Evidence") -> "Evidence":
        tallies = {kind: self.tally(kind) + later.tally(kind) for kind in {**self.tallies, **later.tallies}}
        return Evidence(self.first or later.first, tallies)
