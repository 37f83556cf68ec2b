"""A model given by its coefficients' names, on as little as one row."""

import pickle

import numpy as np
import polars as pl
import pytest

import betahat as bh

_RANDOM = np.random.default_rng(3)
_DATA = pl.DataFrame(
    {
        "y": _RANDOM.normal(size=120),
        "x": _RANDOM.uniform(1, 9, 120),
        "g": _RANDOM.choice(["a", "b b", "c:d"], 120),
        "group": _RANDOM.choice(["no", "yes"], 120),
        "g2": _RANDOM.normal(size=120),
        "on": _RANDOM.random(120) < 0.5,
        "cyl": _RANDOM.choice([4, 6, 8], 120),
    }
)
_MODEL = {"(Intercept)": 10, "x": 2, "gb": 5, "gc": -1}


@pytest.mark.parametrize(
    "terms",
    [
        "x + g",
        "g + group + g2",
        "x * g",
        "g * group * log(x)",
        "0 + g + x",
        "g + g:x",
        "g / group",
        "on * x + I(x > 5)",
        "factor(cyl) * on + offset(x)",
        "relevel(g, 'c:d') + poly(x, 2, raw = TRUE)",
        "cut(x, c(0, 3, 6, 10)) + scale(x, center = 5, scale = 2)",
        "ns(x, knots = c(4, 6), Boundary.knots = c(0, 10)) + g",
    ],
)
@pytest.mark.parametrize("response", [True, False])
def test_one_row_gives_the_fits_own_value(terms, response):
    fit = bh.lm(f"y ~ {terms}", _DATA)
    coef = dict(reversed(list(fit.coef.items())))
    for row in range(8):
        one = _DATA[row] if response else _DATA[row].drop("y")
        found = bh.evaluate(fit.formula, one, coef=coef)
        assert found.fitted == pytest.approx([fit.fitted[row]], abs=1e-12)
        assert found.rss == pytest.approx(fit.residuals[row] ** 2 if response else np.nan, nan_ok=True)
        assert "Fitted" in str(pickle.loads(pickle.dumps(found)))


def test_the_names_choose_the_baseline():
    fit = bh.lm("y ~ x * group", _DATA, reference={"group": "yes"})
    found = bh.evaluate(fit.formula, _DATA, coef=fit.coef)
    assert (found.rss, found.baseline.rss) == pytest.approx((fit.rss, fit.rss))
    assert "group = 'yes' has no coefficient, so it is taken as the baseline." in found.notes


@pytest.mark.parametrize(
    ("levels", "coef", "reference", "message"),
    [
        (["a", "z"], _MODEL, None, "'a' and 'z' of g"),
        (["B"], _MODEL, None, "Spell them alike"),
        (["z"], _MODEL, {"g": "a"}, "no value for gz"),
        (["b"], _MODEL, {"g": "b"}, "leave gb out"),
        (["b"], {"(Intercept)": 1, "x": 2}, None, "each level of g"),
        (["b"], _MODEL | {"w": 1}, None, "no coefficient 'w'"),
        (["b"], _MODEL | {"gb:x": 1}, None, "no coefficient 'gb:x'"),
    ],
)
def test_levels_in_doubt_are_refused(levels, coef, reference, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.evaluate("y ~ x + g", {"x": [1] * len(levels), "g": levels}, coef=coef, reference=reference)


def test_without_an_intercept_every_level_needs_a_coefficient():
    with pytest.raises(bh.DataError, match="no value for gc"):
        bh.evaluate("y ~ 0 + g", {"g": ["c"]}, coef={"ga": 1, "gb": 2})


@pytest.mark.parametrize("term", ["poly(x, 2)", "scale(x)", "center(x)", "I(x - mean(x))", "ns(x, df = 2)"])
def test_what_was_learnt_from_other_rows_is_refused(term):
    fit = bh.lm(f"y ~ {term}", _DATA)
    for rows, coef in [
        (_DATA[0], fit.coef),
        (_DATA[0], list(fit.coef.values())),
        (_DATA[:9, ["x"]], fit.coef),
    ]:
        with pytest.raises(bh.BetahatError, match="depends on all the rows"):
            bh.evaluate(fit.formula, rows, coef=coef)
    assert bh.evaluate(fit.formula, _DATA, coef=fit.coef).rss == pytest.approx(fit.rss)


def test_absorbed_effects_are_in_the_fit_but_not_in_its_coefficients():
    training, test = _DATA[:90], _DATA[90:]
    fit = bh.lm("y ~ x | g + cyl", training)
    ours, dummies = bh.evaluate(fit, test), bh.evaluate(bh.lm("y ~ x + g + factor(cyl)", training), test)
    assert (ours.rss, ours.r2) == pytest.approx((dummies.rss, dummies.r2))
    assert bh.evaluate(fit, test.drop("y")).fitted == pytest.approx(dummies.fitted)
    for model, rows in [(fit, None), (fit, test), (fit.formula, test), (fit.formula, test.drop("y"))]:
        with pytest.raises(bh.BetahatError, match="leave out the absorbed effects"):
            bh.evaluate(model, rows, coef=[1])


@pytest.mark.parametrize(
    ("row", "coef", "message"),
    [
        ({"x": [1], "g": ["b"]}, [1, 2, 3], "Give coef by name"),
        ({"x": ["high"], "g": ["b"]}, _MODEL, "one slope for x"),
        ({"x": [1], "gb": [1]}, _MODEL, "no column 'g'"),
    ],
)
def test_slips_with_one_row(row, coef, message):
    with pytest.raises(bh.BetahatError, match=message) as refusal:
        bh.evaluate("y ~ x + g", row, coef=coef)
    assert "I(0)" not in str(refusal.value)
