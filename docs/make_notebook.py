"""Remakes docs/course.ipynb from docs/course.md: `python docs/make_notebook.py [FILE]`."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

DOCS = Path(__file__).resolve().parent


def pieces(page: str) -> Iterator[tuple[str, str]]:
    """Each cell's type and text. Results and figures are displayed, in place of the page's pictures."""
    lines, done = page.splitlines(keepends=True), 0
    for block in MarkdownIt().parse(page):
        if block.info == "python" and block.map:
            yield "markdown", prose(lines[done : block.map[0]])
            code = re.sub(r'^(\S.*)\.savefig\(".*"\)$', r"display(\1)", block.content, flags=re.M)
            yield "code", re.sub(r"^print\(", "display(", code, flags=re.M).strip()
            done = block.map[1]
    yield "markdown", prose(lines[done:])


def prose(lines: list[str]) -> str:
    return "".join(line for line in lines if not line.startswith("![")).strip()


def notebook(page: str) -> str:
    cells = [
        {
            "cell_type": kind,
            "id": f"cell-{place}",
            "metadata": {},
            "source": text.splitlines(keepends=True),
            **({"execution_count": None, "outputs": []} if kind == "code" else {}),
        }
        for place, (kind, text) in enumerate(pieces(page))
        if text
    ]
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    whole = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(whole, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


if __name__ == "__main__":
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "course.ipynb"
    target.write_text(notebook((DOCS / "course.md").read_text(encoding="utf-8")), "utf-8", newline="\n")
