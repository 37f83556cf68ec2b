"""What the rows of a table have in common: how many cells they have, and which of those are figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from betahat.io.options import Options

Row = tuple[int, list[str]]
"""A line number, and the cells of the row that starts there. Empty rows are left out."""

_SAMPLE = 24  # rows that show the columns' types
_FIGURE = re.compile(r"[-+−(]?[$€£]?-?[.,]?\d[\d.,:/' \xa0\u202feETZ+%)€*#-]*|-?[iI]nf")
_DATE = re.compile(r"\d+([-/.])\d\d?\1\d{2,4}\b(?![.,]\d)(?<!\.\d{3})")
_WORD = re.compile(r"[^\W_]|[%°‰$€£¥]")
_RULE = re.compile(r"[-=_+|:*~─━═┼ ]*(?:[-=_~─━═]{3}|\*{3})[-=_+|:*~─━═┼ ]*|```\w*")


@dataclass(frozen=True)
class Shape:
    width: int
    figures: tuple[int, ...]
    """The places of the columns that hold figures, where they are not missing."""
    dates: frozenset[int]
    """Those of them whose figures are dates."""
    mixed: frozenset[int]
    """Those of them that hold words too, as codes do."""
    filled: frozenset[int]
    """The places of the columns that are seldom empty."""
    missing: tuple[str, ...]
    typical: Row
    """One of the rows that it was learnt from."""

    @classmethod
    def of(cls, run: Sequence[Row], missing: tuple[str, ...]) -> "Shape":
        """From rows of one width. Titles, headings and notes among them are outvoted."""
        sample = run[:: -(len(run) // _SAMPLE + 1)][::-1]
        figured = [row for row in sample if has_figures(row[1])]
        most = max(len(row) - row.count("") for _, row in figured or sample)
        sample = [row for row in sample if 2 * (len(row[1]) - row[1].count("")) > most] or sample
        if 5 * len(figured) > len(sample):
            sample = [row for row in sample if figured[0][0] <= row[0] <= figured[-1][0]] or sample
        sample = sample[len(sample) // 3 :]
        figures, dates, mixed, filled = [], set(), set(), set()
        for place, column in enumerate(zip(*(row for _, row in sample), strict=True)):
            cells = list(filter(None, map(str.strip, column)))
            if 2 * len(cells) >= len(column):
                filled.add(place)
            if numbers := list(filter(_FIGURE.fullmatch, cells)):
                words = 0 if len(numbers) == len(cells) else sum(is_word(cell, missing) for cell in cells)
                if len(numbers) >= words:
                    figures.append(place)
                    if words:
                        below = [row for _, row in sample[[*map(str.strip, column)].index(numbers[0]) :]]
                        worded = [row for row in below if is_word(row[place].strip(), missing)]
                        mixed |= {place} if worded[1:] or any(map(has_figures, worded)) else set()
                    dates |= {place} if _DATE.match(numbers[-1]) else set()
        typical = sample[len(sample) // 2]
        kinds = frozenset(dates), frozenset(mixed), frozenset(filled)
        return cls(len(typical[1]), tuple(figures), *kinds, missing, typical)

    def compare(self, row: Sequence[str]) -> tuple[int, list[str]]:
        """How many figures a row has where they belong, and the words that it has in their place."""
        count, words = 0, []
        for place in self.figures:
            cell = row[place].strip() if place < len(row) else ""
            if _FIGURE.fullmatch(cell):
                if place in self.dates or not _DATE.match(cell):
                    count += 1
                else:
                    words.append(cell)
            elif is_word(cell, self.missing):
                words.append(cell)
        return count, words

    def odd_words(self, row: Sequence[str]) -> list[str]:
        """Those of its words in place of figures that stand in columns which have no others."""
        return self.compare(["" if place in self.mixed else cell for place, cell in enumerate(row)])[1]

    def agrees(self, row: Sequence[str]) -> bool:
        """Whether a row has figures where they belong, and no more words than that in their place."""
        count, words = self.compare(row)
        return count >= max(len(words), 1)

    def is_heading(self, row: Sequence[str]) -> bool:
        """Whether a row has mostly words where the figures belong."""
        if not self.figures or (
            len(row) == self.width
            and _FIGURE.fullmatch(row[self.figures[0]])
            and _FIGURE.fullmatch(row[self.figures[-1]])
        ):
            return False
        count, words = self.compare(row)
        return len(words) > count

    def is_named_by(self, row: Sequence[str]) -> bool:
        """Whether a row has something above every column. Titles leave gaps, but so may row names."""
        named = {place for place, cell in enumerate(row) if cell.strip()}
        needed = self.filled - {min(self.filled)} if len(self.filled) > 1 else self.filled
        return needed <= named and max(named, default=self.width) < self.width


def longest_run(rows: Sequence[Row], options: Options) -> list[Row]:
    """The most rows in succession that have one width. Rows of words count for less than rows of figures."""
    mark = options.comment_mark
    plain = [row for row in rows if not row[1][0].startswith(mark)] if mark else rows
    if len(plain) < len(rows) and not any(has_figures(row) for _, row in reversed(plain)):
        plain = rows  # colours and order numbers start with # too
    runs = [list(run) for _, run in groupby(plain, key=lambda row: len(row[1]))]

    def weight(run: list[Row]) -> float:
        figured = any(has_figures(row) for _, row in run[len(run) // 2 :: len(run) // 4 + 1][:2])
        return len(run) * (1 if figured else 0.2 if len(run[0][1]) > 1 else 0.01)

    return max(reversed(runs), key=weight) if runs[1:] else runs[0]


def has_figures(row: Sequence[str]) -> bool:
    return any(map(_FIGURE.fullmatch, map(str.strip, row)))


def is_word(cell: str, missing: tuple[str, ...]) -> bool:
    """A mark such as ? or .. is neither a word nor a figure."""
    return cell not in missing and bool(_WORD.search(cell)) and not _FIGURE.fullmatch(cell)


def is_rule(row: Sequence[str]) -> bool:
    """A line of dashes or the like, across the table or under each name."""
    text = "".join(row)
    return bool(_RULE.fullmatch(text)) or (text == "--" and text not in row)


def is_comment(row: Sequence[str], options: Options, spaced: bool = False) -> bool:
    """Whether a row starts with the mark of a comment. #N/A does not, nor does a cell that is only #."""
    first, mark = row[0].strip(), options.comment_mark
    if not mark or not first.startswith(mark) or first in options.missing:
        return False
    return spaced or bool(first.strip("#")) or not "".join(row[1:]).strip()


def may_be_data(row: Sequence[str], shape: Shape) -> bool:
    """Whether a row that starts as a comment does is like the others in the rest of its cells."""
    first = min(shape.filled, default=0)
    rest = [""] * (first + 1) + list(row[first + 1 :])
    count, words = shape.compare(rest)
    if shape.width == 1:
        return len(row) == 1 and (not shape.figures or has_figures([row[0].lstrip("# ")]))
    return len(row) == shape.width and bool("".join(rest).strip()) and count >= len(words)


def stands_apart(rows: Sequence[Row], at: int) -> bool:
    """Whether an empty line lies above a row. In a double-spaced file it takes two."""
    usual = (
        min(gap_above(rows, other) for other in range(max(at - 3, 1), min(at + 4, len(rows)))) if at else 0
    )
    return at > 0 and gap_above(rows, at) > (usual if len(rows) > 4 else 0)


def gap_above(rows: Sequence[Row], at: int) -> int:
    return max(rows[at][0] - line_after(rows[at - 1]), 0)  # a sheet's cell of several lines is one row


def shortened(text: str, most: int = 60) -> str:
    """For a message."""
    return text if len(text) <= most else text[:most] + "..."


def line_after(row: Row) -> int:
    return row[0] + 1 + "".join(row[1]).count("\n")
