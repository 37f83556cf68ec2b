"""The results of `test`: a t test or an F test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats
from betahat.errors import counted
from betahat.inference.result import Inference
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Table, numbers

RELATIONS = {"two-sided": "is not", "less": "is less than", "greater": "is greater than"}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Test(Inference):
    statistic: float
    """The t or F statistic."""
    p_value: float
    """The chance of a statistic this extreme if the constraints hold."""
    alternative: str
    """`two-sided`, `less` or `greater`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TTest(_Test):
    """The test that a `combination` of coefficients has a `value`. If one-sided, so is its interval."""

    combination: str
    """The left side, as it was read."""
    value: float
    """Its value under the null hypothesis."""
    estimate: float
    """Its estimate."""
    std_error: float
    """The estimate's standard error."""
    df: int
    """The degrees of freedom."""
    level: float
    """That of the confidence interval."""
    conf_low: float
    """The interval's lower limit."""
    conf_high: float
    """The interval's upper limit."""
    _subject: str
    """The left side in words, such as `the slope of x`."""

    def blocks(self) -> Iterator[Element]:
        value = f"{self.value:.15g}"
        yield Heading(f"t test of {self.combination} = {value}")
        yield Paragraph(
            *self._setting(), f"Alternative: {self._subject} {RELATIONS[self.alternative]} {value}"
        )
        yield Table(self._columns(), name="test")
        low, high = numbers.significant(5)([self.conf_low, self.conf_high])
        yield Paragraph(f"{numbers.percent(self.level)} confidence interval: {low} to {high}")
        yield Notes(self.notes)

    def _columns(self) -> list[Column]:
        def column(name: str, label: str | None = None, write: numbers.Format | None = None) -> Column:
            values = np.array([getattr(self, name)])
            return Column(name, values, write, label=label, shown=bool(label), stars=name == "p_value")

        estimates = numbers.estimates([self.estimate, self.std_error])
        tail = {"two-sided": "Pr(>|t|)", "less": "Pr(<t)", "greater": "Pr(>t)"}[self.alternative]
        return [
            Column("combination", (self.combination,), label=""),
            column("value"),
            column("estimate", "Estimate", estimates),
            column("std_error", "Std. Error", estimates),
            column("statistic", "t value", numbers.statistics()),
            column("df", "Df"),
            column("p_value", tail, numbers.p_values()),
            column("conf_low"),
            column("conf_high"),
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class FTest(_Test):
    """The test that several combinations all have their values."""

    combinations: tuple[str, ...]
    """The left sides, as they were read."""
    values: Floats
    """Their values under the null hypothesis."""
    estimates: Floats
    """Their estimates."""
    std_errors: Floats
    """The estimates' standard errors."""
    df: tuple[int, int]
    """The degrees of freedom."""
    _subjects: tuple[str, ...]
    """The left sides in words."""

    def blocks(self) -> Iterator[Element]:
        yield Heading(f"F test of {counted(self.df[0], 'constraint')}")
        yield Paragraph(*self._setting())
        write = numbers.estimates(self.estimates, self.std_errors)
        yield Table(
            [
                Column("combination", self.combinations, label=""),
                Column("value", self.values, numbers.significant(7), label="Hypothesis"),
                Column("estimate", self.estimates, write, label="Estimate"),
                Column("std_error", self.std_errors, write, label="Std. Error"),
            ]
        )
        yield Table(self._columns(), name="test")
        yield Notes(self.notes)

    def _columns(self) -> list[Column]:
        return [
            Column("statistic", [self.statistic], numbers.statistics(5), label="F value"),
            Column("df", [self.df[0]], label="Df"),
            Column("df_resid", [self.df[1]], label="Res.Df"),
            Column("p_value", [self.p_value], numbers.p_values(4), label="Pr(>F)", stars=True),
        ]
