"""A specification together with what it learnt from the data: enough to code any rows the same way."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from betahat.design.absorbed import AbsorbedFactor
from betahat.design.layout import Coding, Layout, lay_out
from betahat.design.model_terms import ModelTerms
from betahat.formula import Terms


@dataclass(slots=True, eq=False)
class Design:
    model_terms: ModelTerms
    learned: Mapping[str, Any]
    """Each transform's state, and the value of each name that is a constant, by their text."""
    codings: tuple[Coding, ...]
    """One for each of the specification's variables."""
    times: Mapping[str, str]
    """The columns that are a `date`, `date-time` or `duration`."""
    text_columns: tuple[str, ...] | None = None
    """The columns that were text, and so are in new data. None if a model file does not say."""
    absorbed: tuple[AbsorbedFactor, ...] = ()
    layout: Layout = field(init=False)

    def __post_init__(self) -> None:
        self.layout = lay_out(self.model_terms.terms, self.codings)

    @property
    def terms(self) -> Terms:
        return self.model_terms.terms

    @property
    def absorbed_levels(self) -> list[int]:
        """How many each absorbed factor has."""
        return [len(factor.index) for factor in self.absorbed]

    def averaged(self) -> "Design":
        """The design for rows that name no absorbed levels. A prediction then has the rows' mean effect."""
        return replace(self, absorbed=())

    def keep(self, places: Iterable[int]) -> "Design":
        """The design with only these terms. It uses the same rows, levels and transforms."""
        terms = self.terms.keep(places)
        variables = terms.variables
        gone = tuple(node for node in self.model_terms.variables if node not in variables)
        model_terms = self.model_terms.with_terms(terms, gone)
        return replace(
            self, model_terms=model_terms, codings=tuple(self.layout.coding[node] for node in variables)
        )
