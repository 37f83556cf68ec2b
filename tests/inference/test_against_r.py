"""Covariances, tests, ANOVA and diagnostics against R's, from `tests/oracle/inference.R`."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import betahat as bh

ORACLE = json.loads((Path(__file__).parents[1] / "oracle" / "inference.json").read_text())
PENGUINS = pl.read_csv(Path(bh.__file__).parent / "io/examples/penguins.csv", null_values="NA")
OPTIONS = {
    **{kind: {"vcov": kind} for kind in ("classical", "HC0", "HC1", "HC2", "HC3")},
    "HAC": {"vcov": "HAC", "lags": 3},
    "cluster": {"cluster": "flipper_length_mm"},
}

each_model = pytest.mark.parametrize("case", ORACLE["models"], ids=lambda case: case["formula"])


def fitted(case, **options):
    return bh.lm(case["formula"], PENGUINS[: case["rows"]], weights=case["weights"], **options)


def assert_same(got, wanted, rtol=1e-8):
    np.testing.assert_allclose(np.asarray(got, float), np.array(wanted, float), rtol=rtol)


@each_model
@pytest.mark.parametrize("kind", OPTIONS)
def test_the_covariance_governs_errors_and_tests(case, kind):
    fit, wanted = fitted(case, **OPTIONS[kind]), case["inference"][kind]
    assert_same(fit.se, wanted["se"])
    if wanted["joint"] is not None:
        one, other = list(fit.coef)[-2:]
        assert_same(bh.test(fit, f"{one} = 1", f"{other} = 2").statistic, wanted["joint"])
    for type in (2, 3):
        if wanted[f"type{type}"] is not None:
            assert_same(bh.anova(fit, type=type).table["statistic"][:-1], wanted[f"type{type}"], 1e-7)


@each_model
def test_sums_of_squares(case):
    fit = fitted(case)
    table = bh.anova(fit).table
    assert list(table["term"]) == case["type1"]["term"]
    for name in ("df", "sum_sq", "p_value"):
        assert_same(table[name], case["type1"][name])
    for name, wanted in (case["type2"] or {}).items():
        assert_same(bh.anova(fit, type=2).table[name][:-1], [value or 0 for value in wanted])


@pytest.mark.parametrize("case", ORACLE["nested"], ids=lambda case: case["formulas"][0])
def test_nested_models(case):
    def fits(**options):
        return [bh.lm(formula, PENGUINS, weights=case["weights"], **options) for formula in case["formulas"]]

    table = bh.anova(*fits()).table
    for name in ("df", "sum_sq", "statistic", "p_value"):
        assert_same(table[name], case[name])
    if case["HC3"] is not None:
        assert_same(bh.anova(*fits(vcov="HC3")[-2:]).table["statistic"][1], case["HC3"])


@each_model
def test_augment(case):
    rows = fitted(case).augment()
    places = [list(rows["row"]).index(row) for row in case["augment"]["row"]]
    for name, wanted in case["augment"].items():
        assert_same(rows[name][places], wanted)


@each_model
def test_check_and_vif(case):
    fit = fitted(case)
    result = bh.check(fit)
    assert_same(result.table["statistic"], case["check"]["statistic"], 1e-7)
    np.testing.assert_allclose(result.table["p_value"], case["check"]["p_value"], rtol=1e-5, atol=1e-15)
    assert {row.row for row in result.influential} == set(case["influential"])
    if case["vif"] is not None:
        assert_same(bh.vif(fit), case["vif"])
