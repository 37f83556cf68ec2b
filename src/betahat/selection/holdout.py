"""Training without each fold, and the errors on it. The rows are read again only where moments fall short."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Column
from betahat.design import Chunk
from betahat.errors import BetahatError
from betahat.folds import FoldMoments, Folds, fold_moments, fold_name
from betahat.folds.assignment import distinct
from betahat.linalg import Block, Solution
from betahat.linalg.reduced_rows import ReducedRows
from betahat.model.estimate import solve_design
from betahat.progress import progress
from betahat.selection.selection import Selection
from betahat.selection.training import Searched, Trained, about_mean, retrain_fit, train_fits, train_selection
from betahat.selection.unpredictable import Unpredictable

_INESTIMABLE = 1e-14  # the share of an undetermined direction that makes a row depend on it
_FAINT = 1e-22  # a share of a direction that is more than the rounding of that direction


@dataclass(frozen=True)
class Holdout:
    folds: Folds
    solution: Solution
    reduced: ReducedRows
    moments: FoldMoments

    @classmethod
    def of(cls, folds: Folds, solution: Solution, reduced: ReducedRows) -> Self:
        return cls(folds, solution, reduced, fold_moments(folds, solution))

    def fits(self) -> Trained:
        """The solution's own model."""
        p = self.solution.p
        residuals, inestimable = train_fits(self.reduced, p, self.moments)
        for at in self._faint(inestimable):
            residuals[at, 0], inestimable[at] = retrain_fit(self.reduced, p, self._solved_without(at, True))
        return Trained(residuals, {at: some for at, some in inestimable.items() if len(some)})

    def searches(self, selection: Selection) -> list[Searched]:
        moments, found = self.moments, []

        def without(at: int, solved: ReducedRows | None) -> Searched:
            n = moments.total_n - moments.n.item(at)
            try:
                return train_selection(selection, moments.training(at), n, solved)
            except BetahatError as error:
                raise type(error)(f"Without fold {fold_name(moments.labels[at])}: {error}") from None

        with progress("Cross-validating", len(moments.labels), "folds") as advance:
            for at in range(len(moments.labels)):
                found.append(without(at, None))
                advance(1)
        for at in self._faint({at: search.unseen for at, search in enumerate(found) if len(search.unseen)}):
            found[at] = without(at, self._solved_without(at, selection.scope.candidates.intercept))
        return found

    def with_means(self, trained: Trained) -> Trained:
        """These models, and then the mean alone."""
        constant = self.reduced.vectors[self.reduced.constant]
        means = about_mean(self.reduced, self.moments.total @ constant - self.moments.held_out @ constant)
        return Trained(np.concatenate([trained.residuals, means[:, None]], axis=1), trained.inestimable)

    def errors(self, trained: Trained) -> tuple[Floats, Indices, Unpredictable]:
        """The summed squared errors as folds × models, the rows behind them, and the rows left out."""
        moments, lost, rows = self.moments, Unpredictable(), list[Indices]()
        if trained.inestimable:
            for more, numbers in self._pass(_unpredictable, trained.inestimable):
                lost.add(more)
                rows += numbers
        if rows:
            moments = fold_moments(self.folds, self.solution, np.concatenate(rows)).only(moments.labels)
        unit = self.reduced.unit
        return moments.squared_errors(trained.residuals) * unit * unit, moments.n, lost

    def _faint(self, unseen: Mapping[int, Floats]) -> list[int]:
        """The folds whose training sets do hold a little of a direction that they seemed to lack.

        That is the mark of a far outlier, beside which the other rows are lost in the moments' rounding.
        """
        if not unseen:
            return []
        shares = sum(self._pass(_training_shares, unseen), np.zeros(len(unseen)))
        return [at for at, share in zip(unseen, shares, strict=True) if share > _FAINT]

    def _pass(self, work: Callable[..., Any], directions: Mapping[int, Floats]) -> Iterator[Any]:
        axes, labels = self.solution.axes(), self.moments.labels
        combinations = {labels[at]: axes @ some.T for at, some in directions.items()}
        work = partial(work, self.solution, self.folds.assign, combinations)
        return self.folds.scan.map(work, self.solution.exact)

    def _solved_without(self, at: int, intercept: bool) -> ReducedRows:
        """One training set, from passes over its rows. `intercept` is as for `ReducedRows.of`."""
        others = partial(_others, self.folds.assign, self.moments.labels[at])
        return ReducedRows.of(solve_design(self.folds.scan, others).solution, intercept, self.reduced.lengths)


def _unpredictable(
    solution: Solution, assign: Callable[[Chunk], Column], inestimable: Mapping[Any, Floats], chunk: Chunk
) -> tuple[Unpredictable, list[Indices]]:
    """The rows that depend on a combination which is inestimable without their fold, and their numbers."""
    block, (labels, codes) = solution.project(chunk.block).block, distinct(assign(chunk))
    lost, numbers = Unpredictable(), []
    for code, fold in enumerate(labels):
        if fold in inestimable:
            rows = np.flatnonzero(codes == code)
            if len(rows := rows[_row_shares(block.take(rows), inestimable[fold]) > _INESTIMABLE]):
                lost.add(Unpredictable.of(chunk, rows, fold))
                numbers.append(chunk.rows[rows])
    return lost, numbers


def _training_shares(
    solution: Solution, assign: Callable[[Chunk], Column], unseen: Mapping[Any, Floats], chunk: Chunk
) -> Floats:
    block, (labels, codes) = solution.project(chunk.block).block, distinct(assign(chunk))
    places = {fold: code for code, fold in enumerate(labels)}
    return np.array(
        [_row_shares(block, some).sum(where=codes != places.get(fold, -1)) for fold, some in unseen.items()]
    )


def _others(assign: Callable[[Chunk], Column], fold: Any, chunk: Chunk) -> Block:
    labels, codes = distinct(assign(chunk))
    return chunk.block.take(np.flatnonzero(codes != (labels.index(fold) if fold in labels else -1)))


def _row_shares(block: Block, combinations: Floats) -> Floats:
    """The most that each row holds of any of these unit directions."""
    shares: Floats = np.square(block.times(combinations)).max(axis=0)
    return shares if block.weights is None else shares * block.weights
