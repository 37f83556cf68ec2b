"""Sums by key, from many batches."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")

_PENDING_CELLS = 1 << 21


class MergeBuffer(Generic[T]):
    """Merges whenever the parts that wait outgrow the total so far, which keeps time and memory linear."""

    def __init__(self, merged: Callable[[Sequence[T]], T], cells: Callable[[T], int]) -> None:
        self._merged, self._cells, self._parts, self._pending = merged, cells, list[T](), 0

    def add(self, part: T) -> None:
        self._parts.append(part)
        self._pending += self._cells(part)
        if self._pending > _PENDING_CELLS + 2 * self._cells(self._parts[0]):
            self.total()

    def total(self) -> T:
        if len(self._parts) > 1:
            self._parts = [self._merged(self._parts)]
        self._pending = 0
        return self._parts[0]
