"""Every `python` and `sh` block of the README and the manual runs, in order, in one empty folder per page."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from matplotlib import pyplot

import betahat as bh

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SET_UP = "python3 -m venv"  # .ci/run runs the README's two set-up commands

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {"__name__": "__main__"}
    for block in tokens(page):
        if block.info == "python":
            # The blank lines give a traceback the page's own line numbers.
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)
        elif block.info == "sh" and not block.content.startswith(SET_UP):
            done = subprocess.run(["bash", "-euc", block.content], stdin=subprocess.DEVNULL, timeout=300)
            assert done.returncode == 0, f"{page.name}, line {block.map[0] + 1}"


def test_the_readme_shows_the_real_summary():
    shown = next(block.content for block in tokens(ROOT / "README.md") if block.info == "text")
    assert shown.rstrip() == str(bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins"))


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}) |" not in readme] == []


@each_page
def test_links_lead_somewhere(page):
    inline = [child for block in tokens(page) for child in block.children or ()]
    targets = [token.attrs.get("href") or token.attrs.get("src") or "" for token in inline]
    paths = [target.partition("#")[0] for target in targets if ":" not in target]
    assert [path for path in paths if not (page.parent / path).exists()] == []
