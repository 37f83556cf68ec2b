import numpy as np
import pytest

import betahat as bh

PENGUINS = ("body_mass_g ~ .", "example:penguins")


def drawn(figure, gid):
    return [artist for artist in figure.axes[0].get_children() if artist.get_gid() == gid]


@pytest.mark.parametrize("method", [bh.lasso, bh.ridge, bh.pcr])
def test_the_path_is_of_coefficients_per_standard_deviation(method):
    fit = method(*PENGUINS, seed=1)
    figure, columns = bh.plot.path(fit), bh.lm(*PENGUINS).design_matrix()
    names, lines = [text.get_text() for text in figure.legends[0].get_texts()], drawn(figure, "named")
    assert (len(lines), len(drawn(figure, "others")[0].get_segments())) == (6, 3)
    for name, line in zip(names, lines, strict=False):
        assert line.get_xdata() == pytest.approx(fit.table[:, 0].to_numpy())
        assert line.get_ydata() == pytest.approx(fit.path[name].to_numpy() * columns[name].std(ddof=0))


@pytest.mark.parametrize("penalty", [None, [100, 10, 0]])
def test_the_validation_curve_marks_both_choices_and_least_squares(penalty):
    fit = bh.lasso(*PENGUINS, penalty=penalty, seed=1)
    figure = bh.plot.validation(fit)
    assert np.array_equal(drawn(figure, "error")[0].get_ydata(), fit.table["cv_mse"])
    assert drawn(figure, "least squares")[0].get_ydata()[0] == fit.least_squares_cv_mse
    marks = [drawn(figure, name)[0].get_xdata()[0] for name in ("Least error", "One standard error")]
    assert marks == [fit.penalty, fit.penalty_1se]


def test_there_must_be_a_path():
    with pytest.raises(bh.BetahatError, match="makes no path"):
        bh.plot.path(bh.ridge(*PENGUINS, penalty=1))
    with pytest.raises(bh.BetahatError, match="result of lasso"):
        bh.plot.validation(bh.lm(*PENGUINS))
