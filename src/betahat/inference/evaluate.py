"""How well a fit predicts other data, and how well a line chosen by hand does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from betahat import formula
from betahat.arrays import Array, Floats, Indices, read_only
from betahat.data import Frame, Output, Source
from betahat.design.columns import select_rows
from betahat.errors import BetahatError, DataError, listing, option
from betahat.inference.given_model import check_levels_shown, learnt_from_rows, scan_by_names
from betahat.inference.scoring import Score, Scorer, has_columns, on_absent_response
from betahat.io.opening import Data, open_source
from betahat.model import Fit
from betahat.model.arguments import Coefficients, check_fits, chosen_coefficients
from betahat.model.equation import overall
from betahat.model.estimate import Estimate, estimate, solve_design
from betahat.model.fitted_model import FittedModel
from betahat.model.fitting import model_terms_of
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.result_frames import frame
from betahat.model.specification import Specification
from betahat.parallel import numerics
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Preformatted, Result, Table, numbers

_SHOWN_ROWS = 20


@dataclass(frozen=True, eq=False)
class Evaluation(Result):
    """Where the data has no response there are `fitted` values alone, and the sums are NaN."""

    formula: str
    """That of the model."""
    n: int
    """The number of rows used."""
    rss: float
    """The sum of their squared residuals."""
    mse: float
    """RSS / n."""
    r2: float
    """1 - RSS/TSS, where TSS is that of these rows. It is negative if their own mean predicts them better."""
    baseline: Score | None
    """The fit on its training rows or, for a line chosen by hand, the least-squares line on these rows."""
    equation: str | None
    """The line chosen by hand."""
    notes: tuple[str, ...]
    """Sentences on what happened to the data."""
    _scorer: Scorer
    _output: Output

    @property
    def fitted(self) -> Floats:
        """One value for each row used."""
        return self._per_row[1]

    @property
    def residuals(self) -> Floats:
        """The response less the fitted values, unweighted, for each row used."""
        if self.baseline is None:
            raise BetahatError("The data has no response, so there are fitted values but no residuals.")
        return self._per_row[2]

    @property
    def rows(self) -> Indices:
        """The numbers of the rows used, from 1."""
        return self._per_row[0]

    @property
    def table(self) -> Frame:
        """The numbers, as a frame."""
        return frame(self._output, self._rows() if self.baseline is None else self._scores(self.baseline))

    def blocks(self) -> Iterator[Element]:
        yield Heading(f"{'A line chosen by hand' if self.equation else 'Predictions'} for {self.formula}")
        if self.equation:
            yield Preformatted(self.equation)
        if self.baseline is None:
            yield Table(self._rows(), name="rows")
        elif self.equation and self.n == 1:  # least squares would pass through the one point
            yield Table(self._rows(), name="rows", gap=2)
        else:
            yield Table(self._scores(self.baseline), name="scores", gap=2)
            yield Paragraph(self._reading(self.baseline))
            if self.n <= _SHOWN_ROWS:
                yield Table(self._rows(), name="rows", gap=2)
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        return {name: getattr(self, name) for name in ("formula", "equation", "n", "rss", "mse", "r2")}

    @cached_property
    def _per_row(self) -> list[Array]:
        return [read_only(column) for column in self._scorer.per_row()]

    def _scores(self, baseline: Score) -> list[Column]:
        own = Score(self.n, self.rss, self.mse, self.r2)
        scores = (
            {"by hand": own, "least squares": baseline}
            if self.equation
            else {"training": baseline, "test": own}
        )
        n, rss, mse, r2 = zip(*scores.values(), strict=True)
        return [
            Column("line" if self.equation else "data", tuple(scores), label=""),
            Column("n", list(n), label="Rows"),
            Column("rss", list(rss), numbers.significant(5), label="RSS"),
            Column("mse", list(mse), numbers.significant(5), label="MSE"),
            Column("r2", list(r2), numbers.decimals(4), label="R-squared"),
        ]

    def _rows(self) -> list[Column]:
        write = numbers.zapped(5, 7)
        columns = [
            Column("row", self.rows, label="Row"),
            Column("fitted", self.fitted, write, label="Fitted"),
        ]
        if self.baseline is not None:
            columns.insert(1, Column("observed", self._per_row[3], write, label="Observed"))
            columns.append(Column("residual", self.residuals, write, label="Residual"))
        return columns

    def _reading(self, baseline: Score) -> str:
        if self._scorer.lacks_weights and not self.equation:
            return "Only the training sums are weighted, so the two do not compare."
        if not self.equation:
            if not baseline.mse:
                return "The fit is perfect on its training rows."
            return f"The test MSE is {numbers.number(self.mse / baseline.mse, 3)} times the training MSE."
        excess = self.rss - baseline.rss
        if abs(excess) <= 1e-10 * baseline.rss:
            return "This line's RSS is the same as the least-squares line's."
        share = f" ({numbers.number(100 * abs(excess) / baseline.rss, 3)}%)" if baseline.rss else ""
        side = "above" if excess > 0 else "below"
        return f"This line's RSS is {numbers.number(abs(excess), 5)}{share} {side} the least-squares line's."


@numerics()
def evaluate(
    model: Fit | PenalizedFit | str,
    data: Data = None,
    coef: Coefficients | None = None,
    *,
    weights: str | None = None,
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
) -> Evaluation:
    """The RSS, MSE and R² of a fit on test data, or of a line chosen by hand.

    Parameters
    ----------
    model : Fit, PenalizedFit or str
        A fit, or a formula.
    data : path, table or mapping, optional
        The rows to judge it on. With a fit and `coef`, by default the fit's own.
    coef : list or mapping, optional
        The chosen coefficients, in the order that `lm` prints them or by name. Names also give a formula the
        levels of its factors, so that one row is enough: a level without a coefficient is the baseline.
    weights, subset, reference, contrasts : optional
        With a formula, as for `lm`. A fit's own subset chose its training rows, and leaves test data whole.

    Returns
    -------
    Evaluation
        With `n`, `rss`, `mse`, `r2`, `fitted` and `residuals`.

    Raises
    ------
    BetahatError
        If the coefficients do not match the model, or cannot say what a term such as `poly(x, 2)` learnt.

    Examples
    --------
    >>> import betahat as bh
    >>> line = bh.evaluate("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 8]}, coef=[1, 2])
    >>> line.residuals, line.rss
    (array([0., 0., 1.]), 1.0)
    >>> model = {"(Intercept)": 200, "income": 6, "studentYes": 380}
    >>> bh.evaluate("balance ~ income + student", {"income": [50], "student": ["Yes"]}, coef=model).fitted
    array([880.])
    """
    options: dict[str, Any] = {
        "weights": weights,
        "subset": subset,
        "reference": reference,
        "contrasts": contrasts,
    }
    if isinstance(model, str):
        if coef is None or data is None:
            raise BetahatError(
                'A formula needs data and coefficients, as in evaluate("y ~ x", data, coef=[96.2, -0.9]). '
                "To judge a fit on test data, pass the fit."
            )
        return _by_hand(Specification(model, **options), open_source(data), coef)
    if not isinstance(model, PenalizedFit):
        check_fits("evaluate", model)
    elif coef is not None or data is None:
        raise BetahatError(f"A penalised fit is judged on test data alone, without {option('coef')}.")
    if coef is not None:
        _check_not_absorbed(model._model.design.terms)
    if given := [option(name) for name, value in options.items() if value is not None]:
        advice = " To judge it on some of the test rows, filter those first." * (subset is not None)
        raise BetahatError(f"A fit has its own {listing(given)}, from when it was fitted.{advice}")
    if data is None and coef is None:
        raise BetahatError(
            "Give the test data, as in evaluate(fit, test_data), or coefficients as coef=[...]."
        )
    fitted, baseline = model._model, Score.of(model)
    design, solution, text = fitted.design, fitted.solution, fitted.specification.line
    chosen = None if coef is None else chosen_coefficients(coef, design.layout.names)
    if data is None:
        assert isinstance(fitted, FittedModel)
        return _evaluation(text, Scorer(fitted.scan, solution, chosen), baseline, fitted.output)
    source = open_source(data)
    scorer = Scorer.of_new(design, solution, source, chosen)
    if chosen is not None and not scorer.predicting:
        baseline = replace(scorer, coef=None).score()[0]
    return _evaluation(text, scorer, baseline, source.output)


def _by_hand(specification: Specification, source: Source, coef: Coefficients) -> Evaluation:
    text = specification.formula
    parsed = formula.parse(text)
    terms = formula.expand(parsed, source.names if formula.has_dot(parsed) else ())
    _check_not_absorbed(terms)
    if absent := on_absent_response(parsed.response, source):  # any response will do to learn the design
        for name in parsed.predictors.columns():  # now, or the message would quote that response
            if name in terms.mentioned and not has_columns(source, [name]):
                source.find(name)
        specification = replace(specification, formula=f"I(0) ~ {parsed.predictors.text}", weights=None)
    model_terms, names = model_terms_of(specification, source), _names(coef)
    column_map, rows = select_rows(model_terms, source)
    reference, notes = specification.reference or {}, list(model_terms.terms.notes)
    if learnt := learnt_from_rows(model_terms):
        count = sum(rows.first_pass(lambda: list(rows.map(attrgetter("size")))))
        if count <= np.size(np.array(names or coef, object)) or (absent and names):
            raise BetahatError(
                f"{learnt[0]} depends on all the rows that the model was fitted on, which coefficients "
                "do not record. Pass the fit itself, or spell the term out, "
                "as in poly(x, 2, raw = TRUE) or I(x - 50)."
            )
        notes.append(f"The columns of {listing(learnt)} were worked out from these rows.")

    def solved() -> tuple[Estimate, list[str]]:
        """With the rows' own levels, if those are the coefficients'."""
        try:
            own = estimate(model_terms, column_map, rows, reference)
            if not names or set(names) == set(own.scan.design.layout.names):
                return own, []
        except DataError:
            if not names:
                check_levels_shown(model_terms, column_map, rows)
                raise
        scan, inferred = scan_by_names(model_terms, column_map, rows, names, reference)
        return solve_design(scan), inferred

    (scan, solution, _), inferred = rows.first_pass(solved)
    chosen = chosen_coefficients(coef, scan.design.layout.names)
    scorer = Scorer(scan, solution, chosen, (*filter(None, [absent]), *notes, *inferred), bool(absent))
    baseline = None if absent else replace(scorer, coef=None).score()[0]
    return _evaluation(" ".join(text.split()), scorer, baseline, source.output)


def _check_not_absorbed(terms: formula.Terms) -> None:
    if terms.absorbed:
        raise BetahatError(
            f"Coefficients leave out the absorbed effects of {listing(terms.absorbed_labels)}, so they give "
            "no fitted values. Evaluate the fit itself, or put those factors before the |."
        )


def _names(coef: Any) -> list[str]:
    return [name for name in dict(coef) if isinstance(name, str)] if hasattr(coef, "keys") else []


def _evaluation(text: str, scorer: Scorer, baseline: Score | None, output: Output) -> Evaluation:
    score, notes = scorer.score()
    design, line = scorer.scan.design, None
    if scorer.coef is not None:
        line = overall(design, scorer.coef, 7)
        line = line.replace(design.terms.response.text, formula.parse(text).response.text, 1)
    return Evaluation(text, *score, None if scorer.predicting else baseline, line, notes, scorer, output)
