"""The elastic net's minimum by the active-set method, which is slow but cannot fail.

Given the signs, the conditions for the minimum are a linear system. `descend` steps towards its solution, but
no further than the signs hold, so the objective never rises; and at the solution it admits the columns that
break the bound. Only rounding can bring it to the solution for the same signs twice, and each time that
happens it doubles what it allows for rounding. So it ends.
"""

from collections.abc import Callable

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg.standardized import Problem

TOLERANCE = 1e-13  # in the gradient, relative to the terms that cancel in it
FINE = 2e-15  # the same, where the gradient comes from rows
FEW = 10  # columns that may enter together, or half as many as are active
_SETTLED = 1e-13  # a step that no longer matters, relative to the coefficients
_REFINEMENTS = 4


def extrapolated(path: Floats, lasso: Floats) -> Floats:
    """A guess at the path's next model, whose gradient tells which columns enter. One step mostly does."""
    if (known := len(path)) < 2:
        return path[0] if known else np.zeros(path.shape[1])
    before, last, following = lasso[known - 2 : known + 1].tolist()
    share = min((last - following) / (before - last), 1.0) if before > last else 0.0
    guess: Floats = path[-1] + share * (path[-1] - path[-2])
    guess[guess * path[-1] <= 0] = 0.0
    return guess


def descend(problem: Problem, start: Floats, lasso: float, ridge: float) -> Floats:
    active: Indices = start.nonzero()[0]
    values = start[active]
    signs = np.sign(values)
    refinements, first, cut_short = _REFINEMENTS * problem.refinable, True, False
    solver: Callable[[Floats], Floats] | None = None
    rounding, seen = (FINE if problem.refinable else TOLERANCE) / 2, set[bytes]()
    while True:
        gradient = problem.gradient(active, values)
        size = float(np.abs(values).sum())
        gap = gradient[active] - lasso * signs - ridge * values
        worst = float(np.abs(gap).max(initial=0.0))
        if not (cut_short and worst > rounding * (1 + size)):
            if (key := active.tobytes() + signs.tobytes()) in seen:
                rounding *= 2
            seen.add(key)
        tolerance = rounding * (1 + size)
        stationary = not worst > tolerance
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
        if cut_short := bool((crossing := moved * signs <= 0).any()):
            shares = np.where(crossing, np.fmax(values / (values - moved), 0.0), np.inf)
            moved = values + (least := shares.min()) * step
            stay = (shares > least) & (moved * signs >= 0)
            active, signs, moved, solver = active[stay], signs[stay], moved[stay], None
        values = moved
    coef = np.zeros(len(start))
    coef[active] = values
    return coef
