import datetime

import numpy as np
import polars as pl
import pytest
from matplotlib import dates
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose
from pictured import PENGUINS, dots, line, marks, model, segments, table, words
from scipy import stats

import betahat as bh

COMPLETE = PENGUINS.drop_nulls()


def slopes(ax):
    return [np.polyfit(*found.get_xydata().T, 1)[0] for found in marks(ax, "fit")]


def test_the_line_and_bands_are_the_textbook_ones():
    x, y = COMPLETE["flipper_length_mm"].to_numpy(), COMPLETE["body_mass_g"].to_numpy()
    figure = bh.plot.fit(bh.lm("body_mass_g ~ flipper_length_mm", COMPLETE), level=0.9)
    (ax,) = figure.axes
    assert_allclose(dots(ax), [x, y])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("flipper_length_mm", "body_mass_g")
    b = np.polyfit(x, y, 1)
    rse = np.sqrt(np.sum((y - np.polyval(b, x)) ** 2) / (len(x) - 2))

    def margin(at, new):
        spread = new + 1 / len(x) + (at - x.mean()) ** 2 / (len(x) * x.var())
        return stats.t.ppf(0.95, len(x) - 2) * rse * np.sqrt(spread)

    along, height = line(ax, "fit")
    assert (along[0], along[-1]) == (x.min(), x.max())
    assert_allclose(height, np.polyval(b, along))
    at, edge = marks(ax, "confidence")[0].get_paths()[0].vertices.T
    assert_allclose(np.abs(edge - np.polyval(b, at)), margin(at, 0))
    for limit, sign in zip(marks(ax, "prediction"), (-1, 1), strict=True):
        assert_allclose(limit.get_ydata(), height + sign * margin(along, 1))
    assert "90% confidence" in words(figure)


def test_lines_are_parallel_unless_the_factor_interacts():
    added = bh.lm("body_mass_g ~ flipper_length_mm + species", COMPLETE)
    assert_allclose(slopes(bh.plot.fit(added).axes[0]), [added.coef["flipper_length_mm"]] * 3)
    groups = COMPLETE.sort("species").partition_by("species")
    own = [np.polyfit(group["flipper_length_mm"], group["body_mass_g"], 1)[0] for group in groups]
    (ax,) = bh.plot.fit(bh.lm("body_mass_g ~ flipper_length_mm * species", COMPLETE)).axes
    assert_allclose(slopes(ax), own)
    assert [drawn.get_xdata()[0] for drawn in marks(ax, "fit")] == [
        g["flipper_length_mm"].min() for g in groups
    ]


@pytest.mark.parametrize(
    ("at", "held"),
    [
        ({}, {"bill_depth_mm": 17.3, "sex": "male", "year": 2009}),
        (
            {"bill_depth_mm": "15", "sex": "female", "year": 2007},
            {"bill_depth_mm": 15, "sex": "female", "year": 2007},
        ),
    ],
)
def test_other_predictors_are_held_where_the_note_says(at, held):
    fit = bh.lm(
        "body_mass_g ~ poly(flipper_length_mm, 2) + log(bill_depth_mm) + sex + factor(year)", COMPLETE
    )
    figure = bh.plot.fit(fit, by=False, at=at)
    along, height = line(figure.axes[0], "fit")
    assert_allclose(height, fit.predict({"flipper_length_mm": along, **held}))
    assert all(f"{name} = {value}" in words(figure) for name, value in held.items())
    x, y = dots(figure.axes[0])
    assert_allclose(y - fit.predict({"flipper_length_mm": x, **held}), fit.residuals, atol=1e-8)


def test_a_line_by_hand_and_residual_segments():
    fit = bh.lm("y ~ x", {"x": [16.8, 10, 20, 14], "y": [86, 88, 77, 85]})
    figure = bh.plot.fit(fit, line=(96.2, -0.9), residuals="line")
    assert_allclose(line(figure.axes[0], "line"), [[10, 20], [87.2, 78.2]])
    assert_allclose(segments(figure.axes[0], "residuals")[0], [[16.8, 86 - 4.92], [16.8, 86]])
    assert f"By hand, RSS {4.92**2 + 0.8**2 + 1.2**2 + 1.4**2:.4g}" in words(figure)
    assert_allclose(segments(bh.plot.fit(fit, residuals=True).axes[0], "residuals")[:, 0, 1], fit.fitted)


def test_a_factor_on_the_axis_gets_its_means():
    (ax,) = bh.plot.fit(bh.lm("body_mass_g ~ species", COMPLETE, reference={"species": "Gentoo"})).axes
    names = [label.get_text() for label in ax.get_xticklabels()]
    assert names == ["Gentoo", "Adelie", "Chinstrap"]
    assert_allclose(
        line(ax, "fit")[1], [COMPLETE.filter(species=name)["body_mass_g"].mean() for name in names]
    )


def test_a_logged_predictor_is_drawn_on_its_own_scale_unless_asked():
    fit = bh.lm("log(body_mass_g) ~ log2(bill_length_mm)", COMPLETE)
    for x, scale in [(None, lambda v: v), ("bill_length_mm", np.log2)]:
        along, height = line(bh.plot.fit(fit, x).axes[0], "fit")
        assert_allclose(height, np.asarray(fit.coef) @ [np.ones(len(along)), scale(along)])


@pytest.mark.parametrize("start", [datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 6)])
def test_dates_lie_on_a_date_axis(start):
    when = [start + datetime.timedelta(days) for days in range(0, 300, 10)]
    fit = bh.lm("y ~ when", table(30, 1).with_columns(when=pl.Series(when)))
    along, height = line(bh.plot.fit(fit).axes[0], "fit")
    assert_allclose(along[[0, -1]], dates.date2num([when[0], when[-1]]))
    assert_allclose(height[[0, -1]], fit.fitted[[0, -1]])


def test_what_cannot_be_estimated_is_left_out():
    figure = bh.plot.fit(bh.lm("body_mass_g ~ species * island", COMPLETE))
    assert sum(np.isfinite(found.get_ydata()).sum() for found in marks(figure.axes[0], "fit")) == 5
    assert "cannot estimate" in words(figure)


def test_a_level_too_rare_for_the_sample_gets_its_line():
    data = table(100_000, 1).with_columns(g=pl.Series(["a", "b"] * 50_000).scatter(77_777, "rare"))
    assert len(slopes(bh.plot.fit(bh.lm("y ~ x0 + g", data)).axes[0])) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "fliper_length_mm"}, "Did you mean 'flipper_length_mm'"),
        ({"by": "flipper_length_mm"}, "not a factor"),
        ({"at": {"sex": "males"}}, "no level 'males'"),
        ({"at": {"year": 1}}, "not a predictor"),
        ({"x": "sex", "at": {"flipper_length_mm": "long"}}, "a number"),
        ({"x": "sex", "by": "sex"}, "only one of"),
        ({"line": (1, 2, 3)}, "an intercept and a slope"),
        ({"x": "sex", "line": (1, 2)}, "is a factor"),
        ({"residuals": "line"}, "needs a line"),
        ({"weights": 2, "bands": "confidence"}, "only a prediction band"),
        ({"weights": 0}, "positive and finite"),
        ({"weights": "year"}, "do not give 'year'"),
        ({"bands": "all"}, "bands must be"),
        ({"ax": "left"}, "one matplotlib Axes"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.plot.fit(model("interactions"), **options)


def suppressed(rows):
    """y rises with x, but falls with it at any one z."""
    random = np.random.default_rng(3)
    x = random.uniform(0, 10, rows)
    z = 2 * x + random.normal(size=rows)
    return {"x": x, "z": z, "g": np.where(x > 5, "high", "low"), "y": z - x + random.normal(0, 0.1, rows)}


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x + offset(z)", "y ~ x + poly(z, 2) + g"])
def test_rows_follow_their_line_unless_asked_for_as_observed(formula):
    data = suppressed(300)
    fit = bh.lm(formula, data)
    figure = bh.plot.fit(fit, by=False)
    assert np.polyfit(*dots(figure.axes[0]), 1)[0] == pytest.approx(fit.coef["x"])
    assert "y, adjusted" in words(figure) and "Each row is moved" in words(figure)
    figure = bh.plot.fit(fit, by=False, adjust=False)
    assert_allclose(dots(figure.axes[0]), [data["x"], data["y"]])
    assert "adjusted" not in words(figure) and "as observed" in words(figure)


def test_shading_and_means_are_adjusted_too():
    (ax,) = bh.plot.fit(bh.lm("y ~ x + z", suppressed(30_000))).axes
    assert np.polyfit(*dots(ax), 1)[0] == pytest.approx(-1, abs=0.05)
    (ax,) = bh.plot.fit(bh.lm("y ~ g + z", suppressed(300)), "g").axes
    x, y = dots(ax)
    assert_allclose([y[x < 0.5].mean(), y[x > 0.5].mean()], line(ax, "fit")[1])


def test_rows_that_cannot_be_moved():
    figure = bh.plot.fit(bh.lm("body_mass_g ~ flipper_length_mm + species * island", COMPLETE))
    assert "then has no value are left out" in words(figure)
    start = np.arange(21.0)
    spells = {"start": start, "end": start + 1 + start % 3, "y": np.sin(start)}
    x, y = dots(bh.plot.fit(bh.lm("y ~ log(end - start)", spells), "end").axes[0])
    assert x[np.isfinite(y)].min() > 10
    with pytest.raises(bh.BetahatError, match="no value anywhere along"):
        bh.plot.fit(bh.lm("y ~ log(end - start)", spells), "end", at={"start": 99})
    data = suppressed(50)
    figure = bh.plot.fit(bh.lm("y ~ x + twice", {**data, "twice": 2 * data["x"]}))
    assert_allclose(dots(figure.axes[0]), [data["x"], data["y"]])
    assert "as observed" in words(figure)


def fanning(random, rows):
    x = random.uniform(1, 30, rows)
    return {"x": x, "z": random.uniform(1, 4, rows), "w": x**-2, "y": 2 * x + x * random.normal(size=rows)}


@pytest.mark.parametrize(("fitted", "given"), [("1 / x^2", None), ("w", "1 / x^2")])
def test_a_weighted_prediction_band_covers_new_rows_at_both_ends(fitted, given):
    random, inside = np.random.default_rng(5), []
    for _ in range(8):
        fit = bh.lm("y ~ x", fanning(random, 400), weights=fitted)
        figure, new = bh.plot.fit(fit, weights=given, level=0.9), fanning(random, 4000)
        low, high = (np.interp(new["x"], *b.get_xydata().T) for b in marks(figure.axes[0], "prediction"))
        held = (low < new["y"]) & (new["y"] < high)
        inside.append([held[new["x"] < 8].mean(), held[new["x"] > 22].mean()])
    assert_allclose(np.mean(inside, axis=0), 0.9, atol=0.02)
    assert "a row of weight 1/x^2" in words(figure).replace(" / ", "/")


@pytest.mark.parametrize(("fitted", "given"), [("z / x", None), ("w", 0.01), ("w", "0.01")])
def test_the_band_is_that_of_predict(fitted, given):
    fit = bh.lm("y ~ x + z", fanning(np.random.default_rng(0), 50), weights=fitted)
    assert not marks(bh.plot.fit(fit).axes[0], "prediction")
    _, upper = marks(bh.plot.fit(fit, at={"z": 3}, bands="both", weights=given).axes[0], "prediction")
    expected = fit.predict({"x": upper.get_xdata(), "z": 3}, "prediction", weights=given)
    assert_allclose(upper.get_ydata(), expected["upper"])


def test_a_band_whose_weights_are_unknown_is_refused():
    fit = bh.lm("y ~ x", fanning(np.random.default_rng(0), 50), weights="w")
    with pytest.raises(bh.BetahatError, match=r"do not give 'w'\. Give weights"):
        bh.plot.fit(fit, bands="prediction")


def test_a_band_has_a_gap_where_its_weight_has_no_value():
    x = np.array([-1.0, 5, 40, 90, 198])
    fit = bh.lm("y ~ x", {"x": x, "y": np.sin(x)}, weights="1 / x^2")
    along, upper = marks(bh.plot.fit(fit).axes[0], "prediction")[1].get_xydata().T
    assert along[np.isnan(upper)].tolist() == [0]


def cars(rows=60):
    random = np.random.default_rng(2)
    wt, hp, am = random.uniform(1, 5, rows), random.uniform(50, 250, rows), random.integers(0, 2, rows)
    mpg = 50 - 8 * wt - 0.1 * hp + 0.03 * wt * hp + 2 * am * wt + random.normal(size=rows)
    return pl.DataFrame({"mpg": mpg, "wt": wt, "hp": hp, "am": am})


@pytest.mark.parametrize("formula", ["mpg ~ {} * wt", "mpg ~ wt + hp + {}"])
def test_a_column_of_zeros_and_ones_is_drawn_as_a_factor_is(formula):
    figures = (bh.plot.fit(bh.lm(formula.format(term), cars())) for term in ("am", "factor(am)"))
    plain, declared = (figure.axes[0] for figure in figures)
    assert len(marks(plain, "fit")) == 2 and words(plain.figure) == words(declared.figure)
    for one, other in zip(marks(plain, "fit"), marks(declared, "fit"), strict=True):
        assert_allclose(one.get_xydata(), other.get_xydata())
    assert_allclose(dots(plain), dots(declared))


def test_one_fraction_among_many_rows_makes_a_column_no_indicator():
    data = cars(100_000).with_columns(pl.col("am").cast(float))
    assert len(slopes(bh.plot.fit(bh.lm("mpg ~ wt + am", data)).axes[0])) == 2
    data = data.with_columns(data["am"].clone().scatter(77_777, 0.5))
    assert len(slopes(bh.plot.fit(bh.lm("mpg ~ wt + am", data)).axes[0])) == 1


@pytest.mark.parametrize(
    "values", [[200, 100], ("100", "200"), np.array([100.0, 200.0]), range(100, 201, 100)]
)
def test_listed_values_show_an_interaction_of_numbers(values):
    data = cars()
    fit = bh.lm("mpg ~ hp * wt", data)
    figure = bh.plot.fit(fit, at={"hp": values})
    assert_allclose(slopes(figure.axes[0]), fit.coef["wt"] + fit.coef["hp:wt"] * np.array([100, 200]))
    assert all(text in words(figure) for text in ("hp = 100", "hp = 200", "nearest"))
    observed = marks(bh.plot.fit(fit, at={"hp": values}, adjust=False).axes[0], "rows")
    for hp, group, raw in zip((100, 200), marks(figure.axes[0], "rows"), observed, strict=True):
        own, (x, y) = ((data["hp"] - hp).abs() < 50).to_numpy(), np.asarray(group.get_offsets()).T
        assert_allclose(y - fit.predict({"wt": x, "hp": hp}), fit.residuals[own], atol=1e-9)
        assert_allclose(raw.get_offsets(), data.filter(own).select("wt", "mpg").to_numpy())


def test_listed_values_may_be_dates_or_close_together():
    start = datetime.datetime(2024, 1, 1)
    data = cars().with_columns(when=pl.Series([start + datetime.timedelta(d) for d in range(60)]))
    fit, days = bh.lm("mpg ~ wt * when", data), [datetime.date(2024, 1, 9), datetime.date(2024, 2, 9)]
    figure = bh.plot.fit(fit, at={"when": days})
    x, y = marks(figure.axes[0], "fit")[1].get_xydata().T
    assert_allclose(y, fit.predict({"wt": x, "when": [datetime.datetime(2024, 2, 9)] * len(x)}))
    assert "when = 2024-02-09" in words(figure)
    assert "hp = 100.001" in words(bh.plot.fit(bh.lm("mpg ~ wt * hp", data), at={"hp": [100, 100.001]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": {"hp": [1, 2], "wt": [1, 2]}}, "only one predictor"),
        ({"at": {"hp": [1, 2]}, "by": False}, "Leave out by"),
        ({"at": {"hp": [1, 2]}, "x": "hp"}, "only one of"),
        ({"at": {"am": [0, 1]}}, 'give by="am"'),
        ({"at": {"hp": []}}, "a value or a list"),
        ({"at": {"hp": [1, None]}}, "a value or a list"),
        ({"at": {"hp": [[1, 2]]}}, "a value or a list"),
        ({"at": {"hp": [1, np.inf]}}, "a number"),
        ({"at": {"hp": [1, 1]}}, "twice"),
        ({"by": "hp"}, r'as in at=\{"hp": \[\d'),
    ],
)
def test_mistaken_lists_are_explained(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.plot.fit(bh.lm("mpg ~ wt * hp + factor(am)", cars()), **options)


@pytest.mark.parametrize(("gap", "broken"), [(0, True), (0.01, True), (3, False)])
def test_lines_that_coincide_all_leave_their_colour(gap, broken):
    x, group = np.tile(np.arange(10.0), 3), np.repeat([0, 1, 2], 10)
    data = {"x": x, "g": np.array(list("abc"))[group], "y": x + 3 * (-1) ** x + gap * group}
    figure = bh.plot.fit(bh.lm("y ~ x + g", data), bands="none")
    (ax,) = figure.axes
    for clutter in (*marks(ax, "rows"), *figure.legends):
        clutter.remove()
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[..., :3] / 255
    areas = [(np.abs(pixels - to_rgb(one.get_color())).max(2) < 0.1).sum() for one in marks(ax, "fit")]
    assert min(areas) > 0.15 * sum(areas) and ("coincides" in words(figure)) == broken


def test_zeros_and_ones_along_the_axis_are_two_groups_unless_a_line_is_drawn():
    data = cars()
    fit = bh.lm("mpg ~ am", data)
    (ax,) = bh.plot.fit(fit).axes
    assert_allclose(line(ax, "fit"), [[0, 1], [data.filter(am=am)["mpg"].mean() for am in (0, 1)]])
    assert_allclose(line(bh.plot.fit(fit, line=(20, 5)).axes[0], "line"), [[0, 1], [20, 25]])


def test_a_column_may_be_named_as_in_the_formula():
    fit = bh.lm("mpg ~ hp + `weight (t)` + `by hand`", cars().rename({"wt": "weight (t)", "am": "by hand"}))
    figure = bh.plot.fit(fit, "`weight (t)`", by="`by hand`")
    assert figure.axes[0].get_xlabel() == "weight (t)" and "by hand = 1" in words(figure)
    with pytest.raises(bh.BetahatError, match="Fit the formula first"):
        bh.plot.fit("mpg ~ hp", cars())
