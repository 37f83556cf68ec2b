"""Excel and OpenDocument workbooks."""

import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import fastexcel
import numpy as np
import polars as pl

from betahat.data.source import Rows
from betahat.data.streamed import StreamedRows
from betahat.errors import BetahatError, DataError, listing, option, suggest
from betahat.io.conventions import Conventions
from betahat.io.header import HEAD_ROWS, Header
from betahat.io.merged_cells import MergedCells, filled_counts
from betahat.io.options import Options
from betahat.io.shape import has_figures
from betahat.io.sheet import Sheet, data_rows, head_rows, row_of, sheet_header
from betahat.io.sheet_markup import CellRange, Markup, WorkbookMarkup, cell_name
from betahat.io.storage import File
from betahat.io.table import TextTable

_MIDNIGHT = r"^(\d{4}-\d\d-\d\d) 00:00:00$"
_DAY_ZERO = "1899-12-31"  # the date that fastexcel gives a time
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, ExpatError, ParseError, LookupError, ValueError)


@dataclass(frozen=True)
class _Worksheet(Sheet):
    refusals: Mapping[int, str]
    """Why the column in this place cannot be used."""
    durations: Collection[int]
    """The places of the columns that hold any."""
    binary: bool
    """Whether it is of an .xls or .xlsb workbook, of whose merged cells fastexcel tells nothing."""

    def may_be_merged(self, name: str) -> bool:
        return self.binary and self.cells.to_series(self.header.places([name])[0]).has_nulls()


class Workbook(TextTable):
    def __init__(self, files: Sequence[File], options: Options) -> None:
        first, notes = _load(files[0], options)
        self._file = files[0]
        self._sheets = [first, *(_load(file, options)[0] for file in files[1:])]
        super().__init__(first.header, first.conventions)
        self.notes = [*notes, *self.notes]

    def chunks(self) -> Iterator[_Worksheet]:
        return iter(self._sheets)

    def whereabouts(self, name: str) -> str:
        found = []
        with suppress(BetahatError, fastexcel.FastExcelError, *_DAMAGED), self._file.open() as stream:
            content = stream.read()
            markups, book = WorkbookMarkup(content, self._file.name), fastexcel.read_excel(content)
            for other in book.sheet_names:
                if self.name != _called(other, self._file) and (
                    row := row_of(name, _open(book, markups, other).text)
                ):
                    found.append(
                        f"{name!r} stands on row {row} of sheet {other!r}, "
                        f"which {option('sheet', other)} reads."
                    )
        return " ".join([super().whereabouts(name), *found[:3]])

    def select(self, names: Sequence[str]) -> Rows:
        self._check(names)
        rows = super().select(names)
        timed = [n for n in names if any(s.header.places([n])[0] in s.durations for s in self._sheets)]
        notes = [f"The times in {listing(list(map(repr, timed)))} were read as seconds."] if timed else []
        if gapped := [repr(n) for n in names if any(sheet.may_be_merged(n) for sheet in self._sheets)]:
            notes.append(
                f"The empty cells in {listing(gapped)} were read as missing. If any are merged cells, save "
                "the workbook as .xlsx: only there and in .ods can those be told from empty ones."
            )
        rows.notes = [*rows.notes, *notes]
        return rows

    def select_with_cells(self, names: Sequence[str]) -> StreamedRows[Any]:
        self._check(None)  # every column will be written out
        return super().select_with_cells(names)

    def _check(self, names: Sequence[str] | None) -> None:
        for sheet in self._sheets:
            for place in sheet.refusals if names is None else sheet.header.places(names):
                if place in sheet.refusals:
                    raise DataError(sheet.refusals[place])


@dataclass(frozen=True)
class _Loaded:
    """A whole sheet, as fastexcel gives it: from row 1, and from the first column that is in use."""

    name: str
    text: pl.DataFrame
    left: int
    visible: bool
    markup: Markup | None


def _load(file: File, options: Options) -> tuple[_Worksheet, list[str]]:
    with file.open() as stream:
        content = stream.read()
    try:
        markups, book = WorkbookMarkup(content, file.name), fastexcel.read_excel(content)
        loaded = _choose(book, markups, options.sheet, file)
        cells, numeric, conventions = _exact(book, loaded, options)
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError, *_DAMAGED) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            f"Cannot read {file.name} as a workbook ({reason}). Save it again as .xlsx or CSV."
        ) from None
    others = [other for other in book.sheet_names if other != loaded.name]
    notes = []
    if others and options.sheet is None:
        notes.append(
            f"Sheet {loaded.name!r} of {file.name} was read, and not "
            f"{listing(list(map(repr, others)), 'or')}; {option('sheet', others[0])} picks another."
        )
    return _table(loaded, cells, numeric, conventions, _called(loaded.name, file)), notes


def _called(sheet: str, file: File) -> str:
    return f"sheet {sheet!r} in {file.name}"


def _table(
    loaded: _Loaded, cells: pl.DataFrame, numeric: Sequence[bool], conventions: Conventions, table: str
) -> _Worksheet:
    """The header, and the rows below it."""
    options = conventions.options
    markup = loaded.markup or Markup()
    lines = pl.Series(np.arange(1, cells.height + 1))
    # In a table of one column, an empty row is a missing value.
    if cells.width > 1 and not (filled := filled_counts(cells) > 0).all():
        cells, lines = cells.filter(filled), lines.filter(filled)
    # A title is merged across the table too, so ranges are filled across only below the header.
    merged = MergedCells(markup.merged, lines, loaded.left, cells.width, table)
    headed = merged.filled_down(cells.head(head_rows(options)))
    header = sheet_header(headed, lines, options, table)
    cells = merged.filled(cells, numeric, header.line)
    below = data_rows(cells, lines, header, options)
    spans = (range(at.left, at.right + 1) for at, _ in markup.durations if at.top > header.line)
    timed = {column - loaded.left for span in spans for column in span}
    refusals, binary = _refusals(loaded, header), loaded.markup is None
    return _Worksheet(header, cells.filter(below), lines.filter(below), conventions, refusals, timed, binary)


def _choose(
    book: fastexcel.ExcelReader, markups: WorkbookMarkup, asked: str | int | None, file: File
) -> _Loaded:
    """The sheet asked for by name or number, or else the first that looks like a table."""
    names = book.sheet_names
    if asked is not None:
        known = {str(n): name for n, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
        name = known.get(str(asked).casefold())
        if name is None:
            raise DataError(f"{file.name} has no sheet {asked!r}. {suggest(str(asked), names)}")
        return _open(book, markups, name)
    largest = None
    for name in names:
        sheet = _open(book, markups, name)
        rows = (list(filter(None, row)) for row in sheet.text.head(HEAD_ROWS).rows())
        figured = (row for row in rows if len(row) > 1 and has_figures(row))
        if sheet.visible and next(islice(figured, 2, None), None):
            return sheet
        largest = max(largest or sheet, sheet, key=lambda found: found.text.height * found.text.width)
    if largest is None:
        raise DataError(f"{file.name} has no sheets.")
    return largest


def _open(book: fastexcel.ExcelReader, markups: WorkbookMarkup, name: str) -> _Loaded:
    markup = markups.sheet(name)
    sheet = _sheet(book, name, "string")
    left = 1 + min((column.absolute_index for column in sheet.selected_columns), default=0)
    # Until its column is refused, a formula's cell counts as a figure, for finding the table and its header.
    text = _overwritten(pl.DataFrame(sheet), left, ((c, "0") for c in (markup or Markup()).uncalculated))
    return _Loaded(name, text, left, sheet.visible == "visible", markup)


def _overwritten(cells: pl.DataFrame, left: int, texts: Iterable[tuple[CellRange, str]]) -> pl.DataFrame:
    changes: dict[int, dict[int, str]] = {}
    for (top, first, bottom, last), text in texts:
        for place in range(max(first - left, 0), min(last - left + 1, cells.width)):
            changes.setdefault(place, {}).update(
                dict.fromkeys(range(top - 1, min(bottom, cells.height)), text)
            )
    changed = [
        cells.to_series(at).scatter(list(new), list(new.values())) for at, new in changes.items() if new
    ]
    return cells.with_columns(changed) if changed else cells


def _sheet(book: fastexcel.ExcelReader, name: str, kind: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _exact(
    book: fastexcel.ExcelReader, sheet: _Loaded, options: Options
) -> tuple[pl.DataFrame, list[bool], Conventions]:
    """The cells as text that keeps every digit, where fastexcel's own text stops at nine decimals; which
    columns hold numbers; and the conventions of the numbers that were typed as text."""
    height = sheet.text.height
    # A stray cell far to the right leaves thousands of empty columns.
    used = [place for place, cells in enumerate(sheet.text) if cells.null_count() < height]
    columns, numeric = sheet.text.get_columns(), [False] * sheet.text.width
    conventions = Conventions.of(options, "", ())

    def stacked(cells: pl.DataFrame) -> pl.Series:
        return pl.concat([cells.to_series(place) for place in used])

    if used:
        text, values = stacked(sheet.text), stacked(pl.DataFrame(_sheet(book, sheet.name, "float")))
        numbers = text.cast(pl.Float64, strict=False)
        true = numbers.is_not_null()
        if options.decimal == "," or text.filter(~true).str.contains(r"\d,\d").any():
            # A true number, unlike one typed as text, can be read as a truth value. It has no decimal mark.
            true = stacked(pl.DataFrame(_sheet(book, sheet.name, "boolean"))).is_not_null()
            conventions = Conventions.of(options, "", text.filter(~true).drop_nulls().unique())
        if len(rounded := (numbers != values).arg_true()):
            text = text.scatter(rounded, values.gather(rounded).cast(pl.String))
        if text.str.ends_with(" 00:00:00").any():
            text = text.str.replace(_MIDNIGHT, "$1")
        if conventions.plain == ",":
            text = text.str.replace(".", ",", literal=True).zip_with(true, text)
        for at, place in enumerate(used):
            columns[place] = text.slice(at * height, height)
            numeric[place] = bool(true.slice(at * height, height).any())
    mark, durations = conventions.plain or ".", (sheet.markup or Markup()).durations
    seconds = ((cells, repr(value).removesuffix(".0").replace(".", mark)) for cells, value in durations)
    cells = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
    return _overwritten(cells, sheet.left, seconds), numeric, conventions


def _refusals(sheet: _Loaded, header: Header) -> dict[int, str]:
    """Cells above the header, and columns that are not used, do no harm."""
    if sheet.markup is None:
        return {
            place: f"Column {name!r} of {header.table} holds times, which are read only from .xlsx and .ods "
            "workbooks. Save it as one of those."
            for place, (name, cells) in enumerate(zip(header.names, sheet.text, strict=False))
            if cells.str.starts_with(_DAY_ZERO).any()
        }
    refusals: dict[int, str] = {}
    for cells in sheet.markup.uncalculated:
        if cells.bottom >= header.line:
            message = (
                f"Cell {cell_name(cells.top, cells.left)} of {header.table} is a formula that was saved "
                "without its value, as programs other than spreadsheets save them. Open the workbook in a "
                "spreadsheet, recalculate it and save it, or write values in place of the formulas."
            )
            if cells.top <= header.line:
                raise DataError(message)
            places = range(cells.left - sheet.left, min(cells.right - sheet.left + 1, len(header.names)))
            refusals |= {place: message for place in places if place >= 0 and place not in refusals}
    return refusals
