"""Data for the tests of plots and reports, and ways to read numbers back from a figure."""

from functools import cache
from importlib import resources

import numpy as np
import polars as pl
from matplotlib.text import Text

import betahat as bh

PENGUINS = pl.read_csv(resources.files("betahat") / "io/examples/penguins.csv", null_values="NA")
AWKWARD = ("<script>", "a|b", "50%_x", "$x^$")
LONG = "average_daily_household_electricity_consumption_in_kilowatt_hours_last_year"


def table(rows, predictors, seed=1):
    random = np.random.default_rng(seed)
    x = random.standard_normal((predictors, rows)) + 3
    return pl.DataFrame(
        {"y": x.sum(axis=0) + random.standard_normal(rows), **{f"x{i}": c for i, c in enumerate(x)}}
    )


@cache
def model(case):
    if case == "one":
        return bh.lm("body_mass_g ~ flipper_length_mm", PENGUINS)
    if case == "interactions":
        return bh.lm("body_mass_g ~ (flipper_length_mm + sex) * species", PENGUINS)
    if case in ("forty", "large"):
        return bh.lm("y ~ .", table(200, 40) if case == "forty" else table(60_000, 2))
    data = table(90, 4).rename({"y": "Доход $x^$", "x0": LONG, "x1": "<script>", "x2": "a|b", "x3": "50%_x"})
    return bh.lm(
        "`Доход $x^$` ~ .", data.with_columns(pl.Series("$x^$", ["_a", "$b^$", "</code>&amp;"] * 30))
    )


def marks(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def line(ax, gid):
    (found,) = marks(ax, gid)
    return found.get_xydata().T


def dots(ax):
    return np.concatenate([np.asarray(found.get_offsets()) for found in marks(ax, "rows")]).T


def segments(ax, gid):
    (found,) = marks(ax, gid)
    return np.array(found.get_segments())


def words(figure):
    """All its text, with the line breaks of wrapping read as spaces."""
    return " ¦ ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))
