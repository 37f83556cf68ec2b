import numpy as np
import pytest
from violations import sample

import betahat as bh

X = [8.0] * 7 + [19.0] + [8.0] * 3
Y = [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.5, 5.56, 7.91, 6.89]


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"vcov": "HC3"}])
@pytest.mark.parametrize("scale", [1, 1e-170, 1e170])
def test_a_row_that_alone_sets_a_slope_comes_first(options, scale):
    result = bh.check(bh.lm("y ~ x", {"x": np.array(X) * scale, "y": Y, "w": np.arange(1, 12)}, **options))
    assert (result.influential[0].row, result.influential[0].leverage) == (8, 1)
    assert result.strong_influence.startswith("Row 8 alone sets the slope of x ")
    assert "No single row" not in str(result)


def test_a_leverage_of_nearly_1_counts_even_if_the_row_lies_on_the_others_line():
    x = np.array(X) + np.linspace(0, 0.1, 11)
    others = bh.lm("y ~ x", {"x": np.delete(x, 7), "y": np.delete(Y, 7)})
    y = np.array(Y)
    y[7] = others.coef["(Intercept)"] + others.coef["x"] * x[7]
    result = bh.check(bh.lm("y ~ x", {"x": x, "y": y}))
    (row,) = (row for row in result.influential if row.row == 8)
    assert row.cooks_d < 1e-6 and 0.99 < row.leverage < 1
    assert result.strong_influence.startswith("Row 8 has a leverage of nearly 1")


@pytest.mark.parametrize("label", ["0", "z"])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 0 + g + x", "y ~ x * g"])
def test_a_row_alone_at_its_level_sets_no_slope(formula, label):
    data = sample(np.random.default_rng(1), 200)
    data["g"][30] = label
    result = bh.check(bh.lm(formula, data))
    assert result.influential[0].row == 31 and len(result.influential) == 6
    assert not result.strong_influence
    assert result.influence_verdict.startswith("Row 31 is alone at a level")


def test_two_rows_of_a_level_set_its_slope():
    data = sample(np.random.default_rng(1), 200)
    data["g"][[30, 90]] = "z"
    assert "Rows 31 and 91 alone set the slope of x:gz" in bh.check(bh.lm("y ~ x * g", data)).strong_influence


def test_rows_alone_at_their_levels_crowd_out_no_other():
    data = sample(np.random.default_rng(2), 70_000)
    data |= {"k": np.minimum(np.arange(70_000), 20), "z": (np.arange(70_000) == 69_000) * 2.5}
    data["x"][500], data["t"][3] = 300, np.nan
    result = bh.check(bh.lm("y ~ x + t + z + factor(k)", data))
    assert [row.row for row in result.influential][:6] == [69_001, 1, 2, 3, 5, 501]
    assert "Rows 1, 2, 3, 5, 6 and 14 others are each alone" in result.influence_verdict
    assert "Row 501 moves" in result.strong_influence


def test_many_coefficients_do_not_hide_a_row_that_moves_one():
    random = np.random.default_rng(3)
    data = {f"x{k}": random.normal(size=300) for k in range(40)} | {"y": random.normal(size=300)}
    data["x0"][9], data["y"][9] = 12, 6
    fit, without = bh.lm("y ~ .", data), bh.lm("y ~ .", {name: np.delete(c, 9) for name, c in data.items()})
    result, moved = bh.check(fit), abs(fit.coef["x0"] - without.coef["x0"]) / fit.se["x0"]
    bound = float(result.influence_verdict.split("by up to ")[1].split()[0])
    assert not result.strong_influence and 2 < moved < bound


def test_an_exact_fit_is_not_told_that_no_row_matters():
    assert "not judged" in bh.check(bh.lm("y ~ x", {"x": [1, 2], "y": [3, 5]})).influence_verdict
