"""`lasso` and `ridge`."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from betahat.arrays import Floats
from betahat.errors import BetahatError, option
from betahat.io.opening import Data, open_source
from betahat.model.kept_terms import term_names
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.penalized_model import Method
from betahat.model.specification import Specification
from betahat.penalized.tuning import FOLDS, tune


def lasso(
    formula: str,
    data: Data,
    *,
    penalty: float | Sequence[float] | Floats | None = None,
    l1_ratio: float = 1,
    folds: int | str = FOLDS,
    seed: int | None = None,
    keep: str | Iterable[str] | None = None,
    weights: str | None = None,
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
    client: Any = None,
) -> PenalizedFit:
    """Fit the lasso or the elastic net, and choose its penalty by cross-validation, as R's `cv.glmnet` does.

    It minimises RSS/(2n) + λ(α‖b‖₁ + (1 − α)‖b‖²/(2s)) exactly, on columns scaled to unit variance, where s
    is the response's standard deviation.

    Parameters
    ----------
    formula : str
        The response, `~`, and the terms. There may be more columns than rows.
    data : path, table or mapping
        As for `lm`.
    penalty : number or list of numbers, optional
        One λ, which is not cross-validated, or those to choose among. By default glmnet's 100.
    l1_ratio : float
        α, from 0 for ridge regression to 1 for the lasso.
    folds : int or str
        A number of folds, `"loo"`, or the column that holds each row's fold, as for `cv`.
    seed : int, optional
        Of the shuffle. Without it one is drawn, and reported as `.seed`.
    keep : str or list of str, optional
        Terms that are fitted by least squares, without shrinking, as the intercept is.
    weights, subset, reference, contrasts, client : optional
        As for `lm`.

    Returns
    -------
    PenalizedFit
        Its `.coef`, `.predict` and `.save` are those of the model with the least cross-validated error.

    Raises
    ------
    DataError
        If the response is constant.
    LimitError
        If the folds' cross-products would take over a gigabyte.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lasso("body_mass_g ~ .", "example:penguins", penalty=300)
    >>> [name for name, value in fit.coef.items() if value]
    ['(Intercept)', 'speciesGentoo', 'flipper_length_mm']
    """
    if isinstance(l1_ratio, bool) or not isinstance(l1_ratio, Real) or not 0 <= float(l1_ratio) <= 1:
        raise BetahatError(f"{option('l1_ratio')} must be a number from 0 to 1, not {l1_ratio!r}.")
    method = Method("lasso", float(l1_ratio), tuple(term_names(keep)))
    specification = Specification(formula, weights, reference, subset=subset, contrasts=contrasts)
    return tune(method, specification, open_source(data, client), penalty, folds, seed)


def ridge(
    formula: str,
    data: Data,
    *,
    penalty: float | Sequence[float] | Floats | None = None,
    folds: int | str = FOLDS,
    seed: int | None = None,
    keep: str | Iterable[str] | None = None,
    weights: str | None = None,
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
    client: Any = None,
) -> PenalizedFit:
    """Fit ridge regression, and choose its penalty by cross-validation, as R's `cv.glmnet(alpha = 0)` does.

    It minimises RSS/(2n) + λ‖b‖²/(2s), on columns scaled to unit variance, where s is the response's standard
    deviation.

    Parameters
    ----------
    formula : str
        The response, `~`, and the terms. There may be more columns than rows.
    data : path, table or mapping
        As for `lm`.
    penalty : number or list of numbers, optional
        One λ, which is not cross-validated, or those to choose among. By default glmnet's 100.
    folds : int or str
        A number of folds, `"loo"`, or the column that holds each row's fold, as for `cv`.
    seed : int, optional
        Of the shuffle. Without it one is drawn, and reported as `.seed`.
    keep : str or list of str, optional
        Terms that are fitted by least squares, without shrinking, as the intercept is.
    weights, subset, reference, contrasts, client : optional
        As for `lm`.

    Returns
    -------
    PenalizedFit
        Its `.coef`, `.predict` and `.save` are those of the model with the least cross-validated error.

    Raises
    ------
    DataError
        If the response is constant.
    LimitError
        If the folds' cross-products would take over a gigabyte.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.ridge("body_mass_g ~ flipper_length_mm", "example:penguins", penalty=[1000, 100, 10], seed=1)
    >>> [round(slope, 1) for slope in fit.path["flipper_length_mm"]]
    [22.1, 44.2, 49.1]
    """
    method = Method("ridge", keep=tuple(term_names(keep)))
    specification = Specification(formula, weights, reference, subset=subset, contrasts=contrasts)
    return tune(method, specification, open_source(data, client), penalty, folds, seed)
