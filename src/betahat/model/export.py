"""A file's rows, as they were typed, beside their predictions."""

import io
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from betahat.data import Batch
from betahat.data.sampling import join
from betahat.data.streamed import StreamedBatch
from betahat.design import Coder, Design
from betahat.design.columns import as_fitted, new_column_map
from betahat.design.layout import distinct
from betahat.errors import counted
from betahat.io import FileSource
from betahat.model.fit import Fit
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.predict import Cautions, Predictor
from betahat.model.prediction_weights import new_weights, weight_columns
from betahat.tables import Column, Element, Result, Table, guard_text, guard_text_column


class Predictions(Result):
    def __init__(
        self,
        fit: Fit | PenalizedFit,
        source: FileSource,
        interval: str | None,
        level: float,
        weights: str | None = None,
        scale: str = "model",
        workbook: bool = False,
    ) -> None:
        """For a `workbook`, `blocks` has numbers in place of their text, and leaves missing cells empty."""
        design = fit._model.design
        weighting = new_weights(design, source, interval, weights)
        names = new_column_map(design, source, True, weight_columns(design, weighting))
        self._predictor = Predictor(
            fit._model, Coder(design, names, predicting=True), interval, level, weighting, scale
        )
        self._rows = as_fitted(design, source).select_with_cells(list(dict.fromkeys(names.values())))
        self._numbers = _number_columns(design, source) if workbook else {}
        self._missing = "" if workbook else None
        added = ("fit", "lower", "upper", "extrapolated") if interval else ("fit",)
        typed = distinct(source.header)
        self._header = (*source.header, *distinct([*typed, *added])[len(typed) :])
        self.notes = list(self._rows.notes)
        """Complete once the rows have been written."""

    def csv(self) -> Iterator[bytes]:
        """A piece at a time. No text cell in it is one that a spreadsheet would run."""
        header = _csv(pl.DataFrame([[guard_text(name) or None] for name in self._header], orient="col"))
        for piece in self._pieces(_csv):
            yield header + piece  # not before, so that a refusal in the first rows prints nothing
            header = b""
        yield header

    def blocks(self) -> Iterator[Element]:
        table = pl.concat(self._pieces(pl.DataFrame.rechunk), how="vertical_relaxed")
        columns = []
        for place, (name, cells) in enumerate(zip(distinct(self._header), table.get_columns(), strict=True)):
            values = self._numbers.get(place, cells) if cells.dtype == pl.String else cells
            filled = [self._missing if value is None else value for value in values.to_list()]
            columns.append(Column(name, filled, _in_full if place in self._numbers else None))
        yield Table(columns, name="predictions")

    def _pieces(self, finish: Any) -> Iterator[Any]:
        missing, cautions = 0, Cautions()
        for piece, empty, more in self._rows.map(partial(_predicted, self._predictor, finish)):
            missing, cautions = missing + empty - more.inestimable, cautions + more
            yield piece
        if missing:
            self.notes.append(f"No prediction for {counted(missing, 'row')} with a missing predictor.")
        self.notes += self._predictor.notes(cautions)


def _number_columns(design: Design, source: FileSource) -> dict[int, pl.Series]:
    """By their places. Codes such as 02134 are left out, as is a column that cannot be read."""
    source = as_fitted(design, source.keeping_text(codes=source.names))
    names = [name for name, kind in source.preview(1, whole=True).types.items() if kind == "number"]
    if not names:
        return {}
    rows = source.select(names)
    columns = join(rows.first_pass(lambda: list(rows.map(copy)))).columns
    return {
        place: pl.Series(np.asarray(columns[name]), nan_to_null=True)
        for place, name in enumerate(source.header)
        if name in columns
    }


def _in_full(values: Sequence[float]) -> list[str]:
    return [f"{value:.15g}" for value in values]


def _predicted(predictor: Predictor, finish: Any, batch: Batch) -> tuple[Any, int, Cautions]:
    assert isinstance(batch, StreamedBatch) and batch.cells is not None
    predicted = predictor(batch)
    added = [pl.Series(name, values, nan_to_null=True) for name, values in predicted.columns.items()]
    cells = batch.cells.rename({name: str(place) for place, name in enumerate(batch.cells.columns)})
    return finish(cells.with_columns(added)), added[0].null_count(), predicted.cautions


def _csv(table: pl.DataFrame) -> bytes:
    columns = []
    for name, dtype in table.schema.items():
        if dtype.is_numeric() or isinstance(dtype, pl.Boolean | pl.Date | pl.Datetime | pl.Time):
            columns.append(pl.col(name))
        elif isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
            columns.append(guard_text_column(pl.col(name)).replace("", None))  # polars would quote it
        else:  # CSV has no form for lists and the like
            texts = pl.Series(name, [None if v is None else str(v) for v in table[name].to_list()], pl.String)
            columns.append(guard_text_column(pl.lit(texts)).alias(name))
    buffer = io.BytesIO()
    table.select(columns).write_csv(buffer, include_header=False)
    return buffer.getvalue()
