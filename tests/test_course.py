"""The course's pictures are those that its examples draw."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

DOCS = Path(__file__).parents[1] / "docs"


def outline(path):
    """Coarse enough that versions of matplotlib and its fonts agree."""
    with Image.open(path) as image:
        return np.asarray(image.convert("L").resize((16, 12), Image.Resampling.BOX), float)


def test_the_pictures_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, DOCS / "draw.py", tmp_path], check=True)
    drawn = sorted(path.name for path in tmp_path.iterdir())
    assert drawn == sorted(path.name for path in (DOCS / "images").iterdir())
    page = (DOCS / "course.md").read_text(encoding="utf-8")
    for name in drawn:
        assert f"(images/{name})" in page
        change = np.abs(outline(tmp_path / name) - outline(DOCS / "images" / name))
        assert change.mean() < 1.5, f"{name} has changed. Run python docs/draw.py."
