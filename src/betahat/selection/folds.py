"""Which fold each row is in."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from betahat.arrays import Indices
from betahat.data import Factor, RowError
from betahat.data.columns import is_missing
from betahat.data.convert import label_of
from betahat.design import Chunk, Scan
from betahat.model import Fit
from betahat.model.extra_columns import identifiers

_DECK = 1 << 16  # rows that are shuffled together, so that no table is too long to deal

Dealt: TypeAlias = tuple[Sequence[Hashable], Indices]
"""Some folds, and the place among them of each of a chunk's rows."""


class Folding(NamedTuple):
    scan: Scan
    deal: Callable[[Chunk], Dealt]
    """It refers to no data, so that it can be sent to other machines."""


def by_count(fit: Fit, scan: Scan, count: int, seed: int | None) -> Folding:
    """Folds whose sizes differ by one at most. With no seed, the rows are dealt in order."""
    before: dict[int, int] | None = None
    if scan.rows.whole is None and scan.rows.count != fit.n:
        before, total = {}, 0
        for start, rows in scan.map(_extent):
            before.setdefault(start, total)
            total += rows
    return Folding(scan, _Deck(fit.n, count, seed, before))


def by_column(fit: Fit, scan: Scan, name: str) -> Folding:
    wider, name = fit._model.extra_column(name, in_order=False)
    return Folding(scan if wider.rows is scan.rows else Scan(scan.coder, wider.rows), _Column(name))


def fold_name(fold: Hashable) -> str:
    return str(fold) if isinstance(fold, str | np.datetime64 | np.timedelta64) else label_of(fold)


def _extent(chunk: Chunk) -> tuple[int, int]:
    return chunk.frame.batch.start, chunk.block.rows


@dataclass(frozen=True)
class _Deck:
    """A row's fold depends only on the seed and on its place among the rows used, however they are read."""

    n: int
    count: int
    seed: int | None
    before: Mapping[int, int] | None
    """The rows used before each batch, by its first row. None if every earlier row is used."""

    def __call__(self, chunk: Chunk) -> Dealt:
        frame, within = chunk.frame, chunk.within
        first = within.start if isinstance(within, slice) else np.searchsorted(frame.usable, within[0])  # type: ignore[arg-type]
        first += frame.batch.start if self.before is None else self.before[frame.batch.start]
        start, stop = first // _DECK * _DECK, first + chunk.block.rows
        folds = np.concatenate([_deck(self.n, self.count, self.seed, at) for at in range(start, stop, _DECK)])
        return range(1, self.count + 1), folds[first - start : stop - start]


@lru_cache(maxsize=8)
def _deck(n: int, count: int, seed: int | None, start: int) -> Indices:
    folds = np.arange(start, min(start + _DECK, n)) % count
    if seed is not None:
        np.random.default_rng([seed, start]).shuffle(folds)
    return folds


@dataclass(frozen=True)
class _Column:
    name: str

    def __call__(self, chunk: Chunk) -> Dealt:
        column = identifiers(chunk, self.name)
        if (missing := is_missing(column)).any():
            raise RowError(
                f"Column {self.name!r} is missing in {{row}}, so that row is in no fold. Fill it in, or "
                "remove the row and fit again.",
                int(chunk.rows[missing.argmax()]) - chunk.frame.batch.start,
            )
        if isinstance(column, Factor):
            return column.labels, column.codes
        values, codes = np.unique(column, return_inverse=True)
        return list(values) if values.dtype.kind in "mM" else values.tolist(), codes
