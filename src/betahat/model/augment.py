"""A fit's results that have an entry for each row used, gathered from a pass."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Array, Floats
from betahat.data import Column, Factor, Frame, Output, Zoned
from betahat.data.columns import concatenate
from betahat.design import Chunk, Scan
from betahat.design.layout import distinct
from betahat.linalg import Solution, quantiles
from betahat.model.influence import Influence, influence
from betahat.model.residuals import Residuals, each

_SAMPLE_ROWS = 100_000
_SORTED_ROWS = 1 << 20  # up to here, holding the residuals costs less than a second pass


class ResidualSummary(NamedTuple):
    """What a summary shows of the residuals."""

    values: tuple[float, ...]
    """Five quantiles or, with five degrees of freedom or fewer, every residual."""
    rows: tuple[int, ...] | None = None
    sampled: int | None = None


def gather(scan: Scan, solution: Solution, work: Callable[[Residuals], Iterable[Column]]) -> list[Any]:
    """Each of the columns that `work` makes for a chunk, for all the rows."""
    columns: list[Any] = []
    done = 0
    for pieces in each(scan, solution, work):
        pieces = list(pieces)
        if not columns:
            columns = [[] if isinstance(p, Factor) else np.empty(solution.n, p.dtype) for p in pieces]
        for at, (column, piece) in enumerate(zip(columns, pieces, strict=True)):
            if isinstance(piece, Factor):
                column.append(piece)
                continue
            if (wider := np.result_type(column, piece)) != column.dtype:  # whole numbers, then gaps
                columns[at] = np.empty(solution.n, wider)
                columns[at][:done] = column[:done]
            columns[at][done : done + len(piece)] = piece
        done += len(pieces[0])
    return [concatenate(column) if isinstance(column, list) else column for column in columns]


def fitted_and_residuals(rows: Residuals) -> tuple[Floats, Floats]:
    return rows.fitted(), rows.residuals


def augment(scan: Scan, solution: Solution, output: Output) -> Frame:
    model_terms = scan.design.model_terms
    used = [
        *model_terms.terms.response.columns(),
        *model_terms.predictors,
        *(name for node in model_terms.keys for name in node.columns()),
        *(model_terms.weights.columns() if model_terms.weights else ()),
    ]
    names = [name for name in dict.fromkeys(used) if name in scan.coder.column_map]
    rows, *columns = gather(scan, solution, partial(_augmented, names))
    zones = [scan.rows.zones.get(scan.coder.column_map[name]) for name in names]
    columns[: len(names)] = [Zoned(c, zone) if zone else c for c, zone in zip(columns, zones, strict=False)]
    # A column of the data that is named like one of ours gives way, as `row.1`.
    labels = distinct(["row", *Influence._fields, *names])[1 + len(Influence._fields) :]
    return output.table(
        dict(zip(["row", *labels, *Influence._fields], [rows + 1, *columns], strict=True)), rows
    )


def _augmented(names: list[str], rows: Residuals) -> list[Column]:
    return [rows.chunk.rows, *map(rows.chunk.column, names), *influence(rows)]


def design_matrix(scan: Scan, n: int, output: Output) -> Frame:
    layout = scan.design.layout
    rows, matrix, done = np.empty(n, np.intp), np.empty((layout.p, n)), 0
    for places, columns in scan.map(_expanded, width=layout.size):
        rows[done : done + len(places)], matrix[:, done : done + len(places)] = places, columns[: layout.p]
        done += len(places)
    return output.table(dict(zip(layout.names, matrix, strict=True)), rows)


def _expanded(chunk: Chunk) -> tuple[Array, Floats]:
    return chunk.rows, chunk.block.expanded()


def residual_summary(scan: Scan, solution: Solution, quickly: bool = False) -> ResidualSummary:
    shares = (0.0, 0.25, 0.5, 0.75, 1.0)
    if solution.df_resid <= 5:
        places, residuals = gather(scan, solution, _placed_residuals)
        return ResidualSummary(tuple(residuals.tolist()), tuple((places + 1).tolist()))
    if quickly or scan.rows.streamed:  # another pass would double the time of a fit
        hurried = quickly and solution.n > _SAMPLE_ROWS
        chunks = scan.sample(_SAMPLE_ROWS // 10 if hurried else _SAMPLE_ROWS, solution.exact)
        sample = [Residuals(solution, chunk).weighted_residuals() for chunk in chunks]
        if (size := sum(map(len, sample))) >= min(1000, solution.n):
            found = _quantiles(sample, shares)
            return ResidualSummary(tuple(found.tolist()), None, size if size < solution.n else None)
    if solution.n <= _SORTED_ROWS:
        found = _quantiles(list(each(scan, solution, Residuals.weighted_residuals)), shares)
    else:
        found = quantiles(lambda work: each(scan, solution, partial(_on_residuals, work)), shares)
    return ResidualSummary(tuple(found.tolist()))


def _quantiles(pieces: list[Floats], shares: tuple[float, ...]) -> Floats:
    values = np.concatenate(pieces)
    values.sort()  # `np.quantile` selects several ranks without vector instructions, and takes longer
    return np.interp(np.multiply(shares, len(values) - 1), np.arange(len(values), dtype=float), values)


def _placed_residuals(rows: Residuals) -> tuple[Array, Floats]:
    return rows.chunk.rows, rows.weighted_residuals()


def _on_residuals(work: Callable[[Floats], Any], rows: Residuals) -> Any:
    return work(rows.weighted_residuals())
