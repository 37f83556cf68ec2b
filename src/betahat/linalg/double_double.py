"""Arithmetic to about 32 digits on pairs of float64 arrays ("double-double").

`np.longdouble` is no substitute: it is float64 on Windows and Apple silicon.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from betahat.arrays import Floats

_UPPER_HALF = np.int64(-1 << 27)

Operand: TypeAlias = "DoubleDouble | Floats | float"


@dataclass(slots=True)
class DoubleDouble:
    """The unevaluated sum `high + low`, where `high` is the sum rounded to float64."""

    high: Floats
    low: Floats

    __array_ufunc__ = None  # so that `array + pair` comes here

    @staticmethod
    def of(value: Operand) -> "DoubleDouble":
        if isinstance(value, DoubleDouble):
            return value
        high = np.asarray(value, np.float64)
        return DoubleDouble(high, np.zeros(high.shape))

    def __getitem__(self, key: Any) -> "DoubleDouble":
        return DoubleDouble(self.high[key], self.low[key])

    def __neg__(self) -> "DoubleDouble":
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, other: Operand) -> "DoubleDouble":
        total, error = _two_sum(self.high, high(other))
        return _normal(total, error + (self.low + other.low if isinstance(other, DoubleDouble) else self.low))

    def __sub__(self, other: Operand) -> "DoubleDouble":
        return self + (-other if isinstance(other, DoubleDouble) else -high(other))

    def __rsub__(self, other: Operand) -> "DoubleDouble":
        return -self + other

    def __mul__(self, other: Operand) -> "DoubleDouble":
        other = DoubleDouble.of(other)
        product, error = _two_product(self.high, other.high)
        return _normal(product, error + (self.high * other.low + self.low * other.high))

    def __truediv__(self, other: Operand) -> "DoubleDouble":
        other = DoubleDouble.of(other)
        quotient = self.high / other.high
        return _normal(quotient, (self - other * quotient).high / other.high)

    def __rtruediv__(self, other: Operand) -> "DoubleDouble":
        return DoubleDouble.of(other) / self

    __radd__ = __add__
    __rmul__ = __mul__


def high(value: Operand) -> Floats:
    return value.high if isinstance(value, DoubleDouble) else np.asarray(value, np.float64)


def _two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded sum and its exact error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _two_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded product and its error (Dekker). Masking bits to halve a number cannot overflow."""
    a1, b1 = ((np.asarray(x).view(np.int64) & _UPPER_HALF).view(np.float64) for x in (a, b))
    a2, b2 = a - a1, b - b1
    product = a * b
    return product, (((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2


def _normal(large: Floats, small: Floats) -> DoubleDouble:
    if not np.isfinite(small).all():  # the error of an infinite result is NaN, and must not spread
        small = np.where(np.isfinite(small), small, 0.0)
    total = large + small
    return DoubleDouble(total, small - (total - large))


def matmul(a: DoubleDouble | Floats, b: DoubleDouble | Floats) -> DoubleDouble:
    """`a @ b` to about 2^-95 of its largest products, from six calls to BLAS (Ozaki and others, 2012).

    Each operand is cut into two slices on a power-of-two grid and a remainder. The slices have so few
    bits that their products, and the sums of those, are exact in float64.
    """
    bits = (52 - int(high(b).shape[0]).bit_length()) // 2
    # Moving the size of each row of b into a puts the grids where the products are.
    sizes = np.abs(high(b)).max(axis=1, initial=0.0)
    inner = power_of_two(sizes)
    moved = inner * (sizes > 0)
    outer = power_of_two((np.abs(high(a)) * moved).max(axis=1, initial=0.0))[:, None]
    a1, a2, a3 = _slices(a, moved / outer, bits)
    b1, b2, b3 = _slices(b, 1 / inner[:, None], bits)
    total, error = _two_sum(a1 @ b1, a1 @ b2 + a2 @ b1)
    rest = b2 + b3
    error += a1 @ b3 + a2 @ rest + a3 @ (b1 + rest)
    total, error = _two_sum(total, error)
    return DoubleDouble(total * outer, error * outer)


def power_of_two(sizes: Floats) -> Floats:
    """The next power of two above each size, or 1 for 0. Scaling by it rounds nothing."""
    powers: Floats = np.ldexp(1.0, np.minimum(np.maximum(np.frexp(sizes)[1], -1021), 1023))
    return powers


def _slices(value: DoubleDouble | Floats, scale: Floats, bits: int) -> tuple[Floats, Floats, Floats]:
    rest = high(value) * scale
    slices = []
    for depth in (bits, 2 * bits):
        rounder = 1.5 * 2.0 ** (52 - depth)
        piece = rest + rounder
        piece -= rounder
        rest -= piece
        slices.append(piece)
    if isinstance(value, DoubleDouble):
        rest += value.low * scale
    return slices[0], slices[1], rest
