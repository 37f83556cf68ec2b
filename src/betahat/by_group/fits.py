"""The fits of a table's groups."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.by_group.keys import Grouping
from betahat.by_group.numbers import Numbers
from betahat.by_group.split import Group, Split
from betahat.by_group.summary import GroupSummary
from betahat.data import Frame, Output, Source
from betahat.data.convert import label_of
from betahat.design import DroppedRows
from betahat.design.layout import distinct
from betahat.errors import BetahatWarning, DataError, counted, listing, suggest
from betahat.model.fit import Fit
from betahat.model.named_vector import UnknownName
from betahat.model.notes import on_dropped_rows
from betahat.tables import Element, Result

_SHOWN = 20  # groups, at a prompt or in a notebook


@dataclass(frozen=True, eq=False)
class GroupFits(Result, Mapping[Any, Fit]):
    """What `lm_by` returns: a mapping from the key of each group that could be fitted to its `Fit`.

    With several `by` columns a key is a tuple. A `Fit` is made when it is asked for.
    """

    formula: str
    _grouping: Grouping
    _numbers: Numbers
    _problems: Mapping[int, str]
    _gaps: DroppedRows
    _remarks: tuple[str, ...]
    _output: Output
    _fit: Callable[[Source], Fit]
    _split: Callable[[Indices], Split]

    @property
    def by(self) -> tuple[str, ...]:
        return tuple(self._grouping.names)

    @property
    def failures(self) -> Mapping[Any, str]:
        """The key of each group that could not be fitted, and the reason."""
        return MappingProxyType({self._keys[group]: reason for group, reason in self._problems.items()})

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what happened to the data. Each group's `Fit` has its own."""
        notes = list(self._remarks)
        if keyless := self._grouping.keyless:
            notes.append(
                f"Left out {counted(keyless, 'row')} in no group: {listing(self.by, 'or')} is missing."
            )
        notes += on_dropped_rows(self._gaps)
        numbers = self._numbers
        aliased = np.unique(numbers.terms.codes[np.isnan(numbers.estimates)], return_counts=True)
        if cases := [
            f"{numbers.terms.labels[t]} in {counted(n, 'group')}" for t, n in zip(*aliased, strict=True)
        ]:
            notes.append(f"Aliased, and so without a coefficient: {listing(cases)}.")
        if (numbers.widths < len(numbers.terms.used())).any():
            notes.append(
                "The groups differ in their coefficients. One that lacks a level has none for it, and one "
                "that lacks a baseline measures from its own first level."
            )
        if self._problems:
            notes.append(f"{counted(len(self._problems), 'group')} could not be fitted.")
        return tuple(notes)

    @property
    def table(self) -> Frame:
        return self.tidy()

    def tidy(self, level: float = 0.95) -> Frame:
        """A row for each coefficient of each group: the keys, and then what `Fit.tidy` gives."""
        numbers = self._numbers
        return self._keyed(
            numbers.groups.repeat(numbers.widths), {"term": numbers.terms, **numbers.tidy(level)}
        )

    def glance(self) -> Frame:
        """A row for each group: the keys, and then what `Fit.glance` gives."""
        return self._keyed(self._numbers.groups, self._numbers.glance())

    def summary(self, level: float | None = None, most: int | None = None) -> GroupSummary:
        """Every group's coefficients and numbers, or the first `most`. A `level` shows intervals too."""
        keys = dict(zip(self.by, self._grouping.plain_keys(), strict=True))
        return GroupSummary(self.formula, keys, self._numbers, self._problems, self.notes, level, most)

    def blocks(self) -> Iterable[Element]:
        return self.summary().blocks()

    def facts(self) -> Mapping[str, Any]:
        return self.summary().facts()

    def __repr__(self) -> str:
        return repr(self.summary(most=_SHOWN))

    def _repr_html_(self) -> str:
        return self.summary(most=_SHOWN).to_html()

    def __getitem__(self, key: Any) -> Fit:
        group = self._find(key)
        if group is None:
            near = suggest(str(key), map(str, self._keys))
            raise UnknownName(f"There is no group {key!r} of {listing(self.by)}. {near}")
        if group in self._problems:
            raise _Unfitted(f"The group {key!r} could not be fitted. {self._problems[group]}")
        return self._fit(Group(self._sorted, group))

    def __contains__(self, key: object) -> bool:
        return (group := self._find(key)) is not None and group not in self._problems

    def __iter__(self) -> Iterator[Any]:
        return map(self._keys.__getitem__, self._numbers.groups.tolist())

    def __len__(self) -> int:
        return len(self._numbers.groups)

    @cached_property
    def _keys(self) -> list[Any]:
        columns = self._grouping.plain_keys()
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    @cached_property
    def _places(self) -> dict[tuple[Any, ...], int]:
        """By the keys themselves, and by their text: 2007 and "2007" both find a year."""
        keys = list(zip(*self._grouping.plain_keys(), strict=True))
        spelt = {tuple(map(label_of, key)): group for group, key in enumerate(keys)}
        return spelt | {key: group for group, key in enumerate(keys)}

    @cached_property
    def _sorted(self) -> Split:
        return self._split(self._numbers.groups)

    def _find(self, key: Any) -> int | None:
        parts = tuple(key) if isinstance(key, tuple | list) else (key,)
        try:
            return self._places.get(parts, self._places.get(tuple(map(label_of, parts))))
        except TypeError:  # it cannot be hashed
            return None

    def _keyed(self, groups: Indices, columns: Mapping[str, Any]) -> Frame:
        if self._problems:
            warnings.warn(
                f"This table leaves out {counted(len(self._problems), 'group')} that could not be fitted. "
                "The result's .failures says why.",
                BetahatWarning,
                stacklevel=3,
            )
        names = distinct([*columns, *self.by])[len(columns) :]  # a key named like one of ours gives way
        keys = {name: key[groups] for name, key in zip(names, self._grouping.keys, strict=True)}
        return self._output.table({**keys, **columns})


class _Unfitted(UnknownName, DataError):
    """The key of a group that has no fit."""
