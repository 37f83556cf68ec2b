import gzip
import io
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter

import betahat as bh
from betahat.data import Factor
from betahat.io import blocks

CLEAN = "y,x,town\n1.5,2486.65,Köln\n2.25,-3,Besançon\n3,NA,None\n"
VALUES = {"y": [1.5, 2.25, 3], "x": [2486.65, -3, None], "town": ["Köln", "Besançon", "None"]}


@pytest.fixture(autouse=True, params=[0, 1 << 15], ids=["polars", "csv"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(blocks, "SHORT_BYTES", request.param)


def rows_of(content, **options):
    source = bh.read(io.BytesIO(content.encode()) if isinstance(content, str) else content, **options)
    return source.select(source.names)


def values(content, **options):
    columns = rows_of(content, **options).whole.columns
    for column in columns.values():
        if isinstance(column, Factor) and column.doubt:
            raise bh.DataError(column.doubt)
    return {
        name: [v if v == v else None for v in (c.text() if isinstance(c, Factor) else c).tolist()]
        for name, c in columns.items()
    }


def one_column(cells):
    return "i,x\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells))


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "unfinished": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "continental": CLEAN.replace(",", ";").replace(".", ","),
    "declared": "sep=|\n" + CLEAN.replace(",", "|"),
    "title": "Survey, March\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "remarks": "# Made on 1 May, 2025, by us\nSource:,Census,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row names": '"",y,x,town\n"1",1.5,2486.65,Köln\n"2",2.25,-3,Besançon\n"3",3,NA,None\n',
    "short header": 'y,x,town\n"a",1.5,2486.65,Köln\n"b",2.25,-3,Besançon\n"c",3,NA,None\n',
    "decomposed": CLEAN.replace("ö", "o\u0308"),
    "excel's NA": CLEAN.replace("NA", "#N/A"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_ways_of_saving(text):
    assert values(text) == VALUES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings(encoding, pack):
    assert values(io.BytesIO(pack(CLEAN.encode(encoding)))) == VALUES


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234.5", "12", "1,23,456"], {}, [1234.5, 12, 123456]),
        (["1.234,5", "1\xa0234,25", "−2"], {}, [1234.5, 1234.25, -2]),
        (["$1,200.50", "($3.00)", "-$4", "5-"], {}, [1200.5, -3, -4, -5]),
        (["12%", "0.7 %", "0"], {}, [0.12, 0.007, 0]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1.234", "007"], {}, [1.234, 7]),
        (["1", "-999.0", "?"], {"missing": [-999, "?"]}, [1, None, None]),
        (["true", "FALSE", ""], {}, ["TRUE", "FALSE", None]),
        (["T", "F", "NA"], {}, ["TRUE", "FALSE", None]),
        (["F", "F"], {}, ["F", "F"]),
        (["1", "2", "many", "few"], {}, ["1", "2", "many", "few"]),
        (["03/04/2025", "13/04/2025"], {}, [date(2025, 4, 3), date(2025, 4, 13)]),
        (["03/04/25"], {"date_order": "mdy"}, [date(2025, 3, 4)]),
        (["3 Sept 2025", "04-Jan-69"], {}, [date(2025, 9, 3), date(1969, 1, 4)]),
        (["January 31st, 2025 12:05 AM"], {}, [datetime(2025, 1, 31, 0, 5)]),
        (["2025-01-02T03:04:05.25-01:30", "NA"], {}, [datetime(2025, 1, 2, 4, 34, 5, 250000), None]),
    ],
)
def test_spellings(cells, options, expected):
    assert values(one_column(cells), **options)["x"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (one_column(["1,234", "5"]), r"'1,234' on line 2 .*decimal=.,"),
        ("y;x\n1;1.234\n2;5\n", r"'1.234' on line 2 .*decimal=.\."),
        (one_column(["01/01/2025", "03/04/2025"]), r"'03/04/2025' on line 3 .*date_order=.dmy"),
        (one_column(["2025-02-27", "2025-02-28", "2025-02-30"]), "'2025-02-30' on line 4 .*among dates"),
        ('Title\n\nt,x\n"a\nb",1\n\nc,2\nd,unknown\n', r"'unknown' on line 8 .*missing=.unknown"),
        (one_column(["12%", "13"]), "'13' on line 3 .*percentages"),
        (one_column(["$1", "€2"]), "one currency"),
        (one_column([10**18, 10**18 + 1]), r"too many digits.*factor\(x\)"),
        (CLEAN + "4,5\n6,7,a,b\n", "line 5 .* has 2 cells"),
        (CLEAN + "4,5,a,\n", "line 5 .* has 4 cells"),
        (CLEAN + '4,5,"Kö', "line 5 .*never closed"),
        ("y,x\n1.5,2,486.65\n2.5,3,846.44\n", "line 2 .* has 3 cells"),
        ("y,x,x\n1,2,3\n", "Columns 2 and 3 .*'x'"),
        ("y,x\n1,2,5\n2,3,5\n4,7,25\n", "line 2 .* has 3 cells"),
        ("1,2\n3,4\n", "No header"),
        ('"y","x"\n"1","2"\n"",""\n"2","3"\n"3","?"\n', "on line 5 "),
        ("y,x\n", "no rows"),
        ("", "empty"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(bh.DataError, match=message):
        values(text)


@pytest.mark.parametrize(
    "options",
    [{"decimal": ";"}, {"header": 0}, {"header": 9}, {"separator": "ab"}, {"encoding": "hex"}, {"sheet": 1}],
)
def test_bad_options(options):
    with pytest.raises(bh.BetahatError, match=next(iter(options))):
        values(CLEAN, **options)


def test_notes_say_only_what_was_interpreted():
    assert not rows_of(CLEAN).notes
    assert rows_of(one_column(["5%"])).notes == ["Column 'x' was read as percentages, so that 12% is 0.12."]


def test_unused_columns_cause_no_refusal():
    text = b'y,x,z,z\n1,0,"1,234",5" nail\n3,1,?,\xff\n5,2,7,03/04/2025\n'
    assert list(bh.lm("Y ~ x", io.BytesIO(text)).coef.values()) == pytest.approx([1, 2])


def test_cells_come_as_typed():
    source = bh.read(io.BytesIO(b',id,x\n1,007,"$1,200.50"\n\n2,NA,3\n'))
    ((cells, x),) = source.select_with_cells(["x"]).map(lambda b: (b.cells.rows(), b.columns["x"].tolist()))
    assert source.header == ("", "id", "x")
    assert (cells, x) == ([("1", "007", "$1,200.50"), ("2", "NA", "3")], [1200.5, 3])


def test_a_small_file_may_be_deleted(tmp_path):
    path = tmp_path / "a [1].csv"
    path.write_text("y,x\n0,0\n2,1\n1,2\n")
    fit = bh.lm("y ~ x", path)
    path.unlink()
    assert fit.residuals == pytest.approx([-0.5, 1, -0.5])


def test_penguins():
    assert bh.lm("body_mass_g ~ species", "example:penguins").n == 342
    with pytest.raises(bh.DataError, match="example:penguins"):
        bh.read("example:penguin")


def test_workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Title")
        sheet.write_row(3, 1, ["x", "day", "mixed"])
        for row, cells in enumerate([(1.2e-12, 1.234), (1 / 3, "1.234,5"), ("n/a", "2.000")]):
            sheet.write_row(4 + row, 1, [cells[0], date(2025, 4, row + 1), cells[1]])
    assert values(path, decimal=",") == {
        "x": [1.2e-12, 1 / 3, None],
        "day": [date(2025, 4, day) for day in (1, 2, 3)],
        "mixed": [1.234, 1234.5, 2000],
    }
    assert rows_of(path, sheet=2).locate(1).startswith("row 6 of sheet 'Data'")
    with pytest.raises(bh.DataError, match="Did you mean 'Data'"):
        bh.read(path, sheet="Dat")


def test_a_workbook_shows_its_decimal_mark_in_numbers_typed_as_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(
            [("a", "b", "c"), ("0,8", "15.658", -1.234), ("2,5", "2.000", 1e9 + 0.5)]
        ):
            sheet.write_row(row, 0, cells)
    assert values(tmp_path / "a.xlsx") == {"a": [0.8, 2.5], "b": [15658, 2000], "c": [-1.234, 1e9 + 0.5]}


@pytest.mark.parametrize("other", ["T", "M"])
def test_new_data_may_have_one_letter_alone(other):
    fit = bh.lm("y ~ g", io.BytesIO(f"y,g\n1,F\n3,F\n7,{other}\n".encode()))
    assert list(fit.coef)[1] == {"T": "gTRUE", "M": "gM"}[other]
    assert fit.predict(io.BytesIO(b"g,i\nF,1\n")) == pytest.approx([2])
    assert fit.predict(io.BytesIO(f"g,i\n{other},1\n".encode())) == pytest.approx([7])


def test_an_empty_line_in_a_single_column_is_a_missing_value(tmp_path):
    assert values('x\n1\n\n""\n3\n\n') == {"x": [1, None, None, 3]}
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, [None, "x", 1, None, 3])
    assert values(tmp_path / "a.xlsx") == {"x": [1, None, 3]}


def test_partitioned_parquet(tmp_path):
    for year, x in ((9, [1]), (10, [2.5])):
        (tmp_path / f"year={year}").mkdir()
        pl.DataFrame({"x": x}).write_parquet(tmp_path / f"year={year}" / "0.parquet")
    assert values(tmp_path) == {"x": [1, 2.5], "year": [9, 10]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("labels", [["a €", "°µ"], ["é±§", "½x"], ["Å", "Ö"], ["£a", "£b"]])
def test_symbols_are_no_sign_of_another_encoding(labels, encoding):
    assert values(io.BytesIO(one_column(labels).encode(encoding)))["x"] == labels
