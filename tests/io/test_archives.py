import bz2
import gc
import gzip
import io
import lzma
import pickle
import tracemalloc
import zipfile

import polars as pl
import pytest

import betahat as bh
from betahat.io import archives

FRAME = pl.DataFrame({"y": [2.5, 3.5, 7.0, 8.5, 1.0], "x": [1, 2, 4, 5, 9]})
CSV = FRAME.write_csv().encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def written(form, frame=FRAME):
    stream = io.BytesIO()
    getattr(frame, f"write_{form}")(stream)
    return stream.getvalue()


PACKS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zip": lambda content: zipped({"folder/table": content}),
    "gzip in zip": lambda content: zipped({"a.gz": gzip.compress(content)}),
}


@pytest.mark.parametrize("form", ["csv", "parquet", "ipc", "ndjson", "excel"])
@pytest.mark.parametrize("pack", PACKS)
def test_any_format_in_any_packing(tmp_path, pack, form):
    (tmp_path / "a").write_bytes(PACKS[pack](written(form)))
    source = bh.read(tmp_path / "a")
    assert source.to_polars().rows() == FRAME.rows() and source.files == [str(tmp_path / "a")]


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("pack", PACKS)
def test_a_streamed_fit_keeps_what_it_unpacked(streaming, pack, form):
    frame = pl.concat([FRAME] * 600)
    fit = bh.lm("y ~ x", io.BytesIO(PACKS[pack](written(form, frame))))
    gc.collect()
    saved = pickle.dumps(fit)
    del fit
    gc.collect()
    assert pickle.loads(saved).residuals == pytest.approx(bh.lm("y ~ x", frame).residuals)


def test_the_only_table_is_found_among_other_files():
    others = ["__MACOSX/d/._a.csv", "d/.DS_Store", "d/", "d/README.txt", "d/Codebook.xlsx", "d/paper.pdf"]
    content = zipped({"./d/a.csv": CSV, **dict.fromkeys(others, b"")})
    assert bh.lm("y ~ x", io.BytesIO(content)).n == 5


def test_several_tables_are_pooled_only_by_a_glob(tmp_path):
    members = {"d/test.csv": CSV, "d/train [1].csv": CSV + b"3,3\n", "__MACOSX/d/._test.csv": b"\0"}
    (tmp_path / "a.zip").write_bytes(zipped(members))
    with pytest.raises(bh.DataError, match=r"a\.zip/d/test\.csv"):
        bh.read(tmp_path / "a.zip")
    counts = [
        bh.lm("y ~ x", tmp_path / "a.zip" / name).n for name in ("d/test.csv", "d/train [1].csv", "*.csv")
    ]
    assert counts == [5, 6, 11]
    with pytest.raises(bh.DataError, match=r"Did you mean 'd/test\.csv'"):
        bh.read(tmp_path / "a.zip" / "test.csv")


@pytest.mark.parametrize("pack", PACKS)
def test_damage_is_refused_or_harmless(pack):
    whole = PACKS[pack](CSV)
    with pytest.raises(bh.DataError, match="cut off"):
        bh.lm("y ~ x", io.BytesIO(whole[:-9]))
    for place in range(len(whole)):
        try:
            source = bh.read(io.BytesIO(whole[:place] + bytes([whole[place] ^ 0xA5]) + whole[place + 1 :]))
            rss = bh.lm("y ~ x", source).rss
        except bh.BetahatError:
            continue
        assert rss == pytest.approx(bh.lm("y ~ x", FRAME).rss)


@pytest.mark.parametrize("start", [b"PAR1\x15", b"x,y\n1,"])
@pytest.mark.parametrize("pack", ["gzip", "zip"])
def test_a_bomb_is_refused_in_bounded_memory(monkeypatch, pack, start):
    monkeypatch.setattr(archives, "MOST_UNPACKED_BYTES", 1 << 20)
    bomb = PACKS[pack](start + b"1" * (160 << 20))
    tracemalloc.start()
    try:
        with pytest.raises(bh.BetahatError, match="limit"):
            bh.lm("y ~ x", io.BytesIO(bomb))
        assert tracemalloc.get_traced_memory()[1] < 130 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "content, message",
    [
        (zipped({}), "empty archive"),
        (zipped({"a.csv": CSV}, zipfile.ZIP_BZIP2), "Unpack it"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV)))), "over 3 times"),
    ],
    ids=["empty", "method", "deep"],
)
def test_refusals(content, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.read(io.BytesIO(content))
