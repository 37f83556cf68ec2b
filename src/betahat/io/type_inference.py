"""A column's type, from the profile of its cells in each file; and the sentences that say how it was read."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

from betahat.errors import listing, option
from betahat.io.codes import significant_zero
from betahat.io.conventions import Conventions
from betahat.io.dates import NANOSECONDS, NO_NANOSECONDS, SHORT_YEAR, TIME, ZONE
from betahat.io.numbers import (
    BARE,
    BRACKETS,
    COMMA,
    CURRENCY,
    FLAGGED,
    GROUPED,
    MINUS_AFTER,
    MINUS_BEFORE,
    NO_GRADE,
    PERCENT,
)
from betahat.io.options import DATE_ORDERS, Options, on_read
from betahat.io.profile import (
    DATES_DIFFER,
    LETTER,
    LOGICAL,
    NUMBERS_DIFFER,
    TEXT,
    TOO_LONG,
    UNDECODED,
    Cell,
    Matches,
    Profile,
)
from betahat.io.shape import shortened

NUMBER, DATE = "number", "date"
"""The kinds of column, besides `LOGICAL` and `TEXT`."""

_PHRASES = {
    COMMA: "with a decimal comma",
    GROUPED: "with thousands separators",
    PERCENT: "as percentages, so that 12% is 0.12",
    BRACKETS: "with numbers in brackets as negative",
    MINUS_AFTER: "with numbers that end in a minus as negative",
    FLAGGED: "without the marks, such as *, that follow some numbers",
    SHORT_YEAR: "with two-digit years from 1969 to 2068",
    ZONE: "with times converted to UTC",
}


class FileColumn(NamedTuple):
    """A column's cells in one file."""

    profile: Profile
    conventions: Conventions

    @property
    def mark(self) -> str:
        """The decimal mark that reads the most cells."""
        marks = filter(None, (self.conventions.likely, self.conventions.plain, ".", ","))
        return max(marks, key=lambda mark: self.profile.matches(mark).cells)

    @property
    def order(self) -> str:
        return max(DATE_ORDERS, key=lambda order: self.profile.matches(order).cells)

    def unsure_number(self) -> Cell | None:
        """A cell that is another number with the other decimal mark, if nothing settles the mark."""
        cell = self._differing(NUMBERS_DIFFER, ".", ",")
        if cell and "," in cell.text and cell.text.lstrip("-(").startswith(("$", "£")):
            return None  # neither is written with three decimals after a comma
        unsettled = cell and not self.conventions.likely and ("," in cell.text or not self.conventions.plain)
        return cell if unsettled else None

    def unsure_date(self) -> Cell | None:
        return self._differing(DATES_DIFFER, "dmy", "mdy")

    def _differing(self, trait: str, *formats: str) -> Cell | None:
        cell = self.profile.matches(TEXT).traits.get(trait)
        return cell if cell and not any(self.profile.matches(form).stray for form in formats) else None


class Objection(NamedTuple):
    """Why a column is not taken for what most of it looks like."""

    cell: Cell
    problem: str
    """Follows "Column 'x' has 'cell' on line 5 of a.csv"."""
    has_option: bool = False


@dataclass(frozen=True, slots=True)
class ColumnType:
    kind: str
    formats: tuple[str, ...] = ()
    """The decimal mark, or the order of dates, in each file; or one for all of them."""
    traits: frozenset[str] = frozenset()
    objection: Objection | None = None
    decimals: frozenset[str] = frozenset()
    """The cells that were compared to tell codes such as 1.10 from numbers. One more may change the type."""
    refusal: str | None = field(default=None, compare=False)

    def format_in(self, file: int) -> str:
        return self.formats[file if len(self.formats) > 1 else 0]

    def worded(self, name: str, place: Callable[[Cell], str]) -> "ColumnType":
        """With its objection written out as a refusal."""
        if self.objection is None:
            return self
        cell, problem, has_option = self.objection
        column = name if name.replace(".", "_").isidentifier() else f"`{name}`"
        refusal = (
            f"Column {name!r} has {shortened(cell.text)!r} on {place(cell)}, {problem}"
            f"{on_read() * has_option} To use the cells as categories, write factor({column})."
        )
        return replace(self, refusal=refusal)


def infer_type(files: Sequence[FileColumn]) -> ColumnType:
    """The files agree on the kind, but each has its own decimal mark and order of dates."""
    whole = reduce(operator.add, (file.profile for file in files))
    if whole.keeps_text:
        return ColumnType(TEXT)
    marks = [file.mark for file in files]
    numbers = _pooled(files, marks)
    if numbers.stray is None:
        return _numbers(files, marks, numbers.traits, whole)
    orders = [file.order for file in files]
    dates = _pooled(files, orders)
    if dates.stray is None:
        return _dates(files, orders, dates.traits)
    text, truths = whole.matches(TEXT), whole.matches(LOGICAL)
    # F without T may as well stand for female.
    if truths.stray is None and (LETTER not in truths.traits or {"TRUE", "FALSE"} <= truths.traits.keys()):
        return ColumnType(LOGICAL)
    if cell := text.traits.get(UNDECODED):
        encoding = option("encoding", "cp1252")
        return _refused(
            cell, f"with a character that could not be decoded. Give {encoding} or the file's own."
        )
    best, formats = (dates, orders) if dates.cells > numbers.cells else (numbers, marks)
    if not _nearly_all(best, text):
        return ColumnType(TEXT)
    strays = ((file.profile.matches(form).stray, form) for file, form in zip(files, formats, strict=True))
    return next(_stray(cell, form, files[0].conventions.options) for cell, form in strays if cell)


def _pooled(files: Sequence[FileColumn], formats: Sequence[str]) -> Matches:
    return reduce(operator.add, (f.profile.matches(form) for f, form in zip(files, formats, strict=True)))


def _each_or_all(formats: Sequence[str]) -> tuple[str, ...]:
    return tuple(formats if len(set(formats)) > 1 else formats[:1])


def _numbers(
    files: Sequence[FileColumn], marks: Sequence[str], traits: Mapping[str, Cell], whole: Profile
) -> ColumnType:
    padded = GROUPED not in traits and any(cell.endswith("0") for cell in whole.decimals)
    decimals = whole.decimals if padded else frozenset()
    if decimals and significant_zero(decimals):
        return ColumnType(TEXT, decimals=decimals)
    if cell := next(filter(None, map(FileColumn.unsure_number, files)), None):
        either = f"{option('decimal', '.')} or {option('decimal', ',')}"
        return _refused(
            cell,
            f"and nothing in that file shows whether the mark is decimal or parts thousands. "
            f"Give {either} to say which.",
        )
    if cell := whole.matches(TEXT).traits.get(TOO_LONG):
        return _refused(cell, "which has too many digits to be told from other cells as a number.", False)
    if FLAGGED in traits and NO_GRADE not in traits:  # hotels' stars
        return ColumnType(TEXT)
    if objection := _mixed_meanings(traits):
        return ColumnType(TEXT, objection=objection)
    told = set(traits) - {BARE, MINUS_BEFORE, NO_GRADE}
    if COMMA in told and all(
        f.conventions.plain == "," for f in files if COMMA in f.profile.matches(f.mark).traits
    ):
        told.remove(COMMA)  # it goes without saying where the whole file has them
    return ColumnType(NUMBER, _each_or_all(marks), frozenset(told), decimals=decimals)


def _mixed_meanings(traits: Mapping[str, Cell]) -> Objection | None:
    if PERCENT in traits and BARE in traits:
        other = shortened(traits[PERCENT].text)
        return Objection(traits[BARE], f"but also percentages such as {other!r}. Write them all in one way.")
    if len(signs := sorted(cell for trait, cell in traits.items() if trait.startswith(CURRENCY))) > 1:
        return Objection(
            signs[1], f"but also {shortened(signs[0].text)!r}. Convert the amounts to one currency."
        )
    # Accounts write negative amounts as 12- and (12), but so are grades and uncertain values written.
    if (cell := traits.get(MINUS_AFTER) or traits.get(BRACKETS)) and not signs:
        advice = "If it is negative, write it with the minus in front."
        if MINUS_BEFORE in traits:
            return Objection(cell, f"but also {shortened(traits[MINUS_BEFORE].text)!r}. {advice}")
        if NO_GRADE not in traits:
            return Objection(cell, f"which may be a grade or a rating as well as a negative number. {advice}")
    return None


def _dates(files: Sequence[FileColumn], orders: Sequence[str], traits: Mapping[str, Cell]) -> ColumnType:
    if cell := next(filter(None, map(FileColumn.unsure_date, files)), None):
        either = f"{option('date_order', 'dmy')} or {option('date_order', 'mdy')}"
        return _refused(
            cell,
            f"and no date in that file shows whether the day or the month comes first. "
            f"Give {either} to say which.",
        )
    if NANOSECONDS in traits and (cell := traits.get(NO_NANOSECONDS)):
        return _refused(
            cell,
            "but times finer than a microsecond must have at most nine decimals and lie from 1678 to 2261. "
            f"Round them, or give {option('missing', cell.text)} if that marks a missing value.",
        )
    used = {order for file, order in zip(files, orders, strict=True) if file.profile.first}
    return ColumnType(DATE, _each_or_all(orders), frozenset({*traits, *used} - {NO_NANOSECONDS}))


def _stray(cell: Cell, form: str, options: Options) -> ColumnType:
    if form in DATE_ORDERS:
        others = f"dates in the order {DATE_ORDERS[form]}"
    elif "," in cell.text or form == ",":
        others = f"numbers with a decimal {'point' if form == '.' else 'comma'}"
    else:
        others = "numbers"
    marks = [*options.marks, cell.text] if options.marks else cell.text
    advice = f"Give {option('missing', marks)} if it marks a missing value, or else correct the cell"
    if shortened(cell.text) != cell.text:
        advice = "Correct the cell"
    units = f"; a row of units is left out with {option('skip')}" if cell.chunk == cell.row == 0 else ""
    return _refused(cell, f"among {others}. {advice}{units}.")


def _nearly_all(some: Matches, whole: Matches) -> bool:
    """Four cells in five, or all cells but one, or nine in ten of the different values."""
    by_cells = some.cells >= 0.8 * whole.cells or whole.cells - 1 == some.cells >= 2
    return by_cells or some.distinct >= 0.9 * whole.distinct > 0


def _refused(cell: Cell, problem: str, has_option: bool = True) -> ColumnType:
    return ColumnType(TEXT, objection=Objection(cell, problem, has_option))


def describe(types: Mapping[str, ColumnType]) -> list[str]:
    """Sentences on the columns that were not plain numbers or text."""
    columns: dict[str, list[str]] = {}
    for name, column in types.items():
        if phrases := list(_phrases(column)):
            columns.setdefault(listing(phrases), []).append(repr(name))
    return [
        f"Column {names[0]} was read {how}."
        if len(names) == 1
        else f"Columns {listing(names)} were read {how}."
        for how, names in columns.items()
    ]


def _phrases(column: ColumnType) -> Iterator[str]:
    if column.kind == TEXT and (code := significant_zero(column.decimals)):
        yield f"as codes, so that {code} is not {code.rstrip('0')} (as.numeric() makes numbers of them)"
    if column.kind == DATE:
        orders = " or ".join(words for order, words in DATE_ORDERS.items() if order in column.traits)
        yield f"as {'dates and times' if TIME in column.traits else 'dates'} ({orders})"
    yield from (f"as amounts in {t.removeprefix(CURRENCY)}" for t in column.traits if t.startswith(CURRENCY))
    yield from (phrase for trait, phrase in _PHRASES.items() if trait in column.traits)
