import numpy as np
import pytest
from scipy import stats
from violations import sample

import betahat as bh


def test_normality_at_many_rows_is_jarque_bera():
    fit = bh.lm("y ~ x", sample(np.random.default_rng(5), 80_000))
    found = bh.check(fit)["normality"]
    assert found.test == "Jarque-Bera"
    assert (found.statistic, found.p_value) == pytest.approx(tuple(stats.jarque_bera(fit.residuals)))


def test_many_rows_do_not_mend_prediction_intervals():
    data = sample(np.random.default_rng(1), 20_000, "normality")
    fit = bh.lm("y ~ x", data)
    limits = fit.predict(data, "prediction")
    above = np.mean(data["y"] > limits["upper"].to_numpy())
    assert (data["y"] > limits["lower"].to_numpy()).all()
    assert f"0% lie below and {100 * above:.2g}% above" in bh.check(fit)["normality"].verdict
