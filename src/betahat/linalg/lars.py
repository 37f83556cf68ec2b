"""The lasso's path, followed from knot to knot for a whole stack of problems at once.

With the active columns A and their signs s, G[A, A]·b = c[A] - λs. So b is linear in λ until another column's
gradient reaches ±λ or a coefficient reaches 0. The inverse of G[A, A] is held as T'T: a column that enters
adds a row to T, and one that leaves takes a reflection. Each active column has a slot in T, and the rows and
columns of free slots are 0.

Of very many columns, only those near the bound are followed. Every few knots all are looked at, and if one of
the others has reached the bound, those knots are found again with it.

Ties and nearly dependent columns can mislead this, so its answers are for `elastic_net` to check.
"""

import math
from copy import copy
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.standardized import ALL, Columns, Problems, RowProblems

_PARALLEL = 1e-11  # a gradient that gains on the bound more slowly than this is taken to move with it
_TIED = 1e-10  # of columns that reach the bound this nearly together, the first enters
_DEPENDENT = 1e-11  # the share of its variance that a column must add to the active ones
_REACHED = 1e-14  # a gradient this near the bound is on it
_TINY = 1e-200
_KNOTS = 24  # between looks at all the columns
_AHEAD = 0.75  # nearness is judged this far into the next such stretch
_ROOM = 16  # slots that are added to T when it is full, or a quarter more
_SPARE = 80  # inactive columns to follow for one problem. The problems of a stack have many in common

_Knot: TypeAlias = tuple[Floats, Indices, Floats, Floats]


def lasso_path(problems: Problems, penalties: Floats) -> tuple[Columns, Floats]:
    """The columns that are needed and problems × penalties × those, given penalties in descending order."""
    path, last = _Knots(problems), penalties[:, -1]
    most = 8 * problems.most_active + 50  # only a cycle among tied columns takes so many
    knots, spare = [path.knot()], int(_SPARE * len(problems) ** 0.5)
    if isinstance(problems, RowProblems) and path.p > 2 * (problems.most_active + spare):
        knots += _screened(problems, path, last, most, spare)
    else:
        knots += path.follow(last, most)
    levels, members, values, slopes = map(np.array, zip(*knots, strict=True))
    every = np.arange(len(problems))[:, None]
    above = np.maximum((levels[:, :, None] > penalties).sum(axis=0) - 1, 0), every
    found = values[above] + np.maximum(levels[above] - penalties, 0.0)[..., None] * slopes[above]
    return _spread(problems, found, members[above])


def _spread(problems: Problems, slotted: Floats, members: Indices) -> tuple[Columns, Floats]:
    """problems × vectors × slots, as the columns that they need and problems × vectors × those."""
    used = np.zeros(problems.targets.shape[1] + 1, bool)
    used[members] = True
    columns, places = used[:-1].nonzero()[0], used.cumsum() - 1
    places[-1] = len(columns)
    vectors = np.zeros((*members.shape[:2], len(columns) + 1))
    np.put_along_axis(vectors, places[members], slotted, 2)
    return (ALL if used[:-1].all() else columns), np.ascontiguousarray(vectors[..., :-1])


def _screened(problems: RowProblems, path: "_Knots", last: Floats, most: int, spare: int) -> list[_Knot]:
    knots, gradient = list[_Knot](), problems.targets
    nearness = np.abs(gradient / np.fmax(path.level, last)[:, None]).max(axis=0)
    while len(knots) < most and (path.level > last).any():
        active = path.names[path.members]
        nearness[active[active < len(nearness)]] = np.inf
        beyond = max(len(nearness) - np.isinf(nearness).sum() - spare, 0)
        near = (nearness >= np.partition(nearness, beyond)[beyond]) | _on_bound(gradient, path.level)
        ahead = path.among(problems, near.nonzero()[0], gradient)
        found = ahead.follow(last, _KNOTS)
        level, members, values, slopes = found[-1]
        columns, both = _spread(problems, np.stack([values, slopes], axis=1), np.stack([members] * 2, axis=1))
        products, level = problems.times(both, columns), level[:, None]
        reached = problems.targets - products[:, 0]
        if (missed := _on_bound(reached, ahead.level) & ~near).any():
            nearness[missed], spare = np.inf, spare + spare // 4
            continue
        fall = level * (1 - level / np.fmax(path.level, last)[:, None]) * _AHEAD
        nearness = (np.abs(reached - fall * products[:, 1]) / np.fmax(level - fall, _TINY)).max(axis=0)
        path, gradient = ahead, reached
        knots += found
    return knots


def _on_bound(gradient: Floats, level: Floats) -> Mask:
    """Or past it, in any problem. A copy of an active column is, and may have had the first claim."""
    return np.asarray((np.abs(gradient) > level[:, None] * (1 - _TIED)).any(axis=0))


class _Knots:
    """Each problem's state at its present knot. The column p, which does not exist, fills the free slots."""

    def __init__(self, problems: Problems) -> None:
        (count, self.p), slots = problems.targets.shape, problems.most_active + 1
        self.problems, self.every, self.top = problems, np.arange(count), 1
        self.names = np.arange(self.p + 1)
        """The places of the columns that are followed, among them all."""
        self.gradient = problems.targets.copy()
        self.level = np.abs(self.gradient).max(axis=1)
        self.open = np.ones((count, self.p))
        """1 for the columns that may enter."""
        self.members = np.full((count, slots), self.p)
        self.values, self.signs, self.slopes = np.zeros((3, count, slots))
        self.root = np.zeros((count, 0, 0))

    def among(self, problems: RowProblems, columns: Indices, gradient: Floats) -> "_Knots":
        """A copy that follows these columns, which include the active ones, given the gradient of all."""
        new, opened = copy(self), np.ones(gradient.shape)
        new.problems, new.p = problems.only(columns), len(columns)
        new.names = np.append(columns, self.names[-1])
        opened[:, self.names[:-1]] = self.open
        new.gradient, new.open = gradient.take(columns, 1), opened.take(columns, 1)
        new.members = np.searchsorted(new.names, self.names[self.members])
        new.values, new.signs, new.slopes = np.array([self.values, self.signs, self.slopes])
        new.root = self.root.copy()
        return new

    def knot(self) -> _Knot:
        return self.level, self.names[self.members], self.values.copy(), self.slopes.copy()

    def follow(self, last: Floats, most: int) -> list[_Knot]:
        knots = list[_Knot]()
        while len(knots) < most and (self.level > last).any():
            self.advance(last)
            knots.append(self.knot())
        return knots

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
        if top > (held := self.root.shape[1]):
            more = min(max(_ROOM, held // 4), self.members.shape[1] - held)
            self.root, before = np.zeros((len(slot), held + more, held + more)), self.root
            self.root[:, :held, :held] = before
        at, root, own = (self.every, slot), self.root[:, :top, :top], (self.every, column)
        products = self.problems.column(column)
        places = self.members[:, :top] + self.every[:, None] * self.p  # a free slot's meets zeros in T
        known = root @ products.take(places, mode="clip")[..., None]
        variance = products[own]
        left = variance - (known.mT @ known)[:, 0, 0]
        self.open[own] *= ~entering
        entering &= (left > _DEPENDENT * variance) & (slot < self.problems.most_active)
        row = -(known.mT @ root)[:, 0]
        row[at] = 1.0
        row *= np.where(entering, left**-0.5, 0.0)[:, None]
        root[at] += row
        self.signs[at] = sign * entering
        self.members[at] = np.where(entering, column, self.p)
        self.slopes[:, :top] += row * np.vecdot(row, self.signs[:, :top])[:, None]

    def _leave(self, one: int, slot: int) -> None:
        """After the reflection only the slot's own row involves its column, and that row goes."""
        root, signs = self.root[one, : self.top], self.signs[one, : self.root.shape[1]]
        normal = root[:, slot].copy()
        normal[slot] += math.copysign(math.sqrt(normal @ normal), normal[slot])
        blas.dger(-2 / (normal @ normal), normal @ root, normal, a=root.T, overwrite_a=True)
        root[slot] = root[:, slot] = signs[slot] = self.values[one, slot] = 0.0
        self.slopes[one, : len(signs)] = root @ signs @ root
        self.members[one, slot] = self.p
        self.open[one] = 1.0  # a column that depended on the active ones may do so no longer
        self.open[one, self.members[one][self.members[one] < self.p]] = 0.0
