"""Where a table ends: above its footnotes, or above the titles and header of another table."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from betahat.errors import DataError, option
from betahat.io.chunk import RaggedRow, TextChunk
from betahat.io.header import Header
from betahat.io.options import Options
from betahat.io.shape import Row, has_figures, is_rule, stands_apart

_CREDIT = re.compile(r"\W*(?:data )?(?:sources?|notes?|quellen?|fuentes?|fonte|notas?|bron) ?:", re.I)
_REMARK = re.compile(r"[*#†‡©¹²³]|\(?\w\) |\[\w\]|[^\W\d][\w ]*:(?: |$)|\(\d+ rows?|\S{1,3} ?= ?[^\W\d]")
_YEAR = re.compile(r"(?:19|20)\d\d\.?")
_WORD = re.compile(r"[^\W\d]{2}")


class Footnotes(NamedTuple):
    possible: list[int]
    """The lines of the last rows that hold no data, and would be footnotes below a total."""
    sure: int
    """How many of them are, in any case."""


class NextTable(NamedTuple):
    top: int
    """The line of its first title, in the chunk's own count."""
    header: int
    """The file's number for the line of its header."""
    alike: bool
    """Whether it has the first table's names, or as many columns."""
    repeats: list[int]
    """The file's numbers for the lines that only repeat the header, if those are all that part the tables."""


def footnotes(last: TextChunk) -> Footnotes:
    """A rule, a gap, a sentence or a mark opens them. Anything else could be a row that was cut off."""
    rows, header = last.tail(), last.header
    if rows and _holds_no_data(rows[0][1], header) and all(_holds_no_data(row, header) for _, row in rows):
        rows = last.rows()
    first, sure = len(rows), 0
    while first and _holds_no_data(rows[first - 1][1], header):
        first -= 1
        sure = len(rows) - first if _opens_notes(rows, first, header) else sure
    return Footnotes([line for line, _ in rows[first:]], sure)


def next_table(chunk: TextChunk) -> NextTable | None:
    """The first header among the rows: the same names again, or others, set apart, with figures below."""
    header = chunk.header
    if not _may_hold_header(chunk):
        return None
    rows = chunk.rows()
    at = next((at for at in range(len(rows)) if _is_header(rows, at, header)), None)
    if at is None:
        return None
    top = at
    while top and _is_title(rows[top - 1][1], header):
        top -= 1
    offset, row = chunk.file_line(0), rows[at][1]
    same = header.is_repeated_by(row)
    repeats = [offset + line for line, other in rows[at:] if other == row] if same and top == at else []
    alike = same or len(_filled(row)) in range(len(_filled(header.names)), len(header.shape.filled) + 1)
    return NextTable(rows[top][0], offset + rows[at][0], alike, repeats)


def note_on(table: NextTable, header: Header, options: Options) -> str:
    """Refuses a second table that a model could as well have meant, unless the first was asked for."""
    second = f"There is a second table, whose header is on {header.unit} {table.header} of {header.table}"
    if options.header or not table.alike:
        return f"{second}. It was left out; {option('header', table.header)} reads it."
    first = option("header", header.line) if header.line else "a file of its own"
    message = f"{second}. Give {first} for the first table, or {option('header', table.header)} for that one."
    if 0 < len(table.repeats) <= 50:
        skip = option("skip", [*(options.skip or ()), *table.repeats])
        message += f" If they are parts of one, {skip} joins them."
    raise DataError(message)


def repeats_header(chunk: TextChunk) -> bool:
    """A header of years, met again, would pass for a row of figures. Any other is a stray word there."""
    header = chunk.header
    if not header.line or not header.shape.compare(header.names)[0]:
        return False
    place = next((at for at, name in enumerate(header.names) if name and not has_figures([name])), None)
    return place is not None and header.names[place] in chunk.read([place], ())[0][0].str.strip_chars()


def _may_hold_header(chunk: TextChunk) -> bool:
    """Far quicker than going through the rows."""
    shape = chunk.header.shape
    places = [place for place in shape.figures if chunk.header.names[place]][-3:]
    try:
        columns, _ = chunk.read(places, places)
    except RaggedRow:
        return True
    texts = (cells for cells in columns if cells.dtype == pl.String)
    worded = (~cells.str.contains(r"^\W*\d") & ~cells.is_in(shape.missing) for cells in texts)
    return any(cells.any() for cells in worded) or repeats_header(chunk)


def _is_header(rows: Sequence[Row], at: int, header: Header) -> bool:
    row, shape = rows[at][1], header.shape
    if header.is_repeated_by(row) and len(_filled(row)) >= len(_filled(header.names)) // 2 + 1:
        return any(has_figures(below) for _, below in rows[at + 1 : at + 4]) or at + 1 == len(rows)
    names = _filled(row)
    if len(names) < 2 or has_figures(names) or not at:
        return False
    if not (stands_apart(rows, at) or _is_title(rows[at - 1][1], header)):
        return False
    if len(row) == shape.width and len(set(shape.compare(row)[1])) < 2 and len(names) >= len(shape.filled):
        return False  # a row with a stray word
    below = [other for _, other in rows[at + 1 : at + 3] if len(_filled(other)) - len(names) in (0, 1)]
    return len(below) == len(rows[at + 1 : at + 3]) > 0 and all(_is_mostly_figures(other) for other in below)


def _is_mostly_figures(row: Sequence[str]) -> bool:
    return 3 * sum(has_figures([cell]) for cell in row) >= len(_filled(row))


def _is_title(row: list[str], header: Header) -> bool:
    return (len(row) != header.shape.width or len(_filled(row)) == 1) and _holds_no_data(row, header)


def _filled(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _phrases(row: list[str], header: Header) -> list[str]:
    """A row's cells. Spaces part the words of a sentence too, so those are put together again."""
    count, words = header.shape.compare(row)
    spaced = header.separator == " " and (len(row) != header.shape.width or len(words) > max(count, 1))
    return [" ".join(row)] if spaced else _filled(row)


def _holds_no_data(row: list[str], header: Header) -> bool:
    shape, (first, *others) = header.shape, _phrases(row, header) or [""]
    if is_rule(row):
        return True
    if _CREDIT.match(first) and all(_YEAR.fullmatch(cell) or not has_figures([cell]) for cell in others):
        return True
    if len(row) != shape.width or (not others and shape.width > 1):  # a comma may have made several cells
        opening = _REMARK.match(first) or not has_figures(_filled(row)[:1]) or not shape.agrees(row)
        return bool(opening and _WORD.search(" ".join(row)))
    return bool(shape.figures and others) and not shape.compare(row)[0]


def _opens_notes(rows: Sequence[Row], at: int, header: Header) -> bool:
    row, apart = rows[at][1], stands_apart(rows, at)
    first, *others = _phrases(row, header) or [""]
    if is_rule(row) or _CREDIT.match(first):
        return True
    if has_figures(others):
        return apart and bool(_REMARK.match(first))
    count, words = header.shape.compare(row)[0], header.shape.odd_words(row)
    if len(row) == header.shape.width and not (
        apart or words or row[min(header.shape.filled, default=0)].strip()
    ):
        return False  # a sentence in a column of text
    symbol = len(first) <= 3 and (not first.isalnum() or len(set(words)) > 1)
    if len(row) == header.shape.width and others:  # a key to symbols, or a row whose figures are missing
        return any(map(_WORD.search, words)) and (apart or symbol or bool(_REMARK.match(first)))
    if len(set(words)) > 1 and not count and header.separator == " ":
        return True
    return bool(_REMARK.match(first) or (symbol and others)) or first.count(" ") >= (1 if apart else 4)
