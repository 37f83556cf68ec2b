"""What to do about a violated assumption, as calls that can be pasted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat import formula
from betahat.diagnostics.suggestions import Leads
from betahat.diagnostics.sums import Sums
from betahat.model import Fit

_MOST_RESAMPLED = 100_000  # rows, beyond which the bootstrap would only slowly repeat the robust errors


@dataclass(frozen=True, slots=True)
class Remedy:
    advice: str
    """What it does, as a sentence without its full stop."""
    formula: str
    options: Mapping[str, Any]
    """The keywords of `lm`."""
    call: str
    """In Python, after `import betahat as bh`."""
    command: str
    """In a POSIX shell."""
    path: str | None
    """The data's path. Without one, the call names a variable, `data`."""


class Remedies:
    def __init__(self, fit: Fit, sums: Sums, skewness: float) -> None:
        self.fit, self.leads, self.skewed = fit, Leads(fit), skewness > 0.5
        terms = fit._model.design.terms
        plain = terms.response.kind == "name" and terms.response.value not in fit._model.design.times
        # Through the origin, a model of the log would claim that the response is 1 there.
        self.loggable = (
            sums.least_response > 0 and plain and not terms.offsets and fit._model.solution.spans_constant
        )
        self.robust = "HC1" if sums.exact_rows else "HC3"  # HC3 divides by 1 - leverage
        parsed = formula.parse(fit.formula)
        written = terms.written_out()[len(f"{terms.response.text} ~ ") :]
        self.right = parsed.predictors.text if formula.has_dot(parsed) else written

    def of(self, assumption: str) -> tuple[Remedy, ...]:
        find = {
            "linearity": self._linearity,
            "independence": self._independence,
            "constant variance": self._constant_variance,
            "normality": self._normality,
        }
        return tuple(find[assumption]())

    def _linearity(self) -> Iterator[Remedy]:
        response, terms = self.fit._model.design.terms.response.text, self.fit._model.design.terms
        if not self.fit._model.solution.spans_constant:
            right = " + ".join([*terms.labels, *(node.text for node in terms.offsets)])
            yield self._remedy("Add an intercept", f"{response} ~ {right}")
        if term := self.leads.term():
            yield self._remedy(f"Add {term}", f"{response} ~ {self.right} + {term}")
        if self.loggable and self.leads.straightens(np.log):
            yield self._logged()
        elif self.loggable and not term and self.leads.straightens(np.square):
            yield self._remedy("Model the square of the response", f"I({response}^2) ~ {self.right}")

    def _independence(self) -> Iterator[Remedy]:
        if self.fit._model.covariance.estimator.name not in ("HAC", "cluster"):
            yield self._remedy(
                "Use Newey-West errors (or, if the rows come in groups, cluster them)", vcov="HAC"
            )

    def _constant_variance(self) -> Iterator[Remedy]:
        if not self.fit._model.covariance.robust:
            yield self._remedy("Use robust standard errors", vcov=self.robust)
        if self.fit._model.design.model_terms.weights is None and (weights := self.leads.weights()):
            yield self._remedy("Give the noisier rows less weight", weights=weights)
        if self.loggable and self.leads.widens():
            yield self._logged()

    def _normality(self) -> Iterator[Remedy]:
        if self.loggable and self.skewed:
            yield self._logged()
        if self.fit.n <= _MOST_RESAMPLED and not self.fit._model.covariance.estimator.serial:
            yield self._remedy("Get intervals that do not assume normality", bootstrap=True)

    def _logged(self) -> Remedy:
        response = self.fit._model.design.terms.response.text
        return self._remedy("Model the log of the response", f"log({response}) ~ {self.right}")

    def _remedy(self, advice: str, text: str = "", bootstrap: bool = False, **changes: Any) -> Remedy:
        model = self.fit._model
        wanted = replace(model.specification, formula=text or self.fit.formula, **changes)
        call, command = (
            wanted.call(model.source),
            wanted.command(model.source, "bootstrap" if bootstrap else "fit"),
        )
        return Remedy(
            advice,
            wanted.line,
            wanted.options(),
            f"bh.bootstrap({call})" if bootstrap else call,
            command,
            model.source.path,
        )
