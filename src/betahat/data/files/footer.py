"""What stands below a table's last row of data: totals and footnotes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from betahat.arrays import Floats
from betahat.data.files.cells import Cells
from betahat.data.files.chunk import Chunk
from betahat.data.files.conventions import Conventions
from betahat.data.files.header import Row, has_figures
from betahat.data.files.verdicts import Verdict
from betahat.errors import counted

_SUM = (
    r"(?:grand|sub)? ?tota+l\w*|totaux|sums?|summ[ae]|somm[ae]|soma|suma|(?:ins)?gesamt\w*|ergebnis|razem"
    "|overall|all|итого|всего|合計|合计|总计"
)
_STATISTIC = (
    r"averages?|avg|means?|median|mittel\w*|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde"
    r"|min|max|minimum|maximum|count|sd|std?\.? ?dev\w*|standard deviation|variance"
)
_SUMMARY = re.compile(rf"\W*(?:(?P<sum>{_SUM})|{_STATISTIC})\b|.* (?P<last>totals?|gesamt)\W*$", re.I)
_CREDIT = re.compile(r"\W*(?:data )?(?:sources?|notes?|quellen?|fuentes?|fonte|notas?|bron) ?:", re.I)
_REMARK = re.compile(r"[*#†‡©¹²³]|\(?\w\) |\[\w\]|[^\W\d][\w ]*:(?: |$)|\(\d+ rows?")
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
    while start and _label(rows[start - 1][1]):
        start -= 1
    if start == end > 1 and _lacks_label([row for _, row in rows[:end]]):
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
    summary = bool(totals) and _summarises(totals, chain(chunks, [data]), conventions)
    label = _label(totals[0]) if totals else None
    if summary:
        headed = f" ({label.string!r})" if label else ""
        notes.append(
            f"Left out {counted(len(totals), 'row')} of totals or averages, from {last.locate(size)}{headed}."
        )
    elif label and (label["sum"] or label["last"]):
        notes.append(
            f"The row on {last.locate(size)} is headed {label.string!r}, but is not the sum of the rows "
            "above, so it was read as data. Delete any rows of totals."
        )
    if remarks:
        place = last.locate(size + len(totals))
        notes.append(f"Left out {counted(len(remarks), 'line')} of footnotes, from {place}.")
    return summary * len(totals) + len(remarks), notes


def _filled(row: list[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _is_prose(row: list[str], width: int) -> bool:
    """Words that cannot be a row of data. A comma among them may have made several cells."""
    first, *others = _filled(row)
    alone = len(row) != width or (not others and width > 1)
    return bool(_CREDIT.match(first) or (alone and _WORD.search(first)))


def _opens_remarks(rows: Sequence[Row], at: int) -> bool:
    """Anything else could be a row that was cut off."""
    line, (first, *others) = rows[at][0], _filled(rows[at][1])
    apart = at > 0 and line > rows[at - 1][0] + 1 + "".join(rows[at - 1][1]).count("\n")
    sentence = not has_figures(others) and first.count(" ") >= (1 if apart else 4)
    return bool(_CREDIT.match(first) or _REMARK.match(first) or sentence)


def _label(row: list[str]) -> re.Match[str] | None:
    return _SUMMARY.match(next((cell for cell in _filled(row) if _WORD.search(cell)), ""))


def _lacks_label(rows: Sequence[list[str]]) -> bool:
    """As a spreadsheet's AutoSum leaves the last row: only figures, and a gap in the first column."""
    *above, last = rows
    return not last[0].strip() and all(row[0].strip() for row in above) and not any(map(_WORD.search, last))


def _summarises(totals: Sequence[list[str]], above: Iterable[Chunk], conventions: Conventions) -> bool:
    """Whether a figure is its column's sum, or half of a row's are means. "Average" may also be a level."""
    labels = {label.string for row in totals if (label := _label(row))}
    marks, width = conventions.likely or ".,", max(map(len, totals))
    sums, counts = np.zeros((2, len(marks), width))
    for chunk in above:
        if len(chunk.header.names) < width:
            return False
        for place, series in enumerate(chunk.read(range(width), ())[0]):
            if series.str.strip_chars().is_in(list(labels)).any():
                return False
            if any(re.search(r"\d", "".join(row[place : place + 1])) for row in totals):
                values = _numbers(series, marks, conventions)
                sums[:, place] += np.nan_to_num(values, posinf=0, neginf=0).sum(axis=1)
                counts[:, place] += (np.abs(values) >= 0).sum(axis=1)
    for row in totals:
        cells = pl.Series(row + [""] * (width - len(row)))
        figures = np.hstack([_numbers(cells[at : at + 1], marks, conventions) for at in range(width)])
        figures[np.isinf(figures) | (figures == 0)] = np.nan
        shown = np.array([10.0 ** -len(re.sub(r"^.*[.,](\d+)\D*$|^.*$", r"\1", cell)) for cell in cells])
        is_sum = (counts > 1) & (np.abs(figures - sums) <= _ROUNDING * np.abs(sums))
        is_mean = (counts > 1) & (np.abs(figures - sums / np.maximum(counts, 1)) <= 0.51 * shown)
        count = (~np.isnan(figures)).any(axis=0).sum()
        if labels:
            if is_sum.any() or 2 * is_mean.any(axis=0).sum() >= count > 0:
                return True
        elif is_sum.any(axis=0).sum() == count > 0:
            return True
    return False


def _numbers(series: pl.Series, marks: str, conventions: Conventions) -> Floats:
    """A row for each decimal mark."""
    cells = Cells(series, conventions, 0)
    return np.array([cells.column(Verdict(mark)) for mark in marks], float)
