"""Fitting a model, or repeating a search, on the moments of a training set.

Everything is in the coordinates of the fit's `Space`, in which the moments of all the rows are the identity.
So a training set's moments are as well conditioned as they can be, however collinear the columns. A model is
its residual, a vector v there, and its squared error on rows whose moments are H is v'Hv.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.space import Space, squared_lengths
from betahat.selection.problem import Model
from betahat.selection.selection import Selection
from betahat.selection.tableau import Tableau

_UNSEEN = 1e-9  # a share of a direction that is too small for a difference of moments to show


class Trained(NamedTuple):
    """Some models that were fitted to one training set."""

    residuals: Floats
    """A row for each."""
    blind: Floats
    """Unit directions in which the training set left one of them undetermined."""


class Outcome(NamedTuple):
    model: Trained
    """The model, or the one that the search chose, and then the mean alone."""
    unseen: Floats
    """Unit directions that the training set was taken to lack."""


class Searched(NamedTuple):
    model: Trained
    unseen: Floats
    terms: Mask
    sizes: list[int]
    sized: Trained
    """The search's model of each of those sizes."""
    rss: Floats
    """Theirs on the training set."""


class _Root(NamedTuple):
    """A Cholesky factor with pivoting."""

    triangle: Floats
    order: Indices
    rank: int

    @classmethod
    def of(cls, moments: Floats) -> Self:
        if not len(moments) or moments.diagonal().max() <= _UNSEEN:
            return cls(moments, np.arange(len(moments)), 0)
        triangle, order, rank, _ = lapack.dpstrf(moments, tol=_UNSEEN)
        return cls(triangle, order - 1, rank)

    def unseen(self, dimension: int) -> Floats:
        triangle, order, rank = self
        directions = np.zeros((len(order) - rank, dimension))
        if len(directions):
            directions[np.arange(len(directions)), order[rank:]] = 1.0
            if rank:
                shares = lapack.dtrtrs(triangle[:rank, :rank], triangle[:rank, rank:])[0]
                directions[:, order[:rank]] = -shares.T
            directions /= np.sqrt(squared_lengths(directions))[:, None]
        return directions


def train_fit(space: Space, p: int, moments: Floats, n: int, exact: Space | None) -> Outcome:
    """The model has the first `p` columns. `exact` is the training set's space, if it was solved afresh."""
    mean = about_mean(space, moments)
    if exact is not None:
        tableau = Tableau.of(exact, np.arange(len(exact.vectors)) < p)
        blind = np.array(_blind(tableau, space))
        return Outcome(Trained(np.array([tableau.residual() @ space.vectors, mean]), blind), blind)
    rank = np.count_nonzero(space.independent[:p])  # they span that many coordinates, the first ones
    residual, root = space.vectors[-1].copy(), _Root.of(moments[:rank, :rank])
    residual[:rank] = 0.0
    if seen := root.rank:
        known = root.order[:seen]
        residual[known] = -lapack.dpotrs(root.triangle[:seen, :seen], moments[known] @ residual)[0]
    unseen = root.unseen(len(moments))
    return Outcome(Trained(np.array([residual, mean]), unseen), unseen)


def train_selection(selection: Selection, moments: Floats, n: int, exact: Space | None) -> Searched:
    space, candidates, root = selection.problem.space, selection.problem.candidates, _Root.of(moments)
    training = exact or _training_space(space, root, n)
    chosen, models = selection.repeat(training)

    def blind(some: Sequence[Model]) -> Floats:
        tableaus = (Tableau.of(training, candidates.columns(m.terms)) for m in some if len(m.aliased))
        return np.array([direction for tableau in tableaus for direction in _blind(tableau, space)])

    combinations = np.array([model.residual for model in models])
    return Searched(
        model=Trained(
            np.array([chosen.residual @ space.vectors, about_mean(space, moments)]), blind([chosen])
        ),
        unseen=root.unseen(len(moments)),
        terms=chosen.terms,
        sizes=[int(model.terms.sum()) for model in models],
        sized=Trained(combinations @ space.vectors, blind(models)),
        rss=training.rss(combinations),
    )


def about_mean(space: Space, moments: Floats) -> Floats:
    """The residual of the model that has only an intercept."""
    response, constant = space.vectors[-1], space.vectors[space.constant]
    weighted = moments @ constant
    residual: Floats = response - constant * (weighted @ response / (weighted @ constant))
    return residual


def _training_space(space: Space, root: _Root, n: int) -> Space:
    vectors = space.vectors[:, root.order] @ np.triu(root.triangle[: root.rank]).T
    training = replace(space, vectors=vectors, low=None, n=n)
    if root.rank == len(root.order):
        return training
    none, columns = np.zeros_like(space.independent), np.arange(len(vectors)) < len(vectors) - 1
    training = replace(training, slack=space.slack + _UNSEEN, independent=none, deficient=True)
    return replace(training, independent=Tableau.of(training, columns).basic)


def _blind(tableau: Tableau, space: Space) -> list[Floats]:
    """What remains of each column that is aliased in the training set, but not in all the rows."""
    found = []
    for column in (tableau.columns ^ tableau.basic).nonzero()[0].tolist():
        combination = tableau.residual(column)
        length = np.linalg.norm(direction := combination @ space.vectors)
        if length > 100 * np.abs(combination) @ (tableau.space.slack + space.slack):
            found.append(direction / length)
    return found
