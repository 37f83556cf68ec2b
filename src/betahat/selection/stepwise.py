"""`step`, and its result."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from betahat.arrays import Mask
from betahat.errors import BetahatError, check_choice, check_count, check_level, counted, option
from betahat.io.opening import Data
from betahat.linalg.reduced_rows import ReducedRows
from betahat.model import Fit
from betahat.model.kept_terms import term_names
from betahat.parallel import numerics
from betahat.progress import progress
from betahat.selection.criteria import NAMES
from betahat.selection.moves import CurrentModel
from betahat.selection.scope import Scope, Submodel, full_fit
from betahat.selection.selection import Selection
from betahat.selection.stepwise_rule import StepwiseRule, p_values
from betahat.tables import Element, Table

_METHODS = {"backward": "backward elimination", "forward": "forward selection", "both": "stepwise selection"}
_FURTHER = 50  # steps past its end that a forward search is followed, for the error by size


def step(
    formula: str | Fit,
    data: Data = None,
    direction: str = "backward",
    criterion: str = "aic",
    alpha: float | None = None,
    *,
    keep: str | Iterable[str] | None = None,
    max_steps: int | None = None,
    weights: str | None = None,
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
) -> "Steps":
    """Choose terms by dropping or adding one at a time, as R's `step` does.

    Terms move whole, an interaction keeps the terms that it contains, and every model uses the rows that are
    complete for the full formula.

    Parameters
    ----------
    formula : str or Fit
        The largest model to consider, or a fit of it, whose kind of standard errors the chosen fit keeps.
    data : path, table or mapping, optional
        As for `lm`. A fit brings its own.
    direction : {"backward", "forward", "both"}
        Backward from the full model, forward from the intercept, or both ways from the full model.
    criterion : {"aic", "bic", "adj_r2", "p"}
        `"p"` moves terms by p-value until adjusted R² stops improving. It needs classical errors.
    alpha : float, optional
        With `"p"`, go on until this threshold instead.
    keep : str or list of str, optional
        Terms that stay in every model.
    max_steps : int, optional
        Stop after this many.
    weights, subset, reference, contrasts : optional
        As for `lm`.

    Returns
    -------
    Steps
        The chosen `.fit` and its `.terms`, `.best(size)`, and a `.table` of the steps.

    Raises
    ------
    DataError
        If the response is constant, or the starting model fits every row exactly.

    Examples
    --------
    >>> import betahat as bh
    >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins", criterion="bic")
    >>> search.fit.formula, round(search.fit.r2, 3)
    ('body_mass_g ~ species + sex', 0.847)
    """
    check_choice("direction", direction, tuple(_METHODS))
    check_choice("criterion", criterion, ("aic", "bic", "adj_r2", "p"))
    if alpha is not None:
        check_level(alpha, "alpha")
        if criterion != "p":
            raise BetahatError(
                f"{option('alpha')} is a threshold for p-values, so {option('criterion')} must be 'p', "
                f"not {criterion!r}."
            )
    if max_steps is not None:
        check_count("max_steps", max_steps, 1)
    rule = StepwiseRule(direction, criterion, alpha, max_steps)
    of_lm = {"weights": weights, "subset": subset, "reference": reference, "contrasts": contrasts}
    with numerics():
        scope = Scope.of(full_fit("step", formula, data, **of_lm), term_names(keep))
        if criterion == "p" and scope.full._model.covariance.robust:
            raise BetahatError(
                "The search's p-values are classical, and this fit's standard errors are not. "
                f"Choose another {option('criterion')}, or start from a fit with classical errors."
            )
        models = []
        with progress("Selecting", None, "steps") as advance:
            for current in rule.walk(rule.start(scope.reduced, scope.candidates)):
                models.append(current.model())
                advance(1)
        steps = Steps(scope, models, criterion, rule)
        _ = steps.fit  # now, while the data is as it was
    return steps


@dataclass(frozen=True, eq=False)
class Steps(Selection):
    """What `step` returns.

    Its table has a row for the starting model, then one for each step: `step, action, term, size, df,
    p_value`, and the model's `df_resid, rss, rse, r2, adj_r2, aic, bic` after it.

    Attributes
    ----------
    criterion : str
        What the search compared models by.
    rule : StepwiseRule
        Its `direction`, `criterion`, `alpha` and `max_steps`.

    Examples
    --------
    >>> import betahat as bh
    >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins", "forward")
    >>> search.criterion, search.rule.direction, search.table["term"].to_list()
    ('aic', 'forward', ['', 'species', 'sex'])
    """

    rule: StepwiseRule

    @property
    def method(self) -> str:
        return f"{_METHODS[self.rule.direction]} by {NAMES[self.criterion]}"

    @property
    def chosen(self) -> Mask:
        return self.models[-1].terms

    @property
    def stopping_rule(self) -> str:
        """How the search moved and when it stopped, in words.

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins")
        >>> search.stopping_rule
        'drop the term that lowers AIC most, until none lowers it'
        """
        rule, direction = self.rule, self.rule.direction
        if self.criterion == "p":
            drop, add = "drop the term with the highest p-value", "add the term with the lowest p-value"
            if rule.alpha is not None:
                drop, add = (
                    f"{drop} while that is above {rule.alpha:g}",
                    f"{add} while that is {rule.alpha:g} or less",
                )
            text = {"backward": drop, "forward": add, "both": f"{drop}, or else {add}"}[direction]
            text += ", until adjusted R-squared stops improving" * (rule.alpha is None)
        else:
            move = {"backward": "drop", "forward": "add", "both": "drop or add"}[direction]
            change = "raises" if self.criterion == "adj_r2" else "lowers"
            text = f"{move} the term that {change} {NAMES[self.criterion]} most, until none {change} it"
        return text + (f", for at most {counted(rule.max_steps, 'step')}" if rule.max_steps else "")

    @cached_property
    def columns(self) -> Mapping[str, Any]:
        statistics, labels = self.scope.statistics(self.models), self.scope.candidates.design.terms.labels
        inside = np.array([model.terms for model in self.models])
        moved, df_resid = (
            (inside[1:] ^ inside[:-1]).argmax(axis=1).tolist(),
            statistics["df_resid"].astype(np.intp),
        )
        p = np.full(len(inside), np.nan)
        if not self.full._model.covariance.robust:
            rss = np.square(statistics["rse"] / self.scope.reduced.unit) * df_resid
            p[1:] = p_values(rss[1:], df_resid[1:], rss[:-1], df_resid[:-1])
        return {
            "step": np.arange(len(inside)),
            "action": (
                "start",
                *("add" if inside[at + 1, term] else "drop" for at, term in enumerate(moved)),
            ),
            "term": ("", *(labels[term] for term in moved)),
            "size": inside.sum(axis=1),
            "df": np.append(0, np.abs(np.diff(df_resid))),
            "p_value": p,
            **statistics,
        }

    def _caveats(self) -> Iterator[str]:
        yield from super()._caveats()
        if self.fit.df_resid == 1 and self.rule.direction == "forward" and not self.chosen.all():
            yield (
                "The search ended because the rows allow no more terms, and so it has fitted their noise. "
                "Limit the steps, and choose their number by cross-validation."
            )
        if self.full._model.covariance.robust:
            yield (
                "The steps have no p-values, since theirs would be classical and this fit's standard errors "
                "are not. Test a term with anova."
            )

    @numerics()
    def best(self, size: int | None = None) -> Fit:
        """The search's model with a number of terms, as `coef(regsubsets(method=), size)` gives it in R.

        Parameters
        ----------
        size : int, optional
            If the search stopped before it came to this size, it is carried on. By default the chosen model.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.step("body_mass_g ~ species + sex + year", "example:penguins", "forward")
        >>> search.best(1).formula, search.best(3).formula
        ('body_mass_g ~ species', 'body_mass_g ~ species + sex + year')
        """
        if size is None:
            return self.fit
        check_count("size", size, 0)
        scope, sizes = self.scope, set[int]()
        further = self.rule.beyond(CurrentModel.at(self.chosen, scope.reduced, scope.candidates))
        # Going both ways, a search can pass through a size more than once. Its later model is the better.
        for model in chain(reversed(self.models), (current.model() for current in further)):
            if model.size == size:
                return scope.refit(model.terms, self.method)
            sizes.add(model.size)
        raise BetahatError(f"The search has sizes from {min(sizes)} to {max(sizes)}, and not {size}.")

    def repeat(self, reduced: ReducedRows) -> tuple[Submodel, list[Submodel]]:
        rule, models = self.rule, []
        for current in rule.walk(rule.start(reduced, self.scope.candidates)):
            models.append(current.model())
        chosen = models[-1]
        most = None
        if rule.direction == "forward":
            most = max(0, (rule.max_steps or len(self.models) + _FURTHER) - len(models) + 1)
        models += (further.model() for further in islice(rule.beyond(current), most))
        return chosen, list({int(model.terms.sum()): model for model in models}.values())

    def facts(self) -> Mapping[str, Any]:
        return {**super().facts(), "direction": self.rule.direction, "stopping_rule": self.stopping_rule}

    def blocks(self) -> Iterator[Element]:
        yield self._opening(f"Rule: {self.stopping_rule}.")
        shown = ["step", "action", "term", "p_value", "rse", "adj_r2", self.criterion]
        yield Table(self._shown(shown), name="steps", nan="", gap=2)
        yield from self._closing()
