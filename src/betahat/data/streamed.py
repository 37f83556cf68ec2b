"""Rows that are read again for every pass, a chunk at a time, so that their number has no limit."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Self, TypeVar

import polars as pl

from betahat.data.cluster import is_running, run_on
from betahat.data.columns import Batch
from betahat.data.forks import check_polars_runs
from betahat.data.memory import MemoryRows, spread
from betahat.data.sampling import Draw, Reservoir, draw, join
from betahat.data.source import Part, Rows, Source
from betahat.parallel import ordered_map
from betahat.progress import progress

C = TypeVar("C")
T = TypeVar("T")


class _Distributable:
    client: Any = None
    """The `dask.distributed` client whose workers read the table, if any."""

    @property
    def on_cluster(self) -> bool:
        """A fit outlives its cluster, and then does its own reading."""
        return is_running(self.client)

    def __getstate__(self) -> dict[str, Any]:
        """A connection stays with the process that made it."""
        return vars(self) | {"client": None}

    def __copy__(self) -> Self:
        """Unlike a pickle, a copy keeps the connection."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


class StreamedSource(_Distributable, Source):
    """A table that may be larger than memory."""

    def with_client(self, client: Any) -> Self:
        twin = copy(self)
        twin.client = client
        return twin


@dataclass(slots=True)
class StreamedBatch(Batch):
    """A batch of a streamed table."""

    cells: pl.DataFrame | None = None
    """Every column as the file has it, where that was asked for."""
    drawn: Draw | None = None


class StreamedRows(_Distributable, Rows, Generic[C]):
    """A chunk says where some rows are. It is cheap to make and to send to a worker, which converts it."""

    streamed = True
    expected_chunks: int | None = None
    expected_rows: float | None = None

    def __init__(self, convert: Callable[[C], StreamedBatch], width: int, client: Any) -> None:
        check_polars_runs()
        self._width, self.client = width, client
        self.restart(convert)

    @abstractmethod
    def chunks(self) -> Iterable[C]:
        """At least one, and the same ones every time."""

    def restart(self, convert: Callable[[C], StreamedBatch], first: StreamedBatch | None = None) -> None:
        """Forget every pass so far. `first` is the first chunk, if it has been converted already."""
        self.convert, self._first = convert, first
        self._seen = self.count = None
        self.sizes: list[int] = []  # of the batches met so far
        self._reservoir = Reservoir(self._width, self.expected_rows)

    def parts(self) -> Iterator[Part]:
        for index, chunk in enumerate(self.chunks()):
            bar = self._reservoir.bar if self.count is None else None
            if index == 0 and self._first is not None and self.count is None:
                yield _Load(_unchanged, self._first, index, bar)
            else:
                yield _Load(self.convert, chunk, index, bar)

    def run(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        check_polars_runs()
        with progress("Reading", self.expected_chunks, "batches") as advance:
            for result in run_on(self.client, tasks) if self.on_cluster else super().run(tasks):
                advance(1)
                yield result

    def map(self, work: Callable[[Batch], T]) -> Iterator[T]:
        if self.count is None:
            self._reservoir = Reservoir(self._width, self.expected_rows)
        reservoir = self._reservoir
        for index, (size, drawn, result) in enumerate(super().map(partial(_work_on_piece, work))):
            self.sizes[index : index + 1] = [size]
            if drawn is not None:
                reservoir.add(drawn)
            yield result

    def sample(self, most: int) -> Batch:
        if self.count is not None:
            return self._reservoir.kept().smallest(most).batch
        if self._first is None:
            self._first = self.load(next(iter(self.chunks())))
        return self._first.take(spread(self._first.size, most))

    def load(self, chunk: C) -> StreamedBatch:
        return self.convert(chunk)

    def in_memory(self) -> MemoryRows:
        """A copy, which no longer depends on the source."""
        chunks = list(self.chunks())
        first = self._first or self.convert(chunks[0])
        pieces: Sequence[StreamedBatch] = (
            [first, *ordered_map(self.convert, chunks[1:])] if chunks[1:] else [first]
        )
        self.sizes, self._first = [piece.size for piece in pieces], None
        whole = join(pieces)
        return MemoryRows(dict(whole.columns), whole.size, self.notes, self.locate, whole.zones)


@dataclass(frozen=True)
class _Load(Generic[C]):
    convert: Callable[[C], StreamedBatch]
    chunk: C
    index: int
    bar: float | None

    def __call__(self) -> StreamedBatch:
        piece = self.convert(self.chunk)
        piece.drawn = None if self.bar is None else draw(piece, self.index, self.bar)
        return piece


def _unchanged(piece: StreamedBatch) -> StreamedBatch:
    return piece


def _work_on_piece(work: Callable[[Batch], T], piece: Batch) -> tuple[int, Draw | None, T]:
    assert isinstance(piece, StreamedBatch)
    return piece.size, piece.drawn, work(piece)
