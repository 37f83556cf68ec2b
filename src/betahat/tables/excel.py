"""Blocks as an Excel workbook. Text is never taken for anything else, and numbers keep every digit."""

import io
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import xlsxwriter

from betahat.errors import LimitError
from betahat.tables.document import (
    Column,
    Element,
    Equations,
    Heading,
    Preformatted,
    ShownColumn,
    Table,
    plain_lines,
)
from betahat.tables.numerals import Numeral, PaddedNumeral
from betahat.tables.panels import column_width
from betahat.tables.records import single_facts
from betahat.tables.text import visible

# Excel's own limits.
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DECIMALS = 1_048_576, 16_384, 32_767, 30
_LARGEST_WHOLE = 10**15

_CODE = {"font_name": "Courier New"}
_STYLES: dict[type, dict[str, Any]] = {Heading: {"bold": True}, Preformatted: _CODE, Equations: _CODE}

_NUMBER = re.compile(
    r"(?P<open>\(?)-?(?P<whole>[\d,]+)(?:\.(?P<decimals>\d+))?(?P<power>e[-+]\d+)?(?P<close>\)?)"
)


def render(blocks: Iterable[Element], facts: Mapping[str, Any]) -> bytes:
    """The printout, then each named table that it does not show whole, and then the facts."""
    blocks = list(blocks)
    buffer = io.BytesIO()
    book = xlsxwriter.Workbook(buffer, {"in_memory": True})
    printout = _SheetWriter(book, "result")
    for block in blocks:
        printout.add(block)
    for block in blocks:
        if isinstance(block, Table) and block.name and not all(column.shown for column in block.columns):
            _SheetWriter(book, block.name).add_data(block.columns)
    if single := single_facts(facts):
        _SheetWriter(book, "facts").add_data(
            [Column("name", list(single)), Column("value", list(single.values()))]
        )
    book.close()
    return buffer.getvalue()


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and a float may need 17."""

    def __format__(self, specification: str) -> str:
        return repr(float(self)).upper().removesuffix(".0")


class _SheetWriter:
    def __init__(self, book: Any, name: str) -> None:
        self._book, self._sheet = book, book.add_worksheet(name)
        self._sheet.fit_to_pages(1, 0)
        self._row = 0
        self._widths: dict[int, int] = {}
        self._styles: dict[tuple[Any, ...], Any] = {}

    def add(self, block: Element) -> None:
        start = self._row
        if not isinstance(block, Table):
            self._add_lines(plain_lines(block), **_STYLES.get(type(block), {}))
        elif shown := [column for column in block.columns if column.shown]:
            self._check_room(len(shown[0].values) + 1, len(shown))
            self._add_lines([block.caption] if block.caption else [])
            self._add_table(block.cells(), block.rules)
            self._add_lines([block.legend()] if block.legend() else [])
        self._row += self._row > start

    def add_data(self, columns: Sequence[Column]) -> None:
        """Under the names that CSV gives them, and in Excel's general format."""
        self._check_room(len(columns[0].values) + 1, len(columns))
        table = Table([replace(column, label=None, stars=False, shown=True) for column in columns], nan="")
        for place, column in enumerate(table.cells()):
            self._widen(place, max(12, column_width(column)))
            self._write_text(0, place, column.label, bold=True, align=column.side)
            for row, (value, text) in enumerate(zip(column.values, column.texts, strict=True), 1):
                if _is_number(value):
                    self._sheet.write_number(row, place, _Exact(value))
                elif value is not None:
                    self._write_text(row, place, text)
        self._sheet.freeze_panes(1, 0)

    def _add_lines(self, lines: Sequence[str], **style: Any) -> None:
        self._check_room(len(lines), 1)
        for line in lines:
            self._write_text(self._row, 0, line, **style)
            self._row += 1

    def _add_table(self, columns: Sequence[ShownColumn], rules: Collection[int]) -> None:
        count = len(columns[0].texts)
        self._check_room(count + 1, len(columns))
        for place, column in enumerate(columns):
            self._widen(place, column_width(column))
            side, numerals = column.side, column.numerals
            self._write_text(
                self._row, place, column.label, align=side, bold=True, top=1, bottom=1, text_wrap=True
            )
            for at, (value, text) in enumerate(zip(column.values, column.texts, strict=True)):
                row, number = self._row + 1 + at, value.value if isinstance(value, Numeral) else value
                style = {"align": side, "top": int(at in rules), "bottom": int(at == count - 1)}
                if _is_number(number):
                    shown = _number_format(numerals.get(at) or PaddedNumeral(Numeral(number, text), "", ""))
                    self._sheet.write_number(
                        row, place, _Exact(number), self._style(num_format=shown, **style)
                    )
                else:
                    self._write_text(row, place, text, **style)
        self._row += count + 1

    def _write_text(self, row: int, place: int, text: str, **style: Any) -> None:
        if len(text := visible(text)) > _MOST_CHARACTERS:
            raise LimitError(
                f"The text that starts {text[:30]!r} has {len(text):,} characters, and a cell in Excel holds "
                f"{_MOST_CHARACTERS:,}. Write the result as .csv or .json."
            )
        # The prefix keeps it text when the cell is edited, too.
        look = self._style(quote_prefix=bool(text), **style)
        if not text:
            self._sheet.write_blank(row, place, None, look)
        elif text.startswith("<r>") and text.endswith("</r>"):  # which XlsxWriter would take for its own XML
            self._sheet.write_rich_string(row, place, text[0], text[1], text[2:], look)
        else:
            self._sheet.write_string(row, place, text, look)

    def _style(self, **style: Any) -> Any:
        if (key := tuple(style.items())) not in self._styles:
            self._styles[key] = self._book.add_format(style)
        return self._styles[key]

    def _widen(self, place: int, digits: int) -> None:
        self._widths[place] = max(digits + 2, self._widths.get(place, 0))
        self._sheet.set_column(place, place, self._widths[place])

    def _check_room(self, rows: int, columns: int) -> None:
        if self._row + rows > _MOST_ROWS or columns > _MOST_COLUMNS:
            raise LimitError(
                f"The result does not fit a sheet in Excel, which has {_MOST_ROWS:,} rows and "
                f"{_MOST_COLUMNS:,} columns. Write it as .csv."
            )


def _is_number(value: Any) -> bool:
    """One that Excel can hold. It would change the last digits of a long whole number, such as a key."""
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and not isinstance(value, bool) and abs(value) < _LARGEST_WHOLE


def _number_format(padded: PaddedNumeral) -> str:
    """The format in which Excel shows a number as the other formats write it."""
    numeral, before, after = padded
    found = _NUMBER.fullmatch(numeral.text.strip())
    if not found:  # a bound, such as < 2e-16
        return "0.00E+00" if "<" in numeral.text else "General"
    decimals = min(len(found["decimals"] or ""), _MOST_DECIMALS)
    digits = ("#,##0" if "," in found["whole"] else "0") + ("." + "0" * decimals if decimals else "")
    digits += "E+00" if found["power"] else ""
    if (found["open"], numeral.mark, before, after) == ("", "", "", ""):
        return digits
    # An underscore leaves a blank as wide as the character after it, and a backslash shows that character.
    left = _each("_", before) + _each("\\", found["open"])
    right = _each("\\", found["close"] + numeral.mark) + _each("_", after)
    return f"{left}{digits}{right};{left}{'-' * ('-' in numeral.head)}{digits}{right}"


def _each(prefix: str, characters: str) -> str:
    return "".join(prefix + character for character in characters)
