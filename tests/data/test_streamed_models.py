"""Whatever is done with a streamed table gives what the same table gives in memory."""

import gzip
import io

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import betahat as bh
from betahat.io.opening import open_source

FORMULA = "y ~ x + z + g"
JOBS = {
    "late level": lambda d: bh.lm("y ~ x * g", d).tidy(),
    "poly and scale": lambda d: bh.lm("y ~ poly(x, 3) + scale(z)", d).tidy(),
    "spline": lambda d: bh.lm("y ~ ns(x, df=4) + g", d).tidy(),
    "cut": lambda d: bh.lm("y ~ cut(z, 4) + factor(k)", d).tidy(),
    "robust": lambda d: bh.lm(FORMULA, d, vcov="HC3", weights="w").tidy(),
    "clustered": lambda d: bh.lm(FORMULA, d, cluster="k").tidy(),
    "serial": lambda d: bh.lm(FORMULA, d, vcov="HAC").tidy(),
    "collinear": lambda d: bh.lm("y ~ year + I(year^2) + I(year^3) + I(year^4)", d).tidy(),
    "augment": lambda d: bh.lm(FORMULA, d).augment(),
    "predict": lambda d: bh.lm(FORMULA, d).predict(d, interval="prediction"),
    "evaluate": lambda d: bh.evaluate(bh.lm(FORMULA, d), d).table,
    "evaluate by hand": lambda d: bh.evaluate("y ~ x + z", d, coef=[0, 1, 2]).table,
    "anova": lambda d: bh.anova(bh.lm("y ~ x + z", d), bh.lm(FORMULA, d)).table,
    "check": lambda d: bh.check(bh.lm(FORMULA, d)).table,
    "step": lambda d: bh.step(FORMULA + " + w", d).table,
    "subsets": lambda d: bh.subsets(FORMULA + " + w", d).table,
    "cv": lambda d: bh.cv(bh.lm("y ~ x + z", d), folds=5, seed=1).table,
    "cv by column": lambda d: bh.cv(bh.lm("y ~ x + z", d), folds="k").table,
    "groups": lambda d: bh.lm_by("y ~ x + z", d, by="g").tidy(),
    "bootstrap": lambda d: bh.bootstrap(bh.lm("y ~ x + z", d), reps=20, seed=1).table,
}


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(2), 2400
    x, z = np.sort(rng.normal(size=n)), rng.integers(0, 900, n).astype(float)
    z[-1] = 1234.5
    columns = {"y": x + z / 900 + rng.normal(size=n), "x": x, "z": z, "w": rng.uniform(1, 2, n)}
    columns |= {
        "g": np.repeat(["m", "z", "a"], n // 3),
        "k": np.arange(n) // 200,
        "year": 1990 + np.arange(n) % 30,
    }
    return pl.DataFrame(columns).with_columns(pl.when(pl.int_range(n) % 97 > 0).then("x"))


@pytest.mark.parametrize("form", ["retyped", "footnote", "parquet"])
@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_as_in_memory(job, form, frame, streaming, tmp_path):
    path, text = tmp_path / "a", frame.write_csv()
    if form == "parquet":
        frame.write_parquet(path)
    elif form == "retyped":
        path.write_text(text.replace(",1234.5,", ',"1,234.5",'))
    else:
        path.write_bytes(gzip.compress((text + "Source: Census\n").encode()))
    assert open_source(path).select(["y", "x"]).streamed
    assert_frame_equal(job(path), job(frame), check_dtypes=False, rel_tol=1e-8, abs_tol=1e-11)


def test_an_interrupted_pass_can_be_repeated(frame, streaming):
    rows = bh.read(io.BytesIO(frame.write_csv().encode())).select(["k"])

    def interrupted(batch):
        if batch.columns["k"][0] > 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(rows.map(interrupted))
    assert sum(rows.map(lambda batch: batch.columns["k"].sum())) == frame["k"].sum()
    assert rows.count == rows.sample(10**6).size == frame.height


@pytest.mark.parametrize(("cell", "message"), [("45294", "holds numbers"), ("03/04/2025", "date_order")])
def test_dates_to_predict_from_must_be_dates(cell, message):
    fit = bh.lm("y ~ day", io.BytesIO(b"y,day\n1,2024-01-01\n2,2024-01-03\n4,2024-01-04\n"))
    with pytest.raises(bh.DataError, match=message):
        fit.predict(io.BytesIO(f"i,day\n1,{cell}\n".encode()))


def test_augment_keeps_a_late_gap_among_whole_numbers():
    import dask.dataframe as dd

    whole = pl.DataFrame({"y": [1.0, 4, 2, 8, 5, 7], "k": [3, 1, 4, 1, None, 9]})
    data = dd.from_pandas(whole.to_pandas().astype({"k": "Int64"}), npartitions=2)
    np.testing.assert_array_equal(bh.lm("y ~ is.na(k)", data).augment()["k"], whole["k"].to_numpy())
