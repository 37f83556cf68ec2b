"""What a column is, given the evidence of its cells; and how to say so."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from betahat.errors import listing, option
from betahat.io.conventions import Conventions
from betahat.io.dates import SHORT_YEAR, TIME, ZONE
from betahat.io.evidence import (
    DATES_DIFFER,
    LETTER,
    LOGICAL,
    NUMBERS_DIFFER,
    TEXT,
    TOO_LONG,
    UNDECODED,
    Cell,
    Evidence,
    Tally,
)
from betahat.io.numbers import BARE, BRACKETS, COMMA, CURRENCY, GROUPED, PERCENT
from betahat.io.options import DATE_ORDERS

_SHOWN = 60  # characters of a cell
_PHRASES = {
    COMMA: "with a decimal comma",
    GROUPED: "with thousands separators",
    PERCENT: "as percentages, so that 12% is 0.12",
    BRACKETS: "with numbers in brackets as negative",
    SHORT_YEAR: "with two-digit years from 1969 to 2068",
    ZONE: "with times converted to UTC",
}


@dataclass(frozen=True, slots=True)
class Doubt:
    cell: Cell
    problem: str
    """Follows "Column 'x' has 'cell' on line 5 of a.csv"."""


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: str
    traits: frozenset[str] = frozenset()
    doubt: Doubt | None = None
    refusal: str | None = field(default=None, compare=False)

    def worded(self, name: str, place: Callable[[Cell], str]) -> "Verdict":
        """With its doubt written out as a refusal."""
        if self.doubt is None:
            return self
        text, column = self.doubt.cell.text, name if name.replace(".", "_").isidentifier() else f"`{name}`"
        refusal = (
            f"Column {name!r} has {_short(text)!r} on {place(self.doubt.cell)}, {self.doubt.problem} "
            f"To use the cells as categories, write factor({column})."
        )
        return replace(self, refusal=refusal)


def decide(evidence: Evidence, conventions: Conventions) -> Verdict:
    if evidence.first is None:
        return Verdict(conventions.plain or ".")
    text = evidence.tally(TEXT)
    kinds = [kind for kind, tally in evidence.tallies.items() if tally.stray is None]
    if marks := [mark for mark in (".", ",") if mark in kinds]:
        return _numbers(evidence, marks, conventions)
    if orders := [order for order in DATE_ORDERS if order in kinds]:
        if {"dmy", "mdy"} <= set(orders) and (cell := text.traits.get(DATES_DIFFER)):
            either = f"{option('date_order', 'dmy')} or {option('date_order', 'mdy')}"
            return _doubted(
                cell, f"and no date shows whether the day or the month comes first. Give {either}."
            )
        return Verdict(orders[0], frozenset(evidence.tally(orders[0]).traits))
    seen = evidence.tally(LOGICAL).traits
    # F without T may as well stand for female.
    if LOGICAL in kinds and (LETTER not in seen or ("TRUE" in seen and "FALSE" in seen)):
        return Verdict(LOGICAL)
    if cell := text.traits.get(UNDECODED):
        encoding = option("encoding", "cp1252")
        return _doubted(
            cell, f"with a character that could not be decoded. Give the encoding, as in {encoding}."
        )
    return _text(evidence, conventions)


def _numbers(evidence: Evidence, marks: Sequence[str], conventions: Conventions) -> Verdict:
    doubts = evidence.tally(TEXT).traits
    mark = next((mark for mark in (conventions.likely, conventions.plain) if mark in marks), None) or marks[0]
    cell = doubts.get(NUMBERS_DIFFER)
    if cell and len(marks) == 2 and not conventions.likely and ("," in cell.text or not conventions.plain):
        either = f"{option('decimal', '.')} or {option('decimal', ',')}"
        return _doubted(
            cell, f"and nothing shows whether that mark is decimal or parts thousands. Give {either}."
        )
    if cell := doubts.get(TOO_LONG):
        return _doubted(cell, "which has too many digits to be told from other cells as a number.")
    traits = evidence.tally(mark).traits
    if PERCENT in traits and BARE in traits:
        other = _short(traits[PERCENT].text)
        return _doubted(traits[BARE], f"but also percentages such as {other!r}. Write them all in one way.")
    if len(signs := sorted(cell for trait, cell in traits.items() if trait.startswith(CURRENCY))) > 1:
        return _doubted(signs[1], f"but also {_short(signs[0].text)!r}. Convert the amounts to one currency.")
    # A decimal comma goes without saying where the whole file has them.
    return Verdict(mark, frozenset(traits) - {BARE} - ({COMMA} if conventions.plain == "," else set()))


def _text(evidence: Evidence, conventions: Conventions) -> Verdict:
    kinds = (conventions.plain or ".", ".", ",", *DATE_ORDERS)
    kind = max(kinds, key=lambda kind: evidence.tally(kind).cells)
    best = evidence.tally(kind)
    if best.stray is None or not _nearly_all(best, evidence.tally(TEXT)):
        return Verdict(TEXT)
    if kind in DATE_ORDERS:
        others = f"dates in the order {DATE_ORDERS[kind]}"
    else:
        others = (
            f"numbers with a decimal {'point' if kind == '.' else 'comma'}"
            if "," in best.stray.text or kind == ","
            else "numbers"
        )
    missing = option("missing", _short(best.stray.text))
    return _doubted(
        best.stray, f"among {others}. Correct the cell or, if it marks a missing value, give {missing}."
    )


def _nearly_all(some: Tally, whole: Tally) -> bool:
    """Four cells in five, or all cells but one, or nine in ten of the different values."""
    by_cells = some.cells >= 0.8 * whole.cells or whole.cells - 1 == some.cells >= 2
    return by_cells or some.distinct >= 0.9 * whole.distinct > 0


def _doubted(cell: Cell, problem: str) -> Verdict:
    return Verdict(TEXT, doubt=Doubt(cell, problem))


def _short(text: str) -> str:
    return text if len(text) <= _SHOWN else text[:_SHOWN] + "..."


def describe(verdicts: Mapping[str, Verdict]) -> list[str]:
    """Sentences on the columns that were not plain numbers or text."""
    columns: dict[str, list[str]] = {}
    for name, verdict in verdicts.items():
        if phrases := list(_phrases(verdict)):
            columns.setdefault(listing(phrases), []).append(repr(name))
    return [
        f"Column {names[0]} was read {how}."
        if len(names) == 1
        else f"Columns {listing(names)} were read {how}."
        for how, names in columns.items()
    ]


def _phrases(verdict: Verdict) -> Iterator[str]:
    if verdict.kind in DATE_ORDERS:
        yield f"as {'dates and times' if TIME in verdict.traits else 'dates'} ({DATE_ORDERS[verdict.kind]})"
    yield from (f"as amounts in {t.removeprefix(CURRENCY)}" for t in verdict.traits if t.startswith(CURRENCY))
    yield from (phrase for trait, phrase in _PHRASES.items() if trait in verdict.traits)
