"""The scope of a search, which is its full model and candidate terms, and the numbers of a submodel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.errors import BetahatError, DataError, listing, option
from betahat.io.opening import Data
from betahat.linalg import Solution
from betahat.linalg.reduced_rows import ReducedRows, squared_lengths
from betahat.model import Fit, lm, refit
from betahat.model.arguments import check_fits
from betahat.model.estimate import solve_design
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.statistics import fit_statistics
from betahat.parallel import numerics
from betahat.selection.candidates import Candidates
from betahat.selection.tableau import Tableau


class Submodel(NamedTuple):
    """One model that a search met."""

    terms: Mask
    rank: int
    residual: Floats
    """As a combination of the reduced rows' vectors."""
    centred: bool
    """Whether its columns span a constant."""
    aliased: bool
    """Whether any of its columns is."""

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.terms))

    @classmethod
    def of(cls, terms: Mask, tableau: Tableau) -> Self:
        constant = tableau.reduced.constant
        centred = (
            tableau.reduced.absorbed or tableau.columns[constant] or tableau.aliased(np.array([constant]))[0]
        )
        aliased = tableau.reduced.deficient and bool((tableau.columns ^ tableau.basic).any())
        return cls(terms, tableau.rank, tableau.residual(), bool(centred), aliased)


@dataclass(frozen=True, slots=True)
class Scope:
    """The largest model of a search, in the forms that the search needs."""

    full: Fit
    candidates: Candidates
    solution: Solution
    """Of the candidates' wide design."""
    reduced: ReducedRows

    @classmethod
    def of(cls, full: Fit, keep: Sequence[str]) -> Self:
        model = full._model
        candidates, scan = Candidates(model.design, keep), model.scan
        if not candidates.count:
            raise BetahatError(f'{full.formula} has no terms to choose among. Offer some, as in "y ~ .".')
        if model.observed.constant_response:
            raise DataError(
                f"{model.design.terms.response.text} is constant in the rows used, so no model of it "
                "is better than another."
            )
        solution = model.solution if candidates.regular else solve_design(candidates.scan(scan)).solution
        return cls(full, candidates, solution, ReducedRows.of(solution, candidates.intercept))

    def labels(self, terms: Mask) -> tuple[str, ...]:
        labels = self.candidates.design.terms.labels
        return tuple(labels[place] for place in terms.nonzero()[0].tolist())

    def written(self, terms: Mask) -> str:
        """As the right side of a formula."""
        return " + ".join(self.labels(terms)) or str(int(self.candidates.design.terms.has_constant))

    def refit(self, terms: Mask, method: str) -> Fit:
        return refit(self.full, terms.nonzero()[0].tolist(), method)

    @numerics()
    def statistics(self, models: Sequence[Submodel]) -> dict[str, Floats]:
        """What `lm` would report for each model."""
        reduced = self.reduced
        rss = reduced.rss(np.array([model.residual for model in models]))
        rank, centred = np.array([(model.rank, model.centred) for model in models]).T
        response, constant = reduced.vectors[-1], reduced.vectors[reduced.constant]
        about_mean = response - constant * (constant @ response / (constant @ constant))
        tss = np.where(centred, squared_lengths(about_mean), squared_lengths(response))
        residual, explained = np.sqrt([rss, np.maximum(tss - rss, 0.0)]) * reduced.unit
        explained = np.hypot(explained, self.solution.absorbed_norm)
        log_weights = self.full._model.observed.log_weights
        found = fit_statistics(reduced.n, rank + reduced.absorbed, centred, residual, explained, log_weights)
        names = ("df_resid", "rss", "rse", "r2", "adj_r2", "aic", "bic")
        return {name: getattr(found, name) for name in names}


def full_fit(function: str, formula: str | Fit, data: Data, **options: Any) -> Fit:
    """`options` are those of `lm`."""
    if isinstance(formula, Fit | PenalizedFit):
        check_fits(function, formula)
        if given := [option(name) for name, value in {"data": data, **options}.items() if value is not None]:
            raise BetahatError(f"A fit brings its own {listing(given)}. Give those with a formula.")
        return formula
    if data is None:
        raise BetahatError('Give a formula and its data, as in ("y ~ .", "homes.csv"), or else a fit.')
    return lm(formula, data, **options)
