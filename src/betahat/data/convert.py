"""Columns of polars, pandas, Arrow, NumPy and plain Python, as typed columns."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from numbers import Real
from operator import itemgetter
from typing import Any, Protocol

import numpy as np
import polars as pl

from betahat.arrays import Array, Indices
from betahat.data.columns import LOGICAL, Column, Factor, concatenate, logical
from betahat.data.factorize import Numbering
from betahat.data.forks import check_polars_runs
from betahat.data.matrices import RowMajorColumn, cut_matrices
from betahat.errors import DataError

_SHORT = 1000  # rows that Python encodes sooner than a library sets out to
_FEW_NUMBERS = 8192  # that are copied one by one sooner than polars starts a query
_GLANCE = 4096  # rows that show every label of most columns
_PLAIN, _TIMES = {pl.Float64, pl.Int64, pl.Float32, pl.Int32}, {pl.Date, pl.Datetime, pl.Duration}
_NAN: dict[type, pl.Series] = {kind: pl.Series([np.nan], dtype=kind) for kind in (pl.Float32, pl.Float64)}


class Stored(Protocol):
    """A column, or something that turns into one a few rows at a time."""

    def __getitem__(self, rows: slice | Indices, /) -> Column: ...


def cut(columns: Mapping[str, Stored], rows: slice | Indices) -> dict[str, Column]:
    """Some rows of every column, contiguous."""
    filled = cut_matrices(columns, rows)
    return {
        name: filled[name]
        if name in filled
        else np.ascontiguousarray(c[rows])
        if type(c) is np.ndarray or type(c) is RowMajorColumn
        else c[rows]
        for name, c in columns.items()
    }


def copied(columns: Mapping[str, Stored]) -> dict[str, Column]:
    """Whole columns that share no memory with the table. A factor's codes are already ours."""
    fresh = cut_matrices(columns, slice(None))
    whole = {name: fresh[name] if name in fresh else column[:] for name, column in columns.items()}
    # Columns of one type share one piece of memory, which the allocator keeps at hand for the next fit.
    alike: dict[np.dtype[Any], dict[str, Array]] = {}
    for name, column in whole.items():
        if isinstance(column, np.ndarray) and name not in fresh:
            alike.setdefault(column.dtype, {})[name] = column
    for dtype, arrays in alike.items():
        whole.update(zip(arrays, np.array(list(arrays.values()), dtype), strict=True))
    return whole


def holds_times(column: Stored) -> bool:
    if isinstance(column, np.ndarray):
        return bool(column.dtype.kind == "M")
    return isinstance(column, _PolarsNumbers) and isinstance(column.series.dtype, pl.Datetime)


def is_usable(dtype: pl.DataType) -> bool:
    others = pl.Date | pl.Datetime | pl.Duration | pl.Enum | pl.String | pl.Categorical | pl.Boolean | pl.Null
    return dtype.is_numeric() or isinstance(dtype, others)


def from_polars(series: pl.Series) -> Stored:
    """Text is encoded now, once. Numbers are not copied: `[:]` gives the whole column."""
    dtype = series.dtype
    plain = (kind := type(dtype)) in _PLAIN
    if plain and (len(series) <= _FEW_NUMBERS or (series.n_chunks() == 1 and not series.has_nulls())):
        return series.to_numpy()
    # Many of its methods select a Series by its name, and so would take `^a.*$` for a pattern.
    name, series = series.name, series.alias("")
    if isinstance(dtype, pl.Enum):
        labels = dtype.categories.to_list()
        if len(series) <= _SHORT:
            return _encode(series.to_list(), labels)
        return compact(Factor(_codes(series), labels, "category"))
    if kind in _TIMES or dtype.is_numeric():
        return _PolarsNumbers(series)
    if isinstance(dtype, pl.String | pl.Categorical):
        return _encode(series.to_list()) if len(series) <= _SHORT else _encode_polars(series)
    if isinstance(dtype, pl.Boolean):
        check_polars_runs()
        return Factor(series.cast(pl.Int8).fill_null(-1).to_numpy(), LOGICAL, "logical")
    if isinstance(dtype, pl.Null):
        return np.full(len(series), np.nan)
    raise unusable(name, dtype)


class _PolarsNumbers:
    """Numbers that have gaps or lie in several chunks, and so become an array a batch at a time.

    A slice uses only methods that run in the calling thread, as polars' own would compete with the others.
    """

    def __init__(self, series: pl.Series) -> None:
        self.series, self._cast = series, _needs_doubles(series)
        self._present = None
        if (self._cast or series.dtype.is_float()) and series.has_nulls():
            check_polars_runs()
            self._present = series.is_not_null()

    def __getitem__(self, rows: slice | Indices) -> Column:
        if not isinstance(rows, slice):
            return self._typed(self.series[rows]).to_numpy()
        start, stop, _ = rows.indices(len(self.series))
        piece = self._typed(self.series.slice(start, stop - start))
        if self._present is not None:  # ten times as fast as in `to_numpy`
            piece = piece.zip_with(self._present.slice(start, stop - start), _NAN[type(piece.dtype)])
        return (piece.rechunk() if piece.n_chunks() > 1 else piece).to_numpy()

    def _typed(self, piece: pl.Series) -> pl.Series:
        return piece.cast(pl.Float64) if self._cast else piece


def _needs_doubles(series: pl.Series) -> bool:
    """Whole numbers stay whole where NumPy can hold them, since they may be identifiers past 2^53."""
    if series.dtype.is_integer():
        return series.has_nulls() or isinstance(series.dtype, pl.Int128 | pl.UInt128)
    return not (series.dtype.is_temporal() or isinstance(series.dtype, pl.Float32 | pl.Float64))


def _codes(series: pl.Series) -> Array:
    check_polars_runs()
    physical = series.to_physical()
    return (physical.cast(pl.Int32).fill_null(-1) if series.has_nulls() else physical).to_numpy()


def _encode_polars(series: pl.Series) -> Factor:
    """The labels are sorted, so that they are the same on every pass over a file."""
    check_polars_runs()
    coded = None
    if len(series) > 8 * _GLANCE:
        labels = _distinct(series.gather(np.linspace(0, len(series) - 1, _GLANCE, dtype=np.intp)))
        if len(labels) >= _GLANCE // 8:
            return _encode_hashes(series)
        coded = series.cast(pl.Enum(labels), strict=False)
    if coded is None or coded.null_count() > series.null_count():
        labels = _distinct(series)
        coded = series.cast(pl.Enum(labels))
    return _text(_codes(coded), labels.to_list())


def _encode_hashes(series: pl.Series, seed: int = 0) -> Factor:
    """With many labels, polars takes five times as long to find the distinct ones as this does."""
    numbering = Numbering([series.hash(seed).to_numpy()])
    codes, labels = numbering.codes, series.gather(numbering.examples())
    if not labels.gather(codes).equals(series):  # two labels have one hash
        return _encode_hashes(series, seed + 1)
    labels = labels.cast(pl.String)
    order, nulls = labels.arg_sort().to_numpy(), labels.null_count()  # a null sorts first
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(-nulls, len(order) - nulls)
    return _text(places.take(codes), labels.gather(order[nulls:]).to_list())


def _text(codes: Array, labels: list[str]) -> Factor:
    return Factor(codes.astype(np.min_scalar_type(-len(labels) - 1)), labels)


def _distinct(series: pl.Series) -> pl.Series:
    labels = series.unique().cast(pl.String)
    return labels.sort()[labels.null_count() :]  # a null sorts first


def compact(factor: Factor) -> Factor:
    """A private copy, without the labels that never occur."""
    used = factor.used()
    narrow, labels = np.min_scalar_type(-len(used) - 1), [factor.labels[code] for code in used.tolist()]
    if not len(used) or used[-1] == len(used) - 1:
        return Factor(factor.codes.astype(narrow), labels, factor.kind)
    table = np.full(len(factor.labels) + 1, -1, narrow)
    table[used] = np.arange(len(used))
    return Factor(table[factor.codes], labels, factor.kind)


def _encode(values: list[Any], declared: Sequence[str] | None = None) -> Factor:
    found = set(values)
    labels = sorted(found - {None}) if declared is None else [label for label in declared if label in found]
    index: dict[str | None, int] = {label: code for code, label in enumerate(labels)}
    if len(labels) < 128 and len(values) > 1:  # bytes are the quickest way from Python into NumPy
        index[None] = 255
        codes: Array = np.frombuffer(bytes(itemgetter(*values)(index)), np.int8)
    else:
        index[None] = -1
        codes = np.fromiter(map(index.__getitem__, values), np.min_scalar_type(-len(labels) - 1), len(values))
    return Factor(codes, labels, "text" if declared is None else "category")


def pandas_array(column: Any) -> Any:
    """What a Series or an Index holds, without a copy."""
    return column.values if isinstance(column.dtype, np.dtype) else column.array


def from_pandas(name: str, array: Any) -> Stored:
    """`array` is what a pandas column holds: a NumPy array or an extension array."""
    import pandas as pd

    if isinstance(array, np.ndarray):
        if array.dtype.kind != "O" or pd.api.types.infer_dtype(array) != "string":
            return from_numpy(name, array)
        codes, labels = pd.factorize(array)
        return _text(codes, labels.tolist())
    if isinstance(array.dtype, pd.PeriodDtype):
        array = pd.Categorical(array)
    if isinstance(array, pd.Categorical):
        return _categories(array.codes, array.categories.tolist())
    if isinstance(array.dtype, pd.StringDtype):
        arrow = array.dtype.storage != "python"
        if arrow and len(array) <= _SHORT:
            return _encode(array.__arrow_array__().to_pylist())
        codes, labels = array.factorize()
        return _text(codes, labels.__arrow_array__().to_pylist() if arrow else labels.tolist())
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
    table, labels = _levels(values)
    return compact(Factor(codes if len(labels) == len(values) else table.take(codes), labels, "category"))


def _levels(values: list[Any]) -> tuple[Array, list[str]]:
    """Each value's code, with -1 at the end, and the labels. 1 and "1" are one level, and a null is none."""
    index = dict[str, int]()
    codes = [-1 if v is None or v != v else index.setdefault(label_of(v), len(index)) for v in values]
    return np.array([*codes, -1], np.min_scalar_type(-len(index) - 1)), list(index)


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

    kind = array.type
    if pa.types.is_dictionary(kind):  # polars would forget the declared order
        return _dictionaries(array.chunks if isinstance(array, pa.ChunkedArray) else [array])
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise unusable(name, kind)
    if pa.types.is_decimal(kind):  # polars has no decimal256, and only text is rounded to the nearest float
        array = array.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(kind) and kind.tz:  # nor has it every zone
        array = array.cast(pa.timestamp(kind.unit))
    series = pl.from_arrow(array, rechunk=False)
    assert isinstance(series, pl.Series)
    return from_polars(series.alias(name))


def _dictionaries(chunks: Sequence[Any]) -> Factor:
    """Arrow's chunks, each of which may have a dictionary of its own."""
    pieces: list[Column] = []
    dictionary = None
    for chunk in chunks:
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary = chunk.dictionary
            table, labels = _levels(dictionary.to_pylist())
        codes = table.take(chunk.indices.cast("int32").fill_null(-1).to_numpy())
        pieces.append(Factor(codes, labels, "category"))
    whole = concatenate(pieces or [Factor(np.empty(0, np.int8), (), "category")])
    assert isinstance(whole, Factor)
    return compact(whole)


def from_numpy(name: str, array: Array) -> Stored:
    kind = array.dtype.kind
    if array.ndim != 1:
        raise DataError(f"Column {name!r} has the shape {array.shape}. Give a vector or a matrix.")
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
    raise unusable(name, array.dtype)


def _from_objects(name: str, values: list[Any]) -> Stored:
    types = set(map(type, values))
    if not types <= {str, type(None)}:
        pandas = sys.modules.get("pandas")
        absent = pandas.NA if pandas else None
        values = [v.item() if isinstance(v, np.generic) else v for v in values]
        if any(issubclass(kind, list | tuple | dict | set | np.ndarray) for kind in types):
            raise unusable(name, "lists or other collections")
        values = [None if v is absent or v != v else v for v in values]
        types = set(map(type, values)) - {type(None)}
        if bool not in types and all(issubclass(kind, Real | Decimal) for kind in types):
            if Decimal in types:
                values = [_from_decimal(v) if isinstance(v, Decimal) else v for v in values]
            numbers = np.array(values)
            try:
                return numbers if numbers.dtype.kind in "iu" else numbers.astype(np.float64)
            except OverflowError:
                raise DataError(f"Column {name!r} holds a number past 1e308. Rescale it.") from None
        if all(issubclass(kind, datetime) for kind in types):
            if len({v.tzinfo is None for v in values if v is not None}) > 1:
                raise DataError(f"Column {name!r} has times with a zone and without. Give them all one.")
            values = [v.astimezone(UTC).replace(tzinfo=None) if v and v.tzinfo else v for v in values]
            return from_polars(pl.Series(name, values, strict=False))
        if len(types) == 1 and not issubclass(next(iter(types)), str):
            return from_polars(pl.Series(name, values, strict=False))
        values = [v if v is None else label_of(v) for v in values]
    return _encode(values)


def _from_decimal(value: Decimal) -> int | float:
    """Whole numbers stay whole, since they may be identifiers past 2^53."""
    return int(value) if value.copy_abs() < 2**63 and value == value.to_integral_value() else float(value)


def from_any(name: str, values: Any) -> Stored:
    """One entry of a mapping of columns."""
    if isinstance(values, np.ndarray):
        return from_numpy(name, values)
    if isinstance(values, RowMajorColumn):
        return values
    if isinstance(values, pl.Series):
        return from_polars(values.alias(name))
    library = type(values).__module__.partition(".")[0]
    if library == "pandas" and hasattr(values, "ndim"):
        if getattr(values, "nlevels", 1) > 1:
            raise DataError(f"Column {name!r} is a whole table. Give each of its columns its own name.")
        return from_pandas(name, pandas_array(values) if hasattr(values, "array") else values)
    if library == "pyarrow":
        return from_arrow(name, values)
    return _from_objects(name, list(values))


def unusable(name: str, dtype: object) -> DataError:
    return DataError(
        f"Column {name!r} holds values of the type {dtype}, which a model cannot use. "
        "Convert it to numbers, text or dates, or leave it out of the formula."
    )
