"""The stepwise search."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from betahat.arrays import Floats, Indices, Mask
from betahat.errors import DataError, counted
from betahat.linalg.space import FLOOR, Space
from betahat.selection.candidates import Candidates
from betahat.selection.problem import Model, badness, first_least
from betahat.selection.tableau import Tableau

_SIGNS = np.array([-1, 1])  # of the change in the RSS, for a term outside and a term inside
_TIE = 1e-12  # relative, in the RSS


class Moves(NamedTuple):
    """Terms, each with the RSS and rank that the model would have if it alone left or entered."""

    terms: Indices
    rss: Floats
    rank: Indices

    def where(self, wanted: Mask) -> "Moves":
        return Moves(self.terms[wanted], self.rss[wanted], self.rank[wanted])


class Position(NamedTuple):
    inside: Mask
    tableau: Tableau
    candidates: Candidates

    @staticmethod
    def at(inside: Mask, space: Space, candidates: Candidates) -> "Position":
        return Position(inside, Tableau.of(space, candidates.columns(inside)), candidates)

    def holding(self, inside: Mask) -> "Position":
        return Position(inside, self.tableau.moved(self.candidates.columns(inside)), self.candidates)

    def after(self, term: int) -> "Position":
        inside = self.inside.copy()
        inside[term] = not inside[term]
        return self.holding(inside)

    def model(self) -> Model:
        return Model.of(self.inside, self.tableau)

    def moves(self, allowed: Mask) -> Moves:
        """Of the allowed terms, those that may move."""
        candidates, tableau = self.candidates, self.tableau
        terms = (candidates.movable(self.inside) & allowed).nonzero()[0]
        starts, widths = candidates.starts[terms], candidates.widths[terms]
        changes, signs = tableau.changes()[starts], _SIGNS.take(self.inside[terms])
        tried = []  # the moves whose effect is known only by making them
        if not candidates.regular:
            tried = list(range(len(terms)))
        elif tableau.space.deficient:
            changes[aliased := (signs < 0) & tableau.aliased(starts)] = 0.0
            # An aliased column may take the place of one that leaves.
            waiting = (tableau.columns ^ tableau.basic).any()
            tried = ((widths > 1) | (waiting & (signs > 0))).nonzero()[0].tolist()
            widths[aliased] = 0
        elif candidates.several:
            for at in (widths > 1).nonzero()[0].tolist():
                changes[at] = tableau.change(candidates.span(terms[at]))
        if tableau.worn:
            # Dropping either of two near twins costs nearly the same, so the cheapest are refitted.
            cheapest = changes <= changes.min(where=signs > 0, initial=np.inf) * 1.001
            tried = sorted({*tried, *(cheapest & (signs > 0)).nonzero()[0].tolist()})
        rss, rank = tableau.rss + signs * changes, tableau.rank - signs * widths
        for at in tried:
            moved = self.after(terms[at]).tableau
            rss[at], rank[at] = moved.rss, moved.rank
        return Moves(terms, rss, rank)


@dataclass(frozen=True, slots=True)
class Stepwise:
    direction: str
    criterion: str
    alpha: float | None = None
    max_steps: int | None = None

    def start(self, space: Space, candidates: Candidates) -> Position:
        forward = self.direction == "forward"
        position = Position.at(candidates.pinned | (not forward), space, candidates)
        if position.tableau.rank >= space.n:
            raise DataError(
                f"The model that the search starts from fits all {counted(space.n, 'row')} exactly, so it "
                "cannot be compared with others. "
                + (
                    "Keep fewer terms."
                    if forward
                    else "Select in the forward direction, or offer fewer terms."
                )
            )
        return position

    def walk(self, position: Position) -> Iterator[Position]:
        """This position, and each one after it until the rule says to stop."""
        seen = set[bytes]()
        # Moves by p-value in both directions can go round in a circle.
        while (key := position.inside.tobytes()) not in seen:
            seen.add(key)
            yield position
            if len(seen) - 1 == self.max_steps or (term := self.choose(position, forced=False)) is None:
                return
            position = position.after(term)

    def beyond(self, position: Position) -> Iterator[Position]:
        """The positions that would follow if the search never stopped, as it grows or shrinks the model."""
        while (term := self.choose(position, forced=True)) is not None:
            yield (position := position.after(term))

    def choose(self, position: Position, forced: bool) -> int | None:
        inside, tableau, space = position.inside, position.tableau, position.tableau.space
        n = space.n
        dropping = self.direction != "forward"
        adding = not dropping or (self.direction == "both" and not forced)
        moves = position.moves(inside | adding if dropping else ~inside)
        if space.deficient or not position.candidates.regular or len(space.vectors) > n:
            leaves, same = inside[moves.terms], moves.rank == tableau.rank
            # As in R, a term that the others make redundant goes first, the last of them before the rest.
            if (redundant := leaves & same & (moves.rss <= tableau.rss * (1 + 1e-7) + FLOOR)).any():
                return int(moves.terms[redundant][-1])
            moves = moves.where(~same & (moves.rank < n))
        if not len(moves.terms):
            return None
        if self.criterion == "p":
            leaves = inside[moves.terms]
            term = self._by_p_value(moves.where(leaves), tableau, True, forced)
            return self._by_p_value(moves.where(~leaves), tableau, False, forced) if term is None else term
        scores = badness(self.criterion, moves.rss, moves.rank, n)
        best = first_least(scores, n * _TIE)
        return int(moves.terms[best]) if forced or self._improves(scores[best], tableau) else None

    def _by_p_value(self, moves: Moves, tableau: Tableau, leaving: bool, forced: bool) -> int | None:
        if not len(moves.terms):
            return None
        n = tableau.space.n
        p = p_values(moves.rss, moves.rank, np.array(tableau.rss), np.array(tableau.rank), n)
        scores = badness("adj_r2", moves.rss, moves.rank, n)
        # Far in the tail p-values underflow to 0, and adjusted R² breaks the tie.
        extreme = np.isclose(p, p.max() if leaving else p.min(), rtol=1e-10, atol=0.0)
        best = first_least(np.where(extreme, scores, np.inf), n * _TIE)
        passes = (
            self._improves(scores[best], tableau) if self.alpha is None else (p[best] > self.alpha) == leaving
        )
        return int(moves.terms[best]) if forced or passes else None

    def _improves(self, score: float, tableau: Tableau) -> bool:
        n = tableau.space.n
        return bool(score < badness(self.criterion, tableau.rss, tableau.rank, n) - n * _TIE)


def p_values(rss: Floats, rank: Indices, other_rss: Floats, other_rank: Indices, n: int) -> Floats:
    """Of the F test between two nested models, whichever is the larger. NaN where their ranks are equal."""
    rss, other_rss = np.maximum(rss, FLOOR), np.maximum(other_rss, FLOOR)
    ratio = np.where(rank > other_rank, other_rss / rss, rss / other_rss)
    df, spare = np.abs(rank - other_rank), n - np.maximum(rank, other_rank)
    f = np.maximum(ratio - 1, 0.0) * spare / np.where(df, df, np.nan)
    found: Floats = special.fdtrc(df, spare, f)
    return found
