import numpy as np
import pytest
from violations import COLLINEAR as DATA

import betahat as bh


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
