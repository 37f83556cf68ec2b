"""What a user can say about a file, where the file itself leaves doubt."""

import codecs
from dataclasses import dataclass

from betahat.errors import BetahatError, check_choice
from betahat.errors import option as option

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan")
DATE_ORDERS = {"ymd": "year-month-day", "dmy": "day-month-year", "mdy": "month-day-year"}


@dataclass(frozen=True)
class Options:
    sheet: str | int | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = MISSING
    encoding: str | None = None
    comment: str | None = None
    totals: str | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.date_order is not None:
            check_choice("date_order", self.date_order, tuple(DATE_ORDERS))
        if self.comment is not None:
            check_choice("comment", self.comment, ("#", "none"))
        if self.totals is not None:
            check_choice("totals", self.totals, ("keep",))
        if self.header is not None and (not isinstance(self.header, int) or self.header < 1):
            raise BetahatError(f"{option('header')} must be a line number, from 1 up, not {self.header!r}.")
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
