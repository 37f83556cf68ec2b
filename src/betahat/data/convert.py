"""Columns of polars, pandas, Arrow, NumPy and plain Python, as typed columns."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from numbers import Real
from operator import itemgetter
from typing import Any, Protocol

import numpy as np
import polars as pl

from betahat.arrays import Array, Indices
from betahat.data.columns import LOGICAL, Column, Factor, logical
from betahat.errors import DataError

_SHORT = 1000  # rows that Python encodes sooner than a library sets out to


class Stored(Protocol):
    """A column, or something that turns into one a few rows at a time."""

    def __getitem__(self, rows: slice | Indices, /) -> Column: ...


def cut(columns: Mapping[str, Stored], rows: slice | Indices) -> dict[str, Column]:
    """Some rows of every column, contiguous. polars fills the gaps of several far sooner than one by one."""
    gappy = {
        n: c.series for n, c in columns.items() if type(c) is _PolarsNumbers and c.series.dtype == pl.Float64
    }
    filled = dict(zip(gappy, pl.DataFrame(gappy)[rows].to_numpy().T, strict=True)) if gappy else {}
    return {
        name: np.ascontiguousarray(c[rows])
        if type(c) is np.ndarray
        else filled[name]
        if name in filled
        else c[rows]
        for name, c in columns.items()
    }


def holds_times(column: Stored) -> bool:
    if isinstance(column, np.ndarray):
        return column.dtype.kind == "M"
    return isinstance(column, _PolarsNumbers) and isinstance(column.series.dtype, pl.Datetime)


def from_polars(series: pl.Series) -> Stored:
    """Text is encoded now, once. Numbers are not copied: `[:]` gives the whole column."""
    dtype = series.dtype
    if dtype.is_numeric() or isinstance(dtype, pl.Date | pl.Datetime | pl.Duration):
        plain = isinstance(dtype, pl.Float64 | pl.Int64 | pl.Float32 | pl.Int32)
        if plain and (len(series) <= _SHORT or (series.n_chunks() == 1 and not series.has_nulls())):
            return series.to_numpy()
        if plain and not series.has_nulls():
            return _Chunks(series)
        return _PolarsNumbers(series, _numpy_ready(series))
    if isinstance(dtype, pl.Enum):
        labels = dtype.categories.to_list()
        if len(series) <= _SHORT:
            return _encode(series.to_list(), labels)
        return _compact(Factor(_codes(series), labels, "category"))
    if isinstance(dtype, pl.String | pl.Categorical):
        return _encode(series.to_list()) if len(series) <= _SHORT else _encode_polars(series)
    if isinstance(dtype, pl.Boolean):
        return Factor(series.cast(pl.Int8).fill_null(-1).to_numpy(), LOGICAL, "logical")
    if isinstance(dtype, pl.Null):
        return np.full(len(series), np.nan)
    raise _unusable(series.name, dtype)


@dataclass(frozen=True, slots=True)
class _PolarsNumbers:
    """Numbers that have to be copied to become an array, which is done a batch at a time."""

    series: pl.Series
    ready: bool

    def __getitem__(self, rows: slice | Indices) -> Column:
        piece = self.series[rows]
        if not self.ready:
            piece = piece.cast(pl.Float64)
        # Unlike to_numpy, fill_null lets other threads run.
        return (piece.fill_null(np.nan) if piece.has_nulls() and piece.dtype.is_float() else piece).to_numpy()


class _Chunks:
    """Numbers that lie in several arrays, as after reading a file or joining tables."""

    def __init__(self, series: pl.Series) -> None:
        self._series, self._arrays = series, [chunk.to_numpy() for chunk in series.get_chunks()]
        self._starts = [0, *accumulate(map(len, self._arrays))]

    def __getitem__(self, rows: slice | Indices) -> Column:
        if not isinstance(rows, slice):
            return self._series[rows].to_numpy()
        start, stop, _ = rows.indices(self._starts[-1])
        starts = self._starts
        places = range(bisect_right(starts, start) - 1, bisect_left(starts, stop))
        pieces = [self._arrays[at][max(start - starts[at], 0) : stop - starts[at]] for at in places]
        return pieces[0] if len(pieces) == 1 else np.concatenate([self._arrays[0][:0], *pieces])


def _numpy_ready(series: pl.Series) -> bool:
    """Whole numbers stay whole where NumPy can hold them, since they may be identifiers past 2^53."""
    if series.dtype.is_integer():
        return not series.has_nulls() and not isinstance(series.dtype, pl.Int128 | pl.UInt128)
    return series.dtype.is_temporal() or isinstance(series.dtype, pl.Float64 | pl.Float32)


def _codes(series: pl.Series) -> Array:
    physical = series.to_physical()
    return (physical.cast(pl.Int32).fill_null(-1) if series.has_nulls() else physical).to_numpy()


def _encode_polars(series: pl.Series) -> Factor:
    if isinstance(series.dtype, pl.String):
        series = series.cast(pl.Categorical(pl.Categories.random()))
    assert isinstance(series.dtype, pl.Categorical)
    # The categories may be shared with other columns, and numbered in the order that threads met them.
    # Sorted, they are the same on every pass over a file.
    factor = Factor(_codes(series), series.dtype.categories.to_series().to_list())
    used = factor.used().tolist()
    return _renumbered(factor, sorted(used, key=factor.labels.__getitem__))


def _compact(factor: Factor) -> Factor:
    """A private copy, without the labels that never occur."""
    return _renumbered(factor, factor.used().tolist())


def _renumbered(factor: Factor, order: list[int]) -> Factor:
    narrow, labels = np.min_scalar_type(-len(order) - 1), [factor.labels[code] for code in order]
    if order == list(range(len(order))):
        return Factor(factor.codes.astype(narrow), labels, factor.kind)
    table = np.full(len(factor.labels) + 1, -1, narrow)
    table[order] = np.arange(len(order))
    return Factor(table[factor.codes], labels, factor.kind)


def _encode(values: list[Any], declared: Sequence[str] | None = None) -> Factor:
    found = set(values)
    labels = sorted(found - {None}) if declared is None else [label for label in declared if label in found]
    index: dict[str | None, int] = {label: code for code, label in enumerate(labels)}
    if len(labels) < 128 and len(values) > 1:  # bytes are the quickest way from Python into NumPy
        index[None] = 255
        codes: Array = np.frombuffer(bytes(itemgetter(*values)(index)), np.int8)
    else:
        codes = np.array([index.get(value, -1) for value in values], np.intp)
    return Factor(codes, labels, "text" if declared is None else "category")


def from_pandas(name: str, array: Any) -> Stored:
    """`array` is what a pandas column holds: a NumPy array or an extension array."""
    if isinstance(array, np.ndarray):
        return from_numpy(name, array)
    import pandas as pd

    if isinstance(array, pd.Categorical):
        return _categories(array.codes, array.categories.tolist())
    if isinstance(array.dtype, pd.StringDtype):
        codes, labels = array.factorize()
        small = codes.astype(np.min_scalar_type(-len(labels) - 1))
        return Factor(small, np.asarray(labels).tolist())
    if isinstance(array.dtype, pd.ArrowDtype):
        return from_arrow(name, array.__arrow_array__())
    if array.dtype.kind == "b":
        return logical(array.to_numpy(bool, na_value=False), np.asarray(array.isna()))
    if array.dtype.kind in "fiu":
        whole = array.dtype.kind != "f" and not array.isna().any()
        return array.to_numpy() if whole else _PandasNumbers(array)
    if isinstance(array.dtype, pd.DatetimeTZDtype):
        array = array.tz_convert(None)
    return from_numpy(name, np.asarray(array))


@dataclass(frozen=True, slots=True)
class _PandasNumbers:
    array: Any

    def __getitem__(self, rows: slice | Indices) -> Column:
        single = str(self.array.dtype) == "Float32"
        numbers: Array = self.array[rows].to_numpy(np.float32 if single else np.float64, na_value=np.nan)
        return numbers


def _categories(codes: Array, values: list[Any]) -> Factor:
    labels, index = [label_of(value) for value in values], dict[str, int]()
    merged = [index.setdefault(label, len(index)) for label in labels]  # 1 and "1" are one level
    codes = codes if len(index) == len(labels) else Factor(codes, labels).recode(merged)
    return _compact(Factor(codes, list(index), "category"))


def label_of(value: object) -> str:
    """A value as the name of a level, spelt as R spells it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return LOGICAL[bool(value)]
    if isinstance(value, float | np.floating):
        number = float(str(value)) + 0.0  # through text, so that a float32 0.1 is 0.1
        return f"{number:.0f}" if number.is_integer() and abs(number) <= 2**53 else f"{number:.15g}"
    return str(value)


def from_arrow(name: str, array: Any) -> Stored:
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):  # polars would forget the declared order
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        return _categories(
            array.indices.cast(pa.int32()).fill_null(-1).to_numpy(), array.dictionary.to_pylist()
        )
    if pa.types.is_nested(array.type) or pa.types.is_interval(array.type):
        raise _unusable(name, array.type)
    series = pl.from_arrow(array, rechunk=False)
    assert isinstance(series, pl.Series)
    return from_polars(series.alias(name))


def from_numpy(name: str, array: Array) -> Stored:
    kind = array.dtype.kind
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(
            f"Column {name!r} has the shape {array.shape}. Give each of its columns its own name."
        )
    if isinstance(array, np.ma.MaskedArray):
        return (
            np.ma.filled(array.astype(float), np.nan)
            if kind in "fiu"
            else _from_objects(name, array.tolist())
        )
    if kind in "fiu":
        return array
    if kind in "mM" and (unit := np.datetime_data(array.dtype)[0]) in ("ms", "us", "ns"):
        return array
    if kind == "M" or (kind == "m" and unit not in ("Y", "M")):
        return array.astype(
            "M8[D]" if kind == "M" and unit in ("Y", "M", "W", "D") else f"{kind}8[us]", copy=False
        )
    if kind == "b":
        return logical(array)
    if kind in "OUST":
        return _from_objects(
            name, (np.char.decode(array, errors="replace") if kind == "S" else array).tolist()
        )
    raise _unusable(name, array.dtype)


def _from_objects(name: str, values: list[Any]) -> Stored:
    types = set(map(type, values))
    if not types <= {str, type(None)}:
        pandas = sys.modules.get("pandas")
        absent = pandas.NA if pandas else None
        values = [v.item() if isinstance(v, np.generic) else v for v in values]
        if any(issubclass(kind, list | tuple | dict | set | np.ndarray) for kind in types):
            raise _unusable(name, "lists or other collections")
        values = [None if v is absent or v != v else v for v in values]
        types = set(map(type, values)) - {type(None)}
        if bool not in types and all(issubclass(kind, Real) for kind in types):
            numbers = np.array(values)
            try:
                return numbers if numbers.dtype.kind in "iu" else numbers.astype(np.float64)
            except OverflowError:
                raise DataError(f"Column {name!r} holds a number past 1e308. Rescale it.") from None
        if len(types) > 1 or not types.isdisjoint({str}):
            values = [v if v is None else label_of(v) for v in values]
    return from_polars(pl.Series(name, values, strict=False))


def from_any(name: str, values: Any) -> Stored:
    """One entry of a mapping of columns."""
    if isinstance(values, np.ndarray):
        return from_numpy(name, values)
    if isinstance(values, pl.Series):
        return from_polars(values.alias(name))
    library = type(values).__module__.partition(".")[0]
    if library == "pandas" and hasattr(values, "ndim"):
        if values.ndim > 1 or getattr(values, "nlevels", 1) > 1:
            raise DataError(f"Column {name!r} is a whole table. Give each of its columns its own name.")
        array = getattr(values, "array", values)
        return from_pandas(
            name, np.asarray(array) if type(array).__name__ == "NumpyExtensionArray" else array
        )
    if library == "pyarrow":
        return from_arrow(name, values)
    return _from_objects(name, list(values))


def _unusable(name: str, dtype: object) -> DataError:
    return DataError(
        f"Column {name!r} holds values of the type {dtype}, which a model cannot use. "
        "Convert it to numbers, text or dates, or leave it out of the formula."
    )
