"""The exact best model of every size, and by every criterion.

The top of the search tree is walked one node at a time, with all the care of a stepwise search. It decides
the terms that `BranchAndBound` cannot be trusted with: those that are aliased or nearly collinear, those
whose coding depends on others, and any number that outnumber the rows. Once one of two nearly equal columns
is kept, what remains of the other is an ordinary column again, so a few decisions leave a sound problem.
"""

from collections.abc import Iterator
from itertools import takewhile

import numpy as np
from scipy.linalg import lapack

from betahat.arrays import Mask
from betahat.linalg.reduced_rows import ReducedRows, squared_lengths
from betahat.selection.branch_and_bound import BranchAndBound
from betahat.selection.candidates import Candidates
from betahat.selection.incumbents import Incumbents
from betahat.selection.moves import CurrentModel
from betahat.selection.stepwise_rule import StepwiseRule

_SOUND = 1e5  # the variance inflation up to which downdating an inverse keeps about ten digits
_NODE_WORK = 30_000  # the interpreter's share of one node, as the numbers it could update meanwhile
_BARRED = 6  # interactions that wait for a margin, to each term that there is room for


def search(reduced: ReducedRows, candidates: Candidates, incumbents: Incumbents) -> None:
    root = CurrentModel.at(candidates.pinned, reduced, candidates)
    if incumbents.most - candidates.pinned.sum() > 2:
        _seed(root, incumbents)
    stack = [(root, ~candidates.pinned, True)]
    while stack:
        current, free, fresh = stack.pop()
        incumbents.spend(_NODE_WORK + current.tableau.vectors.size)
        if current.tableau.df_resid <= 0:
            continue
        if fresh:
            _try_few(current, free, incumbents)
        if (term := _next_term(current, free, incumbents)) is not None:
            without = free.copy()
            without[term] = without[candidates.outer[candidates.inner == term]] = False
            stack.append((current, without, False))
            inside = current.inside.copy()
            inside[term] = True
            inside = candidates.with_margins(inside)
            stack.append((current.holding(inside), free & ~inside, True))


def _offer(current: CurrentModel, incumbents: Incumbents) -> None:
    incumbents.offer(current.inside, current.tableau.rss, current.tableau.rank)


def _bar(current: CurrentModel, incumbents: Incumbents, least: int, most: int) -> float:
    """The RSS that a model must be under to be wanted, if it adds from `least` to `most` terms to this."""
    size, tableau = int(current.inside.sum()), current.tableau
    each_adds_rank = current.candidates.regular and not tableau.reduced.deficient
    rank = min(tableau.rank + least * each_adds_rank, len(incumbents.rank_bars) - 1)
    return incumbents.bar(slice(size + least, size + most + 1), rank)


def _seed(root: CurrentModel, incumbents: Incumbents) -> None:
    """Stepwise models are nearly the best, and so prune most of the tree from the start."""
    forward = StepwiseRule("forward", "adj_r2").beyond(root)
    for current in takewhile(lambda p: p.inside.sum() <= incumbents.most, forward):
        _offer(current, incumbents)


def _try_few(current: CurrentModel, free: Mask, incumbents: Incumbents) -> None:
    """Settles the models that add no more than two free terms to this one."""
    _offer(current, incumbents)
    size = int(current.inside.sum())
    if size < incumbents.most:
        _try_one(current, free, incumbents)
    if size + 1 < incumbents.most:
        for term in _hopeful(current, free, incumbents):
            incumbents.spend(_NODE_WORK + current.tableau.vectors.size)
            after = current.after(term)
            _try_one(after, free & ~after.inside, incumbents)


def _try_one(current: CurrentModel, free: Mask, incumbents: Incumbents) -> None:
    moves = current.moves(free)
    incumbents.spend(_NODE_WORK // 4 * len(current.candidates.several))
    if len((moves := moves.where(current.tableau.reduced.df_resid(moves.rank) > 0)).terms):
        # An RSS found by subtraction has the rounding of the larger one, so a possible winner is refitted.
        rounding = 1e-12 * current.tableau.rss
        least = moves.rss - rounding
        best = int((least <= moves.rss.min()).argmax())
        if least[best] < incumbents.size_bars[current.inside.sum() + 1]:
            _offer(current.after(moves.terms[best]), incumbents)
        hopeful = (least < incumbents.rank_bars[moves.rank]).nonzero()[0]
        for at in hopeful[least[hopeful].argsort(kind="stable")].tolist():
            if least[at] < incumbents.rank_bars[moves.rank[at]]:
                incumbents.spend(_NODE_WORK // 4)
                _offer(current.after(moves.terms[at]), incumbents)


def _hopeful(current: CurrentModel, free: Mask, incumbents: Incumbents) -> Iterator[int]:
    """Terms such that any pair which is wanted has one of them, and can add that one first."""
    candidates, tableau = current.candidates, current.tableau
    least = np.where(free, -np.inf, np.inf)  # the RSS of each term with its best partner, or less
    single = (free & (candidates.widths == 1)).nonzero()[0]
    movable = free & candidates.movable(current.inside)
    # A pair of which the first has one column and the second has more cannot be screened.
    if candidates.regular and len(single) and not (free & ~movable & (candidates.widths > 1)).any():
        incumbents.spend(4 * len(single) ** 2)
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
    for term in least.argsort(kind="stable").tolist():
        if least[term] - 1e-9 * tableau.rss >= _bar(current, incumbents, 2, 2):
            return
        if movable[term]:
            yield term


def _mostly_barred(candidates: Candidates, free: Mask, room: int) -> bool:
    """Whether margins rule out so many models that trying the rest beats a bound that counts them all."""
    waiting = candidates.outer[free[candidates.inner] & free[candidates.outer]]
    return len(set(waiting.tolist())) > _BARRED * room


def _next_term(current: CurrentModel, free: Mask, incumbents: Incumbents) -> int | None:
    """The term to branch on, or None once the models that add three or more free terms are settled."""
    candidates, tableau = current.candidates, current.tableau
    reduced, size, terms = tableau.reduced, int(current.inside.sum()), free.nonzero()[0]
    room = min(incumbents.most - size, len(terms))
    if room <= 2:
        return None
    if (unsettled := candidates.unsettled(current.inside) & free).any():
        return int(unsettled.argmax())
    owners = terms.repeat(candidates.widths[terms])
    spans = np.arange(len(owners)) - owners.searchsorted(owners)
    columns, count = candidates.starts[owners] + spans, len(owners)
    if count >= tableau.df_resid or _mostly_barred(candidates, free, room):
        return int(owners[tableau.changes()[columns].argmax()])
    incumbents.spend(count**3 // 4)
    vectors = tableau.vectors[np.append(columns, -1)]
    triangle = np.zeros((count + 1, count + 1))
    triangle[: vectors.shape[1]] = np.linalg.qr(vectors.T, mode="r")
    rss = triangle[-1, -1] ** 2
    if rss >= _bar(current, incumbents, 3, room):
        return None
    if (aliased := tableau.aliased(columns)).any():
        return int(owners[aliased.argmax()])
    lengths = squared_lengths(vectors[:-1])
    if (lost := np.square(triangle.diagonal()[:-1]) * _SOUND < lengths).any():
        return int(owners[lost.argmax()])
    duals = lapack.dtrtri(triangle[:-1, :-1])[0]
    if reduced.deficient:  # the rounding of the data could hide an exact dependency
        lengths += _SOUND * (1e2 * reduced.slack[np.append(columns, tableau.basic.nonzero()[0])].max()) ** 2
    if (inflation := squared_lengths(duals) * lengths).max() > _SOUND:
        return int(owners[inflation.argmax()])
    tree = BranchAndBound(incumbents, candidates, current.inside, terms, duals, triangle[:-1, -1])
    tree.run(rss, tableau.rank, size + 3)
    return None
