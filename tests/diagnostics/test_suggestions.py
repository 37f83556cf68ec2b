import numpy as np
import pytest
from violations import sample

import betahat as bh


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


def test_weights_are_not_offered_if_a_dropped_row_could_not_have_one():
    data = sample(np.random.default_rng(8), 400, "constant variance")
    data["x"][0], data["y"][0] = 0, np.nan
    remedies = bh.check(bh.lm("y ~ x", data))["constant variance"].remedies
    assert remedies and not any("weights" in remedy.options for remedy in remedies)


@pytest.mark.parametrize("n", [300_000, 3_000_000])
def test_remedies_are_found_where_few_rows_are_usable(n):
    random = np.random.default_rng(0)
    x, y = random.uniform(1, 5, n), np.full(n, np.nan)
    y[5:45] = (x[5:45] - 3) ** 2 + random.normal(0, 0.1, 40)
    assert bh.check(bh.lm("y ~ x", {"x": x, "y": y}))["linearity"].remedies[0].formula == "y ~ x + I(x^2)"


@pytest.mark.parametrize("assumption", ["normality", "constant variance"])
@pytest.mark.parametrize("level", [0, 1000])
def test_the_log_is_offered_only_where_it_evens_out_the_errors(assumption, level):
    random = np.random.default_rng(1)
    x = random.uniform(1, 3, 1000)
    found = bh.check(bh.lm("y ~ x", {"x": x, "y": level + x * np.exp(random.normal(0, 0.5, 1000))}))[
        assumption
    ]
    assert found.status == "violated"
    assert any("log(y)" in remedy.formula for remedy in found.remedies) == (level == 0)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_the_interaction_of_two_factors_is_found_with_weights_and_an_empty_cell(unit):
    random = np.random.default_rng(3)
    g, h, w = random.integers(0, 3, 600), random.integers(0, 4, 600), random.uniform(1, 4, 600)
    h[(g == 0) & (h == 3)] = 2
    y = 3 * g + 2 * h + 2 * g * h + random.normal(size=600) / np.sqrt(w)
    data = {"y": y, "g": g, "h": h, "b": random.integers(0, 2, 600), "w": w * unit}
    remedy = bh.check(bh.lm("y ~ b + factor(g) + factor(h)", data, weights="w"))["linearity"].remedies[0]
    assert remedy.formula.endswith("+ factor(g):factor(h)")
