"""What every plot owes its reader, and the program around it."""

import warnings
from itertools import combinations

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib import font_manager, pyplot
from matplotlib.text import Text
from pictured import AWKWARD, PENGUINS, model, table, words

import betahat as bh
from betahat.plot.figure import PlotFigure

PLOTS = {
    "fit": (1, bh.plot.fit),
    "residuals": (1, bh.plot.residuals),
    "diagnostics": (4, bh.plot.diagnostics),
    "coefficients": (1, bh.plot.coefficients),
    "added_variable": (1, lambda fit, **ax: bh.plot.added_variable(fit, **ax)),
    "test": (1, bh.plot.test),
    "sampling": (3, lambda fit, **ax: bh.plot.sampling(bh.simulate(fit, reps=50, seed=1), **ax)),
    **{
        show: (1, lambda fit, show=show, **ax: bh.plot.sampling(bh.simulate(fit, seed=1), show=show, **ax))
        for show in ("sample", "t", "f")
    },
    "selection": (2, lambda fit, **ax: bh.plot.selection(bh.cv(bh.step(fit), 3, seed=1), **ax)),
}


def drawn_texts(figure, monkeypatch):
    """Each text that is really drawn, with its box."""
    found, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found[text] = Text.get_window_extent(text, renderer).padded(-1)

    monkeypatch.setattr(Text, "draw", record)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # a missing glyph, or a layout that collapsed
        figure.draw_without_rendering()
    return found


def test_whole_numbers_get_whole_ticks():
    ax = bh.plot.fit(bh.lm("body_mass_g ~ year", PENGUINS)).axes[0]
    assert list(ax.get_xticks()) == [2007, 2008, 2009]


@pytest.mark.parametrize("reach", [1.6e4, 1.6e-3, 1.7e5])
def test_wide_numbers_on_a_narrow_axis_stay_apart(reach, monkeypatch):
    sheet = PlotFigure()
    sheet.panel = (2.8, 2.5)
    fit = bh.lm("y ~ x", {"x": np.linspace(-reach, reach, 9), "y": np.sin(np.arange(9))})
    boxes = drawn_texts(bh.plot.residuals(fit, "x", labels=0, ax=sheet), monkeypatch)
    ticks = [boxes[text] for text in sheet.axes[0].get_xticklabels() if text in boxes]
    assert len(ticks) >= 2 and not any(a.padded(2).overlaps(b) for a, b in combinations(ticks, 2))


@pytest.mark.parametrize(
    ("kind", "case"),
    [(kind, "names") for kind in PLOTS]
    + [("fit", "interactions"), ("fit", "forty"), ("coefficients", "forty"), ("diagnostics", "large")],
)
def test_no_text_overlaps_or_is_cut_off(kind, case, monkeypatch):
    figure = PLOTS[kind][1](model(case))
    boxes = drawn_texts(figure, monkeypatch)
    assert len(boxes) > 5
    assert [
        t for t, box in boxes.items() if not all(figure.bbox.contains(*corner) for corner in box.corners())
    ] == []
    assert [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])] == []


@pytest.mark.parametrize("kind", PLOTS)
def test_a_plot_draws_on_the_callers_axes_and_changes_nothing_else(kind):
    count, draw = PLOTS[kind]
    figure, axes = pyplot.subplots(1, count, figsize=(9, 3))
    before = dict(matplotlib.rcParams)
    assert draw(model("one"), ax=axes) is figure
    assert all(ax.has_data() and ax.get_xlabel() for ax in figure.axes)
    assert pyplot.get_fignums() == [figure.number] and tuple(figure.get_size_inches()) == (9, 3)
    assert dict(matplotlib.rcParams) == before
    with pytest.raises(bh.BetahatError):
        draw("y ~ x")
    assert pyplot.get_fignums() == [figure.number]


def test_pyplot_can_show_a_new_figure():
    assert bh.plot.fit(model("one")) is pyplot.gcf()


def test_names_appear_as_typed():
    figure = bh.plot.fit(model("names"), "a|b")
    assert all(name in words(figure) for name in (*AWKWARD, "$x^$ = _a", "$x^$ = $b^$"))
    assert not any(text.get_parse_math() for text in figure.findobj(Text) if "$" in text.get_text())


@pytest.mark.skipif(not any("CJK" in path for path in font_manager.findSystemFonts()), reason="no CJK font")
@pytest.mark.parametrize("format", ["png", "svg", "pdf"])
def test_other_scripts_get_a_font_that_has_them(format):
    fit = bh.lm(
        "体重 ~ 키 + 地域", {"体重": [1, 3, 2, 5, 4], "키": [1, 2, 3, 4, 5], "地域": list("東西東西東")}
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert bh.plot.fit(fit, ax=PlotFigure()).picture(format)


DEGENERATE = {
    "y ~ 1": table(9, 1),
    "y ~ cut(x0, 30) + x1": table(40, 2),
    "y ~ as.numeric(g)": table(6, 1).with_columns(g=pl.Series(list("112233"), dtype=pl.Categorical)),
    "y ~ 0": table(9, 1),
    "y ~ 0 + x0 + offset(x1)": table(9, 2),
    "y ~ x0 + x1": table(3, 2),
    "I(2 * x0) ~ x0": table(9, 1),
    "I(x0 * 0) ~ x0": table(9, 1),
    "y ~ x0 + g": table(6, 1).with_columns(g=pl.Series(list("aabbbc"))),
    "I(y * 1e150) ~ I(x0 * 1e-150)": table(9, 1),
    "I(sex == 'male') ~ cut(body_mass_g, 3) + I(year > 2007)": PENGUINS,
}


@pytest.mark.parametrize("formula", DEGENERATE)
def test_odd_models_are_drawn_or_refused(formula):
    fit = bh.lm(formula, DEGENERATE[formula])
    for draw in (
        bh.plot.fit,
        bh.plot.residuals,
        bh.plot.coefficients,
        bh.plot.diagnostics,
        bh.plot.added_variable,
    ):
        try:
            figure = draw(fit)
        except bh.BetahatError:
            assert draw not in (bh.plot.fit, bh.plot.residuals)
        else:
            assert all(np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all() for ax in figure.axes)
