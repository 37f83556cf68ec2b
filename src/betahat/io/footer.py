"""What stands below a table's last row of data: totals and footnotes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from betahat.arrays import Floats
from betahat.errors import DataError, counted
from betahat.io.cells import Cells
from betahat.io.chunk import Chunk
from betahat.io.conventions import Conventions
from betahat.io.header import Header, Row, has_figures
from betahat.io.type_inference import Verdict

_SUM = re.compile(
    r"\W*(?:(?:grand|sub)? ?tota+l|totaux|sums?\b|summe|somm[ae]\b|suma\b|(?:ins)?gesamt"
    r"|итого|всего|合計|合计|总计)"
    r"|.* (?:totals?|gesamt)\W*$|\W*(?:overall|all|razem|soma|summa)\W*$",
    re.I,
)
_MEAN = re.compile(
    r"\W*(?:averages?|avg|means?|mittel\w*|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde)\W*$", re.I
)
_OTHER = re.compile(r"(?:median|min|max|minimum|maximum|count|sd|std?\.? ?dev\w*|variance)\W*$", re.I)
_CREDIT = re.compile(r"\W*(?:data )?(?:sources?|notes?|quellen?|fuentes?|fonte|notas?|bron) ?:", re.I)
_REMARK = re.compile(r"[*#†‡©¹²³]|\(?\w\) |\[\w\]|[^\W\d][\w ]*:(?: |$)|\(\d+ rows?")
_YEAR = re.compile(r"(?:19|20)\d\d\.?")
_WORD = re.compile(r"[^\W\d]{2}")
_ROUNDING = 1e-3  # a total is often that of figures with more digits than the file shows


@dataclass(frozen=True, slots=True)
class Footer:
    totals: Sequence[list[str]]
    """The rows that look like summaries. Only the figures above them can tell."""
    remarks: Sequence[list[str]]


def find_footer(chunk: Chunk) -> Footer | None:
    """From the look of a file's last rows alone, which is cheap."""
    rows, width = chunk.tail(), len(chunk.header.names)
    end = len(rows)
    for at in reversed(range(len(rows))):
        if not _is_prose(rows[at][1], width):
            break
        if _opens_remarks(rows, at):
            end = at
    start = end
    while start and len(rows[start - 1][1]) == width and _label(rows[start - 1][1]):
        start -= 1
    if start == end > 1 and len(rows[end - 1][1]) == width and _lacks_label([row for _, row in rows[:end]]):
        start -= 1
    cells = [row for _, row in rows]
    return Footer(cells[start:end], cells[end:]) if start < len(rows) else None


def settle(chunks: Iterable[Chunk], last: Chunk, conventions: Conventions) -> tuple[int, list[str]]:
    """How many rows at the end of `last` are not data, and notes that say so. `chunks` come before it."""
    footer = find_footer(last)
    if footer is None:
        return 0, []
    totals, remarks, notes = footer.totals, footer.remarks, []
    data = last.without(len(totals) + len(remarks))
    size = data.read((), ())[1]
    kept = _kept(totals, chain(chunks, [data]), conventions) if totals else 0
    if kept < len(totals):
        rows, place = counted(len(totals) - kept, "row"), last.locate(size + kept)
        notes.append(f"Left out {rows} of totals or averages, from {place}.")
    elif totals and _SUM.match(label := _label(totals[-1])):
        notes.append(
            f"The row on {last.locate(size + kept - 1)} is headed {label!r}, but is not the sum of the rows "
            "above, so it was read as data. Delete it if it is not."
        )
    if remarks:
        place = last.locate(size + len(totals))
        notes.append(f"Left out {counted(len(remarks), 'line')} of footnotes, from {place}.")
    return len(totals) - kept + len(remarks), notes


def opens_with_total(header: Header) -> bool:
    return len(header.below) == len(header.names) and bool(_SUM.match(_label(header.below)))


def check_opening(header: Header, chunks: Iterable[Chunk], conventions: Conventions) -> None:
    """Statistical offices put the total first. If it is one, it is refused as a subtotal would be."""
    if opens_with_total(header):
        _kept([list(header.below)], chunks, conventions)


def _filled(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _is_prose(row: list[str], width: int) -> bool:
    """Words that cannot be a row of data. A comma among them may have made several cells."""
    first, *others = _filled(row)
    alone = len(row) != width or (not others and width > 1)
    if _CREDIT.match(first) and all(_YEAR.fullmatch(cell) or not has_figures([cell]) for cell in others):
        return True
    return alone and bool(_WORD.search(first))


def _opens_remarks(rows: Sequence[Row], at: int) -> bool:
    """Anything else could be a row that was cut off."""
    line, (first, *others) = rows[at][0], _filled(rows[at][1])
    apart = at > 0 and line > rows[at - 1][0] + 1 + "".join(rows[at - 1][1]).count("\n")
    if has_figures(others):
        return bool(_CREDIT.match(first) or (apart and _REMARK.match(first)))
    return bool(_CREDIT.match(first) or _REMARK.match(first)) or first.count(" ") >= (1 if apart else 4)


def _label(row: Sequence[str]) -> str:
    """Its first words, if they could head a summary."""
    words = next((cell for cell in _filled(row) if _WORD.search(cell)), "")
    return words if _SUM.match(words) or _MEAN.match(words) or _OTHER.match(words) else ""


def _lacks_label(rows: Sequence[list[str]]) -> bool:
    """As a spreadsheet's AutoSum leaves the last row: only figures, and a gap in the first column."""
    *above, last = rows
    return not last[0].strip() and all(row[0].strip() for row in above) and not any(map(_WORD.search, last))


def _kept(totals: Sequence[list[str]], above: Iterable[Chunk], conventions: Conventions) -> int:
    """How many of these rows are data after all: Total is also a company, Average a grade and Max a name."""
    marks, labels = conventions.likely or ".,", {_label(row) for row in totals} - {""}
    sums = section = _Sums()
    subtotal, repeated = None, False
    for chunk in above:
        columns, size = chunk.read(range(len(chunk.header.names)), ())
        values = _numbers(columns, marks, conventions)
        summing = np.zeros(size, bool)
        for series, numbers in zip(columns, values[0], strict=True):
            words = series.filter(np.isnan(numbers)).drop_nulls().unique().to_list()
            repeated |= not labels.isdisjoint(word.strip() for word in words)
            summing |= series.is_in([word for word in words if _SUM.match(word)]).fill_null(False).to_numpy()
        sums = sums.plus(values[..., ~summing])
        if len(found := np.flatnonzero(summing)):
            subtotal, section = subtotal or chunk.locate(int(found[0])), _Sums()
        section = section.plus(values[..., found.max(initial=-1) + 1 :])
    figures = _numbers([pl.Series(cells) for cells in zip(*totals, strict=True)], marks, conventions)
    for kept in range(len(totals)):
        for at, row in enumerate(totals[kept:], kept):
            label, count = _label(row), np.isfinite(figures[..., at]).any(axis=0).sum()
            summed = max(sums.matches(figures[..., at]), section.matches(figures[..., at]))
            if subtotal and _SUM.match(label) and 2 * summed >= count > 0:
                raise DataError(
                    f"The row on {subtotal} is a total or subtotal of other rows. "
                    "Delete every row of totals, since a fit would count their figures twice."
                )
            if repeated:
                continue
            averaged = sums.averages(figures[..., at], row) if _MEAN.match(label) or _SUM.match(label) else 0
            if count and (
                averaged == count or (summed and _SUM.match(label)) or (summed == count and not label)
            ):
                return kept
        sums, section = (some.plus(figures[..., kept : kept + 1]) for some in (sums, section))
    return len(totals)


@dataclass(frozen=True)
class _Sums:
    """Of each column, under each decimal mark."""

    total: Floats | float = 0.0
    count: Floats | float = 0.0
    nonzero: Floats | float = 0.0

    def plus(self, values: Floats) -> "_Sums":
        present = np.isfinite(values)
        values = np.where(present, values, 0)
        return _Sums(
            self.total + values.sum(-1), self.count + present.sum(-1), self.nonzero + (values != 0).sum(-1)
        )

    def matches(self, figures: Floats) -> int:
        """How many of a row's figures are their columns' sums."""
        close = np.abs(figures - self.total) <= _ROUNDING * np.abs(self.total)
        return int((close & (self.nonzero > 1)).any(axis=0).sum())

    def averages(self, figures: Floats, row: list[str]) -> int:
        """How many are their columns' means, to the decimals shown."""
        decimals = np.array([len(m[1]) if (m := re.search(r"[.,](\d+)\D*$", cell)) else 0 for cell in row])
        slack = np.maximum(0.51 * 10.0**-decimals, 1e-12 * np.abs(figures))
        close = np.abs(figures - self.total / np.maximum(self.count, 1)) <= slack
        return int((close & (self.count > 1)).any(axis=0).sum())


def _numbers(columns: Sequence[pl.Series], marks: str, conventions: Conventions) -> Floats:
    """By decimal mark, column and row; NaN where a cell is no number."""
    cells = [Cells(series, conventions, 0) for series in columns]
    return np.array([[column.column(Verdict(mark)) for column in cells] for mark in marks], float)
