"""Fitting one model to each group of a table's rows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.by_group.batched import fit_batched
from betahat.by_group.common_design import common_designs
from betahat.by_group.estimates import GroupEstimates
from betahat.by_group.fits import GroupFits
from betahat.by_group.keys import Grouping
from betahat.by_group.split import GroupedTable, KeyedSource, OneGroup
from betahat.data import Source
from betahat.design import Coder, DroppedRows, ModelTerms, Scan, UnseenLevel
from betahat.design.columns import select_rows
from betahat.design.dropped_rows import EmptySubset, no_rows
from betahat.errors import BetahatError, DataError, counted, listing, option
from betahat.io.opening import Data, open_source
from betahat.model.fitting import fit_specification, model_terms_of
from betahat.model.specification import Specification
from betahat.parallel import numerics
from betahat.progress import progress


def lm_by(
    formula: str,
    data: Data,
    by: str | Sequence[str],
    *,
    weights: str | None = None,
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
    vcov: str = "classical",
    cluster: str | Sequence[str] | None = None,
    lags: int | None = None,
    client: Any = None,
) -> GroupFits:
    """Fit a linear model to each group of rows, as R's `nlme::lmList(pool = FALSE)` does.

    Each answer is that of `lm` on the group's rows alone. A group that cannot be fitted stops no other.

    Parameters
    ----------
    formula : str
        As in `lm`, except that `.` leaves out the `by` columns.
    data : path, table or mapping
        As in `lm`.
    by : str or list of str
        The column, or the columns, whose values name the groups.
    weights, subset, reference, contrasts, vcov, cluster, lags : optional
        As in `lm`, within each group.
    client : distributed.Client, optional
        Its workers read the files or partitions.

    Returns
    -------
    GroupFits
        A mapping from each key to its `Fit`, with tables of all the groups.

    Raises
    ------
    FormulaError
        If the formula cannot be understood, or names no column.
    DataError
        If the data cannot be read, or no group can be fitted.

    Examples
    --------
    >>> import betahat as bh
    >>> fits = bh.lm_by("body_mass_g ~ flipper_length_mm", "example:penguins", by="species")
    >>> list(fits)
    ['Adelie', 'Chinstrap', 'Gentoo']
    >>> round(fits["Gentoo"].coef["flipper_length_mm"], 2)
    54.62
    """
    specification = Specification(formula, weights, reference, vcov, cluster, lags, subset, contrasts)
    return fit_by(specification, open_source(data, client), by)


@numerics()
def fit_by(specification: Specification, whole: Source, by: str | Sequence[str]) -> GroupFits:
    source = KeyedSource(whole, _key_columns(by, whole))
    model_terms = model_terms_of(specification, source)
    specification = specification.spelt_as(source)
    names, rows = select_rows(model_terms, source, source.keys)
    grouping = rows.first_pass(partial(Grouping, source.keys, rows))
    if not len(grouping):
        if not grouping.keyless:
            raise no_rows(DroppedRows())
        raise DataError(
            f"Every row is missing {listing([repr(k) for k in source.keys], 'or')}, so none is in a group."
        )
    table = GroupedTable(source, rows, grouping)

    parts, dropped_rows = _at_once(specification, model_terms, names, table)
    others = np.ones(len(grouping), bool)
    for part in parts:
        others[part.groups] = False
    alone, failures, lost = _one_by_one(specification, table, np.flatnonzero(others))
    if not parts and not alone:
        if not failures:
            raise no_rows(lost)
        raise DataError(
            f"None of the {counted(len(grouping), 'group')} can be fitted. In the first: {failures[0]}"
        )
    estimates = GroupEstimates.joined(parts + alone)
    return GroupFits(specification, table, estimates, failures, dropped_rows or lost)


def _key_columns(by: str | Sequence[str], source: Source) -> list[str]:
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise BetahatError(
            f"{option('by')} must name a column or several, as in {option('by', 'site')} or "
            f"{option('by', ['site', 'year'])}."
        )
    found = [source.find(name) for name in names]
    if len(set(found)) < len(found):
        raise BetahatError(f"{option('by')} names {max(found, key=found.count)!r} twice.")
    return found


def _at_once(
    specification: Specification, model_terms: ModelTerms, names: Mapping[str, str], table: GroupedTable
) -> tuple[list[GroupEstimates], DroppedRows | None]:
    if model_terms.keys or specification.estimator.clusters[1:]:
        return [], None
    for design in common_designs(model_terms, names, table.rows, specification.reference or {}):
        with suppress(UnseenLevel):
            scan = Scan(Coder(design, names), table.rows_for_moments(design.layout.size))
            return fit_batched(specification, scan, table.grouping)
    return [], None


def _one_by_one(
    specification: Specification, table: GroupedTable, members: Indices
) -> tuple[list[GroupEstimates], dict[int, str], DroppedRows]:
    parts, failures, dropped_rows = list[GroupEstimates](), dict[int, str](), DroppedRows()
    if len(members):
        rows = table.sorted(members)
        with progress("Fitting", len(members), "groups") as advance:
            for group in members.tolist():
                try:
                    model = fit_specification(specification, OneGroup(rows, group))._model
                except EmptySubset:  # the group is not in the table that the subset leaves
                    dropped_rows = dropped_rows.plus(DroppedRows(excluded=int(table.grouping.sizes[group])))
                except BetahatError as error:
                    failures[group] = str(error)
                else:
                    parts.append(GroupEstimates.of(group, model))
                    dropped_rows = dropped_rows.plus(model.observed.dropped_rows)
                advance(1)
    return parts, failures, dropped_rows
