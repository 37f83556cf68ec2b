"""Prediction intervals under weights. The limits are R's, from oracle/prediction.R."""

import numpy as np
import polars as pl
import pytest

import betahat as bh

DATA = pl.DataFrame({"x": [1, 2, 4, 5, 8, 9, 12, 15], "y": [3.1, 4.8, 9.9, 10.2, 19.5, 16.1, 27.7, 26.0]})
DATA = DATA.with_columns(w=1 / pl.col("x") ** 2)
NEW = {"x": [3, 14]}
OWN = [[4.86640205798, 9.12508246429], [18.29323987530, 38.74187681644]]
HALF = [[5.80995166137, 8.18153286089], [24.29302644316, 32.74209024858]]
UNWEIGHTED_FIT = [[2.94918853239, 11.8281924200], [22.10563553962, 32.6776977937]]


def limits(fit, new, **options):
    return fit.predict(new, "prediction", **options).select("lower", "upper").to_numpy()


@pytest.mark.parametrize(
    ("fitted_with", "more", "weights", "expected"),
    [
        ("1/x^2", {}, None, OWN),
        ("w", {"w": [1 / 9, 1 / 196]}, None, OWN),
        ("w", {}, "1/x^2", OWN),
        ("w", {"w": [1, 1], "v": [0.5, 0.5]}, "v", HALF),
        ("1/x^2", {}, 0.5, HALF),
        ("1/x^2", {}, "5e-1", HALF),
        (None, {}, 4, UNWEIGHTED_FIT),
    ],
)
def test_a_new_row_has_its_own_weight(fitted_with, more, weights, expected, tmp_path):
    fit = bh.lm("y ~ x", DATA, weights=fitted_with)
    fit.save(tmp_path / "model.json")
    for model in (fit, bh.load(tmp_path / "model.json")):
        np.testing.assert_allclose(limits(model, NEW | more, weights=weights), expected, rtol=1e-10)


def test_intervals_cover_where_the_spread_is_small_and_where_it_is_large():
    random = np.random.default_rng(0)
    x = random.uniform(1, 100, 8000)
    data = pl.DataFrame({"x": x, "y": 2 * x + x * random.normal(size=8000)})
    new = data[4000:]
    lower, upper = limits(bh.lm("y ~ x", data[:4000], weights="1/x^2"), new).T
    covered = (lower < new["y"].to_numpy()) & (new["y"].to_numpy() < upper)
    assert [covered[x[4000:] < 30].mean(), covered[x[4000:] > 70].mean()] == pytest.approx(
        [0.95] * 2, abs=0.02
    )


def test_weights_that_learn_are_replayed():
    learnt, plain = (bh.lm("y ~ x", DATA, weights=w) for w in ("mean(x)/x", "7/x"))
    np.testing.assert_allclose(limits(learnt, NEW), limits(plain, NEW))


def test_a_missing_weight_costs_the_interval_alone():
    with pytest.warns(bh.BetahatWarning, match="1 row whose weight is missing"):
        table = bh.lm("y ~ x", DATA, weights="w").predict({**NEW, "w": [None, 0.5]}, "prediction")
    assert np.isfinite(table["fit"][0]) and np.isnan(table["upper"][0])
    assert table["upper"][1] == pytest.approx(HALF[1][1])


@pytest.mark.parametrize(
    ("interval", "weights", "words"),
    [
        ("prediction", None, "no column 'w'.*weights"),
        ("prediction", -1, "positive"),
        ("prediction", "I(5 - x)", "row 2"),
        ("prediction", "x/mean(x)", "as a column"),
        ("prediction", [1, 2], "as a column"),
        ("confidence", 1, "only a prediction interval"),
        (None, "x", "only a prediction interval"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(interval, weights, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.lm("y ~ x", DATA, weights="w").predict(NEW, interval, weights=weights)
