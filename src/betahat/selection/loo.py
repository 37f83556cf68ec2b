"""Leave-one-out without refitting: a row's error when left out is its residual over 1 - leverage."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.data import Frame
from betahat.design import Chunk
from betahat.folds import Folds, fold_moments
from betahat.linalg.reduced_rows import ReducedRows
from betahat.model import Fit, Residuals
from betahat.model.fitted_model import FittedModel
from betahat.selection.cv_result import CrossValidation, caveats
from betahat.selection.holdout import Holdout
from betahat.selection.training import about_mean
from betahat.selection.unpredictable import Unpredictable


def leave_one_out(fit: Fit, folds: Folds) -> CrossValidation:
    model, solution = fit._model, fit._model.solution
    reduced = ReducedRows.of(solution, True)
    constant = weighted = reduced.vectors[reduced.constant]
    if not solution.spans_constant:  # only the rows know the sum of its residuals
        weighted = fold_moments(replace(folds, assign=_one_fold), solution).total @ constant
    directions = [about_mean(reduced, weighted) * reduced.unit, constant / np.linalg.norm(constant)]
    mean_only = solution.axes() @ np.transpose(directions)
    singles = [np.equal(counts, 1) for counts in model.observed.counts]

    def totals(refitted: Mapping[int, float]) -> tuple[Floats, Unpredictable, list[int]]:
        sums, lost, doubtful = np.zeros(3), Unpredictable(), []
        for part, more, rows in model.each(partial(_sums, mean_only, fit.mse, singles, refitted)):
            sums += part
            lost.add(more)
            doubtful += rows
        return sums, lost, doubtful

    sums, lost, doubtful = totals({})
    if refitted := _refitted(model, folds, reduced, doubtful) if doubtful else {}:
        sums, lost, _ = totals(refitted)
    notes = (*caveats(fit), *lost.notes(model, model.scan), *folds.notes)
    n = fit.n - lost.count
    mse, spread, null_mse = (sums / n).tolist()
    variance = max(spread - (mse - fit.mse) * (mse - fit.mse), 0.0)
    se = math.sqrt(variance / (n - 1)) if n > 1 else math.nan
    table = partial(_table, fit, refitted)
    return CrossValidation(fit, folds.scheme, fit.n, None, n, mse, se, null_mse, notes, table)


def _errors(rows: Residuals, refitted: Mapping[int, float]) -> Floats:
    """Squared, and NaN for a row that nothing else can predict."""
    left = 1 - rows.leverage()
    errors = np.square(rows.weighted_residuals() / left)
    if len(alone := (left == 0).nonzero()[0]):
        errors[alone] = [refitted.get(row, np.nan) for row in rows.chunk.rows[alone].tolist()]
    return errors


def _sums(
    mean_only: Floats, centre: float, singles: Sequence[Mask], refitted: Mapping[int, float], rows: Residuals
) -> tuple[Floats, Unpredictable, list[int]]:
    """Also the rows of leverage 1, other than those that are alone at some level."""
    errors, lost, doubtful, chunk = _errors(rows, refitted), Unpredictable(), [], rows.chunk
    weights = 1.0 if rows.weights is None else rows.weights
    squares, leverage = np.square(rows.projection.block.times(mean_only)) * weights
    null = squares / np.square(1 - leverage)
    if (alone := np.isnan(errors)).any():
        lost, errors, null = Unpredictable.of(chunk, alone.nonzero()[0], None), errors[~alone], null[~alone]
        for single, codes in zip(singles, chunk.frame.codes, strict=True):
            alone &= ~single[codes[chunk.within]]
        doubtful = chunk.rows[alone].tolist()
    return np.array([errors.sum(), np.square(errors - centre).sum(), null.sum()]), lost, doubtful


def _refitted(model: FittedModel, folds: Folds, reduced: ReducedRows, rows: list[int]) -> dict[int, float]:
    """A far outlier's leverage rounds to 1, though the other rows can predict it. Each gets a fold."""
    holdout = Holdout.of(replace(folds, assign=partial(_own_folds, np.array(rows))), model.solution, reduced)
    holdout = replace(holdout, moments=holdout.moments.only(rows))
    errors, counts, _ = holdout.errors(holdout.fits())
    return {row: errors[at, 0] for at, row in enumerate(rows) if counts[at]}


def _one_fold(chunk: Chunk) -> Indices:
    return np.zeros(chunk.block.rows, np.intp)


def _own_folds(rows: Indices, chunk: Chunk) -> Indices:
    return np.where(np.isin(chunk.rows, rows), chunk.rows, -1)


def _numbered(refitted: Mapping[int, float], rows: Residuals) -> tuple[Indices, Floats]:
    return rows.chunk.rows, _errors(rows, refitted)


def _table(fit: Fit, refitted: Mapping[int, float]) -> Frame:
    rows, errors = map(np.concatenate, zip(*fit._model.each(partial(_numbered, refitted)), strict=True))
    return fit._model.output.table({"fold": rows + 1, "n": 1 - np.isnan(errors), "mse": errors}, rows)
