import gzip
import io
import os
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client

import betahat as bh
from betahat.data import connect, lazy
from betahat.io.blocks import CsvChunk
from betahat.io.opening import open_source

pytestmark = pytest.mark.usefixtures("streaming")
FORMULA = "y ~ x + g"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    x, g = rng.normal(size=6000), np.repeat(["Köln", 'b,\n"b"', "a late one"], 2000)
    return pl.DataFrame({"y": x + rng.normal(size=6000), "x": x, "g": g})


@pytest.fixture
def path(frame, tmp_path):
    frame.write_csv(tmp_path / "a.csv")
    return tmp_path / "a.csv"


def assert_same(fit, expected):
    assert dict(fit.coef) == pytest.approx(dict(expected.coef), rel=1e-10)
    assert list(fit.coef) == list(expected.coef)
    np.testing.assert_allclose(fit.residuals, expected.residuals, atol=1e-10)


@pytest.mark.parametrize(
    "form", ["csv", "gzip", "utf-16", "stream", "glob", "parquet", "lazy", "scan", "dask"]
)
def test_a_streamed_fit_is_the_fit_in_memory(form, frame, path):
    data = path
    if form == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes()))
    elif form == "utf-16":
        path.write_bytes(frame.write_csv().encode(form))
    elif form == "stream":
        data = bh.read(io.BytesIO(path.read_bytes()))
    elif form == "glob":
        frame.head(0).write_csv(path.with_name("part-1.csv"))
        frame.head(100).write_csv(path.with_name("part-2.csv"))
        frame.slice(100).select("g", "x", "y").write_csv(path.with_name("part-10.csv"), separator="\t")
        data = path.with_name("part-*.csv")
    elif form == "parquet":
        frame.write_parquet(path)
    elif form == "lazy":
        data = frame.lazy().filter(pl.col("x") < 99)
    elif form == "scan":
        frame.write_parquet(path, row_group_size=2500)
        data = pl.scan_parquet(path).with_columns(pl.col("x") * 1)
    elif form == "dask":
        data = dd.from_pandas(frame.to_pandas(), npartitions=4)
    assert open_source(data).select(["y", "x"]).streamed
    assert_same(bh.lm(FORMULA, data), bh.lm(FORMULA, frame))


def test_declared_levels_keep_their_order(frame, path):
    ordered = frame.cast({"g": pl.Enum(['b,\n"b"', "a late one", "Köln"])})
    ordered.write_parquet(path)
    assert_same(bh.lm(FORMULA, path), bh.lm(FORMULA, ordered))


@pytest.mark.parametrize("held", [2_000, 10**6])
def test_parquet_categories_are_those_of_the_frame_that_was_saved(held, frame, path, monkeypatch):
    monkeypatch.setattr(lazy, "HELD_CELLS", held)
    table = frame.to_pandas()
    table["g"] = pd.Categorical(table["g"], ['b,\n"b"', "unused", "a late one", "Köln"])
    table.to_parquet(path, row_group_size=1500)
    assert_same(bh.lm(FORMULA, path), bh.lm(FORMULA, table))
    frame.cast({"g": pl.Categorical}).write_parquet(path)
    assert_same(bh.lm(FORMULA, path), bh.lm(FORMULA, frame))


def test_an_ordinary_file_is_parsed_once(path, monkeypatch):
    starts, read = [], CsvChunk.read
    monkeypatch.setattr(CsvChunk, "read", lambda block, *a: starts.append(block.start) or read(block, *a))
    str(bh.lm("y ~ x", path))
    assert len(starts) == len(set(starts)) > 5


def late(path, early, last):
    path.write_text("y,x\n" + "".join(f"{i % 7},{early(i)}\n" for i in range(5000)) + last)
    return path


def test_a_late_row_retypes_its_column(path):
    fit = bh.lm("y ~ x", late(path, str, '1,"1,234.5"\n'))
    assert fit.augment()["x"][-1] == 1234.5
    assert "thousands" in " ".join(fit.notes)
    fit = bh.lm("y ~ x", late(path, lambda i: "01/02/1970", "1,01/13/1970\n"))
    assert "month-day-year" in " ".join(fit.notes)


@pytest.mark.parametrize("last", ["1,unknown\n", "1\n", "1,2,3\n", "1,inf\n"])
def test_a_late_fault_is_refused_with_its_line(path, last):
    with pytest.raises(bh.DataError, match="line 5002 of"):
        bh.lm("y ~ x", late(path, str, last))


def test_a_changed_or_deleted_file_is_refused(path):
    fit = bh.lm(FORMULA, path)
    path.write_bytes(path.read_bytes() + b"1,2,a\n")
    with pytest.raises(bh.DataError, match="changed"):
        fit.augment()
    path.unlink()
    with pytest.raises(bh.DataError, match="deleted"):
        fit.augment()


def test_the_sample_is_bounded_uniform_and_repeats(path, monkeypatch):
    monkeypatch.setattr(lazy, "BATCH_CELLS", 20_000)
    pl.DataFrame({"x": np.arange(400_000)}).write_parquet(path)
    samples = []
    for threads in "13":
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        rows = bh.read(path).select(["x"])
        assert sum(rows.map(lambda batch: batch.size)) == 400_000
        samples.append(rows.sample(10**6).columns["x"].tolist())
    assert samples[0] == samples[1]
    assert len(set(samples[0])) == 100_000
    assert np.histogram(samples[0], 4, (0, 400_000))[0] == pytest.approx(25_000, abs=400)


def test_cluster(frame, path, tmp_path, start_cluster):
    def total_or_die(marker, batch):
        if "a late one" in batch.columns["g"].labels and not os.path.exists(marker):
            os.makedirs(marker, exist_ok=True)
            os._exit(1)
        return os.getpid(), batch.columns["x"].sum()

    local, partitions = bh.lm(FORMULA, path), dd.from_pandas(frame.to_pandas(), npartitions=4)
    with start_cluster(n_workers=2) as cluster, connect(cluster.scheduler_address) as client:
        assert isinstance(client, Client)
        fit = bh.lm(FORMULA, path, client=client)
        assert dict(fit.coef) == dict(local.coef)
        assert_same(bh.lm(FORMULA, partitions, client=client), local)

        rows = open_source(path, client).select(["x", "g"])
        processes, totals = zip(*rows.map(partial(total_or_die, str(tmp_path / "died"))), strict=True)
        assert (tmp_path / "died").exists()
        assert os.getpid() not in processes
        assert list(totals) == list(bh.read(path).select(["x"]).map(lambda batch: batch.columns["x"].sum()))
        with pytest.raises(bh.DataError, match="line 5002 of"):
            bh.lm("y ~ x", late(tmp_path / "b.csv", str, "1,unknown\n"), client=client)
    assert_same(fit, local)
