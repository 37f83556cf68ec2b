"""The best model so far of each size, and the work that a search has left."""

from collections.abc import Callable

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.errors import LimitError
from betahat.linalg.space import FLOOR

_TIE = 1e-11  # relative, in the RSS


class Records:
    def __init__(self, most: int, budget: float, advance: Callable[[float], object]) -> None:
        self.most = most
        self.bars: Floats = np.full(most + 1, np.inf)
        """For each size, the RSS that a model must be under to set a record."""
        self.holders: dict[int, Mask] = {}
        self._budget, self._spent, self._advance = budget, 0.0, advance

    def offer(self, terms: Mask, rss: float) -> None:
        size = int(np.count_nonzero(terms))
        if size <= self.most and rss < self.bars[size]:
            self.bars[size], self.holders[size] = rss * (1 - _TIE) - FLOOR, terms

    def spend(self, work: float) -> None:
        """Work is counted in numbers updated, so that the same search always ends the same way."""
        self._spent += work
        self._advance(work)
        if self._spent > self._budget:
            raise LimitError(
                f"The exact search outgrew its work budget of {self._budget:.3g} before it could be sure of "
                f"every size up to {self.most}. Give a smaller max_size, offer fewer terms, "
                "search stepwise (step), or raise the budget."
            )
