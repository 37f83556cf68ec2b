"""What lies behind a `Fit`: the part of it that the other packages work on."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from betahat.arrays import Floats
from betahat.data import POLARS, Output, Source
from betahat.design import Design, Scan
from betahat.errors import BetahatError
from betahat.linalg import Solution
from betahat.model import residuals
from betahat.model.augment import ResidualSummary, residual_summary
from betahat.model.covariance import Covariance
from betahat.model.estimate import Observed
from betahat.model.extra_columns import MomentsPass, extra_column
from betahat.model.predictor_summary import PredictorSummary, summary_from_rows, summary_without_rows
from betahat.model.retransformation import Retransformation
from betahat.model.specification import Specification
from betahat.model.statistics import Statistics, coefficient_table, fit_statistics
from betahat.parallel import numerics

T = TypeVar("T")

_FEW_COLUMNS = 50  # for which BLAS starts no threads, and `numerics` would cost more than the work


class TrainingData(NamedTuple):
    source: Source
    scan: Scan


@dataclass(frozen=True, eq=False)
class FittedModel:
    specification: Specification
    design: Design
    solution: Solution
    covariance: Covariance
    observed: Observed
    remarks: tuple[str, ...]
    """Notes that do not follow from the numbers, such as how a file was read."""
    data: TrainingData | ResidualSummary
    """The rows, or what a model file keeps in their place."""
    output: Output = POLARS
    saved_predictors: PredictorSummary | None = None
    """What a model file keeps in place of the pass for `scanned_predictors`."""
    saved_smearing: list[float] | None = None

    @property
    def has_rows(self) -> bool:
        """False for a model that was loaded from a file."""
        return isinstance(self.data, TrainingData)

    @property
    def source(self) -> Source:
        return self._training_data().source

    @property
    def scan(self) -> Scan:
        return self._training_data().scan

    def each(self, work: Callable[[residuals.Residuals], T], width: int = 0) -> Iterator[T]:
        """A pass over the rows used: `work` on each chunk, in parallel, with the results in order."""
        return residuals.each(self.scan, self.solution, work, width)

    def extra_column(
        self, name: str, in_order: bool = True, moments: MomentsPass | None = None
    ) -> tuple[Scan, str]:
        """A scan of the rows used that holds this column too, and the table's name for it."""
        return extra_column(self.source, self.scan, self.solution, name, in_order, moments)

    @cached_property
    def estimates(self) -> tuple[Floats, Floats]:
        """The coefficients and their standard errors."""
        with numerics() if self.solution.p > _FEW_COLUMNS else np.errstate(all="ignore"):
            coef, loadings = self.solution.estimates()
            return coef, self.covariance.errors(loadings) if self.solution.rank else coef

    def coefficient_table(self, level: float) -> dict[str, Floats]:
        with np.errstate(all="ignore"):
            return coefficient_table(*self.estimates, self.covariance.df, level)

    @cached_property
    @numerics()
    def classical_statistics(self) -> Statistics:
        """Only F depends on the covariance, and a robust one takes time."""
        solution, centred = self.solution, self.solution.spans_constant
        lengths = solution.residual_norm, solution.explained_norm()
        if self.observed.constant_response and (centred or not lengths[1]):
            lengths = 0.0, 0.0
        found = fit_statistics(
            solution.n,
            solution.rank + solution.absorbed_rank,
            centred,
            lengths[0],
            np.hypot(lengths[1], solution.absorbed_norm),
            self.observed.log_weights,
        )
        if solution.absorbed_rank:  # F tests the slopes, given the effects
            within = self.within_statistics
            found = found._replace(df_model=within.df_model).with_f(within.f, within.df_resid)
        return found.plain()

    @cached_property
    def statistics(self) -> Statistics:
        found, solution, covariance = self.classical_statistics, self.solution, self.covariance
        if not (covariance.robust and math.isfinite(found.f)):
            return found
        with numerics():
            directions = solution.slope_directions()
            effects = directions @ solution.effects()[~solution.aliased]
            return found.with_f(covariance.wald(effects, directions), covariance.df).plain()

    @cached_property
    @numerics()
    def within_statistics(self) -> Statistics:
        """Those of the regression among what absorbed effects leave of the columns."""
        solution = self.solution
        lengths = solution.residual_norm, solution.explained_norm()
        return fit_statistics(solution.n - solution.absorbed_rank, solution.rank, False, *lengths)

    @cached_property
    @numerics()
    def residual_summary(self) -> ResidualSummary:
        if isinstance(self.data, ResidualSummary):
            return self.data
        return residual_summary(self.scan, self.solution)

    @cached_property
    @numerics()
    def known_predictors(self) -> PredictorSummary:
        """The means and levels that need no rows."""
        return summary_without_rows(self.design, self.solution, self.observed)

    @cached_property
    @numerics()
    def scanned_predictors(self) -> PredictorSummary:
        """Those of the other predictors. A version 1 file has none."""
        if self.has_rows:
            return summary_from_rows(self.scan, self.known_predictors)
        return self.saved_predictors or PredictorSummary({}, {})

    @cached_property
    @numerics()
    def smearing(self) -> list[float] | None:
        """What a mean on the response's own scale needs of the residuals, if it can have one."""
        back = Retransformation.of(self.design)
        if back is not None and back.power == 1:
            return [1.0, 0.0]
        if back is None or self.design.model_terms.weights:
            return None
        return back.smearing(self.scan, self.solution) if self.has_rows else self.saved_smearing

    @cached_property
    @numerics()
    def residual_sum(self) -> float:
        """That of the weighted residuals. Only the rows of a fit through the origin know it."""
        return 0.0 if self.solution.spans_constant else sum(self.each(residuals.Residuals.total))

    @numerics()
    def without_rows(self) -> "FittedModel":
        """What a model file would restore, but that a large table's residual quantiles are of a sample."""
        summary = residual_summary(self.scan, self.solution, quickly=True)
        return replace(
            self, data=summary, saved_predictors=self.scanned_predictors, saved_smearing=self.smearing
        )

    def _training_data(self) -> TrainingData:
        if not isinstance(self.data, TrainingData):
            raise BetahatError(
                "This needs the rows that the model was fitted on, and a model file holds none of them. "
                "Fit the model again, or use predict() or evaluate() with the data."
            )
        return self.data
