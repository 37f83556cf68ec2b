"""`cv`: the error of a model, or of a whole search, on rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betahat.arrays import Floats, read_only
from betahat.errors import BetahatError, counted
from betahat.folds import Folds, fold_name, make_folds, pooled
from betahat.linalg.reduced_rows import ReducedRows
from betahat.model import Fit
from betahat.model.penalized_fit import PenalizedFit
from betahat.parallel import numerics
from betahat.selection.cv_result import CrossValidation, Curve, caveats
from betahat.selection.holdout import Holdout
from betahat.selection.loo import leave_one_out
from betahat.selection.selection import Selection
from betahat.selection.training import Searched, Trained


@numerics()
def cv(fit_or_selection: Fit | Selection, folds: int | str = 10, seed: int | None = None) -> CrossValidation:
    """Estimate the error on new rows, by predicting each fold from the others, as R's `boot::cv.glm` does.

    The folds follow the fit's standard errors: clusters are held out whole, and with Newey-West errors each
    fold is a run of consecutive rows.

    Parameters
    ----------
    fit_or_selection : Fit, Steps or Subsets
        A fit, or the result of `step` or `subsets`, whose whole search is then repeated without each fold.
    folds : int or str
        A number of folds, `"loo"` to leave out one row or cluster at a time, or the column that holds each
        row's fold.
    seed : int, optional
        Of the shuffle. Without it one is drawn, and reported as `.seed`.

    Returns
    -------
    CrossValidation
        The pooled `.mse`, its `.se` and `.r2`, and a `.table` of the folds.

    Raises
    ------
    DataError
        If no row can be predicted from the other folds, or a fold column no longer fits the model's rows.
    LimitError
        If the folds' cross-products would take over a gigabyte.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> round(bh.cv(fit, "loo").rmse), round(bh.cv(fit, 5, seed=1).r2, 2)
    (395, 0.76)
    """
    if isinstance(fit_or_selection, Selection):
        scope = fit_or_selection.scope
        model = scope.full._model
        return _of_search(fit_or_selection, make_folds(model, folds, seed, scope.candidates.scan(model.scan)))
    if isinstance(fit_or_selection, PenalizedFit):
        raise BetahatError(
            "A penalised fit validates itself: see its cv_mse and table. Give it folds, and a list of values."
        )
    if not isinstance(fit_or_selection, Fit):
        raise BetahatError(
            f"cv takes a fit or the result of step or subsets, not {type(fit_or_selection).__name__}. "
            'Write cv(lm("y ~ x", data)).'
        )
    fit, model = fit_or_selection, fit_or_selection._model
    reduced, read = ReducedRows.of(model.solution, True), list[Holdout]()

    def moments(made: Folds) -> tuple[Floats, int]:
        read.append(Holdout.of(made, model.solution, reduced))
        return read[-1].moments.total, read[-1].moments.total_n

    made = make_folds(model, folds, seed, moments=moments)
    if made.single_rows:
        return leave_one_out(fit, made)
    holdout = read[-1] if read else Holdout.of(made, model.solution, reduced)
    return _result(fit, holdout, holdout.fits())


def _of_search(selection: Selection, folds: Folds) -> CrossValidation:
    scope = selection.scope
    holdout = Holdout.of(folds, scope.solution, scope.reduced)
    searches = holdout.searches(selection)
    trained = Trained.of([each.residual[None] for each in searches], [each.inestimable for each in searches])
    result = _result(scope.full, holdout, trained)
    chosen = np.array([search.terms for search in searches])
    curve, predicted = _curve(holdout, searches)
    assert isinstance(result._by_fold, dict)
    caveat = (
        f"The errors by size cover the {counted(predicted, 'row')} that the models of every size can predict."
    )
    return replace(
        result,
        fit=selection.fit,
        selection=selection,
        _by_fold={**result._by_fold, "size": chosen.sum(axis=1), "terms": tuple(map(scope.written, chosen))},
        frequency=dict(zip(scope.candidates.design.terms.labels, chosen.mean(axis=0).tolist(), strict=True)),
        by_size=curve,
        notes=result.notes if predicted == result.n else (*result.notes, caveat),
    )


def _result(fit: Fit, holdout: Holdout, trained: Trained) -> CrossValidation:
    folds, names = holdout.folds, holdout.moments.labels
    errors, counts, lost = holdout.errors(holdout.with_means(trained))
    notes = (*caveats(fit), *lost.notes(fit._model, folds.scan), *folds.notes)
    means, spreads = pooled(errors, counts)
    labels = np.array(names) if isinstance(names[0], int | float) else tuple(map(fold_name, names))
    return CrossValidation(
        fit=fit,
        scheme=f"{folds.scheme} ({len(names):,} folds)",
        folds=len(names),
        seed=folds.seed,
        n=int(counts.sum()),
        mse=means.item(0),
        se=spreads.item(0),
        null_mse=means.item(1),
        notes=notes,
        _by_fold={"fold": labels, "n": counts, "mse": errors[:, 0] / counts},
    )


def _curve(holdout: Holdout, searches: Sequence[Searched]) -> tuple[Curve, int]:
    """Over the sizes that the search reached in every fold. Also the number of rows predicted."""
    sizes = sorted(set.intersection(*(set(search.sizes) for search in searches)))
    residuals, fitted, unit = [], np.zeros(len(sizes)), holdout.reduced.unit
    for search in searches:
        places = [search.sizes.index(size) for size in sizes]
        residuals.append(search.sized_residuals[places])
        fitted += search.rss[places]
    errors, counts, _ = holdout.errors(Trained.of(residuals, [each.sized_inestimable for each in searches]))
    train_mse = fitted / (holdout.moments.total_n * (len(searches) - 1)) * unit * unit
    return Curve(*map(read_only, (np.array(sizes), train_mse, *pooled(errors, counts)))), int(counts.sum())
