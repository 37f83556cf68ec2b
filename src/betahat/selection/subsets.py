"""`subsets`, and its result."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from betahat.arrays import Mask
from betahat.design import specify
from betahat.errors import BetahatError, DataError, LimitError, check_choice, check_count, counted
from betahat.io.opening import Data, open_source
from betahat.linalg.space import FLOOR, Space
from betahat.model import Fit
from betahat.parallel import single_threaded_blas
from betahat.progress import progress
from betahat.selection.candidates import Candidates
from betahat.selection.exhaustive import search
from betahat.selection.problem import Model, Problem, badness, first_least, full_fit, term_names
from betahat.selection.records import Records
from betahat.selection.selection import NAMES, Selection
from betahat.selection.stepwise import Position
from betahat.selection.tableau import Tableau
from betahat.tables import Element, Table

MAX_TERMS = 50
BUDGET = 5e9
_CRITERIA = ("aic", "bic", "cp", "adj_r2")


def subsets(
    formula: str | Fit,
    data: Data = None,
    max_size: int | None = None,
    *,
    criterion: str = "bic",
    keep: str | Iterable[str] | None = None,
    budget: float = BUDGET,
    weights: str | None = None,
    reference: Mapping[str, object] | None = None,
) -> "Subsets":
    """Find the model of least RSS for every number of terms, exactly, by branch and bound.

    A factor counts as one term, an interaction keeps the terms that it contains, and every model uses the
    rows that are complete for the full formula.

    Args:
        formula: The largest model to consider, or a fit of it.
        data: As for `lm`, and so are `weights` and `reference`.
        max_size: The most terms in a model. It is required with more than 50 candidates.
        criterion: `"aic"`, `"bic"`, `"cp"` or `"adj_r2"`: which size `.fit` has, and `cv` chooses.
        keep: Terms that are in every model.
        budget: The work, in numbers updated, after which the search gives up with an error.
    """
    check_choice("criterion", criterion, _CRITERIA)
    if isinstance(budget, bool) or not isinstance(budget, Real) or not float(budget) > 0:
        raise BetahatError(f"budget must be a positive number, as in {BUDGET:g}, not {budget!r}.")
    keep = term_names(keep)
    if max_size is not None:
        check_count("max_size", max_size, 1)
    elif isinstance(formula, Fit) or data is not None:
        data = data if isinstance(formula, Fit) else open_source(data)
        terms = formula._model.design.terms if isinstance(formula, Fit) else specify(formula, data).terms
        if (count := len(terms.terms) - len(keep)) > MAX_TERMS:
            raise LimitError(
                f"The formula has {count:,} candidate terms, past the limit of {MAX_TERMS} for a search of "
                "every size. Give a max_size, or search stepwise (step)."
            )
    with single_threaded_blas():
        problem = Problem.of(full_fit(formula, data, weights, reference), keep)
        most = min(max_size or problem.candidates.count, problem.candidates.count)
        if (pinned := int(problem.candidates.pinned.sum())) > most:
            raise BetahatError(f"keep holds {pinned} terms in every model, so max_size cannot be {most}.")
        with progress("Searching (share of the budget)", budget, "updates") as advance:
            models = _best_models(problem.space, problem.candidates, most, budget, advance)
        result = Subsets(problem, models, criterion, most, budget)
        _ = result.fit  # now, while the data is as it was
    return result


def _best_models(
    space: Space, candidates: Candidates, most: int, budget: float, advance: Callable[[float], object]
) -> list[Model]:
    # A model needs a residual degree of freedom, or any would fit exactly.
    records = Records(min(most, space.n - 1 - candidates.intercept), budget, advance)
    search(space, candidates, records)
    if not (winners := [terms for size, terms in sorted(records.holders.items()) if size]):
        raise DataError(
            f"Every model would fit the {counted(space.n, 'row')} exactly. Selection needs more rows."
        )
    position, models = Position.at(winners[0], space, candidates), []
    for terms in winners:
        models.append((position := position.holding(terms)).model())
    return models


@dataclass(frozen=True, eq=False)
class Subsets(Selection):
    """What `subsets` returns. Its table has a row for each size."""

    max_size: int
    budget: float

    @property
    def method(self) -> str:
        return f"best subsets and {NAMES[self.criterion]}"

    @cached_property
    def chosen(self) -> Mask:
        return self._choose(self.models, self.problem.space, self.criterion).terms

    def best(self, criterion: str | int | None = None) -> Fit:
        """The best fit by `"aic"`, `"bic"`, `"cp"` or `"adj_r2"`, or the best with that many terms."""
        if criterion is None or criterion == self.criterion:
            return self.fit
        if isinstance(criterion, str):
            check_choice("criterion", criterion, _CRITERIA)
            terms = self._choose(self.models, self.problem.space, criterion).terms
            return self.problem.refit(terms, f"best subsets and {NAMES[criterion]}")
        check_count("A size", criterion, 1)
        sizes = self.columns["size"].tolist()
        if criterion not in sizes:
            raise BetahatError(f"The search has sizes from {sizes[0]} to {sizes[-1]}, and not {criterion}.")
        return self.problem.refit(self.models[sizes.index(criterion)].terms, "best subsets")

    @cached_property
    def columns(self) -> Mapping[str, Any]:
        numbers = self.problem.numbers(self.models)
        return {
            "size": np.array([model.terms for model in self.models]).sum(axis=1),
            "terms": tuple(" + ".join(self.problem.labels(model.terms)) for model in self.models),
            **{name: numbers[name] for name in ("rss", "r2", "adj_r2", "cp", "aic", "bic")},
        }

    def repeat(self, space: Space) -> tuple[Model, list[Model]]:
        models = _best_models(space, self.problem.candidates, self.max_size, self.budget, lambda work: None)
        return self._choose(models, space, self.criterion), models

    def blocks(self) -> Iterator[Element]:
        yield self._opening()
        size, terms, *numbers = self._shown(list(self.columns))
        yield Table([size, *numbers, terms], name="subsets", gap=2)
        yield from self._closing()

    def _choose(self, models: Iterable[Model], space: Space, criterion: str) -> Model:
        models = list(models)
        rss = space.rss(np.array([model.residual for model in models]))
        rank = np.array([model.rank for model in models])
        if criterion != "cp":
            return models[first_least(badness(criterion, rss, rank, space.n), 1e-10 * space.n)]
        full = Tableau.of(space, self.problem.candidates.columns(np.ones_like(models[0].terms)))
        if full.rank >= space.n:
            raise DataError(
                "Cp needs the error variance of the full model, which fits its rows exactly. "
                "Choose by another criterion."
            )
        return models[
            first_least(rss / max(full.rss, FLOOR) * (space.n - full.rank) + 2 * rank, 1e-10 * space.n)
        ]
