"""A first look at a table: its first rows, what each column was taken to be, and the whole as a frame."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import reduce
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from betahat.data import POLARS, Batch, Factor, Frame, Output, Source, Zoned
from betahat.data import Column as Values
from betahat.data.columns import is_missing
from betahat.data.output import PandasOutput
from betahat.data.sampling import join
from betahat.data.zones import time_labels
from betahat.errors import BetahatError, check_count, counted
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Result, Table, numbers

_LINE = 100  # characters, past which the first rows go on in another table
_CELL = 30  # characters of a cell that are shown
_SHOWN_COLUMNS = 50
_SHOWN_LABELS, _COUNTED_LABELS = 5, 1000


class _ColumnContents(NamedTuple):
    """Of one column, in some rows."""

    type: str
    missing: int
    values: tuple[Any, ...]
    """The least and the greatest, or the first labels met."""
    doubt: str | None = None

    @staticmethod
    def of(column: Values) -> "_ColumnContents":
        gaps = is_missing(column)
        if isinstance(column, Factor):
            labels = tuple(column.labels[code] for code in column.used()[: _COUNTED_LABELS + 1].tolist())
            kind: str = "category" if column.kind == "number" else column.kind
            return _ColumnContents(kind, int(gaps.sum()), labels, column.doubt)
        kind = {"M": "date-time", "m": "duration"}.get(column.dtype.kind, "number")
        ends = () if gaps.all() else (np.fmin.reduce(column), np.fmax.reduce(column))
        return _ColumnContents("date" if column.dtype == "datetime64[D]" else kind, int(gaps.sum()), ends)

    @property
    def labelled(self) -> bool:
        return self.type in ("text", "category", "logical")

    def merge(self, other: "_ColumnContents") -> "_ColumnContents":
        values = tuple(dict.fromkeys((*self.values, *other.values)))
        if values and not self.labelled:
            values = min(values), max(values)
        return self._replace(missing=self.missing + other.missing, values=values[: _COUNTED_LABELS + 1])

    def described(self, zone: str | None) -> str:
        if not self.values:
            return "none"
        if not self.labelled:
            ends = (_cells(np.array([end]), zone)[0] for end in self.values)
            return " to ".join(dict.fromkeys(e if isinstance(e, str) else _number(e) for e in ends))
        if len(self.values) > _COUNTED_LABELS:
            return f"over {_COUNTED_LABELS:,} different"
        if len(self.values) > _SHOWN_LABELS or sum(map(len, self.values)) > 2 * _CELL:
            return f"{len(self.values):,} different, such as {_short(self.values[0])}"
        return ", ".join(map(_short, sorted(self.values)))


class _TableContents(NamedTuple):
    size: int
    columns: dict[str, _ColumnContents]

    @staticmethod
    def of(batch: Batch) -> "_TableContents":
        return _TableContents(
            batch.size, {name: _ColumnContents.of(column) for name, column in batch.columns.items()}
        )

    def merge(self, other: "_TableContents") -> "_TableContents":
        return _TableContents(
            self.size + other.size, {n: c.merge(other.columns[n]) for n, c in self.columns.items()}
        )


@dataclass(frozen=True, eq=False)
class Preview(Result):
    """What `read(...).preview()` returns, and what printing a table shows.

    Examples
    --------
    >>> import betahat as bh
    >>> preview = bh.read("example:penguins").preview()
    >>> preview.n, preview.types["sex"]
    (344, 'text')
    """

    name: str
    """The table's path."""
    n: int | None
    """The number of rows; None if only the start of a large table was read."""
    notes: tuple[str, ...]
    """What was skipped and why, how columns were read, and which are in doubt."""
    _first: Batch
    _seen: _TableContents

    @property
    def types(self) -> dict[str, str]:
        """What each column holds: number, text, category, logical, date, date-time or duration."""
        return {name: contents.type for name, contents in self._seen.columns.items()}

    @property
    def table(self) -> Frame:
        """The first rows, as a frame."""
        return frame_of(self._first, POLARS)

    def blocks(self) -> Iterator[Element]:
        first, contents = self._first, self._seen.columns
        size = f"{'at least ' * (self.n is None)}{counted(self._seen.size, 'row')}"
        yield Heading(f"{self.name}: {size}, {counted(len(contents), 'column')}")
        cells = {name: _cells(column, first.zones.get(name)) for name, column in first.columns.items()}
        yield Table([Column(name, values, shown=False) for name, values in cells.items()], name="rows")
        yield from _side_by_side(dict(list(cells.items())[:_SHOWN_COLUMNS]), first.size)
        about: dict[str, list[Any]] = {
            "column": list(contents),
            "type": [each.type for each in contents.values()],
            "missing": [each.missing for each in contents.values()],
            "values": [each.described(first.zones.get(name)) for name, each in contents.items()],
        }
        yield Table([Column(key, values, shown=False) for key, values in about.items()], name="columns")
        yield Table([Column(k, v[:_SHOWN_COLUMNS], label=k.capitalize()) for k, v in about.items()], gap=2)
        if (more := len(contents) - _SHOWN_COLUMNS) > 0:
            yield Paragraph(f"Not shown: {counted(more, 'more column')}. The JSON format lists them all.")
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        return {"name": self.name, "n": self.n}


class Previewable(Source):
    """A table that prints its first rows, and converts to a frame."""

    def beginning(self) -> Source:
        """The first rows of a table for which `select` might read a great many; otherwise this very table."""
        return self

    def preview(self, rows: int = 6, whole: bool = False) -> Preview:
        """The first rows, each column's type, missing cells and values, and what was skipped.

        It does the work of R's `head` and `str`.

        Parameters
        ----------
        rows : int
            How many rows to show.
        whole : bool
            Go through all of a large table, and not only its start. A small one is always read whole.

        Returns
        -------
        Preview
            With `n`, `types`, `notes`, and the first rows as `table`. A column that cannot be read is left
            out, with a note.

        Raises
        ------
        DataError
            If no column can be read.

        Examples
        --------
        >>> import betahat as bh
        >>> bh.read("example:penguins").preview(2).table["body_mass_g"].to_list()
        [3750.0, 3800.0]
        """
        check_count("rows", rows, 1)
        source = self if whole else self.beginning()
        names, refusals = list(dict.fromkeys(self.names)), list[str]()
        try:
            first, seen, notes, complete = _look(source, names, rows, whole)
        except BetahatError:
            names, refusals = _readable(source, names)
            if not names or not refusals:
                raise
            first, seen, notes, complete = _look(source, names, rows, whole)
        notes += [*refusals, *(each.doubt for each in seen.columns.values() if each.doubt)]
        if not (complete := complete and source is self):
            notes.append(
                f"Only the first {counted(seen.size, 'row')} were read for this. A model reads them all, and "
                "may find other types, or lines to skip, further down."
            )
        name = "The table" if self.path in (None, "-") else str(self.path)
        return Preview(name, seen.size if complete else None, tuple(dict.fromkeys(notes)), first, seen)

    def to_polars(self) -> Frame:
        """The whole table as it was understood: without titles and totals, and with numbers and dates parsed.

        Returns
        -------
        polars.DataFrame
            A missing value is null.

        Raises
        ------
        DataError
            If a column cannot be read, or two have the same name.

        Examples
        --------
        >>> import betahat as bh
        >>> bh.read("example:penguins").to_polars()["body_mass_g"].null_count()
        2
        """
        return frame_of(self._everything(), POLARS)

    def to_pandas(self) -> Frame:
        """The same as `to_polars`, for pandas.

        Returns
        -------
        pandas.DataFrame
            Text stays text, and only a file's own categories are categorical.

        Raises
        ------
        BetahatError
            If pandas is not installed, a column cannot be read, or two have the same name.

        Examples
        --------
        >>> import betahat as bh
        >>> bh.read("example:penguins").to_pandas().shape
        (344, 8)
        """
        if find_spec("pandas") is None:
            raise BetahatError("to_pandas() needs pandas. Install it, or use to_polars().")
        return frame_of(self._everything(), PandasOutput())

    def _everything(self) -> Batch:
        rows = self.select(list(dict.fromkeys(self.names)))
        return join(rows.first_pass(lambda: list(rows.map(copy))))

    def _shown(self, format: str) -> str:
        """Python and notebooks print a table unasked, as in a traceback, so this must not fail."""
        try:
            return self.preview().render(format)
        except BetahatError as error:
            return _Unreadable(self.names, str(error)).render(format)

    def __repr__(self) -> str:
        return self._shown("text")

    def _repr_html_(self) -> str:
        return self._shown("html")


@dataclass(frozen=True, eq=False)
class _Unreadable(Result):
    names: Sequence[str]
    reason: str

    def blocks(self) -> Iterator[Element]:
        yield Paragraph(f"A table with the columns {', '.join(self.names)} cannot be read.", self.reason)


def frame_of(batch: Batch, output: Output, rows: Any = None) -> Frame:
    """A frame that `lm` takes for the same columns. `rows` are their places in the data."""
    import polars as pl

    columns: dict[str, Any] = {}
    for name, column in batch.columns.items():
        if isinstance(column, Factor):
            # Categories would fix the order of the levels, which for text is alphabetical.
            columns[name] = column.text() if column.kind == "text" and output is not POLARS else column
        else:
            columns[name] = Zoned(column.copy(), batch.zones[name]) if name in batch.zones else column.copy()
    frame = output.table(columns, rows)
    if not isinstance(frame, pl.DataFrame):
        return frame
    categories = {
        name: pl.Enum(list(column.labels))
        for name, column in batch.columns.items()
        if isinstance(column, Factor) and column.kind in ("category", "number")
    }
    return pl.DataFrame(
        [
            s.alias("").fill_nan(None).alias(s.name)
            if s.dtype.is_float()
            else s.cast(categories.get(s.name, s.dtype))
            for s in frame
        ]
    )


def _look(
    source: Source, names: list[str], most: int, whole: bool
) -> tuple[Batch, _TableContents, list[str], bool]:
    """The first rows, what the rows read hold, the notes, and whether those rows are all that there are."""
    rows = source.select(names)

    def start() -> tuple[list[Batch], bool]:
        batches: list[Batch] = []
        for part in rows.parts():
            if sum(batch.size for batch in batches) >= most:
                return batches, False
            batches.append(part())
        return batches, True

    everything = whole or not rows.streamed
    seen = rows.first_pass(lambda: list(rows.map(_TableContents.of))) if everything else []
    batches, ended = rows.first_pass(start)
    first = join(batches)
    first = first.take(np.arange(min(most, first.size)))
    return (
        first,
        reduce(_TableContents.merge, seen or map(_TableContents.of, batches)),
        list(rows.notes),
        everything or ended,
    )


def _readable(source: Source, names: list[str]) -> tuple[list[str], list[str]]:
    """The columns that can be read, and why the others cannot."""
    good, refusals = [], []
    for name in names:
        try:
            _look(source, [name], 1, whole=False)
            good.append(name)
        except BetahatError as error:
            refusals.append(str(error))
    return good, refusals


def _cells(column: Values, zone: str | None) -> list[Any]:
    """Text, numbers and None."""
    cells: list[Any]
    if isinstance(column, Factor):
        cells = column.text().tolist()
    elif column.dtype.kind == "M":
        labels = iter(time_labels(column[~np.isnat(column)], zone))
        cells = [None if gap else next(labels) for gap in np.isnat(column)]
    elif column.dtype.kind == "m":
        cells = [str(duration) for duration in column.astype("timedelta64[us]").tolist()]
    else:
        cells = column.tolist()
    return [None if gap else cell for cell, gap in zip(cells, is_missing(column), strict=True)]


def _side_by_side(cells: Mapping[str, list[Any]], size: int) -> Iterator[Table]:
    """As many tables as it takes to keep the lines short."""
    row = Column("row", range(1, size + 1), label="")
    columns, used = [row], 0
    for name, values in cells.items():
        column = Column(name, [_short(v) if isinstance(v, str) else v for v in values], _numbers)
        column = column if any(isinstance(v, int | float) for v in values) else Column(name, column.values)
        (shown,) = Table([column]).cells()
        width = 2 + max(map(len, [shown.label, *shown.texts]))
        if used and used + width > _LINE - len(str(size)):
            yield Table(columns, gap=2)
            columns, used = [row], 0
        columns.append(column)
        used += width
    yield Table(columns, gap=2)


def _numbers(values: Sequence[float]) -> list[str]:
    """Whole numbers, such as identifiers, with every digit."""
    if all(abs(value) < 2**64 and value % 1 == 0 for value in values):
        return [str(int(value)) for value in values]
    return numbers.significant(7)(values)


def _number(value: float) -> str:
    return _numbers([value])[0]


def _short(text: str) -> str:
    return text if len(text) <= _CELL else text[: _CELL - 3] + "..."
