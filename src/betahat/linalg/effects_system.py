"""The normal equations D'WD·a = r of some factors' dummy columns D, which are never formed.

The factor with the most levels has a diagonal block W₁, and is eliminated. With C its tables against the
others, and L their own block, that leaves the Schur complement S = L - C'W₁⁻¹C. It is singular but the
equations are consistent, so conjugate gradients solve them. The preconditioner is diagonal while that
converges quickly. Where it does not, the levels are poorly connected, so S has a sparse factor to use.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from betahat.arrays import Floats, Indices
from betahat.errors import DataError
from betahat.linalg.level_sums import PairTables
from betahat.parallel import ordered_map

_TOLERANCE = 3e-13  # of a column's length; the rounding in its sums by level is some 30 times less
_RIDGE = 1e-10  # of each level's weight, which makes S definite for its factorisation
_FEW_LEVELS = 300  # are factorised at once
_TRIAL, _SLOW = 4, 0.03  # steps, and the share of the residual that they leave if they gain little
_MOST_STEPS = 20_000
_STRIP_LEVELS = 20_000
_MOST_PROBE_CELLS = 1 << 23
_NULL = 1e-6  # the size, in a probe of unit entries, of what is not the solver's error
_MOST_INVERTED, _MOST_HAT_CELLS = 3000, 1 << 25


class Explained(NamedTuple):
    effects: list[Floats]
    """For each factor, as columns × levels."""
    products: Floats
    """The cross-products of the columns' projections on the dummies. Their error is of second order."""


class _Strip(NamedTuple):
    """Some of the first factor's levels, a task for one thread."""

    tables: list[tuple[Any, slice]]
    """Their rows of C, for each other factor, with its place among the unknowns."""
    reciprocal: Floats

    def to_first(self, values: Floats) -> Floats:
        first, *more = (table @ values[span] for table, span in self.tables)
        total: Floats = first
        for part in more:
            total += part
        total *= self.reciprocal
        return total

    def there_and_back(self, values: Floats) -> Floats:
        """Their part of C'W₁⁻¹C · values"""
        means = self.to_first(values)
        return np.concatenate([table.T @ means for table, _ in self.tables])


class EffectsSystem:
    def __init__(self, weights: Sequence[Floats], tables: PairTables) -> None:
        """`weights` are those of each factor's levels, all positive."""
        self.weights, self._tables = list(weights), tables
        self._first, *self._rest = sorted(range(len(weights)), key=lambda at: -len(weights[at]))
        edges = np.cumsum([0, *(len(weights[at]) for at in self._rest)]).tolist()
        self._spans = {at: slice(*edges[place : place + 2]) for place, at in enumerate(self._rest)}
        self._diagonal = np.concatenate([np.empty(0), *(weights[at] for at in self._rest)])[:, None]
        self._reciprocal = 1 / weights[self._first][:, None]
        self._factorised: Callable[[Floats], Floats] | None = None
        self._length = float(self._diagonal.sum()) ** 0.5
        self._probe: Floats | None = None  # a random null vector of S

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name != "_strips"}
        return kept | {"_factorised": None}  # SciPy's cannot be pickled

    def solve(self, sums: Sequence[Floats]) -> Explained:
        """Given each factor's sums by level (columns × levels) of columns whose length is about 1."""
        means = np.multiply(sums[self._first].T, self._reciprocal, order="C")
        products, effects = sums[self._first] @ means, [np.empty(0)] * len(sums)
        if self._rest:
            right = np.concatenate([sums[at].T for at in self._rest]) - self._from_first(means)
            if self._rest[1:] and self._probe is None:  # the rank needs one, and it rides along nearly free
                probe, image = self._probes(1)
                found, left = self._conjugate_gradients(np.hstack([right, image]))
                self._probe = probe - found[:, -1:] * self._length
                found, left = found[:, :-1], left[:, :-1]
            else:
                found, left = self._conjugate_gradients(right)
            products += found.T @ (right + left)
            means -= self._to_first(found)
            for at, span in self._spans.items():
                effects[at] = np.ascontiguousarray(found[span].T)
        effects[self._first] = np.ascontiguousarray(means.T)
        return Explained(effects, (products + products.T) / 2)

    @cached_property
    def rank(self) -> tuple[int, bool]:
        """That of D, and whether it is exact. If not, it is a bound from above."""
        order = [self._first, *self._rest]
        needed = [j for at, j in enumerate(order) if not any(self._refines(i, j) for i in order[:at])]
        if len(needed) < len(order):
            return self.of_factors(needed).rank
        if not self._rest:
            return len(self._reciprocal), True
        if self._probe is not None and all(
            np.ptp(self._probe[span]) < _NULL for span in self._spans.values()
        ):
            return sum(map(len, self.weights)) - len(self._rest), True  # only the constant is shared
        # Two factors lose a dimension for each island, and each other factor at least one, the constant.
        islands = int(self.islands(self._first, self._rest[0])[0].max()) + 1
        bound = sum(map(len, self.weights)) - islands - len(self._rest[1:])
        count = 1
        while self._rest[1:]:
            null = self._null_vectors(count)
            others = np.concatenate([null[at] - null[at].mean(axis=0) for at in self._rest[1:]])
            if (more := int(np.linalg.matrix_rank(others, _NULL * len(others) ** 0.5))) < count:
                return bound - more, True
            if (count := 8 * count) * len(self._reciprocal) > _MOST_PROBE_CELLS or count > 512:
                return bound - more, False
        return bound, True

    def of_factors(self, places: Sequence[int]) -> "EffectsSystem":
        if list(places) == list(range(len(self.weights))):
            return self
        tables = {(i, j): self._table(a, b) for (i, a), (j, b) in combinations(enumerate(places), 2)}
        return EffectsSystem([self.weights[at] for at in places], tables)

    @cached_property
    def null_vector(self) -> list[Floats]:
        """Arbitrary effects that add up to 0 in every row. They do not in a row that cannot be estimated."""
        return [part[:, 0] for part in self._null_vectors(1)]

    def islands(self, one: int, other: int) -> tuple[Indices, Indices]:
        """For the levels of two factors, which set of connected levels each is in."""
        table = self._table(one, other)
        height, width = table.shape
        if isinstance(table, np.ndarray) and (table[0].all() or table[:, 0].all()):
            return np.zeros(height, np.intp), np.zeros(width, np.intp)
        from scipy import sparse
        from scipy.sparse.csgraph import connected_components

        cells = sparse.csr_array(table)
        starts = np.pad(cells.indptr, (0, width), "edge")
        graph = sparse.csr_array((cells.data, cells.indices + height, starts), (height + width,) * 2)
        labels = connected_components(graph, connection="weak")[1].astype(np.intp)
        return labels[:height], labels[height:]

    @property
    def has_variances(self) -> bool:
        count = len(self._diagonal)
        return count <= _MOST_INVERTED and count * len(self._reciprocal) <= _MOST_HAT_CELLS

    def variances(self, codes: Sequence[Indices]) -> Floats:
        """d'(D'WD)⁻d for each row d of dummies. Times its weight, it is the effects' part of its leverage."""
        own, across, inverse = self._inverse
        first, others = codes[self._first], [codes[at] + span.start for at, span in self._spans.items()]
        variances: Floats = own.take(first)
        for places in others:
            variances += sum(inverse[places, more] for more in others) - 2 * across[first, places]
        return variances

    @cached_property
    def _inverse(self) -> tuple[Floats, Floats, Floats]:
        """Of (D'WD)⁻: the first factor's diagonal, minus its block with the others, and their block."""
        count = self.rank[0] - len(self._reciprocal)
        if not count:
            size = len(self._diagonal)
            return self._reciprocal[:, 0], np.zeros((len(self._reciprocal), size)), np.zeros((size, size))
        roots = np.sqrt(self._diagonal)
        values, vectors = np.linalg.eigh(self._schur(dense=True) / roots / roots.T)
        count = min(count, int(np.count_nonzero(values > 1e-13)))  # the rank may be only a bound
        half = vectors[:, -count:] / np.sqrt(values[-count:]) / roots
        spread = self._to_first(half)
        return self._reciprocal[:, 0] + np.vecdot(spread, spread), spread @ half.T, half @ half.T

    def _table(self, one: int, other: int) -> Any:
        return self._tables[one, other] if one < other else self._tables[other, one].T

    def _refines(self, fine: int, coarse: int) -> bool:
        """Whether each level of one factor lies within a level of the other."""
        table = self._table(fine, coarse)
        return bool(
            (np.count_nonzero(table) if isinstance(table, np.ndarray) else table.nnz) == table.shape[0]
        )

    @cached_property
    def _strips(self) -> list[_Strip]:
        tables = [(self._table(self._first, at), span) for at, span in self._spans.items()]
        if (count := len(self._reciprocal)) < 2 * _STRIP_LEVELS:
            return [_Strip(tables, self._reciprocal)]
        parts = 2 * min(count // (2 * _STRIP_LEVELS), 8)
        return [
            _Strip([(table[start:end], span) for table, span in tables], self._reciprocal[start:end])
            for start, end in pairwise(np.linspace(0, count, parts + 1, dtype=np.intp))
        ]

    def _to_first(self, values: Floats) -> Floats:
        """W₁⁻¹C · values"""
        return np.concatenate(list(ordered_map(lambda strip: strip.to_first(values), self._strips)))

    def _from_first(self, values: Floats) -> Floats:
        """C' · values"""
        return np.concatenate([self._table(at, self._first) @ values for at in self._rest])

    def _times(self, values: Floats) -> Floats:
        """S · values"""
        product = self._diagonal * values
        for part in ordered_map(lambda strip: strip.there_and_back(values), self._strips):
            product -= part
        for one, other in combinations(self._rest, 2):
            product[self._spans[one]] += self._table(one, other) @ values[self._spans[other]]
            product[self._spans[other]] += self._table(other, one) @ values[self._spans[one]]
        return product

    def _schur(self, dense: bool) -> Any:
        def block(one: int, other: int) -> Any:
            if one > other:
                return blocks[other, one].T
            through = self._table(one, self._first) @ (self._table(self._first, other) * self._reciprocal)
            if one != other:
                return self._table(one, other) - through
            if isinstance(through, np.ndarray):
                return np.diag(self.weights[one]) - through
            return _sparse().diags_array(self.weights[one]) - through

        blocks: dict[tuple[int, int], Any] = {}
        for one in sorted(self._rest):
            for other in sorted(self._rest):
                blocks[one, other] = block(one, other)
        grid = [[blocks[one, other] for other in self._rest] for one in self._rest]
        if dense:
            return np.block([[b if isinstance(b, np.ndarray) else b.toarray() for b in row] for row in grid])
        return _sparse().block_array([list(map(_sparse().coo_array, row)) for row in grid], format="csc")

    def _factorisation(self) -> Callable[[Floats], Floats] | None:
        """A solver for S with a ridge, or None where it would cost more than many steps do."""
        ridge = _RIDGE * self._diagonal[:, 0]
        if len(ridge) <= _FEW_LEVELS:
            factor = linalg.lu_factor(self._schur(dense=True) + np.diag(ridge), check_finite=False)
            return lambda right: linalg.lu_solve(factor, right, check_finite=False)
        from scipy.sparse.linalg import splu

        tables = [self._table(self._first, at) for at in self._rest]
        degrees = sum((table != 0).sum(axis=1) for table in tables).astype(np.float64)  # type: ignore[union-attr]
        budget = 5000 * degrees.sum() + 1e9
        if degrees @ degrees > budget / 50:
            return None
        matrix = (self._schur(dense=False) + _sparse().diags_array(ridge)).tocsc()
        if _work_to_factorise(matrix) > budget:
            return None
        solver: Callable[[Floats], Floats] = splu(
            matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}
        ).solve
        return solver

    def _preconditioned(self, left: Floats) -> Floats:
        if self._factorised is None:
            return left / self._diagonal
        # F⁻¹SF⁻¹, where F is S with its ridge. F⁻¹ alone would magnify rounding where S is singular.
        return self._factorised(left - _RIDGE * self._diagonal * self._factorised(left))

    def _conjugate_gradients(self, right: Floats) -> tuple[Floats, Floats]:
        """The solutions for all the columns at once, and what they leave of the right sides."""
        if len(right) <= _FEW_LEVELS and self._factorised is None:
            self._factorised = self._factorisation()
        found, left, direction = np.zeros(right.shape), right.copy(), np.zeros(right.shape)
        before, may_switch, errors = np.ones(right.shape[1]), self._factorised is None, list[float]()
        for step in range(_MOST_STEPS):
            squares = np.einsum("ij,ij->j", left, left / self._diagonal)
            if not (active := ~(squares <= _TOLERANCE**2)).any():
                return found, left
            errors.append(float(squares.max()) ** 0.5)
            if not np.isfinite(errors[-1]):
                break
            if (
                may_switch
                and step >= _TRIAL
                and errors[-1] > max(_SLOW * errors[-1 - _TRIAL], 1e3 * _TOLERANCE)
            ):
                may_switch, self._factorised = False, self._factorisation()
                direction *= self._factorised is None
            scaled = self._preconditioned(left)
            now = np.einsum("ij,ij->j", left, scaled)
            direction = np.where(active, scaled + direction * (now / before), 0.0)
            product, before = self._times(direction), np.where(active, now, 1.0)
            size = np.where(active, now / np.einsum("ij,ij->j", direction, product), 0.0)
            found += size * direction
            left -= size * product
        raise DataError(
            "The absorbed effects could not be solved for, because their levels are too weakly connected or "
            "their weights too uneven. Absorb fewer factors, or merge levels."
        )

    def _probes(self, count: int) -> tuple[Floats, Floats]:
        """Random effects of the factors but the first, and right sides of unit scale that they solve."""
        probes = np.random.default_rng(0).normal(size=(len(self._diagonal), count))
        return probes, self._times(probes) / self._length

    def _null_vectors(self, count: int) -> list[Floats]:
        """For each factor, levels × count: what remains of random effects after solving for their sums."""
        parts = [np.zeros((len(weights), count)) for weights in self.weights]
        if self._rest:
            probes, images = self._probes(count)
            probes -= self._conjugate_gradients(images)[0] * self._length
            parts[self._first] = -self._to_first(probes)
            for at, span in self._spans.items():
                parts[at] = probes[span]
        return parts


def _sparse() -> Any:
    from scipy import sparse

    return sparse


def _work_to_factorise(matrix: Any) -> float:
    """A bound from the envelope in Cuthill and McKee's order, with levels that meet most others put last."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    thin = np.flatnonzero(np.diff(matrix.indptr) < 10 * matrix.shape[0] ** 0.5)
    if not len(thin):
        return float(matrix.shape[0]) ** 3 / 3
    order = thin[reverse_cuthill_mckee(matrix[thin][:, thin], symmetric_mode=True)]
    ordered = matrix[order][:, order]
    widths = np.arange(len(order)) - np.minimum.reduceat(ordered.indices, ordered.indptr[:-1])
    crowded = matrix.shape[0] - len(thin)
    return float(np.square(widths + crowded, dtype=np.float64).sum()) + float(crowded) ** 3 / 3
