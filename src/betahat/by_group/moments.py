"""The cross-products of every group, from one pass over rows that come in any order."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Array, Floats, Indices, Mask
from betahat.by_group.keys import Grouping
from betahat.data import Batch, Factor, RowError
from betahat.design import Coder, DroppedRows, Scan, UnseenLevel
from betahat.design.transform_state import TransformState
from betahat.design.values import floats
from betahat.linalg import NOWHERE, Block, DoubleDouble, accumulate, high

# A call to BLAS for each group in a block pays from this many columns, and this many products in a group.
_WIDE, _WORTH_BLAS = 8, 40_000
_RUN = 16  # rows of one group in a row, on average, that are worth summing first


class _Piece(NamedTuple):
    groups: Indices
    block: Block
    levels: list[Indices]


@dataclass(frozen=True)
class Mixing:
    """Each group's own preconditioner: its columns, less its shift, times its unit upper triangle."""

    shift: Floats
    mix: Floats
    exact: bool
    """Whether that is done in extended precision."""

    def apply(self, groups: Indices, block: Block) -> Block:
        raw = DoubleDouble(block.expanded(), _low(block).expanded()) if self.exact else block.expanded()
        columns = [raw[j] - shift.take(groups) for j, shift in enumerate(self.shift)]
        mixed = [
            high(sum((columns[i] * self.mix[i, j].take(groups) for i in range(j)), column))
            for j, column in enumerate(columns)
        ]
        return Block(block.size, np.array(mixed), np.arange(block.size), weights=block.weights)

    def constants(self) -> Floats:
        """The intercept's share of each mixed column, with the shift undone. Its terms may cancel."""
        terms = (DoubleDouble.of(-shift) * row for shift, row in zip(self.shift, self.mix, strict=True))
        return sum(terms, DoubleDouble.of(self.mix[0])).high


def _low(block: Block) -> Block:
    """What rounding to float64 took from a block."""
    assert block.low is not None
    coded = (
        replace(each, values=each.values.low) for each in block.coded if isinstance(each.values, DoubleDouble)
    )
    return replace(block, dense=block.low, coded=tuple(coded))


class GroupMoments:
    """Of the groups that are `members`, which lie along the last axis of every array.

    Without a `mixing` from an earlier pass, each group is given a shift near its own means.
    """

    def __init__(
        self, scan: Scan, grouping: Grouping, members: Indices, mixing: Mixing | None = None
    ) -> None:
        layout, count = scan.design.layout, len(members)
        self._mixing, self._centring = mixing, mixing is None and scan.design.terms.intercept
        self.shift = np.zeros((layout.size, count))
        self.grams = np.zeros((layout.size, layout.size, count))
        """Only their upper triangles are complete."""
        self.n, self.log_weights = np.zeros(count), np.zeros(count)
        self.levels = [np.zeros((len(layout.codes[node]), count)) for node in layout.factors]
        """For each factor, the rows at each level."""
        self.refused = np.zeros(count, bool)
        """Groups with a row that `lm` may refuse, such as an infinite value."""
        self.underflow = False
        self.dropped_rows = DroppedRows()
        slots = np.full(len(grouping) + 1, -1)
        slots[members] = np.arange(count)
        work = partial(_pieces, scan.coder, grouping, slots, mixing is not None and mixing.exact)
        for pieces, refused, dropped_rows in scan.rows.map(work):
            self.refused[refused], self.dropped_rows = (
                True,
                self.dropped_rows.plus(dropped_rows) if dropped_rows else self.dropped_rows,
            )
            with np.errstate(all="ignore", under="call", call=self._note_underflow):
                for piece in pieces:
                    self._add(*piece)

    def _note_underflow(self, *_: Any) -> None:
        self.underflow = True

    def _add(self, groups: Indices, block: Block, levels: list[Indices]) -> None:
        count, weights = len(self.n), block.weights
        new = np.flatnonzero((self.n == 0).take(groups)) if self._centring and not self.n.all() else ()
        by_group = _Cells(groups)
        by_group.add(self.n)
        if len(new):
            self._choose_shifts(groups, block, new)
        for counts, codes in zip(self.levels, levels, strict=True):
            _Cells(codes * count + groups).add(counts.reshape(-1))
        if weights is not None:
            by_group.add(self.log_weights, np.log(weights))
        block = self._centred(groups, block) if self._mixing is None else self._mixing.apply(groups, block)
        width = len(block.dense)
        if width >= _WIDE and len(present := np.unique(groups)) * _WORTH_BLAS < block.rows * width**2:
            order = groups.argsort(kind="stable")
            starts = np.searchsorted(groups[order], present)
            for group, rows in zip(present, np.split(order, starts[1:]), strict=True):
                self.grams[..., group] += accumulate(block.take(rows), consume=True).gram()
        else:
            self._add_products(groups, by_group, block)

    def _add_products(self, groups: Indices, by_group: "_Cells", block: Block) -> None:
        """For each pair of a row's entries. An entry's column is the same in all rows, or given by a code."""
        count, weights = len(self.n), block.weights
        entries: list[tuple[int | Indices, Floats]] = list(
            zip(block.places.tolist(), block.dense, strict=True)
        )
        for coded in block.coded:
            places = coded.places[coded.codes]
            entries.append((np.maximum(places, 0), coded.scaled((places != NOWHERE).astype(np.float64))))
        weighted = [values if weights is None else values * weights for _, values in entries]
        for one, other in combinations_with_replacement(range(len(entries)), 2):
            (i, _), (j, values) = entries[one], entries[other]
            products = weighted[one] * values
            if isinstance(i, int) and isinstance(j, int):
                by_group.add(self.grams[min(i, j), max(i, j)], products)
            else:
                cells = np.minimum(i, j) * block.size + np.maximum(i, j)
                _Cells(cells * count + groups).add(self.grams.reshape(-1), products)

    def _choose_shifts(self, groups: Indices, block: Block, new: Any) -> None:
        """A group's shift is the mean of its rows in the first block that has any."""
        groups = groups[new]
        by_group, shares = _Cells(groups), 1 / self.n.take(groups)
        for place, column in zip(block.places[1:], block.dense[1:], strict=True):
            shift, values = self.shift[place], column.take(new)
            # Measured from one of its values, the mean of a constant column is exactly that constant.
            shift[groups] = values
            by_group.add(shift, (values - shift.take(groups)) * shares)

    def _centred(self, groups: Indices, block: Block) -> Block:
        if self._centring:
            for place, column in zip(block.places[1:], block.dense[1:], strict=True):
                column -= self.shift[place].take(groups)
        return block


class _Cells:
    """Where each row's value is to be added."""

    def __init__(self, cells: Indices) -> None:
        self._cells, self._rows = cells, len(cells)
        self._runs: Indices | None = None
        # In sorted data each addition would wait for the one before, so runs are summed first.
        changes = cells[1:] != cells[:-1]
        if np.count_nonzero(changes) * _RUN < len(cells):
            self._runs = np.append(0, np.flatnonzero(changes) + 1)
            self._cells = cells[self._runs]

    def add(self, totals: Floats, values: Floats | None = None) -> None:
        if self._runs is not None:
            values = np.add.reduceat(np.ones(self._rows) if values is None else values, self._runs)
        # Summing each block apart rounds less, but takes time for every cell, however few the block has.
        if len(totals) <= len(self._cells):
            totals += np.bincount(self._cells, values, len(totals))
        else:
            np.add.at(totals, self._cells, 1.0 if values is None else values)


def _pieces(
    coder: Coder, grouping: Grouping, slots: Indices, exact: bool, batch: Batch
) -> tuple[list[_Piece], Array, DroppedRows | None]:
    """A batch's blocks, the groups of any rows that could not be coded, and what cost it rows."""
    slot = slots.take(grouping.codes(batch))
    wanted, refused = slot >= 0, np.zeros(batch.size, bool)
    with np.errstate(all="ignore"):
        while True:
            rows = None if wanted.all() else np.flatnonzero(wanted)
            groups = slot if rows is None else slot[rows]
            try:
                frame = coder.frame(batch if rows is None else batch.take(rows), exact)
                pieces = [
                    _Piece(groups[chunk.within], chunk.block, [codes[chunk.within] for codes in frame.codes])
                    for chunk in frame.chunks()
                ]
                return pieces, slot[refused], frame.dropped_rows
            except RowError as error:
                if error.final is UnseenLevel:
                    raise
                bad = wanted & _out_of_range(coder, batch)
                refused |= bad if bad.any() else slot == groups[error.row]
                wanted &= ~refused


def _out_of_range(coder: Coder, batch: Batch) -> Mask:
    """Rows with an infinite value or a negative weight. An error that is no one group's is raised again."""
    model_terms = coder.design.model_terms
    evaluator = TransformState(model_terms, coder.column_map, dict(coder.design.learned)).evaluator(batch)
    bad = np.zeros(batch.size, bool)
    for node in model_terms.nodes:
        if node not in model_terms.variables or not isinstance(evaluator.value(node), Factor):
            for values in map(floats, evaluator.numeric(node)):
                bad |= np.isinf(values) | ((values < 0) & (node is model_terms.weights))
    return bad
