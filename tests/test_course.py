"""The course's pictures are those that its examples draw."""

import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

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
