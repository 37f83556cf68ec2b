"""Coefficients that did not come from least squares, in the form in which a `Solution` predicts rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.linalg.block import Block
from betahat.linalg.double_double import power_of_two
from betahat.linalg.preconditioner import Preconditioner

_SAMPLE = 128  # rows
_EXTREME = 1e40  # a size past which products of squares could leave the range of float64


@dataclass(frozen=True)
class Coefficients:
    """They are measured from near the columns' means, so that timestamps cost a prediction no digits."""

    n: int
    p: int
    working: Preconditioner
    """Only a shift, and perhaps a scale."""
    combination: Floats
    """That of the working columns which is the residual, in the response's working units."""
    exact = False
    width = 0

    @property
    def rank(self) -> int:
        """Every row can be predicted."""
        return self.p

    @property
    def size(self) -> int:
        return len(self.combination)

    @property
    def spans_constant(self) -> bool:
        return self.size == self.p + 1

    def project(self, block: Block, consume: bool = False) -> "Fitted":
        weights = (
            self.combination if self.working.scale is None else self.combination / self.working.scale[-1]
        )
        return Fitted(self.working.apply(block, consume), weights)


class Fitted(NamedTuple):
    """What a `Projection` is to a `Solution`."""

    block: Block
    combination: Floats

    def residuals(self) -> Floats:
        return self.block.times(self.combination[:, None]).ravel()

    def predictions(self) -> Floats:
        return 0.0 - self.residuals()

    def inestimable(self) -> Mask:
        return np.zeros(self.block.rows, bool)


def in_data_units(combinations: Floats, working: Preconditioner, p: int) -> Floats:
    """The coefficients of the models whose residuals these are, as models × p."""
    weights = (
        combinations.copy() if working.scale is None else combinations * (working.scale / working.scale[-1])
    )
    if weights.shape[1] == p + 1 and working.shift is not None:
        weights[:, 0] -= weights @ working.shift
    return 0.0 - weights[:, :p]


def rough_centring(sample: Block) -> Preconditioner:
    """Working columns whose moments can be centred afterwards. A median is not led astray by an outlier, and
    leaves exactly 0 of a constant column."""
    dense, shift = sample.dense[:, :: sample.rows // _SAMPLE + 1], np.zeros(sample.size)
    shift[sample.places[1:]] = np.sort(dense[1:], axis=1)[:, dense.shape[1] // 2]
    sizes = np.ones(sample.size)
    sizes[sample.places] = np.abs(sample.dense).max(axis=1)
    for group in sample.coded:
        sizes[group.places[group.places >= 0]] = np.abs(group.scaled(np.ones(sample.rows))).max()
    extreme = (sizes > _EXTREME) | ((sizes > 0) & (sizes < 1 / _EXTREME))
    return Preconditioner(shift, 1 / power_of_two(sizes * extreme) if extreme.any() else None)
