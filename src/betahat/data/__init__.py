"""Files and frames, as batches of typed columns."""

from betahat.data.cluster import connect
from betahat.data.columns import Batch, Column, Factor
from betahat.data.files import FileSource, read
from betahat.data.opening import Data, open_source
from betahat.data.output import POLARS, Frame, Output
from betahat.data.source import Retyped, RowError, Rows, Source
from betahat.data.streamed import Piece

__all__ = [
    "POLARS",
    "Batch",
    "Column",
    "Data",
    "Factor",
    "FileSource",
    "Frame",
    "Output",
    "Piece",
    "Retyped",
    "RowError",
    "Rows",
    "Source",
    "connect",
    "open_source",
    "read",
]
