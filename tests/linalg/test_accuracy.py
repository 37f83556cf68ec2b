"""Fits against exact arithmetic. Small inputs are promised more digits than large ones."""

from fractions import Fraction

import numpy as np
import pytest
from oracle.exact import digits, exact_fit

import betahat as bh
from betahat.data import memory
from betahat.design import model_frame
from betahat.linalg import Block, rows_repeat, submodel


def problem(seed, n, condition, offset, unexplained, p=4):
    """Predictors with this condition number, and a response with 1 - R² of `unexplained`."""
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(p, p))).Q
    x = rng.normal(size=(n, p)) * np.geomspace(1, 1 / condition, p) @ turn
    signal = x @ (rng.normal(size=p) * (np.arange(p) != 1))
    y = signal + rng.normal(size=n) * signal.std() * np.sqrt(unexplained / (1 - unexplained))
    # An offset leaves fewer digits for the rest, and a column with none left is aliased.
    x = x + min(offset, 1e12 / condition) * rng.uniform(0.5, 1, p)
    return {"y": y + offset, **{f"x{j}": x[:, j] * 10.0 ** rng.integers(-3, 4) for j in range(p)}}


def exactly(data, intercept=True, weights=None):
    columns = [column for name, column in data.items() if name.startswith("x")]
    return exact_fit([np.ones(len(data["y"]))] * intercept + columns, data["y"], weights)


@pytest.mark.parametrize("unexplained", [0.9, 1e-3, 1e-8, 1e-14])
@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("condition", [1, 1e2, 1e4, 1e6, 1e9, 1e12])
@pytest.mark.parametrize(("n", "needed"), [(40, 12), (6000, 10)])
def test_digits_over_conditions_offsets_and_fits(n, needed, condition, offset, unexplained):
    data = problem(int(np.log10(condition) - np.log10(unexplained) * 20), n, condition, offset, unexplained)
    assert digits(bh.lm("y ~ .", data), exactly(data)) >= needed


@pytest.mark.parametrize("seed", range(24))
def test_weights_and_no_intercept(seed):
    rng = np.random.default_rng(seed)
    n, intercept = (60, 7000)[seed % 2], seed % 3 > 0
    data = problem(seed, n, 10 ** rng.uniform(0, 10), 10 ** rng.uniform(0, 4), 10 ** rng.uniform(-13, -0.1))
    w = 10 ** rng.uniform(-3, 3, n)
    fit = bh.lm(f"y ~ . - w + {int(intercept)}", {**data, "w": w}, weights="w")
    assert digits(fit, exactly(data, intercept, w)) >= 10


@pytest.mark.parametrize(
    ("seed", "condition", "unexplained"), [(119, 300, 0.9), (87, 100, 0.1), (1, 200, 0.5)]
)
def test_rows_that_repeat_add_up_their_rounding(seed, condition, unexplained):
    data, copies = problem(seed, 8, condition, 0, unexplained), 25_000
    coef, se, rss = exactly(data)
    fit = bh.lm("y ~ .", {name: np.tile(column, copies) for name, column in data.items()})
    assert digits(fit, (coef, se * np.sqrt(3 / fit.df_resid), rss * copies)) >= 10


@pytest.mark.parametrize(("distinct", "copies"), [(8, 1000), (300, 66), (5000, 40), (20_000, 1)])
def test_a_sample_shows_whether_rows_repeat(distinct, copies):
    rng = np.random.default_rng(0)
    rows = np.tile(rng.normal(size=(3, distinct)), copies)
    sample = Block(3, rows[:, rng.choice(distinct * copies, 2000, replace=False)], np.arange(3))
    assert rows_repeat(sample, distinct * copies) == (copies > 1)


@pytest.mark.parametrize(("condition", "unexplained"), [(1, 0.5), (3e4, 0.1), (1, 1e-9), (1e11, 1e-12)])
def test_row_order_batch_size_and_threads_change_nothing(condition, unexplained, monkeypatch):
    data = problem(5, 40_000, condition, 100, unexplained, p=3)
    exact = exactly(data)
    monkeypatch.setattr(memory, "_MOST_ROWS", 4096)
    fits = []
    for threads in ("1", "3"):
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        fits.append(bh.lm("y ~ .", data))
    assert (dict(fits[0].coef), dict(fits[0].se)) == (dict(fits[1].coef), dict(fits[1].se))
    monkeypatch.setattr(memory, "_MOST_ROWS", 17 * 1024)
    monkeypatch.setattr(model_frame, "_BLOCK_CELLS", 1)
    order = np.argsort(data["y"])
    fits.append(bh.lm("y ~ .", {name: column[order] for name, column in data.items()}))
    assert min(digits(fit, exact) for fit in fits) >= 10


@pytest.mark.parametrize("n", [50, 5000])
@pytest.mark.parametrize(("degree", "start", "width"), [(10, -9, 6), (3, 1990, 35), (5, 100, 50)])
def test_powers_are_formed_exactly(n, degree, start, width):
    rng = np.random.default_rng(degree)
    x = start + width * rng.random(n)
    y = np.sin(x) + rng.normal(size=n) / 100
    exact = exact_fit([[Fraction(v) ** k for v in x] for k in range(degree + 1)], y)
    powers = " + ".join(f"I(x^{k})" for k in range(1, degree + 1))
    for formula in (f"y ~ {powers}", f"y ~ poly(x, {degree}, raw = TRUE)"):
        assert digits(bh.lm(formula, {"x": x, "y": y}), exact) >= 10


@pytest.mark.parametrize("noise", [1, 1e-4, 1e-7])
@pytest.mark.parametrize("n", [200, 3000])
def test_wide_factors_times_timestamps(n, noise):
    rng = np.random.default_rng(3)
    g, stamp, w = rng.integers(0, 8, n), 1.79e9 + rng.uniform(0, 1000, n), rng.uniform(1, 2, n)
    y = g + (stamp - 1.79e9) * g / 1000 + noise * rng.normal(size=n)
    dummies = [1.0 * (g == level) for level in range(1, 8)]
    exact = exact_fit([np.ones(n), *dummies, stamp, *(d * stamp for d in dummies)], y, w)
    assert (
        digits(bh.lm("y ~ factor(g) * stamp", {"y": y, "g": g, "stamp": stamp, "w": w}, weights="w"), exact)
        >= 10
    )


@pytest.mark.parametrize(("condition", "unexplained"), [(10, 0.5), (1e5, 1e-4), (1e11, 1e-13)])
@pytest.mark.parametrize("n", [80, 7000])
def test_submodels_inherit_the_precision(n, condition, unexplained):
    data = problem(9, n, condition, 10, unexplained)
    solution = bh.lm("y ~ .", data)._model.solution
    for chosen in ([4, 2, 1, 3], [1, 3, 4], [2]):
        coef, se, rss = exact_fit([np.ones(n), *(data[f"x{j - 1}"] for j in chosen)], data["y"])
        found = submodel(solution, [0, *chosen])
        assert found.residual_norm**2 == pytest.approx(rss, rel=1e-10, abs=0)
        assert (np.abs(found.estimates()[0] - coef) <= 1e-9 * np.maximum(np.abs(coef), se)).all()


def test_r_squared_without_an_intercept_survives_a_large_mean():
    rng = np.random.default_rng(1)
    data = {"g": rng.integers(0, 3, 9000), "y": 1e9 + rng.normal(size=9000)}
    spanning, plain = bh.lm("y ~ 0 + factor(g)", data), bh.lm("y ~ factor(g)", data)
    assert (spanning.r2, spanning.f) == pytest.approx((plain.r2, plain.f), rel=1e-10)


@pytest.mark.parametrize("seed", range(16))
def test_repeated_rows_whose_rounding_does_not_average_out(seed):
    rng, repeats = np.random.default_rng(seed), 8000
    data = problem(
        seed, 30, 10 ** rng.uniform(0, 6), 10 ** rng.uniform(0, 3), 10 ** rng.uniform(-14, -3), p=3
    )
    coef, se, rss = exactly(data)
    exact = coef, se * np.sqrt((30 - 4) / (30 * repeats - 4)), rss * repeats
    assert (
        digits(bh.lm("y ~ .", {name: np.tile(column, repeats) for name, column in data.items()}), exact) >= 10
    )


@pytest.mark.parametrize(
    "formula", ["y ~ factor(g) * year", "y ~ factor(g) / year", "y ~ 0 + factor(g) / year"]
)
def test_slopes_on_years_within_many_groups_stay_coded(formula):
    rng = np.random.default_rng(0)
    data = {
        "g": rng.integers(0, 60, 20_000),
        "year": rng.uniform(2000, 2020, 20_000),
        "y": rng.normal(size=20_000),
    }
    fit, centred = bh.lm(formula, data), bh.lm(formula, data | {"year": data["year"] - 2010})
    slopes = ["year" in name for name in fit.coef]
    np.testing.assert_allclose(np.asarray(fit.se)[slopes], np.asarray(centred.se)[slopes], rtol=1e-10)
    np.testing.assert_allclose(fit.augment()["cooks_d"], centred.augment()["cooks_d"], rtol=1e-6)
    np.testing.assert_allclose(fit.predict(data), centred.fitted, atol=1e-11)
    assert fit._model.solution.width <= 4


def test_extended_precision_does_not_move_a_threshold():
    data = {"a": [0.1, 0.2, 0.3, 0.1, 0.2, 0.3, 0.4, 0.1], "b": [0.2, 0.2, 0.2, 0.3, 0.1, 0.1, 0.1, 0.1]}
    data |= {"c": [0.3, 0.2, 0.1, 0.1, 0.1, 0.3, 0.1, 0.1], "y": [3, 1, 4, 1, 5, 9, 2, 6]}
    data |= {"x": [2001, 2005, 2002, 2008, 2003, 2004, 2007, 2006]}
    data |= {"over": np.add(data["a"], data["b"]) + data["c"] > 0.6}
    fit = bh.lm("y ~ I(a + b + c > 0.6) + x + I(x^2)", data)
    assert fit._model.solution.exact
    np.testing.assert_array_equal(fit.coef, bh.lm("y ~ over + x + I(x^2)", data).coef)
