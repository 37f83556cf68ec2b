from itertools import combinations

import numpy as np
import polars as pl
import pytest
from oracle.searches import FORMULAS, Models, numbers, sample, uneven

import betahat as bh

PENGUINS = ("body_mass_g ~ .", "example:penguins")
CRITERIA = ("aic", "bic", "cp", "adj_r2")
UNEVEN = [
    "x + z + u + v + a + b + g",
    "ns(x, 4) + poly(z, 3) + u + v + t + g",
    "z * a + x * u + b + t",
    "x + twice + z + total + half + g + b",
    "0 + a + b + x + z + u + g",
    "a:b + x + z + u + v + g",
]


def least_by_size(table):
    return dict(table.filter(pl.col("size") > 0).group_by("size").agg(pl.col("rss").min()).rows())


@pytest.mark.parametrize("seed", range(len(FORMULAS)))
def test_each_size_equals_fitting_every_model(seed):
    formula, data, weights = sample(seed)
    models = Models(formula, data, weights)
    rel = 1e-6 if "single" in formula else 1e-9  # a column that is aliased to within float32's rounding
    table, least = bh.subsets(formula, data, weights=weights).table, models.least_rss()
    assert least_by_size(table) == pytest.approx(least, rel=rel)
    for terms, rss in table.filter(pl.col("size") > 0).select("terms", "rss").rows():
        assert models.whole(terms.split(" + "))
        assert models.fit(terms.split(" + ")).rss == pytest.approx(rss, rel=rel)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("terms", UNEVEN)
def test_each_criterion_gets_the_best_of_all_subsets(terms, seed):
    formula, data = f"y ~ {terms}", uneven(10 * UNEVEN.index(terms) + seed)
    models = Models(formula, data)
    for most, keep in [(None, ()), (2, ()), (5, ()), (None, models.labels[3:4])]:
        result, scores = bh.subsets(formula, data, most, keep=keep), models.scores(most, keep)
        for name in CRITERIA:
            chosen = frozenset(result.best(name)._model.design.terms.labels)
            assert scores[name][chosen] == pytest.approx(min(scores[name].values()), rel=1e-9)
            assert all(scores[name][s] > scores[name][chosen] + 1e-9 for s in scores[name] if s < chosen)
            if name != "adj_r2":
                assert result.table[name].min() == pytest.approx(scores[name][chosen], rel=1e-9)
        assert least_by_size(result.table) == pytest.approx(models.least_rss(most, keep), rel=1e-9)


@pytest.mark.parametrize("most", [3, 5, 6])
@pytest.mark.parametrize("kind", ["similar", "chain", "pairs", "close", "tied", "factor"])
def test_the_best_few_of_many_terms_are_those_of_trying_every_set(kind, most):
    random, n, p = np.random.default_rng(most), 60, 19
    x, coef = random.normal(size=(n, p)) + random.normal(size=(n, 1)), random.uniform(0.8, 1.2, p)
    if kind == "chain":
        x, coef = x.cumsum(axis=1), random.normal(size=p)
    elif kind == "pairs":  # each pair matters only together
        x[:, 1::2], coef[:-1] = x[:, :-1:2] + x[:, 1::2] / 20, coef[:-1:2].repeat(2) * np.tile([20, -20], 9)
    elif kind == "close":
        coef[2:] *= 1e-5
    elif kind == "tied":
        x, coef = np.linalg.qr(x - x.mean(axis=0)).Q, np.ones(p)
    y = x @ coef + {"close": 1e-5, "tied": 0}.get(kind, 1) * random.normal(size=n)
    data, dummies = pl.DataFrame(x, [f"x{j}" for j in range(p)]), np.arange(n) % 3 == np.c_[1:3]
    if kind == "factor":
        y, data = y + 6 * dummies[0], data.with_columns(g=np.tile(["a", "b", "c"], n // 3))
    columns = np.vstack([x.T, dummies, y])
    columns = np.linalg.qr((columns - columns.mean(axis=1, keepdims=True)).T, mode="r").T

    def least(size, *also):
        sets = [(*some, *also, -1) for some in combinations(range(p), size)]
        return np.square(np.linalg.qr(columns[sets].mT, mode="r")[:, -1, -1]).min()

    expected = {
        size: min(least(size), least(size - 1, p, p + 1) if kind == "factor" else np.inf)
        for size in range(1, most + 1)
    }
    found = bh.subsets("y ~ .", data.with_columns(y=y), most).table
    assert least_by_size(found) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("most", [3, 4])
def test_the_best_few_of_many_interactions_keep_their_margins(most):
    random, names = np.random.default_rng(most), "abcdefgh"
    columns = dict(zip(names, random.normal(size=(8, 80)), strict=True))
    columns |= {f"{u}:{v}": columns[u] * columns[v] for u, v in combinations(names, 2)}
    y = 2 * columns["c:f"] + columns["a:c"] + columns["h"] + random.normal(size=80)

    def rss(terms):
        return np.linalg.lstsq(np.column_stack([np.ones(80), *(columns[term] for term in terms)]), y)[1][0]

    expected = {
        size: min(rss(s) for s in combinations(columns, size) if set(":".join(s).split(":")) <= set(s))
        for size in range(1, most + 1)
    }
    found = bh.subsets(f"y ~ ({' + '.join(names)})^2", {"y": y, **{k: columns[k] for k in names}}, most)
    assert least_by_size(found.table) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_pruning_loses_no_best_model_among_terms_of_many_widths(seed):
    random, n, widths = np.random.default_rng(seed), 120, [1] * 7 + [2, 3, 5, 8]
    x = random.normal(size=(11, n)) + 0.5 * random.normal(size=n)
    y = random.uniform(0, 0.3, 11) @ x + random.normal(size=n)
    data = {"y": y, **{f"x{j}": column for j, column in enumerate(x)}}
    full = bh.lm("y ~ " + " + ".join(f"poly(x{j}, {width})" for j, width in enumerate(widths)), data)
    gram = np.cov(y, full.design_matrix().to_numpy()[:, 1:].T) * (n - 1)
    masks = (np.arange(2**11)[:, None] >> np.arange(11) & 1).astype(bool).repeat(widths, axis=1)
    blocks = np.where(masks[:, :, None] & masks[:, None], gram[1:, 1:], np.eye(sum(widths)))
    products, rank = gram[0, 1:] * masks, masks.sum(axis=1) + 1
    rss = gram[0, 0] - np.vecdot(products, np.linalg.solve(blocks, products[..., None])[..., 0])
    scores = {
        "aic": n * np.log(rss) + 2 * rank,
        "bic": n * np.log(rss) + np.log(n) * rank,
        "cp": rss / full.rse**2 + 2 * rank,
        "adj_r2": rss / (n - rank),
    }
    for name, values in scores.items():
        assert bh.subsets(full, criterion=name).fit.rss == pytest.approx(rss[values.argmin()], rel=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_subsets_never_lose_to_step(seed):
    fit = bh.lm("y ~ x + z * a + u + ns(v, 3) + t + b + g", uneven(seed))
    result = bh.subsets(fit)
    for direction in ("backward", "forward", "both"):
        for name, sign in {"aic": 1, "bic": 1, "adj_r2": -1}.items():
            stepwise = bh.step(fit, direction=direction, criterion=name).fit
            assert sign * getattr(result.best(name), name) <= sign * getattr(stepwise, name) + 1e-9


def test_the_table_shows_a_best_model_that_a_wider_term_outfits():
    random, g = np.random.default_rng(1), np.arange(90) % 15
    x = random.normal(size=90)
    data = {"x": x, "g": g, "y": 0.4 * x + 0.3 * random.normal(size=15)[g] + random.normal(size=90)}
    result = bh.subsets("y ~ x + factor(g)", data)
    assert result.table["terms"].to_list() == ["x", "factor(g)", "x + factor(g)"]
    assert result.on_path.tolist() == [False, True, True]
    assert (result.terms, result.best(1).formula) == (("x",), "y ~ factor(g)")
    assert "the last has the least RSS" in str(result)


def test_the_best_model_may_have_no_terms():
    result = bh.subsets("y ~ .", numbers(200, 3))
    assert (result.terms, result.fit.formula, result.best(0).formula) == ((), "y ~ 1", "y ~ 1")
    assert result.table.select("size", "terms").row(0) == (0, "1")
    assert result.table["bic"].arg_min() == 0


def test_more_columns_than_rows():
    data = numbers(8, 9, real=2)
    table = bh.subsets("y ~ .", data, 4).table
    assert least_by_size(table) == pytest.approx(Models("y ~ .", data).least_rss(4), rel=1e-8)
    assert table["cp"].is_nan().all()
    with pytest.raises(bh.DataError, match="Cp needs"):
        bh.subsets("y ~ .", data, 2, criterion="cp")
    assert bh.subsets("y ~ .", numbers(60, 300, real=3, shared=0), 3).terms == ("x0", "x1", "x2")


def test_keep_pins_terms_and_their_margins():
    formula, data, _ = sample(3)
    table = bh.subsets(formula, data, keep=["z:b"]).table
    assert least_by_size(table) == pytest.approx(Models(formula, data).least_rss(keep=("z", "b", "z:b")))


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
        found = least_by_size(bh.subsets("y ~ .", data, most).table)
        assert found == pytest.approx(dict(enumerate(least[:most], 1)), rel=1e-9)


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


def test_limits():
    with pytest.raises(bh.LimitError, match=r"51 candidate terms.*max_size"):
        bh.subsets("y ~ .", numbers(80, 51))
    with pytest.raises(bh.LimitError, match=r"budget.*max_size.*step"):
        bh.subsets("y ~ .", numbers(60, 40), budget=1e6)
