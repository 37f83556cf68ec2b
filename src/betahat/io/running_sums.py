"""A table's figures, reduced to the rows that could be totals and the sums of all the rows above them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from betahat.arrays import Array, Floats, Mask

FIRST_ROWS = 1000  # are all looked at; further down, only the last rows and those far larger than most
LAST_ROWS = 12
_GROUP_ROWS = 200  # beyond which a subtotal is a giant
_CATEGORY_ROWS = 20  # so many that say Total, and are no larger than the others, are a category: Total knee
_GIANTS = 64  # in each chunk
_LABELLED, _LABELLED_GROUP_ROWS = 4, 5000  # rows of a chunk that say Total, and how far their sums may reach
_REPEATS = 40  # such rows that are looked at, to see whether nearly all are sums

# A label makes nothing a total. It only adds to the evidence, since a small table's figures hold little.
TOTAL = re.compile(r"(?i)\btotals?\b|^\W*sum\W*$|\w\s*:\s*$")
_MEAN = re.compile(r"(?i)^\W*(mean|average)\W*$")


class Subtotal(NamedTuple):
    """A row, and the run of rows that it may be the sum of."""

    at: int
    start: int
    stop: int


@dataclass(frozen=True)
class ChunkFigures:
    """Consecutive rows of a table's numeric columns."""

    values: Floats
    """By row and column; NaN where a cell is no number."""
    labels: Sequence[pl.Series]
    """The columns of text in which a total would be named."""
    bare: Mask
    """Which rows lack their first cell."""

    def marks(self, rows: Array) -> Mask:
        marks = np.column_stack([np.zeros((len(rows), 2), bool), self.bare[rows]])
        for column in self.labels:
            cells = (column if len(rows) == len(column) else column.gather(rows)).to_list()
            for place, label in enumerate((TOTAL, _MEAN)):
                if found := set(filter(label.search, filter(None, set(cells)))):
                    marks[:, place] |= [cell in found for cell in cells]
        return marks


@dataclass(frozen=True)
class Figures:
    """Some rows of a table's numeric columns, each with the sums of all the rows above it."""

    rows: Array
    """Their places in the table."""
    values: Floats
    above: Floats
    """The sum, the sum of sizes, and the counts of nonzero and of all figures; each by row and column.
    It has one more row, for the whole table."""
    marks: Mask
    """By row: whether it is labelled as a total, is labelled as a mean, and lacks its first cell."""
    subtotals: Sequence[Subtotal]
    """What `local_subtotals` found, by their places among `rows`."""
    repeated: int | None
    """The place in the table of the first `repeated_subtotal`."""

    @classmethod
    def of(cls, chunks: Iterable[ChunkFigures]) -> "Figures":
        start, parts, so_far = 0, [], np.zeros((4, 1, 1))
        subtotals: list[Array] = []
        repeated = None
        for chunk in chunks:
            if not len(values := chunk.values):
                continue
            present = np.isfinite(values)
            plain = np.where(present, values, 0)
            sizes = np.abs(plain)
            local = np.array(local_subtotals(plain.T, labelled_rows(chunk.labels)), np.intp).reshape(-1, 3)
            kept = np.union1d(worth_keeping(sizes, start), local[local < len(values)])
            subtotals.extend(start + local)
            if repeated is None and (row := repeated_subtotal(plain.T, chunk.labels)) is not None:
                repeated = start + row
            # The sums from each kept row up to the next. The first row is always kept.
            terms = (plain, sizes, plain != 0, present)
            sums = np.array([np.add.reduceat(term, kept, dtype=float) for term in terms])
            through = so_far + sums.cumsum(axis=1)
            parts.append((start + kept, np.where(present, values, np.nan)[kept], through, chunk.marks(kept)))
            start, so_far = start + len(values), through[:, -1:]
        rows, kept_values, throughs, marks = zip(*parts, strict=True)
        above = np.concatenate([np.zeros_like(so_far), *throughs], axis=1)
        places = np.concatenate(rows)
        found = [Subtotal(*places.searchsorted(each).tolist()) for each in subtotals]
        return cls(places, np.concatenate(kept_values), above, np.concatenate(marks), found, repeated)

    @cached_property
    def units(self) -> Floats:
        """What each column is rounded to."""
        units: Floats = np.nan_to_num(np.fmin.reduce(rounding_units(self.values[:200]), axis=0), nan=1.0)
        return units

    @cached_property
    def hints(self) -> Floats:
        """The evidence that each row's look gives."""
        total, mean, bare = self.marks.T
        if _CATEGORY_ROWS <= total.sum() < len(total):
            sizes = np.nan_to_num(np.abs(self.values))
            labelled, others = (np.sort(sizes[rows], axis=0)[rows.sum() * 3 // 4] for rows in (total, ~total))
            total = total & (labelled > 1.3 * others).any()
        alone = mean & (mean.sum() == 1)  # Average is also a grade
        hints: Floats = np.maximum(2.0 * (total | alone), bare & (bare.mean() <= 0.34))
        return hints


def worth_keeping(sizes: Floats, start: int) -> Array:
    """The rows that could be totals, of some that come after `start` others."""
    kept = np.zeros(len(sizes), bool)
    kept[: max(FIRST_ROWS - start, 1)] = kept[-LAST_ROWS:] = True
    if not kept.all():
        typical = sizes.sum(axis=0) / np.maximum((sizes > 0).sum(axis=0), 1)
        ratios = (sizes / np.where(typical > 0, typical, 1)).max(axis=1)
        giants = np.flatnonzero(ratios > 10)
        kept[giants[np.argsort(-ratios[giants])[: min(_GIANTS, len(sizes) // 100 + 1)]]] = True
    return np.flatnonzero(kept)


def labelled_rows(labels: Iterable[pl.Series], most: int = _LABELLED) -> list[int]:
    """The first few rows that say Total, or Subtotal."""
    rows: list[int] = []
    for cells in labels:
        if len(cells) > FIRST_ROWS or "total" in "".join(filter(None, cells.to_list())).lower():
            rows += cells.str.contains("(?i)total").arg_true().head(most).to_list()
    return rows


def repeated_subtotal(columns: Sequence[Floats] | Floats, labels: Iterable[pl.Series]) -> int | None:
    """A row that says Total, if nearly all that do are exactly the sum of the rows up to the next such one.

    That shows in groups too small, or of figures too small, for any one sum to be beyond chance.
    """
    rows = np.unique(labelled_rows(labels, _REPEATS))[:_REPEATS]
    if len(rows) < 3 or not len(columns):
        return None
    end = rows[-1] + 1 if len(rows) == _REPEATS else None
    values = np.nan_to_num(np.array([column[:end] for column in columns[:32]]).T, posinf=0, neginf=0)
    totals, values[rows] = values[rows], 0
    # Run k + 1 starts at the labelled row k.
    runs = np.add.reduceat(np.array([values, values != 0]), np.append(0, rows), axis=1)
    for sums, terms in (runs[:, :-1], runs[:, 1:]):
        summed = np.abs(sums - totals) < 1e-9 * np.abs(totals)
        count, several = summed.sum(axis=0), summed & (terms > 1)
        summed &= (count > 2) & ((terms > 0).sum(axis=0) - count <= count // 8) & several.any(axis=0)
        telling = summed & several
        # Each figure counts once, since a design may repeat 1, 4, 5; and again if it is more than a copy.
        if len(np.unique(totals[summed])) + len(np.unique(totals[telling])) >= 6:
            return int(rows[telling.any(axis=1).argmax()])
    return None


def local_subtotals(columns: Sequence[Floats] | Floats, labelled: Sequence[int] = ()) -> list[Subtotal]:
    """Of the `labelled` rows and those of a column's largest figure, any that is exactly its neighbours' sum.

    Two columns, or one and the label, must bear it out, with more digits than chance would give.
    """
    largest = {int(np.fmax(column, 0).argmax()) for column in columns[:3] if len(column)}
    tries = [(at, -1, _GROUP_ROWS, 2) for at in largest]
    tries += [(at, way, _LABELLED_GROUP_ROWS, 1) for at in labelled for way in (-1, 1) if len(columns)]
    found = []
    for at, way, reach, fewest in tries:
        rows = np.array([column[at::way][: reach + 1] for column in columns[:32]]).T
        rows[~np.isfinite(rows)] = 0
        total, sums = rows[0], rows[1:].cumsum(axis=0)[1:]
        summed = np.abs(sums - total) < 1e-9 * np.abs(total)
        for terms in (np.flatnonzero(summed.sum(axis=1) >= fewest) + 2).tolist():
            figures = np.unique(np.abs(total[summed[terms - 2]]))
            digits = np.log10(figures / np.fmin(rounding_units(figures), 1)).sum()
            if len(figures) >= fewest and digits >= (4 if fewest > 1 else 1):
                start = at - terms if way < 0 else at + 1
                found.append(Subtotal(at, start, start + terms))
                break
    return found


def rounding_units(values: Floats) -> Floats:
    """The largest power of ten that each figure is a multiple of, down to its ninth digit. NaN for 0."""
    sizes = np.where(np.abs(values) > 1e-200, np.abs(values), np.nan)
    powers = 10.0 ** (np.floor(np.log10(sizes)) - 8)
    digits = np.rint(sizes / powers)
    zeros = (digits[..., None] % 10.0 ** np.arange(1, 9) == 0).sum(axis=-1)
    units: Floats = powers * 10.0**zeros
    return units
