"""Tables whose cells are text, so that the type of each column has to be worked out.

The first chunk decides, and the ordinary file is read once. If a later chunk would have decided otherwise,
or the first leaves doubt, or a file seems to end in totals or footnotes, a survey of all the rows decides.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from types import MappingProxyType
from typing import NamedTuple, Self, TypeVar

import polars as pl

from betahat.data.columns import Batch
from betahat.data.source import Retyped, Rows
from betahat.data.streamed import StreamedBatch, StreamedRows
from betahat.errors import DataError
from betahat.io.cells import ColumnCells, ReadAs
from betahat.io.chunk import RaggedRow, TextChunk, locate_row
from betahat.io.conventions import Conventions, shows_mark
from betahat.io.ending import Ending, find_ending, glanced_places, needs_survey
from betahat.io.header import Header
from betahat.io.profile import TEXT, Cell, Profile
from betahat.io.source import FileSource
from betahat.io.totals import has_giant_row
from betahat.io.type_inference import NUMBER, ColumnType, FileColumn, describe, infer_type
from betahat.io.whereabouts import whereabouts

T = TypeVar("T")

_PLAIN = re.compile(r" *[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+)?")
_GLANCE = 10  # rows that hint at which columns are numbers


class PlacedChunk(NamedTuple):
    """A chunk, with its number and its file's within the table, and what is known of that file."""

    chunk: TextChunk
    number: int
    file: int
    conventions: Conventions


class TextTable(FileSource):
    notes: Sequence[str]
    numeric: Collection[str] = ()
    """The columns that look like plain numbers in the first rows."""
    read_as: Mapping[str, ReadAs] = MappingProxyType({})
    small = True
    expected_chunks: int | None = None
    expected_rows: float | None = None

    def __init__(self, header: Header, conventions: Conventions) -> None:
        self.header, self.notes, self.name = header.names, header.notes, header.table
        self.names, self._headings = tuple(filter(None, header.names)), header
        self.conventions, missing = conventions, conventions.options.missing
        if conventions.plain or conventions.undecided:
            self.numeric = {
                name
                for name, *cells in zip(header.names, *header.below[:_GLANCE], strict=False)
                if all(cell in missing or _PLAIN.fullmatch(cell) for cell in cells)
            }

    @abstractmethod
    def chunks(self) -> Iterable[TextChunk]: ...

    def lookup(self, name: str) -> str | None:
        return super().lookup(name) or self._headings.also_called(name)

    def names_with(self, wanted: Collection[str]) -> tuple[str, ...]:
        rows = [self.names, *(tuple(filter(self.lookup, other.names)) for other in self._headings.others)]
        whole = (names for names in rows if len(names) == len(self.names))
        return max(whole, key=lambda names: len(set(wanted).intersection(names)))

    def whereabouts(self, name: str) -> str:
        return whereabouts(name, next(iter(self.chunks())))

    def keeping_text(self, codes: Collection[str] = (), text: Collection[str] = ()) -> Self:
        table = copy(self)
        table.read_as = {**self.read_as, **dict.fromkeys(codes, "codes"), **dict.fromkeys(text, "text")}
        return table

    def select(self, names: Sequence[str]) -> Rows:
        rows = _TextRows(self, names)
        if not self.small:
            return rows
        held = rows.first_pass(rows.in_memory)
        if not held.count:
            raise DataError(f"{self.name} has a header, but no rows below it.")
        return held

    def select_with_cells(self, names: Sequence[str]) -> StreamedRows[PlacedChunk]:
        return _TextRows(self, names, with_cells=True)

    def beginning(self) -> "TextTable":
        return self if self.small else _FirstChunk(self)


class _FirstChunk(TextTable):
    """The start of a large table. Whatever doubt it leaves, no survey goes further."""

    def __init__(self, table: TextTable) -> None:
        vars(self).update(vars(table), small=True)
        self._chunk = next(iter(table.chunks()))

    def chunks(self) -> Iterable[TextChunk]:
        return [self._chunk]


@dataclass(frozen=True)
class _Converter:
    """Turns a chunk into a batch. It travels to the workers."""

    columns: Mapping[str, ReadAs]
    numeric: Collection[str] = ()
    types: Mapping[str, ColumnType] | None = None
    provisional: Mapping[str, FileColumn] | None = None
    """The cells that the types rest on, while those are only the first chunk's."""
    header: Sequence[str] | None = None
    """Every column, if batches are to carry their cells."""
    surveyed: bool = False

    def cells(self, placed: PlacedChunk) -> tuple[dict[str, ColumnCells], int]:
        chunk, conventions = placed.chunk, placed.conventions
        places = dict(zip(self.columns, chunk.header.places(list(self.columns)), strict=True))
        numeric = {
            places[name] for name, how in self.columns.items() if name in self.numeric and how == "any"
        }
        summed, labels = ([], []) if self.surveyed else glanced_places(chunk, conventions)
        used = set(places.values())
        wanted = [*places.values(), *(place for place in (*summed, *labels) if place not in used)]
        try:
            read, size = chunk.read(wanted, (numeric | (set(summed) - used)) - set(labels))
        except RaggedRow:
            if self.surveyed:
                raise
            raise Retyped from None
        if not self.surveyed and needs_survey(chunk, dict(zip(wanted, read, strict=True)), conventions):
            raise Retyped
        columns = {
            name: ColumnCells(series, conventions, placed.number, how)
            for (name, how), series in zip(self.columns.items(), read, strict=False)
        }
        searched = self.surveyed or chunk.small or conventions.options.totals
        if not searched and has_giant_row([c.plain for c in columns.values() if c.plain is not None]):
            raise Retyped
        return columns, size

    def profiles(self, placed: PlacedChunk) -> tuple[int, Conventions, dict[str, Profile]]:
        profiles = {name: cells.profile for name, cells in self.cells(placed)[0].items()}
        return placed.file, placed.conventions, profiles

    def convert(self, placed: PlacedChunk) -> StreamedBatch:
        batch = self.batch(placed, *self.cells(placed))
        if self.header is not None:
            chunk = placed.chunk
            same = chunk.header.names == self.header
            columns, _ = chunk.read(range(len(self.header)) if same else chunk.header.places(self.header), ())
            batch.cells = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
        return batch

    def batch(self, placed: PlacedChunk, columns: Mapping[str, ColumnCells], size: int) -> StreamedBatch:
        assert self.types is not None
        for name, first in (self.provisional or {}).items() if placed.number else ():
            later = FileColumn(columns[name].profile, placed.conventions)
            files = [first, later] if placed.file else [first._replace(profile=first.profile + later.profile)]
            if infer_type(files) != self.types[name]:
                raise Retyped
        return StreamedBatch({n: c.column(self.types[n], placed.file) for n, c in columns.items()}, size)


class _TextRows(StreamedRows[PlacedChunk]):
    """Only a job in `first_pass`, which can start again, sees types that may yet change."""

    def __init__(self, table: TextTable, names: Sequence[str], with_cells: bool = False) -> None:
        self._table, self._notes = table, list(table.notes)
        self._endings: dict[int, Ending] = {}  # of each file, once it has been surveyed
        self._conventions: dict[int, Conventions] = {}  # of the files whose first rows did not show them
        self._surveyed = self._restartable = False
        self.expected_chunks, self.expected_rows = table.expected_chunks, table.expected_rows
        columns = {name: table.read_as.get(name, "any") for name in names}
        self._converter = _Converter(columns, header=table.header if with_cells else None)
        super().__init__(self._converter.convert, len(names), None if table.small else table.client)
        # Rows that have been written out cannot be taken back, so with cells nothing is left provisional.
        if with_cells or not self._start():
            self._survey()

    def chunks(self) -> Iterator[PlacedChunk]:
        file = number = within = 0
        for chunk in self._table.chunks():
            last, line, _ = self._endings.get(file, (within, None, ()))
            if within <= last:
                data = chunk.until(line) if line and within == last else chunk
                yield PlacedChunk(data, number, file, self._conventions.get(file, chunk.conventions))
                number += 1
            file, within = (file + 1, 0) if chunk.last else (file, within + 1)

    def first_pass(self, job: Callable[[], T]) -> T:
        if not self._may_change():
            return job()
        self._restartable = True
        try:
            return job()
        except Retyped:
            self._survey()
        finally:
            self._restartable = False
        return job()

    def map(self, work: Callable[[Batch], T]) -> Iterator[T]:
        if self._may_change():
            self._survey()
        yield from super().map(work)

    def sample(self, most: int) -> Batch:
        if self._may_change():
            self._survey()
        return super().sample(most)

    @property
    def zones(self) -> Mapping[str, str]:
        """None, since times in text are converted to UTC. It takes no sample to know that."""
        return {}

    def locate(self, row: int) -> str:
        return locate_row((placed.chunk for placed in self.chunks()), row, self.sizes)

    def _may_change(self) -> bool:
        """Whether no survey or whole pass has confirmed the types, and no job stands ready to start again."""
        return not (self._surveyed or self.count is not None or self._restartable)

    def _start(self) -> bool:
        """Go by the first chunk, if it leaves no doubt."""
        first = next(self.chunks())
        try:
            columns, size = replace(self._converter, numeric=self._table.numeric).cells(first)
        except Retyped:
            return False
        provisional = {name: FileColumn(cells.profile, first.conventions) for name, cells in columns.items()}
        types = {name: infer_type([column]) for name, column in provisional.items()}
        if any(column.objection for column in types.values()):
            return False
        converter = self._adopt(types, provisional)
        self.restart(converter.convert, converter.batch(first, columns, size))
        return True

    def _survey(self) -> None:
        """Decide on every column by all its rows. Nothing raises `Retyped` after this."""
        self._settle_endings()
        self._converter = replace(self._converter, surveyed=True)
        profiles: dict[int, dict[str, Profile]] = {}
        for file, conventions, found in self.run(partial(self._converter.profiles, c) for c in self.chunks()):
            so_far, self._conventions[file] = profiles.get(file), conventions
            profiles[file] = {name: so_far[name] + found[name] for name in found} if so_far else found
        self._settle_marks(profiles)
        types = {
            name: infer_type(
                [FileColumn(found[name], self._conventions[file]) for file, found in profiles.items()]
            ).worded(name, self._place)
            for name in self._converter.columns
        }
        self.restart(self._adopt(types, None).convert)
        self._surveyed = True

    def _settle_marks(self, profiles: Mapping[int, Mapping[str, Profile]]) -> None:
        """Where 1.200 is in doubt and a file's first rows show no decimal mark, ask all of its cells."""
        shown = {
            file: set[str]()
            for file, known in self._conventions.items()
            if known.undecided and any(FileColumn(p, known).unsure_number() for p in profiles[file].values())
        }
        if not shown:
            return
        for file, marks in self.run(partial(_marks_shown, c) for c in self.chunks() if c.file in shown):
            shown[file] |= marks
        settled = {file: self._conventions[file].showing(marks) for file, marks in shown.items()}
        # Beside a file with decimal commas, one that shows no mark is not taken to have points.
        commas = any(known.likely == "," for known in (self._conventions | settled).values())
        self._conventions |= {file: known for file, known in settled.items() if shown[file] or not commas}

    def _settle_endings(self) -> None:
        first, self._endings = 0, {}
        for index, chunk in enumerate(self._table.chunks()):
            if chunk.last:
                ending = find_ending(partial(self._between, first, index + 1), self.run)
                self._endings[len(self._endings)] = ending
                self._notes += ending.notes
                first = index + 1

    def _between(self, start: int, stop: int) -> Iterator[TextChunk]:
        return islice(self._table.chunks(), start, stop)

    def _adopt(
        self, types: Mapping[str, ColumnType], provisional: Mapping[str, FileColumn] | None
    ) -> _Converter:
        self.notes = [*self._notes, *describe(types)]
        numeric = {name for name, column in types.items() if column.kind == NUMBER and not column.traits}
        columns = self._converter.columns
        if provisional is None:
            columns = {name: "text" if column.kind == TEXT else "any" for name, column in types.items()}
        return replace(
            self._converter, columns=columns, numeric=numeric, types=types, provisional=provisional
        )

    def _place(self, cell: Cell) -> str:
        return next(islice(self.chunks(), cell.chunk, None)).chunk.locate(cell.row)


def _marks_shown(placed: PlacedChunk) -> tuple[int, set[str]]:
    columns, _ = placed.chunk.read(range(len(placed.chunk.header.names)), ())
    return placed.file, {mark for mark in ".," if any(shows_mark(cells, mark) for cells in columns)}
