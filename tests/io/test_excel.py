import io
import re
import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app

X, Y = [1, 2, 3, 4, 5, 6], [2.5, 3.5, 7.0, 8.5, 9.0, 13.0]
LINE = [("x", "y"), *zip(X, Y, strict=True)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def save(path, rows, merged=(), formats=(), corner=(1, 1), **cells):
    book = openpyxl.Workbook()
    for row, values in enumerate(rows, corner[0]):
        for column, value in enumerate(values, corner[1]):
            book.active.cell(row, column, value)
    for name, value in cells.items():
        book.active[name] = value
    for name in merged:
        book.active.merge_cells(name)
    for name, code in formats:
        for (cell,) in book.active[name]:
            cell.number_format = code
    book.save(path)
    return path


def rewritten(path, edit):
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, edit(old.read(name).decode()) if name.endswith("sheet1.xml") else old.read(name)
            )
    return io.BytesIO(copy.getvalue())


def assert_same(formula, data, expected):
    found, wanted = bh.lm(formula, data), bh.lm(formula, expected)
    assert found.n == wanted.n and dict(found.coef) == pytest.approx(dict(wanted.coef), rel=1e-12)


SECONDS = [0.25, 61, 86_400, 30 * 3600, 400 * 86_400, -90]


@pytest.mark.parametrize("date_1904", [False, True])
def test_durations_are_seconds(path, date_1904):
    with xlsxwriter.Workbook(path, {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("C3", ["x", "y"])
        sheet.write_column("C4", [s / 86_400 for s in SECONDS], book.add_format({"num_format": "[h]:mm:ss"}))
        sheet.write_column("D4", Y)
    assert_same("y ~ x", path, {"x": SECONDS, "y": Y})
    assert_same("y ~ x", bh.read(path, decimal=","), {"x": SECONDS, "y": Y})
    assert "The times in 'x' were read as seconds." in bh.lm("y ~ x", path).notes


@pytest.mark.parametrize(
    "code", ["h:mm", "mm:ss", "[mm]:ss", "h:mm:ss AM/PM", "[$-F400]h:mm:ss", 'd "days" h:mm', "[Red][ss].00"]
)
def test_every_format_of_a_time(path, code):
    save(path, [("x", "y"), *((x / 4, y) for x, y in LINE[1:])], formats=[("A2:A7", code)])
    assert_same("y ~ x", path, {"x": [x * 6 * 3600 for x in X], "y": Y})


@pytest.mark.parametrize("code", ['0.0 "hours"', "0\\h", "General", "[$CHF] 0.00", "0.00E+00"])
def test_a_number_with_a_unit_is_no_time(path, code):
    assert_same("y ~ x", save(path, LINE, formats=[("A2:A7", code)]), {"x": X, "y": Y})


@pytest.mark.parametrize(("year", "code"), [(1900, "yyyy-mm-dd h:mm"), (1900, "m/d h:mm"), (2020, "h:mm")])
def test_dates_stay_dates(path, year, code):
    days = [datetime(year, 4, x, 6) for x in X]
    save(path, [("x", "y"), *zip(days, Y, strict=True)], formats=[("A2:A7", code)])
    assert_same("y ~ x", path, {"x": days, "y": Y})


def test_times_and_durations_in_one_column(path):
    save(path, [("x", "y"), *((time(x) if x < 6 else timedelta(hours=30), y) for x, y in LINE[1:])])
    assert_same("y ~ x", path, {"x": [3600 * x for x in (*X[:5], 30)], "y": Y})


def test_a_pandas_multiindex(path):
    frame = pd.DataFrame({"g": list("aaabbc"), "k": [1, 1, 2, 2, 2, 5], "x": X, "y": Y})
    frame.set_index(["g", "k", "x"]).to_excel(path, startrow=2, startcol=1)
    assert_same("y ~ g + k", path, frame)


def test_merged_titles_headers_and_remarks_are_not_data(path):
    rows = [("Trial",), ("g", "Readings"), (None, "x", "z", "y")]
    rows += [("a" if x == 1 else "b" if x == 4 else None, x, x * x, y) for x, y in LINE[1:]]
    rows += [("Source: the laboratory",)]
    save(path, rows, ["A1:D1", "A2:A3", "B2:D2", "A4:A6", "A7:A9", "B5:C5", "A10:D10"])
    assert_same("y ~ .", path, {"g": list("aaabbb"), "x": X, "z": [1, 2, 9, 16, 25, 36], "y": Y})


def test_a_record_that_is_two_rows_high_counts_once(path):
    rows = [row for record in LINE for row in (record, ())]
    save(path, rows, [f"{column}{row}:{column}{row + 1}" for column in "AB" for row in range(1, 14, 2)])
    assert_same("y ~ x", path, {"x": X, "y": Y})


def test_a_range_merged_to_the_end_of_the_sheet(path):
    save(path, [("g", "y"), *zip(["a", "a", "b", None, None, None], Y, strict=True)], ["A4:A7"])
    data = rewritten(path, lambda xml: xml.replace("A4:A7", "A4:A1048576"))
    assert_same("y ~ g", data, {"g": list("aabbbb"), "y": Y})


def with_formulas(path, engine):
    frame = pd.DataFrame({"x": X, "y": Y, "z": [f"=A{row}^2" for row in range(2, 8)]})
    frame.to_excel(path, index=False, engine=engine)
    return path


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_without_values_are_refused_where_they_are_used(path, engine):
    with_formulas(path, engine)
    for formula in ("y ~ z", "y ~ ."):
        with pytest.raises(bh.DataError, match=r"Cell C2 .* formula that was saved without its value"):
            bh.lm(formula, path)
    assert_same("y ~ x", path, {"x": X, "y": Y})
    bh.lm("y ~ x", path).save(model := path.with_name("model.json"))
    assert "Cell C2" in CliRunner().invoke(app, ["predict", str(model), str(path)]).stderr


@pytest.mark.parametrize("cell", ["B1", "B4"])
def test_one_formula_without_a_value(path, cell):
    with pytest.raises(bh.DataError, match=f"Cell {cell} "):
        bh.lm("x ~ .", save(path, LINE, **{cell: "=1+1"}))


def test_formulas_with_values_are_read(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_formula("A1", "=TODAY()")
        sheet.write_row("A3", ["x", "y"])
        for row, (x, y) in enumerate(LINE[1:], 3):
            sheet.write_formula(row, 0, "=ROW()-4", value=x - 1)
            sheet.write(row, 1, y)
    assert_same("y ~ x", path, {"x": [x - 1 for x in X], "y": Y})
    blank = rewritten(path, lambda xml: re.sub(r'(r="A9")(><f>[^<]*</f><v>)5', r'\1 t="str"\2', xml))
    assert bh.lm("y ~ x", blank).n == 5


@pytest.mark.parametrize("cell", ["XFD1048576", "Z1048576", "XFD5000"])
def test_a_far_cell_is_named(path, cell):
    with pytest.raises(bh.LimitError, match=f"Sheet 'Sheet'.* reaches to {cell}"):
        bh.read(save(path, LINE, **{cell: "oops"}))


def test_far_formatting_and_a_near_stray_cell_do_no_harm(path):
    save(path, LINE, formats=[("XFD1048576:XFD1048576", "0.00")], H20000=" ")
    assert_same("y ~ x", path, {"x": X, "y": Y})


def test_xml_with_prefixes_and_no_cell_names(path):
    def edit(xml):
        xml = re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")
        return re.sub(r' r="(?!B7)\w+"', "", xml)

    save(path, [("x", "y"), *((timedelta(minutes=x), y) for x, y in LINE[1:])], ["A6:A7"])
    assert_same("y ~ x", rewritten(path, edit), {"x": [60, 120, 180, 240, 300, 300], "y": Y})


def test_a_damaged_sheet(path):
    with pytest.raises(bh.DataError, match="as a workbook"):
        bh.read(rewritten(save(path, LINE), lambda xml: xml[:-200]))


def open_document(rows):
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    table = f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = (
            f"<office:document-content {spaces}><office:body>{table}</office:body></office:document-content>"
        )
        archive.writestr("content.xml", body)
    return io.BytesIO(file.getvalue())


def test_open_document():
    def cell(kind, value, more=""):
        name = {"float": "value"}.get(kind, f"{kind}-value")
        return f'<table:table-cell office:value-type="{kind}" office:{name}="{value}" {more}/>'

    def row(*cells, times=1):
        start = f'<table:table-row table:number-rows-repeated="{times}"><table:table-cell/>'
        return f"{start}{''.join(cells)}</table:table-row>"

    rows = row(times=2) + row(*(cell("string", name) for name in "gxy"))
    for x, y in LINE[1:]:
        group = cell("float", x, 'table:number-rows-spanned="2"') if x % 2 else "<table:covered-table-cell/>"
        rows += row(group, cell("time", f"PT{x * x}H00M01.5S"), cell("float", y))
    expected = {"g": [1, 1, 3, 3, 5, 5], "x": [3600 * x * x + 1.5 for x in X], "y": Y}
    assert_same("y ~ g + x", open_document(rows + row(times=1_000_000)), expected)
    far = cell("float", 1, 'table:number-columns-repeated="1000"')
    with pytest.raises(bh.LimitError):
        bh.read(open_document(rows + row(far, times=1_000_000)))


def test_each_workbook_shows_its_own_decimal_mark_in_any_row(tmp_path):
    save(tmp_path / "a.xlsx", [("x", "y"), (900, 9), (1.5, 2)])
    save(tmp_path / "b.xlsx", [("x", "y"), *[("1.200", 12), ("800", 7)] * 80, ("950,5", 9)])
    expected = {"x": [900, 1.5, *[1200, 800] * 80, 950.5], "y": [9, 2, *[12, 7] * 80, 9]}
    assert_same("y ~ x", tmp_path / "*.xlsx", expected)
