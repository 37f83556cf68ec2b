import numpy as np
import pytest
from violations import COLLINEAR as DATA

import betahat as bh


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
