"""Files and frames, as batches of typed columns."""

from betahat.data.columns import Batch, Column, Factor
from betahat.data.opening import Data, open_source
from betahat.data.output import POLARS, Frame, Output
from betahat.data.source import Retyped, RowError, Rows, Source

__all__ = [
    "POLARS",
    "Batch",
    "Column",
    "Data",
    "Factor",
    "Frame",
    "Output",
    "Retyped",
    "RowError",
    "Rows",
    "Source",
    "open_source",
]
