"""Files as people save them."""

import os
from pathlib import Path

import polars as pl

from betahat.data.frames import PolarsSource
from betahat.data.source import Source
from betahat.errors import DataError


def read(path: str | os.PathLike[str]) -> Source:
    name = os.fspath(path)
    file = Path(__file__).with_name("examples") / "penguins.csv" if name == "example:penguins" else Path(name)
    if not file.is_file():
        raise DataError(f"There is no file {name!r}.")
    if file.suffix == ".parquet":
        frame = pl.read_parquet(file)
    else:
        frame = pl.read_csv(file, null_values=["NA", ""], infer_schema_length=None)
    source = PolarsSource(frame)
    source.names = tuple(filter(None, source.names))
    source.path, source.ignore_case = name, True
    return source
