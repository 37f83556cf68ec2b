"""Feather, which is Arrow's own format for files, and Arrow's format for streams."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import polars as pl

from betahat.data import lazy
from betahat.data.copied_frames import CopiedFrames
from betahat.io.arrow import ArrowFile, PandasRecord
from betahat.io.arrow_metadata import ARRO3_READERS, arrow_metadata
from betahat.io.isolated import isolated
from betahat.io.isolated_script import try_arrow
from betahat.io.signatures import FEATHER
from betahat.io.storage import File
from betahat.io.typed import Columns, TypedFile


def feather_files(files: Sequence[File]) -> list[TypedFile]:
    records = [PandasRecord.of(found.pandas) for found in arrow_metadata(files)]
    return [
        _Feather(file, partial(_stored, file), record, {})
        if file.format == FEATHER
        else _Stream(file, record)
        for file, record in zip(files, records, strict=True)
    ]


def _stored(file: File) -> pl.LazyFrame:
    return pl.scan_ipc(file.place, glob=False, hive_partitioning=False)


def _record_batches(file: File) -> Iterator[pl.DataFrame]:
    """polars' own reader refuses the code -1, which pandas leaves beneath a missing category."""
    import arro3.io

    reader = ARRO3_READERS[file.format]
    isolated(try_arrow, [(file, (reader,))])
    with file.open() as stream:
        yield from map(pl.DataFrame, getattr(arro3.io, reader)(stream))


class _Feather(ArrowFile):
    def columns(self, names: Sequence[str]) -> Columns:
        scan = self.scan(names)
        coded = [
            at
            for at, (name, kind) in enumerate(self.stored.items())
            if name in names and (kind == pl.Categorical or name in self.record.categoricals)
        ]
        with lazy.reading(f"{self.file.name} as {self.file.format}"):
            with suppress(pl.exceptions.ComputeError):
                if coded:
                    scan.stored().select(pl.nth(coded).null_count()).collect()
                return super().columns(names)
            copied = CopiedFrames(self._copies(names))
        return Columns.copied(copied, {name: scan.schema[name] for name in names})

    def _copies(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        start = 0
        for frame in _record_batches(self.file):
            yield from (
                self.scan(names).completed(frame, names, start).iter_slices(lazy.batch_rows(len(names)))
            )
            start += frame.height


class _Stream(TypedFile):
    """It has no table of contents, so polars reads it whole."""

    def __init__(self, file: File, record: PandasRecord) -> None:
        with lazy.reading(f"{file.name} as {file.format}"):
            try:
                frame = pl.read_ipc_stream(file.place)
            except pl.exceptions.ComputeError:
                frame = pl.concat(list(_record_batches(file)))
        self.file, self.names, self.index = file, frame.columns, record.index
        pieces = list(frame.iter_slices(lazy.batch_rows(frame.width)))
        self._schema, self._copy = dict(frame.schema), CopiedFrames(pieces or [frame])

    def columns(self, names: Sequence[str]) -> Columns:
        return Columns.copied(self._copy, {name: self._schema[name] for name in names})
