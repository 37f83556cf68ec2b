"""Every fold's training set, for methods that need no least-squares solution first.

One pass keeps each fold's moments or, while there are few rows to a column, the rows themselves.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.data import Column
from betahat.design import Chunk, DroppedRows, RowSummary, Scan
from betahat.design.dropped_rows import no_rows
from betahat.errors import DataError
from betahat.folds.assignment import Folds, RowsUsed, distinct
from betahat.folds.moments import (
    FoldMoments,
    FoldSums,
    check_memory,
    fold_moments,
    most_folds,
    ordered,
    slices,
    squared_errors,
)
from betahat.linalg import Block, Preconditioner, accumulate
from betahat.linalg.standardized import (
    ColumnRoles,
    MomentProblems,
    Problems,
    RowProblems,
    Scales,
    eigenpairs,
    on_axes,
)
from betahat.model.estimate import solve_design

_ROWS_PER_COLUMN = 2  # up to which the rows are kept
_BEARABLE_LOSS, _BEARABLE_IN_FOLDS = 1e5, 1e9  # roundings, which leave 11 digits and 7
_STACK_CELLS = 1 << 23
_MOST_STACKED = 256


@dataclass(frozen=True)
class TrainingSets(ABC):
    n: Indices
    """The rows of each fold."""
    weights: Floats
    """Their sums in each fold."""

    @abstractmethod
    def whole(self, roles: ColumnRoles) -> Problems:
        """The one problem of all the rows."""

    @abstractmethod
    def training(self, roles: ColumnRoles, models: int) -> Iterator[tuple[slice, Problems]]:
        """Those without each fold, as many at a time as leave room for so many models of each."""

    @abstractmethod
    def errors(self, folds: slice, residuals: Floats) -> Floats:
        """The weighted sums of squares on each fold of its own folds × models × size combinations."""

    @abstractmethod
    def together(self) -> "TrainingSets":
        """With all the rows in one fold."""

    def _slices(self, cells: int) -> list[slice]:
        return slices(len(self.n), max(cells, _STACK_CELLS // _MOST_STACKED), _STACK_CELLS)


@dataclass(frozen=True)
class _FoldGrams(TrainingSets):
    grams: Floats

    def whole(self, roles: ColumnRoles) -> Problems:
        return MomentProblems.of(self.grams.sum(axis=0, keepdims=True), roles)

    def training(self, roles: ColumnRoles, models: int) -> Iterator[tuple[slice, Problems]]:
        # The other folds are added up. Taking one from the total would lose them beside a far outlier in it.
        size = self.grams.shape[1]
        stacks = self._slices(size * (size + models))
        totals = np.array([self.grams[some].sum(axis=0) for some in stacks])
        for some, elsewhere in zip(stacks, _sums_of_others(totals), strict=True):
            others = _sums_of_others(self.grams[some]) + elsewhere
            yield some, MomentProblems.of(others, roles)

    def errors(self, folds: slice, residuals: Floats) -> Floats:
        return squared_errors(residuals, self.grams[folds])

    def together(self) -> TrainingSets:
        return _FoldGrams(*(each.sum(axis=0, keepdims=True) for each in (self.n, self.weights, self.grams)))


@dataclass(frozen=True)
class _FoldRows(TrainingSets):
    columns: Floats
    """size × rows, weighted."""
    codes: Indices

    def whole(self, roles: ColumnRoles) -> Problems:
        return self._problems(np.ones((1, len(self.codes)), bool), roles)

    def training(self, roles: ColumnRoles, models: int) -> Iterator[tuple[slice, Problems]]:
        size, n = self.columns.shape
        for some in self._slices(size * models + min(size, n) ** 2):
            yield some, self._problems(self.codes != np.arange(len(self.n))[some, None], roles)

    def _problems(self, used: Mask, roles: ColumnRoles) -> Problems:
        if len(self.codes) <= len(self.columns):
            return RowProblems.of(self.columns, used, roles)
        each = (self.columns.compress(rows, 1) for rows in used)
        return MomentProblems.of(np.array([columns @ columns.T for columns in each]), roles)

    def errors(self, folds: slice, residuals: Floats) -> Floats:
        own = (self.columns[:, self.codes == fold] for fold in range(len(self.n))[folds])
        return np.array(
            [np.square(some @ rows).sum(axis=1) for some, rows in zip(residuals, own, strict=True)]
        )

    def together(self) -> TrainingSets:
        sums = self.n.sum(keepdims=True), self.weights.sum(keepdims=True)
        return _FoldRows(*sums, self.columns, np.zeros_like(self.codes))


@dataclass(frozen=True)
class _FoldAxes(TrainingSets):
    """Moments in coordinates where they lose no digits. Each training set becomes a few rows."""

    rough: TrainingSets
    columns: Floats
    """size × axes."""
    moments: FoldMoments | None
    """None if the rough ones will do for the folds."""

    def whole(self, roles: ColumnRoles) -> Problems:
        return _one_problem(self.columns, roles, self.rough.whole(roles).scales)

    def training(self, roles: ColumnRoles, models: int) -> Iterator[tuple[slice, Problems]]:
        for some, rough in self.rough.training(roles, models):
            if self.moments is None:
                yield some, rough
                continue
            for at, fold in enumerate(range(len(self.n))[some]):
                shares, directions = eigenpairs(self.moments.training(fold))
                columns = self.columns @ directions.T * np.sqrt(shares)
                yield slice(fold, fold + 1), _one_problem(columns, roles, rough.scales.only(at))

    def errors(self, folds: slice, residuals: Floats) -> Floats:
        if self.moments is None:
            return self.rough.errors(folds, residuals)
        return squared_errors(residuals @ self.columns, self.moments.held_out[folds])

    def together(self) -> TrainingSets:
        sums = self.n.sum(keepdims=True), self.weights.sum(keepdims=True)
        return _FoldRows(*sums, self.columns, np.zeros(self.columns.shape[1], np.intp))


def _sums_of_others(grams: Floats) -> Floats:
    sums = np.zeros(grams.shape)
    for at in range(1, len(grams)):
        np.add(sums[at - 1], grams[at - 1], out=sums[at])
    later = np.zeros(grams.shape[1:])
    for at in reversed(range(1, len(grams))):
        later += grams[at]
        sums[at - 1] += later
    return sums


def _one_problem(columns: Floats, roles: ColumnRoles, scales: Scales) -> Problems:
    return RowProblems.of(columns, np.ones((1, columns.shape[1]), bool), roles, scales)


def refined(
    sets: TrainingSets, whole: Problems, scan: Scan, folds: Folds | None, working: Preconditioner
) -> TrainingSets:
    """These, unless the moments have lost digits. Then least squares makes the passes that recover them."""
    if not isinstance(whole, MomentProblems) or whole.loss() < _BEARABLE_LOSS:
        return sets
    solution = solve_design(scan).solution
    found = _FoldAxes(sets.n, sets.weights, sets, on_axes(solution, working, whole.roles), None)
    if folds is None:
        return found
    variances = found.whole(whole.roles)[0].spectrum().variances  # without exact dependencies
    loss = whole.cancellation * (variances[0] / variances[-1] if len(variances) else 1.0)
    return replace(found, moments=fold_moments(folds, solution)) if loss > _BEARABLE_IN_FOLDS else found


class _Labelled(NamedTuple):
    block: Block
    labels: list[Any]
    codes: Indices


def training_sets(
    scan: Scan, folds: Folds | None, working: Preconditioner
) -> tuple[TrainingSets, RowSummary]:
    """In the columns that `working` makes. With no `folds`, all the rows are in one."""
    layout = scan.design.layout
    most = most_folds(layout.size)
    count = folds.count_if_many() if folds and (scan.rows.count or most + 1) > most else 0
    if count > most and RowsUsed.of(scan).n > _ROWS_PER_COLUMN * layout.size:
        check_memory(count, layout.size)
    found, seen = scan.reduce(partial(_of_chunk, working, folds.assign if folds else None), _merged)
    if found is None:
        raise no_rows(seen.dropped_rows or DroppedRows())
    constant = layout.dense[0]
    made: TrainingSets
    if isinstance(found, FoldSums):
        order = ordered(found.places, folds)[1]
        grams = found.grams[order]
        made, squares = (
            _FoldGrams(found.n[order], grams[:, constant, constant], grams),
            np.einsum("fii->i", grams),
        )
    else:
        labels = ordered(dict.fromkeys((label for part in found for label in part.labels), 0), folds)[0]
        places = {label: at for at, label in enumerate(labels)}
        codes = np.concatenate([np.array([places[k] for k in part.labels])[part.codes] for part in found])
        columns = np.hstack([part.block.weighted().expanded() for part in found])
        sizes = np.bincount(codes), np.bincount(codes, np.square(columns[constant])).astype(np.float64)
        made, squares = _FoldRows(*sizes, columns, codes), np.vecdot(columns, columns)
    if not np.isfinite(squares).all():
        name = (*layout.names, "The response", "The response")[np.isfinite(squares).argmin()]
        raise DataError(f"{name} has values that are too far apart to square. Transform it, or remove them.")
    return made, seen


def _of_chunk(
    working: Preconditioner, assign: Callable[[Chunk], Column] | None, chunk: Chunk
) -> FoldSums | list[_Labelled]:
    few = chunk.block.rows <= _ROWS_PER_COLUMN * chunk.block.size
    labels, codes = distinct(assign(chunk)) if assign else ([0], np.zeros(chunk.block.rows, np.intp))
    part = _Labelled(working.apply(chunk.block, consume=not few), labels, codes)
    return [part] if few else _sums(part)


def _merged(one: FoldSums | list[_Labelled], other: FoldSums | list[_Labelled]) -> FoldSums | list[_Labelled]:
    if isinstance(one, list) and isinstance(other, list):
        one += other
        few = sum(part.block.rows for part in one) <= _ROWS_PER_COLUMN * one[0].block.size
        return one if few else _summed(one)
    return _summed(one).merge(_summed(other))


def _summed(parts: FoldSums | list[_Labelled]) -> FoldSums:
    return parts if isinstance(parts, FoldSums) else reduce(FoldSums.merge, map(_sums, parts))


def _sums(part: _Labelled) -> FoldSums:
    if len(part.labels) > 1:
        return FoldSums.of(*part)
    gram = accumulate(part.block, consume=True).gram()
    return FoldSums({part.labels[0]: 0}, np.array([part.block.rows]), gram[None])
