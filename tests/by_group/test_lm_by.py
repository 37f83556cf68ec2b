"""`lm_by` against `lm` on each group's rows."""

import datetime
import json
import pickle
import warnings
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.by_group import batched, fitting, split
from betahat.data import lazy
from betahat.model.fitting import fit_specification
from betahat.parallel import numerics

GROUPS = 40


def table(rows=2400, seed=0, groups=GROUPS):
    random = np.random.default_rng(seed)
    g = random.integers(groups, size=rows)
    x, z = random.normal(5, 1, rows), random.uniform(1, 9, rows)
    return pl.DataFrame(
        {
            "g": g,
            "x": x,
            "z": z,
            "w": random.choice([0, 0.5, 1, 7], rows),
            "f": random.choice(["a", "B", "c", "d"], rows, p=[0.02, 0.5, 0.46, 0.02]),
            "wide": random.choice(list("klmnopqrst"), rows, p=[0.03, 0.03, *[0.1175] * 8]),
            "flag": random.random(rows) < 0.97,
            "y": 30 + g + (1 + g / 10) * x - z + random.normal(size=rows),
        }
    )


@pytest.fixture
def handed(monkeypatch):
    """Grows by one for each group that goes to `lm`."""
    calls = []
    monkeypatch.setattr(
        fitting, "fit_specification", lambda *args: calls.append(1) or fit_specification(*args)
    )
    return calls


@numerics()
def assert_like_lm(formula, frame, by="g", data=None, digits=12, **options):
    fits = bh.lm_by(formula, frame if data is None else data, by, **options)
    by = list(fits.by)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bh.BetahatWarning)
        tidy, glance = (
            t.partition_by(by, as_dict=True, include_key=False) for t in (fits.tidy(), fits.glance())
        )
    parts = frame.drop_nulls(by).partition_by(by, as_dict=True, include_key=False)
    assert len(parts) == len(fits) + len(fits.failures)
    close = 10.0**-digits
    for key, rows in parts.items():
        try:
            expected = bh.lm(formula, rows, **options)
        except bh.BetahatError as error:
            assert fits.failures[key if len(by) > 1 else key[0]][:20] == str(error)[:20]
            continue
        got, want = tidy[key], expected.tidy()
        assert got.schema == want.schema and got["term"].equals(want["term"])
        scale = np.fmax(np.abs(expected.coef), np.asarray(expected.se))
        np.testing.assert_array_equal(got["estimate"].is_nan(), want["estimate"].is_nan())
        assert not (np.abs((got["estimate"] - want["estimate"]).to_numpy()) > close * scale).any()
        np.testing.assert_allclose(got["std_error"], want["std_error"], rtol=close)
        np.testing.assert_allclose(got[:, 3:].to_numpy(), want[:, 3:].to_numpy(), rtol=1e-6, atol=1e-9)
        assert glance[key].schema == expected.glance().schema
        np.testing.assert_allclose(glance[key].to_numpy(), expected.glance().to_numpy(), 1e3 * close, close)
    return fits


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + z",
        "y ~ 1",
        "I(y + 1e8) ~ 0 + f",
        "y ~ 0 + x + z",
        "y ~ x + f",
        "y ~ x * f",
        "y ~ 0 + f + x",
        "y ~ f / x",
        "y ~ x + wide",
        "y ~ 0 + wide + wide:z",
        "y ~ wide + f + flag",
        "y ~ relevel(f, 'd') + x",
        "log(y) ~ sqrt(z) + x:z + offset(x / 9)",
        "y ~ poly(z, 3, raw = TRUE)",
        "y ~ poly(x, 2) + scale(z)",
        "y ~ ns(z, 3) + I(x - mean(x))",
        "y ~ cut(z, c(0, 1.2, 5, 9))",
    ],
)
def test_each_group_equals_lm(formula, weights):
    assert_like_lm(formula, table(1200, groups=20), weights=weights)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"x": pl.col("x") + pl.col("g") * 1e8, "y": pl.col("y") - pl.col("g") * 1e9},
        {"z": pl.col("x") + pl.col("z") / 100},
        {"y": pl.col("x") * 100 + pl.col("y")},
        {"z": pl.col("g") * 0.1},
        {"z": pl.col("z") * (pl.col("g") % 2)},
        {"x": pl.col("x").cast(pl.Float32)},
        {"z": pl.col("x") + pl.col("z") * 1e-5},
        {"y": pl.col("x") * 3 + pl.col("z") + pl.col("y").sin() * 1e-9},
        {"y": pl.col("g") * 0.1},
    ],
    ids=[
        "plain",
        "far means",
        "collinear",
        "close fit",
        "constant",
        "zero",
        "float32",
        "nearly",
        "exact",
        "flat",
    ],
)
def test_these_groups_need_no_fit_of_their_own(change, handed):
    assert_like_lm("y ~ x + z + wide", table().with_columns(**change))
    assert not handed


@pytest.mark.parametrize(
    "change",
    [
        {"z": pl.col("x") * 3 + 1},
        {"z": pl.col("x") + pl.col("z") * 1e-9},
        {"x": pl.col("x") + 1e12, "z": (pl.col("x") + 1e12) / 3},
        {"y": pl.col("x") * 2},
        {"z": pl.col("z") * 1e-200},
        {"z": pl.col("z") * 1e200},
    ],
    ids=["aliased", "nearly", "by rounding", "perfect", "tiny", "huge"],
)
def test_only_the_exceptional_groups_go_to_lm(change, handed):
    odd = {name: pl.when(pl.col("g") < 3).then(value).otherwise(name) for name, value in change.items()}
    assert_like_lm("y ~ x + z", table().with_columns(**odd))
    assert 0 < len(handed) <= 3


@pytest.mark.parametrize("weights", [None, "z"])
def test_groups_with_hardly_any_rows(weights, handed):
    fits = assert_like_lm("y ~ x + z", table(200, groups=80), weights=weights)
    assert {1, 2, 3, 4} <= set(fits.glance()["n"]) and not handed


def test_a_small_coefficient_of_a_group_without_spare_rows(handed):
    frame = table(40).with_columns(g=np.arange(40) // 2, y=pl.col("y") + 1e7 * pl.col("x"))
    x, y = (np.array([Fraction(value) for value in frame[name]]).reshape(-1, 2).T for name in "xy")
    slopes = (y[1] - y[0]) / (x[1] - x[0])
    exact = np.column_stack([y[0] - slopes * x[0], slopes]).astype(float).ravel()
    np.testing.assert_allclose(bh.lm_by("y ~ x", frame, "g").tidy()["estimate"], exact, rtol=1e-12)
    assert not handed


@pytest.mark.parametrize("weights", [None, "w"])
def test_few_groups_of_many_columns(weights, handed):
    frame = table(6000, groups=3)
    assert_like_lm("y ~ poly(z, 3, raw = TRUE) + x * f + wide", frame, digits=10, weights=weights)
    assert not handed


def test_thousands_of_scattered_keys():
    frame = table(9000, groups=3000).with_columns(g=pl.col("g") ** 3 / 7)
    expected = frame.group_by("g").agg(pl.col("y").mean()).sort("g")
    tidy = bh.lm_by("y ~ 1", frame, "g").tidy()
    assert tidy["g"].equals(expected["g"])
    np.testing.assert_allclose(tidy["estimate"], expected["y"], rtol=1e-14)


def test_a_quadratic_in_years(handed):
    assert_like_lm("y ~ x + I(x^2) + z", table().with_columns(x=2000 + (pl.col("x") * 5).round()))
    assert not handed


def test_a_difference_of_large_columns_is_aliased():
    frame = table(40_000, groups=2).with_columns(
        start=pl.col("x") * 3e8, end=pl.col("x") * 3e8 + pl.col("z") / 9
    )
    fits = assert_like_lm("y ~ z + I(end - start)", frame, digits=10)
    assert fits.tidy().filter(term="I(end - start)")["estimate"].is_nan().all()


def test_aliasing_at_single_precision():
    frame = table().with_columns(x=(pl.col("x") + 1e5).cast(pl.Float32))
    fits = assert_like_lm("y ~ x + z", frame.with_columns(z=pl.col("x") / 3))
    assert fits.tidy().filter(term="z")["estimate"].is_nan().all()


def test_a_group_that_cannot_be_fitted_is_reported():
    frame = table().with_row_index()
    row = frame.filter(g=1, w=1)["index"][0]
    frame = frame.with_columns(
        z=pl.when(pl.col("index") == row).then(0).otherwise("z"),
        w=pl.when(pl.col("g") == 2).then(-1).otherwise("w"),
        y=pl.when(pl.col("g") != 3).then("y"),
        f=pl.when(pl.col("g") == 4).then(pl.lit("c")).otherwise("f"),
        x=pl.when(pl.col("g") == 5).then(1e308).otherwise("x"),
    )
    fits = assert_like_lm("y ~ x:z + log(z) + f", frame, weights="w")
    assert list(fits.failures) == [1, 2, 3, 4, 5] and len(fits) == GROUPS - 5
    assert f"minus infinite in row {row + 1}" in fits.failures[1]
    assert 4 not in fits and "g = 4: f has only one level" in str(fits)
    with pytest.raises(bh.DataError, match=r"could not be fitted\. f has only one level"):
        fits[4]
    with pytest.warns(bh.BetahatWarning, match="leaves out 5 groups"):
        fits.tidy()


ROBUST = pytest.mark.parametrize(
    "options",
    [
        *({"vcov": vcov} for vcov in ("HC0", "HC1", "HC2", "HC3", "HAC")),
        {"vcov": "HAC", "lags": 3},
        {"cluster": "wide"},
    ],
    ids=lambda options: " ".join(map(str, options.values())),
)


def test_a_chosen_baseline():
    assert_like_lm("y ~ x + f", table(), reference={"f": "d"})


@ROBUST
@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("y ~ x + f", None),
        ("y ~ x * z", "w"),
        ("y ~ 0 + f + x", "w"),
        ("y ~ 0 + x + z", None),
        ("y ~ 1", None),
    ],
)
def test_robust_errors_need_no_fit_of_each_group(formula, weights, options, handed):
    # A sandwich keeps fewer digits.
    assert_like_lm(formula, table(900, groups=15), digits=11, weights=weights, **options)
    assert not handed


@ROBUST
@pytest.mark.parametrize(
    "change",
    [
        {"x": pl.col("x") + pl.col("g") * 1e8},
        {"z": pl.col("x") + pl.col("z") * 1e-5},
        {"z": pl.col("z") * (pl.col("g") % 2)},
        {"y": pl.col("g") * 0.1},
    ],
    ids=["far means", "nearly", "zero", "flat"],
)
def test_robust_errors_of_awkward_groups(change, options, handed):
    assert_like_lm("y ~ x + z", table(600, groups=8).with_columns(**change), digits=11, **options)
    assert not handed


@ROBUST
def test_robust_errors_of_groups_with_hardly_any_rows(options, handed):
    fits = assert_like_lm("y ~ x + z", table(200, groups=45), digits=9, **options)
    assert len(handed) == len(fits.failures)


def test_a_clustered_variance_that_is_only_rounding(handed):
    frame = table(600, groups=6).with_columns(arm=pl.col("z") > 5)
    frame = frame.with_columns(
        school=pl.when(pl.col("g") < 3).then(pl.col("arm").cast(str)).otherwise("wide")
    )
    fits = assert_like_lm("y ~ arm", frame, digits=11, cluster="school")
    assert fits.tidy()["std_error"].is_nan().to_list() == [True] * 6 + [False] * 6
    assert fits.glance()["f"].is_nan().to_list() == [True] * 3 + [False] * 3 and not handed


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("options", [{"vcov": "HC3"}, {"vcov": "HAC"}, {"cluster": "wide"}])
def test_robust_errors_over_many_batches(options, ordered, handed):
    frame = table(150_000, groups=100).with_columns(g=pl.col("g").sqrt().floor())
    assert_like_lm(
        "y ~ x + z", frame.sort("g", maintain_order=True) if ordered else frame, digits=10, **options
    )
    assert not handed


def test_many_wide_groups_that_are_scattered_over_the_batches():
    frame = table(120_000, groups=6000).with_columns(g=pl.when(pl.col("z") > 1.1).then(pl.format("g{}", "g")))
    formula = "y ~ x * z + wide"
    tidy = bh.lm_by(formula, frame, "g", vcov="HAC").tidy()
    for key in ("g0", "g77", "g5999"):
        got, want = tidy.filter(g=key), bh.lm(formula, frame.filter(g=key), vcov="HAC").tidy()
        np.testing.assert_allclose(got[:, 2:4].to_numpy(), want[:, 1:3].to_numpy(), rtol=1e-9)


@pytest.mark.parametrize("formula", ["y ~ x * wide", "y ~ x + wide + factor(z %/% 0.8)"])
def test_wide_factors_over_many_batches(formula, handed):
    frame = table(70_000, groups=5).sort("z").with_columns(y=pl.col("y") + pl.col("g") * 1e6)
    assert_like_lm(formula, frame, digits=10, weights="w")
    assert not handed


def test_slopes_within_levels_whose_squares_underflow():
    assert_like_lm("y ~ wide / x", table(1200, groups=3).with_columns(x=pl.col("x") * 1e-200))


def test_many_groups_that_cannot_be_coded():
    frame = table().with_columns(x=pl.when(pl.col("g") < 12).then(1e308).otherwise("x"))
    assert list(assert_like_lm("y ~ x:z", frame).failures) == list(range(12))


@pytest.mark.parametrize("formula", ["y ~ poly(z, 2, raw = T)", "y ~ x + cut(z, c(0, 5, 9))"])
def test_transforms_that_learn_nothing_are_common_to_the_groups(formula, handed):
    assert_like_lm(formula, table(600, groups=6))
    assert not handed


@pytest.mark.parametrize("formula", ["y ~ cut(z, 2)", "y ~ cut(z, c(0, median(z), 9))"])
def test_breaks_are_learnt_within_each_group(formula):
    assert_like_lm(formula, table(600, groups=6))


@pytest.mark.parametrize("pandas", [False, True])
def test_keys_keep_their_time_zone(pandas):
    zone = ZoneInfo("Europe/Oslo")
    hours = pl.datetime(2023, 10, 28, 23, time_zone="UTC") + pl.duration(hours="g")  # clocks go back
    frame = table(400, groups=4).with_columns(g=hours.dt.convert_time_zone(zone.key))
    fits = bh.lm_by("y ~ x", frame.to_pandas() if pandas else frame, "g")
    keys, sizes = frame.group_by("g").len().sort("g")
    assert (pl.from_pandas(fits.glance()) if pandas else fits.glance())["g"].equals(keys, check_dtypes=True)
    assert [key.hour for key in fits] == [1, 2, 2, 3] and next(iter(fits)).tzinfo == zone
    assert [fit.n for fit in dict(fits).values()] == [fits[key].n for key in keys] == sizes.to_list()
    three = datetime.datetime(2023, 10, 29, 3)
    assert fits[three].n == fits[three.replace(hour=2, tzinfo=datetime.UTC)].n == sizes[3]
    assert "2023-10-29 03:00:00+01:00" in str(fits)


def test_a_group_of_a_file(tmp_path):
    path = tmp_path / "sites.csv"
    frame = table(300, groups=3).with_columns(pl.col("g").replace_strict({0: "01", 1: "1", 2: "1.0"}))
    frame.write_csv(path)
    fits = pickle.loads(pickle.dumps(bh.lm_by("y ~ x", path, "g")))
    assert list(fits) == ["01", "1", "1.0"]
    fit, alone = pickle.loads(pickle.dumps(fits["01"])), bh.lm("y ~ x", frame.filter(g="01"))
    assert bh.cv(fit, "wide").mse == pytest.approx(bh.cv(alone, "wide").mse)


def test_several_keys_with_gaps():
    frame = table(groups=5).with_columns(
        g=pl.when(pl.col("z") > 1.5).then("g"), wide=pl.when(pl.col("x") > 3).then("wide")
    )
    fits = assert_like_lm("y ~ x", frame, ["wide", "g", "flag"])
    assert list(fits) == sorted(fits) and next(iter(fits))[:2] == ("k", 0)
    lost = len(frame) - len(frame.drop_nulls())
    assert f"Left out {lost} rows in no group: wide, g or flag is missing." in fits.notes


@pytest.mark.parametrize(
    ("key", "second"),
    [
        (pl.col("g") / 4, 0.25),
        (pl.col("g") * 2**55 + 1, 2**55 + 1),
        ((pl.col("g") - 1).cast(pl.Int8), 0),
        (pl.col("g").cast(pl.Date), datetime.date(1970, 1, 2)),
        ((pl.col("g") * 10**9).cast(pl.Datetime("ns")), datetime.datetime(1970, 1, 1, 0, 0, 1)),
        (pl.col("g") > 0, True),
        (pl.col("g").replace_strict({0: "C", 1: "b", 2: "A"}), "b"),
        (pl.col("g").cast(pl.String).cast(pl.Enum(["2", "9", "0", "1"])), "0"),
    ],
)
def test_keys_of_every_kind(key, second):
    frame = table(groups=3).with_columns(g=key)
    fits = assert_like_lm("y ~ x", frame)
    assert list(fits)[1] == second and type(list(fits)[1]) is type(second)
    assert fits[second].n == len(frame.filter(pl.col("g") == second))


def test_a_group_is_an_ordinary_fit():
    frame = table().select("g", "x", "f", "y", "wide").to_pandas().set_axis(np.arange(2400) * 2 + 7)
    fits = bh.lm_by("y ~ . - wide", frame, "g")
    expected = bh.lm("y ~ . - wide", frame[frame.g == 7].drop(columns="g"))
    assert str(fits[7]) == str(fits["7"]) == str(expected)
    pd.testing.assert_frame_equal(fits[7].augment(), expected.augment(), check_categorical=False)
    assert isinstance(fits.tidy(), pd.DataFrame)
    # A column that the model does not use can still be read.
    resampled = [bh.bootstrap(fit, 20, 1, cluster="wide").estimates for fit in (fits[7], expected)]
    np.testing.assert_allclose(*resampled)
    with pytest.raises(KeyError, match="no group 99"):
        fits[99]


def test_the_keys_can_be_named_but_are_not_in_the_dot():
    frame = table().select("g", "x", "y")
    assert set(bh.lm_by("y ~ .", frame, "g").tidy()["term"]) == {"(Intercept)", "x"}
    assert set(bh.lm_by("y ~ . - g", frame, "g").tidy()["term"]) == {"(Intercept)", "x"}
    assert "Aliased, and so without a coefficient: g in 40 groups." in bh.lm_by("y ~ . + g", frame, "g").notes


def test_a_key_named_like_a_result_gives_way():
    fits = bh.lm_by("y ~ x", table(), "f")
    assert fits.glance()["f.1"].to_list() == ["a", "B", "c", "d"]
    assert json.loads(fits.to_json())["groups"][0]["f.1"] == "a"


@pytest.mark.parametrize("ordered", [False, True])
def test_many_batches_and_a_late_level(ordered, monkeypatch):
    monkeypatch.setattr(batched, "PASS_CELLS", 1000)
    frame = table(150_000, groups=30).with_columns(x=pl.col("x") + pl.col("g") * 1e6)
    frame = frame.sort("g", "x") if ordered else frame
    frame = frame.with_columns(
        k=pl.when(pl.int_range(pl.len()) == 149_990).then(-1).otherwise(pl.col("z") // 5)
    )
    assert_like_lm("y ~ x + factor(k)", frame, weights="1/z", digits=10)


@pytest.mark.parametrize("formula", ["y ~ x + f", "y ~ poly(x, 2) + f"])
def test_streamed_data(formula, tmp_path, monkeypatch):
    monkeypatch.setattr(split, "HELD_CELLS", 1000)
    monkeypatch.setattr(lazy, "HELD_CELLS", 4000)
    monkeypatch.setattr(lazy, "BATCH_CELLS", 4000)
    frame = table(6000, groups=6).with_columns(g="site " + pl.col("g").cast(pl.String)).sort("f")
    frame.write_parquet(tmp_path / "all.parquet", row_group_size=500)
    fits = assert_like_lm(formula, frame, data=pl.scan_parquet(tmp_path / "all.parquet"), digits=10)
    assert fits._sorted.rows.streamed
    assert dict(fits["site 2"].coef) == pytest.approx(dict(bh.lm(formula, frame.filter(g="site 2")).coef))


def test_levels_nested_in_the_groups():
    frame = table().with_columns(f=pl.format("{} of {}", "f", "g"))
    assert_like_lm("y ~ x + f", frame)


def test_a_prompt_shows_the_first_groups_and_a_file_all():
    fits = bh.lm_by("y ~ x", table(), "g")
    assert "40 groups fitted; the first 20 are shown" in str(fits)
    assert len(fits.to_csv().splitlines()) == 1 + 2 * GROUPS
    assert fits.to_csv().splitlines()[0].split(",") == fits.tidy().columns


@pytest.mark.parametrize(
    ("formula", "by", "message"),
    [
        ("y ~ x", "G", "Did you mean 'g'"),
        ("y ~ x", [], "must name a column"),
        ("y ~ x", 3, "must name a column"),
        ("y ~ x", ["g", "g"], "'g' twice"),
        ("y ~ x", "none", "Every row is missing 'none'"),
        ("y ~ x", "long", "16 digits"),
        ("y ~ x + f", "f", "None of the 4 groups can be fitted"),
        ("f ~ x", "g", "must be numbers"),
    ],
)
def test_mistakes(formula, by, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.lm_by(formula, table().with_columns(none=None, long=pl.col("g") + 2.0**60), by)


def test_no_coefficients():
    fits = bh.lm_by("y ~ 0", table(), "g")
    assert fits.tidy().is_empty() and fits.glance()["rss"].sum() == pytest.approx((table()["y"] ** 2).sum())
    assert "40 groups fitted" in str(fits)


def test_no_rows():
    with pytest.raises(bh.DataError, match="no rows"):
        bh.lm_by("y ~ x", table().head(0), "g")


def test_a_group_reads_a_later_column_from_the_table_as_it_is_now():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(60, 2)), columns=["x", "y"]).assign(key=np.arange(60) % 2)
    fit = bh.lm_by("y ~ x + key", data, by="key")[1]
    data.insert(0, "fold", np.arange(60) % 5)
    alone = bh.lm("y ~ x + key", data[data["key"] == 1])
    assert bh.cv(fit, "fold").mse == pytest.approx(bh.cv(alone, "fold").mse)
    data.loc[0, "key"] = 7
    with pytest.raises(bh.BetahatError, match="has changed"):
        bh.cv(fit, "fold")
