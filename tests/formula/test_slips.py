"""What students type in formulas and conditions, each answered with what to write."""

import pytest

import betahat as bh

DATA = {"y": [3.0, 1, 4, 1, 5, 9], "x": [1, 2, 3, 5, 8, 9], "g": ["a", "b"] * 3}
FIT = bh.lm("y ~ x", DATA)


@pytest.mark.parametrize(
    ("formula", "answer"),
    [
        ("lm(y ~ x)", "Only the formula"),
        ("y ~ x, data = d", "outside the formula's quotes"),
        ("y ~ 2x", "I(2 * x)"),
        ("y ~ b0 + b1 * x", "Leave the coefficients out"),
        ("y ~ x\u00b2", "I(x^2)"),
        ("y \u223c x", "keyboard's ~"),
        ("y ~ x \u2212 1", "keyboard's -"),
        ("d.y ~ d.x", "write y."),
        ("y ~ i.g", "factor(g)"),
        ("y ~ x##g", "a:b"),
        ("y ~ L.x", 'data["x"].shift(1)'),
        ("y ~ y.shift(1)", 'data["y"].shift(1)'),
        ("y ~ lead(x)", ".shift(-1)"),
        ("y ~ diff(x)", ".diff()"),
        ("y ~ I(2 < x <= 5)", "2 < x & x <= 5"),
        ("y ~ cbind()", "cbind(a, b)"),
        ("y ~ interaction()", "interaction(a, b)"),
    ],
)
def test_formulas(formula, answer):
    with pytest.raises(bh.FormulaError) as caught:
        bh.lm(formula, DATA)
    assert answer in str(caught.value)


@pytest.mark.parametrize(
    ("subset", "answer"),
    [
        ("2 < x < 9", "2 < x & x < 9"),
        ("g = 'a'", "in the condition. To compare, write ==."),
        ("not x > 2", "Write ! for not"),
        ("~(x > 2)", "Write ! for not"),
        ("g in ['a']", "Write %in% for in"),
        ("x > 2 AND x < 9", "Write & for AND"),
        ("x > 2, x < 9", "& or |"),
        ("x => 2", "Write >="),
        ("g <> 'a'", "Write !="),
        ("g == \u201ca\u201d", "straight quote"),
    ],
)
def test_conditions(subset, answer):
    with pytest.raises(bh.FormulaError) as caught:
        bh.lm("y ~ x", DATA, subset=subset)
    assert answer in str(caught.value)


def test_a_column_may_be_named_as_a_word_of_python():
    assert bh.lm("y ~ log(in) + or", {**DATA, "in": DATA["x"], "or": DATA["g"]}, subset="(in) > 1").n == 5


@pytest.mark.parametrize(
    ("slip", "answer"),
    [
        (lambda: bh.lm("y", "x"), "needs a ~"),
        (lambda: FIT.update("+ g"), 'update(". ~ . + g")'),
        (lambda: FIT.sse, "fit.rss"),
        (lambda: FIT.rmse, "fit.mse ** 0.5"),
        (lambda: bh.simulate(DATA, "y ~ x"), "The formula comes first"),
        (lambda: bh.plot.qq, "bh.plot.diagnostics(fit)"),
        (lambda: bh.plot.residuls, "Did you mean 'residuals'"),
        (lambda: bh.plot(bh.boxcox(FIT)), "bh.plot.boxcox(fit)"),
        (lambda: bh.plot.scatter(FIT.fitted, FIT.residuals), '{"x": x, "y": y}'),
    ],
)
def test_calls(slip, answer):
    with pytest.raises(bh.BetahatError) as caught:
        slip()
    assert answer in str(caught.value)
