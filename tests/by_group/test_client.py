"""`lm_by` on a Dask cluster."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import betahat as bh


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
