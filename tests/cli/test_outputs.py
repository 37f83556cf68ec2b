"""No output replaces an input, however either is named."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app

TEXT = "x,y\n1,2\n2,3\n3,5\n4,4\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    Path("parts").mkdir()
    for name in ("parts/a.csv", "parts/b.csv", "train.csv", "page.html"):
        Path(name).write_text(TEXT)
    os.link("train.csv", "twin.csv")
    bh.lm("y ~ x", "train.csv").save("model.json")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "fit y~x parts/*.csv -o parts/b.csv",
        "fit y~x parts --save parts/../parts/b.csv",
        "fit y~x ~/train.csv -o train.csv",
        "fit y~x train.csv -o ~/train.csv",
        "fit y~x train.csv -o twin.csv",
        "fit y~x train.csv --save ~/new.json -o new.json",
        "fit y~x train.csv --save -",
        "select y~x ~/parts/** --save parts/a.csv",
        "predict ~/model.json train.csv -o model.json",
        "predict model.json parts -o parts/a.csv",
        "evaluate model.json train.csv -o ~/model.json",
        "evaluate y~x train.csv --test parts -o parts/b.csv",
        "simulate y~x parts -o parts/b.csv",
        "plot fit y~x parts --format svg -o parts/b.csv",
        "report y~x *.html -o page.html",
    ],
)
def test_nothing_is_replaced(line):
    before = contents()
    done = CliRunner().invoke(app, line.split())
    assert (done.exit_code, contents()) == (2, before)
    assert any(cause in done.stderr for cause in ("would replace", "the same file", "not -"))


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    "line",
    [
        "- -o train.csv < train.csv",
        "/dev/stdin --save train.csv < twin.csv",
        "link.csv -o train.csv",
        "train.csv -o link.csv",
        "train.csv >> train.csv",
        "train.csv --save model.json >> model.json",
    ],
)
def test_links_and_redirects(line):
    Path("link.csv").symlink_to("train.csv")
    before = contents()
    done = subprocess.run(f'"{sys.executable}" -m betahat fit y~x {line}', shell=True, capture_output=True)
    assert (done.returncode, contents()) == (2, before)
    assert b"would replace" in done.stderr or b"the same file" in done.stderr


def test_an_earlier_result_is_replaced():
    done = CliRunner().invoke(app, ["fit", "y ~ x", "parts", "-o", "train.csv", "--save", "model.json"])
    assert done.exit_code == 0 and Path("train.csv").read_text().startswith("term,")
    assert bh.load("model.json").n == 8


@pytest.mark.parametrize(
    "write",
    [
        lambda: bh.lm("y ~ x", "parts").save("parts/b.csv"),
        lambda: bh.step("y ~ x", "~/train.csv").fit.save("twin.csv"),
        lambda: bh.lm_by("y ~ 1", "parts", "x")[1].save("parts/a.csv"),
        lambda: bh.report(bh.lm("y ~ x", "page.html"), "page.html"),
    ],
)
def test_python_protects_a_fits_data_too(write):
    before = contents()
    with pytest.raises(bh.BetahatError, match="would replace the data"):
        write()
    assert contents() == before
