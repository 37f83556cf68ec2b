"""Results as the kind of frame that the data came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from betahat.arrays import Array, Indices
from betahat.data.columns import Factor
from betahat.data.forks import check_polars_runs
from betahat.data.zones import Zoned

_SHORT = 200  # rows, in a table whose cost is all in setting it up

Frame: TypeAlias = Any
"""A pandas frame where the data was one, otherwise a polars frame."""

Values: TypeAlias = Array | Factor | Zoned | Sequence[Any]
"""A tuple is taken to be text."""


class Output:
    """Builds polars frames."""

    def table(self, columns: Mapping[str, Values], rows: Indices | None = None) -> Frame:
        """A frame that takes over these columns. `rows` are the data's rows that a per-row table is of."""
        cut = _short_doubles(columns)
        series = [
            cut[name] if name in cut else _polars_series(each).alias(name) for name, each in columns.items()
        ]
        return series[0].to_frame().hstack(series[1:], in_place=True) if series else pl.DataFrame()


POLARS = Output()


def _short_doubles(columns: Mapping[str, Values]) -> dict[str, pl.Series]:
    """As slices of one Series, since polars takes four times as long to make one as to slice it."""
    arrays = {name: a for name, a in columns.items() if type(a) is np.ndarray and a.size <= _SHORT}
    doubles = {name: a for name, a in arrays.items() if a.dtype.char == "d" and a.ndim == 1}
    if len(doubles) < 3:
        return {}
    whole, cut, start = pl.Series("", np.concatenate(list(doubles.values()))), {}, 0
    for name, values in doubles.items():
        cut[name], start = whole.slice(start, len(values)).alias(name), start + len(values)
    return cut


@lru_cache(maxsize=256)
def _polars_labels(labels: tuple[str, ...]) -> pl.Series:
    return pl.Series("", labels, pl.String)


def _polars_series(values: Values) -> pl.Series:
    """It has no name yet, which its methods might take for a pattern."""
    if isinstance(values, tuple) and len(values) <= _SHORT:
        return _polars_labels(values)
    if isinstance(values, Factor):
        check_polars_runs()
        logical = values.kind == "logical"
        labels = [label == "TRUE" for label in values.labels] if logical else values.labels
        places = np.add(values.codes, 1, dtype=np.uint32, casting="unsafe")
        return pl.Series("", [None, *labels], pl.Boolean if logical else pl.String)[places]
    if isinstance(values, Zoned):
        check_polars_runs()
        utc = pl.Series("", values.utc).dt.replace_time_zone("UTC")
        try:
            return utc.dt.convert_time_zone(values.zone)
        except pl.exceptions.ComputeError:  # polars has no zone for an offset such as +05:30
            return utc
    return pl.Series("", values, pl.String if isinstance(values, tuple) else None)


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
        if hasattr(pd.api, "internals") and all(_is_plain(each, len(index)) for each in columns.values()):
            # pandas 3 can take them as they are, in a fifth of the time.
            places = np.arange(len(arrays))[:, None]
            blocks = [(a[None] if type(a) is np.ndarray else a, places[at]) for at, a in enumerate(arrays)]
            return pd.api.internals.create_dataframe_from_blocks(
                blocks, index, _labels(tuple(columns)).view()
            )
        return pd.DataFrame(dict(zip(columns, arrays, strict=True)), index, copy=False)


def _is_plain(values: Values, length: int) -> bool:
    """Whether it is so many numbers, or texts."""
    if type(values) is np.ndarray:
        return values.dtype.kind in "fiub" and values.shape == (length,)
    return isinstance(values, tuple) and len(values) == length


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
