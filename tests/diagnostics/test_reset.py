import numpy as np
import pytest
from violations import sample

import betahat as bh


def test_group_means_cannot_curve():
    result = bh.check(bh.lm("y ~ g", sample(np.random.default_rng(10), 40)))
    assert [found.status == "untested" for found in result] == [True, False, False, False]


@pytest.mark.parametrize(("options", "doubted"), [({}, False), ({"cluster": "g"}, True)])
def test_a_curve_is_doubted_where_errors_may_be_correlated(options, doubted):
    found = bh.check(bh.lm("y ~ x", sample(np.random.default_rng(2), 200, "linearity"), **options))
    assert ("also set off this test" in found["linearity"].verdict) == doubted
