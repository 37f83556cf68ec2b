import json

import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app

PENGUINS = ["body_mass_g ~ .", "example:penguins"]


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("method", "flags", "options"),
    [
        ("lasso", "--l1-ratio 0.5 --keep sex --seed 0", {"l1_ratio": 0.5, "keep": "sex", "seed": 0}),
        ("lasso", "--l1-ratio 0 --penalty 0", {"l1_ratio": 0, "penalty": 0}),
        ("ridge", "--penalty 5,50 --folds year", {"penalty": [5, 50], "folds": "year"}),
        (
            "ridge",
            "--penalty 5 --subset year>2007 --contrast sex=sum",
            {"penalty": 5, "subset": "year>2007", "contrasts": {"sex": "sum"}},
        ),
        ("pcr", "--components 3 --weights year", {"components": 3, "weights": "year"}),
        ("pls", "--folds loo --reference sex=male", {"folds": "loo", "reference": {"sex": "male"}}),
    ],
)
def test_each_command_is_its_function(method, flags, options):
    printed = run(method, *PENGUINS, *flags.split()).stdout
    assert printed.replace(" --", " ") == f"{getattr(bh, method)(*PENGUINS, **options)}\n"


def test_a_saved_choice_predicts_and_is_evaluated(tmp_path):
    model, fit = tmp_path / "model.json", bh.lasso(*PENGUINS, seed=1)
    fit = fit.at(fit.penalty_1se)
    run("lasso", *PENGUINS, "--seed", 1, "--choose", "1se", "--save", model)
    rows = json.loads(run("predict", model, PENGUINS[1], "--format", "json").stdout)["predictions"]
    assert [row["fit"] for row in rows[:3]] == pytest.approx(fit.predict(PENGUINS[1])[:3])
    assert json.loads(run("evaluate", model, PENGUINS[1], "--format", "json").stdout)["r2"] == pytest.approx(
        fit.r2
    )
    refused = run("predict", model, PENGUINS[1], "--interval", "prediction")
    assert refused.exit_code == 2 and "Leave out --interval" in refused.stderr


def test_options_that_would_be_ignored_are_refused(tmp_path):
    assert "nothing to --choose" in run("ridge", *PENGUINS, "--penalty", 3, "--choose", "1se").stderr
    picture = tmp_path / "path.png"
    assert "does not apply" in run("plot", "path", *PENGUINS, "--components", "1,2", "-o", picture).stderr
    for kind in ("path", "validation"):
        assert run("plot", kind, *PENGUINS, "--method", "pls", "-o", picture).exit_code == 0
        assert picture.read_bytes().startswith(b"\x89PNG")
        picture.unlink()
