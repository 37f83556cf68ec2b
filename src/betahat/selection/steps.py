"""`step`, and its result."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from betahat.arrays import Mask
from betahat.errors import BetahatError, check_choice, check_count, check_level, counted
from betahat.io.opening import Data
from betahat.linalg.space import Space
from betahat.model import Fit
from betahat.parallel import single_threaded_blas
from betahat.progress import progress
from betahat.selection.problem import Model, Problem, full_fit, term_names
from betahat.selection.selection import NAMES, Selection
from betahat.selection.stepwise import Stepwise, p_values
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
    reference: Mapping[str, object] | None = None,
) -> "Steps":
    """Choose terms by dropping or adding one at a time.

    Terms move whole, an interaction keeps the terms that it contains, and every model uses the rows that are
    complete for the full formula.

    Args:
        formula: The largest model to consider, or a fit of it.
        data: As for `lm`, and so are `weights` and `reference`.
        direction: `"backward"` from the full model, `"forward"` from the intercept, or `"both"` ways from
            the full model.
        criterion: `"aic"`, `"bic"`, `"adj_r2"`, or `"p"`, which moves terms by p-value until adjusted R²
            stops improving.
        alpha: With `"p"`, go on until this threshold instead.
        keep: Terms that stay in every model.
        max_steps: Stop after this many.
    """
    check_choice("direction", direction, tuple(_METHODS))
    check_choice("criterion", criterion, ("aic", "bic", "adj_r2", "p"))
    if alpha is not None:
        check_level(alpha, "alpha")
        if criterion != "p":
            raise BetahatError(
                f"alpha is a threshold for p-values, so the criterion must be 'p', not {criterion!r}."
            )
    if max_steps is not None:
        check_count("max_steps", max_steps, 1)
    rule = Stepwise(direction, criterion, alpha, max_steps)
    with single_threaded_blas():
        problem = Problem.of(full_fit(formula, data, weights, reference), term_names(keep))
        if criterion == "p" and problem.full._model.covariance.robust:
            raise BetahatError(
                "The search's p-values are classical, and this fit's standard errors are not. "
                "Choose another criterion, or start from a fit with classical errors."
            )
        models = []
        with progress("Selecting", None, "steps") as advance:
            for position in rule.walk(rule.start(problem.space, problem.candidates)):
                models.append(position.model())
                advance(1)
        steps = Steps(problem, models, criterion, rule)
        _ = steps.fit  # now, while the data is as it was
    return steps


@dataclass(frozen=True, eq=False)
class Steps(Selection):
    """What `step` returns. Its table has a row for the starting model, then one for each step."""

    rule: Stepwise

    @property
    def method(self) -> str:
        return f"{_METHODS[self.rule.direction]} by {NAMES[self.criterion]}"

    @property
    def chosen(self) -> Mask:
        return self.models[-1].terms

    @property
    def stopping_rule(self) -> str:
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
        numbers = self.problem.numbers(self.models)
        inside = np.array([model.terms for model in self.models])
        rank, space = np.array([model.rank for model in self.models]), self.problem.space
        moved, labels = (
            (inside[1:] ^ inside[:-1]).argmax(axis=1).tolist(),
            self.full._model.design.terms.labels,
        )
        rss = np.square(numbers["rse"] / space.unit) * numbers["df_resid"]
        return {
            "step": np.arange(len(inside)),
            "action": (
                "start",
                *("add" if inside[at + 1, term] else "drop" for at, term in enumerate(moved)),
            ),
            "term": ("", *(labels[term] for term in moved)),
            "size": inside.sum(axis=1),
            "df": np.append(0, np.abs(np.diff(rank))),
            "p_value": np.append(np.nan, p_values(rss[1:], rank[1:], rss[:-1], rank[:-1], space.n)),
            **{name: values for name, values in numbers.items() if name != "cp"},
        }

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.fit.notes)
        if self.fit.df_resid == 1 and self.rule.direction == "forward" and not self.chosen.all():
            notes.append(
                "The search ended because the rows allow no more terms, and so it has fitted their noise. "
                "Limit the steps, and choose their number by cross-validation."
            )
        if self.full._model.covariance.robust:
            notes.append("The p-values of the steps are classical, unlike those of the chosen fit.")
        return tuple(notes)

    def repeat(self, space: Space) -> tuple[Model, list[Model]]:
        rule, models = self.rule, []
        for position in rule.walk(rule.start(space, self.problem.candidates)):
            models.append(position.model())
        chosen = models[-1]
        most = None
        if rule.direction == "forward":
            most = max(0, (rule.max_steps or len(self.models) + _FURTHER) - len(models) + 1)
        models += (further.model() for further in islice(rule.beyond(position), most))
        # Going both ways, a search can pass through a size more than once. Its later model is the better.
        return chosen, list({int(model.terms.sum()): model for model in models}.values())

    def facts(self) -> Mapping[str, Any]:
        return {**super().facts(), "direction": self.rule.direction, "stopping_rule": self.stopping_rule}

    def blocks(self) -> Iterator[Element]:
        yield self._opening(f"Rule: {self.stopping_rule}.")
        shown = ["step", "action", "term", "p_value", "rse", "adj_r2", self.criterion]
        yield Table(self._shown(shown), name="steps", nan="", gap=2)
        yield from self._closing()
