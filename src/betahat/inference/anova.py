"""Analysis of variance: of one model's terms, or between nested models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from betahat.data import Frame, Output
from betahat.errors import BetahatError, check_choice, listing, option
from betahat.inference import sums_of_squares
from betahat.inference.absorbed_tests import steps_in_effects
from betahat.inference.nesting import Placed, not_nested, place
from betahat.inference.sums_of_squares import SumOfSquares
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.result_frames import frame
from betahat.parallel import numerics
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Result, Table, numbers

_TYPES = {
    1: (sums_of_squares.sequential, "each term after those above it"),
    2: (sums_of_squares.marginal, "each term after all those that do not contain it"),
    3: (sums_of_squares.partial, "each term after all the others, with sum-to-zero contrasts"),
}


@dataclass(frozen=True, eq=False)
class Anova(Result):
    type: int | None
    """None between models."""
    formulas: tuple[str, ...]
    """Those of the models."""
    covariance: str | None
    """The covariance of the F tests, unless it is the classical one."""
    notes: tuple[str, ...]
    """Sentences on the fit and the tests."""
    _preamble: tuple[str, ...]
    _columns: tuple[Column, ...]
    _output: Output

    @property
    def table(self) -> Frame:
        """The numbers, as a frame."""
        return frame(self._output, self._columns)

    def blocks(self) -> Iterator[Element]:
        yield Heading("Analysis of Variance Table")
        yield Paragraph(*self._preamble, *([f"F tests: Wald, {self.covariance}"] if self.covariance else []))
        yield Table(self._columns, name="anova", nan="")
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        return {"type": self.type, "formulas": self.formulas, "covariance": self.covariance}


@numerics()
def anova(fit: Fit, *others: Fit, type: int | None = None) -> Anova:
    """F tests of one model's terms or, given several nested models, of each against the one before.

    It equals R's `anova`, and for types 2 and 3 `car::Anova`.

    Parameters
    ----------
    fit : Fit
        A model.
    *others : Fit
        Models of the same rows and response, each inside the next or containing it.
    type : {1, 2, 3}, optional
        For one model: 1 (the default) tests each term after those before it, 2 after all that do not contain
        it, and 3 after all the others, as sum-to-zero contrasts would.

    Returns
    -------
    Anova
        Its `table` has `term, df, sum_sq, mean_sq, statistic, p_value` or, between models, `model, df_resid,
        rss, df, sum_sq, statistic, p_value`.

    Raises
    ------
    BetahatError
        If the models are not nested, or differ in their rows, response or weights.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins")
    >>> bh.anova(fit, type=2).table["df"].to_list()
    [1, 2, 338]
    """
    if others and isinstance(others[0], int):
        raise BetahatError(f"Name the type, as in anova(fit, type={others[0]}).")
    check_fits("anova", fit, *others)
    if others and type is not None:
        raise BetahatError(f"{option('type')} is for the terms of one model. Leave it out to compare models.")
    if others:
        return _between((fit, *others))
    check_choice("type", 1 if type is None else type, tuple(_TYPES))
    return _within(fit, type or 1)


def _within(fit: Fit, kind: int) -> Anova:
    model, (find, meaning) = fit._model, _TYPES[kind]
    found = dict(zip(model.design.terms.labels, find(model), strict=True))
    robust = model.covariance.description if kind > 1 else None
    notes = _notes(fit, list(found.values()), robust)
    if model.covariance.description and not robust:
        notes.append(
            f"Sequential tests use the classical covariance, not {model.covariance.description}. "
            "Types 2 and 3 use the fit's own."
        )
    if empty := [label for label, effect in found.items() if not effect.df]:
        notes.append(f"No test of {listing(empty)}: other terms already span all that it would add.")
    if kind == 1:  # as in R
        found = {label: effect for label, effect in found.items() if effect.df}
    rows = [*found.values(), SumOfSquares(fit.df_resid, model.solution.residual_norm, np.nan)]
    df, squares = np.array([row.df for row in rows]), np.square([row.length for row in rows])
    columns = (
        Column("term", (*found, "Residuals"), label=""),
        Column("df", df, label="Df"),
        Column("sum_sq", squares, numbers.zapped(), label="Sum Sq"),
        Column("mean_sq", squares / np.where(df, df, np.nan), numbers.zapped(), label="Mean Sq"),
        *_tests(rows, model.covariance.df if robust else fit.df_resid, "F value"),
    )
    preamble: tuple[str, ...] = (
        f"Response: {model.design.terms.response.text}",
        f"Type {kind}: {meaning}",
    )
    if absorbed := model.design.terms.absorbed_labels:
        preamble += (f"Absorbed before every term: {', '.join(absorbed)}",)
    return Anova(kind, (model.specification.line,), robust, tuple(notes), preamble, columns, model.output)


def _between(fits: Sequence[Fit]) -> Anova:
    largest = max(reversed(fits), key=lambda fit: fit.n - fit.df_resid)
    if len({frozenset(fit._model.design.terms.absorbed_labels) for fit in fits}) > 1:
        return _models_table(fits, largest, steps_in_effects(fits, largest))
    placed = [place(fit, largest) for fit in fits]
    steps = []
    for before, after in pairwise(range(len(fits))):
        small, large = sorted((before, after), key=lambda at: fits[at]._model.solution.rank)
        if not placed[large].holds(placed[small]):
            raise not_nested(fits[before], fits[after])
        steps.append(_step(largest, placed[small], placed[large]))
    return _models_table(fits, largest, steps)


def _models_table(fits: Sequence[Fit], largest: Fit, steps: Sequence[SumOfSquares]) -> Anova:
    robust = largest._model.covariance.description
    notes = _notes(largest, steps, robust)
    if any(fit._model.covariance.description != robust for fit in fits):
        notes.append(
            f"The models' covariances differ. The tests use that of the largest: {robust or 'classical'}."
        )
    if not all(step.df for step in steps):
        notes.append(
            "Models whose columns have the same span are the same model, so there is nothing to test."
        )
    rows = [SumOfSquares(0, np.nan, np.nan), *steps]
    df = np.append(np.nan, -np.diff([fit.df_resid for fit in fits]))
    squares = np.sign(df) * np.square([row.length for row in rows])
    formulas = tuple(fit._model.specification.line for fit in fits)
    columns = (
        Column("model", np.arange(1, len(fits) + 1), label=""),
        Column("df_resid", [fit.df_resid for fit in fits], label="Res.Df"),
        Column("rss", [fit.rss for fit in fits], numbers.zapped(), label="RSS"),
        Column("df", df, numbers.decimals(0), label="Df"),
        Column("sum_sq", squares, numbers.zapped(), label="Sum of Sq"),
        *_tests(rows, largest._model.covariance.df, "F"),
    )
    preamble = tuple(f"Model {at}: {formula}" for at, formula in enumerate(formulas, 1))
    return Anova(None, formulas, robust, tuple(notes), preamble, columns, largest._model.output)


def _step(largest: Fit, small: Placed, large: Placed) -> SumOfSquares:
    added = sums_of_squares.beyond(small.span, large.span)
    gained = added @ small.shortfall
    effect = sums_of_squares.classical(largest._model, gained)
    if not largest._model.covariance.robust or not effect.df:
        return effect
    return effect._replace(statistic=largest._model.covariance.wald(gained, added))


def _tests(rows: Sequence[SumOfSquares], df_resid: int, label: str) -> tuple[Column, Column]:
    statistics = np.array([row.statistic for row in rows])
    p_values = special.fdtrc([row.df for row in rows], df_resid, statistics)
    return (
        Column("statistic", statistics, numbers.statistics(5), label=label),
        Column("p_value", p_values, numbers.p_values(4), label="Pr(>F)", stars=True),
    )


def _notes(fit: Fit, found: Sequence[SumOfSquares], robust: str | None) -> list[str]:
    notes = list(fit.notes)
    if robust:
        notes.append(
            f"F is on {fit._model.covariance.df:,} denominator degrees of freedom, and is not a ratio of the "
            "mean squares, which are the classical ones."
        )
        if any(effect.df and np.isnan(effect.statistic) for effect in found):
            notes.append("Where F is blank, the covariance is singular and cannot test so much at once.")
    return notes
