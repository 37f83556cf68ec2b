import datetime
import re

import numpy as np
import pytest

import betahat as bh
from betahat.reporting.means_and_slopes import MeansAndSlopes
from betahat.reporting.variables import CLOSE, OPEN, ResponseWording

random = np.random.default_rng(0)
X, G = random.uniform(0, 10, 300), random.choice(list("abc"), 300)
DATA = {
    "x": X,
    "z": random.normal(size=300),
    "g": G,
    "h": random.choice(list("uv"), 300),
    "owner": random.integers(2, size=300),
    "many": random.integers(40, size=300),
    "day": [datetime.date(2020, 1, 1) + datetime.timedelta(k) for k in range(300)],
    "y": 50 + (X - 5) ** 2 + X * (G == "b") + random.normal(size=300),
}


def plain(text):
    return re.sub(f"[{OPEN}{CLOSE}]", "", text)


def tables(fit):
    found = MeansAndSlopes(fit, ResponseWording.of(fit._model), 0.95).tables()
    return {plain(table.title): {plain(row.label): row for row in table.rows} for table in found}


def estimates(rows):
    return [float(row.estimate.replace("−", "-").replace("–", "nan")) for row in rows.values()]


@pytest.mark.parametrize(
    ("formula", "titles"),
    [
        ("y ~ x + log(z + 9) + owner", []),
        ("y ~ cbind(x, z)", []),
        ("y ~ interaction(g, h)", ["Means by g"]),
        ("y ~ g", ["Means by g"]),
        ("y ~ x + g + factor(many)", ["Adjusted means by g"]),
        ("y ~ poly(x, 2) + z", ["The slope of x"]),
        ("y ~ poly(day, 2)", ["The slope of day"]),
        ("y ~ x * z", ["The slope of x", "The slope of z"]),
        ("y ~ x * owner", ["Adjusted means by owner", "The slope of x"]),
        ("y ~ g * h", ["Means by g"]),
    ],
)
def test_only_what_the_coefficients_do_not_say_is_added(formula, titles):
    assert list(tables(bh.lm(formula, DATA))) == titles


def test_a_curve_has_its_slope_on_average_and_along_it():
    fit = bh.lm("y ~ x + I(x^2)", DATA)
    rows, (_, b, c) = tables(fit)["The slope of x"], fit.coef.values()
    assert list(rows) == ["On average", "Where x is 1", "Where x is 5", "Where x is 9"]
    assert estimates(rows) == pytest.approx([b + 2 * c * x for x in (X.mean(), 1, 5, 9)], abs=0.001)


def test_an_interaction_has_a_slope_and_a_mean_for_each_level():
    found = tables(bh.lm("y ~ x * g", DATA))
    lines = [np.polyfit(X[level == G], DATA["y"][level == G], 1) for level in "abc"]
    assert estimates(found["The slope of x"])[1:] == pytest.approx([line[0] for line in lines], abs=0.001)
    means = [np.polyval(line, X.mean()) for line in lines]
    assert estimates(found["Adjusted means by g"]) == pytest.approx(means, abs=0.001)


def test_the_mean_of_a_log_is_given_in_the_responses_units_too():
    row = tables(bh.lm("log(y) ~ g", DATA))["Means by g"]["b"]
    assert f"the typical y is {np.exp(np.log(DATA['y'][G == 'b']).mean()):.4g}." in plain(row.reading)


def test_the_page_names_what_it_leaves_out():
    page = bh.report(bh.lm("y ~ g + factor(many)", DATA)).html
    assert "Adjusted means by <code>g</code>" in page and "the same for <code>many</code>" in page
