"""The numbers behind `plot.fit`: predictions along one predictor, with the others held."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Array, Floats
from betahat.data import Batch, Column, Factor
from betahat.design import Coder
from betahat.design.values import floats, is_date
from betahat.errors import BetahatError, listing, suggest
from betahat.model import Fit, Residuals
from betahat.model.predict import Predictor
from betahat.plot.points import Points, Quantities
from betahat.plot.predictors import ORDER, Axis, Predictors, written

_STEPS = 200
_MOST_UNASKED = 60  # lines, or means, into which a factor is split by default


@dataclass(frozen=True)
class View:
    """Which predictor runs along the x axis, which factor splits the line, and where the rest are held."""

    x: Axis
    by: Axis | None
    held: dict[str, Column]

    @property
    def free(self) -> tuple[str, ...]:
        return self.x.columns + (self.by.columns if self.by else ())

    def holding(self) -> str:
        """A sentence on the held values, if there are any."""
        held = listing([f"{name} = {written(value)}" for name, value in self.held.items()], most=7)
        return f"Holding {held}{' at typical values' * (len(self.held) > 7)}." if held else ""

    def batch(self, columns: Mapping[str, Column], size: int, level: Mapping[str, Column] = {}) -> Batch:
        again = np.zeros(size, np.intp)
        return Batch({**{name: one[again] for name, one in {**self.held, **level}.items()}, **columns}, size)


class Curve(NamedTuple):
    group: int
    x: Floats
    y: Floats
    bands: dict[str, tuple[Floats, Floats]]
    """The lower and upper limits of each kind of interval."""


def choose_view(predictors: Predictors, x: str | None, by: str | bool | None, at: Mapping[str, Any]) -> View:
    chosen = predictors.chosen(at)
    split = None if by is None or by is False else predictors.find("by", by, factor=True)
    taken = {*chosen, *(split.columns if split else ())}
    free = (a for a in predictors.axes() if taken.isdisjoint(a.columns) and predictors.can_sweep(a))
    axis = next(free, ORDER) if x is None else predictors.find("x", x)
    if axis is not ORDER and not predictors.can_sweep(axis):
        raise BetahatError(f"{axis.label} does not follow from one column of numbers. Choose another x.")
    if by is None:
        split = _natural_split(predictors, axis, {*chosen, *axis.columns})
    roles = [*axis.columns, *(split.columns if split else ()), *chosen]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise BetahatError(f"Column {twice[0]!r} can be only one of x, by and at.")
    for factor in (a for a in predictors.axes() if a.levels and a.variable and a.variable.kind == "name"):
        given = chosen.get(factor.label)
        if isinstance(given, Factor) and (level := given.text()[0]) not in factor.levels:
            raise BetahatError(f"{factor.label} has no level {level!r}. {suggest(level, factor.levels)}")
    held = {name: predictors.typical(name) for name in predictors.names if name not in roles}
    return View(axis, split, {**chosen, **held})


def _natural_split(predictors: Predictors, x: Axis, taken: set[str]) -> Axis | None:
    """The first factor that interacts with x, or else the first. One with few levels is preferred."""
    terms = predictors.fit._model.design.terms.terms
    with_x = {node for term in terms if any(set(x.columns) & set(n.columns()) for n in term) for node in term}
    factors = [a for a in predictors.axes() if a.levels and taken.isdisjoint(a.columns)]
    factors = [a for a in factors if len(a.levels) * max(len(x.levels), 1) <= _MOST_UNASKED]
    return min(factors, key=lambda a: (len(a.levels) > 14, a.variable not in with_x), default=None)


def coder(fit: Fit) -> Coder:
    """For batches whose columns are named as in the formula."""
    names = [
        name for name in fit._model.design.model_terms.predictors if name in fit._model.scan.coder.column_map
    ]
    return Coder(fit._model.design, dict(zip(names, names, strict=True)), predicting=True)


def predictor(fit: Fit, interval: str | None = None, level: float = 0.95) -> Predictor:
    return Predictor(fit._model, coder(fit), interval, level)


def measure(view: View, adjuster: Predictor | None, rows: Residuals) -> Quantities:
    """With an `adjuster`, each row keeps its residual but takes the held values: a partial residual."""
    chunk = rows.chunk
    x = view.x.values(chunk)
    found = {"x": x, "y": chunk.response.astype(np.float64), "residual": rows.residuals}
    if adjuster is not None:
        moved = view.batch({name: chunk.column(name) for name in view.free}, len(x))
        found["y"] = adjuster(moved).columns["fit"] + rows.residuals
    if view.x.columns and not view.x.levels:
        found["column"] = floats(chunk.column(view.x.columns[0]))
    if view.by:
        found["group"] = view.by.values(chunk)
    if rows.weights is not None:
        found["weight"] = rows.weights
    return found


def curves(
    predictors: Predictors, view: View, points: Points, bands: tuple[str, ...], level: float
) -> Iterator[Curve]:
    """One for each level of `by`, over the range that the level's rows cover."""
    fit = predictors.fit
    mean, limits = predictor(fit), {band: predictor(fit, band, level) for band in bands}
    groups, examples = predictors.examples(view.by) if view.by else (np.zeros(1, np.intp), {})
    along = "column" if "column" in points.sample else "x"
    every = np.append(points.sample[along], points.extremes[along])
    owners = np.append(points.sample["group"], points.extremes["group"]) if view.by else np.zeros(len(every))
    for place, group in enumerate(groups.tolist()):
        own = every[owners == group]
        example = {name: column[place : place + 1] for name, column in examples.items()}
        x, batch = sweep(predictors, view, own if len(np.unique(own)) > 1 else every, example)
        tables = {band: limit(batch).columns for band, limit in limits.items()}
        ends = {band: (table["lower"], table["upper"]) for band, table in tables.items()}
        yield Curve(group, x, mean(batch).columns["fit"], ends)


def sweep(
    predictors: Predictors, view: View, values: Floats, level: Mapping[str, Column] = {}
) -> tuple[Floats, Batch]:
    """Places along the x axis, and the rows that lie there: each level, or the range of `values`."""
    if view.x.levels:
        codes, columns = predictors.examples(view.x)
        return codes.astype(np.float64), view.batch(columns, len(codes), level)
    steps = _steps(values, view.x)
    if any(set(view.x.columns) & set(node.columns()) for node in predictors.layout.factors):
        # Between the values that occur, a factor such as cut(x, 9) may have a level that was never fitted.
        seen = np.unique(values[np.isfinite(values)])
        steps = seen[np.searchsorted(seen, steps).clip(0, len(seen) - 1)]
    batch = view.batch({n: _like(predictors.sample[n], steps) for n in view.x.columns}, _STEPS, level)
    if not view.x.columns:
        return steps, batch
    x = np.full(_STEPS, np.nan)
    with np.errstate(all="ignore"):
        for chunk in coder(predictors.fit).frame(batch).chunks():
            x[chunk.within] = view.x.values(chunk)
    return x, batch


def _steps(values: Floats, x: Axis) -> Floats:
    least, most = np.nanmin(values), np.nanmax(values)
    steps: Floats = (np.geomspace if x.variable and least > 0 else np.linspace)(least, most, _STEPS)
    return steps


def _like(column: Column, steps: Floats) -> Array:
    """Numbers of days or seconds, as the kind of time that the column holds, if it does."""
    if isinstance(column, Factor) or column.dtype.kind not in "mM":
        return steps
    if is_date(column):
        return np.round(steps).astype("datetime64[D]")
    return np.round(steps * 1e6).astype(f"{column.dtype.kind}8[us]")
