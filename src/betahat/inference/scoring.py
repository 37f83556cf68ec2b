"""A pass that sums the squared errors of a fit, or of chosen coefficients, over any rows."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy.linalg import norm

from betahat.arrays import Array, Floats
from betahat.data import Source
from betahat.design import Chunk, Design, DroppedRows, Scan
from betahat.design.dropped_rows import no_rows
from betahat.design.evaluate import FALLBACKS
from betahat.design.model_terms import cached_terms
from betahat.errors import DataError, counted, suggest
from betahat.formula import Node
from betahat.linalg import Solution
from betahat.linalg.coefficients import Coefficients
from betahat.linalg.solution import Projection
from betahat.model import Fit
from betahat.model.notes import on_dropped_rows
from betahat.model.penalized_fit import PenalizedFit

T = TypeVar("T")
Solved: TypeAlias = Solution | Coefficients


class Score(NamedTuple):
    n: int
    rss: float
    mse: float
    r2: float

    @staticmethod
    def of(fit: Fit | PenalizedFit) -> "Score":
        return Score(fit.n, fit.rss, fit.mse, fit.r2)


class _SquaredErrors(NamedTuple):
    """Roots of the sums of squares, which cannot overflow."""

    n: int
    inestimable: int
    weight: float = 0.0
    mean: float = 0.0
    spread: float = 0.0
    residual: float = 0.0

    def merge(self, other: "_SquaredErrors") -> "_SquaredErrors":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1.0)
        spread = math.hypot(self.spread, other.spread, gap * math.sqrt(self.weight * share))
        counts = self.n + other.n, self.inestimable + other.inestimable
        return _SquaredErrors(
            *counts, weight, self.mean + share * gap, spread, math.hypot(self.residual, other.residual)
        )


def has_columns(source: Source, names: Iterable[str]) -> bool:
    return all(name in FALLBACKS or source.lookup(name) is not None for name in names)


def on_absent_response(response: Node, source: Source) -> str | None:
    for name in response.columns():
        if not has_columns(source, [name]):
            hint = suggest(name, source.names)
            hint = f" {hint}" if hint.startswith("Did") else ""
            return f"The data has no column {name!r}, so there are no residuals.{hint}"
    return None


@dataclass(frozen=True)
class Scorer:
    scan: Scan
    solution: Solved | None
    """Of the fit that is judged, or of least squares on the same design."""
    coef: Floats | None
    """None stands for the solution's own."""
    remarks: tuple[str, ...] = ()
    predicting: bool = False
    """Whether the rows have no response of their own."""
    lacks_weights: bool = False

    @staticmethod
    def of_new(
        design: Design,
        solution: Solved | None,
        source: Source,
        coef: Floats | None,
        response: Node | None = None,
    ) -> "Scorer":
        """Other data need not have the fit's response, weights, clusters or the columns of its subset."""
        model_terms, remarks = design.model_terms, []
        weights = (
            model_terms.weights
            if model_terms.weights and has_columns(source, model_terms.weights.columns())
            else None
        )
        lacks_weights = bool(model_terms.weights and not weights)
        if absent := on_absent_response(response or model_terms.terms.response, source):
            remarks.append(absent)
        elif model_terms.weights and not weights:
            remarks.append(
                f"The data lacks the weights {model_terms.weights.text}, so its sums are unweighted."
            )
        if model_terms.subset:
            remarks.append(f"The subset {model_terms.subset.text} chose the training rows, and not these.")
        design = replace(design, model_terms=cached_terms(model_terms.terms, weights, ()))
        scan = Scan.of_new(design, source, predicting=bool(absent))
        return Scorer(scan, solution, coef, tuple(remarks), bool(absent), lacks_weights)

    @property
    def _exact(self) -> bool:
        return self.solution is not None and self.solution.exact

    def score(self) -> tuple[Score, tuple[str, ...]]:
        """R² is about the rows' own mean or, like the fit's, about 0 if that goes through the origin."""
        solution = self.solution
        work = partial(_sums, solution, self.coef)
        sums, seen = self.scan.rows.first_pass(
            lambda: self.scan.reduce(work, _SquaredErrors.merge, self._exact)
        )
        if sums is None:
            raise no_rows(seen.dropped_rows or DroppedRows())
        cause = "a combination of values that the fit's data never had, and cannot determine"
        if not sums.n:
            raise DataError(f"The fit can predict none of these rows. Each has {cause}.")
        notes = [*self.remarks, *self.scan.rows.notes, *on_dropped_rows(seen.dropped_rows or DroppedRows())]
        if sums.inestimable:
            notes.append(f"Left out {counted(sums.inestimable, 'row')}: each has {cause}.")
        if self.predicting:
            return Score(sums.n, math.nan, math.nan, math.nan), tuple(dict.fromkeys(notes))
        total = sums.spread
        if not (self.scan.design.layout.spans_constant or (solution and solution.spans_constant)):
            total = math.hypot(total, sums.mean * math.sqrt(sums.weight))
            notes.append("The line goes through the origin, so R-squared compares it with predicting 0.")
        rss, ratio = sums.residual * sums.residual, sums.residual / (total or math.nan)
        return Score(sums.n, rss, rss / sums.n, 1 - ratio * ratio), tuple(dict.fromkeys(notes))

    def per_row(self) -> list[Any]:
        """For each row used: its number, fitted value, residual and response."""
        return [np.concatenate(pieces) for pieces in zip(*self.each(_per_row), strict=True)]

    def each(self, work: Callable[[Chunk, Floats], T]) -> Iterator[T]:
        """A pass: `work` on every chunk and its residuals, which are NaN where it cannot predict."""
        return self.scan.map(partial(_on_residuals, self.solution, self.coef, work), self._exact)


def _errors(solution: Solved | None, coef: Floats | None, chunk: Chunk) -> tuple[Floats, Array | slice]:
    """The residuals, and which rows can be predicted."""
    if coef is not None:
        combination = np.zeros((chunk.block.size, 1))
        combination[: len(coef), 0], combination[-1] = -coef, 1.0
        return chunk.block.times(combination)[0], slice(None)
    assert solution is not None
    projection = solution.project(chunk.block)
    doubt = isinstance(projection, Projection) and projection.may_be_inestimable
    return projection.residuals(), ~projection.inestimable() if doubt else slice(None)


def _sums(solution: Solved | None, coef: Floats | None, chunk: Chunk) -> _SquaredErrors:
    residuals, usable = _errors(solution, coef, chunk)
    residuals, response = residuals[usable], (chunk.response - chunk.offset)[usable]
    if not (n := len(residuals)):
        return _SquaredErrors(0, chunk.block.rows)
    weights = np.ones(n) if chunk.block.weights is None else chunk.block.weights[usable]
    weight, root = float(weights.sum()), np.sqrt(weights)
    mean = float(response[0] + (response - response[0]) @ weights / weight)
    spread, residual = (float(norm(v * root, check_finite=False)) for v in (response - mean, residuals))
    return _SquaredErrors(n, chunk.block.rows - n, weight, mean, spread, residual)


def _on_residuals(
    solution: Solved | None, coef: Floats | None, work: Callable[[Chunk, Floats], T], chunk: Chunk
) -> T:
    residuals, usable = _errors(solution, coef, chunk)
    return work(chunk, residuals if isinstance(usable, slice) else np.where(usable, residuals, np.nan))


def _per_row(chunk: Chunk, residuals: Floats) -> list[Array]:
    usable = ~np.isnan(residuals)
    fitted = chunk.response - residuals + (chunk.offset if chunk.frame.predicting else 0.0)
    return [column[usable] for column in (chunk.rows + 1, fitted, residuals, chunk.response)]
