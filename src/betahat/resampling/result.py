"""What the results of `simulate` and `bootstrap` share."""

from abc import abstractmethod
from dataclasses import dataclass

from betahat.arrays import Array, Floats
from betahat.data import Frame
from betahat.model import Fit
from betahat.tables import Result


@dataclass(frozen=True, eq=False)
class Repetitions(Result):
    """Many refits of one model. Each subclass describes the fields."""

    fit: Fit
    seed: int
    level: float
    estimates: Floats

    @property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names, in the order of every array's columns.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> run.terms
        ('(Intercept)', 'x')
        """
        return tuple(self.fit.coef)

    @property
    def reps(self) -> int:
        """The number of refits.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> run.reps
        1000
        """
        return len(self.estimates)

    @property
    def draws(self) -> Frame:
        """The estimates: a row for each refit, and a column for each coefficient.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> round(run.draws["x"].mean(), 1)
        0.7
        """
        return self.fit._model.output.table(dict(zip(self.terms, self.estimates.T, strict=True)))

    @property
    def table(self) -> Frame:
        """A row for each coefficient, which sums up its draws.

        A simulation's has `term, truth, mean, sd, theory_se, mean_se, coverage, power, theory_power`. A
        bootstrap's has `term, estimate, bias, std_error, model_se, percentile_low, percentile_high, bca_low,
        bca_high, reps`.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, seed=1)
        >>> run.table["truth"].to_list()
        [12.0, 0.7]
        """
        return self.fit._model.output.table(
            {"term": self.terms, **{k: v.copy() for k, v in self._by_term.items()}}
        )

    @property
    @abstractmethod
    def _by_term(self) -> dict[str, Array]: ...
