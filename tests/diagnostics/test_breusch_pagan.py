import numpy as np
import pytest
from violations import sample

import betahat as bh


def test_a_small_noisy_group_is_not_slight():
    x = (np.arange(20_000) < 150) * 1.0
    fit = bh.lm("y ~ x", {"x": x, "y": (1 + 0.75 * x) * np.random.default_rng(0).normal(size=len(x))})
    run = bh.simulate(fit, errors=lambda rng, n: (1 + 0.75 * x) * rng.normal(size=n), reps=100, seed=1)
    assert run.estimates[:, 1].std() > 1.4 * run.std_errors[:, 1].mean()
    found = bh.check(fit)["constant variance"]
    assert found.size < 0.2 and found.status == "violated"
    assert found.remedies[0].options == {"vcov": "HC3"}


@pytest.mark.parametrize(
    ("skewed", "options", "words", "offered"),
    [
        (False, {"vcov": "HC1"}, "errors allow for this", False),
        (True, {"vcov": "HC1"}, "may still be too small", True),
        (True, {"vcov": "HC3"}, "may still be too small", False),
        (False, {"cluster": "g"}, "too few clusters", False),
    ],
)
def test_robust_errors_are_trusted_only_where_they_hold(skewed, options, words, offered):
    random = np.random.default_rng(3)
    x = np.exp(random.normal(size=200)) if skewed else random.uniform(1, 5, 200)
    data = {"x": x, "y": x * random.normal(size=200), "g": np.arange(200) % 5}
    found = bh.check(bh.lm("y ~ x", data, **options))["constant variance"]
    assert words in found.verdict
    assert any("HC3" in remedy.advice for remedy in found.remedies) == offered


def test_weights_that_fall_short_are_named():
    data = sample(np.random.default_rng(8), 900, "constant variance")
    assert (
        "beyond what the weights"
        in bh.check(bh.lm("y ~ x", data, weights="1/x"))["constant variance"].verdict
    )
