"""Tables as sources hand them out: under titles, headings and comments, and above notes."""

import csv
import gzip
import io
import re
import shlex

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app

RANDOM = np.random.default_rng(8)
X, Y = RANDOM.integers(20, 40, 3000).tolist(), RANDOM.uniform(50, 70, 3000).round(2).tolist()

# What stands above the rows, a row, and what stands below them.
SOURCES = {
    "textbook": (
        "y\tx\tweight year\tname\n",
        '{y}   {x}   3504.      70\t"model  no {i}"',
        "\n",
    ),
    "textbook, tabs agreeing": ("y   x\tyear\n", "{y}   {x}\t70", ""),
    "weather station": (
        "Hill Farm (North)\nLocation 507800E 176700N, Lat 51.479 Lon -0.449, 25m amsl\n"
        "Missing data (more than 2 days missing in month) is marked by  ---.\n"
        "   yyyy  mm   x    y     sun\n              degC    degC    hours\n",
        "   {year}   {month}    {x}     {y}    ---",
        "   2031   1    NA     NA    79.8#  Provisional\nSite closed\n",
    ),
    "buoy": ("#YY  MM x  y   GST\n#yr  mo m/s degT m/s\n", "{year} {month} {x}  {y}  9.1 ", ""),
    "observatory": (
        "# -------------\n# USE OF THESE DATA\n#\n"
        + "# These data are free, and have been since 1958, to all.\n" * 150
        + "#\n# year  x  y  unc\n",
        "  {year}   {x}   {y}   0.12",
        "",
    ),
    "observatory, commas": ('# Made on 1 May, 2025, by "us"\n#\nyear,x,y\n', "{year},{x},{y}", ""),
    "certified": (
        "Reference data\nDataset Name:  Ozone (Ozone.dat)\n\nFile Format:   ASCII\n"
        "               Certified Values  (lines 31 to 46)\n\nData:          1 Response Variable (y)\n"
        "               36 Observations\n               Observed Data\n\n"
        "     Parameter          Estimate             of Estimate\n\n"
        "        B0        -0.262323073774029     0.232818234301152\n"
        "        B1         1.00211681802045      0.429796848199937E-03\n\n     Residual\n"
        "     Standard Deviation   0.884796396144373\n\n     R-Squared            0.999993745883712\n\n"
        "Regression    1     4255954.13232369   4255954.13232369   5436385.54079785\n\n\n"
        "Data:       y          x\n\n",
        "           {y}        {x}",
        "   \n",
    ),
    "factor returns": (
        "This file was created using the 203012 database.\nThe bill return is from Acme, Inc.\n\n,x,y,RF\n",
        "{year}{month:02},   {x},  {y},    0.22",
        "\nCopyright 2031 A. Professor\n",
    ),
    "federal office": (
        "Tabelle: 12411-0001\nBevölkerung: Land, Stichtag;;\nFortschreibung;;\n;x;y\n;Anzahl;Anzahl\n",
        "31.12.{year};{x};{comma}",
        '__________\n"Bis 1989: Früheres Gebiet.\n\nAb 2011: Zensus."\n'
        + "Eine weitere lange Anmerkung, die nichts zur Sache tut.\n" * 60
        + "© Amt, 2031\nStand: 01.02.2031 / 10:15:00\n",
    ),
    "union's office": (
        "Data extracted on 01/02/2031 10:15:00,,\nDataset:,Prices [prc_1],\nLast updated:,15/01/2031 11:00,\n"
        ",,\nTime frequency,,Annual\nUnit of measure,,Index\n,,\nGEO,x,y\n",
        "Land {i},{x},{y}",
        ",,\nSpecial value,,\n:,not available,\nAvailable flags:,,\np,provisional,\n",
    ),
    "national series": (
        '"Title","PRICE INDEX 00: ALL ITEMS"\n"x","y"\n"Source dataset ID","MM23"\n"PreUnit",""\n'
        '"Unit","%"\n"Release date","15-01-2031"\n"Next release","19 February 2031"\n"Important notes",\n',
        '"{x}","{y}"',
        "",
    ),
    "bank": (
        '\ufeff"Data Source","Indicators",\n\n"Last Updated Date","2031-01-28",\n\n"Name","Code","x","y",\n',
        '"Land {i}, Rep.","L{i}","{x}","{y}",',
        ",,,,\n,,,,\nData from database: Indicators,,,,\nLast Updated: 01/28/2031,,,,\n",
    ),
    "survey": (
        'Start,Status,x,y\nStart Date,Response Type,"How old are you,\nin years?",How far is work?\n'
        '"{""Id"":""start""}","{""Id"":""status""}","{""Id"":""Q1""}","{""Id"":""Q2""}"\n',
        "2031-01-{month:02} 10:15:00,IP Address,{x},{y}",
        "",
    ),
    "survey with options": (
        "Respondent ID,Start Date,x,Rate these,,Town\n,,Open-Ended Response,Price,y,Response\n",
        "1184{i:04},01/13/2031 10:15:00 AM,{x},3,{y},Ely",
        "",
    ),
    "field logger": (
        '"TOA5","Hill","CR1000","4471"\n"TIMESTAMP","RECORD","x","y"\n"TS","RN","degC","%"\n"","","Avg","Smp"\n',
        '"2031-01-{month:02} 10:15:00",{i},{x},{y}',
        "",
    ),
    "bench logger": ("Device,TC-08\nSerial,4471\nInterval,10\nx,y\n[s],[V]\n", "{x},{y}", "# stopped\n"),
    "river gauge": ("# Gauge 0164\n#\nagency\tx\ty\tcode\n5s\t14n\t14n\t10s\n", "USGS\t{x}\t{y}\tA", ""),
    "write.table": ('"x" "y" "g"\n', '"{i}" {x} {y} "a  b"', ""),
    "write.table, unquoted": ("x y\n", "r{i} {x} {y}", ""),
    "write.table, commas": ("x y\n", "{x} {comma}", ""),
    "printed frame": ("     x     y\n", "{row:<4} {x}  {y}", ""),
    "database shell": (" x  |   y\n----+-------\n", " {x} | {y}", "(30 rows)\n"),
    "boxed": ("+----+---+\n| x  | y |\n+----+---+\n", "| {x} | {y} |", "+----+---+\n"),
    "factor returns, aligned": ("Made in 2031.\n\n         x     y\n", "{year}{month:02}  {x}  {y}", ""),
    "from a web page": ("x\xa0\xa0 y\n", "{x} \xa0{y}", ""),
    "fenced": ("```csv\nx,y\n", "{x},{y}", "```\n"),
    "markdown": ("| x | y |\n|---|--:|\n", "| {x} | {y} |", ""),
    "underlined": ("Trial results\n\n  x     y\n ---  -----\n", " {x}  {y}", " ==========\n * not checked\n"),
    "hash, commas": ("# x,y\n", "{x},{y}", ""),
    "hash, joined": ("#x y\n", "{x} {y}", ""),
    "hash, tabs": ("#\tx\ty\n", "{x}\t{y}", ""),
    "hash, among others": ("# Hill farm\n# x y\n# in metres\n", "{x} {y}", ""),
    "title of as many words": ("Hill farm\nx y\n", "{x} {y}", ""),
    "signs as units": ("site,x,y\n,-,$\n", "s{i},{x},{y}", ""),
    "units": ("site,x,y\n,(cm),(kg)\n", "s{i},{x},{y}", ""),
    "details": ("Site,Hill\nLatitude,52.1\nHeight,120\n\nx,y\n", "{x},{y}", ""),
    "details without a gap": ("Office,North\nEdition,Spring\nx,y\n", "{x},{y}", ""),
    "variables described": ("x,Age in years\ny,Weight in kilograms\n\nx,y\n", "{x},{y}", ""),
    "key": ("x,y\n", "{x},{y}", "..,not available\ne,estimate\n"),
    "key in sentences": ("g;x;y\n", "a;{x};{y}", "e = estimate\n- = nil\n"),
    "errors": ("x,y\n3,#DIV/0!\n", "{x},{y}", "#VALUE!,4\n5,#REF!\n"),
    "comments among rows": ("x,y\n# calibrated, at last\n", "{x},{y}\n# next", ""),
    "another table below": ("g,x,y\n", "a,{x},{y}", "\nCodes\ncode,meaning\n1,male\n2,female\n"),
    "double-spaced": ("x,y\r\r\nmin,degC\r\r\n", "{x},{y}\r\r", ""),
}


def lines(pattern, count, first=0):
    return "".join(
        pattern.format(
            i=i,
            row=i + 1,
            x=X[i],
            y=Y[i],
            comma=str(Y[i]).replace(".", ","),
            year=1900 + i // 12,
            month=i % 12 + 1,
        )
        + "\n"
        for i in range(first, first + count)
    )


def table(text, **options):
    return bh.read(io.BytesIO(text.encode()), **options)


def sheet(text, separator=",", **options):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in csv.reader(io.StringIO(text.removeprefix("\ufeff")), delimiter=separator):
        book.active.append([float(c) if re.fullmatch(r" *[\d]+\.?\d*", c) else c or None for c in row])
    book.save(file)
    return bh.read(io.BytesIO(file.getvalue()), **options)


def assert_fits(data, count, formula="y ~ x", first=0):
    fit = bh.lm(formula, data)
    assert fit.n == count
    expected = np.polyfit(X[first : first + count], Y[first : first + count], 1)[::-1]
    assert list(fit.coef.values()) == pytest.approx(expected, rel=1e-8)
    return fit


@pytest.fixture(params=["short", "long", "streamed", "gzip", "sheet"])
def form(request, tmp_path):
    """How many rows to write, and what opens them."""
    if request.param == "sheet":
        return 30, sheet
    if request.param in ("short", "long"):
        return (8 if request.param == "short" else 1400), table
    request.getfixturevalue("streaming")

    def opened(text, **options):
        (tmp_path / "a.txt").write_bytes((gzip.compress if request.param == "gzip" else bytes)(text.encode()))
        return bh.read(tmp_path / "a.txt", **options)

    return 1400, opened


@pytest.mark.parametrize("count", [5, 40, 3000])
@pytest.mark.parametrize("name", SOURCES)
def test_sources(name, count):
    above, row, below = SOURCES[name]
    assert_fits(table(above + lines(row, count) + below), count)


@pytest.mark.parametrize("name", SOURCES)
def test_streamed_sources(name, streaming, tmp_path):
    above, row, below = SOURCES[name]
    text = above + lines(row, 1500) + below
    (tmp_path / "a.txt").write_bytes((text if "\r" in text else text.replace("\n", "\r\n")).encode())
    assert_fits(tmp_path / "a.txt", 1500)


@pytest.mark.parametrize(
    "name", [name for name, (_, row, _) in SOURCES.items() if "," in row and "\r" not in row]
)
def test_sources_as_workbooks(name):
    above, row, below = SOURCES[name]
    assert_fits(sheet(above + lines(row, 30) + below), 30)


def test_what_was_skipped_is_noted():
    notes = bh.lm("y ~ x", table("Trial\n\nx,y\nmin,degC\n" + lines("{x},{y}", 9) + "-----\nSee us\n")).notes
    assert [re.search(r"line (\d+)", note)[1] for note in notes] == ["3", "4", "14"]
    assert "'min,degC'" in notes[1]


def test_a_name_above_two_columns_is_refused():
    text = "# y against x\n# x y z\n" + lines("{x} {y} 1", 9)
    with pytest.raises(bh.DataError, match="different columns"):
        bh.lm("y ~ x", table(text))
    assert_fits(table(text, header=2), 9)


@pytest.mark.parametrize("name", ["# of pets", "#id"])
def test_a_name_may_start_with_a_hash(name):
    assert_fits(table(f"{name},y\n" + lines("{x},{y}", 9)), 9, f"y ~ `{name}`")


def test_years_as_names(form):
    count, opened = form
    text = '"Source","Bank",\n\nName,Code,2019,2020\nAruba,ABW,,\n' + lines("Land {i},L{i},{x},{y}", count)
    assert_fits(opened(text), count, "`2020` ~ `2019`")


@pytest.mark.parametrize(
    "text", ["g,x,y\nAnn,3,absent\n", "g,y\nAnn,absent\n", "g,x,y\nAnn,absent,absent\n", "g,x,y\nAnn,?,?\n"]
)
def test_a_stray_word_in_the_first_row_is_no_unit(text):
    with pytest.raises(bh.DataError, match="on line 2 "):
        bh.lm("y ~ 1", table(text + lines("r{i},{x},{y}" if ",x" in text else "r{i},{y}", 9)))


@pytest.mark.parametrize("row", ["{x},{y}", "  {x}\t {y}", "{x}, {y}, Private, <=50K", "M;{x};{comma}"])
@pytest.mark.parametrize("title", ["", "\ufeff", "|Cross validator\n", "# Readings, as taken\n"])
def test_no_header(row, title):
    text = title + lines(row, 12)
    names = {2: ["x", "y"], 3: ["g", "x", "y"], 4: ["x", "y", "a", "b"]}[len(table(text, header=False).names)]
    assert_fits(table(text, header=False), 12, f"V{names.index('y') + 1} ~ V{names.index('x') + 1}")
    assert_fits(table(text, header=False, names=names), 12)
    assert_fits(table(text, names=names), 12)
    with pytest.raises(bh.DataError, match="header=False"):
        table(text).find("y")


def test_names(form):
    count, opened = form
    rows = lines("{x},{y}", count)
    assert_fits(opened(rows, header=False), count, "V2 ~ V1")
    assert_fits(opened("Age,Weight\n" + rows, names=["x", "y"]), count)
    with pytest.raises(bh.DataError, match=r"3 names, but .* 2 cells"):
        opened(rows, names=["x", "y", "z"])


def test_names_do_not_guess_whether_years_are_a_header():
    with pytest.raises(bh.DataError, match="header=1 or header=False"):
        table("Land,2019,2020\n" + lines("r{i},{x},{y}", 9), names=["g", "x", "y"])


def test_skip_and_comment(form):
    count, opened = form
    text = "x,y\n1,1000\n" + lines("{x},{y}", count - 3) + '7,8,"9"\n% 3,4\n' + lines("{x},{y}", 3, count - 3)
    assert_fits(opened(text, skip=[2, count], comment="%"), count)
    assert_fits(opened(text, skip=[2, count, count + 1]), count)
    with pytest.raises(bh.DataError, match="ends above it"):
        opened(text, skip=[9999])


def test_a_skipped_line_of_a_single_column_is_no_missing_value():
    assert table("x\n1\nbad\n\n4\n", skip=[3]).to_polars()["x"].to_list() == [1, None, 4]


@pytest.mark.parametrize(
    "options", [{"skip": 2}, {"skip": [0]}, {"comment": ""}, {"as_level": "a"}, {"names": []}]
)
def test_bad_options(options):
    with pytest.raises(bh.BetahatError, match=next(iter(options))):
        table("x,y\n1,2\n", **options)


@pytest.mark.parametrize("between", ["\n Yearly figures\n{}", "{}", "\n{}", ",,\nYearly,,\n{}"])
@pytest.mark.parametrize("names", ["g,x,y\n", "g,2019,2020\n"])
@pytest.mark.parametrize("longer", [False, True])
def test_two_tables_are_never_pooled(form, names, between, longer):
    count, opened = form
    sizes, row = (5, count) if longer else (count, 5), "r{i},{x},{y}"
    first = names + lines(row, sizes[0]) + between.format(names)
    text, second = first + lines(row, sizes[1], sizes[0]), first.count("\n")
    formula = "y ~ x" if "x" in names else "`2020` ~ `2019`"
    with pytest.raises(bh.DataError, match=f"second table.*header=1 .*header={second} "):
        bh.lm(formula, opened(text))
    assert "second table" in assert_fits(opened(text, header=1), sizes[0], formula).notes[0]
    assert_fits(opened(text, header=second), sizes[1], formula, sizes[0])


@pytest.mark.parametrize(("first", "second"), [("# x y\n", "\n\n# x y\n"), ("x y\n", "\nu v\n")])
def test_two_tables_between_spaces(first, second):
    with pytest.raises(bh.DataError, match="second table"):
        bh.lm("y ~ x", table(first + lines("{x} {y}", 20) + second + lines("{x} {y}", 6)))


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n3A,4B\n1,17\n1,XA\n2,1\n1,4C\nXB,17\nXC,2\n3,1\n",
        "n,said\n332,\n629,No\n644,Yes\n,I would rather not say so\n",
        "home,away,goals\nAsh,Elm,1\nhome,away,4\nElm,Ash,2\n",
        "g\nNA\nNA\nGroup 3\nNA\n",
        "g\nGroup 1\nGroup 2\nGroup 1\n",
        "Date Time,x\n2031-01-13 10:00,3\n2031-01-14 10:00,4\n",
    ],
)
def test_rows_that_only_resemble_headings_and_notes_are_data(text):
    read = table(text)
    assert read.names == tuple(text.partition("\n")[0].split(","))
    assert read.select(read.names).count == text.count("\n") - 1


def test_numbers_with_marks_and_amounts():
    read = table('a,b,c\n12.5*,3*,£914\n7*,4*,"£1,201"\n30.25,5*,£631\n4#,3*,£700\n', totals="keep")
    assert read.to_polars().rows()[:2] == [(12.5, "3*", 914), (7, "4*", 1201)]
    assert "without the marks" in bh.lm("a ~ 1", read).notes[0]


def test_a_cell_of_several_lines_keeps_those_that_look_like_comments():
    text = "g,x,y\n" + lines("a,{x},{y}", 3000) + '# so far\n"b\n\n# c\nd",1,2\n'
    assert table(text).to_polars()["g"][-1] == "b\n\n# c\nd"


def test_a_survey_with_one_numeric_answer():
    above = 'Q1,y\nHappy,Age\n"{""Id"":""a""}","{""Id"":""b""}"\n'
    assert bh.lm("y ~ Q1", table(above + lines("Yes,{y}\nNo,{x}", 6))).n == 12


def test_a_short_header_that_is_not_indented_is_refused():
    with pytest.raises(bh.DataError, match="has 3 cells"):
        bh.lm("y ~ x", table("x y\n" + lines("{year}{month:02} {x} {y}", 9)))


def test_na_as_a_level(form):
    count, opened = form
    text = "g,x,y\nNA,NA,3\n" + lines("EU,{x},{y}\nNA,{y},{x}", count)
    fit = bh.lm("y ~ g + x", opened(text, as_level="NA"))
    assert (list(fit.coef), fit.n) == (["(Intercept)", "gNA", "x"], 2 * count)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Trial\na;b\n1;2\n3;5\n", {}, "line 2 of .*semicolons"),
        ("a,b\n1,2\n3,5\n\nx,y,z\n1,2,3\n", {}, "'y' stands on line 5, and header=5 "),
        ("x;y\n1;2\n3;5\n", {"separator": ","}, 'separator=";"'),
        ("g,x\nu,2\ny,5\n", {}, "on line 3, as a cell"),
        ("Ash,1,9\nElm,2,8\nOak,7,5\n", {}, "header=False"),
    ],
)
def test_a_missing_column_says_where_to_look(text, options, message):
    with pytest.raises(bh.DataError, match=message):
        table(text, **options).find("y")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (lines("{x} {y}", 9), "--names x,y"),
        (lines("{x} {y}", 9), "--no-header --names x --names y"),
        ("x y\n1 1\n2 2\n3 3\n" + lines("{x} {y}", 9) + "4 4\n", "--skip 2-4,14"),
        ("x y\n// 1 1\n" + lines("{x} {y}", 9), "--comment //"),
    ],
)
def test_flags(text, flags):
    run = CliRunner().invoke(app, ["fit", "y ~ x", "-", *shlex.split(flags)], input=text)
    assert "7 degrees of freedom" in run.output
