"""Steps of arithmetic, rounded so that a reader who works from the digits shown gets the result shown.

A quantity has the same digits wherever it appears, and gains more only if some step needs them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from betahat.tables import maths
from betahat.tables.maths import Maths

MOST_DIGITS = 15


@dataclass(eq=False)
class Quantity:
    symbol: Maths
    value: Any
    """An `int` is exact."""
    digits: int
    whole_below: float = 1e6
    """Up to here it is shown to the unit at least, which asks as many digits of the steps before it."""

    def shown(self, digits: int | None = None) -> Maths:
        if math.isnan(self.value):
            return maths.symbol("undefined")
        return maths.number(self.value, digits or self.digits, self.whole_below)

    def is_rounding_of(self, value: float) -> bool:
        """Whether `value` rounds to what is shown, with a tie going either way."""
        shown = self.shown()
        unit = 10.0 ** (math.floor(math.log10(abs(shown.value))) + 1 - self.digits) if shown.value else 0.0
        if "e" not in shown.text:  # a whole number is written out in full
            unit = min(unit, 1.0)
        return replace(self, value=value).shown().value == shown.value or (
            abs(value - self.value) <= 1e-14 * abs(value) and abs(value - shown.value) <= 0.5001 * unit
        )


@dataclass(frozen=True)
class WorkedStep:
    """result = `formula` = `arithmetic` of the inputs' numbers = the result's number."""

    name: str
    result: Quantity
    formula: Maths | None = None
    arithmetic: Callable[..., Maths] | None = None
    inputs: Sequence[Quantity] = ()
    checkable: bool = True
    """False where the arithmetic is only begun, as a long sum is, or is a look-up in a table."""

    def sides(self) -> list[Maths]:
        shown = self.arithmetic is not None and (not self.checkable or self._reproduced())
        sides = [self.result.symbol, self.formula, self._worked() if shown else None, self.result.shown()]
        return list({side.text: side for side in sides if side is not None}.values())

    def refine(self) -> bool:
        """If the step needs it, gives one more digit to the input whose rounding matters most."""
        if self.arithmetic is None or not self.checkable or self._reproduced():
            return False
        if not self._reproduced(self.inputs):  # its terms cancel, and `sides` leaves the arithmetic out
            return False
        now = self._worked().value
        rounded = [q for q in self.inputs if q.shown().value != q.shown(MOST_DIGITS).value]
        max(rounded, key=lambda q: abs(self._worked([q]).value - now)).digits += 1
        return True

    def _worked(self, in_full: Sequence[Quantity] = ()) -> Maths:
        assert self.arithmetic is not None
        return self.arithmetic(*(q.shown(MOST_DIGITS if q in in_full else None) for q in self.inputs))

    def _reproduced(self, in_full: Sequence[Quantity] = ()) -> bool:
        worked = self._worked(in_full).value
        return (
            math.isfinite(worked) and math.isfinite(self.result.value) and self.result.is_rounding_of(worked)
        )


def step(name: str, result: Quantity, arithmetic: Callable[..., Maths], *inputs: Quantity) -> WorkedStep:
    """One whose formula is the same arithmetic on the inputs' symbols."""
    return WorkedStep(name, result, arithmetic(*(each.symbol for each in inputs)), arithmetic, inputs)


def settle_digits(steps: Sequence[WorkedStep]) -> None:
    """The last steps go first, since the digits that they need are asked of the earlier ones in turn."""
    while any(each.refine() for each in reversed(steps)):
        pass
