"""A lasso, ridge or component regression, as its user sees it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.arrays import Floats
from betahat.data import Frame
from betahat.design.layout import distinct
from betahat.errors import BetahatError
from betahat.io.opening import Data
from betahat.keywords import naming_keywords
from betahat.model import penalized_summary
from betahat.model.hints import unknown_attribute
from betahat.model.named_vector import NamedVector
from betahat.model.penalized_model import NO_INFERENCE, PenalizedModel
from betahat.model.predict import predict
from betahat.parallel import numerics
from betahat.tables import Element, Result

_INFERENCE = {"se", "vcov", "t_values", "p_values", "confint", "f", "f_p_value"}


class _NoInference(BetahatError, AttributeError):
    pass


@dataclass(frozen=True, eq=False)
class PenalizedFit(Result):
    """What `lasso`, `ridge`, `pcr` and `pls` return: a path of models, with one of them in use.

    That is the one of least cross-validated error, until `at` picks another.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lasso("body_mass_g ~ .", "example:penguins", seed=1)
    >>> fit.n, fit.penalty < fit.penalty_1se, round(fit.r2, 2)
    (333, True, 0.88)
    """

    _model: PenalizedModel
    """Not for users. The rest of betahat works on this."""

    @property
    def formula(self) -> str:
        """The formula, as it was typed."""
        return self._model.specification.formula

    @property
    def method(self) -> str:
        """The method, in words."""
        return self._model.method.title

    @cached_property
    def coef(self) -> NamedVector:
        """The coefficients in the data's units, as a mapping from R's names. A column left out has 0."""
        model = self._model
        return NamedVector(model.design.layout.names, model.coefficients(model.chosen)[0], "estimate")

    @property
    def penalty(self) -> float | None:
        """That of `coef`, which is glmnet's `lambda.min` unless you chose it. None for `pcr` and `pls`."""
        return self._value("penalty", False)

    @property
    def penalty_1se(self) -> float | None:
        """The largest whose error is within a standard error of the least. None without cross-validation."""
        return self._value("penalty", True)

    @property
    def components(self) -> int | None:
        """For `pcr` and `pls`, the number behind `coef`. Otherwise None."""
        return None if (value := self._value("components", False)) is None else int(value)

    @property
    def components_1se(self) -> int | None:
        """The fewest whose error is within a standard error of the least. None without cross-validation."""
        return None if (value := self._value("components", True)) is None else int(value)

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._model.n

    @property
    def nonzero(self) -> int:
        """How many coefficients are not 0, besides the intercept. glmnet's `df`."""
        return int(self._model.nonzero(self._model.chosen)[0])

    @property
    def rss(self) -> float:
        """The residual sum of squares on the rows used, weighted if the fit is."""
        return self._model.chosen.rss.item()

    @property
    def mse(self) -> float:
        """RSS / n."""
        return self.rss / self.n

    @property
    def r2(self) -> float:
        """1 - RSS / TSS on the rows used. glmnet's `dev.ratio`."""
        return self._model.chosen.r2.item()

    @property
    def cv_mse(self) -> float:
        """The cross-validated MSE, with weights scaled to average 1. NaN if this model was not validated."""
        return self._errors[0]

    @property
    def cv_se(self) -> float:
        """Its standard error, from the spread among the folds."""
        return self._errors[1]

    @property
    def least_squares_cv_mse(self) -> float:
        """That of least squares on the same folds. NaN without folds, or with too few rows."""
        return self._model.errors(-1)[0]

    @property
    def seed(self) -> int | None:
        """That of the folds' shuffle, if there was one."""
        return self._model.validation.seed if self._model.validation else None

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what happened to the data, and the caveats."""
        return tuple(penalized_summary.notes(self._model))

    @property
    def table(self) -> Frame:
        """A row per model, the simplest first: `penalty, nonzero, r2, cv_mse, cv_se`.

        `pcr` and `pls` have `components` in place of `penalty`, and add `x_variance`, the share of the
        standardised columns' variance that those hold.
        """
        return self._model.output.table(penalized_summary.path_columns(self._model, self._model.path))

    @property
    def path(self) -> Frame:
        """The coefficients of those models: `penalty` or `components`, then a column for each."""
        model, names = self._model, self._model.design.layout.names
        first = distinct([*names, model.method.parameter])[-1]
        values = penalized_summary.path_columns(model, model.path)[model.method.parameter]
        columns = np.ascontiguousarray(model.coefficients(model.path).T)
        return model.output.table({first: values, **dict(zip(names, columns, strict=True))})

    @numerics()
    def at(self, value: float) -> "PenalizedFit":
        """The same result at another penalty or number of components, as glmnet's `coef(s=, exact=TRUE)`.

        Parameters
        ----------
        value : number
            It need not be on the path: it is solved exactly, and no rows are read.

        Returns
        -------
        PenalizedFit

        Raises
        ------
        BetahatError
            If the result came from a model file, and the value is not in its `table`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lasso("body_mass_g ~ .", "example:penguins", seed=1)
        >>> fit.at(fit.penalty_1se).r2 < fit.r2, fit.at(300).nonzero
        (True, 2)
        """
        model = self._model
        values = model.method.checked(value)
        if np.ndim(value):
            raise BetahatError(f"at() takes one number, not {value!r}.")
        if (place := model.place(values.item())) is not None:
            return PenalizedFit(replace(model, chosen=model.path.only(place)))
        if values == model.chosen.values:
            return self
        if model.solve is None:
            raise BetahatError(
                f"This model was stored with only the values in its table, and {value!r} is not one of them. "
                "Choose one of those, or fit the model again."
            )
        return PenalizedFit(replace(model, chosen=model.solve(values)))

    @naming_keywords
    def predict(self, new: Data, interval: None = None) -> Floats:
        """Predict new rows, as glmnet's `predict` does.

        Parameters
        ----------
        new : path, table or mapping
            Anything that `lm` takes as data. It needs only the formula's predictors.
        interval : None
            A penalised fit has none, and asking for one is refused with the reason.

        Returns
        -------
        ndarray
            One prediction per row, NaN where a predictor is missing.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.ridge("body_mass_g ~ flipper_length_mm + sex", "example:penguins", penalty=50)
        >>> fit.predict({"flipper_length_mm": [200], "sex": ["male"]}).round()
        array([4336.])
        """
        predictions: Floats = predict(self._model, new, interval, 0.95, None)
        return predictions

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `load`: JSON that holds the design and the path, but no rows.

        Parameters
        ----------
        path : path
            The file is written whole or not at all.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lasso("body_mass_g ~ .", "example:penguins", penalty=20)
        >>> fit.save("lasso.json")
        >>> bh.load("lasso.json").coef == fit.coef
        True
        """
        from betahat.model import storage

        storage.write(self._model, path)

    def blocks(self) -> Iterable[Element]:
        return penalized_summary.blocks(self._model)

    def facts(self) -> Mapping[str, Any]:
        tuned = self._model.method.parameter
        names = ("formula", "method", "n", tuned, f"{tuned}_1se", "nonzero", "rss", "r2", "cv_mse", "cv_se")
        return {name: getattr(self, name) for name in (*names, "least_squares_cv_mse", "seed")}

    if not TYPE_CHECKING:  # which would then accept any attribute

        def __getattr__(self, name):
            if name in _INFERENCE:
                raise _NoInference(NO_INFERENCE)
            raise unknown_attribute(name, [known for known in dir(type(self)) if not known.startswith("_")])

    @property
    def _errors(self) -> tuple[float, float]:
        return self._model.errors(self._model.place(self._model.chosen.values.item()))

    def _value(self, parameter: str, within_se: bool) -> float | None:
        model = self._model
        if model.method.parameter != parameter:
            return None
        if not within_se:
            return model.chosen.values.item()
        return model.path.values.item(model.validation.within_se) if model.validation else None
