"""What is kept of many groups' fits: the numbers of their `tidy` and `glance` tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betahat.arrays import Array, Floats, Indices
from betahat.data import Factor
from betahat.data.columns import concatenate
from betahat.model.fitted_model import FittedModel
from betahat.model.statistics import Statistics, coefficient_table
from betahat.parallel import numerics, ordered_map

_PIECE = 5000  # coefficients


@dataclass(frozen=True, slots=True)
class GroupEstimates:
    groups: Indices
    df: Indices
    """Of each group's tests."""
    statistics: Statistics
    widths: Indices
    """How many coefficients each group has. Those of all the groups follow each other in the arrays below."""
    terms: Factor
    coef: Floats
    errors: Floats

    @staticmethod
    def of(group: int, model: FittedModel) -> "GroupEstimates":
        names = model.design.layout.names
        return GroupEstimates(
            np.array([group]),
            np.array([model.covariance.df]),
            Statistics(*(np.array([value]) for value in model.statistics)),
            np.array([len(names)]),
            Factor(np.arange(len(names)), names),
            *model.estimates,
        )

    @staticmethod
    def joined(parts: Sequence["GroupEstimates"]) -> "GroupEstimates":
        """In the order of the groups."""
        if len(parts) == 1:
            return parts[0]
        groups, df, widths, coef, errors = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("groups", "df", "widths", "coef", "errors")
        )
        order, cells = groups.argsort(), groups.repeat(widths).argsort(kind="stable")
        terms = concatenate([part.terms for part in parts])[cells]
        assert isinstance(terms, Factor)
        fields = zip(*(part.statistics for part in parts), strict=True)
        statistics = Statistics(*(np.concatenate(values)[order] for values in fields))
        return GroupEstimates(
            groups[order], df[order], statistics, widths[order], terms, coef[cells], errors[cells]
        )

    @numerics()
    def coefficient_table(self, level: float) -> dict[str, Floats]:
        """In pieces, to share the p-values among the threads."""
        df = self.df.repeat(self.widths)
        spans = (slice(start, start + _PIECE) for start in range(0, max(len(df), 1), _PIECE))
        tables = [
            *ordered_map(lambda at: coefficient_table(self.coef[at], self.errors[at], df[at], level), spans)
        ]
        return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    def model_table(self) -> dict[str, Array]:
        return {name: values.copy() for name, values in self.statistics._asdict().items()}
