"""Refits of resampled rows or clusters. A resample is a count for each, and the counts act as weights."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import Array, Floats, Indices, Mask
from betahat.design import Chunk
from betahat.design.rounding import Rounding
from betahat.linalg import (
    Block,
    Coded,
    ColumnTraits,
    Preconditioner,
    first_preconditioner,
    high,
    solve,
    submodel,
)
from betahat.linalg.batched import Stack, solve_stack
from betahat.resampling.repeat import batch_size
from betahat.resampling.sample import Clusters, Sample

_PRODUCT_CELLS = 1 << 24  # rows × pairs of columns that are worth holding
_MOST_LOSS = 1e5  # leaves ten digits
_NULL = 1e-11  # the share of a direction's length that rounding in Q could leave in a resample
_ORTHOGONAL = 1e-7


class Cases:
    def __init__(self, sample: Sample, clusters: Clusters | None) -> None:
        fit = sample.fit
        self._fit, self._sample, self._clusters = fit, sample, clusters
        self._units = fit.n if clusters is None else len(clusters)
        self._coef, self._scale = np.asarray(fit.coef), fit._model.solution.residual_norm or 1.0
        self._size = size = fit._model.solution.rank + 1
        self._pairs = np.triu_indices(size)
        self._products: Floats | None = None
        self.batch_size = 1
        if fit.n * len(self._pairs[0]) <= _PRODUCT_CELLS:
            # Regressing the residuals on Q gives the change in the fit, from well-conditioned moments.
            columns = np.vstack([sample.q, sample.residuals / self._scale])
            products = np.concatenate([column * columns[j:] for j, column in enumerate(columns)])
            self._products = products if clusters is None else clusters.sums(products)
            self.batch_size = batch_size(max(self._units, size * size))

    def __call__(self, random: np.random.Generator, count: int) -> dict[str, Array]:
        picks = random.integers(self._units, size=(count, self._units))
        picks += self._units * np.arange(count)[:, None]
        counts = np.zeros(picks.shape)
        np.add.at(counts.reshape(-1), picks.reshape(-1), 1.0)
        return {"estimates": self.refit(counts)}

    def refit(self, counts: Floats) -> Floats:
        """The coefficients for each row of counts; NaN for those that a resample cannot estimate."""
        if self._products is None:
            return np.array([self._alone(row) for row in counts])
        grams = np.zeros((self._size, self._size, len(counts)))
        grams[self._pairs] = self._products @ counts.T
        stack = solve_stack(grams, squares=np.diagonal(grams).T + 1)  # Q's columns had length 1
        estimates: Floats = self._coef + (self._sample.loadings @ stack.coefficients()).T * self._scale
        doubtful = stack.worst_loss > _MOST_LOSS
        for column in np.flatnonzero(~stack.kept[:-1].all(axis=1)).tolist():
            short = np.flatnonzero(~stack.kept[column])
            lost, confirmed = self._lost(stack, column, short, counts[short])
            estimates[short] = np.where(lost, np.nan, estimates[short])
            doubtful[short] |= ~confirmed
        for resample in np.flatnonzero(doubtful):
            estimates[resample] = self._alone(counts[resample])
        return estimates

    def _lost(self, stack: Stack, column: int, short: Indices, counts: Floats) -> tuple[Mask, Mask]:
        """For resamples in which a column vanished: the coefficients that depend on the direction lost,
        and whether the rows confirm that it is lost, which they can tell far better than their moments."""
        directions = stack.remainders[:-1, column, short].T
        directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        left = np.einsum("ij,ij->i", np.square(directions @ self._sample.q), self._by_row(counts))
        loadings = self._sample.loadings
        lost = np.abs(directions @ loadings.T) > _ORTHOGONAL * np.hypot.reduce(loadings, axis=1, initial=0.0)
        return lost, left < _NULL**2

    def _by_row(self, counts: Floats) -> Floats:
        return counts if self._clusters is None else counts[..., self._clusters.codes]

    def _alone(self, counts: Floats) -> Floats:
        """One resample by the solver of `lm`, in whatever precision it takes."""
        counts, block, layout = self._by_row(counts), self._block, self._fit._model.design.layout
        rows = np.flatnonzero(counts)
        weights = counts[rows] if block.weights is None else counts[rows] * block.weights[rows]
        plain = replace(block, low=None)

        def fold(work: Callable[[Block], Any], merge: Any, basis: Preconditioner) -> Any:
            return work(replace((block if basis.exact else plain).take(rows), weights=weights))

        columns = ColumnTraits(layout.p, layout.rounded, layout.tame, layout.spans_constant, self._noise)
        some = plain.take(rows[:: len(rows) // 2048 + 1])
        basis = first_preconditioner(some, some.dense.min(axis=1), some.dense.max(axis=1), columns, len(rows))
        solution = solve(fold, columns, basis)
        used = np.flatnonzero(~np.isnan(self._coef))
        if len(used) < layout.p:  # the columns that the fit found aliased are no part of the model
            solution = submodel(solution, used)
        estimates = np.full(layout.p, np.nan)
        estimates[used] = solution.estimates()[0]
        if solution.rank < len(used):
            estimates[used[solution.combine(np.eye(len(used))).inestimable()]] = np.nan
        return estimates

    @cached_property
    def _noise(self) -> Rounding:
        return Rounding(self._fit._model.scan)

    @cached_property
    def _block(self) -> Block:
        return _joined(list(self._fit._model.scan.map(_block_of, self._fit._model.solution.exact)))


def _block_of(chunk: Chunk) -> Block:
    return chunk.block


def _joined(blocks: list[Block]) -> Block:
    def join(parts: list[Any]) -> Any:
        return None if parts[0] is None else np.concatenate([high(part) for part in parts], axis=-1)

    coded, codes = list[Coded](), dict[int, Indices]()
    for groups in zip(*(block.coded for block in blocks), strict=True):
        # A factor's indicators and slopes share one array of codes, by which the solver pairs them.
        shared = codes.setdefault(id(groups[0].codes), np.concatenate([g.codes for g in groups]))
        coded.append(Coded(shared, groups[0].places, join([g.values for g in groups])))
    dense, weights, low = (join([getattr(b, name) for b in blocks]) for name in ("dense", "weights", "low"))
    return Block(blocks[0].size, dense, blocks[0].places, tuple(coded), weights, low)
