import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from oracle.models import new_rows, training

import betahat as bh

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "model-v1.json"
DATA = training(2).with_columns(
    secret=pl.format("patient-{}", pl.int_range(pl.len())), huge=pl.col("u") * 1e200
)
NEW = new_rows().with_columns(huge=pl.col("u") * 1e200)


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * a + t + day + `my var`", {"reference": {"a": "mid"}}),
        ("log(u) ~ poly(x, 3) + ns(z, 3) + cut(k, c(-Inf, 2, Inf)) + offset(w)", {"weights": "1/u"}),
        ("y ~ 0 + many + many:x + I(sin(pi * z) * 0.12345678901234567)", {"vcov": "HC3"}),
        ("y ~ x + I(2 * x) + poly(u, 9, raw = TRUE)", {"cluster": "many"}),
        ("y ~ huge + (x > 5)", {"vcov": "HAC"}),
        ("y ~ . - secret - huge", {}),
        ("y ~ 0", {"vcov": "HC1"}),
    ],
)
def test_a_loaded_model_gives_the_same_bits(formula, options, tmp_path):
    fit = bh.lm(formula, DATA, **options)
    fit.save(tmp_path / "model.json")
    loaded = bh.load(tmp_path / "model.json")
    assert (str(loaded), loaded.to_json(), loaded.equation()) == (str(fit), fit.to_json(), fit.equation())
    np.testing.assert_array_equal(loaded.vcov, fit.vcov)
    for interval in ("confidence", "prediction"):
        assert loaded.predict(NEW, interval).equals(fit.predict(NEW, interval))
    loaded.save(tmp_path / "again.json")
    text = (tmp_path / "model.json").read_text()
    assert (tmp_path / "again.json").read_text() == text and "patient" not in text
    json.loads(text, parse_constant=pytest.fail)


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    bh.lm("y ~ x + a", pl.concat([DATA] * 200)).save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 2500


def test_version_1_still_opens_whole():
    """The expected values are R's, from fixtures/model-v1.R."""
    model = bh.load(VERSION_1)
    assert (model.n, model.notes[0][:15]) == (333, "Dropped 11 rows")
    assert model.rse == pytest.approx(1196.19843336, rel=1e-9)
    predicted = model.predict(
        {"flipper_length_mm": 200, "species": "Gentoo", "sex": "male"}, "prediction", weights=1
    )
    assert predicted.row(0)[:3] == pytest.approx((4977.2043014, 2616.48560245, 7337.92300034), rel=1e-9)
    assert "Weighted Residuals" in model.summary()


@pytest.mark.parametrize("ask", [lambda m: m.residuals, lambda m: m.augment(), lambda m: m.design_matrix()])
def test_a_loaded_model_explains_why_it_has_no_rows(ask):
    with pytest.raises(bh.BetahatError, match="model file holds none"):
        ask(bh.load(VERSION_1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"version": 1', '"version": 99'), "format version 99.*Upgrade"),
        (lambda text: text[:500], "cut off or damaged"),
        (lambda text: text.replace('"n": 333', '"n": 334'), "damaged or has been edited"),
        (lambda text: "y,x\n1,2\n", "not a betahat model"),
        (lambda text: "", "not a betahat model"),
        (lambda text: '{"a":' * 100_000, "damaged"),
    ],
)
def test_damaged_and_newer_files_are_refused(change, message, tmp_path):
    (tmp_path / "model.json").write_text(change(VERSION_1.read_text()))
    with pytest.raises(bh.BetahatError, match=message):
        bh.load(tmp_path / "model.json")


def test_a_mutated_file_is_refused_or_unchanged_in_meaning(tmp_path):
    rng, original, expected = random.Random(0), VERSION_1.read_bytes(), bh.load(VERSION_1).to_json()
    refused = 0
    for _ in range(400):
        at = rng.randrange(len(original))
        mutated = (
            original[:at]
            + rng.choice([b"", b"7", b"]", b'"', b"-", b"\xff"])
            + original[at + rng.randint(0, 2) :]
        )
        (tmp_path / "model.json").write_bytes(mutated)
        try:
            assert bh.load(tmp_path / "model.json").to_json() == expected
        except bh.BetahatError:
            refused += 1
    assert refused > 300


def test_line_endings_and_indentation_do_not_matter(tmp_path):
    text = json.dumps(json.loads(VERSION_1.read_text()), indent=4).replace("\n", "\r\n")
    (tmp_path / "model.json").write_bytes(text.encode("utf-8-sig"))
    assert str(bh.load(tmp_path / "model.json")) == str(bh.load(VERSION_1))


@pytest.mark.parametrize(
    "path",
    sorted(VERSION_1.parent.glob("version-*/*.json")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_each_release_s_files_print_what_they_did_when_saved(path, tmp_path):
    """fixtures/make.py wrote them."""
    model = bh.load(path)
    assert f"{model}\n" == path.with_suffix(".txt").read_text("utf-8")
    model.save(tmp_path / "again.json")
    assert str(bh.load(tmp_path / "again.json")) == str(model)


def test_version_1_gives_up_the_options_that_it_only_printed():
    def specification(name):
        return bh.load(VERSION_1.parent / "version-1" / f"{name}.json")._model.specification

    assert specification("clustered").options() == {"cluster": "bill_depth_mm"}
    assert specification("newey-west").options() == {"vcov": "HAC", "lags": 7}
    assert specification("hc3").options() == {"weights": "1/flipper_length_mm^2", "vcov": "HC3"}
    assert "BIC" in specification("selected").selected_by


def test_saving_never_replaces_the_data(tmp_path):
    DATA.select("y", "x").write_csv(path := tmp_path / "data.csv")
    before = path.read_bytes()
    with pytest.raises(bh.BetahatError):
        bh.lm("y ~ x", path).save(path)
    assert path.read_bytes() == before
