"""The preconditioner of a first pass, from a sample of the rows.

Any one gives the right answer in the end. One that already undoes the collinearity which the sample shows
lets the first pass be the only one.
"""

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg.block import NOWHERE, Block
from betahat.linalg.moments import accumulate
from betahat.linalg.precision import refine
from betahat.linalg.preconditioner import Preconditioner
from betahat.linalg.rank import ColumnTraits, decompose
from betahat.linalg.solve import LARGEST, SMALLEST

PILOT_COLUMNS = 128
_ROWS_PER_COLUMN = 4
_MANY_COPIES = 4
_WORTH_A_PILOT = 500_000  # cells


def first_preconditioner(
    sample: Block, low: Floats, top: Floats, columns: ColumnTraits, n: int
) -> Preconditioner:
    """For a pass over `n` rows. `low` and `top` are the ranges of the sample's dense columns."""
    shift = first_shift(sample, low, top) if columns.intercept else None
    replacements = _centred_slopes(sample) if sample.coded else {}
    most = min(PILOT_COLUMNS, sample.rows // _ROWS_PER_COLUMN)
    if n >= 8 * sample.rows and n * sample.size >= _WORTH_A_PILOT and min(most, len(sample.places)) >= 3:
        order = sample.places.argsort()
        if len(order) > most:  # the leading predictors, then the constant and the response
            order = np.delete(order, slice(most - 2, -2))
        pilot, places = _pilot(sample, order, shift, columns, n), sample.places[order]
        if pilot is not None and pilot.mix is not None:
            replacements |= {places[j]: (places, t) for j, t in zip(pilot.replaced, pilot.mix.T, strict=True)}
    if not replacements:
        return Preconditioner(shift)
    replaced = np.array(sorted(replacements))
    mix = np.zeros((sample.size, len(replaced)))
    for column, place in zip(mix.T, replaced, strict=True):
        column[replacements[place][0]] = replacements[place][1]
    return Preconditioner(shift, None, replaced, mix)


def first_shift(sample: Block, low: Floats, top: Floats) -> Floats:
    shift = np.zeros(sample.size)
    # Kept within the range, a constant column's mean is that constant, and its shifted values are 0.
    shift[sample.places] = np.fmin(np.fmax(np.add.reduce(sample.dense, 1) / sample.rows, low), top)
    shift[sample.places[0]] = 0.0
    return shift


def rows_repeat(sample: Block, n: int) -> bool:
    """Whether a row typically has many copies among the `n`, going by the equal pairs in a sample."""
    step = sample.rows // 2048 + 1
    columns = np.vstack([sample.dense[:, ::step], *(group.codes[::step] for group in sample.coded)])
    keys = (columns * np.cos(np.arange(len(columns)))[:, None]).sum(axis=0)
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts @ (counts - 1)) * n > _MANY_COPIES * len(keys) ** 2


def _centred_slopes(sample: Block) -> dict[int, tuple[Indices, Floats]]:
    """Columns of T, as places and values, that do for a slope within a group what the shift does for a
    dense column: with years or timestamps, each would otherwise nearly repeat its group's indicator."""
    found = {}
    for _, slopes, indicators in sample.slopes():
        values = slopes.scaled(np.ones(sample.rows))
        if 10 * values.std() < abs(mean := values.mean()) < LARGEST**0.25:
            for pair in np.column_stack([indicators.places, slopes.places]):
                if NOWHERE not in pair:
                    found[pair[1]] = pair, np.array([-mean, 1.0])
    return found


def _pilot(
    sample: Block, order: Indices, shift: Floats | None, columns: ColumnTraits, n: int
) -> Preconditioner | None:
    places = sample.places[order]
    block = Block.of(sample.dense[order], sample.weights)
    preconditioner = Preconditioner(None if shift is None else shift[places])
    gram = accumulate(preconditioner.apply(block)).gram()
    squares = gram.diagonal()
    if not ((squares < LARGEST) & ((squares > SMALLEST) | (squares == 0))).all():
        return None
    among = columns.subset(places, lambda weights, norms: np.zeros(weights.shape[1]))
    found = decompose(gram, n, preconditioner, among)
    better, solution = refine(found, among), found.solution
    # If a few of many columns explain most of the response, all of them may explain nearly all of it.
    if better is None and len(order) < len(sample.places) and solution.residual_norm < found.norms[-1] / 2:
        return Preconditioner(None, None, np.array([len(places) - 1]), solution._outer[:, -1:])
    return better
