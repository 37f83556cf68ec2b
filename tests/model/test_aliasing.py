import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.design import Scan

SIZES = pytest.mark.parametrize("n", [30, 50_000])


def aliased(fit):
    return [name for name, value in fit.coef.items() if np.isnan(value)]


def table(n, **makers):
    rng = np.random.default_rng(n)
    data = {
        "y": rng.normal(size=n),
        "a": rng.normal(3, 1, n),
        "b": rng.uniform(1, 9, n),
        "z": rng.normal(size=n),
    }
    return data | {name: make(data) for name, make in makers.items()}


@SIZES
@pytest.mark.parametrize(
    ("formula", "makers", "expected", "note"),
    [
        ("a + b + c + z", {"c": lambda d: d["a"] / 3 - 0.1 * d["b"]}, "c", "combination of a and b."),
        ("a + c + z", {"c": lambda d: 32 + 1.8 * d["a"]}, "c", "combination of the intercept and a."),
        ("a + c + z", {"c": lambda d: np.array([float(f"{v / 7:.15g}") for v in d["a"]])}, "c", "of a."),
        ("a + c + z", {"c": lambda d: (d["a"] * 2.54).astype(np.float32)}, "c", "of a."),
        ("c + z", {"c": lambda d: d["a"] * 0 + 7.3}, "c", "constant"),
        ("c + z", {"c": lambda d: (d["a"] + 0.1) - d["a"] + 5}, "c", "constant"),
        ("c + z", {"c": lambda d: d["a"] * 0}, "c", "0 in every row"),
        ("log(b) + z + log(c)", {"c": lambda d: d["b"] ** 3}, "log(c)", "of log(b)."),
        ("poly(c, 2) + I(c^2) + z", {"c": lambda d: 2000 + d["b"]}, "I(c^2)", "poly(c, 2)1 and poly(c, 2)2."),
        ("scale(c) + c + z", {"c": lambda d: 1e6 + d["b"]}, "c", "the intercept and scale(c)."),
        (
            "s + e + b + z",
            {"s": lambda d: 1.79e9 + d["a"], "e": lambda d: 1.79e9 + d["a"] + d["b"]},
            "b",
            "s and e.",
        ),
        (
            "I(e - s) + b + z",
            {"s": lambda d: 1e12 + d["a"], "e": lambda d: 1e12 + d["a"] + d["b"]},
            "b",
            "I(e - s).",
        ),
    ],
)
def test_what_only_rounding_separates_is_aliased(n, formula, makers, expected, note):
    data = table(n, **makers)
    fit = bh.lm(f"y ~ {formula}", data)
    assert aliased(fit) == [expected]
    assert fit.notes[0].startswith(f"{expected} is aliased") and note in fit.notes[0]
    without = bh.lm(f"y ~ {formula} - {expected}", data)
    np.testing.assert_allclose([fit.coef[name] for name in without.coef], without.coef, rtol=1e-9)
    np.testing.assert_allclose(fit.predict(data), without.fitted, atol=1e-6)


@SIZES
@pytest.mark.parametrize(
    ("formula", "makers"),
    [
        ("c", {"c": lambda d: 1.79e9 + d["b"] / 100}),
        ("c", {"c": lambda d: 1_790_000_000_000_000 + d["b"].astype(int)}),
        ("c + I(c^2) + I(c^3)", {"c": lambda d: 2000 + 2 * d["b"]}),
        ("c + I(c^2) + I(c^3)", {"c": lambda d: (2000 + 2 * d["b"]).astype(np.float32)}),
        ("poly(c, 5, raw = TRUE)", {"c": lambda d: 2000 + (3 * d["b"]).round()}),
        ("a + c", {"c": lambda d: d["a"] + 1e-11 * d["z"]}),
    ],
)
def test_real_differences_are_fitted_however_small(n, formula, makers):
    assert aliased(bh.lm(f"y ~ {formula}", table(n, **makers))) == []


def test_a_nearly_collinear_column_is_noted():
    fit = bh.lm("y ~ a + b + c", table(100, c=lambda d: d["a"] + 1e-8 * d["z"]))
    assert fit.notes[0].startswith("c is nearly a combination of a.")


@pytest.mark.parametrize("n", [400, 50_000])
def test_nested_wide_factors(n):
    data = table(n, town=lambda d: np.arange(n) % 40, region=lambda d: np.arange(n) % 10)
    fit = bh.lm("y ~ factor(town) + a + factor(region) + b", data)
    assert aliased(fit) == [f"factor(region){k}" for k in range(1, 10)]
    assert fit.coef["b"] == pytest.approx(bh.lm("y ~ factor(town) + a + b", data).coef["b"], rel=1e-10)


def test_a_column_that_is_constant_within_groups_is_aliased_after_them():
    data = table(50_000, g=lambda d: np.arange(50_000) % 30)
    data |= {"c": np.sqrt(data["g"]), "y": data["y"] / 1e5 + np.sqrt(data["g"]) + data["a"]}
    fit, without = bh.lm("y ~ factor(g) + c + a", data), bh.lm("y ~ factor(g) + a", data)
    assert aliased(fit) == ["c"]
    np.testing.assert_allclose([fit.coef[name] for name in without.coef], without.coef, rtol=1e-9, atol=1e-14)


@pytest.fixture
def passes(monkeypatch):
    made, fold = [], Scan.reduce
    monkeypatch.setattr(Scan, "reduce", lambda *arguments: made.append(1) or fold(*arguments))
    return made


def test_an_aliased_or_collinear_column_of_a_large_table_costs_no_second_pass(passes):
    data = table(100_000, c=lambda d: d["a"] + d["b"], near=lambda d: d["a"] + 1e-4 * d["z"])
    assert aliased(bh.lm("y ~ a + b + c + near", data)) == ["c"]
    assert len(passes) == 1


def test_ordinary_data_with_a_wide_factor_costs_no_second_pass(passes):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=300_000), rng.integers(200, size=300_000)
    bh.lm("y ~ x + factor(g)", {"y": 5 * x + rng.normal(size=len(x)), "x": x, "g": g})
    assert len(passes) == 1


@pytest.mark.parametrize("levels", [2, 9])
def test_an_empty_cell_is_not_predicted(levels):
    cells = [(f"g{g}", h) for g in range(levels) for h in "uv" if (g, h) != (1, "v")] * 3
    data = pl.DataFrame(cells, ["g", "h"], orient="row").with_columns(y=np.sin(np.arange(len(cells))))
    fit = bh.lm("y ~ g * h", data)
    with pytest.warns(bh.BetahatWarning, match="cannot estimate 1 row"):
        predicted = fit.predict({"g": ["g1", "g1"], "h": ["v", "u"]}, "confidence")
    assert np.isnan(predicted.row(0)[:3]).all()
    assert predicted["fit"][1] == pytest.approx(data.filter(g="g1")["y"].mean())


def test_a_row_of_zeros_is_predicted_whatever_is_aliased():
    """R calls such a row inestimable, though every choice of coefficients predicts 0 for it."""
    fit = bh.lm("y ~ 0 + a + c", table(50, c=lambda d: 12 * d["a"]))
    assert fit.predict({"a": [0.0], "c": [0.0]}).tolist() == [0.0]


def test_splines_that_are_aliased_within_the_range_part_just_outside_it():
    """One goes on as a line and the other as a cubic. R overlooks so small a gap, and predicts."""
    u = np.linspace(0.5, 5, 80)
    fit = bh.lm("y ~ ns(u, 3) + bs(u, df = 5)", {"u": u, "y": np.sin(u * u)})
    with pytest.warns(bh.BetahatWarning, match="cannot estimate 1 row"):
        assert np.isnan(fit.predict({"u": [0.475, 0.51, 3]})).tolist() == [True, False, False]


def test_a_row_that_breaks_a_dependency_is_not_predicted():
    fit = bh.lm("y ~ a + c", table(50, c=lambda d: 12 * d["a"]))
    with pytest.warns(bh.BetahatWarning):
        assert np.isnan(fit.predict({"a": [1e6, 2.0], "c": [12e6, 24.01]})).tolist() == [False, True]


@pytest.mark.parametrize(
    "terms", ["as.integer(yr)", "t + floor(t)", "trunc(yr) + I(yr^2)", "yr + ifelse(k == 1, yr + 1, yr)"]
)
def test_a_step_is_not_mistaken_for_rounding(terms):
    t = 2000 + np.arange(120) / 12
    assert aliased(bh.lm(f"y ~ {terms}", table(120) | {"t": t, "yr": t // 1, "k": np.arange(120) % 2})) == []


@pytest.mark.parametrize("seed", range(6))
def test_sparse_single_precision_columns(seed):
    rng, a = np.random.default_rng(seed), np.zeros(5000, np.float32)
    a[rng.integers(0, 5000, 10)] = rng.normal(size=10)
    assert aliased(bh.lm("y ~ a + b", table(5000) | {"a": a, "b": a * np.float32(2.54)})) == ["b"]


@pytest.mark.parametrize("weight", [1e-6, 1e8])
def test_estimability_does_not_depend_on_the_scale_of_the_weights(weight):
    data = table(2000, s=lambda d: d["a"].astype(np.float32), c=lambda d: (d["a"] * 2.54).astype(np.float32))
    fit = bh.lm("y ~ 0 + s + c", data | {"w": weight}, weights="w")
    assert not np.isnan(fit.predict(data)).any()
    with pytest.warns(bh.BetahatWarning):
        assert np.isnan(fit.predict({"s": 1, "c": 3}))


def test_an_equation_that_the_data_cannot_determine_is_not_printed():
    lines = bh.lm("y ~ g * x", {"y": [1, 3, 2, 5, 9], "x": [1, 2, 3, 4, 2], "g": list("aaaab")}).equation()
    assert lines.splitlines()[-2].endswith("+ 1.1 * x")
    assert lines.splitlines()[-1] == "g = b:  the data cannot determine its equation"
