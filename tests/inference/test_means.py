import itertools
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from effect_cases import ORACLE, PENGUINS, assert_same, column, fitted, reloaded, table

import betahat as bh
from betahat.tables import FORMATS

DATA = table()
MIXED = "y ~ g * log(x) + flag * z + truth + factor(dose) + dose:z + poly(day, 2) + cut(w, 3)"


@pytest.mark.parametrize("case", ORACLE["means"], ids=lambda case: case["formula"])
def test_means_and_pairs_equal_those_of_emmeans(case):
    means = bh.means(fitted(case), case["factors"], case["by"], case["at"])
    for result, wanted in ((means, case["means"]), (means.pairs(case["adjust"]), case["pairs"])):
        for name, values in wanted.items():
            # R finds the studentized range's quantile to 4 digits, and its tail to 1e-9 or so.
            loose = result is not means and case["adjust"] == "tukey"
            atol = {"p_value": 1e-8, "conf_low": 1e-4 * np.nanmax(column(result, "std_error"))}.get(name, 0)
            np.testing.assert_allclose(column(result, name), np.array(values, float), 1e-8, atol * loose)


def test_pairs_equal_tukey_hsd():
    pairs = bh.means(bh.lm("bill ~ island", PENGUINS), "island", level=0.9).pairs()
    assert list(pairs.table["contrast"]) == ["Dream - Biscoe", "Torgersen - Biscoe", "Torgersen - Dream"]
    for name, values in ORACLE["tukey"].items():
        np.testing.assert_allclose(column(pairs, name), values, rtol=1e-5, atol=1e-8)


def test_means_are_averages_of_predictions_over_the_whole_grid():
    fit = bh.lm("y ~ g * h * x + flag * z + truth + factor(dose) + cut(w, 3) + offset(z * dose)", DATA)
    names = ["g", "h", "flag", "truth", "dose", "w"]
    values = ["abc", "pq", [0, 1], [False, True], [0.5, 1.0, 2.0], [0.7, 1.2, 1.9]]
    grid = pl.DataFrame(list(itertools.product(*values)), names, orient="row")
    predictions = fit.predict(grid.with_columns(x=DATA["x"].mean(), z=DATA["z"].mean()))
    cells = predictions.reshape([len(v) for v in values])
    for place, name in enumerate(names):
        wanted = np.moveaxis(cells, place, 0).reshape(cells.shape[place], -1).mean(axis=1)
        np.testing.assert_allclose(column(bh.means(fit, name)), wanted, rtol=1e-12)


def test_the_table_and_the_sentence():
    fit = bh.lm(
        "y ~ g * factor(dose) + flag + h + x + z", DATA.with_columns(x=pl.col("x") - DATA["x"].mean() + 5)
    )
    means = bh.means(fit, "dose", by="g", at={"z": 2})
    assert means.table.columns == ["g", "dose", "estimate", "std_error", "conf_low", "conf_high"]
    assert means.table.select("g", "dose").rows()[:4] == [("a", "0.5"), ("a", "1"), ("a", "2"), ("b", "0.5")]
    assert means.description == (
        "Averaged with equal weights over the levels of flag and h, holding z = 2, and x = 5 (its mean)."
    )
    assert means.pairs().table.select("g", "contrast").rows()[2:4] == [("a", "2 - 1"), ("b", "1 - 0.5")]
    assert "change with g" in bh.means(fit, "factor(dose)").notes[0]
    for result, format in itertools.product((means, means.pairs()), FORMATS):
        assert pickle.loads(pickle.dumps(result)).render(format) == result.render(format)


def test_many_factors_are_not_crossed():
    random = np.random.default_rng(0)
    flags = {f"f{at}": random.integers(2, size=400) for at in range(80)}
    fit = bh.lm("y ~ .", {"y": random.normal(size=400), "g": ["a", "b"] * 200, **flags})
    wanted = fit.predict({"g": ["a", "b"], **{name: [0.5, 0.5] for name in flags}})
    np.testing.assert_allclose(column(bh.means(fit, "g")), wanted, rtol=1e-11)


def test_a_share_between_0_and_1_is_held_at_its_mean():
    data = DATA.with_columns(flag=pl.Series([0.5, *DATA["flag"][1:].cast(float)]))
    for weights in (None, "w"):
        assert "flag = 0." in bh.means(bh.lm("y ~ g + flag", data, weights=weights), "g").description


def test_only_the_rows_used_count():
    gaps = DATA.with_columns(y=pl.when(pl.col("x") < 7).then("y"), w=pl.col("w") * (pl.col("z") < 2.5))
    kept = DATA.filter(pl.col("x") < 7, pl.col("z") < 2.5)
    got, wanted = (bh.means(bh.lm("y ~ g * log(x) + z", data, weights="w"), "g") for data in (gaps, kept))
    assert_same(got, wanted)


def test_what_cannot_be_estimated_is_nan_and_differences_may_still_be():
    data = DATA.filter((pl.col("g") != "c") | (pl.col("h") == "p"))
    fit = bh.lm("y ~ g * h + factor(dose)", data)
    means = bh.means(fit, "g")
    assert np.isnan(column(means)).tolist() == [False, False, True]
    assert "cannot estimate 1 mean" in means.notes[-1]
    pairs = means.pairs()
    assert np.isnan(column(pairs, "p_value")).tolist() == [False, True, True]
    assert column(pairs, "p_value")[0] == column(means.pairs("none"), "p_value")[0]
    doses = bh.means(fit, "dose")
    assert np.isnan(column(doses)).all()
    assert column(doses.pairs())[0] == pytest.approx(fit.coef["factor(dose)1"], rel=1e-12)


def test_a_term_without_a_value_gives_nan_there_alone():
    means = bh.means(bh.lm("y ~ g + log(x) + cut(x, c(0, 5, 9))", DATA), "g", "x", {"x": [-1, 2, 20]})
    assert np.isnan(column(means)).tolist() == [True] * 3 + [False] * 3 + [True] * 3
    assert np.isnan(column(means.pairs())).tolist() == [True] * 3 + [False] * 3 + [True] * 3
    assert "outside the range" in means.notes[0] and "undefined" in means.notes[-1]


def test_huge_means_cost_no_digits():
    data = DATA.with_columns((pl.col("x", "y") * 64).round() / 64)
    far = data.with_columns(x=pl.col("x") + 1e6, y=pl.col("y") + 1e12)
    formula = "y ~ g * (x + I(x^2)) + h"
    got = bh.means(bh.lm(formula, far), "g", at={"x": 1e6 + 4}).pairs()
    assert_same(got, bh.means(bh.lm(formula, data), "g", at={"x": 4}).pairs(), 1e-8)


def test_dates_are_held_at_their_mean_or_where_asked():
    fit, days = bh.lm("y ~ g * day", DATA), bh.lm("y ~ g * day", DATA.with_columns(pl.col("day").cast(int)))
    assert_same(bh.means(fit, "g"), bh.means(days, "g"))
    for day in ("2021-01-01", np.datetime64("2021-01-01"), np.datetime64("2021-01-01").item()):
        assert_same(bh.means(fit, "g", at={"day": day}), bh.means(days, "g", at={"day": 18628}))
    assert "day = 2021-" in bh.means(bh.lm('y ~ g + day + I(day > "2021-06-01")', DATA), "g").description


@pytest.mark.parametrize("options", [{}, {"weights": "w", "vcov": "HC3"}, {"cluster": "site"}])
def test_streams_and_model_files_give_the_same(options, streaming, tmp_path):
    data = table(3000)
    data.write_csv(tmp_path / "data.csv")
    fit, streamed = bh.lm(MIXED, data, **options), bh.lm(MIXED, tmp_path / "data.csv", **options)
    loaded = reloaded(streamed, tmp_path)
    for other, name in itertools.product((streamed, loaded, reloaded(loaded, tmp_path)), ("g", "w", "dose")):
        got, wanted = bh.means(other, name, "flag"), bh.means(fit, name, "flag")
        assert_same(got.pairs(), wanted.pairs(), 1e-9)
        assert str(got.table[name]) == str(wanted.table[name]) and got.description == wanted.description


@pytest.mark.parametrize("absorbed", ["site", "site + dose"])
def test_absorbed_effects_count_as_their_dummies_would(absorbed, tmp_path):
    dummies = " + ".join(f"factor({name})" for name in absorbed.split(" + "))
    formulas = f"y ~ g * x + h | {absorbed}", f"y ~ {dummies} + g * x + h"
    fit, full = (bh.lm(formula, DATA, weights="w") for formula in formulas)
    assert_same(bh.means(fit, "g"), bh.means(full, "g"), 1e-8)
    assert_same(bh.means(reloaded(fit, tmp_path), "g").pairs(), bh.means(full, "g").pairs(), 1e-8)
    robust, full = (bh.means(bh.lm(formula, DATA, vcov="HC1"), "g") for formula in formulas)
    assert_same(robust.pairs(), full.pairs(), 1e-8)
    assert np.isnan(column(robust, "std_error")).all() and "no standard errors" in robust.notes[-1]
    with pytest.raises(bh.BetahatError, match="absorbed"):
        bh.means(fit, "site")


def test_means_at_an_absorbed_level_are_withheld():
    means = bh.means(bh.lm("y ~ g + g:h | h", DATA), "g", by="h")
    assert np.isnan(column(means)).all() and "absorbed effects" in means.notes[-1]
    assert_same(means.pairs(), bh.means(bh.lm("y ~ g * h", DATA), "g", by="h").pairs())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"factors": "gg"}, "Did you mean 'g'"),
        ({"factors": "x"}, "has no levels"),
        ({"factors": []}, "Name the factor"),
        ({"factors": 3}, "column's name"),
        ({"factors": "g", "by": "g"}, "twice"),
        ({"factors": "g", "at": {"y": 1}}, "not a predictor"),
        ({"factors": "g", "at": {"h": "r"}}, "no level 'r'"),
        ({"factors": "g", "at": {"dose": 3}}, "no level '3'"),
        ({"factors": "g", "at": {"x": "ten"}}, "a number"),
        ({"factors": "g", "at": {"x": np.inf}}, "a number"),
        ({"factors": "g", "at": {"x": []}}, "a value or a list"),
        ({"factors": "g", "at": {"x": [1, [2]]}}, "a value or a list"),
        ({"factors": "g", "at": {"x": [1, 1]}}, "twice"),
        ({"factors": "g", "at": {"day": 5}}, "a date"),
        ({"factors": "g", "at": 5}, "maps predictors"),
        ({"factors": "g", "level": 95}, "between 0 and 1"),
        ({"factors": ["x", "z"], "at": {"x": range(5000), "z": range(5000)}}, "limit"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.means(bh.lm("y ~ g + h + x + z + day + factor(dose)", DATA), **arguments)


def test_tukey_intervals_cover_jointly():
    random, groups = np.random.default_rng(2), np.repeat(list("abcde"), [4, 5, 5, 6, 5])
    truth, x = np.searchsorted(list("abcde"), groups) * 0.5, random.normal(size=25)
    first, second = np.triu_indices(5, 1)
    covered = 0
    for _ in range(800):
        fit = bh.lm("y ~ g + x", {"y": truth + x + random.normal(size=25), "g": groups, "x": x})
        pairs, wanted = bh.means(fit, "g").pairs().table, (second - first) * 0.5
        covered += ((pairs["conf_low"].to_numpy() < wanted) & (wanted < pairs["conf_high"].to_numpy())).all()
    assert covered / 800 == pytest.approx(0.95, abs=0.02)


def test_version_1_files_give_what_they_can():
    folder = Path(__file__).parents[1] / "fixtures/version-1"
    old = bh.load(folder / "newey-west.json")
    new = bh.lm(old.formula, "example:penguins", vcov="HAC", lags=7, reference={"sex": "male"})
    assert_same(bh.means(old, "sex"), bh.means(new, "sex"))
    assert_same(bh.slopes(old), bh.slopes(new))
    weighted = bh.load(folder / "hc3.json")
    with pytest.raises(bh.BetahatError, match=r'at=\{"flipper_length_mm"'):
        bh.means(weighted, "sex")
    pairs = bh.means(weighted, "sex", at={"flipper_length_mm": 200, "bill_length_mm": 40}).pairs()
    assert column(pairs)[0] == pytest.approx(weighted.coef["sexmale"])
    assert column(bh.slopes(weighted, "sex"))[0] == pytest.approx(weighted.coef["sexmale"])


def test_a_perfect_fit_shows_no_differences_that_are_rounding():
    fit = bh.lm(
        "y ~ g * x", DATA.with_columns(x=(pl.col("x") * 8).round(), y=(pl.col("x") * 8).round() * 3 + 1)
    )
    assert not column(bh.means(fit, "g").pairs()).any()
    assert not column(bh.slopes(fit, "g")).any()


def test_a_truth_value_that_never_varies_is_held():
    assert_same(
        bh.means(bh.lm("y ~ g + truth", DATA.with_columns(truth=True)), "g"),
        bh.means(bh.lm("y ~ g", DATA), "g"),
    )


def test_a_factor_of_many_levels():
    fit = bh.lm("y ~ factor(site) + x", DATA)
    wanted = list(fit.coef.values())[1:-1]
    np.testing.assert_allclose(column(bh.means(fit, "site").pairs())[: len(wanted)], wanted, rtol=1e-11)
    np.testing.assert_allclose(column(bh.slopes(fit, "site")), wanted, rtol=1e-11)


def test_version_1_files_tell_values_by_their_levels():
    old = bh.load(Path(__file__).parents[1] / "fixtures/means-v1.json")
    new = bh.lm(old.formula, "example:penguins")
    for name in ("species", "bill_length_mm", "year"):
        assert_same(bh.means(old, name), bh.means(new, name), 1e-8)


def test_singletons_do_not_count_towards_a_mean():
    data = DATA.with_columns(
        site=pl.when(pl.col("x") > 8).then(pl.int_range(pl.len()) + 99).otherwise("site")
    )
    got, wanted = (bh.lm("y ~ g * poly(x, 2) | site", rows) for rows in (data, data.filter(pl.col("x") <= 8)))
    assert_same(bh.means(got, "g"), bh.means(wanted, "g"), 1e-8)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("g * factor(dose) * x + flag", {"contrasts": {"g": "sum", "dose": "helmert"}}),
        ("ordered(g) * C(dose, contr.sum) * x + flag", {}),
        ("interaction(g, dose) * x + flag", {}),
        ("g * factor(dose, labels = c('low', 'mid', 'high')) * cbind(x) + flag", {}),
    ],
)
def test_the_coding_does_not_matter(terms, options, tmp_path):
    fit = bh.lm(f"y ~ {terms}", DATA, subset="z < 2.8", **options)
    plain = bh.lm("y ~ g * factor(dose) * x + flag", DATA.filter(pl.col("z") < 2.8))
    for other in (fit, reloaded(fit, tmp_path)):
        assert_same(bh.means(other, "g", "dose"), bh.means(plain, "g", "dose"), 1e-9)
    assert_same(bh.slopes(fit), bh.slopes(plain), 1e-9)


def test_a_matrix_counts_as_its_columns(tmp_path):
    matrix = np.column_stack([DATA["x"], np.random.default_rng(0).integers(2, size=(len(DATA), 30))])
    data = {"y": DATA["y"], "g": DATA["g"]}
    fit = bh.lm("y ~ g + X", {**data, "X": matrix})
    plain = bh.lm("y ~ .", {**data, **{f"X{at + 1}": values for at, values in enumerate(matrix.T)}})
    for other in (fit, reloaded(fit, tmp_path)):
        assert_same(bh.means(other, "g"), bh.means(plain, "g"))
        assert_same(bh.slopes(other), bh.slopes(plain))


def test_a_surface_is_held_at_the_means():
    fit, plain = (bh.lm(f"y ~ g + {t}", DATA) for t in ("poly(x, z, degree = 2)", "x * z + I(x^2) + I(z^2)"))
    assert_same(bh.means(fit, "g"), bh.means(plain, "g"))


@pytest.mark.parametrize("options", [{"vcov": "HC3"}, {"vcov": "HC0"}, {"cluster": "k"}])
def test_robust_pairs_have_the_errors_of_their_own_tests(options):
    rng = np.random.default_rng(8)
    data = {"g": [*"abc" * 20, "d", "e"], "y": rng.normal(size=62), "k": np.arange(62) // 2}
    fit = bh.lm("y ~ 0 + g", data, **options)
    errors = column(bh.means(fit, "g").pairs("none"), "std_error")
    for error, (a, b) in zip(errors, itertools.combinations("abcde", 2), strict=True):
        if a == "d" or (b in "de" and options.get("vcov") == "HC3"):  # single rows leave nothing to judge by
            assert np.isnan(error)
        else:
            assert error == pytest.approx(column(bh.test(fit, f"g{b} - g{a} = 0"), "std_error")[0], rel=1e-12)
