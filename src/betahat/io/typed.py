"""Files whose columns come with their types: Parquet, Feather, JSON, Stata, SPSS and SAS."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeAlias

import polars as pl

from betahat.data import lazy
from betahat.data.copied_frames import CopiedFrames
from betahat.data.frames import split_index
from betahat.data.source import Rows
from betahat.data.streamed import StreamedBatch, StreamedRows
from betahat.errors import DataError
from betahat.io.arrow_metadata import arrow_metadata
from betahat.io.source import FileSource, lacking
from betahat.io.storage import File
from betahat.io.value_labels import Labels, labelled, settle_labels, without_marks

Slice: TypeAlias = Callable[[], pl.DataFrame]
"""Reads some rows. It travels to workers, so it holds no query: one opens only in the polars that made it."""


@dataclass
class Columns:
    """Some columns of one file."""

    schema: Mapping[str, pl.DataType]
    count: int
    slices: Callable[[], Iterator[Slice]]
    """At least one, and the same ones every time."""
    batches: int
    labels: Mapping[str, Labels] = field(default_factory=dict)
    notes: Sequence[str] = ()
    whole: Callable[[], Iterator[Slice]] | None = None
    """All the rows as one slice, if that is quicker."""

    @classmethod
    def copied(
        cls,
        frames: CopiedFrames,
        schema: Mapping[str, pl.DataType],
        finish: Callable[[Mapping[str, pl.DataType], pl.DataFrame], pl.DataFrame] | None = None,
    ) -> "Columns":
        """Of a file that is read once. `finish` gives one of its frames the schema."""
        return cls(
            schema, frames.count, partial(_slices, frames, partial(finish or _only, schema)), len(frames)
        )


def _slices(frames: CopiedFrames, finish: Callable[[pl.DataFrame], pl.DataFrame]) -> Iterator[Slice]:
    return (partial(_finished, read, finish) for read in frames.readers())


def _finished(read: Slice, finish: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    return finish(read())


def _only(schema: Mapping[str, pl.DataType], frame: pl.DataFrame) -> pl.DataFrame:
    """Not by `select`, which takes some names for patterns."""
    return pl.DataFrame([frame.get_column(name) for name in schema])


class TypedFile(ABC):
    """One file, of which only the description has been read."""

    file: File
    names: Sequence[str]
    index: Sequence[Any] = ()
    """The columns that were a pandas index."""

    @abstractmethod
    def columns(self, names: Sequence[str]) -> Columns: ...

    def keeping_text(self, codes: Collection[str], text: Collection[str]) -> "TypedFile":
        """As a `Source` does, if the format leaves the choice."""
        return self

    def beginning(self) -> "TypedFile":
        """The first rows, if `columns` would take long to read them all; otherwise this very file."""
        return self


class TypedTable(FileSource):
    def __init__(self, files: Sequence[TypedFile], marks: Sequence[str], labels: bool) -> None:
        """`marks` are the values that the user calls missing. Without `labels`, codes stay numbers."""
        self._files, self._marks, self._labels = files, marks, labels
        self.header = tuple(files[0].names)
        self.names, self.index_columns = split_index(self.header, files[0].index)

    def keeping_text(self, codes: Collection[str] = (), text: Collection[str] = ()) -> Self:
        table = copy(self)
        table._files = [each.keeping_text(codes, text) for each in self._files]
        return table

    def beginning(self) -> "TypedTable":
        first = self._files[0].beginning()
        return self if first is self._files[0] else TypedTable([first], self._marks, self._labels)

    def select(self, names: Sequence[str]) -> Rows:
        rows = self._rows(names, names or self.header[:1], with_cells=False)
        return rows.in_memory() if (rows.expected_rows or 0) * max(1, len(names)) <= lazy.HELD_CELLS else rows

    def select_with_cells(self, names: Sequence[str]) -> StreamedRows[Any]:
        return self._rows(names, self.header, with_cells=True)

    def _rows(self, names: Sequence[str], read: Sequence[str], with_cells: bool) -> "_TypedRows":
        for each in self._files:
            if absent := set(read).difference(each.names):
                raise lacking(each.file.name, min(absent, key=read.index))
        files = [(each.file.name, each.columns(read)) for each in self._files]
        types = {name: _common_type(files, name) for name in read}
        files = [file for file in files if file[1].count] or files[:1]
        parts = [part for _, part in files]
        frames = [partial(_frames, part, self._marks) for part in parts]
        labels = [part.labels if self._labels else {} for part in parts]
        labels, orders, notes = settle_labels(labels, frames, self._marks, names)
        orders |= self._declared_orders([name for name in names if isinstance(types[name], pl.Categorical)])
        notes += dict.fromkeys(note for part in parts for note in part.notes)
        convert = partial(_convert, names, types, orders, self._marks, with_cells)
        return _TypedRows(files, labels, convert, len(names), notes, self.client)

    def _declared_orders(self, names: Sequence[str]) -> dict[str, list[str]]:
        found = arrow_metadata([each.file for each in self._files]) if names else []
        orders = {name: [label for each in found for label in each.orders.get(name, ())] for name in names}
        return {name: list(dict.fromkeys(labels)) for name, labels in orders.items() if labels}


_Chunk: TypeAlias = tuple[str, Slice, Mapping[str, Labels]]


class _TypedRows(StreamedRows[_Chunk]):
    def __init__(
        self,
        files: Sequence[tuple[str, Columns]],
        labels: Sequence[Mapping[str, Labels]],
        convert: Callable[[_Chunk], StreamedBatch],
        width: int,
        notes: Sequence[str],
        client: Any,
    ) -> None:
        self._files, self._labels, self.notes = files, labels, notes
        self.expected_rows = sum(part.count for _, part in files)
        self.expected_chunks = sum(part.batches for _, part in files)
        super().__init__(convert, width, client)

    def chunks(self) -> Iterator[_Chunk]:
        for (name, part), labels in zip(self._files, self._labels, strict=True):
            yield from ((name, read, labels) for read in part.slices())

    def in_memory(self) -> Any:
        self._files = [(name, replace(part, slices=part.whole or part.slices)) for name, part in self._files]
        rows = super().in_memory()
        # Only `locate` is asked of this from now on, so a copy of the file need not live as long as the fit.
        self._files = [(name, Columns({}, part.count, tuple, 0)) for name, part in self._files]  # type: ignore[arg-type]
        return rows

    def locate(self, row: int) -> str:
        for name, part in self._files:  # noqa: B007
            if row < part.count:
                break
            row -= part.count
        return f"row {row + 1} of {name}"


def _frames(part: Columns, marks: Sequence[str]) -> Iterator[pl.DataFrame]:
    return (without_marks(read(), marks) for read in part.slices())


def _convert(
    names: Sequence[str],
    types: Mapping[str, pl.DataType],
    orders: Mapping[str, list[str]],
    marks: Sequence[str],
    with_cells: bool,
    chunk: _Chunk,
) -> StreamedBatch:
    file, read, labels = chunk
    with lazy.reading(file):
        stored = read()
        columns = [
            labelled(column, labels[column.name])
            if column.name in labels
            else column.cast(types[column.name])
            for column in without_marks(stored, marks)
        ]
        frame = pl.DataFrame(columns)
    piece = lazy.polars_piece(names, frame)
    for name, levels in orders.items():
        has_codes = name in labels and types[name].is_numeric()
        piece.columns[name] = replace(lazy.declared(piece.columns[name], levels), value_labels=has_codes)
    piece.cells = frame if with_cells else None
    return piece


def _common_type(files: Sequence[tuple[str, Columns]], name: str) -> pl.DataType:
    """The type that the column has in every file, or can be given without loss."""
    kinds: dict[pl.DataType, str] = {}
    for file, part in files:
        if part.schema[name] != pl.Null:
            kinds.setdefault(part.schema[name], file)
    if len(kinds) <= 1:
        return next(iter(kinds), pl.Null())
    if all(kind.is_numeric() for kind in kinds):
        return pl.Float64()
    if all(isinstance(kind, pl.String | pl.Categorical | pl.Enum) for kind in kinds):
        return pl.String()
    if all(isinstance(kind, pl.Datetime) for kind in kinds):
        zones = {getattr(kind, "time_zone", None) for kind in kinds}
        if len(zones) == 1 or None not in zones:
            fine = any(getattr(kind, "time_unit", None) == "ns" for kind in kinds)
            return pl.Datetime("ns" if fine else "us", zones.pop() if len(zones) == 1 else "UTC")
    types = " but ".join(f"{kind} in {file}" for kind, file in kinds.items())
    raise DataError(f"Column {name!r} is {types}. Give it one type in every file.")
