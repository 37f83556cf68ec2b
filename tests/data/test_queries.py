"""A query runs once, so that every pass sees the same rows, whatever it would give another time."""

import gc
import os
import pickle
import tempfile
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from distributed import Client

import betahat as bh
from betahat.io.opening import open_source

pytestmark = pytest.mark.usefixtures("streaming")
FORMULA = "y ~ x + g"
N = 5000


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(4)
    columns = {"row": np.arange(N), "x": rng.normal(size=N), "y": rng.standard_t(3, N)}
    return pl.DataFrame(columns | {"g": rng.choice(["p", "q", "r"], N), "k": rng.integers(0, 6, N)})


@pytest.fixture(params=["here", "cluster"])
def client(request):
    if request.param == "here":
        yield None
        return
    with Client(request.getfixturevalue("cluster"), set_as_default=False) as connected:
        yield connected


def assert_one_set_of_rows(fit, frame):
    """Every later pass agrees with a fit of the rows that `augment` shows, which are known by their `x`."""
    shown = pl.DataFrame({"x": np.asarray(fit.augment()["x"])}).join(frame, "x", maintain_order="left")
    expected = bh.lm(FORMULA, shown, vcov="HC3")
    np.testing.assert_allclose([fit.coef, fit.se], [expected.coef, expected.se], rtol=1e-9)
    np.testing.assert_allclose(fit.residuals, expected.residuals, atol=1e-10)
    assert bh.cv(fit, folds="k").mse == pytest.approx(bh.cv(expected, folds="k").mse, rel=1e-9)


QUERIES = {
    "unique": lambda q: q.unique("row"),
    "join": lambda q: q.drop("x").join(q.select("row", "x"), "row"),
    "group_by": lambda q: q.group_by("row").first(),
    "sample": lambda q: q.filter(pl.int_range(pl.len()).shuffle() < 3000),
    "small sample": lambda q: q.filter(pl.int_range(pl.len()).shuffle() < 100),
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_a_lazy_frame_runs_once(query, frame, client):
    runs, environment = [], dict(os.environ)
    counted = query(frame.lazy()).map_batches(lambda rows: runs.append(1) or rows, projection_pushdown=False)
    fit = bh.lm(FORMULA, counted, vcov="HC3", client=client)
    twin = pickle.loads(pickle.dumps(fit))
    assert_one_set_of_rows(fit, frame)
    del fit
    gc.collect()
    assert_one_set_of_rows(twin, frame)
    assert runs == [1] and os.environ == environment


def load_some(frame, log, part):
    with open(log, "a") as file:
        file.write(f"{part}\n")
    return frame.iloc[part::5].sample(frac=0.8)


def test_a_dask_frame_runs_once(frame, client, tmp_path):
    table, log = frame.to_pandas(), tmp_path / "log"
    parts = [dask.delayed(partial(load_some, table, log))(part) for part in range(5)]
    shuffled = dd.from_delayed(parts, meta=table[:0]).shuffle("k", shuffle_method="tasks")
    fit = bh.lm(FORMULA, shuffled.repartition(npartitions=7), vcov="HC3", client=client)
    assert_one_set_of_rows(fit, frame)
    assert_one_set_of_rows(pickle.loads(pickle.dumps(fit)), frame)
    assert sorted(log.read_text().split()) == list("01234")


def test_a_dask_frame_uses_the_default_client_and_outlives_it(frame, cluster):
    with Client(cluster):
        before = cluster.workers[0].state.executed_count
        fit = bh.lm(FORMULA, dd.from_pandas(frame.to_pandas(), npartitions=3), vcov="HC3")
        assert cluster.workers[0].state.executed_count > before
    assert_one_set_of_rows(fit, frame)


def test_dask_keeps_the_declared_order(frame, client):
    table = frame.to_pandas().astype({"g": pd.CategoricalDtype(["r", "none", "q", "p"])}).sort_values("g")
    fit = bh.lm(FORMULA, dd.from_pandas(table[::-1], npartitions=4, sort=False), client=client)
    assert list(fit.coef)[2:] == ["gq", "gp"]


def test_a_late_column_of_a_wide_query_is_read_again_or_refused(frame):
    wide = frame.lazy().select(*(pl.col("row").alias(f"other{j}") for j in range(20)), pl.all())
    assert_one_set_of_rows(bh.lm(FORMULA, wide, vcov="HC3"), frame)
    with pytest.raises(bh.DataError, match=r"no column 'k'.*Select only"):
        bh.cv(bh.lm(FORMULA, QUERIES["sample"](wide)), folds="k")


def test_a_column_that_is_not_used_causes_no_error(frame):
    query = frame.lazy().with_columns(bad=pl.col("g").cast(pl.Int64), nested=pl.struct("x"))
    assert bh.lm(FORMULA, query).n == N
    for column in ("bad", "nested"):
        with pytest.raises(bh.DataError, match=r"conversion|'nested'"):
            bh.lm(f"y ~ {column}", query)


@pytest.mark.skipif(not psutil.LINUX, reason="counts file descriptors")
def test_the_copy_goes_with_the_fit(frame, tmp_path, monkeypatch):
    def copies():
        links = (os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd"))
        return [link for link in links if link.startswith(str(tmp_path))]

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    fit = bh.lm(FORMULA, frame.lazy())
    assert copies() and not os.listdir(tmp_path)
    del fit
    gc.collect()
    assert not copies()


class Unopenable:
    def __reduce__(self):
        return int, ("from another version",)

    def __call__(self, batch):
        return batch.size


def test_a_task_that_a_worker_cannot_open_is_refused(frame, cluster):
    with Client(cluster, set_as_default=False) as client:
        rows = open_source(frame.lazy(), client).select(["x"])
        with pytest.raises(bh.BetahatError, match=r"from another version.*polars"):
            list(rows.map(Unopenable()))


def test_a_partition_that_is_lost_and_comes_back_different_is_refused(frame, start_cluster):
    sampled = dd.from_pandas(frame.to_pandas(), npartitions=3).map_partitions(
        lambda part: part.sample(frac=0.5)
    )
    with start_cluster() as cluster, Client(cluster) as client:
        rows = open_source(sampled, client).select(["x"])
        client.restart_workers(list(client.nthreads()))
        with pytest.raises(bh.DataError, match="came out differently"):
            list(rows.map(lambda batch: batch.size))
