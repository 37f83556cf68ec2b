"""Each fold's moments, and the errors on it of models that were trained without it."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design import Chunk
from betahat.errors import BetahatError, LimitError
from betahat.linalg import Block, Moments, Solution, accumulate
from betahat.linalg.space import Space
from betahat.model.estimate import solve_design
from betahat.parallel import numerics
from betahat.progress import progress
from betahat.selection.folds import Dealt, Folding, fold_name
from betahat.selection.training import Outcome, Searched, Trained
from betahat.selection.unpredictable import Unpredictable

T = TypeVar("T", Outcome, Searched)

_BLIND = 1e-14  # the share of an undetermined direction that makes a row depend on it
_FAINT = 1e-22  # a share of a direction that is more than the rounding of that direction
_MOST_CELLS = 1 << 27


@dataclass(frozen=True)
class Holdout:
    folding: Folding
    solution: Solution
    axes: Floats
    moments: Mapping[Hashable, Moments]
    """By fold, in the folds' order."""
    total: Floats

    @classmethod
    def of(cls, folding: Folding, solution: Solution) -> Self:
        found = _fold_moments(folding, solution)[0]
        names: list[Any] = list(found)
        names.sort(key=lambda fold: fold.casefold() if isinstance(fold, str) else fold)
        axes, total = solution.axes(), np.zeros((solution.size, solution.size))
        for part in found.values():
            total += part.gram()
        return cls(folding, solution, axes, {fold: found[fold] for fold in names}, axes.T @ total @ axes)

    @property
    def n(self) -> int:
        return sum(part.n for part in self.moments.values())

    def each_fold(
        self, train: Callable[[Floats, int, Space | None], T], space: Space, intercept: bool
    ) -> list[T]:
        """Trains without each fold in turn. `intercept` is as for `Space.of`."""
        found, n = dict[Hashable, T](), self.n

        def without(fold: Hashable, exact: Space | None) -> T:
            try:
                return train(self._without(fold), n - self.moments[fold].n, exact)
            except BetahatError as error:
                raise type(error)(f"Without fold {fold_name(fold)}: {error}") from None

        with progress("Cross-validating", len(self.moments), "folds") as advance:
            for fold in self.moments:
                found[fold] = without(fold, None)
                advance(1)
        for fold in self._faint([outcome.unseen for outcome in found.values()]):
            found[fold] = without(fold, Space.of(self._solved_without(fold), intercept, space.lengths))
        return list(found.values())

    def _without(self, fold: Hashable) -> Floats:
        """The moments of a training set, in the coordinates of the solution's space."""
        return self.total - self.axes.T @ self.moments[fold].gram() @ self.axes

    def _faint(self, unseen: Sequence[Floats]) -> list[Hashable]:
        """The folds whose training sets do hold a little of a direction that they seemed to lack.

        That is the mark of a far outlier, beside which the other rows are lost in the moments' rounding.
        """
        suspects = {f: self.axes @ u.T for f, u in zip(self.moments, unseen, strict=True) if len(u)}
        if not suspects:
            return []
        shares = sum(
            self.folding.scan.map(
                partial(_shares, self.solution, self.folding.deal, suspects), self.solution.exact
            ),
            np.zeros(len(suspects)),
        )
        return [fold for fold, share in zip(suspects, shares, strict=True) if share > _FAINT]

    def _solved_without(self, fold: Hashable) -> Solution:
        """The solution for one training set, from passes over its rows."""
        with numerics():
            return solve_design(self.folding.scan, partial(_others, self.folding.deal, fold)).solution

    def errors(self, trained: Sequence[Trained]) -> tuple[Floats, Floats, Unpredictable]:
        """The summed squared errors as folds × models, the rows behind them, and the rows left out."""
        moments, lost = self.moments, Unpredictable()
        blind = {f: self.axes @ t.blind.T for f, t in zip(moments, trained, strict=True) if len(t.blind)}
        if blind:
            fewer, lost = _fold_moments(self.folding, self.solution, blind)
            moments = {**moments, **fewer}
        errors = [
            _squared_errors(models.residuals @ self.axes.T, part.gram())
            for part, models in zip(moments.values(), trained, strict=True)
        ]
        return np.array(errors), np.array([part.n for part in moments.values()]), lost


def _squared_errors(residuals: Floats, moments: Floats) -> Floats:
    squares: Floats = np.maximum(np.vecdot(residuals @ moments, residuals), 0.0)
    return squares


def _fold_moments(
    folding: Folding, solution: Solution, blind: Mapping[Hashable, Floats] | None = None
) -> tuple[dict[Hashable, Moments], Unpredictable]:
    """One pass. Given `blind` combinations, it covers only those folds, less the rows that depend on them."""
    totals, lost, cells = dict[Hashable, Moments](), Unpredictable(), 0
    work = partial(_chunk_moments, solution, folding.deal, blind)
    for moments, more in folding.scan.map(work, solution.exact):
        lost.add(more)
        for fold, part in moments.items():
            if fold in totals:
                totals[fold].merge(part)
            elif (cells := cells + 200 + sum(piece.size for piece in part.pieces)) <= _MOST_CELLS:
                totals[fold] = part
            else:
                raise _too_many(len(totals), solution.p)
    return totals, lost


def _too_many(folds: int, columns: int) -> LimitError:
    return LimitError(
        f"More than {folds:,} folds of {columns:,} columns would need over a gigabyte. Use fewer folds."
    )


def _chunk_moments(
    solution: Solution,
    deal: Callable[[Chunk], Dealt],
    blind: Mapping[Hashable, Floats] | None,
    chunk: Chunk,
) -> tuple[dict[Hashable, Moments], Unpredictable]:
    block = replace(solution.project(chunk.block, consume=True).block, low=None)
    moments, lost, cells = dict[Hashable, Moments](), Unpredictable(), 0
    for fold, rows in _grouped(*deal(chunk)):
        if blind is not None:
            if fold not in blind:
                continue
            if (depends := _row_shares(block.take(rows), blind[fold]) > _BLIND).any():
                lost.add(Unpredictable.of(chunk, rows[depends], fold))
                rows = rows[~depends]
        moments[fold] = accumulate(block.take(rows), consume=True)
        if (cells := cells + sum(piece.size for piece in moments[fold].pieces)) > _MOST_CELLS:
            raise _too_many(len(moments), block.size - 1)
    return moments, lost


def _shares(
    solution: Solution,
    deal: Callable[[Chunk], Dealt],
    suspects: Mapping[Hashable, Floats],
    chunk: Chunk,
) -> Floats:
    block, held = solution.project(chunk.block).block, dict(_grouped(*deal(chunk)))
    shares = np.zeros(len(suspects))
    for at, (fold, combinations) in enumerate(suspects.items()):
        squares = _row_shares(block, combinations)
        squares[held.get(fold, [])] = 0.0
        shares[at] = squares.sum()
    return shares


def _others(deal: Callable[[Chunk], Dealt], fold: Hashable, chunk: Chunk) -> Block:
    return chunk.block.take(
        np.delete(np.arange(chunk.block.rows), dict(_grouped(*deal(chunk))).get(fold, []))
    )


def _grouped(folds: Sequence[Hashable], codes: Indices) -> Iterator[tuple[Hashable, Indices]]:
    order = codes.astype(np.min_scalar_type(len(folds))).argsort(kind="stable")  # narrow codes sort by radix
    ordered = codes[order]
    edges = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(order)]
    for start, stop in pairwise(edges):
        yield folds[ordered[start]], order[start:stop]


def _row_shares(block: Block, combinations: Floats) -> Floats:
    """The most that each row holds of any of these unit directions."""
    shares: Floats = np.square(block.times(combinations)).max(axis=0)
    return shares if block.weights is None else shares * block.weights
