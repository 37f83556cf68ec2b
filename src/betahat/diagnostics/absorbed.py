"""What the diagnostics need in order to allow for absorbed effects.

With few effects, each test is that of the same model with dummies. With many, that model's own tests go
wrong: an effect that rests on a handful of rows shrinks their residuals and ties them together.
"""

from dataclasses import replace

import numpy as np

from betahat.arrays import Floats
from betahat.design import Chunk
from betahat.linalg import Block, Coded, Solution
from betahat.linalg.descriptive import ColumnMoments
from betahat.linalg.level_sums import LevelSums
from betahat.model import Residuals
from betahat.model.fitted_model import FittedModel
from betahat.model.notes import FEW_CLUSTERS

NO_LEVERAGE = "it needs the rows' leverage, and the absorbed factors have too many levels for that"


def has_many_effects(solution: Solution) -> bool:
    """K effects inflate a χ² on K degrees of freedom by about K²/n, against a spread of √(2K)."""
    return bool(solution.absorbed_rank**1.5 > 0.3 * solution.n)


def cluster_column(model: FittedModel) -> str | None:
    """The absorbed column with the most levels, if they are enough to cluster by."""
    factors = zip(model.design.terms.absorbed, model.design.absorbed, strict=True)
    columns = [
        (len(f.index), term[0].value) for term, f in factors if len(term) == 1 and term[0].kind == "name"
    ]
    count, name = max(columns, default=(0, None))
    return name if count >= FEW_CLUSTERS else None


def level_sums(rows: Residuals, columns: Floats) -> LevelSums:
    """The weighted sums of some other columns, by the levels of each absorbed factor."""
    dense = np.vstack([np.ones(columns.shape[1]), columns])
    block = replace(Block.of(dense, rows.weights), absorbed=rows.chunk.block.absorbed)
    return LevelSums.of(block, rows.chunk.frame.design.absorbed_levels, None)


def explained_by_effects(solution: Solution, sums: LevelSums, squares: Floats) -> Floats:
    """The cross-products of what the effects explain of those columns, given their sums of squares."""
    lengths = np.sqrt(np.where(squares > 0, squares, 1.0))
    return solution.absorbed_products([part[1:] for part in sums.sums()], lengths)


def columns_leverage(rows: Residuals) -> Floats:
    """The part of the leverage that is not due to the absorbed effects."""
    variances = rows.projection.block.quadratic(rows.solution.inverse())
    return variances if rows.weights is None else variances * rows.weights


def standardised_columns(chunk: Chunk, moments: ColumnMoments) -> Floats:
    """The model's columns with the effects still in them, centred and scaled, as p × rows."""
    columns = chunk.frame.block(chunk.within, chunk.block.rows).expanded()[: len(moments.means) - 1]
    deviations = np.where(moments.deviations > 0, moments.deviations, 1.0)
    return np.asarray((columns - moments.means[:-1, None]) / deviations[:-1, None])


def with_dummies(rows: Residuals) -> Block:
    """The weighted working columns, then any effects' dummies, and then a spare place."""
    block = rows.projection.block
    if levels := rows.chunk.frame.design.absorbed_levels:
        starts = np.cumsum([block.size, *levels])
        coded = (
            Coded(codes, np.arange(*starts[at : at + 2]))
            for at, codes in enumerate(rows.chunk.block.absorbed)
        )
        block = replace(block, size=int(starts[-1]) + 1, coded=tuple(coded))
    return block.weighted()
