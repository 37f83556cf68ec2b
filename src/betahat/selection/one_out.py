"""Leave-one-out without refitting: a row's error when left out is its residual over 1 - leverage."""

import math
from functools import partial

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Frame
from betahat.model import Fit, Rowwise
from betahat.model.notes import on_gaps
from betahat.selection.holdout import whitener
from betahat.selection.space import Space
from betahat.selection.training import about_mean
from betahat.selection.unpredictable import Unpredictable
from betahat.selection.validated import CrossValidation


def leave_one_out(fit: Fit) -> CrossValidation:
    space, axes = Space.of(fit.solution, True), whitener(fit.solution)
    constant = space.vectors[space.constant]
    mean_only = [about_mean(space, np.eye(len(constant))) * space.unit, constant / np.linalg.norm(constant)]
    sums, lost = np.zeros(3), Unpredictable()
    for part, more in fit.each(partial(_sums, axes @ np.transpose(mean_only), fit.mse)):
        sums += part
        lost.add(more)
    notes = (*on_gaps(fit.observed.gaps), *lost.notes(fit, fit.scan))
    n = fit.n - lost.count
    mse, spread, null_mse = (sums / n).tolist()
    variance = max(spread - (mse - fit.mse) * (mse - fit.mse), 0.0)
    se = math.sqrt(variance / (n - 1)) if n > 1 else math.nan
    return CrossValidation(
        fit, "Leave-one-out", fit.n, None, n, mse, se, null_mse, notes, partial(_table, fit)
    )


def _errors(rows: Rowwise) -> Floats:
    """Squared, and NaN for a row that nothing else can predict."""
    left = 1 - rows.leverage()
    left[left == 0] = np.nan
    return np.square(rows.weighted_residuals() / left)


def _sums(mean_only: Floats, centre: float, rows: Rowwise) -> tuple[Floats, Unpredictable]:
    errors, lost = _errors(rows), Unpredictable()
    squares, leverage = np.square(rows.projection.block.times(mean_only)) * (
        1.0 if rows.weights is None else rows.weights
    )
    null = squares / np.square(1 - leverage)
    if (alone := np.isnan(errors)).any():
        lost = Unpredictable.of(rows.chunk, alone.nonzero()[0], None)
        errors, null = errors[~alone], null[~alone]
    return np.array([errors.sum(), np.square(errors - centre).sum(), null.sum()]), lost


def _numbered(rows: Rowwise) -> tuple[Indices, Floats]:
    return rows.chunk.rows, _errors(rows)


def _table(fit: Fit) -> Frame:
    rows, errors = map(np.concatenate, zip(*fit.each(_numbered), strict=True))
    return fit.output.table({"fold": rows + 1, "n": np.isfinite(errors).astype(np.intp), "mse": errors}, rows)
