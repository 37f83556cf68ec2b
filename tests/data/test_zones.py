"""A date-time is an instant, and is shown in the zone that it was given in."""

import datetime as dt
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import betahat as bh
from betahat.data import Zoned
from betahat.io.opening import open_source

ZONE = "Europe/Oslo"
UTC = np.array(["2023-10-28T22:00", "2023-10-29T00:30", "2023-10-29T01:30"], "M8[us]")
TIMES = pd.Series(UTC).dt.tz_localize("UTC").dt.tz_convert(ZONE)
FRAME = pd.DataFrame({"t": TIMES, "plain": UTC})
KINDS = {
    "pandas": lambda: FRAME,
    "pandas-arrow": lambda: pa.table(FRAME).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": lambda: pa.table(FRAME),
    "polars": lambda: pl.from_pandas(FRAME),
    "lazy": lambda: pl.from_pandas(FRAME).lazy(),
    "dask": lambda: dd.from_pandas(FRAME, npartitions=1),
    "series": lambda: dict(FRAME.items()),
    "python": lambda: {"t": Zoned(UTC, ZONE).datetimes(), "plain": UTC.tolist()},
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_zone_travels_with_the_rows(kind):
    source = open_source(KINDS[kind]())
    rows = source.select(["t", "plain"])
    (batch,) = rows.map(lambda batch: batch)
    assert rows.zones == batch.zones == {"t": ZONE}
    np.testing.assert_array_equal(batch.columns["t"], UTC)
    shown = source.output.table({"t": Zoned(batch.columns["t"], ZONE)})["t"].to_list()
    assert [f"{time:%H:%M%z}" for time in shown] == ["00:00+0200", "02:30+0200", "02:30+0100"]


def test_labels_are_local_and_keep_a_repeated_hour_apart():
    assert Zoned(UTC, ZONE).labels() == ["2023-10-29", "2023-10-29T02:30", "2023-10-29T02:30+0100"]
    assert Zoned(UTC, ZONE).datetimes()[0] == dt.datetime(2023, 10, 29, tzinfo=ZoneInfo(ZONE))


@pytest.mark.parametrize("convert", [lambda frame: frame, pa.table, lambda frame: {"t": frame["t"].tolist()}])
def test_a_fixed_offset_is_a_zone(convert):
    source = open_source(convert(pd.DataFrame({"t": pd.to_datetime(["2024-01-01 09:00-03:30"])})))
    rows = source.select(["t"])
    times = Zoned(rows.whole.columns["t"], rows.zones["t"])
    assert times.labels() == ["2024-01-01T09:00"]
    assert source.output.table({"t": times})["t"][0] == dt.datetime(2024, 1, 1, 12, 30, tzinfo=dt.UTC)


@pytest.mark.parametrize("call", ["factor", "as.factor", "C", "as.character"])
def test_levels_are_named_in_the_zone_and_matched_by_instant(call, tmp_path):
    frame = pd.DataFrame({"t": pd.concat([TIMES, TIMES], ignore_index=True), "y": [1.0, 4, 8, 3, 6, 10]})
    fit = bh.lm(f"y ~ {call}(t)", frame)
    assert list(fit.coef)[1:] == [f"{call}(t)2023-10-29T02:30", f"{call}(t)2023-10-29T02:30+0100"]
    fit.save(tmp_path / "m.json")
    for model in (fit, bh.load(tmp_path / "m.json")):
        np.testing.assert_allclose(model.predict({"t": TIMES.dt.tz_convert("Asia/Tokyo")}), [2, 5, 9])
