"""Typed columns, and batches of them: what every source of data delivers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from betahat.arrays import Array, Indices, Mask

LOGICAL = ("FALSE", "TRUE")
_STRETCH = 1 << 15  # rows, in the first of which every label has usually been seen


@dataclass(slots=True)
class Factor:
    """Text, categories or truth values, as codes into `labels`. The code -1 is a missing value."""

    codes: Array
    labels: Sequence[str]
    kind: Literal["text", "category", "logical", "number"] = "text"
    """Decides the order of levels: alphabetical, as in `labels`, FALSE first, or by value."""
    doubt: str | None = None
    """Why a file's column is probably not meant as categories. A model refuses it with this message,
    unless the formula says `factor(column)`."""
    value_labels: bool = False
    """Whether the labels stand for a file's numeric codes, which it could be read as instead."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Indices) -> "Factor":
        return Factor(self.codes[rows], self.labels, self.kind, self.doubt, self.value_labels)

    def recode(self, table: Iterable[int], missing: int = -1) -> Indices:
        """Each row's entry in `table`, which has one per label."""
        return np.array([*table, missing], np.intp).take(self.codes)

    def used(self) -> Indices:
        """The codes that occur."""
        seen = np.zeros(len(self.labels) + 1, bool)
        for start in range(0, len(self.codes), _STRETCH):
            seen[self.codes[start : start + _STRETCH]] = True
            if seen[:-1].all():
                break
        return np.flatnonzero(seen[:-1])

    def text(self) -> Array:
        """Each row's label, or None."""
        return np.array([*self.labels, None], object).take(self.codes)


Column: TypeAlias = Array | Factor
"""An array holds numbers of any type (NaN is missing), or dates, date-times or durations (NaT is)."""


@dataclass(slots=True)
class Batch:
    """Consecutive rows of some columns."""

    columns: dict[str, Column]
    size: int
    start: int = 0
    """The first row's place in the table. A streamed table knows it only from its second pass on."""
    zones: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """The time zone of each column of date-times that has one. The column itself holds UTC."""
    room: int = field(default=0, kw_only=True)
    """How many numbers a thread can hold while it works on these rows, and add little to their table."""

    def take(self, rows: Indices) -> "Batch":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Batch(columns, len(rows), zones=self.zones)


def logical(values: Array, missing: Mask | None = None) -> Factor:
    codes = values.astype(np.int8)
    if missing is not None:
        codes[missing] = -1
    return Factor(codes, LOGICAL, "logical")


def is_missing(column: Column) -> Mask:
    if isinstance(column, Factor):
        return column.codes < 0
    return np.zeros(column.shape, bool) if column.dtype.kind in "iub" else np.isnan(column)


def concatenate(pieces: Sequence[Column]) -> Column:
    """Join the pieces of one column, whose labels may differ from piece to piece."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    if not isinstance(first, Factor):
        return np.concatenate([piece for piece in pieces if not isinstance(piece, Factor)])
    factors = [piece for piece in pieces if isinstance(piece, Factor)]
    about = first.kind, first.doubt, first.value_labels
    if all(factor.labels is first.labels for factor in factors):
        return Factor(np.concatenate([f.codes for f in factors]), first.labels, *about)
    index: dict[str, int] = {}
    codes = [f.recode([index.setdefault(label, len(index)) for label in f.labels]) for f in factors]
    return Factor(np.concatenate(codes), tuple(index), *about)
