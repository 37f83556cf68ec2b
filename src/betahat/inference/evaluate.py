"""How well a fit predicts other data, and how well a line chosen by hand does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from betahat import formula
from betahat.arrays import Array, Floats, Indices, read_only
from betahat.data import Frame, Output, Source
from betahat.errors import BetahatError
from betahat.inference.scoring import Score, Scorer, has_columns
from betahat.io.opening import Data, open_source
from betahat.model import Fit, lm
from betahat.model.arguments import Coefficients, check_fits, chosen_coefficients
from betahat.model.equation import overall
from betahat.model.result_frames import frame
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
    model: Fit | str,
    data: Data = None,
    coef: Coefficients | None = None,
    *,
    weights: str | None = None,
    reference: Mapping[str, object] | None = None,
) -> Evaluation:
    """The RSS, MSE and R² of a fit on test data, or of a line chosen by hand.

    Parameters
    ----------
    model : Fit or str
        A fit, or a formula.
    data : path, table or mapping, optional
        The rows to judge it on. With a fit and `coef`, by default the fit's own.
    coef : list or mapping, optional
        The chosen coefficients, in the order that `lm` prints them or by name.
    weights, reference : optional
        With a formula, as for `lm`.

    Returns
    -------
    Evaluation
        With `n`, `rss`, `mse`, `r2`, `fitted` and `residuals`.

    Examples
    --------
    >>> import betahat as bh
    >>> line = bh.evaluate("y ~ x", {"x": [1, 2, 3], "y": [3, 5, 8]}, coef=[1, 2])
    >>> line.residuals, line.rss
    (array([0., 0., 1.]), 1.0)
    """
    if isinstance(model, str):
        if coef is None or data is None:
            raise BetahatError(
                'A formula needs data and coefficients, as in evaluate("y ~ x", data, coef=[96.2, -0.9]). '
                "To judge a fit on test data, pass the fit."
            )
        source = open_source(data)
        return _by_hand(model, source, coef, weights, reference)
    check_fits("evaluate", model)
    if weights is not None or reference is not None:
        raise BetahatError("A fit has its own weights and reference. Give them to lm() instead.")
    if data is None and coef is None:
        raise BetahatError(
            "Give the test data, as in evaluate(fit, test_data), or coefficients as coef=[...]."
        )
    chosen = None if coef is None else chosen_coefficients(coef, model._model.design.layout.names)
    if data is None:
        return _evaluation(
            model, Scorer(model, model._model.scan, chosen), Score.of(model), model._model.output
        )
    source = open_source(data)
    scorer = Scorer.of_new(model, source, chosen)
    baseline = Score.of(model)
    if chosen is not None and not scorer.predicting:
        baseline = Scorer.of_new(model, source, None).score()[0]
    return _evaluation(model, scorer, baseline, source.output)


def _by_hand(
    text: str, source: Source, coef: Coefficients, weights: str | None, reference: Mapping[str, object] | None
) -> Evaluation:
    parsed = formula.parse(text)
    if has_columns(source, parsed.response.columns()):
        fit = lm(text, source, weights=weights, reference=reference)
        scorer = Scorer(
            fit,
            fit._model.scan,
            chosen_coefficients(coef, fit._model.design.layout.names),
            tuple(fit._model.remarks),
        )
    else:  # the levels and transforms can be learnt with any response
        fit = lm(f"I(0) ~ {parsed.predictors.text}", source, reference=reference)
        chosen = chosen_coefficients(coef, fit._model.design.layout.names)
        scorer = Scorer.of_new(fit, source, chosen, parsed.response)
    return _evaluation(fit, scorer, Score.of(fit), source.output, " ".join(text.split()))


def _evaluation(fit: Fit, scorer: Scorer, baseline: Score, output: Output, text: str = "") -> Evaluation:
    score, notes = scorer.score()
    text, line = text or fit._model.specification.line, None
    if scorer.coef is not None:
        line = overall(fit._model.design, scorer.coef, 7)
        line = line.replace(fit._model.design.terms.response.text, formula.parse(text).response.text, 1)
    return Evaluation(text, *score, None if scorer.predicting else baseline, line, notes, scorer, output)
