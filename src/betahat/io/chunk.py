"""What a table of text asks of a CSV file's blocks and of a workbook's sheets."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

import polars as pl

from betahat.errors import DataError
from betahat.io.conventions import Conventions
from betahat.io.header import Header
from betahat.io.shape import Row

TAIL_ROWS = 40
"""At the end of a file, in which totals and footnotes are looked for."""


class RaggedRow(DataError):
    """A row that does not fit the header. Only a survey shows whether the table has ended above it."""


class TextChunk(Protocol):
    """Some consecutive rows of one file."""

    @property
    def header(self) -> Header: ...

    @property
    def conventions(self) -> Conventions:
        """Those of its own file, as far as the first rows show them."""

    @property
    def last(self) -> bool:
        """Whether the file ends with it."""

    @property
    def small(self) -> bool:
        """Whether it is the whole file, and can be searched for totals at little cost."""

    def read(self, places: Sequence[int], numeric: Collection[int]) -> tuple[list[pl.Series], int]:
        """These columns as text, and the number of rows. Those in `numeric` may come as Float64."""

    def locate(self, row: int) -> str: ...

    def rows(self) -> list[Row]:
        """Whatever their width, and without comments. Their lines are counted in the chunk's own way."""

    def tail(self) -> list[Row]:
        """The last of `rows`."""

    def file_line(self, line: int) -> int:
        """The file's own number for a line of `rows`."""

    def until(self, line: int) -> "TextChunk":
        """The rows above that line, as the end of their file."""


def locate_row(chunks: Iterable[TextChunk], row: int, sizes: Sequence[int] = ()) -> str:
    """Where a row of these chunks is. `sizes` are those of the first few, if they are known."""
    for number, chunk in enumerate(chunks):
        size = sizes[number] if number < len(sizes) else chunk.read((), ())[1]
        if row < size:
            return chunk.locate(row)
        row -= size
    return f"the last line of {chunk.header.table}"
