"""Means of the design's rows, or of their derivatives: each one is a combination of the coefficients.

They are kept in extended precision, with the layout's columns and then the offset in the response's place.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.data import Batch, Column
from betahat.design import Design
from betahat.design.derivatives import derivative
from betahat.design.model_frame import ModelFrame
from betahat.design.values import Matrix, Numbers
from betahat.errors import LimitError
from betahat.formula import Node
from betahat.inference.reference_grid import crossed
from betahat.linalg import DoubleDouble, high
from betahat.linalg.exact_sums import exact_sums
from betahat.model.predictor_summary import Levels

_MOST_CELLS = 20_000_000
_BATCH_CELLS = 1 << 20
_BLOCK_ROWS = 1 << 14


class Part(NamedTuple):
    """A term, the intercept or the offset: the variables that it is made of, and its columns."""

    variables: tuple[Node, ...]
    places: Sequence[int]
    expressions: tuple[Node, ...]
    """The variables, but of a matrix only the one column: each of those makes a part of its own."""
    columns: frozenset[str]
    """The data's, that those are made from."""

    @staticmethod
    def of(variables: tuple[Node, ...], places: Sequence[int], expressions: tuple[Node, ...]) -> "Part":
        return Part(variables, places, expressions, frozenset(n for e in expressions for n in e.columns()))


def parts_of(design: Design) -> list[Part]:
    terms, layout = design.terms, design.layout
    found = [Part.of((), [0], ())] if terms.intercept else []
    behind = {slot: layout.slot_node(place) for place, slot in enumerate(layout.slots)}
    for term, span in zip(terms.terms, layout.spans, strict=True):
        places: dict[tuple[Node, ...], list[int]] = {}
        for place in span:
            places.setdefault(tuple(behind.get(pick, pick[0]) for pick in layout.parts[place]), []).append(
                place
            )
        found += [Part.of(tuple(term), own, expressions) for expressions, own in places.items()]
    return [*found, Part.of(terms.offsets, [layout.size - 1], terms.offsets)] if terms.offsets else found


def check_size(estimates: int, design: Design) -> None:
    if estimates * design.layout.size > _MOST_CELLS:
        raise LimitError(
            f"This needs {estimates:,} combinations of values, past the limit of "
            f"{_MOST_CELLS // design.layout.size:,} for a model of this size. Ask for fewer."
        )


class MadeUpRows(ModelFrame):
    """Rows that were never observed, so it is no mistake if a term has no value in some. It is NaN there."""

    def __init__(self, design: Design, columns: Mapping[str, Column], size: int, exact: bool) -> None:
        self.unknown: dict[Node, Mask] = {}
        super().__init__(design.averaged(), Batch(dict(columns), size), columns, exact, True, True)
        if self.offset is not None:
            self.response = self._column(self.offset)

    def drop_rows(self) -> None:
        for node, codes in zip(self.design.layout.factors, self.codes, strict=True):
            if (unknown := codes >= len(self.design.layout.codes[node])).any():
                self.unknown[node], codes[unknown] = unknown, 0

    def sums(self, parts: Sequence[Part], groups: Indices, count: int, along: str | None) -> DoubleDouble:
        """Of these parts' columns within each group; or of their derivatives `along` a column."""
        if along is None:
            return self._sums(parts, groups, count)
        # A column is a product of variables, so its derivative is a sum, with one of them replaced in each.
        layout, offsets = self.design.layout, self.design.terms.offsets
        total = DoubleDouble.of(np.zeros((count, layout.size)))
        for node in dict.fromkeys(node for part in parts for node in part.variables):
            if node in layout.codes or (slope := derivative(self.evaluator, node, along)) is None:
                continue
            changed, own = copy(self), [part for part in parts if node in part.variables]
            if node in offsets:
                changed.response = self._slope(slope, self.evaluator.single(node))
            else:
                columns = slope.columns if isinstance(slope, Matrix) else [slope]
                changed.numbers = [
                    self._slope(columns[k], values) if owner is node else values
                    for (owner, k), values in zip(layout.slots, self.numbers, strict=True)
                ]
            total += changed._sums(own, groups, count)
        return total

    def _slope(self, slope: Numbers, values: Numbers) -> Numbers:
        """NaN where the variable itself has no value, as log(x) has none below 0."""
        return self._column(slope) + 0.0 * high(values)

    def _column(self, values: Numbers) -> Numbers:
        return values if high(values).ndim else values + np.zeros(self.batch.size)

    def _sums(self, parts: Sequence[Part], groups: Indices, count: int) -> DoubleDouble:
        wanted = np.zeros(self.design.layout.size, bool)
        wanted[[place for part in parts for place in part.places]] = True
        total = DoubleDouble.of(np.zeros((count, len(wanted))))
        for start in range(0, len(groups), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            total += exact_sums(self.block(rows, len(groups[rows])), groups[rows], count, wanted)
        for node, unknown in self.unknown.items():
            for part in parts:
                if node in part.variables:
                    total.high[np.ix_(np.unique(groups[unknown]), np.array(part.places))] = np.nan
        return total


def grid_means(
    design: Design,
    parts: Sequence[Part],
    shown: Mapping[str, Levels],
    others: Mapping[str, Levels],
    along: str | None = None,
) -> DoubleDouble:
    """A row for each combination of the `shown`, averaged with equal weights over those of the `others`.

    A term needs only its own columns to be crossed, so the cost does not multiply with the model's factors.
    """
    settings, cells = {**shown, **others}, math.prod(len(levels.labels) for levels in shown.values())
    check_size(cells, design)
    order = {name: at for at, (name, levels) in enumerate(settings.items()) if len(levels.labels) > 1}
    crossings: dict[tuple[str, ...], list[Part]] = {}
    for part in parts:
        crossings.setdefault(tuple(sorted(part.columns & order.keys(), key=order.__getitem__)), []).append(
            part
        )
    sizes = {names: math.prod(len(settings[name].labels) for name in names) for names in crossings}
    means, shown_places = DoubleDouble.of(np.zeros((cells, design.layout.size))), crossed(shown)
    for batch in _batches(sizes, design):
        size = sum(sizes[names] for names in batch)
        places = {name: np.zeros(size, np.intp) for name in settings}
        groups, start, count = np.empty(size, np.intp), 0, 0
        cell_groups, averaged = list[Indices](), list[int]()
        for names in batch:
            rows = slice(start, start + sizes[names])
            for name, own in crossed({name: settings[name] for name in names}).items():
                places[name][rows] = own
            cell, kinds = np.zeros(cells, np.intp), 1
            for name in (name for name in names if name in shown):
                cell = cell * len(shown[name].labels) + shown_places[name]
                kinds *= len(shown[name].labels)
            averaged.append(sizes[names] // kinds)
            groups[rows] = count + np.arange(sizes[names]) // averaged[-1]
            cell_groups.append(count + cell)
            start, count = rows.stop, count + kinds
        frame = MadeUpRows(
            design, {name: settings[name].values[at] for name, at in places.items()}, size, True
        )
        sums = frame.sums([part for names in batch for part in crossings[names]], groups, count, along)
        for names, cell, rows_each in zip(batch, cell_groups, averaged, strict=True):
            columns = np.array([place for part in crossings[names] for place in part.places])
            found = sums[np.ix_(cell, columns)] / float(rows_each)
            means.high[:, columns], means.low[:, columns] = found.high, found.low
    return means


def _batches(sizes: Mapping[tuple[str, ...], int], design: Design) -> Iterator[list[tuple[str, ...]]]:
    batch, rows = list[tuple[str, ...]](), 0
    for names, size in sizes.items():
        if size * len(design.layout.dense) > 5 * _MOST_CELLS or size > _MOST_CELLS // 10:
            raise LimitError(f"The values of {', '.join(names)} have {size:,} combinations. Ask for fewer.")
        if batch and (rows + size) * design.layout.size > _BATCH_CELLS:
            yield batch
            batch, rows = [], 0
        batch.append(names)
        rows += size
    if batch:
        yield batch


def stacked(rows: Sequence[DoubleDouble]) -> DoubleDouble:
    return DoubleDouble(np.concatenate([r.high for r in rows]), np.concatenate([r.low for r in rows]))


def is_defined(rows: DoubleDouble) -> Mask:
    return np.asarray(np.isfinite(rows.high).all(axis=1))


def weighted_mean(rows: DoubleDouble, shares: Floats) -> DoubleDouble:
    """Of each run of as many rows as there are shares, which are made to add up to 1 exactly."""
    total = whole = DoubleDouble.of(0.0)
    for at, share in enumerate(shares.tolist()):
        total, whole = total + rows[at :: len(shares)] * share, whole + share
    return total / whole
