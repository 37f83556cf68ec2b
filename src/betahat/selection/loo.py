"""Leave-one-out without refitting: a row's error when left out is its residual over 1 - leverage."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.data import Frame
from betahat.design import Chunk
from betahat.linalg.space import Space
from betahat.model import Fit, Residuals
from betahat.selection.folds import Dealt, Folding, by_count
from betahat.selection.holdout import Holdout
from betahat.selection.training import about_mean, train_fit
from betahat.selection.unpredictable import Unpredictable
from betahat.selection.validated import CrossValidation, caveats


def leave_one_out(fit: Fit) -> CrossValidation:
    space = Space.of(fit._model.solution, True)
    constant = space.vectors[space.constant]
    moments = np.eye(len(constant))
    if not fit._model.solution.spans_constant:  # only the rows know the sum of its residuals
        moments = Holdout.of(by_count(fit, fit._model.scan, 1, None), fit._model.solution).total
    directions = [about_mean(space, moments) * space.unit, constant / np.linalg.norm(constant)]
    mean_only = fit._model.solution.axes() @ np.transpose(directions)
    singles = [np.equal(counts, 1) for counts in fit._model.observed.counts]

    def totals(refitted: Mapping[int, float]) -> tuple[Floats, Unpredictable, list[int]]:
        sums, lost, doubtful = np.zeros(3), Unpredictable(), []
        for part, more, rows in fit._model.each(partial(_sums, mean_only, fit.mse, singles, refitted)):
            sums += part
            lost.add(more)
            doubtful += rows
        return sums, lost, doubtful

    sums, lost, doubtful = totals({})
    if refitted := _refitted(fit, space, doubtful) if doubtful else {}:
        sums, lost, _ = totals(refitted)
    notes = (*caveats(fit), *lost.notes(fit, fit._model.scan))
    n = fit.n - lost.count
    mse, spread, null_mse = (sums / n).tolist()
    variance = max(spread - (mse - fit.mse) * (mse - fit.mse), 0.0)
    se = math.sqrt(variance / (n - 1)) if n > 1 else math.nan
    table = partial(_table, fit, refitted)
    return CrossValidation(fit, "Leave-one-out", fit.n, None, n, mse, se, null_mse, notes, table)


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


def _refitted(fit: Fit, space: Space, rows: list[int]) -> dict[int, float]:
    """A far outlier's leverage rounds to 1, though the other rows can predict it. Each gets a fold."""
    holdout = Holdout.of(Folding(fit._model.scan, partial(_own_folds, np.array(rows))), fit._model.solution)
    holdout = replace(holdout, moments={row: holdout.moments[row] for row in rows})
    outcomes = holdout.each_fold(partial(train_fit, space, fit._model.solution.p), space, True)
    errors, counts, _ = holdout.errors([outcome.model for outcome in outcomes])
    return {row: errors[at, 0] * space.unit * space.unit for at, row in enumerate(rows) if counts[at]}


def _own_folds(rows: Indices, chunk: Chunk) -> Dealt:
    return [*rows.tolist(), -1], np.where(np.isin(chunk.rows, rows), rows.searchsorted(chunk.rows), len(rows))


def _numbered(refitted: Mapping[int, float], rows: Residuals) -> tuple[Indices, Floats]:
    return rows.chunk.rows, _errors(rows, refitted)


def _table(fit: Fit, refitted: Mapping[int, float]) -> Frame:
    rows, errors = map(np.concatenate, zip(*fit._model.each(partial(_numbered, refitted)), strict=True))
    return fit._model.output.table({"fold": rows + 1, "n": 1 - np.isnan(errors), "mse": errors}, rows)
