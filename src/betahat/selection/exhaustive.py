"""The exact best model of every size.

The top of the search tree is walked one node at a time, with all the care of a stepwise search. It decides
the terms that `Branching` cannot be trusted with: those that are aliased or nearly collinear, those whose
coding depends on others, and any number that outnumber the rows. Once one of two nearly equal columns is
kept, what remains of the other is an ordinary column again, so a few such decisions leave a sound problem.
"""

from collections.abc import Iterator
from itertools import takewhile

import numpy as np
from scipy.linalg import lapack

from betahat.arrays import Mask
from betahat.linalg.space import Space, squared_lengths
from betahat.selection.branching import Branching
from betahat.selection.candidates import Candidates
from betahat.selection.problem import first_least
from betahat.selection.records import Records
from betahat.selection.stepwise import Position, Stepwise

_SOUND = 1e5  # the variance inflation up to which downdating an inverse keeps about ten digits
_NODE_WORK = 30_000  # the interpreter's share of one node, as the numbers it could update meanwhile
_FEW = 3  # with room for no more terms than this, trying them all beats bounding


def search(space: Space, candidates: Candidates, records: Records) -> None:
    root = Position.at(candidates.pinned, space, candidates)
    if records.most - candidates.pinned.sum() > _FEW:
        _seed(root, records)
    stack = [(root, ~candidates.pinned, True)]
    while stack:
        position, free, fresh = stack.pop()
        records.spend(_NODE_WORK + position.tableau.vectors.size)
        if position.tableau.rank >= space.n:
            continue
        if fresh:
            _try_few(position, free, records)
        if (term := _next_term(position, free, records)) is not None:
            without = free.copy()
            without[term] = without[candidates.outer[candidates.inner == term]] = False
            stack.append((position, without, False))
            inside = position.inside.copy()
            inside[term] = True
            inside = candidates.with_margins(inside)
            stack.append((position.holding(inside), free & ~inside, True))


def _seed(root: Position, records: Records) -> None:
    """Stepwise models are nearly the best, and so prune most of the tree from the start."""
    forward = Stepwise("forward", "adj_r2").beyond(root)
    for position in takewhile(lambda p: p.inside.sum() <= records.most, forward):
        records.offer(position.inside, position.tableau.rss)


def _try_few(position: Position, free: Mask, records: Records) -> None:
    """Settles the models that add no more than two free terms to this one."""
    records.offer(position.inside, position.tableau.rss)
    size = int(position.inside.sum())
    if size < records.most:
        _try_one(position, free, records)
    if size + 1 < records.most:
        for term in _hopeful(position, free, records):
            records.spend(_NODE_WORK + position.tableau.vectors.size)
            after = position.after(term)
            _try_one(after, free & ~after.inside, records)


def _try_one(position: Position, free: Mask, records: Records) -> None:
    moves = position.moves(free)
    records.spend(_NODE_WORK // 4 * len(position.candidates.several))
    if len((moves := moves.where(moves.rank < position.tableau.space.n)).terms):
        best = first_least(moves.rss, 1e-12 * position.tableau.rss)
        # An RSS found by subtraction has the rounding of the larger one, so a possible record is refitted.
        if moves.rss[best] - 1e-12 * position.tableau.rss < records.bars[position.inside.sum() + 1]:
            after = position.after(moves.terms[best])
            records.offer(after.inside, after.tableau.rss)


def _hopeful(position: Position, free: Mask, records: Records) -> Iterator[int]:
    """Terms such that any pair which sets a record has one of them, and can add that one first."""
    candidates, tableau = position.candidates, position.tableau
    least = np.where(free, -np.inf, np.inf)  # the RSS of each term with its best partner, or less
    single = (free & (candidates.widths == 1)).nonzero()[0]
    movable = free & candidates.movable(position.inside)
    # A pair of which the first has one column and the second has more cannot be screened.
    if candidates.regular and len(single) and not (free & ~movable & (candidates.widths > 1)).any():
        records.spend(4 * len(single) ** 2)
        vectors = tableau.vectors[candidates.starts[single]]
        vectors /= np.sqrt(squared_lengths(vectors) + 1e-300)[:, None]
        alone = vectors @ tableau.vectors[-1]
        for rows in np.array_split(np.arange(len(single)), len(single) // 256 + 1):
            cosines = vectors[rows] @ vectors.T
            cosines[np.arange(len(rows)), rows] = 0.0
            sines = 1 - cosines * cosines
            second = np.square(alone - cosines * alone[rows, None]) / np.maximum(sines, 1 / _SOUND)
            gains = np.square(alone[rows]) + second.max(axis=1)
            least[single[rows]] = np.where(sines.min(axis=1) > 1 / _SOUND, tableau.rss - gains, -np.inf)
    size = position.inside.sum() + 2
    for term in least.argsort(kind="stable").tolist():
        if least[term] - 1e-9 * tableau.rss >= records.bars[size]:
            return
        if movable[term]:
            yield term


def _next_term(position: Position, free: Mask, records: Records) -> int | None:
    """The term to branch on, or None once the models that add three or more free terms are settled."""
    candidates, tableau = position.candidates, position.tableau
    space, size, terms = tableau.space, int(position.inside.sum()), free.nonzero()[0]
    room = min(records.most - size, len(terms))
    if room <= 2:
        return None
    if (unsettled := candidates.unsettled(position.inside) & free).any():
        return int(unsettled.argmax())
    owners = terms.repeat(candidates.widths[terms])
    spans = np.arange(len(owners)) - owners.searchsorted(owners)
    columns, count = candidates.starts[owners] + spans, len(owners)
    if room <= _FEW or count + tableau.rank >= space.n:
        return int(owners[tableau.changes()[columns].argmax()])
    records.spend(count**3 // 4)
    vectors = tableau.vectors[np.append(columns, -1)]
    triangle = np.zeros((count + 1, count + 1))
    triangle[: vectors.shape[1]] = np.linalg.qr(vectors.T, mode="r")
    rss = triangle[-1, -1] ** 2
    if rss >= records.bars[size + 3 : size + room + 1].max():
        return None
    if (aliased := tableau.aliased(columns)).any():
        return int(owners[aliased.argmax()])
    lengths = squared_lengths(vectors[:-1])
    if (lost := np.square(triangle.diagonal()[:-1]) * _SOUND < lengths).any():
        return int(owners[lost.argmax()])
    duals = lapack.dtrtri(triangle[:-1, :-1])[0]
    if space.deficient:  # the rounding of the data could hide an exact dependency
        lengths += _SOUND * (1e2 * space.slack[np.append(columns, tableau.basic.nonzero()[0])].max()) ** 2
    if (inflation := squared_lengths(duals) * lengths).max() > _SOUND:
        return int(owners[inflation.argmax()])
    Branching(records, candidates, position.inside, terms, duals, triangle[:-1, -1]).run(rss, size + 3)
    return None
