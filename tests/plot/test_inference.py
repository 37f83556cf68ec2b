"""The plots of tests, simulations and searches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pictured import PENGUINS, line, marks, model, segments, words
from scipy import stats

import betahat as bh


def starts(ax, gid):
    """The end of each shaded tail that is nearest to 0."""
    return [min(tail.get_paths()[0].vertices[:, 0], key=abs) for tail in marks(ax, gid)]


def test_f_for_four_predictors_and_25_rows():
    figure = bh.plot.test(predictors=4, rows=25, statistic=2.1)
    (ax,) = figure.axes
    x, height = line(ax, "density")
    assert_allclose(height, stats.f.pdf(x, 4, 20))
    assert_allclose(starts(ax, "rejection") + starts(ax, "tail"), [stats.f.ppf(0.95, 4, 20), 2.1])
    assert f"p = {stats.f.sf(2.1, 4, 20):.3f}" in words(figure)


@pytest.mark.parametrize(("alternative", "signs"), [("two-sided", [-1, 1]), ("greater", [1]), ("less", [-1])])
def test_t_tails_follow_the_alternative(alternative, signs):
    result = bh.test(model("one"), f"flipper_length_mm = {49.7 - 3 * signs[-1]}", alternative=alternative)
    figure = bh.plot.test(result, alpha=0.1)
    (ax,) = figure.axes
    x, height = line(ax, "density")
    assert_allclose(height, stats.t.pdf(x, 340))
    assert_allclose(starts(ax, "tail"), np.multiply(signs, abs(result.statistic)))
    assert_allclose(starts(ax, "rejection"), np.multiply(signs, stats.t.isf(0.1 / len(signs), 340)))
    assert f"p = {result.p_value:#.3g}" in words(figure)


def test_a_statistic_far_out_is_pointed_to():
    figure = bh.plot.test(model("one"))
    assert figure.axes[0].get_xlim()[1] < 20
    assert "F = 1071" in words(figure) and "F on 1 and 340 degrees" in words(figure)


@pytest.mark.parametrize(
    "options",
    [{}, {"df": 0}, {"df": "4"}, {"df": (1, 2, 3)}, {"predictors": 4}, {"predictors": 4, "rows": 5},
     {"df": (4, 20), "statistic": -1}, {"df": (4, 20), "alternative": "less"},
     {"df": 3, "statistic": np.nan}],
)  # fmt: skip
def test_impossible_distributions_are_refused(options):
    with pytest.raises(bh.BetahatError):
        bh.plot.test(**options)


def test_a_simulation():
    run = bh.simulate("y ~ x", {"x": np.arange(20.0)}, coef=[12, 0.7], sigma=2, reps=400, seed=1)
    lines, histogram, ladder = bh.plot.sampling(run, samples=60).axes
    assert_allclose([np.polyfit(*own.T, 1)[::-1] for own in segments(lines, "refits")], run.estimates[:60])
    assert_allclose(np.polyfit(*line(lines, "centre"), 1), [0.7, 12])
    heights, edges, _ = marks(histogram, "histogram")[0].get_data()
    assert_allclose(heights, np.histogram(run.estimates[:, 1], edges, density=True)[0])
    x, height = line(histogram, "theory")
    assert_allclose(height, stats.norm.pdf(x, 0.7, 2 / np.sqrt(665)))
    cover, miss = segments(ladder, "cover")[:, :, 0], segments(ladder, "miss")[:, :, 0]
    assert len(cover) + len(miss) == 60
    assert (np.prod(cover - 0.7, axis=1) < 0).all() and (np.prod(miss - 0.7, axis=1) > 0).all()


def test_a_bootstrap():
    run = bh.bootstrap(model("one"), 300, seed=1)
    (ax,) = bh.plot.sampling(run, "(Intercept)", show="intervals").axes
    row = run.table.row(0, named=True)
    wanted = [[row[f"{kind}_{end}"] for end in ("low", "high")] for kind in ("percentile", "bca")]
    assert_allclose(segments(ax, "intervals")[1:, :, 0], wanted)


def test_a_search_and_its_cross_validation():
    steps = bh.step("body_mass_g ~ .", PENGUINS, "forward", "bic")
    validated = bh.cv(steps, 5, seed=1)
    criterion, error = bh.plot.selection(validated).axes
    assert_allclose(line(criterion, "criterion")[0], steps.table["bic"])
    assert_allclose(line(criterion, "chosen")[0], steps.fit.bic)
    assert criterion.get_yticklabels()[1].get_text() == "add flipper_length_mm"
    assert_allclose(line(error, "training"), validated.curve["size", "train_mse"].to_numpy().T)
    assert_allclose(line(error, "cross-validated")[1], validated.curve["cv_mse"])
    best = bh.subsets("body_mass_g ~ .", PENGUINS)
    assert_allclose(
        line(bh.plot.selection(best).axes[0], "chosen").ravel(), [len(best.terms), best.table["bic"].min()]
    )
    assert_allclose(line(bh.plot.selection(best, criterion="cp").axes[0], "criterion")[1], best.table["cp"])
    with pytest.raises(bh.BetahatError, match="Pass cv"):
        bh.plot.selection(best, show="error")
    with pytest.raises(bh.BetahatError, match="Leave out criterion"):
        bh.plot.selection(bh.cv(best, 3, seed=1), show="error", criterion="bic")


def test_intervals_that_do_not_exist_are_not_said_to_miss():
    fit = bh.lm("body_mass_g ~ species", PENGUINS, cluster="species")
    for run in (bh.simulate(fit, reps=50, seed=1), bh.bootstrap(fit, 50, 1)):
        said = words(bh.plot.sampling(run))
        assert "cannot give this coefficient a standard error" in said
        assert "cover" not in said and "nan" not in said


def test_a_chosen_subset_that_is_narrower_than_the_best_of_its_size_lies_off_the_line():
    random, g = np.random.default_rng(1), np.arange(90) % 15
    x = random.normal(size=90)
    y = 0.4 * x + 0.3 * random.normal(size=15)[g] + random.normal(size=90)
    search = bh.subsets("y ~ x + factor(g)", {"x": x, "g": g, "y": y})
    criterion, error = bh.plot.selection(bh.cv(search, 5, seed=1)).axes
    assert (np.diff(line(criterion, "criterion")[0]) > 0).all()
    assert_allclose(line(criterion, "chosen"), line(criterion, "narrower"))
    assert not marks(error, "chosen")


def test_a_hypothesis_is_about_a_slope_not_a_column():
    fit = bh.lm("body_mass_g ~ flipper_length_mm + year", "example:penguins")
    assert "if the slope of year is 0." in words(bh.plot.test(fit, "year"))
    both = bh.plot.test(fit, "year = 2", "(Intercept)")
    assert "if the slope of year is 2 and the intercept is 0." in words(both)
