import numpy as np
import pytest

import betahat as bh

random = np.random.default_rng(0)
X = random.normal(size=3000)
DATA = {
    "x": X,
    "y": X + random.normal(size=3000),
    "won": (X + random.normal(size=3000) > 1).astype(int),
    "region": random.integers(1, 5, 3000),
    "party": random.integers(1, 4, 3000),
    "dose": random.choice([0.5, 1, 2], 3000),
    "age": random.integers(18, 80, 3000),
    "nearly": np.where(np.arange(3000) == 1234, 0.5, np.arange(3000) % 2),
}


@pytest.mark.parametrize("response", ["won", "I(y > 0)", "I(won + 1)"])
def test_a_response_of_two_values_gets_a_word_on_logistic_regression(response):
    result = bh.check(bh.lm(f"{response} ~ x", DATA))
    assert "Logistic regression" in result.hints[0] and "Logistic" in str(result)
    assert all(
        r.formula.startswith(response) and "weights" not in r.options for a in result for r in a.remedies
    )


def test_a_few_whole_numbers_get_a_hint_of_factor():
    (hint,) = bh.check(bh.lm("y ~ x + region", DATA)).hints
    assert "the values 1, 2, 3 and 4" in hint and "factor(region)" in hint
    assert "region and party each" in bh.check(bh.lm("y ~ region * party", DATA)).hints[0]


@pytest.mark.parametrize(
    "formula",
    [
        "nearly ~ x",
        "y ~ won + dose + age",
        "y ~ factor(region)",
        "y ~ log(region)",
        "y ~ region + I(region^2)",
    ],
)
def test_others_get_none(formula):
    assert bh.check(bh.lm(formula, DATA)).hints == ()


def test_the_report_opens_with_them():
    page = bh.report(bh.lm("won ~ region", {name: column[:200] for name, column in DATA.items()})).html
    opening = page[: page.index("</header>")]
    assert "Logistic regression" in opening and "factor(region)" in opening
    assert "one sound model in five" in page


def test_one_sound_model_in_five_fails_a_test_by_chance():
    fits = (bh.lm("y ~ x", {"x": X[:50], "y": random.normal(size=50)}) for _ in range(400))
    results = [bh.check(fit) for fit in fits]
    assert 0.13 < np.mean([min(a.p_value for a in result) < 0.05 for result in results]) < 0.25
    assert "one sound model in five fails one of these four tests" in str(results[0])
    assert "one sound model in 25 " in str(bh.check(bh.lm("y ~ x", DATA), 0.01))
