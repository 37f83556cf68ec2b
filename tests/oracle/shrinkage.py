"""Awkward problems for penalised fits, and their optimality conditions, worked out from the rows."""

from fractions import Fraction

import numpy as np
import polars as pl

KINDS = (
    "plain",
    "duplicated",
    "constant",
    "near",
    "dependent",
    "tied",
    "binary",
    "wide",
    "wide binary",
    "square",
    "perfect",
    "units",
)


def problem(kind, seed):
    """Columns x0, x1, ..., a response y, weights w and four folds."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    n, p = random.integers(30, 90), random.integers(5, 13)
    if kind.startswith("wide"):
        n, p = random.integers(8, 25), random.integers(30, 80)
    elif kind == "square":
        n = p + random.integers(-1, 3)
    x = random.normal(size=(n, p)) + random.uniform(0, 2) * random.normal(size=(n, 1))
    if kind.endswith("binary"):
        x = (x > 0.5).astype(float)
    elif kind == "duplicated":
        x[:, 2], x[:, 3], x[:, 4] = x[:, 0], 1 - 3 * x[:, 0], x[:, 1]
    elif kind == "constant":
        x[:, 0], x[:, 3], x[:, 4] = 0.1, 0.0, np.arange(n) == 0
    elif kind == "near":
        x[:, 1] = x[:, 0] + 10 ** random.uniform(-9, -2) * random.normal(size=n)
        x[:, 4] = x[:, 2] - x[:, 3] + 10 ** random.uniform(-9, -2) * random.normal(size=n)
    elif kind == "dependent":
        x[:, 2], x[:, 4] = x[:, 0] + x[:, 1], x[:, 0] - x[:, 3]
    y = x[:, :5] @ random.normal(size=5) + (kind != "perfect") * random.normal(size=n) + 3
    if kind == "tied":  # a factorial design and its halves, with equal effects
        levels = (np.arange(32)[:, None] >> np.arange(5) & 1) * 2.0 - 1
        x = random.permutation(np.hstack([levels, (levels + np.roll(levels, 1, axis=1)) / 2]), axis=1)
        n, y = 32, levels @ random.choice([-1.0, 1.0], 5) + levels.prod(axis=1)
    elif kind.endswith("binary"):
        y = y.round() + (np.arange(n) < 2)
    elif kind == "units":
        x = (x + 1e3 * random.normal(size=p)) * 10.0 ** random.integers(-8, 9, p)
    frame = pl.DataFrame({f"x{at}": column for at, column in enumerate(x.T)})
    return frame.with_columns(y=y, w=random.uniform(0.2, 3, n), fold=np.arange(n) % 4)


def standardized(frame, weighted=False, intercept=True):
    """The columns as they stand and as they are penalised, the response, its scale and the rows' shares."""
    x, y = frame.select("^x.*$").to_numpy(), frame["y"].to_numpy()
    shares = frame["w"].to_numpy() / frame["w"].sum() if weighted else np.full(len(y), 1 / len(y))
    centred = x - x[0] - shares @ (x - x[0])
    spread = np.sqrt(shares @ np.square(y - intercept * (shares @ y)))
    return centred if intercept else x, np.sqrt(shares @ centred**2), y, spread, shares


def violation(frame, slopes, penalty, l1_ratio, weighted=False, intercept=True, kept=()):
    """The worst breach of the conditions, in standard deviations of the response."""
    x, deviations, y, spread, shares = standardized(frame, weighted, intercept)
    residual = y - intercept * (shares @ y) - x @ slopes
    gradient = (shares * residual) @ x / np.where(deviations > 0, deviations, 1.0)
    penalties = np.where(np.isin(np.arange(len(slopes)), kept) | (deviations == 0), 0.0, penalty)
    gradient -= penalties * (1 - l1_ratio) * slopes * deviations / spread
    bound = penalties * l1_ratio
    return (
        np.where(slopes, np.abs(gradient - bound * np.sign(slopes)), np.abs(gradient) - bound).max() / spread
    )


def exact_slopes(frame, signs, penalty, l1_ratio):
    """The solution that has these signs, in rational arithmetic but for the standard deviations."""
    _, deviations, _, spread, _ = standardized(frame)
    active = np.flatnonzero(signs)
    columns = np.vectorize(Fraction)(frame.select(*(f"x{at}" for at in active), "y").to_numpy())
    columns = columns - columns.sum(axis=0) / len(columns)
    system = (columns.T @ columns)[:-1] / len(columns)
    for place, at in enumerate(active):
        variance = system[place, place]
        system[place, place] += Fraction(penalty * (1 - l1_ratio) / spread) * variance
        root = Fraction(deviations[at])
        root = (root + variance / root) / 2  # Newton's step doubles its digits
        system[place, -1] -= Fraction(penalty * l1_ratio * signs[at]) * root
    for place in range(len(active)):
        row = system[place] / system[place, place]
        system -= np.outer(system[:, place], row)
        system[place] = row
    slopes = np.zeros(len(signs))
    slopes[active] = system[:, -1]
    return slopes
