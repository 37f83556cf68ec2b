"""Tables whose cells are text, so that the type of each column has to be worked out.

The first chunk decides, and the ordinary file is read once. If a later chunk would have decided otherwise,
or the first leaves doubt, or a file seems to end in totals or footnotes, a survey of all the rows decides.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from typing import TypeAlias, TypeVar

import polars as pl

from betahat.data.columns import Batch
from betahat.data.source import Retyped, Rows
from betahat.data.streamed import StreamedBatch, StreamedRows
from betahat.errors import DataError
from betahat.io.cells import Cells
from betahat.io.chunk import TextChunk
from betahat.io.conventions import Conventions
from betahat.io.evidence import Cell, Evidence
from betahat.io.footer import needs_survey, settle
from betahat.io.header import Header
from betahat.io.source import FileSource
from betahat.io.totals import has_giant_row
from betahat.io.type_inference import Verdict, decide, describe

T = TypeVar("T")

Numbered: TypeAlias = tuple[int, TextChunk]


class TextTable(FileSource):
    conventions: Conventions
    notes: Sequence[str]
    numeric: Collection[str] = ()
    """The columns that look like plain numbers in the first rows."""
    small = True
    expected_chunks: int | None = None
    expected_rows: float | None = None

    def __init__(self, header: Header) -> None:
        self.header, self.notes, self.name = header.names, header.notes, header.table
        self.names = tuple(filter(None, header.names))

    @abstractmethod
    def chunks(self) -> Iterable[TextChunk]: ...

    def select(self, names: Sequence[str]) -> Rows:
        rows = _TextRows(self, names)
        if not self.small:
            return rows
        try:
            copy = rows.in_memory()
        except Retyped:
            rows.survey()
            copy = rows.in_memory()
        if not copy.count:
            raise DataError(f"{self.name} has a header, but no rows below it.")
        return copy

    def select_with_cells(self, names: Sequence[str]) -> StreamedRows[Numbered]:
        return _TextRows(self, names, with_cells=True)


@dataclass(frozen=True)
class _Reader:
    """Turns a chunk into a batch. It travels to the workers."""

    names: Sequence[str]
    conventions: Conventions
    numeric: Collection[str] = ()
    verdicts: Mapping[str, Verdict] | None = None
    provisional: Mapping[str, Evidence] | None = None
    """The evidence that the verdicts rest on, while that is only the first chunk's."""
    header: Sequence[str] | None = None
    """Every column, if batches are to carry their cells."""
    surveyed: bool = False

    def cells(self, numbered: Numbered) -> tuple[dict[str, Cells], int]:
        index, chunk = numbered
        if chunk.last and not self.surveyed and needs_survey(chunk, self.conventions):
            raise Retyped
        places = chunk.header.places(self.names)
        numeric = {place for name, place in zip(self.names, places, strict=True) if name in self.numeric}
        columns, size = chunk.read(places, numeric)
        if not self.surveyed and has_giant_row(columns):
            raise Retyped
        return {n: Cells(c, self.conventions, index) for n, c in zip(self.names, columns, strict=True)}, size

    def evidence(self, numbered: Numbered) -> dict[str, Evidence]:
        return {name: cells.evidence for name, cells in self.cells(numbered)[0].items()}

    def convert(self, numbered: Numbered) -> StreamedBatch:
        piece = self.piece(*self.cells(numbered))
        if self.header is not None:
            chunk = numbered[1]
            same = chunk.header.names == self.header
            columns, _ = chunk.read(range(len(self.header)) if same else chunk.header.places(self.header), ())
            piece.cells = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
        return piece

    def piece(self, columns: Mapping[str, Cells], size: int) -> StreamedBatch:
        assert self.verdicts is not None
        for name, evidence in (self.provisional or {}).items():
            later = columns[name].evidence
            if later is not evidence and decide(evidence + later, self.conventions) != self.verdicts[name]:
                raise Retyped
        return StreamedBatch(
            {name: cells.column(self.verdicts[name]) for name, cells in columns.items()}, size
        )


class _TextRows(StreamedRows[Numbered]):
    def __init__(self, table: TextTable, names: Sequence[str], with_cells: bool = False) -> None:
        self._table, self._notes = table, list(table.notes)
        self._footers: dict[int, int] = {}  # how many rows at the end of a chunk are not data
        self.expected_chunks, self.expected_rows = table.expected_chunks, table.expected_rows
        self._reader = _Reader(names, table.conventions, header=table.header if with_cells else None)
        super().__init__(self._reader.convert, len(names), None if table.small else table.client)
        # Rows that have been written out cannot be taken back, so with cells nothing is left provisional.
        if with_cells or not self._start():
            self.survey()

    def _start(self) -> bool:
        """Go by the first chunk, if it leaves no doubt."""
        try:
            columns, size = replace(self._reader, numeric=self._table.numeric).cells(next(self.chunks()))
        except Retyped:
            return False
        evidence = {name: cells.evidence for name, cells in columns.items()}
        verdicts = {name: decide(found, self._table.conventions) for name, found in evidence.items()}
        if any(verdict.doubt for verdict in verdicts.values()):
            return False
        reader = self._adopt(verdicts, evidence)
        self.restart(reader.convert, reader.piece(columns, size))
        return True

    def chunks(self) -> Iterator[Numbered]:
        for index, chunk in enumerate(self._table.chunks()):
            yield index, chunk.without(rows) if (rows := self._footers.get(index)) else chunk

    def map(self, work: Callable[[Batch], T]) -> Iterator[T]:
        try:
            yield from super().map(work)
        except Retyped:
            self.survey()
            raise

    def survey(self) -> None:
        """Decide on every column by all its rows."""
        self._settle_footers()
        self._reader = replace(self._reader, surveyed=True)
        found = self.run(partial(self._reader.evidence, numbered) for numbered in self.chunks())
        evidence = reduce(lambda so_far, more: {name: so_far[name] + more[name] for name in more}, found)
        verdicts = {n: decide(e, self._table.conventions).worded(n, self._place) for n, e in evidence.items()}
        self.restart(self._adopt(verdicts, None).convert)

    def locate(self, row: int) -> str:
        for index, chunk in self.chunks():
            size = self.sizes[index] if index < len(self.sizes) else chunk.read((), ())[1]
            if row < size:
                return chunk.locate(row)
            row -= size
        return f"the last line of {self._table.name}"

    def _settle_footers(self) -> None:
        first = 0
        for index, chunk in enumerate(self._table.chunks()):
            if chunk.last:
                above = partial(self._between, first, index)
                self._footers[index], notes = settle(above, chunk, self._table.conventions)
                self._notes += notes
                first = index + 1

    def _between(self, start: int, stop: int) -> Iterator[TextChunk]:
        return islice(self._table.chunks(), start, stop)

    def _adopt(self, verdicts: Mapping[str, Verdict], provisional: Mapping[str, Evidence] | None) -> _Reader:
        self.notes = [*self._notes, *describe(verdicts)]
        plain = Verdict(self._table.conventions.plain or "")
        numeric = {name for name, verdict in verdicts.items() if verdict == plain}
        return replace(self._reader, numeric=numeric, verdicts=verdicts, provisional=provisional)

    def _place(self, cell: Cell) -> str:
        return next(islice(self.chunks(), cell.chunk, None))[1].locate(cell.row)
