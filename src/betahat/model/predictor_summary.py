"""Each predictor's plain mean, or the values that it takes: what adjusted means hold or average over.

The design and the solution tell most of them. The rest take one pass, whose answer a model file keeps.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Indices
from betahat.data import Column, Factor
from betahat.data.columns import LOGICAL, concatenate
from betahat.data.factorize import factorize
from betahat.design import Chunk, Design, Scan
from betahat.design.evaluate import resolve
from betahat.design.layout import MAX_COLUMNS
from betahat.design.levels import are_numbers, examine
from betahat.design.values import as_factor, floats
from betahat.formula import Node
from betahat.linalg import Solution
from betahat.linalg.descriptive import column_moments
from betahat.model.estimate import Observed

_AS_LEVELS = ("factor", "relevel", "C", "as.character")


class Levels(NamedTuple):
    """Some values of a column, and what each is called."""

    values: Column
    labels: tuple[str, ...]

    def take(self, places: Sequence[int]) -> "Levels":
        return Levels(self.values[np.array(places, np.intp)], tuple(self.labels[at] for at in places))


BINARY = Levels(np.array([0.0, 1.0]), ("0", "1"))


@dataclass(frozen=True)
class PredictorSummary:
    """A column of numbers that enters only through comparisons has both a mean and levels."""

    means: dict[str, float] = field(default_factory=dict)
    """Unweighted, over the rows used. Dates are in days, and other times in seconds."""
    levels: dict[str, Levels] = field(default_factory=dict)
    ones: dict[str, float] = field(default_factory=dict)
    """The share of the rows used in which each 0/1 column is 1."""

    def has(self, name: str) -> bool:
        return name in self.means or name in self.levels


def declared_column(node: Node) -> str | None:
    """The column that a call such as `factor(cyl)` takes as categories."""
    if node.kind != "call" or (call := resolve(node)).function not in _AS_LEVELS:
        return None
    return str(call.named["x"].value) if call.named["x"].kind == "name" else None


def predictor_users(design: Design) -> dict[str, list[Node]]:
    """Each column that the predictors come from, with the variables and offsets that use it."""
    users: dict[str, list[Node]] = {}
    for node in (*design.model_terms.variables, *design.terms.offsets):
        for name in node.columns():
            if name not in design.learned:  # a constant, such as pi
                users.setdefault(name, []).append(node)
    return users


def summary_without_rows(design: Design, solution: Solution, observed: Observed) -> PredictorSummary:
    layout, found, labelled = design.layout, PredictorSummary(), used_as_labels(design)
    moments = column_moments(solution) if layout.plain else None
    for name, users in predictor_users(design).items():
        unit_range = observed.ranges.get(name) == (0, 1)
        if node := _lists_values(design, name, users):
            levels = layout.coding[node].levels
            values = Factor(np.arange(len(levels)), levels)
            if layout.coding[node].logical:
                values = Factor(np.array([LOGICAL.index(level) for level in levels]), LOGICAL, "logical")
            found.levels[name] = Levels(values, levels)
        elif level_makers(design, name, users) or name in labelled:
            continue
        elif moments and name in layout.plain:
            mean, deviation = (float(values[layout.plain[name]]) for values in moments[:2])
            # Between 0 and 1, only a column of just those two has so large a variance.
            if binary := unit_range and deviation**2 > mean * (1 - mean) * (1 - 1e-12):
                found.levels[name] = BINARY
            if design.model_terms.weights is None:
                (found.ones if binary else found.means)[name] = mean
        elif not unit_range and not (observed.dropped_rows.dropped or observed.dropped_rows.singletons):
            found.means.update((name, mean) for mean in _learnt_means(design, name))
    return found


def _lists_values(design: Design, name: str, users: list[Node]) -> Node | None:
    """The factor whose levels can stand for the column's own values."""
    factors = [node for node in users if node in design.layout.codes]
    if plain := [node for node in factors if node.kind == "name"]:
        return plain[0]
    if len(users) == 1 and factors and declared_column(users[0]) and name not in design.times:
        return None if "labels" in resolve(users[0]).named else users[0]
    return None


def level_makers(design: Design, name: str, users: list[Node]) -> list[Node]:
    """The factors whose levels are all that matters of a column."""
    factors = [node for node in users if node in design.layout.codes and node.columns() == [name]]
    if declared := [node for node in factors if node.kind == "name" or declared_column(node)]:
        return declared[:1]
    return factors if len(factors) == len(users) else []


def used_as_labels(design: Design) -> set[str]:
    return {use.name for use in design.model_terms.uses if use.how == "labels" and not use.compared_with}


def _learnt_means(design: Design, name: str) -> Iterator[float]:
    for node in design.model_terms.transforms:
        call, state = resolve(node), design.learned.get(node.text, {})
        if "x" in call.named and call.named["x"].kind == "name" and call.named["x"].value == name:
            if call.function == "poly" and "centres" in state:
                yield state["centres"][0]
            elif call.function in ("scale", "center") and "center" in state and "center" not in call.named:
                yield state["center"]


def summary_from_labels(design: Design) -> PredictorSummary:
    """What a version 1 file, which kept no summary, still tells by its factors' levels."""
    found = PredictorSummary()
    for name, users in predictor_users(design).items():
        if len(makers := level_makers(design, name, users)) != 1 or makers[0].kind != "call":
            continue
        levels, (function, _, named) = design.layout.coding[makers[0]].levels, resolve(makers[0])
        if name in design.times or "x" not in named or named["x"].kind != "name":
            continue
        if function == "cut":
            state = design.learned[makers[0].text]
            starts = [state["breaks"][state["labels"].index(level)] for level in levels]
            found.levels[name] = Levels(np.nextafter(np.array(starts, np.float64), np.inf), levels)
        elif declared_column(makers[0]) and "labels" not in named and are_numbers(levels):
            found.levels[name] = Levels(np.array(levels, np.float64), levels)
    return found


class _Seen(NamedTuple):
    """Of one column, in some rows."""

    total: float
    rows: int
    binary: bool
    examples: Column | None
    """The first value in each cell of the `codes`, or if there are none, each distinct value."""
    codes: list[Indices]


def summary_from_rows(scan: Scan, known: PredictorSummary) -> PredictorSummary:
    """Of the predictors that are not `known`, in one pass."""
    design, found = scan.design, PredictorSummary()
    settled = {*known.means, *known.ones, *(name for name, own in known.levels.items() if own is not BINARY)}
    users = {name: nodes for name, nodes in predictor_users(design).items() if name not in settled}
    if not users:
        return found
    makers = {name: level_makers(design, name, nodes) for name, nodes in users.items()}
    places = {name: [design.layout.factors.index(node) for node in nodes] for name, nodes in makers.items()}
    labelled = used_as_labels(design)
    for name, seen in reduce(_merged, scan.map(partial(_look, places, labelled))).items():
        codings = [design.layout.coding[node] for node in makers[name]]
        if seen.binary and 0 < seen.total < seen.rows and all(coding.logical for coding in codings):
            found.levels[name], found.ones[name] = BINARY, seen.total / seen.rows
            continue
        if seen.rows and name not in labelled and all(coding.logical for coding in codings):
            found.means[name] = seen.total / seen.rows
        if seen.examples is not None and seen.codes:
            cells = zip(
                *([c.levels[k] for k in ks] for c, ks in zip(codings, seen.codes, strict=True)), strict=True
            )
            found.levels[name] = Levels(seen.examples, tuple(map(", ".join, cells)))
        elif seen.examples is not None and len(seen.examples):
            found.levels[name] = in_order(seen.examples)
    return found


def in_order(distinct: Column) -> Levels:
    """Distinct values, in the order that a factor's levels would have."""
    factor = as_factor(distinct)
    labels = tuple(factor.text())
    order = {label: at for at, label in enumerate(examine(tuple(factor.labels), factor.kind).ordered)}
    return Levels(distinct, labels).take(sorted(range(len(labels)), key=lambda at: order[labels[at]]))


def _look(places: Mapping[str, list[int]], labelled: set[str], chunk: Chunk) -> dict[str, _Seen]:
    found, layout = {}, chunk.frame.design.layout
    for name, factors in places.items():
        column = chunk.column(name)
        codes = [chunk.frame.codes[place][chunk.within] for place in factors]
        if isinstance(column, Factor):
            compared = all(layout.coding[layout.factors[place]].logical for place in factors)
            found[name] = _Seen(0.0, 0, False, *_distinct(column, [] if compared else codes))
            continue
        values = floats(column)
        values = values[~np.isnan(values)]
        binary = column.dtype.kind not in "mM" and bool(((values == 0) | (values == 1)).all())
        examples = _distinct(column, codes) if codes or name in labelled else (None, [])
        found[name] = _Seen(float(values.sum()), len(values), binary, *examples)
    return found


def _distinct(column: Column, codes: list[Indices]) -> tuple[Column | None, list[Indices]]:
    cells, first = np.unique(factorize(codes or [column]).codes, return_index=True)
    first = first[cells >= 0]
    return (None, []) if len(first) > MAX_COLUMNS else (column[first], [each[first] for each in codes])


def _merged(ones: dict[str, _Seen], others: dict[str, _Seen]) -> dict[str, _Seen]:
    return {name: _joined(one, others[name]) for name, one in ones.items()}


def _joined(one: _Seen, other: _Seen) -> _Seen:
    sums = one.total + other.total, one.rows + other.rows, one.binary and other.binary
    if one.examples is None or other.examples is None:
        return _Seen(*sums, None, [])
    codes = [np.concatenate(pair) for pair in zip(one.codes, other.codes, strict=True)]
    return _Seen(*sums, *_distinct(concatenate([one.examples, other.examples]), codes))


def summary_parts(summary: PredictorSummary) -> dict[str, Any]:
    """As plain numbers and text, for a model file."""
    levels = {}
    for name, (values, labels) in summary.levels.items():
        if isinstance(values, Factor):
            kind, plain = str(values.kind), values.text().tolist()
        else:
            kind = str(values.dtype)
            plain = (values.astype(np.int64) if values.dtype.kind in "mM" else values).tolist()
        levels[name] = {"kind": kind, "values": plain, "labels": labels}
    return {"means": summary.means, "levels": levels, "ones": summary.ones}


def summary_from(parts: Mapping[str, Any]) -> PredictorSummary:
    levels = {
        name: Levels(_column(s["kind"], s["values"]), tuple(s["labels"]))
        for name, s in parts["levels"].items()
    }
    return PredictorSummary(dict(parts["means"]), levels, dict(parts["ones"]))


def _column(kind: Any, values: list[Any]) -> Column:
    if kind not in ("text", "category", "logical", "number"):
        return np.array(values, np.dtype(kind))
    labels = LOGICAL if kind == "logical" else tuple(dict.fromkeys(v for v in values if v is not None))
    places = {label: at for at, label in enumerate(labels)}
    return Factor(np.array([places.get(value, -1) for value in values], np.intp), labels, kind)
