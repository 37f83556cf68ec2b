"""Learn levels and transforms once, and replay them on any batch of rows."""

from betahat.design.design import Design
from betahat.design.dropped_rows import DroppedRows
from betahat.design.layout import Coding, Layout
from betahat.design.model_frame import Chunk, UnseenLevel
from betahat.design.model_terms import ModelTerms, column_map, specify
from betahat.design.scan import Coder, RowSummary, Scan

__all__ = [
    "Chunk",
    "Coder",
    "Coding",
    "Design",
    "DroppedRows",
    "Layout",
    "ModelTerms",
    "RowSummary",
    "Scan",
    "UnseenLevel",
    "column_map",
    "specify",
]
