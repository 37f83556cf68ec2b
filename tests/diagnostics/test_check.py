import pickle

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from violations import BREAKS, sample

import betahat as bh


@pytest.mark.parametrize(("n", "weights", "reps"), [(30, None, 500), (150, "1/x^2", 500), (5001, None, 400)])
def test_each_test_rejects_5_percent_of_true_assumptions(n, weights, reps):
    rng, p_values = np.random.default_rng(1), []
    for _ in range(reps):
        data = sample(rng, n, weights and "constant variance", 2 / 3)
        p_values.append(
            [found.p_value for found in bh.check(bh.lm("y ~ x + t", data, weights=weights), 1e-9)]
        )
    rates = np.mean(np.array(p_values) < 0.05, axis=0)
    assert ((rates > 0.02) & (rates < 0.08)).all(), rates


@pytest.mark.parametrize("broken", BREAKS)
def test_a_plainly_broken_assumption_is_nearly_always_found(broken):
    rng = np.random.default_rng(2)
    found = [
        bh.check(bh.lm("y ~ x + t", sample(rng, 150, broken)), order="t")[broken].status for _ in range(50)
    ]
    assert found.count("violated") >= 48


@pytest.mark.parametrize("broken", BREAKS)
def test_many_rows_do_not_make_a_small_departure_matter(broken):
    found = bh.check(bh.lm("y ~ x", sample(np.random.default_rng(3), 200_000, broken, 0.04)), order="t")[
        broken
    ]
    assert found.p_value < 1e-4
    assert (found.status, found.remedies) == ("slight", ())


def test_it_points_out_influence_and_collinearity():
    data = sample(np.random.default_rng(9), 40)
    data["x"][7], data["y"][2] = 30, np.nan
    result = bh.check(bh.lm("y ~ x + t + I(t + 0.01 * sin(99 * t))", data))
    assert result.influential[0].row == 8
    assert "Row 8 moves" in str(result)
    assert list(result.collinear) == ["t", "I(t + 0.01 * sin(99 * t))"]


def test_stretches_with_few_usable_rows_join_up():
    n, rng = 200_000, np.random.default_rng(4)
    data = sample(rng, n) | {"h": rng.integers(9, size=n), "k": rng.integers(8, size=n)}
    data["t"][: n - 3000][rng.uniform(size=n - 3000) > 2e-4] = np.nan
    frame = pl.DataFrame(data)
    whole, pieces = (
        bh.check(bh.lm("y ~ x + t + factor(h) + factor(k):t", table, weights="x"))
        for table in (frame.drop_nans(), dd.from_pandas(frame.to_pandas(), npartitions=20))
    )
    for name in ("statistic", "p_value", "size"):
        np.testing.assert_allclose(pieces.table[name], whole.table[name], rtol=1e-7)
    assert [r.cooks_d for r in pieces.influential] == pytest.approx([r.cooks_d for r in whole.influential])


def test_results_pickle():
    fit = bh.lm("y ~ x + t", sample(np.random.default_rng(1), 300, "independence"))
    for result in (bh.check(fit, order="t"), bh.vif(fit), bh.cor(fit)):
        assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()
