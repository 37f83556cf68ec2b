"""The course's pictures, notebook and numbers are those that its examples give."""

import contextlib
import json
import subprocess
import sys
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import nbformat
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image

import betahat as bh

DOCS = Path(__file__).parents[1] / "docs"


def coarse(path, size):
    """Coarse enough that versions of matplotlib and its fonts agree."""
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BOX), float)


def alike(one, other):
    """In their outlines, and in the colour of every part. Text is grey, so it cannot disturb the latter."""
    outline = (coarse(one, (16, 12)) - coarse(other, (16, 12))).mean(axis=2)
    change = coarse(one, (24, 18)) - coarse(other, (24, 18))
    return np.abs(outline).mean() < 1.5 and np.abs(change - change.mean(axis=2, keepdims=True)).max() < 9


def test_no_picture_could_pass_for_another():
    pairs = list(combinations(sorted((DOCS / "images").iterdir()), 2))
    assert pairs and not [(one.name, other.name) for one, other in pairs if alike(one, other)]


def test_the_pictures_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, DOCS / "draw.py", tmp_path], check=True)
    drawn = sorted(path.name for path in tmp_path.iterdir())
    assert drawn == sorted(path.name for path in (DOCS / "images").iterdir())
    page = (DOCS / "course.md").read_text(encoding="utf-8")
    for name in drawn:
        assert f"(images/{name})" in page
        assert alike(tmp_path / name, DOCS / "images" / name), f"{name} has changed. Run python docs/draw.py."


def test_the_notebook_is_up_to_date_and_valid(tmp_path):
    subprocess.run([sys.executable, DOCS / "make_notebook.py", tmp_path / "made.ipynb"], check=True)
    made, kept = (path.read_text("utf-8") for path in (tmp_path / "made.ipynb", DOCS / "course.ipynb"))
    assert made == kept, "The course has changed. Run python docs/make_notebook.py."
    nbformat.validate(json.loads(kept))


@pytest.fixture(scope="module")
def notebook_run(tmp_path_factory):
    """The names that the notebook's cells leave, and what they display."""
    shown = []
    names = {"display": shown.append}
    with contextlib.chdir(tmp_path_factory.mktemp("course")):
        matplotlib.use("Agg")
        for cell in nbformat.read(DOCS / "course.ipynb", 4).cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
                pyplot.close("all")
    return names, shown


def test_the_notebook_displays_each_of_the_pages_pictures(notebook_run):
    figures = [item for item in notebook_run[1] if isinstance(item, Figure)]
    assert len(figures) == len(list((DOCS / "images").iterdir()))


def test_the_numbers_in_the_text_are_those_of_the_examples(notebook_run):
    run = SimpleNamespace(**notebook_run[0])
    page = " ".join((DOCS / "course.md").read_text(encoding="utf-8").replace("−", "-").split())
    working, vif = bh.explain(run.small), bh.vif(run.twins).table.rows()[0][1]
    (_, low, high), *_ = run.fit.predict({"flipper_length_mm": [200]}, "prediction")[:, :3].rows()
    for sentence in [
        f"16 = {bh.evaluate(run.study, run.exam, coef=[45, 7]).rss:g}.",
        f"SXY = {working.sxy:g} and SXX = {working.sxx:g}",
        f"so the slope is {run.small.coef['`hours studied`']:g} points",
        f"its RSS of {run.small.rss:g}.",
        "The others are {:g}, {:g}, {:g} and {:g}.".format(*run.small.residuals[:4]),
        f"# {run.fit.equation()}",
        f"and leaves {run.fit.rss / 1e6:.0f} million",
        f"would turn up in {run.slope.p_value:.1%} of samples",
        f"from {low:,.0f} to {high:,.0f} g",
        f"from {run.alone.coef['Income']:+.2f} to {run.both.coef['Income']:+.2f}",
        f"it is {run.twins.coef['Limit']:.3f}, with a standard error of {run.twins.se['Limit']:.3f}",
        f"at {vif:.0f}, it makes each standard error √{vif:.0f} = {vif**0.5:.1f} times",
        f"a Gentoo is {run.parallel.coef['speciesGentoo']:,.0f} g heavier",
        f"falls from {run.fit.rse:.0f} to {run.curve.rse:.0f} g",
    ]:
        assert sentence in page
