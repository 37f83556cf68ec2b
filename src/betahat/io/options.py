"""What a user can say about a file, where the file itself leaves doubt."""

import codecs
import re
from dataclasses import dataclass

from betahat.errors import BetahatError, check_choice, command_flags, option

_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
_TRANSLATED_ERRORS = (
    "#NV",
    "#WERT!",
    "#ZAHL!",
    "#BEZUG!",
    "#VALEUR!",
    "#NOMBRE!",
    "#¡DIV/0!",
    "#¡VALOR!",
    "#N/D",
)
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", *_ERRORS, *_TRANSLATED_ERRORS)
DATE_ORDERS = {"ymd": "year-month-day", "dmy": "day-month-year", "mdy": "month-day-year"}


@dataclass(frozen=True)
class Options:
    sheet: str | int | None = None
    header: int | None = None
    """A line; False if there is none."""
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = MISSING
    encoding: str | None = None
    comment: str | None = None
    totals: str | None = None
    names: tuple[str, ...] | None = None
    skip: tuple[int, ...] | None = None
    as_level: tuple[str, ...] | None = None
    labels: bool | None = None

    @property
    def comment_mark(self) -> str:
        """What a comment would start with; empty if no row is one."""
        return "" if self.comment == "none" else self.comment or "#"

    @property
    def marks(self) -> tuple[str, ...]:
        """The marks of a missing value that the user gave."""
        return self.missing[len(MISSING) :]

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.date_order is not None:
            check_choice("date_order", self.date_order, tuple(DATE_ORDERS))
        if self.comment is not None and not (
            isinstance(self.comment, str) and re.fullmatch(r'[^\s"](?:.*\S)?', self.comment)
        ):
            raise BetahatError(
                f"{option('comment')} must be what comments start with, such as '#', or 'none', "
                f"not {self.comment!r}."
            )
        if self.totals is not None:
            check_choice("totals", self.totals, ("keep",))
        if self.header is not None and self.header is not False and not _is_line(self.header):
            raise BetahatError(
                f"{option('header')} must be a line number, from 1 up, not {self.header!r}. "
                f"For a file that has none, give {option('header', False)}."
            )
        if wrong := [line for line in self.skip or () if not _is_line(line) or line == self.header]:
            raise BetahatError(
                f"{option('skip')} must list lines, from 1 up, other than the header's; not {wrong[0]!r}."
            )
        if self.names is not None and not (self.names and all(isinstance(n, str) for n in self.names)):
            raise BetahatError(f"{names_option()} must be a name for each column, not {list(self.names)!r}.")
        for mark in self.as_level or ():
            if mark not in MISSING[1:]:
                raise BetahatError(
                    f"{option('as_level')} takes a mark that would be missing, such as 'NA', not {mark!r}."
                )
        if self.separator is not None and self.separator not in tuple("\t !#$%&*,/:;@\\^|~\x01\x1f"):
            raise BetahatError(
                f"{option('separator')} must be one punctuation mark or 'tab', not {self.separator!r}."
            )
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                "a".encode(self.encoding, "replace")
            except (LookupError, TypeError, ValueError):
                raise BetahatError(
                    f"{option('encoding')} must name an encoding, such as 'cp1252', not {self.encoding!r}."
                ) from None


def _is_line(number: object) -> bool:
    return isinstance(number, int) and not isinstance(number, bool) and number >= 1


def names_option() -> str:
    """A command may have other names than those of the columns."""
    return (command_flags() or {}).get("column_names", "names=")


def on_read() -> str:
    """To follow advice on options. In Python they are not those of the function that was called."""
    return "" if command_flags() is not None else " Such options go in bh.read(path, ...), as the data."
