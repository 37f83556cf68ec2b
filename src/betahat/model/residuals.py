"""A fit's residuals, fitted values and leverage, a chunk of rows at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from betahat.arrays import Floats
from betahat.design import Chunk, Scan
from betahat.linalg import Solution

T = TypeVar("T")

ALONE = 1 - 1e-10
"""The leverage past which a row is fitted exactly, whatever its response."""


class Residuals:
    """The rows of one chunk, as a solution sees them. It uses up the chunk's block."""

    def __init__(self, solution: Solution, chunk: Chunk) -> None:
        self.solution, self.chunk = solution, chunk
        self.weights = chunk.block.weights
        self.projection = solution.project(chunk.block, consume=True)
        self.residuals: Floats = (
            np.zeros(chunk.block.rows) if solution.perfect else self.projection.residuals()
        )

    def fitted(self) -> Floats:
        return self.chunk.response - self.residuals

    def weighted_residuals(self) -> Floats:
        """Residuals times the root of their weights, so that all have the variance σ²."""
        return self.residuals if self.weights is None else self.residuals * np.sqrt(self.weights)

    def total(self) -> float:
        """The weighted sum of the residuals."""
        return float(self.residuals.sum() if self.weights is None else self.residuals @ self.weights)

    def leverage(self) -> Floats:
        leverage = self.projection.variances()
        if self.weights is not None:
            leverage *= self.weights
        leverage[leverage > ALONE] = 1.0
        return np.maximum(leverage, 0.0, out=leverage)


def each(scan: Scan, solution: Solution, work: Callable[[Residuals], T], width: int = 0) -> Iterator[T]:
    """A pass over the rows used, in order. `work` and `width` are as in `Scan.map`."""
    return scan.map(
        partial(_on_chunk, solution, work),
        solution.exact,
        max(width, solution.width),
    )


def _on_chunk(solution: Solution, work: Callable[[Residuals], T], chunk: Chunk) -> T:
    return work(Residuals(solution, chunk))
