import gzip
import io

import pytest
import xlsxwriter

import betahat as bh

BODY = "town,x,y\nAsh,1,10.5\nElm,2,19\nOak,4,41\nYew,5,48\n"
EXPECTED = dict(bh.lm("y ~ x", {"x": [1, 2, 4, 5], "y": [10.5, 19, 41, 48]}).coef)


def fit_of(text):
    return bh.lm("y ~ x", io.BytesIO(text.encode()))


@pytest.mark.parametrize(
    ("footer", "note"),
    [
        ("Total,12,118.5\n", "1 row of totals or averages, from line 6"),
        ("\nGesamt:,12,7\n", "totals or averages, from line 7"),
        (",12,118.5\n", "totals"),
        ("Average,3,29.6\n", "totals"),
        ("Mean,3,29.63\nSD,1.83,17.8\n", "2 rows of totals"),
        ("Source: Census, 2020\n", "1 line of footnotes, from line 6"),
        ("Source: Census, table 3, 2020\n", "footnotes"),
        (",,\nProvisional figures,,\nAsk us,,\n", "2 lines of footnotes, from line 7"),
        ("Grand total,12,118.5\n\n* estimated\n", "footnotes, from line 8"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_footer_is_left_out(footer, note, newline):
    fit = fit_of((BODY + footer).replace("\n", newline))
    assert dict(fit.coef) == EXPECTED
    assert note in " ".join(fit.notes)


@pytest.mark.parametrize("rows", ["Total,7,70\n", ",7,70\n", "Average,3,29.6\nFir,3,29.6\nAverage,3,29.6\n"])
def test_rows_that_only_look_like_totals_are_data(rows):
    assert fit_of(BODY + rows).n == 4 + rows.count("\n")


@pytest.mark.parametrize("row", ["New Yo", "\nNew York,3", "Alien: Covenant,3"])
def test_a_cut_off_row_is_no_footnote(row):
    with pytest.raises(bh.DataError, match="cut off"):
        fit_of(BODY + row)


def test_a_name_above_the_total_is_data():
    fit = fit_of(BODY.replace("Yew", "Max") + "Total,12,118.5\n")
    assert dict(fit.coef) == EXPECTED


@pytest.mark.parametrize("row", ["Max,3,30", "Mean Girls,3,30", "Note: a long one,3,30", "Average,3,50"])
def test_last_rows_of_data(row):
    assert fit_of(BODY + row).n == 5


@pytest.mark.parametrize("end", ["Total,4,7\n", "South total,4,7\nGrand total,16,125.5\n"])
def test_subtotals_are_refused(end):
    with pytest.raises(bh.DataError, match=r"line 6 .* subtotal"):
        fit_of(BODY + "Total,12,118.5\nFir,1,2\nBox,3,5\n" + end)


def test_a_total_in_the_first_row_is_refused():
    with pytest.raises(bh.DataError, match=r"line 2 .* total"):
        fit_of(BODY.replace("Ash", "Total,12,118.5\nAsh") + "Source: Census\n")
    assert fit_of(BODY.replace("Ash", "Total")).n == 4


def test_continental_totals():
    fit = fit_of("x;y\n1;1.000,5\n2;2.000,5\n4;3.000\nSumme;6.001\n")
    assert fit.n == 3


def test_a_workbook_with_totals(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for row, line in enumerate((BODY + "Total,12,118.5\n\nSource: Census").splitlines()):
            sheet.write_row(row, 1, line.split(","))
    assert dict(bh.lm("y ~ x", tmp_path / "a.xlsx").coef) == EXPECTED


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_each_streamed_file_has_its_own_footer(pack, streaming, tmp_path):
    header, rows = BODY.split("\n", 1)
    for name in "ab":
        text = f"{header}\n{rows * 1000}Total,12000,118500\nSource: Census\n"
        (tmp_path / f"{name}.csv").write_bytes(pack(text.encode()))
    fit = bh.lm("y ~ x", tmp_path)
    assert (fit.n, len(fit.residuals)) == (8000, 8000)
    assert dict(fit.coef) == pytest.approx(EXPECTED, rel=1e-10)
    assert sum("line 4002" in note for note in fit.notes) == 2
