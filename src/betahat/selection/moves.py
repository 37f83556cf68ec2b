"""The model that a search stands at, and what dropping or adding each term would do to it."""

from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.reduced_rows import FLOOR, ReducedRows
from betahat.selection.candidates import Candidates
from betahat.selection.scope import Submodel
from betahat.selection.tableau import Tableau

_SIGNS = np.array([-1, 1])  # of the change in the RSS, for a term outside and a term inside


class Moves(NamedTuple):
    """Terms, each with the RSS and rank that the model would have if it alone left or entered."""

    terms: Indices
    rss: Floats
    rank: Indices

    def where(self, wanted: Mask) -> "Moves":
        return Moves(self.terms[wanted], self.rss[wanted], self.rank[wanted])


class CurrentModel(NamedTuple):
    inside: Mask
    tableau: Tableau
    candidates: Candidates

    @staticmethod
    def at(inside: Mask, reduced: ReducedRows, candidates: Candidates) -> "CurrentModel":
        return CurrentModel(inside, Tableau.of(reduced, candidates.columns(inside)), candidates)

    def holding(self, inside: Mask) -> "CurrentModel":
        return CurrentModel(inside, self.tableau.moved(self.candidates.columns(inside)), self.candidates)

    def after(self, term: int) -> "CurrentModel":
        inside = self.inside.copy()
        inside[term] = not inside[term]
        return self.holding(inside)

    def model(self) -> Submodel:
        return Submodel.of(self.inside, self.tableau)

    def moves(self, allowed: Mask) -> Moves:
        """Of the allowed terms, those that may move."""
        candidates, tableau = self.candidates, self.tableau
        terms = (candidates.movable(self.inside) & allowed).nonzero()[0]
        starts, widths = candidates.starts[terms], candidates.widths[terms]
        changes, signs = tableau.changes()[starts], _SIGNS.take(self.inside[terms])
        tried = []  # the moves whose effect is known only by making them
        if not candidates.regular:
            tried = list(range(len(terms)))
        elif tableau.reduced.deficient:
            changes[aliased := (signs < 0) & tableau.aliased(starts)] = 0.0
            # An aliased column may take the place of one that leaves.
            waiting = (tableau.columns ^ tableau.basic).any()
            tried = ((widths > 1) | (waiting & (signs > 0))).nonzero()[0].tolist()
            widths[aliased] = 0
        elif candidates.several:
            for at in (widths > 1).nonzero()[0].tolist():
                changes[at] = tableau.change(candidates.span(terms[at]))
        if tableau.ill_conditioned:
            # Dropping either of two near twins costs nearly the same, so the cheapest are refitted.
            cheapest = changes <= changes.min(where=signs > 0, initial=np.inf) * 1.001
            tried = sorted({*tried, *(cheapest & (signs > 0)).nonzero()[0].tolist()})
        rss, rank = tableau.rss + signs * changes, tableau.rank - signs * widths
        for at in tried:
            moved = self.after(terms[at]).tableau
            rss[at], rank[at] = moved.rss, moved.rank
        return Moves(terms, rss, rank)

    def redundant(self, moves: Moves) -> int | None:
        """The last of these terms that is in the model, and that the others leave nothing to add."""
        tableau = self.tableau
        same = (moves.rank == tableau.rank) & (moves.rss <= tableau.rss * (1 + 1e-7) + FLOOR)
        terms = moves.terms[same & self.inside[moves.terms]]
        return int(terms[-1]) if len(terms) else None
