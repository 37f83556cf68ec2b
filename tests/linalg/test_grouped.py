from functools import reduce

import numpy as np
import pytest

from betahat.linalg import NOWHERE, Block, Coded, GroupedMoments, moments_by
from betahat.linalg.grouped import sorting_order


def block_of(random, rows, width, levels, weighted):
    """A constant, numbers, a factor's contrasts, and the response."""
    dense = np.vstack([np.ones(rows), random.normal(3, 1, (width + 1, rows))])
    size = width + 2 + max(levels - 1, 0)
    places = np.array([NOWHERE, *range(width + 1, size - 1)])
    coded = (Coded(random.integers(levels, size=rows), places),) if levels else ()
    weights = random.uniform(0.1, 4, rows) if weighted else None
    return Block(size, dense, np.array([*range(width + 1), size - 1]), coded, weights)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("rows", "width", "levels", "count"),
    [
        (3000, 2, 0, 700),
        (900, 1, 9, 500),
        (3000, 20, 0, 3),
        (5000, 1, 6, 40),
        (6000, 3, 150, 4),
        (1, 1, 0, 5),
        (900, 0, 0, 1),
        (700, 110, 0, 3),
    ],
)
def test_merged_blocks_give_each_groups_products(rows, width, levels, count, weighted, ordered):
    random = np.random.default_rng(rows)
    block, codes = (
        block_of(random, rows, width, levels, weighted),
        (random.random(rows) ** 3 * count).astype(int),
    )
    codes = np.sort(codes) if ordered else codes
    parts = (moments_by(block.take(some), codes[some], count) for some in np.array_split(np.arange(rows), 3))
    moments, matrix = reduce(GroupedMoments.merge, parts), block.weighted().expanded()
    expected = [matrix[:, codes == group] @ matrix[:, codes == group].T for group in range(count)]
    np.testing.assert_allclose(moments.grams(), expected, rtol=1e-13)
    assert moments.n.tolist() == np.bincount(codes, minlength=count).tolist()


@pytest.mark.parametrize("count", [3, 300, 70_000, 1 << 33])
def test_sorting_keeps_the_order_within_a_code(count):
    codes = np.random.default_rng(0).integers(count, size=500).repeat(2)
    assert sorting_order(codes).tolist() == codes.argsort(kind="stable").tolist()
