import io
import json

import polars as pl
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app

MODEL = ["body_mass_g ~ flipper_length_mm + sex", "example:penguins"]


def run(*arguments):
    return CliRunner().invoke(app, ["fit", *arguments], catch_exceptions=False)


def test_csv_is_the_tidy_table():
    printed = run(*MODEL, "--by", "species", "--by", "year", "--level", "0.9", "--format", "csv").stdout
    assert pl.read_csv(io.StringIO(printed)).equals(bh.lm_by(*MODEL, ["species", "year"]).tidy(0.9))


def test_a_failed_group_does_not_stop_the_rest():
    printed = run("body_mass_g ~ island", "example:penguins", "--by", "species", "--format", "json")
    document = json.loads(printed.stdout)
    assert printed.exit_code == 0 and [row["species"] for row in document["groups"]] == ["Adelie"]
    assert [failure["key"]["species"] for failure in document["failures"]] == ["Chinstrap", "Gentoo"]


def test_groups_cannot_be_saved(tmp_path):
    printed = run(*MODEL, "--by", "species", "--save", str(tmp_path / "model.json"))
    assert printed.exit_code == 2 and "either --save or --by" in printed.stderr
