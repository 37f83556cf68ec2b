"""Options, absorbed effects, means and slopes, against R's stored answers and where the two have differed."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle.features import HERE, check, panel, table
from scipy import optimize

import betahat as bh

CASES = [json.loads(line) for line in (HERE / "features.jsonl").read_text(encoding="utf-8").splitlines()]
DATA = table(0)


@pytest.mark.parametrize("case", CASES, ids=[f"{case['kind']} {case['formula']}" for case in CASES])
def test_the_answers_are_those_of_r(case):
    check(case)


def test_a_column_may_stand_both_in_a_matrix_and_beside_it():
    fit = bh.lm("y ~ cbind(z, u) + z + x", DATA)
    assert np.isnan(fit.coef["z"])
    assert_allclose(fit.predict(DATA), bh.lm("y ~ z + u + x", DATA).fitted)


def test_one_label_is_numbered_and_new_rows_keep_their_levels():
    """R hands the labels out afresh to whichever levels the new rows have, and so predicts for others."""
    fit, new = bh.lm('y ~ factor(k, labels = "dose")', DATA), {"k": [4, 2]}
    assert [name[-5:] for name in fit.coef][1:] == ["dose2", "dose3", "dose4"]
    assert_allclose(fit.predict(new), [DATA.filter(k=k)["y"].mean() for k in new["k"]])


def test_update_takes_away_only_what_is_there():
    fit = bh.lm("y ~ 0 + x + a + offset(u)", DATA)
    assert fit.update("v ~ . - 1").formula == "v ~ 0 + x + a + offset(u)"
    assert fit.update(". ~ . + z - z").formula == fit.formula
    assert fit.update(". ~ . - offset(u)").formula == "y ~ 0 + x + a"  # R leaves it in
    for change in (". ~ . - typo + z", ". ~ . - alow - x", ". ~ . - z | g"):
        with pytest.raises(bh.FormulaError, match="no such term"):
            fit.update(change)


def test_a_standardised_estimate_is_in_deviations_of_the_response_less_its_offset():
    scaled = bh.lm("y ~ x + offset(u)", DATA).tidy(standardize=True)["std_estimate"][1]
    assert scaled == pytest.approx(np.corrcoef(DATA["x"], DATA["y"] - DATA["u"])[0, 1])


def test_a_weighted_power_maximises_the_likelihood():
    """car's powerTransform centres the weighted residuals, which moves its answer in the second decimal."""
    data = DATA.with_columns(w=1 / pl.col("u") ** 2)

    def deviance(power):
        fit = bh.lm("t ~ x", data.with_columns(t=(pl.col("y") ** power - 1) / power), weights="w")
        return -fit.loglik - (power - 1) * data["y"].log().sum()

    best = optimize.minimize_scalar(deviance, bounds=(-2, 3), options={"xatol": 1e-8}).x
    assert bh.boxcox(bh.lm("y ~ x", data, weights="w")).power == pytest.approx(best, abs=1e-5)


def test_a_row_that_alone_sets_a_coefficient_has_no_dfbetas():
    """R gives 0, though without the row there is no such coefficient."""
    data = DATA.with_columns(first=pl.int_range(len(DATA)) == 0)
    assert np.isnan(bh.influence(bh.lm("y ~ x + first", data)).dfbetas["firstTRUE"][0])


def test_a_negative_two_way_variance_gives_no_error_rather_than_0():
    fit = bh.lm("y ~ x | firm:year + region", panel(47), cluster=["year", "firm"])
    assert np.isnan(fit.se["x"]) and np.isnan(fit.p_values["x"])
    assert any("negative" in note for note in fit.notes)
