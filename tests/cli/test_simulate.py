import json

import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app


def run(*arguments):
    return CliRunner().invoke(app, ["simulate", *arguments], catch_exceptions=False)


def test_it_needs_no_arguments():
    assert run("--seed", "1").stdout == f"{bh.simulate('y ~ x', coef=[12, 0.7], sigma=2, seed=1)}\n"


def test_a_model_of_made_up_predictors():
    options = "--predictor age=20:60 --predictor arm=a,b --coef armb=-0.5 --n 30 --errors heavy --vcov HC3"
    predictors = {"age": (20, 60), "arm": ["a", "b"]}
    expected = bh.simulate(
        "y ~ age + arm", coef=[0, 0, -0.5], n=30, predictors=predictors, errors="heavy", vcov="HC3", seed=2
    )
    assert run("y ~ age + arm", *options.split(), "--seed", "2").stdout == f"{expected}\n"


def test_the_fit_to_data_is_the_truth():
    model = ["body_mass_g ~ flipper_length_mm", "example:penguins"]
    printed = json.loads(run(*model, "--format", "json").stdout)
    assert {row["term"]: row["truth"] for row in printed["coefficients"]} == dict(bh.lm(*model).coef)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["y ~ x"], "Give --coef"),
        (["--coef", "1,two"], "write numbers"),
        (["--coef", "x=1", "--coef", "2"], "write numbers"),
        (["--predictor", "x=low:high"], "write a range"),
        (["--sigma", "0"], "above 0"),
    ],
)
def test_mistakes(arguments, message):
    printed = run(*arguments)
    assert printed.exit_code == 2 and message in printed.stderr
