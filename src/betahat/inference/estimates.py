"""What adjusted means, their differences and slopes share: how they are estimated, and how they print."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Array, Floats, Mask
from betahat.design.layout import distinct
from betahat.errors import counted, option
from betahat.inference.mean_rows import is_defined
from betahat.inference.result import Inference, about
from betahat.linalg import DoubleDouble, Solution
from betahat.model.fitted_model import FittedModel
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Table, numbers


class Combined(NamedTuple):
    """Combinations of the coefficients. One that is not `estimable` has meaning only in a difference."""

    values: Floats
    loadings: Floats
    defined: Mask
    """Whether every term had a value."""
    estimable: Mask


def combined(solution: Solution, rows: DoubleDouble) -> Combined:
    """Of mean rows, whose last column is the offset."""
    defined = is_defined(rows)
    rows = DoubleDouble(*(np.where(defined[:, None], part, 0.0) for part in (rows.high, rows.low)))
    projection = solution.combine(rows[:, : solution.p])
    estimable = defined & ~projection.inestimable() if solution.rank < solution.p else defined
    return Combined(rows.high[:, -1] - projection.residuals(), projection.loadings().T, defined, estimable)


class Estimated(NamedTuple):
    estimates: Floats
    errors: Floats
    notes: list[str]


def estimated(model: FittedModel, rows: DoubleDouble, noun: str) -> Estimated:
    values, loadings, defined, estimable = combined(model.solution, rows)
    values = without_rounding(model.solution, values, loadings)
    errors = np.where(estimable, model.covariance.errors(loadings), np.nan)
    return Estimated(
        np.where(estimable, values, np.nan), errors, [*on_missing(noun, defined, estimable, errors)]
    )


def without_rounding(solution: Solution, values: Floats, loadings: Floats) -> Floats:
    """A perfect fit has no standard error to dwarf its rounding, which would pass for an effect."""
    if not solution.perfect:
        return values
    sizes = np.abs(loadings).max(axis=1, initial=0.0) * solution.explained_norm()
    return np.where(np.abs(values) <= 1e-14 * sizes, 0.0, values)


def on_missing(noun: str, defined: Mask, estimable: Mask, errors: Floats) -> Iterator[str]:
    """Why some estimates or standard errors are NaN."""
    if count := np.count_nonzero(~defined):
        yield (
            f"No estimate for {counted(int(count), noun)}: at such values a term is undefined or infinite, "
            f"or has a level that was not fitted. Choose other values with {option('at')}."
        )
    if count := np.count_nonzero(defined & ~estimable):
        yield (
            f"The fit cannot estimate {counted(int(count), noun)}, which would need an aliased coefficient, "
            "as when the data lacks a combination of levels."
        )
    if count := np.count_nonzero(estimable & np.isnan(errors)):
        yield (
            f"No standard error for {counted(int(count), noun)}: the fit leaves no variation to judge by, as "
            "when a group is a single row or cluster."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimates(Inference):
    response: str
    """What is estimated, on whose scale the numbers are."""
    description: str
    """A sentence on what was held or averaged."""
    df: int
    """The degrees of freedom of the tests and intervals."""
    level: float
    """That of the confidence intervals."""
    _keys: Mapping[str, Array]
    """The columns that say what each row is of."""
    _numbers: Mapping[str, Floats]

    def blocks(self) -> Iterator[Element]:
        yield Heading(self._title())
        yield Paragraph(
            *self._setting(),
            *filter(None, [self.description]),
        )
        yield Table(self._columns(shown=True), name=type(self).__name__.lower())
        yield Paragraph(self._on_intervals())
        yield Notes(self.notes)

    @abstractmethod
    def _title(self) -> str: ...

    def _on_intervals(self) -> str:
        return f"{numbers.percent(self.level)} confidence intervals, on {self.df:,} degrees of freedom."

    def _columns(self, shown: bool = False) -> list[Column]:
        found = self._numbers
        write = numbers.estimates(found["estimate"], found["std_error"]) if shown else None
        styles = {
            "estimate": ("Estimate", write),
            "std_error": ("Std. Error", write),
            "statistic": ("t value", numbers.statistics()),
            "p_value": ("Pr(>|t|)", numbers.p_values()),
            "conf_low": ("Lower", write),
            "conf_high": ("Upper", write),
        }
        names = distinct([*found, *self._keys])[len(found) :]  # a factor may be called `estimate`
        keys = [
            Column(name, tuple(values))
            if values.dtype == object
            else Column(name, values, numbers.significant(12))
            for name, values in zip(names, self._keys.values(), strict=True)
        ]
        return keys + [Column(n, values, styles[n][1], label=styles[n][0]) for n, values in found.items()]


def about_estimates(model: FittedModel) -> dict[str, Any]:
    """The fields of `Estimates` that follow from the model."""
    return about(model) | {"response": model.design.terms.response.text, "df": model.covariance.df}
