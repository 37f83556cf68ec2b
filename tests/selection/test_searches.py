import json

import numpy as np
import polars as pl
import pytest
from oracle.searches import FORMULAS, Models, p_value, sample

import betahat as bh

PENGUINS = ("body_mass_g ~ .", "example:penguins")
RULES = [("aic", None), ("bic", None), ("adj_r2", None), ("p", None), ("p", 0.1)]


def numbers(rows, count, real=0, seed=0, shared=0.5):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, count)) + shared * random.normal(size=(rows, 1))
    y = x[:, :real].sum(axis=1) + random.normal(size=rows)
    return pl.DataFrame({"y": y, **{f"x{j}": column for j, column in enumerate(x.T)}})


def check_steps(result, models, path, rel=1e-9):
    terms, met = set(path[0]), [path[0]]
    for term in result.table["term"][1:]:
        met.append(frozenset(terms := terms ^ {term}))
    assert met == path
    fits = [models.fit(terms) for terms in path]
    for name in ("rss", "rse", "r2", "adj_r2", "aic", "bic", "df_resid"):
        wanted = [getattr(fit, name) for fit in fits]
        assert result.table[name].to_list() == pytest.approx(wanted, rel=rel, abs=1e-12)
    wanted = list(map(p_value, fits, fits[1:]))
    assert result.table["p_value"][1:].to_list() == pytest.approx(wanted, rel=1e3 * rel, nan_ok=True)
    assert result.fit.rss == pytest.approx(fits[-1].rss, rel=1e-10)


@pytest.mark.parametrize("seed", range(len(FORMULAS)))
def test_searches_equal_fitting_every_model(seed):
    formula, data, weights = sample(seed)
    models = Models(formula, data, weights)
    rel = 1e-6 if "single" in formula else 1e-9  # a column that is aliased to within float32's rounding
    table, least = bh.subsets(formula, data, weights=weights).table, models.least_rss()
    assert dict(table.select("size", "rss").rows()) == pytest.approx(least, rel=rel)
    for terms, rss in table.select("terms", "rss").rows():
        assert models.whole(terms.split(" + "))
        assert models.fit(terms.split(" + ")).rss == pytest.approx(rss, rel=rel)
    for turn, direction in enumerate(("backward", "forward", "both")):
        for rule in (RULES[(seed + turn) % 5], RULES[(seed + turn + 2) % 5]):
            result = bh.step(formula, data, direction, *rule, weights=weights)
            check_steps(result, models, models.steps(direction, *rule), rel)


@pytest.mark.parametrize(("real", "shared"), [(0, 0.5), (13, 0.0), (13, 1.0), (5, 5.0)])
def test_pruning_loses_no_best_subset(real, shared):
    data = numbers(40, 13, real, shared=shared)
    gram = np.cov(data.to_numpy().T) * 39
    masks = (np.arange(1, 2**13)[:, None] >> np.arange(13) & 1).astype(bool)
    blocks = np.where(masks[:, :, None] & masks[:, None], gram[1:, 1:], np.eye(13))
    products = gram[0, 1:] * masks
    rss = gram[0, 0] - np.vecdot(products, np.linalg.solve(blocks, products[..., None])[..., 0])
    least = [rss[masks.sum(axis=1) == size].min() for size in range(1, 14)]
    for most in (None, 2, 3, 6):
        assert bh.subsets("y ~ .", data, most).table["rss"].to_list() == pytest.approx(least[:most], rel=1e-9)


def test_more_columns_than_rows():
    data = numbers(8, 9, real=2)
    models = Models("y ~ .", data)
    result = bh.step("y ~ .", data, "forward")
    check_steps(result, models, models.steps("forward", "aic"))
    assert result.fit.df_resid == 1
    assert "the rows allow no more terms" in result.notes[-1]
    table = bh.subsets("y ~ .", data, 4).table
    assert table["rss"].to_list() == pytest.approx(list(models.least_rss(4).values()), rel=1e-8)
    assert table["cp"].is_nan().all()
    with pytest.raises(bh.DataError, match="forward"):
        bh.step("y ~ .", data)
    with pytest.raises(bh.DataError, match="Cp needs"):
        bh.subsets("y ~ .", data, 2, criterion="cp")
    wide = numbers(60, 300, real=3, shared=0)
    assert bh.step("y ~ .", wide, "forward", max_steps=3).terms == ("x0", "x1", "x2")
    assert bh.subsets("y ~ .", wide, 3).terms == ("x0", "x1", "x2")


def test_keep_pins_terms_and_their_margins():
    formula, data, _ = sample(3)
    models, keep = Models(formula, data), ("z", "b", "z:b")
    for direction in ("backward", "forward"):
        result = bh.step(formula, data, direction, "bic", keep="b : z")
        check_steps(result, models, models.steps(direction, "bic", keep=keep))
    table = bh.subsets(formula, data, keep=["z:b"]).table
    assert dict(table.select("size", "rss").rows()) == pytest.approx(models.least_rss(keep=keep))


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
        lambda f: f.predict(data.select("x0", "x1", "g").head(), "prediction"),
    ):
        np.testing.assert_allclose(view(fit).to_numpy(), view(direct).to_numpy(), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("scale", [1.0, 1e-170, 1e170])
def test_an_exact_response_gets_its_own_terms_at_any_scale(scale):
    x = np.random.default_rng(0).integers(-50, 50, (6, 30)).astype(float)
    data = {"y": (x[1] + 2 * x[4]) * scale, **{f"x{j}": column for j, column in enumerate(x)}}
    for direction in ("backward", "forward"):
        assert bh.step("y ~ .", data, direction).terms == ("x1", "x4")
    assert bh.subsets("y ~ .", data).terms == ("x1", "x4")


def test_best_by_criterion_or_size():
    result = bh.subsets(*PENGUINS)
    table = result.table
    assert table.columns == ["size", "terms", "rss", "r2", "adj_r2", "cp", "aic", "bic"]
    for name in ("aic", "bic", "cp", "adj_r2"):
        row = table[name].arg_max() if name == "adj_r2" else table[name].arg_min()
        assert result.best(name).rss == pytest.approx(table["rss"][row])
    assert result.best(2).formula == "body_mass_g ~ species + sex"
    with pytest.raises(bh.BetahatError, match="from 1 to 7"):
        result.best(8)


def test_a_fit_can_stand_for_formula_and_data():
    robust = bh.lm(*PENGUINS, vcov="HC3")
    result = bh.step(robust)
    assert result.terms == bh.step(*PENGUINS).terms
    assert result.fit._model.covariance.estimator.name == "HC3"
    with pytest.raises(bh.BetahatError, match="classical"):
        bh.step(robust, criterion="p")


def test_the_printout_states_the_rule():
    assert "highest p-value, until adjusted R-squared stops improving" in str(
        bh.step(*PENGUINS, criterion="p")
    )
    result = bh.step(*PENGUINS, criterion="p", alpha=0.01)
    assert "while that is above 0.01" in str(result)
    assert json.loads(result.to_json())["terms"] == list(result.terms)


def test_limits():
    with pytest.raises(bh.LimitError, match=r"51 candidate terms.*max_size"):
        bh.subsets("y ~ .", numbers(80, 51))
    with pytest.raises(bh.LimitError, match=r"budget.*max_size.*step"):
        bh.subsets("y ~ .", numbers(60, 40), budget=1e6)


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
