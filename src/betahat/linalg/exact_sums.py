"""Sums of a block's columns by group, in extended precision.

A mean of rows is a row too. Where its terms cancel in a prediction, as with a cubic in years, rounding it
to float64 would cost the digits that the solver took care to keep.
"""

from dataclasses import replace

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.block import Block
from betahat.linalg.double_double import DoubleDouble, high, power_of_two


def exact_sums(block: Block, codes: Indices, count: int, wanted: Mask) -> DoubleDouble:
    """count × size, with zeros for the columns that are not `wanted`."""
    rows, ones = wanted[block.places], np.ones(block.rows)
    rows[0] = True  # a block has at least its constant
    coded = [group for group in block.coded if wanted[group.places[group.places >= 0]].any()]
    dense = _split(block.exact[rows])
    values = [(None, 0 * ones) if group.values is None else _split(group.values) for group in coded]
    leading, rest = (
        Block(
            block.size,
            dense[part],
            block.places[rows],
            tuple(replace(group, values=pair[part]) for group, pair in zip(coded, values, strict=True)),
        ).sums_by(codes, count, ones)
        for part in (0, 1)
    )
    return DoubleDouble.of(np.where(wanted, leading.T, 0.0)) + np.where(wanted, rest.T, 0.0)


def _split(values: Floats | DoubleDouble) -> tuple[Floats, Floats]:
    """A leading part, on a grid so coarse that its sums are exact, and the rest."""
    whole = high(values)
    largest = np.abs(whole).max(axis=-1, keepdims=True, initial=0.0, where=np.isfinite(whole))
    rounder = 3.0 * power_of_two(largest * whole.shape[-1])
    leading = whole + rounder
    leading -= rounder
    rest = whole - leading
    return leading, rest + values.low if isinstance(values, DoubleDouble) else rest
