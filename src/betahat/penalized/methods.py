"""Each method's models of a stack of standardised problems, and the values that it tries by default."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.errors import BetahatError, counted, option
from betahat.folds.training_sets import TrainingSets
from betahat.linalg import spectral
from betahat.linalg.elastic_net import elastic_net
from betahat.linalg.standardized import ALL, Columns, Problems, Spectrum
from betahat.model.penalized_model import Method, ModelPath

_PENALTIES = 100
_LEAST_L1 = 1e-3  # glmnet's stand-in for ridge regression, which no penalty shrinks to nothing
_COMPONENTS = {"pcr": spectral.principal_components, "pls": spectral.partial_least_squares}


class FittedStack(NamedTuple):
    """A stack's models."""

    columns: Columns
    """The others have coefficients of 0."""
    coef: Floats
    """problems × values × those columns, standardised."""
    variance: Floats
    """problems × values: the components' share of it."""

    def of(self, some: slice) -> "FittedStack":
        return FittedStack(self.columns, self.coef[some], self.variance[some])


def fit_stack(
    method: Method, problems: Problems, values: Floats, spectrum: Spectrum | None = None
) -> FittedStack:
    """Penalties are in the response's working units. `spectrum` is that of the only problem, if known."""
    penalties = values / problems.spreads[:, None]
    variance, sparse = np.full(penalties.shape, np.nan), np.count_nonzero(values) if method.l1_ratio else 0
    if sparse:
        some = penalties[:, :sparse]
        columns, found = elastic_net(problems, some * method.l1_ratio, some * (1 - method.l1_ratio))
        if sparse == len(values):
            return FittedStack(columns, found, variance)
    coef = np.zeros((*penalties.shape, problems.targets.shape[1]))
    if sparse:
        coef[:, :sparse, columns] = found
    for at in range(len(problems)):
        own = spectrum or problems[at].spectrum()
        if method.parameter == "penalty":
            along = spectral.ridge(own, penalties[at, sparse:])
        else:
            along, held = _COMPONENTS[method.name](own, values.astype(np.intp))
            variance[at] = held / own.variances.sum()
        np.matmul(along, own.directions, out=coef[at, sparse:])
    return FittedStack(ALL, coef, variance)


@dataclass(frozen=True)
class WholeProblem:
    """All the rows' problem. Called with some values, it fits them."""

    method: Method
    problems: Problems
    rows: TrainingSets
    unit: float
    """What the response was multiplied by."""
    spectrum: Spectrum | None

    @staticmethod
    def of(method: Method, problems: Problems, sets: TrainingSets, unit: float) -> "WholeProblem":
        spectrum = None if method.l1_ratio else problems[0].spectrum()
        return WholeProblem(method, problems, sets.together(), unit, spectrum)

    def usual_values(self) -> Floats:
        """Every number of components, or glmnet's penalties: down from the least that keeps no column."""
        if self.spectrum and self.method.parameter == "components":
            return np.arange(len(self.spectrum.variances) + 1.0)
        problems, roles = self.problems, self.problems.roles
        top = np.abs(problems.targets).max() * problems.spreads[0] / max(self.method.l1_ratio, _LEAST_L1)
        least = 1e-2 if self.rows.n[0] < len(roles.penalized) + len(roles.kept) else 1e-4
        values: Floats = top / self.unit * least ** np.linspace(0, 1, _PENALTIES if top else 1)
        return values

    def in_working_units(self, values: Floats) -> Floats:
        return values * self.unit if self.method.parameter == "penalty" else values

    def __call__(self, values: Floats) -> ModelPath:
        if self.method.parameter == "components" and values[-1] > (most := int(self.usual_values()[-1])):
            raise BetahatError(
                f"The columns have only {counted(most, 'component')} in these rows, so "
                f"{option('components')} cannot be {values[-1]:.0f}."
            )
        return self._path(
            values, fit_stack(self.method, self.problems, self.in_working_units(values), self.spectrum)
        )

    def beside(self, others: Problems, values: Floats) -> tuple[ModelPath, FittedStack]:
        """Also the models of some other problems. The lasso takes as many steps for a stack as for one."""
        working = self.in_working_units(values)
        if not (self.method.l1_ratio and (stack := self.problems.joined(others))):
            return self(values), fit_stack(self.method, others, working)
        fitted = fit_stack(self.method, stack, working)
        return self._path(values, fitted.of(slice(1))), fitted.of(slice(1, None))

    def _path(self, values: Floats, fitted: FittedStack) -> ModelPath:
        problems, rows, (columns, coef, variance) = self.problems, self.rows, fitted
        residuals = problems.residuals(coef, columns)
        rss = rows.errors(slice(1), residuals)[0]
        r2 = 1 - rss / (rows.weights[0] * problems.spreads[0] ** 2)
        if not len(problems.roles.kept):
            r2[~coef[0].any(axis=1)] = 0.0
        return ModelPath(values, residuals[0], rss / self.unit / self.unit, r2, variance[0])
