"""A fit's numbers, laid out as R's `summary(lm())` lays them out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from betahat.arrays import Floats, Mask
from betahat.errors import counted
from betahat.tables import Column, Element, Notes, Paragraph, Preformatted, Result, Table, numbers, visible

_QUANTILES = ("Min", "1Q", "Median", "3Q", "Max")
_LINE = 80


@dataclass(frozen=True, eq=False, kw_only=True)
class Summary(Result):
    formula: str
    weights: str | None = None
    subset: str | None = None
    terms: Sequence[str]
    estimate: Floats
    std_error: Floats
    statistic: Floats
    p_value: Floats
    conf_low: Floats
    conf_high: Floats
    std_estimate: Floats | None = None
    level: float = 0.95
    aliased: Mask
    residuals: Floats | Sequence[float]
    """Five quantiles, or all `n` residuals where `df_resid` is 5 or less. Weighted, if the fit is."""
    residual_rows: Sequence[int] | None = None
    """Where all the residuals are given, their rows in the data, counted from 1."""
    residuals_sampled: int | None = None
    """The size of the sample that the quartiles come from, if they do."""
    n: int
    n_dropped: int = 0
    """Rows lost to missing values."""
    df_resid: int
    df_model: int
    rse: float
    r2: float
    adj_r2: float
    f: float
    f_df: tuple[int, int]
    f_p_value: float
    covariance: str | None = None
    """How the standard errors were computed, unless they are the classical ones."""
    absorbed: Mapping[str, int] = field(default_factory=dict)
    """The number of levels of each absorbed factor."""
    n_singletons: int = 0
    within_r2: float = math.nan
    glance: Mapping[str, Any] = field(default_factory=dict)
    """Further numbers for JSON."""
    notes: Sequence[str] = ()
    show_intervals: bool = False

    def __contains__(self, text: str) -> bool:
        return text in str(self)

    def blocks(self) -> Iterator[Element]:
        weights = f", weights = {self.weights}" if self.weights else ""
        weights = (f", subset = {self.subset}" if self.subset else "") + weights
        formula = " ".join(line.strip() for line in self.formula.splitlines())
        yield Preformatted("Call:\n" + visible(f"lm(formula = {formula}{weights})"))
        yield from self._residuals()
        yield self._coefficients()
        if not len(self.terms):
            yield Paragraph("No Coefficients")
        yield Paragraph(*self._statistics())
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        names = (
            "formula weights covariance level n n_dropped df_resid df_model rse r2 adj_r2 f f_df f_p_value"
        )
        names += " subset" * bool(self.subset) + " absorbed n_singletons within_r2" * bool(self.absorbed)
        return {**{name: getattr(self, name) for name in names.split()}, **self.glance}

    def _residuals(self) -> Iterator[Element]:
        caption = "Weighted Residuals:" if self.weights else "Residuals:"
        residuals = [float(residual) for residual in self.residuals]
        if self.df_resid == 0:
            yield Paragraph(caption, f"ALL {self.n} residuals are 0: no residual degrees of freedom!")
        elif self.df_resid <= 5 and len(residuals) == self.n:
            rows = range(1, self.n + 1) if self.residual_rows is None else self.residual_rows
            yield from _labelled(caption, [str(row) for row in rows], residuals, numbers.significant(4))
        elif residuals:
            yield from _labelled(caption, _QUANTILES, residuals, numbers.zapped(4))
            if self.residuals_sampled is not None:
                yield Paragraph(
                    f"The quartiles are from a sample of {counted(self.residuals_sampled, 'row')}."
                )

    def _coefficients(self) -> Table:
        def column(name: str, label: str, write: numbers.Format, shown: bool = True) -> Column:
            values = [
                None if gone else v for v, gone in zip(getattr(self, name).tolist(), aliased, strict=True)
            ]
            shown = shown and len(self.terms) > 0
            return Column(name, values, write, label=label, stars=name == "p_value", shown=shown)

        caption, aliased = "Coefficients:", self.aliased.tolist()
        if undefined := sum(aliased):
            caption += f" ({undefined} not defined because of singularities)"
        estimates = numbers.estimates(self.estimate, self.std_error)
        limits = numbers.estimates(self.conf_low, self.conf_high) if self.show_intervals else estimates
        tail = 50 * (1 - self.level)
        columns = [
            Column("term", self.terms, label="", shown=len(self.terms) > 0),
            column("estimate", "Estimate", estimates),
            column("std_error", "Std. Error", estimates),
            column("statistic", "t value", numbers.statistics()),
            column("p_value", "Pr(>|t|)", numbers.p_values()),
            column("conf_low", f"{tail:.8g} %", limits, self.show_intervals),
            column("conf_high", f"{100 - tail:.8g} %", limits, self.show_intervals),
        ]
        if self.std_estimate is not None:
            columns.insert(3, column("std_estimate", "Standardised", numbers.decimals(4)))
        return Table(columns, name="coefficients", caption=caption)

    def _statistics(self) -> Iterator[str]:
        if self.absorbed:
            factors = (f"{name} ({counted(levels, 'level')})" for name, levels in self.absorbed.items())
            yield f"Absorbed: {', '.join(factors)}"
        if self.covariance:
            yield f"Standard errors: {self.covariance}"
        rse = numbers.number(float(f"{self.rse:.4g}"))
        yield f"Residual standard error: {rse} on {self.df_resid} degrees of freedom"
        if self.n_dropped:
            plural = "" if self.n_dropped == 1 else "s"
            yield f"  ({self.n_dropped} observation{plural} deleted due to missingness)"
        if self.n_singletons:
            yield f"  ({counted(self.n_singletons, 'singleton')} deleted)"
        if self.df_model or self.absorbed:
            r2, adj_r2, f = (f"{x:5.4g}".replace("nan", "NaN") for x in (self.r2, self.adj_r2, self.f))
            yield f"Multiple R-squared:  {r2},\tAdjusted R-squared:  {adj_r2}".expandtabs()
        if self.df_model:
            if self.absorbed:
                yield f"Within R-squared:  {self.within_r2:5.4g}".replace("nan", "NaN")
            df, p_value = f"{self.f_df[0]} and {self.f_df[1]}", numbers.p_value(self.f_p_value)
            yield f"F-statistic: {f.replace('inf', 'Inf')} on {df} DF,  p-value: {p_value}"


def _as_written(text: str, values: Sequence[float]) -> list[str]:
    return [text] * len(values)


def _labelled(
    caption: str, labels: Sequence[str], values: list[float], write: numbers.Format
) -> Iterator[Table]:
    """Values under their labels, all at one width, over as many lines as they need."""
    texts = write(values)
    width = max(map(len, [*labels, *texts]))
    columns = [
        Column(label, [value], partial(_as_written, text), label=label.rjust(width))
        for label, value, text in zip(labels, values, texts, strict=True)
    ]
    step = _LINE // (width + 1)
    for start in range(0, len(columns), step):
        yield Table(columns[start : start + step], caption="" if start else caption)
