import io

import polars as pl
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app

MODEL = ["body_mass_g ~ flipper_length_mm", "example:penguins"]


def run(*arguments):
    return CliRunner().invoke(app, ["bootstrap", *MODEL, "--seed", "1", *arguments], catch_exceptions=False)


def test_it_prints_the_table():
    expected = bh.bootstrap(bh.lm(*MODEL), 500, 1, method="residuals", level=0.9)
    assert run("--reps", "500", "--method", "residuals", "--level", "0.9").stdout == f"{expected}\n"


def test_a_cluster_is_resampled_whole():
    assert "2,000 resamples of 3 clusters of island" in run("--cluster", "island").stdout


def test_the_draws():
    printed = run("--draws", "--format", "csv")
    assert pl.read_csv(io.StringIO(printed.stdout)).equals(bh.bootstrap(bh.lm(*MODEL), seed=1).draws)
    assert "seed was 1" in printed.stderr
