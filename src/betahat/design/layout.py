"""Which columns a model has, in R's order and with R's names, and how a block builds each one."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from betahat.arrays import Floats, Indices, read_only
from betahat.design.contrasts import contrast_matrix, contrast_suffix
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
    contrast: str = "treatment"
    suffixes: tuple[str, ...] = ()
    """What several columns of numbers are named by, if not their places."""


class ColumnGroup(NamedTuple):
    """The columns that are one product of numbers, spread over the cells of some factors."""

    factors: tuple[int, ...]
    """Places among the model's factors. The first one's level varies fastest in a cell's code."""
    numbers: tuple[int, ...]
    """Places among the model's numeric columns."""
    places: Indices
    """The model column of each cell, or NOWHERE."""
    cells: Indices | None
    """The cells that get a dense column, as a column vector; None if the piece enters by its codes."""
    contrasts: tuple[tuple[int, int], ...] = ()
    """Factors whose contrasts are multiplied in too, each with the row of its matrix."""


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
        self._contrasted: list[set[Node]] = [set()] * terms.intercept
        """For each column, the factors that are in it by other contrasts than treatment's."""
        pieces, spans = list[ColumnGroup](), list[range]()
        for term, contrasted in zip(terms.terms, contrasts, strict=True):
            start = len(self.parts)
            pieces += self._add(term, contrasted, math.inf if terms.absorbed else _FEW_CELLS)
            spans.append(range(start, len(self.parts)))
        self.names, self.pieces = distinct(map(self.name, self.parts, self._contrasted)), tuple(pieces)
        self.spans = tuple(spans)
        """The columns of each term."""
        self.p = len(self.names)
        self.size = self.p + (1 if terms.intercept else 2)
        self.spans_constant = terms.intercept or (
            not terms.absorbed
            and any(
                not (piece.numbers or piece.contrasts) and (piece.places != NOWHERE).all() for piece in pieces
            )
        )
        dense, rounded, tame = [0 if terms.intercept else self.p], list[int](), list[int]()
        self.plain: dict[str, int] = {}
        """The data's columns that are model columns as they stand, and their places."""
        plain_rows = []
        for piece in pieces:
            columns = [place for place in piece.places.tolist() if place != NOWHERE]
            nodes = [self.slot_node(slot) for slot in piece.numbers]
            if piece.contrasts:
                rounded += columns
            elif not nodes:
                tame += columns
            elif len(nodes) > 1 or nodes[0].kind != "name":
                rounded += columns
            elif not piece.factors and nodes[0].value not in self.plain:  # a matrix may repeat it
                self.plain[nodes[0].value] = columns[0]
                plain_rows.append(len(dense))
            dense += columns if piece.cells is not None else ()
        self.dense = read_only(np.array([*dense, self.size - 1]))
        """The columns that a block holds as numbers: the constant first, and the response last."""
        self.plain_rows = np.array(plain_rows, np.intp)
        self.rounded, self.tame = np.zeros((2, self.size), bool)
        self.rounded[rounded] = self.tame[tame] = True
        self.rounded[-1] = terms.response.kind != "name" or bool(terms.offsets)
        used = dict.fromkeys(name for node in self.numeric for name in node.columns())
        self.transformed = tuple(name for name in used if name not in self.plain)
        """The data's columns that enter as numbers, but only through transforms or interactions."""

    def name(self, parts: Parts, contrasted: Collection[Node] = ()) -> str:
        names = (
            node.text
            + (
                contrast_suffix(self.coding[node].contrast, k)
                if node in contrasted
                else self._suffix(node, k)
            )
            for node, k in parts
        )
        return ":".join(names) or "(Intercept)"

    @property
    def has_dummies_only(self) -> bool:
        """Whether each factor in `parts` stands for that level's indicator, as in treatment coding."""
        return not any(self._contrasted)

    def contrasted(self, column: int) -> set[Node]:
        """The factors that are in a column by sum, Helmert or polynomial contrasts."""
        return self._contrasted[column]

    def level_values(self, column: int, node: Node) -> Floats:
        """What a factor multiplies a column by at each of its levels."""
        coding, k = self.coding[node], dict(self.parts[column]).get(node)
        if k is not None and node in self._contrasted[column]:
            values: Floats = contrast_matrix(coding.contrast, len(coding.levels))[k]
            return values
        return np.ones(len(coding.levels)) if k is None else np.eye(1, len(coding.levels), k)[0]

    def slot_node(self, slot: int) -> Node:
        """The expression behind a numeric column: its variable, or its own column of a matrix."""
        node, k = self.slots[slot]
        return node.parts[k] if node.value == "cbind" and len(node.parts) == self.coding[node].width else node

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
                "Merge levels, drop terms, or absorb a factor, as in y ~ x | firm."
            )

    def _add(self, term: Term, contrasted: set[Node], most_dense: float) -> list[ColumnGroup]:
        """What absorbed effects leave of a dummy column is dense, however many there are."""
        strides, cells = dict[Node, int](), 1
        weighted = {node for node in contrasted if self.coding[node].contrast != "treatment"}
        for node in term:
            if node in self.codes and node not in weighted:
                strides[node], cells = cells, cells * len(self.codes[node])
        places: dict[Parts, list[int]] = defaultdict(lambda: [NOWHERE] * cells)
        for backwards in product(*[self._choices(node, contrasted) for node in reversed(term)]):
            picks = tuple(zip(term, reversed(backwards), strict=True))
            numbers = tuple([pick for pick in picks if pick[0] not in strides])
            places[numbers][sum([strides.get(node, 0) * k for node, k in picks])] = len(self.parts)
            self.parts.append(picks)
            self._contrasted.append(weighted)
        factors, pieces = tuple(map(self.factors.index, strides)), []
        for numbers, columns in places.items():
            used = [[cell] for cell, column in enumerate(columns) if column != NOWHERE]
            slots = tuple(self._slot[pick] for pick in numbers if pick[0] not in weighted)
            rows = tuple((self.factors.index(node), k) for node, k in numbers if node in weighted)
            dense = np.array(used) if len(used) <= most_dense else None
            pieces.append(ColumnGroup(factors, slots, np.array(columns), dense, rows))
        return pieces

    def _suffix(self, node: Node, choice: int) -> str:
        coding = self.coding[node]
        names = coding.levels or coding.suffixes
        return names[choice] if names else str(choice + 1) if coding.width > 1 else ""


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
    stand_in = not terms.has_constant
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
