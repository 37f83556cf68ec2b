"""`subsets`, and its result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Mask
from betahat.design import specify
from betahat.errors import BetahatError, DataError, LimitError, check_choice, check_count, counted, option
from betahat.io.opening import Data, open_source
from betahat.linalg.reduced_rows import FLOOR, ReducedRows
from betahat.model import Fit
from betahat.model.kept_terms import term_names
from betahat.model.specification import Specification
from betahat.parallel import numerics
from betahat.progress import progress
from betahat.selection.candidates import Candidates
from betahat.selection.criteria import NAMES, Criterion, first_least
from betahat.selection.exhaustive import search
from betahat.selection.incumbents import Incumbents
from betahat.selection.moves import CurrentModel
from betahat.selection.scope import Scope, Submodel, full_fit
from betahat.selection.selection import Selection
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
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
) -> "Subsets":
    """Find the best of all subsets of the terms, exactly, by branch and bound, as R's `leaps` does.

    A factor counts as one term, an interaction keeps the terms that it contains, and every model uses the
    rows that are complete for the full formula.

    Parameters
    ----------
    formula : str or Fit
        The largest model to consider, or a fit of it, whose kind of standard errors the chosen fit keeps.
    data : path, table or mapping, optional
        As for `lm`. A fit brings its own.
    max_size : int, optional
        The most terms in a model. It is required with more than 50 candidates.
    criterion : {"aic", "bic", "cp", "adj_r2"}
        What chooses `.fit`, and the model in each fold of `cv`.
    keep : str or list of str, optional
        Terms that are in every model.
    budget : float
        The work, in numbers updated, after which the search gives up.
    weights, subset, reference, contrasts : optional
        As for `lm`.

    Returns
    -------
    Subsets
        The chosen `.fit` and its `.terms`, `.best(criterion)`, and a `.table` of the best models.

    Raises
    ------
    LimitError
        If there are too many candidates, or the search outgrows its budget.

    Examples
    --------
    >>> import betahat as bh
    >>> search = bh.subsets("body_mass_g ~ species + sex + year", "example:penguins")
    >>> search.terms, search.table["r2"].round(3).to_list()
    (('species', 'sex'), [0.674, 0.847, 0.847])
    """
    check_choice("criterion", criterion, _CRITERIA)
    if isinstance(budget, bool) or not isinstance(budget, Real) or not float(budget) > 0:
        raise BetahatError(f"{option('budget')} must be a positive number, as in {BUDGET:g}, not {budget!r}.")
    keep = term_names(keep)
    if max_size is not None:
        check_count("max_size", max_size, 1)
    elif isinstance(formula, Fit) or data is not None:
        if isinstance(formula, Fit):
            terms = formula._model.design.terms
        else:
            terms = specify(Specification(formula).formula, data := open_source(data)).terms
        if (count := len(terms.terms) - len(keep)) > MAX_TERMS:
            raise LimitError(
                f"The formula has {count:,} candidate terms, past the limit of {MAX_TERMS} for a search of "
                f"every size. Give a {option('max_size')}, or search stepwise (step)."
            )
    of_lm = {"weights": weights, "subset": subset, "reference": reference, "contrasts": contrasts}
    with numerics():
        scope = Scope.of(full_fit("subsets", formula, data, **of_lm), keep)
        most = min(max_size or scope.candidates.count, scope.candidates.count)
        if (pinned := int(scope.candidates.pinned.sum())) > most:
            raise BetahatError(
                f"{option('keep')} holds {pinned} terms in every model, "
                f"so {option('max_size')} cannot be {most}."
            )
        with progress("Searching (share of the budget)", budget, "updates") as advance:
            best = _best_models(scope.reduced, scope.candidates, most, _CRITERIA, budget, advance)
        result = Subsets(scope, best.listed(), criterion, most, budget, best)
        _ = result.fit  # now, while the data is as it was
    return result


class BestModels(NamedTuple):
    by_size: dict[int, Submodel]
    """The model of least RSS for each number of terms."""
    by_criterion: dict[str, Submodel]
    """Cp has none if the full model fits exactly."""

    def chosen(self, criterion: str) -> Submodel:
        if criterion not in self.by_criterion:
            raise DataError(
                "Cp needs the error variance of the full model, which fits its rows exactly. "
                f"Choose by another {option('criterion')}."
            )
        return self.by_criterion[criterion]

    def sized(self) -> list[Submodel]:
        """From size 1 up."""
        return [model for size, model in self.by_size.items() if size]

    def listed(self) -> list[Submodel]:
        """Those, and the criteria's. Within a size, the model of least RSS is last."""
        sized = {model.terms.tobytes(): model for model in self.sized()}
        others = {model.terms.tobytes(): model for model in self.by_criterion.values()}
        extra = sorted((model for key, model in others.items() if key not in sized), key=lambda m: m.rank)
        return sorted([*extra, *sized.values()], key=lambda model: model.size)


def _criteria(reduced: ReducedRows, candidates: Candidates, names: Sequence[str]) -> dict[str, Criterion]:
    criteria = {name: Criterion.of(name, reduced) for name in names if name != "cp"}
    if "cp" in names:
        full = Tableau.of(reduced, candidates.columns(np.ones(candidates.count, bool)))
        if full.df_resid > 0:
            rss = max(reduced.rss(full.residual()[None]).item(), FLOOR)
            criteria["cp"] = Criterion.cp(reduced, rss / full.df_resid)
    return criteria


def _best_models(
    reduced: ReducedRows,
    candidates: Candidates,
    most: int,
    names: Sequence[str],
    budget: float,
    advance: Callable[[float], object],
) -> BestModels:
    criteria = _criteria(reduced, candidates, names)
    # Where size fixes the rank, each criterion's best model is the best of its size.
    uneven = bool(candidates.several) or reduced.deficient or not candidates.regular
    # A model needs a residual degree of freedom, or any would fit exactly.
    most = min(most, reduced.df_resid(candidates.intercept) - 1)
    incumbents = Incumbents(most, len(reduced.vectors), [*criteria.values()] * uneven, budget, advance)
    search(reduced, candidates, incumbents)
    if not any(incumbents.by_size):
        raise DataError(
            f"Every model would fit the {counted(reduced.n, 'row')} exactly. Selection needs more rows."
        )
    current, by_size = CurrentModel.at(candidates.pinned, reduced, candidates), {}
    for size, terms in sorted(incumbents.by_size.items()):
        by_size[size] = (current := current.holding(terms)).model()
    models = [*by_size.values()]
    for terms in incumbents.by_criterion.values():
        current = CurrentModel.at(terms, reduced, candidates)
        while (term := current.redundant(current.moves(current.inside))) is not None:
            current = current.after(term)
        models.append(current.model())
    models.sort(key=lambda model: model.size)  # a tie goes to the fewer terms
    rss = reduced.rss(np.array([model.residual for model in models]))
    rank = np.array([model.rank for model in models])
    chosen = {name: models[first_least(each.scores(rss, rank), 1e-10)] for name, each in criteria.items()}
    return BestModels(by_size, chosen)


@dataclass(frozen=True, eq=False)
class Subsets(Selection):
    """What `subsets` returns.

    Its table has `size, terms, rss, r2, adj_r2, cp, aic, bic` for the model of least RSS with each number of
    terms, from 1 up, and for any other model that is the best by a criterion.

    Attributes
    ----------
    criterion : str
        What chose `fit`.
    max_size : int
        The most terms that a model could have.
    budget : float
        The work that the search was allowed.

    Examples
    --------
    >>> import betahat as bh
    >>> search = bh.subsets("body_mass_g ~ .", "example:penguins", max_size=2)
    >>> search.criterion, search.max_size, search.table["terms"].to_list()
    ('bic', 2, ['flipper_length_mm', 'species + sex'])
    """

    max_size: int
    budget: float
    _best: BestModels

    @property
    def method(self) -> str:
        return f"best subsets and {NAMES[self.criterion]}"

    @property
    def chosen(self) -> Mask:
        return self._best.chosen(self.criterion).terms

    @property
    def on_path(self) -> Mask:
        return np.array([np.array_equal(m.terms, self._best.by_size[m.size].terms) for m in self.models])

    def best(self, criterion: str | int | None = None) -> Fit:
        """The best of all the subsets by a criterion, or the one of least RSS with a number of terms.

        Parameters
        ----------
        criterion : {"aic", "bic", "cp", "adj_r2"} or int, optional
            By default the search's own.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.subsets("body_mass_g ~ .", "example:penguins")
        >>> search.best(2).formula
        'body_mass_g ~ species + sex'
        >>> round(search.best("adj_r2").adj_r2, 3)
        0.874
        """
        if criterion is None or criterion == self.criterion:
            return self.fit
        if isinstance(criterion, str):
            check_choice("criterion", criterion, _CRITERIA)
            terms = self._best.chosen(criterion).terms
            return self.scope.refit(terms, f"best subsets and {NAMES[criterion]}")
        check_count("A size", criterion, 0)
        if criterion not in self._best.by_size:
            sizes = self.columns["size"]
            raise BetahatError(f"The search has sizes from {sizes[0]} to {sizes[-1]}, and not {criterion}.")
        return self.scope.refit(self._best.by_size[criterion].terms, "best subsets")

    @cached_property
    @numerics()
    def columns(self) -> Mapping[str, Any]:
        statistics, full = self.scope.statistics(self.models), self.full
        df_resid = statistics["df_resid"]
        in_variances = np.square(statistics["rse"] / (full.rse or np.nan)) * df_resid
        statistics["cp"] = in_variances + 2 * (full.n - df_resid) - full.n
        return {
            "size": np.array([model.size for model in self.models]),
            "terms": tuple(self.scope.written(model.terms) for model in self.models),
            **{name: statistics[name] for name in ("rss", "r2", "adj_r2", "cp", "aic", "bic")},
        }

    def repeat(self, reduced: ReducedRows) -> tuple[Submodel, list[Submodel]]:
        candidates, names = self.scope.candidates, [self.criterion]
        best = _best_models(reduced, candidates, self.max_size, names, self.budget, lambda work: None)
        return best.chosen(self.criterion), best.sized()

    def blocks(self) -> Iterator[Element]:
        yield self._opening()
        size, terms, *numbers = self._shown(list(self.columns))
        yield Table([size, *numbers, terms], name="subsets", gap=2)
        yield from self._closing()

    def _caveats(self) -> Iterator[str]:
        yield from super()._caveats()
        if not self.on_path.all():
            yield (
                "Where a size has several rows, the last has the least RSS. The others have fewer "
                "coefficients, and each is the best of all subsets by some criterion."
            )
