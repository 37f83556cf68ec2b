import datetime

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from violations import sample

import betahat as bh
from betahat.diagnostics.row_order import RowOrder

FORMULA = "y ~ x + factor(h) + factor(h):x"


def table(n):
    rng = np.random.default_rng(n)
    data = sample(rng, n, "independence", 0.02) | {
        "h": rng.integers(9, size=n),
        "t": rng.integers(3 * n, size=n),
    }
    data["y"][::17] = np.nan
    return pl.DataFrame(data).with_columns(
        day=pl.col("t").cast(pl.Date), stamp=(pl.col("t") + 2**60), moment=pl.col("t").cast(pl.Datetime("us"))
    )


def numbers(data, **options):
    found = bh.check(bh.lm(FORMULA, data, weights="x"), **options)["independence"]
    return found.statistic, found.p_value, found.size


@pytest.mark.parametrize("n", [80, 90_000])
@pytest.mark.parametrize("order", ["t", "day", "stamp", "moment", "x"])
def test_it_is_the_test_of_the_sorted_table(order, n):
    data = table(n)
    wanted = numbers(ordered := data.sort(order, maintain_order=True))
    assert numbers(data, order=order) == pytest.approx(wanted, rel=1e-7)
    assert numbers(ordered, order=order) == pytest.approx(wanted, rel=1e-7)


def test_a_streamed_table_is_sorted_within_a_limit():
    data = table(3000).select("y", "x", "h", "t")
    ordered = data.sort("t", maintain_order=True)
    shuffled, streamed = (dd.from_pandas(d.to_pandas(), npartitions=4) for d in (data, ordered))
    assert numbers(shuffled, order="t") == pytest.approx(numbers(ordered), rel=1e-7)
    with pytest.raises(bh.LimitError, match="Sort the table"):
        RowOrder.of(bh.lm(FORMULA, shuffled)._model, "t", most=1000)
    assert RowOrder.of(bh.lm(FORMULA, streamed)._model, "t", most=1000).ranks is None


def test_parts_that_are_each_sorted_are_not_taken_for_a_sorted_table():
    data = table(400).select("y", "x", "h", t=np.tile(np.arange(200.0), 2) + np.repeat([0, 0.5], 200))
    streamed = dd.from_pandas(data.to_pandas(), npartitions=2)
    assert numbers(streamed, order="t") == pytest.approx(numbers(data.sort("t")), rel=1e-7)


@pytest.mark.parametrize(
    ("column", "order", "message"),
    [
        ([1, 2, None, 4, 5], "t", "'t' is missing in row 3"),
        ([datetime.date(2020, 1, 1)] * 4 + [None], "t", "missing in row 5"),
        ([*"abcde"], "t", "numbers or dates"),
        ([7] * 5, "t", "one value"),
        (range(5), "time", "no column 'time'"),
        (range(5), ["t"], "one column"),
    ],
)
def test_what_cannot_order_the_rows_is_refused(column, order, message):
    data = pl.DataFrame({"x": [1, 4, 2, 8, 5], "y": [3, 1, 4, 1, 6], "t": column})
    with pytest.raises(bh.BetahatError, match=message):
        bh.check(bh.lm("y ~ x", data), order=order)


def test_a_row_that_is_not_used_needs_no_place():
    data = pl.DataFrame({"x": [1, 4, 2, 8, 5, 3], "y": [3, 1, None, 1, 6, 2], "t": [5, 1, None, 2, 4, 3]})
    found, wanted = bh.check(bh.lm("y ~ x", data), order="t"), bh.check(bh.lm("y ~ x", data.sort("t")))
    assert found["independence"].statistic == pytest.approx(wanted["independence"].statistic)
