"""What fastexcel does not tell about a sheet: its extent, merged cells, durations and formulas.

Rows and columns are counted from 1. fastexcel still reads every value but the durations.
"""

import io
import posixpath
import re
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import IO, NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from betahat.errors import LimitError

MOST_SPARSE_CELLS = 4_000_000
"""A sheet may span this many cells however few are filled, and more if one in `SPARSE` is."""
SPARSE = 20

_DIGITS = "0123456789"
_DAY = 86_400
_PIECE = 1 << 20
# Excel's built-in formats for times, by number.
_TIME_FORMATS = {"18": "h", "19": "h", "20": "h", "21": "h", "45": "s", "46": "[h]", "47": "s"}
_ELAPSED = re.compile(r"\[(?:h+|m+|s+)\]")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?!(?:h+|m+|s+)\])[^\]]*\]')
_ISO_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


class CellRange(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


@dataclass
class Markup:
    filled: int = 0
    """How many cells hold a value."""
    bottom: tuple[int, int] = (0, 0)
    """The row and column of the lowest of them."""
    right: tuple[int, int] = (0, 0)
    """Those of the one furthest right."""
    merged: list[CellRange] = field(default_factory=list)
    durations: list[tuple[CellRange, float]] = field(default_factory=list)
    """In seconds."""
    uncalculated: list[CellRange] = field(default_factory=list)
    """Formulas that were saved without their results."""

    def fill(self, row: int, column: int) -> None:
        self.filled += 1
        if row > self.bottom[0]:
            self.bottom = row, column
        if column > self.right[1]:
            self.right = row, column


class WorkbookMarkup:
    """Raises LimitError for a sheet that is too sparse, before fastexcel would load it."""

    def __init__(self, content: bytes, file: str) -> None:
        self._file, self._sheets = file, dict[str, Markup]()
        self._parts: dict[str, str] = {}
        if content.startswith(b"PK"):
            self._archive = ZipFile(io.BytesIO(content))
            self._parts = {name.replace("\\", "/").lower(): name for name in self._archive.namelist()}
        if "content.xml" in self._parts:  # all its sheets are loaded as it is opened
            with self._archive.open(self._parts["content.xml"]) as stream:
                sheets = _OpenDocumentSheets().read(stream)
            self._sheets = {name: self._checked(name, markup) for name, markup in sheets.items()}

    def sheet(self, name: str) -> Markup | None:
        """None in a binary workbook."""
        if "xl/workbook.xml" not in self._parts:
            return self._sheets.get(name)
        with self._archive.open(self._parts[self._paths[name].lower()]) as stream:
            return self._checked(name, _ExcelSheet(self._time_styles, self._stale).read(stream))

    @cached_property
    def _book(self) -> ElementTree.Element:
        return self._tree("xl/workbook.xml")

    @cached_property
    def _paths(self) -> dict[str | None, str]:
        """Of each sheet's part."""
        targets = {each.get("Id"): each.attrib["Target"] for each in self._tree("xl/_rels/workbook.xml.rels")}
        paths = {}
        for entry in self._book.iterfind("{*}sheets/{*}sheet"):
            target = targets.get({_local(key): value for key, value in entry.items()}.get("id"), "")
            rooted = target.lstrip("/") if target.startswith(("/", "xl/")) else f"xl/{target}"
            paths[entry.get("name")] = posixpath.normpath(rooted)
        return paths

    @property
    def _stale(self) -> bool:
        return any(each.get("fullCalcOnLoad") in ("1", "true") for each in self._book.iterfind("{*}calcPr"))

    @cached_property
    def _time_styles(self) -> dict[str, float]:
        return _time_styles(self._tree("xl/styles.xml"))

    def _tree(self, part: str) -> ElementTree.Element:
        name = self._parts.get(part)
        return ElementTree.fromstring(self._archive.read(name)) if name else ElementTree.Element("absent")

    def _checked(self, name: str, markup: Markup) -> Markup:
        """fastexcel holds every cell up to the furthest, empty or not."""
        cells = markup.bottom[0] * markup.right[1]
        if cells > max(MOST_SPARSE_CELLS, SPARSE * markup.filled):
            furthest = " and ".join(dict.fromkeys(cell_name(*cell) for cell in (markup.bottom, markup.right)))
            raise LimitError(
                f"Sheet {name!r} in {self._file} reaches to {furthest}, so it spans {cells:,} cells, nearly "
                f"all empty. The limit for such a sheet is {MOST_SPARSE_CELLS:,}. Delete the stray cells, or "
                "copy the table to a new workbook."
            )
        return markup


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row}"


def _local(name: str) -> str:
    return name.rpartition("}")[2].rpartition(":")[2]


@cache
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"{letters!r} is not a column")
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(letters.upper()[::-1]))


def _place(name: str) -> tuple[int, int]:
    letters = name.rstrip(_DIGITS)
    return int(name[len(letters) :]), _column(letters)


def _range(name: str) -> CellRange:
    corners = name.replace("$", "").split(":")
    return CellRange(*_place(corners[0]), *_place(corners[-1]))


def _time_styles(styles: ElementTree.Element) -> dict[str, float]:
    """The styles that show a time and no date, each with the most days that it can mean as a duration."""
    codes = _TIME_FORMATS | {
        each.attrib["numFmtId"]: _LITERAL.sub("", each.get("formatCode", "").lower())
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    found = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        code = codes.get(style.get("numFmtId", ""), "")
        if _ELAPSED.search(code):
            found[str(number)] = float("inf")
        elif re.search("[hs]", code) and not re.search("y|d.*m.*h|m.*d|mmm", code):
            found[str(number)] = 366  # more than that is a date, of which only the time is shown
    return found


@lru_cache(maxsize=16)
def _plain_row(last: str, time_styles: tuple[str, ...]) -> re.Pattern[bytes]:
    """A row with a value, but no formula, no time, and no value past the column `last`.

    Its groups are its number and a filled column. The next row must have a number of its own.
    """
    shorter = [f"[A-Z]{{1,{len(last) - 1}}}"] if last[1:] else []
    earlier = [
        f"{last[:at]}[A-{chr(ord(letter) - 1)}]{'[A-Z]' * (len(last) - at - 1)}"
        for at, letter in enumerate(last)
        if letter > "A"
    ]
    column = "|".join([*earlier, last, *shorter])
    style = f'(?!(?:{"|".join(time_styles)})")' if time_styles else ""
    value = rf'\1"(?: s="{style}\d++")?+(?: t="\w++")?+>(?:<v>[^<]++</v>|<is><t>[^<]*+</t></is>)</c>'
    empty = r'<c r="[A-Z]++\1"(?: s="\d++")?+ ?/>'
    cells = rf'(?:{empty})*+<c r="({column}){value}(?:<c r="(?:{column}){value}|{empty})*+'
    return re.compile(rf'<row r="(\d{{1,7}})"[^>]*+>{cells}</row>(?=<row r=")'.encode())


class _ExcelSheet:
    """One pass over a worksheet's XML, in which a cell is `<c r="B2"><f>formula</f><v>value</v></c>`."""

    def __init__(self, time_styles: dict[str, float], stale: bool) -> None:
        self._time_styles, self._stale = time_styles, stale
        self._markup, self._parser = Markup(), expat.ParserCreate()
        self._row = self._column = 0
        self._last, self._cell = "", dict[str, str]()
        self._formula: CellRange | None = None
        self._value: list[str] | None = None
        self._zeros: list[CellRange] = []
        self._calculated: set[int] = set()  # the columns in which some formula has a result that is not 0

    def read(self, stream: IO[bytes]) -> Markup:
        self._parser.StartElementHandler = self._start
        size = 1 << 10  # little at first, since no row is plain until the table's width is known
        while piece := stream.read(size):
            self._parser.Parse(self._without_plain_rows(piece) if size == _PIECE else piece)
            settled = self._markup.bottom[0] > self._markup.right[0] + 2
            size = _PIECE if settled else min(2 * size, _PIECE)
        self._parser.Parse(b"", True)
        # XlsxWriter, and so pandas and polars, store 0 for every result and ask Excel to calculate them.
        self._markup.uncalculated += [cells for cells in self._zeros if cells.left not in self._calculated]
        return self._markup

    def _without_plain_rows(self, piece: bytes) -> bytes:
        """Such rows tell only how far down the sheet reaches, so they are spared a call for every tag."""
        if not self._markup.filled or "0" in self._time_styles:
            return piece
        parts = _plain_row(cell_name(1, self._markup.right[1])[:-1], tuple(self._time_styles)).split(piece)
        rest = b"".join(parts[::3])
        if rows := list(map(int, parts[1::3])):
            lowest = rows.index(max(rows))
            self._markup.fill(rows[lowest], _column(parts[3 * lowest + 2].decode()))
            self._markup.filled += sum(piece.count(tag) - rest.count(tag) for tag in (b"<v>", b"<is>")) - 1
        return rest

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if ":" in tag:
            tag = _local(tag)
        if tag == "c":
            self._cell = attributes
            name = attributes.get("r")
            self._row, self._column = _place(name) if name else (self._row, self._column + 1)
        elif tag == "v" or tag == "is":
            self._markup.fill(self._row, self._column)
            if self._formula or self._cell.get("s", "0") in self._time_styles:
                self._value = [] if tag == "v" else ["text"]
                self._parser.CharacterDataHandler = self._value.append
                self._parser.EndElementHandler = self._end
        elif tag == "f" and self._last == "c":
            self._formula = _range(attributes["ref"]) if attributes.get("t") == "array" else self._here()
            self._parser.EndElementHandler = self._end
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "mergeCell":
            self._markup.merged.append(_range(attributes["ref"]))
        self._last = tag

    def _here(self) -> CellRange:
        return CellRange(self._row, self._column, self._row, self._column)

    def _end(self, tag: str) -> None:
        """Called only within the few cells whose values matter here."""
        if _local(tag) != "c":
            return
        value, kind = "".join(self._value or ()).strip(), self._cell.get("t", "n")
        if self._formula and not value and (kind != "str" or self._value is None):  # "" is a result
            self._markup.uncalculated.append(self._formula)
        elif self._formula and self._stale and (value, kind) == ("0", "n"):
            self._zeros.append(self._formula)
        elif self._formula:
            self._calculated.add(self._column)
        most = self._time_styles.get(self._cell.get("s", "0"))
        if most and kind == "n" and value and float(value) <= most:
            self._markup.durations.append((self._here(), round(float(value) * _DAY, 6)))
        self._formula = self._value = None
        self._parser.CharacterDataHandler = self._parser.EndElementHandler = None


class _OpenDocumentSheets:
    """One pass over an OpenDocument file's XML, in which a row or a cell may stand for a run of its like."""

    def __init__(self) -> None:
        self._sheets, self._markup = dict[str, Markup](), Markup()
        self._top = self._bottom = self._right = 0

    def read(self, stream: IO[bytes]) -> dict[str, Markup]:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.ParseFile(stream)
        return self._sheets

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._markup = self._sheets[attributes.get("table:name", "")] = Markup()
            self._bottom = 0
        elif tag == "table:table-row":
            self._top, self._right = self._bottom + 1, 0
            self._bottom += int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            left = self._right + 1
            self._right += int(attributes.get("table:number-columns-repeated", 1))
            self._add(CellRange(self._top, left, self._bottom, self._right), attributes)

    def _add(self, cells: CellRange, attributes: dict[str, str]) -> None:
        if "office:value-type" in attributes:
            self._markup.fill(cells.bottom, cells.right)
        down, across = (int(attributes.get(f"table:number-{way}-spanned", 1)) for way in ("rows", "columns"))
        if down * across > 1:
            self._markup.merged.append(
                cells._replace(bottom=cells.top + down - 1, right=cells.left + across - 1)
            )
        if found := _ISO_DURATION.fullmatch(attributes.get("office:time-value", "")):
            sign, *parts = found.groups("0")
            seconds = sum(float(part) * unit for part, unit in zip(parts, (_DAY, 3600, 60, 1), strict=True))
            self._markup.durations.append((cells, -seconds if sign else seconds))
