"""A search with absorbed effects is the search that keeps their dummies."""

import numpy as np
import polars as pl
import pytest

import betahat as bh

KEPT = ["factor(firm)", "factor(year)"]
NUMBERS = ["rss", "r2", "adj_r2", "aic", "bic"]


def panel(seed, rows=120):
    random = np.random.default_rng(seed)
    firm, year = np.arange(rows) % 12, np.arange(rows) // 12 % 5
    a, b, c = random.normal(size=(3, rows)) + firm / 4
    g, h = random.choice(list("pqr"), rows), random.choice(list("uv"), rows)
    y = seed % 3 * (a + (g == "q") + b * (h == "u")) + firm + year + random.normal(size=rows)
    columns = {"y": y, "a": a + 100, "b": b, "c": c, "g": g, "h": h, "size": firm**2.0}
    return pl.DataFrame(columns).with_columns(firm=firm, year=year, w=random.uniform(0.5, 2, rows))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("effects", [1, 2])
@pytest.mark.parametrize("terms", ["a + b + c + g", "a + size + b * h + g", "a + g:h + b:g", "c + b:h"])
def test_searches_match_those_that_keep_the_dummies(terms, effects, seed):
    data, kept, weights = panel(seed), KEPT[:effects], "w" if seed % 2 else None
    absorbed = bh.lm(f"y ~ {terms} | {' + '.join(['firm', 'year'][:effects])}", data, weights=weights)
    dummies = bh.lm(f"y ~ {' + '.join(kept)} + {terms}", data, weights=weights)
    for direction, criterion in [
        ("backward", "aic"),
        ("forward", "bic"),
        ("both", "p"),
        ("forward", "adj_r2"),
    ]:
        found = bh.step(absorbed, None, direction, criterion)
        wanted = bh.step(dummies, None, direction, criterion, keep=kept)
        assert found.table["term"].to_list() == wanted.table["term"].to_list()
        for name in (*NUMBERS, "df_resid", "p_value"):
            assert found.table[name].to_list() == pytest.approx(wanted.table[name].to_list(), nan_ok=True)
        assert (found.fit.rss, found.fit.r2) == pytest.approx((wanted.fit.rss, wanted.fit.r2))
        assert bh.lm(found.fit.formula, data, weights=weights).rss == pytest.approx(found.fit.rss)
        assert not any("origin" in note for note in found.notes)
    found, wanted = bh.subsets(absorbed), bh.subsets(dummies, keep=kept)
    rows = [each.table.filter(pl.col("size") > least) for each, least in ((found, 0), (wanted, effects))]
    for name in (*NUMBERS, "cp"):
        assert rows[0][name].to_list() == pytest.approx(rows[1][name].to_list())
    assert found.fit.bic == pytest.approx(wanted.fit.bic)


def test_cv_refuses_absorbed_effects():
    fit = bh.lm("y ~ a + b | firm", panel(1))
    for model in (fit, bh.step(fit)):
        for folds in (5, "loo", "year"):
            with pytest.raises(bh.BetahatError, match=r"absorbed effects.*move firm among"):
                bh.cv(model, folds)


def test_two_way_clusters_need_their_folds_named():
    data = panel(1)
    fit = bh.lm("y ~ a + b", data, cluster=["firm", "year"])
    for folds in (5, "loo"):
        with pytest.raises(bh.BetahatError, match='folds="firm"'):
            bh.cv(fit, folds)
    result = bh.cv(fit, "firm")
    assert result.mse == pytest.approx(bh.cv(bh.lm("y ~ a + b", data), "firm").mse)
    assert any("clusters of year" in note for note in result.notes)
