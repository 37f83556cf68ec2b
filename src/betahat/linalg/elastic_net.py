"""The minimum of b'Gb/2 - c'b + λ‖b‖₁ + μ‖b‖²/2, to the last digits and with exact zeros.

At the minimum the gradient c - Gb - μb is λ·sign(b) where b is not 0, and elsewhere lies within ±λ. Given the
signs, that is a linear system. `_descend` steps towards its solution, but no further than the signs hold, so
the objective never rises; and at the solution it admits the columns that break the bound. Only rounding
can keep it among the same columns or bring it back to them, and each time that happens it doubles what it
allows for rounding. So it ends.
"""

from collections.abc import Callable

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.lars import lasso_path
from betahat.linalg.standardized import Problem, Problems

_TOLERANCE = 1e-13  # in the gradient, relative to the terms that cancel in it
_FINE = 2e-15  # the same, where the gradient comes from rows
_SETTLED = 1e-13  # a step that no longer matters, relative to the coefficients
_REFINEMENTS = 4
_FEW = 10  # columns that may enter together, or half as many as are active


def elastic_net(problems: Problems, lasso: Floats, ridge: Floats) -> Floats:
    """problems × penalties × columns, given each problem's positive λ and its μ, in descending order."""
    if mixed := ridge.any():
        coef, wrong = np.zeros((*lasso.shape, problems.targets.shape[1])), np.ones(lasso.shape, bool)
    else:
        coef = lasso_path(problems, lasso)
        wrong = ~_optimal(problems, coef, lasso)
    unfinished = wrong | problems.refinable
    for at in np.flatnonzero(unfinished.any(axis=1)).tolist():
        problem = problems[at]
        for place in unfinished[at].nonzero()[0].tolist():
            if not wrong[at, place]:
                guess = coef[at, place]
            elif mixed:
                guess = _extrapolated(coef[at, :place], lasso[at])
            else:
                guess = _better(problem, coef[at, max(place - 1, 0) : place + 1], lasso.item(at, place))
            coef[at, place] = _descend(problem, guess, lasso.item(at, place), ridge.item(at, place))
    return coef


def _optimal(problems: Problems, coef: Floats, lasso: Floats) -> Mask:
    """Which meet the lasso's conditions. First it clears what rounding left where a penalty is a knot."""
    active = (coef != 0).nonzero()
    values, models = coef[active], active[:2]
    values[np.abs(values) < _FINE] = 0.0
    coef[active], sizes = values, np.ones(lasso.shape)
    np.add.at(sizes, models, np.abs(values))
    gradient = problems.times(coef)
    np.subtract(problems.targets[:, None], gradient, out=gradient)
    breach = np.maximum(gradient.max(axis=2), -gradient.min(axis=2)) - lasso
    np.maximum.at(breach, models, (lasso[models] - gradient[active] * np.sign(values)) * (values != 0))
    optimal: Mask = breach <= _TOLERANCE * sizes
    return optimal


def _extrapolated(path: Floats, lasso: Floats) -> Floats:
    """A guess at the path's next model, whose gradient tells which columns enter. One step mostly does."""
    if (known := len(path)) < 2:
        return path[0] if known else np.zeros(path.shape[1])
    before, last, following = lasso[known - 2 : known + 1].tolist()
    share = min((last - following) / (before - last), 1.0) if before > last else 0.0
    guess: Floats = path[-1] + share * (path[-1] - path[-2])
    guess[guess * path[-1] <= 0] = 0.0
    return guess


def _better(problem: Problem, guesses: Floats, lasso: float) -> Floats:
    def objective(coef: Floats) -> float:
        active = coef.nonzero()[0]
        twice = coef @ (problem.targets + problem.gradient(active, coef[active]))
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
            most = max(_FEW, len(active) // 2) if ridge else 1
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
