import numpy as np
import pytest

from betahat.linalg import kernels

shapes = pytest.mark.parametrize(
    ("count", "length"),
    [
        (1, 700),
        (2, 5),
        (2, 600),
        (3, 512),
        (7, 1029),
        (17, 520),
        (18, 2048),
        (35, 1543),
        (101, 600),
        (145, 600),
    ],
)


def whole_numbers(*shape):
    """Their products are exact, in whatever order they are summed."""
    return np.random.default_rng(shape).integers(-99, 99, shape)


@shapes
def test_products_are_those_of_integer_arithmetic(count, length):
    rows, matrix = whole_numbers(count, length), whole_numbers(4, count)
    dense = kernels.stack(list(rows), length)
    np.testing.assert_array_equal(dense, rows)
    np.testing.assert_array_equal(kernels.cross_products(dense), rows @ rows.T)
    np.testing.assert_array_equal(kernels.product(matrix.astype(float), dense), matrix @ rows)


@pytest.mark.parametrize("length", [512, 515, 4099])
def test_long_rows_start_on_a_cache_line(length):
    assert [row.ctypes.data % 64 for row in kernels.empty(3, length)] == [0, 0, 0]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16, ">f8"])
def test_long_rows_are_gathered_and_short_ones_are_not(dtype):
    long, places = whole_numbers(2000).astype(dtype), np.arange(1, 2000, 3)
    short = whole_numbers(len(places))
    np.testing.assert_array_equal(kernels.stack_at([long, short], places), [long[places], short])


@pytest.mark.parametrize("length", [0, 300, 20_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_sums_by_code_are_products_with_indicators(length, weighted):
    rows, codes, factor = whole_numbers(3, length), whole_numbers(length) % 7, whole_numbers(1, length)[0]
    indicators = np.equal.outer(codes, np.arange(9)) * (factor[:, None] if weighted else 1)
    sums = kernels.sums_by_code([None, *rows.astype(float)], codes, 9, factor * 1.0 if weighted else None)
    np.testing.assert_array_equal(sums, np.vstack([np.ones(length), rows]) @ indicators)
