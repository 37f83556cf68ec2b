import numpy as np
import polars as pl
import pytest
from scipy import signal, stats
from violations import sample

import betahat as bh
from betahat.diagnostics.independence import coverage


def autocorrelated(rho):
    return lambda random, n: signal.lfilter([1], [1, -rho], random.normal(size=n + 100))[100:]


def series(rho, n):
    return pl.DataFrame({"t": np.arange(n), "y": autocorrelated(rho)(np.random.default_rng(1), n)})


def held(fit, rho):
    run = bh.simulate(fit, coef=[0, 0], errors=autocorrelated(rho), reps=500, seed=1)
    return np.mean(np.abs(run.estimates[:, 1]) < stats.t.ppf(0.975, fit.df_resid) * run.std_errors[:, 1])


@pytest.mark.parametrize("options", [{}, {"vcov": "HC3"}, {"cluster": "g"}])
@pytest.mark.parametrize("by", ["y", "g"])
def test_the_tables_order_alone_proves_nothing(by, options):
    data = pl.DataFrame(sample(np.random.default_rng(1), 300)).with_columns(
        pl.col("y") + 9 * (pl.col("g") == "a")
    )
    result = bh.check(bh.lm("y ~ x", data.sort(by), **options))
    found = result["independence"]
    assert found.p_value < 1e-6 and (found.status, found.remedies) == ("unclear", ())
    assert all(words in found.verdict for words in ("Sorting by the response", "order=", "bias-adjusted"))
    assert "Newey" not in str(result) and "HAC" not in str(result)


@pytest.mark.parametrize(
    ("rho", "n", "lags"), [(0.95, 100, 4), (0.7, 100, 0), (0.5, 400, 10), (-0.5, 100, 4)]
)
def test_the_coverage_that_is_quoted_is_what_simulation_finds(rho, n, lags):
    fit = bh.lm("y ~ t", series(rho, n), **({"vcov": "HAC", "lags": lags} if lags else {}))
    assert coverage(rho, n, lags) == pytest.approx(held(fit, rho), abs=0.06)


@pytest.mark.parametrize("descending", [False, True])
def test_newey_west_is_offered_with_lags_that_work(descending):
    data = series(0.85, 2000).sort("t", descending=descending)
    (remedy,) = bh.check(bh.lm("y ~ t", data), order="t")["independence"].remedies
    assert held(bh.lm("y ~ t", data, vcov="HAC"), 0.85) < 0.85
    assert held(cured := bh.lm("y ~ t", data, **remedy.options), 0.85) > 0.89
    assert not bh.check(cured)["independence"].remedies
    assert bh.check(bh.lm("y ~ t", data, vcov="HAC"))["independence"].remedies[0].options == remedy.options


@pytest.mark.parametrize(("options", "order"), [({}, "t"), ({"vcov": "HAC"}, None)])
def test_newey_west_is_not_said_to_allow_for_a_strong_correlation(options, order):
    found = bh.check(bh.lm("y ~ t", series(0.95, 100), **options), order=order)["independence"]
    assert (found.status, found.remedies) == ("violated", ())
    assert "No choice of lags" in found.verdict and "allow" not in found.verdict


@pytest.mark.parametrize("options", [{}, {"vcov": "HAC"}])
def test_an_unsorted_table_gets_no_call_that_would_use_the_wrong_order(options):
    data = series(0.5, 500).sample(fraction=1, shuffle=True, seed=1)
    result = bh.check(bh.lm("y ~ t", data, **options), order="t")
    assert not result["independence"].remedies and "sort it by t first" in result["independence"].verdict
    assert any("is not that of t" in note for note in result.notes) == bool(options)


def test_a_panel_is_not_cleared_by_an_order_that_is_mostly_ties():
    random = np.random.default_rng(2)
    data = {
        "year": np.tile(np.arange(5), 40),
        "y": random.normal(size=40).repeat(5) + random.normal(size=200),
    }
    found = bh.check(bh.lm("y ~ year", data), order="year")["independence"]
    assert found.status == "unclear" and "195 of the 200 rows tie" in found.verdict
