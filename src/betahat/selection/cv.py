"""`cv`: the error of a model, or of a whole search, on rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats, read_only
from betahat.errors import BetahatError, DataError, check_count, counted
from betahat.linalg import Solution
from betahat.linalg.space import Space
from betahat.model import Fit
from betahat.model.arguments import chosen_seed
from betahat.parallel import single_threaded_blas
from betahat.selection import folds as dealing
from betahat.selection.folds import Folding, fold_name
from betahat.selection.holdout import Holdout
from betahat.selection.loo import leave_one_out
from betahat.selection.selection import Selection
from betahat.selection.training import Searched, Trained, train_fit, train_selection
from betahat.selection.validated import CrossValidation, Curve, caveats


def cv(fit_or_selection: Fit | Selection, folds: int | str = 10, seed: int | None = None) -> CrossValidation:
    """Estimate the error on new rows, by predicting each fold from the others.

    Args:
        fit_or_selection: A fit, or the result of `step` or `subsets`, whose whole search is then repeated
            without each fold.
        folds: A number of shuffled folds, `"loo"` to leave out one row at a time, or the column that holds
            each row's fold.
        seed: Of the shuffle. Without it one is drawn, and reported as `.seed`.
    """
    if not isinstance(fit_or_selection, Fit | Selection):
        raise BetahatError(
            f"cv takes a fit or the result of step or subsets, not {type(fit_or_selection).__name__}. "
            'Write cv(lm("y ~ x", data)).'
        )
    selection = fit_or_selection if isinstance(fit_or_selection, Selection) else None
    fit = fit_or_selection.full if isinstance(fit_or_selection, Selection) else fit_or_selection
    scan = fit._model.scan if selection is None else selection.problem.candidates.scan(fit._model.scan)
    seed = chosen_seed(seed)
    if fit.n < 2:
        raise DataError("Cross-validation needs at least 2 rows.")
    with single_threaded_blas(), np.errstate(all="ignore"):
        if not isinstance(folds, str):
            _check_count(folds, fit.n)
            folding = dealing.by_count(fit, scan, int(folds), seed)
            return replace(_validate(fit, selection, folding, f"Folds shuffled with seed {seed}"), seed=seed)
        if folds != "loo":
            folding = dealing.by_column(fit, scan, folds)
            return _validate(fit, selection, folding, f"A fold for each value of {folds}", folds)
        if selection is None:
            return leave_one_out(fit)
        return _validate(fit, selection, dealing.by_count(fit, scan, fit.n, None), "Leave-one-out")


def _check_count(folds: Any, n: int) -> None:
    if hasattr(folds, "__len__"):
        raise BetahatError(
            "folds is a count, 'loo' or a column's name. Add these folds to the data as a column."
        )
    check_count("folds", folds, 2)
    if folds > n:
        raise BetahatError(f"{counted(n, 'row')} cannot make {folds:,} folds. Use fewer folds, or 'loo'.")


def _validate(
    fit: Fit, selection: Selection | None, folding: Folding, scheme: str, column: str = ""
) -> CrossValidation:
    holdout = _holdout(
        fit, folding, fit._model.solution if selection is None else selection.problem.solution, column
    )
    if selection is None:
        space = Space.of(fit._model.solution, True)
        outcomes = holdout.each_fold(partial(train_fit, space, fit._model.solution.p), space, True)
        return _result(fit, holdout, [outcome.model for outcome in outcomes], space, scheme)
    space = selection.problem.space
    searches = holdout.each_fold(
        partial(train_selection, selection), space, fit._model.design.terms.intercept
    )
    result = _result(fit, holdout, [search.model for search in searches], space, scheme)
    chosen = np.array([search.terms for search in searches])
    terms = tuple(" + ".join(selection.problem.labels(terms)) for terms in chosen)
    curve, predicted = _curve(holdout, searches, space)
    assert isinstance(result.by_fold, dict)
    caveat = (
        f"The errors by size cover the {counted(predicted, 'row')} that the models of every size can predict."
    )
    return replace(
        result,
        fit=selection.fit,
        selection=selection,
        by_fold={**result.by_fold, "size": chosen.sum(axis=1), "terms": terms},
        frequency=dict(zip(fit._model.design.terms.labels, chosen.mean(axis=0).tolist(), strict=True)),
        by_size=curve,
        notes=result.notes if predicted == result.n else (*result.notes, caveat),
    )


def _holdout(fit: Fit, folding: Folding, solution: Solution, column: str) -> Holdout:
    holdout = Holdout.of(folding, solution)
    if len(holdout.moments) < 2:
        raise DataError(
            f"Column {column!r} has one value in the rows used, and there must be two folds or more."
        )
    return holdout


def _result(
    fit: Fit, holdout: Holdout, trained: Sequence[Trained], space: Space, scheme: str
) -> CrossValidation:
    errors, counts, lost = holdout.errors(trained)
    notes = (*caveats(fit), *lost.notes(fit, holdout.folding.scan))
    errors = errors * space.unit * space.unit
    means, spreads = _pooled(errors, counts)
    names = list(holdout.moments)
    labels = np.array(names) if isinstance(names[0], int | float) else tuple(map(fold_name, names))
    return CrossValidation(
        fit=fit,
        scheme=f"{scheme} ({len(names):,} folds)",
        folds=len(names),
        seed=None,
        n=int(counts.sum()),
        mse=float(means[0]),
        se=float(spreads[0]),
        null_mse=float(means[1]),
        notes=notes,
        by_fold={"fold": labels, "n": counts, "mse": errors[:, 0] / counts},
    )


def _curve(holdout: Holdout, searches: Sequence[Searched], space: Space) -> tuple[Curve, int]:
    """Over the sizes that the search reached in every fold. Also the number of rows predicted."""
    sizes = sorted(set.intersection(*(set(search.sizes) for search in searches)))
    trained, fitted = [], np.zeros(len(sizes))
    for search in searches:
        places = [search.sizes.index(size) for size in sizes]
        trained.append(Trained(search.sized.residuals[places], search.sized.blind))
        fitted += search.rss[places]
    errors, counts, _ = holdout.errors(trained)
    columns = fitted / (holdout.n * (len(trained) - 1)), *_pooled(errors, counts)
    scaled = (read_only(column * space.unit * space.unit) for column in columns)
    return Curve(read_only(np.array(sizes)), *scaled), int(counts.sum())


def _pooled(errors: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """From each fold's summed errors (folds × models), their mean over rows and its standard error."""
    errors, counts = errors[counts > 0], counts[counts > 0]
    mean = errors.sum(axis=0) / counts.sum()
    variance = counts @ np.square(errors / counts[:, None] - mean) / counts.sum()
    return mean, np.sqrt(variance / (len(counts) - 1))
