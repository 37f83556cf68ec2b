"""Which columns a model has, in R's order and with R's names, and how a block builds each one."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from betahat.arrays import Indices, read_only
from betahat.errors import LimitError, counted
from betahat.formula import Node, Term, Terms
from betahat.linalg import NOWHERE

MAX_COLUMNS = 10_000
_FEW_CELLS = 6  # up to here dummy columns cost less in BLAS than their codes cost in sums by group


Parts: TypeAlias = tuple[tuple[Node, int], ...]
"""Variables, each with the place of one of its levels or columns."""


class Coding(NamedTuple):
    """A variable is a factor, whose first level is the baseline, or else `width` columns of numbers."""

    levels: tuple[str, ...] = ()
    width: int = 0
    logical: bool = False


class Piece(NamedTuple):
    """The columns that are one product of numbers, spread over the cells of some factors."""

    factors: tuple[int, ...]
    """Places among the model's factors. The first one's level varies fastest in a cell's code."""
    numbers: tuple[int, ...]
    """Places among the model's numeric columns."""
    places: Indices
    """The model column of each cell, or NOWHERE."""
    cells: Indices | None
    """The cells that get a dense column, as a column vector; None if the piece enters by its codes."""


class Layout:
    def __init__(self, terms: Terms, codings: tuple[Coding, ...]) -> None:
        self.coding = dict(zip(terms.variables, codings, strict=True))
        self.factors = tuple(node for node, coding in self.coding.items() if coding.levels)
        self.numeric = tuple(node for node, coding in self.coding.items() if not coding.levels)
        self.slots = tuple((node, k) for node in self.numeric for k in range(self.coding[node].width))
        """The numeric columns: each one's variable, and its place in that variable."""
        self.codes = {
            node: {k: code for code, k in enumerate(self.coding[node].levels)} for node in self.factors
        }
        self._slot = {slot: place for place, slot in enumerate(self.slots)}
        contrasts = list(_contrasts(terms, set(self.factors)))
        self._check_size(terms, contrasts)

        self.parts: list[Parts] = [()] if terms.intercept else []
        """What each column is the product of."""
        pieces, spans = list[Piece](), list[range]()
        for term, contrasted in zip(terms.terms, contrasts, strict=True):
            start = len(self.parts)
            pieces += self._add(term, contrasted)
            spans.append(range(start, len(self.parts)))
        self.names, self.pieces = distinct(map(self.name, self.parts)), tuple(pieces)
        self.spans = tuple(spans)
        """The columns of each term."""
        self.p = len(self.names)
        self.size = self.p + (1 if terms.intercept else 2)
        self.spans_constant = terms.intercept or any(
            not piece.numbers and (piece.places != NOWHERE).all() for piece in pieces
        )
        dense = [piece.places[piece.cells[:, 0]] for piece in pieces if piece.cells is not None]
        self.dense = read_only(np.concatenate([[0 if terms.intercept else self.p], *dense, [self.size - 1]]))
        """The columns that a block holds as numbers: the constant first, and the response last."""

        self.rounded, self.tame = np.zeros(self.size, bool), np.zeros(self.size, bool)
        self.rounded[-1] = terms.response.kind != "name" or bool(terms.offsets)
        self.plain: dict[str, int] = {}
        """The data's columns that are model columns as they stand, and their places."""
        for piece in pieces:
            columns = piece.places[piece.places != NOWHERE]
            nodes = [self.slots[slot][0] for slot in piece.numbers]
            self.tame[columns] = not nodes
            self.rounded[columns] = len(nodes) > 1 or any(node.kind != "name" for node in nodes)
            if not piece.factors and not self.rounded[columns[0]]:
                self.plain[nodes[0].value] = int(columns[0])
        row = {place: row for row, place in enumerate(self.dense.tolist())}
        self.plain_rows = np.array([row[place] for place in self.plain.values()], np.intp)
        used = dict.fromkeys(name for node in self.numeric for name in node.columns())
        self.transformed = tuple(name for name in used if name not in self.plain)
        """The data's columns that enter as numbers, but only through transforms or interactions."""

    def name(self, parts: Parts) -> str:
        return ":".join(node.text + self._suffix(node, k) for node, k in parts) or "(Intercept)"

    def _choices(self, node: Node, contrasted: set[Node]) -> range:
        coding = self.coding[node]
        return range(node in contrasted, len(coding.levels) or coding.width)

    def _check_size(self, terms: Terms, contrasts: list[set[Node]]) -> None:
        widths = [
            math.prod(len(self._choices(node, contrasted)) for node in term)
            for term, contrasted in zip(terms.terms, contrasts, strict=True)
        ]
        if (total := sum(widths) + terms.intercept) > MAX_COLUMNS:
            widest = widths.index(max(widths))
            raise LimitError(
                f"The model would have {total:,} columns, past the limit of {MAX_COLUMNS:,}. "
                f"Its widest term, {terms.labels[widest]}, has {counted(widths[widest], 'column')}. "
                "Merge levels or drop terms."
            )

    def _add(self, term: Term, contrasted: set[Node]) -> list[Piece]:
        factors = [node for node in term if node in self.codes]
        sizes = [len(self.codes[node]) for node in factors]
        strides = {node: math.prod(sizes[:place]) for place, node in enumerate(factors)}
        places: dict[tuple[int, ...], Indices] = {}
        for backwards in product(*(self._choices(node, contrasted) for node in reversed(term))):
            picks = tuple(zip(term, reversed(backwards), strict=True))
            numbers = tuple(self._slot[pick] for pick in picks if pick[0] not in strides)
            if numbers not in places:
                places[numbers] = np.full(math.prod(sizes), NOWHERE)
            places[numbers][sum(strides.get(node, 0) * k for node, k in picks)] = len(self.parts)
            self.parts.append(picks)
        order = tuple(self.factors.index(node) for node in factors)
        pieces = []
        for numbers, columns in places.items():
            cells = np.flatnonzero(columns != NOWHERE)[:, None]
            pieces.append(
                Piece(order, numbers, read_only(columns), cells if len(cells) <= _FEW_CELLS else None)
            )
        return pieces

    def _suffix(self, node: Node, choice: int) -> str:
        coding = self.coding[node]
        return coding.levels[choice] if coding.levels else str(choice + 1) if coding.width > 1 else ""


lay_out = lru_cache(maxsize=128)(Layout)


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Repeats get a suffix. They arise where, say, level 1 of the factor `x` meets the column `x1`."""
    found: dict[str, None] = {}
    for name in names:
        unique, repeat = name, 0
        while unique in found:
            repeat += 1
            unique = f"{name}.{repeat}"
        found[unique] = None
    return tuple(found)


def _contrasts(terms: Terms, factors: set[Node]) -> Iterator[set[Node]]:
    """For each term, the factors that lose their baseline column.

    That happens where the term without that factor is contained in an earlier term, which already spans
    the baseline. Without an intercept, the first factor keeps every level to stand in for it.
    """
    earlier: dict[frozenset[Node], None] = {frozenset(): None}
    stand_in = not terms.intercept
    for term in terms.terms:
        contrasted, whole = set[Node](), frozenset(term)
        for node in term:
            if node in factors:
                margin = whole - {node}
                if not stand_in and (margin in earlier or any(margin <= other for other in earlier)):
                    contrasted.add(node)
                stand_in = False
        earlier[whole] = None
        yield contrasted
