"""Feather, which is Arrow's own format for files, and Arrow's format for streams."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from betahat.data import lazy
from betahat.data.copied_frames import CopiedFrames
from betahat.io.arrow import ArrowFile, PandasRecord
from betahat.io.arrow_metadata import arrow_metadata
from betahat.io.signatures import FEATHER
from betahat.io.storage import File
from betahat.io.typed import Columns, TypedFile


def feather_files(files: Sequence[File]) -> list[TypedFile]:
    records = [PandasRecord.of(found.pandas) for found in arrow_metadata(files)]
    return [
        ArrowFile(file, partial(_stored, file), record, {})
        if file.format == FEATHER
        else _Stream(file, record)
        for file, record in zip(files, records, strict=True)
    ]


def _stored(file: File) -> pl.LazyFrame:
    return pl.scan_ipc(file.place, glob=False, hive_partitioning=False)


class _Stream(TypedFile):
    """It has no table of contents, so polars reads it whole."""

    def __init__(self, file: File, record: PandasRecord) -> None:
        with lazy.reading(f"{file.name} as {file.format}"):
            frame = pl.read_ipc_stream(file.place)
        self.file, self.names, self.index = file, frame.columns, record.index
        pieces = list(frame.iter_slices(lazy.batch_rows(frame.width)))
        self._schema, self._copy = dict(frame.schema), CopiedFrames(pieces or [frame])

    def columns(self, names: Sequence[str]) -> Columns:
        return Columns.copied(self._copy, {name: self._schema[name] for name in names})
