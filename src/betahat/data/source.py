"""What a model asks of its data: column names first, then passes over the columns it needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import xxhash

from betahat.data.columns import Batch, Factor
from betahat.data.output import POLARS, Output
from betahat.errors import DataError, suggest
from betahat.parallel import ordered_map

T = TypeVar("T")

Part: TypeAlias = Callable[[], Batch]
"""Loads one batch. It is called on a worker, so that parsing runs in parallel too."""

Digest: TypeAlias = Callable[[Batch], int]


class RowError(DataError):
    """Raised by work on a batch. The pass replaces `{row}` in the message with the row's place."""

    final: type[DataError] = DataError
    """What the pass then raises."""

    def __init__(self, message: str, row: int) -> None:
        super().__init__(message, row)
        self.message, self.row = message, row

    def __str__(self) -> str:
        return self.placed(f"row {self.row + 1}")

    def placed(self, place: str) -> str:
        return self.message.replace("{row}", place)


class Retyped(Exception):
    """A late row changed what a streamed column is. The table's `first_pass` starts its job again."""


class Source(ABC):
    """A table that has been opened, but not yet read."""

    names: tuple[str, ...]
    """The columns that a formula can name, and that `.` stands for."""
    index_columns: tuple[str, ...] = ()
    """Columns of a pandas index or of a matrix. A formula can name them too, but `.` leaves them out."""
    matrices: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    """For each of `names` that is a matrix, its columns. They are among `index_columns`, and only they can be
    selected."""
    output: Output = POLARS
    path: str | None = None
    """How the command line would name this table, if it can."""
    reading: Mapping[str, object] = MappingProxyType({})
    """The keywords that `read` was given with that path."""
    files: Sequence[str | int] = ()
    """The paths or descriptors that it is read from, which no output may replace."""
    ignore_case = False

    @abstractmethod
    def select(self, names: Sequence[str]) -> "Rows":
        """The rows of these columns, each one that `lookup` gives. No other column can cause an error."""

    def reopened(self) -> "Source":
        """The table as it is now, for a late `select`: a frame may have been edited in place."""
        return self

    def keeping_text(self, codes: Collection[str] = (), text: Collection[str] = ()) -> Self:
        """The table with some columns read as labels. Only a file of text has the choice.

        A column of `codes` stays text if numbers would lose something of it, as they would of 02134.
        A column of `text` stays text whatever it holds.
        """
        return self

    def lookup(self, name: str) -> str | None:
        """The column that `name` means, if there is one."""
        if name in self.names or name in self.index_columns:
            return name
        alike = [n for n in self.names if n.casefold() == name.casefold()] if self.ignore_case else []
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str) -> str:
        if (found := self.lookup(name)) is None:
            raise DataError(self.no_column(name))
        return found

    def no_column(self, name: str, advice: str | None = None) -> str:
        """What to say of a name that is no column. By default the advice offers a similar one."""
        advice = suggest(name, self.names) if advice is None else advice
        return " ".join(filter(None, [f"The data has no column {name!r}.", advice, self.whereabouts(name)]))

    def whereabouts(self, name: str) -> str:
        """For a name that is no column: where the names were taken from, and where else this one stands."""
        return ""

    def names_with(self, wanted: Collection[str]) -> tuple[str, ...]:
        """`names`; or, under several rows of headings, the row that has these. `lookup` knows them all."""
        return self.names


class Digests(NamedTuple):
    """A batch's size, and the digests of its keys and of every column, once a pass has read them."""

    size: int
    keys: int | None = None
    every: int | None = None


class Rows(ABC):
    """Some columns of a table, which can be passed over any number of times, always in the same batches."""

    count: int | None = None
    """The number of rows. A streamed table learns it from its first pass."""
    streamed = False
    """Whether a pass means reading the source again."""
    whole: Batch | None = None
    """A small table is one batch, in a private copy."""
    notes: Sequence[str] = ()
    """Sentences on how the columns were read."""
    _seen: list[Digests] | None = None  # of each batch
    _keys: Collection[str] = ()  # the columns that the first pass read, if not all

    @abstractmethod
    def parts(self) -> Iterable[Part]: ...

    @abstractmethod
    def sample(self, most: int) -> Batch:
        """Up to `most` rows, spread over as much of the table as has been read, without a pass."""

    @property
    def zones(self) -> Mapping[str, str]:
        """The time zone of each column of date-times that has one."""
        return self.sample(1).zones

    def locate(self, row: int) -> str:
        """Where the user finds this row, counted from 0: `row 5`, `line 6 of a.csv`."""
        return f"row {row + 1}"

    def run(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Call the tasks, wherever this table does its work, and yield their results in order."""
        return ordered_map(lambda task: task(), tasks)

    def first_pass(self, job: Callable[[], T]) -> T:
        """Runs a job that makes the table's first pass.

        Streamed text then need not be read beforehand for its types: if a late row changes one, the job
        starts again, once. Any other pass is safe too, but settles the types first.
        """
        return job()

    def map(self, work: Callable[[Batch], T]) -> Iterator[T]:
        """One pass: `work` on every batch, in parallel, with the results in the table's order."""
        if self.whole is None:
            return self._checked_pass(work)
        try:
            with np.errstate(all="ignore"):
                return iter((work(self.whole),))
        except RowError as error:
            raise error.final(error.placed(self.locate(error.row))) from None

    def map_keys(self, names: Collection[str], work: Callable[[Batch], T]) -> Iterator[T]:
        """A pass that reads only these columns. As the first, it leaves the others for the next to hash."""
        if self._seen is None and not self.streamed:
            self._keys = names
        return self.map(work)

    def _digest(self) -> Digest | None:
        """Of whatever in a batch something else could write to."""
        return digest

    def _checked_pass(self, work: Callable[[Batch], T]) -> Iterator[T]:
        before, seen, start = self._seen, list[Digests](), 0
        try:
            for found, result in self.run(_tasks(work, self.parts(), before, self._digest(), self._keys)):
                seen.append(found)
                start += found.size
                yield result
        except RowError as error:
            raise error.final(error.placed(self.locate(start + error.row))) from None
        if before is not None and len(before) != len(seen):
            raise changed()
        self._seen, self.count = seen, start


def changed() -> DataError:
    return DataError(
        "The data has changed since it was first read, and it is too large for the fit to hold a copy. "
        "Fit the model again, or fit a copy of the data that nothing else writes to."
    )


def _tasks(
    work: Callable[[Batch], T],
    parts: Iterable[Part],
    before: list[Digests] | None,
    digest: Digest | None,
    keys: Collection[str],
) -> Iterator[Callable[[], tuple[Digests, T]]]:
    start = 0
    for index, part in enumerate(parts):
        if before is not None and index == len(before):
            raise changed()
        expected = None if before is None else before[index]
        yield _Task(work, part, start, expected, digest, keys)
        start += expected.size if expected else 0


@dataclass(frozen=True)
class _Task(Generic[T]):
    work: Callable[[Batch], T]
    part: Part
    start: int
    expected: Digests | None
    digest: Digest | None
    keys: Collection[str]

    def __call__(self) -> tuple[Digests, T]:
        batch = self.part()
        batch.start = batch.start or self.start
        found = Digests(batch.size)
        if digest := self.digest:
            keys = digest(Batch({name: batch.columns[name] for name in self.keys}, batch.size))
            found = Digests(batch.size, keys, None if self.keys and self.expected is None else digest(batch))
        if self.expected not in (None, found, Digests(found.size, found.keys)):
            raise changed()
        return found, self.work(batch)


def digest(batch: Batch) -> int:
    """A hash of the values, by which a pass tells that they are those of the first."""
    state = 0
    for column in batch.columns.values():
        if isinstance(column, Factor):
            if len(column.labels) <= batch.size:  # more than that are a whole column's, held privately
                state = xxhash.xxh3_64_intdigest("\0".join(column.labels).encode(errors="replace"), state)
            column = column.codes
        plain = np.ascontiguousarray(column)
        state = xxhash.xxh3_64_intdigest(plain.view(np.int64) if plain.dtype.kind in "mM" else plain, state)  # type: ignore[arg-type]
    return state
