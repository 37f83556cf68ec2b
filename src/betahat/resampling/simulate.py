"""Draw many samples from a known model, and refit each."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats, read_only
from betahat.design import Chunk
from betahat.errors import BetahatError, DataError, check_level, counted, listing
from betahat.io.opening import Data
from betahat.model import Fit, NamedVector, lm
from betahat.model.arguments import Coefficients, chosen_seed
from betahat.model.notes import on_dropped_rows
from betahat.parallel import single_threaded_blas
from betahat.resampling import disturbances, setting
from betahat.resampling.refits import Refits
from betahat.resampling.repeat import batch_size, check_reps, repeat
from betahat.resampling.sample import Sample
from betahat.resampling.simulation import Simulation

_ROWS = 100


def simulate(
    model: Fit | str,
    data: Data = None,
    *,
    coef: Coefficients | None = None,
    sigma: float | None = None,
    reps: int = 1000,
    errors: disturbances.Errors = "normal",
    seed: int | None = None,
    level: float = 0.95,
    n: int | None = None,
    predictors: setting.Predictors | None = None,
    weights: str | None = None,
    reference: Mapping[str, object] | None = None,
    vcov: str | None = None,
    cluster: str | None = None,
    lags: int | None = None,
) -> Simulation:
    """Keep the predictors, draw new errors `reps` times, and refit each sample.

    Args:
        model: A fit, or a formula.
        data: A formula's predictors; it needs no response. Without it, `n` rows are made up.
        coef: The true coefficients, in order or by name. By default they are the estimates. Those that a
            mapping leaves out keep a fit's estimates, and are 0 for a formula.
        sigma: The errors' standard deviation: by default the fit's RSE, or 1 if there is no response.
        errors: `"normal"`, `"heavy"`, `"skewed"`, `"unequal"`, `"autocorrelated"`, or a function of
            `(rng, n)` that returns one sample's errors, which are then multiplied by `sigma`.
        seed: Makes the result repeatable. Without it one is drawn, and reported.
        level: Of the intervals. The tests are at 1 - `level`.
        n: The number of rows to make up, 100 by default.
        predictors: Ranges or levels of made-up predictors, as in `{"x": (20, 60), "g": ["a", "b"]}`.
            The default range is 0 to 10.
        weights, reference, vcov, cluster, lags: As in `lm`, for a formula.
    """
    description, seed = disturbances.describe(errors), chosen_seed(seed)
    check_level(level)
    options = _given(weights=weights, reference=reference, vcov=vcov, cluster=cluster, lags=lags)
    if isinstance(model, Fit):
        if extra := _given(data=data, n=n, predictors=predictors) | options:
            raise BetahatError(f"A fit has its own rows and options. Leave out {listing(list(extra))}.")
        fit, observed = model, True
    else:
        if data is None:
            data = setting.made_up(model, _ROWS if n is None else n, predictors or {}, seed)
        elif extra := _given(n=n, predictors=predictors):
            raise BetahatError(f"The data gives the rows. Leave out either it or {listing(list(extra))}.")
        source, observed = setting.with_response(model, data)
        fit = lm(model, source, **options)
    check_reps(reps, len(fit.coef))
    if not fit.df_resid:
        raise DataError(
            f"{counted(fit.n, 'row')} cannot estimate {counted(len(fit.coef), 'coefficient')} and their "
            "errors too. Use more rows or fewer terms."
        )
    if coef is None and not observed:
        raise BetahatError(
            f"There is no response to estimate the model from. Give coef, the true {listing(list(fit.coef))}."
        )
    if sigma is None and observed and not fit.rse:
        raise BetahatError("The fit is perfect, so it gives no size for the errors. Give sigma.")
    sigma = setting.true_sigma((fit.rse if observed else 1.0) if sigma is None else sigma)

    sample, truth = Sample.of(fit), np.array(fit.coef)
    if coef is None:
        mean = sample.response - sample.residuals
    else:
        truth = setting.true_coefficients(fit, coef, truth if fit is model else np.zeros(len(truth)))
        mean = sample.roots * np.concatenate(list(fit._model.scan.map(partial(_mean, np.nan_to_num(truth)))))
    with single_threaded_blas(), np.errstate(all="ignore"):
        refits = Refits(sample, mean / sigma)
        draw = disturbances.sampler(errors, _trend(sample, mean))
        # A user's function may keep state, so it is called in order and on this thread.
        found = repeat(
            lambda random, count: refits(draw(random, count)),
            reps,
            batch_size(fit.n),
            seed,
            "Simulating",
            threads=not callable(errors),
        )
        names = list(fit.coef)
        return Simulation(
            fit=fit,
            truth=NamedVector(names, truth, "truth"),
            sigma=sigma,
            errors=description,
            seed=seed,
            level=level,
            estimates=read_only(truth + sigma * found["deviations"]),
            std_errors=read_only(sigma * found["std_errors"]),
            theory_se=NamedVector(names, sigma * refits.unit_errors, "theory_se"),
            rse=read_only(sigma * np.sqrt(found["rss"] / fit.df_resid)),
            r2=read_only(found["explained"] / (found["explained"] + found["rss"])),
            f=found["f"],
            noncentrality=float(refits.signal @ refits.signal),
            remarks=(*fit._model.remarks, *on_dropped_rows(fit._model.observed.dropped_rows)),
        )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _mean(coef: Floats, chunk: Chunk) -> Floats:
    block = chunk.block
    mean: Floats = block.times(np.pad(coef, (0, block.size - len(coef)))[:, None])[0]
    return mean


def _trend(sample: Sample, mean: Floats) -> Floats:
    """The true mean or, if that is flat, the first column of the design that is not."""
    for weighted in (mean, *sample.q[:2]):
        trend = weighted / sample.roots
        if np.ptp(trend) > 1e-12 * np.abs(trend).max():
            return trend
    return np.arange(len(mean), dtype=np.float64)
