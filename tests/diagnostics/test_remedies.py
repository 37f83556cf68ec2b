import numpy as np
import pytest
from violations import BREAKS, sample

import betahat as bh


@pytest.mark.parametrize("broken", BREAKS)
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ . - t", {"reference": {"g": "b"}}),
        ("y ~ 0 + x", {"vcov": "HC1"}),
        ('y ~ `it\'s "x"` + g + offset(t)', {}),
        ("y ~ log(x) + poly(t, 2)", {"weights": "1/(1 + t)", "vcov": "HAC", "lags": 2}),
        ("sqrt(y) ~ x * g", {"cluster": "g"}),
        ("y ~ ns(x, 1)", {}),
    ],
)
def test_every_remedy_runs(broken, formula, options):
    data = sample(np.random.default_rng(6), 150, broken)
    data['it\'s "x"'] = data["x"]
    result = bh.check(bh.lm(formula, data, **options), order="t")
    for remedy in (remedy for assumption in result for remedy in assumption.remedies):
        assert remedy.call in str(result)
        assert all(
            remedy.options[name] == value for name, value in options.items() if name not in ("vcov", "lags")
        )
        assert str(eval(remedy.call, {"bh": bh, "data": data}))


def test_the_remedy_for_unequal_variance_cures_it():
    data = sample(np.random.default_rng(8), 400, "constant variance", 2 / 3)
    robust, weighted, *_ = bh.check(bh.lm("y ~ t + x", data))["constant variance"].remedies
    assert (robust.options, weighted.options) == ({"vcov": "HC3"}, {"weights": "1/x^2"})
    assert bh.check(bh.lm("y ~ t + x", data, **weighted.options))["constant variance"].status == "ok"


def test_a_row_alone_at_its_level_is_not_given_a_standard_error_that_is_too_small():
    x = np.linspace(1, 10, 200)
    data = {"x": x, "g": ["z", *["b"] * 199], "y": x * np.random.default_rng(0).normal(size=200)}
    remedy = bh.check(bh.lm("y ~ x + g", data))["constant variance"].remedies[0]
    assert "leverage 1 gets none" in remedy.advice
    assert np.isnan(bh.lm(remedy.formula, data, **remedy.options).se).tolist() == [False, False, True]


@pytest.mark.parametrize("seed", range(6))
def test_a_changed_formula_lessens_the_fault_that_it_is_offered_for(seed):
    random = np.random.default_rng(seed)
    x, z = random.uniform(1, 4, (2, 300))
    y = (5 + x + z + random.standard_t(3 + seed % 2 * 20, 300) / 4) ** (2, 3, -1, 0.5)[seed % 4]
    data = {"x": x, "z": z, "y": y + (seed % 3 == 0) * y.std() * np.sin(x * z)}
    offered = [(found, remedy) for found in bh.check(bh.lm("y ~ x + z", data)) for remedy in found.remedies]
    assert offered
    for found, remedy in offered:
        if not remedy.options:
            assert abs(bh.check(bh.lm(remedy.formula, data))[found.name].size) < 0.91 * abs(found.size)
