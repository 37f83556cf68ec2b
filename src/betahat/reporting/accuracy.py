"""RSE, R² and the F test, each with what it means for this fit."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from betahat.model import Fit
from betahat.plot.number_format import figures, p_text
from betahat.reporting.phrases import Response, named, was_selected


class Measure(NamedTuple):
    name: str
    value: str
    meaning: str


def measures(fit: Fit, response: Response, level: float) -> Iterator[Measure]:
    """Those that the fit defines."""
    if math.isfinite(fit.rse):
        yield Measure("Residual standard error", figures(fit.rse), _rse(fit, response))
    if fit.df_model and math.isfinite(fit.r2):
        yield Measure("R²", _share(fit.r2, 1, 3), _r2(fit, response))
    if not math.isnan(fit.f):
        yield Measure("F statistic", figures(fit.f), _f(fit, response, 1 - level))


def _share(value: float, whole: int, places: int) -> str:
    """With as many decimals as keep it from rounding up to the whole."""
    while value < 1 and round(value * whole, places) >= whole and places < 12:
        places += 1
    return f"{value * whole:z.{places}f}".replace("-", "−")


def _rse(fit: Fit, response: Response) -> str:
    weighted = fit._model.design.model_terms.weights is not None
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


def _subject(fit: Fit, response: Response) -> str:
    return named(response.node) + " less its offset" * bool(fit._model.design.terms.offsets)


def _r2(fit: Fit, response: Response) -> str:
    spread = (
        "variation in"
        if fit._model.solution.spans_constant
        else "sum of squares, about 0 and not the mean, of"
    )
    weighted = "weighted " * bool(fit._model.design.model_terms.weights)
    share, subject = _share(fit.r2, 100, 1), _subject(fit, response)
    text = f"The model accounts for {share}% of the {weighted}{spread} {subject}."
    if math.isfinite(fit.adj_r2):
        adjusted = _share(fit.adj_r2, 1, 3)
        text += f" Even a useless term tends to raise R²; adjusted for the number of terms, it is {adjusted}."
    if was_selected(fit):
        text += " Expect less on new rows, since these rows chose the terms."
    return text


def _f(fit: Fit, response: Response, alpha: float) -> str:
    subject = _subject(fit, response)
    level = "the same in every row" if fit._model.solution.spans_constant else "always 0"
    null = f"the mean of {subject} were {level}"
    if was_selected(fit):
        return (
            f"If {null}, F would be near 1 for terms chosen in advance. These were chosen because they fit "
            "these rows, which makes F large even for pure noise, so it does not show that the model does "
            "better than chance. Cross-validating the search would tell."
        )
    verdict = (
        "So the model as a whole does better than chance, though it may not need every term."
        if fit.f_p_value < alpha
        else "So the data give no clear evidence that the model does better than chance."
    )
    if fit.df_model == 1 and fit.f_p_value < alpha:
        verdict = "So the model does better than chance."
    return (
        f"If {null}, F would be near 1, and the chance of one this large would be "
        f"{p_text(fit.f_p_value, '')} (on {fit.df_model:,} and {fit._model.covariance.df:,} degrees of "
        "freedom). " + verdict
    )
