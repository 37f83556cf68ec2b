"""The expected texts are R's. tests/model/test_summary.py holds many more, in whole tables."""

from math import inf, nan

import pytest

from betahat.tables import numbers


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([1, 2.5, -30.25], ["1.00", "2.50", "-30.25"]),
        ([100000.0], ["1e+05"]),
        ([99999.0], ["99999"]),
        ([123456.7, 1], ["123457", "1"]),
        ([0.0001], ["1e-04"]),
        ([0.0001234], ["0.0001234"]),
        ([1e-8, 1234.56], ["1.000e-08", "1.235e+03"]),
        ([9.99999], ["10"]),
        ([-0.0, nan, inf, -inf], ["0", "NaN", "Inf", "-Inf"]),
        ([1.7976931348623157e308, 5e-324], ["1.798e+308", "4.941e-324"]),
        ([], []),
    ],
)
def test_a_column_shares_one_notation(values, texts):
    assert numbers.significant(4)(values) == texts


def test_p_values():
    assert numbers.p_values()([0, 0.0149, 0.2562]) == ["<2e-16", "0.0149", "0.2562"]
    assert numbers.p_values()([0, 1.21e-8, 0.0211]) == ["< 2e-16", "1.21e-08", "0.0211"]
    assert [numbers.p_value(p) for p in (1e-20, 4.5531e-10, 1, nan)] == ["< 2.2e-16", "4.553e-10", "1", "NA"]


def test_stars_include_their_bounds():
    assert [numbers.stars(p) for p in (0.001, 0.01, 0.05, 0.1, 0.11, nan)] == ["***", "**", "*", ".", "", ""]
