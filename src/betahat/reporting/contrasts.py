"""Which comparison of predictions a coefficient is. It is proved from the coding, never assumed.

A prediction is Σ bⱼ·(a product of numbers and dummies). The comparison proposed for a coefficient takes a
slope in each of its numbers, and a difference from the baseline in each of its contrasted factors; its other
factors stay at their levels, and every other variable at 0 or its baseline. That comparison gives each
column a weight, and it is the coefficient only if those weights are 1 for its own column and 0 for the rest.

Sum, Helmert and polynomial contrasts have no baseline. Each adds up to 0 over the levels, so such a factor is
averaged over instead; and each has a comparison of levels that moves it alone.
"""

from collections import defaultdict
from typing import NamedTuple

from betahat.design import Layout
from betahat.design.layout import Parts
from betahat.formula import Node

AVERAGED = -1
"""In place of a level, the equally weighted average of them all."""


class Contrast(NamedTuple):
    across: Parts
    """The numbers whose slope it is, and the levels that it sets against their baselines or others."""
    where: Parts
    """The levels, and the numbers at 0, for which alone it holds."""


class Contrasts:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._holders: dict[tuple[Node, int], list[int]] = defaultdict(list)
        for column, parts in enumerate(layout.parts):
            for part in parts:
                self._holders[part].append(column)

    def of(self, column: int, term: range) -> Contrast | None:
        """`term` is the columns of its term."""
        layout, own = self.layout, dict(self.layout.parts[column])
        # A factor that has a column for its first level too is not coded as contrasts in this term.
        at = {
            n: k for n, k in own.items() if n in layout.codes and any(c in term for c in self._holders[n, 0])
        }
        across = {node: k for node, k in own.items() if node not in at}
        where = dict(at)
        for other in self._moved(across):
            parts, contrasted = dict(layout.parts[other]), layout.contrasted(other)
            if contrasted & at.keys():
                return None
            if other == column or any(parts.get(node, k) != k for node, k in at.items()):
                continue
            # This column moves too, unless one of its further variables makes it 0.
            rest = [node for node in parts if node not in own]
            zeros = {n: 0 for n in rest if n not in layout.codes} or {
                n: AVERAGED if n in contrasted else 0 for n in rest if parts[n]
            }
            if not zeros or any(where.get(node, k) != k for node, k in zeros.items()):
                return None
            where |= zeros
        return Contrast(tuple(across.items()), tuple(where.items()))

    def _moved(self, across: dict[Node, int]) -> list[int]:
        """The columns that hold every one of these numbers, and of these levels or else their baselines."""
        if not across:
            return list(range(self.layout.p))
        holders = (
            {*self._holders[node, k], *(self._holders[node, 0] if node in self.layout.codes else ())}
            for node, k in across.items()
        )
        return sorted(set.intersection(*holders))
