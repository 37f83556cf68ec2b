"""Tables in memory as sources: polars, pandas, Arrow and mappings of columns."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from betahat.data.convert import Stored, from_any, from_pandas, from_polars, holds_times
from betahat.data.memory import MemoryRows
from betahat.data.output import PandasOutput
from betahat.data.source import Rows, Source
from betahat.data.zones import zone_of
from betahat.errors import DataError
from betahat.parallel import ordered_map

_WORTH_THREADS = 100_000  # rows


class _FrameSource(Source):
    count: int

    @abstractmethod
    def values(self, name: str) -> Any:
        """The column as its library holds it."""

    def column(self, name: str) -> Stored:
        return from_any(name, self.values(name))

    def zones(self, columns: Mapping[str, Stored]) -> dict[str, str]:
        timed = [name for name, column in columns.items() if holds_times(column)]
        return {name: zone for name in timed if (zone := zone_of(self.values(name)))}

    def select(self, names: Sequence[str]) -> Rows:
        if len(set(self.names)) < len(self.names):
            for name in names:
                if self.names.count(name) > 1:
                    raise DataError(f"The data has more than one column named {name!r}. Rename all but one.")
        stored = (ordered_map if self.count >= _WORTH_THREADS else map)(self.column, names)
        columns = dict(zip(names, stored, strict=True))
        return MemoryRows(columns, self.count, zones=self.zones(columns))


class PolarsSource(_FrameSource):
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self.names, self.count = tuple(frame.columns), frame.height

    def reopened(self) -> Source:
        return PolarsSource(self._frame)

    def values(self, name: str) -> pl.Series:
        return self._frame.get_column(name)

    def column(self, name: str) -> Stored:
        return from_polars(self._frame.get_column(name))


class ArrowSource(_FrameSource):
    def __init__(self, table: Any) -> None:
        self._table = table
        self.names, self.count = tuple(table.column_names), table.num_rows

    def values(self, name: str) -> Any:
        return self._table.column(name)


class PandasSource(_FrameSource):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.names, self.count = tuple(map(str, frame.columns.tolist())), len(frame.index)
        self.output = PandasOutput(frame.index)
        self._places = {name: place for place, name in enumerate(self.names)}

    def select(self, names: Sequence[str]) -> Rows:
        rows = super().select(names)
        if rows.whole is None:
            # While a shallow copy lives, pandas 3 copies a column before it lets the user write to it.
            rows.snapshot = self._frame.copy(deep=False)  # type: ignore[attr-defined]
        return rows

    def reopened(self) -> Source:
        return PandasSource(self._frame)

    def values(self, name: str) -> Any:
        return self._frame.iloc[:, self._places[name]]

    def column(self, name: str) -> Stored:
        # `frame[name]` builds a Series, which for a small fit costs more than the arithmetic. This private
        # accessor is in every pandas from 1.1 on, and the tests exercise it.
        return from_pandas(name, self._frame._get_column_array(self._places[name]))


class MappingSource(_FrameSource):
    """A single value stands for a column that repeats it."""

    def __init__(self, mapping: Mapping[Any, Any]) -> None:
        self._mapping, self._columns = mapping, {str(name): values for name, values in mapping.items()}
        self.names = tuple(self._columns)

    def reopened(self) -> Source:
        return MappingSource(self._mapping)

    def select(self, names: Sequence[str]) -> Rows:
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
        if isinstance(values, Mapping | set):
            raise DataError(
                f"Column {name!r} is a {type(values).__name__}. Give its values as a list or array."
            )
        return values if _is_column(values) else [values] * self.count


def _is_column(values: object) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str) and getattr(values, "ndim", 1) > 0
