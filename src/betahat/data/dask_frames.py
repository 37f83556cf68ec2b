"""Dask DataFrames. All their partitions are computed together, once, and are then the batches."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from betahat.data.cluster import is_running, persist, run_on
from betahat.data.columns import Column, Factor
from betahat.data.convert import label_of
from betahat.data.frames import PandasSource
from betahat.data.lazy import declared
from betahat.data.output import PandasOutput
from betahat.data.query import Loader, QueryResult, QuerySource, narrowed
from betahat.data.source import digest
from betahat.data.streamed import StreamedBatch
from betahat.data.temporary import Span, TemporaryCopy
from betahat.errors import DataError
from betahat.parallel import thread_count


class DaskSource(QuerySource):
    def __init__(self, frame: Any) -> None:
        self.query = frame
        self.names, self.output = tuple(map(str, frame.columns)), PandasOutput()
        if distributed := sys.modules.get("distributed"):
            with suppress(ValueError):  # there is none
                self.client = distributed.default_client()

    def spare_columns(self) -> dict[str, bool]:
        kinds = self.query.dtypes.items()
        return {str(name): kind.kind == "f" for name, kind in kinds if kind != np.dtype(object)}

    def run(self, names: Sequence[str]) -> QueryResult:
        needed = [column for column in self.query.columns if str(column) in names]
        return _Partitions(self.query[needed], names, self.client if self.on_cluster else None)


class _StoredColumn(NamedTuple):
    dtype: np.dtype[Any]
    values: Span
    labels: Span | None
    """A factor's kind and labels, as JSON."""


class _StoredBatch(NamedTuple):
    columns: dict[str, _StoredColumn]
    size: int
    zones: dict[str, str]


class _Partitions(QueryResult):
    """They stay on the cluster's workers, if there is a cluster. Otherwise they go to a temporary file."""

    def __init__(self, frame: Any, names: Sequence[str], client: Any) -> None:
        from dask import delayed

        self.names, self._client = names, client
        self._parts = [delayed(_pandas_batch, pure=False)(names, part) for part in frame.to_delayed()]
        self._size, self._copy = len(self._parts), TemporaryCopy()
        self._stored: Sequence[_StoredBatch] = () if client else self._compute_here()
        self._futures = persist(client, self._parts) if client else ()
        self._digests = list(run_on(client, (partial(digest, f) for f in self._futures))) if client else ()

    def __getstate__(self) -> dict[str, Any]:
        if not self._stored:
            live = is_running(self._client)
            self._stored = list(map(self._store, self._fetched())) if live else self._compute_here()
        return vars(self) | {"_client": None, "_parts": (), "_futures": ()}

    def batches(self, names: Sequence[str]) -> int:
        return self._size

    def loaders(self, names: Sequence[str]) -> Iterator[Loader]:
        if not self._stored and is_running(self._client):
            return (partial(narrowed, names, batch) for batch in self._fetched())
        self._stored = self._stored or self._compute_here()  # they went with the cluster
        return (partial(self._load, names, stored) for stored in self._stored)

    def remote_loaders(self, names: Sequence[str], client: Any) -> Iterator[Loader]:
        if client is not self._client:
            return super().remote_loaders(names, client)
        return (partial(_verified, names, *pair) for pair in zip(self._futures, self._digests, strict=True))

    def _fetched(self) -> Iterator[StreamedBatch]:
        for future, expected in zip(self._futures, self._digests, strict=True):
            yield _verified(self.names, future.result(), expected)

    def _compute_here(self) -> Sequence[_StoredBatch]:
        import dask

        store = dask.delayed(self._store, pure=False)
        serial = dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded")
        scheduler = "sync" if serial else "threads"  # other processes could not write to the copy
        stored: Sequence[_StoredBatch] = dask.compute(
            *map(store, self._parts), scheduler=scheduler, num_workers=thread_count()
        )
        return stored

    def _store(self, batch: StreamedBatch) -> _StoredBatch:
        columns = {}
        for name, column in batch.columns.items():
            values, labels = column, None
            if isinstance(column, Factor):
                values = column.codes
                labels = self._copy.append(json.dumps([column.kind, list(column.labels)]).encode())
            assert isinstance(values, np.ndarray)
            columns[name] = _StoredColumn(values.dtype, self._copy.append(values.tobytes()), labels)
        return _StoredBatch(columns, batch.size, dict(batch.zones))

    def _load(self, names: Sequence[str], stored: _StoredBatch) -> StreamedBatch:
        columns: dict[str, Column] = {}
        for name in names:
            dtype, span, labelled = stored.columns[name]
            columns[name] = values = np.frombuffer(self._copy.read(span), dtype)
            if labelled:
                kind, labels = json.loads(self._copy.read(labelled))
                columns[name] = Factor(values, labels, kind)
        return narrowed(names, StreamedBatch(columns, stored.size, zones=stored.zones))


def _verified(names: Sequence[str], batch: StreamedBatch, expected: int) -> StreamedBatch:
    """Dask computes a dead worker's partitions again, and they may then not fit together with the rest."""
    if digest(batch) != expected:
        raise DataError(
            "The cluster lost part of the Dask DataFrame, which came out differently when it was computed "
            "again. Fit the model again, or save the DataFrame to Parquet and fit that."
        )
    return narrowed(names, batch)


def _pandas_batch(names: Sequence[str], frame: Any) -> StreamedBatch:
    source = PandasSource(frame)
    stored, zones = source.columns(names)
    columns = {name: column[:] for name, column in stored.items()}
    for name in names:
        categories = getattr(source.values(name).dtype, "categories", None)
        if categories is not None:
            columns[name] = declared(columns[name], [label_of(value) for value in categories.tolist()])
    return StreamedBatch(columns, len(frame), zones=zones)
