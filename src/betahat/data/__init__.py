"""Tables in memory, lazy or on a cluster, as batches of typed columns."""

from betahat.data.cluster import connect
from betahat.data.columns import Batch, Column, Factor
from betahat.data.output import POLARS, Frame, Output
from betahat.data.source import Retyped, RowError, Rows, Source
from betahat.data.streamed import StreamedBatch
from betahat.data.zones import Zoned

__all__ = [
    "POLARS",
    "Batch",
    "Column",
    "Factor",
    "Frame",
    "Output",
    "Retyped",
    "RowError",
    "Rows",
    "Source",
    "StreamedBatch",
    "Zoned",
    "connect",
]
