"""One chunk of one column: parsed in every format that it might be in, and then read as its type."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias
from unicodedata import normalize

import numpy as np
import polars as pl

from betahat.arrays import Floats, Mask
from betahat.data.columns import LOGICAL as TRUTHS
from betahat.data.columns import Column, Factor
from betahat.data.convert import from_polars, label_of
from betahat.io.codes import find_codes, has_leading_zeros
from betahat.io.conventions import Conventions, shows_mark
from betahat.io.dates import NANOSECONDS, TIME, read_dates
from betahat.io.numbers import BARE, COMMA, MINUS_BEFORE, NO_GRADE, TOP_GRADE, read_numbers
from betahat.io.parsed import Parsed
from betahat.io.profile import (
    DATES_DIFFER,
    LETTER,
    LOGICAL,
    NUMBERS_DIFFER,
    TEXT,
    TOO_LONG,
    UNDECODED,
    Cell,
    Matches,
    Profile,
)
from betahat.io.type_inference import DATE, NUMBER, ColumnType

EXACT = 2.0**53
"""From here up, a float64 cannot tell every whole number from the next."""

ReadAs: TypeAlias = Literal["any", "codes", "text"]
"""See `Source.keeping_text`."""

_DIGIT = re.compile(r"\d")


class ColumnCells:
    """`series` is text, or Float64 where the file's reader found nothing but plain numbers."""

    def __init__(
        self, series: pl.Series, conventions: Conventions, chunk: int, read_as: ReadAs = "any"
    ) -> None:
        self._series, self._conventions, self._chunk = series, conventions, chunk
        self._parsed: dict[str, Parsed] = {}
        self.plain: Floats | None = None
        """The cells as numbers, if all are written as a program writes them."""
        keeps_text, decimals = read_as == "text", frozenset[str]()
        whole = None if keeps_text else _whole_numbers(series)
        if read_as == "codes" and (whole is None or has_leading_zeros(series, whole)):
            keeps_text, decimals = find_codes(series, conventions.options.missing)
        if keeps_text:
            self.profile = Profile(None, {}, keeps_text=True)
            return
        marks = conventions.options.decimal or ".,"
        self.plain, marks = _plain_numbers(series, conventions) if whole is None else (whole, marks)
        profile = self._examine() if self.plain is None else self._count(self.plain, marks)
        self.profile = replace(profile, decimals=decimals) if decimals else profile

    def column(self, column_type: ColumnType, file: int) -> Column:
        if column_type.kind == TEXT:
            levels = self._conventions.options.as_level
            text = (
                self._factor(set(self._conventions.options.missing) - set(levels)) if levels else self._text
            )
            return Factor(text.codes, text.labels, doubt=column_type.refusal)
        if column_type.kind == LOGICAL:
            return Factor(
                self._text.recode(label[0] in "Tt" for label in self._text.labels), TRUTHS, "logical"
            )
        dated = column_type.kind == DATE
        if self.plain is not None and not dated:
            values = self.plain
        else:
            absent = (
                np.datetime64("NaT", "ns" if NANOSECONDS in column_type.traits else "us") if dated else np.nan
            )
            parsed = self._parsed.get(column_type.format_in(file))
            read = parsed.values if parsed else np.full(len(self._text.labels), absent)
            if parsed and NANOSECONDS in column_type.traits:
                read = read + parsed.nanoseconds
            values = np.append(read, absent).take(self._text.codes)
        if dated:
            return values if TIME in column_type.traits else values.astype("datetime64[D]")
        codes = _numeric_codes(self._conventions.options.marks)
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    @cached_property
    def _text(self) -> Factor:
        return self._factor(set(self._conventions.options.missing))

    def _factor(self, missing: set[str]) -> Factor:
        raw = from_polars(self._series.cast(pl.String))
        assert isinstance(raw, Factor)
        index: dict[str, int] = {}
        cleaned = (normalize("NFC", label.strip().strip("\0")) for label in raw.labels)
        table = [-1 if label in missing else index.setdefault(label, len(index)) for label in cleaned]
        return Factor(raw.recode(table), list(index))

    def _count(self, values: Floats, marks: str) -> Profile:
        count = len(values) - self._series.null_count()
        row = 0 if count and not np.isnan(values[0]) else int(np.isnan(values).argmin()) if count else None
        if row is None or np.isnan(values[row]):
            return Profile(None, {})
        first = Cell(self._chunk, row, label_of(self._series[row]))
        traits = {BARE: first, COMMA: first} if marks == "," else {BARE: first}
        if self._series.dtype == pl.String:  # the reader is asked for Float64 only where these cannot matter
            if (negative := values < 0).any():
                row = int(negative.argmax())
                traits[MINUS_BEFORE] = Cell(self._chunk, row, self._series[row])
            elif (values > TOP_GRADE).any() or (values > np.floor(values)).any():
                traits[NO_GRADE] = first
        return Profile(first, {TEXT: Matches(count), **dict.fromkeys(marks, Matches(count, 0, None, traits))})

    def _examine(self) -> Profile:
        labels, options = self._text.labels, self._conventions.options
        everything, joined = np.ones(len(labels), bool), "\n".join(labels)
        traits = {UNDECODED: np.array(["\ufffd" in label for label in labels])} if "\ufffd" in joined else {}
        formats = {}
        if _DIGIT.search(joined):
            series = pl.Series(labels, dtype=pl.String)
            self._parsed = read_numbers(series, options.decimal or ".,") | read_dates(
                series, options.date_order
            )
            traits |= _ambiguities(self._parsed, series)
            formats = {form: self._matches(~np.isnan(p.values), p.traits) for form, p in self._parsed.items()}
        elif all(label.upper() in TRUTHS or label in ("T", "F") for label in labels):
            seen = {truth: np.array([label[0].upper() == truth[0] for label in labels]) for truth in TRUTHS}
            seen[LETTER] = np.array([len(label) == 1 for label in labels])
            formats[LOGICAL] = self._matches(everything, seen)
        return Profile(self._first(everything), {TEXT: self._matches(everything, traits), **formats})

    def _matches(self, read: Mask, traits: Mapping[str, Mask]) -> Matches:
        firsts = {name: cell for name, has in traits.items() if (cell := self._first(has))}
        return Matches(int(self._rows(read).sum()), int(read.sum()), self._first(~read), firsts)

    def _first(self, labels: Mask) -> Cell | None:
        if not labels.any():
            return None
        row = int(self._rows(labels).argmax())
        return Cell(self._chunk, row, self._text.labels[self._text.codes[row]])

    def _rows(self, labels: Mask) -> Mask:
        return np.append(labels, False).take(self._text.codes)


def as_plain(cells: pl.Series, conventions: Conventions) -> pl.Series:
    """As Float64, if every cell is missing or a number with a decimal point that needs no proof."""
    numbers = _floats(cells, conventions.options.missing) if conventions.plain == "." else None
    return cells if numbers is None else numbers


def _floats(cells: pl.Series, missing: tuple[str, ...]) -> pl.Series | None:
    """None unless every cell is missing, or a number that can be told from the next whole one."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count() and not cells.filter(numbers.is_null()).is_in(missing).all():
        return None
    values = numbers.to_numpy()
    return None if np.isfinite(values[values >= EXACT]).any() else numbers


def _whole_numbers(series: pl.Series) -> Floats | None:
    """The cells as numbers, if all are whole and of up to 15 digits. That is far quicker to find out."""
    if series.dtype != pl.String or (len(series) and not (series[0] or "0").lstrip("-").isdigit()):
        return None
    whole = series.cast(pl.Int64, strict=False)
    if whole.null_count() > series.null_count():
        return None
    values = np.asarray(whole.to_numpy(), np.float64)
    return values if np.fmax.reduce(np.abs(values), initial=0.0) < 1e15 else None


def _plain_numbers(series: pl.Series, conventions: Conventions) -> tuple[Floats | None, str]:
    """The cells as numbers, if all are written as a program writes them; and the marks that allow it."""
    mark, missing = conventions.plain, conventions.options.missing
    if series.dtype == pl.Float64:
        return series.to_numpy(), mark or ".,"
    first = series[0] if len(series) else None
    if first and first[0].isalpha() and first not in missing and not first.lower().startswith("inf"):
        return None, ""
    text = series.str.strip_chars()
    written = "".join(m for m in ".," if text.str.contains(m, literal=True).any())
    if written not in ("", mark) and (
        len(written) > 1 or conventions.options.decimal or not shows_mark(text, written)
    ):
        return None, ""
    numbers = _floats(text.str.replace(",", ".", literal=True) if written == "," else text, missing)
    if numbers is None:
        return None, ""
    return numbers.to_numpy(), written or conventions.options.decimal or ".,"


def _ambiguities(parsed: Mapping[str, Parsed], labels: pl.Series) -> dict[str, Mask]:
    """The labels that two formats take differently, and the long whole numbers that would become one."""
    found = {}
    for name, one, other in ((NUMBERS_DIFFER, ".", ","), (DATES_DIFFER, "dmy", "mdy")):
        if one in parsed and other in parsed:
            found[name] = parsed[one].values != parsed[other].values
    numbers = parsed.get(".") or parsed.get(",")
    if numbers and (long := labels.str.contains("^[1-9][0-9]{15,}$")).any():
        found[TOO_LONG] = (long & pl.Series(numbers.values).is_duplicated()).to_numpy()
    return found


@lru_cache(maxsize=16)
def _numeric_codes(marks: tuple[str, ...]) -> list[float]:
    """A code such as -999 is missing however it is written."""
    return [float(mark) for mark in marks if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", mark)]


def as_numbers(series: pl.Series, conventions: Conventions, mark: str) -> Floats:
    """Cells as numbers with this decimal mark; NaN where a cell is no number."""
    return np.asarray(ColumnCells(series, conventions, 0).column(ColumnType(NUMBER, (mark,)), 0), float)
