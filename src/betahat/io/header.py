"""Where a table starts among a file's first rows, and what its columns are called.

The table is the longest run of rows that agree in their number of cells, and in which cells are figures. Its
headings are the rows above that have words in those places. One is the header. The others give units or
questions, or the names that a formula wants, so a column also answers to what they call it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import NamedTuple
from unicodedata import normalize

from betahat.errors import DataError, counted, listing, option
from betahat.io.options import Options, names_option
from betahat.io.shape import (
    Row,
    Shape,
    is_comment,
    is_rule,
    line_after,
    longest_run,
    stands_apart,
)
from betahat.io.shape import has_figures as has_figures
from betahat.io.source import lacking

HEAD_ROWS = 100
"""How many rows are looked at, unless they show no table."""

_PERIOD = re.compile(r"(?:1[89]|2[01])\d\d|\d+[-/:]\d.*")
_UNIT = re.compile(r"\(.*\)|\[.*\]|.*\?|\S+ \S+ .*")  # or a question, or a description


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
    others: tuple[OtherNames, ...]
    notes: tuple[str, ...]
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
        return _share_names(self.names, row) if self.line else False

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
    quoted: bool = False,
    shape: Shape | None = None,
) -> Header:
    """`quoted` rows start with a quote. `shape` is that of their longest run, if it is known already."""
    if not rows:
        raise DataError(f"{table} is empty: it has no header and no rows.")
    top = _Top(rows, options, table, separator, quoted, shape)
    if options.header:
        lines = [line for line, _ in rows]
        if options.header not in lines:
            raise DataError(
                f"No header starts on {top.unit} {options.header} of {table}. Count from 1, "
                f"as {option('header', lines[0])} does."
            )
        return top.headed_by(lines.index(options.header))
    return top.guess()


class _Top:
    """A file's first rows."""

    def __init__(
        self,
        rows: Sequence[Row],
        options: Options,
        table: str,
        separator: str,
        quoted: bool,
        shape: Shape | None,
    ) -> None:
        self.rows, self.options, self.table = rows, options, table
        self.separator, self.quoted, self.unit = separator, quoted, "line" if separator else "row"
        self.shape = shape or Shape.of(longest_run(rows, options), options.missing)

    def guess(self) -> Header:
        shape, options = self.shape, self.options
        reach = range(sum(line <= shape.typical[0] for line, _ in self.rows))
        headings = [at for at in reach if shape.is_heading(self.rows[at][1])]
        stack = self._last_stack(reach, headings)
        at = self._best(stack)
        words = shape.compare(self._names(at))[1]
        if options.header is False:
            return self._headless(self._first_data(at if len(words) > 1 else 0))
        if shape.figures and not words:  # either it is data, or its names are years or the like
            above = [other for other in headings if other < at]
            if gapped := [other for other in above if self._names_most(other)]:
                at = self._best(stack := self._stacks(gapped)[-1])
            elif not self._could_be_names(at):
                return self._without_header(at, above)
            elif options.names:
                raise DataError(
                    f"The row on {self._place(at)} could be a header or data. With "
                    f"{names_option()}, give {option('header', self.rows[at][0])} or "
                    f"{option('header', False)} to say which."
                )
        # Of two tables with the same names, the first is taken, so that the second is met and refused.
        for other in range(stack[0] - 1):
            earlier, below = self.rows[other][1], self.rows[other + 1][1]
            if len(earlier) == len(below) and has_figures(below) and _share_names(self._names(at), earlier):
                return self.headed_by(other)
        return self._header(at, stack)

    def headed_by(self, at: int) -> Header:
        """Only the rows down to the next table count."""
        rows = self.rows
        first = next((n for n in range(at + 1, len(rows)) if has_figures(rows[n][1])), len(rows))
        ends = (
            n for n in range(first + 1, len(rows)) if not has_figures(rows[n][1]) and stands_apart(rows, n)
        )
        if body := rows[at + 1 : next(ends, None)]:
            self.shape = Shape.of(longest_run(body, self.options), self.options.missing)
        return self._header(at, [])

    def _last_stack(self, reach: range, headings: list[int]) -> list[int]:
        """The headings that name every column, and lie together above the table. Failing those, a row."""
        stacks = self._stacks([at for at in headings if self._names_all(at)])
        plain = (at for at in reach[: stacks[0][0] if stacks else None] if not self._is_remark(at))
        if (first := next(filter(self._names_all, plain), None)) is not None:
            stacks.insert(0, [first])
        chosen, *later = stacks or [[next((at for at in reach if not self._is_remark(at)), 0)]]
        for stack in later:
            between = (row for _, row in self.rows[chosen[-1] : stack[0]] if len(row) == self.shape.width)
            in_data = any(count and not words for count, words in map(self.shape.compare, between))
            if all(map(self._is_comment, stack)) and (in_data or not self._is_comment(chosen[0])):
                continue
            titled = stands_apart(self.rows, stack[0]) or len(self.rows[stack[0] - 1][1]) != self.shape.width
            if not in_data or (titled and not self._recurs(stack[0])):
                chosen = stack
        return chosen

    def _stacks(self, headings: list[int]) -> list[list[int]]:
        """Parted wherever an empty line or a figure comes between two."""
        stacks = [headings[:1]] if headings else []
        for before, at in pairwise(headings):
            parted = any(
                stands_apart(self.rows, n) or (n < at and self.shape.compare(self.rows[n][1])[0])
                for n in range(before + 1, at + 1)
            )
            stacks += [[]] if parted else []
            stacks[-1].append(at)
        return stacks

    def _best(self, stack: list[int]) -> int:
        """The first whose names all differ, as units seldom do. Of remarks, the last."""
        distinct = [at for at in stack if _all_differ(self._names(at))] if stack[1:] else stack
        plain = [at for at in distinct if not self._is_remark(at)]
        return (plain or distinct[-1:] or [at for at in stack if not self._is_remark(at)] or stack)[0]

    def _names(self, at: int) -> list[str]:
        """A row's cells, less the # or the label before them."""
        first, *others = row = self.rows[at][1]
        first, width, mark = first.strip(), self.shape.width, self.options.comment_mark
        if len(row) == width + 1 and (first == mark or (self.separator == " " and first.endswith(":"))):
            return others
        if not self._is_comment(at) or first.startswith("# of "):
            return row
        if bare := first.lstrip(mark).strip():
            return [bare, *others]
        numbers = [below[0] for _, below in self.rows[at + 1 :]]  # then # stands for "number"
        return row if len(row) == width and _count_up(numbers) else others

    def _names_all(self, at: int) -> bool:
        names = self._names(at)
        return self.shape.is_named_by(names) or (all(names) and self._lacks_row_names(at, len(names)))

    def _names_most(self, at: int) -> bool:
        names = self._names(at)
        return len(names) == self.shape.width and 2 * sum(map(bool, names)) >= len(self.shape.filled) > 2

    def _lacks_row_names(self, at: int, count: int) -> bool:
        """Whether a header is one name short, as R writes it. A comma within a number could do that too."""
        if count != self.shape.width - 1 or self._is_comment(at):
            return False
        below = [row for _, row in self.rows[at + 1 :] if len(row) == self.shape.width]
        if not below or below[0] is not self.rows[at + 1][1] or self.shape.is_heading(below[0]):
            return False
        return are_row_names([row[0] for row in below], self.quoted)

    def _is_comment(self, at: int) -> bool:
        return is_comment(self.rows[at][1], self.options, self.separator == " ")

    def _is_remark(self, at: int) -> bool:
        """`Source:,Census`, or a comment."""
        return self._is_comment(at) or "".join(self._names(at)[:1]).strip().endswith(":")

    def _recurs(self, at: int) -> bool:
        """Whether a word of this row comes again in the data below it, as labels do and names do not."""
        shape, row = self.shape, self.rows[at][1]
        words = [(place, cell) for place, cell in enumerate(row) if cell not in shape.missing]
        words = [(place, cell) for place, cell in words if not has_figures([cell])]
        below = (other for _, other in self.rows[at + 1 :] if len(other) == len(row) and other != row)
        return any(
            any(other[place] == cell for place, cell in words) and shape.compare(other)[0] for other in below
        )

    def _could_be_names(self, at: int) -> bool:
        """Whether a row has a word of its own, and figures that could head columns: years, or a series."""
        names = [name.strip() for name in self._names(at)]
        figures = [names[place] for place in self.shape.figures if has_figures(names[place : place + 1])]
        if len(figures) == sum(map(bool, names)) or self._recurs(at):
            return False
        if all(map(_PERIOD.fullmatch, figures)):
            return True
        sizes = [float(f.replace(",", ".")) for f in figures if re.fullmatch(r"-?\d+([.,]\d+)?", f)]
        return len(set(sizes)) == len(sizes) > 1 and sorted(sizes) in (sizes, sizes[::-1])

    def _without_header(self, at: int, above: list[int]) -> Header:
        """The row at `at` is data. A heading of another width is refused once a row does not fit it."""
        if self.options.names:
            return self._headless(self._first_data(0))
        wide = [other for other in above if sum(map(bool, self._names(other))) > 1]
        if wide and not self._is_comment(wide[-1]):
            return self._header(wide[-1], [])
        remark = ""
        if wide:
            remark = (
                f" The {self.unit} above starts with {self.options.comment_mark}, but has "
                f"{counted(len(self._names(wide[-1])), 'name')} for {counted(self.shape.width, 'column')}."
            )
        raise DataError(
            f"No header was found in {self.table}: {self.unit} {self.rows[at][0]} is like the rows below it."
            f"{remark} Give {option('header', False)} to call the columns V1, V2 and so on, or "
            f"{names_option()} to name them; or {option('header', self.rows[at][0])} if it is the header."
        )

    def _first_data(self, at: int) -> int:
        """From `at` on, the first row that is not evidently a title, a heading or a comment."""
        for other in range(at, len(self.rows)):
            row = self.rows[other][1]
            count, words = self.shape.compare(row)
            if len(row) != self.shape.width:
                if count and not words:
                    return other
            elif count >= max(len(words), 1) or not (self._is_label(other) or self._is_comment(other)):
                return other
        return at

    def _is_label(self, at: int) -> bool:
        """Whether a row without figures is surely no data. One word in place of a figure may be a stray."""
        row, shape = self.rows[at][1], self.shape
        if not (words := shape.compare(row)[1]):
            return is_rule(row)
        if len(set(words)) > 1 or any(map(_UNIT.fullmatch, words)):
            return True
        texts = [place for place, cell in enumerate(row) if cell.strip() and place not in shape.figures]
        if not texts:
            return shape.width > 1
        # Unlike a name, a cell that is none of its column's few labels is out of place too.
        below = [other for _, other in self.rows[at + 1 :] if len(other) == len(row)]
        labels = [{other[place] for other in below} for place in texts]
        return len(words) > 1 and any(2 * len(few) < len(below) for few in labels) and not self._recurs(at)

    def _end_of_headings(self, at: int) -> int:
        """The last row of units, questions or dashes below a header; or else the header."""
        rows, shape = self.rows, self.shape
        bare = list(
            takewhile(
                lambda n: not shape.compare(rows[n][1])[0] and (is_rule(rows[n][1]) or not self._recurs(n)),
                range(at + 1, len(rows)) if shape.figures else range(at + 1, len(rows))[:1],
            )
        )
        plain = [n for n in bare if not self._is_comment(n)]
        sure = any(self._is_label(n) for n in plain if not is_rule(rows[n][1]))
        ends = [n for n in plain if is_rule(rows[n][1]) or (sure and shape.compare(rows[n][1])[1])]
        if not sure:  # a rule further down does not make headings of the rows above it
            ends = [n for n, first in zip(ends, plain, strict=False) if n == first]
        return max(ends, default=at)

    def _header(self, at: int, stack: list[int]) -> Header:
        rows, width, end = self.rows, self.shape.width, self._end_of_headings(at)
        names, line, notes = list(map(_name, self._names(at))), rows[at][0], []
        if at and not self.options.header:
            notes.append(f"The header is {self._place(at)}; what stands above it was skipped.")
        if labels := [n for n in range(at + 1, end + 1) if not is_rule(rows[n][1])]:
            shown = (self.separator or ", ").join(rows[labels[0]][1])
            notes.append(
                f"Skipped {counted(len(labels), self.unit)} of headings, such as units, from "
                f"{self._place(labels[0])}: {shown[:40] + '...' * (len(shown) > 40)!r}."
            )
        body = [row for _, row in rows[end + 1 :]]
        if not body:
            pass
        elif len(names) > width and not any(names[width:]):
            names = names[:width]
        elif len(names) < width and not any(
            "".join(r[len(names) :]).strip() for r in body if len(r) == width
        ):
            names += [""] * (width - len(names))
        elif self._lacks_row_names(end, len(names)):
            names.insert(0, "")
            notes.append(
                f"The header of {self.table} is one name short, so its first column was taken as row names."
            )
        others = self._other_headings(at, [*(n for n in stack if n < at or self._is_comment(n)), *labels])
        others = [other for other in others if len(other.names) == len(names)]
        for other in others:
            if other.line > line and _all_differ(other.names[1:]):  # a survey's options, below their question
                names = [name or lower for name, lower in zip(names, other.names, strict=True)]
        start = line_after(rows[end]) if self.separator else rows[end][0] + 1
        if self.options.names:
            names, others = self._given(width if body else len(names)), []
        return self._made(line, start, names, others, notes, end + 1)

    def _other_headings(self, at: int, others: list[int]) -> list[OtherNames]:
        """With them goes the header as it was written, since a name may start with #."""
        found = (
            [OtherNames(self.rows[at][0], tuple(map(_name, self.rows[at][1])))]
            if self._is_comment(at)
            else []
        )
        for other in others if not self.options.header else ():
            names, commented = tuple(map(_name, self._names(other))), self._is_comment(other)
            prose = commented == self._is_comment(at) and (commented or self.separator == " ")
            found.append(OtherNames(self.rows[other][0], names, prose and _all_differ(names)))
        return found

    def _headless(self, at: int) -> Header:
        width = self.shape.width
        names = self._given(width) if self.options.names else [f"V{place + 1}" for place in range(width)]
        notes = [f"The rows start on {self._place(at)}; what stands above was skipped."] if at else []
        return self._made(0, self.rows[at][0], names, [], notes, at)

    def _given(self, width: int) -> list[str]:
        if len(names := self.options.names or ()) != width:
            raise DataError(
                f"{names_option()} gives {counted(len(names), 'name')}, but the rows of {self.table} have "
                f"{counted(width, 'cell')}. Give one name for each column."
            )
        return list(map(_name, names))

    def _made(
        self, line: int, start: int, names: list[str], others: list[OtherNames], notes: list[str], first: int
    ) -> Header:
        body = [row for row in self.rows[first:] if len(row[1]) == len(names)]
        shape = self.shape
        if shape.width != len(names) or shape.typical[0] < start:
            shape = Shape.of(body or [(line, [""] * len(names))], shape.missing)
        above, below = self.rows[:first], [row for _, row in body]
        return Header(
            self.table,
            self.separator,
            line,
            start,
            tuple(names),
            tuple(others),
            tuple(notes),
            above,
            below,
            shape,
        )

    def _place(self, at: int) -> str:
        return f"{self.unit} {self.rows[at][0]} of {self.table}"


def are_row_names(firsts: Sequence[str], quoted: bool) -> bool:
    firsts = [cell.strip() for cell in firsts]
    return len(set(firsts)) == len(firsts) > 1 and (quoted or _count_up(firsts) or not has_figures(firsts))


def _count_up(cells: Sequence[str]) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, 1))


def _all_differ(names: Sequence[str]) -> bool:
    return len(set(filter(None, names))) == sum(map(bool, names))


def _share_names(names: Sequence[str], row: Sequence[str]) -> bool:
    """Whether a row has most of these names, of those that are words."""
    words = {name.strip() for name in names if name.strip() and not has_figures([name])}
    return len(row) > 1 and 2 * len(words & {cell.strip("# ") for cell in row}) > len(words) > 0


def _name(cell: str) -> str:
    name = cell.strip()
    return normalize("NFC", re.sub(r"\s*\n\s*", " ", name) if "\n" in name else name)
