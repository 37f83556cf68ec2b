import numpy as np
import pytest

import betahat as bh

RNG = np.random.default_rng(0)
COMMON = RNG.normal(size=80)
DATA = {
    name: COMMON + share * RNG.normal(size=80) + 3
    for name, share in {"y": 1, "a": 0.1, "b": 0.1, "c": 3}.items()
}
DATA |= {"w": RNG.uniform(1, 3, 80), "g": np.array([*"pqr"])[np.digitize(DATA["c"] + COMMON, [2, 4])]}


@pytest.mark.parametrize("intercept", ["1", "0"])
def test_vif_is_that_of_each_regression_on_the_rest(intercept):
    found = bh.vif(bh.lm(f"y ~ {intercept} + a + b + c", DATA, weights="w", vcov="HC3"))
    for name in "abc":
        r2 = bh.lm(f"{name} ~ {intercept} + {' + '.join(sorted(set('abc') - {name}))}", DATA, weights="w").r2
        assert found[name] == pytest.approx(1 / (1 - r2))
    assert list(found.collinear) == ["a", "b"]


def test_vif_does_not_depend_on_how_the_constant_is_coded():
    assert dict(bh.vif(bh.lm("y ~ 0 + c + g + a", DATA))) == pytest.approx(
        dict(bh.vif(bh.lm("y ~ c + g + a", DATA)))
    )


def test_an_exact_dependency_makes_its_own_terms_infinite():
    found = bh.vif(bh.lm("y ~ a + c + b + I(a + b)", DATA))
    assert list(found.values()) == pytest.approx(
        [np.inf, bh.vif(bh.lm("y ~ a + b + c", DATA))["c"], np.inf, np.inf]
    )


@pytest.mark.parametrize("terms", ["a + b + g", "0 + g + a", "0 + a + b", "a + I(2 * a)"])
def test_correlations(terms):
    fit = bh.lm(f"y ~ {terms}", DATA, weights="w")
    result, columns = bh.cor(fit), fit.design_matrix()
    covariance = np.cov(
        [DATA["y"], fit.fitted, *(columns[name] for name in result.names[2:])], aweights=DATA["w"]
    )
    deviations = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(result, covariance / np.outer(deviations, deviations), atol=1e-12)
    if terms == "0 + a + b":
        assert "not a squared correlation" in str(result)
    else:
        assert result["y", "fitted"] ** 2 == pytest.approx(fit.r2)


def test_cor_names_the_redundant_predictors():
    assert [pair[:2] for pair in bh.cor(bh.lm("y ~ a + b + c", DATA)).redundant] == [("a", "b")]
