"""The change of columns that is made to every block before its cross-products are taken.

Cross-products square the condition number, so they are taken of columns that are nearly orthogonal:

    Z = (X - shift) · scale · T

The shift removes large means. The scale, by powers of two, is only for values whose squares would leave
the range of float64. T is unit upper triangular and replaces a few columns by what remains of them after
the earlier ones, as an earlier solve estimated it. None of the three needs to be accurate, since the
solution undoes them exactly; it is only applying them that must be, and `exact` does that in double-double.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.block import NOWHERE, Block, Coded
from betahat.linalg.double_double import DoubleDouble, high

_NONE = np.empty(0, np.intp)


@dataclass(frozen=True)
class Preconditioner:
    shift: Floats | None
    """One value per column; zero for the constant and for coded columns."""
    scale: Floats | None = None
    replaced: Indices = field(default_factory=lambda: _NONE)
    mix: Floats | None = None
    """The replaced columns of T, as size × len(replaced)."""
    exact: bool = False

    def apply(self, block: Block, consume: bool = False) -> Block:
        """The working columns. With `consume`, the block's arrays may be overwritten unless it is shared."""
        return self.mixed(self.shifted(block, consume))

    def shifted(self, block: Block, consume: bool = False) -> Block:
        """The block shifted and scaled, in arrays that `mixed` may overwrite."""
        shift = 0.0 if self.shift is None else self.shift[block.places][:, None]
        coded, low = block.coded, None
        if self.exact:
            pair = DoubleDouble.of(block.exact) - shift
            dense, low = pair.high, pair.low
        else:
            dense = np.subtract(block.dense, shift, out=block.workspace(consume))
        if self.scale is not None:
            for part in (dense,) if low is None else (dense, low):
                part *= self.scale[block.places][:, None]
            coded = tuple(_scaled(group, self.scale) for group in coded)
        return Block(block.size, dense, block.places, coded, block.weights, low)

    def mixed(self, block: Block) -> Block:
        if self.mix is None:
            return block
        coded, done = self._recentred(block)
        replaced, mix = (
            (self.replaced[~done], self.mix[:, ~done]) if done.any() else (self.replaced, self.mix)
        )
        row = np.full(block.size, NOWHERE)
        row[block.places] = np.arange(len(block.places))
        targets = row[replaced]
        was_dense = targets != NOWHERE
        if not self.exact and was_dense.all() and 4 * len(replaced) >= 3 * len(block.places):
            # The few other columns pass through the product sooner than these could be copied back.
            whole = np.equal.outer(row, np.arange(len(block.places))).astype(np.float64)
            whole[:, targets] = mix
            return Block(block.size, block.times(whole), block.places, tuple(coded), block.weights)
        fresh = block.times_exactly(mix) if self.exact else block.times(mix)

        def merged(old: Floats, new: Floats) -> Floats:
            if was_dense.all():
                old[targets] = new
                return old
            old[targets[was_dense]] = new[was_dense]
            return np.concatenate([old, new[~was_dense]])

        dense = merged(block.dense, high(fresh))
        low = (
            merged(block.low, fresh.low)
            if block.low is not None and isinstance(fresh, DoubleDouble)
            else None
        )
        if len(moved := replaced[~was_dense]):
            coded = [replace(g, places=np.where(np.isin(g.places, moved), NOWHERE, g.places)) for g in coded]
        return Block(
            block.size, dense, np.concatenate([block.places, moved]), tuple(coded), block.weights, low
        )

    def _recentred(self, block: Block) -> tuple[list[Coded], Mask]:
        """Where T takes from a slope within a group only a multiple of that group's indicator, the slope can
        stay coded. Gives the groups, and which of the replaced columns this took care of."""
        assert self.mix is not None
        coded, done = list(block.coded), np.zeros(len(self.replaced), bool)
        for at, slopes, indicators in block.slopes():
            index = self.replaced.searchsorted(slopes.places).clip(max=len(self.replaced) - 1)
            multiple = self.mix[indicators.places, index] * (indicators.places != NOWHERE)
            cells = (self.replaced[index] == slopes.places) & self._sparse[index] & (multiple != 0)
            if cells.any():
                done[index[cells]] = True
                coded[at] = replace(slopes, values=slopes.values + (multiple * cells).take(slopes.codes))
        return coded, done

    @cached_property
    def _sparse(self) -> Mask:
        assert self.mix is not None
        sparse: Mask = (self.mix != 0).sum(axis=0) == 2
        return sparse

    @property
    def width(self) -> int:
        """At most how many dense columns it adds to a block."""
        return 0 if self.mix is None else int(np.count_nonzero(~self._sparse))

    def raw_norms(self, norms: Floats) -> Floats:
        """Bounds on the lengths that the scaled columns had before the shift, given those after it."""
        if self.shift is None:
            return norms
        shift = self.shift if self.scale is None else self.shift * self.scale / self.scale[0]
        return norms + np.abs(shift) * float(norms[0])

    def unmix(self, combinations: Floats) -> Floats:
        """T @ combinations: a triangle of combinations of the working columns, as ones of the shifted."""
        if self.mix is None:
            return combinations
        unmixed, first = combinations.copy("K"), self.replaced[0]
        unmixed[self.replaced] = 0
        unmixed[:, first:] += self.mix @ combinations[self.replaced, first:]
        return unmixed


def _scaled(group: Coded, scale: Floats) -> Coded:
    factor = scale[group.places][group.codes]
    return Coded(group.codes, group.places, factor if group.values is None else group.values * factor)
