import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from betahat.inference.studentized_range import tukey_critical, tukey_p_value
from betahat.parallel import numerics


@pytest.mark.parametrize(
    ("means", "df"), [(2, 7), (3, 1), (4, 12), (30, 3), (30, 5000), (300, 40), (1400, 900)]
)
@numerics()
def test_it_equals_scipy(means, df):
    t = np.array([0.0, 0.3, 1.5, 3.0, 4.5, 7.0])
    wanted = stats.studentized_range.sf(t * math.sqrt(2), means, df)
    np.testing.assert_allclose(tukey_p_value(-t, means, df), wanted, rtol=0, atol=1e-9)
    for level in (0.5, 0.95, 0.999):
        critical = tukey_critical(means, df, level) * math.sqrt(2)
        assert stats.studentized_range.cdf(critical, means, df) == pytest.approx(level, abs=1e-9)


@pytest.mark.parametrize(("t", "df"), [(9.0, 20), (12.0, 200), (1e4, 5), (60.0, 100), (30.0, 10**6)])
@numerics()
def test_the_far_tail_of_three_means(t, df):
    """Their differences lie in a hexagon, and the radius of a bivariate t has a closed form."""

    def beyond(angle):
        return math.exp(-df / 2 * math.log1p((t / math.cos(angle)) ** 2 / df))

    wanted = integrate.quad(beyond, 0, math.pi / 6, epsabs=0, epsrel=1e-12)[0] * 6 / math.pi
    assert tukey_p_value(np.array([t]), 3, df)[0] == pytest.approx(wanted, rel=1e-9, abs=0)


@numerics()
def test_the_far_tail_of_many_means_is_bonferronis():
    wanted = 300 * 299 * special.stdtr(10**8, -25.0)
    assert tukey_p_value(np.array([25.0]), 300, 10**8)[0] == pytest.approx(wanted, rel=1e-9, abs=0)


@numerics()
def test_statistics_that_are_not_finite():
    np.testing.assert_array_equal(tukey_p_value(np.array([np.nan, np.inf, 1e200]), 5, 10), [np.nan, 0, 0])
    assert np.isnan(tukey_critical(5, 0, 0.95))
