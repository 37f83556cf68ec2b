"""Data, and R's answers, for the tests of means, slopes and the delta method."""

import json
from importlib import resources
from pathlib import Path

import numpy as np
import polars as pl

import betahat as bh

ORACLE = json.loads((Path(__file__).parent / "oracle/effects.json").read_text())
PENGUINS = (
    pl.read_csv(resources.files("betahat") / "io/examples/penguins.csv", null_values="NA")
    .drop_nulls()
    .rename(
        {
            "body_mass_g": "mass",
            "flipper_length_mm": "flipper",
            "bill_length_mm": "bill",
            "bill_depth_mm": "depth",
        }
    )
    .with_columns(late=(pl.col("year") > 2007).cast(int))
)


def fitted(case):
    return bh.lm(case["formula"], PENGUINS, weights=case.get("weights"), vcov=case["vcov"])


def table(rows=240, seed=1):
    random = np.random.default_rng(seed)
    x, z = random.uniform(1, 9, rows), random.uniform(1, 3, rows)
    g = random.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2])
    return pl.DataFrame(
        {
            "y": np.sin(x) + x * z / 3 + (g == "b") * x / 4 + random.normal(size=rows),
            "x": x,
            "z": z,
            "g": g,
            "h": random.choice(["p", "q"], rows, p=[0.7, 0.3]),
            "flag": (random.random(rows) < 0.2).astype(int),
            "truth": random.random(rows) < 0.4,
            "dose": random.choice([0.5, 1, 2], rows),
            "day": np.datetime64("2020-01-01") + random.integers(900, size=rows),
            "site": random.integers(12, size=rows) ** 2 // 9,
            "w": random.uniform(0.5, 2, rows),
        }
    )


def column(result, name="estimate"):
    return np.asarray(result.table[name], float)


def assert_same(got, wanted, rtol=1e-10):
    for name in ("estimate", "std_error"):
        assert np.isfinite(column(wanted, name)).all()
        np.testing.assert_allclose(column(got, name), column(wanted, name), rtol=rtol)


def reloaded(fit, folder):
    fit.save(folder / "model.json")
    return bh.load(folder / "model.json")
