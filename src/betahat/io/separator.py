"""What stands between a file's cells: whatever gives the most rows one width, under a header."""

import re
from typing import NamedTuple

from betahat.io.headings import are_row_names
from betahat.io.options import Options
from betahat.io.records import BrokenRecord, records, single_spaced
from betahat.io.shape import Row, Shape, is_comment, longest_run

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
"""The first wins a tie, since commas and spaces turn up within cells most often."""

_ENOUGH = 20  # rows in a run, to be sure that it is not part of a long preamble
# A cell that is itself several: a figure beside another separator, or two figures apart, but not 1 234.
_CROWDED = re.compile(r"\d[\t;|]|[\t;|]-?\d|(?<!\S)-?[\d.]+(?:\s\s+|\s(?!\d{3}\b))-?[\d.]+(?!\S)")


class Split(NamedTuple):
    separator: str
    rows: list[Row]
    run: list[Row]
    """The longest, from the header on if that was given."""
    shape: Shape | None

    def is_table(self, options: Options) -> bool:
        """Whether these rows reach the table, and more of the file would show no other."""
        mark = options.comment_mark
        return len(self.run) >= _ENOUGH and not (mark and self.run[-1][1][0].startswith(mark))


def split_rows(text: str, separator: str | None, options: Options, quoted: bool) -> Split:
    """The rows of a file's first lines. The last of them starts with a quote if it is `quoted`."""
    if separator:
        return _split(text, separator, options)
    best, most = None, 0.0
    for mark in SEPARATORS:
        if mark in text or (mark == " " and "\t" in text):
            split = _split(text, mark, options)
            if (score := _score(split, options, quoted)) > most:
                best, most = split, score
            if most >= 2 * text.count("\n") or (mark == "," and most > text.count("\n")):
                break  # no other could do better
    return best or _split(text, ",", options)


def _split(text: str, separator: str, options: Options) -> Split:
    if separator == " ":
        text = single_spaced(text.encode(errors="replace")).decode()
    try:
        rows = records(text, separator)
    except BrokenRecord as broken:  # the text may end inside a cell; a real fault is met again in its block
        rows = broken.args[2]
    below = [row for row in rows if row[0] >= options.header] if options.header else rows
    run = longest_run(below, options) if below else []
    return Split(separator, rows, run, Shape.of(run, options.missing) if run else None)


def _score(split: Split, options: Options, quoted: bool) -> float:
    """How many rows have the table's width: doubled under a header, and halved if cells are crowded."""
    separator, rows, run, shape = split
    if shape is None or shape.width == 1 or (len(run) == 1 and len(rows) > 2 and not shape.figures):
        return 0
    rows = (
        [row for row in rows if not is_comment(row[1], options, separator == " ")]
        if "#" in rows[0][1][0]
        else rows
    )
    alike = [row for line, row in rows if len(row) == shape.width and line <= run[-1][0]] or [run[0][1]]
    headed = not shape.figures or any(map(shape.is_heading, alike))
    if separator != " " and not shape.figures and len(rows) > len(run) + _ENOUGH // 4:
        return len(alike) / _ENOUGH  # sentences, it may be, that happen to be alike
    if separator != " ":
        crowded = all(any(map(_CROWDED.search, row)) for row in (shape.typical[1], run[-1][1]))
        return len(alike) * (2 if headed else 1) * (0.49 if crowded else 1)
    # Spaces also stand within the labels of a single column, as in "Group 1".
    if sum(len(row) == 1 for _, row in rows[1:]) > len(alike) and len(shape.figures) < 2:
        return 0
    if rows and len(rows[0][1]) == 1 and (not headed or not shape.figures):
        firsts = [row[0] for row in alike]
        named = len(alike) == len(rows) - 1 and (quoted or shape.figures) and are_row_names(firsts, quoted)
        return len(rows) if named else len(alike) if len(shape.figures) > 1 and not shape.dates else 0
    return len(alike) if shape.figures or len(alike) >= len(rows) - quoted else 0
