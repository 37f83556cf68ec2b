"""Estimators for scikit-learn's pipelines and searches. They need scikit-learn, the extra `sklearn`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from betahat import formula as formulas
from betahat.arrays import Floats, Indices
from betahat.design.layout import distinct
from betahat.errors import BetahatError, DataError
from betahat.formula.absorbed import split_absorbed
from betahat.model import Fit, lm
from betahat.model.notes import on_dropped_rows
from betahat.model.penalized_fit import PenalizedFit
from betahat.penalized.shrinkage import lasso, ridge
from betahat.penalized.tuning import FOLDS

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.model_selection import check_cv
    from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ImportError("betahat.sklearn needs scikit-learn: pip install scikit-learn.") from error

__all__ = ["LassoRegressor", "LinearRegressor", "RidgeRegressor"]


class _Invalid(BetahatError, ValueError):
    """scikit-learn's tools expect bad input to raise a ValueError."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except BetahatError as error:
        raise _Invalid(str(error)) from None


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    formula: str | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : matrix or frame
            A matrix's columns are called `x0`, `x1`, ... A frame's text and categories are factors.
        y : vector
            The response.
        sample_weight : vector, optional
            Precision weights. A row of weight 0 is left out.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a value that the model uses is missing, or `lm` would refuse the data.
        """
        if y is None:
            raise _Invalid(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        self._coded = self.formula is not None or _has_labels(X)
        X = self._checked(X, reset=True)
        columns, y = self._columns(X), _vector(y, "y")
        check_consistent_length(X, y)
        response, weights, folds = distinct([*columns, "y", "sample_weight", "fold"])[-3:]
        extra: dict[str, Any] = {} if sample_weight is None else {weights: _weights(sample_weight, y)}
        options: dict[str, Any] = {"weights": weights} if extra else {}
        if (assigned := self._fold_column(X, y)) is not None:
            extra[folds], options["folds"] = assigned, folds
        with _as_value_errors():
            try:
                text = _formula(response, self.formula or ".", list(extra))
                found = self._fitted(text, {**columns, **extra, response: y}, **options)
                if (dropped := found._model.observed.dropped_rows).dropped:
                    raise DataError(f"{next(on_dropped_rows(dropped))} Impute or remove such rows first.")
            except BetahatError:
                if not self._coded:
                    assert_all_finite(X, input_name="X")  # in the words that its users know
                raise
        self.fit_ = found
        coef, intercept = np.nan_to_num(np.asarray(found.coef)), found._model.design.terms.intercept
        self.coef_, self.intercept_ = coef[int(intercept) :], coef.item(0) if intercept else 0.0
        return self

    def predict(self, X: Any) -> Floats:
        """Predict new rows.

        Parameters
        ----------
        X : matrix or frame
            With the columns that `fit` had.

        Returns
        -------
        ndarray
        """
        check_is_fitted(self, "fit_")
        X = self._checked(X, reset=False)
        if not self._coded:
            assert_all_finite(X, input_name="X")
            return np.asarray(X @ self.coef_ + self.intercept_)
        with _as_value_errors():
            return np.asarray(self.fit_.predict(self._columns(X)))

    def _checked(self, X: Any, reset: bool) -> Any:
        if self._coded and _is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        # The fit's own pass finds what is not finite.
        options = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
        return validate_data(self, X, reset=reset, ensure_min_samples=1 + reset, **options)

    def _columns(self, X: Any) -> dict[str, Any]:
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)])
        columns = X.T if isinstance(X, np.ndarray) else (X[name] for name in X.columns)
        return dict(zip(names, columns, strict=True))

    def _fold_column(self, X: Any, y: Floats) -> Indices | None:
        return None

    def _fitted(self, formula: str, data: dict[str, Any], **options: Any) -> Fit | PenalizedFit:
        """It must hold no rows."""
        raise NotImplementedError


class LinearRegressor(_Regressor):
    """Least squares, as `lm` fits it.

    Parameters
    ----------
    formula : str, optional
        A right-hand side, as in `"log(area) + region"`. By default every column, and an intercept.
    vcov : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC"}
        The covariance of `fit_`.

    Attributes
    ----------
    fit_ : Fit
        For its summary, tests and intervals. Like a model file, it holds no rows.
    coef_, intercept_ : ndarray, float
        In the order of `fit_.coef`. An aliased column has 0.

    Examples
    --------
    >>> import betahat as bh
    >>> from betahat.sklearn import LinearRegressor
    >>> birds = bh.read("example:penguins").to_polars().drop_nulls()
    >>> model = LinearRegressor("flipper_length_mm + sex").fit(birds, birds["body_mass_g"])
    >>> model.coef_.round(1), round(model.fit_.se["sexmale"], 1)
    (array([ 47. , 347.9]), 40.3)
    """

    def __init__(self, formula: str | None = None, *, vcov: str = "classical") -> None:
        self.formula, self.vcov = formula, vcov

    def _fitted(self, formula: str, data: dict[str, Any], **options: Any) -> Fit:
        return Fit(lm(formula, data, vcov=self.vcov, **options)._model.without_rows())


class _Penalized(_Regressor):
    penalty: Any
    folds: Any
    seed: int | None
    keep: Any
    cv: Any

    @property
    def penalty_(self) -> float | None:
        """The penalty that was given, or chosen."""
        assert isinstance(self.fit_, PenalizedFit)
        return self.fit_.penalty

    def _fold_column(self, X: Any, y: Floats) -> Indices | None:
        if self.cv is None:
            return None
        if self.folds != FOLDS:
            raise _Invalid("Give either folds or cv, not both.")
        folds, splits = np.full(len(y), -1), list(check_cv(self.cv).split(X, y))
        for fold, (_, test) in enumerate(splits):
            folds[test] = fold
        sizes = np.bincount(folds + 1, minlength=len(splits) + 1)
        if sizes[0] or any(
            len(y) - len(a) != len(b) or len(b) != n for (a, b), n in zip(splits, sizes[1:], strict=True)
        ):
            raise _Invalid(
                "cv must hold out each row once, and train on all the others. For any other scheme, search "
                "over penalty with GridSearchCV."
            )
        return folds

    def _tuned(self, method: Any, formula: str, data: dict[str, Any], **options: Any) -> PenalizedFit:
        if self.penalty is None or np.ndim(self.penalty):
            weights = data[options["weights"]] if "weights" in options else None
            n = len(next(iter(data.values()))) if weights is None else np.count_nonzero(weights)
            folds = min(self.folds, max(n, 2)) if isinstance(self.folds, Integral) else self.folds
            options = options if "folds" in options else {**options, "folds": folds, "seed": self.seed}
        found = method(formula, data, penalty=self.penalty, keep=self.keep, **options)
        return PenalizedFit(replace(found._model, solve=None))


class LassoRegressor(_Penalized):
    """The lasso or the elastic net, as `lasso` fits it: on scaled columns, with glmnet's penalty.

    Parameters
    ----------
    formula : str, optional
        A right-hand side, as in `"log(area) + region"`. By default every column, and an intercept.
    penalty, l1_ratio, folds, seed, keep : optional
        As for `lasso`, so by default `fit` chooses the penalty by cross-validation. Rows that are fewer than
        `folds` are each a fold.
    cv : splitter or list of splits, optional
        scikit-learn's own folds, in place of `folds` and `seed`.

    Attributes
    ----------
    fit_ : PenalizedFit
        For its table and path. Like a model file, it holds no rows.
    coef_, intercept_ : ndarray, float
        In the data's units, and the order of `fit_.coef`.
    penalty_ : float

    Examples
    --------
    >>> import betahat as bh
    >>> from betahat.sklearn import LassoRegressor
    >>> birds = bh.read("example:penguins").to_polars().drop_nulls()
    >>> model = LassoRegressor(penalty=300).fit(birds.drop("body_mass_g"), birds["body_mass_g"])
    >>> model.fit_.nonzero
    2
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        penalty: Any = None,
        l1_ratio: float = 1,
        folds: int | str = FOLDS,
        seed: int | None = 0,
        keep: Any = None,
        cv: Any = None,
    ) -> None:
        self.formula, self.penalty, self.l1_ratio = formula, penalty, l1_ratio
        self.folds, self.seed, self.keep, self.cv = folds, seed, keep, cv

    def _fitted(self, formula: str, data: dict[str, Any], **options: Any) -> PenalizedFit:
        return self._tuned(lasso, formula, data, l1_ratio=self.l1_ratio, **options)


class RidgeRegressor(_Penalized):
    """Ridge regression, as `ridge` fits it. It has the parameters and attributes of `LassoRegressor`.

    Parameters
    ----------
    formula, penalty, folds, seed, keep, cv : optional
        As for `LassoRegressor`.

    Examples
    --------
    >>> import betahat as bh
    >>> from betahat.sklearn import RidgeRegressor
    >>> birds = bh.read("example:penguins").to_polars().drop_nulls()
    >>> model = RidgeRegressor("species * sex", penalty=[1000, 100, 10]).fit(birds, birds["body_mass_g"])
    >>> model.penalty_
    10.0
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        penalty: Any = None,
        folds: int | str = FOLDS,
        seed: int | None = 0,
        keep: Any = None,
        cv: Any = None,
    ) -> None:
        self.formula, self.penalty = formula, penalty
        self.folds, self.seed, self.keep, self.cv = folds, seed, keep, cv

    def _fitted(self, formula: str, data: dict[str, Any], **options: Any) -> PenalizedFit:
        return self._tuned(ridge, formula, data, **options)


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def _has_labels(X: Any) -> bool:
    """Whether a pandas or polars frame has any column that is not plain numbers."""
    return _is_frame(X) and not all(
        dtype.kind in "iuf" if hasattr(dtype, "kind") else dtype.is_numeric() for dtype in X.dtypes
    )


def _vector(values: Any, name: str) -> Floats:
    checked = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    return np.asarray(column_or_1d(checked, warn=True))


def _weights(given: Any, y: Floats) -> Floats:
    weights = np.asarray(given, np.float64)
    if weights.shape not in ((), y.shape):
        raise _Invalid(f"sample_weight must have the shape {y.shape}, not {weights.shape}.")
    if not weights.any():
        raise _Invalid("sample_weight is zero for every row.")
    return _vector(np.broadcast_to(weights, y.shape), "sample_weight")


def _formula(response: str, right: str, others: list[str]) -> str:
    """A dot stands for the columns of X, and not for these others."""
    if not isinstance(right, str) or "~" in right:
        raise BetahatError(f'formula is a right-hand side alone, as in "log(x) + z", not {right!r}.')
    parsed = formulas.parse(f"{response} ~ {right}")
    if others and formulas.has_dot(parsed):
        terms = split_absorbed(parsed.predictors)[0].place.typed
        right = right.replace(terms, " - ".join([terms, *others]), 1)
    return f"{response} ~ {right}"
