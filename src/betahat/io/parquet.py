"""Parquet files, whose columns come with their types."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from betahat.data import lazy
from betahat.data.frames import split_index
from betahat.data.source import Rows
from betahat.data.streamed import StreamedBatch, StreamedRows
from betahat.errors import DataError
from betahat.io.partitions import Key, partition_keys
from betahat.io.source import FileSource, lacking
from betahat.io.storage import File


@dataclass(frozen=True)
class _ParquetFile:
    """It travels to workers, so it holds no query: one opens only in the polars that pickled it."""

    file: File
    keys: Mapping[str, Key]
    schema: Mapping[str, pl.DataType]
    """The stored columns, and then the keys."""
    count: int
    int96: bool = False

    def query(self) -> pl.LazyFrame:
        stored = {name: kind for name, kind in self.schema.items() if name not in self.keys}
        query = _stored(self.file, stored if self.int96 else None)
        return query.with_columns(
            pl.lit(value, self.schema[key]).alias(key) for key, value in self.keys.items()
        )


@dataclass(frozen=True)
class _Slice:
    part: _ParquetFile
    start: int
    size: int


class Parquet(FileSource):
    def __init__(self, files: Sequence[File], root: str | None) -> None:
        """Folders named `key=value` below `root` give their files a column."""
        index, words = _pandas_columns(files[0])
        keys = partition_keys([file.name for file in files], root, words)
        self._parts = list(map(_describe, files, keys))
        self.header = tuple(self._parts[0].schema)
        self.names, self.index_columns = split_index(self.header, index)

    def select(self, names: Sequence[str]) -> Rows:
        rows = _ParquetRows(self._parts, names, None, self.client)
        cells = sum(part.count for part in self._parts) * max(1, len(names))
        return rows.in_memory() if cells <= lazy.HELD_CELLS else rows

    def select_with_cells(self, names: Sequence[str]) -> StreamedRows[_Slice]:
        return _ParquetRows(self._parts, names, self.header, self.client)


class _ParquetRows(StreamedRows[_Slice]):
    def __init__(
        self, parts: Sequence[_ParquetFile], names: Sequence[str], header: Sequence[str] | None, client: Any
    ) -> None:
        read = header or names or list(parts[0].schema)[:1]
        parts = [_with_old_timestamps(part, read) for part in parts]
        types = {name: _common_type(parts, name) for name in read}
        self._parts = [part for part in parts if part.count] or parts[:1]
        coded = [name for name in names if isinstance(types[name], pl.Categorical)]
        orders = _declared_orders(self._parts, coded) if coded else {}
        super().__init__(partial(_convert, names, types, orders, header is not None), len(names), client)
        self._size = lazy.batch_rows(len(read))
        self.expected_rows = sum(part.count for part in parts)
        self.expected_chunks = sum(-(-part.count // self._size) for part in parts)

    def chunks(self) -> Iterator[_Slice]:
        for part in self._parts:
            part.file.check_unchanged()
            for start in range(0, max(part.count, 1), self._size):
                yield _Slice(part, start, self._size)
            part.file.check_unchanged()

    def locate(self, row: int) -> str:
        for part in self._parts:
            if row < part.count:
                break
            row -= part.count
        return f"row {row + 1} of {part.file.name}"


def _convert(
    names: Sequence[str],
    types: Mapping[str, pl.DataType],
    orders: Mapping[str, list[str]],
    with_cells: bool,
    chunk: _Slice,
) -> StreamedBatch:
    places = {name: place for place, name in enumerate(chunk.part.schema)}
    with lazy.reading(chunk.part.file.name):
        query = chunk.part.query().select(pl.nth(places[name]).cast(kind) for name, kind in types.items())
        frame = query.slice(chunk.start, chunk.size).collect()
    piece = lazy.polars_piece(names, frame)
    for name, labels in orders.items():
        piece.columns[name] = lazy.declared(piece.columns[name], labels)
    piece.cells = frame if with_cells else None
    return piece


def _stored(file: File, schema: Mapping[str, pl.DataType] | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(file.place, glob=False, hive_partitioning=False, schema=schema)


def _describe(file: File, keys: Mapping[str, Key]) -> _ParquetFile:
    with lazy.reading(f"{file.name} as Parquet"):
        query = _stored(file)
        count, stored = query.select(pl.len()).collect().item(), dict(query.collect_schema())
    keys = {key: value for key, value in keys.items() if key not in stored}
    return _ParquetFile(
        file, keys, stored | {key: pl.Series([value]).dtype for key, value in keys.items()}, count
    )


def _pandas_columns(file: File) -> tuple[list[Any], list[str]]:
    """If pandas wrote the file: the columns that were its index, and those that were text."""
    with lazy.reading(f"{file.name} as Parquet"):
        written = pl.read_parquet_metadata(file.place).get("pandas", "{}")
    try:
        record = json.loads(written)
        columns = record["columns"]
        words = [c["name"] for c in columns if c["pandas_type"] in ("unicode", "object")]
        return list(record["index_columns"]), words
    except (ValueError, LookupError, TypeError):
        return [], []


def _declared_orders(parts: Sequence[_ParquetFile], names: Sequence[str]) -> dict[str, list[str]]:
    """pandas and R keep the order of categories only in a column's dictionary, which polars drops."""
    from arro3.core import DataType, dictionary_dictionary

    orders: dict[str, list[str]] = {}
    for part in parts:
        first = _first_row(part.file)
        for name in names:
            if first is None or name not in part.schema or not DataType.is_dictionary(first[name].type):
                continue
            # polars marks its own categoricals, which declare no order.
            if not any(key.startswith(b"_PL_") for key in first.schema.field(name).metadata):
                orders.setdefault(name, []).extend(dictionary_dictionary(first[name]).to_pylist())
    return {name: list(dict.fromkeys(labels)) for name, labels in orders.items()}


def _first_row(file: File) -> Any:
    from arro3.io import read_parquet

    with lazy.reading(file.name):
        _stored(file).head(1).collect()  # polars reports a damaged page, where arro3 may end the process
    source = io.BytesIO(file.place) if isinstance(file.place, bytes) else file.place
    try:
        return next(iter(read_parquet(source, batch_size=1)), None)
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a Rust panic is no Exception
        raise DataError(f"Cannot read {file.name} as Parquet: its categories are damaged.") from error


def _with_old_timestamps(part: _ParquetFile, names: Sequence[str]) -> _ParquetFile:
    """Spark's INT96 holds any year, but polars reads it in nanoseconds, so that 9999 becomes 2262.

    It is the one stored type that polars will read in another unit if asked.
    """
    for name in names:
        if isinstance(kind := part.schema.get(name), pl.Datetime) and kind.time_unit == "ns":
            wide = replace(part, schema={**part.schema, name: pl.Datetime("us", kind.time_zone)}, int96=True)
            with lazy.reading(part.file.name), suppress(pl.exceptions.SchemaError):
                wide.query().select(pl.nth(list(part.schema).index(name))).head(1).collect()
                part = wide
    return part


def _common_type(parts: Sequence[_ParquetFile], name: str) -> pl.DataType:
    """The type that the column has in every file, or can be given without loss."""
    files: dict[pl.DataType, str] = {}
    for part in parts:
        if name not in part.schema:
            raise lacking(part.file.name, name)
        if part.schema[name] != pl.Null:
            files.setdefault(part.schema[name], part.file.name)
    if len(files) <= 1:
        return next(iter(files), pl.Null())
    if all(kind.is_numeric() for kind in files):
        return pl.Float64()
    if all(isinstance(kind, pl.String | pl.Categorical | pl.Enum) for kind in files):
        return pl.String()
    if all(isinstance(kind, pl.Datetime) for kind in files):
        zones = {getattr(kind, "time_zone", None) for kind in files}
        if len(zones) == 1 or None not in zones:
            return pl.Datetime("us", zones.pop() if len(zones) == 1 else "UTC")
    types = " but ".join(f"{kind} in {file}" for kind, file in files.items())
    raise DataError(f"Column {name!r} is {types}. Give it one type in every file.")
