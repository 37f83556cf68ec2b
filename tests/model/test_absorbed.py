"""A fit with absorbed effects is that of the same model with dummies."""

import pickle
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")


def panel(seed, workers=60, years=5, firms=8, moving=0.3, islands=1):
    random, n = np.random.default_rng(seed), workers * years
    worker, year = np.divmod(np.arange(n), years)
    moves = (random.random(n) < moving) * random.choice([-1, 1], n)
    firm = (
        random.integers(firms, size=workers)[:, None] + moves.reshape(-1, years).cumsum(axis=1)
    ).ravel() % firms
    firm += firms * (worker % islands)
    x = random.normal(size=n) + random.normal(size=workers)[worker]
    columns = {"worker": worker, "year": 2000 + year, "firm": firm, "region": firm // 4, "x": x}
    columns |= {
        "z": random.normal(5, 2, n),
        "w": random.uniform(0.2, 3, n),
        "g": random.choice(list("abcdefghi"), n),
    }
    columns |= {
        "school": random.integers(8, 20, workers)[worker],
        "age": random.integers(20, 50, workers)[worker] + year,
    }
    y = x + random.normal(size=workers)[worker] + np.sin(firm) + year / 3 + random.normal(size=n)
    return pl.DataFrame({**columns, "y": y})[random.permutation(n)]


def without_singletons(data, absorbed):
    while True:
        kept = data.filter(*(pl.len().over(term.split(":")) > 1 for term in absorbed))
        if len(kept) == len(data):
            return data
        data = kept


def with_dummies(right, absorbed, data, **options):
    data = without_singletons(data.drop_nulls(), absorbed)
    keys = {f"k{at}": pl.concat_str(term.split(":"), separator="_") for at, term in enumerate(absorbed)}
    data = data.with_columns(**keys)
    return bh.lm(f"y ~ {' + '.join(f'factor({k})' for k in keys)} + {right}", data, **options), data


ABSORBED = [
    ["worker"],
    ["worker", "year"],
    ["year", "worker", "firm"],
    ["worker", "firm", "region"],
    ["worker", "region:year", "year"],
    ["firm:year", "worker", "g"],
    ["worker", "year", "age"],
]


@pytest.mark.parametrize("absorbed", ABSORBED, ids="+".join)
@pytest.mark.parametrize("seed", range(6))
def test_it_equals_the_model_with_dummies(absorbed, seed):
    data = panel(seed, islands=1 + seed % 3, moving=(0.3, 0.03)[seed % 2])
    data = data.with_columns(z=pl.when(pl.int_range(pl.len()) % (4 + seed) > 0).then("z"))
    right = ("x + z", "x * g + school + z", "age + poly(x, 2, raw = TRUE) + z + I(z + school)")[seed % 3]
    options = [{}, {"weights": "w"}, {"vcov": "HC1"}, {"vcov": "HC2", "weights": "w"}, {"vcov": "HAC"}, {}][
        seed
    ]
    fit = bh.lm(f"y ~ {right} | {' + '.join(absorbed)}", data, **options)
    dummies, rows = with_dummies(right, absorbed, data, **options)
    assert_allclose(fit.coef, [dummies.coef[name] for name in fit.coef], rtol=1e-9)
    assert_allclose(fit.se, [dummies.se[name] for name in fit.coef], rtol=1e-8)
    for name in ("n", "df_resid", "rss", "tss", "r2", "adj_r2", "loglik", "aic", "bic"):
        assert getattr(fit, name) == pytest.approx(getattr(dummies, name), rel=1e-10)
    assert_allclose(fit.residuals, dummies.residuals, atol=1e-10)
    assert_allclose(fit.augment()["leverage"], dummies.augment()["leverage"], atol=1e-9)
    new = rows.with_columns(x=pl.col("x") + 1, w=1.0)
    limits = (model.predict(new, "prediction").select("lower", "upper") for model in (fit, dummies))
    assert_allclose(*limits, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(("moving", "islands"), [(0.9, 1), (0.04, 1), (0.04, 7)])
@pytest.mark.parametrize("absorbed", ABSORBED[2:4], ids="+".join)
def test_many_levels_well_or_poorly_connected(absorbed, moving, islands):
    data = panel(1, workers=700, firms=350 // islands, moving=moving, islands=islands)
    if moving > 0.5:
        data = data.with_columns(pl.col("firm").shuffle(1))
    fit = bh.lm(f"y ~ x + school + z | {' + '.join(absorbed)}", data, weights="w")
    dummies, _ = with_dummies("x + school + z", absorbed, data, weights="w")
    assert_allclose(
        [fit.coef, fit.se],
        [[each[name] for name in fit.coef] for each in (dummies.coef, dummies.se)],
        rtol=1e-10,
    )
    assert fit.df_resid == dummies.df_resid
    assert_allclose(fit.residuals, dummies.residuals, atol=1e-9)


def exact_slope(data):
    """In a balanced panel, the two means and the grand mean are the effects."""

    def within(name):
        table = np.array(list(map(Fraction, data.sort("worker", "year")[name]))).reshape(-1, 5)
        return (
            table - table.sum(axis=1)[:, None] / 5 - table.sum(axis=0) / len(table) + table.sum() / table.size
        )

    x, y = within("x"), within("y")
    slope = (x * y).sum() / (xx := (x * x).sum())
    return (
        float(slope),
        float(((y - slope * x) ** 2).sum()),
        float((((y - slope * x) * x) ** 2).sum() / xx**2) ** 0.5,
    )


@pytest.mark.parametrize("size", [1e2, 1e4, 1e7, 1e10])
@pytest.mark.parametrize("column", ["x", "y"])
def test_ten_digits_where_the_effects_explain_nearly_all(size, column):
    data = panel(2).with_columns(pl.col(column) + size * (pl.col("worker").sin() + pl.col("year").cos()))
    fit = bh.lm("y ~ x | worker + year", data, vcov="HC0")
    assert_allclose([fit.coef["x"], fit.rss, fit.se["x"]], exact_slope(data), rtol=1e-10)


@pytest.mark.parametrize("unit", [1e-190, 1e190])
def test_extreme_units(unit):
    plain = bh.lm("y ~ x + z | worker + firm", panel(3))
    scaled = bh.lm("y ~ x + z | worker + firm", panel(3).with_columns(pl.col("x", "y") * unit))
    assert_allclose(
        [scaled.coef["x"], scaled.se["x"], scaled.r2], [plain.coef["x"], plain.se["x"], plain.r2], rtol=1e-10
    )


def test_what_the_effects_explain_is_aliased_or_perfect():
    data = panel(4).with_columns(tenth=pl.col("school") / 10, flat=pl.col("worker").sin() + 2 * pl.col("x"))
    fit = bh.lm("y ~ tenth + age + x | worker + year", data)
    assert (
        np.isnan(fit.coef).tolist() == [True, True, False] and "the absorbed effects explain" in fit.notes[0]
    )
    assert "perfect" in " ".join(bh.lm("flat ~ x | worker + year", data).notes)
    assert np.isnan(fit.predict(data.head(2).with_columns(age=pl.col("age") + 1))).all()


@pytest.mark.parametrize("seed", range(8))
def test_dependencies_among_columns_and_effects(seed):
    data = panel(seed, workers=(60, 500)[seed % 2], firms=(8, 400)[seed % 2], moving=0.5)
    data = data.with_columns(h=pl.col("w") > 1, k=pl.col("z") > 5, near=pl.col("x") + 1e-9 * pl.col("w") ** 2)
    right = "x + near + z + I(x - z + firm) + h:k"
    fit = bh.lm(f"y ~ {right} | worker + firm + year", data, weights="w")
    dummies, _ = with_dummies(right, ["worker", "firm", "year"], data, weights="w")
    assert_allclose(fit.coef, [dummies.coef[name] for name in fit.coef], rtol=1e-9)
    assert fit.df_resid == dummies.df_resid


def test_singletons_go_one_after_another():
    chain = {"a": [1, 1, 2, 2, 3, 3, 3, 4], "b": [1, 2, 2, 3, 3, 4, 4, 4]}
    data = pl.DataFrame(chain).with_columns(
        pl.col("a", "b") + 100, x=pl.int_range(8) ** 2, y=pl.int_range(8) % 3
    )
    data = pl.concat([data, panel(5).select(a="worker", b="year", x="x", y="y")], how="vertical_relaxed")
    data = data.with_columns(
        g=pl.when(pl.col("a") == 101).then(pl.lit("gone")).otherwise(pl.format("g{}", pl.col("y") > 0))
    )
    fit = bh.lm("y ~ x + g | a + b", data)
    assert fit.n == 302 and len(fit.coef) == 2 and "Dropped 6 singletons" in fit.notes[0]
    assert "Absorbed: a (61 levels), b (6 levels)" in fit.summary() and "Within R-squared" in fit.summary()


@pytest.mark.parametrize(
    "key",
    [
        pl.col("worker") * 10**14 + 1,
        pl.col("worker") / 7,
        pl.format("w{}", "worker"),
        pl.format("w{}", "worker").cast(pl.Categorical),
        pl.col("worker").cast(pl.Date),
        pl.col("worker").cast(pl.Datetime("ms")),
    ],
)
def test_keys_of_any_type_and_model_files(key, tmp_path):
    plain, data = bh.lm("y ~ x | worker + firm^year", panel(6)), panel(6).with_columns(worker=key)
    fit = bh.lm("y ~ x | worker + firm:year", data)
    assert_allclose(fit.coef, plain.coef, rtol=1e-12)
    fit.save(tmp_path / "model.json")
    rows = without_singletons(data, ["worker", "firm:year"])
    for model in (fit, bh.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert str(model) == str(fit) and model.effects("worker") == fit.effects("worker")
        assert_allclose(model.predict(rows), fit.fitted, atol=1e-10)


def test_effects_add_up_to_the_fitted_values():
    data = panel(7, islands=2)
    fit = bh.lm("y ~ x | worker + firm", data)
    workers, firms = fit.effects("worker"), fit.effects("firm")
    added = [
        workers[str(w)] + firms[str(f)] + fit.coef["x"] * x
        for w, f, x in data.select("worker", "firm", "x").rows()
    ]
    assert_allclose(added, fit.fitted, atol=1e-10)
    assert list(firms) == sorted(firms, key=int) and firms["0"] == firms["9"] == 0 and "8" not in firms
    assert np.isnan(fit.predict({"x": 0, "worker": [0, 0], "firm": ["3", "11"]})).tolist() == [False, True]
    with pytest.raises(bh.DataError, match="worker is '777' in row 2"):
        fit.predict({"x": 0, "worker": [0, 777], "firm": 3})


def sandwich(fit, rows, clusters, parameters):
    columns, sums = fit.design_matrix().to_numpy()[:, ~np.isnan(fit.coef)], 0
    scores = pl.DataFrame(columns * fit.residuals[:, None] @ np.linalg.inv(columns.T @ columns))
    for sign, names in (
        [(1, clusters[:1]), (1, clusters[1:]), (-1, clusters)] if clusters[1:] else [(1, clusters)]
    ):
        totals = scores.hstack(rows.select(names)).group_by(names).sum().drop(names).to_numpy()
        sums = sums + sign * totals[:, -1] @ totals[:, -1]
    count = min(rows[name].n_unique() for name in clusters)
    return (sums * count / (count - 1) * (fit.n - 1) / (fit.n - parameters)) ** 0.5, count - 1


@pytest.mark.parametrize(
    ("clusters", "within"),
    [(["worker"], 59), (["g"], 0), (["school"], 59), (["name"], 59), (["worker", "g"], 59)],
)
def test_effects_within_clusters_cost_no_degrees_of_freedom(clusters, within):
    data = panel(8).with_columns(name=pl.format("s{}", "school"))
    fit = bh.lm("y ~ x | worker + year", data, cluster=clusters)
    dummies, rows = with_dummies("x", ["worker", "year"], data)
    error, df = sandwich(dummies, rows, clusters, dummies.n - dummies.df_resid - within)
    assert (fit.se["x"], bh.test(fit, "x").df) == (pytest.approx(error, rel=1e-9), df)


def test_two_way_clusters_are_made_semidefinite():
    fit = bh.lm("y ~ x + factor(year)", panel(9), cluster=["worker", "year"])
    assert np.linalg.eigvalsh(fit.vcov).min() > -1e-12 and "negative eigenvalues" in " ".join(fit.notes)


def test_a_semidefinite_covariance_keeps_its_digits_beside_a_timestamp():
    repaired = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        y, x, t, z = random.normal(size=(4, 60))
        a, b = random.integers(4, size=(2, 60))
        data = {"y": y, "x": x, "t": 1.7e9 + 1e6 * t, "z": 1e5 * z, "a": a, "b": b}
        one, other = (bh.lm(f"y ~ {terms}", data, cluster=["a", "b"]) for terms in ("x + t + z", "z + t + x"))
        assert dict(one.se) == pytest.approx(dict(other.se), rel=1e-8, abs=0)
        repaired += "negative eigenvalues" in " ".join(one.notes)
    assert repaired > 5


def test_streamed_rows(streaming, tmp_path):
    data = panel(10, workers=900, firms=400).with_columns(pl.format("w{}", "worker").alias("worker"))[:4000]
    data.write_csv(tmp_path / "panel.csv")
    fits = [
        bh.lm("y ~ x + g | worker + firm + year", d, cluster=["school", "firm"])
        for d in (data, tmp_path / "panel.csv")
    ]
    assert fits[1]._model.scan.rows.streamed and fits[0].df_resid == fits[1].df_resid
    assert_allclose(*([fit.coef, fit.se] for fit in fits), rtol=1e-9)


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_anova_of_terms(kind):
    data = panel(11).with_columns(h=pl.col("g") < "d")
    ours = bh.anova(bh.lm("y ~ x * h + z | worker", data), type=kind).table
    theirs = bh.anova(with_dummies("x * h + z", ["worker"], data)[0], type=kind).table[1:]
    assert_allclose(ours.drop("term"), theirs.drop("term"), rtol=1e-8)


@pytest.mark.parametrize(
    ("small", "dummies"),
    [
        ("x", "x"),
        ("x | year", "x + factor(year)"),
        ("x + factor(year)", "x + factor(year)"),
        ("I(2 * x) | year + worker", "x + factor(year) + factor(worker)"),
        ("1 | worker + year", "factor(year) + factor(worker)"),
    ],
)
def test_anova_of_models(small, dummies):
    data = panel(12)
    ours = bh.anova(bh.lm(f"y ~ {small}", data), bh.lm("y ~ x + z | worker + year", data)).table
    theirs = bh.anova(bh.lm(f"y ~ {dummies}", data), with_dummies("x + z", ["worker", "year"], data)[0]).table
    assert_allclose(ours, theirs, rtol=1e-8)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("x | year", "x + z + factor(year) + g"),
        ("x | year", "x + z + factor(year) | worker"),
        ("x + C(year)", "x + z | year + worker"),
        ("x + as.factor(year)", "x + z | year + worker"),
        ("x | region:year", "x + z + factor(region) * factor(year)"),
    ],
)
def test_models_are_nested_however_their_effects_are_written(small, large):
    data = panel(12)
    one, other = (bh.lm(f"y ~ {terms}", data) for terms in (small, large))
    wanted = (one.rss - other.rss) / (one.df_resid - other.df_resid) / other.rse**2
    assert bh.anova(one, other).table["statistic"][1] == pytest.approx(wanted)


def test_dummies_that_lack_a_margin_do_not_span_absorbed_cells():
    data = panel(12)
    large = bh.lm("y ~ x:factor(region) + factor(region):factor(year) + z + w + school + age", data)
    with pytest.raises(bh.BetahatError, match="not nested"):
        bh.anova(bh.lm("y ~ 1 | region:year", data), large)


def test_groups():
    fits = bh.lm_by("y ~ x | worker", panel(13), by="region", cluster=["worker", "year"])
    alone = bh.lm("y ~ x | worker", panel(13).filter(region=1), cluster=["worker", "year"])
    assert_allclose(fits.tidy()["std_error"][1], alone.se["x"])


def test_dummies_for_many_levels_get_advice():
    notes = " ".join(bh.lm("y ~ school + x + factor(worker)", panel(14, workers=120)).notes)
    assert (
        "| worker" in notes
        and "school and the rest of factor(worker)" in notes
        and "So school cannot" in notes
    )


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (lambda d: bh.lm("y ~ x | worker | year", d), "one |"),
        (lambda d: bh.lm("y ~ x | worker * year", d), "a:b"),
        (lambda d: bh.lm("y ~ x + (1 | worker)", d), "Random effects"),
        (lambda d: bh.lm("y ~ x | worker[z]", d), "z:factor(worker)"),
        (lambda d: bh.lm("y ~ x | wroker", d), "Did you mean 'worker'"),
        (lambda d: bh.lm("y ~ x | z", d), "alone at their level of z"),
        (lambda d: bh.lm("y ~ x", d, cluster=["g", "firm", "year"]), "one column or two"),
        (lambda d: bh.lm("y ~ x | g", d, vcov="HC1").predict(d, "confidence"), "none for the absorbed"),
        (lambda d: bh.anova(bh.lm("y ~ x | g", d), bh.lm("y ~ x | worker", d)), "not nested"),
        (lambda d: bh.lm("y ~ x | worker + firm", panel(0, 9000, firms=3500), vcov="HC3"), "too large"),
    ],
)
def test_refusals(job, words):
    with pytest.raises(bh.BetahatError) as caught:
        job(panel(15))
    assert words in str(caught.value)


def test_enough_levels_to_share_among_threads():
    data = panel(3, workers=41_000, years=3, firms=400, moving=0.9).with_columns(pl.col("firm").shuffle(1))
    fit, dummies = (
        bh.lm("y ~ x | worker + year + firm", data),
        bh.lm("y ~ x + factor(firm) | worker + year", data),
    )
    assert_allclose([fit.coef["x"], fit.se["x"]], [dummies.coef["x"], dummies.se["x"]], rtol=1e-10)
    assert fit.df_resid == dummies.df_resid
    assert_allclose(pickle.loads(pickle.dumps(fit)).residuals, dummies.residuals, atol=1e-9)


@pytest.mark.parametrize("cluster", ["firm", ["firm", "year"]])
def test_a_redundant_factor_within_the_clusters_changes_no_error(cluster):
    data = panel(1, moving=0)  # each worker stays at one firm
    short, long = (bh.lm(f"y ~ x | worker + year{more}", data, cluster=cluster) for more in ("", " + firm"))
    assert_allclose(long.se, short.se, rtol=1e-10)
