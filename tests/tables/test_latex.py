"""Fragments compile under pdflatex with no packages, and stay on the page."""

import re
import shutil
import subprocess
import unicodedata
from dataclasses import dataclass

import numpy as np
import pytest

import betahat as bh
from betahat.tables import Column, Heading, Notes, Numeral, Paragraph, Preformatted, Result, Table

pytestmark = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


@dataclass(frozen=True)
class Page(Result):
    content: list

    def blocks(self):
        return self.content


@pytest.fixture
def typeset(tmp_path):
    def run(*results, options="", reading="-layout"):
        body = "\n".join(result.to_latex() for result in results)
        source = rf"\documentclass[{options}]{{article}}\pagestyle{{empty}}"
        source += rf"\begin{{document}}{body}\end{{document}}"
        (tmp_path / "a.tex").write_text(source, "utf-8")
        subprocess.run(["pdflatex", "-interaction=batchmode", "a.tex"], cwd=tmp_path, capture_output=True)
        log = (tmp_path / "a.log").read_text("latin-1")
        assert not re.findall(r"^(?:! |Overfull|Missing character).*\n.*", log, re.M)
        done = subprocess.run(
            ["pdftotext", reading, "a.pdf", "-"], cwd=tmp_path, capture_output=True, check=True
        )
        return unicodedata.normalize("NFKC", done.stdout.decode())

    return run


def test_every_character_compiles(typeset):
    codes = [*range(0x530), *range(0x1E00, 0x2330), *range(0x2400, 0x2800, 3), *range(0x3000, 0x1FFFF, 499)]
    lines = ["".join(map(chr, codes[at : at + 8])) for at in range(0, len(codes), 8)]
    assert "[U+0416]" in typeset(Page([Notes(lines)]))


def test_names_in_every_kind_of_block(typeset):
    name = "≥65 Wałęsa βΩ 体重 [a]*"
    table = Table([Column(name, [name, "*", "[1]"])], caption=name)
    text = typeset(Page([Heading(name), Paragraph(name, "[a]"), Preformatted(f"{name}\n\n  {name}"), table]))
    text = re.sub(r"\s", "", text)
    assert text.count("≥65") == text.count("βΩ") == text.count("[U+4F53][U+91CD]") == 7


@pytest.mark.parametrize("options", ["", "12pt", "twocolumn"])
def test_wide_and_long_tables_fit_and_lose_nothing(typeset, options):
    names = [f"row{at}" for at in range(90)]
    names[3], names[4] = "W" * 150, "many words " * 30
    numbers = np.arange(90 * 24).reshape(24, 90) + 10_000
    columns = [Column(f"a_long_heading_without_spaces_{at}", own) for at, own in enumerate(numbers)]
    page = Page([Table([Column("name", names), *columns], caption="Wide:"), Preformatted("x" * 300)])
    assert sorted(map(int, re.findall(r"\d{5}", typeset(page, options=options)))) == numbers.ravel().tolist()


def test_decimal_points_line_up(typeset):
    numerals = [Numeral(-1234.25, "-1234.25"), Numeral(7.25, "(7.25)"), Numeral(0.25, "0.25")]
    page = Page([Table([Column("a", ["a", "b", "c"]), Column("b", numerals)])])
    ends = dict(
        map(reversed, re.findall(r'xMax="([\d.]+)"[^>]*>([^<]*25\)?)<', typeset(page, reading="-bbox")))
    )
    bracket = 3.874  # its width in Computer Modern
    assert float(ends["0.25"]) == pytest.approx(float(ends["−1234.25"]), abs=0.05)
    assert float(ends["0.25"]) == pytest.approx(float(ends["(7.25)"]) - bracket, abs=0.05)


def test_results_compile(typeset):
    random = np.random.default_rng(0)
    data = {name: random.normal(size=60) for name in ("Δy", "CO₂ %", "体重")}
    data["grupa"] = ["≥65", "Wałęsa", "Москва"] * 20
    fit = bh.lm("Δy ~ `CO₂ %` * grupa + 体重", data)
    groups = bh.lm_by("Δy ~ 体重", data, by="grupa")
    results = [fit, groups, bh.anova(fit), bh.check(fit), bh.cor(fit), bh.vif(fit), bh.cv(fit, 3, seed=1)]
    results += [
        bh.bootstrap(fit, 50, seed=1),
        bh.step(fit.formula, data),
        bh.compare(fit, groups, stars=[0.5]),
    ]
    assert "≥65" in typeset(*results).replace(" ", "")
