"""Branch and bound among terms that are far from collinear, on thousands of nodes at a time.

The terms are decided in a fixed order, strongest first. A node has kept or dropped each of the first few, and
holds the model that also has all the rest, the free terms: its RSS, their coefficients b, and their block B
of the inverse cross-products. Keeping a term deletes its rows and columns. Dropping it is a downdate.

Dropping a set S of free terms adds b_S' (B_SS)⁻¹ b_S to the RSS. B only shrinks with depth, so E = λI - B
is positive definite, where λ is the top eigenvalue of the root's block for the free terms. By Cauchy-Schwarz
E ≥ vv' for v = Eb / √(b'Eb). So B ≤ λI - vv', whose blocks have a known inverse, and S adds at least

    (|b_S|² + (v_S'b_S)² / (λ - |v_S|²)) / λ.

The second part is what correlated terms lose together beyond what they lose apart. Without it, many real
predictors of similar strength leave nearly the whole tree standing. For t terms, each of the three sums is
at least that of its t smallest entries. A node is pruned if for no t can it beat an incumbent:
that of its size, or that of a criterion at the least rank which dropping t terms could leave.

How much is pruned depends on the incumbents, and many sizes' best models are met only at the last depths. So
once the tree is broad, a few of its most promising nodes are followed to the end before the others.
"""

import numpy as np

from betahat.arrays import Array, Floats, Indices, Mask
from betahat.selection.candidates import Candidates
from betahat.selection.incumbents import Incumbents
from betahat.selection.last_terms import LastTerms
from betahat.selection.nodes import BATCH_CELLS, Nodes

_NODE_WORK = 60  # what a node costs besides its matrix
_BROAD = 200  # nodes at one depth
_PROMISING = 24  # nodes to follow for each size
_LAST, _AMONG = 4, 8  # a node with room for so few terms, of over so many, is settled by `LastTerms`
_SHRUNK = 0.9  # λ serves until this share of its block's columns is left


class BranchAndBound:
    def __init__(
        self,
        incumbents: Incumbents,
        candidates: Candidates,
        kept: Mask,
        free: Indices,
        duals: Floats,
        effects: Floats,
    ) -> None:
        """`duals` is the inverse of the free columns' triangle, and `effects` is the response's column."""
        self.incumbents, self.candidates, self.kept = incumbents, candidates, kept
        blocks = np.split(duals, candidates.widths[free].cumsum()[:-1])
        # Any basis serves for a term's columns. In this one, its diagonal block of B is the identity.
        whitened = {
            term: block / np.sqrt(block @ block.T) if len(block) == 1 else np.linalg.qr(block.T).Q.T
            for term, block in zip(free.tolist(), blocks, strict=True)
        }
        strength = np.zeros(candidates.count)
        # Wide terms count for more: until they are decided, a node's rank is only loosely bounded.
        strength[free] = [np.square(block @ effects).sum() * len(block) for block in whitened.values()]
        np.maximum.at(strength, candidates.inner, strength[candidates.outer])  # margins before interactions
        plain = candidates.widths == 1
        undecided = np.bincount(free, minlength=candidates.count) > 0
        linked = undecided[candidates.inner] & undecided[candidates.outer]
        plain[candidates.inner[linked]] = plain[candidates.outer[linked]] = False
        # Where few are wanted of many, `LastTerms` does most of the work, once only plain terms are left.
        few = 3 * (incumbents.most - kept.sum()) <= plain[free].sum()
        self.order = free[np.lexsort([-strength[free], plain[free] & few])]
        self.plain_from = int(np.flatnonzero(~plain[self.order]).max(initial=-1)) + 1
        self.edges = np.append(0, candidates.widths[self.order].cumsum())
        duals = np.concatenate([whitened[term] for term in self.order.tolist()])
        self.b, self.inverse, self.running = duals @ effects, duals @ duals.T, np.tri(len(free))
        self.tops = dict[int, float]()

    def run(self, rss: float, rank: int, least: int) -> None:
        """Searches the models of `least` terms or more.

        `rss` is that of the model with every free term, and `rank` that of the model with none.
        """
        allowed, depths = self.kept.copy(), len(self.order)
        allowed[self.order] = True
        self.incumbents.offer(allowed, rss, rank + self.edges[-1])
        root = (rss, self.b, self.inverse, self.kept.sum(), rank, allowed)
        waiting: list[list[Nodes]] = [[] for _ in range(depths)]
        waiting[0].append(Nodes(*(np.asarray(part)[..., None] for part in root)))
        batch = np.maximum(BATCH_CELLS // (np.square(self.edges[-1] - self.edges[:-1]) + _NODE_WORK), 16)
        counts = np.eye(1, depths, dtype=np.intp)[0]
        scouted = False
        while counts.any():
            # The deepest full batch first, which bounds the memory. Failing that, fill them from the top.
            full = (counts >= batch).nonzero()[0]
            depth = int(full[-1] if len(full) else counts.nonzero()[0][0])
            nodes, waiting[depth] = Nodes.joined(waiting[depth]), []
            if counts[depth] >= 2 * batch[depth]:
                waiting[depth].append(nodes.within(slice(batch[depth], None)))
                nodes = nodes.within(slice(batch[depth]))
            counts[depth] -= len(nodes.rss)
            if not scouted and (scouted := len(nodes.rss) >= min(_BROAD, batch[depth])):
                self._scout(nodes, depth, least)
            if children := self._children(nodes, depth, least):
                waiting[depth + 1].append(children)
                counts[depth + 1] += len(children.rss)

    def _scout(self, nodes: Nodes | None, depth: int, least: int) -> None:
        while nodes:
            nodes, depth = self._children(nodes, depth, least, promising=True), depth + 1

    def _children(self, nodes: Nodes, depth: int, least: int, promising: bool = False) -> Nodes | None:
        """Those that keep the next term, then those that drop it, less any that are pruned."""
        self.incumbents.spend(nodes.inverse.size + _NODE_WORK * len(nodes.rss))
        term, count, left = self.order[depth], len(nodes.rss), len(self.order) - depth - 1
        width = self.candidates.widths[term]
        rss, b, inverse = nodes.rss, nodes.b, nodes.inverse
        for remaining in reversed(range(width)):
            column = inverse[0, 1:]
            shares = column / inverse[0, 0]
            rss, b = rss + b[0] * b[0] / inverse[0, 0], b[1:] - shares * b[0]
            # The last downdate of the matrix waits until it is known which children survive.
            inverse = inverse[1:, 1:] - shares[:, None] * column if remaining else inverse[1:, 1:]
        allowed = np.concatenate([nodes.allowed] * 2, axis=1)
        allowed[[term, *self.candidates.outer[self.candidates.inner == term]], count:] = False
        self._offer(
            allowed[:, count:], rss, nodes.kept + left, nodes.rank + (self.edges[-1] - self.edges[depth + 1])
        )
        if not left:
            return None

        same = nodes.inverse[width:, width:]
        products = [np.einsum("ijn,jn->in", *pair) for pair in [(same, nodes.b[width:]), (inverse, b)]]
        products[1] -= shares * np.einsum("in,in->n", column, b)
        kept = np.concatenate([nodes.kept + 1, nodes.kept])
        rank = np.concatenate([nodes.rank + width, nodes.rank])
        rss, b = np.concatenate([nodes.rss, rss]), np.concatenate([nodes.b[width:], b], axis=1)
        stay = np.arange(min(left, max(self.incumbents.most - int(kept.min()) + 1, 0)))
        bounds = self._bounds(b, np.concatenate(products, axis=1), allowed, depth + 1, len(stay))
        bounds += rss
        wanted = bounds < self._bars(kept, rank, depth + 1, least, stay)
        wanted[:, :count] &= nodes.allowed[term]
        alive: Array = np.logical_or.reduce(wanted)
        if promising and len(alive) > _PROMISING:
            by_size = np.full((int(kept.max()) + len(stay), len(alive)), np.inf)
            np.put_along_axis(by_size, stay[:, None] + kept, np.where(wanted, bounds, np.inf), 0)
            alive &= (by_size < np.partition(by_size, _PROMISING)[:, _PROMISING, None]).any(axis=0)
        if not len(places := alive.nonzero()[0]):
            return None
        keeping, dropping = np.split(places, [places.searchsorted(count)])
        dropping = dropping - count
        dropped = inverse.take(dropping, 2)
        dropped -= shares.take(dropping, 1)[:, None] * column.take(dropping, 1)
        matrices = np.concatenate([same.take(keeping, 2), dropped], axis=2)
        children = Nodes(
            rss[places], b.take(places, 1), matrices, kept[places], rank[places], allowed.take(places, 1)
        )
        if depth + 1 < self.plain_from or left <= _AMONG:
            return children
        return self._unsettled(children, depth + 1)

    def _unsettled(self, nodes: Nodes, depth: int) -> Nodes | None:
        """Settles those that have little room left, and returns the others."""
        if not (last := nodes.kept >= self.incumbents.most - _LAST).any():
            return nodes
        for kept in np.unique(nodes.kept[last]).tolist():
            LastTerms(self.incumbents, nodes.within(nodes.kept == kept), self.order[depth:]).run()
        return None if last.all() else nodes.within(~last)

    def _offer(self, allowed: Array, rss: Floats, sizes: Indices, ranks: Indices) -> None:
        incumbents = self.incumbents
        self._offer_least(allowed, rss, sizes, ranks, sizes, incumbents.size_bars)
        if incumbents.criteria:
            self._offer_least(allowed, rss, sizes, ranks, ranks, incumbents.rank_bars)

    def _offer_least(
        self, allowed: Array, rss: Floats, sizes: Indices, ranks: Indices, kinds: Indices, bars: Floats
    ) -> None:
        """Of each kind, the model of least RSS, if that is under the kind's bar."""
        better = ((rss < bars.take(kinds, mode="clip")) & (sizes <= self.incumbents.most)).nonzero()[0]
        if len(better):
            better = better[allowed[:, better].sum(axis=0) == sizes[better]]
            better = better[rss[better].argsort()]
            for at in better[np.unique(kinds[better], return_index=True)[1]]:
                self.incumbents.offer(allowed[:, at].copy(), rss[at], ranks[at])

    def _bars(self, kept: Indices, rank: Indices, depth: int, least: int, stay: Indices) -> Floats:
        """The RSS that each node must be under to be wanted, if so many of its free terms stay."""
        incumbents = self.incumbents
        by_size = np.full(self.candidates.count + 1, -np.inf)
        by_size[least : incumbents.most + 1] = incumbents.size_bars[least:]
        bars: Floats = by_size[stay[:, None] + np.arange(len(by_size) - len(stay))].take(kept, 1)
        if incumbents.criteria:
            narrowest = np.append(0, np.sort(np.diff(self.edges[depth:]))[:-1].cumsum())
            by_rank = incumbents.rank_bars.take(narrowest[stay, None] + rank)
            np.maximum(bars, by_rank, out=bars, where=bars > -np.inf)
        return bars

    def _bounds(self, b: Floats, product: Floats, allowed: Mask, depth: int, rows: int) -> Floats:
        """Row k is the least that dropping all but k terms can add to each node's RSS. `product` is Bb."""
        start, left = self.edges[depth], len(self.order) - depth
        top, running = self._top(len(b)), self.running[left - rows : left, :left][::-1].copy()
        doomed = ~allowed[self.order[depth:]] if len(self.candidates.inner) else None

        def least_sums(values: Floats) -> Floats:
            if len(values) > left:
                values = np.add.reduceat(values, self.edges[depth:-1] - start)
            certain = None if doomed is None else values * doomed
            ordered = np.ascontiguousarray((values if certain is None else values - certain).T)
            ordered.sort()
            sums: Floats = running @ ordered.T
            return sums if certain is None else sums + certain.sum(axis=0)

        v = top * b - product
        v /= np.sqrt(np.einsum("in,in->n", v, b) + 1e-300)
        along = np.maximum(least_sums(v * b), 0.0)
        bounds: Floats = (least_sums(b * b) + along * along / (top - least_sums(v * v))) / top
        if doomed is not None:
            bounds[left - np.arange(rows)[:, None] < doomed.sum(axis=0)] = np.inf
        return bounds

    def _top(self, columns: int) -> float:
        """λ for the last so many columns, or for a few more."""
        size = len(self.inverse)
        while int(size * _SHRUNK) >= columns:
            size = int(size * _SHRUNK)
        if size not in self.tops:  # a little above, so that rounding cannot make λI - B indefinite
            self.tops[size] = np.linalg.eigvalsh(self.inverse[-size:, -size:])[-1] * 1.0001
        return self.tops[size]
