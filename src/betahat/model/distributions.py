"""Student's t, from `scipy.special`, which imports in a third of the time of `scipy.stats`."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from betahat.errors import check_level


@lru_cache(maxsize=256)
def _quantile(df: int, tail: float) -> float:
    return -float(special.stdtrit(df, tail))


def t_critical(df: Any, level: float) -> Any:
    """The multiple of a standard error that gives a two-sided interval at this level."""
    check_level(level)
    if isinstance(df, np.ndarray):
        distinct, places = np.unique(df, return_inverse=True)
        return -special.stdtrit(distinct, (1 - level) / 2)[places]
    return _quantile(df, (1 - level) / 2)


def t_p_value(statistic: Any, df: Any) -> Any:
    """Two-sided."""
    return 2 * special.stdtr(df, -np.abs(statistic))
