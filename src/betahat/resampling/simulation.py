"""A simulation's refits, set against theory."""

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask, read_only
from betahat.data import Frame
from betahat.errors import BetahatError, BetahatWarning, listing
from betahat.io.preview import frame_of
from betahat.model import Fit, NamedVector
from betahat.model.notes import on_few_clusters
from betahat.model.statistics import Statistics, coefficient_table, confidence_interval, fit_statistics
from betahat.parallel import numerics
from betahat.resampling import normal_theory
from betahat.resampling.result import Repetitions
from betahat.resampling.samples import SampleRows, SimulatedResponses, formula_for
from betahat.tables import Column, Element, Notes, Paragraph, Table, numbers


@dataclass(frozen=True, eq=False)
class Simulation(Repetitions):
    """What `simulate` returns. Arrays have a row for each sample and, if two axes, a column for each term.

    Attributes
    ----------
    fit : Fit
        The fit to the data or, if that has no response, to the first sample.
    formula : str
        That of the model.
    seed : int
        Repeats the run.
    level : float
        That of the intervals. The tests are at 1 - `level`.
    truth : mapping
        The true coefficients; NaN for those that are aliased.
    sigma : float
        The errors' standard deviation.
    errors : str
        How the errors were drawn, in words.
    estimates, std_errors : ndarray
        Those that `lm` gives for each sample.
    theory_se : mapping
        The estimates' standard deviations if the errors are independent, with variance σ²/w.
    noncentrality : float
        That of the F statistic: the true mean's sum of squares over σ².
    remarks : tuple of str
        The notes on how the data was read.

    Examples
    --------
    >>> import betahat as bh
    >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
    >>> run.truth["x"], run.estimates.shape, round(float(run.rse.mean()), 1)
    (0.7, (1000, 2), 2.0)
    """

    formula: str
    truth: NamedVector
    sigma: float
    errors: str
    std_errors: Floats
    theory_se: NamedVector
    noncentrality: float
    remarks: tuple[str, ...]
    _norms: tuple[Floats, Floats]
    """The roots of each sample's residual and explained sums of squares, over σ."""
    _wald: Floats | None
    """Each sample's F, if the covariance is robust."""
    _samples: SimulatedResponses
    _template: Fit
    """Has the design and the rows. Its response may be a stand-in."""

    @property
    def df(self) -> int:
        """The degrees of freedom of the tests and intervals.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> run.df
        28
        """
        return self.fit._model.covariance.df

    @property
    def conf_low(self) -> Floats:
        """The lower limit of each confidence interval.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(float(run.conf_low[:, 1].mean()), 1)
        0.4
        """
        return self._intervals[0]

    @property
    def conf_high(self) -> Floats:
        """The upper limit of each confidence interval.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(float(run.conf_high[:, 1].mean()), 1)
        1.0
        """
        return self._intervals[1]

    @cached_property
    def covered(self) -> Mask:
        """Whether each interval holds the true value; False where there is no interval.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(float(run.covered[:, 1].mean()), 2)
        0.95
        """
        truth = np.asarray(self.truth)
        return read_only((self.conf_low <= truth) & (truth <= self.conf_high))

    @cached_property
    def t(self) -> Floats:
        """(estimate - truth) / standard error, which in theory is Student's t on `df` degrees of freedom.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(float(run.t[:, 1].std()))
        1
        """
        with numerics():
            return read_only((self.estimates - np.asarray(self.truth)) / self.std_errors)

    @cached_property
    def p_values(self) -> Floats:
        """Those of the tests that each coefficient is 0.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(float((run.p_values[:, 1] < 0.05).mean()), 1)
        1.0
        """
        with numerics():
            table = coefficient_table(self.estimates, self.std_errors, self.df, self.level)
        return read_only(table["p_value"])

    @cached_property
    def rse(self) -> Floats:
        """Each sample's residual standard error.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(float(run.rse.mean()), 1)
        2.0
        """
        return read_only(self.sigma * self._by_sample.rse)

    @property
    def r2(self) -> Floats:
        """Each sample's R².

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(float(run.r2.mean()), 1)
        0.5
        """
        return read_only(self._by_sample.r2)

    @property
    def adj_r2(self) -> Floats:
        """Each sample's adjusted R².

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> bool((run.adj_r2 < run.r2).all())
        True
        """
        return read_only(self._by_sample.adj_r2)

    @property
    def f(self) -> Floats:
        """Each sample's overall F statistic; with a robust covariance, that of the Wald test.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> run.f.shape
        (1000,)
        """
        return read_only(self._by_sample.f)

    @property
    def f_p_value(self) -> Floats:
        """The p-value of each sample's F.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(float((run.f_p_value < 0.05).mean()), 1)
        1.0
        """
        return read_only(self._by_sample.f_p_value)

    @property
    def statistics(self) -> Frame:
        """The averages of RSE², R², adjusted R² and F, and the F test's power, beside their theory.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> run.statistics.columns
        ['statistic', 'simulated', 'theory']
        """
        return self.fit._model.output.table(self._overall())

    def sample(self, i: int) -> Frame:
        """The rows of one sample. Fitting the model to them gives `estimates[i]`.

        Its response is a column of R's `simulate(lm())`.

        Parameters
        ----------
        i : int
            The sample, from 0. A negative number counts from the end.

        Returns
        -------
        DataFrame
            The model's columns in the rows used, with the simulated response: `y` itself for `log(y) ~ x`.
            If a term such as `poly` or a subset's `median` learnt from other rows, those stay, with no
            response. A matrix `X` comes as its columns `X1`, `X2`, ..., which the refit must name.

        Raises
        ------
        BetahatError
            If there is no such sample.

        Warns
        -----
        BetahatWarning
            If no `y` gives the response, as for a negative `sqrt(y)`. The column is then `sqrt(y)` itself.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(bh.lm("y ~ x", run.sample(5)).coef["x"], 6) == round(float(run.estimates[5, 1]), 6)
        True
        """
        model = self._template._model
        with numerics():
            rows = SampleRows(model.scan)
            name, values, as_written = rows.with_response(self._response(i))
            batch, places = rows.table(model.source, name, values)
        if not as_written:
            warnings.warn(
                f"The simulated {model.design.terms.response.text} cannot be put back into the data's own "
                f"columns, so it has one of its own. Refit it as {formula_for(self.formula, name)}.",
                BetahatWarning,
                stacklevel=2,
            )
        return frame_of(batch, model.output, places)

    def _response(self, i: int) -> Floats:
        """Sample i's response as modelled, for each row used."""
        if isinstance(i, bool) or not isinstance(i, Integral) or not -self.reps <= int(i) < self.reps:
            raise BetahatError(f"The samples are numbered from 0 to {self.reps - 1:,}, so there is no {i!r}.")
        return self._samples.response(int(i) % self.reps)

    def glance(self) -> Frame:
        """The statistics of each sample's fit.

        Returns
        -------
        DataFrame
            A row for each sample: `rse, r2, adj_r2, f, f_p_value`.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> run.glance().shape
        (1000, 5)
        """
        names = ("rse", "r2", "adj_r2", "f", "f_p_value")
        return self.fit._model.output.table({name: getattr(self, name) for name in names})

    @property
    def notes(self) -> tuple[str, ...]:
        """What happened to the data, and cautions on reading the results.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> run.notes[-1][:41]
        'Theory takes the errors to be independent'
        """
        notes = list(self.remarks)
        if aliased := [term for term, value in self.truth.items() if math.isnan(value)]:
            notes.append(f"Aliased, and so not simulated: {listing(aliased)}.")
        estimator, lacking = self.fit._model.covariance.estimator, np.isnan(self.std_errors.sum(axis=0))
        if estimator.clusters:
            notes.extend(on_few_clusters(self.df + 1))
        if lost := [term for term, no in zip(self.terms, lacking, strict=True) if no and term not in aliased]:
            unit = "cluster" if estimator.clusters else "row"
            notes.append(
                f"No standard error for {listing(lost)} where a refit leaves no variation between {unit}s "
                f"to judge it by, as when a group is a single {unit}. Such samples count toward neither "
                "coverage nor power."
            )
        margin = 2 * math.sqrt(self.level * (1 - self.level) / self.reps)
        return (
            *notes,
            f"Theory takes the errors to be independent and normal, with the stated variance. Chance alone "
            f"moves a coverage by up to about {margin:.2g} in {self.reps:,} samples.",
        )

    def blocks(self) -> Iterator[Element]:
        fit, by_term, overall = self.fit, self._by_term, self._overall()
        yield Paragraph(
            f"{self.reps:,} simulated samples of {fit.n:,} rows: {self.formula}",
            f"Drawn with {self.errors}; sigma = {numbers.number(self.sigma)}; seed {self.seed}",
            *(
                [f"Standard errors: {fit._model.covariance.description}"]
                if fit._model.covariance.description
                else []
            ),
        )
        sizes = numbers.estimates(*(by_term[name] for name in ("sd", "theory_se", "mean_se")), digits=3)
        values, shares = numbers.estimates(by_term["mean"]), numbers.decimals(3)
        shown = {
            "truth": ("Truth", values),
            "mean": ("Mean", values),
            "sd": ("SD", sizes),
            "theory_se": ("Theory SD", sizes),
            "mean_se": ("Mean SE", sizes),
            "coverage": ("Coverage", shares),
            "power": ("Power", shares),
            "theory_power": ("Theory power", shares),
        }
        columns = [Column(name, by_term[name], write, label=label) for name, (label, write) in shown.items()]
        yield Table(
            [Column("term", self.terms, label=""), *columns],
            name="coefficients",
            caption=f"Estimates, {self.level * 100:g}% intervals, and tests of 0 at {1 - self.level:.4g}:",
            nan="NA",
            gap=2,
        )
        yield Table(
            [
                Column("statistic", overall["statistic"], label=""),
                Column("simulated", overall["simulated"], _each_alone, label="Simulated"),
                Column("theory", overall["theory"], _each_alone, label="Theory"),
            ],
            name="statistics",
            caption="Over all the samples:",
            nan="NA",
            gap=2,
        )
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        own = {name: getattr(self, name) for name in ("reps", "sigma", "errors", "seed", "level", "df")}
        return {"formula": self.formula, "n": self.fit.n, **own}

    @cached_property
    def _by_sample(self) -> Statistics:
        with numerics():
            found = _statistics(self.fit, *self._norms)
            return found if self._wald is None else found.with_f(self._wald, self.df)

    @cached_property
    def _intervals(self) -> list[Floats]:
        return [*map(read_only, confidence_interval(self.estimates, self.std_errors, self.df, self.level))]

    @cached_property
    def _by_term(self) -> dict[str, Floats]:
        truth, expected = np.array(self.truth), np.array(self.theory_se)
        tested = np.count_nonzero(~np.isnan(self.std_errors), axis=0)
        with numerics():
            return {
                "truth": truth,
                "mean": self.estimates.mean(axis=0),
                "sd": ((self.estimates - truth) / expected).std(axis=0, ddof=1) * expected,
                "theory_se": expected,
                "mean_se": np.nansum(self.std_errors, axis=0) / tested,
                "coverage": self.covered.sum(axis=0) / tested,
                "power": ((self.conf_low > 0) | (self.conf_high < 0)).sum(axis=0) / tested,
                "theory_power": normal_theory.power(
                    np.square(truth / expected), 1, self.fit.df_resid, self.level
                ),
            }

    def _overall(self) -> dict[str, Any]:
        given = self.noncentrality, self.fit.df_model, self.fit.df_resid
        with numerics():
            rows = [("mean RSE^2", np.square(self.rse).mean(), self.sigma * self.sigma)]
            if self.fit.df_model:
                r2 = normal_theory.mean_r2(*given)
                adj_r2 = _statistics(self.fit, math.sqrt(1 - r2), math.sqrt(r2)).adj_r2
                rows += [
                    ("mean R^2", self.r2.mean(), r2),
                    ("mean adjusted R^2", self.adj_r2.mean(), round(float(adj_r2), 14) + 0.0),
                    ("mean F", self.f.mean(), normal_theory.mean_f(*given)),
                    (
                        "power of F",
                        np.heaviside(1 - self.level - self.f_p_value, 0).mean(),
                        normal_theory.power(*given, self.level),
                    ),
                ]
        names, simulated, expected = zip(*rows, strict=True)
        return {"statistic": names, "simulated": np.array(simulated), "theory": np.array(expected)}


def _statistics(fit: Fit, residual_norm: Any, explained_norm: Any) -> Statistics:
    solution = fit._model.solution
    return fit_statistics(solution.n, solution.rank, solution.spans_constant, residual_norm, explained_norm)


def _each_alone(values: Any) -> list[str]:
    return [numbers.number(value) for value in values]
