"""`subset`, `contrasts` and matrices, in what takes a formula or a fit and gives other rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle.features import table

import betahat as bh

DATA, CONDITION = table(1), 'a != "High" & u < 4'
CHOSEN = DATA.filter((pl.col("a") != "High") & (pl.col("u") < 4))
RUN = {"reps": 20, "seed": 1}


@pytest.mark.parametrize("formula", ["y ~ x + a", "y ~ poly(u, 2) + x", "log(y) ~ interaction(a, b)"])
def test_a_simulation_of_a_subset_is_that_of_the_filtered_table(formula):
    run, expected = bh.simulate(formula, DATA, subset=CONDITION, **RUN), bh.simulate(formula, CHOSEN, **RUN)
    assert_allclose(run.estimates, expected.estimates)
    for subset in (None, CONDITION):
        assert_allclose(bh.lm(formula, run.sample(2), subset=subset).coef, run.estimates[2])


def test_a_sample_keeps_the_rows_that_the_subset_learnt_from():
    options = {"subset": "u > median(u)", "contrasts": {"g": "sum"}}
    run = bh.simulate("y ~ g + x", DATA.drop("y"), coef={"g1": 2}, **options, **RUN)
    assert run.truth["g1"] == 2
    assert_allclose(bh.lm("y ~ g + x", run.sample(2), **options).coef, run.estimates[2])
    assert_allclose(run.fit.coef, run.estimates[0])


def test_a_subset_on_the_response_chooses_its_rows_once():
    run = bh.simulate("y ~ x", DATA, subset="y > 4", **RUN)
    with pytest.warns(bh.BetahatWarning, match=r"y\.1 ~ x"):
        rows = run.sample(1)
    assert_allclose(bh.lm("y.1 ~ x", rows, subset="y > 4").coef, run.estimates[1])
    with pytest.raises(bh.BetahatError, match="yet to be simulated"):
        bh.simulate("y ~ x", coef=[1, 2], subset="y > 0")


@pytest.mark.parametrize("observed", [True, False])
def test_a_matrix_is_simulated_and_sampled_as_its_columns(observed):
    data = {"X": DATA.select("u", "v").to_numpy()} | ({"y": DATA["k"]} if observed else {})
    run = bh.simulate("y ~ X", data, coef=[1, 2, 3], **RUN)
    assert list(run.fit.coef) == ["(Intercept)", "X1", "X2"]
    assert_allclose(bh.lm("y ~ X1 + X2", run.sample(4)).coef, run.estimates[4])


@pytest.mark.parametrize("without", [[], ["y"]])
@pytest.mark.parametrize("coef", [[1, 2, 3], {"(Intercept)": 1, "x": 2, "amid": 3, "aother": 4}])
def test_a_line_by_hand_is_judged_on_the_subset(coef, without):
    found = bh.evaluate("y ~ x + a", DATA.drop(without), coef, subset=CONDITION)
    rows = CHOSEN.drop(without).drop_nulls(["x", *{"y"}.difference(without)])
    assert_allclose(found.fitted, 1 + 2 * rows["x"] + 3 * (rows["a"] == "mid").cast(int))


def test_a_line_by_hand_takes_contrasts():
    found = bh.evaluate("y ~ b", DATA.drop("y"), {"(Intercept)": 5, "b1": 2}, contrasts={"b": "sum"})
    assert_allclose(found.fitted, np.where(DATA["b"] == "no", 7, 3))
    with pytest.raises(bh.BetahatError, match="do not name the levels"):
        bh.evaluate("y ~ b", {"b": ["no"]}, {"(Intercept)": 5, "b1": 2}, contrasts={"b": "sum"})


def test_a_fits_subset_leaves_test_data_whole():
    fit, test = bh.lm("y ~ x", DATA, subset=CONDITION), table(0).select("x", "y")
    found = bh.evaluate(fit, test)
    assert found.n == len(test) and "chose the training rows" in found.notes[0]
    with pytest.raises(bh.BetahatError, match="its own subset"):
        bh.evaluate(fit, test, subset="x > 1")


def test_one_row_is_enough_for_an_interaction_and_a_plain_surface():
    fit = bh.lm("y ~ interaction(b, k) + poly(u, v, degree = 2, raw = TRUE)", DATA)
    for row in DATA[:6].iter_slices(1):
        assert_allclose(bh.evaluate(fit.formula, row.drop("y"), dict(fit.coef)).fitted, fit.predict(row))


def test_the_working_names_the_subset_and_a_contrasts_values():
    text = str(bh.explain(bh.lm("y ~ b", DATA, subset="u < 4", contrasts={"b": "sum"})))
    assert "x is b1 (1 for no and -1 for yes)" in text and "where u < 4" in text
