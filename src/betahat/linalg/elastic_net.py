"""The minimum of b'Gb/2 - c'b + λ‖b‖₁ + μ‖b‖²/2, to the last digits and with exact zeros.

At the minimum the gradient c - Gb - μb is λ·sign(b) where b is not 0, and elsewhere lies within ±λ. Given the
signs, that is a linear system. `_descend` steps towards its solution, but no further than the signs hold, so
the objective never rises; and at the solution it admits the columns that break the bound. Only rounding
can keep it among the same columns or bring it back to them, and each time that happens it doubles what it
allows for rounding. So it ends.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.lars import lasso_path
from betahat.linalg.pivoting import FEW, pivoted_path
from betahat.linalg.standardized import Columns, Problem, Problems

_TOLERANCE = 1e-13  # in the gradient, relative to the terms that cancel in it
_FINE = 2e-15  # the same, where the gradient comes from rows
_NEAR = 1e-5  # the same: more than refining could move it
_SETTLED = 1e-13  # a step that no longer matters, relative to the coefficients
_REFINEMENTS = 4
_CELLS = 500_000  # gradients to check at a time


def elastic_net(problems: Problems, lasso: Floats, ridge: Floats) -> tuple[Columns, Floats]:
    """The columns that are needed and problems × penalties × those, given each problem's positive λ and its
    μ, in descending order."""
    columns, coef = pivoted_path(problems, lasso, ridge) if ridge.any() else lasso_path(problems, lasso)
    coef[np.abs(coef) < _FINE] = 0.0  # what rounding left where a penalty is a knot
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
                guess = _better(problem, path[max(place - 1, 0) : place + 1], *penalties)
            path[place] = _descend(problem, guess, *penalties)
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
        right[:, some] = (gradient.max(axis=2, keepdims=True) - bounds <= _TOLERANCE * sizes)[..., 0]
        near[refinable] |= (gradient[refinable] > (bounds - _NEAR * sizes)[refinable]).any(axis=1)
    return ~right, near


def _better(problem: Problem, guesses: Floats, lasso: float, ridge: float) -> Floats:
    def objective(coef: Floats) -> float:
        active = coef.nonzero()[0]
        twice = coef @ (problem.targets + problem.gradient(active, coef[active]) - ridge * coef)
        return float(np.nan_to_num(lasso * np.abs(coef).sum() - twice / 2, nan=np.inf))

    return min([*guesses[::-1], np.zeros(guesses.shape[1])], key=objective)


def _descend(problem: Problem, start: Floats, lasso: float, ridge: float) -> Floats:
    active: Indices = start.nonzero()[0]
    values = start[active]
    signs = np.sign(values)
    refinements, first = _REFINEMENTS * problem.refinable, True
    solver: Callable[[Floats], Floats] | None = None
    rounding, seen = (_FINE if problem.refinable else _TOLERANCE) / 2, set[bytes]()
    while True:
        if (key := active.tobytes()) in seen:
            rounding *= 2
        seen.add(key)
        gradient = problem.gradient(active, values)
        size = float(np.abs(values).sum())
        tolerance = rounding * (1 + size)
        gap = gradient[active] - lasso * signs - ridge * values
        stationary = not (len(gap) and np.abs(gap).max() > tolerance)
        excess = np.abs(gradient) - lasso
        excess[active] = 0.0
        entering = (excess > 2 * tolerance).nonzero()[0]
        if len(entering) and (stationary or first):
            most = max(FEW, len(active) // 2) if ridge else 1
            entering = entering[np.argsort(-excess[entering], kind="stable")[:most]]
            more = np.sign(gradient[entering])
            active, signs = np.concatenate([active, entering]), np.concatenate([signs, more])
            values = np.concatenate([values, np.zeros(len(entering))])
            gap, solver = np.concatenate([gap * (not stationary), excess[entering] * more]), None
        elif stationary:
            if not (refinements and len(active)):
                break
            refinements -= 1
        solver, first = solver or problem.solver(active, ridge), False
        step = solver(gap)
        if stationary and not len(entering) and np.abs(step).sum() <= _SETTLED * size:
            refinements = 0
        moved = values + step
        if (crossing := moved * signs <= 0).any():
            shares = np.where(crossing, np.fmax(values / (values - moved), 0.0), np.inf)
            moved = values + (least := shares.min()) * step
            stay = (shares > least) & (moved * signs >= 0)
            active, signs, moved, solver = active[stay], signs[stay], moved[stay], None
        values = moved
    coef = np.zeros(len(start))
    coef[active] = values
    return coef
