"""The elastic net at every penalty of a whole stack of problems at once, by block pivoting.

Given the signs s of the active columns A, (G[A, A] + μI)·b = c[A] - λs. Each round solves that, drops the
columns whose sign came out wrong, and admits those whose gradient passes ±λ, until none does. Several
penalties go together, from the signs that the last two foretell, and most take one round.

Where the active columns are nearly dependent, pivoting can wander or cycle. It then gives up that problem,
whose path is for `elastic_net` to finish.
"""

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.linalg.active_set import FEW
from betahat.linalg.standardized import Columns, Problems

_AT_ONCE, _COLUMNS = 12, 180  # the most penalties that go together, and their active columns in all
_PATIENCE = 3  # rounds that may leave no fewer columns wrong than before
_PASSED = 1 + 1e-13  # a gradient that is past the bound by more than rounding


def pivoted_path(problems: Problems, lasso: Floats, ridge: Floats) -> tuple[Columns, Floats]:
    """The columns that are needed and problems × penalties × those, given λ and μ > 0 in descending order."""
    p, start = problems.targets.shape[1], 0
    parts, used = list[tuple[slice, Columns, Floats]](), np.zeros((1, p), bool)
    # b plus the gradient c - Gb passes ±λ just where b is not 0, and bends less than b where it does so.
    pull, slope = np.zeros((2, len(problems), 1, p))
    level, size, alive = lasso[:, :1], 0, np.ones(len(problems), bool)
    while start < lasso.shape[1] and alive.any():
        some = slice(start, start + min(_COLUMNS // max(size, p // 16, 1) + 1, _AT_ONCE))
        bounds = lasso[:, some]
        guess = pull + (level - bounds)[..., None] * slope
        signs = np.sign(guess) * (np.abs(guess) > bounds[..., None] * _PASSED)
        coef, pulls = _pivot(problems, signs, bounds, ridge[:, some], alive)
        columns = problems.needed(coef.reshape(-1, p) != 0)
        parts.append((some, columns, coef[..., columns]))
        used[:, columns] = True
        before, earlier = (pull, level) if pulls.shape[1] == 1 else (pulls[:, -2:-1], bounds[:, -2:-1])
        pull, level, start = pulls[:, -1:], bounds[:, -1:], some.start + bounds.shape[1]
        slope = (pull - before) / np.where(earlier > level, earlier - level, np.inf)[..., None]
        size = int(np.count_nonzero(coef[alive.argmax(), -1]))
    places, coef = np.cumsum(used) - 1, np.zeros((*lasso.shape, used.sum()))
    for some, columns, part in parts:
        coef[:, some, places[columns]] = part
    return problems.needed(used), coef


def _pivot(
    problems: Problems, signs: Floats, lasso: Floats, ridge: Floats, alive: Mask
) -> tuple[Floats, Floats]:
    """b and b plus the gradient, for the problems that are alive. It marks those that it gives up."""
    coef, pulls = np.zeros((2, *signs.shape))
    owners, places = np.broadcast_to(alive[:, None], lasso.shape).nonzero()
    signs = signs[owners, places]
    fewest, patience = np.full(len(owners), np.inf), np.full(len(owners), _PATIENCE)
    while True:
        at = owners, places
        bound, targets, active = lasso[at][:, None], problems.targets[owners], signs != 0
        found = problems.divided(owners, active, ridge[at], targets - bound * signs)
        ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
        columns = problems.needed(active)
        padded = np.zeros((len(problems), ranks.max() + 1, len(found[0, columns])))
        padded[owners, ranks] = found[:, columns]
        gradient = targets - problems.times(padded, columns)[owners, ranks]
        coef[at], pulls[at] = found, found + gradient
        sizes = np.abs(gradient) * ~active
        entering, leaving = sizes > bound * _PASSED, found * signs < 0
        wrong = (entering | leaving).sum(axis=1)
        fewest, patience = np.minimum(fewest, wrong), patience - (wrong >= fewest)
        alive[owners[patience < 0]] = False
        if not len(going := (alive[owners] & (wrong > 0)).nonzero()[0]):
            return coef, pulls
        most = np.maximum(active.sum(axis=1) // 2, FEW)
        for one in (entering.sum(axis=1) > most).nonzero()[0].tolist():
            entering[one] = sizes[one] >= np.partition(sizes[one], -most[one])[-most[one]]
        signs = np.where(entering[going], np.sign(gradient[going]), signs[going] * ~leaving[going])
        owners, places, fewest, patience = owners[going], places[going], fewest[going], patience[going]
