"""Results as the kind of frame that the data came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from betahat.arrays import Array, Indices
from betahat.data.columns import Factor
from betahat.data.zones import Zoned

Frame: TypeAlias = Any
"""A pandas frame where the data was one, otherwise a polars frame."""

Values: TypeAlias = Array | Factor | Zoned | Sequence[Any]
"""A tuple is taken to be text."""


class Output:
    """Builds polars frames."""

    def table(self, columns: Mapping[str, Values], rows: Indices | None = None) -> Frame:
        """A frame that takes over these columns. `rows` are the data's rows that a per-row table is of."""
        series = [_polars_series(name, values) for name, values in columns.items()]
        return series[0].to_frame().hstack(series[1:], in_place=True) if series else pl.DataFrame()


POLARS = Output()


def _polars_series(name: str, values: Values) -> pl.Series:
    if isinstance(values, Factor):
        labels = pl.Series(name, list(values.labels), pl.String)
        if values.kind == "logical":
            labels = labels == "TRUE"
        return labels.extend_constant(None, 1).gather(values.codes)
    if isinstance(values, Zoned):
        utc = pl.Series(name, values.utc).dt.replace_time_zone("UTC")
        try:
            return utc.dt.convert_time_zone(values.zone)
        except pl.exceptions.ComputeError:  # polars has no zone for an offset such as +05:30
            return utc
    return pl.Series(name, values, pl.String if isinstance(values, tuple) else None)


@dataclass(frozen=True)
class PandasOutput(Output):
    """Builds pandas frames; per-row tables keep the data's index."""

    index: Any = None

    def table(self, columns: Mapping[str, Values], rows: Indices | None = None) -> Frame:
        import pandas as pd

        arrays = [_pandas_array(values) for values in columns.values()]
        if rows is None or self.index is None:
            index = _range_index(len(arrays[0]) if arrays else 0).view()
        else:
            index = (self.index if len(rows) == len(self.index) else self.index[rows]).view()
        if not hasattr(pd.api, "internals"):  # before pandas 3
            return pd.DataFrame(dict(zip(columns, arrays, strict=True)), index, copy=False)
        # The ordinary constructor takes half as long as a small fit.
        blocks = [
            (a[None] if isinstance(a, np.ndarray) else a, np.array([at])) for at, a in enumerate(arrays)
        ]
        return pd.api.internals.create_dataframe_from_blocks(blocks, index, _labels(tuple(columns)).view())


def _pandas_array(values: Values) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        return values if values.flags.writeable else values.copy()
    if isinstance(values, tuple):
        return _labels(values).values.copy()
    import pandas as pd

    if isinstance(values, Factor):
        if values.kind == "logical":
            return pd.arrays.BooleanArray(values.codes == 1, values.codes < 0)
        return pd.Categorical.from_codes(values.codes, list(values.labels))
    if isinstance(values, Zoned):
        return pd.DatetimeIndex(values.utc, tz="UTC", copy=True).tz_convert(values.tzinfo()).array
    series = pd.Series(values)
    return series.to_numpy(copy=True) if series.dtype.kind in "fiub" else series.array


@lru_cache(maxsize=256)
def _labels(labels: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(labels, tupleize_cols=False)


@lru_cache(maxsize=256)
def _range_index(size: int) -> Any:
    import pandas as pd

    return pd.RangeIndex(size)
