"""The best ways to add a few more terms, of one column each, to many nodes of a `BranchAndBound`.

Its bound is weak where nearly all the free terms must be dropped, so this works from the other end. Let A be
their cross-products, and c their products with the response, after the terms that are kept. A set S lowers
the RSS by τ or more just if the block for S of M = A - cc'/τ is not positive definite. Scaled to a unit
diagonal, a block of k terms is positive definite if all its other entries are under 1/(k - 1) in size
(Gershgorin). So only the earlier term of each larger entry needs to be tried first.
"""

from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.selection.incumbents import Incumbents
from betahat.selection.nodes import BATCH_CELLS, Nodes

_ROUNDING = 1e-14  # of an RSS found by subtraction, relative to the larger one times the variance inflation


class _Models(NamedTuple):
    """Each is a node with some free terms added. They lie along the first axis."""

    node: Indices
    added: Mask
    open: Mask
    """Those that may still be. This and the next two are of the last few free terms only."""
    products: Floats
    targets: Floats
    rss: Floats
    """Less what rounding could have added to it."""


class LastTerms:
    def __init__(self, incumbents: Incumbents, nodes: Nodes, free: Indices) -> None:
        """The nodes have all kept the same number of terms."""
        self.incumbents, self.nodes, self.free = incumbents, nodes, free

    def run(self) -> None:
        nodes, every = self.nodes, np.arange(len(self.nodes.rss))
        self.incumbents.spend(nodes.inverse.size * len(self.free) // 8)
        products = np.linalg.inv(nodes.inverse.transpose(2, 0, 1))
        targets = (products @ nodes.b.T[..., None])[..., 0]
        inflation = np.einsum("nii,iin->n", products, nodes.inverse)
        rss = (nodes.rss + np.vecdot(targets, nodes.b.T)) * (1 - _ROUNDING * inflation)
        none = np.zeros(targets.shape, bool)
        models = _Models(every, none, ~none, products, targets, rss)
        for at in (rss < self._bars(every, 0)).nonzero()[0].tolist():
            self._offer(at, none[at])
        if nodes.kept.item(0) < self.incumbents.most:
            self._extend(models, 0)

    def _extend(self, models: _Models, added: int) -> None:
        """Settles all that add more terms to these, which have `added` so many."""
        self.incumbents.spend(BATCH_CELLS // 8 + 2 * models.products.size)
        squares = np.where(models.open, np.einsum("nii->ni", models.products), 1.0)
        gains = np.where(models.open, np.square(models.targets) / squares, -np.inf)
        rss = np.maximum(models.rss[:, None] - gains, self.nodes.rss[models.node, None])
        at, terms = (rss < self._bars(models.node, added + 1)[:, None]).nonzero()
        for one in rss[at, terms].argsort(kind="stable").tolist():
            if rss[at[one], terms[one]] < self._bars(models.node[at[one]], added + 1):
                terms_added = models.added[at[one]].copy()
                terms_added[terms[one] - gains.shape[1]] = True
                self._offer(models.node[at[one]], terms_added)

        first = np.zeros(gains.shape, bool)
        for more in range(2, self.incumbents.most - self.nodes.kept.item(0) - added + 1):
            bars = self._bars(models.node, added + more)
            possible = (self.nodes.rss[models.node] < bars)[:, None]
            first |= possible & _needed(models, squares, gains, models.rss - bars, more)
        # A set is left to the earliest of its terms that are tried first.
        (terms, at), start = first.T.nonzero(), 0
        lasting = int(np.append((models.open & ~first).any(axis=0), True).argmax())
        while start < len(at):
            skipped = min(lasting, terms.item(start))
            some = slice(start, start := start + max(BATCH_CELLS // (len(first[0]) - skipped) ** 2, 1))
            self._extend(_after(models, at[some], terms[some], first, skipped), added + 1)

    def _bars(self, nodes: Indices, added: int) -> Floats:
        incumbents = self.incumbents
        by_rank = incumbents.rank_bars.take(self.nodes.rank[nodes] + added, mode="clip")
        bars: Floats = np.maximum(incumbents.size_bars[self.nodes.kept.item(0) + added], by_rank)
        return bars

    def _offer(self, node: int, added: Mask) -> None:
        """With the RSS that dropping the others gives, which has no subtraction in it."""
        nodes, dropped = self.nodes, (~added).nonzero()[0]
        self.incumbents.spend(BATCH_CELLS // 8)
        terms, b = nodes.allowed[:, node].copy(), nodes.b[dropped, node]
        terms[self.free[dropped]] = False
        loss = b @ np.linalg.solve(nodes.inverse[dropped[:, None], dropped, node], b)
        self.incumbents.offer(terms, nodes.rss[node] + loss, nodes.rank[node] + np.count_nonzero(added))


def _needed(models: _Models, squares: Floats, gains: Floats, falls: Floats, size: int) -> Mask:
    """Terms such that any set of this size which lowers a model's RSS by its fall has one of them."""
    alone = models.open & (gains >= falls[:, None])
    scales = np.where(models.open & ~alone, (squares * (1 - gains / falls[:, None])) ** -0.5, 0.0)
    targets = models.targets * np.where(falls > 0, falls**-0.5, 0.0)[:, None]
    entries = targets[:, :, None] * targets[:, None]
    entries -= models.products
    entries *= scales[:, None]
    np.abs(entries, out=entries)
    large = entries >= (1 / (scales * (size - 1)))[:, :, None]
    large &= ~np.tri(gains.shape[1], dtype=bool)
    needed: Mask = alone | large.any(axis=2)
    return needed


def _after(models: _Models, at: Indices, terms: Indices, first: Mask, skipped: int) -> _Models:
    """Some of them with a term more, and without their first few columns."""
    column, places = models.products[at, terms, skipped:], np.arange(skipped, first.shape[1])
    pivots, target = models.products[at, terms, terms, None], models.targets[at, terms, None]
    shares, products, added = column / pivots, models.products[at, skipped:, skipped:], models.added[at]
    products -= shares[:, :, None] * column[:, None]
    added[np.arange(len(at)), terms - first.shape[1]] = True
    return _Models(
        models.node[at],
        added,
        models.open[at, skipped:] & ~(first[at, skipped:] & (places <= terms[:, None])),
        products,
        models.targets[at, skipped:] - shares * target,
        models.rss[at] - (target * target / pivots)[:, 0],
    )
