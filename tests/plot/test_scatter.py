import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pictured import PENGUINS, dots, line, marks, model, segments, table, words

import betahat as bh

TOWNS = {
    "x": [16.8, 10, None, 20, 14],
    "y": [86, 88, 90, 77, 85],
    "town": ["Ely", "$Rye^$", "Usk", None, "Wem"],
}


def labels(figure):
    return {text.get_text(): tuple(text.xy) for text in marks(figure.axes[0], "row name")}


def test_the_answer_is_not_given_away():
    figure = bh.plot.scatter("y ~ x", TOWNS)
    assert_allclose(dots(figure.axes[0]), [[16.8, 10, 20, 14], [86, 88, 77, 85]])
    assert not figure.axes[0].lines and not figure.legends and "Dropped 1 row" in words(figure)


def test_a_line_by_hand_has_its_equation_residuals_and_score():
    figure = bh.plot.scatter("y ~ x", TOWNS, (96.2, -0.9), residuals=True)
    (ax,) = figure.axes
    assert len(ax.lines) == 1
    assert_allclose(line(ax, "line"), [[10, 20], [87.2, 78.2]])
    assert_allclose(segments(ax, "residuals")[0], [[16.8, 86 - 4.92], [16.8, 86]])
    assert f"y = 96.2 − 0.9 × x, RSS {4.92**2 + 0.8**2 + 1.2**2 + 1.4**2:.4g}" in words(figure)


@pytest.mark.parametrize(("formula", "scale"), [("log(y) ~ log(x)", np.log), ("sqrt(y) ~ sqrt(x)", np.sqrt)])
def test_the_axes_and_the_line_are_on_the_formulas_scale(formula, scale):
    (ax,) = bh.plot.scatter(formula, TOWNS, (1, 2)).axes
    assert_allclose(dots(ax), scale([[16.8, 10, 20, 14], [86, 88, 77, 85]]))
    assert_allclose(line(ax, "line"), [scale([10, 20]), 1 + 2 * scale([10, 20])])


def test_labels_stay_with_their_rows_past_a_dropped_one(tmp_path):
    pl.DataFrame(TOWNS, strict=False).write_csv(tmp_path / "towns.csv")
    for data in (TOWNS, tmp_path / "towns.csv"):
        found = labels(bh.plot.scatter("y ~ x", data, label="town"))
        assert found == {"Ely": (16.8, 86), "$Rye^$": (10, 88), "Wem": (14, 85)}


def test_numbers_and_dates_can_be_labels():
    data = {"x": [1.5, 2.0], "y": [1, 3], "day": [datetime.date(2024, 1, d) for d in (5, 9)]}
    assert labels(bh.plot.scatter("y ~ x", data, label="x")) == {"1.5": (1.5, 1), "2": (2, 3)}
    assert set(labels(bh.plot.scatter("y ~ x", data, label="day"))) == {"2024-01-05", "2024-01-09"}


@pytest.mark.parametrize("rows", [200, 30_000])
def test_of_many_labels_the_outermost_are_shown(rows):
    data = table(rows, 1).with_row_index("id")
    data = data.with_columns(data["y"].clone().scatter(123, 40.0))
    figure = bh.plot.scatter("y ~ x0", data, label="id")
    assert len(labels(figure)) == 15 and labels(figure)["123"] == (data["x0"][123], 40)
    assert f"Of {rows:,} labels" in words(figure)


def test_a_few_labels_among_very_many_rows_are_all_shown():
    data = table(30_000, 1).with_columns(name=pl.Series([None] * 30_000, dtype=str).scatter(777, "Ely"))
    assert labels(bh.plot.scatter("y ~ x0", data, label="name")) == {"Ely": (data["x0"][777], data["y"][777])}


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ g + x", "y ~ flag + x"])
def test_a_factor_or_indicator_colours_the_points(formula):
    data = {"x": [1, 2, 3, 4], "y": [5, 7, 6, 9], "g": list("abab"), "flag": [0, 1, 0, 1]}
    (ax,) = bh.plot.scatter(formula, data).axes
    assert [group.get_offsets().tolist() for group in marks(ax, "rows")] == [
        [[1, 5], [3, 6]],
        [[2, 7], [4, 9]],
    ]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("body_mass_g ~ year + bill_depth_mm", {}, "has year and bill_depth_mm"),
        ("body_mass_g ~ year + sex + island", {}, "takes one column"),
        ("body_mass_g ~ poly(year, 2)", {}, "takes one column"),
        ("body_mass_g ~ year + offset(year)", {}, "takes one column"),
        ("body_mass_g ~ 1", {}, "has none"),
        ("body_mass_g ~ year + factor(bill_depth_mm)", {}, "up to 14 groups"),
        ("body_mass_g ~ sex", {"line": (1, 2)}, "is a factor"),
        ("body_mass_g ~ year", {"line": (1, (2, 3))}, "an intercept and a slope"),
        ("body_mass_g ~ year", {"residuals": True}, "needs a line"),
        ("body_mass_g ~ year", {"label": "iland"}, "Did you mean 'island'"),
        ("body_mass_g ~ year", {"label": ["a"]}, "must name a column"),
    ],
)
def test_mistakes_are_explained(formula, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.plot.scatter(formula, PENGUINS, **options)


def test_calling_the_module_is_answered_with_the_right_call():
    fit = model("one")
    for arguments, call in [
        ((fit,), r"bh\.plot\.fit\(fit\).*bh\.plot\.diagnostics\(fit\)"),
        (("y ~ x", TOWNS), r"Call bh\.plot\.scatter"),
        ((bh.test(fit, "flipper_length_mm"),), r"bh\.plot\.test"),
        ((bh.simulate(fit, reps=10),), r"bh\.plot\.sampling"),
        ((bh.evaluate(fit, coef=[0, 20]),), r"bh\.plot\.residuals"),
        ((bh.step(fit),), r"bh\.plot\.selection"),
        ((), "one of added_variable"),
    ]:
        with pytest.raises(bh.BetahatError, match=call):
            bh.plot(*arguments)
    with pytest.raises(bh.BetahatError, match=r"use plot\.fit"):
        bh.plot.scatter(fit)
    with pytest.raises(bh.BetahatError, match=r"bh\.plot\.path"):
        bh.plot(bh.ridge("y ~ .", table(20, 2), penalty=1))
