"""The power of the response that best suits a model, by Box and Cox (1964)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from betahat.arrays import Floats, read_only
from betahat.data import Frame, Output
from betahat.diagnostics.absorbed import NO_LEVERAGE, has_many_effects
from betahat.diagnostics.boxcox_likelihood import BoxCoxLikelihood, NoMaximum
from betahat.diagnostics.changed_formula import with_response
from betahat.errors import DataError, check_level
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.fitted_model import FittedModel
from betahat.model.result_frames import frame
from betahat.parallel import numerics
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Preformatted, Result, Table, numbers


class UsualPower(NamedTuple):
    name: str
    form: str


TRANSFORMS = {
    1.0: UsualPower("response as it is", "{}"),
    0.0: UsualPower("log", "log({})"),
    0.5: UsualPower("square root", "sqrt({})"),
    -1.0: UsualPower("reciprocal", "I(1/{})"),
    2.0: UsualPower("square", "I({}^2)"),
    1 / 3: UsualPower("cube root", "I({}^(1/3))"),
    -0.5: UsualPower("reciprocal square root", "I(1/sqrt({}))"),
    -2.0: UsualPower("reciprocal square", "I(1/{}^2)"),
}
"""The powers that are in common use, the most easily read first."""

_FURTHEST = 2.5  # the power beyond which none of those is near
BEYOND = 12.0
"""How far the profile goes past the interval, in the likelihood-ratio statistic."""
_POINTS = 81


@dataclass(frozen=True, eq=False)
class BoxCox(Result):
    """What `boxcox` returns.

    Attributes
    ----------
    power : float
        The λ of greatest likelihood, for the response (y^λ - 1)/λ. At 0 that is log(y).
    conf_low, conf_high : float
        Its profile-likelihood interval.
    level : float
        The interval's.
    rounded : float or None
        The first of 1, 0, 1/2, -1, 2, 1/3, -1/2 and -2 that lies in the interval, or else the likeliest of
        them. It is None if the interval holds none and `power` is beyond ±2.5.
    formula : str or None
        The model with the response raised to the `rounded` power.
    response : str
        The fit's.
    notes : tuple of str
        What to know in reading it.

    Examples
    --------
    >>> import betahat as bh
    >>> found = bh.boxcox(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"))
    >>> found.rounded, found.formula
    (0.5, 'sqrt(body_mass_g) ~ flipper_length_mm')
    """

    power: float
    conf_low: float
    conf_high: float
    level: float
    rounded: float | None
    formula: str | None
    response: str
    notes: tuple[str, ...]
    _profile: Mapping[str, Floats]
    _output: Output

    @property
    def table(self) -> Frame:
        """The profile: closely spaced powers around the interval, and the usual ones from -2 to 2.

        Returns
        -------
        table
            `power, loglik, statistic, p_value`. At the power 1, `loglik` is the fit's own. The last two are
            each power's likelihood-ratio test, as from R's `car::testTransform`.

        Examples
        --------
        >>> import betahat as bh
        >>> table = bh.boxcox(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")).table
        >>> round(table.filter(power=1)["statistic"].item(), 2)
        5.97
        """
        return frame(self._output, (Column(name, values) for name, values in self._profile.items()))

    def blocks(self) -> Iterator[Element]:
        power, low, high = self._written()
        yield Heading(f"Box-Cox power of {self.response}")
        yield Paragraph(
            f"The best power is {power}, with a {numbers.percent(self.level)} interval of {low} to {high}."
        )
        yield Table([Column(*column, shown=False) for column in self._profile.items()], name="profile")
        usual = np.isin(self._profile["power"], list(TRANSFORMS))
        powers, _, statistics, p_values = (values[usual].tolist() for values in self._profile.values())
        columns = [
            Column("response", [_raised(self.response, power) for power in powers], label="Response"),
            Column("power", powers, numbers.decimals(2), label="Power"),
            Column("statistic", statistics, numbers.decimals(2), label="LR statistic"),
            Column("p_value", p_values, numbers.p_values(), label="p-value"),
        ]
        yield Table(columns, caption="A small p-value rejects that power:", gap=2)
        yield Paragraph(self._advice())
        if self.formula and self.rounded != 1:
            yield Preformatted(f"  {self.formula}")
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        names = ("response", "power", "conf_low", "conf_high", "level", "rounded", "formula")
        return {name: getattr(self, name) for name in names}

    def _written(self) -> list[str]:
        """The power and its limits, with as many decimals as tell them apart."""
        values, width = [self.power, self.conf_low, self.conf_high], self.conf_high - self.conf_low
        return numbers.decimals(min(max(2 - math.floor(math.log10(width or 1e-4)), 0), 6))(values)

    def _advice(self) -> str:
        if self.rounded is None:
            return "No usual power comes near it. Look for outliers, or for a term that the model lacks."
        name, inside = TRANSFORMS[self.rounded].name, self.conf_low <= self.rounded <= self.conf_high
        if inside and self.rounded == 1:
            return "The interval holds 1, so the data do not call for a transform."
        if inside:
            return f"The interval holds the {name}, and not the power 1. Try it, and check the new fit:"
        best = f"The interval holds no usual power, and the best of those is the {name}"
        return f"{best}." if self.rounded == 1 else f"{best}. Try it, and check the new fit:"


@numerics()
def boxcox(fit: Fit, level: float = 0.95) -> BoxCox:
    """The power of the response under which the model's normal, evenly spread errors are most likely.

    It equals R's `car::powerTransform`, and the interval is the one that `MASS::boxcox` draws. For a weighted
    fit it maximises the likelihood that `logLik` gives, which car only approximates.

    Parameters
    ----------
    fit : Fit
        From `lm`. A loaded model has no rows to transform.
    level : float, default 0.95
        The confidence level of the interval.

    Returns
    -------
    BoxCox

    Raises
    ------
    DataError
        If the response is not positive, is a date or has under three values, or if the model has an offset
        or goes through the origin. None of those means the same once the response is transformed.

    Examples
    --------
    >>> import betahat as bh
    >>> found = bh.boxcox(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"))
    >>> [round(value, 2) for value in (found.power, found.conf_low, found.conf_high)]
    [0.49, 0.07, 0.9]
    """
    check_fits("boxcox", fit)
    check_level(level)
    if obstacle := why_not_transformable(fit._model):
        raise DataError(obstacle)
    return best_power(fit._model, level)


def why_not_transformable(model: FittedModel) -> str | None:
    terms = model.design.terms
    if terms.offsets:
        offset = terms.offsets[0].parts[0].text
        return (
            f"The offset {offset} is in the units of {terms.response.text}, so it would not suit a power of "
            "it. Make it a predictor, or subtract it from the response inside I()."
        )
    if not model.solution.spans_constant:
        return "Through the origin, the best power depends on the response's units. Add an intercept."
    if has_many_effects(model.solution) and not model.solution.has_leverage:
        return f"The power cannot be estimated: {NO_LEVERAGE}."
    if terms.response.kind == "name" and model.design.times.get(terms.response.value, "").startswith("date"):
        return f"{terms.response.text} is a date, whose 0 is arbitrary. Model the time since some start."
    return None


def best_power(model: FittedModel, level: float) -> BoxCox:
    likelihood = BoxCoxLikelihood(model)
    n, cutoff = likelihood.n, float(special.chdtri(1, 1 - level))
    if model.solution.df_resid < 2:
        raise NoMaximum("Box-Cox needs at least two more rows than coefficients.")
    # The likelihood-ratio statistic is n times the log of a ratio of RSS.
    widest = math.exp((cutoff + BEYOND) / n)
    profile = likelihood.profile(np.array(list(TRANSFORMS)), widest)
    low, high = profile.limits(math.exp(cutoff / n))
    usual = {power: likelihood.known[power] for power in TRANSFORMS if power in likelihood.known}
    rounded = next((power for power in TRANSFORMS if low <= power <= high), None)
    if rounded is None and abs(profile.power) <= _FURTHEST:
        rounded = min(usual, key=usual.__getitem__)

    near = np.append(np.linspace(*profile.limits(widest), _POINTS), profile.power)
    tried = dict(zip(near.tolist(), profile.rss(near).tolist(), strict=True)) | usual
    powers, rss = np.array(sorted(tried.items())).T
    rss = np.where(powers == profile.power, profile.least, np.maximum(rss, profile.least))
    statistics = np.where(rss > profile.least, n * np.log(rss / profile.least), 0.0)
    table = {
        "power": powers,
        "loglik": likelihood.log_likelihood(rss),
        "statistic": statistics,
        "p_value": special.chdtrc(1, statistics),
    }
    response = model.design.terms.response
    text = response.text if response.kind in ("name", "call", "group") else f"({response.text})"
    return BoxCox(
        profile.power,
        low,
        high,
        level,
        rounded,
        None if rounded is None else with_response(model, _raised(text, rounded)),
        text,
        tuple(_notes(model, rounded)),
        {name: read_only(values) for name, values in table.items()},
        model.output,
    )


def _raised(response: str, power: float) -> str:
    return TRANSFORMS[power].form.format(response)


def _notes(model: FittedModel, rounded: float | None) -> Iterator[str]:
    if rounded is not None and rounded < 0:
        yield "A negative power reverses the response's order, and so the signs of the coefficients."
    if has_many_effects(model.solution):
        yield "The likelihood allows for the degrees of freedom that the absorbed effects use up."
    if model.design.model_terms.weights:
        yield "The same weights are taken to suit every power."
    if model.covariance.robust:
        yield (
            "The likelihood takes the errors to be independent and evenly spread, whatever the fit's "
            "standard errors allow for. If they are not, the interval is too narrow."
        )
