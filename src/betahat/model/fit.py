"""A fitted linear model, as its user sees it."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.arrays import Floats, read_only
from betahat.data import Frame
from betahat.errors import BetahatError
from betahat.io.opening import Data
from betahat.keywords import naming_keywords
from betahat.linalg.descriptive import column_moments
from betahat.model import augment
from betahat.model.equation import equation
from betahat.model.fitted_model import FittedModel
from betahat.model.fixed_effects import absorbed_effects
from betahat.model.hints import unknown_attribute
from betahat.model.named_vector import NamedVector
from betahat.model.notes import notes
from betahat.model.predict import DEFAULT_LEVEL, predict
from betahat.model.summary import Summary
from betahat.parallel import numerics
from betahat.tables import Element, Result


@dataclass(frozen=True, eq=False)
class Fit(Result):
    """What `lm` and `load` return. Printing it shows R's `summary(lm())`.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
    >>> fit.n, fit.df_resid, round(fit.r2, 3), round(fit.se["sexmale"], 1)
    (333, 330, 0.806, 40.3)
    """

    _model: FittedModel
    """Not for users. The rest of betahat works on this."""

    @property
    def formula(self) -> str:
        """The formula, as it was typed."""
        return self._model.specification.formula

    @cached_property
    def coef(self) -> NamedVector:
        """The estimates, as a mapping from R's coefficient names. NaN where a column is aliased."""
        return NamedVector(self._model.design.layout.names, self._model.estimates[0], "estimate")

    @cached_property
    def se(self) -> NamedVector:
        """The standard errors, as a mapping like `coef`."""
        return NamedVector(self._model.design.layout.names, self._model.estimates[1], "std_error")

    @cached_property
    def t_values(self) -> NamedVector:
        """Each estimate over its standard error, as a mapping like `coef`."""
        return NamedVector(list(self.coef), self._model.coefficient_table(0.95)["statistic"], "statistic")

    @cached_property
    def p_values(self) -> NamedVector:
        """The two-sided p-values of `t_values`, as a mapping like `coef`."""
        return NamedVector(list(self.coef), self._model.coefficient_table(0.95)["p_value"], "p_value")

    @cached_property
    @numerics()
    def vcov(self) -> Floats:
        """The covariance matrix of the coefficients, with NaN for aliased ones. R's `vcov`."""
        covariance = self._model.covariance
        spread = covariance.spread(self._model.solution.estimates()[1]) * covariance.scale
        return read_only(spread @ spread.T)

    @property
    def n(self) -> int:
        """The number of rows used. R's `nobs`."""
        return self._model.solution.n

    @property
    def df_model(self) -> int:
        """The number of estimated coefficients, less one if the columns span a constant."""
        return int(self._model.classical_statistics.df_model)

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom: the rows used, less the parameters estimated."""
        return self._model.solution.df_resid

    @property
    def rss(self) -> float:
        """The residual sum of squares, weighted if the fit is. R's `deviance`."""
        return float(self._model.classical_statistics.rss)

    @property
    def tss(self) -> float:
        """The total sum of squares: about the mean, or about 0 for a fit through the origin."""
        return float(self._model.classical_statistics.tss)

    @property
    def mse(self) -> float:
        """The mean squared error on the rows used, RSS / n."""
        return float(self._model.classical_statistics.mse)

    @property
    def rse(self) -> float:
        """The residual standard error, the root of RSS / df_resid. R's `sigma`."""
        return float(self._model.classical_statistics.rse)

    @property
    def r2(self) -> float:
        """R², the share of the total sum of squares that the model explains: 1 - RSS / TSS."""
        return float(self._model.classical_statistics.r2)

    @property
    def adj_r2(self) -> float:
        """Adjusted R², in which RSS and TSS are each divided by their degrees of freedom."""
        return float(self._model.classical_statistics.adj_r2)

    @property
    def within_r2(self) -> float:
        """The share that the columns explain of what absorbed effects leave. NaN if there are none."""
        return float(self._model.within_statistics.r2) if self._model.design.absorbed else math.nan

    @property
    def f(self) -> float:
        """The F statistic for all the slopes being zero, under the fit's covariance. Any effects stay."""
        return float(self._model.statistics.f)

    @property
    def f_p_value(self) -> float:
        """The p-value of `f`."""
        return float(self._model.statistics.f_p_value)

    @property
    def loglik(self) -> float:
        """The log-likelihood under normal errors. R's `logLik`."""
        return float(self._model.classical_statistics.loglik)

    @property
    def aic(self) -> float:
        """Akaike's information criterion, with the error variance as a parameter. R's `AIC`."""
        return float(self._model.classical_statistics.aic)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with the error variance as a parameter. R's `BIC`."""
        return float(self._model.classical_statistics.bic)

    @property
    def fitted(self) -> Floats:
        """The fitted values, one for each row used."""
        return self._per_row[0]

    @property
    def residuals(self) -> Floats:
        """The response less the fitted values, unweighted, for each row used."""
        return self._per_row[1]

    @cached_property
    @numerics()
    def notes(self) -> tuple[str, ...]:
        """Sentences on what happened to the data."""
        return tuple(notes(self._model))

    @property
    def table(self) -> Frame:
        """The same as `tidy()`."""
        return self.tidy()

    @naming_keywords
    def tidy(self, level: float = 0.95, *, standardize: bool = False) -> Frame:
        """The coefficient table, as broom's `tidy` gives it.

        Parameters
        ----------
        level : float
            That of the confidence intervals.
        standardize : bool
            Whether to add `std_estimate`: the estimate times the column's standard deviation, over the
            response's. SPSS calls it Beta.

        Returns
        -------
        DataFrame
            A row per coefficient: `term, estimate, std_error, statistic, p_value, conf_low, conf_high`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> [round(low) for low in fit.tidy(0.9)["conf_low"]]
        [-5882, 45, 281]
        """
        model = self._model
        columns = model.coefficient_table(level)
        if standardize:
            with numerics():
                deviations = column_moments(model.solution, model.residual_sum).deviations
                columns["std_estimate"] = columns["estimate"] * (deviations[:-1] / deviations[-1])
            columns["std_estimate"][: model.design.terms.intercept] = np.nan
        return model.output.table({"term": model.design.layout.names, **columns})

    @naming_keywords
    def confint(self, level: float = 0.95) -> Frame:
        """The coefficients' confidence intervals, as R's `confint` gives them.

        Parameters
        ----------
        level : float
            The share of such intervals that hold the true value.

        Returns
        -------
        DataFrame
            `term, conf_low, conf_high`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> round(fit.confint()["conf_low"][1], 1)
        44.1
        """
        model = self._model
        columns = model.coefficient_table(level)
        limits = {name: columns[name] for name in ("conf_low", "conf_high")}
        return model.output.table({"term": model.design.layout.names, **limits})

    def update(self, formula: str | None = None, data: Data = None, **options: Any) -> "Fit":
        """A new fit with a changed formula or options, on whichever rows it can use. R's `update`.

        Parameters
        ----------
        formula : str, optional
            In it, `.` stands for this fit's response or terms, as in `"log(.) ~ . - x"`.
        data : path, table or mapping, optional
            By default, this fit's.
        **options : optional
            Keywords of `lm` that replace this fit's. None takes one away.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> smaller = fit.update(". ~ . - sex")
        >>> smaller.formula, smaller.n
        ('body_mass_g ~ flipper_length_mm', 342)
        """
        from betahat.model.fitting import update

        return update(self._model, formula, data, options)

    def glance(self) -> Frame:
        """The model's numbers, as broom's `glance` gives them.

        Returns
        -------
        DataFrame
            One row, with a column for each of the attributes from `n` to `bic`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> round(fit.glance()["rse"][0], 1)
        355.9
        """
        numbers = self._model.statistics._asdict()
        if self._model.design.absorbed:
            numbers["within_r2"] = self.within_r2
        return self._model.output.table({name: np.array([value]) for name, value in numbers.items()})

    @numerics()
    def augment(self) -> Frame:
        """Each row's residuals and influence, as broom's `augment` gives them.

        Returns
        -------
        DataFrame
            For each row used: `row` (its number in the data, from 1), the model's columns, and `fitted,
            residual, leverage, std_residual, student_residual, cooks_d`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> round(fit.augment()["leverage"].sum(), 6)
        3.0
        """
        return augment.augment(self._model.scan, self._model.solution, self._model.output)

    @numerics()
    def design_matrix(self) -> Frame:
        """The coded columns, as R's `model.matrix` gives them.

        Returns
        -------
        DataFrame
            A column for each coefficient, and a row for each row used.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> fit.design_matrix().row(0)
        (1.0, 181.0, 1.0)
        """
        return augment.design_matrix(self._model.scan, self.n, self._model.output)

    @numerics()
    def effects(self, factor: str | None = None) -> NamedVector:
        """The estimated effects of an absorbed factor, as fixest's `fixef` gives them.

        The first factor's effects hold the constant. Any other's first level is 0, on each island of levels
        that it forms with the first.

        Parameters
        ----------
        factor : str, optional
            As it stands after the formula's `|`. It may be left out if there is only one.

        Returns
        -------
        NamedVector
            A mapping from the levels to their effects, like `coef`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm | species", "example:penguins")
        >>> round(fit.effects("species")["Adelie"])
        -4031
        """
        return absorbed_effects(self._model, factor)

    def equation(self, by: str | None = None, digits: int = 4) -> str:
        """The fitted equation, and with a single factor its form at each level.

        Parameters
        ----------
        by : str, optional
            A factor. Only the equations at its levels are then given.
        digits : int
            Significant digits.

        Returns
        -------
        str

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> print(fit.equation(by="sex"))
        sex = female:  body_mass_g = -5410 + 46.98 * flipper_length_mm
        sex = male:  body_mass_g = -5062 + 46.98 * flipper_length_mm
        """
        return equation(self._model.design, self._model.solution, self._model.estimates[0], by, digits)

    @naming_keywords
    def predict(
        self,
        new: Data,
        interval: str | None = None,
        level: float = DEFAULT_LEVEL,
        *,
        weights: str | float | None = None,
        scale: str = "model",
    ) -> Any:
        """Predict new rows, as R's `predict` does.

        Parameters
        ----------
        new : path, table or mapping
            Anything that `lm` takes as data. It needs only the predictors.
        interval : {None, "confidence", "prediction"}
            For the mean of such rows, or for a single new one.
        level : float
            That of the interval.
        weights : float or str, optional
            For a prediction interval, the new rows' precision weights: a number, a column or an
            expression. By default the fit's own weights are evaluated on `new`.
        scale : {"model", "response"}
            For a model of a log or a root, `"response"` gives the mean of the column itself, by Duan's
            smearing, and transforms limits back.

        Returns
        -------
        ndarray or DataFrame
            One prediction per row, NaN where a predictor is missing. With an interval, a table of `fit,
            lower, upper, extrapolated`. A row is extrapolated if a column is outside the range fitted.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> fit.predict({"flipper_length_mm": [200], "sex": ["male"]}).round()
        array([4334.])
        """
        if interval is None and level is not DEFAULT_LEVEL:
            raise BetahatError('level is that of an interval. Add interval="confidence" or "prediction".')
        return predict(self._model, new, interval, level, weights, scale)

    @naming_keywords
    def summary(self, level: float | None = None, *, standardize: bool = False) -> Summary:
        """R's `summary(lm())`, then the notes.

        Parameters
        ----------
        level : float, optional
            If given, the table shows confidence intervals at this level too.
        standardize : bool
            Whether to show each estimate in standard deviations too, as `tidy` gives it.

        Returns
        -------
        Summary
            It prints itself, and renders in every format.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> "97.5 %" in fit.summary(level=0.95)
        True
        """
        model = self._model
        numbers, residuals, weights = (
            model.statistics,
            model.residual_summary,
            model.design.model_terms.weights,
        )
        inference: dict[str, Any] = model.coefficient_table(0.95 if level is None else level)
        if standardize:
            inference["std_estimate"] = self.tidy(standardize=True)["std_estimate"].to_numpy()
        shown = {k: v for k, v in numbers._asdict().items() if k in Summary.__dataclass_fields__}
        return Summary(
            formula=self.formula,
            weights=weights.text if weights else None,
            subset=model.specification.subset,
            terms=model.design.layout.names,
            level=level or 0.95,
            show_intervals=level is not None,
            aliased=model.solution.aliased,
            residuals=residuals.values,
            residual_rows=residuals.rows,
            residuals_sampled=residuals.sampled,
            n_dropped=model.observed.dropped_rows.dropped,
            f_df=(numbers.df_model, model.covariance.df),
            covariance=model.covariance.description,
            absorbed={factor.label: len(factor.index) for factor in model.design.absorbed},
            n_singletons=model.observed.dropped_rows.singletons,
            within_r2=self.within_r2,
            glance=numbers._asdict(),
            notes=self.notes,
            **inference,
            **shown,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `load`: JSON that holds the design and the moments, but no rows.

        Parameters
        ----------
        path : path
            The file is written whole or not at all.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
        >>> fit.save("model.json")
        >>> bh.load("model.json").coef == fit.coef
        True
        """
        from betahat.model import storage

        storage.write(self._model, path)

    if not TYPE_CHECKING:  # which would then let any name pass

        def __getattr__(self, name: str) -> Any:
            raise unknown_attribute(name, [known for known in dir(type(self)) if not known.startswith("_")])

    def blocks(self) -> Iterable[Element]:
        return self.summary().blocks()

    def facts(self) -> Mapping[str, Any]:
        return self.summary().facts()

    @cached_property
    @numerics()
    def _per_row(self) -> list[Floats]:
        found = augment.gather(self._model.scan, self._model.solution, augment.fitted_and_residuals)
        return [read_only(values) for values in found]
