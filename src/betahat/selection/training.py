"""Fitting a model, or repeating a search, on the moments of a training set.

Everything is in the coordinates of the fit's `Space`, in which the moments of all the rows are the identity.
So a training set's moments are as well conditioned as they can be, however collinear the columns. A model is
its residual, a vector v there, and its squared error on rows whose moments are H is v'Hv.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from betahat.arrays import Floats, Indices, Mask
from betahat.selection.problem import Model
from betahat.selection.selection import Selection
from betahat.selection.space import Space, squared_lengths
from betahat.selection.tableau import Tableau

_UNSEEN = 1e-9  # a training set that holds less than this share of a direction is taken to hold none of it


class Trained(NamedTuple):
    """Some models that were fitted to one training set."""

    residuals: Floats
    """A row for each."""
    blind: Floats
    """Unit directions in which the training set left one of them undetermined."""


class Searched(NamedTuple):
    chosen: Trained
    """The model that the search chose, then the mean alone."""
    terms: Mask
    sized: Trained
    """Its model of each of `sizes`."""
    sizes: list[int]


def train_fit(space: Space, rank: int, moments: Floats) -> Trained:
    """The model, whose columns span the first `rank` coordinates, then the mean alone."""
    residual, blind = space.vectors[-1].copy(), np.zeros((0, len(moments)))
    residual[:rank] = 0.0
    triangle, order, seen = _pivoted(moments[:rank, :rank])
    corner, known = triangle[:seen, :seen], order[:seen]
    if seen:
        residual[known] = -lapack.dpotrs(corner, moments[known] @ residual)[0]
    if seen < rank:
        blind = np.eye(len(moments))[order[seen:]]
        if seen:
            blind[:, known] = -lapack.dtrtrs(corner, triangle[:seen, seen:])[0].T
        blind /= np.sqrt(squared_lengths(blind))[:, None]
    return Trained(np.array([residual, about_mean(space, moments)]), blind)


def train_selection(selection: Selection, moments: Floats, n: int) -> Searched:
    space = selection.problem.space
    triangle, order, seen = _pivoted(moments)
    training = replace(space, vectors=space.vectors[:, order] @ np.triu(triangle[:seen]).T, low=None, n=n)
    if seen < len(moments):
        none, columns = (
            np.zeros_like(space.independent),
            np.arange(len(space.vectors)) < len(space.vectors) - 1,
        )
        training = replace(training, slack=space.slack + _UNSEEN, independent=none, deficient=True)
        training = replace(training, independent=Tableau.of(training, columns).basic)
    chosen, models = selection.repeat(training)

    def blind(model: Model) -> Iterator[Floats]:
        if len(model.aliased):  # in the training set, but perhaps not in the fold
            tableau = Tableau.of(training, selection.problem.candidates.columns(model.terms))
            for column in (tableau.columns ^ tableau.basic).nonzero()[0].tolist():
                combination = tableau.residual(column)
                length = np.linalg.norm(direction := combination @ space.vectors)
                if length > 100 * np.abs(combination) @ training.slack:
                    yield direction / length

    own = np.array([chosen.residual @ space.vectors, about_mean(space, moments)])
    sized = np.array([model.residual for model in models]) @ space.vectors
    return Searched(
        Trained(own, np.array([*blind(chosen)])),
        chosen.terms,
        Trained(sized, np.array([direction for model in models for direction in blind(model)])),
        [int(model.terms.sum()) for model in models],
    )


def about_mean(space: Space, moments: Floats) -> Floats:
    """The residual of the model that has only an intercept."""
    response, constant = space.vectors[-1], space.vectors[space.constant]
    weighted = moments @ constant
    residual: Floats = response - constant * (weighted @ response / (weighted @ constant))
    return residual


def _pivoted(moments: Floats) -> tuple[Floats, Indices, int]:
    """The Cholesky factor, the order of its columns, and its rank."""
    if not len(moments) or moments.diagonal().max() <= _UNSEEN:
        return moments, np.arange(len(moments)), 0
    triangle, order, rank, _ = lapack.dpstrf(moments, tol=_UNSEEN)
    return triangle, order - 1, rank
