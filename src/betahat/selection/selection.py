"""What the results of `step` and `subsets` have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from betahat.arrays import Mask
from betahat.data import Frame
from betahat.linalg.space import Space
from betahat.model import Fit
from betahat.selection.problem import Model, Problem
from betahat.tables import Column, Element, Notes, Paragraph, Result, numbers

NAMES = {"aic": "AIC", "bic": "BIC", "cp": "Cp", "adj_r2": "adjusted R-squared", "p": "p-value"}

_STYLES: dict[str, tuple[str, numbers.Format | None]] = {
    "p_value": ("p-value", numbers.p_values()),
    "rss": ("RSS", numbers.significant(5)),
    "rse": ("RSE", None),
    "r2": ("R-squared", numbers.decimals(4)),
    "adj_r2": ("Adj. R-squared", numbers.decimals(4)),
    "cp": ("Cp", numbers.decimals(2)),
    "aic": ("AIC", numbers.decimals(2)),
    "bic": ("BIC", numbers.decimals(2)),
}


@dataclass(frozen=True, eq=False)
class Selection(Result):
    """A search among the terms of a model, and its outcome."""

    problem: Problem
    models: Sequence[Model]
    """One for each row of the table."""
    criterion: str

    @property
    @abstractmethod
    def method(self) -> str:
        """The search, in words."""

    @property
    @abstractmethod
    def chosen(self) -> Mask:
        """Which of the full model's terms were chosen."""

    @property
    @abstractmethod
    def columns(self) -> Mapping[str, Any]:
        """Those of the table."""

    @abstractmethod
    def repeat(self, space: Space) -> tuple[Model, list[Model]]:
        """The same search on other rows: the model that it chooses, and its model of each size."""

    @property
    def full(self) -> Fit:
        """The fit with every term."""
        return self.problem.full

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms that were chosen."""
        return self.problem.labels(self.chosen)

    @cached_property
    def fit(self) -> Fit:
        """The chosen model, fitted to the rows that are complete for the full formula."""
        return self.problem.refit(self.chosen, self.method)

    @property
    def table(self) -> Frame:
        return self.full._model.output.table(deepcopy(self.columns))

    @property
    def notes(self) -> tuple[str, ...]:
        return self.fit.notes

    def facts(self) -> Mapping[str, Any]:
        return {
            "method": self.method,
            "criterion": self.criterion,
            "full_formula": self.full.formula,
            "formula": self.fit.formula,
            "terms": list(self.terms),
            "n": self.full.n,
        }

    def _shown(self, names: Sequence[str]) -> list[Column]:
        """Every column of the table. A reader sees only those named."""
        styles = {name: _STYLES.get(name, (name.capitalize(), None)) for name in self.columns}
        return [
            Column(name, self.columns[name], format, label=label, shown=name in names)
            for name, (label, format) in styles.items()
        ]

    def _opening(self, *lines: str) -> Paragraph:
        kept = self.problem.labels(self.problem.candidates.pinned)
        title = f"{self.method[0].upper()}{self.method[1:]}, on {self.full.n:,} rows: {self.full.formula}"
        return Paragraph(title, *lines, *([f"Kept in every model: {', '.join(kept)}"] if kept else []))

    def _closing(self) -> Iterator[Element]:
        yield Paragraph(f"Chosen: {self.fit.formula}")
        yield Notes(self.notes)
