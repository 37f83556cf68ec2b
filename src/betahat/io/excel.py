"""Excel and OpenDocument workbooks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import fastexcel
import polars as pl

from betahat.errors import DataError, listing, suggest
from betahat.io.conventions import Conventions
from betahat.io.header import HEAD_ROWS, Header, Row, find_header, has_figures
from betahat.io.options import Options, option
from betahat.io.storage import File
from betahat.io.table import TextTable

_MIDNIGHT = r"^(\d{4}-\d\d-\d\d) 00:00:00$"


@dataclass(frozen=True)
class _Sheet:
    header: Header
    cells: pl.DataFrame
    lines: pl.Series
    """The sheet's own number for each row of `cells`."""
    last = True

    def read(self, places: Sequence[int], numeric: Collection[int]) -> tuple[list[pl.Series], int]:
        return [self.cells.to_series(place) for place in places], self.cells.height

    def locate(self, row: int) -> str:
        return f"row {self.lines[row]} of {self.header.table}"

    def tail(self) -> list[Row]:
        return _rows(self.cells.tail(HEAD_ROWS), self.lines.tail(HEAD_ROWS))

    def without(self, rows: int) -> "_Sheet":
        above = self.lines < self.tail()[-rows][0]
        return _Sheet(self.header, self.cells.filter(above), self.lines.filter(above))


class Workbook(TextTable):
    def __init__(self, files: Sequence[File], options: Options) -> None:
        first, self.conventions, notes = _load(files[0], options, None)
        self._sheets = [first, *(_load(file, options, self.conventions)[0] for file in files[1:])]
        super().__init__(first.header)
        self.notes = [*notes, *self.notes]

    def chunks(self) -> Iterator[_Sheet]:
        return iter(self._sheets)


def _load(file: File, options: Options, known: Conventions | None) -> tuple[_Sheet, Conventions, list[str]]:
    with file.open() as stream:
        content = stream.read()
    try:
        book = fastexcel.read_excel(content)
        name, text = _choose(book, options.sheet, file)
        # A true number, unlike one typed as text, can be read as a truth value. It has no decimal mark.
        true = pl.DataFrame(_sheet(book, name, "boolean")).select(pl.all().is_not_null())
        top = zip(text.head(HEAD_ROWS), true.head(HEAD_ROWS), strict=True)
        typed = (cell for column, number in top for cell in column.filter(~number) if cell)
        conventions = known or Conventions.of(options, "", typed)
        cells = _exact(text, pl.DataFrame(_sheet(book, name, "float")), true, conventions.plain or ".")
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            f"Cannot read {file.name} as a workbook ({reason}). Save it again as .xlsx or CSV."
        ) from None
    lines = pl.int_range(1, cells.height + 1, eager=True)
    if cells.width > 1:  # in a table of one column, an empty row is a missing value
        filled = (
            cells.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series().fill_null(False)
        )
        cells, lines = cells.filter(filled), lines.filter(filled)
    rows = _rows(cells.head((options.header or 0) + HEAD_ROWS), lines)
    header = find_header(rows, options.header, "row", f"sheet {name!r} in {file.name}")
    others = [other for other in book.sheet_names if other != name]
    notes = []
    if others and options.sheet is None:
        notes.append(
            f"Sheet {name!r} of {file.name} was read, and not {listing(list(map(repr, others)), 'or')}; "
            f"{option('sheet', others[0])} picks another."
        )
    below = lines > header.line
    return _Sheet(header, cells.filter(below), lines.filter(below)), conventions, notes


def _rows(cells: pl.DataFrame, lines: pl.Series) -> list[Row]:
    rows = zip(lines, cells.fill_null("").rows(), strict=False)
    return [(line, list(row)) for line, row in rows if "".join(row).strip()]


def _choose(book: fastexcel.ExcelReader, asked: str | int | None, file: File) -> tuple[str, pl.DataFrame]:
    """The sheet asked for by name or number, or else the first that looks like a table; and its text."""
    names = book.sheet_names
    if asked is not None:
        known = {str(n): name for n, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
        name = known.get(str(asked).casefold())
        if name is None:
            raise DataError(f"{file.name} has no sheet {asked!r}. {suggest(str(asked), names)}")
        return name, pl.DataFrame(_sheet(book, name, "string"))
    passed_over = []
    for name in names:
        sheet = _sheet(book, name, "string")
        text = pl.DataFrame(sheet)
        rows = [[cell for cell in row if cell] for row in text.head(HEAD_ROWS).rows()]
        if sheet.visible == "visible" and sum(len(row) > 1 and has_figures(row) for row in rows) > 2:
            return name, text
        passed_over.append((name, text))
    if not passed_over:
        raise DataError(f"{file.name} has no sheets.")
    return max(passed_over, key=lambda found: found[1].height * found[1].width)


def _sheet(book: fastexcel.ExcelReader, name: str, kind: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _exact(text: pl.DataFrame, numbers: pl.DataFrame, true: pl.DataFrame, mark: str) -> pl.DataFrame:
    """The cells as text that keeps every digit; fastexcel's own text stops at nine decimals."""
    columns = []
    for place, (cells, values, number) in enumerate(zip(text, numbers, true, strict=True)):
        rounded = (cells.cast(pl.Float64, strict=False) != values).fill_null(False)
        exact = values.cast(pl.String).zip_with(rounded, cells).str.replace(_MIDNIGHT, "$1")
        if mark != ".":
            exact = exact.str.replace(".", mark, literal=True).zip_with(number, exact)
        columns.append(exact.alias(str(place)))
    return pl.DataFrame(columns)
