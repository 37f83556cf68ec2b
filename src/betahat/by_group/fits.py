"""The fits of a table's groups."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.by_group.estimates import GroupEstimates
from betahat.by_group.keys import Grouping
from betahat.by_group.split import GroupedTable, OneGroup, SortedRows
from betahat.by_group.summary import GroupSummary
from betahat.data import Frame
from betahat.data.convert import label_of
from betahat.design import DroppedRows
from betahat.design.layout import distinct
from betahat.errors import BetahatWarning, DataError, counted, listing, suggest
from betahat.model.fit import Fit
from betahat.model.fitting import fit_specification
from betahat.model.named_vector import UnknownName
from betahat.model.notes import on_dropped_rows
from betahat.model.specification import Specification
from betahat.tables import Element, Result

_SHOWN = 20  # groups, at a prompt or in a notebook


@dataclass(frozen=True, eq=False)
class GroupFits(Result, Mapping[Any, Fit]):
    """What `lm_by` returns: a mapping from the key of each group that could be fitted to its `Fit`.

    With several `by` columns a key is a tuple. A `Fit` is made when it is asked for.

    Examples
    --------
    >>> import betahat as bh
    >>> fits = bh.lm_by("body_mass_g ~ flipper_length_mm", "example:penguins", by=["species", "sex"])
    >>> len(fits), fits["Gentoo", "male"].n
    (6, 61)
    """

    _specification: Specification
    _table: GroupedTable
    _estimates: GroupEstimates
    _reasons: Mapping[int, str]
    _dropped_rows: DroppedRows

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self._specification.formula

    @property
    def by(self) -> tuple[str, ...]:
        """The columns whose values name the groups."""
        return tuple(self._grouping.names)

    @property
    def failures(self) -> Mapping[Any, str]:
        """The key of each group that could not be fitted, and the reason."""
        return MappingProxyType({self._keys[group]: reason for group, reason in self._reasons.items()})

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what happened to the data. Each group's `Fit` has its own."""
        notes = list(self._table.rows.notes)
        if keyless := self._grouping.keyless:
            notes.append(
                f"Left out {counted(keyless, 'row')} in no group: {listing(self.by, 'or')} is missing."
            )
        notes += on_dropped_rows(self._dropped_rows)
        found = self._estimates
        aliased = np.unique(found.terms.codes[np.isnan(found.coef)], return_counts=True)
        if cases := [
            f"{found.terms.labels[t]} in {counted(n, 'group')}" for t, n in zip(*aliased, strict=True)
        ]:
            notes.append(f"Aliased, and so without a coefficient: {listing(cases)}.")
        if (found.widths < len(found.terms.used())).any():
            notes.append(
                "The groups differ in their coefficients. One that lacks a level has none for it, and one "
                "that lacks a baseline measures from its own first level."
            )
        if self._reasons:
            notes.append(f"{counted(len(self._reasons), 'group')} could not be fitted.")
        return tuple(notes)

    @property
    def table(self) -> Frame:
        """The same as `tidy()`."""
        return self.tidy()

    def tidy(self, level: float = 0.95) -> Frame:
        """The coefficients of every group, as R's `broom::tidy` gives those of one.

        Parameters
        ----------
        level : float
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            A row for each coefficient of each group: the keys, and then the columns of `Fit.tidy`.

        Examples
        --------
        >>> import betahat as bh
        >>> table = bh.lm_by("body_mass_g ~ 1", "example:penguins", by="species").tidy()
        >>> table["estimate"].round().to_list()
        [3701.0, 3733.0, 5076.0]
        """
        found = self._estimates
        columns = {"term": found.terms, **found.coefficient_table(level)}
        return self._keyed(found.groups.repeat(found.widths), columns)

    def glance(self) -> Frame:
        """The statistics of every group, as R's `broom::glance` gives those of one.

        Returns
        -------
        DataFrame
            A row for each group: the keys, and then the columns of `Fit.glance`.

        Examples
        --------
        >>> import betahat as bh
        >>> bh.lm_by("body_mass_g ~ sex", "example:penguins", by="species").glance()["n"].to_list()
        [146, 68, 119]
        """
        return self._keyed(self._estimates.groups, self._estimates.model_table())

    def summary(self, level: float | None = None, most: int | None = None) -> GroupSummary:
        """The printout of every group's coefficients and statistics.

        Parameters
        ----------
        level : float, optional
            Shows intervals at this confidence level too.
        most : int, optional
            Shows only so many groups.

        Returns
        -------
        GroupSummary
            It prints, and can be written in any format.

        Examples
        --------
        >>> import betahat as bh
        >>> fits = bh.lm_by("body_mass_g ~ sex", "example:penguins", by="species")
        >>> str(fits.summary(most=2)).splitlines()[1]
        '3 groups fitted; the first 2 are shown'
        """
        keys = dict(zip(self.by, self._key_columns, strict=True))
        return GroupSummary(self.formula, keys, self._estimates, self._reasons, self.notes, level, most)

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
        if group in self._reasons:
            raise _Unfitted(f"The group {key!r} could not be fitted. {self._reasons[group]}")
        return fit_specification(self._specification, OneGroup(self._sorted, group))

    def __contains__(self, key: object) -> bool:
        return (group := self._find(key)) is not None and group not in self._reasons

    def __iter__(self) -> Iterator[Any]:
        return map(self._keys.__getitem__, self._estimates.groups.tolist())

    def __len__(self) -> int:
        return len(self._estimates.groups)

    @cached_property
    def _key_columns(self) -> list[list[Any]]:
        return self._grouping.plain_keys()

    @cached_property
    def _keys(self) -> list[Any]:
        columns = self._key_columns
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    @property
    def _grouping(self) -> Grouping:
        return self._table.grouping

    @cached_property
    def _index(self) -> dict[tuple[Any, ...], int]:
        return self._grouping.index()

    @cached_property
    def _sorted(self) -> SortedRows:
        return self._table.sorted(self._estimates.groups)

    def _find(self, key: Any) -> int | None:
        parts = self._grouping.comparable(tuple(key) if isinstance(key, tuple | list) else (key,))
        try:
            return self._index.get(parts, self._index.get(tuple(map(label_of, parts))))
        except TypeError:  # it cannot be hashed
            return None

    def _keyed(self, groups: Indices, columns: Mapping[str, Any]) -> Frame:
        if self._reasons:
            warnings.warn(
                f"This table leaves out {counted(len(self._reasons), 'group')} that could not be fitted. "
                "The result's .failures says why.",
                BetahatWarning,
                stacklevel=3,
            )
        names = distinct([*columns, *self.by])[len(columns) :]  # a key named like one of ours gives way
        keys = dict(zip(names, self._grouping.columns(groups), strict=True))
        return self._table.source.output.table({**keys, **columns})


class _Unfitted(UnknownName, DataError):
    """The key of a group that has no fit."""
