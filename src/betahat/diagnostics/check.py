"""The four assumptions of regression, the most influential rows and the collinear terms, in one printout."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.data import Frame, Output
from betahat.diagnostics import assumptions
from betahat.diagnostics.assumptions import TESTS, Assumption
from betahat.diagnostics.remedies import Remedies
from betahat.diagnostics.sums import InfluentialRow, summed
from betahat.diagnostics.vif import vif
from betahat.errors import BetahatError, check_level, counted, listing, suggest
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.result_frames import frame
from betahat.parallel import single_threaded_blas
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Preformatted, Result, Table, numbers

_LARGE_COOKS_D = 0.5
_LINE = 100


@dataclass(frozen=True, eq=False)
class Check(Result):
    """`result["linearity"]` is one of the `assumptions`."""

    formula: str
    assumptions: tuple[Assumption, ...]
    influential: tuple[InfluentialRow, ...]
    """The five rows of largest Cook's distance, largest first."""
    collinear: Mapping[str, float]
    """The strongly collinear terms, and their VIFs."""
    notes: tuple[str, ...]
    _output: Output
    shell: bool = False
    """Whether to print the remedies as commands, instead of Python."""

    def __getitem__(self, name: str) -> Assumption:
        if name not in TESTS:
            raise BetahatError(f"There is no assumption {name!r}. {suggest(str(name), TESTS)}")
        return self.assumptions[list(TESTS).index(name)]

    def __iter__(self) -> Iterator[Assumption]:
        return iter(self.assumptions)

    @property
    def table(self) -> Frame:
        return frame(self._output, self._columns())

    def blocks(self) -> Iterator[Element]:
        yield Heading(f"Assumptions of {self.formula}")
        yield Table(self._columns(), name="assumptions", nan="", gap=2)
        for assumption in self.assumptions:
            yield Paragraph(f"{assumption.name.capitalize()}: {assumption.verdict}")
            if remedies := self._remedies(assumption):
                yield Preformatted("\n".join(f"  # {advice}\n  {call}" for advice, call in remedies))
        if self.influential:
            labels = {"row": "Row", "cooks_d": "Cook's D", "leverage": "Leverage"}
            columns = [
                Column(name, values, label=labels.get(name, "Studentised residual"))
                for name, values in zip(
                    InfluentialRow._fields, zip(*self.influential, strict=True), strict=True
                )
            ]
            yield Table(columns, name="influential", caption="Most influential rows:", gap=2)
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
    def influence_verdict(self) -> str:
        large = [f"{row.row}" for row in self.influential if row.cooks_d > _LARGE_COOKS_D]
        if not large:
            return f"No single row moves the fit much: no Cook's distance is above {_LARGE_COOKS_D}."
        subject = f"Row {large[0]} moves" if len(large) == 1 else f"Rows {listing(large)} each move"
        return f"{subject} the fit a good deal. Look for errors in the data, and see what changes without."

    @property
    def collinearity_verdict(self) -> str:
        if not self.collinear:
            return "No terms are strongly collinear."
        verdict = "Such terms' own coefficients are poorly determined, though predictions are not harmed."
        if any(mark in term for term in self.collinear for mark in ":^"):
            verdict += " In powers and interactions, centring the numbers removes much of this."
        return verdict

    def facts(self) -> Mapping[str, Any]:
        remedies = [
            {"assumption": assumption.name, "advice": advice, "call": call}
            for assumption in self.assumptions
            for advice, call in self._remedies(assumption)
        ]
        return {"formula": self.formula, "remedies": remedies, "influential": [], "collinear": []}

    def render(self, format: str = "text") -> str:
        rendered = super().render(format)
        if format != "text":
            return rendered
        prose = (
            *(f"{name.capitalize()}: " for name in TESTS),
            self.collinearity_verdict,
            self.influence_verdict,
        )
        lines = rendered.split("\n")
        return "\n".join(textwrap.fill(line, _LINE) if line.startswith(prose) else line for line in lines)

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


@single_threaded_blas()
def check(fit: Fit, alpha: float = 0.05) -> Check:
    """Test linearity, independence, constant variance and normality, in one pass over the rows.

    An assumption is violated if its test rejects at the level `alpha` and the departure is large enough to
    matter. The result then offers remedies, as calls that can be pasted.
    """
    check_fits("check", fit)
    check_level(alpha, "alpha")
    formula, collinear, notes = fit._model.specification.line, vif(fit).collinear, list(fit.notes)
    if not fit.df_resid or fit._model.solution.residual_norm <= 1e-13 * fit._model.solution.explained_norm():
        found = [
            assumptions.untested(name, "the fit is exact, so it has no errors to examine") for name in TESTS
        ]
        return Check(formula, tuple(found), (), collinear, tuple(notes), fit._model.output)
    with np.errstate(all="ignore"):
        sums, serial = summed(fit)
        found = [
            assumptions.linearity(fit, sums, alpha),
            assumptions.independence(fit, sums, serial, alpha),
            assumptions.constant_variance(fit, sums, alpha),
            assumptions.normality(fit, sums, alpha),
        ]
        remedies = Remedies(fit, sums, assumptions.shape(fit.n, sums)[0])
        found = [replace(a, remedies=remedies.of(a.name)) if a.status == "violated" else a for a in found]
    if fit._model.design.model_terms.weights:
        notes.append("The tests are of the residuals times the root of their weights.")
    if fit._model.covariance.description:
        notes.append(f"These tests use the classical covariance, not {fit._model.covariance.description}.")
    if sums.exact_rows:
        notes.append(
            f"The fit passes exactly through {counted(sums.exact_rows, 'row')} of leverage 1. Such a row "
            "decides a coefficient alone, and has no Cook's distance."
        )
    return Check(formula, tuple(found), tuple(sums.influential), collinear, tuple(notes), fit._model.output)
