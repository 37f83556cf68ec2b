"""Passes over a table's rows, coded by a design."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import TypeVar

import numpy as np

from betahat.arrays import Indices
from betahat.data import Batch, Column, Rows, Source
from betahat.design.columns import select_new_rows
from betahat.design.design import Design
from betahat.design.dropped_rows import DroppedRows
from betahat.design.extent import Extent
from betahat.design.model_frame import Chunk, ModelFrame
from betahat.parallel import numerics

T = TypeVar("T")

_HELD_CELLS = 1 << 16


@dataclass(slots=True)
class RowSummary:
    """What a pass saw of the rows that it used."""

    dropped_rows: DroppedRows | None
    counts: list[Indices]
    """For each factor, the rows at each level."""
    extent: Extent | None
    """None if no row was usable."""
    log_weights: float
    """Their sum, which the likelihood needs."""

    def merge(self, other: "RowSummary") -> "RowSummary":
        dropped_rows = (
            self.dropped_rows.plus(other.dropped_rows)
            if self.dropped_rows and other.dropped_rows
            else self.dropped_rows or other.dropped_rows
        )
        counts = [mine + theirs for mine, theirs in zip(self.counts, other.counts, strict=True)]
        extent = (
            self.extent.merge(other.extent) if self.extent and other.extent else self.extent or other.extent
        )
        return RowSummary(dropped_rows, counts, extent, self.log_weights + other.log_weights)


@dataclass(frozen=True, slots=True)
class Coder:
    """Turns batches into chunks. It holds no data, so it can be sent to other machines."""

    design: Design
    column_map: Mapping[str, str]
    """The table's name for each name in the formula."""
    predicting: bool = False
    drops_rows: bool = False
    """Whether to look for unusable rows at once, and not only when a block shows some."""
    new: bool = False
    """Whether the rows are others than the design learnt from. Those to predict always are."""

    def frame(self, batch: Batch, exact: bool = False) -> ModelFrame:
        frame = ModelFrame(
            self.design,
            batch,
            renamed(batch, self.column_map),
            exact,
            self.predicting,
            self.new or self.predicting,
        )
        if self.drops_rows and frame.usable is None:
            frame.drop_rows()
        return frame


def renamed(batch: Batch, names: Mapping[str, str]) -> dict[str, Column]:
    return {name: batch.columns[column] for name, column in names.items()}


class Scan:
    def __init__(self, coder: Coder, rows: Rows) -> None:
        self.coder, self.design, self.rows = coder, coder.design, rows
        self._held: dict[bool, Chunk] = {}  # a small table's one chunk, in either precision
        self._checked: Coder | None = None  # once a pass has found every usable row to be finite
        self._seen: RowSummary | None = None  # what that pass saw, which later ones need not look for again

    @staticmethod
    def of_new(design: Design, source: Source, predicting: bool, also: Sequence[str] = ()) -> "Scan":
        """Over other data than the design learnt from."""
        names, rows = select_new_rows(design, source, predicting, also)
        return Scan(Coder(design, names, predicting, new=True), rows)

    def map(self, work: Callable[[Chunk], T], exact: bool = False, width: int = 0) -> Iterator[T]:
        """`work` on every chunk, in parallel, with the results in the table's order.

        `work` may be sent to other machines, so it should refer to no data. `exact` asks for the columns in
        extended precision. `width` is how many numbers per row it makes, if more than the dense columns.
        """
        if (chunk := self._only(exact)) and chunk.block.rows * width <= 1 << 20:
            with numerics():
                return self.rows.map(lambda _: work(chunk))
        checked = None if exact else self._checked
        each = partial(_each, checked or self.coder, work, exact, width, checked=checked is not None)
        return chain.from_iterable(self.rows.map(each))

    def reduce(
        self,
        work: Callable[[Chunk], T | None],
        merge: Callable[[T, T], T],
        exact: bool = False,
        width: int = 0,
    ) -> tuple[T | None, RowSummary]:
        """As `map`, with the results merged in order. The result is None if no row is usable.

        Here `work` must keep no view of a block, whose memory the next one takes over.
        """
        if (chunk := self._only(exact)) and chunk.block.rows * width <= 1 << 20:
            return next(self.rows.map(lambda _: _reduced(chunk.frame, iter((chunk,)), work, merge)))
        if self._checked and self._seen and not exact:
            again = self.rows.map(partial(_reduce_again, self._checked, work, merge, width))
            return reduce(partial(_merged, merge), again), self._seen
        batches = self.rows.map(partial(_reduce_batch, self.coder, work, merge, exact, width))
        total, seen = next(batches)
        for result, more in batches:
            total = _merged(merge, total, result)
            seen = seen.merge(more)
        self._checked = replace(self.coder, drops_rows=seen.dropped_rows is not None)
        self._seen = self._seen if exact else seen
        return total, seen

    def sample(self, most: int, exact: bool = False) -> Iterator[Chunk]:
        """The usable rows among about `most` that are spread over the table. Their `rows` mean nothing."""
        if (chunk := self._only(exact)) and chunk.block.rows <= most:
            return iter((chunk,))
        return self.coder.frame(self.rows.sample(most), exact).chunks()

    def first_look(self, most: int) -> Chunk | None:
        """A small table's only chunk, which is built anyway, or else a sample."""
        if chunk := self._only(False):
            return chunk
        if (
            (chunk := next(self.sample(most), None))
            and chunk.frame.dropped_rows
            and chunk.frame.dropped_rows.dropped
        ):
            self.coder = replace(self.coder, drops_rows=True)
        return chunk

    def _only(self, exact: bool) -> Chunk | None:
        whole = self.rows.whole
        if (
            exact not in self._held
            and whole is not None
            and whole.size * len(self.design.layout.dense) <= _HELD_CELLS
        ):
            chunks = next(self.rows.map(partial(_each, self.coder, _keep, exact, 0)))
            if len(chunks) == 1:
                self._held[exact] = chunks[0]
        return self._held.get(exact)


def _merged(merge: Callable[[T, T], T], total: T | None, more: T | None) -> T | None:
    return more if total is None else total if more is None else merge(total, more)


def _keep(chunk: Chunk) -> Chunk:
    chunk.block.shared = True
    return chunk


def _each(
    coder: Coder, work: Callable[[Chunk], T], exact: bool, width: int, batch: Batch, checked: bool = False
) -> list[T]:
    return [work(chunk) for chunk in coder.frame(batch, exact).chunks(width, checked=checked)]


def _reduce_batch(
    coder: Coder,
    work: Callable[[Chunk], T | None],
    merge: Callable[[T, T], T],
    exact: bool,
    width: int,
    batch: Batch,
) -> tuple[T | None, RowSummary]:
    frame = coder.frame(batch, exact)
    return _reduced(frame, frame.chunks(width, fleeting=True), work, merge)


def _reduce_again(
    coder: Coder, work: Callable[[Chunk], T | None], merge: Callable[[T, T], T], width: int, batch: Batch
) -> T | None:
    total: T | None = None
    for chunk in coder.frame(batch).chunks(width, fleeting=True, checked=True):
        total = _merged(merge, total, work(chunk))
    return total


def _reduced(
    frame: ModelFrame, chunks: Iterator[Chunk], work: Callable[[Chunk], T | None], merge: Callable[[T, T], T]
) -> tuple[T | None, RowSummary]:
    total: T | None = None
    seen = RowSummary(None, frame.counts, None, 0.0)
    for chunk in chunks:
        seen.extent = seen.extent.merge(chunk.extent()) if seen.extent else chunk.extent()
        if chunk.block.weights is not None:
            seen.log_weights += float(np.log(chunk.block.weights).sum())
        total = _merged(merge, total, work(chunk))
    seen.dropped_rows = frame.dropped_rows  # known only now that every block has been looked at
    return total, seen
