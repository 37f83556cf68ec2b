"""Data that breaks one assumption of regression at a time."""

import numpy as np
from scipy import signal

RNG = np.random.default_rng(0)
COMMON = RNG.normal(size=80)
COLLINEAR = {
    name: COMMON + share * RNG.normal(size=80) + 3
    for name, share in {"y": 1, "a": 0.1, "b": 0.1, "c": 3}.items()
}
COLLINEAR |= {
    "w": RNG.uniform(1, 3, 80),
    "g": np.array([*"pqr"])[np.digitize(COLLINEAR["c"] + COMMON, [2, 4])],
}


BREAKS = {
    "linearity": lambda x, e, size: e + 1.2 * size * (x - 3) ** 2,
    "independence": lambda x, e, size: signal.lfilter([1], [1, -0.7 * size], e),
    "constant variance": lambda x, e, size: e * x ** (1.5 * size),
    "normality": lambda x, e, size: np.expm1(size * e) / size,
}


def sample(rng, n, broken=None, size=1.0):
    x, e = rng.uniform(1, 5, n), rng.normal(size=n)
    errors = BREAKS[broken](x, e, size) if broken else e
    return {"y": 60 + 4 * x + errors, "x": x, "t": np.arange(n) / n, "g": rng.choice([*"abc"], n)}
