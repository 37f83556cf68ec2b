"""The lasso's path, followed from knot to knot for a whole stack of problems at once.

With the active columns A and their signs s, G[A, A]·b = c[A] - λs. So b is linear in λ until another column's
gradient reaches ±λ or a coefficient reaches 0. The inverse of G[A, A] is held as T'T: a column that enters
adds a row to T, and one that leaves takes a reflection. Each active column has a slot in T, and the rows and
columns of free slots are 0.

Ties and nearly dependent columns can mislead this, so its answers are for `elastic_net` to check.
"""

import numpy as np
from scipy.linalg import blas

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.standardized import Problems

_PARALLEL = 1e-11  # a gradient that gains on the bound more slowly than this is taken to move with it
_TIED = 1e-10  # of columns that reach the bound this nearly together, the first enters
_DEPENDENT = 1e-11  # the share of its variance that a column must add to the active ones
_REACHED = 1e-14  # a gradient this near the bound is on it
_TINY = 1e-200


def lasso_path(problems: Problems, penalties: Floats) -> Floats:
    """problems × penalties × columns, given each problem's penalties in descending order."""
    path, last = _Knots(problems), penalties[:, -1]
    knots = [path.knot()]
    for _ in range(8 * problems.most_active + 50):  # only a cycle among tied columns takes so many
        if not (path.level > last).any():
            break
        path.advance(last)
        knots.append(path.knot())
    levels, members, values, slopes = map(np.array, zip(*knots, strict=True))
    every, p = np.arange(len(problems))[:, None], problems.targets.shape[1]
    above = np.maximum((levels[:, :, None] > penalties).sum(axis=0) - 1, 0), every
    found = values[above] + np.maximum(levels[above] - penalties, 0.0)[..., None] * slopes[above]
    coef = np.zeros((*penalties.shape, p + 1))
    np.put_along_axis(coef, members[above], found, 2)
    return coef[..., :p]


class _Knots:
    """Each problem's state at its present knot. The column p, which does not exist, fills the free slots."""

    def __init__(self, problems: Problems) -> None:
        (count, self.p), slots = problems.targets.shape, problems.most_active + 1
        self.problems, self.every, self.top = problems, np.arange(count), 1
        self.gradient = problems.targets.copy()
        self.level = np.abs(self.gradient).max(axis=1)
        self.open = np.ones((count, self.p))
        """1 for the columns that may enter."""
        self.members = np.full((count, slots), self.p)
        self.values, self.signs, self.slopes = np.zeros((3, count, slots))
        self.root = np.zeros((count, slots, slots))

    def knot(self) -> tuple[Floats, Indices, Floats, Floats]:
        return self.level, self.members.copy(), self.values.copy(), self.slopes.copy()

    def advance(self, last: Floats) -> None:
        every, level, gradient = self.every, self.level, self.gradient
        direction = np.zeros((len(every), self.p + 1))
        direction[every[:, None], self.members] = self.slopes
        change = self.problems.times(direction[:, None, :-1])[:, 0]

        # Rates are the inverses of the falls in λ after which each event would come.
        rising, falling = level[:, None] - gradient, level[:, None] + gradient
        np.divide(1 - _PARALLEL - change, np.maximum(rising, _REACHED, out=rising), out=rising)
        np.divide(1 - _PARALLEL + change, np.maximum(falling, _REACHED, out=falling), out=falling)
        rates = np.maximum(rising, falling)
        rates *= self.open
        fastest = rates.max(axis=1)
        column = (rates >= (fastest * (1 - _TIED))[:, None]).argmax(axis=1)
        at = every, column
        sign = np.where(rising[at] >= falling[at], 1.0, -1.0)
        to_entry = np.maximum(level - sign * gradient[at], 0.0) / (1 - sign * change[at])
        to_entry[fastest <= 0] = np.inf
        shrinking = -self.signs * self.slopes / np.maximum(self.signs * self.values, _TINY)
        to_exit = 1 / np.maximum(shrinking.max(axis=1), _TINY)

        fall, room = np.minimum(to_entry, to_exit), level - last
        going = fall < room
        self.level = np.where(going, level - fall, np.minimum(level, last))
        fall = (level - self.level)[:, None]
        self.values += fall * self.slopes
        gradient -= fall * change
        leaving = going & (to_exit <= to_entry)
        for one in leaving.nonzero()[0].tolist():
            self._leave(one, int(shrinking[one].argmax()))
        self._enter(going & ~leaving, column, sign)

    def _enter(self, entering: Mask, column: Indices, sign: Floats) -> None:
        slot = self.members.argmax(axis=1)
        top = self.top = max(self.top, int(slot.max()) + 1)
        at, root = (self.every, slot), self.root[:, :top, :top]
        rows = np.minimum(self.members[:, :top], self.p - 1)
        rows[at] = column
        products = self.problems.entries(rows, column)
        known = (root @ products[..., None])[..., 0]
        left = products[at] - np.vecdot(known, known)
        self.open[self.every, column] *= ~entering
        entering &= (left > _DEPENDENT * products[at]) & (slot < self.problems.most_active)
        row = -(known[:, None] @ root)[:, 0]
        row[at] = 1.0
        row *= np.where(entering, left**-0.5, 0.0)[:, None]
        root[at] += row
        self.signs[at] = sign * entering
        self.members[at] = np.where(entering, column, self.p)
        self.slopes[:, :top] += row * np.vecdot(row, self.signs[:, :top])[:, None]

    def _leave(self, one: int, slot: int) -> None:
        """After the reflection only the slot's own row involves its column, and that row goes."""
        root, signs = self.root[one, : self.top], self.signs[one]
        normal = root[:, slot].copy()
        normal[slot] += np.copysign(np.sqrt(normal @ normal), normal[slot])
        blas.dger(-2 / (normal @ normal), normal @ root, normal, a=root.T, overwrite_a=True)
        root[slot] = root[:, slot] = signs[slot] = self.values[one, slot] = 0.0
        self.slopes[one] = root @ signs @ root
        self.members[one, slot] = self.p
        self.open[one] = 1.0  # a column that depended on the active ones may do so no longer
        self.open[one, self.members[one][self.members[one] < self.p]] = 0.0
