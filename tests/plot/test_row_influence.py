import numpy as np
import pytest

import betahat as bh


@pytest.mark.parametrize("n", [40, 30_000])
def test_the_rows_beyond_the_lines_are_the_outliers(n):
    x, y = np.random.default_rng(0).normal(size=(2, n))
    x[6], y[6] = 4, 12
    found = bh.influence(bh.lm("y ~ x", {"x": x, "y": y}))
    left, right = bh.plot.influence(found, labels=1).axes
    limit = max(line.get_ydata()[0] for line in left.lines if line.get_gid() == "outlier limit")
    assert list(found.table["student_residual"].abs() > limit) == list(found.table["p_value"] < 0.05)
    (label,) = (text for text in right.texts if text.get_gid() == "row name")
    assert label.get_text() == "7" and label.xy == pytest.approx((7, found.table["cooks_d"][6]))


def test_a_row_of_leverage_1_is_drawn_and_labelled():
    fit = bh.lm("y ~ x", {"x": [8, 8, 8, 8, 19], "y": [6.6, 5.8, 7.7, 8.8, 12.5]})
    left = bh.plot.influence(fit, labels=1).axes[0]
    assert [(t.get_text(), t.xy) for t in left.texts if t.get_gid() == "row name"] == [("5", (1, 0))]
