"""One chunk of one column: read in every way that it might be meant, and then in the way decided."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from unicodedata import normalize

import numpy as np
import polars as pl

from betahat.arrays import Floats, Mask
from betahat.data.columns import LOGICAL as TRUTHS
from betahat.data.columns import Column, Factor
from betahat.data.convert import from_polars, label_of
from betahat.io.attempt import Attempt
from betahat.io.conventions import Conventions
from betahat.io.dates import TIME, read_dates
from betahat.io.evidence import (
    DATES_DIFFER,
    LETTER,
    LOGICAL,
    NUMBERS_DIFFER,
    TEXT,
    TOO_LONG,
    UNDECODED,
    Cell,
    Evidence,
    Tally,
)
from betahat.io.numbers import BARE, COMMA, read_numbers
from betahat.io.options import DATE_ORDERS, MISSING
from betahat.io.type_inference import Verdict

EXACT = 2.0**53
"""From here up, a float64 cannot tell every whole number from the next."""

_DIGIT = re.compile(r"\d")


class Cells:
    """`series` is text, or Float64 where the file's reader found nothing but plain numbers."""

    def __init__(self, series: pl.Series, conventions: Conventions, chunk: int) -> None:
        self._series, self._conventions, self._chunk = series, conventions, chunk
        self._attempts: dict[str, Attempt] = {}
        self._plain, marks = _plain_numbers(series, conventions)
        self.evidence = self._examine() if self._plain is None else self._count(self._plain, marks)

    def column(self, verdict: Verdict) -> Column:
        if verdict.kind == TEXT:
            return Factor(self._text.codes, self._text.labels, doubt=verdict.refusal)
        if verdict.kind == LOGICAL:
            return Factor(
                self._text.recode(label[0] in "Tt" for label in self._text.labels), TRUTHS, "logical"
            )
        dated = verdict.kind in DATE_ORDERS
        if self._plain is not None and not dated:
            values = self._plain
        else:
            absent = np.datetime64("NaT", "us") if dated else np.nan
            attempt = self._attempts.get(verdict.kind)
            read = attempt.values if attempt else np.full(len(self._text.labels), absent)
            values = np.append(read, absent).take(self._text.codes)
        if dated:
            return values if TIME in verdict.traits else values.astype("datetime64[D]")
        codes = _numeric_codes(self._conventions.options.missing)
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    @cached_property
    def _text(self) -> Factor:
        raw = from_polars(self._series.cast(pl.String))
        assert isinstance(raw, Factor)
        missing, index = set(self._conventions.options.missing), dict[str, int]()
        cleaned = (normalize("NFC", label.strip().strip("\0")) for label in raw.labels)
        table = [-1 if label in missing else index.setdefault(label, len(index)) for label in cleaned]
        return Factor(raw.recode(table), list(index))

    def _count(self, values: Floats, marks: str) -> Evidence:
        count = len(values) - self._series.null_count()
        row = 0 if count and not np.isnan(values[0]) else int(np.isnan(values).argmin()) if count else None
        if row is None or np.isnan(values[row]):
            return Evidence(None, {})
        first = Cell(self._chunk, row, label_of(self._series[row]))
        tallies = {mark: Tally(count, 0, None, {BARE: first}) for mark in marks}
        if marks == ",":
            tallies[","] = Tally(count, 0, None, {BARE: first, COMMA: first})
        return Evidence(first, {TEXT: Tally(count), **tallies})

    def _examine(self) -> Evidence:
        labels, options = self._text.labels, self._conventions.options
        everything, joined = np.ones(len(labels), bool), "\n".join(labels)
        traits = {UNDECODED: np.array(["\ufffd" in label for label in labels])} if "\ufffd" in joined else {}
        tallies = {}
        if _DIGIT.search(joined):
            series = pl.Series(labels, dtype=pl.String)
            self._attempts = read_numbers(series, options.decimal or ".,") | read_dates(
                series, options.date_order
            )
            traits |= _doubts(self._attempts, series)
            tallies = {kind: self._tally(~np.isnan(a.values), a.traits) for kind, a in self._attempts.items()}
        elif all(label.upper() in TRUTHS or label in ("T", "F") for label in labels):
            seen = {truth: np.array([label[0].upper() == truth[0] for label in labels]) for truth in TRUTHS}
            seen[LETTER] = np.array([len(label) == 1 for label in labels])
            tallies[LOGICAL] = self._tally(everything, seen)
        return Evidence(self._first(everything), {TEXT: self._tally(everything, traits), **tallies})

    def _tally(self, read: Mask, traits: Mapping[str, Mask]) -> Tally:
        firsts = {name: cell for name, has in traits.items() if (cell := self._first(has))}
        return Tally(int(self._rows(read).sum()), int(read.sum()), self._first(~read), firsts)

    def _first(self, labels: Mask) -> Cell | None:
        if not labels.any():
            return None
        row = int(self._rows(labels).argmax())
        return Cell(self._chunk, row, self._text.labels[self._text.codes[row]])

    def _rows(self, labels: Mask) -> Mask:
        return np.append(labels, False).take(self._text.codes)


def _plain_numbers(series: pl.Series, conventions: Conventions) -> tuple[Floats | None, str]:
    """The cells as numbers, if all are written as a program writes them; and the marks that allow it."""
    mark, missing = conventions.plain, conventions.options.missing
    if series.dtype == pl.Float64:
        return series.to_numpy(), mark or "."
    first = series[0] if len(series) else None
    if first and first[0].isalpha() and first not in missing and not first.lower().startswith("inf"):
        return None, ""
    text = series.str.strip_chars()
    written = "".join(m for m in ".," if text.str.contains(m, literal=True).any())
    if written not in ("", mark):
        return None, ""
    numbers = (text.str.replace(",", ".", literal=True) if written == "," else text).cast(
        pl.Float64, strict=False
    )
    if not text.filter(numbers.is_null()).drop_nulls().is_in(missing).all():
        return None, ""
    if (numbers.is_finite() & (numbers >= EXACT)).any():
        return None, ""
    return numbers.to_numpy(), written or conventions.options.decimal or ".,"


def _doubts(attempts: Mapping[str, Attempt], labels: pl.Series) -> dict[str, Mask]:
    """The labels that two readings take differently, and the long whole numbers that would become one."""
    doubts = {}
    for name, one, other in ((NUMBERS_DIFFER, ".", ","), (DATES_DIFFER, "dmy", "mdy")):
        if one in attempts and other in attempts:
            doubts[name] = attempts[one].values != attempts[other].values
    numbers = attempts.get(".") or attempts.get(",")
    if numbers and (long := labels.str.contains("^[1-9][0-9]{15,}$")).any():
        doubts[TOO_LONG] = (long & pl.Series(numbers.values).is_duplicated()).to_numpy()
    return doubts


@lru_cache(maxsize=16)
def _numeric_codes(missing: tuple[str, ...]) -> list[float]:
    """A code such as -999 is missing however it is written."""
    return [float(mark) for mark in missing[len(MISSING) :] if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", mark)]


def as_numbers(series: pl.Series, conventions: Conventions, mark: str) -> Floats:
    """Cells as numbers with this decimal mark; NaN where a cell is no number."""
    return np.asarray(Cells(series, conventions, 0).column(Verdict(mark)), float)
