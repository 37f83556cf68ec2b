"""Models side by side."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from betahat.arrays import Floats
from betahat.data import Frame
from betahat.errors import BetahatError, check_choice, check_count, check_level, listing, option
from betahat.linalg.descriptive import response_moments
from betahat.model import Fit, Residuals
from betahat.model.arguments import check_fits
from betahat.model.result_frames import frame
from betahat.parallel import numerics
from betahat.tables import Column, Element, Notes, Paragraph, Result, Table, numbers

BENEATH = {"std_error": "standard errors", "statistic": "t values", "p_value": "p-values", "interval": ""}
_STATISTICS = {
    "r2": "R-squared",
    "adj_r2": "Adj. R-squared",
    "rse": "Residual SE",
    "aic": "AIC",
    "bic": "BIC",
}


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    names: tuple[str, ...]
    """The models' headings."""
    fits: tuple[Fit, ...]
    """The models."""
    samples: tuple[int, ...]
    """Models with the same number here have the same rows and response, so their AIC and BIC compare."""
    baselines: tuple[int, ...]
    """Likewise for R², which needs the same weights and total sum of squares too."""
    beneath: str
    level: float
    digits: int
    stars: bool

    @property
    def table(self) -> Frame:
        """Every model's `tidy()`, one below the other."""
        return frame(self.fits[0]._model.output, self._coefficients())

    def glance(self) -> Frame:
        """A row of numbers for each model."""
        return frame(self.fits[0]._model.output, self._models())

    def blocks(self) -> Iterator[Element]:
        yield Paragraph(
            *(f"{name}: {_described(fit)}" for name, fit in zip(self.names, self.fits, strict=True))
        )
        terms = list(dict.fromkeys(name for fit in self.fits for name in fit.coef))
        labels = [*(line for term in terms for line in (term, "")), "Rows", *_STATISTICS.values()]
        columns = [Column("term", labels, label="")]
        for at, name in enumerate(self.names):
            texts, marks = zip(*self._cells(at, terms), strict=True)
            columns.append(Column(name, texts, numeric=True))
            if any(marks):
                columns.append(Column("", marks))
        yield Table(columns)
        beneath = BENEATH[self.beneath] or f"{100 * self.level:.8g}% confidence intervals"
        yield Paragraph(f"Beneath the estimates are {beneath}.", *([numbers.STARS_LEGEND] * self.stars))
        yield Notes(self.notes)

    def render(self, format: str = "text") -> str:
        return _LongTables(self).render(format) if format in ("csv", "json") else super().render(format)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if max(self.samples):
            responses = list(dict.fromkeys(fit._model.design.terms.response.text for fit in self.fits))
            cause = f"responses ({listing(responses)})" if len(responses) > 1 else "rows"
            notes.append(
                f"The models have different {cause}. R-squared, residual SE, AIC and BIC can be compared "
                "only where they have the same letter."
            )
        if self.baselines != self.samples:
            notes.append(
                "Some models differ in their weights, offset or intercept, so their R-squared and residual "
                "SE measure different things. Compare those only where they have the same letter."
            )
        said: dict[str, list[str]] = {}
        for name, fit in zip(self.names, self.fits, strict=True):
            for note in fit.notes:
                said.setdefault(note, []).append(name)
        return (*notes, *(f"{listing(names)}: {note}" for note, names in said.items()))

    def _cells(self, at: int, terms: Sequence[str]) -> Iterator[tuple[str, str]]:
        fit, tidy = self.fits[at], self._tidy(self.fits[at])
        places = {term: place for place, term in enumerate(fit.coef)}
        for term in terms:
            if term not in places or math.isnan(fit.coef[term]):
                yield from [("NA" if term in places else "", ""), ("", "")]
                continue
            row = {name: float(values[places[term]]) for name, values in tidy.items()}
            yield self._number(row["estimate"]), numbers.stars(row["p_value"]) * self.stars
            if self.beneath == "interval":
                yield f"[{self._number(row['conf_low'])}, {self._number(row['conf_high'])}]", ""
            else:
                write = numbers.p_value if self.beneath == "p_value" else numbers.number
                yield f"({write(row[self.beneath], self.digits)})", ""
        yield f"{fit.n:,}", ""
        for name in _STATISTICS:
            groups, value = self.samples if name in ("aic", "bic") else self.baselines, getattr(fit, name)
            places_shown = 1 if name in ("aic", "bic") else self.digits
            text = self._number(value) if name == "rse" else numbers.decimals(places_shown)([value])[0]
            yield text, _letter(groups[at]) if max(groups) else ""

    def _number(self, value: float) -> str:
        return numbers.number(value, self.digits)

    def _tidy(self, fit: Fit) -> dict[str, Floats]:
        tidy = fit.tidy(self.level)
        return {name: tidy[name].to_numpy() for name in list(tidy.columns)[1:]}

    def _coefficients(self) -> list[Column]:
        tables = [self._tidy(fit) for fit in self.fits]
        return [
            Column("model", tuple(n for n, fit in zip(self.names, self.fits, strict=True) for _ in fit.coef)),
            Column("term", tuple(term for fit in self.fits for term in fit.coef)),
            *(Column(name, np.concatenate([table[name] for table in tables])) for name in tables[0]),
        ]

    def _models(self) -> list[Column]:
        return [
            Column("model", self.names),
            Column("formula", tuple(fit._model.specification.line for fit in self.fits)),
            *(Column(name, [getattr(fit, name) for fit in self.fits]) for name in ("n", *_STATISTICS)),
            Column("aic_group", tuple(map(_letter, self.samples))),
            Column("r2_group", tuple(map(_letter, self.baselines))),
        ]


@dataclass(frozen=True)
class _LongTables(Result):
    """Programs get numbers in long tables, not the text of the cells."""

    comparison: Comparison

    def blocks(self) -> Iterator[Element]:
        yield Table(self.comparison._coefficients(), name="coefficients")
        yield Table(self.comparison._models(), name="models")
        yield Notes(self.comparison.notes)


@numerics()
def compare(
    *fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    names: Sequence[str] | None = None,
    beneath: str = "std_error",
    level: float = 0.95,
    digits: int = 4,
    stars: bool = True,
) -> Comparison:
    """Models side by side. R², AIC and BIC that cannot be compared are marked so.

    Parameters
    ----------
    *fits : Fit
        The models, or one list of them, or a mapping from their names to them.
    names : list of str, optional
        The columns' headings. By default (1), (2) and so on.
    beneath : {"std_error", "statistic", "p_value", "interval"}
        What is under each estimate.
    level : float
        That of the intervals.
    digits : int
        Significant digits.
    stars : bool
        Whether to mark small p-values.

    Returns
    -------
    Comparison
        Its `table` has every model's `tidy()`, and its `glance()` a row for each model.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins")
    >>> line = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> bh.compare(line, fit).glance()["r2"].round(3).to_list()
    [0.759, 0.783]
    """
    models: Any = fits[0] if len(fits) == 1 and isinstance(fits[0], list | tuple | dict) else fits
    if isinstance(models, Mapping):
        names, models = list(models) if names is None else names, list(models.values())
    check_fits("compare", *(models or [None]))
    check_choice("beneath", beneath, tuple(BENEATH))
    check_level(level)
    check_count("digits", digits, 1)
    names = [f"({at + 1})" for at in range(len(models))] if names is None else names
    if not isinstance(names, list | tuple) or not len(set(map(str, names))) == len(names) == len(models):
        raise BetahatError(
            f"{option('names')} must be a list of {len(models)} different names, one for each model."
        )
    samples = _groups(models, _Samples().same)
    group = dict(zip(models, samples, strict=True))
    baselines = _groups(models, lambda a, b: group[a] == group[b] and _same_baseline(a, b))
    options = beneath, level, min(digits, 17), bool(stars)
    return Comparison(tuple(map(str, names)), tuple(models), samples, baselines, *options)


def _described(fit: Fit) -> str:
    weights, errors = fit._model.design.model_terms.weights, fit._model.covariance.description
    return (
        fit._model.specification.line
        + (f"; weights {weights.text}" if weights else "")
        + (f"; errors {errors}" if errors else "")
    )


def _letter(group: int) -> str:
    return chr(ord("a") + group % 26) * (1 + group // 26)


def _groups(fits: Sequence[Fit], same: Callable[[Fit, Fit], bool]) -> tuple[int, ...]:
    firsts: list[Fit] = []
    groups = []
    for fit in fits:
        groups.append(next((at for at, first in enumerate(firsts) if same(first, fit)), len(firsts)))
        if groups[-1] == len(firsts):
            firsts.append(fit)
    return tuple(groups)


def _same_moments(one: Fit, other: Fit) -> bool:
    ours, theirs = (np.array(response_moments(fit._model.solution)) for fit in (one, other))
    if not (one._model.solution.spans_constant and other._model.solution.spans_constant):
        ours[:2], theirs[:2] = np.hypot(*ours[:2]), np.hypot(*theirs[:2])
    same_mean = abs(ours[0] - theirs[0]) <= 1e-9 * ours[1] + 1e-14 * abs(ours[0])
    return bool(same_mean and np.allclose(ours[1:], theirs[1:], 1e-9, 0))


def _same_baseline(one: Fit, other: Fit) -> bool:
    return one._model.solution.spans_constant == other._model.solution.spans_constant and _same_moments(
        one, other
    )


class _Samples:
    def __init__(self) -> None:
        self._digests: dict[Fit, int] = {}

    def same(self, one: Fit, other: Fit) -> bool:
        """Whether the responses hold the same values. Model files and long reads go by their moments."""
        if one.n != other.n:
            return False
        alike = (
            one._model.design.terms.response.text == other._model.design.terms.response.text
            and _same_moments(one, other)
        )
        if not (one._model.has_rows and other._model.has_rows) or (alike and one._model.scan.rows.streamed):
            return alike
        return self._digest(one) == self._digest(other)

    def _digest(self, fit: Fit) -> int:
        if fit not in self._digests:
            digest = xxhash.xxh3_64()
            for response in fit._model.each(_response):
                digest.update(response.data)
            self._digests[fit] = digest.intdigest()
        return self._digests[fit]


def _response(rows: Residuals) -> Floats:
    return np.add(rows.chunk.response, 0.0, dtype=np.float64)  # contiguous, and without negative zeros
