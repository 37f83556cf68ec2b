"""The order that a column of numbers or dates gives to a fit's rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from betahat.arrays import Array, Floats, Indices
from betahat.data import Factor
from betahat.design import Chunk
from betahat.diagnostics.absorbed import with_dummies
from betahat.errors import BetahatError, DataError, LimitError, option
from betahat.linalg import Block, Coded, high
from betahat.model import Residuals
from betahat.model.fitted_model import FittedModel, TrainingData

MOST_SORTED = 100_000_000
"""The numbers of a streamed table that may be held in order to sort it."""

_BLOCK_ROWS = 1 << 14


@dataclass(frozen=True, eq=False)
class RowOrder:
    column: str
    """As the table names it."""
    model: FittedModel
    """The same model, whose chunks hold that column too."""
    ranks: Indices | None
    """Each row's place in the order, where ties keep the table's. None if it is sorted, up or down."""
    ties: int
    """The rows that have the same value as the one before them in the order."""
    dated: bool

    @staticmethod
    def of(model: FittedModel, name: str, most: int = MOST_SORTED) -> "RowOrder":
        if not isinstance(name, str):
            raise BetahatError(f"{option('order')} must name one column, as in {option('order', 'date')}.")
        scan, column = model.extra_column(name)
        model = replace(model, data=TrainingData(model.source, scan))
        steps, last = np.zeros(3, np.intp), list[Array]()
        for part in scan.map(partial(_steps_of_chunk, column)):
            if part.missing is not None:
                raise DataError(
                    f"Column {column!r} is missing in {scan.rows.locate(part.missing)}, so that row has no "
                    "place in the order. Fill it in, or leave such rows out of the fit."
                )
            steps += part.steps + _steps(np.concatenate([*last, part.ends[:1]]))
            last = [part.ends[1:]]
        falls, ties, rises = steps.tolist()
        if not falls + rises and ties:
            raise DataError(f"Column {column!r} has one value in the rows used, so it cannot order them.")
        ranks = None
        if falls and rises:
            layout = model.design.layout
            width = len(layout.dense) + len(layout.factors) + 2 * len(model.design.absorbed) + 3
            if scan.rows.streamed and model.solution.n * width > most:
                raise LimitError(
                    f"To put this table in the order of {column!r} would hold over {most:,} numbers in "
                    "memory. Sort the table by that column first: a sorted one can be of any size."
                )
            values = np.concatenate(list(scan.map(partial(order_values, column))))
            places = values.argsort(kind="stable")
            ranks, ties = np.empty_like(places), int(_steps(values[places])[1])
            ranks[places] = np.arange(len(places))
        return RowOrder(column, model, ranks, ties, last[0].dtype.kind == "M")

    def sorted_rows(self) -> Iterator[tuple[Block, Floats]]:
        """The weighted working columns and residuals of a table that is not sorted, in order."""
        assert self.ranks is not None
        n, done, whole = len(self.ranks), 0, None
        residuals = np.empty(n)
        for block, part in self.model.each(_weighted):
            places = self.ranks[done : (done := done + block.rows)]
            whole = whole or _room_for(block, n)
            residuals[places], whole.dense[:, places] = part, block.dense
            for target, group in zip(whole.coded, block.coded, strict=True):
                target.codes[places] = group.codes
                if target.values is not None and group.values is not None:
                    high(target.values)[places] = high(group.values)
        assert whole is not None
        for start in range(0, n, _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            yield whole.view(rows), residuals[rows]


def order_values(column: str, chunk: Chunk) -> Array:
    values = chunk.frame.batch.columns[column][chunk.within]
    if not isinstance(values, Factor):
        return values
    if not len(used := values.used()):
        return np.full(len(values), np.nan)
    raise DataError(
        f"{option('order')} needs a column of numbers or dates, but {column!r} holds labels, such as "
        f"{values.labels[used[0]]!r}. If they name groups of related rows, fit with "
        f"{option('cluster', column)}."
    )


class _ChunkOrder(NamedTuple):
    steps: Indices
    ends: Array
    missing: int | None
    """The table's row of the first missing value."""


def _steps_of_chunk(column: str, chunk: Chunk) -> _ChunkOrder:
    values = order_values(column, chunk)
    missing = np.flatnonzero(np.isnan(values))
    return _ChunkOrder(_steps(values), values[[0, -1]], int(chunk.rows[missing[0]]) if len(missing) else None)


def _steps(values: Array) -> Indices:
    """How often a value is below the one before it, the same, and above."""
    before, after = values[:-1], values[1:]
    return np.array([np.count_nonzero(found) for found in (after < before, after == before, after > before)])


def _weighted(rows: Residuals) -> tuple[Block, Floats]:
    return with_dummies(rows), rows.weighted_residuals()


def _room_for(block: Block, n: int) -> Block:
    coded = (
        Coded(np.empty(n, np.intp), g.places, None if g.values is None else np.empty(n)) for g in block.coded
    )
    return Block(block.size, np.empty((len(block.dense), n)), block.places, tuple(coded))
