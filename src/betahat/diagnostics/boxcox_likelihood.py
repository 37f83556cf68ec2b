"""The profile likelihood of the Box-Cox power, in a few passes over the rows.

With u the log of the response over its geometric mean, z = (exp(λu) - 1)/λ is the transformed response in
units that make the Jacobian constant. So the likelihood falls as RSS(λ), the residual sum of squares of z,
rises. A pass gives the RSS of many powers at once. It is an entire function of λ, so between Chebyshev
points a polynomial gives it to rounding, and the estimate and its limits are roots of polynomials.

Many absorbed effects would bias that likelihood and overstate its precision. Each row then counts only as
1 - h of a row, where h is the effects' part of its leverage, as in a restricted likelihood.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from betahat.arrays import Array, Floats
from betahat.design import Chunk
from betahat.diagnostics.absorbed import columns_leverage, has_many_effects
from betahat.diagnostics.few_values import few_values, joined
from betahat.diagnostics.other_responses import residual_squares
from betahat.errors import DataError
from betahat.model import Residuals
from betahat.model.fitted_model import FittedModel
from betahat.model.statistics import log_likelihood

_LARGEST = 250.0  # of λu, whose exponential is squared and summed
_DEGREE, _MOST_DEGREE = 16, 128
_ACCURACY = 1e-9  # of the polynomial, as a share of the least RSS
_NARROWEST = 1e-11  # a range of λu across which z changes by little more than rounding


class _ChunkLogs(NamedTuple):
    rows: float
    first: float
    mean: float
    least: float
    most: float
    """These three are of the log of the response over its `first` value."""
    distinct: Floats
    unusable: tuple[int, float] | None
    """The table's row, and the value, of the first response that is not positive."""


def _log_ratio(values: Floats, base: float) -> Floats:
    """With all its digits, even where the values differ from `base` only in their last few."""
    if base / 2 <= values.min() and values.max() <= 2 * base:
        return np.log1p((values - base) / base)
    return np.asarray(np.log(values) - np.log(base))


def _logs_beside_effects(rows: Residuals) -> _ChunkLogs:
    return _logs_of_chunk(rows.chunk, np.maximum(1 - rows.leverage() + columns_leverage(rows), 1e-300))


def _logs_of_chunk(chunk: Chunk, counts: Floats | None = None) -> _ChunkLogs:
    y = np.asarray(chunk.response, np.float64)
    at, logs = int((y <= 0).argmax()), _log_ratio(y, y[0])
    unusable = (int(chunk.rows[at]), float(y[at])) if y[at] <= 0 else None
    mean, rows = np.average(logs, weights=counts, returned=True)
    return _ChunkLogs(rows, y[0], mean, logs.min(), logs.max(), few_values(y, 2), unusable)


def _transformed(base: float, centre: float, powers: Floats, chunk: Chunk) -> Floats:
    logs = _log_ratio(np.asarray(chunk.response, np.float64), base) - centre
    z = np.multiply.outer(powers, logs)
    np.expm1(z, out=z)
    z *= 1 / powers[:, None]
    z[powers == 0] = logs
    return z


class NoMaximum(DataError):
    """The data single out no power."""


@dataclass(frozen=True)
class RssProfile:
    """The RSS over a range of powers that holds the best one."""

    rss: Chebyshev
    power: float
    least: float

    def limits(self, ratio: float) -> tuple[float, float]:
        """The least and greatest power whose RSS is at most this many times the best."""
        return _below(self.rss, ratio * self.least, self.power) if self.least else (self.power, self.power)


class BoxCoxLikelihood:
    def __init__(self, model: FittedModel) -> None:
        self._model, self._name = model, model.design.terms.response.text
        parts, many = [], has_many_effects(model.solution)
        self.n = model.solution.n - model.solution.absorbed_rank * many
        """The rows that count."""
        for part in model.each(_logs_beside_effects) if many else model.scan.map(_logs_of_chunk):
            if part.unusable:
                row, value = part.unusable
                raise DataError(
                    f"Box-Cox needs a positive response, but {self._name} is {value:g} in "
                    f"{model.scan.rows.locate(row)}. If a shift makes sense, add a constant to it, as in "
                    f"I({self._name} + c)."
                )
            parts.append(part)
        if len(joined((part.distinct for part in parts), 2)) < 3:
            raise NoMaximum(f"{self._name} has fewer than three values, so every power gives the same fit.")
        rows, firsts, means, least, most = np.array([part[:5] for part in parts]).T
        self._base = float(firsts[0])
        shifts = _log_ratio(firsts, self._base)
        self._centre = float(np.average(means + shifts, weights=rows))
        self._ends = np.array([(least + shifts).min(), (most + shifts).max()]) - self._centre
        self.known: dict[float, float] = {}
        """The RSS of each power that a pass has tried."""
        self._rounding = 0.0
        self._lost: set[float] = set()
        """Those whose RSS may be mere rounding, as when it raises a row of leverage 1 far above the rest."""

    def log_likelihood(self, rss: Floats) -> Floats:
        """Of the response as it was given, so that at the power 1 it is the fit's own."""
        n, log_mean = self.n, math.log(self._base) + self._centre
        return np.asarray(log_likelihood(n, np.sqrt(rss), self._model.observed.log_weights) - n * log_mean)

    def profile(self, start: Floats, ratio: float) -> RssProfile:
        """Over at least the powers whose RSS is within `ratio` of the best. Those in `start` are tried."""
        self._enclose(start, ratio)
        (low, high), degree = self._bracket(ratio), _DEGREE
        if self._lost & {low, high}:
            raise self._no_maximum(low in self._lost)
        while True:
            rss = Chebyshev.interpolate(self._rss, degree, (low, high))
            turns = np.append(_roots(chebyshev.chebder(rss.coef), rss.domain), rss.domain)
            error, heights = float(np.abs(rss.coef[-2:]).sum()), rss(turns)
            power, least = float(turns[heights.argmin()]), float(heights.min())
            if error <= max(_ACCURACY * least, self._rounding) or (degree == _MOST_DEGREE and least > 0):
                return RssProfile(rss, power, least if least > self._rounding else 0.0)
            if (high - low) * np.ptp(self._ends) < _NARROWEST or degree == _MOST_DEGREE:  # an exact fit
                return RssProfile(rss, power, 0.0)
            doubt = 4 * error + 1e-13 * float(np.abs(rss.coef).max())
            ranges = np.array(
                [_below(rss, ratio * (abs(least) + doubt) + doubt, power), self._bracket(ratio)]
            )
            narrowed = float(ranges[:, 0].max()), float(ranges[:, 1].min())
            if not 0 < narrowed[1] - narrowed[0] < (high - low) / 2:
                degree *= 2
            if narrowed[0] < narrowed[1]:
                low, high = narrowed

    def _rss(self, powers: Floats) -> Floats:
        responses = partial(_transformed, self._base, self._centre, powers)
        found, rounding = residual_squares(self._model, responses, len(powers))
        self.known.update(zip(powers.tolist(), found.tolist(), strict=True))
        self._lost.update(powers[found < rounding].tolist())
        self._rounding = float(rounding.min())
        return found

    def _enclose(self, start: Floats, ratio: float) -> None:
        """Tries powers further and further out, until the best has a much worse one on either side."""
        extremes, unit = _LARGEST / self._ends, 1 / np.ptp(self._ends)
        powers = np.unique(start.clip(*extremes))
        while len(powers):
            self._rss(powers)
            further, worse = [], ratio * min(self.known.values())
            for end, extreme in zip((min(self.known), max(self.known)), extremes, strict=True):
                if self.known[end] <= worse and end == extreme:
                    raise self._no_maximum(extreme < 0)
                if self.known[end] <= worse:
                    further += [math.copysign(max(2 * abs(end), unit) * 2**k, extreme) for k in range(4)]
            powers = np.unique(np.clip(further, *extremes))

    def _no_maximum(self, downward: bool) -> NoMaximum:
        return NoMaximum(
            f"The likelihood is not seen to fall as the power of {self._name} "
            f"{'falls' if downward else 'rises'}, so the data single out no power."
        )

    def _bracket(self, ratio: float) -> tuple[float, float]:
        powers, rss = np.array(sorted(self.known.items())).T
        near = np.flatnonzero(rss <= ratio * rss.min())
        return float(powers[near[0] - 1]), float(powers[near[-1] + 1])


def _roots(coef: Array, domain: Floats) -> Floats:
    """The real ones of a Chebyshev series, within its domain."""
    sizes = np.abs(coef)
    roots = chebyshev.chebroots(coef[: np.flatnonzero(sizes >= 1e-17 * sizes.max())[-1] + 1])
    inside = roots.real[(roots.imag == 0) & (np.abs(roots.real) <= 1)]
    return np.asarray((domain[0] + domain[1] + inside * (domain[1] - domain[0])) / 2)


def _below(polynomial: Chebyshev, height: float, lowest: float) -> tuple[float, float]:
    """The range in which it is no higher than this. It is at its `lowest` somewhere in that range."""
    ends, coef = polynomial.domain, polynomial.coef.copy()
    coef[0] -= height
    at_ends = coef[::2].sum() + np.array([-1, 1]) * coef[1::2].sum()
    places = [*_roots(coef, ends), *ends[at_ends <= 0], lowest]
    return float(min(places)), float(max(places))
