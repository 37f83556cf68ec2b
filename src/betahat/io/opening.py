"""Whatever a user passes as `data`, as a source."""

import io
import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import polars as pl

from betahat.data.cluster import check_client
from betahat.data.frames import ArrowSource, MappingSource, PandasSource, PolarsSource, arrow_stream_source
from betahat.data.source import Source
from betahat.data.streamed import StreamedSource
from betahat.errors import DataError
from betahat.io import read

Data: TypeAlias = Any
"""A path, glob or `read(...)`; a pandas, polars, Arrow or Dask table or query; or a mapping of columns."""


def open_source(data: Data, client: Any = None) -> Source:
    """With a `dask.distributed` client, its workers read a table that is too large to hold here."""
    source = _open(data)
    if client is not None:
        check_client(client)
        if isinstance(source, StreamedSource):
            return source.with_client(client)
    return source


def _open(data: Data) -> Source:
    if isinstance(data, pl.DataFrame):
        return PolarsSource(data)
    if isinstance(data, Source):
        return data
    # pandas, pyarrow and Dask are accepted but never imported for this.
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(data).__mro__}
    if ("pandas", "DataFrame") in kinds:
        return PandasSource(data)
    if isinstance(data, str | os.PathLike | io.IOBase):
        return read(data)  # type: ignore[arg-type]
    if isinstance(data, pl.LazyFrame):
        from betahat.data.lazy import LazySource

        return LazySource(data)
    if ("dask", "DataFrame") in kinds:
        from betahat.data.dask_frames import DaskSource

        return DaskSource(data)
    if isinstance(data, Mapping):
        return MappingSource(data)
    if ("pyarrow", "Table") in kinds or ("pyarrow", "RecordBatch") in kinds:
        return ArrowSource(data)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return arrow_stream_source(data)
    if getattr(getattr(data, "dtype", None), "names", None):
        return MappingSource({name: data[name] for name in data.dtype.names})
    raise DataError(
        "The data must be a path, a pandas, polars or Arrow table, or a mapping from names to columns, "
        f"not {type(data).__name__}."
    )
