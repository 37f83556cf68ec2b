"""Random text, set against the `csv` module; and damaged files, which may raise only our own errors."""

import csv
import gzip
import io
import os
import random
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.io import blocks

ROUNDS = int(os.environ.get("BETAHAT_FUZZ", "60"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_blocks_agree_with_the_csv_module(pack, streaming, monkeypatch, tmp_path):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 20)
    rng, path = random.Random(1), tmp_path / "a.csv"
    pieces = ["a", "x^", "é", '5" b', '"c,d"', '"e\nf"', '"g\n"', '""', '"""h"""', '",i,"', ' "j"', ""]
    for _ in range(ROUNDS // 12):
        some = rng.sample(pieces, 4)
        text = "".join(f"{rng.choice(some)},{row},{rng.choice(some)}\n" for row in range(300))
        path.write_bytes(pack(("p,q,r\n" + text).encode()))
        frames = bh.read(path, separator=",", header=1).select_with_cells([]).map(lambda piece: piece.cells)
        expected = [tuple(row) for row in csv.reader(io.StringIO(text), skipinitialspace=True)]
        assert pl.concat(frames).fill_null("").rows() == expected


def test_a_block_that_starts_like_zlib_is_text():
    count = blocks.SHORT_BYTES  # so that polars would be given it
    rows = bh.read(io.BytesIO(b"p,q\n" + b"x^,24\nx^,25\n" * count)).select(["q"])
    assert np.concatenate(list(rows.map(lambda batch: batch.columns["q"]))).tolist() == [24, 25] * count


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet", "excel"])
def test_damaged_files(form):
    frame = pl.DataFrame(
        {"x": [1.5, 2, None], "d": ["1/2/2025 3:04", "13/2/2025", ""], "m": ["$1,2", "3%", "a"]}
    )
    stream = io.BytesIO()
    getattr(frame, "write_csv" if form == "gzip" else f"write_{form}")(stream)
    whole, rng = (
        gzip.compress(stream.getvalue(), mtime=0) if form == "gzip" else stream.getvalue(),
        random.Random(2),
    )
    for _ in range(ROUNDS):
        content = bytearray(whole)
        for _ in range(rng.randint(1, 5)):
            at = rng.randrange(len(content))
            content[at : at + rng.randint(0, 2)] = rng.choices(b'",;\t \r\n\0\xff.-(e9#', k=rng.randint(0, 2))
        with suppress(bh.BetahatError):
            source = bh.read(io.BytesIO(content))
            source.select(source.names).locate(0)
