"""What to do about a violated assumption, as calls that can be pasted."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat import formula
from betahat.data.convert import label_of
from betahat.diagnostics.suggestions import Leads
from betahat.diagnostics.sums import Sums
from betahat.inference.common import formula_of
from betahat.model import Fit

_MOST_RESAMPLED = 100_000  # rows, beyond which the bootstrap would only slowly repeat the robust errors


@dataclass(frozen=True, slots=True)
class Remedy:
    advice: str
    """What it does, as a sentence without its full stop."""
    formula: str
    options: Mapping[str, Any]
    """The keywords of `lm`."""
    path: str | None
    """The data's path. Without one, the call names a variable, `data`."""
    reading: Mapping[str, Any]
    """The keywords of `read`."""
    bootstrap: bool = False

    @property
    def call(self) -> str:
        """In Python, after `import betahat as bh`."""
        data = "data" if self.path in (None, "-") else _literal(self.path)
        if self.reading and data != "data":
            data = f"bh.read({data}{_keywords(self.reading)})"
        call = f"bh.lm({_literal(self.formula)}, {data}{_keywords(self.options)})"
        return f"bh.bootstrap({call})" if self.bootstrap else call

    @property
    def command(self) -> str:
        """In a POSIX shell."""
        words = ["betahat", "bootstrap" if self.bootstrap else "fit", self.formula, self.path or "DATA"]
        for name, value in {**self.reading, **self.options}.items():
            values = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
            for text in values if isinstance(values, list) else [values]:
                words += [f"--{name.replace('_', '-')}", "tab" if text == "\t" else str(text)]
        return shlex.join(words)


def _keywords(options: Mapping[str, Any]) -> str:
    return "".join(f", {name}={_literal(value)}" for name, value in options.items())


def _literal(value: object) -> str:
    """Python reads JSON's strings, numbers and objects as they stand."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else ascii(value)


class Remedies:
    def __init__(self, fit: Fit, sums: Sums, skewness: float) -> None:
        self.fit, self.leads, self.skewed = fit, Leads(fit), skewness > 0.5
        terms = fit.design.terms
        plain = terms.response.kind == "name" and terms.response.value not in fit.design.times
        # Through the origin, a model of the log would claim that the response is 1 there.
        self.loggable = (
            sums.least_response > 0 and plain and not terms.offsets and fit.solution.spans_constant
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
        response, terms = self.fit.design.terms.response.text, self.fit.design.terms
        if not self.fit.solution.spans_constant:
            right = " + ".join([*terms.labels, *(node.text for node in terms.offsets)])
            yield self._remedy("Add an intercept", f"{response} ~ {right}")
        if term := self.leads.term():
            yield self._remedy(f"Add {term}", f"{response} ~ {self.right} + {term}")
        if self.loggable and self.leads.straightens(np.log):
            yield self._logged()
        elif self.loggable and not term and self.leads.straightens(np.square):
            yield self._remedy("Model the square of the response", f"I({response}^2) ~ {self.right}")

    def _independence(self) -> Iterator[Remedy]:
        if self.fit.covariance.kind not in ("HAC", "cluster"):
            yield self._remedy(
                "Use Newey-West errors (or, if the rows come in groups, cluster them)", vcov="HAC"
            )

    def _constant_variance(self) -> Iterator[Remedy]:
        if self.fit.covariance.root is None:
            yield self._remedy("Use robust standard errors", vcov=self.robust)
        if self.fit.design.model_terms.weights is None and (weights := self.leads.weights()):
            yield self._remedy("Give the noisier rows less weight", weights=weights)
        if self.loggable and self.leads.widens():
            yield self._logged()

    def _normality(self) -> Iterator[Remedy]:
        if self.loggable and self.skewed:
            yield self._logged()
        if self.fit.n <= _MOST_RESAMPLED and self.fit.covariance.kind != "HAC":
            yield self._remedy("Get intervals that do not assume normality", bootstrap=True)

    def _logged(self) -> Remedy:
        response = self.fit.design.terms.response.text
        return self._remedy("Model the log of the response", f"log({response}) ~ {self.right}")

    def _remedy(self, advice: str, text: str = "", bootstrap: bool = False, **changes: str) -> Remedy:
        fit, origin = self.fit, self.fit.data
        options = {
            "weights": _weights(fit),
            "reference": {name: label_of(level) for name, level in origin.reference.items()} or None,
            "vcov": None if fit.covariance.kind in ("classical", "cluster") else fit.covariance.kind,
            "cluster": origin.cluster,
            "lags": None if origin.lags is None else int(origin.lags),
        }
        given = {name: value for name, value in (options | changes).items() if value is not None}
        return Remedy(
            advice, text or formula_of(fit), given, origin.source.path, origin.source.reading, bootstrap
        )


def _weights(fit: Fit) -> str | None:
    if (node := fit.design.model_terms.weights) is None:
        return None
    return str(node.value) if node.kind == "name" else node.text
