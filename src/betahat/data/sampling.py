"""A uniform sample of a table that is seen once, a batch at a time.

Every row gets a seeded random key, and the sample is the rows with the smallest keys. So it is the same
whichever worker reads which batch, and in whatever order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from betahat.arrays import Floats
from betahat.data.columns import Batch, Column, Factor, concatenate
from betahat.data.convert import compact

_CELLS = 1 << 19
_FEWEST_ROWS, _MOST_ROWS = 1_000, 100_000


@dataclass(frozen=True)
class Draw:
    """Rows that may end up in the sample."""

    keys: Floats
    batch: Batch

    def smallest(self, most: int) -> "Draw":
        if len(self.keys) <= most:
            return self
        rows = np.sort(np.argpartition(self.keys, most)[:most])
        return Draw(self.keys[rows], self.batch.take(rows))


def draw(batch: Batch, seed: int, bar: float) -> Draw:
    """The rows of `batch` whose keys are under the bar."""
    keys = np.random.default_rng(seed).random(batch.size)
    rows = np.flatnonzero(keys < bar)
    columns = {name: _trimmed(column[rows]) for name, column in batch.columns.items()}
    return Draw(keys[rows], Batch(columns, len(rows), zones=batch.zones))


class Reservoir:
    def __init__(self, width: int, expected_rows: float | None) -> None:
        """A guess at the size saves drawing rows only to drop them. Too high, it shrinks the sample."""
        self._capacity = min(max(_CELLS // max(1, width), _FEWEST_ROWS), _MOST_ROWS)
        self.bar = min(1.0, 1.5 * self._capacity / expected_rows) if expected_rows else 1.0
        """No row with a larger key can get in any more."""
        self._draws: list[Draw] = []
        self._held = 0

    def add(self, drawn: Draw) -> None:
        self._draws.append(drawn)
        self._held += drawn.batch.size
        if self._held > 2 * self._capacity:
            kept = self.kept()
            kept.batch.columns = {name: _trimmed(column) for name, column in kept.batch.columns.items()}
            self._draws, self._held, self.bar = [kept], kept.batch.size, float(kept.keys.max())

    def kept(self) -> Draw:
        keys = np.concatenate([drawn.keys for drawn in self._draws])
        return Draw(keys, join([drawn.batch for drawn in self._draws])).smallest(self._capacity)


def join(batches: Sequence[Batch]) -> Batch:
    columns = {name: concatenate([batch.columns[name] for batch in batches]) for name in batches[0].columns}
    return Batch(columns, sum(batch.size for batch in batches), zones=batches[0].zones)


def _trimmed(column: Column) -> Column:
    """Without the text of rows that were left out, which would pile up."""
    if isinstance(column, Factor) and column.kind == "text":
        return replace(compact(column), doubt=column.doubt)
    return column
