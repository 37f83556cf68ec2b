"""The files of Stata, SPSS and SAS, through pyreadstat."""

import re
import sys
from collections.abc import Iterator, Sequence
from copy import copy
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from betahat.data import lazy
from betahat.data.copied_frames import CopiedFrames
from betahat.errors import DataError, option
from betahat.io import storage
from betahat.io.isolated import isolated
from betahat.io.isolated_script import try_spss
from betahat.io.signatures import SAS, SAS_TRANSPORT, SPSS, SPSS_PORTABLE, STATA
from betahat.io.storage import File
from betahat.io.typed import Columns, TypedFile
from betahat.io.value_labels import Labels

_DAY = 86_400


class _Calendar(NamedTuple):
    """A program holds a date as a number, which only its display format tells from others.

    pyreadstat converts a few of those formats, and would leave `%tdDD/NN/CCYY` a number from another origin.
    """

    origin: datetime
    dates: str
    date_unit: float
    """In seconds."""
    times: str
    time_unit: float


_STATA = _Calendar(datetime(1960, 1, 1), r"%-?t?d.*", _DAY, r"%-?t[cC].*", 0.001)
_SPSS = _Calendar(
    datetime(1582, 10, 14), r"([AEJS]?DATE|QYR|MOYR|WKYR)[\d.]*", 1, r"(DATETIME|YMDHMS)[\d.]*", 1
)
_SAS = _Calendar(
    datetime(1960, 1, 1),
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|JULIAN|NLDATE\w*"
    r"|EURDF(DD|DE|MY|WDX|WKX)|(IS|E|B)8601DA)[\d.]*",
    _DAY,
    r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*|EURDFDT|(IS|E|B)8601D[NTXZ])[\d.]*",
    1,
)
_PROGRAMS = {
    STATA: ("read_dta", _STATA),
    SPSS: ("read_sav", _SPSS),
    SPSS_PORTABLE: ("read_por", _SPSS),
    SAS: ("read_sas7bdat", _SAS),
    SAS_TRANSPORT: ("read_xport", _SAS),
}
_TYPES: dict[str, pl.DataType] = {"string": pl.String(), "float": pl.Float32(), "double": pl.Float64()}


def readstat_files(files: Sequence[File], encoding: str | None) -> list[TypedFile]:
    """An SPSS file's list of variables, if it is damaged, can crash pyreadstat."""
    if jobs := [(file, (encoding,)) for file in files if file.format == SPSS]:
        isolated(try_spss, jobs)
    return [ReadStatFile(file, encoding) for file in files]


class ReadStatFile(TypedFile):
    _most = sys.maxsize  # rows

    def __init__(self, file: File, encoding: str | None) -> None:
        self.file, self._encoding = file, encoding
        self._about = self._read(metadataonly=True)[1]
        self.names, self._count = self._about.column_names, self._about.number_rows
        if not self.names or None in self.names:
            raise DataError(f"{file.name} is {file.format}, but has no named columns.")

    def beginning(self) -> TypedFile:
        if self.file.size <= storage.HELD_BYTES:
            return self
        first = copy(self)
        first._most = lazy.batch_rows(len(self.names))
        first._count = self._count and min(self._count, first._most)
        return first

    def columns(self, names: Sequence[str]) -> Columns:
        self.file.check_unchanged()
        with lazy.reading(self.file.name):
            schema = dict(self._frame({name: [] for name in names}).schema)
            copied = CopiedFrames(self._frames(names))
        self.file.check_unchanged()
        if (declared := self._count) not in (None, copied.count):
            raise DataError(
                f"{self.file.name} has {copied.count:,} of its {declared:,} rows. Get a whole copy."
            )
        columns = Columns.copied(copied, schema)
        columns.labels = {name: found for name in names if (found := self._labels(name, schema[name]))}
        return columns

    def _frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Each value is a Python object at first. Only a Stata file is sure to skip to a row at no cost."""
        width = sum(1 + self._about.variable_storage_width[name] // 32 for name in names)
        size = max(1, lazy.BATCH_CELLS * (1 if self.file.format == STATA else 4) // width)
        start = 0
        while True:
            limit = min(size, self._most - start)
            frame = self._frame(self._read(usecols=list(names), row_offset=start, row_limit=limit)[0])
            yield from frame.iter_slices(lazy.batch_rows(len(names))) if frame.height or start else [frame]
            start += limit
            if frame.height < limit or start in (self._count, self._most):
                return

    def _frame(self, values: dict[str, list[Any]]) -> pl.DataFrame:
        return pl.DataFrame([self._column(name, values.pop(name)) for name in list(values)])

    def _column(self, name: str, values: list[Any]) -> pl.Series:
        column = pl.Series(name, values, _TYPES.get(self._about.readstat_variable_types[name], pl.Int32()))
        if column.dtype == pl.String:
            return column.replace("", None)  # which is how these programs write missing text
        calendar, shown = _PROGRAMS[self.file.format][1], self._about.original_variable_types[name] or ""
        is_date = re.fullmatch(calendar.dates, shown, re.IGNORECASE)
        if not is_date and not re.fullmatch(calendar.times, shown, re.IGNORECASE):
            return column
        offset = (calendar.origin - datetime(1970, 1, 1)).total_seconds()
        unit = calendar.date_unit if is_date else calendar.time_unit
        since = column.cast(pl.Float64) + round(offset / unit)
        if is_date:
            return (since // (_DAY / unit)).cast(pl.Int32).cast(pl.Date)
        return (since * (unit * 1e6)).round().cast(pl.Int64).cast(pl.Datetime("us"))

    def _labels(self, name: str, kind: pl.DataType) -> Labels:
        """Less those of Stata's .a to .z, which come as letters."""
        labels = self._about.variable_value_labels.get(name, {}) if not kind.is_temporal() else {}
        return {
            code if isinstance(code, str) else float(code): label.strip()
            for code, label in labels.items()
            if isinstance(code, str) == (kind == pl.String) and label.strip() and code == code
        }

    def _read(self, **keywords: Any) -> tuple[dict[str, list[Any]], Any]:
        file = self.file
        try:
            import pyreadstat
        except ImportError:
            raise DataError(
                f"{file.name} is {file.format}, and reading one needs pyreadstat. "
                "Install it with: pip install pyreadstat"
            ) from None
        read = getattr(pyreadstat, _PROGRAMS[file.format][0])
        keywords |= {"encoding": self._encoding} if self._encoding else {}
        try:
            with file.open() as stream:  # given a path, it would ask the system for each row on its own
                values, about = read(
                    stream, output_format="dict", disable_datetime_conversion=True, **keywords
                )
        except (
            pyreadstat.ReadstatError,
            pyreadstat.PyreadstatError,
            ValueError,
            LookupError,
            OverflowError,
        ) as error:
            raise DataError(
                f"Cannot read {file.name} as {file.format} ({error}). Get a whole copy or, if its text is at "
                f"fault, name the encoding, as in {option('encoding', 'cp1252')}."
            ) from None
        return {name: values.get(name, []) for name in keywords.get("usecols", ())}, about
