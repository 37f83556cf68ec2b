"""What a plot keeps of a fit's rows. However many there are, it is bounded.

Up to `MOST_POINTS`, that is every row. Beyond, one pass keeps an even sample and the extremes of each
quantity, and a second counts all the rows on a grid that spans those extremes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.model import Fit, Residuals

MOST_POINTS = 20_000
CELLS = (110, 150)
"""A grid's rows and columns."""

Quantities: TypeAlias = dict[str, Floats]
Measure: TypeAlias = Callable[[Residuals], Quantities]
Limits: TypeAlias = tuple[float, float, float, float]


class DensityGrid(NamedTuple):
    extent: Limits
    """Left, right, bottom and top."""
    counts: Floats
    x: Floats
    y: Floats
    """Where one of each cell's rows lies."""


@dataclass(frozen=True)
class Points:
    """The quantities include `row`, the place in the table from 0."""

    n: int
    sample: Quantities
    extremes: Quantities
    """Rows that include the least and greatest few of every quantity."""
    grids: Mapping[tuple[str, str], DensityGrid] = field(default_factory=dict)
    """Empty if the sample is every row."""


def collect(
    fit: Fit, measure: Measure, pairs: Sequence[tuple[str, str]], ends: int = 3, tails: Mapping[str, int] = {}
) -> Points:
    """`pairs` are the x and y that will be drawn. Each end keeps `ends` rows, or as `tails` says."""
    each = partial(fit._model.each, width=3 * len(pairs))
    return collect_from(fit.n, each, partial(_with_rows, measure), pairs, ends, tails)


def collect_from(
    n: int,
    each: Callable[[Callable[..., Any]], Iterable[Any]],
    measure: Callable[..., Quantities],
    pairs: Sequence[tuple[str, str]],
    ends: int,
    tails: Mapping[str, int] = {},
) -> Points:
    """As `collect`, from any pass: `each` calls its work with what `measure` takes, which must give `row`."""
    if n <= MOST_POINTS:
        every = _joined(each(measure))
        return Points(n, every, every)
    keep = partial(_extremes, max(ends, 1), tails)
    samples: list[Quantities] = []
    extremes: Quantities = {}
    for sample, more in each(partial(_thinned, measure, keep, MOST_POINTS / n)):
        samples.append(sample)
        extremes = keep(_joined([extremes, more])) if extremes else more
    extents = {(x, y): (*_span(extremes[x]), *_span(extremes[y])) for x, y in pairs}
    grids = {pair: DensityGrid(extent, *np.zeros((3, *CELLS))) for pair, extent in extents.items()}
    for found in each(partial(_binned, measure, extents)):
        for grid, (cells, counts, x, y) in zip(grids.values(), found, strict=True):
            grid.counts.ravel()[cells] += counts
            grid.x.ravel()[cells], grid.y.ravel()[cells] = x, y
    return Points(n, _joined(samples), extremes, grids)


def row_uniforms(rows: Floats | Indices) -> Floats:
    """A number from 0 to 1 for each row, which looks random but is the same on every run."""
    bits = rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    shares: Floats = (bits >> np.uint64(40)) / float(1 << 24)
    return shares


def _with_rows(measure: Measure, rows: Residuals) -> Quantities:
    return {"row": rows.chunk.rows.astype(np.float64), **measure(rows)}


def _joined(pieces: Iterable[Quantities]) -> Quantities:
    pieces = list(pieces)
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _taken(quantities: Quantities, rows: Indices) -> Quantities:
    return {name: values[rows] for name, values in quantities.items()}


def _thinned(
    measure: Callable[..., Quantities], keep: Callable[[Quantities], Quantities], share: float, *rows: Any
) -> tuple[Quantities, Quantities]:
    quantities = measure(*rows)
    return _taken(quantities, np.flatnonzero(row_uniforms(quantities["row"]) < share)), keep(quantities)


def _extremes(ends: int, tails: Mapping[str, int], quantities: Quantities) -> Quantities:
    chosen = []
    for name, values in quantities.items():
        count, finite = max(ends, tails.get(name, 0)), np.isfinite(values)
        if np.count_nonzero(finite) <= 2 * count:
            chosen.append(np.flatnonzero(finite))
            continue
        for signed in (values, -values):  # NumPy has a fast partition for one end at a time
            chosen.append(np.argpartition(np.where(finite, signed, np.inf), count)[:count])
    return _taken(quantities, np.unique(np.concatenate(chosen)))


def _span(values: Floats) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    least, most = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    margin = 0.0 if most - least > 1e-12 * abs(most) else 0.05 * abs(most) or 0.5
    return least - margin, most + margin


def _binned(
    measure: Callable[..., Quantities], extents: Mapping[tuple[str, str], Limits], *rows: Any
) -> list[tuple[Indices, Indices, Floats, Floats]]:
    quantities, found = measure(*rows), []
    for (across, up), (left, right, bottom, top) in extents.items():
        x, y = quantities[across], quantities[up]
        if not (drawn := np.isfinite(x) & np.isfinite(y)).all():
            x, y = x[drawn], y[drawn]
        cells = _cell(y, bottom, top, CELLS[0]) * CELLS[1] + _cell(x, left, right, CELLS[1])
        counts = np.bincount(cells)
        occupant = np.empty(len(counts), np.intp)
        occupant[cells] = np.arange(len(cells))
        used = np.flatnonzero(counts)
        found.append((used, counts[used], x[occupant[used]], y[occupant[used]]))
    return found


def _cell(values: Floats, least: float, most: float, count: int) -> Indices:
    cells: Indices = ((values - least) * (count / (most - least))).astype(np.intp).clip(0, count - 1)
    return cells
