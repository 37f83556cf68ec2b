"""Whatever a user passes as `data`, as a source."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import polars as pl

from betahat.data.frames import ArrowSource, MappingSource, PandasSource, PolarsSource
from betahat.data.source import Source
from betahat.errors import DataError

Data: TypeAlias = Any
"""A path or glob, `read(...)`, a pandas, polars, Arrow or Dask table, a LazyFrame, or a mapping of columns."""


def open_source(data: Data, client: Any = None) -> Source:
    if isinstance(data, pl.DataFrame):
        return PolarsSource(data)
    if isinstance(data, Source):
        return data
    # pandas and pyarrow are accepted but never imported for this.
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(data).__mro__}
    if ("pandas", "DataFrame") in kinds:
        return PandasSource(data)
    if isinstance(data, str | os.PathLike):
        from betahat.data.files import read

        return read(data)
    if isinstance(data, Mapping):
        return MappingSource(data)
    if ("pyarrow", "Table") in kinds or ("pyarrow", "RecordBatch") in kinds:
        return ArrowSource(data)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return PolarsSource(pl.DataFrame(data))
    if getattr(getattr(data, "dtype", None), "names", None):
        return MappingSource({name: data[name] for name in data.dtype.names})
    raise DataError(
        "The data must be a path, a pandas, polars or Arrow table, or a mapping from names to columns, "
        f"not {type(data).__name__}."
    )
