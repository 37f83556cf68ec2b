from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from oracle.searches import numbers

import betahat as bh

PENGUINS = ("body_mass_g ~ .", "example:penguins")


def test_every_model_uses_the_rows_complete_for_the_full_formula():
    result = bh.step("bill_depth_mm ~ species + sex", "example:penguins", "forward", max_steps=1)
    assert result.terms == ("species",)
    assert result.fit.n == len(result.fit.residuals) == 333
    assert any("optimistic" in note for note in result.fit.notes)


def test_a_large_chosen_fit_is_that_of_lm():
    groups = pl.Series(np.random.default_rng(1).integers(9, size=20_000))
    data = numbers(20_000, 5, real=2).with_columns(
        y=pl.col("y") + groups, g="g" + groups.cast(str), h=pl.col("x4") > 0, w=pl.col("x3").abs()
    )
    fit = bh.step("y ~ h + x0 + log(x1 + 20) + x2 + x4 + g", data, criterion="bic", weights="w").fit
    direct = bh.lm("y ~ x0 + log(x1 + 20) + g", data, weights="w")
    assert (fit.formula, fit._model.observed) == (direct.formula, direct._model.observed)
    for view in (
        lambda f: f.tidy().select("estimate", "std_error"),
        lambda f: f.glance(),
        lambda f: f.augment().select("fitted", "leverage"),
        lambda f: f.predict(data.select("x0", "x1", "g").head(), "prediction", weights=1),
    ):
        np.testing.assert_allclose(view(fit).to_numpy(), view(direct).to_numpy(), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("scale", [1.0, 1e-170, 1e170])
def test_an_exact_response_gets_its_own_terms_at_any_scale(scale):
    x = np.random.default_rng(0).integers(-50, 50, (6, 30)).astype(float)
    data = {"y": (x[1] + 2 * x[4]) * scale, **{f"x{j}": column for j, column in enumerate(x)}}
    for direction in ("backward", "forward"):
        assert bh.step("y ~ .", data, direction).terms == ("x1", "x4")
    assert bh.subsets("y ~ .", data).terms == ("x1", "x4")


def test_a_fit_can_stand_for_formula_and_data():
    robust = bh.lm(*PENGUINS, vcov="HC3")
    result = bh.step(robust)
    assert result.terms == bh.step(*PENGUINS).terms
    assert result.fit._model.covariance.estimator.name == "HC3"


@pytest.mark.parametrize(
    ("search", "options", "words"),
    [
        (bh.step, {"direction": "up"}, "direction must be"),
        (bh.step, {"criterion": "cp"}, "criterion must be"),
        (bh.step, {"alpha": 0.05}, "must be 'p'"),
        (bh.step, {"criterion": "p", "alpha": 5}, "between 0 and 1"),
        (bh.step, {"keep": "yaer"}, "Did you mean 'year'"),
        (bh.step, {"keep": 3}, "keep names terms"),
        (bh.subsets, {"max_size": 0}, "max_size"),
        (bh.subsets, {"max_size": 1, "keep": ["sex", "year"]}, "max_size cannot be 1"),
        (bh.subsets, {"budget": -1}, "budget"),
    ],
)
def test_bad_options_are_refused(search, options, words):
    with pytest.raises(bh.BetahatError, match=words):
        search(*PENGUINS, **options)


@pytest.mark.parametrize("search", [bh.step, bh.subsets])
def test_nothing_to_choose_is_refused(search):
    with pytest.raises(bh.BetahatError, match="no terms"):
        search("y ~ 1", {"y": [1, 2, 4]})
    with pytest.raises(bh.DataError, match="constant"):
        search("y ~ x", {"y": [1, 1, 1], "x": [1, 2, 4]})
    with pytest.raises(bh.DataError, match="exactly"):
        search("y ~ x", {"y": [1, 2], "x": [1, 3]})


@pytest.mark.parametrize("search", [bh.step, bh.subsets])
def test_degrees_of_freedom_used_outside_the_columns_count_as_parameters(search):
    """Taking a factor's means out of every column gives the search that keeps the factor."""
    data = numbers(60, 16, real=1).with_columns(g=np.arange(60) % 30)
    within = data.select(pl.exclude("g") - pl.exclude("g").mean().over("g"))
    kept = search("y ~ . - g + factor(g)", data, criterion="adj_r2", keep="factor(g)")
    plain = search("y ~ .", within, criterion="adj_r2")
    scope = replace(plain.scope, reduced=replace(plain.scope.reduced, absorbed=29))
    chosen, _ = plain.repeat(scope.reduced)
    assert scope.labels(chosen.terms) == kept.terms[:-1] != plain.terms
    for name in ("df_resid", "rse", "aic", "bic"):
        assert scope.statistics([chosen])[name][0] == pytest.approx(getattr(kept.fit, name))
