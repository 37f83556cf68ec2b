"""Rows that are already in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from betahat.arrays import Floats, Indices, read_only
from betahat.data.columns import Batch, Factor
from betahat.data.convert import Stored, copied, cut
from betahat.data.source import Digest, Part, Rows, digest

COPIED_CELLS = 1 << 20
"""A table of up to this many cells is copied, so that nothing done to the original affects a fit."""

_FEWEST_ROWS, _MOST_ROWS = 1 << 12, 1 << 17
_LEAST_ROOM, _MOST_ROOM = 15 << 15, 1 << 20  # cells: just under 4 MB, and 8 MB
_SOME_COLUMNS = 16
_ONE_BATCH = 1 << 15  # rows that are quicker to work through than to share among threads


class MemoryRows(Rows):
    count: int
    _sample: Batch | None = None

    def __init__(
        self,
        columns: dict[str, Stored],
        count: int,
        notes: Sequence[str] = (),
        locate: Callable[[int], str] | None = None,
        zones: Mapping[str, str] | None = None,
    ) -> None:
        self._zones = zones or {}
        self.count, self.notes, self._locate = count, notes, locate
        self._private = count * len(columns) <= COPIED_CELLS
        if self._private:
            copies = copied(columns)
            columns = dict(copies)
            if count <= _ONE_BATCH:
                self.whole = Batch(copies, count, zones=self._zones)
        self._columns = columns
        self._room = min(max(count * len(columns) // 30, _LEAST_ROOM), _MOST_ROOM)

    @property
    def zones(self) -> Mapping[str, str]:
        return self._zones

    def parts(self) -> Iterator[Part]:
        for start in range(0, max(self.count, 1), self._batch_rows):
            yield partial(self._batch, start, min(start + self._batch_rows, self.count))

    @cached_property
    def _batch_rows(self) -> int:
        """Worked out once, since a pickled copy lays its columns out otherwise."""
        # Threads take turns at the interpreter between calls, so batches are as long as memory allows.
        # Their size depends on the table alone, so the sums are the same at any thread count.
        size = self._room // max(1, len(self._columns))
        size *= 2 if all(map(_needs_no_copy, self._columns.values())) else 1
        size = min(max(size, _FEWEST_ROWS), _MOST_ROWS)
        pairs = max(1, round(self.count / size / 2))  # equal batches, so that no thread ends up idle
        unit = 512 if size > 2 * _FEWEST_ROWS else 8
        return max(1, -(-self.count // (2 * pairs * unit))) * unit

    def sample(self, most: int) -> Batch:
        if self.whole is not None and self.count <= most:
            return self.whole
        if self._sample is None or self._sample.size != most:
            # Neighbouring rows share a cache line, which is what a row of many columns costs.
            run = 8 if len(self._columns) > most else 4 if len(self._columns) > _SOME_COLUMNS else 1
            run = run if most % run == 0 and self.count > most else 1
            rows = (spread(self.count // run, most // run)[:, None] * run + np.arange(run)).ravel()
            self._sample = Batch(cut(self._columns, rows), len(rows), zones=self._zones)
        return self._sample

    def locate(self, row: int) -> str:
        return self._locate(row) if self._locate else super().locate(row)

    def _digest(self) -> Digest | None:
        # Even an immutable frame may share its memory with an array, so all but our own copies are checked.
        return None if self._private else _digest_of_numbers

    def _batch(self, start: int, stop: int) -> Batch:
        columns = cut(self._columns, slice(start, stop))
        return Batch(columns, stop - start, start, zones=self._zones, room=self._room)


def _digest_of_numbers(batch: Batch) -> int:
    """A factor's codes and labels are already ours."""
    return digest(Batch({k: c for k, c in batch.columns.items() if not isinstance(c, Factor)}, batch.size))


def spread(count: int, most: int) -> Indices:
    """Up to `most` rows of `count`, one from each stretch, at places that follow no period in the data."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(0, (most + 1) * count, count) // most
    rows: Indices = edges[:-1] + (_scattered(most) * (edges[1:] - edges[:-1])).astype(np.intp)
    return rows


@lru_cache(maxsize=8)
def _scattered(count: int) -> Floats:
    """Numbers from 0 to 1, by the golden ratio."""
    return read_only(np.square(np.arange(count)) * 0.6180339887498949 % 1)


def _needs_no_copy(column: Stored) -> bool:
    return isinstance(column, Factor) or (isinstance(column, np.ndarray) and column.flags.c_contiguous)
