"""Made-up rows: which values a model's predictors can be set to, and batches with some of them held."""

import math
from collections.abc import Mapping, Sequence, Set
from datetime import date, timedelta
from numbers import Real
from typing import Any

import numpy as np

from betahat.arrays import Array, Floats, Indices
from betahat.data import Batch, Column, Factor
from betahat.data.convert import label_of
from betahat.design.levels import number_label, same_number
from betahat.design.operators import as_time
from betahat.design.values import Unusable, as_factor, floats
from betahat.errors import BetahatError, command_flags, listing, option, suggest
from betahat.formula import Node
from betahat.formula.nodes import quote
from betahat.io.opening import open_source
from betahat.model.fitted_model import FittedModel
from betahat.model.predictor_summary import (
    BINARY,
    Levels,
    PredictorSummary,
    level_makers,
    predictor_users,
    summary_from_labels,
    used_as_labels,
)
from betahat.tables import numbers

_TIMES = {"date": "a date, such as 2024-01-31", "date-time": "a time, such as 2024-01-31T12:00"}


class ReferenceGrid:
    """A model's predictors by their names in the data. It reads the rows only for what it must, and once."""

    def __init__(self, model: FittedModel) -> None:
        self.model, self.design = model, model.design
        self.users = predictor_users(model.design)
        self.names, self._labelled = list(self.users), used_as_labels(model.design)
        self.absorbed = {name for node in model.design.model_terms.keys for name in node.columns()}
        """The columns whose levels have absorbed effects."""

    def lookup(self, name: object) -> str | None:
        """The predictor that is meant by a column's name, or by a variable such as `factor(dose)`."""
        if not isinstance(name, str):
            return None
        if name in self.users:
            return name
        made = [column for column, nodes in self.users.items() if name in (node.text for node in nodes)]
        return made[0] if len(made) == 1 and (self.factors(made[0]) or name == quote(made[0])) else None

    def find(self, keyword: str | None, name: object) -> str:
        if (found := self.lookup(name)) is None:
            self.check_not_absorbed(str(name))
            who = f"{option(keyword)} names {name!r}, which" if keyword else repr(name)
            advice = suggest(str(name), self.names)
            if sources := [
                column for column, nodes in self.users.items() if any(n.text == name for n in nodes)
            ]:
                advice = f"Name {listing([repr(c) for c in sources], 'or')}, or make it a column of the data."
            raise BetahatError(f"{who} is not a predictor in the model. {advice}".strip())
        return found

    def check_not_absorbed(self, name: str) -> None:
        if name in self.absorbed:
            raise BetahatError(
                f"The effects of {name} are absorbed, so they have no standard errors to compare them by. "
                f"Refit with factor({name}) before the |."
            )

    def factors(self, name: str) -> list[Node]:
        """The model's factors whose levels are all that matters of the column."""
        return level_makers(self.design, name, self.users[name])

    def levels(self, name: str) -> Levels | None:
        """A row for each level of a factor or 0/1 column, with the baseline first."""
        ends = self.model.observed.ranges.get(name, (0, 1))
        text = name in (self.design.text_columns or ())
        if not (ends == (0, 1) or text or self.factors(name) or name in self._labelled):
            return None
        return self._summary(name).levels.get(name)

    def is_binary(self, name: str) -> bool:
        """Whether it is a column of numbers that are all 0 or 1."""
        levels = self.levels(name)
        return levels is not None and levels.labels == BINARY.labels and not self._is_factor(name)

    def is_categorical(self, name: str) -> bool:
        """Whether it has levels, and no mean to be held at."""
        return self.levels(name) is not None and name not in self._summary(name).means

    def mean(self, name: str) -> Levels | None:
        """None if it is categorical, or a model file does not say."""
        if (mean := self._summary(name).means.get(name)) is None:
            return None
        kind, values = self.design.times.get(name), np.array([mean])
        if kind == "date" and not any(map(_has_text, self.users[name])):  # "2024-01-31" needs whole days
            column = like("date-time", values * 86400)
            return Levels(column, (written(like(kind, values)),))
        return _named(like(kind, values))

    def shares(self, name: str) -> Floats | None:
        """Of the rows used, at each level of one factor or a 0/1 column."""
        nodes, levels, layout = self.factors(name), self.levels(name), self.design.layout
        if levels is not None and len(nodes) == 1 and levels.labels == layout.coding[nodes[0]].levels:
            return np.divide(
                self.model.observed.counts[layout.factors.index(nodes[0])], self.model.solution.n
            )
        if not self.is_binary(name):
            return None
        ones = self.model.known_predictors.ones.get(name) or self.model.scanned_predictors.ones.get(name)
        return None if ones is None else np.array([1 - ones, ones])

    def any_value(self, name: str) -> Levels:
        """One value, for a column that a row must have though it cannot affect the answer."""
        if levels := self.model.known_predictors.levels.get(name):
            return levels.take([0])
        if ends := self.model.observed.ranges.get(name):
            return _named(like(self.design.times.get(name), np.array(ends[1:])))
        levels = self.levels(name)
        return (
            levels.take([0])
            if levels
            else self.mean(name) or _named(like(self.design.times.get(name), np.array([np.nan])))
        )

    def chosen(self, at: Mapping[str, Any] | None) -> dict[str, Levels]:
        """The caller's value, or list of values, for some predictors. Text may spell a number or a date."""
        if at is None:
            return {}
        if not isinstance(at, Mapping):
            raise BetahatError(f"{option('at')} maps predictors to values, as in {option('at', {'x': 10})}.")
        found: dict[str, Levels] = {}
        for key, given in at.items():
            if (name := self.find("at", key)) in found:
                raise BetahatError(f"{option('at')} names {name!r} twice.")
            values = list(given) if isinstance(given, list | tuple | Set) or np.ndim(given) else [given]
            if not values or any(value is None or np.ndim(value) or value != value for value in values):
                raise BetahatError(
                    f"{option('at')} must give {name!r} a value or a list of them, not {given!r}."
                )
            found[name] = self._among_levels(name, values) or self._as_numbers(name, values)
            if len(set(as_factor(found[name].values).codes.tolist())) < len(values):
                raise BetahatError(f"{option('at')} gives {name!r} the same value twice.")
        return found

    def beyond_range(self, chosen: Mapping[str, Levels]) -> list[str]:
        """A note, if any of these values lie outside those of the rows used."""
        outside = []
        for name, (values, _) in chosen.items():
            if (ends := self.model.observed.ranges.get(name)) is None or isinstance(values, Factor):
                continue
            if floats(values).min() < ends[0] or floats(values).max() > ends[1]:
                least, most = _named(like(self.design.times.get(name), np.array(ends))).labels
                outside.append(f"{name} ({least} to {most})")
        note = (
            f"Some values lie outside the range fitted of {listing(outside)}, where the model may not hold."
        )
        return [note] if outside else []

    def keys(self, name: str, levels: Levels) -> Array:
        """What a table shows for these values: numbers as they are, and anything else by its label."""
        values = levels.values
        if isinstance(values, Factor) or values.dtype.kind in "mM" or self.factors(name):
            return np.array(levels.labels, object)
        return values

    def _is_factor(self, name: str) -> bool:
        return any(not self.design.layout.coding[node].logical for node in self.factors(name))

    def _summary(self, name: str) -> PredictorSummary:
        model = self.model
        if model.known_predictors.has(name):
            return model.known_predictors
        complete = model.has_rows or model.saved_predictors is not None
        return model.scanned_predictors if complete else summary_from_labels(self.design)

    def _among_levels(self, name: str, values: list[Any]) -> Levels | None:
        """None if the values are numbers or times that need not be levels."""
        if (levels := self.levels(name)) is None:
            return None
        labels, places = levels.labels, []
        truths = {"true": "TRUE", "false": "FALSE"} if "TRUE" in labels else {}
        for value in values:
            label = label_of(value)
            label = label if label in labels else truths.get(label.lower(), same_number(label, labels))
            if label in labels:
                places.append(labels.index(label))
            elif isinstance(levels.values, Factor) or (
                isinstance(value, str) and number_label(value) is None and name not in self.design.times
            ):
                raise BetahatError(f"{name} has no level {label!r}. {suggest(label, labels)}")
            else:
                return None
        return levels.take(places)

    def _as_numbers(self, name: str, values: list[Any]) -> Levels:
        kind = self.design.times.get(name)
        try:
            if kind in _TIMES:
                typed = [as_time(value) if isinstance(value, str) else value for value in values]
                if not all(isinstance(value, date | np.datetime64) for value in typed):
                    raise ValueError
            else:
                durations = kind and all(isinstance(value, timedelta | np.timedelta64) for value in values)
                if not durations:
                    if not all(isinstance(value, str | Real | np.bool_) for value in values):
                        raise ValueError
                    if not np.isfinite(plain := np.array([float(value) for value in values])).all():
                        raise ValueError
                    return _named(like(kind, plain))
                typed = values
        except (ValueError, OverflowError, Unusable):
            given = values[0] if len(values) == 1 else values
            raise BetahatError(
                f"{option('at')} must give {name!r} {_TIMES.get(kind or '', 'a number')}, not {given!r}."
            ) from None
        ones = [
            open_source({name: np.array([value])}).select([name]).sample(1).columns[name] for value in typed
        ]
        return _named(np.concatenate([one for one in ones if not isinstance(one, Factor)]))


def held_rows(held: Mapping[str, Column], columns: Mapping[str, Column], size: int) -> Batch:
    """Rows with these `columns`, in which each of the `held` repeats its one value."""
    again = np.zeros(size, np.intp)
    return Batch({**{name: one[again] for name, one in held.items()}, **columns}, size)


def crossed(settings: Mapping[str, Levels]) -> dict[str, Indices]:
    """Every combination of the values, as each one's place in its column. The first varies slowest."""
    shape = [len(levels.labels) for levels in settings.values()]
    return dict(zip(settings, np.indices(shape).reshape(len(shape), math.prod(shape)), strict=True))


def like(kind: str | None, values: Floats) -> Array:
    """Numbers of days or seconds, as the kind of time that a column holds, if it does."""
    if kind is None:
        return values
    if kind == "date":
        return np.round(values).astype("datetime64[D]")
    return np.round(values * 1e6).astype("timedelta64[us]" if kind == "duration" else "datetime64[us]")


def written(column: Column, digits: int = 7) -> str:
    """The value of a one-row column."""
    if isinstance(column, Factor):
        return str(column.text()[0])
    if column.dtype.kind == "M":
        return str(np.datetime_as_string(column[0], unit="auto"))
    return numbers.number(float(floats(column)[0]), digits)


def names_given(keyword: str, given: str | Sequence[str] | None) -> list[Any]:
    """An argument that is one column's name, or several."""
    if given is None or isinstance(given, str):
        return [] if given is None else [given]
    if not isinstance(given, list | tuple) or not all(isinstance(name, str) for name in given):
        raise BetahatError(f"{option(keyword)} must be a column's name or a list of them, not {given!r}.")
    return list(given)


def example_list(name: str) -> str:
    """How to give a column two values."""
    return option("at", {name: "1,2" if command_flags() else [1, 2]})


def holding(held: Mapping[str, Levels]) -> str:
    """`x = 1.5 and g = a`."""
    return listing([f"{name} = {levels.labels[0]}" for name, levels in held.items()], most=8)


def _named(values: Array) -> Levels:
    """With as many digits as tell the values apart."""
    for digits in (7, 15):
        labels = tuple(written(values[at : at + 1], digits) for at in range(len(values)))
        if len(set(labels)) == len(labels):
            break
    return Levels(values, labels)


def _has_text(node: Node) -> bool:
    return any(part.kind == "constant" and isinstance(part.value, str) for part in node.walk())
