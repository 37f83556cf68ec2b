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
at least that of its t smallest entries. A node is pruned if it can set no record for any t.
"""

from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.selection.candidates import Candidates
from betahat.selection.records import Records

_BATCH_CELLS = 1 << 17
_NODE_WORK = 60  # what a node costs besides its matrix


class Nodes(NamedTuple):
    """Nodes of one depth, along the last axis of each array."""

    rss: Floats
    b: Floats
    inverse: Floats
    kept: Indices
    """How many terms each has for certain."""
    inside: Mask
    """The terms that each has not dropped."""


class Branching:
    def __init__(
        self, records: Records, candidates: Candidates, kept: Mask, free: Indices, least: int
    ) -> None:
        """Searches the models that have the `kept` terms and at least `least` of the `free` ones."""
        self.records, self.candidates, self.kept, self.free = records, candidates, kept, free
        self.least = least + int(kept.sum())

    def run(self, duals: Floats, effects: Floats, rss: float) -> None:
        """`duals` is the inverse of the free columns' triangle, and `effects` is the response's column."""
        blocks = np.split(duals, self.candidates.widths[self.free].cumsum()[:-1])
        # Any basis serves for a term's columns. In this one, its diagonal block of B is the identity.
        blocks = [a / np.sqrt(a @ a.T) if len(a) == 1 else np.linalg.qr(a.T).Q.T for a in blocks]
        order = np.argsort([-np.square(block @ effects).mean() for block in blocks], kind="stable")
        self.order, duals = self.free[order], np.concatenate([blocks[at] for at in order])
        self.edges = np.append(0, self.candidates.widths[self.order].cumsum())
        self.root, self.tops = duals @ duals.T, dict[int, float]()
        inside = self.kept.copy()
        inside[self.free] = True
        self.records.offer(inside, rss)
        root = (rss, duals @ effects, self.root, self.kept.sum(), inside)
        waiting: list[list[Nodes]] = [[] for _ in order]
        waiting[0].append(Nodes(*(np.asarray(part)[..., None] for part in root)))
        batch = np.maximum(_BATCH_CELLS // (np.square(self.edges[-1] - self.edges[:-1]) + _NODE_WORK), 16)
        counts = np.eye(1, len(order), dtype=np.intp)[0]
        while counts.any():
            # The deepest full batch first, which bounds the memory. Failing that, fill them from the top.
            full = (counts >= batch).nonzero()[0]
            depth = int(full[-1] if len(full) else counts.nonzero()[0][0])
            parts, waiting[depth], counts[depth] = waiting[depth], [], 0
            nodes = (
                Nodes(*(np.concatenate(a, -1) for a in zip(*parts, strict=True))) if parts[1:] else parts[0]
            )
            if len(nodes.rss) >= 2 * batch[depth]:
                waiting[depth].append(Nodes(*(part[..., batch[depth] :] for part in nodes)))
                counts[depth] = len(nodes.rss) - batch[depth]
                nodes = Nodes(*(part[..., : batch[depth]] for part in nodes))
            self.records.spend(nodes.inverse.size + _NODE_WORK * len(nodes.rss))
            if children := self._children(nodes, depth):
                waiting[depth + 1].append(children)
                counts[depth + 1] += len(children.rss)

    def _children(self, nodes: Nodes, depth: int) -> Nodes | None:
        term, count, left = self.order[depth], len(nodes.rss), len(self.order) - depth - 1
        width = self.candidates.widths[term]
        rss, b, inverse = nodes.rss, nodes.b, nodes.inverse
        for remaining in reversed(range(width)):
            column = inverse[0, 1:]
            shares = column / inverse[0, 0]
            rss, b = rss + b[0] * b[0] / inverse[0, 0], b[1:] - shares * b[0]
            # The last downdate of the matrix waits until it is known which children survive.
            inverse = inverse[1:, 1:] - shares[:, None] * column if remaining else inverse[1:, 1:]
        may_keep, may_drop = self._allowed(nodes.inside, depth)
        self._offer(nodes, term, np.where(may_drop, rss, np.inf), nodes.kept + left)
        if not left:
            return None

        same = nodes.inverse[width:, width:]
        kept = np.concatenate([nodes.kept + 1, nodes.kept])
        products = [np.einsum("ijn,jn->in", *pair) for pair in [(same, nodes.b[width:]), (inverse, b)]]
        products[1] -= shares * np.einsum("in,in->n", column, b)
        rss, b = np.concatenate([nodes.rss, rss]), np.concatenate([nodes.b[width:], b], axis=1)
        alive = self._promising(rss, b, np.concatenate(products, axis=1), kept, depth + 1)
        alive[:count] &= may_keep
        alive[count:] &= may_drop
        if not len(places := alive.nonzero()[0]):
            return None
        split = places.searchsorted(count)
        keeping, dropping = places[:split], places[split:] - count
        dropped = inverse.take(dropping, 2)
        dropped -= shares.take(dropping, 1)[:, None] * column.take(dropping, 1)
        inside = nodes.inside.take(places, 1, mode="wrap")
        inside[term, split:] = False
        matrices = np.concatenate([same.take(keeping, 2), dropped], axis=2)
        return Nodes(rss[places], b.take(places, 1), matrices, kept[places], inside)

    def _allowed(self, inside: Mask, depth: int) -> tuple[Mask | bool, Mask | bool]:
        """Which nodes may keep the next term, and which may drop it."""
        inner, outer, term = self.candidates.inner, self.candidates.outer, self.order[depth]
        if not len(inner):
            return True, True
        containing = np.intersect1d(outer[inner == term], self.order[:depth])
        return inside[inner[outer == term]].all(axis=0), ~inside[containing].any(axis=0)

    def _offer(self, nodes: Nodes, dropped: int, rss: Floats, sizes: Indices) -> None:
        records, inner, outer = self.records, self.candidates.inner, self.candidates.outer
        better = ((rss < records.bars.take(sizes, mode="clip")) & (sizes <= records.most)).nonzero()[0]
        if len(better):
            better = better[rss[better].argsort()]
            inside = nodes.inside[:, better]
            inside[dropped] = False
            valid = (inside[inner] >= inside[outer]).all(axis=0).nonzero()[0]
            for at in valid[np.unique(sizes[better[valid]], return_index=True)[1]]:
                records.offer(inside[:, at].copy(), rss[better[at]])

    def _promising(self, rss: Floats, b: Floats, product: Floats, kept: Indices, depth: int) -> Mask:
        """`product` is Bb."""
        start, left = self.edges[depth], len(self.order) - depth
        if depth not in self.tops:  # a little above, so that rounding cannot make λ - B indefinite
            self.tops[depth] = np.linalg.eigvalsh(self.root[start:, start:])[-1] * 1.0001
        top, running = self.tops[depth], np.tri(left)

        def least_sums(values: Floats) -> Floats:
            """Row t is the sum of the t + 1 smallest, over terms."""
            if len(values) > left:
                values = np.add.reduceat(values, self.edges[depth:-1] - start)
            ordered = np.ascontiguousarray(values.T)
            ordered.sort()
            return running @ ordered.T

        v = top * b - product
        v /= np.sqrt(np.einsum("in,in->n", v, b) + 1e-300)
        along = np.maximum(least_sums(v * b), 0.0)
        bounds = least_sums(b * b) + along * along / (top - least_sums(v * v))
        bars = np.full(self.candidates.count + 1, -np.inf)
        bars[self.least : self.records.most + 1] = self.records.bars[self.least :]
        room = bars[np.arange(left)[::-1, None] + np.arange(len(bars) - left)].take(kept, 1)
        room -= bounds / top
        promising: Mask = room.max(axis=0) > rss
        return promising
