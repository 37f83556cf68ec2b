"""How a comparison writes its numbers and its stars."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from betahat.errors import BetahatError, check_count, option
from betahat.tables import numbers

_MOST_DIGITS = 17


@dataclass(frozen=True)
class Digits:
    count: int
    fixed: bool
    """Whether they are decimals, and not significant ones."""

    @staticmethod
    def of(digits: int | None, decimals: int | None) -> "Digits":
        if decimals is None:
            check_count("digits", digits := 4 if digits is None else digits, 1)
            return Digits(min(int(digits), _MOST_DIGITS), fixed=False)
        if digits is not None:
            raise BetahatError(
                f"Give {option('digits')} (significant digits) or {option('decimals')}, not both."
            )
        check_count("decimals", decimals, 0)
        if decimals > _MOST_DIGITS:
            raise BetahatError(f"{option('decimals')} can be at most {_MOST_DIGITS}, not {decimals}.")
        return Digits(int(decimals), fixed=True)

    def number(self, value: float) -> str:
        return numbers.decimals(self.count)([value])[0] if self.fixed else numbers.number(value, self.count)

    def share(self, value: float) -> str:
        return numbers.decimals(self._places)([value])[0]

    def p_value(self, value: float) -> str:
        if not self.fixed or math.isnan(value):
            return numbers.p_value(value, self.count)
        places = self._places
        return f"<{10**-places:.{places}f}" if value < 10**-places else f"{value:.{places}f}"

    @property
    def _places(self) -> int:
        """Of a number between 0 and 1, which the decimals that suit large estimates would round away."""
        return max(self.count, 2) if self.fixed else self.count

    def hides(self, value: float) -> bool:
        """Whether a number that is not 0 is written as 0."""
        return self.fixed and value != 0 and round(value, self.count) == 0


@dataclass(frozen=True)
class Stars:
    levels: tuple[float, ...] | None
    """A star for each one that a p-value is below, the largest first. None stands for R's codes."""

    @staticmethod
    def of(stars: object) -> "Stars":
        if stars is None or isinstance(stars, int | np.bool_):
            return Stars(None if stars else ())
        levels = (
            list(stars) if isinstance(stars, Iterable) and not isinstance(stars, Mapping | str) else [stars]
        )
        usable = {float(level) for level in levels if isinstance(level, Real) and 0 < float(level) < 1}
        if len(usable) != len(levels):
            raise BetahatError(
                f"{option('stars')} takes different levels between 0 and 1, as in "
                f"{option('stars', (0.1, 0.05, 0.01))}, not {stars!r}."
            )
        return Stars(tuple(sorted(usable, reverse=True)))

    def mark(self, p: float) -> str:
        return numbers.stars(p) if self.levels is None else "*" * sum(p < level for level in self.levels)

    @property
    def legend(self) -> str:
        if self.levels is None:
            return numbers.STARS_LEGEND
        written = (np.format_float_positional(level) for level in self.levels)
        return ", ".join(f"{'*' * count} p < {level}" for count, level in enumerate(written, 1))
