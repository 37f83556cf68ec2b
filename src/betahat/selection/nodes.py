"""A batch of the nodes of a `BranchAndBound`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betahat.arrays import Array, Mask

BATCH_CELLS = 1 << 16  # entries of their matrices that stay in the cache


class Nodes(NamedTuple):
    """Nodes of one depth, along the last axis of each array."""

    rss: Array
    b: Array
    inverse: Array
    kept: Array
    """How many terms each has for certain."""
    rank: Array
    """That of the model with only those."""
    allowed: Array
    """For every term, whether the node has neither dropped it nor a term that it contains."""

    @staticmethod
    def joined(parts: Sequence["Nodes"]) -> "Nodes":
        return Nodes(*(np.concatenate(a, -1) for a in zip(*parts, strict=True))) if parts[1:] else parts[0]

    def within(self, some: slice | Mask) -> "Nodes":
        return Nodes(*(array[..., some] for array in self))
