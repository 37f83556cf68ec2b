"""What every kind of file offers, beyond any source."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from betahat.data.streamed import StreamedRows, StreamedSource
from betahat.errors import DataError
from betahat.io.preview import Previewable


class FileSource(Previewable, StreamedSource):
    """One or more files that hold a table."""

    ignore_case = True
    header: tuple[str, ...]
    """The name of every column, even where it is empty or repeated."""

    @abstractmethod
    def select_with_cells(self, names: Sequence[str]) -> StreamedRows[Any]:
        """Like `select`, but the `cells` of each batch have a column for each of `self.header`.

        The cells of CSV files and workbooks are text, unconverted. No pass raises `Retyped`.
        """


def lacking(file: str, name: str) -> DataError:
    return DataError(
        f"{file} has no column {name!r}, which the first file has. Leave out the file or the column."
    )
