"""Learn levels and transforms once, and replay them on any batch of rows."""

from betahat.design.design import Design
from betahat.design.frame import Chunk, UnseenLevel
from betahat.design.gaps import Gaps
from betahat.design.layout import Coding, Layout
from betahat.design.scan import Coder, Scan, Tally
from betahat.design.specification import Specification, specify, spelling

__all__ = [
    "Chunk",
    "Coder",
    "Coding",
    "Design",
    "Gaps",
    "Layout",
    "Scan",
    "Specification",
    "Tally",
    "UnseenLevel",
    "specify",
    "spelling",
]
