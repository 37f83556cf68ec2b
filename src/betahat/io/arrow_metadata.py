"""What polars drops of Parquet and Feather: the order in which pandas and R keep categories."""

from collections.abc import Sequence
from typing import NamedTuple

from betahat.io.isolated import isolated
from betahat.io.isolated_script import describe_arrow
from betahat.io.signatures import ARROW_STREAM, FEATHER, PARQUET
from betahat.io.storage import File

ARRO3_READERS = {PARQUET: "read_parquet", FEATHER: "read_ipc", ARROW_STREAM: "read_ipc_stream"}


class Metadata(NamedTuple):
    pandas: str | None
    """The record that pandas leaves of its index and types."""
    orders: dict[str, list[str]]


def arrow_metadata(files: Sequence[File]) -> list[Metadata]:
    jobs = [(file, (ARRO3_READERS[file.format],)) for file in files]
    return [Metadata(*found) for found in isolated(describe_arrow, jobs)]
