"""The minimum of b'Gb/2 - c'b + λ‖b‖₁ + μ‖b‖²/2, to the last digits and with exact zeros.

At the minimum the gradient c - Gb - μb is λ·sign(b) where b is not 0, and elsewhere lies within ±λ. A quick
method proposes the whole path: from knot to knot for the lasso, and otherwise by pivoting. Every model is
then checked on all the columns, and the active-set method finishes any that falls short.
"""

from functools import reduce

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.active_set import FINE, TOLERANCE, descend, extrapolated
from betahat.linalg.lars import lasso_path
from betahat.linalg.pivoting import pivoted_path
from betahat.linalg.standardized import Columns, Problem, Problems

_NEAR = 1e-5  # more than refining could move a gradient, relative to the terms that cancel in it
_CELLS = 500_000  # gradients to check at a time


def elastic_net(problems: Problems, lasso: Floats, ridge: Floats) -> tuple[Columns, Floats]:
    """The columns that are needed and problems × penalties × those, given each problem's positive λ and its
    μ, in descending order."""
    columns, coef = pivoted_path(problems, lasso, ridge) if ridge.any() else lasso_path(problems, lasso)
    coef[np.abs(coef) < FINE] = 0.0  # what rounding left where a penalty is a knot
    wrong, near = _checked(problems, columns, coef, lasso, ridge)
    if not (unfinished := wrong | problems.refinable[:, None]).any():
        return columns, coef
    near[:, columns] |= coef.any(axis=1)
    places, finished = np.arange(near.shape[1]), list[tuple[int, Indices, Floats]]()
    for at in np.flatnonzero(unfinished.any(axis=1)).tolist():
        own = places[near[at] | wrong[at].any()]
        problem, path = problems.one(at, own), _moved(coef[at], places[columns], own)
        for place in unfinished[at].nonzero()[0].tolist():
            penalties, guess = (lasso.item(at, place), ridge.item(at, place)), path[place]
            if wrong[at, place]:
                carried = extrapolated(path[:place], lasso[at])
                guess = _better(problem, [guess, carried], *penalties) if guess.any() else carried
            path[place] = descend(problem, guess, *penalties)
        finished.append((at, own[used := path.any(axis=0)], path[:, used]))
    every = reduce(np.union1d, [own for _, own, _ in finished], places[columns])
    if len(every) > coef.shape[2]:
        columns, coef = every, _moved(coef, places[columns], every)
    for at, own, path in finished:
        coef[at] = _moved(path, own, every)
    return columns, coef


def _moved(coef: Floats, columns: Indices, others: Indices) -> Floats:
    """Those columns' coefficients as some others', with 0 for the new ones."""
    _, old, new = np.intersect1d(columns, others, assume_unique=True, return_indices=True)
    moved = np.zeros((*coef.shape[:-1], len(others)))
    moved[..., new] = coef[..., old]
    return moved


def _checked(
    problems: Problems, columns: Columns, coef: Floats, lasso: Floats, ridge: Floats
) -> tuple[Mask, Mask]:
    """The models that break the conditions, and the columns that refining a problem's models could admit."""
    right, near = np.empty(lasso.shape, bool), np.zeros(problems.targets.shape, bool)
    step, refinable = max(_CELLS // near.size, 1), problems.refinable
    for start in range(0, lasso.shape[1], step):
        some = slice(start, start + step)
        values, bounds = coef[:, some], lasso[:, some, None]
        gradient, sizes = problems.times(values, columns), 1 + np.abs(values).sum(axis=2, keepdims=True)
        np.subtract(problems.targets[:, None], gradient, out=gradient)
        gaps = gradient[..., columns] - ridge[:, some, None] * values - bounds * np.sign(values)
        gradient[..., columns] = np.abs(gaps) + bounds * (values != 0)
        np.abs(gradient, out=gradient)
        right[:, some] = (gradient.max(axis=2, keepdims=True) - bounds <= TOLERANCE * sizes)[..., 0]
        near[refinable] |= (gradient[refinable] > (bounds - _NEAR * sizes)[refinable]).any(axis=1)
    return ~right, near


def _better(problem: Problem, guesses: list[Floats], lasso: float, ridge: float) -> Floats:
    def objective(coef: Floats) -> float:
        active = coef.nonzero()[0]
        twice = coef @ (problem.targets + problem.gradient(active, coef[active]) - ridge * coef)
        return float(np.nan_to_num(lasso * np.abs(coef).sum() - twice / 2, nan=np.inf))

    return min([*guesses, np.zeros(len(guesses[0]))], key=objective)
