"""Draw many samples from a known model, refit each, and set the refits against theory."""

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask, read_only
from betahat.data import Frame, Source
from betahat.design import Chunk
from betahat.errors import BetahatError, BetahatWarning, DataError, check_level, counted, listing, option
from betahat.formula import parse
from betahat.formula.nodes import quote
from betahat.io.opening import Data, open_source
from betahat.io.preview import frame_of
from betahat.model import Fit, NamedVector, lm
from betahat.model.arguments import Coefficients, check_fits, chosen_coefficients, chosen_seed
from betahat.model.fitting import fit_specification, model_terms_of
from betahat.model.hints import check_formula
from betahat.model.notes import on_dropped_rows, on_few_clusters
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.specification import Specification
from betahat.model.statistics import Statistics, coefficient_table, confidence_interval, fit_statistics
from betahat.parallel import numerics
from betahat.resampling import error_distributions, normal_theory, synthetic_data
from betahat.resampling.fixed_design import FixedDesignRefits
from betahat.resampling.qr import FitQR
from betahat.resampling.repeat import batch_size, check_reps, repeat
from betahat.resampling.result import Repetitions
from betahat.resampling.samples import SampleRows, SimulatedResponses
from betahat.tables import Column, Element, Notes, Paragraph, Table, numbers

_ROWS = 100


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
                f"columns, so it has one of its own. Refit it as {_with_response(self.formula, name)}.",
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


def simulate(
    model: Fit | str,
    data: Data = None,
    *,
    coef: Coefficients | None = None,
    sigma: float | None = None,
    reps: int = 1000,
    errors: error_distributions.Errors = "normal",
    seed: int | None = None,
    level: float = 0.95,
    n: int | None = None,
    predictors: synthetic_data.PredictorRanges | None = None,
    weights: str | None = None,
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
    vcov: str | None = None,
    cluster: str | None = None,
    lags: int | None = None,
) -> Simulation:
    """Keep the predictors, draw new errors many times, and refit each sample.

    It equals R's `simulate(lm())`, with `lm` run on each response that it gives.

    Parameters
    ----------
    model : Fit or str
        A fit, or a formula.
    data : path, table or mapping, optional
        A formula's predictors; it needs no response. Without it, `n` rows are made up.
    coef : list or mapping, optional
        The true coefficients, in order or by name. By default they are the estimates. Those that a mapping
        leaves out keep a fit's estimates, and are 0 for a formula.
    sigma : float, optional
        The errors' standard deviation: by default the fit's RSE, or 1 if there is no response.
    reps : int
        The number of samples.
    errors : {"normal", "heavy", "skewed", "unequal", "autocorrelated"} or callable
        A function takes `(rng, n)` and returns one sample's errors, which are then multiplied by `sigma`.
    seed : int, optional
        Makes the result repeatable. Without it one is drawn, and reported.
    level : float
        That of the intervals. The tests are at 1 - `level`.
    n : int, optional
        The number of rows to make up, 100 by default.
    predictors : mapping, optional
        Ranges or levels of made-up predictors, as in `{"x": (20, 60), "g": ["a", "b"]}`. The default range
        is 0 to 10.
    weights, subset, reference, contrasts, vcov, cluster, lags : optional
        As in `lm`, for a formula.

    Returns
    -------
    Simulation
        It prints itself, and has `table`, `statistics` and `draws`.

    Examples
    --------
    >>> import betahat as bh
    >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, reps=10_000, seed=1)
    >>> run.table["coverage"].round(2).to_list()
    [0.95, 0.95]
    """
    description, seed = error_distributions.describe(errors), chosen_seed(seed)
    check_level(level)
    options = _given(weights=weights, subset=subset, reference=reference, contrasts=contrasts)
    options |= _given(vcov=vcov, cluster=cluster, lags=lags)
    if isinstance(model, PenalizedFit):
        check_fits("simulate", model)
    if isinstance(model, Fit):
        if extra := _given(data=data, n=n, predictors=predictors) | options:
            raise BetahatError(
                f"A fit has its own rows and options. Leave out {listing([*map(option, extra)])}."
            )
        fit, observed = model, True
    else:
        if isinstance(model, str) or isinstance(data, str):
            check_formula(model)
        if data is None:
            data = synthetic_data.made_up_predictors(model, _ROWS if n is None else n, predictors or {}, seed)
        elif extra := _given(n=n, predictors=predictors):
            raise BetahatError(
                f"The data gives the rows. Leave out either it or {listing([*map(option, extra)])}."
            )
        data = open_source(data)
        source, observed = synthetic_data.with_response(model, data)
        synthetic_data.check_no_stand_in(model_terms_of(Specification(model, **options), source), data)
        fit = lm(model, source, **options)
    check_reps(reps, len(fit.coef))
    qr, truth = FitQR.of(fit._model), np.array(fit.coef)
    if fit._model.covariance.estimator.clusters[1:]:
        raise BetahatError(f"Two-way clustered errors cannot be simulated. Give one {option('cluster')}.")
    if not fit.df_resid:
        raise DataError(
            f"{counted(fit.n, 'row')} cannot estimate {counted(len(fit.coef), 'coefficient')} and their "
            "errors too. Use more rows or fewer terms."
        )
    if coef is None and not observed:
        raise BetahatError(
            f"There is no response to estimate the model from. Give {option('coef')}, the true "
            f"{listing(list(fit.coef))}."
        )
    if sigma is None and observed and not fit.rse:
        raise BetahatError(f"The fit is perfect, so it gives no size for the errors. Give {option('sigma')}.")
    sigma = _true_sigma((fit.rse if observed else 1.0) if sigma is None else sigma)

    if coef is None:
        mean = qr.response - qr.residuals
    else:
        truth = _true_coefficients(fit, coef, truth if fit is model else np.zeros(len(truth)))
        mean = qr.roots * np.concatenate(list(fit._model.scan.map(partial(_mean, np.nan_to_num(truth)))))
    with numerics():
        refits = FixedDesignRefits(qr, mean / sigma)
        expected = mean / qr.roots
        if fit._model.design.terms.offsets:
            expected += np.concatenate(list(fit._model.scan.map(_offset)))
        samples = SimulatedResponses(
            expected, sigma / qr.roots, errors, _trend(qr, mean), seed, batch_size(fit.n)
        )
        draw = samples.sampler()
        # A user's function may keep state, so it is called in order and on this thread.
        found = repeat(
            lambda random, count: refits(draw(random, count)),
            reps,
            samples.batch,
            seed,
            "Simulating",
            threads=not callable(errors),
        )
        names, norms = list(fit.coef), (found["residual_norm"], found["explained_norm"])
        return Simulation(
            fit=fit if observed else _first_fit(fit, data, samples),
            formula=fit.formula,
            truth=NamedVector(names, truth, "truth"),
            sigma=sigma,
            errors=description,
            seed=seed,
            level=level,
            estimates=read_only(truth + sigma * found["deviations"]),
            std_errors=read_only(sigma * found["std_errors"]),
            theory_se=NamedVector(names, sigma * qr.unit_errors, "theory_se"),
            noncentrality=float(refits.signal @ refits.signal),
            remarks=(*fit._model.remarks, *on_dropped_rows(fit._model.observed.dropped_rows)),
            _norms=norms,
            _wald=found.get("f"),
            _samples=samples,
            _template=fit,
        )


def _first_fit(template: Fit, predictors: Source, samples: SimulatedResponses) -> Fit:
    model = template._model
    name, values, as_written = SampleRows(model.scan).with_response(samples.response(0))
    specification = model.specification
    if as_written:  # the stand-ins for the response's other columns stay, as that of n does in I(y / n)
        predictors = model.source
    else:
        specification = replace(specification, formula=_with_response(specification.formula, name))
    return fit_specification(specification, synthetic_data.WithColumns(predictors, {name: values}))


def _with_response(formula: str, name: str) -> str:
    return f"{quote(name)} ~ {parse(formula).predictors.text}"


def _offset(chunk: Chunk) -> Floats:
    return np.full(chunk.block.rows, chunk.offset)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _mean(coef: Floats, chunk: Chunk) -> Floats:
    block = chunk.block
    mean: Floats = block.times(np.pad(coef, (0, block.size - len(coef)))[:, None])[0]
    return mean


def _trend(qr: FitQR, mean: Floats) -> Floats:
    """The true mean or, if that is flat, the first column of the design that is not."""
    for weighted in (mean, *qr.q[:2]):
        trend = weighted / qr.roots
        if np.ptp(trend) > 1e-12 * np.abs(trend).max():
            return trend
    return np.arange(len(mean), dtype=np.float64)


def _true_coefficients(fit: Fit, coef: Coefficients, others: Floats) -> Floats:
    """`others` holds the values of those that a mapping leaves out. Aliased coefficients are NaN."""
    names, aliased = list(fit.coef), np.isnan(fit.coef)
    truth = chosen_coefficients(coef, names, others, [names[at] for at in np.flatnonzero(aliased)])
    if (given := aliased & (np.abs(truth) > 0)).any():
        raise BetahatError(
            f"{names[given.argmax()]} is aliased, so its effect cannot be estimated. "
            f"Set it to 0 in {option('coef')}."
        )
    return np.where(aliased, np.nan, truth)


def _true_sigma(sigma: object) -> float:
    if isinstance(sigma, bool) or not isinstance(sigma, Real) or not 0 < float(sigma) < math.inf:
        raise BetahatError(
            f"{option('sigma')} is the errors' standard deviation, a number above 0, not {sigma!r}."
        )
    return float(sigma)
