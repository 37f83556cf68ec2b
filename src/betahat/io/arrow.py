"""What Parquet and Feather share: polars reads any slice of them, and pandas leaves its record in them."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from betahat.data import lazy
from betahat.data.frames import named_ranges
from betahat.io.partitions import Key
from betahat.io.storage import File
from betahat.io.typed import Columns, Slice, TypedFile


@dataclass(frozen=True)
class PandasRecord:
    index: Sequence[Any] = ()
    words: Sequence[str] = ()
    """The columns that were text."""
    categoricals: Sequence[str] = ()
    """polars gives those of numbers or dates the type of their categories."""

    @classmethod
    def of(cls, written: str | None) -> "PandasRecord":
        try:
            record = json.loads(written or "{}")
            words = [c["name"] for c in record["columns"] if c["pandas_type"] in ("unicode", "object")]
            coded = [c.get("field_name") for c in record["columns"] if c["pandas_type"] == "categorical"]
            return cls(list(record["index_columns"]), words, coded)
        except (ValueError, LookupError, TypeError):
            return cls()


@dataclass(frozen=True)
class SliceReader:
    stored: Callable[[], pl.LazyFrame]
    added: Mapping[str, Key | range]
    """Columns that are not stored: a partition's keys, and an index that only counts."""
    schema: Mapping[str, pl.DataType]
    """The stored columns, and then the added ones."""

    def read(self, names: Sequence[str], start: int, size: int) -> pl.DataFrame:
        places = {name: at for at, name in enumerate(self.schema)}  # polars takes some names for patterns
        stored = [places[name] for name in names if name not in self.added]
        frame = self.stored().select(pl.nth(stored or 0)).slice(start, size).collect()
        return self.completed(frame, names, start)

    def completed(self, frame: pl.DataFrame, names: Sequence[str], start: int) -> pl.DataFrame:
        """These columns, given the stored ones from that row on."""
        columns = (
            self._added(n, start, frame.height) if n in self.added else frame.get_column(n) for n in names
        )
        return pl.DataFrame(list(columns))

    def _added(self, name: str, start: int, size: int) -> pl.Series:
        if isinstance(value := self.added[name], range):
            return pl.Series(name, value[start : start + size], pl.Int64)
        return pl.Series(name, [value], self.schema[name]).new_from_index(0, size)


class ArrowFile(TypedFile):
    def __init__(
        self, file: File, stored: Callable[[], pl.LazyFrame], record: PandasRecord, keys: Mapping[str, Key]
    ) -> None:
        with lazy.reading(f"{file.name} as {file.format}"):
            query = stored()
            self._count, self.stored = query.select(pl.len()).collect().item(), dict(query.collect_schema())
        ranges = named_ranges(record.index, self._count)
        added = {name: value for name, value in {**ranges, **keys}.items() if name not in self.stored}
        types = {n: pl.Int64() if isinstance(v, range) else pl.Series([v]).dtype for n, v in added.items()}
        self._scan = SliceReader(stored, added, self.stored | types)
        self.file, self.names, self.record = file, list(self._scan.schema), record
        self.index = [*record.index, *(name for name in ranges if name not in self.stored)]

    def scan(self, names: Sequence[str]) -> SliceReader:
        return self._scan

    def columns(self, names: Sequence[str]) -> Columns:
        scan, size = self.scan(names), lazy.batch_rows(len(names))
        starts = range(0, max(self._count, 1), size)
        slices = partial(_slices, self.file, partial(scan.read, names, size=size), starts)
        whole = partial(_slices, self.file, partial(scan.read, names, size=self._count), range(1))
        schema = {name: scan.schema[name] for name in names}
        return Columns(schema, self._count, slices, len(starts), whole=whole)


def _slices(file: File, read: Callable[[int], pl.DataFrame], starts: range) -> Iterator[Slice]:
    file.check_unchanged()
    yield from (partial(read, start) for start in starts)
    file.check_unchanged()
