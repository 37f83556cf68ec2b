"""What a user does with a penalised fit, on each kind of data."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from oracle.shrinkage import problem

import betahat as bh
from betahat.tables import FORMATS

PENGUINS = ("body_mass_g ~ .", "example:penguins")
METHODS = pytest.mark.parametrize("method", [bh.lasso, bh.ridge, bh.pcr, bh.pls])


def sample(rows, gaps=True):
    random = np.random.default_rng(rows)
    a, b, noise = random.normal(size=(3, rows))
    g = random.choice(list("abcdefghij"), rows).astype(object)
    g[-40:] = "late"
    frame = pl.DataFrame({"a": a + 9, "b": b, "g": g.astype(str), "w": random.integers(1 - gaps, 4, rows)})
    frame = frame.with_columns(y=a + (g == "b") + noise, fold=random.choice(["n", "e", "s"], rows))
    return frame.with_columns(pl.when((pl.col("b") < 2) | (not gaps)).then("b"))


def same(one, other):
    for name in ("table", "path"):
        mine, theirs = (np.asarray(getattr(fit, name), float) for fit in (one, other))
        assert mine == pytest.approx(theirs, rel=1e-9, abs=1e-11)
    assert one.n == other.n


@METHODS
@pytest.mark.parametrize("folds", [7, "fold"])
@pytest.mark.parametrize("kind", ["csv", "parquet", "lazy", "pandas"])
def test_streams_give_the_answers_of_memory(method, folds, kind, tmp_path, streaming):
    frame, path = sample(3000), tmp_path / f"rows.{kind}"
    frame.write_parquet(path) if kind == "parquet" else frame.write_csv(path)
    data = {"lazy": frame.lazy(), "pandas": frame.to_pandas()}.get(kind, path)
    same(*(method("y ~ a * g + b", each, folds=folds, seed=4, weights="w") for each in (data, frame)))


def test_a_stream_of_short_batches_with_many_columns(tmp_path, streaming):
    for rows in (150, 700):  # the rows are kept, or turn into moments on the way
        frame = pl.DataFrame(np.random.default_rng(rows).normal(size=(rows, 120))).rename({"column_0": "y"})
        frame.write_csv(tmp_path / "wide.csv")
        same(
            *(bh.lasso("y ~ .", each, penalty=[0.1, 0.03], seed=1) for each in (tmp_path / "wide.csv", frame))
        )


def test_a_query_is_run_once_for_a_column_of_folds(streaming):
    seen = []

    def counted(batch):
        seen.append(len(batch))
        return batch

    frame = sample(20_000).filter(pl.col("g") != "late")
    query = frame.lazy().map_batches(counted, streamable=True, slice_pushdown=True)
    bh.lm("y ~ a + b + g", query)
    once, seen[:] = sum(seen), []
    bh.lasso("y ~ a + b + g", query, folds="fold")
    assert len(frame) <= sum(seen) <= once


def test_workers_give_the_answers_of_memory(tmp_path, client):
    frame = sample(3000)
    for at, part in enumerate(frame.iter_slices(1000)):
        part.write_parquet(tmp_path / f"{at}.parquet")
    for folds in (5, "fold"):
        found = bh.lasso("y ~ a + b + g", str(tmp_path / "*.parquet"), folds=folds, seed=2, client=client)
        same(found, bh.lasso("y ~ a + b + g", frame, folds=folds, seed=2))


@pytest.mark.parametrize(("rows", "folds"), [(300, 10), (300, "loo"), (300, "fold"), (150_000, 4)])
@pytest.mark.parametrize("gaps", ["none", "many", "one"])
def test_the_folds_are_those_of_cv(rows, folds, gaps):
    frame = sample(rows, gaps == "many")
    if gaps == "one":  # that no sample shows
        frame[rows // 2 + 1, "b"] = None
    fit, least = bh.lasso("y ~ a + b", frame, folds=folds, seed=8), bh.cv(bh.lm("y ~ a + b", frame), folds, 8)
    assert (fit.least_squares_cv_mse, fit.n, fit.seed) == (
        pytest.approx(least.mse, rel=1e-10),
        least.n,
        least.seed,
    )


def test_an_offset_is_taken_from_the_response_and_added_to_predictions():
    frame = sample(200, gaps=False)
    one, other = (
        bh.ridge(text, frame, penalty=0.5) for text in ("y ~ a + g + offset(b)", "I(y - b) ~ a + g")
    )
    assert one.predict(frame) == pytest.approx(other.predict(frame) + frame["b"].to_numpy())


def test_a_constant_column_stands_in_for_a_missing_intercept():
    frame = sample(200, gaps=False).with_columns(two=2.0)
    fit = bh.lasso("y ~ 0 + two + a + b", frame, penalty=0.1)
    assert fit.predict(frame) == pytest.approx(bh.lasso("y ~ a + b", frame, penalty=0.1).predict(frame))


@METHODS
@pytest.mark.parametrize("wide", [False, True])
def test_files_and_pickles_keep_everything(method, wide, tmp_path):
    frame = problem("wide", 1) if wide else sample(400).drop_nulls()
    fit = method("y ~ . - w - fold" if wide else "y ~ poly(a, 2) + b * g", frame, seed=1)
    other = fit.at(0.123 if fit.components is None else 2)
    for each in (fit, other):
        each.save(tmp_path / "model.json")
        for copy in (bh.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(each))):
            assert copy.coef == each.coef and copy.table.equals(each.table) and copy.path.equals(each.path)
            assert np.array_equal(copy.predict(frame), each.predict(frame))
            assert all(copy.render(format) == each.render(format) for format in FORMATS)
            assert copy.at(fit.table[3, 0]).coef == fit.at(fit.table[3, 0]).coef
    if fit.components is None:
        with pytest.raises(bh.BetahatError, match="only the values in its table"):
            bh.load(tmp_path / "model.json").at(0.456)


def test_a_model_file_never_replaces_the_data(tmp_path):
    sample(100).write_csv(path := tmp_path / "rows.csv")
    with pytest.raises(bh.BetahatError):
        bh.ridge("y ~ a", path, penalty=1).save(path)
    assert path.read_text().startswith("a,b,g")


@METHODS
def test_evaluate_scores_the_model_in_use(method):
    frame = sample(500, gaps=False)
    fit, test = method("y ~ a + b + g", frame[100:], seed=1), frame[:100]
    found = bh.evaluate(fit, test)
    assert found.mse == pytest.approx(np.square(test["y"].to_numpy() - fit.predict(test)).mean())
    own = bh.evaluate(fit, frame[100:])
    assert (own.n, own.rss, own.r2) == pytest.approx((fit.n, fit.rss, fit.r2))


def test_the_printout_has_the_choices_and_the_caveats():
    fit = bh.lasso(*PENGUINS, seed=1, keep="sex", reference={"species": "Gentoo"})
    text, facts = str(fit), json.loads(fit.to_json())
    rows = {line[:18].strip(): line[18:].split() for line in text.splitlines()}
    assert float(rows["Least error"][0]) == pytest.approx(fit.penalty, rel=1e-3)
    assert float(rows["One standard error"][0]) == pytest.approx(fit.penalty_1se, rel=1e-3)
    assert int(rows["Least squares"][0]) == round(bh.cv(bh.lm(*PENGUINS), seed=1).mse)
    assert "towards its baseline" in text and "species (Gentoo) and island (Biscoe)." in text
    assert "Not shrunk: sex" in text and "Dropped 11 rows" in text
    assert [row["estimate"] for row in facts["coefficients"]] == list(fit.coef.values())
    assert (len(facts["path"]), facts["penalty_1se"]) == (100, fit.penalty_1se)
    assert "Set to 0: speciesAdelie" in str(fit.at(1e4)) and "As given" in str(fit.at(1e4))


def test_notes_say_what_had_no_effect():
    frame = sample(100, gaps=False).with_columns(c=5.0, twice=2 * pl.col("a"))
    notes = " ".join(bh.lasso("y ~ a + b + c + twice", frame, penalty=0.1, keep="a", folds=5, seed=1).notes)
    assert (
        "nothing came of folds and seed" in notes
        and "left at 0: c." in notes
        and "left at 0: twice." in notes
    )
    assert any("smallest penalty" in note for note in bh.ridge("y ~ a", frame, penalty=[90, 80]).notes)
    assert any("too few rows" in note for note in bh.ridge("y ~ .", problem("wide", 0), folds=4).notes)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.se,
        lambda fit: fit.p_values,
        lambda fit: fit.predict("example:penguins", "confidence"),
        lambda fit: bh.anova(fit),
        lambda fit: bh.test(fit, "year = 0"),
        lambda fit: bh.step(fit),
    ],
)
def test_inference_is_refused_with_the_reason(ask):
    with pytest.raises(bh.BetahatError, match="biased on purpose"):
        ask(bh.lasso(*PENGUINS, penalty=10))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        *(
            ("y ~ a", {"penalty": bad}, "penalty must be")
            for bad in (-1, np.nan, [], "1", True, [[1]], [1, None])
        ),
        *(("y ~ a", {"l1_ratio": bad}, "from 0 to 1") for bad in (-0.1, 2, np.nan, "1")),
        ("y ~ a", {"folds": 1}, "from 2 up"),
        ("y ~ a", {"folds": 500}, "cannot make 500 folds"),
        ("y ~ a", {"folds": "folds"}, "no column 'folds'"),
        ("y ~ a", {"folds": "one"}, "two folds or more"),
        ("y ~ a + b", {"keep": "aa"}, "not a term"),
        ("y ~ a", {"keep": "a"}, "no term to shrink"),
        ("y ~ 1", {}, "no term to shrink"),
        ("one ~ a", {}, "one is constant"),
        ("y ~ a + none", {}, "none"),
        ("y ~ a | g", {}, "cannot absorb effects"),
    ],
)
def test_refusals(formula, options, words):
    frame = sample(100, gaps=False).with_columns(one=0.1, none=np.nan)
    with pytest.raises(bh.BetahatError, match=words):
        bh.lasso(formula, frame, **options)


def test_components_must_be_whole_and_exist():
    for bad, words in ((1.5, "whole number"), ([1, 10], "only 9 components"), (1e30, "only 9 components")):
        with pytest.raises(bh.BetahatError, match=words):
            bh.pls(*PENGUINS, components=bad)


@METHODS
@pytest.mark.parametrize("rows", [400, 100_000])
def test_a_subset_is_the_filtered_table(method, rows):
    frame, formula = sample(rows), "y ~ poly(a, 2) + b + g"
    chosen = method(formula, frame, subset='a > 8.5 & g != "a"', seed=3)
    same(chosen, method(formula, frame.filter(pl.col("a") > 8.5, pl.col("g") != "a"), seed=3))
    assert "Subset: a > 8.5" in str(chosen)


@pytest.mark.parametrize("coding", ["sum", "helmert", "poly"])
def test_contrasts_are_shrunk_as_their_columns_would_be(coding, tmp_path):
    frame, options = sample(400, gaps=False), {"contrasts": {"g": coding}}
    columns = bh.lm("y ~ a * g", frame, **options).design_matrix().drop("(Intercept)")
    fit = bh.lasso("y ~ a * g", frame, penalty=[0.1, 0.02], seed=1, **options)
    same(fit, bh.lasso("y ~ X", {"y": frame["y"], "X": columns.to_numpy()}, penalty=[0.1, 0.02], seed=1))
    assert f"its coding: g ({coding})" in str(fit) and "baseline" not in str(fit)
    fit.save(tmp_path / "model.json")
    assert np.array_equal(bh.load(tmp_path / "model.json").predict(frame), fit.predict(frame))
