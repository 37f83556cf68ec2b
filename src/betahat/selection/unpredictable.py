"""Rows that cross-validation cannot predict, and why."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from betahat.arrays import Indices
from betahat.design import Chunk, Scan
from betahat.errors import DataError, counted, listing
from betahat.folds import fold_name
from betahat.model.fitted_model import FittedModel


@dataclass
class Unpredictable:
    """Rows that the other folds say nothing about."""

    count: int = 0
    first: int | None = None
    levels: Counter[tuple[Hashable, int, int]] = field(default_factory=Counter)
    """How many of them there are by fold, factor and level. The fold is None if each row is its own."""

    def add(self, other: "Unpredictable") -> None:
        self.count += other.count
        self.first = min((at for at in (self.first, other.first) if at is not None), default=None)
        self.levels.update(other.levels)

    @staticmethod
    def of(chunk: Chunk, rows: Indices, fold: Hashable) -> "Unpredictable":
        found = Unpredictable(len(rows), int(chunk.rows[rows[0]]))
        for factor, codes in enumerate(chunk.frame.codes):
            found.levels.update((fold, factor, code) for code in codes[chunk.within][rows].tolist())
        return found

    def notes(self, model: FittedModel, scan: Scan) -> Iterator[str]:
        """Refuses if no other row is left."""
        if self.first is None:
            return
        layout = scan.design.layout
        totals = dict(zip(model.design.layout.factors, model.observed.counts, strict=True))
        causes, explained = [], 0
        for (fold, factor, level), count in self.levels.items():
            node = layout.factors[factor]
            if totals[node][level] == (1 if fold is None else count):
                where = "one row" if fold is None else f"fold {fold_name(fold)}"
                causes.append(f"{node.text} is {layout.coding[node].levels[level]!r} only in {where}")
                explained += count
        if explained < self.count:
            causes.append("some rows have a combination of values that is unlike any in the other folds")
        cause = listing(causes, most=5)
        if self.count == model.solution.n:
            advice = "Use other folds, or fewer terms."
            if model.covariance.estimator.clusters:
                advice = (
                    "Leave out the terms that tell clusters apart or, for the error on more rows of the same "
                    "clusters, validate a fit without clustered errors."
                )
            raise DataError(f"No row can be predicted from the other folds: {cause}. {advice}")
        yield (
            f"Left out {counted(self.count, 'row')} that cannot be predicted from the other folds, starting "
            f"at {scan.rows.locate(self.first)}: {cause}."
        )
