"""The record of what was fitted, from which refits, remedies and reports are made."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from betahat.data import Source
from betahat.data.convert import label_of
from betahat.design.contrasts import CONTRASTS
from betahat.errors import BetahatError, check_choice, flag_words, literal, option
from betahat.model import sandwich
from betahat.model.covariance import Estimator
from betahat.model.hints import check_formula

_FLAGS = {"contrasts": "--contrast"}


@dataclass(frozen=True, slots=True)
class Specification:
    """The arguments of `lm`, but for the data. `dataclasses.replace` gives a variation on it."""

    formula: str
    weights: str | None = None
    reference: Mapping[str, object] | None = None
    vcov: str = "classical"
    cluster: str | Sequence[str] | None = None
    lags: int | None = None
    subset: str | None = None
    contrasts: Mapping[str, str] | None = None
    selected_by: str | None = field(default=None, metadata={"option": False})
    """The search that chose the terms on these same rows, if one did."""
    estimator: Estimator = field(init=False, metadata={"option": False})

    def __post_init__(self) -> None:
        check_formula(self.formula)
        if self.contrasts is not None:
            if not isinstance(self.contrasts, Mapping):
                example = option("contrasts", {"diet": "sum"})
                raise BetahatError(f"{option('contrasts')} maps factors to their coding, as in {example}.")
            chosen = {name: str(each).removeprefix("contr.") for name, each in self.contrasts.items()}
            for each in chosen.values():
                check_choice("contrasts", each, CONTRASTS)
            object.__setattr__(self, "contrasts", chosen or None)
        object.__setattr__(self, "estimator", sandwich.estimator(self.vcov, self.cluster, self.lags))
        if clusters := self.estimator.clusters:
            object.__setattr__(self, "cluster", clusters if clusters[1:] else clusters[0])
        if self.lags is not None:
            object.__setattr__(self, "lags", int(self.lags))
        if self.reference is not None:
            if not isinstance(self.reference, Mapping):
                example = option("reference", {"sex": "male"})
                raise BetahatError(f"{option('reference')} maps columns to levels, as in {example}.")
            levels = {name: label_of(level) for name, level in self.reference.items()}
            object.__setattr__(self, "reference", levels or None)

    @property
    def line(self) -> str:
        """The formula on one line."""
        return " ".join(line.strip() for line in self.formula.splitlines())

    def spelt_as(self, source: Source) -> "Specification":
        """With the table's own names for its clusters, which a file may have in another letter case."""
        found = tuple(map(source.find, self.estimator.clusters))
        return self if found == self.estimator.clusters else replace(self, cluster=found)

    def options(self) -> dict[str, Any]:
        """The keywords of `lm` that differ from its defaults."""
        defaults = {each.name: each.default for each in fields(self)}
        return {
            name: getattr(self, name) for name in self.keywords() if getattr(self, name) != defaults[name]
        }

    @classmethod
    def keywords(cls) -> list[str]:
        return [each.name for each in fields(cls)[1:] if each.metadata.get("option", True)]

    def call(self, source: Source) -> str:
        """The Python that fits it, after `import betahat as bh`. A table without a path is called `data`."""
        data = "data" if source.path in (None, "-") else literal(source.path)
        if source.reading and data != "data":
            data = written_call("bh.read", data, **source.reading)
        return written_call("bh.lm", literal(self.line), data, **self.options())

    def command(self, source: Source, name: str = "fit", **more: object) -> str:
        """The same in a POSIX shell, for any command that takes a formula and data."""
        flags = _flags({**source.reading, **self.options(), **more})
        return shlex.join(["betahat", name, self.line, source.path or "DATA", *flags])


def written_call(function: str, *written: str, **options: object) -> str:
    keywords = (f"{name}={literal(_listed(value))}" for name, value in options.items())
    return f"{function}({', '.join([*written, *keywords])})"


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        words = flag_words(_FLAGS.get(name, f"--{name.replace('_', '-')}"), _listed(value))
        yield from ("tab" if word == "\t" else word for word in words)


def _listed(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value
