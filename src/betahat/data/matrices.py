"""A matrix among a mapping's columns, as so many ordinary columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from betahat.arrays import Array, Indices

_TILE_CELLS = 1 << 15  # that are turned from rows into columns within the cache


@dataclass(frozen=True, slots=True)
class RowMajorColumn:
    """Its numbers lie far apart, so `cut_matrices` gathers it together with its neighbours."""

    matrix: Array
    place: int

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, rows: slice | Indices) -> Array:
        return self.matrix[rows, self.place]


def matrix_columns(values: Any) -> list[tuple[str, Any]] | None:
    """Each column's name or number and its values, if this is a 2-D array, a frame or a list of rows."""
    if isinstance(values, pl.DataFrame):
        return list(zip(values.columns, values.get_columns(), strict=True))
    library = type(values).__module__.partition(".")[0]
    if library == "pandas" and getattr(values, "ndim", 0) == 2:
        # pandas numbers from 0 the columns that were given no names.
        numbered = values.columns.tolist() == list(range(values.shape[1]))
        return [(str(label + 1 if numbered else label), column) for label, column in values.items()]
    if library == "pyarrow" and hasattr(values, "column_names"):
        return list(zip(values.column_names, values.columns, strict=True))
    if isinstance(values, list | tuple) and values and isinstance(values[0], list | tuple | np.ndarray):
        values = np.array(values, object)  # which has one dimension if the rows differ in length
    if not isinstance(values, np.ndarray) or values.ndim != 2:
        return None
    matrix = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    apart = (
        type(matrix) is np.ndarray and matrix.dtype.kind in "fiu" and matrix.strides[0] > matrix.strides[1]
    )
    return [
        (str(at + 1), RowMajorColumn(matrix, at) if apart else matrix[:, at]) for at in range(matrix.shape[1])
    ]


def cut_matrices(columns: Mapping[str, object], rows: slice | Indices) -> dict[str, Array]:
    """Some rows of those columns that make up most of a row-major matrix, each contiguous."""
    groups: dict[int, dict[str, RowMajorColumn]] = {}
    for name, column in columns.items():
        if type(column) is RowMajorColumn:
            groups.setdefault(id(column.matrix), {})[name] = column
    found: dict[str, Array] = {}
    for group in groups.values():
        matrix = next(iter(group.values())).matrix
        if 2 * len(group) > matrix.shape[1]:
            part, step = matrix[rows], max(64, _TILE_CELLS // matrix.shape[1])
            turned = np.empty(part.shape[::-1], part.dtype)
            for start in range(0, len(part), step):
                turned[:, start : start + step] = part[start : start + step].T
            found |= {name: turned[column.place] for name, column in group.items()}
    return found
