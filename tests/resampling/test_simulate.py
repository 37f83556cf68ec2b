import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import betahat as bh
from betahat.resampling import error_distributions, normal_theory

LINE = {"coef": [12, 0.7], "sigma": 2, "seed": 1}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + f", {}),
        ("y ~ 1", {}),
        ("y ~ 0 + x", {}),
        ("y ~ 0 + f + z", {"weights": "w"}),
        ("y ~ x + twice + drops_rows + offset(z)", {"weights": "w"}),
        ("y ~ x + wide", {"reference": {"wide": "m"}}),
        ("y ~ x + rare", {"vcov": "HC3"}),
        ("y ~ 0 + f + z", {"vcov": "HC1"}),
        *(("y ~ x + f", {"vcov": vcov, "weights": "w"}) for vcov in ("HC0", "HC2", "HC3", "HAC")),
        ("y ~ x + z", {"vcov": "HAC", "lags": 7}),
        ("y ~ x + z", {"cluster": "wide"}),
        ("y ~ x + z + year", {"cluster": "f"}),
        ("y ~ f", {"cluster": "f"}),
        ("y ~ 0 + wide", {"cluster": "wide", "weights": "w"}),
        ("y ~ I(wide == 'k') + I(wide == 'l')", {"cluster": "wide"}),
        ("y ~ 0 + rare", {"vcov": "HC0"}),
    ],
)
@pytest.mark.parametrize("stated", [False, True])
def test_each_draw_is_lm_on_that_sample(frame, formula, options, stated):
    fit = bh.lm(formula, frame, **options)
    used = frame[fit.augment()["row"] - 1]
    coef = np.where(np.isnan(fit.coef), 0, np.arange(len(fit.coef)) - 0.5) if stated else None
    mean = fit.design_matrix().to_numpy() @ coef if stated else fit.fitted
    mean = mean + (used["z"].to_numpy() if stated and "offset" in formula else 0)
    drawn = []

    def errors(rng, n):
        drawn.append(rng.gamma(2, size=n))
        return drawn[-1]

    run = bh.simulate(fit, coef=coef, sigma=3, reps=3, errors=errors)
    for at, noise in enumerate(drawn):
        sample = used.with_columns(y=mean + 3 * noise / np.sqrt(used["w"] if "weights" in options else 1))
        refit = bh.lm(formula, sample, **options)
        got = [run.estimates, run.std_errors, run.p_values, run.conf_low, run.conf_high]
        expected = refit.tidy().drop("term", "statistic").to_numpy().T
        np.testing.assert_allclose([each[at] for each in got], expected, rtol=1e-8)
        glance = run.glance()
        np.testing.assert_allclose(glance.row(at), refit.glance()[glance.columns].row(0), rtol=1e-8)
    assert "simulated samples" in str(run) and json.loads(run.to_json())["reps"] == 3


def test_the_textbook_line():
    x = np.linspace(0, 10, 12)
    run = bh.simulate("y ~ x", {"x": x}, reps=40_000, **LINE)
    slope = run.table.row(1, named=True)
    assert slope["theory_se"] == pytest.approx(2 / np.sqrt(np.square(x - 5).sum()))
    assert slope["mean"] == pytest.approx(0.7, abs=0.004)
    assert slope["sd"] == pytest.approx(slope["theory_se"], rel=0.015)
    assert slope["coverage"] == pytest.approx(0.95, abs=0.005)
    critical = stats.t.ppf(0.975, 10)
    assert slope["theory_power"] == pytest.approx(stats.nct.sf(critical, 10, 0.7 / slope["theory_se"]))
    assert slope["power"] == pytest.approx(slope["theory_power"], abs=0.006)
    assert stats.kstest(run.t[:, 1], stats.t(10).cdf).pvalue > 0.01
    assert stats.kstest(run.t[:, 1], stats.norm.cdf).pvalue < 1e-6
    assert run.statistics["simulated"].to_list() == pytest.approx(
        run.statistics["theory"].to_list(), rel=0.02
    )


def test_with_no_true_slopes_r2_is_biased_and_adjusted_r2_is_not():
    run = bh.simulate("y ~ a + b + c + d", coef={"(Intercept)": 1e9}, n=21, reps=40_000, seed=1)
    expected = [1, 4 / 20, 0, 16 / 14, 0.05]
    assert run.statistics["theory"].to_list() == pytest.approx(expected, abs=1e-9)
    assert run.statistics["simulated"].to_list() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("noncentrality", [0.0, 1e-30, 3.0, 800.0, 1e5, 1e8, 1e15, np.inf])
def test_theory_holds_at_any_strength(noncentrality):
    assert 0.05 - 1e-9 <= normal_theory.power(noncentrality, 3, 20, 0.95) <= 1
    assert normal_theory.mean_r2(noncentrality, 3, 20) == pytest.approx(
        1 - 20 / (23 + noncentrality), abs=0.02
    )


@pytest.mark.parametrize("kind", error_distributions.KINDS)
def test_named_errors_have_mean_0_and_variance_1(kind):
    errors = error_distributions.sampler(kind, np.arange(20.0))(np.random.default_rng(0), 50_000)
    assert np.abs(errors.mean(axis=0)).max() < 0.04
    assert errors.var() == pytest.approx(1, abs=0.1 if kind == "heavy" else 0.01)
    lagged = np.corrcoef(errors[:, 0], errors[:, 1])[0, 1]
    assert lagged == pytest.approx(0.7 * (kind == "autocorrelated"), abs=0.02)


def test_what_survives_a_broken_assumption():
    def coverage(errors, **options):
        return bh.simulate("y ~ x", reps=4000, errors=errors, **LINE, **options).table["coverage"][1]

    assert min(coverage("heavy"), coverage("skewed"), coverage("unequal", vcov="HC3")) > 0.93
    assert coverage("unequal") < 0.9
    assert coverage("autocorrelated") + 0.1 < coverage("autocorrelated", vcov="HAC")


def test_a_seed_repeats_at_any_thread_count_and_is_reported(monkeypatch):
    first = bh.simulate("y ~ x", coef=[1, 2], reps=5000)
    assert f"seed {first.seed}" in str(first)
    for threads in "13":
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        assert bh.simulate("y ~ x", coef=[1, 2], reps=5000, seed=first.seed).draws.equals(first.draws)


def test_memory_does_not_grow_with_rows_times_reps(monkeypatch):
    monkeypatch.setenv("BETAHAT_THREADS", "2")
    tracemalloc.start()
    bh.simulate("y ~ x", n=10_000, reps=1500, **LINE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 1500 * 8 / 5


def test_made_up_predictors():
    run = bh.simulate(
        "y ~ age * arm", coef={"armb": 2}, n=30, predictors={"age": (20, 60), "arm": ["a", "b"]}
    )
    design = run.fit.design_matrix()
    assert dict(run.truth) == {"(Intercept)": 0, "age": 0, "armb": 2, "age:armb": 0}
    assert design["armb"].sum() == 15 and design["age"].is_sorted() and design["age"].is_between(20, 60).all()
    assert bh.simulate("y ~ 1", coef=[3], sigma=2, n=16).theory_se["(Intercept)"] == pytest.approx(0.5)


def test_a_fit_gives_the_defaults_and_the_kind_of_frame(frame):
    fit = bh.lm("y ~ x + z", frame.to_pandas())
    run = bh.simulate(fit, coef={"x": 0}, reps=10)
    assert dict(run.truth) == {**fit.coef, "x": 0} and run.sigma == fit.rse
    assert isinstance(run.draws, pd.DataFrame) and list(run.draws.columns) == list(fit.coef)
    assert dict(bh.simulate("y ~ x + z", frame, reps=10).truth) == dict(fit.coef)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_any_scale(frame, scale):
    plain, scaled = (
        bh.simulate("y ~ x", frame.with_columns(pl.col("y") * s), seed=1).table for s in (1, scale)
    )
    for name in ("mean", "sd", "theory_se", "mean_se"):
        np.testing.assert_allclose(scaled[name] / scale, plain[name], rtol=1e-9)
    assert scaled["coverage"].equals(plain["coverage"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coef": None}, "Give coef"),
        ({"coef": [1]}, "one number for each"),
        ({"coef": "12"}, "one number for each"),
        ({"coef": [1, np.nan]}, "Use a finite number"),
        ({"coef": {"X": 1}}, "Did you mean 'x'"),
        ({"sigma": 0}, "above 0"),
        ({"reps": 1}, "reps must be"),
        ({"reps": 10**9}, "past the limit"),
        ({"seed": -1}, "seed must be"),
        ({"level": 95}, "level must"),
        ({"n": 2}, "2 rows cannot"),
        ({"errors": "cauchy"}, "errors must be"),
        ({"errors": lambda rng, n: 1.0}, "100 finite numbers"),
        ({"predictors": {"z": (0, 1)}}, "no predictor 'z'"),
        ({"predictors": {"x": (1, 1)}}, "needs a range"),
        ({"data": {"x": [1, 2, 3]}, "n": 5}, "either it or n"),
        ({"model": "y ~ ."}, "stands for nothing"),
        ({"model": "y ~ x + I(2 * x)", "coef": [1, 1, 1]}, "is aliased"),
        ({"model": 3}, "Give a fit"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.simulate(**{"model": "y ~ x", **LINE, **options})


def test_fits_that_cannot_be_simulated_as_they_are(frame, tmp_path):
    with pytest.raises(bh.BetahatError, match="Give sigma"):
        bh.simulate(bh.lm("twice ~ x", frame))
    with pytest.raises(bh.BetahatError, match="Leave out weights"):
        bh.simulate(bh.lm("y ~ x", frame), weights="w")
    bh.lm("y ~ x", frame).save(tmp_path / "model.json")
    for function in (bh.simulate, bh.bootstrap):
        with pytest.raises(bh.BetahatError, match="model file holds none"):
            function(bh.load(tmp_path / "model.json"))


@pytest.mark.parametrize("response", [True, False])
def test_one_cluster_in_each_arm_has_no_standard_error(frame, response):
    data = frame if response else frame.drop("y")
    run = bh.simulate("y ~ f", data, coef=[0, 0, 0], cluster="f", reps=50, seed=1)
    assert np.isnan(run.std_errors).all() and np.isnan(run.p_values).all() and np.isnan(run.f).all()
    assert run.table["power"].is_nan().all() and run.table["sd"].is_finite().all()
    assert "There are only 3 clusters" in str(run) and "No standard error for" in str(run)


def test_a_variance_is_judged_in_each_sample_and_not_by_the_data(frame):
    flat = frame.with_columns(y=pl.when(pl.col("f") == "a").then(1.0).otherwise("y"))
    fit = bh.lm("y ~ 0 + f", flat, cluster="wide")
    assert np.isnan(fit.se["fa"]) and np.isfinite(bh.simulate(fit, reps=20).std_errors).all()


def test_codes_keep_their_text_in_a_file_without_a_response(tmp_path):
    (tmp_path / "design.csv").write_text("month\n" + "01\n02\n" * 4)
    run = bh.simulate("y ~ factor(month)", tmp_path / "design.csv", coef=[0, 1], reps=5)
    assert run.terms[1] == "factor(month)02"


@pytest.mark.parametrize("made_up", [True, False])
def test_a_result_pickles(frame, made_up):
    run = bh.simulate("y ~ x", None if made_up else frame, errors=lambda rng, n: rng.laplace(size=n), **LINE)
    assert str(pickle.loads(pickle.dumps(run))) == str(run)
