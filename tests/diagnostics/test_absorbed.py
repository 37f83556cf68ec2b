"""The diagnostics of a fit with absorbed effects: against the same model with dummies, and in simulations."""

import html
import re

import numpy as np
import polars as pl
import pytest

import betahat as bh


def panel(sizes, seed=0, years=4):
    """Rows by firm. `lasting` hardly changes within one, and larger firms have larger responses."""
    random, firm = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    n, own = len(firm), random.normal(size=len(sizes)) + np.log(sizes)
    x, year = random.normal(size=n) + own[firm], random.integers(years, size=n)
    return {
        "firm": firm,
        "year": year,
        "x": x,
        "lasting": random.normal(size=len(sizes))[firm] + random.normal(0, 0.1, n),
        "g": random.choice(list("abc"), n),
        "w": random.uniform(1, 3, n),
        "t": random.permutation(n),
        "y": 20 + x + own[firm] + year / 2 + random.normal(size=n),
    }


def both(data, effects, right="x + lasting + g", **options):
    dummies = " + ".join(":".join(f"factor({k})" for k in term.split(":")) for term in effects.split(" + "))
    return (bh.lm(f, data, **options) for f in (f"y ~ {right} | {effects}", f"y ~ {dummies} + {right}"))


def numbers(result, names):
    return [
        value for name in names for value in (result[name].statistic, result[name].p_value, result[name].size)
    ]


TESTS = ["linearity", "independence", "constant variance", "normality"]


@pytest.mark.parametrize("order", [None, "t"])
@pytest.mark.parametrize(
    ("sizes", "effects", "weights", "same"),
    [
        ([20, 30, 40], "firm", None, TESTS),
        ([50, 70, 90, 200], "firm + year", None, TESTS),
        ([30_000, 50_000], "firm:year", None, TESTS),
        ([50, 70, 90, 200], "firm + year", "w", ["linearity", "independence", "normality"]),
        ([2, 3, 7] * 30, "firm + year", "w", TESTS[:2]),
        ([2, 3, 7] * 6, "firm", None, TESTS[:2]),
    ],
)
def test_check_equals_that_of_the_dummies(sizes, effects, weights, same, order):
    absorbed, dummies = (bh.check(fit, order=order) for fit in both(panel(sizes), effects, weights=weights))
    assert numbers(absorbed, same) == pytest.approx(numbers(dummies, same), rel=1e-7, abs=1e-10)
    np.testing.assert_allclose(absorbed.influential[:1], dummies.influential[:1], rtol=1e-8)


@pytest.mark.parametrize("sizes", [[2] * 150, [2, 10] * 30, [4] * 80])
def test_the_tests_keep_their_size_in_short_panels(sizes):
    results = [bh.check(bh.lm("y ~ x + lasting | firm + year", panel(sizes, seed))) for seed in range(300)]
    for name in TESTS:
        if all(result[name].status != "untested" for result in results):
            assert 0.01 < np.mean([result[name].p_value < 0.05 for result in results]) < 0.085, name
        else:
            assert name == "normality" and 2 in sizes and "mirror" in results[0][name].verdict


def test_faults_are_found_in_a_short_panel_and_their_remedies_cure_them():
    data = panel([4] * 200)
    errors = np.random.default_rng(1).normal(size=800)
    spread = bh.check(bh.lm("y ~ x | firm", data | {"y": data["x"] + errors * np.exp(data["x"] / 3)}))
    assert spread["constant variance"].remedies[0].options == {"cluster": "firm"}
    curved = data | {"y": data["x"] ** 2 + errors}
    remedy = bh.check(bh.lm("y ~ x | firm", curved))["linearity"].remedies[0]
    assert remedy.formula == "y ~ x + I(x^2) | firm"
    skewed = bh.check(bh.lm("y ~ x + year | firm", data | {"y": np.exp(data["y"] / 4)}))
    assert skewed["linearity"].remedies[-1].formula == "log(y) ~ x + year | firm"


@pytest.mark.parametrize("weights", [None, "w"])
def test_influence_and_vif_equal_those_of_the_dummies(weights):
    absorbed, dummies = both(
        panel([2, 3, 7] * 20), "firm + year", "poly(x, 3) + lasting + g", weights=weights
    )
    one, other = bh.influence(absorbed), bh.influence(dummies)
    np.testing.assert_allclose(one.table.to_numpy(), other.table.to_numpy(), atol=1e-9)
    np.testing.assert_allclose(
        one.dfbetas.to_numpy(), other.dfbetas[list(absorbed.coef)].to_numpy(), atol=1e-9
    )
    found, wanted = bh.vif(absorbed), bh.vif(dummies)
    assert dict(found) == pytest.approx({term: wanted[term] for term in found}, rel=1e-8)
    assert list(found.collinear) == ["lasting"]


def test_vif_of_a_model_file_and_of_a_column_that_the_effects_explain(tmp_path):
    fit = bh.lm("y ~ x + g + I(firm^2) | firm", panel([5] * 20))
    fit.save(tmp_path / "model.json")
    saved = bh.vif(bh.load(tmp_path / "model.json"))
    assert saved["x"] == pytest.approx(bh.vif(fit)["x"]) and saved["I(firm^2)"] == np.inf
    assert np.isnan(saved["g"]) and "needs the rows" in str(saved)


def test_cor_is_of_what_the_effects_leave():
    data = panel([2, 3, 7] * 20)
    fit = bh.lm("y ~ x | firm + year", data)
    y, x = (bh.lm(f"{name} ~ factor(firm) + factor(year)", data).residuals for name in "yx")
    found = bh.cor(fit)
    assert found["y", "x"] == pytest.approx(np.corrcoef(y, x)[0, 1]) == found["y", "fitted"]
    assert "partial correlations" in str(found) and "The within R-squared" in str(found)


def test_boxcox_equals_that_of_the_dummies_but_for_the_precision_that_many_effects_cost():
    few, wanted = map(bh.boxcox, both(panel([50, 70, 200]), "firm + year", weights="w"))
    assert (few.power, few.conf_low) == pytest.approx((wanted.power, wanted.conf_low), abs=1e-8)
    many, wanted = map(bh.boxcox, both(panel([2] * 200), "firm"))
    assert many.power == pytest.approx(wanted.power, abs=1e-8)
    widths = [found.conf_high - found.conf_low for found in (many, wanted)]
    assert widths[0] / widths[1] == pytest.approx(2**0.5, rel=0.01)


def test_boxcox_covers_the_true_power_in_an_unbalanced_panel():
    fits = (bh.lm("y ~ x + year | firm", panel([2, 2, 2, 9] * 60, seed)) for seed in range(200))
    assert 0.91 < np.mean([found.conf_low < 1 < found.conf_high for found in map(bh.boxcox, fits)]) < 0.99


def text(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", page, flags=re.S)).split())


def test_what_needs_the_leverage_of_two_large_factors_is_left_with_the_reason():
    fit = bh.lm("y ~ x | firm + year", pl.DataFrame(panel([6] * 4000, years=3500)))
    result = bh.check(fit)
    assert [found.status == "untested" for found in result] == [False, True, True, True]
    assert 'cluster="firm"' in result["independence"].verdict and "leverage" in result["normality"].verdict
    assert not result.influential and result.influence_verdict in text(bh.report(fit).html)
    for function in (bh.influence, bh.boxcox):
        with pytest.raises(bh.BetahatError, match="everage"):
            function(fit)


def test_the_report_counts_the_effects():
    fit = bh.lm("y ~ x + g | firm + year", panel([1, 3, 7] * 40), cluster="firm")
    said = text(bh.report(fit).html)
    for wanted in [
        "400 of the 440 rows",
        "80 levels, absorbed",
        "Allowing for the effects of firm and year, and among rows with the same g, y is on average",
        f"Within R² {fit.within_r2:.3f}",
        "set by the absorbed effects alone",
    ]:
        assert wanted in said


def test_the_scale_of_the_weights_does_not_matter():
    data = panel([2, 3, 7] * 20)
    plain, huge = (bh.check(bh.lm("y ~ x | firm + year", data, weights=w)) for w in ("w", "w * 1e150"))
    assert numbers(huge, TESTS[:3]) == pytest.approx(numbers(plain, TESTS[:3]))


def test_effects_alone_have_influence_but_no_dfbetas():
    found = bh.influence(bh.lm("y ~ 1 | firm", panel([4] * 5)))
    assert list(found.table["leverage"]) == pytest.approx([0.25] * 20) and not found.dfbetas.columns
