"""`lm_by` on a Dask cluster."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import betahat as bh


@pytest.fixture(scope="module")
def client():
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, protocol="tcp", **local) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.mark.parametrize("options", [{}, {"vcov": "HC3"}, {"vcov": "HAC"}, {"cluster": "school"}])
def test_workers_give_the_answers_of_memory(options, client):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(600, 2)), columns=["x", "y"])
    frame = frame.assign(g=random.choice(list("abcd"), 600), school=random.integers(9, size=600))
    frame["y"] += 1e5 * frame["x"] * (frame["g"] == "b")  # this group takes a second pass
    worker = client.cluster.workers[0].state
    before = worker.executed_count
    fits = bh.lm_by("y ~ x", dd.from_pandas(frame, npartitions=3), "g", client=client, **options)
    assert worker.executed_count > before
    expected = bh.lm_by("y ~ x", frame, "g", **options)
    for name in ("estimate", "std_error"):
        np.testing.assert_allclose(fits.tidy()[name], expected.tidy()[name], rtol=1e-10)
    np.testing.assert_allclose(fits["b"].se, expected["b"].se, rtol=1e-10)
