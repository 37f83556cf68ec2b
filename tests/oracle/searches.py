"""Random small selection problems, and the searches done the slow way, by fitting every model."""

import math
from itertools import combinations

import numpy as np
import polars as pl
from scipy import stats

import betahat as bh

FORMULAS = [
    "x + z + u + v + a + b + t",
    "x + twice + z + total + u + a + flat",
    "x + near + z + u + v + t + nearer",
    "x * a + z * b + u",
    "(x + a + b)^2 + z",
    "a * b + coarse + x + z + u",
    "0 + a + b + x + z + u + v",
    "0 + x + z + u + v + flat + t",
    "0 + x + x:a + b + z + u",
    "a:b + x + z + u + v + t",
    "x:z + x:a + x:b + u + v + t",
    "a / x + b + z + u + v",
    "year + I(year^2) + I(year^3) + x + z + u + offset(v)",
    "poly(x, 2) + z + u * v + single + b",
]


def sample(seed, n=None):
    """A formula, its data and its weights."""
    random = np.random.default_rng(seed)
    n = n or int(random.integers(30, 70))
    data = {name: random.normal(size=n) + random.uniform(-3, 3) for name in "xzuvt"}
    x, z = data["x"], data["z"]
    a, b = random.permutation(n) % 4, random.choice(3, n, p=[0.5, 0.35, 0.15])
    data |= {"a": np.array(list("pqrs"))[a], "b": np.array(list("klm"))[b], "coarse": a < 2}
    data |= {"twice": 2 * x, "total": x + z, "flat": np.full(n, 0.1), "single": (x + z).astype(np.float32)}
    data |= {"near": x + 1e-4 * random.normal(size=n), "nearer": z + 1e-8 * random.normal(size=n)}
    data |= {"year": random.integers(1990, 2020, n), "w": random.uniform(0.2, 3, n) * (np.arange(n) != 5)}
    signals = np.array([x, z, data["u"], data["t"], a, b, x * a, x * z, 1e8 * (data["nearer"] - z)])
    data["y"] = (random.normal(size=9) * (random.random(9) < 0.4)) @ signals + random.normal(size=n)
    return f"y ~ {FORMULAS[seed % len(FORMULAS)]}", pl.DataFrame(data), "w" if seed % 3 == 0 else None


def numbers(rows, count, real=0, seed=0, shared=0.5):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, count)) + shared * random.normal(size=(rows, 1))
    y = x[:, :real].sum(axis=1) + random.normal(size=rows)
    return pl.DataFrame({"y": y, **{f"x{j}": column for j, column in enumerate(x.T)}})


def noise(rows, count, seed=0):
    values = np.random.default_rng(seed).normal(size=(count + 1, rows))
    return pl.DataFrame({"y": values[0], **{f"x{j}": column for j, column in enumerate(values[1:])}})


def uneven(seed):
    """Data for terms that differ in width, with effects near what the criteria ask for."""
    random = np.random.default_rng(seed)
    n = int(random.integers(60, 90))
    data = {name: random.normal(size=n) for name in "xzuvt"}
    codes = {name: random.permutation(n) % levels for name, levels in {"a": 3, "b": 6, "g": 10}.items()}
    signals = [*data.values(), data["x"] ** 2, data["z"] * (codes["a"] - 1)]
    signals += [random.normal(size=10)[code] for code in codes.values()]
    sizes = random.uniform(0, 0.6, 10) * (random.random(10) < random.random())
    data |= {name: np.char.add(name, code.astype(str)) for name, code in codes.items()}
    data |= {"twice": 2 * data["x"], "total": data["x"] + data["z"], "half": codes["g"] < 5}
    return pl.DataFrame({"y": sizes @ np.array(signals) + random.normal(size=n), **data})


class Models:
    """Fits any set of a formula's terms from scratch."""

    def __init__(self, formula, data, weights=None):
        self.terms = bh.lm(formula, data, weights=weights)._model.design.terms
        self.labels, self.data, self.weights, self.fits = self.terms.labels, data, weights, {}

    def fit(self, chosen):
        chosen = frozenset(chosen)
        if chosen not in self.fits:
            formula = self.terms.keep(map(self.labels.index, chosen)).written_out()
            self.fits[chosen] = bh.lm(formula, self.data, weights=self.weights)
        return self.fits[chosen]

    def whole(self, chosen):
        """Whether every interaction has the terms that it contains."""
        parts = {label: set(label.split(":")) for label in self.labels}
        return all(inner in chosen for outer in chosen for inner in parts if parts[inner] < parts[outer])

    def least_rss(self, most=None, keep=()):
        found = {}
        for size in range(1, (most or len(self.labels)) + 1):
            sets = [s for s in combinations(self.labels, size) if self.whole(s) and set(keep) <= set(s)]
            if rss := [self.fit(s).rss for s in sets if self.fit(s).df_resid]:
                found[size] = min(rss)
        return found

    def scores(self, most=None, keep=()):
        """For each criterion, the score of every subset. The least is the best."""
        sizes = range((most or len(self.labels)) + 1)
        sets = [s for size in sizes for s in combinations(self.labels, size)]
        fits = {frozenset(s): self.fit(s) for s in sets if self.whole(s) and set(keep) <= set(s)}
        variance = self.fit(self.labels).rse ** 2
        rules = {
            "aic": lambda fit: fit.aic,
            "bic": lambda fit: fit.bic,
            "adj_r2": lambda fit: fit.rse,
            "cp": lambda fit: fit.rss / variance + fit.n - 2 * fit.df_resid,
        }
        return {name: {s: rule(fit) for s, fit in fits.items()} for name, rule in rules.items()}

    def steps(self, direction, criterion, alpha=None, keep=()):
        """The sets of terms that a stepwise search passes through."""
        path = [frozenset(keep if direction == "forward" else self.labels)]
        while (after := self._next(path[-1], direction, criterion, alpha, keep)) not in (None, *path):
            path.append(after)
        return path

    def _next(self, now, direction, criterion, alpha, keep):
        fit = self.fit(now)
        ways = {"forward": [False], "backward": [True], "both": [True, False]}[direction]
        moves = [now ^ {term} for term in self.labels if term not in keep and (term in now) in ways]
        moves = [move for move in moves if self.whole(move) and self.fit(move).df_resid]
        level = [move for move in moves if self.fit(move).df_resid == fit.df_resid]
        if redundant := [move for move in level if move < now and self.fit(move).rss < fit.rss * (1 + 1e-7)]:
            return redundant[-1]
        moves = [move for move in moves if move not in level]

        def score(terms):
            other = self.fit(terms)
            return getattr(other, criterion) if criterion in ("aic", "bic") else math.log(other.rse)

        if criterion != "p":
            best = _first_least(moves, score)
            return best if best is not None and score(best) < score(now) - 1e-9 else None
        for leaving in ways:
            p = {move: p_value(fit, self.fit(move)) for move in moves if (move < now) == leaving}
            best = _first_least(p, {m: math.log(v) * (-1 if leaving else 1) for m, v in p.items()}.get)
            if best is not None and (
                score(best) < score(now) if alpha is None else (p[best] > alpha) == leaving
            ):
                return best
        return None


def p_value(one, other):
    large, small = sorted((one, other), key=lambda fit: fit.df_resid)
    df = small.df_resid - large.df_resid
    return stats.f.sf((small.rss - large.rss) / df / large.rse**2, df, large.df_resid) if df else math.nan


def _first_least(items, key):
    least = min(map(key, items), default=None)
    return next((item for item in items if key(item) <= least + 5e-13), None)
