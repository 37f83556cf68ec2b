"""A pass that sums the squared errors of a fit, or of chosen coefficients, over any rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import norm

from betahat.arrays import Array, Floats
from betahat.data import Source
from betahat.design import Chunk, DroppedRows, Scan
from betahat.design.dropped_rows import no_rows
from betahat.design.evaluate import FALLBACKS
from betahat.design.model_terms import cached_terms
from betahat.errors import DataError, counted, suggest
from betahat.formula import Node
from betahat.linalg import Solution
from betahat.model import Fit
from betahat.model.notes import on_dropped_rows


class Score(NamedTuple):
    n: int
    rss: float
    mse: float
    r2: float

    @staticmethod
    def of(fit: Fit) -> "Score":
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


@dataclass(frozen=True)
class Scorer:
    fit: Fit
    scan: Scan
    coef: Floats | None
    """None stands for the fit's own."""
    remarks: tuple[str, ...] = ()

    @staticmethod
    def of_new(fit: Fit, source: Source, coef: Floats | None, response: Node | None = None) -> "Scorer":
        """Other data need not have the fit's response, weights or clusters."""
        model_terms, remarks = fit._model.design.model_terms, []
        wanted = (response or model_terms.terms.response).columns()
        absent = [name for name in wanted if not has_columns(source, [name])]
        weights = (
            model_terms.weights
            if model_terms.weights and has_columns(source, model_terms.weights.columns())
            else None
        )
        if absent:
            hint = suggest(absent[0], source.names)
            hint = f" {hint}" if hint.startswith("Did") else ""
            remarks.append(f"The data has no column {absent[0]!r}, so there are no residuals.{hint}")
        elif model_terms.weights and not weights:
            remarks.append(
                f"The data lacks the weights {model_terms.weights.text}, so its sums are unweighted."
            )
        design = replace(fit._model.design, model_terms=cached_terms(model_terms.terms, weights, ()))
        return Scorer(fit, Scan.of_new(design, source, predicting=bool(absent)), coef, tuple(remarks))

    @property
    def predicting(self) -> bool:
        return self.scan.coder.predicting

    @property
    def lacks_weights(self) -> bool:
        return bool(self.fit._model.design.model_terms.weights and not self.scan.design.model_terms.weights)

    def score(self) -> tuple[Score, tuple[str, ...]]:
        """R² is about the rows' own mean or, like the fit's, about 0 if that goes through the origin."""
        solution = self.fit._model.solution
        work = partial(_sums, solution, self.coef)
        sums, seen = self.scan.rows.first_pass(
            lambda: self.scan.reduce(work, _SquaredErrors.merge, solution.exact)
        )
        if sums is None:
            raise no_rows(seen.dropped_rows or DroppedRows())
        cause = "a combination of values that the fit's data never had, and would need an aliased coefficient"
        if not sums.n:
            raise DataError(f"The fit can predict none of these rows. Each has {cause}.")
        notes = [*self.remarks, *self.scan.rows.notes, *on_dropped_rows(seen.dropped_rows or DroppedRows())]
        if sums.inestimable:
            notes.append(f"Left out {counted(sums.inestimable, 'row')}: each has {cause}.")
        if self.predicting:
            return Score(sums.n, math.nan, math.nan, math.nan), tuple(dict.fromkeys(notes))
        total = sums.spread
        if not (self.fit._model.design.layout.spans_constant or solution.spans_constant):
            total = math.hypot(total, sums.mean * math.sqrt(sums.weight))
            notes.append("The line goes through the origin, so R-squared compares it with predicting 0.")
        rss, ratio = sums.residual * sums.residual, sums.residual / (total or math.nan)
        return Score(sums.n, rss, rss / sums.n, 1 - ratio * ratio), tuple(dict.fromkeys(notes))

    def per_row(self) -> list[Any]:
        """For each row used: its number, fitted value, residual and response."""
        solution = self.fit._model.solution
        chunks = self.scan.map(partial(_per_row, solution, self.coef), solution.exact)
        return [np.concatenate(pieces) for pieces in zip(*chunks, strict=True)]


def _errors(solution: Solution, coef: Floats | None, chunk: Chunk) -> tuple[Floats, Array | slice]:
    """The residuals, and which rows can be predicted."""
    if coef is not None:
        combination = np.zeros((solution.size, 1))
        combination[: solution.p, 0], combination[-1] = -coef, 1.0
        return chunk.block.times(combination)[0], slice(None)
    projection = solution.project(chunk.block)
    return projection.residuals(), ~projection.inestimable() if solution.rank < solution.p else slice(None)


def _sums(solution: Solution, coef: Floats | None, chunk: Chunk) -> _SquaredErrors:
    residuals, usable = _errors(solution, coef, chunk)
    residuals, response = residuals[usable], (chunk.response - chunk.offset)[usable]
    if not (n := len(residuals)):
        return _SquaredErrors(0, chunk.block.rows)
    weights = np.ones(n) if chunk.block.weights is None else chunk.block.weights[usable]
    weight, root = float(weights.sum()), np.sqrt(weights)
    mean = float(response[0] + (response - response[0]) @ weights / weight)
    spread, residual = (float(norm(v * root, check_finite=False)) for v in (response - mean, residuals))
    return _SquaredErrors(n, chunk.block.rows - n, weight, mean, spread, residual)


def _per_row(solution: Solution, coef: Floats | None, chunk: Chunk) -> list[Array]:
    residuals, usable = _errors(solution, coef, chunk)
    fitted = chunk.response - residuals + (chunk.offset if chunk.frame.predicting else 0.0)
    return [column[usable] for column in (chunk.rows + 1, fitted, residuals, chunk.response)]
