"""Parquet files, whose columns come with their types."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import Any
from urllib.parse import unquote

import polars as pl

from betahat.data import lazy
from betahat.data.source import Rows
from betahat.data.streamed import StreamedBatch, StreamedRows
from betahat.errors import DataError, listing
from betahat.io.source import FileSource, lacking
from betahat.io.storage import File

_PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class _Scan:
    file: File
    query: pl.LazyFrame
    schema: pl.Schema
    count: int


@dataclass(frozen=True)
class _Slice:
    name: str
    query: pl.LazyFrame


class Parquet(FileSource):
    def __init__(self, files: Sequence[File], root: str | None) -> None:
        """Folders named `key=value` below `root` give their files a column."""
        self._scans = [_scan(file, keys) for file, keys in zip(files, _partitions(files, root), strict=True)]
        self.header = tuple(self._scans[0].schema)
        self.names = tuple(name for name in self.header if not _PANDAS_INDEX.fullmatch(name))

    def select(self, names: Sequence[str]) -> Rows:
        rows = _ParquetRows(self._scans, names, None, self.client)
        cells = sum(scan.count for scan in self._scans) * max(1, len(names))
        return rows.in_memory() if cells <= lazy.HELD_CELLS else rows

    def select_with_cells(self, names: Sequence[str]) -> StreamedRows[_Slice]:
        return _ParquetRows(self._scans, names, self.header, self.client)


class _ParquetRows(StreamedRows[_Slice]):
    def __init__(
        self, scans: Sequence[_Scan], names: Sequence[str], header: Sequence[str] | None, client: Any
    ) -> None:
        read = header or names or scans[0].schema.names()[:1]
        self._types = {name: _common_type(scans, name) for name in read}
        self._scans = [scan for scan in scans if scan.count] or scans[:1]
        coded = [name for name in names if isinstance(self._types[name], pl.Categorical)]
        orders: dict[str, list[str]] = {}
        if coded and find_spec("pyarrow"):
            orders = _declared_orders(self._scans, coded)
        elif coded:
            self.notes = [
                f"The categories of {listing(list(map(repr, coded)))} were sorted as text. "
                "With pyarrow installed, they keep any order that the file declares."
            ]
        super().__init__(partial(_convert, names, orders, header is not None), len(names), client)
        self._size = lazy.batch_rows(len(read))
        self.expected_rows = sum(scan.count for scan in scans)
        self.expected_chunks = sum(-(-scan.count // self._size) for scan in scans)

    def chunks(self) -> Iterator[_Slice]:
        for scan in self._scans:
            scan.file.check_unchanged()
            places = {name: place for place, name in enumerate(scan.schema)}
            query = scan.query.select(pl.nth(places[name]).cast(kind) for name, kind in self._types.items())
            for start in range(0, max(scan.count, 1), self._size):
                yield _Slice(scan.file.name, query.slice(start, self._size))
            scan.file.check_unchanged()

    def locate(self, row: int) -> str:
        for scan in self._scans:
            if row < scan.count:
                break
            row -= scan.count
        return f"row {row + 1} of {scan.file.name}"


def _convert(
    names: Sequence[str], orders: Mapping[str, list[str]], with_cells: bool, chunk: _Slice
) -> StreamedBatch:
    with lazy.reading(chunk.name):
        frame = chunk.query.collect()
    piece = lazy.polars_piece(names, frame)
    for name, labels in orders.items():
        piece.columns[name] = lazy.declared(piece.columns[name], labels)
    piece.cells = frame if with_cells else None
    return piece


def _declared_orders(scans: Sequence[_Scan], names: Sequence[str]) -> dict[str, list[str]]:
    """pandas and R keep the order of categories only in a column's dictionary, which polars drops."""
    from pyarrow import ArrowException, BufferReader, parquet

    orders: dict[str, list[str]] = {}
    for scan in scans:
        place = scan.file.place
        source = BufferReader(place) if isinstance(place, bytes) else place
        # A damaged file is reported by the pass. polars marks its own categoricals, which declare no order.
        with suppress(ArrowException, OSError), parquet.ParquetFile(source) as stored:
            fields = [f for f in stored.schema_arrow if f.name in names and "_PL_" not in str(f.metadata)]
            read = [field.name for field in fields if hasattr(field.type, "ordered")]
            for first in islice(stored.iter_batches(1, columns=read), 1 if read else 0):
                for name in read:
                    orders.setdefault(name, []).extend(first[name].dictionary.to_pylist())
    return {name: list(dict.fromkeys(labels)) for name, labels in orders.items()}


def _scan(file: File, keys: Mapping[str, pl.Expr]) -> _Scan:
    with lazy.reading(f"{file.name} as Parquet"):
        query = pl.scan_parquet(file.place, glob=False, hive_partitioning=False)
        count = query.select(pl.len()).collect().item()
        stored = query.collect_schema()
        query = query.with_columns(value.alias(key) for key, value in keys.items() if key not in stored)
        return _Scan(file, query, query.collect_schema(), count)


def _partitions(files: Sequence[File], root: str | None) -> list[dict[str, pl.Expr]]:
    found = []
    for file in files:
        folders = os.path.relpath(file.name, root).split(os.sep)[:-1] if root else []
        found.append(
            {key: unquote(value) for key, _, value in (f.partition("=") for f in folders) if key and value}
        )
    absent = "__HIVE_DEFAULT_PARTITION__"
    words = {
        key
        for keys in found
        for key, v in keys.items()
        if not re.fullmatch(rf"-?\d{{1,15}}(\.\d+)?|{absent}", v)
    }
    return [
        {
            key: pl.lit(None if value == absent else value, pl.String).cast(
                pl.String if key in words else pl.Float64
            )
            for key, value in keys.items()
        }
        for keys in found
    ]


def _common_type(scans: Sequence[_Scan], name: str) -> pl.DataType:
    """The type that the column has in every file, or can be given without loss."""
    files: dict[pl.DataType, str] = {}
    for scan in scans:
        if name not in scan.schema:
            raise lacking(scan.file.name, name)
        if scan.schema[name] != pl.Null:
            files.setdefault(scan.schema[name], scan.file.name)
    if len(files) <= 1:
        return next(iter(files), pl.Null())
    if all(kind.is_numeric() for kind in files):
        return pl.Float64()
    if all(isinstance(kind, pl.String | pl.Categorical | pl.Enum) for kind in files):
        return pl.String()
    if all(isinstance(kind, pl.Datetime) for kind in files):
        return pl.Datetime("us")
    types = " but ".join(f"{kind} in {file}" for kind, file in files.items())
    raise DataError(f"Column {name!r} is {types}. Give it one type in every file.")
