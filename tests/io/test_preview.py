"""Printing a table, and converting it to a frame."""

import datetime
import io
import json

import numpy as np
import polars as pl
import pytest

import betahat as bh

_MESSY = """Quarterly report

day;amount;shop;open
31.01.2024;1.200,5;<b>north;TRUE
01.02.2024;NA;south;FALSE
02.02.2024;7,25;;TRUE
"""


@pytest.fixture
def messy(tmp_path):
    (path := tmp_path / "messy.csv").write_text(_MESSY)
    return bh.read(path)


def test_a_table_prints_its_rows_types_and_what_was_skipped(messy):
    assert messy.preview().types == {"day": "date", "amount": "number", "shop": "text", "open": "logical"}
    for words in ("3 rows, 4 columns", "2024-01-31  1200.50  <b>north", "7.25 to 1200.5", "line 3"):
        assert words in repr(messy)
    assert "&lt;b&gt;north" in messy._repr_html_()
    assert json.loads(messy.preview(2).to_json())["rows"][1]["amount"] is None


def test_frames_hold_the_table_as_understood(messy):
    assert messy.to_polars().rows()[1:] == [
        (datetime.date(2024, 2, 1), None, "south", False),
        (datetime.date(2024, 2, 2), 7.25, None, True),
    ]
    pytest.importorskip("pandas")
    assert messy.to_pandas().isna().sum().tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("method", ["to_polars", "to_pandas"])
def test_a_frame_fits_as_its_file_does(method, tmp_path):
    pytest.importorskip(method[3:])
    zoned = pl.datetime_range(datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 8), eager=True)
    data = pl.DataFrame(
        {
            "y": [1.0, 4, 2, 8, 5, 7, 3, 9],
            "text": list("zzaazaza"),
            "size": pl.Series(["small", "large"] * 4, dtype=pl.Enum(["small", "large"])),
            "when": zoned.dt.replace_time_zone("Asia/Tokyo"),
        }
    )
    data.write_parquet(path := tmp_path / "data.parquet")
    frame = getattr(bh.read(path), method)()
    assert dict(bh.lm("y ~ .", frame).coef) == pytest.approx(dict(bh.lm("y ~ .", path).coef))
    assert "Asia/Tokyo" in str(frame["when"].dtype)
    assert "2024-01-08" in str(bh.read(path))


def test_a_column_in_doubt_or_unreadable_is_explained():
    table = bh.read(io.StringIO("a,a,x\n1,2,3\n4,5,oops\n6,7,8\n9,1,2\n"))
    assert "share the name 'a'" in str(table)
    assert "'oops'" in str(table)
    with pytest.raises(bh.DataError, match="share the name"):
        table.to_polars()


def test_only_the_start_of_a_large_file_is_read(tmp_path):
    path, rows = tmp_path / "large.csv", 1_500_000
    path.write_text(
        "x,when,note\n" + "1.5,03/04/2020,some words to fill the line\n" * rows + "late,03/04/2020,z\n"
    )
    table = bh.read(path)
    assert (table.preview().n, table.preview().types["x"]) == (None, "number")
    assert "Only the first" in str(table)
    whole = table.preview(whole=True)
    assert (whole.n, whole.types["x"]) == (rows + 1, "text")


def test_a_wide_table_keeps_its_lines_short():
    text = pl.DataFrame(np.arange(600.0).reshape(3, 200) ** 2).write_csv()
    shown = str(bh.read(io.StringIO(text)))
    assert max(map(len, shown.splitlines())) <= 100
    assert "150 more columns" in shown


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_anscombes_sets_have_his_published_summary(number):
    fit = bh.lm(f"y{number} ~ x{number}", "example:anscombe")
    assert (*fit.coef.values(), fit.se[f"x{number}"], fit.r2) == pytest.approx(
        (3, 0.5, 0.118, 0.667), abs=3e-3
    )


def test_the_credit_data_gives_the_textbooks_fit():
    fit = bh.lm("Balance ~ Gender", "example:credit", reference={"Gender": "Male"})
    assert (*fit.coef.values(), *fit.se.values()) == pytest.approx((509.80, 19.73, 33.13, 46.05), abs=0.005)
