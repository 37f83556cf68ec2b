"""A column means in a model what it means in its own library."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import betahat as bh
from betahat.io.opening import open_source

Y = [3.0, 1.0, 4.0, 1.5, 5.0, 9.0]


def column(values):
    return open_source({"v": values}).select(["v"]).sample(10**6).columns["v"]


class Stream:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


ROUTES = {
    "table": lambda t: t,
    "chunks": lambda t: pa.concat_tables([t[:0], t[:1], t[1:]]),
    "batch": lambda t: t.to_batches()[0],
    "reader": lambda t: t.to_reader(2),
    "stream": Stream,
}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_arrow_keeps_the_order_of_levels_and_leaves_out_the_index(route):
    sizes = pd.Categorical(["L", "S", "M"] * 2, ["S", "XL", "M", "L"])
    for index in (pd.Index([8, 1, 5, 2, 9, 4]), pd.Index([8, 1, 5, 2, 9, 4], name="id")):
        table = pa.Table.from_pandas(pd.DataFrame({"y": Y, "size": sizes}, index))
        assert list(bh.lm("y ~ .", route(table)).coef) == ["(Intercept)", "sizeM", "sizeL"]
    assert list(bh.lm("y ~ id", route(table)).coef) == ["(Intercept)", "id"]


def test_an_unnamed_index_is_left_out_of_polars_frames_too(tmp_path):
    pd.DataFrame({"y": Y, "x": range(6)}, [8, 1, 5, 2, 9, 4]).to_parquet(tmp_path / "a")
    for data in (pl.scan_parquet(tmp_path / "a"), pl.read_parquet(tmp_path / "a")):
        assert list(bh.lm("y ~ .", data).coef) == ["(Intercept)", "x"]


def test_a_null_in_a_dictionary_is_missing():
    chunks = [["None", None, "b"], [None, "c", "b"]]
    coded = pa.chunked_array([pa.array(c).dictionary_encode(null_encoding="encode") for c in chunks])
    for values in (coded, pd.Series(pd.arrays.ArrowExtensionArray(coded))):
        assert column(values).text().tolist() == ["None", None, "b", None, "c", "b"]


def test_what_is_not_a_table_is_refused():
    with pytest.raises(bh.DataError, match="as a table"):
        bh.lm("y ~ x", pa.chunked_array([Y]))


def test_decimals_become_the_nearest_floats():
    cells = ["1e-30", "0.1", "-123456789012345678901234567890.5", "7"]
    expected, decimals = [*map(float, cells), np.nan], [*map(Decimal, cells), None]
    mixed = [*decimals[:3], 7.0, Decimal("NaN")]
    for values in (decimals, mixed, pd.Series(decimals), pa.array(decimals, pa.decimal256(70, 35))):
        np.testing.assert_array_equal(column(values), expected)
    assert column([Decimal(2**60 + 1), Decimal(2**60)]).tolist() == [2**60 + 1, 2**60]


def test_series_must_share_their_index():
    y, x = pd.Series(Y), pd.Series([1.0, 2, 3, 5, 8, 13])
    for data in ({"y": y, "x": x[::-1]}, {"y": y[1:], "x": x[:-1]}, {"y": y, "x": x[1:]}):
        with pytest.raises(bh.DataError, match="differ in their index"):
            bh.lm("y ~ x", data)
    fit = bh.lm("y ~ x", {"y": y[::-1], "x": x[::-1], "k": pd.Series([0, 0, 1, 1, 2, 2])})
    assert fit.coef["x"] == pytest.approx(np.polyfit(x, y, 1)[0])
    with pytest.raises(bh.DataError, match="differ in their index"):
        bh.cv(fit, folds="k")


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
@pytest.mark.parametrize("levels", [3, 3000])
def test_a_rare_label_of_a_long_column(kind, levels):
    values = [f"v{k % levels}" for k in range(40_000)]
    values[12_346], values[5] = "a rare one", None
    found = column(pl.Series(values, dtype=kind))
    assert found.text().tolist() == values and list(found.labels) == sorted(set(values) - {None})
