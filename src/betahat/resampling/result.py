"""What the results of `simulate` and `bootstrap` share."""

from abc import abstractmethod
from dataclasses import dataclass

from betahat.arrays import Array, Floats
from betahat.data import Frame
from betahat.model import Fit
from betahat.tables import Result


@dataclass(frozen=True, eq=False)
class Repetitions(Result):
    fit: Fit
    seed: int
    level: float
    estimates: Floats
    """A row for each refit and a column for each term. NaN where a refit cannot estimate the term."""

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(self.fit.coef)

    @property
    def reps(self) -> int:
        return len(self.estimates)

    @property
    def draws(self) -> Frame:
        """The estimates: a row for each refit, and a column for each coefficient."""
        return self.fit._model.output.table(dict(zip(self.terms, self.estimates.T, strict=True)))

    @property
    def table(self) -> Frame:
        """A row for each coefficient, which sums up its draws."""
        return self.fit._model.output.table(
            {"term": self.terms, **{k: v.copy() for k, v in self._by_term.items()}}
        )

    @property
    @abstractmethod
    def _by_term(self) -> dict[str, Array]: ...
