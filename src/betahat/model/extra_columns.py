"""Columns that identify rows' folds, clusters or order, and that may be read only after the fit."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from betahat.arrays import Floats
from betahat.data import Column, Factor, Source
from betahat.design import Chunk, Scan, UnseenLevel
from betahat.design.columns import select_rows_again
from betahat.design.values import Unusable, check_identifiers
from betahat.errors import DataError
from betahat.linalg import Solution
from betahat.model.residuals import Residuals, each
from betahat.parallel import numerics

_SAME = 1e-8  # how closely the signatures of the same rows agree, however they are batched
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

MomentsPass = Callable[[Scan, str], tuple[Floats, int]]
"""Given such a scan and name, the moments of the solution's axes in its rows, and how many those are."""


@numerics()
def extra_column(
    source: Source, scan: Scan, solution: Solution, name: str, in_order: bool, moments: MomentsPass | None
) -> tuple[Scan, str]:
    """A scan of the rows that were fitted whose batches hold this column too, and the table's name for it.

    The table is read as it is now, so it is refused unless it still has the very rows. With `in_order`
    they must be in the same order too, as they must to be paired with anything from the fit's own scan.
    Otherwise `moments` may be a pass that the caller needs anyway, and that saves the one for this check.
    """
    column_map = scan.coder.column_map
    if name in column_map:
        return scan, column_map[name]
    source = source.reopened()
    name = source.find(name)
    if name in column_map.values():
        return scan, name
    if any(source.lookup(column) != column for column in column_map.values()):
        raise changed(name)
    wider = Scan(scan.coder, select_rows_again(scan.design, source, name))

    def signature() -> Floats:
        if moments is None or in_order:
            return _signature(wider, solution, in_order)
        products, n = moments(wider, name)
        return np.append(products @ _shares(len(products)), n)

    try:
        now = wider.rows.first_pass(signature)
    except UnseenLevel:
        raise changed(name) from None
    if in_order or not solution.spans_constant:
        then = _signature(scan, solution, in_order)
    else:  # the axes are orthonormal, so their products with a mixture of them are its shares
        then = np.append(_shares(len(now) - 1), solution.n)
    if not np.abs(now - then).max() <= _SAME:
        raise changed(name)
    return wider, name


def identifiers(chunk: Chunk, name: str) -> Column:
    """A chunk's rows of the column that the table calls `name`."""
    column = chunk.frame.batch.columns[name][chunk.within]
    try:
        check_identifiers(column.codes if isinstance(column, Factor) else column)
    except Unusable as problem:
        raise DataError(f"Cannot group rows by {name!r}. {problem}") from None
    return column


def changed(name: str) -> DataError:
    return DataError(
        f"The data has changed since the model was fitted, so column {name!r} no longer belongs to the fit's "
        "rows. Fit the model again."
    )


def _signature(scan: Scan, solution: Solution, in_order: bool) -> Floats:
    """The rows' count, and the products of orthonormal columns with an arbitrary one: a mixture of them, or
    one that is random in the row's number. An edit, or a move, that could change a result changes these."""
    axes = solution.axes()
    if in_order and scan.rows.count is None:  # a streamed table numbers its rows from its second pass on
        list(scan.rows.map(id))
    work = partial(_products, None if in_order else axes @ _shares(axes.shape[1])[:, None])
    sums = reduce(np.add, each(scan, solution, work), np.zeros(solution.size + 1))
    return np.append(sums[:-1] @ axes, sums[-1])


def _shares(count: int) -> Floats:
    return np.cos(np.arange(count, dtype=np.float64))


def _products(mixture: Floats | None, rows: Residuals) -> Floats:
    block = rows.projection.block.weighted()
    if mixture is None:
        bits = (rows.chunk.rows.astype(np.uint64) + 1) * _GOLDEN
        column = ((bits ^ (bits >> 29)) * _GOLDEN).view(np.int64).astype(np.float64) * 2.0**-63
    else:
        column = block.times(mixture)[0]
    return np.append(block.sums_by(np.zeros(block.rows, np.intp), 1, column), block.rows)
