"""A fit's arithmetic, as a student would write it by hand."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.data import Frame, Output
from betahat.errors import BetahatError, check_count, check_level, listing, option, suggest
from betahat.inference.worked_steps import MOST_DIGITS, settle_digits
from betahat.inference.working import Working
from betahat.model import Fit, NamedVector
from betahat.model.arguments import check_fits
from betahat.model.fitted_model import FittedModel
from betahat.parallel import numerics
from betahat.tables import Column, Element, Equations, Heading, Notes, Paragraph, Result, Table
from betahat.tables.numbers import significant


@dataclass(frozen=True, eq=False)
class Explanation(Result):
    """What `explain` returns. It prints as text, is typeset in a notebook, and has `to_latex()`.

    Examples
    --------
    >>> import betahat as bh
    >>> working = bh.explain(bh.lm("y1 ~ x1", "example:anscombe"))
    >>> working.term, round(working.values["t_critical"], 3)
    ('x1', 2.262)
    """

    formula: str
    """That of the fit."""
    term: str | None
    """The coefficient whose standard error, test and interval are worked out; None if there is none."""
    level: float
    """That of the interval."""
    values: NamedVector
    """Each step's result, unrounded, by a name such as `x_mean`, `slope`, `ess` or `t_critical`."""
    notes: tuple[str, ...]
    """Those of the fit."""
    _working: tuple[Element, ...]
    _output: Output

    @property
    def sxx(self) -> float:
        """Σw(x - x̄)², or Σwx² for a line through the origin. NaN unless there is one predictor."""
        return self.values.get("sxx", math.nan)

    @property
    def sxy(self) -> float:
        """Σw(x - x̄)(y - ȳ), or Σwxy for a line through the origin. NaN unless there is one predictor."""
        return self.values.get("sxy", math.nan)

    @property
    def table(self) -> Frame:
        """`step, value`: the `values`, as a frame."""
        return self._output.table({"step": tuple(self.values), "value": np.array(self.values)})

    def blocks(self) -> Iterator[Element]:
        yield Heading(f"The working for {self.formula}")
        yield from self._working
        columns = {"step": tuple(self.values), "value": np.array(self.values)}
        yield Table([Column(name, values, shown=False) for name, values in columns.items()], name="steps")
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        return {name: getattr(self, name) for name in ("formula", "term", "level")}


@numerics()
def explain(fit: Fit, term: str | None = None, level: float = 0.95, digits: int = 4) -> Explanation:
    """The working behind a fit: each step as a formula, with its numbers put in.

    For a line these are the means, SXX and SXY, the slope and intercept, RSS, RSE, a standard error, t, t*
    and the interval, then TSS = ESS + RSS, R² and F. With several predictors the coefficients are taken as
    fitted. The results are those of R's `summary(lm())` and `confint`.

    Parameters
    ----------
    fit : Fit
        From `lm` or `load`.
    term : str, optional
        The coefficient to test, named as in `fit.coef`. By default it is the first after the intercept.
    level : float
        That of the confidence interval.
    digits : int
        The fewest significant digits. A number gets more where a later step needs them to come out as shown.

    Returns
    -------
    Explanation
        With `sxx`, `sxy`, and every step's result in `values` and `table`.

    Raises
    ------
    BetahatError
        If `term` is no coefficient of the fit, or is aliased, or the fit has absorbed effects.

    Examples
    --------
    >>> import betahat as bh
    >>> working = bh.explain(bh.lm("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 3, 5, 6]}))
    >>> round(working.sxx, 6), round(working.sxy, 6)
    (5.0, 7.0)
    >>> "b1 = SXY / SXX = 7 / 5 = 1.4" in str(working)
    True
    """
    check_fits("explain", fit)
    check_level(level)
    check_count("digits", digits, 1)
    if digits > MOST_DIGITS:
        raise BetahatError(f"{option('digits')} can be at most {MOST_DIGITS}, not {digits}.")
    model = fit._model
    if absorbed := model.design.terms.absorbed_labels:
        raise BetahatError(
            f"The effects of {listing(absorbed)} are absorbed, so the sums that one would work by hand "
            "do not give this fit. Put them before the |, as factor() terms, to see the working."
        )
    names, column = model.design.layout.names, _column(model, term)
    working = Working(model, column, level, int(digits))
    sections = list(working.sections())
    steps = [step for section in sections for step in section.steps]
    settle_digits(steps)

    blocks: list[Element] = [Paragraph(*working.legend())]
    if working.line is None and not working.only_mean and column is not None:
        symbols = [working.coefficient(at).text for at in range(len(names))]
        columns = [
            Column("", symbols),
            Column("Coefficient", names),
            Column("Estimate", np.array(fit.coef), significant(digits)),
        ]
        blocks.append(
            Table(columns, caption="Least squares finds the coefficients together:", nan="NA", gap=2)
        )
    for number, (prose, own) in enumerate(sections, 1):
        blocks += [Paragraph(f"{number}. {prose[0]}", *prose[1:]), Equations([step.sides() for step in own])]
    results = {step.name: step.result.value for step in steps}
    values = NamedVector(list(results), np.array(list(results.values()), np.float64), "value")
    tested = None if column is None else names[column]
    return Explanation(
        model.specification.line, tested, level, values, fit.notes, tuple(blocks), model.output
    )


def _column(model: FittedModel, term: str | None) -> int | None:
    names, solution = model.design.layout.names, model.solution
    kept: list[int] = np.flatnonzero(~solution.aliased).tolist()
    if term is None:
        return next(iter(kept[solution.intercept :] or kept), None)
    if term not in names:
        raise BetahatError(f"The model has no coefficient {term!r}. {suggest(str(term), names)}".strip())
    if names.index(term) not in kept:
        raise BetahatError(f"{term} is aliased, so it has no estimate. Choose another {option('term')}.")
    return names.index(term)
