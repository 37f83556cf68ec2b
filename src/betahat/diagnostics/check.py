"""The four assumptions of regression, the most influential rows and the collinear terms, in one printout."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from betahat.data import Frame, Output
from betahat.diagnostics.assumption import TESTS, Assumption, on_chance, untested
from betahat.diagnostics.breusch_pagan import constant_variance
from betahat.diagnostics.few_values import few_valued
from betahat.diagnostics.hints import MOST_CODES, hints
from betahat.diagnostics.independence import independence
from betahat.diagnostics.influential_rows import InfluenceFinding, InfluentialRow, influential_rows, is_exact
from betahat.diagnostics.normality import normality
from betahat.diagnostics.remedies import Remedies
from betahat.diagnostics.reset import linearity
from betahat.diagnostics.residual_sums import leaves_out_effects, residual_sums
from betahat.diagnostics.row_labels import row_label
from betahat.diagnostics.row_order import RowOrder
from betahat.diagnostics.vif import vif
from betahat.errors import BetahatError, check_level, counted, suggest
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.fitted_model import FittedModel
from betahat.model.result_frames import frame
from betahat.parallel import numerics
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Preformatted, Result, Table, numbers

_LINE = 100


@dataclass(frozen=True, eq=False)
class Check(Result):
    """What `check` returns. `result["linearity"]` is one of its `assumptions`, and iterating gives each.

    Attributes
    ----------
    formula : str
        The fit's.
    assumptions : tuple of Assumption
        Linearity, independence, constant variance and normality.
    influential : tuple of InfluentialRow
        Up to five rows of leverage 1. Then, largest Cook's distance first, the five of largest distance and
        up to five whose leverage is 0.9 or more.
    influence_verdict : str
        What those rows mean for the fit.
    strong_influence : str
        The part of that verdict that casts doubt on the fit. It is empty if no row has such influence.
    collinear : mapping
        The strongly collinear terms, and their VIFs.
    hints : tuple of str
        Signs that another kind of model was meant: a response of two values, or numbers that may be codes.
    alpha : float
        The level at which a test rejects.
    notes : tuple of str
        The fit's notes, and then those on the tests.
    shell : bool
        Whether the remedies print as commands, instead of Python.

    Examples
    --------
    >>> import betahat as bh
    >>> result = bh.check(bh.lm("y ~ x", {"x": [8, 8, 8, 8, 19], "y": [6.6, 5.8, 7.7, 8.8, 12.5]}))
    >>> [assumption.name for assumption in result]
    ['linearity', 'independence', 'constant variance', 'normality']
    >>> result.influential[0].row, result.collinear
    (5, {})
    >>> print(result.strong_influence)
    Row 5 alone sets the slope of x (leverage 1): the other rows can neither estimate nor check that.
    """

    formula: str
    assumptions: tuple[Assumption, ...]
    influential: tuple[InfluentialRow, ...]
    influence_verdict: str
    strong_influence: str
    collinear: Mapping[str, float]
    hints: tuple[str, ...]
    alpha: float
    notes: tuple[str, ...]
    _labels: tuple[str, ...]
    """Of the influential rows."""
    _output: Output
    shell: bool = False

    def __getitem__(self, name: str) -> Assumption:
        if name not in TESTS:
            raise BetahatError(f"There is no assumption {name!r}. {suggest(str(name), TESTS)}")
        return self.assumptions[list(TESTS).index(name)]

    def __iter__(self) -> Iterator[Assumption]:
        return iter(self.assumptions)

    @property
    def table(self) -> Frame:
        """A row for each assumption.

        Returns
        -------
        table
            `assumption, test, statistic, p_value, verdict, status, size`, as in `Assumption`.

        Examples
        --------
        >>> import betahat as bh
        >>> list(bh.check(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")).table["test"])
        ['RESET', 'Durbin-Watson', 'Breusch-Pagan', 'Shapiro-Wilk']
        """
        return frame(self._output, self._columns())

    def blocks(self) -> Iterator[Element]:
        yield Heading(f"Assumptions of {self.formula}")
        yield Table(self._columns(), name="assumptions", nan="", gap=2)
        yield from map(Paragraph, filter(None, [on_chance(self, self.alpha), *self.hints]))
        for assumption in self.assumptions:
            yield Paragraph(f"{assumption.name.capitalize()}: {assumption.verdict}")
            if remedies := self._remedies(assumption):
                yield Preformatted("\n".join(f"  # {advice}\n  {call}" for advice, call in remedies))
        if self.influential:
            rows, cooks_d, leverage, student = zip(*self.influential, strict=True)
            columns = [
                Column("row", rows, shown=False),
                Column("label", self._labels, label="Row"),
                Column("cooks_d", cooks_d, label="Cook's D"),
                Column("leverage", leverage, label="Leverage"),
                Column("student_residual", student, label="Studentised residual"),
            ]
            yield Table(columns, name="influential", caption="Most influential rows:", nan="", gap=2)
        yield Paragraph(self.influence_verdict)
        if self.collinear:
            columns = [
                Column("term", list(self.collinear), label=""),
                Column("vif", list(self.collinear.values()), label="VIF"),
            ]
            yield Table(columns, name="collinear", caption="Strongly collinear terms:", gap=2)
        yield Paragraph(self.collinearity_verdict)
        yield Notes(self.notes)

    @property
    def collinearity_verdict(self) -> str:
        """What the `collinear` terms mean for the fit.

        Returns
        -------
        str

        Examples
        --------
        >>> import betahat as bh
        >>> bh.check(bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")).collinearity_verdict
        'No terms are strongly collinear.'
        """
        if not self.collinear:
            return "No terms are strongly collinear."
        verdict = (
            "Such terms' own coefficients are much less precise than they would be if the terms were "
            "unrelated. Predictions are not harmed, for rows in which the terms move together as they do "
            "here."
        )
        if any(mark in term for term in self.collinear for mark in ":^"):
            verdict += " In powers and interactions, centring the numbers removes much of this."
        return verdict

    def facts(self) -> Mapping[str, Any]:
        remedies = [
            {"assumption": assumption.name, "advice": advice, "call": call}
            for assumption in self.assumptions
            for advice, call in self._remedies(assumption)
        ]
        facts = {"formula": self.formula, "hints": self.hints, "remedies": remedies}
        return facts | {"influential": [], "collinear": []}

    def render(self, format: str = "text") -> str:
        rendered = super().render(format)
        if format != "text":
            return rendered
        prose = {line for block in self.blocks() if isinstance(block, Paragraph) for line in block.lines}
        wrap = textwrap.TextWrapper(_LINE, break_long_words=False, break_on_hyphens=False).fill
        return "\n".join(wrap(line) if line in prose else line for line in rendered.split("\n"))

    def _remedies(self, assumption: Assumption) -> list[tuple[str, str]]:
        return [
            (remedy.advice, remedy.command if self.shell else remedy.call) for remedy in assumption.remedies
        ]

    def _columns(self) -> list[Column]:
        def of(name: str) -> tuple[Any, ...]:
            return tuple(getattr(assumption, name) for assumption in self.assumptions)

        def each(write: Any) -> numbers.Format:
            return lambda values: list(map(write, values))

        return [
            Column("assumption", of("name"), label=""),
            Column("test", of("test"), label="Test"),
            Column("statistic", list(of("statistic")), each(numbers.number), label="Statistic"),
            Column("p_value", list(of("p_value")), each(numbers.p_value), label="p-value"),
            Column("verdict", of("verdict"), shown=False),
            Column("status", of("status"), label="Verdict"),
            Column("size", list(of("size")), shown=False),
        ]


def check(fit: Fit, alpha: float = 0.05, *, order: str | None = None) -> Check:
    """Test linearity, independence, constant variance and normality, and find influential rows.

    The tests equal R's `lmtest::resettest`, `dwtest(alternative = "two.sided", order.by = )`, `bptest` and
    `shapiro.test`. An assumption is violated if its test rejects and the departure is large enough to
    matter. The result then offers remedies, as calls that can be pasted.

    Parameters
    ----------
    fit : Fit
        From `lm`. A loaded model has no rows to check.
    alpha : float, default 0.05
        The level at which a test rejects.
    order : str, optional
        The column of numbers or dates that orders the rows, such as time. It need not be in the model.
        Without it, independence is tested in the table's order, and a rejection is only `"unclear"`, unless
        the fit has declared that order by `vcov="HAC"`.

    Returns
    -------
    Check

    Raises
    ------
    DataError
        If `order` names no column, or one that holds text, has one value, or is missing in a row used.
    LimitError
        If a streamed table is too large to be put in that order. A sorted one can be of any size.

    Examples
    --------
    >>> import betahat as bh
    >>> result = bh.check(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"))
    >>> result["linearity"].status, result["normality"].status
    ('violated', 'ok')
    >>> result["linearity"].remedies[0].advice
    'Add I(flipper_length_mm^2) + I(flipper_length_mm^3), to follow the curve'

    In the order of a column:

    >>> days = [(7 * k) % 60 for k in range(60)]
    >>> fit = bh.lm("sales ~ 1", {"day": days, "sales": [day % 20 for day in days]})
    >>> bh.check(fit, order="day")["independence"].status
    'violated'
    """
    check_fits("check", fit)
    check_level(alpha, "alpha")
    with numerics():
        return check_in_order(fit, alpha, None if order is None else RowOrder.of(fit._model, order))


@numerics()
def check_in_order(fit: Fit, alpha: float, order: RowOrder | None) -> Check:
    model, notes = fit._model, list(fit.notes)
    estimator, few = model.covariance.estimator, few_valued(model, MOST_CODES)
    if is_exact(model):
        found = [untested(name, "the fit is exact, so it has no errors to examine") for name in TESTS]
        influence = InfluenceFinding(
            (), "Influence is not judged, since the fit passes through every row.", ""
        )
    else:
        sums, durbin_watson = residual_sums(model, order)
        serial = independence(model, durbin_watson, order, alpha)
        spread = constant_variance(model, sums, alpha)
        doubts = estimator.robust or "violated" in (serial.status, spread.status)
        found = [linearity(model, sums, alpha, doubts), serial, spread, normality(model, sums, alpha)]
        binary = len(few.get(model.design.terms.response, ())) == 2
        found = list(map(Remedies(model, sums, binary).added_to, found))
        influence = influential_rows(model, sums.influence)
        notes += _notes(model, order, sums.influence.exact)
    return Check(
        model.specification.line,
        tuple(found),
        *influence,
        vif(fit).collinear,
        tuple(hints(model, few)),
        alpha,
        tuple(notes),
        tuple(row_label(model.output, found.row - 1) for found in influence.rows),
        model.output,
    )


def _notes(model: FittedModel, order: RowOrder | None, exact_rows: int) -> Iterator[str]:
    estimator = model.covariance.estimator
    if model.design.model_terms.weights:
        yield "The tests are of the residuals times the root of their weights."
    if model.covariance.description:
        yield f"These tests use the classical covariance, not {model.covariance.description}."
    if leaves_out_effects(model) and model.solution.has_leverage:
        yield "The test of constant variance looks at the predictors, and not at the absorbed levels."
    if estimator.clusters or estimator.serial:
        yield "Where errors are correlated, the tests of the other three assumptions reject too often."
    if order and order.ranks is not None and estimator.serial:
        yield (
            "The fit's Newey-West errors use the rows' order in the table, which is not that of "
            f"{order.column}. Sort the table by {order.column}, and fit it again."
        )
    if order and order.ties:
        yield f"Rows that tie in {order.column} keep the table's order ({counted(order.ties, 'tie')})."
    if exact_rows:
        yield (
            f"The fit passes exactly through {counted(exact_rows, 'row')} of leverage 1. Such a row has no "
            "Cook's distance, and its residual of 0 can upset the tests of variance and normality."
        )
