import numpy as np
import pytest

import betahat as bh

NAMES = ["y", "x", "0", "1", "2", "1995", "2020", "2019-20", "NA"]
WIDE = dict(zip(NAMES, np.random.default_rng(0).uniform(1, 2, (len(NAMES), 12)), strict=True))


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("2020 ~ x", "2020"),
        ("2 ~ x", "2"),
        ("log(2020) ~ x", "2020"),
        ("I(2020 - 1995) ~ x", "2020"),
        ("I(`2020` - 1995) ~ x", "1995"),
        ("2019-20 ~ x", "2019-20"),
        ("NA ~ x", "NA"),
        ("y ~ 1995", "1995"),
        ("y ~ . - 1995", "1995"),
        ("y ~ x + 1", "1"),
        ("y ~ x:log(2)", "2"),
        ("y ~ x + offset(1995)", "1995"),
        ("y ~ poly(1995, 2)", "1995"),
        ("y ~ pmax(x, 1995)", "1995"),
        ("y ~ x + (x > 1995)", "1995"),
    ],
)
def test_a_constant_that_may_be_a_column_is_refused(formula, name):
    with pytest.raises(bh.FormulaError, match=f"write `{name}`"):
        bh.lm(formula, WIDE)


def test_a_weight_that_may_be_a_column_is_refused():
    with pytest.raises(bh.FormulaError, match="write `1995`"):
        bh.lm("y ~ x", WIDE, weights="x/1995")


@pytest.mark.parametrize(
    ("terms", "noted"),
    [
        ("0 + x", True),
        ("x - 1", True),
        ("I(2 * x)", True),
        ("I(x > 1) + log(x + 1)", True),
        ("I(x - 1995.0) + 1.0", False),
        ("poly(x, 2) + I(x^2)", False),
        ("(x + log(x))^2", False),
        ("cut(x, c(0, 1.5, 2))", False),
    ],
)
def test_ordinary_numbers_stay_numbers(terms, noted):
    fit, narrow = bh.lm(f"y ~ {terms}", WIDE), bh.lm(f"y ~ {terms}", {"y": WIDE["y"], "x": WIDE["x"]})
    np.testing.assert_array_equal(fit.coef, narrow.coef)
    assert (len(fit.notes) > len(narrow.notes)) == noted
