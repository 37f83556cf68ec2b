"""What a table's columns are called, and where its rows start.

Beside the header there may be headings that give units or questions, or the names that a formula wants. So a
column also answers to what they call it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import normalize

from betahat.errors import DataError, counted, listing, option
from betahat.io.headings import Headings, all_differ, share_names
from betahat.io.options import Options, names_option, on_read
from betahat.io.shape import Row, Shape, has_figures, is_rule, line_after, longest_run, shortened
from betahat.io.source import lacking

HEAD_ROWS = 100
"""How many rows are looked at, unless they show no table."""


class OtherNames(NamedTuple):
    line: int
    names: tuple[str, ...]
    rival: bool = False
    """Whether it could as well be the header, and the header a title with as many words."""


@dataclass(frozen=True)
class Header:
    table: str
    """What messages call the file or sheet."""
    separator: str
    """Empty for a sheet."""
    line: int
    """0 if there is none."""
    start: int
    """The first line below all the headings."""
    names: tuple[str, ...]
    """One for each cell of a row; empty where the column has no name."""
    others: Sequence[OtherNames]
    notes: Sequence[str]
    above: Sequence[Row]
    """The rows before `start`."""
    below: Sequence[Sequence[str]]
    """The first rows from there on."""
    shape: Shape

    @property
    def unit(self) -> str:
        return "line" if self.separator else "row"

    def places(self, names: Sequence[str]) -> list[int]:
        """Where these columns are. The files of one table may order them, or capitalise them, differently."""
        known: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            known.setdefault(name, []).append(place)
        return [self._only(name, known.get(name) or self._alike(name)) for name in names]

    def also_called(self, name: str) -> str | None:
        """The column, if there is just one, that another heading gives this name."""
        places = {at for other in self.others for at, cell in enumerate(other.names) if cell == name}
        return self.names[places.pop()] or None if len(places) == 1 else None

    def is_repeated_by(self, row: Sequence[str]) -> bool:
        """Whether a row has the same names, apart from any that are figures."""
        return bool(self.line and share_names(self.names, row)) and (
            has_figures(self.names) or not self.shape.agrees(row)
        )

    def _alike(self, name: str) -> list[int]:
        return [place for place, other in enumerate(self.names) if other.casefold() == name.casefold()]

    def _only(self, name: str, places: list[int]) -> int:
        if not places:
            raise lacking(self.table, name)
        if len(places) > 1:
            columns = listing([str(place + 1) for place in places])
            raise DataError(f"Columns {columns} of {self.table} share the name {name!r}. Rename all but one.")
        for line, names, rival in self.others:
            if rival and name in names and names[places[0]] != name:
                raise DataError(
                    f"{name!r} stands above different columns on {self.unit}s {self.line} and {line} of "
                    f"{self.table}. Give {option('header', self.line)} or "
                    f"{option('header', line)} to say which is the header."
                )
        return places[0]


def find_header(
    rows: Sequence[Row],
    options: Options,
    table: str,
    separator: str = "",
    indexed: bool = False,
    shape: Shape | None = None,
) -> Header:
    """`shape` is that of the rows' longest run, if it is known already."""
    if not rows:
        raise DataError(f"{table} is empty: it has no header and no rows.")
    shape = shape or Shape.of(longest_run(rows, options), options.missing)
    top, unit = Headings(rows, shape, options, separator, indexed), "line" if separator else "row"
    at, stack = _choose(top, unit, table)
    if at is None:
        first, line, others = top.first_data(), 0, list[OtherNames]()
        names, start = [f"V{place + 1}" for place in range(shape.width)], rows[first][0]
        notes = [f"The rows start on {unit} {start} of {table}; what stands above was skipped."] * (first > 0)
    else:
        top = top.under(at) if options.header or not shape.is_named_by(top.names(at)) else top
        first, line = top.last_below(at) + 1, rows[at][0]
        start = line_after(rows[first - 1]) if separator else rows[first - 1][0] + 1
        labels = [n for n in range(at + 1, first) if not is_rule(rows[n][1])]
        names, others = _names(top, at, first, sorted({*stack, *labels} - {at}))
        notes = list(_notes(top, at, first, labels, f"{unit} {{}} of ", table))
    if options.names:
        if len(options.names) != (width := top.shape.width if rows[first:] else len(names)):
            raise DataError(
                f"{names_option()} gives {counted(len(options.names), 'name')}, but the rows of {table} have "
                f"{counted(width, 'cell')}. Give one name for each column."
            )
        names, others = list(map(_name, options.names)), []
    body, shape = [row for row in rows[first:] if len(row[1]) == len(names)], top.shape
    if shape.width != len(names) or shape.typical[0] < start:
        shape = Shape.of(body or [(line, [""] * len(names))], options.missing)
    below = [row for _, row in body]
    return Header(table, separator, line, start, tuple(names), others, notes, rows[:first], below, shape)


def _choose(top: Headings, unit: str, table: str) -> tuple[int | None, list[int]]:
    """The header, if there is one, and the headings that lie with it."""
    options, lines = top.options, [line for line, _ in top.rows]
    if options.header is False:
        return None, []
    if options.header:
        if options.header not in lines:
            raise DataError(
                f"No header starts on {unit} {options.header} of {table}. Count from 1, "
                f"as {option('header', lines[0])} does."
            )
        return lines.index(options.header), []
    at, stack = top.find()
    here, none = option("header", lines[at]), option("header", False)
    fits = bool(stack) and len(top.names(at)) >= top.shape.width - 1
    if options.names and not fits:
        return None, []
    if options.names and not top.shape.is_heading(top.names(at)):
        raise DataError(
            f"The row on {unit} {lines[at]} of {table} could be a header or data. With {names_option()}, "
            f"give {here} or {none} to say which."
        )
    if stack and not (top.is_comment(at) and not top.shape.is_named_by(top.names(at))):
        return at, stack
    why = f"is like the {unit}s below it"
    if stack:
        counts = f"{counted(len(top.names(at)), 'name')} for {counted(top.shape.width, 'column')}"
        why = f"starts with {options.comment_mark}, but has {counts}"
    raise DataError(
        f"No header was found in {table}: {unit} {lines[at]} {why}. Give {none} to call the columns V1, V2 "
        f"and so on, or {names_option()} to name them; or {here} if that is the header.{on_read()}"
    )


def _names(top: Headings, at: int, first: int, headings: list[int]) -> tuple[list[str], list[OtherNames]]:
    """One for each cell of the rows from `first` on; and what the other headings call the columns."""
    rows, width, names = top.rows, top.shape.width, list(map(_name, top.names(at)))
    beyond = ("".join(row[len(names) :]).strip() for _, row in rows[first:] if len(row) == width)
    if top.lacks_row_names(first - 1, len(names)):
        names.insert(0, "")
    elif rows[first:] and len(names) != width and not any(names[width:]) and not any(beyond):
        names = (names + [""] * width)[:width]
    commented = top.is_comment(at)
    others = [OtherNames(rows[at][0], tuple(map(_name, rows[at][1])))] * commented  # a name may start with #
    for other in headings:
        cells, alike = tuple(map(_name, top.names(other))), top.is_comment(other) == commented
        if len(cells) != len(names) or (other >= first and not top.is_comment(other)):
            continue
        if other > at and all_differ(cells[1:]):  # a survey's options, below their question
            names = [name or lower for name, lower in zip(names, cells, strict=True)]
        if not top.options.header:
            prose = alike and (commented or top.separator == " ")
            others.append(OtherNames(rows[other][0], cells, prose and all_differ(cells)))
    return names, [other for other in others if len(other.names) == len(names)]


def _notes(top: Headings, at: int, first: int, labels: list[int], place: str, table: str) -> Iterator[str]:
    def shown(row: int) -> str:
        line, cells = top.rows[row]
        text = (top.separator or ", ").join(cells)
        return f"{place.format(line)}{table}: {shortened(text, 40)!r}"

    if top.options.names and not top.options.header:
        yield f"The given names replace the header on {shown(at)}."
    elif at and not top.options.header:
        yield f"The header is {place.format(top.rows[at][0])}{table}; what stands above it was skipped."
    if labels:
        yield f"Skipped {counted(len(labels), 'row')} of headings, such as units, from {shown(labels[0])}."
    if top.lacks_row_names(first - 1, len(top.names(at))):
        yield f"The header of {table} is one name short, so its first column was taken as row names."


def _name(cell: str) -> str:
    name = cell.strip()
    return normalize("NFC", re.sub(r"\s*\n\s*", " ", name) if "\n" in name else name)
