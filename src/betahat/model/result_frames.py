"""A printed table's numbers, as the kind of frame that the data came in."""

from collections.abc import Iterable

import numpy as np

from betahat.data import Frame, Output
from betahat.tables import Column


def frame(output: Output, columns: Iterable[Column]) -> Frame:
    """The numbers of a printed table. Each column's values are an array, or a tuple of text."""
    return output.table(
        {c.name: c.values if isinstance(c.values, tuple) else np.array(c.values) for c in columns}
    )
