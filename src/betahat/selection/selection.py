"""What the results of `step` and `subsets` have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import Mask
from betahat.data import Frame
from betahat.linalg.reduced_rows import ReducedRows
from betahat.model import Fit
from betahat.selection.criteria import NAMES
from betahat.selection.scope import Scope, Submodel
from betahat.tables import Column, Element, Notes, Paragraph, Result, numbers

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

    scope: Scope
    models: Sequence[Submodel]
    """One for each row of the table."""
    criterion: str
    """What the search compared models by."""

    @property
    @abstractmethod
    def method(self) -> str:
        """The search, in words.

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins")
        >>> search.method
        'backward elimination by AIC'
        """

    @property
    @abstractmethod
    def chosen(self) -> Mask:
        """Which of the full model's terms were chosen."""

    @property
    @abstractmethod
    def columns(self) -> Mapping[str, Any]:
        """Those of the table."""

    @property
    def on_path(self) -> Mask:
        """Which rows of the table form the search's sequence of models, one for each step or size."""
        return np.ones(len(self.models), bool)

    @abstractmethod
    def repeat(self, reduced: ReducedRows) -> tuple[Submodel, list[Submodel]]:
        """The same search on other rows: the model that it chooses, and its model of each size."""

    @property
    def full(self) -> Fit:
        """The fit with every term.

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins")
        >>> search.full.formula
        'body_mass_g ~ species + sex + year'
        """
        return self.scope.full

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms that were chosen.

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins")
        >>> search.terms
        ('species', 'sex')
        """
        return self.scope.labels(self.chosen)

    @cached_property
    def fit(self) -> Fit:
        """The chosen model, fitted to the rows that are complete for the full formula.

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins")
        >>> search.fit.formula, search.fit.n
        ('body_mass_g ~ species + sex', 333)
        """
        return self.scope.refit(self.chosen, self.method)

    @property
    def table(self) -> Frame:
        """A row for each model that the search reports, with the statistics that `lm` gives for it.

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins")
        >>> search.table["term"].to_list()
        ['', 'year']
        """
        return self.full._model.output.table(deepcopy(self.columns))

    @property
    def notes(self) -> tuple[str, ...]:
        """What happened to the data, and the caveats.

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins")
        >>> any("optimistic" in note for note in search.notes)
        True
        """
        return (*self.fit.notes, *self._caveats())

    def _caveats(self) -> Iterator[str]:
        estimator = self.full._model.covariance.estimator
        if estimator.clusters or estimator.serial:
            yield (
                f"The search by {NAMES[self.criterion]} counts the rows as independent, unlike the standard "
                "errors, and so tends to keep too many terms. Choose a size by cv of the search."
            )
        if len({model.centred for model in self.models}) > 1:
            yield (
                "Some of these models pass through the origin, and their R-squared is not about the mean. "
                "It cannot be compared with the others', so adjusted R-squared chooses the least RSE."
            )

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
        kept = self.scope.labels(self.scope.candidates.pinned)
        title = f"{self.method[0].upper()}{self.method[1:]}, on {self.full.n:,} rows: {self.full.formula}"
        if subset := self.full._model.specification.subset:
            lines = (f"Subset: {subset}", *lines)
        return Paragraph(title, *lines, *([f"Kept in every model: {', '.join(kept)}"] if kept else []))

    def _closing(self) -> Iterator[Element]:
        yield Paragraph(f"Chosen: {self.fit.formula}")
        yield Notes(self.notes)
