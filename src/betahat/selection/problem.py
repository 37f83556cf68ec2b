"""What every search starts from, and the numbers that it reports for a model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.errors import BetahatError, DataError
from betahat.io.opening import Data
from betahat.linalg import Solution
from betahat.linalg.space import FLOOR, Space, squared_lengths
from betahat.model import Fit, lm, refit
from betahat.model.estimate import solve_design
from betahat.parallel import numerics
from betahat.selection.candidates import Candidates
from betahat.selection.tableau import Tableau


class Model(NamedTuple):
    """One model that a search met."""

    terms: Mask
    rank: int
    residual: Floats
    """As a combination of the space's vectors."""
    centred: bool
    """Whether its columns span a constant."""
    aliased: Indices

    @classmethod
    def of(cls, terms: Mask, tableau: Tableau) -> Self:
        constant = tableau.space.constant
        centred = tableau.columns[constant] or tableau.aliased(np.array([constant]))[0]
        aliased = (tableau.columns ^ tableau.basic).nonzero()[0]
        return cls(terms, tableau.rank, tableau.residual(), bool(centred), aliased)


@dataclass(frozen=True, slots=True)
class Problem:
    full: Fit
    candidates: Candidates
    solution: Solution
    """Of the candidates' wide design."""
    space: Space

    @classmethod
    @numerics()
    def of(cls, full: Fit, keep: Sequence[str]) -> Self:
        candidates, scan = Candidates(full._model.design, keep), full._model.scan
        if not candidates.count:
            raise BetahatError(f'{full.formula} has no terms to choose among. Offer some, as in "y ~ .".')
        if full._model.observed.constant_response:
            raise DataError(
                f"{full._model.design.terms.response.text} is constant in the rows used, so no model of it "
                "is better than another."
            )
        solution = (
            full._model.solution if candidates.regular else solve_design(candidates.scan(scan)).solution
        )
        return cls(full, candidates, solution, Space.of(solution, candidates.intercept))

    def labels(self, terms: Mask) -> tuple[str, ...]:
        labels = self.full._model.design.terms.labels
        return tuple(labels[place] for place in terms.nonzero()[0].tolist())

    def refit(self, terms: Mask, method: str) -> Fit:
        return refit(self.full, terms.nonzero()[0].tolist(), method)

    def numbers(self, models: Sequence[Model]) -> dict[str, Floats]:
        """What `lm` would report for each model, and Mallows' Cp."""
        space, n = self.space, self.space.n
        rss = space.rss(np.array([model.residual for model in models]))
        rank, centred = np.array([(model.rank, model.centred) for model in models]).T
        response, constant = space.vectors[-1], space.vectors[space.constant]
        about_mean = response - constant * (constant @ response / (constant @ constant))
        tss = np.where(centred, squared_lengths(about_mean), squared_lengths(response))
        with np.errstate(all="ignore"):
            spare = np.where(rank < n, n - rank, np.nan)
            unexplained = np.where(rank > centred, rss / tss, 1.0)
            deviance = n * (np.log(rss * (2 * math.pi / n)) + 2 * math.log(space.unit) + 1)
            deviance -= self.full._model.observed.log_weights
            variance = np.square(np.float64(self.full._model.solution.residual_norm) / space.unit)
            return {
                "df_resid": n - rank,
                "rss": rss * space.unit * space.unit,
                "rse": np.sqrt(rss / spare) * space.unit,
                "r2": 1 - unexplained,
                "adj_r2": 1 - unexplained * (n - centred) / spare,
                "cp": rss / (variance or np.nan) * self.full.df_resid + 2 * rank - n,
                "aic": deviance + 2 * (rank + 1),
                "bic": deviance + math.log(n) * (rank + 1),
            }


def full_fit(
    formula: str | Fit, data: Data, weights: str | None, reference: Mapping[str, object] | None
) -> Fit:
    if isinstance(formula, Fit):
        if any(option is not None for option in (data, weights, reference)):
            raise BetahatError("A fit brings its own data, weights and reference. Give those with a formula.")
        return formula
    if data is None:
        raise BetahatError('Give a formula and its data, as in ("y ~ .", "homes.csv"), or else a fit.')
    return lm(formula, data, weights=weights, reference=reference)


def term_names(keep: str | Iterable[str] | None) -> list[str]:
    if keep is None:
        return []
    names = [*keep] if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    if not all(isinstance(name, str) for name in names):
        raise BetahatError(f'keep names terms, as in keep=["age", "dose"], not {keep!r}.')
    return list(dict.fromkeys(names))


def badness(criterion: str, rss: Floats | float, rank: Indices | int, n: int) -> Floats:
    """AIC or BIC up to a constant, or else a number that falls as adjusted R² rises. Ranks are below n."""
    if criterion in ("aic", "bic"):
        penalty = (2.0 if criterion == "aic" else math.log(n)) * rank
    else:
        penalty = -n * np.log(n - rank)
    scores: Floats = n * np.log(np.maximum(rss, FLOOR)) + penalty
    return scores


def first_least(scores: Floats, tie: float) -> int:
    """The place of the least score. Among equals, such as duplicated columns, it is the first."""
    return int((scores <= scores.item(scores.argmin()) + tie).argmax())
