import numpy as np
import pytest
from scipy import stats

from betahat.diagnostics.shapiro_wilk import shapiro_wilk


@pytest.mark.parametrize("n", [3, 4, 5, 6, 11, 12, 50, 5000])
@pytest.mark.parametrize("power", [1, 2, 5])
def test_it_equals_scipys(n, power):
    values = np.random.default_rng(n).normal(size=n) ** power
    found, wanted = shapiro_wilk(values), stats.shapiro(values)
    assert found[0] == pytest.approx(wanted.statistic, rel=1e-6)
    assert found[1] == pytest.approx(wanted.pvalue, rel=1e-4, abs=0)
