"""Each fold's moments, and the errors on it of models that were trained without it."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.design import Chunk
from betahat.errors import LimitError
from betahat.linalg import Basis, Block, Moments, Solution, accumulate
from betahat.model.estimate import until_typed
from betahat.selection.folds import Dealt, Folding
from betahat.selection.space import real_rows
from betahat.selection.training import Trained
from betahat.selection.unpredictable import Unpredictable

_BLIND = 1e-14  # the share of an undetermined direction that makes a row depend on it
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
        found = until_typed(lambda: _fold_moments(folding, solution)[0])
        names: list[Any] = list(found)
        names.sort(key=lambda fold: fold.casefold() if isinstance(fold, str) else fold)
        axes, total = whitener(solution), np.zeros((solution.size, solution.size))
        for part in found.values():
            total += part.gram()
        return cls(folding, solution, axes, {fold: found[fold] for fold in names}, axes.T @ total @ axes)

    @property
    def n(self) -> int:
        return sum(part.n for part in self.moments.values())

    def without(self, fold: Hashable) -> Floats:
        """The moments of a training set, in the coordinates of the solution's space."""
        return self.total - self.axes.T @ self.moments[fold].gram() @ self.axes

    def errors(self, trained: Sequence[Trained]) -> tuple[Floats, Floats, Unpredictable]:
        """The summed squared errors as folds × models, the rows behind them, and the rows left out."""
        moments, lost = self.moments, Unpredictable()
        blind = {f: self.axes @ t.blind.T for f, t in zip(moments, trained, strict=True) if len(t.blind)}
        if blind:
            fewer, lost = _fold_moments(self.folding, self.solution, blind)
            moments = {**moments, **fewer}
        errors = [
            squared_errors(models.residuals @ self.axes.T, part.gram())
            for part, models in zip(moments.values(), trained, strict=True)
        ]
        return np.array(errors), np.array([part.n for part in moments.values()]), lost


def squared_errors(residuals: Floats, moments: Floats) -> Floats:
    squares: Floats = np.maximum(np.vecdot(residuals @ moments, residuals), 0.0)
    return squares


def whitener(solution: Solution) -> Floats:
    """The combinations of the basis' columns that are the coordinates of its space."""
    real = real_rows(solution)
    return solution.inner[:, real] / solution.triangle.diagonal()[real]


def _fold_moments(
    folding: Folding, solution: Solution, blind: Mapping[Hashable, Floats] | None = None
) -> tuple[dict[Hashable, Moments], Unpredictable]:
    """One pass. Given `blind` combinations, it covers only those folds, less the rows that depend on them."""
    totals, lost, cells = dict[Hashable, Moments](), Unpredictable(), 0
    work = partial(_chunk_moments, solution.basis, folding.deal, blind)
    for moments, more in folding.scan.map(work, solution.basis.exact):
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
    basis: Basis, deal: Callable[[Chunk], Dealt], blind: Mapping[Hashable, Floats] | None, chunk: Chunk
) -> tuple[dict[Hashable, Moments], Unpredictable]:
    block = replace(basis.apply(chunk.block, consume=chunk.block.dense.flags.writeable), low=None)
    moments, lost, cells = dict[Hashable, Moments](), Unpredictable(), 0
    for fold, rows in _grouped(*deal(chunk)):
        if blind is not None:
            if fold not in blind:
                continue
            if (depends := _depends(block.take(rows), blind[fold])).any():
                lost.add(Unpredictable.of(chunk, rows[depends], fold))
                rows = rows[~depends]
        moments[fold] = accumulate(block.take(rows), consume=True)
        if (cells := cells + sum(piece.size for piece in moments[fold].pieces)) > _MOST_CELLS:
            raise _too_many(len(moments), block.size - 1)
    return moments, lost


def _grouped(folds: Sequence[Hashable], codes: Indices) -> Iterator[tuple[Hashable, Indices]]:
    order = codes.astype(np.min_scalar_type(len(folds))).argsort(kind="stable")  # narrow codes sort by radix
    ordered = codes[order]
    edges = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(order)]
    for start, stop in pairwise(edges):
        yield folds[ordered[start]], order[start:stop]


def _depends(block: Block, combinations: Floats) -> Mask:
    shares = np.square(block.times(combinations)).max(axis=0)
    found: Mask = (shares if block.weights is None else shares * block.weights) > _BLIND
    return found
