"""A batch's variables, evaluated once and turned into blocks a few thousand rows at a time."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from math import isfinite
from typing import Any

import numpy as np

from betahat.arrays import Array, Floats, Indices, Mask
from betahat.data import Batch, Column, Factor, RowError
from betahat.design.absorbed import key_columns, level_names, unknown_levels
from betahat.design.contrasts import contrast_matrix
from betahat.design.design import Design
from betahat.design.dropped_rows import DroppedRows, absent, in_subset, not_finite, usable_rows, weights_of
from betahat.design.evaluate import Evaluator
from betahat.design.extent import Extent
from betahat.design.levels import match_levels
from betahat.design.operators import as_time
from betahat.design.values import Numbers, Unusable, as_factor, is_date, numbers
from betahat.errors import DataError, listing
from betahat.formula import Node
from betahat.linalg import Block, Coded, DoubleDouble, high, kernels
from betahat.parallel import scratch

_BLOCK_CELLS = 3 << 17  # 3 MB: near the cache, yet enough that threads seldom wait for the interpreter
_EXACT_ROWS = 4096


class UnseenLevel(DataError):
    """A row has a level that the design lacks."""


class _UnseenInRow(RowError):
    final = UnseenLevel


@dataclass(slots=True)
class Chunk:
    """A block, and where its rows came from. It holds only rows that the model can use."""

    block: Block
    frame: "ModelFrame"
    within: slice | Indices
    """Its rows within the frame's batch."""
    _ends: tuple[Floats, Floats] | None = None

    @property
    def rows(self) -> Indices:
        """Its rows within the whole table, from 0."""
        within = self.within
        rows = np.arange(within.start, within.stop) if isinstance(within, slice) else within
        return rows + self.frame.batch.start

    @property
    def response(self) -> Floats:
        """The response, with any offset still in it."""
        return high(self.frame.response[self.within])

    @property
    def offset(self) -> Floats | float:
        return 0.0 if self.frame.offset is None else high(self.frame.offset[self.within])

    def ends(self) -> tuple[Floats, Floats]:
        """The least and greatest value of each dense column. Ask before the block is overwritten."""
        if self._ends is None:
            self._ends = np.minimum.reduce(self.block.dense, 1), np.maximum.reduce(self.block.dense, 1)
        return self._ends

    def is_finite(self) -> bool:
        # The ends are usually wanted anyway, and show any NaN or infinity at no further cost.
        low, top = self.ends()
        values = (high(group.values) for group in self.block.coded if group.values is not None)
        return all(map(isfinite, low.tolist() + top.tolist())) and all(np.isfinite(v).all() for v in values)

    def extent(self) -> Extent:
        found = {}
        for name in self.frame.design.layout.transformed:
            if isinstance(column := self.frame.evaluator.columns.get(name), np.ndarray):
                values = numbers(column[self.within])
                if (low := float(np.fmin.reduce(values))) == low:  # not all missing, as under is.na()
                    found[name] = low, float(np.fmax.reduce(values))
        return Extent(*self.ends(), found)

    def column(self, name: str) -> Column:
        """A column of the data, by its name in the formula."""
        return self.frame.evaluator.columns[name][self.within]


class ModelFrame:
    """With `predicting`, the response is taken to be 0, and only the predictors cost rows.

    A row at an absorbed level that the design lacks is an error in `new` data, and otherwise a singleton.
    """

    def __init__(
        self,
        design: Design,
        batch: Batch,
        columns: Mapping[str, Column],
        exact: bool,
        predicting: bool,
        new: bool = True,
    ) -> None:
        model_terms, layout = design.model_terms, design.layout
        if design.times:
            columns = {name: _in_units(name, c, design.times.get(name)) for name, c in columns.items()}
        self.design, self.batch, self.predicting = design, batch, predicting
        self.evaluator = evaluator = Evaluator(columns, batch.size, design.learned, exact)
        self.numbers = [column for node in layout.numeric for column in evaluator.numeric(node)]
        self.factors = [as_factor(evaluator.value(node)) for node in layout.factors]
        self.codes: list[Indices] = []
        self.counts: list[Indices] = []
        """The rows at each level, then those that are missing, then those at a level that is not known."""
        for node, factor in zip(layout.factors, self.factors, strict=True):
            known = layout.codes[node]
            labels = match_levels(node.text, factor, layout.coding[node].levels, layout.coding[node].logical)
            codes = factor.recode([known.get(label, len(known) + 1) for label in labels], len(known))
            self.codes.append(codes)
            self.counts.append(np.bincount(codes, minlength=len(known) + 2))
        self.new, self.absorbed = new, [factor.codes(evaluator, new) for factor in design.absorbed]
        self.offset: Numbers | None = None
        for node in model_terms.terms.offsets:
            self.offset = self._widened(evaluator.single(node)) + (
                0.0 if self.offset is None else self.offset
            )
        self.response = np.zeros(batch.size) if predicting else evaluator.single(model_terms.terms.response)
        self._included = None if new else in_subset(model_terms.subset, evaluator)
        self.weights = (
            None
            if predicting or model_terms.weights is None
            else weights_of(model_terms.weights, evaluator, self._included)
        )
        self.usable: Indices | None = None
        """None until some row turns out to be unusable."""
        self.dropped_rows: DroppedRows | None = None
        # A block shows its own gaps, but not those of what stays outside it.
        outside = model_terms.terms.offsets if predicting else model_terms.required
        if (
            any(counts[-1] or counts[-2] for counts in self.counts)
            or self._included is not None
            or any(codes.min(initial=0) < 0 for codes in self.absorbed)
            or (self.weights is not None and not self.weights.min(initial=1.0) > 0)
            or any(absent(evaluator.value(node)).any() for node in outside)
        ):
            self.drop_rows()

    def chunks(self, width: int = 0, fleeting: bool = False, checked: bool = False) -> Iterator[Chunk]:
        """`width` is how many numbers per row the caller will make, if that is more than a block has.

        A `fleeting` block lasts only until the thread's next one. `checked` says that the usable rows have
        been chosen already, and are known to be finite.
        """
        cells, dense = max(_BLOCK_CELLS, fleeting * self.batch.room), len(self.design.layout.dense)
        step = max(cells // max(width, dense) // 512 * 512, 512 if width > dense else 2048)
        step = min(step, _EXACT_ROWS if self.evaluator.exact else kernels.LONGEST_BLOCK)
        done = 0
        while done < (total := self.batch.size if self.usable is None else len(self.usable)):
            left = -(-(total - done) // step)  # blocks, which are to be about equally long
            stop = min(total, done - (done - total) // (512 * left) * 512)
            within = (
                slice(done, stop)
                if self.usable is None or total == self.batch.size
                else self.usable[done:stop]
            )
            chunk = Chunk(self.block(within, stop - done, fleeting), self, within)
            if checked or chunk.is_finite():
                yield chunk
                done = stop
            elif self.usable is None:
                self.drop_rows()
            else:
                raise self._not_finite(chunk.block, self.usable[done:stop])

    def block(self, within: slice | Indices, rows: int, fleeting: bool = False) -> Block:
        layout = self.design.layout
        # Scattered rows of the columns that need no arithmetic are gathered straight into the block.
        scattered = None if isinstance(within, slice) or self.evaluator.exact else within
        dense, coded = self.columns(within, rows, whole=scattered is not None)
        low = None
        if self.evaluator.exact:
            pairs = [DoubleDouble.of(column) for column in dense]
            dense, low = [pair.high for pair in pairs], np.array([pair.low for pair in pairs])
        memory = scratch if fleeting else np.empty
        if scattered is None:
            matrix = kernels.stack(dense, rows, memory)
        else:
            matrix = kernels.stack_at(dense, scattered, memory)
        weights = None if self.weights is None else self.weights[within]
        return Block(
            layout.size,
            matrix,
            layout.dense,
            tuple(coded),
            weights,
            low,
            False,
            tuple(c[within] for c in self.absorbed),
        )

    def columns(
        self, within: slice | Indices, rows: int, whole: bool = False
    ) -> tuple[list[Any], list[Coded]]:
        """A block's dense columns, not yet copied into one matrix, and its coded ones.

        With `whole`, a column that needs no arithmetic keeps all the rows of the batch.
        """
        layout = self.design.layout
        codes = [column[within] for column in self.codes]
        dense: list[Any] = [kernels.constant_column(rows)]
        coded: list[Coded] = []
        cells_of: dict[tuple[int, ...], Indices] = {}
        for factors, slots, places, cells, contrasts in layout.pieces:
            if len(slots) == 1 and not factors and not contrasts:
                dense.append(self.numbers[slots[0]] if whole else self.numbers[slots[0]][within])
                continue
            parts = [self._widened(self.numbers[slot][within]) for slot in slots]
            parts += [self._widened(self._contrast(factor, k).take(codes[factor])) for factor, k in contrasts]
            values = reduce(operator.mul, parts) if parts else None
            if not factors:
                dense.append(values)
                continue
            if factors not in cells_of:
                cells_of[factors] = codes[factors[-1]]
                for factor in reversed(factors[:-1]):
                    cells_of[factors] = cells_of[factors] * (len(self.counts[factor]) - 2) + codes[factor]
            if cells is None:
                coded.append(Coded(cells_of[factors], places, values))
            else:
                dummies = cells_of[factors] == cells
                dense.extend(dummies if values is None else (values * dummy for dummy in dummies))
        response = self.response[within]
        dense.append(
            response
            if self.offset is None or self.predicting
            else self._widened(response) - self.offset[within]
        )
        return dense, coded

    def _contrast(self, factor: int, row: int) -> Floats:
        coding = self.design.layout.coding[self.design.layout.factors[factor]]
        values: Floats = contrast_matrix(coding.contrast, len(coding.levels))[row]
        return values

    def _widened(self, column: Numbers) -> Numbers:
        return DoubleDouble.of(column) if self.evaluator.exact else high(column)

    def _numeric_columns(self) -> Iterator[tuple[Node, Numbers]]:
        terms = self.design.terms
        yield terms.response, self.response
        yield from ((self.design.layout.slot_node(slot), column) for slot, column in enumerate(self.numbers))
        yield from ((node, self.evaluator.single(node)) for node in terms.offsets)

    def _masks(self) -> Iterator[tuple[Node, Mask]]:
        model_terms = self.design.model_terms
        yield from ((node, absent(column)) for node, column in self._numeric_columns())
        yield from zip(self.design.layout.factors, map(absent, self.factors), strict=True)
        if self.weights is not None and model_terms.weights is not None:
            yield model_terms.weights, absent(self.weights)
        keys = (node for factor in self.design.absorbed for node in factor.variables)
        for node in (*keys, *(() if self.predicting else model_terms.required)):
            yield node, absent(self.evaluator.value(node))

    def drop_rows(self) -> None:
        usable, self.dropped_rows = usable_rows(self._masks(), self.weights, self._included, self.evaluator)
        if (
            self.absorbed
            and (unknown := unknown_levels(self.absorbed)).any()
            and (unknown := unknown[usable]).any()
        ):
            if self.new:
                raise self._not_absorbed(int(usable[unknown.argmax()]))
            usable, self.dropped_rows.singletons = usable[~unknown], int(unknown.sum())
        self.usable = usable
        layout = self.design.layout
        for place, (node, codes) in enumerate(zip(layout.factors, self.codes, strict=True)):
            levels = layout.coding[node].levels
            self.counts[place] = np.bincount(codes[usable], minlength=len(levels) + 2)
            if self.counts[place][-1]:
                row = int(usable[(codes[usable] > len(levels)).argmax()])
                factor = self.factors[place]
                raise _UnseenInRow(
                    f"{node.text} is {factor.labels[factor.codes[row]]!r} in {{row}}, a level that the "
                    f"model was not fitted on. It knows {listing([repr(level) for level in levels])}. "
                    "Remove or correct such rows, or refit on data that has this level.",
                    row,
                )

    def _not_absorbed(self, row: int) -> RowError:
        factor = next(
            f for f, codes in zip(self.design.absorbed, self.absorbed, strict=True) if codes[row] < 0
        )
        [level] = level_names([key[row : row + 1] for key in key_columns(factor.variables, self.evaluator)])
        return _UnseenInRow(
            f"{factor.label} is {level!r} in {{row}}, a level whose effect the model has not estimated: its "
            "data had no row there, or only a singleton. Remove such rows, or refit on data that has this "
            "level.",
            row,
        )

    def _not_finite(self, block: Block, rows: Indices) -> RowError:
        finite = np.isfinite(block.expanded())
        first = int(finite.all(axis=0).argmin())
        row = int(rows[first])
        for node, column in self._numeric_columns():
            if not np.isfinite(value := high(column)[row]):
                return not_finite(node, value, row, self.evaluator)
        name = (*self.design.layout.names, "the response", "the response")[finite[:, first].argmin()]
        return RowError(f"{name} is too large to compute in {{row}}. Rescale its columns.", row)


def _in_units(name: str, column: Column, kind: str | None) -> Column:
    """A column of new data as the kind of time that the model was fitted on."""
    if kind not in ("date", "date-time"):
        return column
    if isinstance(column, Factor) and column.doubt:
        raise DataError(column.doubt)
    if not isinstance(column, Factor) and column.dtype.kind != "M":
        if np.isnan(column).all():
            return column
        raise DataError(  # a spreadsheet's serial numbers, for one, count from another day
            f"The model takes column {name!r} as a {kind}, but here it holds numbers. Write them as dates."
        )
    try:
        times: Array = as_time(column)
    except Unusable as problem:
        raise DataError(f"The model takes column {name!r} as a {kind}. {problem}") from None
    if kind == "date-time":
        return times.astype("datetime64[us]") if is_date(times) else times
    days = times.astype("datetime64[D]")
    return days if ((days == times) | np.isnat(times)).all() else np.divide(numbers(times), 86400)
