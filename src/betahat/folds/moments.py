"""Each fold's moments, from one pass over the rows.

They are in the coordinates of the solution's `axes`, in which the moments of all the rows are the identity.
So a training set's are as well conditioned as they can be, however collinear the columns. The model's columns
are there the `vectors` V of `ReducedRows`, so on rows whose moments are H their cross-products are VHV'.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Column
from betahat.design import Chunk
from betahat.errors import DataError, LimitError, option
from betahat.folds.assignment import Folds, distinct, in_order
from betahat.linalg import Block, Solution, moments_by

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

    def slices(self) -> list[slice]:
        """As many folds at a time as make a temporary array of moderate size."""
        return slices(len(self.labels), self.total.size)

    def only(self, labels: Sequence[Any]) -> "FoldMoments":
        """These folds, with the same training sets."""
        places = {label: place for place, label in enumerate(self.labels)}
        wanted = [places[label] for label in labels]
        return replace(self, labels=list(labels), n=self.n[wanted], held_out=self.held_out[wanted])

    def squared_errors(self, residuals: Floats) -> Floats:
        """Their sums on each fold, given each fold's own models as folds × models × axes."""
        return squared_errors(residuals, self.held_out)


def fold_moments(folds: Folds, solution: Solution, without: Indices | None = None) -> FoldMoments:
    """Call it under `numerics`. `without` holds the numbers of rows to leave out, which may empty a fold."""
    if solution.n > most_folds(solution.size):
        check_memory(folds.count_if_many(), solution.size)
    work = partial(_chunk_moments, solution, folds.assign, without)
    sums, axes = reduce(FoldSums.merge, folds.scan.map(work, solution.exact)), solution.axes()
    labels, order = ordered(sums.places, folds)
    held_out = np.empty((len(labels), axes.shape[1], axes.shape[1]))
    for some in slices(len(labels), solution.size**2):
        held_out[some] = axes.T @ sums.grams[order[some]] @ axes
    return FoldMoments(labels, sums.n[order], held_out, int(sums.n.sum()), held_out.sum(axis=0))


@dataclass(slots=True)
class FoldSums:
    """Each fold's rows and cross-products, in the order that the folds were met, and then spare room."""

    places: dict[Any, int]
    n: Indices
    grams: Floats

    @staticmethod
    def of(block: Block, labels: Sequence[Any], codes: Indices) -> "FoldSums":
        check_memory(len(labels), block.size)
        moments = moments_by(block, codes, len(labels))
        return FoldSums({label: at for at, label in enumerate(labels)}, moments.n, moments.grams())

    def merge(self, other: "FoldSums") -> "FoldSums":
        """Adds `other` in place."""
        places, size = self.places, self.grams.shape[1]
        at = [places.setdefault(label, len(places)) for label in other.places]
        if len(places) > len(self.n):
            check_memory(len(places), size)
            room = max(len(places), min(2 * len(self.n), most_folds(size)))
            self.n, self.grams = _extended(self.n, room), _extended(self.grams, room)
        where = slice(len(at)) if at == list(range(len(at))) else at  # a slice is added to without a copy
        self.n[where] += other.n[: len(at)]
        self.grams[where] += other.grams[: len(at)]
        return self


def ordered(places: Mapping[Any, int], folds: Folds | None) -> tuple[list[Any], Indices]:
    """The labels in order, and their places."""
    if len(places) < 2 and folds and folds.column is not None:
        raise DataError(
            f"Column {folds.column!r} has one value in the rows used, and there must be two folds or more."
        )
    labels = in_order(places)
    return labels, np.array([places[label] for label in labels])


def pooled(errors: Floats, sizes: Floats | Indices) -> tuple[Floats, Floats]:
    """From each fold's summed errors (folds × models), their mean over rows and its standard error."""
    errors, sizes = errors[sizes > 0], sizes[sizes > 0]
    mean = errors.sum(axis=0) / (n := sizes.sum())
    scale = np.where(mean > 0, mean, 1.0)  # so that the squares stay in range
    variance = sizes @ np.square((errors / sizes[:, None] - mean) / scale) / n
    return mean, np.sqrt(variance / (len(sizes) - 1)) * scale


def squared_errors(residuals: Floats, moments: Floats) -> Floats:
    squares: Floats = np.maximum(np.vecdot(residuals @ moments, residuals), 0.0)
    return squares


def _chunk_moments(
    solution: Solution, assign: Callable[[Chunk], Column], without: Indices | None, chunk: Chunk
) -> FoldSums:
    labels, codes = distinct(assign(chunk))
    block = replace(solution.project(chunk.block, consume=True).block, low=None)
    if without is not None:
        rows = np.flatnonzero(~np.isin(chunk.rows, without))
        block, codes = block.take(rows), codes[rows]
    return FoldSums.of(block, labels, codes)


def _extended(array: Any, length: int) -> Any:
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def slices(count: int, cells: int, room: int = _SLICE_CELLS) -> list[slice]:
    """As many folds at a time as there is room for, if each takes so many cells."""
    step = max(1, room // cells)
    return [slice(start, start + step) for start in range(0, count, step)]


def most_folds(size: int) -> int:
    return _MOST_CELLS // (size * size + _FOLD_CELLS)


def check_memory(count: int, size: int) -> None:
    if count > most_folds(size):
        raise LimitError(
            f"More than {most_folds(size):,} folds of {size - 1:,} columns would need over a gigabyte. "
            f"Give {option('folds')} a smaller count."
        )
