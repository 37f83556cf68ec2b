"""Each fold's moments, from one pass over the rows.

They are in the coordinates of the solution's `axes`, in which the moments of all the rows are the identity.
So a training set's are as well conditioned as they can be, however collinear the columns. The model's columns
are there the `vectors` V of `ReducedRows`, so on rows whose moments are H their cross-products are VHV'.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Column
from betahat.design import Chunk
from betahat.errors import DataError, LimitError, option
from betahat.folds.assignment import Folds, distinct, in_order
from betahat.linalg import Solution, moments_by

_MOST_CELLS = 1 << 27
_FOLD_CELLS = 30  # what a fold's label and results cost
_SLICE_CELLS = 1 << 20


@dataclass(frozen=True, slots=True)
class FoldMoments:
    labels: list[Any]
    """In order."""
    n: Indices
    """The rows of each fold."""
    held_out: Floats
    """folds × axes × axes."""
    total_n: int
    total: Floats

    def training(self, folds: int | slice) -> Floats:
        """The moments of the rows outside one fold, or outside each of several."""
        moments: Floats = self.total - self.held_out[folds]
        return moments

    def slices(self) -> Iterator[slice]:
        """As many folds at a time as make a temporary array of moderate size."""
        return _slices(len(self.labels), self.total.size)

    def only(self, labels: Sequence[Any]) -> "FoldMoments":
        """These folds, with the same training sets."""
        places = {label: place for place, label in enumerate(self.labels)}
        wanted = [places[label] for label in labels]
        return replace(self, labels=list(labels), n=self.n[wanted], held_out=self.held_out[wanted])

    def squared_errors(self, residuals: Floats) -> Floats:
        """Their sums on each fold, given each fold's own models as folds × models × axes."""
        squares: Floats = np.maximum(np.vecdot(residuals @ self.held_out, residuals), 0.0)
        return squares


def fold_moments(folds: Folds, solution: Solution, without: Indices | None = None) -> FoldMoments:
    """Call it under `numerics`. `without` holds the numbers of rows to leave out, which may empty a fold."""
    places, size = dict[Any, int](), solution.size
    n, grams = np.zeros(0, np.intp), np.zeros((0, size, size))
    work = partial(_chunk_moments, solution, folds.assign, without)
    for labels, counts, products in folds.scan.map(work, solution.exact):
        at = [places.setdefault(label, len(places)) for label in labels]
        if not len(n):
            n, grams = counts, products
            continue
        if len(places) > len(n):
            _check_memory(len(places), size)
            room = max(len(places), min(2 * len(n), _most_folds(size)))
            n, grams = _extended(n, room), _extended(grams, room)
        where = slice(len(at)) if at == list(range(len(at))) else at  # a slice is added to without a copy
        n[where] += counts
        grams[where] += products
    if len(places) < 2 and folds.column is not None:
        raise DataError(
            f"Column {folds.column!r} has one value in the rows used, and there must be two folds or more."
        )
    labels, axes = in_order(places), solution.axes()
    order = np.array([places[label] for label in labels])
    held_out = np.empty((len(labels), axes.shape[1], axes.shape[1]))
    for some in _slices(len(labels), size * size):
        held_out[some] = axes.T @ grams[order[some]] @ axes
    return FoldMoments(labels, n[order], held_out, int(n.sum()), held_out.sum(axis=0))


def _chunk_moments(
    solution: Solution, assign: Callable[[Chunk], Column], without: Indices | None, chunk: Chunk
) -> tuple[list[Any], Indices, Floats]:
    labels, codes = distinct(assign(chunk))
    _check_memory(len(labels), solution.size)
    block = replace(solution.project(chunk.block, consume=True).block, low=None)
    if without is not None:
        rows = np.flatnonzero(~np.isin(chunk.rows, without))
        block, codes = block.take(rows), codes[rows]
    moments = moments_by(block, codes, len(labels))
    return labels, moments.n, moments.grams()


def _extended(array: Any, length: int) -> Any:
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def _slices(count: int, cells: int) -> Iterator[slice]:
    step = max(1, _SLICE_CELLS // cells)
    return (slice(start, start + step) for start in range(0, count, step))


def _most_folds(size: int) -> int:
    return _MOST_CELLS // (size * size + _FOLD_CELLS)


def _check_memory(count: int, size: int) -> None:
    if count > _most_folds(size):
        raise LimitError(
            f"More than {_most_folds(size):,} folds of {size - 1:,} columns would need over a gigabyte. "
            f"Give {option('folds')} a smaller count."
        )
