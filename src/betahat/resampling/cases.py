"""Refits of resampled rows or clusters. A resample is a count for each, and the counts act as weights."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from betahat.arrays import Array, Floats, Mask
from betahat.data import Column
from betahat.data.memory import MemoryRows
from betahat.design import Chunk, Scan
from betahat.linalg import Block, submodel
from betahat.linalg.reweighted import reweighted_changes
from betahat.model import Residuals
from betahat.model.augment import gather
from betahat.model.estimate import solve_design
from betahat.model.residuals import ALONE
from betahat.resampling.clusters import Clusters
from betahat.resampling.qr import FitQR
from betahat.resampling.repeat import batch_size

_PRODUCT_CELLS = 1 << 24  # rows × pairs of columns that are worth holding
_COUNT_CELLS = 1 << 15  # counts to multiply them by at a time
_TOGETHER, _STACK_CELLS = 5, 1 << 20  # the most batches that are solved as one stack, and its entries


class CaseRefits:
    def __init__(self, qr: FitQR, clusters: Clusters | None) -> None:
        self._model, self._qr, self._clusters = qr.model, qr, clusters
        solution = qr.model.solution
        self._units = solution.n if clusters is None else len(clusters)
        self._coef, self._scale = qr.model.estimates[0], solution.residual_norm or 1.0
        self._size = size = solution.rank + 1
        self._pairs = np.triu_indices(size)
        self._products: Floats | None = None
        self.batch_size = self.together = 1
        if solution.n * len(self._pairs[0]) <= _PRODUCT_CELLS:
            columns = np.vstack([qr.q, qr.residuals / self._scale])
            products = np.concatenate([column * columns[j:] for j, column in enumerate(columns)])
            self._products = products if clusters is None else clusters.sums(products)
            self.batch_size = batch_size(max(self._units, size * size))
            self.together = min(max(_STACK_CELLS // (size * size * self.batch_size), 1), _TOGETHER)

    def draw(self, random: np.random.Generator, count: int) -> dict[str, Array]:
        picks = random.integers(self._units, size=(count, self._units))
        picks += self._units * np.arange(count)[:, None]
        counts = np.zeros(picks.shape, np.uint8)  # the chance of drawing a unit 256 times is nil
        np.add.at(counts.reshape(-1), picks.reshape(-1), np.uint8(1))
        return {"counts": counts}

    def refit_drawn(self, batches: list[Mapping[str, Array]]) -> dict[str, Array]:
        return {"estimates": self.refit(np.concatenate([batch["counts"] for batch in batches]))}

    def refit(self, counts: Array) -> Floats:
        """The coefficients for each row of counts; NaN for those that a resample cannot estimate."""
        if self._products is None:
            return np.array([self.refit_one(row) for row in counts])
        step = max(_COUNT_CELLS // self._units, len(self._products))
        pieces = (counts[start : start + step].astype(np.float64) for start in range(0, len(counts), step))
        grams = np.zeros((self._size, self._size, len(counts)))
        grams[self._pairs] = np.concatenate([piece @ self._products.T for piece in pieces]).T
        changes, trusted = reweighted_changes(
            grams, self._qr.q, self._qr.loadings, lambda some: self._by_row(counts[some])
        )
        estimates: Floats = self._coef + changes * self._scale
        for resample in np.flatnonzero(~trusted):
            estimates[resample] = self.refit_one(counts[resample])
        return estimates

    def refit_one(self, counts: Array) -> Floats:
        """One resample by the solver of `lm`, in whatever precision it takes."""
        solution = solve_design(self._scan, partial(_resample, self._by_row(counts))).solution
        used = np.flatnonzero(~np.isnan(self._coef))
        if len(used) < solution.p:  # the columns that the fit found aliased are no part of the model
            solution = submodel(solution, used)
        estimates = np.full(len(self._coef), np.nan)
        estimates[used] = solution.estimates()[0]
        if solution.rank < len(used):
            estimates[used[solution.combine(np.eye(len(used))).inestimable()]] = np.nan
        return estimates

    def resting_on_one_cluster(self) -> Mask:
        """The coefficients that the other clusters cannot estimate without it. Every resample that has such
        a coefficient has that cluster's error in it, so the draws show nothing of that error."""
        assert self._clusters is not None
        (leverage,) = gather(self._model.scan, self._model.solution, _leverage)
        # Only a cluster whose leverages add up to 1 can decide a direction alone, and at most `rank` do.
        heavy = np.flatnonzero(self._clusters.sums(np.asarray(leverage)) > ALONE)
        lost = np.zeros(len(self._coef), bool)
        for start in range(0, len(heavy), self.batch_size):
            without = np.arange(self._units) != heavy[start : start + self.batch_size, None]
            lost |= np.isnan(self.refit(without)).any(axis=0)
        lost[np.isnan(self._coef)] = False
        return lost

    def _by_row(self, counts: Array) -> Floats:
        return (counts if self._clusters is None else counts[..., self._clusters.codes]).astype(np.float64)

    @cached_property
    def _scan(self) -> Scan:
        """Of the rows used, in memory, so that no resample reads the source again."""
        scan, solution = self._model.scan, self._model.solution
        names = list(dict.fromkeys(scan.coder.column_map.values()))
        columns = gather(scan, solution, partial(_columns, names))
        rows = MemoryRows(dict(zip(names, columns, strict=True)), solution.n)
        return Scan(replace(scan.coder, drops_rows=False), rows)


def _leverage(rows: Residuals) -> tuple[Column, ...]:
    return (rows.leverage(),)


def _columns(names: list[str], rows: Residuals) -> tuple[Column, ...]:
    return tuple(rows.chunk.frame.batch.columns[name][rows.chunk.within] for name in names)


def _resample(counts: Floats, chunk: Chunk) -> Block:
    counts = counts[chunk.rows]
    drawn = np.flatnonzero(counts)
    block = chunk.block.take(drawn)
    return replace(block, weights=counts[drawn] if block.weights is None else counts[drawn] * block.weights)
