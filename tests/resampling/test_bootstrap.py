import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.resampling.cases import CaseRefits
from betahat.resampling.clusters import Clusters
from betahat.resampling.qr import FitQR

ORACLE = json.loads((Path(__file__).parents[1] / "oracle" / "bootstrap.json").read_text())


def test_it_agrees_with_r():
    run = bh.bootstrap(bh.lm("y ~ x", ORACLE["data"]), reps=200_000, seed=1, level=0.9)
    slope = run.table.row(1, named=True)
    assert run.acceleration[1] == pytest.approx(ORACLE["acceleration"], rel=1e-3)
    for name in ("bias", "std_error", "percentile_low", "percentile_high", "bca_low", "bca_high"):
        assert slope[name] == pytest.approx(ORACLE[name], abs=0.04 * ORACLE["std_error"]), name


def by_brute_force(fit, frame, weights):
    """Least squares on the rows, with NaN for the coefficients that they leave open."""
    used, roots = ~np.isnan(fit.coef), np.sqrt(weights)
    x = fit.design_matrix().to_numpy()[:, used] * roots[:, None]
    y = frame["y"].to_numpy() - (frame["z"].to_numpy() if "offset" in fit.formula else 0)
    inverse, coef = np.linalg.pinv(x, rcond=1e-11), np.full(len(used), np.nan)
    coef[used] = np.where(np.diag(inverse @ x) > 1 - 1e-9, inverse @ (y * roots), np.nan)
    return coef


@pytest.mark.parametrize("stacked", [True, False])
@pytest.mark.parametrize("cluster", [None, "wide"])
@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("y ~ x + f", None),
        ("y ~ x + twice + drops_rows + offset(z)", "w"),
        ("y ~ x + rare", None),
        ("y ~ x + twice + relevel(rare, 'e')", None),
        ("y ~ 0 + rare + x", "w"),
        ("y ~ z * wide", None),
    ],
)
def test_each_resample_is_least_squares(frame, formula, weights, cluster, stacked):
    fit = bh.lm(formula, frame, weights=weights)
    qr = FitQR.of(fit._model)
    used, clusters = frame[fit.augment()["row"] - 1], cluster and Clusters.of(fit._model, cluster)
    units = len(clusters) if cluster else fit.n
    counts = np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), 12).astype(float)
    refits = CaseRefits(qr, clusters)
    for got, row in zip(
        refits.refit(counts) if stacked else map(refits.refit_one, counts), counts, strict=True
    ):
        row = (row[clusters.codes] if cluster else row) * (used["w"].to_numpy() if weights else 1)
        np.testing.assert_allclose(got, by_brute_force(fit, used, row), rtol=1e-7)


@pytest.mark.parametrize("far", [1e4, 1e9])
def test_a_resample_without_the_outlier_is_not_taken_for_collinear(frame, far):
    frame = frame.with_columns(x=pl.when(pl.int_range(60) == 0).then(far).otherwise("x"))
    fit = bh.lm("y ~ x + z", frame)
    got = CaseRefits(FitQR.of(fit._model), None).refit(np.array([[0.0, *[1] * 59]]))
    np.testing.assert_allclose(got[0], bh.lm("y ~ x + z", frame[1:]).coef, rtol=1e-9)


def test_a_cubic_in_years(frame):
    formula = "y ~ year + I(year^2) + I(year^3)"
    fit, counts = bh.lm(formula, frame), np.arange(60.0) % 3
    got = CaseRefits(FitQR.of(fit._model), None).refit(counts[None])
    np.testing.assert_allclose(
        got[0], bh.lm(formula, frame.with_columns(w=counts), weights="w").coef, rtol=1e-9
    )


def test_lost_levels_are_counted(frame):
    run = bh.bootstrap(bh.lm("y ~ x + relevel(rare, 'e')", frame), reps=4000, seed=1)
    assert run.incomplete / 4000 == pytest.approx(1 - (1 - (59 / 60) ** 60) ** 4, abs=0.03)
    assert (run.table["reps"] / 4000).to_list() == pytest.approx([1, 1, *[0.635] * 4, 1], abs=0.03)
    assert f"{run.incomplete:,} of the 4,000 resamples lost a level" in str(run)


@pytest.mark.parametrize(
    ("fitting", "method", "like"),
    [
        ({}, "cases", {"vcov": "HC0"}),
        ({"weights": "w"}, "residuals", {"weights": "w"}),
        ({"cluster": "g"}, None, {"cluster": "g"}),
    ],
)
def test_each_method_approaches_its_standard_error(fitting, method, like):
    random = np.random.default_rng(1)
    g = random.integers(300, size=2000)
    x = random.normal(size=300)[g] + random.normal(size=2000)
    y = x + random.normal(size=300)[g] + x * random.normal(size=2000)
    data = {"x": x, "y": y, "g": g, "w": random.uniform(0.1, 3, 2000)}
    run = bh.bootstrap(bh.lm("y ~ x", data, **fitting), reps=3000, seed=1, method=method)
    assert dict(run.se) == pytest.approx(dict(bh.lm("y ~ x", data, **like).se), rel=0.05)
    assert run.method == (method or "clusters")


def test_the_acceleration_of_residuals_is_a_sixth_of_the_skewness():
    run = bh.bootstrap(bh.lm("y ~ x", ORACLE["data"]), reps=200_000, seed=1, method="residuals")
    assert (run.acceleration * 6).tolist() == pytest.approx(
        run.draws.select(pl.all().skew()).row(0), abs=0.02
    )


@pytest.mark.parametrize("options", [{}, {"method": "residuals"}, {"cluster": "wide"}])
def test_a_seed_repeats_at_any_thread_count(frame, options, monkeypatch):
    fit = bh.lm("y ~ x", frame)
    first = bh.bootstrap(fit, 20_000, **options)
    for threads in "13":
        monkeypatch.setenv("BETAHAT_THREADS", threads)
        assert bh.bootstrap(fit, 20_000, first.seed, **options).draws.equals(first.draws)
    assert not bh.bootstrap(fit, 20_000, first.seed + 1, **options).draws.equals(first.draws)


def test_streamed_data_gives_the_same_draws_in_little_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("BETAHAT_THREADS", "2")
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(10_000, 2)), ["x", "y"])
    frame.write_parquet(tmp_path / "rows.parquet")
    streamed = bh.bootstrap(bh.lm("y ~ x", pl.scan_parquet(tmp_path / "rows.parquet")), 1500, 1)
    tracemalloc.start()
    held = bh.bootstrap(bh.lm("y ~ x", frame), 1500, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(streamed.estimates, held.estimates, atol=1e-12)
    assert peak < 10_000 * 1500 * 8 / 5


@pytest.mark.parametrize("method", ["cases", "residuals"])
def test_a_perfect_fit_never_moves(frame, method):
    table = bh.bootstrap(bh.lm("twice ~ x", frame), 100, method=method).table
    assert table["bca_low"].to_list() == table["percentile_high"].to_list() == [0, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "wild"}, "method must be"),
        ({"method": "clusters"}, "needs their column"),
        ({"method": "cases", "cluster": "f"}, "either method or cluster"),
        ({"cluster": "drops_rows"}, "'drops_rows' is missing in"),
        ({"cluster": "one"}, "one cluster only"),
        ({"cluster": "F"}, "Did you mean 'f'"),
        ({"cluster": [1, 2]}, "must name one column"),
        ({"fit": bh.lm("body_mass_g ~ sex", "example:penguins", vcov="HAC")}, "long runs of rows"),
        ({"reps": 2.5}, "reps must be"),
        ({"fit": "y ~ x"}, "takes a fit"),
        ({"fit": bh.lm("y ~ x", {"x": [1, 2], "y": [1, 3]})}, "no more rows"),
    ],
)
def test_mistakes(frame, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.bootstrap(**{"fit": bh.lm("y ~ x", frame.with_columns(one=1)), **options})


@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data.update(data[::-1].reset_index(drop=True)),
        lambda data: data.update({"y": pd.Series({3: 0.0})}),
        lambda data: data.pop("x"),
        lambda data: data.update({"drops_rows": data["drops_rows"].fillna(1.0)}),
    ],
)
def test_clusters_are_not_taken_from_rows_that_have_changed(frame, edit):
    data = pd.DataFrame(frame.to_dict(as_series=False))
    fit = bh.lm("y ~ x + drops_rows", data)
    data.insert(0, "later", data["wide"])
    clustered = bh.bootstrap(bh.lm("y ~ x + drops_rows", data, cluster="wide"), 20, 1)
    np.testing.assert_allclose(bh.bootstrap(fit, 20, 1, cluster="later").estimates, clustered.estimates)
    edit(data)
    with pytest.raises(bh.BetahatError, match="has changed"):
        bh.bootstrap(fit, 20, 1, cluster="wide")


@pytest.mark.parametrize("cluster", [None, "rare"])
def test_the_acceleration_with_weights_and_slopes_within_a_wide_factor(frame, cluster):
    frame = frame.filter(pl.col("w") > 0).with_columns(since=pl.col("year") - 2010)
    fit = bh.lm("y ~ wide * since + x", frame, weights="w")
    root = np.sqrt(frame["w"].to_numpy())
    values = np.linalg.pinv(fit.design_matrix().to_numpy() * root[:, None])[9] * root * fit.residuals
    if cluster:
        values = np.bincount(np.unique(frame[cluster], return_inverse=True)[1], values)
    run = bh.bootstrap(bh.lm("y ~ wide * year + x", frame, weights="w"), 2, 1, cluster=cluster)
    assert run.acceleration[9] == pytest.approx((values**3).sum() / (values**2).sum() ** 1.5 / 6)


def test_identifiers_that_floats_may_have_merged_are_refused(frame):
    fit = bh.lm("y ~ x", frame.with_columns(id=2.0**60 + 100 * pl.int_range(60)))
    for call in (lambda: bh.bootstrap(fit, cluster="id"), lambda: bh.cv(fit, "id")):
        with pytest.raises(bh.BetahatError, match="identifiers as text"):
            call()


def test_a_design_too_large_to_stack_is_resampled_from_its_file_once(tmp_path):
    random = np.random.default_rng(2)
    frame = pl.DataFrame(random.normal(size=(42_000, 30))).rename({"column_0": "y"})
    frame = frame.with_columns(y=pl.when(pl.int_range(42_000) % 9 > 0).then("y"))
    frame.write_parquet(tmp_path / "rows.parquet")
    fit = bh.lm("y ~ .", pl.scan_parquet(tmp_path / "rows.parquet"))
    refits, counts = CaseRefits(FitQR.of(fit._model), None), random.poisson(size=(1, fit.n)).astype(float)
    expected = by_brute_force(fit, frame.drop_nulls(), counts[0])
    assert refits.batch_size == 1
    np.testing.assert_allclose(refits.refit(counts)[0], expected, rtol=1e-7)
    (tmp_path / "rows.parquet").unlink()
    np.testing.assert_allclose(refits.refit(counts)[0], expected, rtol=1e-7)


@pytest.mark.parametrize("in_fit", [True, False])
@pytest.mark.parametrize(
    ("formula", "cluster"),
    [
        ("y ~ f", "f"),
        ("y ~ half", "half"),
        ("y ~ half + x", "half"),
        ("y ~ f + x", "f"),
        ("y ~ I(wide == 'k')", "wide"),
    ],
)
def test_one_cluster_in_each_arm_proves_nothing(frame, formula, cluster, in_fit):
    frame = frame.with_columns(half=pl.col("z") > 5)
    run = bh.bootstrap(bh.lm(formula, frame, cluster=cluster if in_fit else None), 200, 1, cluster=cluster)
    row = run.table.row(1, named=True)
    assert np.isnan([row[name] for name in ("std_error", "percentile_low", "bca_high")]).all()
    assert sum(note.startswith("There are only") for note in run.notes) == 1
    assert "No bootstrap error or interval" in str(run)


def test_a_slope_within_clusters_keeps_its_error(frame):
    errors = bh.bootstrap(bh.lm("y ~ x + twice + wide", frame), 200, 1, cluster="wide").se
    assert [term for term, error in errors.items() if error > 0] == ["x"]


def test_only_the_terms_without_variation_lose_their_errors(frame):
    fit = bh.lm("y ~ 0 + rare", frame, vcov="HC0")
    lacking = np.isnan(bh.bootstrap(fit, 200, 1).se).tolist()
    assert lacking == np.isnan(fit.se).tolist() == [True] * 4 + [False] * 2
    assert np.isfinite(bh.bootstrap(fit, 200, 1, method="residuals").se).all()


def test_clusters_are_drawn_alike_whatever_their_labels(frame):
    frame = frame.with_columns(number=-pl.col("wide").rank("dense").cast(float) / 3)
    text, numbers = (bh.bootstrap(bh.lm("y ~ x", frame), 50, 1, cluster=name) for name in ("wide", "number"))
    assert text.draws.equals(numbers.draws)


def test_a_result_pickles(frame):
    run = bh.bootstrap(bh.lm("y ~ x + f", frame), 50, 1, cluster="wide")
    assert str(pickle.loads(pickle.dumps(run))) == str(run)
