"""A fitted linear model."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from betahat.arrays import Floats, read_only
from betahat.data import POLARS, Frame, Output, Source
from betahat.design import Design, Scan
from betahat.errors import BetahatError, BetahatWarning
from betahat.io.opening import Data, open_source
from betahat.linalg import Solution
from betahat.model import perrow, rowwise
from betahat.model.covariance import Covariance
from betahat.model.distributions import t_critical, t_p_value
from betahat.model.equation import equation
from betahat.model.estimate import Observed
from betahat.model.named_vector import NamedVector
from betahat.model.notes import notes
from betahat.model.predict import Doubts, Predictor
from betahat.model.statistics import Statistics, statistics
from betahat.model.summary import Summary
from betahat.tables import Element, Result

T = TypeVar("T")


@dataclass(frozen=True)
class Origin:
    """The data behind a fit. A model that was loaded from a file has none."""

    source: Source
    scan: Scan
    reference: Mapping[str, object]
    cluster: str | None
    lags: int | None


@dataclass(frozen=True, eq=False)
class Fit(Result):
    """What `lm` returns. Printing it shows R's `summary(lm())`."""

    formula: str
    design: Design
    solution: Solution
    covariance: Covariance
    observed: Observed
    remarks: tuple[str, ...]
    """Notes that do not follow from the numbers: how a file was read, how the terms were chosen."""
    origin: Origin | perrow.ResidualSummary
    """The data, or what a model file keeps in its place."""
    output: Output = POLARS

    @cached_property
    def coef(self) -> NamedVector:
        """The estimates, by R's coefficient names. NaN where a column is aliased."""
        return NamedVector(self.design.layout.names, self._estimates[0], "estimate")

    @cached_property
    def se(self) -> NamedVector:
        """The standard errors."""
        return NamedVector(self.design.layout.names, self._estimates[1], "std_error")

    @cached_property
    def vcov(self) -> Floats:
        """The covariance of the coefficients, with NaN for aliased ones."""
        with np.errstate(all="ignore"):
            spread = self.covariance.spread(self.solution.estimates()[1]) * self.covariance.scale
            return read_only(spread @ spread.T)

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.solution.n

    @property
    def df_model(self) -> int:
        """The number of estimated coefficients, less one if the columns span a constant."""
        return self._statistics.df_model

    @property
    def df_resid(self) -> int:
        return self.solution.n - self.solution.rank

    @property
    def rss(self) -> float:
        """The residual sum of squares, weighted if the fit is."""
        return self._statistics.rss

    @property
    def tss(self) -> float:
        """The total sum of squares: about the mean, or about 0 for a fit through the origin."""
        return self._statistics.tss

    @property
    def mse(self) -> float:
        """RSS / n."""
        return self._statistics.mse

    @property
    def rse(self) -> float:
        """The residual standard error, the root of RSS / df_resid."""
        return self._statistics.rse

    @property
    def r2(self) -> float:
        return self._statistics.r2

    @property
    def adj_r2(self) -> float:
        return self._statistics.adj_r2

    @property
    def f(self) -> float:
        """The F statistic for all the slopes being zero."""
        return self._statistics.f

    @property
    def f_p_value(self) -> float:
        return self._statistics.f_p_value

    @property
    def loglik(self) -> float:
        return self._statistics.loglik

    @property
    def aic(self) -> float:
        return self._statistics.aic

    @property
    def bic(self) -> float:
        return self._statistics.bic

    @property
    def fitted(self) -> Floats:
        """One value for each row used."""
        return self._per_row[0]

    @property
    def residuals(self) -> Floats:
        """The response less the fitted values, unweighted, for each row used."""
        return self._per_row[1]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what happened to the data."""
        with np.errstate(all="ignore"):
            found = notes(self.design, self.solution, self.covariance, self.observed, self._statistics)
            return (*self.remarks, *found)

    @property
    def table(self) -> Frame:
        return self.tidy()

    def tidy(self, level: float = 0.95) -> Frame:
        """A row per coefficient: its estimate, test and confidence interval."""
        return self.output.table({"term": self.design.layout.names, **self._inference(level)})

    def glance(self) -> Frame:
        """The model's numbers, as one row."""
        return self.output.table(
            {name: np.array([value]) for name, value in self._statistics._asdict().items()}
        )

    def augment(self) -> Frame:
        """For each row used: its number (from 1), its columns, and its residuals and influence."""
        return perrow.augment(self.scan, self.solution, self.output)

    def design_matrix(self) -> Frame:
        """The coded columns of the rows used."""
        return perrow.design_matrix(self.scan, self.n, self.output)

    def equation(self, by: str | None = None, digits: int = 4) -> str:
        """The fitted equation, and with a single factor its form at each level. `by` names a factor."""
        return equation(self.design, self.solution, self._estimates[0], by, digits)

    def predict(self, new: Data, interval: str | None = None, level: float = 0.95) -> Any:
        """One prediction per row of `new`, NaN where a predictor is missing.

        With `interval` "confidence" (for the mean) or "prediction" (for a new row of weight 1), a table of
        `fit, lower, upper, extrapolated`. A row is extrapolated if a column is outside the range fitted.
        """
        source = open_source(new)
        scan = Scan.of_new(self.design, source, predicting=True)
        predictor = Predictor(scan.coder, self.solution, self.covariance, self.observed, interval, level)
        batches = scan.rows.first_pass(lambda: list(scan.rows.map(predictor)))
        for note in predictor.notes(sum((batch.doubts for batch in batches), Doubts())):
            warnings.warn(note, BetahatWarning, stacklevel=2)
        columns = {name: np.concatenate([b.columns[name] for b in batches]) for name in batches[0].columns}
        if interval is None:
            return columns["fit"]
        output = self.output if source.output is POLARS and isinstance(new, Mapping) else source.output
        return output.table(columns, np.arange(len(columns["fit"])) if output is source.output else None)

    def summary(self, level: float | None = None) -> Summary:
        """R's `summary(lm())`, then the notes. With a `level`, it shows confidence intervals too."""
        numbers, residuals, weights = self._statistics, self.residual_summary, self.design.model_terms.weights
        inference: dict[str, Any] = self._inference(0.95 if level is None else level)
        shown: dict[str, Any] = {
            k: v for k, v in numbers._asdict().items() if k in Summary.__dataclass_fields__
        }
        return Summary(
            formula=self.formula,
            weights=weights.text if weights else None,
            terms=self.design.layout.names,
            level=level or 0.95,
            show_intervals=level is not None,
            aliased=~self.solution.kept[: self.solution.p],
            residuals=residuals.values,
            residual_rows=residuals.rows,
            residuals_sampled=residuals.sampled,
            n_dropped=self.observed.gaps.dropped,
            f_df=(numbers.df_model, self.covariance.df),
            covariance=self.covariance.description,
            glance=numbers._asdict(),
            notes=self.notes,
            **inference,
            **shown,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `load`: JSON that holds the design and the moments, but no rows."""
        from betahat.model import storage

        parts = self.formula, self.design, self.solution, self.covariance, self.observed, self.remarks
        storage.write(storage.Model(*parts, self.residual_summary), path)

    def blocks(self) -> Iterable[Element]:
        return self.summary().blocks()

    def facts(self) -> Mapping[str, Any]:
        return self.summary().facts()

    @property
    def data(self) -> Origin:
        if not isinstance(self.origin, Origin):
            raise BetahatError(
                "This needs the rows that the model was fitted on, and a model file holds none of them. "
                "Fit the model again, or use predict() or evaluate() with the data."
            )
        return self.origin

    @property
    def scan(self) -> Scan:
        return self.data.scan

    def each(self, work: Callable[[rowwise.Rowwise], T], width: int = 0) -> Iterator[T]:
        """A pass over the rows used: `work` on each chunk, in parallel, with the results in order."""
        return rowwise.each(self.scan, self.solution, work, width)

    @cached_property
    def residual_summary(self) -> perrow.ResidualSummary:
        if isinstance(self.origin, perrow.ResidualSummary):
            return self.origin
        return perrow.residual_summary(self.scan, self.solution)

    @cached_property
    def _estimates(self) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            coef, loadings = self.solution.estimates()
            errors = self.covariance.errors(loadings)
        return coef, errors if self.solution.rank else coef

    @cached_property
    def _statistics(self) -> Statistics:
        return statistics(self.solution, self.covariance, self.observed)

    @cached_property
    def _per_row(self) -> list[Floats]:
        return [read_only(a) for a in perrow.gather(self.scan, self.solution, perrow.fitted_and_residuals)]

    def _inference(self, level: float) -> dict[str, Floats]:
        estimate, error = self._estimates
        with np.errstate(all="ignore"):
            statistic, margin = estimate / error, t_critical(self.covariance.df, level) * error
        return {
            "estimate": estimate.copy(),
            "std_error": error.copy(),
            "statistic": statistic,
            "p_value": t_p_value(statistic, self.covariance.df),
            "conf_low": estimate - margin,
            "conf_high": estimate + margin,
        }
