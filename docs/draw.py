"""Remakes docs/images by running the examples of docs/course.md: `python docs/draw.py [FOLDER]`."""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import matplotlib
from markdown_it import MarkdownIt
from PIL import Image

DOCS = Path(__file__).resolve().parent


def draw(folder: Path) -> None:
    matplotlib.use("Agg")
    matplotlib.rcdefaults()
    matplotlib.rcParams["savefig.dpi"] = 110
    names: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as scratch:
        with contextlib.chdir(scratch), contextlib.redirect_stdout(io.StringIO()):
            for block in MarkdownIt().parse((DOCS / "course.md").read_text(encoding="utf-8")):
                if block.info == "python":
                    exec(block.content, names)
        folder.mkdir(exist_ok=True)
        for path in Path(scratch).glob("*.png"):
            with Image.open(path) as image:  # a palette makes the file a third of the size
                image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
                    folder / path.name, optimize=True
                )


if __name__ == "__main__":
    draw(Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "images")
