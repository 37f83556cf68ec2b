"""Which of a file's first rows are a table's headings, and which of those is its header.

The table is the longest run of rows that agree in their number of cells, and in which cells are figures. Its
headings are the rows above that have words in those places. Rows go by their place in the list, from 0.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from betahat.io.options import Options
from betahat.io.shape import Row, Shape, has_figures, is_comment, is_rule, longest_run, stands_apart

_PERIOD = re.compile(r"(?:1[89]|2[01])\d\d|\d+[-/:]\d.*")
_UNIT = re.compile(r"\(.*\)|\[.*\]|\{.*\}|.*\?|\S+ \S+ .*")  # or a question, or a description


@dataclass(frozen=True)
class Headings:
    rows: Sequence[Row]
    shape: Shape
    options: Options
    separator: str
    indexed: bool
    """Whether quotes or indentation suggest that the rows start with names of their own."""

    def find(self) -> tuple[int, list[int]]:
        """The header, and the headings that lie with it. If there are none, the first row is data."""
        shape = self.shape
        reach = range(self.rows.index(shape.typical) + 1)
        headings = [at for at in reach if shape.is_heading(self.rows[at][1])]
        at = self._best(stack := self._last_stack(reach, headings))
        if shape.figures and not shape.compare(self.names(at))[1]:  # data, or names such as years
            above = [other for other in headings if other < at and sum(map(bool, self.names(other))) > 1]
            if gapped := list(filter(self._names_most, above)):
                at = self._best(stack := self._stacks(gapped)[-1])
            elif not self._could_be_names(at):
                # One of another width is taken too, to be refused with the first row that does not fit it.
                return (above[-1], above[-1:]) if above else (at, [])
        # Of two tables with the same names, the first is taken, so that the second is met and refused.
        for other, ((_, row), (_, below)) in enumerate(pairwise(self.rows[: stack[0]])):
            if len(row) == len(below) and has_figures(below) and share_names(self.names(at), row):
                return other, [other]
        return at, stack

    def under(self, at: int) -> "Headings":
        """With the shape of the rows from a header down to the next table."""
        rows, count = self.rows, len(self.rows)
        first = next((n for n in range(at + 1, count) if has_figures(rows[n][1])), count)
        ends = (n for n in range(first + 1, count) if stands_apart(rows, n) and not has_figures(rows[n][1]))
        body = rows[at + 1 : next(ends, None)]
        return (
            replace(self, shape=Shape.of(longest_run(body, self.options), self.shape.missing))
            if body
            else self
        )

    def last_below(self, at: int) -> int:
        """The last row of units, questions or dashes below a header; or else the header."""
        rows, shape = self.rows, self.shape
        below = (n for n in range(at + 1, len(rows)) if not self.is_comment(n))
        bare = list(takewhile(self._lacks_data, below))
        if any(self._is_label(n) and not is_rule(rows[n][1]) for n in bare):
            return max(n for n in bare if is_rule(rows[n][1]) or shape.compare(rows[n][1])[1])
        return max(takewhile(lambda n: is_rule(rows[n][1]), bare), default=at)

    def first_data(self) -> int:
        """Where there is no header, the first row that is not evidently a title, a heading or a comment."""
        header, stack = self.find()
        titled = bool(stack) and len(self.shape.compare(self.names(header))[1]) > 1
        for at, (_, row) in enumerate(self.rows):
            count, words = self.shape.compare(row)
            if len(row) != self.shape.width or self.is_comment(at) or (titled and at <= header):
                if count and not words:
                    return at
            elif count >= max(len(words), 1) or not self._is_label(at):
                return at
        return 0

    def _lacks_data(self, at: int) -> bool:
        row = self.rows[at][1]
        if self.shape.figures and self.shape.compare(row)[0]:
            return False
        return is_rule(row) or (bool(self.shape.figures) and not self._recurs(at))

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
            if all(map(self.is_comment, stack)) and (in_data or not self.is_comment(chosen[0])):
                continue
            if set(self.names(stack[0])).intersection(self.shape.missing[1:]):
                continue
            titled = stands_apart(self.rows, stack[0]) or len(self.rows[stack[0] - 1][1]) != self.shape.width
            if (titled or not in_data) and not self._recurs(stack[0]):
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
        distinct = [at for at in stack if all_differ(self.names(at))] if stack[1:] else stack
        plain = [at for at in distinct if not self._is_remark(at)]
        return (plain or distinct[-1:] or [at for at in stack if not self._is_remark(at)] or stack)[0]

    def names(self, at: int) -> list[str]:
        """A row's cells, less the # or the label before them."""
        first, *others = row = self.rows[at][1]
        first, width, mark = first.strip(), self.shape.width, self.options.comment_mark
        if len(row) == width + 1 and (first == mark or (self.separator == " " and first.endswith(":"))):
            return others
        if not self.is_comment(at) or first.startswith("# of "):
            return row
        if bare := first.lstrip(mark).strip():
            return [bare, *others]
        numbers = [below[0] for _, below in self.rows[at + 1 :]]  # then # stands for "number"
        return row if len(row) == width and _count_up(numbers) else others

    def _names_all(self, at: int) -> bool:
        names = self.names(at)
        return self.shape.is_named_by(names) or (all(names) and self.lacks_row_names(at, len(names)))

    def _names_most(self, at: int) -> bool:
        names = self.names(at)
        return len(names) == self.shape.width and 2 * sum(map(bool, names)) >= len(self.shape.filled) > 2

    def lacks_row_names(self, at: int, count: int) -> bool:
        """Whether a header is one name short, as R writes it. A comma within a number could do that too."""
        if count != self.shape.width - 1 or self.is_comment(at):
            return False
        below = [row for _, row in self.rows[at + 1 :] if len(row) == self.shape.width]
        if not below or below[0] is not self.rows[at + 1][1] or self.shape.is_heading(below[0]):
            return False
        return any(row[-1].strip() for row in below) and are_row_names(
            [row[0] for row in below], self.indexed
        )

    def is_comment(self, at: int) -> bool:
        return is_comment(self.rows[at][1], self.options, self.separator == " ")

    def _is_remark(self, at: int) -> bool:
        """`Source:,Census`, or a comment."""
        return self.is_comment(at) or "".join(self.names(at)[:1]).strip().endswith(":")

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
        names = [name.strip() for name in self.names(at)]
        figures = [names[place] for place in self.shape.figures if has_figures(names[place : place + 1])]
        if len(figures) == sum(map(bool, names)) or self._recurs(at):
            return False
        if all(map(_PERIOD.fullmatch, figures)):
            return True
        sizes = [float(f.replace(",", ".")) for f in figures if re.fullmatch(r"-?\d+([.,]\d+)?", f)]
        return len(set(sizes)) == len(sizes) > 1 and sorted(sizes) in (sizes, sizes[::-1])

    def _is_label(self, at: int) -> bool:
        """Whether a row without figures is surely no data. One word in place of a figure may be a stray."""
        row, shape = self.rows[at][1], self.shape
        if not (words := shape.odd_words(row)):
            return is_rule(row)
        if len(set(words)) > 1 or any(map(_UNIT.fullmatch, words)):
            return True
        texts = [place for place, cell in enumerate(row) if cell.strip() and place not in shape.figures]
        if not texts:
            filled = sum(cell not in ("", "-") for cell in row)
            return shape.width > 1 and len(words) == filled and not words[0][0].isdigit()
        # Unlike a name, a cell that is none of its column's few labels is out of place too.
        below = [other for _, other in self.rows[at + 1 :] if len(other) == len(row)]
        labels = [{other[place] for other in below} for place in texts]
        return any(2 * len(few) < len(below) for few in labels) and not self._recurs(at)


def are_row_names(firsts: Sequence[str], quoted: bool) -> bool:
    firsts = [cell.strip() for cell in firsts]
    return len(set(firsts)) == len(firsts) > 1 and (quoted or _count_up(firsts) or not has_figures(firsts))


def _count_up(cells: Sequence[str]) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, 1))


def all_differ(names: Sequence[str]) -> bool:
    return len(set(filter(None, names))) == sum(map(bool, names))


def share_names(names: Sequence[str], row: Sequence[str]) -> bool:
    """Whether a row has most of these names, of those that are words."""
    words = {name.strip() for name in names if name.strip() and not has_figures([name])}
    return len(row) > 1 and 2 * len(words & {cell.strip("# ") for cell in row}) > len(words) > 0
