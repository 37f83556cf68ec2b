"""The printout of a table's groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.by_group.estimates import GroupEstimates
from betahat.design.layout import distinct
from betahat.errors import check_count, check_level, counted, listing
from betahat.tables import Column, Element, Notes, Paragraph, Result, Table, numbers

_MODEL_LABELS = {
    "n": "Rows",
    "rse": "RSE",
    "r2": "R^2",
    "adj_r2": "Adj. R^2",
    "f": "F",
    "f_p_value": "Pr(>F)",
}


@dataclass(frozen=True, eq=False)
class GroupSummary(Result):
    formula: str
    keys: Mapping[str, list[Any]]
    estimates: GroupEstimates
    reasons: Mapping[int, str]
    notes: tuple[str, ...]
    level: float | None
    most: int | None

    def __post_init__(self) -> None:
        if self.level is not None:
            check_level(self.level)
        if self.most is not None:
            check_count("most", self.most, 1)

    def blocks(self) -> Iterator[Element]:
        found, level = self.estimates, self.level or 0.95
        groups, widths = found.groups[: self.most], found.widths[: self.most]
        shown = "" if len(groups) == len(found.groups) else f"; the first {len(groups):,} are shown"
        yield Paragraph(
            f"{self.formula}, by {listing(list(self.keys))}",
            f"{counted(len(found.groups), 'group')} fitted{shown}",
        )
        cells = slice(widths.sum())
        tidy = replace(
            found, df=found.df[: self.most], widths=widths, coef=found.coef[cells], errors=found.errors[cells]
        ).coefficient_table(level)
        tail, intervals = 50 * (1 - level), self.level is not None
        coefficients = [
            Column("term", found.terms[cells].text(), label=""),
            Column("estimate", tidy["estimate"], _each_alone, label="Estimate"),
            Column("std_error", tidy["std_error"], _each_alone, label="Std. Error"),
            Column("statistic", tidy["statistic"], numbers.decimals(2), label="t value"),
            Column("p_value", tidy["p_value"], numbers.p_values(), label="Pr(>|t|)", stars=True),
            Column("conf_low", tidy["conf_low"], _each_alone, label=f"{tail:.4g} %", shown=intervals),
            Column("conf_high", tidy["conf_high"], _each_alone, label=f"{100 - tail:.4g} %", shown=intervals),
        ]
        yield self._table("coefficients", "Coefficients:", groups.repeat(widths).tolist(), coefficients)
        formats = {
            "n": None,
            "r2": numbers.decimals(4),
            "adj_r2": numbers.decimals(4),
            "f_p_value": numbers.p_values(),
        }
        models = [
            Column(
                name,
                values[: self.most],
                formats.get(name, _each_alone),
                label=_MODEL_LABELS.get(name),
                shown=name in _MODEL_LABELS,
            )
            for name, values in found.statistics._asdict().items()
        ]
        yield self._table("groups", "Groups:", groups.tolist(), models)
        failed = list(self.reasons)[: self.most]
        names = [
            ", ".join(f"{name} = {values[group]}" for name, values in self.keys.items()) for group in failed
        ]
        yield Notes([*self.notes, *(f"{n}: {self.reasons[g]}" for n, g in zip(names, failed, strict=True))])

    def facts(self) -> Mapping[str, Any]:
        failures = [
            {"key": {name: values[group] for name, values in self.keys.items()}, "reason": reason}
            for group, reason in self.reasons.items()
        ]
        return {
            "formula": self.formula,
            "by": list(self.keys),
            "level": self.level or 0.95,
            "failures": failures,
        }

    def _table(self, name: str, caption: str, groups: list[int], columns: list[Column]) -> Table:
        names = distinct([*(column.name for column in columns), *self.keys])[len(columns) :]
        keys = [
            Column(own, np.array([values[group] for group in groups], object), _in_full, label=label)
            for own, (label, values) in zip(names, self.keys.items(), strict=True)
        ]
        return Table([*keys, *columns], name=name, caption=caption, nan="NA", gap=2)


def _each_alone(values: Sequence[float]) -> list[str]:
    """Groups may differ too much in size to share a number of decimals."""
    return [
        f"{value:#.4g}".removesuffix(".") if abs(value) < 1e4 or abs(value) >= 1e9 else f"{value:.0f}"
        for value in values
    ]


def _in_full(values: Sequence[float]) -> list[str]:
    return [str(value) for value in values]
