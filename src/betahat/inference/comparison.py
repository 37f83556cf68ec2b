"""Models side by side, as a table for a reader and as long tables for programs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from betahat.data import Frame
from betahat.errors import listing, option
from betahat.inference.comparability import Model, response
from betahat.inference.compare_columns import (
    ALWAYS,
    INFERENCE,
    STATISTICS,
    absorbed_factors,
    coefficient_columns,
    described,
    has_statistic,
    model_statistics,
    settings,
)
from betahat.inference.compare_rows import ChosenRows
from betahat.inference.compare_style import Digits, Stars
from betahat.inference.fixed_effects import fixed_effects
from betahat.model import Fit
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.result_frames import frame
from betahat.tables import Column, Element, Notes, Numeral, Paragraph, Result, Table, numbers

BENEATH = {"std_error": "standard errors", "statistic": "t values", "p_value": "p-values", "interval": ""}

_Cells: TypeAlias = list[Numeral | str]


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """What `compare` returns.

    Examples
    --------
    >>> import betahat as bh
    >>> bh.compare(bh.lm_by("body_mass_g ~ sex", "example:penguins", by="species")).names
    ('Adelie', 'Chinstrap', 'Gentoo')
    """

    names: tuple[str, ...]
    """The models' headings."""
    fits: tuple[Model, ...]
    """The models."""
    samples: tuple[int, ...]
    """Models with the same number here have the same rows and response, so their AIC and BIC compare."""
    baselines: tuple[int, ...]
    """Likewise for R², which needs the same weights and total sum of squares too."""
    beneath: str
    """What is under each estimate."""
    level: float
    """That of the intervals."""
    _rows: ChosenRows
    _digits: Digits
    _stars: Stars
    _remarks: tuple[str, ...]

    @property
    def table(self) -> Frame:
        """Every model's `tidy()` for the coefficients shown, one below the other, and any `label`s."""
        return frame(self.fits[0]._model.output, self._coefficients())

    def glance(self) -> Frame:
        """A row of numbers for each model.

        Returns
        -------
        DataFrame
            `model, formula, n, r2, adj_r2, rse, aic, bic`; `within_r2, penalty, components` and `cv_mse` if a
            model has them; and the letters `aic_group` and `r2_group`, which comparable models share.

        Examples
        --------
        >>> import betahat as bh
        >>> fits = bh.lm_by("body_mass_g ~ sex", "example:penguins", by="species")
        >>> bh.compare(fits).glance()["n"].to_list()
        [146, 68, 119]
        """
        return frame(self.fits[0]._model.output, self._models())

    def blocks(self) -> Iterator[Element]:
        alike = _by_text(self.names, [[described(fit)] for fit in self.fits])
        lines = (
            f"{'Every model' if len(n) == len(self.fits) > 2 else listing(n)}: {text}"
            for text, n in alike.items()
        )
        yield Paragraph(*lines)
        parts = [self._estimate_rows(), self._setting_rows(), self._statistic_rows()]
        labels, *cells = zip(*(row for part in parts for row in part), strict=True) if any(parts) else [()]
        columns = [Column(name, own, numeric=True) for name, own in zip(self.names, cells, strict=False)]
        rules = {len(parts[0]), len(parts[0]) + len(parts[1])} - {0, len(labels)}
        yield Table([Column("term", labels, label=""), *columns], gap=2, rules=rules)
        if any(isinstance(fit, Fit) for fit in self.fits):
            beneath = BENEATH[self.beneath] or f"{numbers.percent(self.level)} confidence intervals"
            yield Paragraph(f"Beneath the estimates are {beneath}.", *filter(None, [self._stars.legend]))
        # Programs get numbers in long tables, not the text of the cells.
        yield Table(self._coefficients(), name="coefficients")
        yield Table(self._models(), name="models")
        yield Notes(self.notes)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what cannot be compared, and the models' own."""
        notes = []
        lettered = {STATISTICS[name] for name in self._statistics if self._groups(name)} - self._rows.dropped
        if max(self.samples) and lettered:
            responses = list(dict.fromkeys(map(response, self.fits)))
            cause = f"responses ({listing(responses)})" if len(responses) > 1 else "rows"
            notes.append(
                f"The models have different {cause}. R-squared, residual SE, AIC and BIC can be compared "
                "only where they have the same letter."
            )
        if self.baselines != self.samples and lettered:
            notes.append(
                "Some models differ in their weights, offset or intercept, so their R-squared and residual "
                "SE measure different things. Compare those only where they have the same letter."
            )
        if hidden := self._rounded_away():
            notes.append(
                f"For {listing(hidden)}, a number that is not 0 shows as {self._digits.number(0)}. "
                f"Use larger units or more {option('decimals')}."
            )
        own = [fit.notes for fit in self.fits]
        said = {note: names for note, names in _by_text(self.names, own).items() if note not in self._remarks}
        return (*notes, *self._remarks, *(f"{listing(names)}: {note}" for note, names in said.items()))

    @cached_property
    def _tidy(self) -> list[dict[str, dict[str, float]]]:
        """For each model, the numbers of each coefficient that is shown."""
        found = []
        for fit in self.fits:
            columns = coefficient_columns(fit, self.level)
            places = {name: at for at, name in enumerate(fit.coef)}
            shown = (name for name in places if name in self._rows.coefficients)
            found.append(
                {
                    name: {key: float(values[places[name]]) for key, values in columns.items()}
                    for name in shown
                }
            )
        return found

    @cached_property
    def _statistics(self) -> dict[str, list[float]]:
        return model_statistics(self.fits)

    def _estimate_rows(self) -> list[_Cells]:
        tested = any(isinstance(fit, Fit) for fit in self.fits)
        blank: _Cells = [""] * len(self.fits)
        rows = {label: ([label, *blank], ["", *blank]) for label in self._rows.coefficients.values()}
        for at, (fit, tidy) in enumerate(zip(self.fits, self._tidy, strict=True), 1):
            for name, row in tidy.items():
                above, below = rows[self._rows.coefficients[name]]
                if math.isnan(estimate := row["estimate"]):
                    above[at] = "NA"
                elif isinstance(fit, PenalizedFit):  # whose exact 0 is a column left out
                    above[at] = Numeral(estimate, self._digits.number(estimate) if estimate else "0")
                else:
                    above[at] = Numeral(
                        estimate, self._digits.number(estimate), self._stars.mark(row["p_value"])
                    )
                    below[at] = self._beneath(row)
        return [row for pair in rows.values() for row in pair[: 1 + tested]]

    def _beneath(self, row: Mapping[str, float]) -> Numeral | str:
        write = self._digits.p_value if self.beneath == "p_value" else self._digits.number
        if self.beneath == "interval":
            return f"[{write(row['conf_low'])}, {write(row['conf_high'])}]"
        return Numeral(row[self.beneath], f"({write(row[self.beneath])})")

    def _setting_rows(self) -> list[_Cells]:
        labels = self._rows.labels
        rows: list[_Cells] = []
        for name, cells in settings(self.fits, labels).items():
            if name not in self._rows.dropped:
                rows.append([labels.get(name, name), *cells])
        for factor, spellings in absorbed_factors(self.fits).items():
            if self._rows.dropped.isdisjoint(spellings):
                label = next((labels[name] for name in spellings if name in labels), spellings[0])
                has = ("Yes" if factor in _with_effects(fit) else "No" for fit in self.fits)
                rows.append([f"{label} fixed effects", *has])
        return rows

    def _statistic_rows(self) -> list[_Cells]:
        rows: list[_Cells] = []
        for name, values in self._statistics.items():
            if (label := STATISTICS[name]) not in self._rows.dropped:
                marks = [*map(_letter, self._groups(name))] or [""] * len(values)
                cells = (
                    Numeral(value, self._written(name, value), mark) if has_statistic(fit, name) else ""
                    for fit, value, mark in zip(self.fits, values, marks, strict=True)
                )
                rows.append([self._rows.labels.get(label, label), *cells])
        return rows

    def _written(self, statistic: str, value: float) -> str:
        if statistic in ("n", "components"):
            return f"{value:,.0f}"
        if statistic in ("aic", "bic"):
            return numbers.decimals(1)([value])[0]
        if statistic == "penalty":
            return numbers.number(value)
        return self._digits.share(value) if statistic.endswith("r2") else self._digits.number(value)

    def _groups(self, statistic: str) -> Sequence[int]:
        """The models in which a statistic can be compared share a number. Empty if it can be in all."""
        if statistic in ("n", "within_r2", "penalty", "components"):
            return ()
        groups = self.samples if statistic in ("aic", "bic") else self.baselines
        return groups if max(groups) else ()

    def _rounded_away(self) -> list[str]:
        """The rows in which the decimals show nothing of a standard error, or of an estimate without one."""
        sizes = (
            (name, row["estimate" if math.isnan(row["std_error"]) else "std_error"])
            for tidy in self._tidy
            for name, row in tidy.items()
        )
        return list(
            dict.fromkeys(self._rows.coefficients[name] for name, size in sizes if self._digits.hides(size))
        )

    def _coefficients(self) -> list[Column]:
        terms = tuple(term for tidy in self._tidy for term in tidy)
        columns: dict[str, Any] = {
            "model": tuple(name for name, tidy in zip(self.names, self._tidy, strict=True) for _ in tidy),
            "term": terms,
        }
        for name in ("estimate", *INFERENCE):
            columns[name] = np.array([row[name] for tidy in self._tidy for row in tidy.values()])
        if self._rows.labels:
            columns["label"] = tuple(self._rows.coefficients[term] for term in terms)
        return [Column(name, values, shown=False) for name, values in columns.items()]

    def _models(self) -> list[Column]:
        columns: dict[str, Any] = {
            "model": self.names,
            "formula": tuple(fit._model.specification.line for fit in self.fits),
            **{name: [math.nan] * len(self.fits) for name in ALWAYS},
            **self._statistics,
            "aic_group": tuple(map(_letter, self.samples)),
            "r2_group": tuple(map(_letter, self.baselines)),
        }
        return [Column(name, values, shown=False) for name, values in columns.items()]


def _with_effects(fit: Model) -> set[frozenset[str]]:
    """A penalty shrinks dummies, so they are not fixed effects."""
    return fixed_effects(fit._model.design, dummies=isinstance(fit, Fit))


def _by_text(names: Sequence[str], texts: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """The models of which each text is said."""
    said: dict[str, list[str]] = {}
    for name, own in zip(names, texts, strict=True):
        for text in own:
            said.setdefault(text, []).append(name)
    return said


def _letter(group: int) -> str:
    return chr(ord("a") + group % 26) * (1 + group // 26)
