"""The blocks that a result is made of. They hold raw values and plain text, never markup."""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, TypeAlias

from betahat.tables import numbers
from betahat.tables.maths import Maths, equality
from betahat.tables.numerals import Numeral, PaddedNumeral, padded_numerals


@dataclass(frozen=True)
class Column:
    name: str
    """Its name in CSV and JSON."""
    values: Collection[Any]
    """Text, whole numbers, floats or None, in a sequence or an array. Or `Numeral`s among text."""
    format: numbers.Format | None = None
    """By default floats get four significant digits, and whole numbers all of theirs."""
    _: KW_ONLY
    label: str | None = None
    """Its heading for a reader, if that is not its name."""
    numeric: bool = False
    """Align it as numbers are aligned, although it holds text."""
    stars: bool = False
    """Mark these p-values with significance stars."""
    shown: bool = True
    """False keeps the column for CSV and JSON alone."""

    def plain(self) -> list[Any]:
        """The values as Python's own types."""
        values = self.values.tolist() if hasattr(self.values, "tolist") else self.values
        return [value.item() if hasattr(value, "item") else value for value in values]


@dataclass
class ShownColumn:
    """A column as a reader sees it."""

    label: str
    texts: list[str]
    numeric: bool
    values: Sequence[Any]
    """What each text stands for."""
    centred: bool = False
    """Whether it has numerals, whose decimal points line up, and between which text is centred."""

    @property
    def side(self) -> str:
        """Its alignment, in the words of CSS and of Excel."""
        return "center" if self.centred else "right" if self.numeric else "left"

    @cached_property
    def numerals(self) -> dict[int, PaddedNumeral]:
        return padded_numerals(self.values)


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    _: KW_ONLY
    name: str | None = None
    """Its key in JSON. CSV holds the first table that has a name."""
    caption: str = ""
    nan: str = "NaN"
    """What a reader sees for NaN. None is always `NA`."""
    gap: int = 1
    """The spaces between columns, in plain text."""
    rules: Collection[int] = ()
    """The rows that have a line above them, in the formats that draw lines."""

    def cells(self) -> list[ShownColumn]:
        shown = []
        for column in self.columns:
            if column.shown:
                shown.append(_cells(column, self.nan))
                if column.stars and (marks := _stars(column)):
                    shown.append(ShownColumn("", marks, False, marks))
        return shown

    def legend(self) -> str:
        return numbers.STARS_LEGEND if any(map(_stars, self.columns)) else ""


@dataclass(frozen=True)
class Heading:
    text: str


class Paragraph:
    """Prose. Each argument starts a new line."""

    def __init__(self, *lines: str) -> None:
        self.lines = lines


@dataclass(frozen=True)
class Preformatted:
    """Code, or other text whose spaces and line breaks matter."""

    text: str


@dataclass(frozen=True)
class Notes:
    """Sentences on what happened to the data. JSON has them too."""

    sentences: Sequence[str]

    @property
    def lines(self) -> list[str]:
        return [f"Note: {sentence}" for sentence in self.sentences]


@dataclass(frozen=True)
class Equations:
    """Each line is formulas that are equal to each other."""

    lines: Sequence[Sequence[Maths]]


Element: TypeAlias = Equations | Table | Heading | Paragraph | Preformatted | Notes


def plain_lines(block: Equations | Heading | Paragraph | Preformatted | Notes) -> Sequence[str]:
    """For the formats that have no markup for these."""
    match block:
        case Heading():
            return [block.text]
        case Preformatted():
            return block.text.split("\n")
        case Equations():
            return [equality(line).text for line in block.lines]
    return block.lines


def _cells(column: Column, nan: str) -> ShownColumn:
    values = column.plain()
    label, kinds = column.name if column.label is None else column.label, set(map(type, values))
    if Numeral in kinds:
        return ShownColumn(
            label, [v.text if isinstance(v, Numeral) else v for v in values], True, values, True
        )
    numeric = kinds & {int, float}
    defined = [value for value in values if type(value) in numeric and value == value]
    whole = not column.format and float not in map(type, defined)
    written = iter(map(str, defined) if whole else (column.format or numbers.significant())(defined))
    texts = [
        (next(written) if v == v else nan) if type(v) in numeric else "NA" if v is None else str(v)
        for v in values
    ]
    return ShownColumn(label, texts, column.numeric or bool(numeric) or column.format is not None, values)


def _stars(column: Column) -> list[str]:
    marks = [numbers.stars(p) for p in column.plain()] if column.stars and column.shown else []
    return marks if any(marks) else []
