"""Tables that are queries, not data: polars LazyFrames and Dask DataFrames."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

import polars as pl

from betahat.data.cluster import as_delayed, outcome
from betahat.data.columns import Column, Factor
from betahat.data.convert import label_of
from betahat.data.frames import PandasSource, PolarsSource
from betahat.data.output import PandasOutput
from betahat.data.source import Rows
from betahat.data.streamed import StreamedBatch, StreamedRows, StreamedSource
from betahat.errors import DataError
from betahat.parallel import ordered_map

T = TypeVar("T")

HELD_CELLS = 1 << 22
"""A selection of up to this many cells is read into memory."""

BATCH_CELLS = 1 << 20
_MOST_ROWS = 1 << 18
_READ_AHEAD = "POLARS_CSV_CHUNK_PREFETCH_LIMIT"


def batch_rows(width: int) -> int:
    return max(1, min(BATCH_CELLS // max(1, width), _MOST_ROWS))


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Report polars' failures as the data's."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(f"Cannot read {what}: {reason}") from None


def polars_piece(names: Sequence[str], frame: pl.DataFrame) -> StreamedBatch:
    stored, zones = PolarsSource(frame).columns(names)
    columns = {name: column[:] for name, column in stored.items()}
    for name in names:
        if isinstance(kind := frame.get_column(name).dtype, pl.Enum):
            columns[name] = declared(columns[name], kind.categories.to_list())
    return StreamedBatch(columns, frame.height, zones=zones)


def declared(column: Column, labels: Sequence[str]) -> Factor:
    """With every declared label, since the order could not be pieced together from batches that lack some."""
    assert isinstance(column, Factor)
    places = {label: place for place, label in enumerate(labels)}
    codes = column.recode([places.setdefault(label, len(places)) for label in column.labels])
    return Factor(codes, list(places), "category")


class LazySource(StreamedSource):
    def __init__(self, query: pl.LazyFrame) -> None:
        self._query = query
        with reading("the LazyFrame"):
            self.names = tuple(query.collect_schema().names())

    def select(self, names: Sequence[str]) -> Rows:
        query = self._query.select(pl.nth([self.names.index(name) for name in names] or 0))
        most = HELD_CELLS // max(1, len(names))
        with reading("the LazyFrame"), _little_read_ahead():
            head = query.head(most + 1).collect(engine="streaming")
        if head.height <= most:
            return PolarsSource(head).select(names)
        rows = _LazyRows(query, names, self.client)
        rows.restart(rows.convert, polars_piece(names, head.head(batch_rows(len(names)))))
        return rows


class _LazyRows(StreamedRows[pl.DataFrame]):
    def __init__(self, query: pl.LazyFrame, names: Sequence[str], client: Any) -> None:
        super().__init__(partial(polars_piece, names), len(names), client)
        self._query, self._size = query, batch_rows(len(names))

    def chunks(self) -> Iterator[pl.DataFrame]:
        with reading("the LazyFrame"):
            yield from self._slices() if _seeks(self._query) else self._batches()

    def _slices(self) -> Iterator[pl.DataFrame]:
        """polars' own streaming would hold about eight row groups at once."""
        for start in range(0, self._query.select(pl.len()).collect().item() or 1, self._size):
            yield self._query.slice(start, self._size).collect()

    def _batches(self) -> Iterator[pl.DataFrame]:
        with _little_read_ahead():
            batches = self._query.collect_batches(chunk_size=self._size, engine="streaming")
            first = list(islice(batches, 1))
        yield from chain(first, batches)


def _seeks(query: pl.LazyFrame) -> bool:
    """Whether a slice is read straight from Parquet, without the rows before it."""
    plan = query.slice(1, 1).explain()
    return (
        plan.count(" SCAN ") == plan.count("Parquet SCAN ") == 1
        and "SLICE: Positive { offset: 1, len: 1 }" in plan
        and "SELECTION" not in plan
    )


@contextmanager
def _little_read_ahead() -> Iterator[None]:
    """For queries that start within it. polars takes its settings from the environment."""
    ours = _READ_AHEAD not in os.environ
    os.environ.setdefault(_READ_AHEAD, "1")
    try:
        yield
    finally:
        if ours:
            os.environ.pop(_READ_AHEAD, None)


class DaskSource(StreamedSource):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.names, self.output = tuple(map(str, frame.columns)), PandasOutput()

    def select(self, names: Sequence[str]) -> Rows:
        needed = [column for column in self._frame.columns if str(column) in names]
        return _DaskRows(self._frame[needed].to_delayed(), names, self.client)


class _DaskRows(StreamedRows[Any]):
    def __init__(self, partitions: Sequence[Any], names: Sequence[str], client: Any) -> None:
        super().__init__(partial(_pandas_piece, names), len(names), client)
        self._partitions, self.expected_chunks = partitions, len(partitions)

    def chunks(self) -> Sequence[Any]:
        return self._partitions

    def load(self, chunk: Any) -> StreamedBatch:
        return self.convert(chunk.compute(scheduler=self.client))

    def run(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        if self.client is not None and self.client.status == "running":
            return super().run(tasks)
        return ordered_map(lambda task: outcome(as_delayed(task).compute()), tasks)


def _pandas_piece(names: Sequence[str], frame: Any) -> StreamedBatch:
    source = PandasSource(frame)
    stored, zones = source.columns(names)
    columns = {name: column[:] for name, column in stored.items()}
    for name in names:
        categories = getattr(frame.dtypes.iloc[source.names.index(name)], "categories", None)
        if categories is not None:
            columns[name] = declared(columns[name], [label_of(value) for value in categories.tolist()])
    return StreamedBatch(columns, len(frame), zones=zones)
