import io
import subprocess
import sys
from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import betahat as bh

Y = [2.5, 3.5, 7.0, 8.5, 9.0, 13.0, 4.0, 1.0]


def assert_same(formula, data, expected):
    found, wanted = bh.lm(formula, data), bh.lm(formula, expected)
    assert found.n == wanted.n and list(found.coef) == list(wanted.coef)
    assert dict(found.coef) == pytest.approx(dict(wanted.coef), rel=1e-9)


KEYS = {
    "dates": [date(2025, 1, 1), date(2025, 1, 5), date(2024, 3, 1), None],
    "times": [datetime(2025, 1, 1, 10), datetime(2025, 1, 1, 12, 30), datetime(2025, 1, 3), None],
    "instants": [datetime(2025, 1, day, 10, tzinfo=UTC) for day in (1, 2, 5, 9)],
    "whole": [None, -3, 10, 0],
    "fractions": [1.0, 2.5, 1e-7, None],
    "truths": [True, False, None, True],
    "codes": ["01", "1", "02134", None],
    "versions": ["1.1", "1.10", "1.2", "2"],
    "escaped": ["a/b", "50% off", "Köln=K", "a+b c"],
    "long": ["90071992547409921", "90071992547409922", "1", "2"],
    "no dates": ["2025-13-40", "2025-01-01", "2025-01-02", None],
}


@pytest.mark.parametrize("writer", ["arrow", "polars"])
@pytest.mark.parametrize("kind", KEYS)
def test_partition_keys_keep_their_types(tmp_path, kind, writer):
    name = "the key/é" if writer == "arrow" else "key"
    frame = pl.DataFrame({"y": Y, name: KEYS[kind] * 2})
    if writer == "arrow":
        parquet.write_to_dataset(frame.to_arrow(), tmp_path, [name])
    else:
        frame.write_parquet(tmp_path, partition_by=name)
    term = f"factor(`{name}`)" if kind in ("codes", "versions", "long") else f"`{name}`"
    assert_same(f"y ~ {term}", tmp_path, frame)


def test_digits_that_pandas_held_as_text(tmp_path):
    frame = pd.DataFrame({"y": Y, "zip": ["10001", "94110"] * 4, "year": [2020] * 3 + [2023] * 5})
    frame.to_parquet(tmp_path, partition_cols=["zip", "year"])
    assert_same("y ~ factor(zip) + year", tmp_path, frame)
    with pytest.raises(bh.DataError, match="numbers as text"):  # as the frame is
        bh.lm("y ~ zip", tmp_path)


@pytest.mark.parametrize("with_schema", [False, True])
def test_int96_holds_any_year(tmp_path, with_schema):
    days = [datetime(year, 3, 1, 12) for year in (1, 1500, 1970, 2020, 2263, 9999, 2000)] + [None]
    table = pa.table({"y": Y, "day": pa.array(days, pa.timestamp("us")), "other": days, "g": list("ab") * 4})
    parquet.write_table(
        table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=with_schema
    )
    assert_same("y ~ day", tmp_path, table)


def test_nanoseconds_are_not_taken_for_int96(tmp_path):
    frame = pd.DataFrame({"y": Y, "t": pd.date_range("2025-01-01", periods=8, freq="7h", unit="ns")})
    frame.to_parquet(tmp_path / "a.parquet")
    assert_same("y ~ t", tmp_path, frame)


@pytest.mark.parametrize("index", [["id"], ["id", "g"], None])
def test_an_index_is_no_predictor_unless_named(tmp_path, index):
    frame = pd.DataFrame({"id": [9, 4, 7, 1, 8, 2, 6, 3], "g": list("ab") * 4, "x": range(8), "y": Y})
    saved = frame.set_index(index) if index else frame.iloc[frame["id"].argsort()]
    saved.to_parquet(tmp_path / "a.parquet")
    assert_same("y ~ .", tmp_path / "a.parquet", saved)
    assert_same("y ~ id + g", tmp_path / "a.parquet", frame)


def test_categories_keep_their_order_over_several_files(tmp_path):
    levels = pd.Categorical(["high"] * 2 + ["mid", "low"] * 3, ["none", "mid", "low", "high"])
    frame = pd.DataFrame({"y": Y, "g": levels})
    frame[:2].to_parquet(tmp_path / "a.parquet")
    frame[2:].to_parquet(tmp_path / "b.parquet")
    assert_same("y ~ g", tmp_path, frame)


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "brotli", "lz4", None])
def test_a_short_file_of_many_categories(tmp_path, compression):
    levels = [f"level {number}" for number in range(300, 0, -1)]
    frame = pd.DataFrame({"y": Y, "g": pd.Categorical([None, *levels[:-4:-1]] * 2, levels)})
    frame.to_parquet(tmp_path / "a.parquet", compression=compression, row_group_size=1)
    with open(tmp_path / "a.parquet", "rb") as stream:
        assert_same("y ~ g", stream, frame)


def test_categories_keep_their_order_without_pyarrow(tmp_path):
    pd.DataFrame({"y": Y, "g": pd.Categorical(["a", "b"] * 4, ["b", "a"])}).to_parquet(tmp_path / "a.parquet")
    code = "import sys; sys.modules['pyarrow'] = None; import betahat as bh; "
    code += "fit = bh.lm('y ~ g', sys.argv[1]); print(*fit.coef, *fit.notes)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path]).split() == [b"(Intercept)", b"ga"]


def test_times_with_a_zone_and_without_are_not_mixed(tmp_path):
    frame = pl.DataFrame({"y": Y, "t": [datetime(2025, 1, day) for day in range(1, 9)]})
    zoned = frame.with_columns(pl.col("t").dt.replace_time_zone("Asia/Tokyo"))
    zoned[:4].write_parquet(tmp_path / "a.parquet")
    zoned[4:].cast({"t": pl.Datetime("ms", "Asia/Tokyo")}).write_parquet(tmp_path / "b.parquet")
    assert_same("y ~ factor(t)", tmp_path, zoned)
    frame[4:].write_parquet(tmp_path / "b.parquet")
    with pytest.raises(bh.DataError, match="one type in every file"):
        bh.lm("y ~ t", tmp_path)


def test_damaged_categories_are_refused_or_read():
    whole = pd.DataFrame({"y": Y, "g": pd.Categorical(list("ab") * 4, list("ba"))}).to_parquet(
        compression=None
    )
    dictionary = whole.index(b"\x01\x00\x00\x00b\x01\x00\x00\x00a")
    refused = 0
    for place in range(dictionary - 14, dictionary + 10):
        try:
            bh.lm("y ~ g", io.BytesIO(whole[:place] + b"\0" + whole[place + 1 :]))
        except bh.BetahatError:
            refused += 1
    assert refused > 5
