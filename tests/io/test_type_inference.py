"""Each file's decimal mark and order of dates; signs; and types that a late row changes."""

import io
from datetime import date, datetime, timedelta

import numpy as np
import pytest
import xlsxwriter

import betahat as bh
from betahat.data import Factor


@pytest.fixture(autouse=True, params=["held", "streamed"])
def either_size(request):
    if request.param == "streamed":
        request.getfixturevalue("streaming")


@pytest.fixture
def folder(tmp_path):
    def write(*texts):
        for at, text in enumerate(texts):
            (tmp_path / f"{at}.csv").write_text(text, encoding="utf-8")
        return bh.read(tmp_path)

    return write


def column(source):
    """By a plain pass, which knows nothing of starting again."""
    pieces = list(source.select(["x"]).map(lambda batch: batch.columns["x"]))
    if isinstance(pieces[0], Factor):
        raise bh.DataError(pieces[0].doubt)
    return np.concatenate(pieces).tolist()


def cells(*values):
    return bh.read(io.BytesIO(("i,x\n" + "".join(f'r,"{value}"\n' for value in values)).encode()))


@pytest.mark.parametrize("order", [1, -1])
def test_files_differ_in_their_decimal_mark(folder, order):
    files = [("x,z\n2.500,0.5\n", [2.5]), ("x;z\n2.500;0,5\n", [2500]), ("z\tx\n0,5\t2,500\n", [2.5])][
        ::order
    ]
    source = folder(*(text + text.partition("\n")[2] * 30 for text, _ in files))
    assert column(source) == [value for _, values in files for value in values * 31]


def test_a_file_that_shows_no_mark_does_not_borrow_one(folder):
    with pytest.raises(bh.DataError, match=r"'2\.500' on line 2 of .*1\.csv.*decimal"):
        column(folder("x\tz\n1,5\t1\n", "x\tz\n2.500\t1\n"))


@pytest.mark.parametrize("separator", "\t;|")
@pytest.mark.parametrize("at", [0, 150, 3000])
def test_a_decimal_comma_counts_in_any_row_and_column(folder, separator, at):
    lines = ["700 1", "3.000 2"] * 1500
    lines.insert(at, "700 0,5")
    source = folder("\n".join(["x unused", *lines]).replace(" ", separator))
    assert set(column(source)) == {700, 3000}
    assert bh.lm("x ~ 1", source).coef["(Intercept)"] == pytest.approx((3700 * 1500 + 700) / 3001)


def test_a_point_is_the_mark_where_nothing_says_otherwise(folder):
    assert set(column(folder("x\tz\n" + "700\t1\n3.125\t2\n" * 1500))) == {700, 3.125}


def test_a_file_with_both_marks_settles_nothing(folder):
    with pytest.raises(bh.DataError, match=r"'3\.000' on line 2 .*decimal"):
        column(folder("x\tshare\tversion\n3.000\t0,5\t1.5\n700\t0,25\t1.6\n"))


def test_files_differ_in_their_order_of_dates(folder):
    first, second = "x,z\n" + "03/04/2025,1\n" * 20 + "13/04/2025,1\n", "x,z\n03/04/2025,1\n03/13/2025,1\n"
    days = column(folder(first, second, "x,z\n2025-03-04,1\n"))
    assert days[-5:] == [date(2025, *day) for day in [(4, 3), (4, 13), (3, 4), (3, 13), (3, 4)]]
    with pytest.raises(bh.DataError, match=r"line 2 of .*2\.csv.*date_order"):
        column(folder(first, first, "x,z\n03/04/2025,1\n"))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%d.%m.%Y %H:%M:%S.%f",
        "%a, %d %b %y %H:%M:%S.%f GMT",
        "%B %d, %Y %I:%M:%S.%f %p",
    ],
)
def test_times_as_python_writes_them(form):
    steps = np.random.default_rng(4).integers(0, 99 * 365 * 86400 * 10**6, 200).tolist()
    times = [datetime(1969, 1, 1) + timedelta(microseconds=step) for step in steps]
    assert column(cells(*(time.strftime(form) for time in times))) == times


@pytest.mark.parametrize("wrong", ["2025-02-29 10:00", "2025-02-01 24:30", "2025-02-01 13:00 PM"])
def test_impossible_times(wrong):
    with pytest.raises(bh.DataError, match=r"line 4 .*among dates"):
        column(cells("2025-02-01 10:00", "2025-02-02 10:00+0530", wrong))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["4", "5-", "5"], "'5-' on line 3 .*grade"),
        (["2", "(3)", "10"], r"'\(3\)' on line 3 .*grade"),
        (["-0.52", "(0.11)", "1.3"], r"'\(0\.11\)' on line 3 .*'-0\.52'"),
        (["-40", *["30"] * 3000, "65-"], "'65-' on line 3003 .*'-40'"),
    ],
)
def test_signs_that_may_mean_something_else(values, message):
    with pytest.raises(bh.DataError, match=message):
        column(cells(*values))


@pytest.mark.parametrize(
    ("values", "numbers", "note"),
    [
        (["120.50-", "3"], [-120.5, 3], "end in a minus as negative"),
        (["(12)", "3"], [-12, 3], "brackets as negative"),
        (["250", *["3"] * 3000, "2-"], [250, *[3] * 3000, -2], "end in a minus as negative"),
        (["CHF 12.–", "CHF 3.50"], [12, 3.5], "amounts in CHF."),
        (["12,- €", "3,50 €"], [12, 3.5], "amounts in €"),
    ],
)
def test_signs_of_amounts(values, numbers, note):
    assert column(cells(*values)) == numbers
    assert note in " ".join(bh.lm("x ~ 1", cells(*values)).notes)


def test_a_job_starts_again_at_most_once():
    lines = ["1,2,3"] * 3000 + ["$1,2,3"] + ["1,2,3"] * 3000 + ["1,(20),3"] + ["1,2,3"] * 3000 + ["1,2,a"]
    rows = bh.read(io.BytesIO("\n".join(["a,b,c", *lines]).encode())).select(["a", "b", "c"])
    starts = []

    def total():
        starts.append(len(starts))
        return sum(rows.first_pass(lambda: list(rows.map(lambda batch: batch.columns["b"].sum()))))

    assert rows.first_pass(total) == 2 * 9002 - 20
    assert len(starts) == 1 + rows.streamed


def test_a_sample_has_the_final_types():
    assert isinstance(cells(*["1"] * 3000, "one").select(["x"]).sample(5).columns["x"], Factor)


def test_a_late_comma_in_a_workbook_changes_only_its_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, values in enumerate([("x", "z"), *[("3.000", 1), (1.125, 2)] * 90, (7, "0,5")]):
            sheet.write_row(row, 0, values)
    assert set(column(bh.read(tmp_path / "a.xlsx"))) == {3000, 1.125, 7}


@pytest.mark.parametrize("split", [False, True])
def test_nanoseconds_keep_times_apart(folder, split):
    times = ["2025-03-01T09:30:00.5"] * 300 + [
        f"2025-03-01T09:30:00.00000{end}" for end in ("1", "1001", "12")
    ]
    parts = [times[:300], times[300:]] if split else [times]
    found = folder(*("t,y\n" + "".join(f"{time},1\n" for time in part) for part in parts)).to_polars()
    np.testing.assert_array_equal(found["t"].to_numpy(), np.array(times, "M8[ns]"))


@pytest.mark.parametrize("other", ["9999-12-31 00:00", "2025-03-01 09:30:00.0000000001"])
def test_times_that_nanoseconds_cannot_hold(folder, other):
    table = folder(f"t,y\n2025-03-01 09:30:00.000000001,1\n{other},2\n2025-03-02 10:00,4\n")
    with pytest.raises(bh.DataError, match=r"on line 3 of .* finer than a microsecond"):
        bh.lm("y ~ t", table)


def test_sql_servers_last_instant_is_a_time(folder):
    found = folder("t,y\n2025-03-01 09:30:00.0000000,1\n9999-12-31 23:59:59.9999999,2\n").to_polars()
    assert found["t"].to_list() == [datetime(2025, 3, 1, 9, 30), datetime.max]
