"""Parquet files."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import polars as pl

from betahat.data import lazy
from betahat.io.arrow import ArrowFile, PandasRecord, SliceReader
from betahat.io.partitions import Key, partition_keys
from betahat.io.storage import File


def parquet_files(files: Sequence[File], root: str | None) -> list["ParquetFile"]:
    """Folders named `key=value` below `root` give their files a column."""
    records = []
    for file in files:
        with lazy.reading(f"{file.name} as Parquet"):
            records.append(PandasRecord.of(pl.read_parquet_metadata(file.place).get("pandas")))
    keys = partition_keys([file.name for file in files], root, records[0].words)
    return list(map(ParquetFile, files, records, keys))


class ParquetFile(ArrowFile):
    def __init__(self, file: File, record: PandasRecord, keys: Mapping[str, Key]) -> None:
        super().__init__(file, partial(_stored, file), record, keys)

    def scan(self, names: Sequence[str]) -> SliceReader:
        """Spark's INT96 holds any year, but polars reads it in nanoseconds, so that 9999 becomes 2262.

        It is the one stored type that polars will read in another unit if asked.
        """
        scan, schema = super().scan(names), self.stored
        for name in names:
            if isinstance(kind := schema.get(name), pl.Datetime) and kind.time_unit == "ns":
                wider = {**schema, name: pl.Datetime("us", kind.time_zone)}
                wide = replace(
                    scan, stored=partial(_stored, self.file, wider), schema={**scan.schema, **wider}
                )
                with lazy.reading(self.file.name), suppress(pl.exceptions.SchemaError):
                    wide.read([name], 0, 1)
                    scan, schema = wide, wider
        return scan


def _stored(file: File, schema: Mapping[str, pl.DataType] | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(file.place, glob=False, hive_partitioning=False, schema=schema)
