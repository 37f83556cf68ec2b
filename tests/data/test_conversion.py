"""Columns on their way in, and frames on their way out."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.data.convert import cut, from_polars
from betahat.io.opening import open_source


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("count", [3, 30_000])
def test_long_text_keeps_every_label_in_sorted_order(count, gaps, dtype):
    numbers = np.random.default_rng(0).integers(count, size=50_000)
    values = [None if gaps and k % 11 == 1 else f"é {k}" if k else "" for k in numbers.tolist()]
    factor = from_polars(pl.Series(values, dtype=dtype))
    assert factor.text().tolist() == values
    assert list(factor.labels) == sorted(set(values) - {None})


@pytest.mark.parametrize(
    "rows", [slice(0, 0), slice(10, 90), slice(8990, 27_000), np.array([3, 9001, 26_999])]
)
@pytest.mark.parametrize("gaps", [False, True])
def test_chunked_numbers_are_cut_as_whole_ones_are(rows, gaps):
    whole = np.arange(27_000.0)
    whole[::5] = np.nan if gaps else 1
    kinds = {"a": pl.Float64, "b": pl.Int32, "c": pl.Float32, "d": pl.Decimal(12, 2), "e": pl.Float64}
    pieces = [pl.Series(piece, nan_to_null=True) for piece in np.split(whole, 3)]
    columns = {
        name: from_polars(pl.concat([piece.cast(kind) for piece in pieces], rechunk=False))
        for name, kind in kinds.items()
    }
    for column in cut(columns, rows).values():
        np.testing.assert_array_equal(column, whole[rows])


def test_a_pandas_result_is_an_ordinary_frame_of_its_own():
    data = pd.DataFrame({"y": [1.0, 3, 2, 5], "x": [1, 2, 3, 4]})
    fit = bh.lm("y ~ x", data)
    table = fit.tidy()
    pd.testing.assert_frame_equal(table, pd.DataFrame(table.to_dict("list")))
    table.loc[0, ["term", "estimate"]] = "other", 7.0
    table.index.name = table.columns.name = "edited"
    table["more"] = table["estimate"] * 2
    assert table.sort_values("more").iloc[-1].tolist()[:2] == ["other", 7.0]
    again = fit.tidy()
    assert again["term"][0] == "(Intercept)" and again["estimate"][0] == pytest.approx(0, abs=1e-12)
    assert again.index.name is None and again.columns.name is None


def test_many_pandas_columns_keep_their_names_and_types():
    random = np.random.default_rng(0)
    kinds = ["f8", "i8", "f4", "Int64", "u1"]
    columns = {f"c{at}": pd.array(random.integers(99, size=20), kinds[at % 5]) for at in range(50)}
    frame = pd.DataFrame(columns).rename(columns={"c5": 5}).set_index("c10")
    names = ["5" if name == "c5" else str(name) for name in random.permutation(list(columns))]
    found = open_source(frame).select(names).whole.columns
    assert list(found) == names
    for name, column in found.items():
        expected = columns["c5" if name == "5" else name]
        np.testing.assert_array_equal(column, expected)
        assert column.dtype == expected.to_numpy().dtype


@pytest.mark.parametrize("name", ["^c.*$", "*"])
@pytest.mark.parametrize("kind", ["gaps", "text", "many labels", "enum", "truth"])
def test_a_long_column_may_be_named_like_a_pattern(name, kind):
    numbers = pl.Series(np.arange(40_000) % (5000 if kind == "many labels" else 3)).scatter(7, None)
    text = numbers.cast(pl.String)
    column = {
        "gaps": numbers,
        "enum": text.cast(pl.Enum(["0", "1", "2"]), strict=False),
        "truth": numbers == 1,
    }.get(kind, text)
    named, plain = (from_polars(column.alias(each))[:] for each in (name, "x"))
    np.testing.assert_array_equal(*(getattr(each, "codes", each) for each in (named, plain)))
