"""RSE, R² and the F test, each with what it means for this fit."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from betahat.model import Fit
from betahat.plot.number_format import figures, p_text
from betahat.reporting.variables import ResponseWording, named, was_selected

_ROBUST_DF = 30  # for each slope, below which a robust F test can reject far more often than its level


class FitMeasure(NamedTuple):
    name: str
    value: str
    meaning: str


def measures(fit: Fit, response: ResponseWording, level: float) -> Iterator[FitMeasure]:
    """Those that the fit defines."""
    if math.isfinite(fit.rse):
        yield FitMeasure("Residual standard error", figures(fit.rse), _rse(fit, response))
    absorbed = bool(fit._model.design.absorbed)
    if (fit.df_model or absorbed) and math.isfinite(fit.r2):
        yield FitMeasure("R²", _share(fit.r2, 1, 3), _r2(fit, response))
    if absorbed and fit.df_model and math.isfinite(within := fit._model.within_statistics.r2):
        meaning = f"The predictors account for {_share(within, 100, 1)}% of what the absorbed effects leave."
        yield FitMeasure("Within R²", _share(within, 1, 3), meaning)
    if not math.isnan(fit.f):
        yield FitMeasure("F statistic", figures(fit.f), _f(fit, response, 1 - level))


def _share(value: float, whole: int, places: int) -> str:
    """With as many decimals as keep it from rounding up to the whole."""
    while value < 1 and round(value * whole, places) >= whole and places < 12:
        places += 1
    return f"{value * whole:z.{places}f}".replace("-", "−")


def _rse(fit: Fit, response: ResponseWording) -> str:
    model = fit._model
    weighted = model.design.model_terms.weights is not None
    size = (
        f"{figures(fit.rse, 3)}{response.unit} from its fitted value, in the units of {named(response.node)}"
    )
    if weighted:
        size += ", and a row of weight w about that divided by √w"
    elif (
        response.log
        and 1.001 < (ratio := response.ratio(math.copysign(fit.rse, response.log.base - 1))) < 1e6
    ):
        size += f": a factor of about {figures(ratio)} in {response.log.of}"
    row = "A row of weight 1" if weighted else "A row"
    return f"{row} typically lies about {size}. This rests on {fit.df_resid:,} degrees of freedom."


def _subject(fit: Fit, response: ResponseWording) -> str:
    return named(response.node) + " less its offset" * bool(fit._model.design.terms.offsets)


def _r2(fit: Fit, response: ResponseWording) -> str:
    model = fit._model
    spread = (
        "variation in" if model.solution.spans_constant else "sum of squares, about 0 and not the mean, of"
    )
    weighted = "weighted " * bool(model.design.model_terms.weights)
    share, subject = _share(fit.r2, 100, 1), _subject(fit, response)
    whole = "The model, with its absorbed effects," if model.design.absorbed else "The model"
    text = f"{whole} accounts for {share}% of the {weighted}{spread} {subject}."
    if math.isfinite(fit.adj_r2):
        adjusted = _share(fit.adj_r2, 1, 3)
        text += f" Even a useless term tends to raise R²; adjusted for the number of terms, it is {adjusted}."
    if was_selected(model):
        text += " Expect less on new rows, since these rows chose the terms."
    return text


def _f(fit: Fit, response: ResponseWording, alpha: float) -> str:
    model, subject = fit._model, _subject(fit, response)
    level = "the same in every row" if model.solution.spans_constant else "always 0"
    if model.design.absorbed:
        level = "set by the absorbed effects alone"
    null = f"the mean of {subject} were {level}"
    if was_selected(model):
        return (
            f"If {null}, F would be near 1 for terms chosen in advance. These were chosen because they fit "
            "these rows, which makes F large even for pure noise, so it does not show that the model does "
            "better than chance. Cross-validating the search would tell."
        )
    rival = "the effects alone" if model.design.absorbed else "chance"
    if fit.f_p_value >= alpha:
        verdict = f"So the data give no clear evidence that the model does better than {rival}."
    elif model.covariance.robust and model.covariance.df < _ROBUST_DF * fit.df_model:
        units = "clusters" if model.covariance.estimator.clusters else "rows"
        verdict = f"But a robust F from so few {units} can be large by chance, so treat that with caution."
    else:
        whole = " as a whole" * (fit.df_model > 1)
        verdict = f"So, if the assumptions below hold, the model{whole} does better than {rival}"
        verdict += ", though it may not need every term." if whole else "."
    return (
        f"If {null}, F would be near 1, and the chance of one this large would be "
        f"{p_text(fit.f_p_value, '')} (on {fit.df_model:,} and {model.covariance.df:,} degrees of "
        "freedom). " + verdict
    )
