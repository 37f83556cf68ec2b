"""Where a stepwise search starts, which move it makes, and when it stops."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from betahat.arrays import Floats, Indices
from betahat.errors import DataError, counted
from betahat.linalg.reduced_rows import FLOOR, ReducedRows
from betahat.selection.candidates import Candidates
from betahat.selection.criteria import Criterion, first_least
from betahat.selection.moves import CurrentModel, Moves
from betahat.selection.tableau import Tableau

_TIE = 1e-12  # relative, in the RSS


@dataclass(frozen=True, slots=True)
class StepwiseRule:
    direction: str
    criterion: str
    alpha: float | None = None
    max_steps: int | None = None

    def start(self, reduced: ReducedRows, candidates: Candidates) -> CurrentModel:
        forward = self.direction == "forward"
        current = CurrentModel.at(candidates.pinned | (not forward), reduced, candidates)
        if current.tableau.df_resid <= 0:
            raise DataError(
                f"The model that the search starts from fits all {counted(reduced.n, 'row')} exactly, so it "
                "cannot be compared with others. "
                + (
                    "Keep fewer terms."
                    if forward
                    else "Select in the forward direction, or offer fewer terms."
                )
            )
        return current

    def walk(self, current: CurrentModel) -> Iterator[CurrentModel]:
        """This model, and each one after it until the rule says to stop."""
        seen, criterion = set[bytes](), self._criterion(current)
        # Moves by p-value in both directions can go round in a circle.
        while (key := current.inside.tobytes()) not in seen:
            seen.add(key)
            yield current
            if len(seen) - 1 == self.max_steps or (term := self._choose(current, criterion, False)) is None:
                return
            current = current.after(term)

    def beyond(self, current: CurrentModel) -> Iterator[CurrentModel]:
        """The models that would follow if the search never stopped, as it grows or shrinks the model."""
        criterion = self._criterion(current)
        while (term := self._choose(current, criterion, True)) is not None:
            yield (current := current.after(term))

    def _criterion(self, current: CurrentModel) -> Criterion:
        return Criterion.of("adj_r2" if self.criterion == "p" else self.criterion, current.tableau.reduced)

    def _choose(self, current: CurrentModel, criterion: Criterion, forced: bool) -> int | None:
        inside, tableau, reduced = current.inside, current.tableau, current.tableau.reduced
        dropping = self.direction != "forward"
        adding = not dropping or (self.direction == "both" and not forced)
        moves = current.moves((inside | True if adding else inside) if dropping else ~inside)
        if reduced.deficient or not current.candidates.regular or reduced.df_resid(len(reduced.vectors)) < 0:
            if (term := current.redundant(moves)) is not None:  # it goes first, as in R
                return term
            moves = moves.where((moves.rank != tableau.rank) & (reduced.df_resid(moves.rank) > 0))
        if not len(moves.terms):
            return None
        if self.criterion == "p":
            leaves = inside[moves.terms]
            if (term := self._by_p_value(moves.where(leaves), tableau, criterion, True, forced)) is None:
                term = self._by_p_value(moves.where(~leaves), tableau, criterion, False, forced)
            return term
        scores = criterion.scores(moves.rss, moves.rank)
        best = first_least(scores, _TIE)
        return moves.terms.item(best) if forced or _improves(scores.item(best), tableau, criterion) else None

    def _by_p_value(
        self, moves: Moves, tableau: Tableau, criterion: Criterion, leaving: bool, forced: bool
    ) -> int | None:
        if not len(moves.terms):
            return None
        df_resid = tableau.reduced.df_resid(moves.rank)
        p = p_values(moves.rss, df_resid, np.array(tableau.rss), np.array(tableau.df_resid))
        scores = criterion.scores(moves.rss, moves.rank)
        # Far in the tail p-values underflow to 0, and adjusted R² breaks the tie.
        extreme = np.isclose(p, p.max() if leaving else p.min(), rtol=1e-10, atol=0.0)
        best = first_least(np.where(extreme, scores, np.inf), _TIE)
        if self.alpha is None:
            passes = _improves(scores[best], tableau, criterion)
        else:
            passes = (p[best] > self.alpha) == leaving
        return int(moves.terms[best]) if forced or passes else None


def _improves(score: float, tableau: Tableau, criterion: Criterion) -> bool:
    return bool(score * (1 + _TIE) < criterion.score(tableau.rss, tableau.rank))


def p_values(rss: Floats, df_resid: Indices, other_rss: Floats, other_df_resid: Indices) -> Floats:
    """Of the F test between two nested models, whichever is the larger. NaN where their ranks are equal."""
    rss, other_rss = np.maximum(rss, FLOOR), np.maximum(other_rss, FLOOR)
    ratio = np.where(df_resid < other_df_resid, other_rss / rss, rss / other_rss)
    df, spare = np.abs(df_resid - other_df_resid), np.minimum(df_resid, other_df_resid)
    f = np.maximum(ratio - 1, 0.0) * spare / np.where(df, df, np.nan)
    found: Floats = special.fdtrc(df, spare, f)
    return found
