"""The pass that finds the groups reads only their keys, and still no edit goes unnoticed."""

import numpy as np
import pytest

import betahat as bh
from betahat.data.memory import COPIED_CELLS, MemoryRows
from betahat.errors import DataError


def large_table():
    random, rows = np.random.default_rng(0), COPIED_CELLS // 2
    return {"g": random.integers(4, size=rows), "x": random.random(rows), "y": random.random(rows)}


@pytest.mark.parametrize("column", ["g", "x", "y"])
def test_an_edit_after_the_fits_is_refused(column):
    table = large_table()
    fits = bh.lm_by("y ~ x", table, by="g")
    table[column][-5] = 3 - table[column][-5]
    with pytest.raises(DataError, match="has changed"):
        fits[0]


def test_an_edit_to_a_key_before_the_second_pass_is_refused():
    table = large_table()
    rows = MemoryRows(table, len(table["g"]))
    list(rows.map_keys(["g"], lambda batch: batch.size))
    table["g"][7] += 1
    with pytest.raises(DataError, match="has changed"):
        list(rows.map(lambda batch: batch.size))


def test_wide_groups_with_a_late_gap_and_an_infinite_value():
    random, rows = np.random.default_rng(1), 90_000
    table = {f"x{j}": random.normal(j, size=rows) for j in range(17)}
    table |= {"k": random.integers(9, size=rows), "y": random.normal(size=rows)}
    table["g"] = (30 * random.random(rows) ** 3).astype(int)
    table["g"][[50_001, 80_003]] = 2, 5
    table["x3"][50_001], table["x9"][80_003] = np.nan, np.inf
    fits = bh.lm_by("y ~ .", table, by="g")
    assert list(fits.failures) == [5]
    with pytest.warns(bh.BetahatWarning):
        found = fits.tidy()
    for group in (0, 2, 29):
        kept = (table["g"] == group) & ~np.isnan(table["x3"])
        columns = [values[kept] for name, values in table.items() if name not in ("g", "y")]
        expected = np.linalg.lstsq(np.column_stack([np.ones(kept.sum()), *columns]), table["y"][kept])[0]
        own = np.asarray(found["estimate"])[np.asarray(found["g"]) == group]
        np.testing.assert_allclose(own, expected, rtol=1e-8, atol=1e-12)
