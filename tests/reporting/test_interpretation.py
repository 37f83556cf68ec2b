"""Each reading is set against the predictions that it speaks of."""

# ruff: noqa: E501  (a case to a line)

import datetime
import re
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.reporting.contrasts import AVERAGED, Contrasts
from betahat.reporting.interpretation import interpretations
from betahat.reporting.variables import CLOSE, OPEN, ResponseWording

random = np.random.default_rng(1)
N = 240
DATA = pl.DataFrame(
    {
        "x": random.uniform(1, 9, N),
        "z": random.normal(0, 2, N),
        "income": random.uniform(2e4, 9e4, N),
        "share": random.uniform(0, 0.5, N),
        "g": random.choice(list("abc"), N),
        "h": random.choice(list("uv"), N),
        "flag": random.random(N) < 0.5,
        "day": [
            datetime.date(2020, 1, 1) + datetime.timedelta(int(d)) for d in random.integers(2000, size=N)
        ],
    }
).with_columns(
    owner=pl.col("flag").cast(int),
    sex=1 + 2 * (pl.col("h") == "v").cast(int),
    y=(1 + 0.2 * pl.col("x") - 0.3 * (pl.col("g") == "b").cast(float) + random.normal(0, 0.3, N)).exp(),
)
pytestmark = pytest.mark.filterwarnings("ignore:Some rows lie far outside")
BASE = {
    "x": 2.0,
    "z": 1.0,
    "income": 5e4,
    "share": 0.2,
    "g": "a",
    "h": "u",
    "flag": False,
    "owner": 0,
    "sex": 1,
    "day": datetime.date(2021, 3, 1),
}


def read(formula):
    fit = bh.lm(formula, DATA)
    said = interpretations(fit._model, ResponseWording.of(fit._model), np.zeros(len(fit.coef), bool))
    return fit, {
        name: re.sub(f"[{OPEN}{CLOSE}]", "", text) for name, text in zip(fit.coef, said, strict=True)
    }


def at(fit, **changes):
    return fit.predict({name: [value] for name, value in (BASE | changes).items()})[0]


def signed(sentence, pattern):
    """The number at # in the pattern, which is negative if `lower` stands at ±."""
    found = re.fullmatch(
        re.escape(pattern).replace(r"\#", "([−0-9.,e-]+?)").replace("±", "(higher|lower)"), sentence
    )
    assert found, sentence
    return float(found[1].replace("−", "-").replace(",", "")) * (-1 if "lower" in found.groups() else 1)


def difference(before, after):
    return after - before


def percent(base):
    return lambda before, after: 100 * (base ** (after - before) - 1)


@pytest.mark.parametrize(
    ("formula", "term", "pattern", "before", "after", "compare"),
    [
        ("y ~ x", "x", "y is on average # ± where x is 1 higher.", {}, {"x": 3}, difference),
        ("y ~ income", "income", "y is on average # ± where income is 1000 higher.", {}, {"income": 51e3}, difference),
        ("y ~ share", "share", "y is on average # ± where share is 0.01 higher.", {}, {"share": 0.21}, difference),
        ("y ~ 0 + x", "x", "y is on average # ± where x is 1 higher.", {}, {"x": 3}, difference),
        ("y ~ x + g", "gb", "Among rows with the same x, y is on average # ± where g is b than where it is a.", {}, {"g": "b"}, difference),
        ("y ~ flag", "flagTRUE", "y is on average # ± where flag is TRUE than where it is FALSE.", {}, {"flag": True}, difference),
        ("y ~ owner", "owner", "y is on average # ± where owner is 1 than where it is 0.", {}, {"owner": 1}, difference),
        ("y ~ sex", "sex", "y is on average # ± where sex is 3 than where it is 1.", {}, {"sex": 3}, difference),
        ("owner ~ x", "x", "The probability that owner is 1 is # percentage points ± where x is 1 higher.", {}, {"x": 3}, lambda a, b: 100 * (b - a)),
        ("y ~ log(x)", "log(x)", "y is on average # ± where x is 10% higher.", {}, {"x": 2.2}, difference),
        ("y ~ log(x, 3)", "log(x, 3)", "y is on average # ± where x is 10% higher.", {}, {"x": 2.2}, difference),
        ("y ~ log(x, base = 0.5)", "log(x, base = 0.5)", "y is on average # ± where x is 10% higher.", {}, {"x": 2.2}, difference),
        ("y ~ np.log2(x)", "np.log2(x)", "y is on average # ± where x is twice as large.", {}, {"x": 4}, difference),
        ("y ~ log10(x)", "log10(x)", "y is on average # ± where x is ten times as large.", {}, {"x": 20}, difference),
        ("y ~ log1p(x)", "log1p(x)", "y is on average # ± where 1 + x is 10% higher.", {}, {"x": 2.3}, difference),
        ("y ~ sqrt(x)", "sqrt(x)", "y is on average # ± where sqrt(x) is 1 higher.", {"x": 1}, {"x": 4}, difference),
        ("y ~ scale(x)", "scale(x)", "y is on average # ± where x is one standard deviation higher.", {}, {"x": 2 + DATA["x"].std()}, difference),
        ("y ~ day", "day", "y is on average # ± where day is one year later.", {}, {"day": datetime.date(2022, 3, 1)}, difference),
        ("log(y) ~ x", "x", "y is typically #% ± where x is 1 higher.", {}, {"x": 3}, percent(np.e)),
        ("log10(y) ~ g", "gb", "y is typically #% ± where g is b than where it is a.", {}, {"g": "b"}, percent(10)),
        ("log2(y) ~ log(x)", "log(x)", "y is typically #% ± where x is 10% higher.", {}, {"x": 2.2}, percent(2)),
        ("log(y, 0.5) ~ x", "x", "y is typically #% ± where x is 1 higher.", {}, {"x": 3}, percent(0.5)),
        ("log(y) ~ log10(x)", "log10(x)", "y is typically # times as large where x is ten times as large.", {}, {"x": 20}, lambda a, b: np.exp(b - a)),
        ("sqrt(y) ~ x", "x", "sqrt(y) is on average # ± where x is 1 higher.", {}, {"x": 3}, difference),
        ("flag ~ x", "x", "The probability that flag is true is # percentage points ± where x is 1 higher.", {}, {"x": 3}, lambda a, b: 100 * (b - a)),
        ("y ~ x + offset(z)", "x", "Among rows with the same z, y is on average # ± where x is 1 higher.", {}, {"x": 3}, difference),
        ("y ~ x * g", "x", "Among rows where g is a, y is on average # ± where x is 1 higher.", {}, {"x": 3}, difference),
        ("y ~ z * g", "gc", "Among rows where z is 0, y is on average # ± where g is c than where it is a.", {"z": 0}, {"z": 0, "g": "c"}, difference),
        ("y ~ g / x", "gc:x", "Among rows where g is c, y is on average # ± where x is 1 higher.", {"g": "c"}, {"g": "c", "x": 3}, difference),
        ("y ~ 0 + g + z", "gb", "Where g is b and z is 0, the fitted average of y is #.", {}, {"g": "b", "z": 0}, lambda a, b: b),
        ("log(y) ~ g + z + I(z^2)", "(Intercept)", "Where g is a and z is 0, the typical y is #.", {}, {"z": 0}, lambda a, b: np.exp(b)),
    ],
)  # fmt: skip
def test_a_reading_is_what_the_predictions_do(formula, term, pattern, before, after, compare):
    fit, said = read(formula)
    assert signed(said[term], pattern) == pytest.approx(
        compare(at(fit, **before), at(fit, **after)), rel=6e-3
    )


@pytest.mark.parametrize(
    ("formula", "term", "pattern", "one", "other"),
    [
        ("y ~ g * x", "gb:x", "The slope of y on x is # ± where g is b than where it is a.", {"x": 3}, {"g": "b"}),
        ("y ~ owner * x", "owner:x", "The slope of y on x is # ± where owner is 1 than where it is 0.", {"x": 3}, {"owner": 1}),
        ("y ~ sex * g", "sex:gb", "The difference in y by sex (3 minus 1) is # ± where g is b than where it is a.", {"sex": 3}, {"g": "b"}),
        ("y ~ x * z", "x:z", "The slope of y on x is # ± where z is 1 higher.", {"x": 3}, {"z": 2}),
        ("log(y) ~ g * h", "gc:hv", "The difference in log(y) by g (c minus a) is # ± where h is v than where it is u.", {"g": "c"}, {"h": "v"}),
    ],
)  # fmt: skip
def test_an_interaction_is_a_difference_of_differences(formula, term, pattern, one, other):
    fit, said = read(formula)
    change = at(fit, **one, **other) - at(fit, **other) - at(fit, **one) + at(fit)
    assert signed(said[term], pattern) == pytest.approx(change, rel=6e-3)


@pytest.mark.parametrize(
    ("formula", "term", "words"),
    [
        ("y ~ x + I(x^2)", "x", "cannot change one at a time"),
        ("y ~ x + z + I(x * z)", "z", "cannot change one at a time"),
        ("y ~ x + offset(2 * x)", "x", "cannot change one at a time"),
        ("y ~ x * I(x > 4)", "I(x > 4)TRUE", "cannot change one at a time"),
        ("y ~ poly(x, 2)", "poly(x, 2)1", "Read the curve"),
        ("y ~ ns(x, 3) * h", "ns(x, 3)1:hv", "Read the curve"),
        ("y ~ poly(x, z, degree = 2)", "poly(x, z, degree = 2)1.0", "orthogonal"),
        ("y ~ poly(x, 2) * h", "hv", "no reading on its own"),
        ("y ~ x + log(x)", "(Intercept)", "no reading on its own"),
        ("y ~ x * g * h", "x:gb:hv", "no reading on its own"),
        ("y ~ g:h", "ga:hu", "no reading on its own"),
        ("y ~ g + toupper(g)", "toupper(g)B", "Not estimated"),
    ],
)
def test_no_number_is_read_where_none_would_be_true(formula, term, words):
    sentence = read(formula)[1][term]
    assert words in sentence and "higher" not in sentence and "lower" not in sentence


def test_a_column_that_an_aliased_one_depends_on_is_not_read():
    fit = bh.lm("y ~ x + twice + z", DATA.with_columns(twice=2 * pl.col("x")))
    _, x, twice, z = interpretations(fit._model, ResponseWording.of(fit._model), np.ones(4, bool))
    assert "cannot tell this column apart" in x and "Not estimated" in twice
    assert "1 higher" in z and "direction is uncertain" in z


@pytest.mark.parametrize(
    ("more", "orthogonal"), [("", True), (", raw = FALSE", True), (", raw = TRUE", False)]
)
def test_the_columns_of_poly_are_said_to_be_orthogonal(more, orthogonal):
    assert ("orthogonal" in " ".join(read(f"y ~ poly(x, 2{more})")[1].values())) == orthogonal


def test_a_zero_outside_the_data_is_flagged():
    assert "only anchors" in read("y ~ x * g")[1]["gb"]
    assert "only anchors" not in read("y ~ z * g")[1]["gb"]


def over_levels(fit, levels="abc", **changes):
    return np.mean([at(fit, g=level, **changes) for level in levels])


@pytest.mark.parametrize(
    ("formula", "term", "pattern", "wanted"),
    [
        ("y ~ C(g, Sum)", "(Intercept)", "Averaged equally over the levels of g, the fitted average of y is #.", over_levels),
        ("y ~ C(g, Sum)", "C(g, Sum)2", "y is on average # ± where g is b than in the average of all its levels.", lambda f: at(f, g="b") - over_levels(f)),
        ("y ~ C(g, contr.helmert)", "C(g, contr.helmert)1", "y is on average # ± where g is b than where it is a.", lambda f: at(f, g="b") - at(f)),
        ("y ~ C(g, contr.helmert)", "C(g, contr.helmert)2", "y is on average # ± where g is c than in the average of the 2 levels before that.", lambda f: at(f, g="c") - over_levels(f, "ab")),
        ("y ~ x * ordered(g)", "x", "Averaged equally over the levels of g, y is on average # ± where x is 1 higher.", lambda f: over_levels(f, x=3) - over_levels(f)),
        ("y ~ x * C(g, Sum)", "x:C(g, Sum)1", "The slope of y on x is # ± where g is a than in the average of all its levels.", lambda f: at(f, x=3) - at(f) - over_levels(f, x=3) + over_levels(f)),
        ("y ~ C(g, contr.helmert) * h", "C(g, contr.helmert)2:hv", "The difference in y by g (c minus the average of the 2 levels before that) is # ± where h is v than where it is u.", lambda f: at(f, g="c", h="v") - over_levels(f, "ab", h="v") - at(f, g="c") + over_levels(f, "ab")),
    ],
)  # fmt: skip
def test_other_contrasts_are_read_as_what_they_compare(formula, term, pattern, wanted):
    fit, said = read(formula)
    assert signed(said[term], pattern) == pytest.approx(wanted(fit), rel=6e-3)


def test_a_polynomial_contrast_is_named_and_not_read_as_a_difference():
    sentence = read("y ~ ordered(g)")[1]["ordered(g).Q"]
    assert "quadratic trend across the levels of g" in sentence and "higher" not in sentence


def test_a_matrix_is_read_a_column_at_a_time():
    fit, said = read("y ~ cbind(x, z)")
    pattern = "Among rows with the same x, y is on average # ± where z is 1 higher."
    assert signed(list(said.values())[2], pattern) == pytest.approx(at(fit, z=2) - at(fit), rel=6e-3)
    assert "cannot change one at a time" in list(read("y ~ cbind(x, x^2)")[1].values())[1]


def comparison(coding, k):
    """The weight of each level in what a factor's column is said to compare."""
    one, count = np.eye(len(coding.levels)), len(coding.levels)
    if coding.contrast == "sum":
        return one[k - 1] - 1 / count
    return (one[k] - one[:k].mean(axis=0)) / (k + 1) if coding.contrast == "helmert" else one[k] - one[0]


@pytest.mark.parametrize("seed", range(150))
def test_every_contrast_is_its_coefficient(seed):
    """Whatever the terms and their coding, and whatever the values of the variables that it leaves free."""
    random = np.random.default_rng(seed)
    terms = [":".join(names) for size in (1, 2, 3) for names in combinations("xgzh", size)]
    right = " + ".join(random.choice(terms, random.integers(1, 6), replace=False))
    contrasts = {name: str(random.choice(["treatment", "sum", "helmert"])) for name in "gh" if name in right}
    fit = bh.lm(f"y ~ {random.integers(2)} + {right}", DATA, contrasts=contrasts)
    layout = fit._model.design.layout

    for span in [range(1)] * fit._model.design.terms.intercept + list(layout.spans):
        for column in span:
            if (contrast := Contrasts(layout).of(column, span)) is None:
                continue
            # Each variable's values, and the weights that the comparison gives them.
            sides, across, where = {}, dict(contrast.across), dict(contrast.where)
            for node, coding in layout.coding.items():
                if count := len(coding.levels):
                    k = where.get(node, random.integers(count))
                    held = np.full(count, 1 / count) if k == AVERAGED else np.eye(count)[k]
                    sides[node] = comparison(coding, across[node]) if node in across else held
                else:
                    start = where.get(node, random.normal())
                    sides[node] = np.array([0, 1] if node in across else [1, start])  # of 1, and of itself
            weights = [
                np.prod(
                    [
                        side @ layout.level_values(other, n)
                        if n in layout.codes
                        else side[int(n in dict(parts))]
                        for n, side in sides.items()
                    ]
                )
                for other, parts in enumerate(layout.parts)
            ]
            assert weights == pytest.approx(np.eye(layout.p)[column]), (fit.formula, layout.names[column])
