"""Refitting a simulation's sample gives the estimates that it recorded."""

import pickle

import numpy as np
import polars as pl
import pytest

import betahat as bh

_RANDOM = np.random.default_rng(8)
_DATA = pl.DataFrame(
    {
        "id": np.arange(40),
        "x": [None, *_RANDOM.uniform(1, 9, 39)],
        "y": [*_RANDOM.uniform(20, 22, 39), None],
        "g": pl.Series(_RANDOM.choice(["z", "a", "m"], 40), dtype=pl.Enum(["z", "m", "a"])),
        "w": [2.0, 0.0, *_RANDOM.uniform(1, 3, 38)],
    }
)


def _check(run, formula, samples=(0, 7, -1), **options):
    for i in samples:
        refit = bh.lm(formula, run.sample(i), **options)
        assert tuple(refit.coef) == run.terms
        assert np.array(refit.coef) == pytest.approx(run.estimates[i], rel=1e-8, abs=1e-11)
        assert np.array(refit.se) == pytest.approx(run.std_errors[i], rel=1e-8)
        assert refit.f == pytest.approx(run.f[i], rel=1e-8)


@pytest.mark.parametrize("errors", ["normal", "heavy", "skewed", "unequal", "autocorrelated"])
def test_made_up_predictors(errors):
    run = bh.simulate(
        "y ~ x + g", coef=[1, 2, 3], predictors={"g": ["a", "b"]}, errors=errors, reps=3000, seed=2
    )
    _check(run, "y ~ x + g", samples=(0, 1309, 1310, 2999))
    assert np.array(run.fit.coef) == pytest.approx(run.estimates[0])
    assert run.fit.rse == pytest.approx(run.rse[0])


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ . - id",
        "y ~ poly(x, 2) + g + offset(id)",
        "log(y + 1) ~ x",
        "log(y, 3) ~ x",
        "sqrt(y) ~ x",
        "I(100 / y) ~ x",
        "I(2 * y / x - 1) ~ x",
        "I(-y^2) ~ 0 + g",
    ],
)
@pytest.mark.parametrize("options", [{}, {"weights": "w", "vcov": "HC3"}, {"cluster": "id"}])
def test_the_datas_own_rows(formula, options):
    _check(bh.simulate(bh.lm(formula, _DATA, **options), reps=10, seed=1), formula, **options)


def test_only_the_rows_used_with_their_index():
    pytest.importorskip("pandas")
    data = _DATA.to_pandas().set_index("id").rename(index=lambda k: f"r{k}")
    sample = bh.simulate("y ~ x + g", data, reps=2, seed=1).sample(1)
    assert list(sample.columns) == ["x", "y", "g"]
    assert list(sample.index) == list(data.index[1:-1])


def test_a_function_with_its_own_generator():
    own = np.random.default_rng(0)
    run = bh.simulate("log(y) ~ x", coef=[1, 0.1], errors=lambda rng, n: own.laplace(size=n), seed=1)
    _check(pickle.loads(pickle.dumps(run)), "log(y) ~ x")
    assert np.array(run.fit.coef) == pytest.approx(run.estimates[0])


def test_a_long_run_calls_the_function_again():
    size = {"coef": [1, 2], "n": 5000, "reps": 1000, "seed": 1}
    _check(bh.simulate("y ~ x", errors=lambda rng, n: rng.random(n), **size), "y ~ x")
    own = np.random.default_rng(0)
    with pytest.raises(bh.BetahatError, match="uses only the rng"):
        bh.simulate("y ~ x", errors=lambda rng, n: own.random(n), **size).sample(999)


def test_a_response_that_no_column_gives():
    run = bh.simulate("sqrt(y) ~ x", coef=[0, 0], seed=1)
    with pytest.warns(bh.BetahatWarning, match=r"Refit it as `sqrt\(y\)` ~ x"):
        _check(run, "`sqrt(y)` ~ x")
    assert np.array(run.fit.coef) == pytest.approx(run.estimates[0])
    assert "rows: sqrt(y) ~ x" in str(run)


@pytest.mark.parametrize("i", [10, -11, 1.0, True, "1"])
def test_no_such_sample(i):
    with pytest.raises(bh.BetahatError, match="from 0 to 9"):
        bh.simulate("y ~ x", coef=[1, 2], reps=10).sample(i)
