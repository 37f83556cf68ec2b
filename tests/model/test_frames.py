"""Every kind of table gives the same fit, and a fit never reports on data that has changed."""

import copy
import datetime
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info

import betahat as bh

FORMULA = "y ~ x + k + g * t + day"


def columns(n):
    rng = np.random.default_rng(n)
    return {
        "y": rng.normal(size=n),
        "x": [None if v > 1.5 else v for v in rng.normal(size=n).tolist()],
        "k": [None if v == 9 else v for v in rng.integers(0, 10, n).tolist()],
        "g": [(None, "b", "a", "None")[v] for v in rng.integers(0, 4, n)],
        "t": [(None, True, False, True, False)[v] for v in rng.integers(0, 5, n)],
        "day": [datetime.date(2024, 1, 1) + datetime.timedelta(v) for v in rng.integers(0, 300, n).tolist()],
    }


def by_numpy(data):
    d = pl.DataFrame(data).drop_nulls().to_dict()
    b, none, t = (d["g"] == "b").to_numpy(), (d["g"] == "None").to_numpy(), d["t"].to_numpy()
    x = np.column_stack(
        [np.ones(len(b)), d["x"], d["k"], b, none, t, d["day"].cast(pl.Int32), b & t, none & t]
    )
    return np.linalg.lstsq(x, d["y"])[0]


KINDS = {
    "lists": lambda d: d,
    "objects": lambda d: {name: np.array(values, object) for name, values in d.items()},
    "series": lambda d: {name: pd.Series(values) for name, values in d.items()},
    "decimals": lambda d: d | {"k": [v if v is None else Decimal(v) for v in d["k"]]},
    "polars": pl.DataFrame,
    "chunked": lambda d: pl.concat([pl.DataFrame(d)[:17], pl.DataFrame(d)[17:]], rechunk=False),
    "categorical": lambda d: pl.DataFrame(d).cast({"g": pl.Categorical, "k": pl.UInt8}),
    "enum": lambda d: pl.DataFrame(d).cast({"g": pl.Enum(["unused", "a", "b", "None"])}),
    "arrow": pa.table,
    "pandas": pd.DataFrame,
    "nullable": lambda d: pd.DataFrame(d).convert_dtypes(),
    "pandas-arrow": lambda d: pa.table(d).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-category": lambda d: pd.DataFrame(d).astype(
        {"g": pd.CategoricalDtype(["a", "unused", "b", "None"])}
    ),
}


@pytest.mark.parametrize("n", [200, 40_000])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_the_same_fit(kind, n):
    data = columns(n)
    fit = bh.lm(FORMULA, KINDS[kind](data))
    assert list(fit.coef)[3:7] == ["gb", "gNone", "tTRUE", "day"]
    np.testing.assert_allclose(fit.coef, by_numpy(data), rtol=1e-6)
    predicted = fit.predict(KINDS[kind](data))
    np.testing.assert_allclose(predicted[~np.isnan(predicted)], fit.fitted, atol=1e-12)


@pytest.mark.parametrize("convert", [lambda frame: frame, pa.Table.from_pandas, pl.from_pandas])
def test_categories_keep_their_declared_order(convert):
    sizes = pd.Categorical(["S", "L", "M"] * 3, ["S", "M", "L"], ordered=True)
    data = convert(pd.DataFrame({"size": sizes, "y": np.arange(9.0)}))
    if isinstance(data, pl.DataFrame):
        data = data.cast({"size": pl.Enum(["S", "M", "L"])})
    assert list(bh.lm("y ~ size", data).coef) == ["(Intercept)", "sizeM", "sizeL"]


def test_levels_that_appear_late_or_only_in_dropped_rows():
    n = 100_000
    k, x = np.arange(n) // 9000, np.sin(np.arange(n))
    k[77_777], x[:9000] = 50, np.nan
    fit = bh.lm("y ~ factor(k) + x", {"k": k, "x": x, "y": k + np.cos(np.arange(n))})
    assert list(fit.coef)[1:-1] == [f"factor(k){level}" for level in [*range(2, 12), 50]]
    assert fit.coef["factor(k)11"] == pytest.approx(10, abs=0.01)


def test_pandas_gets_pandas_back_with_its_index():
    frame = pd.DataFrame(columns(50), index=[f"r{k}" for k in range(50)])
    fit = bh.lm("y ~ x + g + t", frame)
    used = frame.dropna(subset=["x", "g", "t"]).index
    assert fit.augment().index.equals(used) and fit.design_matrix().index.equals(used)
    assert fit.predict(frame[5:9], "confidence").index.tolist() == ["r5", "r6", "r7", "r8"]
    tidy = fit.tidy()
    tidy.loc[0, ["term", "estimate"]] = "changed", 0.0
    tidy.columns.name = tidy.index.name = "changed"
    pd.testing.assert_frame_equal(fit.tidy(), pd.DataFrame(fit.tidy().to_dict("list")))
    assert fit.tidy().loc[0, ["term", "estimate"]].tolist() == ["(Intercept)", fit.coef["(Intercept)"]]


HOLDERS = {
    "arrays": lambda arrays: arrays,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "pandas": lambda arrays: pd.DataFrame(arrays, copy=False),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("n", [100, 100_000, 600_000])
def test_changing_an_array_in_place_never_gives_wrong_residuals(holder, n):
    rng = np.random.default_rng(0)
    arrays = {"x": rng.normal(size=n), "y": rng.normal(size=n)}
    expected = arrays["y"] - np.polyval(np.polyfit(arrays["x"], arrays["y"], 1), arrays["x"])
    fit = bh.lm("y ~ x", HOLDERS[holder](arrays))
    for array in arrays.values():  # a swap of two rows, which changes no moment
        array[[5, 70]] = array[[70, 5]]
    if n > 100_000:
        with pytest.raises(bh.DataError, match="has changed"):
            fit.residuals.sum()
        assert fit.predict({"x": 0.0})[0] == pytest.approx(fit.coef["(Intercept)"])
    else:
        np.testing.assert_allclose(fit.residuals, expected, atol=1e-12)


@pytest.mark.parametrize("n", [100, 600_000])
def test_a_fit_outlives_edits_to_its_frame(n):
    rng = np.random.default_rng(0)
    arrays = {"x": rng.normal(size=n), "y": rng.normal(size=n)}
    expected = bh.lm("y ~ x", arrays).residuals
    frame, other = pd.DataFrame(arrays), pl.DataFrame(arrays).clone()
    fits = [bh.lm("y ~ x", other)] + [bh.lm("y ~ x", frame)] * (n == 100 or int(pd.__version__[0]) >= 3)
    frame.iloc[3, 0] = other[3, "x"] = 99.0
    frame.loc[:, "y"] *= 2
    for fit in fits:
        np.testing.assert_array_equal(fit.residuals, expected)


def test_fits_from_many_threads_agree_and_leave_blas_as_it_was():
    data = [pl.DataFrame(columns(n)) for n in (200, 40_000)]
    expected = [dict(bh.lm(FORMULA, table, vcov="HC3").se) for table in data]
    before = threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(lambda table: dict(bh.lm(FORMULA, table, vcov="HC3").se), data * 12))
            == expected * 12
        )
    assert threadpool_info() == before


def test_a_fit_can_cross_processes():
    fit = bh.lm("y ~ poly(x, 2) + g", pd.DataFrame(columns(200)))
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))])
def test_a_copied_fit_survives_passes_over_its_rows(copied):
    fit = bh.lm("y ~ x + g", columns(200))
    twin = copied(fit)
    twin.augment(), bh.cv(twin, 5, seed=1)
    np.testing.assert_array_equal(twin.residuals, fit.residuals)
    np.testing.assert_array_equal(twin.design_matrix(), fit.design_matrix())


@pytest.mark.parametrize("n", [3000, 400_000])
def test_nulls_of_every_numeric_type_cost_their_rows(n):
    rng = np.random.default_rng(0)
    types = {"y": pl.Float64, "a": pl.Float32, "b": pl.Int16, "^c.*$": pl.UInt64, "d": pl.Decimal(9, 2)}
    arrays = {name: rng.integers(100, size=n).astype(float) for name in types}
    for array in arrays.values():
        array[rng.integers(n, size=n // 50)] = np.nan
    frame = pl.DataFrame([pl.Series(k, arrays[k], nan_to_null=True).cast(kind) for k, kind in types.items()])
    fit = bh.lm("y ~ .", pl.concat([frame[:1001], frame[1001:]], rechunk=False))
    matrix = np.column_stack([*arrays.values(), np.ones(n)])
    matrix = matrix[~np.isnan(matrix).any(axis=1)]
    expected = matrix[:, 0] - matrix[:, 1:] @ np.linalg.lstsq(matrix[:, 1:], matrix[:, 0])[0]
    np.testing.assert_allclose(fit.residuals, expected, atol=1e-9)


def test_a_fit_leaves_the_size_of_numpys_buffer_as_it_was():
    before = np.getbufsize()
    bh.lm(FORMULA, columns(200))
    assert np.getbufsize() == before


def test_chunked_and_strided_columns_of_a_large_table():
    matrix = np.random.default_rng(0).normal(size=(400_000, 3))
    whole = pl.DataFrame(matrix, ["y", "a", "b"])
    edges = [0, 0, 1, 70_001, 70_002, 250_000, 400_000]
    chunked = pl.concat([whole[a:b] for a, b in pairwise(edges)], rechunk=False)
    for data in (chunked, dict(zip(whole.columns, matrix.T, strict=True))):
        np.testing.assert_array_equal(bh.lm("y ~ .", data).residuals, bh.lm("y ~ .", whole).residuals)
