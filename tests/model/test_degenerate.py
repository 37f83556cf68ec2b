"""Input at the edge gives the right answer, NaN for what is undefined, or an error that says where."""

import math

import numpy as np
import polars as pl
import pytest

import betahat as bh

X = np.array([1.0, 2, 4, 5, 7, 9, 12, 13])
Y = np.array([2.1, 3.9, 8.3, 9.6, 14.4, 17.7, 24.5, 25.8])


def changed(values, row, value):
    return np.where(np.arange(len(values)) == row, value, values)


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ x", {"x": X[:0], "y": Y[:0]}, {}, "no rows"),
        (
            "y ~ poly(x, 2) + g",
            {"x": X, "y": Y * np.nan, "g": list("abababab")},
            {},
            "'y' is missing in 8 rows",
        ),
        ("y ~ x", {"x": X, "y": Y, "w": X * 0}, {"weights": "w"}, "Every weight is 0"),
        ("y ~ x", {"x": X, "y": Y, "w": changed(X, 2, -1)}, {"weights": "w"}, "weight w is -1 in row 3"),
        ("y ~ x", {"x": X, "y": Y, "w": changed(X, 2, np.inf)}, {"weights": "w"}, "weight w is inf in row 3"),
        ("y ~ x", {"x": X, "y": Y}, {"weights": X}, "must name a column"),
        ("y ~ x", {"x": changed(X, 4, np.inf), "y": Y}, {}, "Column x is infinite in row 5"),
        ("y ~ x", {"x": X, "y": changed(Y, 0, -np.inf)}, {}, "Column y is minus infinite in row 1"),
        ("y ~ poly(x, 2)", {"x": changed(X, 4, np.inf), "y": Y}, {}, "x is infinite in row 5"),
        ("y ~ log(x)", {"x": changed(X, 3, 0), "y": Y}, {}, r"log\(x\) is .* in row 4, where x is 0"),
        (
            "y ~ x:z",
            {"x": changed(X, 3, np.inf), "z": changed(X, 3, 0), "y": Y},
            {},
            "x is infinite in row 4",
        ),
        ("y ~ x:z", {"x": X * 1e200, "z": Y * 1e200, "y": Y}, {}, "x:z is too large to compute in row 1"),
        ("y ~ g", {"g": ["a"] * 8, "y": Y}, {}, "g has only one level, 'a'"),
        ("y ~ g", {"g": list("abcdefgh"), "y": Y}, {}, "different text in every row"),
        ("y ~ g", {"g": list("ababaBab"), "y": Y}, {}, "both 'b' and, in row 6, 'B'"),
        (
            "y ~ g",
            {"g": [1, 2, 3, "n.a.", 2, 1, 5, 3], "y": Y},
            {},
            "nearly all numbers, but has 'n.a.' in row 4",
        ),
        (
            "y ~ g",
            {"g": [1, 2, 3, "n.a.", 4, 5, 6, 7], "y": Y},
            {},
            "nearly all numbers, but has 'n.a.' in row 4",
        ),
        ("y ~ g", {"g": list("12121212"), "y": Y}, {}, "numbers as text"),
        ("g ~ y", {"g": list("abababab"), "y": Y}, {}, "column 'g' holds text, such as 'a' in row 1"),
        ("y ~ log(g)", {"g": list("1212x212"), "y": Y}, {}, "such as 'x' in row 5"),
        ("y ~ g", {"g": list("abababab"), "y": Y}, {"reference": {"g": "B"}}, "Did you mean 'b'"),
        ("y ~ x", {"x": X, "y": Y}, {"reference": {"x": 1}}, r"write factor\(x\)"),
        ("y ~ x", {"x": X[1:], "y": Y}, {}, "'x' has 7 values and 'y' has 8"),
        ("y ~ x", {"x": np.ones((8, 2, 2)), "y": Y}, {}, "shape"),
        ("y ~ x", {"x": X, "y": Y}, {"vcov": "hc3"}, "'HC3'"),
        ("y ~ x", {"x": X, "y": Y}, {"lags": 2}, "HAC"),
        ("y ~ x", [1, 2], {}, "not list"),
    ],
)
def test_refusals_name_the_cause(formula, data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.lm(formula, data, **options)


def test_the_first_bad_row_of_a_large_table_is_found():
    x = np.arange(200_000.0)
    x[[150_001, 70_007, 3]] = np.inf, np.inf, np.nan
    with pytest.raises(bh.DataError, match="row 70008"):
        bh.lm("y ~ x", {"x": x, "y": np.ones(len(x))})


@pytest.mark.parametrize("term", ["g", "factor(k)"])
def test_a_million_levels_are_refused(term):
    data = pl.select(k=pl.int_range(1_000_000)).with_columns(g="id" + pl.col("k").cast(pl.String), y=1.0)
    with pytest.raises(bh.LimitError, match="more than 10,000 levels"):
        bh.lm(f"y ~ {term}", data)


def test_too_many_columns_are_refused():
    k = np.arange(5000)
    with pytest.raises(bh.LimitError, match=r"factor\(a\):factor\(b\), has 39,800 columns"):
        bh.lm("y ~ factor(a) * factor(b)", {"a": k % 200, "b": k % 201, "y": k})


def test_factor_takes_doubtful_text_as_typed():
    assert list(bh.lm("y ~ factor(g)", {"g": list("ababaBab"), "y": Y}).coef)[1:] == [
        "factor(g)b",
        "factor(g)B",
    ]
    assert list(bh.lm("y ~ tolower(g)", {"g": list("ababaBab"), "y": Y}).coef)[1:] == ["tolower(g)b"]


def test_one_row():
    fit = bh.lm("y ~ x", {"x": [3.0], "y": [5.0]})
    np.testing.assert_array_equal([*fit.coef.values(), fit.rse, fit.rss], [5, np.nan, np.nan, 0])
    assert np.isnan(np.asarray(fit.se)).all() and "no residual degrees of freedom" in fit.summary()


@pytest.mark.parametrize(("n", "p"), [(5, 8), (60, 700)])
def test_more_columns_than_rows(n, p):
    x = np.random.default_rng(0).normal(size=(p + 1, n))
    fit = bh.lm("y ~ .", {"y": x[-1], **{f"x{j}": x[j] for j in range(p)}})
    expected = np.linalg.solve(np.column_stack([np.ones(n), *x[: n - 1]]), x[-1])
    np.testing.assert_allclose(fit.coef, [*expected, *[np.nan] * (p + 1 - n)], rtol=1e-9)
    assert (fit.df_resid, fit.r2, fit.rss) == (0, 1, 0) and math.isnan(fit.f)


@pytest.mark.parametrize("repeats", [1, 6000])
def test_a_perfect_fit(repeats):
    x, z = np.tile(X, repeats), np.tile(Y, repeats)
    fit = bh.lm("y ~ x + z", {"x": x, "z": z, "y": 3 * x})
    assert list(fit.coef.values()) == [0, 3, 0]
    assert (fit.rss, fit.r2, fit.f, fit.f_p_value) == (0, 1, math.inf, 0)
    assert not fit.residuals.any() and "perfect" in fit.notes[0]


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 0 + g"])
def test_a_constant_response(formula):
    fit = bh.lm(formula, {"x": X, "g": list("aabbabab"), "y": np.full(8, 7.3)})
    assert np.isnan([fit.r2, fit.adj_r2, fit.f]).all() and fit.rss == 0
    assert list(fit.fitted) == [7.3] * 8 and "constant" in fit.notes[0]


@pytest.mark.parametrize("repeats", [1, 6000])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 0 + x + g", "y ~ x * factor(k)"])
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "w_unit"),
    [(1e200, 1, 1), (1e-200, 1, 1), (1e200, 1e200, 1), (1e-200, 1e-200, 1), (1, 1, 1e-250)],
)
def test_values_whose_squares_are_out_of_range(formula, x_unit, y_unit, w_unit, repeats):
    rng, n = np.random.default_rng(0), 40 + repeats * 6
    data = {
        "x": rng.normal(5, 1, n),
        "y": rng.normal(size=n),
        "w": rng.uniform(1, 2, n),
        "k": np.arange(n) % 8,
    }
    data["g"] = np.where(data["k"] > 2, "a", "b")
    scaled = data | {"x": data["x"] * x_unit, "y": data["y"] * y_unit, "w": data["w"] * w_unit}
    plain, fit = (bh.lm(formula, table, weights="w", vcov="HC3") for table in (data, scaled))
    units = np.array([y_unit / x_unit if name.startswith("x") else y_unit for name in fit.coef])
    np.testing.assert_allclose(fit.coef, plain.coef * units, rtol=1e-8)
    np.testing.assert_allclose(fit.se, plain.se * units, rtol=1e-9)
    assert (fit.r2, fit.f, fit.rse / y_unit / w_unit**0.5) == pytest.approx(
        (plain.r2, plain.f, plain.rse), rel=1e-9
    )
    np.testing.assert_allclose(fit.predict(scaled) / y_unit, plain.fitted, atol=1e-10)


def test_rows_of_weight_zero_are_absent_from_everything():
    rng = np.random.default_rng(0)
    data = pl.DataFrame({"x": rng.normal(size=30), "y": rng.normal(size=30), "g": list("ab") * 15, "w": 2.0})
    extra = pl.DataFrame({"x": [np.inf, 50], "y": [1.0, np.nan], "g": ["z", "a"], "w": 0.0})
    fit, plain = (bh.lm("y ~ poly(x, 2) + g", d, weights="w") for d in (pl.concat([data, extra]), data))
    assert fit.tidy().equals(plain.tidy()) and fit.glance().equals(plain.glance())
    assert len(fit.residuals) == 30 and fit.notes[:-1] == ("Left out 2 rows of weight 0.",)


def test_undefined_values_cost_their_rows_with_a_note():
    fit = bh.lm("y ~ log(x)", {"x": changed(changed(X, 0, -1), 1, np.nan), "y": Y})
    assert fit.notes == ("Dropped 2 rows: x is missing in 1 and log(x) is undefined in 1.",)


def test_a_row_fitted_exactly_has_no_hc3_error_and_spoils_no_other():
    data = {"x": X, "y": Y, "g": list("aaaaaaab")}
    fit = bh.lm("y ~ x + g", data, vcov="HC3")
    without = bh.lm("y ~ x", {"x": X[:-1], "y": Y[:-1]}, vcov="HC3")
    np.testing.assert_allclose(fit.se, [*without.se.values(), np.nan])
    assert np.isnan(fit.augment()["cooks_d"][-1]) and "leverage 1" in fit.notes[0]
