import pickle

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from effect_cases import ORACLE, assert_same, column, fitted, reloaded, table

import betahat as bh
from betahat.design.derivatives import DERIVATIVES
from betahat.tables import FORMATS

DATA = table()


@pytest.mark.parametrize("case", ORACLE["slopes"], ids=lambda case: case["formula"])
def test_slopes_equal_those_of_marginaleffects(case):
    slopes = bh.slopes(fitted(case), case["predictor"], case["by"], case["at"])
    for name, values in case["slopes"].items():
        np.testing.assert_allclose(column(slopes, name), values, rtol=1e-6)  # R takes finite differences


def differenced(fit, data, step=1e-4):
    """The mean slope of the predictions in x, from a five-point rule."""
    at = [fit.predict(data.with_columns(pl.col("x") + k * step)) for k in (-2, -1, 1, 2)]
    return np.mean(at[0] - 8 * at[1] + 8 * at[2] - at[3]) / (12 * step)


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize(
    "terms",
    [
        *(f"{name}(x / 11 + {1 if name == 'acosh' else 0})" for name in DERIVATIVES),
        "log(x, 3) + log(z, x + 1) + np.log(x + z)",
        "I(x^z) + I(z^x) + I(x^-2) + power(x, 0.3) + I(-x * z / (x + z) - 1)",
        "atan2(x, z) + atan2(z, x * x)",
        "pmin(x, 3 * z) + pmax(x - 5, 0) + I(pmax(x - 7, 0)^2) + sqrt(pmax(x - 0.5, 0))",
        "ifelse(x > 4, log(x - 3.5), x) + ifelse(g == 'a', x, 0) + I((x > 6) * x)",
        "x + floor(x) + round(x / 2) + I(x %% 3) + I(x %/% 4) + cut(x, c(0, 3, 10)) * z",
        "scale(x) * g + I(scale(x)^2) + I((x - mean(x))^3 / sd(x)) + center(log(x))",
        "poly(x, 5) * poly(z, 2)",
        "poly(x, z, degree = 3) + poly(w, log(x), degree = 2, raw = TRUE):h",
        "cbind(x, z, x^2)",
        "cbind(z, ns(x, 3), poly(w, 2)) * h",
        "interaction(g, dose) * log(x)",
        "poly(log(x), 3, raw = TRUE) * h",
        "bs(x, 6) + ns(x * z, 4):g + bs(sqrt(x), degree = 2, knots = 2)",
        "0 + x:factor(site) + x:log(x):z + as.numeric(x)",
        "z + offset(log(x)) + offset(x * z) + I(pi * x)",
    ],
)
def test_slopes_equal_differences_of_predictions(terms):
    fit = bh.lm(f"y ~ {terms}", DATA)
    assert column(bh.slopes(fit, "x"))[0] == pytest.approx(differenced(fit, DATA), rel=2e-9)


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize(
    "term",
    [
        "ns(x, knots = c(3, 6))",
        "bs(x, knots = c(3, 6))",
        "bs(x, degree = 1, knots = 3)",
        "abs(x - 3)",
        "pmax(x, 3)",
    ],
)
def test_knots_boundaries_and_corners(term):
    fit, places = bh.lm(f"y ~ {term}", DATA), [-2, DATA["x"].min(), 3, 6, DATA["x"].max(), 12]
    wanted = [differenced(fit, pl.DataFrame({"x": [float(x)]}), 3e-5) for x in places]
    np.testing.assert_allclose(column(bh.slopes(fit, "x", at={"x": places})), wanted, rtol=1e-8, atol=1e-9)


def test_logarithms_near_zero():
    data = DATA.with_columns(x=10.0 ** (-3 * pl.col("x")))
    fit = bh.lm("y ~ log(x)", data)
    assert column(bh.slopes(fit))[0] == pytest.approx(fit.coef["log(x)"] * (1 / data["x"]).mean(), rel=1e-13)


def test_an_infinite_slope_is_nan():
    fit = bh.lm("y ~ sqrt(x) + z", DATA.with_columns(x=pl.col("x") * (pl.col("g") != "a")))
    slopes = bh.slopes(fit, by="g")
    assert np.isnan(column(slopes)).tolist() == [True] + [False] * 5
    assert "infinite" in slopes.notes[-1]
    assert np.isnan(column(bh.slopes(bh.lm("y ~ log(x)", DATA), at={"x": -1}))).all()


@pytest.mark.parametrize(
    ("terms", "shift"),
    [
        ("x + I(x^2) + I(x^3)", 1e6),
        ("g * (x + I(x^2))", 1e6),
        ("x * factor(site)", 1e10),
        ("x * z", 1e11),
        ("poly(x, 5, raw = TRUE)", 2000),
    ],
)
def test_huge_means_cost_no_digits(terms, shift):
    data = DATA.with_columns((pl.col("x") * 64).round() / 64)
    far = data.with_columns(pl.col("x") + shift)
    assert_same(bh.slopes(bh.lm(f"y ~ {terms}", far)), bh.slopes(bh.lm(f"y ~ {terms}", data)), 1e-8)


def test_dates_count_in_days_and_times_in_seconds():
    days = DATA.with_columns(pl.col("day").cast(int))
    times = DATA.with_columns(pl.col("day").cast(pl.Datetime))
    wanted = bh.slopes(bh.lm("y ~ g * poly(day, 2)", days), "day")
    dated = bh.slopes(bh.lm("y ~ g * poly(day, 2)", DATA), "day")
    assert_same(dated, wanted)
    assert "per day of day" in dated.description
    timed = bh.slopes(bh.lm('y ~ g * poly(day - as.Date("2020-01-01"), 2)', times), "day")
    assert column(timed)[0] * 86400 == pytest.approx(column(wanted)[0], rel=1e-10)


def test_every_predictor_has_its_rows():
    fit = bh.lm("y ~ x + I(x > 5) + g + flag + truth + cut(z, c(1, 2, 3)) + factor(dose)", DATA)
    slopes = bh.slopes(fit)
    assert slopes.table.select("term", "contrast").rows() == [
        ("x", "slope"),
        ("g", "b - a"),
        ("g", "c - a"),
        ("flag", "1 - 0"),
        ("truth", "TRUE - FALSE"),
        ("z", "(2,3] - (1,2]"),
        ("dose", "1 - 0.5"),
        ("dose", "2 - 0.5"),
    ]
    tidy = fit.tidy().filter(~pl.col("term").is_in(["(Intercept)", "I(x > 5)TRUE"]))
    np.testing.assert_allclose(slopes.table[:, 2:].to_numpy(), tidy[:, 1:].to_numpy(), rtol=1e-10)
    assert "steps of I(x > 5)" in slopes.notes[-1]
    for format in FORMATS:
        assert pickle.loads(pickle.dumps(slopes)).render(format) == slopes.render(format)


def test_groups_and_lists_of_values():
    fit = bh.lm("y ~ x * z * g + I(x^2)", DATA)
    slopes = bh.slopes(fit, "x", ["g", "site"], {"z": [3, 1]})
    keys = slopes.table.select("z", "g", "site").rows()
    assert keys == [
        (z, *key) for z in (3, 1) for key in DATA.select("g", "site").unique().sort("g", "site").rows()
    ]
    for (z, g, site), slope in zip(keys, column(slopes), strict=True):
        assert slope == pytest.approx(
            differenced(fit, DATA.filter(g=g, site=site).with_columns(z=z)), abs=1e-9
        )


def test_chosen_levels_are_those_compared():
    fit = bh.lm("y ~ g * x", DATA)
    whole, chosen = column(bh.slopes(fit, "g")), bh.slopes(fit, "g", at={"g": ["b", "c"]})
    assert chosen.table["contrast"][0] == "c - b"
    assert column(chosen)[0] == pytest.approx(whole[1] - whole[0])


def test_what_cannot_be_estimated_is_nan():
    fit = bh.lm("y ~ g * x", DATA.with_columns(x=pl.when(pl.col("g") == "c").then(4.0).otherwise("x")))
    slopes = bh.slopes(fit, "x", by="g")
    assert np.isnan(column(slopes)).tolist() == [False, False, True]
    assert "cannot estimate 1 slope" in slopes.notes[-1]


@pytest.mark.parametrize("by", [None, "g", "h", ["flag", "site"]])
def test_streams_give_the_same(by, streaming, tmp_path):
    data, formula = table(3000).sort("site", descending=True), "y ~ g * ns(x, 3) + flag * log(z) + day"
    data.write_csv(tmp_path / "data.csv")
    got, wanted = (
        bh.slopes(bh.lm(formula, rows, vcov="HC1"), by=by) for rows in (tmp_path / "data.csv", data)
    )
    assert_same(got, wanted, 1e-9)
    assert got.table[:, :-6].rows() == wanted.table[:, :-6].rows()


@pytest.mark.parametrize(
    ("terms", "arguments"),
    [
        ("x + g + flag + cut(z, 3)", {}),
        ("x + I(x > 5) * log(z)", {"predictors": "x"}),
        ("x * g + x * z + I(x^2) + flag * z + poly(w, 2)", {}),
        ("x * g + log(z)", {"predictors": "x", "by": "g"}),
        ("ns(x, 3) * g + log(z)", {"predictors": "x", "at": {"x": [2, 5]}}),
        ("log(x) * z * g", {"predictors": "x", "by": "g", "at": {"x": 2, "z": [1, 2]}}),
    ],
)
def test_model_files_give_what_needs_no_rows(terms, arguments, tmp_path):
    fit = bh.lm(f"y ~ {terms}", DATA, weights="1/z", cluster="site")
    assert_same(bh.slopes(reloaded(fit, tmp_path), **arguments), bh.slopes(fit, **arguments))


@pytest.mark.parametrize(
    ("terms", "by"),
    [
        ("log(x)", None),
        ("poly(x, 3)", None),
        ("x * z * w", None),
        ("x * g * h", None),
        ("x * z + g", "g"),
        ("x * z", "z"),
    ],
)
def test_model_files_ask_for_values_otherwise(terms, by, tmp_path):
    with pytest.raises(bh.BetahatError, match="Choose values with at"):
        bh.slopes(reloaded(bh.lm(f"y ~ {terms}", DATA), tmp_path), "x", by)


def test_absorbed_effects_cancel():
    fit = bh.lm("y ~ g * poly(x, 2) + z | site + dose", DATA, vcov="HC1")
    full = bh.lm("y ~ factor(site) + factor(dose) + g * poly(x, 2) + z", DATA, vcov="HC1")
    for by in (None, "h", "site"):
        assert_same(bh.slopes(fit, by=by), bh.slopes(full, ["g", "x", "z"], by), 1e-8)
    with pytest.raises(bh.BetahatError, match="absorbed"):
        bh.slopes(bh.lm("y ~ x + x:dose | dose", DATA), "dose")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"predictors": "y"}, "not a predictor"),
        ({"predictors": "log(x)"}, "'x'"),
        ({"predictors": ["x", "x"]}, "twice"),
        ({"by": "nowhere"}, "not a predictor"),
        ({"by": "gaps"}, "some of them lack"),
        ({"by": ["h", "site"]}, "one column that is not in the model"),
        ({"predictors": "g", "at": {"g": "a"}}, "cannot be held at one"),
    ],
)
def test_refusals(arguments, words):
    fit = bh.lm("y ~ g * log(x)", DATA.with_columns(gaps=pl.when(pl.col("x") > 2).then("h")))
    with pytest.raises(bh.BetahatError, match=words):
        bh.slopes(fit, **arguments)


def test_intervals_cover():
    random, data = np.random.default_rng(3), table(40)
    x, z = data["x"].to_numpy(), data["z"].to_numpy()
    truth, covered = np.mean(2 / x + z), 0
    for _ in range(800):
        fit = bh.lm(
            "y ~ log(x) + x * z", {"y": 2 * np.log(x) + x * z + random.normal(size=40), "x": x, "z": z}
        )
        slope = bh.slopes(fit, "x").table
        covered += slope["conf_low"][0] < truth < slope["conf_high"][0]
    assert covered / 800 == pytest.approx(0.95, abs=0.02)


def test_workers_give_the_same(streaming, cluster, client):
    data, formula = table(3000).drop("day").to_pandas(), "y ~ g * log(x) + cut(z, 3) * w + offset(x * w)"
    spread, fit = bh.lm(formula, dd.from_pandas(data, npartitions=3), client=client), bh.lm(formula, data)
    before = cluster.workers[0].state.executed_count
    assert_same(bh.slopes(spread, by="g"), bh.slopes(fit, by="g"), 1e-9)
    assert_same(bh.means(spread, "z"), bh.means(fit, "z"), 1e-9)
    assert cluster.workers[0].state.executed_count > before
