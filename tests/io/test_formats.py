import gzip
import io
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.io import savemat

import betahat as bh

Y = [2.5, 3.5, 7.0, 8.5, 9.0, 13.0, 4.0, 1.0]


def database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("create table t (x)")


def archive_of(member):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(member, "")

    return write


def tar(path):
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


def starting(content):
    return lambda path: path.write_bytes(content)


UNREADABLE = {
    "readRDS": starting(gzip.compress(b"X\n\0\0\0\3\0\4\5\3\0\3\5\0\0\0\0\5UTF-8")),
    "RData": starting(gzip.compress(b"RDX3\nX\n\0\0\0\3")),
    "SQLite": database,
    "PDF": starting(b"%PDF-1.7\n%\xe2\xe3"),
    "HTML": starting(b"\n\n<!DOCTYPE html>\n<html><table><tr><td>1,2"),
    "7-Zip": starting(b"7z\xbc\xaf\x27\x1c\0\4"),
    "Numbers": archive_of("Index/Document.iwa"),
    "not a workbook": archive_of("word/document.xml"),
    "NumPy": archive_of("x.npy"),
    "MATLAB": lambda path: savemat(str(path), {"x": Y}, appendmat=False),
    "HDF5": starting(b"\x89HDF\r\n\x1a\n\0"),
    "pickle": starting(pickle.dumps(pd.DataFrame({"y": Y}))),
    "tar archive": tar,
    "binary file": starting(b"SR\0\4" + bytes(20)),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_format_that_cannot_be_read_is_named(tmp_path, name):
    UNREADABLE[name](tmp_path / "a.csv")
    with pytest.raises(bh.DataError, match=name) as refusal:
        bh.lm("y ~ x", tmp_path / "a.csv")
    assert "cannot read" in str(refusal.value) and "encoding" not in str(refusal.value)


@pytest.mark.parametrize("first", ["[id]", "{id}", "<table>", "PAR1", "ARROW1", "BZh9", "FEA1", "ORC", "PK"])
def test_a_header_is_no_signature(first):
    assert bh.read(io.StringIO(f"{first},y\n1,2\n3,5\n")).names == (first, "y")


@pytest.mark.parametrize("form", ["parquet", "feather", "json", "stata"])
@pytest.mark.parametrize("given", [{"sheet": 1}, {"header": 2}, {"decimal": ","}, {"totals": "keep"}])
def test_an_option_that_does_not_apply_is_refused(tmp_path, form, given):
    getattr(pd.DataFrame({"y": Y}), f"to_{form}")(tmp_path / "a")
    with pytest.raises(bh.BetahatError, match=f"{next(iter(given))} does not apply"):
        bh.read(tmp_path / "a", **given)


@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_missing_marks_in_typed_columns(tmp_path, form):
    columns = {"n": [-999, 1, 2], "f": np.float32([1, -9.9, 2]), "t": ["NA", "?", "a"]}
    getattr(pd.DataFrame(columns | {"c": pd.Categorical(list("?ab"), list("b?a"))}), f"to_{form}")(
        tmp_path / "a"
    )
    found = bh.read(tmp_path / "a", missing=[-999, -9.9, "?"]).to_polars()
    assert found.rows() == [(None, 1, "NA", None), (1, None, None, "a"), (2, 2, "a", "b")]


@pytest.mark.parametrize("form", ["lz4", "zstd", "uncompressed", "stream"])
def test_feather_keeps_categories_and_the_index(tmp_path, streaming, form):
    levels = pd.Categorical(["high"] * 2000 + ["mid", "low"] * 1000, ["none", "mid", "low", "high"])
    frame = pd.DataFrame({"y": Y * 500, "g": levels, "id": np.arange(4000) % 7}).set_index("id")
    if form == "stream":
        table = pa.table(frame)
        with pa.ipc.new_stream(str(tmp_path / "a"), table.schema) as writer:
            writer.write_table(table, max_chunksize=700)
    else:
        frame.to_feather(tmp_path / "a", compression=form, chunksize=700)
    for formula in ("y ~ .", "y ~ g + id"):
        found, wanted = bh.lm(formula, tmp_path / "a").coef, bh.lm(formula, frame).coef
        assert list(found) == list(wanted) and dict(found) == pytest.approx(dict(wanted))


@pytest.mark.parametrize("form", ["pandas", "arrow", "parquet", "feather"])
@pytest.mark.parametrize("index", [["year"], ["g", "year"], "counted"])
def test_named_levels_of_an_index_are_columns(tmp_path, form, index):
    plain = pd.DataFrame({"y": Y, "x": np.arange(8) % 3, "g": list("ab") * 4, "year": range(2000, 2016, 2)})
    data = frame = plain.set_index(["year"] if index == "counted" else index)
    if index == "counted":
        frame.index = pd.RangeIndex(2000, 2016, 2, name="year")
    if form == "arrow":
        data = pa.table(frame)
    elif form != "pandas":
        getattr(frame, f"to_{form}")(data := tmp_path / "a")
    wanted = bh.lm("y ~ year + g", plain)
    assert dict(bh.lm("y ~ year + g", data).coef) == pytest.approx(dict(wanted.coef))
    assert wanted.predict(data) == pytest.approx(wanted.fitted)
    assert "year" not in bh.lm("y ~ .", data).coef


def test_a_column_goes_before_a_level_of_its_name():
    frame = pd.DataFrame({"y": Y, "x": range(8)}, pd.Index(Y, name="x"))
    assert bh.lm("y ~ x", frame).rss == pytest.approx(bh.lm("y ~ x", frame.reset_index(drop=True)).rss)


def test_an_old_excel_workbook():
    found = bh.read(Path(__file__).with_name("samples") / "rain.xls").to_polars()
    assert found.columns == ["day", "rain", "site"] and found.height == 5
    assert found.row(1) == (date(2025, 3, 3), 1.2e-12, "b")


def test_an_old_workbooks_gaps_are_said_to_be_possibly_merged():
    path = Path(__file__).with_name("samples") / "merged.xls"  # site is merged over rows 2 to 4, and 5 to 7
    assert any("'site' were read as missing. If any are merged" in n for n in bh.read(path).preview().notes)
    assert not any("merged" in note for note in bh.lm("y ~ x", path).notes)


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_damage_after_a_missing_category_does_not_end_the_process(new, tmp_path):
    group = pd.Categorical.from_codes(np.arange(57) % 3 - 1, ["low", "high"])
    table, path = pa.Table.from_pandas(pd.DataFrame({"g": group, "y": np.arange(57.0)})), tmp_path / "a.arrow"
    with new(path, table.schema) as writer:
        writer.write_table(table, 40)
    length = (17 * 8).to_bytes(8, "little")  # of the second batch's y
    before, found, after = path.read_bytes().rpartition(length)
    assert found
    path.write_bytes(before + (1 << 40).to_bytes(8, "little") + after)
    with pytest.raises(bh.DataError, match="Cannot read"):
        bh.lm("y ~ g", path)


@pytest.mark.parametrize("categories", [[3, 1, 2], [1.5, 0.5, 4.0], [True, False]])
def test_feather_may_have_a_missing_category_that_is_not_text(categories, tmp_path):
    dose = pd.Categorical.from_codes([0, 1, -1, 1], categories)
    pd.DataFrame({"y": [1.0, 2, 3, 5], "dose": dose}).to_feather(path := tmp_path / "a.feather")
    first, second = categories[:2]
    assert bh.read(path).to_polars()["dose"].to_list() == [first, second, None, second]


@pytest.mark.parametrize("stream", [False, True])
def test_feather_from_pandas_may_have_a_missing_category(stream, tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "a.feather"
    group = pd.Categorical.from_codes(random.integers(-1, 3, 90), ["mid", "low", "high"])
    frame = pd.DataFrame({"y": random.normal(size=90), "g": group}, pd.RangeIndex(2001, 2091, name="year"))
    table = pa.Table.from_pandas(frame, preserve_index=stream or None)
    with (pa.ipc.new_stream if stream else pa.ipc.new_file)(path, table.schema) as writer:
        writer.write_table(table, 40)
    fit, expected = bh.lm("y ~ g + year", path), bh.lm("y ~ g + year", frame)
    assert fit.n == expected.n < 90 and dict(fit.coef) == pytest.approx(dict(expected.coef))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("values", [[1.5, None, 2.0], ["a", "b", None], [True, None, False], [None] * 3])
def test_a_column_may_be_named_like_a_pattern(values, suffix, tmp_path):
    def read(name):
        frame, path = pl.DataFrame({"y": [1.0, 2, 3], name: values}), tmp_path / f"a.{suffix}"
        {"csv": frame.write_csv, "jsonl": frame.write_ndjson, "parquet": frame.write_parquet}[suffix](path)
        return bh.read(path).to_polars()

    named = read("^c.*$")
    assert named.columns == ["y", "^c.*$"] and named.rows() == read("c").rows()
