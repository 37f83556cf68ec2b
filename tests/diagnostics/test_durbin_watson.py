import numpy as np
import pytest
from scipy import stats
from violations import sample

import betahat as bh
from betahat.diagnostics.durbin_watson import DurbinWatson, lagged_products, probability_below_zero


@pytest.mark.parametrize(
    ("above", "below", "ratio"), [(1, 1, 0.3), (3, 40, 1e-3), (60, 30, 0.1), (49, 49, 0.99)]
)
def test_the_exact_distribution_against_f(above, below, ratio):
    weights = np.repeat([1 / above, -ratio / below], [above, below])
    assert probability_below_zero(weights) == pytest.approx(stats.f.cdf(ratio, above, below), rel=1e-9, abs=0)


@pytest.mark.parametrize("n", [60, 400])
def test_chunks_of_any_size_join_up(n):
    rng = np.random.default_rng(4)
    data = sample(rng, n) | {"h": rng.integers(9, size=n), "k": rng.integers(8, size=n)}
    fit = bh.lm("y ~ x + t + factor(h) + factor(k):t", data, weights="x")
    (rows,) = fit._model.each(lambda rows: rows)
    block, residuals = rows.projection.block.weighted(), rows.weighted_residuals()
    pieces = DurbinWatson(fit._model.solution, 0)
    for part in np.split(np.arange(n), [1, 2, 4, 7, 8, 50]):
        pieces.add(lagged_products(block.take(part), residuals[part] / fit.rse, False))
    whole = bh.check(fit)["independence"]
    assert pieces.test()[::2] == pytest.approx((whole.statistic, whole.p_value))
    assert whole.statistic == pytest.approx(np.square(np.diff(residuals)).sum() / fit.rss)
