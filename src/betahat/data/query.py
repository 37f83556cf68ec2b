"""Tables that are queries, not data.

A query may give other rows, or the same in another order, each time that it runs. So it runs once, and every
pass reads a copy of its result.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from operator import call
from typing import Any, TypeAlias

from betahat.data.source import Rows, digest
from betahat.data.streamed import StreamedBatch, StreamedRows, StreamedSource
from betahat.errors import DataError, listing

SPARE_COLUMNS = 16
"""How many columns are copied besides the model's, for the folds or clusters that may be asked for later."""

Loader: TypeAlias = Callable[[], StreamedBatch]


class QueryResult(ABC):
    """Some columns of one run of a query."""

    names: Sequence[str]
    count: int | None = None

    @abstractmethod
    def batches(self, names: Sequence[str]) -> int: ...

    @abstractmethod
    def loaders(self, names: Sequence[str]) -> Iterator[Loader]:
        """One for each batch, to be called in this process."""

    def remote_loaders(self, names: Sequence[str], client: Any) -> Iterator[Loader]:
        """The same, to be sent to a cluster's workers."""
        return (partial(narrowed, names, load()) for load in self.loaders(names))

    def select(self, names: Sequence[str], client: Any) -> Rows:
        return _QueryRows(self, names, client)


def narrowed(names: Sequence[str], batch: StreamedBatch) -> StreamedBatch:
    zones = {name: zone for name, zone in batch.zones.items() if name in names}
    return StreamedBatch({name: batch.columns[name] for name in names}, batch.size, zones=zones)


class QuerySource(StreamedSource):
    query: Any
    _result: QueryResult | None = None
    _selected: Sequence[str] = ()

    @abstractmethod
    def run(self, names: Sequence[str]) -> QueryResult: ...

    @abstractmethod
    def spare_columns(self) -> dict[str, bool]:
        """Every column of a type that a model can use, and whether it holds floats, as few keys do."""

    def __getstate__(self) -> dict[str, Any]:
        """The result stands in for the query, which may hold functions that cannot be pickled."""
        return super().__getstate__() | ({} if self._result is None else {"query": None})

    def select(self, names: Sequence[str]) -> Rows:
        selected = list(dict.fromkeys([*self._selected, *names])) or self.names[:1]
        if self._result is None:
            self._result = self._run_with_spares(selected)
        elif lacking := [repr(name) for name in names if name not in self._result.names]:
            again = None if self.query is None else self._run_with_spares(selected)
            if again is None or self._digests(again) != self._digests(self._result):
                raise DataError(
                    f"The copy of the query's result has no column {listing(lacking)}, and the query cannot "
                    "be made to give the same rows again. Select only the columns that you need in the "
                    "query, or save its result to Parquet, and fit that."
                )
            self._result = again
        self._selected = selected
        return self._result.select(names, self.client)

    def _run_with_spares(self, names: Sequence[str]) -> QueryResult:
        floats = self.spare_columns()
        spare = sorted((name for name in floats if name not in names), key=floats.__getitem__)
        if spare:
            # A column that the model does not use must cause no error. Any other error comes again below.
            with suppress(Exception):
                return self.run([*names, *spare[:SPARE_COLUMNS]])
        return self.run(names)

    def _digests(self, result: QueryResult) -> list[int]:
        return list(_QueryRows(result, self._selected, self.client).map(digest))


class _QueryRows(StreamedRows[Loader]):
    def __init__(self, result: QueryResult, names: Sequence[str], client: Any) -> None:
        self._result, self._names, self.expected_rows = result, names, result.count
        super().__init__(call, len(names), client)
        self.expected_chunks = result.batches(names)

    def chunks(self) -> Iterable[Loader]:
        if self.on_cluster:
            return self._result.remote_loaders(self._names, self.client)
        return self._result.loaders(self._names)

    def load(self, chunk: Loader) -> StreamedBatch:
        (batch,) = self.run([chunk])
        return batch
