"""JSON and JSON Lines: records, or one of the ways in which programs write a table as one value."""

import io
import json
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import IO, Any, Literal, NamedTuple, TypeAlias

import polars as pl

from betahat.data import lazy
from betahat.data.copied_frames import CopiedFrames
from betahat.errors import DataError, LimitError, listing, option
from betahat.io.json_records import records_like
from betahat.io.options import Options
from betahat.io.storage import File
from betahat.io.typed import Columns, TypedFile

LONGEST_VALUE = 32 << 20
"""In characters. A record, or a table that is one JSON object, has to be held whole."""
MOST_KEYS = 20_000

_PIECE = 1 << 21
_SAMPLE, _SHORT = 64, 1 << 16  # records that show the shape of the next, and text too short to be worth it
_SPACE = re.compile(r"[ \t\r\n]*")
_DECIMALS: dict[Literal["us", "ns"], int] = {"us": 6, "ns": 9}
_DATE = r"^\d{4}-\d\d-\d\d$"
_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,%d}0*)?%s$"
_ZONES = {None: ("", ""), "UTC": (r"(Z|[-+]\d\d:?\d\d)", "%#z")}
_TIMES = {pl.Date(): (_DATE, "%F")} | {
    pl.Datetime(unit, zone): (_TIME % (decimals, written), f"%FT%T%.f{form}")
    for zone, (written, form) in _ZONES.items()
    for unit, decimals in _DECIMALS.items()
}
# Some services quote every number. A numeral such as 1.10 may be a code, and not the number 1.1.
_QUOTED = {
    "number": r"^(0|-?[1-9][0-9]{0,14}|-?(0|[1-9][0-9]{0,6})\.[0-9]{0,7}[1-9])$",
    "numeral": r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$",
}
_MARK = "mark"  # text such as "NA", which is missing unless the column is text
_Kind: TypeAlias = Any  # a polars type, or one of these words
_FORMS: dict[_Kind, str] = {kind: form for kind, (form, _) in _TIMES.items()} | _QUOTED
_NESTED = pl.List(pl.String)
_TYPES: dict[type, pl.DataType] = {int: pl.Int64(), float: pl.Float64(), bool: pl.Boolean(), list: _NESTED}


class JsonFile(TypedFile):
    """Any record may bring a new key or another type, so the whole file is read as it is opened."""

    def __init__(self, file: File, options: Options) -> None:
        self.file, self._marks = file, options.missing
        self._kinds: dict[str, set[_Kind]] = {}
        with file.open() as stream:
            text = io.TextIOWrapper(stream, options.encoding or "utf-8")
            try:
                self._copy = CopiedFrames(self._frames(self._records(_Values(file.name, text))))
            except UnicodeError:
                raise DataError(
                    f"{file.name} is JSON, but its text is not valid {text.encoding}. Name its encoding, as "
                    f"in {option('encoding', 'cp1252')} or, for PowerShell's files, "
                    f"{option('encoding', 'utf-16')}."
                ) from None
            except RecursionError:
                raise self._no_table("its values are nested too deeply") from None
        self.names = list(self._kinds)
        if not self.names:
            raise self._no_table("it is empty")

    def columns(self, names: Sequence[str]) -> Columns:
        schema = {name: _common_type(self._kinds[name]) for name in names}
        columns = Columns.copied(self._copy, schema, partial(_finished, self._marks))
        if quoted := [repr(n) for n in names if schema[n].is_numeric() and self._kinds[n] & _QUOTED.keys()]:
            columns.notes = [f"The numbers in quotes in {listing(quoted)} were read as numbers."]
        return columns

    def keeping_text(self, codes: Collection[str], text: Collection[str]) -> TypedFile:
        kept = [name for name in codes if "numeral" in self._kinds.get(name, ())]
        kept += [name for name in text if self._kinds.get(name, set()) & {*_QUOTED, *_TIMES}]
        file = copy(self)
        file._kinds = self._kinds | {name: {pl.String()} for name in kept}
        return file

    def _records(self, values: "_Values") -> Iterator[Any]:
        rows = iter(values)
        first: Any = next(rows, {})
        if isinstance(first, dict) and not values.in_array and values.ended():
            rows = iter(self._rows(first))
            first = next(rows, {})
        if not isinstance(first, list):
            yield first
            yield from rows
        elif all(isinstance(name, str) for name in first) and len(set(first)) == len(first):
            yield from self._named(first, rows)
        else:
            raise self._no_table("its first row is not the columns' names")

    def _rows(self, table: dict[str, Any]) -> Iterable[Any]:
        """Of a file that is one object."""
        values = list(table.values())
        if isinstance(table.get("columns"), list) and isinstance(table.get("data"), list):
            return self._named(list(map(str, table["columns"])), table["data"])  # pandas' "split"
        if lists := [key for key, v in table.items() if v and isinstance(v, list) and isinstance(v[0], dict)]:
            if len(lists) > 1:
                raise self._no_table(f"it has several lists of records, {listing(list(map(repr, lists)))}")
            if isinstance(schema := table.get("schema"), dict):  # pandas' "table"
                self.index = schema.get("primaryKey") or ()
            return table[lists[0]]  # type: ignore[no-any-return]
        if values and all(isinstance(v, list) for v in values):
            if len(set(map(len, values))) > 1:
                raise self._no_table("its lists differ in length")
            return self._named(list(table), map(list, zip(*values, strict=True)))
        if values and all(isinstance(v, dict) for v in values):
            if all(key.isdecimal() for key in table):  # pandas' "index"
                return values
            labels = dict.fromkeys(label for column in values for label in column)  # and its "columns"
            if len(labels) * len(values) > 4 * sum(map(len, values)):
                raise self._no_table("its objects do not share their keys")
            return ({name: column.get(label) for name, column in table.items()} for label in labels)
        if len(inner := [v for v in values if isinstance(v, dict)]) == 1 and any(
            isinstance(v, list) for v in inner[0].values()
        ):
            return self._rows(inner[0])
        return [table]

    def _named(self, names: list[str], rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
        for number, row in enumerate(rows, 1):
            if not isinstance(row, list) or len(row) != len(names):
                raise self._no_table(f"row {number:,} does not have one value for each of {len(names)} names")
            yield dict(zip(names, row, strict=True))

    def _frames(self, records: Iterator[Any]) -> Iterator[pl.DataFrame]:
        batch, keys, number = list[dict[str, Any]](), dict[str, Any](), 0
        for record in records:
            if type(record) is dict:
                batch.append(dict(_flattened(record)) if dict in map(type, record.values()) else record)
                keys |= batch[-1]
                number += 1
                if (len(keys) + 4) * len(batch) < lazy.BATCH_CELLS // 2:
                    continue
            elif not isinstance(record, pl.DataFrame):
                raise self._no_table(f"record {number + 1:,} is not an object")
            if batch:
                yield self._frame(_columns(batch, keys), len(batch))
                batch, keys = [], {}
            if isinstance(record, pl.DataFrame):
                yield self._frame(map(_parsed, record), record.height)
                number += record.height
        if batch:
            yield self._frame(_columns(batch, keys), len(batch))

    def _frame(self, copies: Iterable["_Copied"], size: int) -> pl.DataFrame:
        """Its first column, which has no name, only holds the number of rows."""
        columns = [pl.Series("", dtype=pl.Boolean).clear(size)]
        for column, kinds, words in copies:
            found = self._kinds.setdefault(column.name, set())
            found |= kinds
            if words is not None:
                found.add(_kind_of_words(words.alias(""), self._marks))
            columns.append(column)
            if len(self._kinds) > MOST_KEYS:
                raise LimitError(f"{self.file.name} has over {MOST_KEYS:,} keys, which is the limit.")
        return pl.DataFrame(columns)

    def _no_table(self, reason: str) -> DataError:
        return DataError(
            f"{self.file.name} is JSON, but not a table: {reason}. Write it as a list of records, as in "
            '[{"x": 1, "y": 2}, ...].'
        )


class _Values:
    """The items of a file that is one array, or else the values that follow one another in it."""

    def __init__(self, name: str, stream: IO[str]) -> None:
        self._name, self._stream = name, stream
        self._text, self._at, self._lines = stream.read(_PIECE).removeprefix("\ufeff"), 0, 0
        self._taken = 0  # characters before the text
        self.in_array = self._next() == "["

    def __iter__(self) -> Iterator[Any]:
        """A run of records that are alike comes as one frame."""
        recent, wait = deque[Any](maxlen=_SAMPLE), _SAMPLE
        due = wait
        for count, value in enumerate(self._items(), 1):
            yield value
            recent.append(value)
            if count == due:
                start = self._taken + self._at
                yield from self._runs(recent)
                wait = _SAMPLE if self._taken + self._at - start > _SHORT else 2 * wait
                due += wait

    def _runs(self, sample: Sequence[Any]) -> Iterator[pl.DataFrame]:
        while True:
            if len(self._text) - self._at < _SHORT:
                self._extend()
            text = self._text[self._at : self._at + _PIECE]
            if len(text) < _SHORT or not (found := records_like(sample, text, self.in_array)):
                return
            self._at += found[1]
            yield found[0]

    def _items(self) -> Iterator[Any]:
        if self.in_array:
            self._at += 1
            mark = "," if self._next() != "]" else self._take()
            while mark == ",":
                yield self._value()
                mark = self._take()
            if mark != "]" or not self.ended():
                raise self._invalid("The array does not end where it should", self._at)
        while not self.ended():
            yield self._value()

    def ended(self) -> bool:
        return not self._next()

    def _next(self) -> str:
        """The next character that is no space."""
        while (at := _SPACE.match(self._text, self._at).end()) == len(self._text):  # type: ignore[union-attr]
            self._at = at
            if not self._extend():
                return ""
        self._at = at
        return self._text[at]

    def _take(self) -> str:
        mark = self._next()
        self._at += len(mark)
        return mark

    def _value(self, decode: Any = json.JSONDecoder().raw_decode) -> Any:  # noqa: B008
        self._next()
        while True:
            try:
                value, self._at = decode(self._text, self._at)
                return value
            except ValueError as error:
                place = getattr(error, "pos", self._at)
                # No token spans lines, so a fault that a line break follows is not for want of more text.
                if self._text.find("\n", place) >= 0 or not self._extend():
                    raise self._invalid(getattr(error, "msg", "A number is too long"), place) from None

    def _extend(self) -> bool:
        held = len(self._text) - self._at
        if held > LONGEST_VALUE:
            raise LimitError(
                f"{self._name} has a JSON value of over {LONGEST_VALUE >> 20} MB, which is the limit. Write "
                "the table as JSON Lines, or as one array of records, which may be of any length."
            )
        if more := self._stream.read(min(max(_PIECE, 3 * held), LONGEST_VALUE + 1 - held)):
            self._lines += self._text.count("\n", 0, self._at)
            self._taken += self._at
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _invalid(self, problem: str, place: int) -> DataError:
        line = self._lines + self._text.count("\n", 0, place) + 1
        return DataError(f"Line {line:,} of {self._name} is not valid JSON ({problem}). Correct it.")


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class _Copied(NamedTuple):
    column: pl.Series
    kinds: set[_Kind]
    """Those of its values that are not text."""
    words: pl.Series | None
    """The others, if there are any."""


def _columns(records: list[dict[str, Any]], keys: Collection[str]) -> Iterator[_Copied]:
    return (_column(key, [record.get(key) for record in records]) for key in filter(None, keys))


def _column(name: str, values: list[Any]) -> _Copied:
    types = set(map(type, values)) - {type(None)}
    kinds: set[_Kind] = {_TYPES[each] for each in types - {str}}
    if int in types and any(type(v) is int and abs(v) >= 1 << 63 for v in values):
        kinds = kinds - {pl.Int64()} | {pl.Float64()}
    elif types <= {int, float} or types in ({bool}, {str}):
        return _parsed(pl.Series(name, values, pl.String() if str in types else _common_type(kinds)))
    words = pl.Series([v for v in values if type(v) is str], dtype=pl.String) if str in types else None
    texts = [v if v is None or type(v) is str else _written(v) for v in values]
    fractions = pl.Series([v if type(v) is float else None for v in values], dtype=pl.Float64)
    return _Copied(_spelt(fractions).fill_null(pl.Series(texts, dtype=pl.String)).alias(name), kinds, words)


def _spelt(numbers: pl.Series) -> pl.Series:
    """Among text, a number has one spelling, whatever else its batch holds."""
    return numbers.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def _parsed(column: pl.Series) -> _Copied:
    """Of values that all have one type."""
    if column.null_count() == len(column):
        return _Copied(column, set(), None)
    return (
        _Copied(column, set(), column) if column.dtype == pl.String else _Copied(column, {column.dtype}, None)
    )


def _kind_of_words(words: pl.Series, marks: Collection[str]) -> _Kind:
    if (first := words[0]) and first not in marks and first[0] not in "-0123456789":
        return pl.String()
    words = words.filter(~words.is_in(marks))
    forms = (kind for kind, form in _FORMS.items() if words.str.contains(form).all())
    kind: _Kind = next(forms, pl.String()) if len(words) else _MARK
    return pl.String() if kind in _TIMES and _times(words, kind).has_nulls() else kind


def _written(value: Any) -> str | None:
    return None if value != value else json.dumps(value, ensure_ascii=False)


def _common_type(kinds: Collection[_Kind]) -> pl.DataType:
    found: set[pl.DataType] = {pl.Float64() if kind in _QUOTED else kind for kind in set(kinds) - {_MARK}}
    if len(found) <= 1:
        return found.pop() if found else pl.Null()
    if _NESTED in found:
        return _NESTED
    for zone in _ZONES:
        if found == {pl.Datetime(unit, zone) for unit in _DECIMALS}:
            return pl.Datetime("ns", zone)
    return pl.Float64() if all(kind.is_numeric() for kind in found) else pl.String()


def _times(texts: pl.Series, kind: Any) -> pl.Series:
    """strptime makes 1816 of the year 9999 in nanoseconds. Such times stay coarser, so their cast fails."""
    parse = partial(texts.str.replace(" ", "T").str.strptime, format=_TIMES[kind][1], strict=False)
    times = parse(kind)
    if isinstance(kind, pl.Datetime) and kind.time_unit == "ns":
        coarse = parse(pl.Datetime("us", kind.time_zone))
        return times if times.dt.year().equals(coarse.dt.year()) else coarse
    return times


def _finished(marks: Sequence[str], schema: Mapping[str, pl.DataType], frame: pl.DataFrame) -> pl.DataFrame:
    columns = []
    for name, kind in schema.items():
        column = frame.get_column(name, default=None)
        column = None if column is None else column.alias("")  # polars takes some names for patterns
        if column is None or kind == pl.Null:
            column = pl.Series("", dtype=kind).clear(frame.height)
        elif kind == _NESTED:
            column = column.cast(pl.String).reshape((-1, 1)).arr.to_list()
        elif column.dtype == pl.Float64 and kind == pl.String:
            column = _spelt(column)
        elif column.dtype == pl.String and kind != pl.String:
            column = column.replace(list(marks), [None] * len(marks))
            column = (
                _times(column, kind) if kind in _TIMES else column == "true" if kind == pl.Boolean else column
            )
        columns.append(column.cast(kind).alias(name))
    return pl.DataFrame(columns)
