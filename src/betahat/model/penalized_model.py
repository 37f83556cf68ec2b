"""What lies behind a `PenalizedFit`: a path of models, their validation, and the one that is in use."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import POLARS, Output
from betahat.design import Design
from betahat.errors import BetahatError, option
from betahat.linalg import Preconditioner
from betahat.linalg.coefficients import Coefficients, in_data_units
from betahat.model.estimate import Observed
from betahat.model.specification import Specification

NO_INFERENCE = (
    "A penalised fit has no standard errors, p-values or intervals: its coefficients are biased on purpose, "
    "by an amount that the data cannot tell."
)
_TITLES = {
    "lasso": "Lasso",
    "ridge": "Ridge regression",
    "pcr": "Principal components regression",
    "pls": "Partial least squares",
}


class Method(NamedTuple):
    name: str
    """That of the public function."""
    l1_ratio: float = 0.0
    keep: tuple[str, ...] = ()

    @property
    def parameter(self) -> str:
        """What is tuned."""
        return "components" if self.name in ("pcr", "pls") else "penalty"

    @property
    def title(self) -> str:
        mixed = self.name == "lasso" and self.l1_ratio < 1
        return f"Elastic net (l1_ratio {self.l1_ratio:g})" if mixed else _TITLES[self.name]

    def checked(self, given: Any) -> Floats:
        """One value of the parameter or several, with the simplest model first."""
        whole = self.parameter == "components"
        try:
            values = np.array(given if np.ndim(given) else [given])
        except ValueError:
            values = np.array([])
        usable = values.ndim == 1 and len(values) and values.dtype.kind in "iuf"
        if not (
            usable and np.isfinite(values).all() and values.min() >= 0 and not (whole and any(values % 1))
        ):
            kind = "a whole number" if whole else "a number"
            raise BetahatError(
                f"{option(self.parameter)} must be {kind} from 0 up, or a list of those, not {given!r}."
            )
        return np.unique(values.astype(np.float64))[:: 1 if whole else -1]


class ModelPath(NamedTuple):
    """Models that were fitted to all the rows, the simplest first."""

    values: Floats
    """Penalties, or numbers of components."""
    residuals: Floats
    """models × size: the combinations of the working columns."""
    rss: Floats
    r2: Floats
    variance: Floats
    """The share of the standardised columns' variance that the components hold. NaN for a penalty."""

    def only(self, at: int) -> "ModelPath":
        return ModelPath(*(each[at : at + 1] for each in self))


class Validation(NamedTuple):
    scheme: str
    seed: int | None
    mse: Floats
    se: Floats
    """For each model of the path, and last for least squares: NaN if the rows are too few for that."""
    best: int
    within_se: int
    """The simplest model whose error is within a standard error of the best one's."""


@dataclass(frozen=True, eq=False)
class PenalizedModel:
    specification: Specification
    design: Design
    observed: Observed
    remarks: tuple[str, ...]
    method: Method
    n: int
    working: Preconditioner
    deviations: Floats
    """The standard deviation of each model column."""
    path: ModelPath
    validation: Validation | None
    chosen: ModelPath
    """The one model that is in use, which may lie between those of the path."""
    solve: Callable[[Floats], ModelPath] | None = None
    """Fits other values. A model file has only the path."""
    output: Output = POLARS
    files: Sequence[str | int] = ()
    """Those of the data, which a model file must not replace."""

    @cached_property
    def solution(self) -> Coefficients:
        return Coefficients(self.n, self.design.layout.p, self.working, self.chosen.residuals[0])

    def coefficients(self, path: ModelPath) -> Floats:
        """models × columns, in the data's units."""
        return in_data_units(path.residuals, self.working, self.design.layout.p)

    def nonzero(self, path: ModelPath) -> Indices:
        """The columns that each model uses, without the intercept."""
        slopes = path.residuals[:, int(self.design.terms.intercept) : self.design.layout.p]
        return np.asarray(np.count_nonzero(slopes, axis=1))

    def place(self, value: float) -> int | None:
        """On the path."""
        return next(iter(np.flatnonzero(self.path.values == value).tolist()), None)

    def errors(self, at: int | None) -> tuple[float, float]:
        """A model's cross-validated MSE and its standard error, by its place."""
        if self.validation is None or at is None:
            return math.nan, math.nan
        return self.validation.mse.item(at), self.validation.se.item(at)

    def stored(self) -> dict[str, Any]:
        return {
            "method": self.method._asdict(),
            "n": self.n,
            "shift": self.working.shift,
            "scale": self.working.scale,
            "deviations": self.deviations,
            "path": self.path._asdict(),
            "validation": self.validation and self.validation._asdict(),
            "chosen": self.chosen._asdict(),
        }

    @staticmethod
    def restored(
        specification: Specification,
        design: Design,
        observed: Observed,
        remarks: tuple[str, ...],
        stored: dict[str, Any],
    ) -> "PenalizedModel":
        def arrays(parts: dict[str, Any]) -> dict[str, Any]:
            return {k: np.array(v, np.float64) if isinstance(v, list) else v for k, v in parts.items()}

        own, method = arrays(stored), stored["method"]
        return PenalizedModel(
            specification,
            design,
            observed,
            remarks,
            Method(method["name"], method["l1_ratio"], tuple(method["keep"])),
            own["n"],
            Preconditioner(own["shift"], own["scale"]),
            own["deviations"],
            ModelPath(**arrays(own["path"])),
            own["validation"] and Validation(**arrays(own["validation"])),
            ModelPath(**arrays(own["chosen"])),
        )
