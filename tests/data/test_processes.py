"""Fits travel between processes, and a forked one answers or says why it cannot."""

import io
import multiprocessing
import pickle
import subprocess
import sys
from types import MappingProxyType

import numpy as np
import polars as pl
import pytest

import betahat as bh


def table(n):
    rng = np.random.default_rng(6)
    return pl.DataFrame({"y": rng.normal(size=n), "x": rng.normal(size=n), "k": rng.integers(0, 4, n)})


def saved(frame, path, kind):
    getattr(frame, f"write_{kind}")(path)
    return path


KINDS = {
    "polars": lambda f, path: pl.concat([f[:7], f[7:]], rechunk=False),
    "pandas": lambda f, path: f.to_pandas(),
    "reader": lambda f, path: f.to_arrow().to_reader(),
    "strided": lambda f, path: MappingProxyType(dict(zip(f.columns, f.to_numpy(order="c").T, strict=True))),
    "lazy": lambda f, path: f.lazy(),
    "csv": lambda f, path: saved(f, path, "csv"),
    "parquet": lambda f, path: saved(f, path, "parquet"),
    "stream": lambda f, path: io.BytesIO(f.write_csv().encode()),
}


def assert_travels(data):
    fit = bh.lm("y ~ x", data)
    content, expected = pickle.dumps(fit), (np.array(fit.residuals), bh.cv(fit, folds="k").mse)
    del fit
    twin = pickle.loads(content)
    np.testing.assert_array_equal(twin.residuals, expected[0])
    assert bh.cv(twin, folds="k").mse == pytest.approx(expected[1], rel=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("streamed", [False, True])
def test_a_pickled_fit_can_pass_over_its_rows(kind, streamed, tmp_path, request):
    if streamed:
        request.getfixturevalue("streaming")
    assert_travels(KINDS[kind](table(3000), tmp_path / "a"))


@pytest.mark.parametrize("kind", ["polars", "pandas", "strided"])
def test_so_can_one_of_a_table_too_large_to_copy(kind):
    assert_travels(KINDS[kind](table(600_000), None))


FORKING = """
import multiprocessing, sys
import numpy as np, pandas as pd, polars as pl
x = np.arange(6000.0)
columns = {"x": x, "y": x % 7, "g": ["a", "b", "c"] * 2000}
pd.DataFrame(columns).to_csv("a.csv")
pd.DataFrame(columns).to_parquet("a.parquet")
BEFORE
JOBS = [
    lambda bh: bh.lm("y ~ x + g", pd.DataFrame(columns)).augment(),
    lambda bh: bh.lm("y ~ x + g", columns).tidy(),
    lambda bh: bh.lm("y ~ x + g", columns).augment(),
    lambda bh: bh.lm("y ~ x + g", pl.DataFrame(columns)).tidy(),
    lambda bh: bh.lm("y ~ x + g", pl.LazyFrame(columns)).tidy(),
    lambda bh: bh.lm("y ~ x + g", "a.csv").tidy(),
    lambda bh: bh.lm("y ~ x + g", bh.read("a.parquet")).tidy(),
]
def job(number):
    import betahat as bh
    try:
        JOBS[number](bh)
        return "answered"
    except bh.BetahatError as error:
        return "refused" if "spawn" in str(error) else str(error)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map_async(job, range(len(JOBS))).get(60))
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.parametrize(
    ("before", "answers"),
    [
        ("import betahat as bh; bh.lm('y ~ x', columns).tidy()", 7),
        ("import betahat as bh; bh.lm('y ~ x', 'a.parquet')", 2),
        ("pl.read_csv('a.csv')", 2),
    ],
)
def test_a_forked_worker_never_hangs(before, answers, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", FORKING.replace("BEFORE", before)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    outcomes = done.stdout.split()
    assert outcomes[:answers] == ["answered"] * answers, done.stderr
    assert len(outcomes) == 7 and set(outcomes) <= {"answered", "refused"}
