"""Searches with `subset` and `contrasts`."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import betahat as bh


def sample():
    random = np.random.default_rng(2)
    x, z, noise = random.normal(size=(3, 150))
    a, b = random.choice(list("pqr"), 150), random.choice(list("uvw"), 150)
    return pl.DataFrame({"y": x * (a == "q") + (b == "u") + 2 + noise, "x": x, "z": z, "a": a, "b": b})


@pytest.mark.parametrize("search", [bh.step, bh.subsets])
@pytest.mark.parametrize("formula", ["y ~ a * x + b + z", "y ~ 0 + a + b + a:x"])
def test_a_subset_is_the_filtered_table(search, formula):
    found, wanted = (
        search(formula, sample(), subset="z < 1"),
        search(formula, sample().filter(pl.col("z") < 1)),
    )
    assert found.terms == wanted.terms and found.best(1).n == wanted.fit.n
    assert found.table["rss"].to_list() == pytest.approx(wanted.table["rss"].to_list())
    assert bh.cv(found, 5, 1).mse == pytest.approx(bh.cv(wanted, 5, 1).mse)
    assert "Subset: z < 1" in str(found)
    with pytest.raises(bh.BetahatError, match="brings its own subset"):
        search(found.full, subset="z < 0")


@pytest.mark.parametrize("coding", ["sum", "helmert", "poly"])
@pytest.mark.parametrize(("start", "terms"), [("0", ["a", "b", "z"]), ("1", ["z", "a:x", "a:b"])])
def test_each_model_is_the_one_that_lm_fits(start, terms, coding):
    def rss(some):
        used = {name: coding for name in "ab" if name in "".join(some)}
        return bh.lm(f"y ~ {' + '.join([start, *some])}", sample(), contrasts=used).rss

    found = bh.subsets(f"y ~ {' + '.join([start, *terms])}", sample(), contrasts={"a": coding, "b": coding})
    for size in (1, 2, 3):
        least = min(map(rss, combinations(terms, size)))
        assert found.table.filter(size=size)["rss"][-1] == pytest.approx(least)
        assert found.best(size).rss == pytest.approx(least)
