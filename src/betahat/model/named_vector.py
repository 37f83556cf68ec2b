"""Numbers by name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from betahat.arrays import Array, Floats, read_only
from betahat.errors import BetahatError, listing, suggest
from betahat.tables import Column, Element, Result, Table, numbers


class UnknownName(BetahatError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class NamedVector(Result, Mapping[str, float]):
    """A read-only, ordered mapping from names to floats, which `np.asarray` accepts too. Arithmetic
    with numbers, or with another of the same names, gives a new one."""

    def __init__(self, names: Sequence[str], values: Floats, heading: str) -> None:
        self._values, self._heading = read_only(values), heading
        self._by_name: dict[str, float] = dict(zip(names, values.tolist(), strict=True))

    def __getitem__(self, name: str) -> float:
        if name not in self._by_name:
            raise UnknownName(f"There is no term {name!r}. {suggest(str(name), self._by_name)}")
        return self._by_name[name]

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._values, dtype, copy=copy)

    def _combined(self, operation: Callable[[Any, Any], Any], other: Any) -> "NamedVector":
        if isinstance(other, Mapping):
            if other.keys() != self.keys():
                odd = [name for name in (*self, *other) if name not in self or name not in other]
                raise BetahatError(f"These have different terms: only one has {listing(odd)}.")
            other = [other[name] for name in self]
        with np.errstate(all="ignore"):
            return NamedVector(list(self), operation(self._values, np.asarray(other, np.float64)), "value")

    def __add__(self, other: Any) -> "NamedVector":
        return self._combined(np.add, other)

    def __sub__(self, other: Any) -> "NamedVector":
        return self._combined(np.subtract, other)

    def __mul__(self, other: Any) -> "NamedVector":
        return self._combined(np.multiply, other)

    def __truediv__(self, other: Any) -> "NamedVector":
        return self._combined(np.divide, other)

    def __pow__(self, other: Any) -> "NamedVector":
        return self._combined(np.power, other)

    def __rsub__(self, other: Any) -> "NamedVector":
        return self._combined(lambda own, first: first - own, other)

    def __rtruediv__(self, other: Any) -> "NamedVector":
        return self._combined(lambda own, first: first / own, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "NamedVector":
        return self * -1

    def __abs__(self) -> "NamedVector":
        return self * np.sign(self._values)

    def blocks(self) -> Iterator[Element]:
        values = Column(self._heading, self._values, numbers.significant(7))
        yield Table([Column("term", list(self), label=""), values], name=self._heading)
