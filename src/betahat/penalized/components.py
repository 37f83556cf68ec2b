"""`pcr` and `pls`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from betahat.io.opening import Data, open_source
from betahat.model.kept_terms import term_names
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.penalized_model import Method
from betahat.model.specification import Specification
from betahat.penalized.tuning import FOLDS, tune


def pcr(
    formula: str,
    data: Data,
    *,
    components: int | Sequence[int] | None = None,
    folds: int | str = FOLDS,
    seed: int | None = None,
    keep: str | Iterable[str] | None = None,
    weights: str | None = None,
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
    client: Any = None,
) -> PenalizedFit:
    """Regress on the first principal components of the scaled columns, as R's `pls::pcr(scale = TRUE)` does.

    Parameters
    ----------
    formula : str
        The response, `~`, and the terms. There may be more columns than rows.
    data : path, table or mapping
        As for `lm`.
    components : int or list of int, optional
        One number, which is not cross-validated, or those to choose among. By default all, from 0.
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
    >>> fit = bh.pcr("body_mass_g ~ .", "example:penguins", components=2)
    >>> round(fit.r2, 2)
    0.73
    """
    method = Method("pcr", keep=tuple(term_names(keep)))
    specification = Specification(formula, weights, reference, subset=subset, contrasts=contrasts)
    return tune(method, specification, open_source(data, client), components, folds, seed)


def pls(
    formula: str,
    data: Data,
    *,
    components: int | Sequence[int] | None = None,
    folds: int | str = FOLDS,
    seed: int | None = None,
    keep: str | Iterable[str] | None = None,
    weights: str | None = None,
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
    client: Any = None,
) -> PenalizedFit:
    """Fit partial least squares to the scaled columns, as R's `pls::plsr(scale = TRUE)` does.

    Parameters
    ----------
    formula : str
        The response, `~`, and the terms. There may be more columns than rows.
    data : path, table or mapping
        As for `lm`.
    components : int or list of int, optional
        One number, which is not cross-validated, or those to choose among. By default all, from 0.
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
    >>> fit = bh.pls("body_mass_g ~ .", "example:penguins", components=2)
    >>> round(fit.r2, 2)
    0.86
    """
    method = Method("pls", keep=tuple(term_names(keep)))
    specification = Specification(formula, weights, reference, subset=subset, contrasts=contrasts)
    return tune(method, specification, open_source(data, client), components, folds, seed)
