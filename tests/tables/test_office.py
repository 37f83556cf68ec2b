"""Word and Excel files, read back by other code than wrote them."""

import subprocess
import sys
import zipfile
from dataclasses import dataclass

import docx
import numpy as np
import openpyxl
import polars as pl
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app
from betahat.tables import Column, Heading, Notes, Numeral, Paragraph, Preformatted, Result, Table, visible

FORMULA, DATA = "body_mass_g ~ flipper_length_mm + sex", "example:penguins"
TEXTS = [
    "=1+1",
    "{=A1}",
    "@a",
    "007",
    "1e5",
    "TRUE",
    "#N/A",
    "http://a.b",
    "<r>a</r>",
    "<r><t>&</r>",
    "&amp;",
]
TEXTS += ["a\x00b", "a\nb\tc", "\ud800", "\uffff", "体重 ≥65 😀"]


@dataclass(frozen=True)
class Page(Result):
    content: list

    def blocks(self):
        return self.content


def everywhere(text):
    table = Table([Column(text, [text])], caption=text)
    return Page([Heading(text), Paragraph(text), Preformatted(text.replace("\n", r"\n")), table])


def cells(path, sheet="result"):
    return [c for row in openpyxl.load_workbook(path)[sheet].iter_rows() for c in row if c.value is not None]


def word_rows(path):
    return [[[cell.text for cell in row.cells] for row in table.rows] for table in docx.Document(path).tables]


@pytest.mark.parametrize("text", TEXTS)
def test_text_stays_text(text, tmp_path):
    everywhere(text).to_excel(tmp_path / "a.xlsx")
    found = [(c.value, c.data_type, c.hyperlink) for c in cells(tmp_path / "a.xlsx")]
    assert found == [(visible(text), "s", None)] * 6
    everywhere(text).to_word(tmp_path / "a.docx")
    assert [p.text for p in docx.Document(tmp_path / "a.docx").paragraphs if p.text] == [visible(text)] * 4
    assert word_rows(tmp_path / "a.docx") == [[[visible(text)]] * 2]


def test_excel_has_every_digit(tmp_path):
    random = np.random.default_rng(0)
    values = [0.1 + 0.2, *(random.normal(size=200) * 10.0 ** random.integers(-300, 300, 200)).tolist()]
    Page([Table([Column("x", values)])]).to_excel(tmp_path / "a.xlsx")
    assert [cell.value for cell in cells(tmp_path / "a.xlsx")[1:]] == values


def test_what_excel_cannot_hold_as_a_number_is_text(tmp_path):
    columns = [Column("x", [np.inf, np.nan, None]), Column("key", [12345678901234567, 12, True])]
    Page([Table(columns)]).to_excel(tmp_path / "a.xlsx")
    found = [cell.value for cell in cells(tmp_path / "a.xlsx")[2:]]
    assert found == ["Inf", "12345678901234567", "NaN", 12, "NA", "True"]


def test_rounding_brackets_and_stars_are_display_formats(tmp_path):
    numerals = [Numeral(-1.23456, "-1.23", "*"), Numeral(0.5, "(0.50)")]
    Page([Table([Column("a", numerals), Column("b", [1.5e-9, 2e-20])])]).to_excel(tmp_path / "a.xlsx")
    assert [(cell.value, cell.number_format) for cell in cells(tmp_path / "a.xlsx")[2:5]] == [
        (-1.23456, r"_(0.00\*_);_(-0.00\*_)"),
        (1.5e-9, "0.0E+00"),
        (0.5, r"_-\(0.00\)_*;_-\(0.00\)_*"),
    ]


def test_numbers_that_the_printout_lacks_have_sheets(tmp_path):
    fit = bh.lm(FORMULA, DATA)
    fit.to_excel(tmp_path / "a.xlsx")
    assert pl.read_excel(tmp_path / "a.xlsx", sheet_name="coefficients").equals(fit.tidy())
    assert dict(openpyxl.load_workbook(tmp_path / "a.xlsx")["facts"].values)["r2"] == fit.r2


def test_a_comparison_in_word(tmp_path):
    fit = bh.lm(FORMULA, DATA)
    bh.compare(fit, keep="sex", decimals=2, stars=[0.05]).to_word(tmp_path / "a.docx")
    (rows,) = word_rows(tmp_path / "a.docx")
    estimate, error = fit.coef["sexmale"], fit.se["sexmale"]
    assert rows[:3] == [["", "(1)"], ["sexmale", f"{estimate:.2f}*"], ["", f"({error:.2f})"]]
    table = docx.Document(tmp_path / "a.docx").tables[0]
    (stop,), (below,) = (table.cell(at, 1).paragraphs[0].paragraph_format.tab_stops for at in (1, 2))
    assert (stop.alignment.name, stop.position) == ("DECIMAL", below.position)
    assert zipfile.ZipFile(tmp_path / "a.docx").read("word/document.xml").count(b"<w:tblHeader") == 1


def test_a_wide_table_in_word_is_panels_within_the_margins(tmp_path):
    columns = [Column("name", ["a"]), *(Column(f"x{at}", [at + 0.125]) for at in range(80))]
    Page([Table(columns)]).to_word(tmp_path / "a.docx")
    panels = word_rows(tmp_path / "a.docx")
    assert [name for head, _ in panels for name in head[1:]] == [f"x{at}" for at in range(80)]
    assert {row[0] for _, row in panels} == {"a"}
    for table in docx.Document(tmp_path / "a.docx").tables:
        assert sum(column.width.inches for column in table.columns) < 6.27  # A4, less the margins


@pytest.mark.parametrize(
    ("method", "name", "block"),
    [
        ("to_word", "a.docx", Table([Column("x", range(100_001))])),
        ("to_excel", "a.xlsx", Table([Column("x", range(1_048_576))])),
        ("to_excel", "a.xlsx", Notes(["a" * 40_000])),
    ],
)
def test_a_result_past_a_limit_leaves_the_old_file(method, name, block, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(bh.LimitError):
        getattr(Page([block]), method)(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_no_result_replaces_its_data(tmp_path):
    pl.DataFrame({"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}).write_excel(path := tmp_path / "data.xlsx")
    (link := tmp_path / "link.xlsx").symlink_to(path)
    before, fit = path.read_bytes(), bh.lm("y ~ x", path)
    for result in (fit, bh.anova(fit), fit.coef, bh.compare(fit)):
        for name in (path, link):
            with pytest.raises(bh.BetahatError, match="replace the data"):
                result.to_excel(name)
    assert CliRunner().invoke(app, ["fit", "y ~ x", str(path), "-o", str(path)]).exit_code == 2
    assert path.read_bytes() == before


def test_a_wrong_call_is_told_the_right_one(tmp_path):
    with pytest.raises(bh.BetahatError, match=r"use to_excel\(\)"):
        Page([]).to_word(tmp_path / "a.xlsx")
    with pytest.raises(bh.BetahatError, match="not NoneType"):
        Page([]).to_excel(None)
    with pytest.raises(bh.BetahatError, match="to_word"):
        Page([]).render("docx")
    assert not list(tmp_path.iterdir())


def test_the_command_line_writes_what_the_library_does(tmp_path):
    fit = bh.lm(FORMULA, DATA)
    fit.to_word(tmp_path / "a.docx")
    fit.to_excel(tmp_path / "a.xlsx")
    for name in ("b.docx", "b.xlsx"):
        assert CliRunner().invoke(app, ["fit", FORMULA, DATA, "-o", str(tmp_path / name)]).exit_code == 0
    assert word_rows(tmp_path / "a.docx") == word_rows(tmp_path / "b.docx")
    assert [c.value for c in cells(tmp_path / "a.xlsx")] == [c.value for c in cells(tmp_path / "b.xlsx")]


def test_the_libraries_are_imported_only_to_write():
    code = f"import betahat, sys; str(betahat.lm({FORMULA!r}, {DATA!r})); "
    code += "assert not {'docx', 'xlsxwriter'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("name", "call"), [("a.docx", "to_word"), ("a.XLSX", "to_excel")])
def test_a_model_file_is_not_passed_off_as_a_table(name, call, tmp_path):
    with pytest.raises(bh.BetahatError, match=call):
        bh.lm(FORMULA, DATA).save(tmp_path / name)
    done = CliRunner().invoke(app, ["fit", FORMULA, DATA, "--save", str(tmp_path / name)])
    assert done.exit_code == 2 and "use --output" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_quantiles_of_the_residuals_are_numbers(tmp_path):
    (fit := bh.lm(FORMULA, DATA)).to_excel(tmp_path / "a.xlsx")
    assert pytest.approx(fit.residuals.max(), 1e-12) in [cell.value for cell in cells(tmp_path / "a.xlsx")]
