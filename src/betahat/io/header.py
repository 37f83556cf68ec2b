"""Which of a table's first rows is its header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

from betahat.errors import DataError, listing, option
from betahat.io.options import MISSING
from betahat.io.source import lacking

HEAD_ROWS = 100
"""How many rows are looked at."""

_FIGURE = re.compile(r"[-+(]?[$€£]?\.?\d[\d.,:/ eET+%)-]*")

Row = tuple[int, list[str]]
"""A line number, and the cells of the row that starts there. Empty rows are left out."""


@dataclass(frozen=True)
class Header:
    table: str
    """What messages call the file or sheet."""
    index: int
    """Its place among the rows."""
    line: int
    names: tuple[str, ...]
    """One for each cell of a row; empty where the column has no name."""
    notes: tuple[str, ...]
    below: Sequence[Sequence[str]]
    """The first rows below it."""
    figures: tuple[int, ...]
    """The places of the columns that hold figures, in most of the first rows that are not missing there."""

    def places(self, names: Sequence[str]) -> list[int]:
        """Where these columns are. The files of one table may order them, or capitalise them, differently."""
        known: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            known.setdefault(name, []).append(place)
        return [self._only(name, known.get(name) or self._alike(name)) for name in names]

    def _alike(self, name: str) -> list[int]:
        return [place for place, other in enumerate(self.names) if other.casefold() == name.casefold()]

    def _only(self, name: str, places: list[int]) -> int:
        if not places:
            raise lacking(self.table, name)
        if len(places) > 1:
            columns = listing([str(place + 1) for place in places])
            raise DataError(f"Columns {columns} of {self.table} share the name {name!r}. Rename all but one.")
        return places[0]


def find_header(
    rows: Sequence[Row], asked: int | None, unit: str, table: str, quoted: bool = False
) -> Header:
    """`asked` is the header's line, if given. `unit` is "line" or "row". `quoted` rows start with a quote."""
    if not rows:
        raise DataError(f"{table} is empty: it has no header and no rows.")
    lines, cells = [line for line, _ in rows], [row for _, row in rows]
    if asked is not None and asked not in lines:
        raise DataError(
            f"No header starts on {unit} {asked} of {table}. Count from 1, "
            f"as in {option('header', lines[0])}."
        )
    index = _guess(cells) if asked is None else lines.index(asked)
    names, body, notes = list(map(_name, cells[index])), cells[index + 1 :], []
    if asked is None and all(_FIGURE.fullmatch(name) for name in names if name):
        raise DataError(
            f"No header was found in {table}: {unit} {lines[index]} holds only numbers. Add a row of column "
            f"names above the data, or say where it is, as in {option('header', lines[0])}."
        )
    if index and asked is None:
        notes.append(f"The header is {unit} {lines[index]} of {table}; what stands above it was skipped.")
    width = commonest_width(body) if body else len(names)
    if len(names) > width and not any(names[width:]):
        names = names[:width]
    elif len(names) < width and not any("".join(row[len(names) :]).strip() for row in body):
        names += [""] * (width - len(names))
    elif len(names) == width - 1 and _has_row_names(body, width, quoted):
        names.insert(0, "")
        notes.append(f"The header of {table} is one name short, so its first column was taken as row names.")
    body = [row for row in body if len(row) == len(names)]
    columns = enumerate(zip(*body[:: len(body) // 16 + 1], strict=True))
    figures = tuple(place for place, column in columns if _mostly_figures(column))
    return Header(table, index, lines[index], tuple(names), tuple(notes), body, figures)


def commonest_width(rows: Sequence[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def has_figures(row: Sequence[str]) -> bool:
    return any(_FIGURE.fullmatch(cell.strip()) for cell in row)


def _mostly_figures(cells: Sequence[str]) -> bool:
    known = [has_figures([cell]) for cell in cells if cell.strip() not in MISSING]
    return 2 * sum(known) >= len(known) > 0


def _guess(rows: Sequence[list[str]]) -> int:
    """The first row that has something above every column of data. Titles and remarks leave gaps."""
    last = rows[len(rows) // 2 :][-9:]
    counts = Counter(place for row in last for place in _filled(row))
    columns = {place for place, count in counts.items() if 2 * count >= len(last)}
    if len(columns) > 1:
        columns.remove(min(columns))  # row names have nothing above them
    full = next(
        (at for at, row in enumerate(rows) if columns <= _filled(row) and not _is_remark(rows, at)), 0
    )
    if has_figures(rows[full]):
        # That may be data already, under a header that leaves some column without a name.
        for at in reversed(range(full)):
            named = len(_filled(rows[at]))
            if not has_figures(rows[at]) and 2 * named > len(columns) + 1:
                return at
    return full


def _filled(row: Sequence[str]) -> set[int]:
    return {place for place, cell in enumerate(row) if cell.strip()}


def _is_remark(rows: Sequence[list[str]], at: int) -> bool:
    """`Source:,Census` or `# Made on 1 May, 2025`, with words still to come. Headers may have a # too."""
    first = rows[at][0].strip()
    marked = first.startswith("#") or first.endswith(":")
    return marked and any(
        not has_figures(row) or row[0].strip().endswith(":") for row in rows[at + 1 : at + 2]
    )


def _has_row_names(body: Sequence[list[str]], width: int, quoted: bool) -> bool:
    """As R writes them. The extra cell could also come from a comma within a number."""
    firsts = [row[0].strip() for row in body if len(row) == width]
    counting = firsts == [str(number + 1) for number in range(len(firsts))]
    return len(set(firsts)) == len(firsts) > 1 and (quoted or counting or not has_figures(firsts))


def _name(cell: str) -> str:
    return normalize("NFC", re.sub(r"\s*\n\s*", " ", cell.strip()))
