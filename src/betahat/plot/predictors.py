"""A model's predictors as a plot uses them: along an axis, or held at a typical value."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from betahat.arrays import Floats, Indices
from betahat.data import Column, Factor
from betahat.data.columns import concatenate, is_missing
from betahat.data.factorize import factorize
from betahat.design import Chunk, Scan
from betahat.design.evaluate import resolve
from betahat.design.values import as_factor, floats
from betahat.errors import BetahatError, command_flags, option, suggest
from betahat.formula import Node
from betahat.inference.reference_grid import ReferenceGrid, like, written
from betahat.linalg import high
from betahat.model import Fit
from betahat.model.predictor_summary import BINARY, Levels, declared_column
from betahat.parallel import numerics
from betahat.plot.figure import name_ticks
from betahat.plot.points import MOST_POINTS

T = TypeVar("T")

_MOST_CELLS = 4_000_000  # in the sample of predictors
_LOGARITHMS = ("log", "log2", "log10")


@dataclass(frozen=True)
class AxisVariable:
    """A column of numbers, a variable made from columns, or with neither, the order of the rows."""

    label: str
    columns: tuple[str, ...] = ()
    variable: Node | None = None
    levels: tuple[str, ...] = ()
    time: str | None = None
    numbers: tuple[float, ...] = ()
    """If it is a column of numbers taken as groups, the value for each of the `levels`."""

    def at(self, groups: Indices) -> dict[str, Column]:
        """The column, with the value of each of these groups."""
        return {self.columns[0]: like(self.time, np.take(self.numbers, groups))}

    def values(self, chunk: Chunk) -> Floats:
        """Where these rows lie: a factor's levels are 0, 1, 2, ..., and so are the nearest `numbers`."""
        frame = chunk.frame
        if self.numbers:
            middles = np.convolve(self.numbers, [0.5, 0.5], "valid")
            nearest: Indices = np.searchsorted(middles, floats(chunk.column(self.columns[0])))
            return nearest.astype(np.float64)
        if self.variable is None:
            if not self.columns:
                return np.add(chunk.rows, 1, dtype=np.float64)
            column = chunk.column(self.columns[0])
            placed: Floats = dates.date2num(column) if self.time else floats(column)  # type: ignore[no-untyped-call]
            return placed
        layout = frame.design.layout
        if self.levels:
            return frame.codes[layout.factors.index(self.variable)][chunk.within].astype(np.float64)
        return high(frame.numbers[layout.slots.index((self.variable, 0))][chunk.within]).astype(np.float64)

    def mark(self, ax: Axes, values: Floats) -> None:
        """Gives the x axis the ticks that suit it, and the `values` drawn along it."""
        if self.levels:
            name_ticks(ax, self.levels)
        elif self.time:
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        elif not self.columns:
            ax.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
            ax.xaxis.set_major_formatter("{x:,.0f}")
        elif np.array_equal(values, np.round(values)):  # there is no year 2007.5
            ax.locator_params("x", integer=True)


ORDER = AxisVariable("Row")


def name_of(node: Node) -> str:
    """A column's name without the backticks that a formula may need."""
    return str(node.value) if node.kind == "name" else node.text


def factor_name(node: Node) -> str:
    """`cyl` for `factor(cyl)`, whose levels are that column's values."""
    column = declared_column(node)
    return name_of(node) if column is None or "labels" in resolve(node).named else column


class PredictorAxes:
    """What can go along an axis. It knows the predictors from a bounded sample of the rows used."""

    def __init__(self, scan: Scan) -> None:
        self.scan, self.layout = scan, scan.design.layout
        self.names = [name for name in scan.design.model_terms.predictors if name in scan.coder.column_map]
        columns = partial(_columns, self.names)
        self._rows = min(MOST_POINTS, _MOST_CELLS // max(len(self.names), 1))
        with numerics():
            pieces = [columns(chunk) for chunk in scan.sample(self._rows)]
        pieces = pieces or [next(scan.map(columns))]
        self.sample = {name: concatenate([piece[name] for piece in pieces]) for name in self.names}

    def is_categorical(self, name: str) -> bool:
        """Whether only the values that the column has in the data can be predicted at."""
        return isinstance(self.sample[name], Factor) or any(name in _declared(n) for n in self.layout.factors)

    def can_sweep(self, axis: AxisVariable) -> bool:
        """Whether the fit can be drawn along it: it is a factor, or follows from one column of numbers."""
        return bool(axis.levels) or (len(axis.columns) == 1 and not self.is_categorical(axis.columns[0]))

    def axes(self) -> Iterator[AxisVariable]:
        """What can go along an axis, the most natural first: numbers, then factors, then other forms."""
        single = [node for node in self.layout.numeric if self.layout.coding[node].width == 1]
        for name in sorted(self.names, key=lambda name: _is_indicator(self.sample[name])):
            users = [node for node in self.layout.coding if name in node.columns()]
            if users and not self.is_categorical(name):
                if len(users) == 1 and users[0] in single and _is_logarithm(users[0]):
                    yield self._variable(users[0])
                yield self._column(name)
        yield from map(self._variable, self.layout.factors)
        yield from (self._variable(node) for node in single if node.kind != "name")
        yield from (self._column(name) for name in self.names if not self.is_categorical(name))

    def find(self, keyword: str, name: object) -> AxisVariable:
        return self._named(list(self.axes()), keyword, name, "predictor")

    def _named(
        self, axes: list[AxisVariable], keyword: str, name: object, kind: str, advice: str = ""
    ) -> AxisVariable:
        # A column may be in backticks, as in the formula.
        name = next((column for column in self.names if name == f"`{column}`"), name)
        named = (a for a in axes if name == a.label or (a.variable and name == a.variable.text))
        if found := next(chain(named, (a for a in axes if a.columns == (name,))), None):
            return found
        if name in {column for node in self.scan.design.model_terms.keys for column in node.columns()}:
            advice = f"{name} is absorbed. To draw it, write it before the |, as factor({name})."
        advice = advice or suggest(str(name), dict.fromkeys(axis.label for axis in axes))
        raise BetahatError(
            f"{option(keyword)} names {name!r}, which is not a {kind} in the model. {advice}".strip()
        )

    def _column(self, name: str) -> AxisVariable:
        time = self.scan.design.times.get(name)
        return AxisVariable(name, (name,), time=None if time == "duration" else time)

    def _variable(self, node: Node) -> AxisVariable:
        columns = tuple(name for name in node.columns() if name in self.sample)
        return AxisVariable(factor_name(node), columns, node, self.layout.coding[node].levels)


class PredictorSample(PredictorAxes):
    """A fit's predictors, which can also be held at values, or divide the rows into groups."""

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit._model.scan)
        self.fit, self.grid = fit, ReferenceGrid(fit._model)

    def groupings(self) -> list[AxisVariable]:
        """What divides the rows into groups: the factors, and then the 0/1 columns."""
        plain = (name for name in self.names if name in self.fit._model.observed.ranges)
        binary = [name for name in plain if _is_indicator(self.sample[name]) and self.grid.is_binary(name)]
        indicators = [self.at_each(name, BINARY) for name in binary if not self.is_categorical(name)]
        return [*map(self._variable, self.layout.factors), *indicators]

    def at_each(self, name: str, chosen: Levels) -> AxisVariable:
        """A column of numbers as groups: the rows that are nearest to each of these values."""
        if isinstance(chosen.values, Factor) or self.is_categorical(name):
            raise BetahatError(
                f"{name} is a factor, so {option('at')} can give it only one level. For a line at each, "
                f"give {option('by', name)}."
            )
        kind, values = self.scan.design.times.get(name), chosen.values
        numbers = floats(values.astype(like(kind, np.zeros(0)).dtype) if kind else values)
        order = np.argsort(numbers).tolist()
        return AxisVariable(
            name, (name,), None, chosen.take(order).labels, kind, tuple(numbers[order].tolist())
        )

    def grouping(self, name: object) -> AxisVariable:
        advice = ""
        if isinstance(name, str) and name in self.sample and not self.is_categorical(name):
            advice = f"For a line at each of some values, list them, as in {self._listed(name)}."
        return self._named(self.groupings(), "by", name, "factor", advice)

    def _listed(self, name: str) -> str:
        """An `at` that gives a column its quartiles."""
        column = self.sample[name]
        assert not isinstance(column, Factor)
        ordered = np.sort(column[~is_missing(column)])
        two = [ordered[len(ordered) * quarter // 4 :][:1] for quarter in (1, 3)]
        values = [written(v) if column.dtype.kind == "M" else float(f"{floats(v)[0]:.4g}") for v in two]
        return option("at", {name: ",".join(map(str, values)) if command_flags() else values})

    def typical(self, name: str, chosen: Mapping[str, Levels]) -> Levels:
        """The commonest level, or the median. Of two middle values, that is the lower."""
        joint = next((n for n in self.layout.factors if name in _declared(n) and _declared(n)[1:]), None)
        value = self._typical(name) if joint is None else self.sample[name][self._commonest(joint, chosen)]
        return Levels(value, (written(value, 4),))

    def _commonest(self, joint: Node, chosen: Mapping[str, Levels]) -> Indices:
        """A row of an interaction's commonest cell, since its columns' own may never occur together."""
        columns = {name: self.sample[name] for name in joint.columns() if name in self.sample}
        cells = factorize(list(columns.values())).codes
        agree = cells >= 0
        for name in columns.keys() & chosen.keys():
            agree &= as_factor(columns[name]).text() == as_factor(chosen[name].values).text()[0]
        commonest = np.bincount(cells[agree], minlength=1).argmax()
        return np.flatnonzero(cells == commonest)[:1]

    def _typical(self, name: str) -> Column:
        column = self.sample[name]
        present = np.flatnonzero(~is_missing(column))
        if not len(present):
            return column[:1]
        if isinstance(column, Factor) or self.is_categorical(name):
            codes = as_factor(column[present]).codes
            return column[present[codes == np.bincount(codes).argmax()][:1]]
        return np.sort(column[present])[(len(present) - 1) // 2 :][:1]

    def examples(self, factor: AxisVariable) -> tuple[Indices, dict[str, Column]]:
        """The levels that occur, and a row of the factor's columns for each."""
        if factor.numbers:
            groups = np.arange(len(factor.numbers))
            return groups, factor.at(groups)
        assert factor.variable is not None
        wanted = np.count_nonzero(self.fit._model.observed.counts[self.layout.factors.index(factor.variable)])
        work = partial(_firsts, factor)
        codes, columns = np.empty(0, np.intp), dict[str, Column]()
        with numerics():
            for more, rows in self._searched(work):
                codes, first = np.unique(np.concatenate([codes, more]), return_index=True)
                columns = {
                    n: concatenate([columns[n], c] if columns else [c])[first] for n, c in rows.items()
                }
                if len(codes) == wanted:
                    break
        return codes, columns

    def _searched(self, work: Callable[[Chunk], T]) -> Iterator[T]:
        """The sample first, so that a pass is made only for what it lacks."""
        yield from map(work, self.scan.sample(self._rows))
        yield from self.scan.map(work)


def _declared(factor: Node) -> list[object]:
    """The columns that it takes as categories."""
    if factor.kind == "call" and resolve(factor).function == "interaction":
        return [node.value if node.kind == "name" else declared_column(node) for node in factor.parts]
    return [declared_column(factor)]


def _is_logarithm(node: Node) -> bool:
    return node.kind == "call" and resolve(node).function in _LOGARITHMS and len(node.columns()) == 1


def _is_indicator(column: Column) -> bool:
    return not isinstance(column, Factor) and bool(((column == 0) | (column == 1)).all())


def _columns(names: list[str], chunk: Chunk) -> dict[str, Column]:
    return {name: chunk.column(name) for name in names}


def _firsts(factor: AxisVariable, chunk: Chunk) -> tuple[Indices, dict[str, Column]]:
    codes, first = np.unique(factor.values(chunk).astype(np.intp), return_index=True)
    return codes, {name: chunk.column(name)[first] for name in factor.columns}
