"""Fitting one model to each group of a table's rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from betahat.arrays import Indices
from betahat.by_group.fits import GroupFits
from betahat.by_group.keys import Grouping
from betahat.by_group.numbers import Numbers
from betahat.by_group.shared import shared_design
from betahat.by_group.split import Group, Keyless, Split
from betahat.by_group.together import fit_together
from betahat.data import Rows, Source
from betahat.design import Coder, DroppedRows, ModelTerms, Scan, UnseenLevel
from betahat.design.columns import select_rows
from betahat.design.dropped_rows import no_rows
from betahat.errors import BetahatError, DataError, counted, listing
from betahat.io.opening import Data, open_source
from betahat.model.fit import Fit
from betahat.model.fitting import fit_specification, model_terms_of
from betahat.model.specification import Specification
from betahat.parallel import single_threaded_blas
from betahat.progress import progress


def lm_by(
    formula: str,
    data: Data,
    by: str | Sequence[str],
    *,
    weights: str | None = None,
    reference: Mapping[str, object] | None = None,
    vcov: str = "classical",
    cluster: str | None = None,
    lags: int | None = None,
) -> GroupFits:
    """Fit a linear model to each group of rows. Each answer is that of `lm` on the group's rows alone.

    Args:
        formula: As in `lm`, except that `.` leaves out the `by` columns.
        data: As in `lm`.
        by: The column, or a list of the columns, whose values name the groups.
        weights, reference, vcov, cluster, lags: As in `lm`.
    """
    specification = Specification(formula, weights, reference, vcov, cluster, lags)
    whole = open_source(data)
    source = Keyless(whole, _key_columns(by, whole))
    model_terms = model_terms_of(specification, source)
    names, rows = select_rows(model_terms, source, source.keys)
    grouping = rows.first_pass(lambda: Grouping(source.keys, rows))
    if not len(grouping):
        if not grouping.keyless:
            raise no_rows(DroppedRows())
        raise DataError(
            f"Every row is missing {listing([repr(k) for k in source.keys], 'or')}, so none is in a group."
        )

    classical = vcov == "classical" and cluster is None
    parts, dropped_rows = (
        _together(model_terms, names, rows, grouping, reference or {}) if classical else ([], None)
    )
    others = np.ones(len(grouping), bool)
    for part in parts:
        others[part.groups] = False
    fit = partial(fit_specification, specification)
    split = partial(Split, source, rows, grouping)
    alone, problems, lost = _one_by_one(fit, split, np.flatnonzero(others))
    if not parts and not alone:
        raise DataError(
            f"None of the {counted(len(grouping), 'group')} can be fitted. In the first: {problems[0]}"
        )
    numbers = Numbers.joined(parts + alone)
    return GroupFits(
        formula,
        grouping,
        numbers,
        problems,
        dropped_rows or lost,
        tuple(rows.notes),
        whole.output,
        fit,
        split,
    )


def _key_columns(by: str | Sequence[str], source: Source) -> list[str]:
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise BetahatError('by must name a column or several, as in by="site" or by=["site", "year"].')
    found = [source.find(name) for name in names]
    if len(set(found)) < len(found):
        raise BetahatError(f"by names {max(found, key=found.count)!r} twice.")
    return found


def _together(
    model_terms: ModelTerms,
    names: Mapping[str, str],
    rows: Rows,
    grouping: Grouping,
    reference: Mapping[str, object],
) -> tuple[list[Numbers], DroppedRows | None]:
    def attempt(sure: bool) -> tuple[list[Numbers], DroppedRows | None]:
        design = shared_design(model_terms, names, rows, reference, sure)
        return fit_together(Scan(Coder(design, names), rows), grouping, reference) if design else ([], None)

    try:
        return attempt(sure=False)
    except UnseenLevel:
        return attempt(sure=True)


def _one_by_one(
    fit: Callable[[Source], Fit], split: Callable[[Indices], Split], members: Indices
) -> tuple[list[Numbers], dict[int, str], DroppedRows]:
    parts, problems, dropped_rows = list[Numbers](), dict[int, str](), DroppedRows()
    if len(members):
        gathered = split(members)
        with single_threaded_blas(), progress("Fitting", len(members), "groups") as advance:
            for group in members.tolist():
                try:
                    fitted = fit(Group(gathered, group))
                except BetahatError as error:
                    problems[group] = str(error)
                else:
                    parts.append(Numbers.of(group, fitted))
                    dropped_rows = (
                        dropped_rows.plus(fitted._model.observed.dropped_rows)
                        if fitted._model.observed.dropped_rows != DroppedRows()
                        else dropped_rows
                    )
                advance(1)
    return parts, problems, dropped_rows
