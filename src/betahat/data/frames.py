"""Tables in memory as sources: polars, pandas, Arrow and mappings of columns."""

import re
import sys
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from betahat.data.convert import (
    Stored,
    from_any,
    from_arrow,
    from_pandas,
    from_polars,
    holds_times,
    pandas_array,
)
from betahat.data.forks import check_polars_runs
from betahat.data.matrices import matrix_columns
from betahat.data.memory import COPIED_CELLS, MemoryRows
from betahat.data.output import PandasOutput
from betahat.data.source import Rows, Source
from betahat.data.zones import zone_of
from betahat.errors import DataError, listing
from betahat.parallel import ordered_map

_WORTH_THREADS = 100_000  # rows
_MANY_COLUMNS = 8
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def split_index(header: Sequence[str], named: Collection[Any] = ()) -> tuple[tuple[str, ...], ...]:
    """A source's `names` and `index_columns`. `named` is the index, as pandas' metadata gives it."""
    if not named and "__" not in "".join(header):
        return tuple(header), ()
    index = tuple([n for n in header if n in named or _UNNAMED_INDEX.fullmatch(n)])
    return tuple(n for n in header if n not in index), index


def named_ranges(index: Collection[Any], count: int) -> dict[str, range]:
    """Of an index such as 2001, 2002, ..., pandas' metadata holds the ends, and no column is stored."""
    ranges = {}
    for level in index:
        if isinstance(level, dict) and isinstance(level.get("name"), str):
            with suppress(LookupError, TypeError, ValueError, OverflowError):
                if len(values := range(level["start"], level["stop"], level["step"])) == count:
                    ranges[level["name"]] = values
    return ranges


class _FrameSource(Source):
    count: int

    @abstractmethod
    def values(self, name: str) -> Any:
        """The column as its library holds it."""

    def values_of(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: self.values(name) for name in names}

    @abstractmethod
    def convert(self, name: str, values: Any) -> Stored: ...

    def select(self, names: Sequence[str]) -> Rows:
        columns, zones = self.columns(names)
        return MemoryRows(columns, self.count, zones=zones)

    def columns(self, names: Sequence[str]) -> tuple[dict[str, Stored], dict[str, str]]:
        """These columns, and the time zones of those that have one."""
        if len(set(self.names)) < len(self.names):
            for name in names:
                if self.names.count(name) > 1:
                    raise DataError(f"The data has more than one column named {name!r}. Rename all but one.")
        given = self.values_of(names)  # pandas' look-ups are not safe across threads
        slow = self.count >= _WORTH_THREADS and sum(not _is_numeric(v) for v in given.values()) > 1
        each = ordered_map if slow else map
        columns = dict(zip(given, each(lambda name: self.convert(name, given[name]), given), strict=True))
        timed = [name for name, column in columns.items() if holds_times(column)]
        return columns, {name: zone for name in timed if (zone := zone_of(given[name]))}


class PolarsSource(_FrameSource):
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame, self.count = frame, frame.height
        self.names, self.index_columns = split_index(frame.columns)

    def __getstate__(self) -> dict[str, Any]:
        check_polars_runs()
        return vars(self)

    def reopened(self) -> Source:
        return type(self)(self._frame)

    def values(self, name: str) -> pl.Series:
        return self._frame.get_column(name)

    def values_of(self, names: Sequence[str]) -> dict[str, Any]:
        """polars searches all the names for each one, which takes quadratic time over a wide table."""
        if len(names) < _MANY_COLUMNS:
            return super().values_of(names)
        places = {name: place for place, name in enumerate(self._frame.columns)}
        return {name: self._frame.to_series(places[name]) for name in names}

    def convert(self, name: str, values: pl.Series) -> Stored:
        return from_polars(values)


class ArrowSource(_FrameSource):
    def __init__(self, table: Any) -> None:
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        for name, values in named_ranges(index, table.num_rows).items():
            if name not in table.column_names:
                table = table.append_column(name, [np.arange(values.start, values.stop, values.step)])
                index = [*index, name]
        self._table, self.count = table, table.num_rows
        self.names, self.index_columns = split_index(table.column_names, index)

    def values(self, name: str) -> Any:
        return self._table.column(name)

    def convert(self, name: str, values: Any) -> Stored:
        return from_arrow(name, values)


def arrow_stream_source(stream: Any) -> Source:
    """Whatever has `__arrow_c_stream__`, read once."""
    try:
        if not find_spec("pyarrow"):
            check_polars_runs()
            return _UnorderedSource(pl.DataFrame(stream))
        from pyarrow import RecordBatchReader

        return ArrowSource(RecordBatchReader.from_stream(stream).read_all())
    except (ValueError, OSError, pl.exceptions.PolarsError) as error:
        raise DataError(f"Cannot read the {type(stream).__name__} as a table: {error}") from None


class _UnorderedSource(PolarsSource):
    """An Arrow stream as polars reads it, without the order of its dictionaries."""

    def select(self, names: Sequence[str]) -> Rows:
        if coded := [repr(name) for name in names if isinstance(self.values(name).dtype, pl.Categorical)]:
            raise DataError(
                f"The order of the categories of {listing(coded)} can be read only with pyarrow. "
                "Install it, or give the categories as text."
            )
        return super().select(names)


class PandasSource(_FrameSource):
    def __init__(self, frame: Any) -> None:
        self._frame, self._labels = frame, frame.columns.tolist()
        self.names, self.count = tuple(map(str, self._labels)), len(frame.index)
        self.output = PandasOutput(frame.index)
        self._places = {name: place for place, name in enumerate(self.names)}
        # A column goes before a level of the same name, as `set_index(drop=False)` leaves one.
        self._levels = [None if name is None else str(name) for name in frame.index.names]
        self.index_columns = tuple([n for n in self._levels if n is not None and n not in self._places])

    def select(self, names: Sequence[str]) -> Rows:
        rows = super().select(names)
        if rows.whole is None:
            # While a shallow copy lives, pandas 3 copies a column before it lets the user write to it.
            rows.snapshot = self._frame.copy(deep=False)  # type: ignore[attr-defined]
        return rows

    def reopened(self) -> Source:
        return PandasSource(self._frame)

    def values(self, name: str) -> Any:
        if (place := self._places.get(name)) is None:
            if self._levels.count(name) > 1:
                raise DataError(f"The index has more than one level named {name!r}. Rename all but one.")
            return pandas_array(self._frame.index.get_level_values(self._levels.index(name)))
        by_name = type(self._labels[place]) is str  # which takes half the time
        return pandas_array(self._frame[name] if by_name else self._frame.iloc[:, place])

    def values_of(self, names: Sequence[str]) -> dict[str, Any]:
        """A small table's columns of one type of number come together, as pandas is slow to give each."""
        found: dict[str, Any] = {}
        if len(names) >= _MANY_COLUMNS and self.count * len(names) <= COPIED_CELLS:
            dtypes, alike = self._frame.dtypes.tolist(), defaultdict[Any, dict[str, int]](dict)
            for name in filter(self._places.__contains__, names):
                alike[dtypes[self._places[name]]][name] = self._places[name]
            for dtype, places in alike.items():
                if len(places) >= _MANY_COLUMNS and isinstance(dtype, np.dtype) and dtype.kind in "fiu":
                    every = len(places) == len(dtypes)
                    matrix = (
                        self._frame if every else self._frame.take([*places.values()], axis=1)
                    ).to_numpy()
                    found.update(zip(self.names if every else places, matrix.T, strict=True))
        return {name: found[name] if name in found else self.values(name) for name in names}

    def convert(self, name: str, values: Any) -> Stored:
        return from_pandas(name, values)


class MappingSource(_FrameSource):
    """A single value stands for a column that repeats it. A matrix `X` gives the columns `X1`, `X2`, ..."""

    matrices: dict[str, tuple[str, ...]]

    def __init__(self, mapping: Mapping[Any, Any]) -> None:
        self._mapping, self._columns = mapping, {str(name): values for name, values in mapping.items()}
        self.names, self.matrices = tuple(self._columns), {}
        self._repeated: set[str] = set()
        for name in self.names:
            self._add_matrix(name, matrix_columns(self._columns[name]))
        self.index_columns = tuple(column for columns in self.matrices.values() for column in columns)

    def _add_matrix(self, name: str, columns: list[tuple[str, Any]] | None) -> None:
        if columns is not None and len(columns) == 1:
            self._columns[name] = columns[0][1]
        elif columns:
            self.matrices[name] = tuple(name + label for label, _ in columns)
            for label, values in columns:
                if self._columns.setdefault(name + label, values) is not values:
                    self._repeated.add(name + label)

    def __getstate__(self) -> dict[str, Any]:
        """The mapping may be one that cannot be pickled, such as an open `.npz` file."""
        return vars(self) | {"_mapping": {name: self._columns[name] for name in self.names}}

    def reopened(self) -> Source:
        return MappingSource(self._mapping)

    def select(self, names: Sequence[str]) -> Rows:
        self._check_indexes(names)
        lengths = {n: len(self._columns[n]) for n in names if _is_column(self._columns[n])}
        every = (len(values) for values in self._columns.values() if _is_column(values))
        self.count = max(lengths.values()) if lengths else next(every, 1)
        for name, length in lengths.items():
            if length != self.count:
                longest = max(lengths, key=lengths.__getitem__)
                raise DataError(
                    f"Column {name!r} has {length:,} values and {longest!r} has {self.count:,}. "
                    "Give every column one value per row."
                )
        return super().select(names)

    def values(self, name: str) -> Any:
        values = self._columns[name]
        if name in self.matrices:
            raise DataError(
                f"{name!r} is a matrix, but one column is needed, such as {self.matrices[name][0]!r}."
            )
        if name in self._repeated:
            raise DataError(
                f"More than one column is named {name!r}, counting those of the matrices. Rename a matrix."
            )
        if isinstance(values, Mapping | set):
            raise DataError(
                f"Column {name!r} is a {type(values).__name__}. Give its values as a list or array."
            )
        return values if _is_column(values) else [values] * self.count

    def convert(self, name: str, values: Any) -> Stored:
        return from_any(name, values)

    def _check_indexes(self, names: Sequence[str]) -> None:
        """Series that differ in their index may be meant to pair by it, or by position, as a lag is."""
        if pandas := sys.modules.get("pandas"):
            series = [name for name in names if isinstance(self._columns[name], pandas.Series)]
            for name in series[1:]:
                if not self._columns[name].index.equals(self._columns[series[0]].index):
                    raise DataError(
                        f"The Series {series[0]!r} and {name!r} differ in their index. Give "
                        "pd.DataFrame(data) to pair their values by index, or each one's .to_numpy() to "
                        "pair them by position."
                    )


def _is_numeric(values: Any) -> bool:
    """Whether a column is known to need no encoding."""
    if isinstance(values, pl.Series):
        return values.dtype.is_numeric()
    return isinstance(values, np.ndarray) and values.dtype.kind in "fiu"


def _is_column(values: object) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str) and getattr(values, "ndim", 1) > 0
