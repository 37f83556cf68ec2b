import numpy as np
import pytest

import betahat as bh


def test_the_curve_crosses_the_line_at_the_limits():
    found = bh.boxcox(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"), 0.9)
    (ax,) = bh.plot.boxcox(found).axes
    drawn = {artist.get_gid(): artist for artist in ax.get_children()}
    heights = np.interp([found.conf_low, found.power, found.conf_high], *drawn["profile"].get_data())
    assert heights == pytest.approx([-1.353, 0, -1.353], abs=0.01)
    assert drawn["interval"].get_x() == found.conf_low and drawn["rounded"].get_xdata() == [0.5]


def test_it_needs_a_fit_or_its_result():
    with pytest.raises(bh.BetahatError, match="not str"):
        bh.plot.boxcox("y ~ x")
