"""Draw many samples from a known model, and refit each."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from betahat.arrays import Floats, read_only
from betahat.data import Source
from betahat.design import Chunk
from betahat.errors import BetahatError, DataError, check_level, counted, listing, option
from betahat.io.opening import Data, open_source
from betahat.model import Fit, NamedVector, lm
from betahat.model.arguments import Coefficients, check_fits, chosen_coefficients, chosen_seed
from betahat.model.fitting import fit_specification, model_terms_of
from betahat.model.hints import check_formula
from betahat.model.notes import on_dropped_rows
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.specification import Specification
from betahat.parallel import numerics
from betahat.resampling import error_distributions, synthetic_data
from betahat.resampling.fixed_design import FixedDesignRefits
from betahat.resampling.qr import FitQR
from betahat.resampling.repeat import batch_size, check_reps, repeat
from betahat.resampling.samples import SampleRows, SimulatedResponses, formula_for
from betahat.resampling.simulation import Simulation

_ROWS = 100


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
        specification = replace(specification, formula=formula_for(specification.formula, name))
    return fit_specification(specification, synthetic_data.WithColumns(predictors, {name: values}))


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
