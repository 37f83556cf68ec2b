"""Fitting a model, or repeating a search, on the moments of a training set.

Everything is in the coordinates of `FoldMoments`. A model is its residual, a vector v there, and its squared
error on rows whose moments are H is v'Hv.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.folds import FoldMoments
from betahat.linalg.cholesky import factorise
from betahat.linalg.reduced_rows import ReducedRows
from betahat.selection.scope import Submodel
from betahat.selection.selection import Selection
from betahat.selection.tableau import Tableau

_UNSEEN = 1e-9  # a share of a direction that is too small for a difference of moments to show


class Trained(NamedTuple):
    """Some models that were fitted without each fold."""

    residuals: Floats
    """folds × models × axes."""
    inestimable: dict[int, Floats]
    """For the folds that have any, unit directions in which the training set left a model undetermined."""

    @staticmethod
    def of(residuals: Sequence[Floats], inestimable: Sequence[Floats]) -> "Trained":
        return Trained(np.array(residuals), {at: some for at, some in enumerate(inestimable) if len(some)})


class Searched(NamedTuple):
    """A search without one fold."""

    terms: Mask
    residual: Floats
    inestimable: Floats
    unseen: Floats
    """Unit directions that the training set was taken to lack."""
    sizes: list[int]
    sized_residuals: Floats
    """Those of the search's model of each of those sizes."""
    sized_inestimable: Floats
    rss: Floats
    """Theirs on the training set."""


def train_fits(reduced: ReducedRows, p: int, moments: FoldMoments) -> Trained:
    """The model of the first `p` columns."""
    rank = int(np.count_nonzero(reduced.independent[:p]))  # they span that many coordinates, the first ones
    remainder, inestimable = reduced.vectors[-1, rank:], {}
    residuals = np.empty((len(moments.labels), 1, len(moments.total)))
    residuals[:, 0, rank:] = remainder
    for some in moments.slices():
        training = moments.training(some)
        square = training[:, :rank, :rank]
        # No eigenvalue is above 1, so none is near 0 unless together they fall short by nearly 1.
        for at in (np.einsum("fii->f", square) < rank - 0.99).nonzero()[0].tolist():
            if not factorise(square[at] - _UNSEEN * np.eye(rank), np.zeros(rank))[1].all():
                unseen = _root(square[at])[1]
                square[at] += unseen.T @ unseen  # any coefficients will do in those directions
                inestimable[some.start + at] = np.pad(unseen, [(0, 0), (0, len(remainder))])
        products = training[:, :rank, rank:] @ remainder
        residuals[some, 0, :rank] = -np.linalg.solve(square, products[..., None])[..., 0]
    return Trained(residuals, {at: unseen for at, unseen in inestimable.items() if len(unseen)})


def retrain_fit(reduced: ReducedRows, p: int, training: ReducedRows) -> tuple[Floats, Floats]:
    """Its residual and inestimable directions, for a training set that was solved from its rows."""
    tableau = Tableau.of(training, np.arange(len(training.vectors)) < p)
    return tableau.residual() @ reduced.vectors, np.array(_inestimable(tableau, reduced))


def train_selection(selection: Selection, moments: Floats, n: int, solved: ReducedRows | None) -> Searched:
    """`solved` is the training set, if that was solved from its rows."""
    reduced, candidates = selection.scope.reduced, selection.scope.candidates
    root, unseen = _root(moments)
    training = solved or _training_rows(reduced, root, n)
    chosen, models = selection.repeat(training)

    def inestimable(some: Sequence[Submodel]) -> Floats:
        tableaus = (Tableau.of(training, candidates.columns(m.terms)) for m in some if m.aliased)
        return np.array([direction for tableau in tableaus for direction in _inestimable(tableau, reduced)])

    combinations = np.array([model.residual for model in models])
    return Searched(
        terms=chosen.terms,
        residual=chosen.residual @ reduced.vectors,
        inestimable=inestimable([chosen]),
        unseen=unseen,
        sizes=[model.size for model in models],
        sized_residuals=combinations @ reduced.vectors,
        sized_inestimable=inestimable(models),
        rss=training.rss(combinations),
    )


def about_mean(reduced: ReducedRows, weighted: Floats) -> Floats:
    """The residual of the model that has only an intercept, given the moments times the constant's vector.

    That may be a row for each of several training sets.
    """
    response, constant = reduced.vectors[-1], reduced.vectors[reduced.constant]
    residual: Floats = response - np.multiply.outer(weighted @ response / (weighted @ constant), constant)
    return residual


def _root(moments: Floats) -> tuple[Floats, Floats]:
    """Rows that have these moments, and the unit directions that they lack."""
    shares, directions = np.linalg.eigh(moments)
    seen = shares > _UNSEEN
    return (directions[:, seen] * np.sqrt(shares[seen])).T, directions[:, ~seen].T


def _training_rows(reduced: ReducedRows, root: Floats, n: int) -> ReducedRows:
    vectors = reduced.vectors @ root.T
    training = replace(reduced, vectors=vectors, low=None, n=n)
    if len(root) == root.shape[1]:
        return training
    none, columns = np.zeros_like(reduced.independent), np.arange(len(vectors)) < len(vectors) - 1
    training = replace(training, slack=reduced.slack + _UNSEEN, independent=none, deficient=True)
    return replace(training, independent=Tableau.of(training, columns).basic)


def _inestimable(tableau: Tableau, reduced: ReducedRows) -> list[Floats]:
    """What remains of each column that is aliased in the training set, but not in all the rows."""
    found = []
    for column in (tableau.columns ^ tableau.basic).nonzero()[0].tolist():
        combination = tableau.residual(column)
        length = np.linalg.norm(direction := combination @ reduced.vectors)
        if length > 100 * np.abs(combination) @ (tableau.reduced.slack + reduced.slack):
            found.append(direction / length)
    return found
