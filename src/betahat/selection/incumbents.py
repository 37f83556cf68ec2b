"""The best models so far, of each size and by each criterion, and the work that a search has left."""

from collections.abc import Callable, Sequence

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.errors import LimitError, option
from betahat.linalg.reduced_rows import FLOOR
from betahat.selection.criteria import Criterion

_TIE = 1e-11  # relative, in the RSS


class Incumbents:
    """Size counts terms and the criteria count columns, so a criterion's best model need not have the least
    RSS of its size. A model is wanted if its RSS is under the bar for its size or the bar for its rank."""

    def __init__(
        self,
        most: int,
        columns: int,
        criteria: Sequence[Criterion],
        budget: float,
        advance: Callable[[float], object],
    ) -> None:
        self.most, self.criteria = most, criteria
        self.size_bars: Floats = np.full(most + 1, np.inf)
        self.by_size: dict[int, Mask] = {}
        self.rank_bars: Floats = np.full(columns, np.inf if criteria else -np.inf)
        """They fall as the rank rises."""
        self.by_criterion: dict[int, Mask] = {}
        self._criterion_bars = np.full((len(criteria), columns), np.inf)
        self._budget, self._spent, self._advance = budget, 0.0, advance

    def bar(self, sizes: slice, least_rank: int) -> float:
        """No model of these sizes, and of this rank or more, is wanted unless its RSS is under this."""
        return max(float(self.size_bars[sizes].max()), self.rank_bars.item(least_rank))

    def offer(self, terms: Mask, rss: float, rank: int) -> None:
        if (size := int(np.count_nonzero(terms))) > self.most:
            return
        if rss < self.size_bars[size]:
            self.size_bars[size], self.by_size[size] = rss * (1 - _TIE) - FLOOR, terms
        if rss < self.rank_bars[rank]:
            for at in (rss < self._criterion_bars[:, rank]).nonzero()[0].tolist():
                criterion = self.criteria[at]
                bars = criterion.rss_at(criterion.score(rss, rank)) * (1 - _TIE)
                self._criterion_bars[at], self.by_criterion[at] = np.where(bars > FLOOR, bars, -np.inf), terms
            self.rank_bars = self._criterion_bars.max(axis=0)

    def spend(self, work: float) -> None:
        """Work is counted in numbers updated, so that the same search always ends the same way."""
        self._spent += work
        self._advance(work)
        if self._spent > self._budget:
            raise LimitError(
                f"The exact search outgrew its work budget of {self._budget:.3g} before it could be sure of "
                f"every size up to {self.most}. Give a smaller {option('max_size')}, offer fewer terms, "
                f"search stepwise (step), or raise the {option('budget')}."
            )
