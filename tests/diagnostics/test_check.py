import numpy as np
import polars as pl
import pytest
from scipy import signal, stats

import betahat as bh
from betahat.design import model_frame
from betahat.diagnostics import suggestions
from betahat.diagnostics.durbin_watson import _below_zero

BREAKS = {
    "linearity": lambda x, e, size: e + 1.2 * size * (x - 3) ** 2,
    "independence": lambda x, e, size: signal.lfilter([1], [1, -0.7 * size], e),
    "constant variance": lambda x, e, size: e * x ** (1.5 * size),
    "normality": lambda x, e, size: np.expm1(size * e) / size,
}


def sample(rng, n, broken=None, size=1.0):
    x, e = rng.uniform(1, 5, n), rng.normal(size=n)
    errors = BREAKS[broken](x, e, size) if broken else e
    return {"y": 60 + 4 * x + errors, "x": x, "t": np.arange(n) / n, "g": rng.choice([*"abc"], n)}


@pytest.mark.parametrize(("n", "weights", "reps"), [(30, None, 500), (150, "1/x^2", 500), (5001, None, 400)])
def test_each_test_rejects_5_percent_of_true_assumptions(n, weights, reps):
    rng, p_values = np.random.default_rng(1), []
    for _ in range(reps):
        data = sample(rng, n, weights and "constant variance", 2 / 3)
        p_values.append(
            [found.p_value for found in bh.check(bh.lm("y ~ x + t", data, weights=weights), 1e-9)]
        )
    rates = np.mean(np.array(p_values) < 0.05, axis=0)
    assert ((rates > 0.02) & (rates < 0.08)).all(), rates


@pytest.mark.parametrize("broken", BREAKS)
def test_a_plainly_broken_assumption_is_nearly_always_found(broken):
    rng = np.random.default_rng(2)
    found = [bh.check(bh.lm("y ~ x + t", sample(rng, 150, broken)))[broken].status for _ in range(50)]
    assert found.count("violated") >= 48


@pytest.mark.parametrize("broken", BREAKS)
def test_many_rows_do_not_make_a_small_departure_matter(broken):
    found = bh.check(bh.lm("y ~ x", sample(np.random.default_rng(3), 200_000, broken, 0.04)))[broken]
    assert found.p_value < 1e-4
    assert (found.status, found.remedies) == ("slight", ())


@pytest.mark.parametrize("n", [60, 40_000])
def test_chunks_of_any_size_join_up(n, monkeypatch):
    rng = np.random.default_rng(4)
    data = sample(rng, n) | {"h": rng.integers(9, size=n), "k": rng.integers(8, size=n)}
    if n > 1000:  # stretches in which only a row or two is usable
        data["t"][: n - 3000][rng.uniform(size=n - 3000) > 0.002] = np.nan
    fit = bh.lm("y ~ x + t + factor(h) + factor(k):t", data, weights="x")
    whole = bh.check(bh.lm(fit.formula, pl.DataFrame(data).drop_nans(), weights="x"))

    def tiny_chunks(self, width=0, fleeting=False, checked=False, chunks=model_frame.ModelFrame.chunks):
        for chunk in chunks(self, width):
            rows = np.arange(self.batch.size)[chunk.within]
            for part in np.split(rows, [cut for cut in (1, 2, 4, 7, 8, 200) if cut < len(rows)]):
                yield model_frame.Chunk(self.block(part, len(part)), self, part)

    monkeypatch.setattr(model_frame.ModelFrame, "chunks", tiny_chunks)
    pieces = bh.check(bh.lm(fit.formula, data, weights="x"))
    for name in ("statistic", "p_value", "size"):
        np.testing.assert_allclose(pieces.table[name], whole.table[name], rtol=1e-7)
    assert [row.cooks_d for row in pieces.influential] == pytest.approx(
        [r.cooks_d for r in whole.influential]
    )


def test_normality_at_many_rows_is_jarque_bera():
    fit = bh.lm("y ~ x", sample(np.random.default_rng(5), 80_000))
    found = bh.check(fit)["normality"]
    assert found.test == "Jarque-Bera"
    assert (found.statistic, found.p_value) == pytest.approx(tuple(stats.jarque_bera(fit.residuals)))


@pytest.mark.parametrize(
    ("above", "below", "ratio"), [(1, 1, 0.3), (3, 40, 1e-3), (60, 30, 0.1), (49, 49, 0.99)]
)
def test_the_exact_distribution_against_f(above, below, ratio):
    weights = np.repeat([1 / above, -ratio / below], [above, below])
    assert _below_zero(weights) == pytest.approx(stats.f.cdf(ratio, above, below), rel=1e-9, abs=0)


@pytest.mark.parametrize("broken", BREAKS)
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ . - t", {"reference": {"g": "b"}}),
        ("y ~ 0 + x", {"vcov": "HC1"}),
        ('y ~ `it\'s "x"` + g + offset(t)', {}),
        ("y ~ log(x) + poly(t, 2)", {"weights": "1/(1 + t)", "vcov": "HAC", "lags": 2}),
        ("sqrt(y) ~ x * g", {"cluster": "g"}),
        ("y ~ ns(x, 1)", {}),
    ],
)
def test_every_remedy_runs(broken, formula, options):
    data = sample(np.random.default_rng(6), 150, broken)
    data['it\'s "x"'] = data["x"]
    result = bh.check(bh.lm(formula, data, **options))
    for remedy in (remedy for assumption in result for remedy in assumption.remedies):
        assert remedy.call in str(result)
        assert all(remedy.options[name] == value for name, value in options.items() if name != "vcov")
        assert str(eval(remedy.call, {"bh": bh, "data": data}))


@pytest.mark.parametrize(
    ("effect", "formula", "term"),
    [
        (lambda d: (d["x"] - 3) ** 2, "y ~ t + x", "I(x^2)"),
        (lambda d: (d["x"] - 3) ** 3, "y ~ t + x", "I(x^2) + I(x^3)"),
        (lambda d: (d["x"] - 3) ** 3, "y ~ t + poly(x, 2)", "I(x^3)"),
        (lambda d: 6 * d["x"] * d["t"], "y ~ t + x", "t:x"),
        (lambda d: 4 * d["x"] * (d["g"] == "a"), "y ~ x + g", "x:g"),
    ],
)
def test_the_remedy_for_a_curve_cures_it(effect, formula, term):
    data = sample(np.random.default_rng(7), 300)
    data["y"] += effect(data)
    remedy = bh.check(bh.lm(formula, data))["linearity"].remedies[0]
    assert remedy.formula == f"{formula} + {term}"
    assert bh.check(bh.lm(remedy.formula, data), 0.01)["linearity"].status == "ok"


def test_the_remedy_for_unequal_variance_cures_it():
    data = sample(np.random.default_rng(8), 400, "constant variance", 2 / 3)
    robust, weighted, *_ = bh.check(bh.lm("y ~ t + x", data))["constant variance"].remedies
    assert (robust.options, weighted.options) == ({"vcov": "HC3"}, {"weights": "1/x^2"})
    assert bh.check(bh.lm("y ~ t + x", data, **weighted.options))["constant variance"].status == "ok"


def test_it_points_out_influence_collinearity_and_the_order_of_rows():
    data = sample(np.random.default_rng(9), 40)
    data["x"][7], data["y"][2] = 30, np.nan
    result = bh.check(bh.lm("y ~ x + t + I(t + 0.01 * sin(99 * t))", data))
    assert result.influential[0].row == 8
    assert "Row 8 moves" in str(result)
    assert list(result.collinear) == ["t", "I(t + 0.01 * sin(99 * t))"]
    assert "meaningful order" in result["independence"].verdict


def test_group_means_cannot_curve():
    result = bh.check(bh.lm("y ~ g", sample(np.random.default_rng(10), 40)))
    assert [found.status == "untested" for found in result] == [True, False, False, False]


def test_weights_are_not_offered_if_a_dropped_row_could_not_have_one():
    data = sample(np.random.default_rng(8), 400, "constant variance")
    data["x"][0], data["y"][0] = 0, np.nan
    remedies = bh.check(bh.lm("y ~ x", data))["constant variance"].remedies
    assert remedies and not any("weights" in remedy.options for remedy in remedies)


@pytest.mark.parametrize(
    ("formula", "curve", "offered"),
    [
        ("y ~ x", lambda x: np.exp(x / 3), True),
        ("y ~ 0 + x", lambda x: np.exp(x / 3), False),
        ("y ~ x", np.sqrt, False),
        ("y ~ x", lambda x: 9 + (x - 5) ** 2, False),
    ],
)
def test_the_log_is_offered_only_for_a_curve_that_it_straightens(formula, curve, offered):
    random = np.random.default_rng(0)
    x = random.uniform(1, 10, 500)
    fit = bh.lm(formula, {"x": x, "y": curve(x) * np.exp(random.normal(0, 0.01 * x))})
    remedies = bh.check(fit)["linearity"].remedies
    assert remedies
    assert any("log(y)" in remedy.formula for remedy in remedies) == offered


def test_the_robust_errors_offered_exist_where_a_row_is_alone_at_its_level():
    x = np.linspace(1, 10, 200)
    data = {"x": x, "g": ["a", *["b"] * 199], "y": x * np.random.default_rng(0).normal(size=200)}
    remedy = bh.check(bh.lm("y ~ x + g", data))["constant variance"].remedies[0]
    assert "vcov" in remedy.options
    assert np.isfinite(bh.lm(remedy.formula, data, **remedy.options).se).all()


@pytest.mark.parametrize("sampled", [5000, 1])
def test_remedies_are_found_where_few_rows_are_usable(sampled, monkeypatch):
    monkeypatch.setattr(suggestions, "_SAMPLE_ROWS", sampled)
    random = np.random.default_rng(0)
    x, y = random.uniform(1, 5, 300_000), np.full(300_000, np.nan)
    y[5:45] = (x[5:45] - 3) ** 2 + random.normal(0, 0.1, 40)
    assert bh.check(bh.lm("y ~ x", {"x": x, "y": y}))["linearity"].remedies[0].advice == "Add I(x^2)"
