"""Where rows begin and end: quotes, comments and lines without end."""

import csv
import gzip
import io

import pytest

import betahat as bh
from betahat.io import blocks, storage

ROWS = "Ann,1,4\nBob,2,3\nCy,4,9\nDi,5,8\n"


@pytest.fixture(params=[1, 2000], ids=["short", "long"])
def body(request):
    """Too few rows for polars, and enough."""
    return ROWS * request.param


def fit_of(text, formula="y ~ x", **options):
    return bh.lm(formula, bh.read(io.BytesIO(text.encode()), **options))


@pytest.mark.parametrize(
    "rows",
    [
        '"Ed,6,2\nFay,7,1\nnail 5",8,3\n',
        '",6,2\n",7,1\n',
        '"Ed,6,2\n\nthe "Boss" is,7,1\n',
        '"Ed,6,2\n"Fay",7,1\n',
    ],
)
def test_stray_quotes_are_refused(body, rows):
    with pytest.raises(bh.DataError, match=f"quote on line {body.count(chr(10)) + 2} "):
        fit_of("g,x,y\n" + body + rows + ROWS)


def test_stray_quotes_in_the_last_column(body):
    with pytest.raises(bh.DataError, match="quote on line 2 "):
        fit_of('x,y,g\n1,2,"big\n2,5,plain\n3,1,inch"\n' + "4,4,a\n5,9,b\n" * len(body))


def test_cells_of_several_lines_are_read(body):
    assert (
        fit_of("g,x,y\n" + body + '"Flat 2, 14 High St, Leeds\nWest, North",6,2\n').n == body.count("\n") + 1
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "cell", ["words\n", "\n", "a,", "Hi, you\nBye, now", 'say "so"\n', "line\n" * 30_000]
)
def test_no_block_is_cut_inside_a_cell(cell, pack, streaming, tmp_path):
    count, text = 3 if len(cell) > 100 else 30_000, io.StringIO()
    rows = [[row % 7, "plain" if row < 150 else cell, row % 5] for row in range(150 + count)]
    csv.writer(text, lineterminator="\n").writerows([["x", "text", "y"], *rows])
    (tmp_path / "a.csv").write_bytes(pack(text.getvalue().encode()))
    assert bh.lm("y ~ x", tmp_path / "a.csv").n == len(rows)


def test_a_label_is_the_same_whichever_parser_reads_it(streaming, tmp_path):
    rows = b'1,"up\r\nhill"\r\n2,flat\r\n4,flat\r\n' * 1000
    (tmp_path / "a.csv").write_bytes(b"y,g\r\n" + rows + b"\r\n" + rows)
    assert list(bh.lm("y ~ g", tmp_path / "a.csv").coef) == ["(Intercept)", "gup\nhill"]


@pytest.mark.parametrize("row", ["#Ed,6,20\n", "# Ed,6,20\n", "  #Ed,6,20\n"])
@pytest.mark.parametrize("form", ["{row}{body}", "{body}{row}{body}", "{body}{row}"])
def test_a_row_that_may_be_commented_out(body, row, form):
    text = "g,x,y\n" + form.format(row=row, body=body)
    with pytest.raises(bh.DataError, match=r'starts with #.*comment="#"'):
        fit_of(text)
    assert fit_of(text, comment="#").n == text.count("\n") - 2
    assert fit_of(text, comment="none").n == text.count("\n") - 1


def test_comments_do_not_hide_a_total():
    assert fit_of("g,x,y\n" + ROWS + "#Ed,6,20\nAll,12,24\n#Fay,1,1\n", comment="#").n == 4


@pytest.mark.parametrize("row", ['"#1 Ed",6,20\n', "#N/A,6,20\n", "#REF!,6,20\n", "Ed #2,6,20\n"])
def test_a_hash_that_is_no_comment(body, row):
    assert fit_of("g,x,y\n" + body + row).n == body.count("\n") + 1


def test_a_column_of_colours():
    assert fit_of("g,x,y\n#ff0000,1,4\n#00ff00,2,3\n#0000ff,4,9\n").n == 3


def test_a_hash_before_the_names():
    assert bh.read(io.BytesIO(b"# x y\n1 4\n2 3\n4 9\n")).names == ("x", "y")
    assert bh.read(io.BytesIO(b"# x y\n1 1 4\n2 2 3\n3 4 9\n")).names == ("#", "x", "y")
    with pytest.raises(bh.DataError, match="starts with #"):
        bh.read(io.BytesIO(b"# x y (cm)\n9 7 1 4\n9 7 2 3\n9 8 4 9\n"))


@pytest.mark.parametrize("pack", [bytes, lambda content: gzip.compress(content, 1)], ids=["plain", "gzip"])
@pytest.mark.parametrize("rows", [0, 1, blocks.SHORT_BYTES])
def test_a_row_past_the_limit(rows, pack, tmp_path):
    (tmp_path / "a.csv").write_bytes(pack(b"x,y\n" + b"1,2\n" * rows + b"a" * (3 * storage.LONGEST_ROW)))
    with pytest.raises(bh.DataError, match="row of over 16 MB"):
        bh.lm("y ~ x", tmp_path / "a.csv")


def test_a_stream_without_end():
    class Endless:
        def read(self, size):
            return b"a" * size

    with pytest.raises(bh.DataError, match="row of over 16 MB"):
        bh.read(Endless())
