"""Least squares by passes over blocks, in as much precision as the problem turns out to need.

Each pass takes moments under some `Preconditioner` and factorises them. Where too few digits remain, or it
is unclear whether a column is aliased, the factorisation suggests a better preconditioner for another pass.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.block import Block
from betahat.linalg.double_double import DoubleDouble, high, power_of_two
from betahat.linalg.moments import Moments, accumulate
from betahat.linalg.precision import refine
from betahat.linalg.preconditioner import Preconditioner
from betahat.linalg.rank import ColumnTraits, decompose
from betahat.linalg.solution import Projection, Solution

BlockPass: TypeAlias = Callable[[Callable[[Block], Any], Callable[[Any, Any], Any], Preconditioner], Any]
"""Called with `(work, merge, preconditioner)`, it makes a pass: `work` on each block, and the results merged
in order. The blocks are as exact and as short as the preconditioner needs."""

_MOST_PASSES = 8  # each gains about eight digits of the condition number, so the hardest problems take five
SMALLEST, LARGEST = 1e-150, 1e150  # sums of squares that leave room for all that is computed from them


def solve(
    over_blocks: BlockPass, columns: ColumnTraits, preconditioner: Preconditioner, n: int | None = None
) -> Solution:
    """`n` is the number of rows that the blocks stand for, if they are not those rows themselves."""
    checked_range = False
    for _ in range(_MOST_PASSES):
        moments: Moments = over_blocks(partial(_moments, preconditioner), Moments.merge, preconditioner)
        gram = moments.gram()
        if not checked_range and _may_be_out_of_range(gram, columns, preconditioner):
            checked_range = True
            sizes = over_blocks(
                partial(_largest, Preconditioner(preconditioner.shift)), np.maximum, preconditioner
            )
            if ((sizes > LARGEST**0.4) | ((sizes > 0) & (sizes < SMALLEST**0.4))).any():
                preconditioner = Preconditioner(preconditioner.shift, 1 / power_of_two(sizes))
                continue
        decomposition = decompose(gram, moments.n if n is None else n, preconditioner, columns)
        if (better := refine(decomposition, columns)) is None:
            break
        preconditioner = better
    return decomposition.solution


def submodel(solution: Solution, chosen: Sequence[int] | Indices) -> Solution:
    """The regression on some of a solution's columns, in any order, as accurate as the solution is.

    The intercept, if there is one, must stay first. It reads no rows.
    """
    places = np.array([*chosen, *range(solution.p, solution.size)], np.intp)
    assert not solution.intercept or places[0] == 0
    block, size = _reduced_block(solution, places), len(places)
    tolerance = solution._tolerance[places]
    columns = ColumnTraits(
        p=size - (solution.size - solution.p),
        rounded=np.zeros(size, bool),
        tame=np.ones(size, bool),
        spans_constant=solution.intercept,
        noise=lambda weights, norms: tolerance @ np.abs(weights),
    )
    found = solve(
        lambda work, merge, preconditioner: work(block),
        columns,
        Preconditioner(None),
        solution.n - solution.absorbed_rank,
    )
    shift, scale = (
        None if part is None else part[places]
        for part in (solution._preconditioner.shift, solution._preconditioner.scale)
    )
    found._preconditioner = replace(found._preconditioner, shift=shift, scale=scale)
    found._spans_constant &= solution._spans_constant
    found.n, found._absorbed = solution.n, solution._absorbed and solution._absorbed.subset(places)
    return found


def submodel_effects(solution: Solution, chosen: Sequence[int], found: Solution) -> tuple[Floats, Floats]:
    """Where the `submodel` of these columns lies among the solution's kept effects: orthonormal rows that
    span it, and what its fitted values fall short by."""
    block = _reduced_block(solution, [*chosen, *range(solution.p, solution.size)])
    projection = Projection(found, block, replace(found._preconditioner, shift=None, scale=None))
    return projection.loadings()[:, solution._kept], projection.residuals()[solution._kept]


def _reduced_block(solution: Solution, places: Sequence[int] | Indices) -> Block:
    rows = solution._r_factor()
    return replace(Block.of(DoubleDouble(rows.high.T[places], rows.low.T[places])), shared=True)


def _moments(preconditioner: Preconditioner, block: Block) -> Moments:
    return accumulate(preconditioner.apply(block, consume=True), consume=True)


def _may_be_out_of_range(gram: Floats, columns: ColumnTraits, preconditioner: Preconditioner) -> bool:
    squares = gram.diagonal()
    if all(SMALLEST < square < LARGEST for square in squares.tolist()):
        return False
    tame: Mask = columns.tame.copy()
    tame[preconditioner.replaced] = True
    if (
        preconditioner.shift is not None
    ):  # what differs at all from a shift of ordinary size has a square in range
        tame |= np.abs(preconditioner.shift) > SMALLEST**0.3
    tame[0 if columns.intercept else columns.p] = False  # its sum of squares is that of the weights
    return not ((squares < LARGEST) & ((squares > SMALLEST) | tame)).all()


def _largest(preconditioner: Preconditioner, block: Block) -> Floats:
    block = preconditioner.apply(block)
    root = np.ones(block.rows) if block.weights is None else np.sqrt(block.weights)
    sizes = np.zeros(block.size + 1)
    sizes[block.places] = np.abs(block.dense * root).max(axis=1)
    for group in block.coded:
        np.maximum.at(sizes, group.places[group.codes], np.abs(high(group.scaled(root))))
    return sizes[:-1]
