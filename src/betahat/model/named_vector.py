"""Numbers by name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from betahat.arrays import Array, Floats, read_only
from betahat.errors import BetahatError, suggest
from betahat.tables import Column, Element, Result, Table, numbers


class UnknownName(BetahatError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class NamedVector(Result, Mapping[str, float]):
    """A read-only, ordered mapping from names to floats, which `np.asarray` accepts too."""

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

    def blocks(self) -> Iterator[Element]:
        values = Column(self._heading, self._values, numbers.significant(7))
        yield Table([Column("term", list(self), label=""), values], name=self._heading)
