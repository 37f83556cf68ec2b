import random

import numpy as np
import pytest
from scipy import stats

import betahat as bh

LEVELS = ["base", "a b", "a", "a+", "a - 1", "a=1", "a = 1", "-2", "<5", "(x", "x,y", "`", "1e3", "é*ß"]


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    data = {name: rng.uniform(1, 13, 300) for name in ("y", "a", "b", "x", "u", "my col", "e1")}
    data |= {"cyl": rng.choice([4, 6, 8], 300), "g": rng.choice(LEVELS, 300)}
    terms = "a * b + factor(cyl) + poly(x, 2) + I(a - u) + cut(u, c(1, 5, 9, 13)) + factor(g) + `my col` + e1"
    return bh.lm(f"y ~ {terms}", data)


def test_every_name_works_as_printed(fit):
    for name, estimate in fit.coef.items():
        for text in (f"{name} = 0.5", f" 2 * {name}  ==  1", f"`{name}` - 0.5", f"({name}) = 1/2"):
            result = bh.test(fit, text)
            assert result.statistic == pytest.approx((estimate - 0.5) / fit.se[name]), text


def test_a_level_that_ends_in_a_space_needs_backticks_beside_its_twin():
    fit = bh.lm("y ~ factor(g)", {"y": [1, 2, 4, 7, 11, 16], "g": ["0", "a", "a "] * 2})
    assert bh.test(fit, "factor(g)a = 0").estimate == pytest.approx(2.5)
    assert bh.test(fit, "`factor(g)a ` = 0").estimate == pytest.approx(6)


def test_random_combinations_of_awkward_names(fit):
    chance, names = random.Random(1), list(fit.coef)
    for _ in range(150):
        multiples = np.zeros(len(names))
        picked = chance.sample(range(len(names)), 3)
        multiples[picked] = [chance.choice([-2.5, -1, 1, 3e-2]) for _ in picked]
        result = bh.test(fit, " + ".join(f"{multiples[at]}*{names[at]}" for at in picked) + " = 7")
        assert result.estimate == pytest.approx(multiples @ np.asarray(fit.coef))
        assert result.std_error == pytest.approx(np.sqrt(multiples @ fit.vcov @ multiples))


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("poly(x,2)1=I(a-u)", "poly(x, 2)1 - I(a - u) = 0"),
        ("a : b", "a:b = 0"),
        ("my col = 1", "`my col` = 1"),
        ("2 a + 3e1*e1 = 4 - b", "2*a + 30*e1 + b = 4"),
        ("(a + b)/2 = −1", "a + b = -2"),
        ("a = b = 0", "a = 0, b = 0"),
        ("a = b, b = e1; 0.1*a = 0.1*e1", "a = b = e1"),
        ("factor(cyl)", "factor(cyl)6, factor(cyl)8"),
    ],
)
def test_spellings(fit, text, same):
    assert bh.test(fit, text).statistic == pytest.approx(bh.test(fit, same).statistic)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("factor(cyl)7 = 0", r"no coefficient 'factor\(cyl\)7'. Did you mean"),
        ("a * b = 0", "the coefficient a:b"),
        ("a > 0", "alternative"),
        ("a - a = 1", "no coefficient"),
        ("a = 1, a = 2", "contradicts"),
        ("a / 0", "zero"),
        ("a = 1e999", "too large"),
        ("1e300 * 1e300 * a", "too large"),
        ("a b", "Expected"),
        ("", "Expected"),
        ("(" * 5000, "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(fit, text, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.test(fit, text)


def test_any_text_gives_a_result_or_our_error(fit):
    chance, results = random.Random(2), 0
    marks = [
        *"+-*/=()`,;:<>!^. \n\0é−",
        "==",
        " = ",
        " + ",
        "0",
        "1",
        "2.5",
        "1e308",
        "1e-308",
        "1e-400",
        "٣",
    ]
    for _ in range(4000):
        pieces = [
            chance.choice(chance.choice([marks, marks, list(fit.coef)])) for _ in range(chance.randrange(8))
        ]
        try:
            result = bh.test(fit, "".join(pieces))
        except bh.BetahatError:
            continue
        assert 0 <= result.p_value <= 1
        assert str(result)
        results += 1
    assert results > 100


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_the_intercept_alone_is_the_one_sample_t_test(alternative):
    y = np.random.default_rng(3).normal(1, 2, 15)
    ours = bh.test(bh.lm("y ~ 1", {"y": y}), "(Intercept) = 0.3", alternative=alternative, level=0.9)
    theirs = stats.ttest_1samp(y, 0.3, alternative=alternative)
    assert (ours.statistic, ours.p_value, ours.df) == pytest.approx((theirs.statistic, theirs.pvalue, 14))
    assert (ours.conf_low, ours.conf_high) == pytest.approx(theirs.confidence_interval(0.9))


def test_only_what_is_estimable_is_tested():
    rng = np.random.default_rng(4)
    data = {"y": rng.normal(size=20), "a": rng.normal(size=20)}
    fit = bh.lm("y ~ a + I(2 * a)", data)
    assert bh.test(fit, "a + 2*I(2 * a)").statistic == pytest.approx(
        bh.test(bh.lm("y ~ a", data), "a").statistic
    )
    with pytest.raises(bh.BetahatError, match="aliased"):
        bh.test(fit, "a")


def test_what_a_covariance_cannot_test_is_refused():
    fit = bh.lm("body_mass_g ~ bill_depth_mm + species", "example:penguins", cluster="year")
    assert bh.test(fit, "species").df == (2, 2)
    with pytest.raises(bh.BetahatError, match="3 clusters"):
        bh.test(fit, "species", "bill_depth_mm")
    with pytest.raises(bh.BetahatError, match="no direction"):
        bh.test(fit, "species", alternative="less")
    with pytest.raises(bh.BetahatError, match="no interval"):
        bh.test(fit, "species", level=0.9)


def test_a_combination_keeps_its_digits_far_from_the_origin():
    rng = np.random.default_rng(5)
    x, y = np.arange(40.0), rng.normal(size=40)
    far = bh.test(bh.lm("y ~ t", {"y": y, "t": x + 1e12}), "(Intercept) + 1e12*t")
    assert far.statistic == pytest.approx(
        bh.test(bh.lm("y ~ x", {"y": y, "x": x}), "(Intercept)").statistic, 1e-11
    )


@pytest.mark.parametrize("kind", ["classical", "HC3", "HAC", "cluster"])
def test_intervals_cover_95_percent(kind):
    rng, n, covered = np.random.default_rng(6), 400, []
    groups = np.arange(n) // 8
    for _ in range(400):
        x, e = rng.normal(size=(2, n))
        if kind == "HC3":
            e *= np.abs(x)
        elif kind == "HAC":
            x, e = x + np.roll(x, 1), e + np.roll(e, 1)
        elif kind == "cluster":
            x, e = x + rng.normal(size=n)[groups], e + rng.normal(size=n)[groups]
        options = {"cluster": "g"} if kind == "cluster" else {"vcov": kind}
        result = bh.test(
            bh.lm("y ~ x", {"y": 1 + 2 * x + e, "x": x, "g": groups}, **options), "(Intercept) + 3*x"
        )
        covered.append(result.conf_low < 7 < result.conf_high)
    assert 0.915 < np.mean(covered) < 0.98


def test_a_typeset_minus_subtracts():
    fit = bh.lm("body_mass_g ~ year + sex", "example:penguins")
    assert bh.test(fit, "year − sexmale = −3").statistic == bh.test(fit, "year - sexmale = -3").statistic
