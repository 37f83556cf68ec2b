import math

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.linalg import quantiles

# By hand: the slope is Sxy/Sxx = 6/10, the RSS 2.4 and the TSS 6.
HAND = {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]}


@pytest.fixture(scope="module")
def penguins():
    return bh.lm("body_mass_g ~ flipper_length_mm * species", "example:penguins")


def test_the_numbers_of_a_fit_done_by_hand():
    fit = bh.lm("y ~ x", HAND)
    assert dict(fit.coef) == pytest.approx({"(Intercept)": 2.2, "x": 0.6})
    np.testing.assert_allclose(fit.vcov, 0.8 * np.array([[1.1, -0.3], [-0.3, 0.1]]))
    np.testing.assert_allclose(fit.residuals, [-0.8, 0.6, 1, -0.6, -0.2])
    loglik = -2.5 * (math.log(2 * math.pi * 0.48) + 1)
    expected = {"n": 5, "df_model": 1, "df_resid": 3, "rss": 2.4, "tss": 6, "mse": 0.48, "rse": 0.8**0.5}
    expected |= {"r2": 0.6, "adj_r2": 1 - 0.4 * 4 / 3, "f": 4.5, "f_p_value": fit.tidy()["p_value"][1]}
    expected |= {"loglik": loglik, "aic": 6 - 2 * loglik, "bic": 3 * math.log(5) - 2 * loglik}
    assert fit.glance().row(0, named=True) == pytest.approx(expected)
    assert {name: getattr(fit, name) for name in expected} == pytest.approx(expected)


def test_results_cannot_be_changed(penguins):
    for array in (penguins.residuals, penguins.fitted, penguins.vcov, np.asarray(penguins.coef)):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(TypeError):
        penguins.coef["speciesGentoo"] = 1
    with pytest.raises(KeyError, match="Did you mean 'speciesGentoo'"):
        penguins.se["speciesgentoo"]


def test_the_equation_at_each_level_is_that_levels_own_line(penguins):
    assert bh.lm("y ~ x", HAND).equation() == "y = 2.2 + 0.6 * x"
    alone = penguins.augment().filter(species="Gentoo")
    line = bh.lm("body_mass_g ~ flipper_length_mm", alone).equation()
    assert penguins.equation().splitlines()[-1] == f"species = Gentoo:  {line}"


def test_the_design_matrix_times_the_coefficients_is_the_fit(penguins):
    matrix = penguins.design_matrix()
    assert matrix.columns == list(penguins.coef)
    np.testing.assert_allclose(matrix.to_numpy() @ np.asarray(penguins.coef), penguins.fitted)


def test_reference_takes_a_column_or_a_term():
    for name in ("year", "factor(year)"):
        fit = bh.lm("body_mass_g ~ factor(year)", "example:penguins", reference={name: 2009})
        assert list(fit.coef)[1:] == ["factor(year)2007", "factor(year)2008"]


def test_columns_with_the_same_name_stay_apart():
    data = {"y": np.arange(6.0) ** 2, "x": ["1a", "0a"] * 3, "x1a": np.arange(6.0)}
    assert list(bh.lm("y ~ x + x1a", data).coef) == ["(Intercept)", "x1a", "x1a.1"]


def test_rows_outside_the_fitted_range_are_marked():
    fit = bh.lm("y ~ log(x)", HAND)
    assert fit.predict({"x": [0.5, 1, 5, 6, None]}, "prediction")["extrapolated"].to_list() == [1, 0, 0, 1, 0]
    assert fit.predict({"x": []}).shape == (0,)


def test_an_unseen_level_is_refused_with_its_row(penguins):
    with pytest.raises(
        bh.DataError, match=r"species is 'Emperor' in row 2.*'Adelie', 'Chinstrap' and 'Gentoo'"
    ):
        penguins.predict({"flipper_length_mm": 200, "species": ["Gentoo", "Emperor"]})


def test_new_dates_are_read_in_the_units_of_the_fit():
    fit = bh.lm("y ~ day", {"day": np.arange("2025-01-01", "2025-01-06", dtype="M8[D]"), "y": HAND["y"]})
    assert fit.notes == ("day is a date, and enters the model as days since 1970-01-01.",)
    for new in ("2025-01-03", np.array(["2025-01-03"], "M8[ns]")):
        assert fit.predict({"day": new}) == pytest.approx([4])
    assert fit.predict({"day": np.array(["2025-01-03T12"], "M8[us]")}) == pytest.approx([4.3])


def test_weights_may_be_an_expression():
    data = pl.DataFrame(HAND).with_columns(w=1 / pl.col("x") ** 2)
    assert dict(bh.lm("y ~ x", data, weights="1/x^2").se) == pytest.approx(
        dict(bh.lm("y ~ x", data, weights="w").se)
    )


def test_a_robust_fit_says_that_prediction_intervals_are_classical():
    with pytest.warns(bh.BetahatWarning, match="classical"):
        robust = bh.lm("y ~ x", HAND, vcov="HC1").predict(HAND, "prediction")
    assert robust.equals(bh.lm("y ~ x", HAND).predict(HAND, "prediction"))


def test_notebooks_get_a_table(penguins):
    assert "<table" in penguins._repr_html_() and "flipper_length_mm:speciesGentoo" in penguins._repr_html_()


@pytest.mark.parametrize(
    "term", ["poly(x, 6)", "poly(k, 3)", "scale(x)", "ns(x, 5)", "bs(x, df = 6)", "cut(x, 3)"]
)
def test_transforms_learn_the_same_from_many_batches(term, monkeypatch):
    rng = np.random.default_rng(0)
    data = {
        "x": np.sort(rng.gamma(4, size=30_000)),
        "k": np.arange(30_000) // 7000,
        "y": rng.normal(size=30_000),
    }
    whole = bh.lm(f"y ~ {term}", data).design_matrix()
    monkeypatch.setattr("betahat.data.memory._ONE_BATCH", 0)
    monkeypatch.setattr("betahat.data.memory._MOST_ROWS", 5000)
    np.testing.assert_allclose(bh.lm(f"y ~ {term}", data).design_matrix(), whole, atol=1e-11)
    if term.startswith("poly"):
        columns = whole.to_numpy()[:, 1:]
        np.testing.assert_allclose(columns.T @ columns, np.eye(columns.shape[1]), atol=1e-11)


@pytest.mark.parametrize("seed", range(12))
def test_quantiles_over_batches_are_exact(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=int(10 ** rng.uniform(0, 5))).round(seed % 4 * 3)
    batches = np.split(np.sort(values) if seed % 3 else values, np.sort(rng.integers(0, len(values), 9)))
    shares = [0, 1, *rng.random(5)]
    np.testing.assert_allclose(
        quantiles(lambda work: map(work, batches), shares), np.quantile(values, shares)
    )


def test_a_bare_prediction_far_from_the_data_warns(recwarn):
    fit = bh.lm("y ~ x", HAND)
    assert fit.predict({"x": [-1, 7]}) == pytest.approx([1.6, 6.4]) and not recwarn
    with pytest.warns(bh.BetahatWarning, match=r"far outside the range fitted of x \(1 to 5\)"):
        fit.predict({"x": 7.1})
