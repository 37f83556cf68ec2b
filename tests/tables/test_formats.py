import csv
import io
import json
from dataclasses import dataclass
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

from betahat.errors import BetahatError
from betahat.tables import (
    Column,
    Heading,
    Notes,
    Paragraph,
    Preformatted,
    Result,
    Table,
    guard_text,
    guard_text_column,
    visible,
)

AWKWARD = [
    *[
        "<script>",
        "a|b",
        "a\\|b",
        "50%_x",
        "$x^$",
        "=cmd()",
        "`a`",
        "```",
        "a\nb",
        "\x1b[2J",
        "&amp;",
        "\ud800",
    ],
    *[
        "*a*",
        "_a_",
        "a__b__",
        "[a](b)",
        "~~a~~",
        "# a",
        "a #",
        "- a",
        "1. a",
        "---",
        "===",
        "> a",
        "a\\",
        "体重",
    ],
]


@dataclass(frozen=True)
class Page(Result):
    content: list

    def blocks(self):
        return self.content


def texts_in(html):
    found = []
    parser = HTMLParser()
    parser.handle_data = lambda data: found.append(data.strip())
    parser.feed(html)
    return [text for text in found if text]


@pytest.fixture
def page():
    columns = [
        Column("term", ["a", "体重", "e\u0301"], label=""),
        Column("n", np.array([1, 20, 100000])),
        Column("p", [0.1 + 0.2, np.nan, 0.004], stars=True),
        Column("hidden", [None, np.inf, True], shown=False),
    ]
    return Page([Table(columns, name="rows", caption="Rows:", nan=""), Notes(["Careful."])])


def test_text_lines_up_on_a_terminal(page):
    assert str(page) == repr(page)
    assert str(page).splitlines() == [
        "Rows:",
        "          n     p",
        "a         1 0.300",
        "体重     20",
        "e\u0301    100000 0.004 **",
        "---",
        "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1",
        "",
        "Note: Careful.",
    ]


def test_csv_and_json_hold_raw_values(page):
    assert (
        page.to_csv() == "term,n,p,hidden\na,1,0.30000000000000004,\n体重,20,,inf\ne\u0301,100000,0.004,True"
    )
    document = json.loads(page.to_json())
    assert document["rows"][1] == {"term": "体重", "n": 20, "p": None, "hidden": None}
    assert (document["rows"][0]["p"], document["notes"]) == (0.1 + 0.2, ["Careful."])


def test_a_result_without_a_table_gives_its_facts_as_csv():
    class Test(Page):
        def facts(self):
            return {"statistic": np.float64(2.5), "df": (1, 2), "kind": "t"}

    assert Test([]).to_csv() == "statistic,kind\n2.5,t"


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text(text):
    table = Table([Column(text, [text])], name="rows", caption=text)
    page = Page([Heading(text), Paragraph(text, text), table, Notes([text])])
    expected = [visible(text)] * 6 + [f"Note: {visible(text)}"]
    assert [line for line in str(page).splitlines() if line] == expected
    assert texts_in(page._repr_html_()) == expected
    assert texts_in(MarkdownIt().enable(["table", "strikethrough"]).render(page.to_markdown())) == expected
    assert json.loads(page.to_json())["rows"] == [{text: text}]
    assert list(csv.reader(io.StringIO(page.to_csv(), newline=""))) == [[guard_text(text)]] * 2


def test_preformatted_text_cannot_end_its_own_block():
    page = Page([Preformatted("```\n  </pre>")])
    assert texts_in(MarkdownIt().render(page.to_markdown())) == texts_in(page.to_html()) == ["```\n  </pre>"]


def test_latex():
    table = Table([Column("50%_x", ["$x^$", "[a]\\b--c"]), Column("b", [-1.5, 2])])
    assert Page([table]).to_latex().splitlines()[2:-2] == [
        r"\hline",
        r"50\%\_x & b \\",
        r"\hline",
        r"\$x\textasciicircum{}\$ & $-$1.5 \\",
        r"{[}a{]}\textbackslash{}b-{}-c & 2.0 \\",
        r"\hline",
    ]


def test_no_cell_is_a_spreadsheet_formula():
    risky = ["=cmd()", "+a", "-1+2", "@a", "\t=a", "\r=a", "  =a", "＝a", "-1\n", "-"]
    harmless = ["a=b", "-1.5", "+2e-3", "", "'a"]
    expected = [f"'{text}" for text in risky] + harmless
    assert list(map(guard_text, risky + harmless)) == expected
    for kind in (pl.String, pl.Categorical):
        frame = pl.DataFrame({"a": [*risky, *harmless, None]}, {"a": kind})
        assert frame.select(guard_text_column(pl.col("a")))["a"].to_list() == [*expected, None]


def test_an_unknown_format_is_refused(page):
    with pytest.raises(BetahatError, match="'latex', not 'pdf'"):
        page.render("pdf")
