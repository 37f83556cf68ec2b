"""Flags for rows that are clustered, or ordered in time."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app


@pytest.fixture
def data(tmp_path):
    random = np.random.default_rng(0)
    day, x, z = random.permutation(120), *random.normal(size=(2, 120))
    frame = pl.DataFrame({"day": day, "g": day // 10, "x": x, "z": z, "y": x + np.sin(day / 9) + z / 9})
    frame.write_csv(tmp_path / "data.csv")
    return str(tmp_path / "data.csv")


def output(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


@pytest.mark.parametrize("select", [[], ["--select", "backward"], ["--select", "subsets"]])
def test_cross_validation_holds_clusters_out(data, select):
    search = {"backward": bh.step, "subsets": bh.subsets}[select[1]] if select else lambda fit: fit
    plain, whole = (bh.cv(search(bh.lm("y ~ x + z", data, cluster=c)), 4, 1).to_json() for c in (None, "g"))
    words = ["--cluster", "g", "--folds", "4", "--seed", "1", "--format", "json", *select]
    assert json.loads(output("cv", "y ~ x + z", data, *words)) == json.loads(whole) != json.loads(plain)


def test_check_orders_the_rows(data):
    shown = [output("check", "y ~ x", data, *words) for words in ([], ["--order", "day"])]
    assert "day" in shown[1].replace(data, "") and "day" not in shown[0].replace(data, "")


def test_a_report_says_how_its_rows_were_ordered(data):
    assert "--order day" in output("report", "y ~ x", data, "--order", "day", "-o", "-")
