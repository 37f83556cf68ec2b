import numpy as np
import pandas as pd
import pytest

import betahat as bh

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({name: RNG.uniform(1, 5, 70_000) for name in ("y", "x", "o", "w")})
DATA["g"] = RNG.choice([*"abcdefghij"], len(DATA))
DATA.loc[::17, "x"] = np.nan
TRAINING, TEST = DATA[:100], DATA[100:]


def test_a_point_and_a_line_chosen_by_hand():
    result = bh.evaluate("y ~ x", {"x": [16.8], "y": [86]}, coef=[96.2, -0.9])
    assert (*result.fitted, *result.residuals, result.rss) == pytest.approx((81.08, 4.92, 4.92**2))


def test_it_shows_how_far_the_line_is_above_least_squares():
    data = {"x": [1, 2, 3, 4], "y": [2, 3, 5, 4]}
    result = bh.evaluate("y ~ x", data, coef={"x": 1, "(Intercept)": 1})
    assert (result.n, result.rss, result.mse, result.r2) == pytest.approx((4, 2, 0.5, 0.6))
    assert "RSS is 0.2 (11.1%) above the least-squares" in str(result)
    assert str(bh.evaluate(bh.lm("y ~ x", data), coef=[1, 1])) == str(result)
    assert "the same as" in str(bh.evaluate("y ~ x", data, coef=[1.5, 0.8]))


def test_a_test_set_against_its_predictions():
    fit = bh.lm("y ~ poly(x, 2) + g + offset(o)", TRAINING, weights="w", cluster="g")
    result, used = bh.evaluate(fit, TEST), TEST.dropna()
    errors, target = used.y - fit.predict(used), used.y - used.o
    rss = used.w @ errors**2
    tss = used.w @ (target - np.average(target, weights=used.w)) ** 2
    assert (result.n, result.rss, result.r2) == pytest.approx((len(used), rss, 1 - rss / tss), 1e-11)
    np.testing.assert_allclose(result.residuals, errors, atol=1e-12)
    np.testing.assert_array_equal(result.rows, used.index - 99)
    assert list(result.table["mse"]) == [fit.mse, result.mse]

    unweighted = bh.evaluate(fit, TEST.drop(columns="w"))
    assert unweighted.rss == pytest.approx(errors @ errors)
    assert "lacks the weights" in str(unweighted)


@pytest.mark.parametrize("terms", ["x + g", "0 + x", "0 + g", "x + I(2 * x)", "x + offset(o)"])
def test_the_training_rows_give_the_fit_s_own_numbers(terms):
    fit = bh.lm(f"y ~ {terms}", TRAINING, weights="w")
    for coef in (None, np.nan_to_num(np.asarray(fit.coef))):
        result = bh.evaluate(fit, TRAINING, coef)
        assert (result.n, result.rss, result.r2) == pytest.approx((fit.n, fit.rss, fit.r2))
        np.testing.assert_allclose(result.fitted, fit.fitted)


def test_without_a_response_there_are_fitted_values_alone():
    new = {"x": [1.0, 2.0], "o": [10.0, 20.0]}
    result = bh.evaluate("log(y) ~ x + offset(o)", new, coef=[1, 2])
    assert list(result.fitted) == [13, 25]
    assert "log(y) = 1 + 2 * x + o" in str(result)
    fit = bh.lm("y ~ x + offset(o)", TRAINING)
    np.testing.assert_allclose(bh.evaluate(fit, new).fitted, fit.predict(new))
    with pytest.raises(bh.BetahatError, match="no response"):
        _ = result.residuals


def test_rows_that_the_fit_cannot_predict_are_left_out():
    fit = bh.lm("y ~ a + b", {"y": [1, 3, 2, 5], "a": [1, 2, 3, 4], "b": [2, 4, 6, 8]})
    result = bh.evaluate(fit, {"y": [1, 1], "a": [5, 5], "b": [0, 10]})
    assert list(result.rows) == [2]
    assert "Left out 1 row" in str(result)


@pytest.mark.parametrize(
    ("coef", "words"),
    [
        (None, "coef="),
        ([1], r"2 coefficients: \(Intercept\) and x"),
        ([1, np.nan], "finite"),
        ("ab", "numbers"),
        ({"x": 1}, "no value for"),
        ({"X": 1}, "Did you mean 'x'"),
    ],
)
def test_refusals(coef, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.evaluate("y ~ x", TRAINING, coef=coef)


def test_a_series_of_coefficients_goes_by_its_names():
    point = {"x": [16.8], "y": [86]}
    for coef in (pd.Series({"x": -0.9, "(Intercept)": 96.2}), pd.Series([96.2, -0.9])):
        assert bh.evaluate("y ~ x", point, coef=coef).residuals == pytest.approx([4.92])
