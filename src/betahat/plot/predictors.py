"""A model's predictors as a plot uses them: along an axis, or held at a typical value."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, compress
from typing import Any, TypeVar

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from betahat.arrays import Array, Floats, Indices
from betahat.data import Column, Factor
from betahat.data.columns import concatenate, is_missing
from betahat.design import Chunk, Scan
from betahat.design.evaluate import resolve
from betahat.design.values import as_factor, floats, is_date
from betahat.errors import BetahatError, command_flags, option, suggest
from betahat.formula import Node
from betahat.io.opening import open_source
from betahat.linalg import high
from betahat.model import Fit
from betahat.parallel import numerics
from betahat.plot.figure import name_ticks
from betahat.plot.number_format import figures
from betahat.plot.points import MOST_POINTS

T = TypeVar("T")

_MOST_CELLS = 4_000_000  # in the sample of predictors
_LOGARITHMS = ("log", "log2", "log10")
_AS_LEVELS = ("factor", "relevel", "C", "as.character")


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
    column = _declared(node)
    return name_of(node) if column is None or "labels" in resolve(node).named else column


def _declared(node: Node) -> str | None:
    """The column that a call such as `factor(cyl)` takes as categories."""
    if node.kind != "call" or (call := resolve(node)).function not in _AS_LEVELS:
        return None
    return str(call.named["x"].value) if call.named["x"].kind == "name" else None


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
        return isinstance(self.sample[name], Factor) or name in map(_declared, self.layout.factors)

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
        return _named(list(self.axes()), keyword, name, "predictor")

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
        self.fit = fit

    @cached_property
    def indicators(self) -> list[str]:
        """The columns of numbers that hold only 0 and 1."""
        model = self.fit._model
        names = [
            n for n in self.names if model.observed.ranges.get(n) == (0, 1) and not self.is_categorical(n)
        ]
        names = [n for n in names if n not in model.design.times and _is_indicator(self.sample[n])]
        if names and self.fit.n > len(self.sample[names[0]]):
            holds = np.all(list(model.scan.map(partial(_are_indicators, names))), axis=0)
            names = list(compress(names, holds))
        return names

    def groupings(self) -> list[AxisVariable]:
        """What divides the rows into groups: the factors, and then the 0/1 columns."""
        indicators = (AxisVariable(n, (n,), levels=("0", "1"), numbers=(0, 1)) for n in self.indicators)
        return [*map(self._variable, self.layout.factors), *indicators]

    def grouping(self, name: object) -> AxisVariable:
        advice = ""
        if isinstance(name, str) and name in self.sample and not self.is_categorical(name):
            advice = f"For a line at each of some values, list them, as in {self._listed(name)}."
        return _named(self.groupings(), "by", name, "factor", advice)

    def _listed(self, name: str) -> str:
        """An `at` that gives a column its quartiles."""
        column = self.sample[name]
        assert not isinstance(column, Factor)
        ordered = np.sort(column[~is_missing(column)])
        two = [ordered[len(ordered) * quarter // 4 :][:1] for quarter in (1, 3)]
        values = [written(v) if column.dtype.kind == "M" else float(f"{floats(v)[0]:.4g}") for v in two]
        return option("at", {name: ",".join(map(str, values)) if command_flags() else values})

    def typical(self, name: str) -> Column:
        """One row: the commonest level, or the median. Of two middle values, that is the lower."""
        column = self.sample[name]
        present = np.flatnonzero(~is_missing(column))
        if not len(present):
            return column[:1]
        if isinstance(column, Factor) or self.is_categorical(name):
            codes = as_factor(column[present]).codes
            return column[present[codes == np.bincount(codes).argmax()][:1]]
        return np.sort(column[present])[(len(present) - 1) // 2 :][:1]

    def chosen(self, at: Mapping[str, Any]) -> dict[str, Column]:
        """The caller's value, or values, for each column."""
        found: dict[str, Column] = {}
        for name, given in at.items():
            if name not in self.sample:
                advice = suggest(str(name), self.names)
                raise BetahatError(
                    f"{option('at')} names {name!r}, which is not a predictor in the model. {advice}".strip()
                )
            listed = np.iterable(given) and not isinstance(given, str | Mapping)
            values = list(given) if listed else [given]
            if not values or any(
                v is None or (np.iterable(v) and not isinstance(v, str)) or v != v for v in values
            ):
                raise BetahatError(
                    f"{option('at')} must give {name!r} a value or a list of them, not {given!r}."
                )
            typed = {name: [self._typed(name, value) for value in values]}
            found |= open_source(typed).select([name]).sample(len(values)).columns
        return found

    def at_each(self, name: str, values: Column) -> AxisVariable:
        """A column of numbers as groups: the rows that are nearest to each of these values."""
        column = self.sample[name]
        if isinstance(column, Factor) or self.is_categorical(name):
            raise BetahatError(
                f"{name} is a factor, so {option('at')} can give it only one level. For a line at each, "
                f"give {option('by', name)}."
            )
        time = column.dtype.kind in "mM"
        if isinstance(values, Factor) or values.dtype.kind not in (column.dtype.kind if time else "fiu"):
            raise BetahatError(f"{option('at')} must give {name!r} {'times' if time else 'numbers'}.")
        values = np.unique(values.astype(column.dtype) if time else values)
        if not np.isfinite(numbers := floats(values)).all():
            raise BetahatError(f"{option('at')} must give {name!r} finite numbers.")
        spelt = (tuple(written(value, digits) for value in values[:, None]) for digits in range(4, 18))
        levels = next(names for names in spelt if len(set(names)) == len(names))
        return AxisVariable(name, (name,), levels=levels, numbers=tuple(numbers.tolist()))

    def _typed(self, name: str, value: Any) -> Any:
        """Text from a command line, as the kind of value that its column holds."""
        column = self.sample[name]
        if not isinstance(value, str):
            return value
        if isinstance(column, Factor):
            return (
                {"true": True, "false": False}.get(value.lower(), value)
                if column.kind == "logical"
                else value
            )
        try:
            return np.datetime64(value) if column.dtype.kind == "M" else float(value)
        except ValueError:
            kind = "a date, such as 2024-01-31" if column.dtype.kind == "M" else "a number"
            raise BetahatError(f"{option('at')} must give {name!r} {kind}, not {value!r}.") from None

    def examples(self, factor: AxisVariable) -> tuple[Indices, dict[str, Column]]:
        """The levels that occur, and a row of the factor's columns for each."""
        if factor.numbers:
            (name,) = factor.columns
            return np.arange(len(factor.numbers)), {
                name: in_kind(self.sample[name], np.array(factor.numbers))
            }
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


def _named(axes: list[AxisVariable], keyword: str, name: object, kind: str, advice: str = "") -> AxisVariable:
    named = (a for a in axes if name == a.label or (a.variable and name == a.variable.text))
    if found := next(chain(named, (a for a in axes if a.columns == (name,))), None):
        return found
    advice = advice or suggest(str(name), dict.fromkeys(axis.label for axis in axes))
    raise BetahatError(
        f"{option(keyword)} names {name!r}, which is not a {kind} in the model. {advice}".strip()
    )


def _is_logarithm(node: Node) -> bool:
    return node.kind == "call" and resolve(node).function in _LOGARITHMS and len(node.columns()) == 1


def _is_indicator(column: Column) -> bool:
    return not isinstance(column, Factor) and bool(((column == 0) | (column == 1)).all())


def _are_indicators(names: list[str], chunk: Chunk) -> list[bool]:
    return [_is_indicator(chunk.column(name)) for name in names]


def _columns(names: list[str], chunk: Chunk) -> dict[str, Column]:
    return {name: chunk.column(name) for name in names}


def _firsts(factor: AxisVariable, chunk: Chunk) -> tuple[Indices, dict[str, Column]]:
    codes, first = np.unique(factor.values(chunk).astype(np.intp), return_index=True)
    return codes, {name: chunk.column(name)[first] for name in factor.columns}


def written(column: Column, digits: int = 4) -> str:
    """The value of a one-row column."""
    if isinstance(column, Factor):
        return str(column.text()[0])
    if column.dtype.kind == "M":
        return str(np.datetime_as_string(column[0], unit="auto"))
    return figures(float(floats(column)[0]), digits)


def in_kind(column: Column, steps: Floats) -> Array:
    """Numbers of days or seconds, as the kind of time that the column holds, if it does."""
    if isinstance(column, Factor) or column.dtype.kind not in "mM":
        return steps.astype(np.float64)
    if is_date(column):
        return np.round(steps).astype("datetime64[D]")
    return np.round(steps * 1e6).astype(f"{column.dtype.kind}8[us]")
