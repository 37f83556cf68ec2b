"""Passes over the rows of some groups, coded by the design that they have in common."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from betahat.arrays import Indices, Mask
from betahat.by_group.keys import Grouping
from betahat.data import Batch, Factor, RowError
from betahat.design import Chunk, Coder, DroppedRows, Scan, UnseenLevel
from betahat.design.model_frame import ModelFrame
from betahat.design.transform_state import TransformState
from betahat.design.values import floats

T = TypeVar("T")

_MOST_ATTEMPTS = 8  # at coding a batch, each without the groups that stopped the last


class GroupScan:
    def __init__(self, scan: Scan, grouping: Grouping, members: Indices) -> None:
        self.scan, self.grouping, self.members = scan, grouping, members
        self.refused = np.zeros(len(members), bool)
        """The members in which a pass has met a row that `lm` may refuse, such as an infinite value."""
        self.dropped_rows = DroppedRows()
        """By the last pass."""

    def among(self, some: Indices) -> "GroupScan":
        return GroupScan(self.scan, self.grouping, self.members[some])

    def map(self, work: Callable[[Chunk, Indices], T], exact: bool = False) -> Iterator[T]:
        """`work` on every chunk and its rows' places among the members, with the results in order.

        It may be sent to other machines, and must keep no view of a block.
        """
        return self.map_frames(partial(_on_chunks, work), exact)

    def map_frames(self, work: Callable[[ModelFrame, Indices], list[T]], exact: bool = False) -> Iterator[T]:
        """The same on each batch's frame, whose unusable rows are for `work` to find."""
        places = np.full(len(self.grouping) + 1, -1)
        places[self.members] = np.arange(len(self.members))
        self.dropped_rows = DroppedRows()
        every = len(self.members) == len(self.grouping)
        each = partial(_on_batch, self.scan.coder, self.grouping, None if every else places, work, exact)
        for results, refused, dropped_rows in self.scan.rows.map(each):
            self.refused[refused] = True
            if dropped_rows:
                self.dropped_rows = self.dropped_rows.plus(dropped_rows)
            yield from results


def _on_chunks(work: Callable[[Chunk, Indices], T], frame: ModelFrame, codes: Indices) -> list[T]:
    chunks = frame.chunks(frame.design.layout.size // 2, fleeting=True)  # shorter, as codes may be expanded
    return [work(chunk, codes[chunk.within]) for chunk in chunks]


def _on_batch(
    coder: Coder,
    grouping: Grouping,
    places: Indices | None,
    work: Callable[[ModelFrame, Indices], list[T]],
    exact: bool,
    batch: Batch,
) -> tuple[list[T], Indices, DroppedRows | None]:
    """The results, the groups of any rows that could not be coded, and what cost the batch rows."""
    codes = grouping.codes(batch) if places is None else places.take(grouping.codes(batch))
    wanted, refused = codes >= 0, np.zeros(batch.size, bool)
    for _ in range(_MOST_ATTEMPTS):
        rows = None if wanted.all() else np.flatnonzero(wanted)
        groups = codes if rows is None else codes[rows]
        try:
            frame = coder.frame(batch if rows is None else batch.take(rows), exact)
            results = work(frame, groups)
            return results, codes[refused], frame.dropped_rows
        except RowError as error:
            if error.final is UnseenLevel:
                raise
            bad = wanted & _out_of_range(coder, batch)
            refused |= bad if bad.any() else codes == groups[error.row]
            wanted &= ~refused
    return [], codes[codes >= 0], None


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
