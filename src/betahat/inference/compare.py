"""Models side by side."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from betahat.arrays import Floats
from betahat.by_group.fits import GroupFits
from betahat.data import Frame
from betahat.errors import BetahatError, LimitError, check_choice, check_level, listing, option
from betahat.formula import Node
from betahat.inference.comparability import Model, comparable, response
from betahat.inference.compare_rows import ChosenRows, chosen_rows
from betahat.inference.compare_style import Digits, Stars
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.penalized_model import NO_INFERENCE
from betahat.model.result_frames import frame
from betahat.parallel import numerics
from betahat.tables import Column, Element, Notes, Numeral, Paragraph, Result, Table, numbers

BENEATH = {"std_error": "standard errors", "statistic": "t values", "p_value": "p-values", "interval": ""}
MOST_GROUPS = 200

_INFERENCE = ("std_error", "statistic", "p_value", "conf_low", "conf_high")
_STATISTICS = {
    "n": "N",
    "r2": "R-squared",
    "adj_r2": "Adj. R-squared",
    "within_r2": "Within R-squared",
    "rse": "Residual SE",
    "aic": "AIC",
    "bic": "BIC",
    "penalty": "Penalty",
    "components": "Components",
    "cv_mse": "CV MSE",
}
_ALWAYS = ("n", "r2", "adj_r2", "rse", "aic", "bic")  # the columns of every `glance`
_FACTOR = ("factor", "as.factor", "C", "ordered", "as.ordered")
_RESPONSE, _METHOD, _ERRORS = "Response", "Method", "Std. errors"

_Cells: TypeAlias = list[Numeral | str]
Models: TypeAlias = Model | GroupFits


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """What `compare` returns.

    Examples
    --------
    >>> import betahat as bh
    >>> bh.compare(bh.lm_by("body_mass_g ~ sex", "example:penguins", by="species")).names
    ('Adelie', 'Chinstrap', 'Gentoo')
    """

    names: tuple[str, ...]
    """The models' headings."""
    fits: tuple[Model, ...]
    """The models."""
    samples: tuple[int, ...]
    """Models with the same number here have the same rows and response, so their AIC and BIC compare."""
    baselines: tuple[int, ...]
    """Likewise for R², which needs the same weights and total sum of squares too."""
    beneath: str
    """What is under each estimate."""
    level: float
    """That of the intervals."""
    _rows: ChosenRows
    _digits: Digits
    _stars: Stars
    _remarks: tuple[str, ...]

    @property
    def table(self) -> Frame:
        """Every model's `tidy()` for the coefficients shown, one below the other, and any `label`s."""
        return frame(self.fits[0]._model.output, self._coefficients())

    def glance(self) -> Frame:
        """A row of numbers for each model.

        Returns
        -------
        DataFrame
            `model, formula, n, r2, adj_r2, rse, aic, bic`; `within_r2, penalty, components` and `cv_mse` if a
            model has them; and the letters `aic_group` and `r2_group`, which comparable models share.

        Examples
        --------
        >>> import betahat as bh
        >>> fits = bh.lm_by("body_mass_g ~ sex", "example:penguins", by="species")
        >>> bh.compare(fits).glance()["n"].to_list()
        [146, 68, 119]
        """
        return frame(self.fits[0]._model.output, self._models())

    def blocks(self) -> Iterator[Element]:
        described = _by_text(self.names, [[_described(fit)] for fit in self.fits])
        lines = (
            f"{'Every model' if len(n) == len(self.fits) > 2 else listing(n)}: {text}"
            for text, n in described.items()
        )
        yield Paragraph(*lines)
        parts = [self._estimate_rows(), self._setting_rows(), self._statistic_rows()]
        labels, *cells = zip(*(row for part in parts for row in part), strict=True) if any(parts) else [()]
        columns = [Column(name, own, numeric=True) for name, own in zip(self.names, cells, strict=False)]
        rules = {len(parts[0]), len(parts[0]) + len(parts[1])} - {0, len(labels)}
        yield Table([Column("term", labels, label=""), *columns], gap=2, rules=rules)
        if any(isinstance(fit, Fit) for fit in self.fits):
            beneath = BENEATH[self.beneath] or f"{numbers.percent(self.level)} confidence intervals"
            yield Paragraph(f"Beneath the estimates are {beneath}.", *filter(None, [self._stars.legend]))
        # Programs get numbers in long tables, not the text of the cells.
        yield Table(self._coefficients(), name="coefficients")
        yield Table(self._models(), name="models")
        yield Notes(self.notes)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what cannot be compared, and the models' own."""
        notes = []
        lettered = {_STATISTICS[name] for name in self._statistics if self._groups(name)} - self._rows.dropped
        if max(self.samples) and lettered:
            responses = list(dict.fromkeys(map(response, self.fits)))
            cause = f"responses ({listing(responses)})" if len(responses) > 1 else "rows"
            notes.append(
                f"The models have different {cause}. R-squared, residual SE, AIC and BIC can be compared "
                "only where they have the same letter."
            )
        if self.baselines != self.samples and lettered:
            notes.append(
                "Some models differ in their weights, offset or intercept, so their R-squared and residual "
                "SE measure different things. Compare those only where they have the same letter."
            )
        if hidden := self._rounded_away():
            notes.append(
                f"For {listing(hidden)}, a number that is not 0 shows as {self._digits.number(0)}. "
                f"Use larger units or more {option('decimals')}."
            )
        own = [fit.notes for fit in self.fits]
        said = {note: names for note, names in _by_text(self.names, own).items() if note not in self._remarks}
        return (*notes, *self._remarks, *(f"{listing(names)}: {note}" for note, names in said.items()))

    @cached_property
    def _tidy(self) -> list[dict[str, dict[str, float]]]:
        """For each model, the numbers of each coefficient that is shown."""
        found = []
        for fit in self.fits:
            columns = _coefficient_table(fit, self.level)
            places = {name: at for at, name in enumerate(fit.coef)}
            shown = (name for name in places if name in self._rows.coefficients)
            found.append(
                {
                    name: {key: float(values[places[name]]) for key, values in columns.items()}
                    for name in shown
                }
            )
        return found

    @cached_property
    def _statistics(self) -> dict[str, list[float]]:
        return _statistics(self.fits)

    def _estimate_rows(self) -> list[_Cells]:
        tested = any(isinstance(fit, Fit) for fit in self.fits)
        blank: _Cells = [""] * len(self.fits)
        rows = {label: ([label, *blank], ["", *blank]) for label in self._rows.coefficients.values()}
        for at, (fit, tidy) in enumerate(zip(self.fits, self._tidy, strict=True), 1):
            for name, row in tidy.items():
                above, below = rows[self._rows.coefficients[name]]
                if math.isnan(estimate := row["estimate"]):
                    above[at] = "NA"
                elif isinstance(fit, PenalizedFit):  # whose exact 0 is a column left out
                    above[at] = Numeral(estimate, self._digits.number(estimate) if estimate else "0")
                else:
                    above[at] = Numeral(
                        estimate, self._digits.number(estimate), self._stars.mark(row["p_value"])
                    )
                    below[at] = self._beneath(row)
        return [row for pair in rows.values() for row in pair[: 1 + tested]]

    def _beneath(self, row: Mapping[str, float]) -> Numeral | str:
        write = self._digits.p_value if self.beneath == "p_value" else self._digits.number
        if self.beneath == "interval":
            return f"[{write(row['conf_low'])}, {write(row['conf_high'])}]"
        return Numeral(row[self.beneath], f"({write(row[self.beneath])})")

    def _setting_rows(self) -> list[_Cells]:
        labels = self._rows.labels
        rows: list[_Cells] = []
        for name, cells in _settings(self.fits, labels).items():
            if name not in self._rows.dropped:
                rows.append([labels.get(name, name), *cells])
        for factor, spellings in _absorbed(self.fits).items():
            if self._rows.dropped.isdisjoint(spellings):
                label = next((labels[name] for name in spellings if name in labels), spellings[0])
                has = ("Yes" if factor in _fixed_effects(fit) else "No" for fit in self.fits)
                rows.append([f"{label} fixed effects", *has])
        return rows

    def _statistic_rows(self) -> list[_Cells]:
        rows: list[_Cells] = []
        for name, values in self._statistics.items():
            if (label := _STATISTICS[name]) not in self._rows.dropped:
                marks = [*map(_letter, self._groups(name))] or [""] * len(values)
                cells = (
                    Numeral(value, self._written(name, value), mark) if _has(fit, name) else ""
                    for fit, value, mark in zip(self.fits, values, marks, strict=True)
                )
                rows.append([self._rows.labels.get(label, label), *cells])
        return rows

    def _written(self, statistic: str, value: float) -> str:
        if statistic in ("n", "components"):
            return f"{value:,.0f}"
        if statistic in ("aic", "bic"):
            return numbers.decimals(1)([value])[0]
        if statistic == "penalty":
            return numbers.number(value)
        return self._digits.share(value) if statistic.endswith("r2") else self._digits.number(value)

    def _groups(self, statistic: str) -> Sequence[int]:
        """The models in which a statistic can be compared share a number. Empty if it can be in all."""
        if statistic in ("n", "within_r2", "penalty", "components"):
            return ()
        groups = self.samples if statistic in ("aic", "bic") else self.baselines
        return groups if max(groups) else ()

    def _rounded_away(self) -> list[str]:
        """The rows in which the decimals show nothing of a standard error, or of an estimate without one."""
        sizes = (
            (name, row["estimate" if math.isnan(row["std_error"]) else "std_error"])
            for tidy in self._tidy
            for name, row in tidy.items()
        )
        return list(
            dict.fromkeys(self._rows.coefficients[name] for name, size in sizes if self._digits.hides(size))
        )

    def _coefficients(self) -> list[Column]:
        terms = tuple(term for tidy in self._tidy for term in tidy)
        columns: dict[str, Any] = {
            "model": tuple(name for name, tidy in zip(self.names, self._tidy, strict=True) for _ in tidy),
            "term": terms,
        }
        for name in ("estimate", *_INFERENCE):
            columns[name] = np.array([row[name] for tidy in self._tidy for row in tidy.values()])
        if self._rows.labels:
            columns["label"] = tuple(self._rows.coefficients[term] for term in terms)
        return [Column(name, values, shown=False) for name, values in columns.items()]

    def _models(self) -> list[Column]:
        columns: dict[str, Any] = {
            "model": self.names,
            "formula": tuple(fit._model.specification.line for fit in self.fits),
            **{name: [math.nan] * len(self.fits) for name in _ALWAYS},
            **self._statistics,
            "aic_group": tuple(map(_letter, self.samples)),
            "r2_group": tuple(map(_letter, self.baselines)),
        }
        return [Column(name, values, shown=False) for name, values in columns.items()]


@numerics()
def compare(
    *fits: Models | Sequence[Models] | Mapping[str, Models],
    names: Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    beneath: str = "std_error",
    level: float = 0.95,
    digits: int | None = None,
    decimals: int | None = None,
    stars: bool | Sequence[float] = True,
) -> Comparison:
    """Models side by side, as in R's `modelsummary`. R², AIC and BIC that cannot be compared are marked.

    Parameters
    ----------
    *fits : Fit, PenalizedFit or GroupFits
        The models, or one list of them, or a mapping from their names to them. Each group is a model.
    names : list of str, optional
        The columns' headings. By default (1), (2) and so on, or the groups' keys.
    keep : str or list of str, optional
        The terms or coefficients to show, in this order.
    drop : str or list of str, optional
        Terms or coefficients to leave out, or rows below them, such as "AIC".
    labels : mapping, optional
        Text in place of the name of a coefficient, term, variable or other row.
    beneath : {"std_error", "statistic", "p_value", "interval"}
        What is under each estimate.
    level : float
        That of the intervals.
    digits : int, optional
        Significant digits. By default 4.
    decimals : int, optional
        A fixed number of decimals instead.
    stars : bool or list of float
        Whether to mark small p-values with R's codes, or the levels below each of which they get a star.

    Returns
    -------
    Comparison
        Its `table` has every model's `tidy()`, and its `glance()` a row for each model.

    Raises
    ------
    BetahatError
        If a name is in none of the models, or an `lm_by` result has more than 200 groups.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins")
    >>> line = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> bh.compare(line, fit).glance()["r2"].round(3).to_list()
    [0.759, 0.783]
    >>> bh.compare(line, fit, keep="species", labels={"species": "Species"}).table["label"].to_list()
    ['Species: Chinstrap', 'Species: Gentoo']
    """
    check_choice("beneath", beneath, tuple(BENEATH))
    check_level(level)
    style = Digits.of(digits, decimals), Stars.of(stars)
    headings, models, remarks = _columns(fits)
    names = headings if names is None else names
    if not isinstance(names, list | tuple) or not len(set(map(str, names))) == len(names) == len(models):
        raise BetahatError(
            f"{option('names')} must be a list of {len(models)} different names, one for each model."
        )
    if not any(isinstance(fit, Fit) for fit in models) and (beneath != "std_error" or style[1].levels):
        raise BetahatError(f"{NO_INFERENCE} Leave out {option('stars' if style[1].levels else 'beneath')}.")
    clusters = [name for fit in models for name in fit._model.specification.estimator.clusters]
    others = [
        _RESPONSE,
        *_settings(models, {}),
        *(name for spellings in _absorbed(models).values() for name in spellings),
        *map(_STATISTICS.__getitem__, _statistics(models)),
    ]
    rows = chosen_rows([fit._model.design for fit in models], others, clusters, keep, drop, labels)
    return Comparison(
        tuple(map(str, names)),
        tuple(models),
        *comparable(models),
        beneath,
        level,
        rows,
        *style,
        tuple(remarks),
    )


def _columns(fits: tuple[Any, ...]) -> tuple[list[str], list[Model], list[str]]:
    """The heading and the model of each column, and notes on the groups."""
    given: Any = fits[0] if len(fits) == 1 and isinstance(fits[0], list | tuple | Mapping) else fits
    if isinstance(given, GroupFits):
        given = [given]
    named = isinstance(given, Mapping)
    items = list(given.items()) if named else [(f"({at})", fit) for at, fit in enumerate(given, 1)]
    headings, models, remarks = list[str](), list[Model](), list[str]()
    if not items:
        check_fits("compare", None)
    for name, fit in items:
        if not isinstance(fit, GroupFits):
            if not isinstance(fit, PenalizedFit):
                check_fits("compare", fit)
            headings.append(str(name))
            models.append(fit)
            continue
        if len(fit) > MOST_GROUPS:
            raise LimitError(
                f"There are {len(fit):,} groups, and a comparison has room for {MOST_GROUPS}. Choose some of "
                "them, or use the long table that the groups print."
            )
        prefix = f"{name} " if named or len(items) > 1 else ""
        headings += [prefix + _key(key) for key in fit]
        models += fit.values()
        remarks += [f"{prefix}{_key(key)} could not be fitted. {why}" for key, why in fit.failures.items()]
        remarks += fit.notes
    if not models:
        raise BetahatError(f"There is no model to compare. {' '.join(remarks[:1])}")
    return headings, models, list(dict.fromkeys(remarks))


def _key(key: object) -> str:
    return " / ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _coefficient_table(fit: Model, level: float) -> Mapping[str, Floats]:
    if isinstance(fit, Fit):
        return fit._model.coefficient_table(level)
    return {
        "estimate": np.array([*fit.coef.values()]),
        **dict.fromkeys(_INFERENCE, np.full(len(fit.coef), np.nan)),
    }


def _has(fit: Model, statistic: str) -> bool:
    if isinstance(fit, Fit):
        return statistic in _ALWAYS or (statistic == "within_r2" and bool(fit._model.design.absorbed))
    return statistic in ("n", "r2", fit._model.method.parameter) or (
        statistic == "cv_mse" and not math.isnan(fit.cv_mse)
    )


def _statistics(fits: Sequence[Model]) -> dict[str, list[float]]:
    """Those that any of the models has."""
    return {
        name: [getattr(fit, name) if _has(fit, name) else math.nan for fit in fits]
        for name in _STATISTICS
        if any(_has(fit, name) for fit in fits)
    }


def _absorbed(fits: Sequence[Model]) -> dict[frozenset[str], list[str]]:
    """The ways in which the models write each absorbed factor."""
    found: dict[frozenset[str], list[str]] = {}
    for fit in fits:
        for factor in fit._model.design.absorbed:
            found.setdefault(_crossed(factor.variables), []).append(factor.label)
    return found


def _fixed_effects(fit: Model) -> set[frozenset[str]]:
    """The factors whose every level has a free effect: those absorbed, and those that are dummies."""
    design = fit._model.design
    factors = set(design.layout.factors) if isinstance(fit, Fit) else set()
    return set(map(_crossed, [*design.terms.absorbed, *filter(factors.issuperset, design.terms.terms)]))


def _crossed(term: Sequence[Node]) -> frozenset[str]:
    """The same for a:b, b:a, factor(a):b and interaction(a, b)."""
    found = set[str]()
    for node in term:
        plain = node.kind == "call" and not any(node.labels)
        wraps = plain and (node.value == "interaction" or (node.value in _FACTOR and len(node.parts) == 1))
        found |= _crossed(node.parts) if wraps else {node.text}
    return frozenset(found)


def _settings(fits: Sequence[Model], labels: Mapping[str, str]) -> dict[str, list[str]]:
    """The rows that say in words how each model was fitted."""
    rows = {}
    responses = list(map(response, fits))
    if len(set(responses)) > 1 or not labels.keys().isdisjoint([_RESPONSE, *responses]):
        rows[_RESPONSE] = [labels.get(name, name) for name in responses]
    if any(isinstance(fit, PenalizedFit) for fit in fits):
        rows[_METHOD] = ["Least squares" if isinstance(fit, Fit) else fit.method for fit in fits]
    if any(isinstance(fit, Fit) for fit in fits):
        rows[_ERRORS] = [_errors(fit, labels) if isinstance(fit, Fit) else "" for fit in fits]
    return rows


def _errors(fit: Fit, labels: Mapping[str, str]) -> str:
    estimator = fit._model.covariance.estimator
    clusters = [labels.get(name, name) for name in estimator.clusters]
    return f"by {listing(clusters)}" if clusters else estimator.name


def _described(fit: Model) -> str:
    weights, chosen = fit._model.design.model_terms.weights, fit._model.specification.options()
    errors = fit._model.covariance.description if isinstance(fit, Fit) else None
    return (
        fit._model.specification.line
        + (f"; weights {weights.text}" if weights else "")
        + (f"; subset {chosen['subset']}" if "subset" in chosen else "")
        + "".join(f"; {coding} contrasts for {name}" for name, coding in chosen.get("contrasts", {}).items())
        + (f"; errors {errors}" if errors else "")
    )


def _by_text(names: Sequence[str], texts: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """The models of which each text is said."""
    said: dict[str, list[str]] = {}
    for name, own in zip(names, texts, strict=True):
        for text in own:
            said.setdefault(text, []).append(name)
    return said


def _letter(group: int) -> str:
    return chr(ord("a") + group % 26) * (1 + group // 26)
