"""polars LazyFrames, and polars frames as the batches of a streamed table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from betahat.data.columns import Column, Factor
from betahat.data.convert import is_usable, unusable
from betahat.data.copied_frames import CopiedFrames
from betahat.data.forks import check_polars_runs
from betahat.data.frames import PolarsSource, split_index
from betahat.data.query import Loader, QueryResult, QuerySource
from betahat.data.source import Rows
from betahat.data.streamed import StreamedBatch
from betahat.errors import DataError

HELD_CELLS = 1 << 22
"""A selection of up to this many cells is read into memory."""

BATCH_CELLS = 1 << 20
_MOST_ROWS = 1 << 18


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


class LazySource(QuerySource):
    def __init__(self, query: pl.LazyFrame) -> None:
        check_polars_runs()
        with reading("the LazyFrame"):
            self.query, self._schema = query, query.collect_schema()
        self.names, self.index_columns = split_index(self._schema.names())

    def spare_columns(self) -> dict[str, bool]:
        return {name: kind.is_float() for name, kind in self._schema.items() if is_usable(kind)}

    def run(self, names: Sequence[str]) -> QueryResult:
        check_polars_runs()
        for name in names:
            if not is_usable(self._schema[name]):
                raise unusable(name, self._schema[name])
        return _LazyResult(self.query, self._schema, names)


class _LazyResult(QueryResult):
    count: int

    def __init__(self, query: pl.LazyFrame, schema: pl.Schema, names: Sequence[str]) -> None:
        places = {name: place for place, name in enumerate(schema)}  # polars takes some names for patterns
        query = query.select(pl.nth([places[name] for name in names]))
        with reading("the LazyFrame"):
            size = batch_rows(len(names))
            frames = (piece for frame in query.collect_batches() for piece in frame.iter_slices(size))
            first = next(frames, None)
            if first is None:
                first = pl.DataFrame(schema={name: schema[name] for name in names})
            self._copy = CopiedFrames(chain([first], frames))
        self.names, self.count = names, self._copy.count

    def select(self, names: Sequence[str], client: Any) -> Rows:
        if self.count * max(1, len(names)) > HELD_CELLS:
            return super().select(names, client)
        return PolarsSource(self._rows(names, 0, self.count)).select(names)

    def batches(self, names: Sequence[str]) -> int:
        return max(1, -(-self.count // batch_rows(len(names))))

    def loaders(self, names: Sequence[str]) -> Iterator[Loader]:
        return (partial(self._batch, names, index) for index in range(self.batches(names)))

    def _batch(self, names: Sequence[str], index: int) -> StreamedBatch:
        size = batch_rows(len(names))
        return polars_piece(names, self._rows(names, index * size, size))

    def _rows(self, names: Sequence[str], start: int, size: int) -> pl.DataFrame:
        return self._copy.rows([self.names.index(name) for name in names] or [0], start, size)
