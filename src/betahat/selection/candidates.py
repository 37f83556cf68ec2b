"""The terms that a search chooses among: which need which, and the columns that any set of them spans.

Usually each term brings its own columns. But R codes a factor by what else is in the model: in
`y ~ 0 + a + b`, `b` gains its baseline column when `a` leaves. Such a term spans what it would with
contrasts, plus its margins without those factors. So the search then runs among the columns of a wider
model, which has an intercept and every such margin.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from betahat.arrays import Mask
from betahat.design import Design, Layout, Scan
from betahat.formula import Node, Term
from betahat.model.kept_terms import kept_terms


class Candidates:
    """Sets of terms are masks over the design's terms."""

    def __init__(self, design: Design, keep: Iterable[str]) -> None:
        self.design, terms = design, design.terms
        self.count, self.intercept = len(terms.terms), terms.intercept
        self.inner, self.outer = np.array([*_nestings(terms.terms)], np.intp).reshape(-1, 2).T
        """Each pair of a term and an interaction that contains it."""
        self.pinned = self.with_margins(kept_terms(keep, terms))
        self._marginless, self._stand_ins = _irregular(design)
        self.entangled = self._marginless | self._stand_ins
        """The terms whose coding is not plain contrasts, and those that it depends on."""
        self.regular = not self.entangled.any()
        self.wide = design if self.regular else _widened(design)
        """The design whose columns the search uses."""
        spans = self.wide.layout.spans
        if not self.regular:
            self._spans = dict(zip(map(frozenset, self.wide.terms.terms), spans, strict=True))
            self._spans[frozenset()] = range(int(self.wide.terms.intercept))
            self._margins: dict[bytes, Mask] = {}
            spans = tuple(self._spans[frozenset(term)] for term in terms.terms)
        self.starts = np.array([span.start for span in spans], np.intp)
        self.widths = np.array([len(span) for span in spans], np.intp)
        self.several: list[int] = (self.widths > 1).nonzero()[0].tolist()
        """The terms that have more than one column."""
        self._owner = np.full(self.wide.layout.size, -1)
        self._owner[self.starts] = np.arange(self.count)
        for term in self.several:
            self._owner[self.span(term)] = term
        self._owned = self._owner >= 0

    def span(self, term: int) -> slice:
        return slice(self.starts[term], self.starts[term] + self.widths[term])

    def columns(self, inside: Mask) -> Mask:
        """The columns that span the model with these terms."""
        columns: Mask = inside[self._owner] & self._owned
        if self.intercept:
            columns[0] = True
        return columns if self.regular else columns | self._margin_columns(inside)

    def movable(self, inside: Mask) -> Mask:
        """The terms that may leave or enter, while every interaction keeps the terms that it contains."""
        movable = ~self.pinned
        if len(self.inner):
            movable[self.inner[inside[self.outer]]] = False
            movable[self.outer[~inside[self.inner]]] = False
        return movable

    def with_margins(self, inside: Mask) -> Mask:
        closed = inside.copy()
        closed[self.inner[inside[self.outer]]] = True
        return closed

    def unsettled(self, inside: Mask) -> Mask:
        """The terms that could bring more than their own columns to this model, or to a larger one."""
        terms = self.design.terms.terms
        if any(len(terms[place]) == 1 for place in (self._stand_ins & inside).nonzero()[0]):
            return self._marginless  # a factor on its own has supplied the constant
        return self.entangled

    def scan(self, scan: Scan) -> Scan:
        """The same rows, in the search's columns."""
        return scan if self.regular else Scan(replace(scan.coder, design=self.wide), scan.rows)

    def _margin_columns(self, inside: Mask) -> Mask:
        places = self.with_margins(inside & self.entangled).nonzero()[0]
        if (key := places.tobytes()) not in self._margins:
            terms, coding = self.design.terms.keep(places), self.design.layout.coding
            layout = Layout(terms, tuple(coding[node] for node in terms.variables))
            columns = np.zeros(len(self._owner), bool)
            for term, span in zip(terms.terms, layout.spans, strict=True):
                whole = [
                    node for node, level in layout.parts[span.start] if coding[node].levels and not level
                ]
                for margin in _without(term, whole):
                    columns[self._spans[frozenset(margin)]] = True
            self._margins[key] = columns
        return self._margins[key]


def _nestings(terms: tuple[Term, ...]) -> Iterator[tuple[int, int]]:
    if not terms or len(terms[-1]) == 1:  # they are in order of size
        return
    starting: dict[Node, list[int]] = {}
    for outer, term in enumerate(terms):
        whole = set(term)
        for node in term:
            yield from ((inner, outer) for inner in starting.get(node, ()) if whole.issuperset(terms[inner]))
        starting.setdefault(term[0], []).append(outer)


def _irregular(design: Design) -> tuple[Mask, Mask]:
    """The terms that contain a margin which the formula lacks, and those that may supply the constant."""
    marginless, stand_ins = np.zeros((2, len(design.terms.terms)), bool)
    if factors := set(design.layout.factors):
        terms = [frozenset(term) for term in design.terms.terms]
        absent = {term - {node} for term in terms for node in term & factors} - {*terms, frozenset()}
        for place, term in enumerate(terms):
            marginless[place] = any(margin <= term for margin in absent)
            stand_ins[place] = not design.terms.has_constant and not factors.isdisjoint(term)
    return marginless, stand_ins


def _widened(design: Design) -> Design:
    coding = design.layout.coding
    margins = {
        frozenset(margin): margin
        for term in design.terms.terms
        for margin in _without(term, [node for node in term if coding[node].levels])
        if margin
    }
    ordered = tuple(sorted(margins.values(), key=len))
    terms = replace(design.terms, terms=ordered, intercept=not design.terms.absorbed)
    codings = tuple(coding[node] for node in terms.variables)
    return replace(design, model_terms=design.model_terms.with_terms(terms), codings=codings)


def _without(term: Term, factors: list[Node]) -> Iterator[Term]:
    """The term less each subset of these factors, from none to all."""
    for count in range(len(factors) + 1):
        for gone in combinations(factors, count):
            yield tuple(node for node in term if node not in gone)
