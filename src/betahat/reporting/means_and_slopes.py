"""Adjusted means for factors, and average slopes where no one coefficient is a predictor's slope."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from betahat.errors import BetahatError, listing
from betahat.formula import Node
from betahat.inference.means import means
from betahat.inference.reference_grid import ReferenceGrid
from betahat.inference.slopes import slopes
from betahat.model import Fit
from betahat.reporting import variables
from betahat.reporting.estimate_rows import EstimateRow, estimate_rows
from betahat.reporting.variables import ResponseWording, named
from betahat.tables import visible

_MOST_TABLES = 4  # of each kind
_MOST_ROWS = 12
_ALONG = (0.1, 0.5, 0.9)  # the shares of a predictor's range at which a changing slope is given


class EstimateTable(NamedTuple):
    title: str
    explanation: str
    heading: str
    """Of the rows' labels."""
    rows: list[EstimateRow]


class MeansAndSlopes:
    def __init__(self, fit: Fit, response: ResponseWording, level: float) -> None:
        self._fit, self._response, self._level = fit, response, level
        self._model, self._grid = fit._model, ReferenceGrid(fit._model)
        self._crossed: set[str] = set()
        """The factors whose means are in another's table."""
        self.omitted: list[str] = []
        """The predictors that would have a table, but for its size or for want of the rows."""

    def tables(self) -> Iterator[EstimateTable]:
        numbers = [name for name in self._grid.names if not self._is_factor(name)]
        factors = [name for name in self._grid.names if name not in numbers]
        varying = [name for name in numbers if self._partners(name) or self._is_curved(name)]
        for names, make in ((factors, self._means), (varying, self._slopes)):
            made = 0
            for name in (name for name in names if name not in self._crossed):
                table = None
                if made < _MOST_TABLES and self._count(name) <= _MOST_ROWS:
                    with suppress(BetahatError):
                        table = make(name)
                if table is None:
                    self.omitted.append(name)
                else:
                    made += 1
                    yield table

    def _is_factor(self, name: str) -> bool:
        """A 0/1 column counts where it interacts. Otherwise its coefficient says all."""
        return bool(self._grid.factors(name)) or self._count(name) > (0 if self._partners(name) else 2)

    def _count(self, name: str) -> int:
        """Of its levels. A number has none."""
        if not self._model.has_rows and not self._model.known_predictors.has(name):
            return 0
        return len(levels.labels) if (levels := self._grid.levels(name)) else 0

    def _partners(self, name: str) -> list[str]:
        """The predictors that share a term with it."""
        shared = set[str]()
        for term in self._model.design.terms.terms:
            for node in (node for node in term if name in node.columns()):
                nodes = [*self._users(name, [node]), *(other for other in term if other != node)]
                shared.update(column for each in nodes for column in each.columns())
        return [other for other in self._grid.names if other in shared and other != name]

    def _users(self, name: str, nodes: list[Node]) -> list[Node]:
        """Of these variables, or of a matrix's columns, those that are made from the predictor."""
        layout = self._model.design.layout
        parts = (
            part for n in nodes for part in (variables.members(layout, n) if n in layout.coding else [n])
        )
        return [part for part in dict.fromkeys(parts) if name in part.columns()]

    def _is_curved(self, name: str) -> bool:
        users = self._users(name, self._grid.users[name])
        return len(users) > 1 or bool(variables.curve(users[0]))

    def _means(self, name: str) -> EstimateTable:
        partners, count = self._partners(name), self._count(name)
        by = next((other for other in partners if 0 < self._count(other) * count <= _MOST_ROWS), None)
        found = means(self._fit, name, by, level=self._level)
        table, response = found.table, self._response
        self._crossed.update([by] if by else [])
        keys = [np.asarray(table[column]) for column in table.columns[: 1 + bool(by)]]
        labels = [", ".join(named(_label(key)) for key in row) for row in zip(*keys, strict=True)]
        explanation = f"What the model predicts for {named(response.node)} at each level of {named(name)}"
        explanation += f", within each level of {named(by)}" if by else ""
        explanation += (
            f", among rows that are otherwise alike. {visible(found.description)}"
            if found.description
            else "."
        )
        if rest := [named(other) for other in partners if other != by]:
            explanation += f" The gaps between these means change with {listing(rest, most=5)}."
        if self._model.design.absorbed and self._model.covariance.robust:
            explanation += " Robust errors give none for the absorbed effects, and so none for these means."
        readings = [
            "Not estimated: the data lack a combination of levels or values that it needs."
            if math.isnan(mean)
            else f"That is, {response.equals(mean)}." * bool(response.log)
            for mean in np.asarray(table["estimate"])
        ]
        return EstimateTable(
            f"{'Adjusted means' if found.description else 'Means'} by {named(name)}",
            explanation,
            ", ".join(map(named, filter(None, [by, name]))),
            list(estimate_rows(table, labels, readings)),
        )

    def _slopes(self, name: str) -> EstimateTable:
        fit, partners, curved = self._fit, self._partners(name), self._is_curved(name)
        overall = slopes(fit, name, level=self._level)
        rows = list(estimate_rows(overall.table, ["On average"], [""]))
        # An average can hide a slope that turns, so it comes with the slope at some values of what moves it.
        for other in [name] * curved + partners[:2]:
            if 0 < self._count(other) <= _MOST_ROWS:
                table = slopes(fit, name, by=other, level=self._level).table
            elif values := self._along(other):
                table = slopes(fit, name, at={other: values}, level=self._level).table
            else:
                continue
            labels = [
                f"Where {named(other)} is {named(_label(v))}" for v in np.asarray(table[table.columns[2]])
            ]
            rows += estimate_rows(table, labels, [""] * len(labels))
        unit = {"date": "day", None: "unit"}.get(self._model.design.times.get(name), "second")
        causes = listing([f"{named(name)} itself"] * curved + [named(other) for other in partners], most=5)
        explanation = (
            f"The change in {named(self._response.node)} per {unit} of {named(name)}, with the other "
            f"predictors held. The model lets it vary with {causes}, so no one coefficient gives it. The "
            "average is over the rows used."
        )
        if any(node in self._model.design.layout.codes for node in self._grid.users[name]):
            explanation += " It leaves out any jumps."
        return EstimateTable(f"The slope of {named(name)}", explanation, "Slope", rows)

    def _along(self, name: str) -> list[float]:
        """A low, a middling and a high value, as round numbers."""
        ends = self._model.observed.ranges.get(name)
        if not ends or ends[0] == ends[1] or self._is_factor(name) or name in self._model.design.times:
            return []
        places = 1 - math.floor(math.log10(3 * (ends[1] - ends[0])))
        return sorted(
            {min(max(round(float(np.interp(at, (0, 1), ends)), places), ends[0]), ends[1]) for at in _ALONG}
        )


def _label(key: object) -> str:
    return key if isinstance(key, str) else variables.value(float(str(key)))
