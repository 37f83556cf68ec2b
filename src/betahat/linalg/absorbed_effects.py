"""The effects of absorbed factors on each column of a block, and the columns with those taken out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.errors import BetahatError, LimitError
from betahat.linalg.block import Block
from betahat.linalg.double_double import DoubleDouble
from betahat.linalg.effects_system import EffectsSystem

_ESTIMABLE = 1e-6  # of the sum of a null vector's effects, which are about 1


@dataclass(frozen=True, eq=False)
class Connections:
    """How the levels are connected, as far as predicting and normalising need."""

    null_vector: list[Floats]
    islands: list[tuple[Indices, Indices]]
    """Those of the first factor with each of the others."""


@dataclass(frozen=True, eq=False)
class AbsorbedEffects:
    """Arrays have an entry for each of a block's columns. That of the constant is 0, which leaves it be."""

    rank: int
    exact_rank: bool
    shift: Floats
    effects: list[Floats]
    """For each factor, size × levels: those of the shifted columns."""
    low: list[Floats] | None
    """What rounding to float64 took from them, where the effects leave so little that it matters."""
    means: Floats
    between: Floats
    """The length of what the effects explain of each column, about its mean."""
    weights: list[Floats]
    """Of each factor's levels."""
    system: EffectsSystem | Connections
    """The normal equations, or what a model file keeps of them."""

    @property
    def levels(self) -> list[int]:
        return list(map(len, self.weights))

    @cached_property
    def connections(self) -> Connections:
        if isinstance(self.system, Connections):
            return self.system
        return Connections(
            self.system.null_vector, [self.system.islands(0, j) for j in range(1, len(self.weights))]
        )

    def rank_of(self, factors: Sequence[int]) -> int:
        assert isinstance(self.system, EffectsSystem)
        return self.system.of_factors(factors).rank[0]

    def within(self, block: Block, consume: bool = False) -> Block:
        """The block less its effects: in extended precision if it is. One without levels gets the mean."""
        centre = (self.shift if block.absorbed else self.means)[block.places, None]
        if block.low is None:
            dense = np.subtract(block.dense, centre, out=block.workspace(consume))
            for effects, codes in zip(self.effects, block.absorbed, strict=False):
                for column, place in zip(dense[1:], block.places[1:], strict=True):
                    column -= effects[place].take(codes)
            return replace(block, dense=dense, shared=False)
        exact = DoubleDouble.of(block.exact) - centre
        for part in filter(None, (self.effects, self.low)):
            for effects, codes in zip(part, block.absorbed, strict=False):
                exact -= effects.take(codes, axis=1)[block.places]
        return replace(block, dense=exact.high, low=exact.low, shared=False)

    def sizes(self, block: Block) -> Floats:
        """For each of its dense columns, about how large are the terms that cancel in `within`."""
        sizes: Floats = self.between[block.places, None] / np.sqrt(self.weights[0].sum())
        return sizes

    def inestimable(self, block: Block) -> Mask:
        """Rows whose levels the data does not connect, such as a worker and a firm on different islands."""
        total = np.zeros(block.rows)
        if len(block.absorbed) > 1:
            for null, codes in zip(self.connections.null_vector, block.absorbed, strict=True):
                total += null.take(codes)
        return np.abs(total) > _ESTIMABLE

    @property
    def has_variances(self) -> bool:
        return len(self.weights) == 1 or (
            isinstance(self.system, EffectsSystem) and self.system.has_variances
        )

    def variances(self, block: Block) -> Floats:
        """Those of the rows' estimated effects, over σ²."""
        if not block.absorbed:
            return np.full(block.rows, 1 / self.weights[0].sum())
        if len(self.weights) == 1:
            return 1 / self.weights[0].take(block.absorbed[0])
        needs = "Leverage, and so HC2, HC3, influence and intervals for predictions,"
        if not isinstance(self.system, EffectsSystem):
            raise BetahatError(
                f"{needs} need to know which levels of the absorbed factors meet, and a model file does not "
                "hold that. Fit the model again."
            )
        if not self.has_variances:
            raise LimitError(
                f"{needs} need the inverse of the absorbed effects' equations, which is too large with "
                f"{' and '.join(f'{count:,}' for count in self.levels)} levels. Residuals, predictions, and "
                "HC0, HC1 and clustered errors do not."
            )
        return self.system.variances(block.absorbed)

    def of_combination(self, combination: Floats, orders: list[Indices]) -> list[Floats]:
        """Each factor's effects on a combination of the columns. The first factor's hold the constant, and
        the first level of any other, in its order, is 0 on each island that it forms with the first."""
        first, *others = (combination @ effects for effects in self.effects)
        for effects, (of_first, own), order in zip(others, self.connections.islands, orders[1:], strict=True):
            baselines = effects[order[np.unique(own[order], return_index=True)[1]]]
            effects -= baselines[own]
            first += baselines[of_first]
        return [first + combination @ self.shift, *others]

    def subset(self, places: Indices) -> "AbsorbedEffects":
        """For a block of only these columns."""
        return replace(
            self,
            shift=self.shift[places],
            effects=[effects[places] for effects in self.effects],
            low=self.low and [low[places] for low in self.low],
            means=self.means[places],
            between=self.between[places],
        )
