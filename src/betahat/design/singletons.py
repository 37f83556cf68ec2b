"""The levels of absorbed factors, less those that only a singleton has.

A row that is alone at its level is fitted exactly and says nothing of the slopes, but would count towards the
rows and clusters (Correia, 2015). Dropping it can leave another row alone. No rows are held to follow that:
each level keeps the sum of its rows' codes, which for a level with one row left are that row's own.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.arrays import Indices, Mask
from betahat.data import Batch, Column, Rows
from betahat.data.key_index import KeyCounts, KeyIndex
from betahat.design.absorbed import AbsorbedFactor, key_columns
from betahat.design.dropped_rows import DroppedRows, no_rows
from betahat.design.learn import usable_in
from betahat.design.transform_state import TransformState
from betahat.errors import DataError, listing


def learn_absorbed(state: TransformState, rows: Rows) -> TransformState:
    """From one pass, and another if there are singletons."""
    terms = state.model_terms.terms
    totals, dropped = [KeyCounts.buffer() for _ in terms.absorbed], DroppedRows()
    for counts, more in rows.map(partial(_key_counts, state)):
        dropped = dropped.plus(more)
        for total, each in zip(totals, counts, strict=True):
            total.add(each)
    found = [total.total() for total in totals]
    if not (n := int(found[0].sizes.sum())):
        raise no_rows(dropped)
    indexes, sizes = [KeyIndex(each.keys) for each in found], [each.sizes.astype(np.intp) for each in found]
    if any((size == 1).any() for size in sizes):
        kept = _peeled(sizes, _sums_of_codes(state, rows, indexes))
        if not (n := int(sizes[0].sum())):
            raise DataError(
                "No rows are left once those that are alone at their level of "
                f"{listing(terms.absorbed_labels, 'or')} are dropped. Absorb only factors whose levels have "
                "several rows."
            )
        indexes = [
            KeyIndex([key[np.flatnonzero(some)] for key in index.keys])
            for index, some in zip(indexes, kept, strict=True)
        ]
    return replace(
        state, absorbed=tuple(AbsorbedFactor(*each, n) for each in zip(terms.absorbed, indexes, strict=True))
    )


def _usable_keys(state: TransformState, batch: Batch) -> tuple[list[list[Column]], DroppedRows]:
    evaluator = state.evaluator(batch)
    usable, dropped = usable_in(state, evaluator)
    keys = [key_columns(term, evaluator) for term in state.model_terms.terms.absorbed]
    return keys if len(usable) == batch.size else [[key[usable] for key in some] for some in keys], dropped


def _key_counts(state: TransformState, batch: Batch) -> tuple[list[KeyCounts], DroppedRows]:
    keys, dropped = _usable_keys(state, batch)
    return list(map(KeyCounts.of, keys)), dropped


def _codes(state: TransformState, indexes: Sequence[KeyIndex], batch: Batch) -> list[Indices]:
    return [index.codes(keys) for index, keys in zip(indexes, _usable_keys(state, batch)[0], strict=True)]


def _sums_of_codes(
    state: TransformState, rows: Rows, indexes: Sequence[KeyIndex]
) -> dict[tuple[int, int], Indices]:
    """For factors i and j, the sum of the codes of j in the rows at each level of i."""
    places = range(len(indexes))
    sums = {(i, j): np.zeros(len(indexes[i]), np.intp) for i in places for j in places if i != j}
    for codes in rows.map(partial(_codes, state, indexes)) if sums else ():
        for (i, j), total in sums.items():
            np.add.at(total, codes[i], codes[j])
    return sums


def _peeled(sizes: list[Indices], sums: dict[tuple[int, int], Indices]) -> list[Mask]:
    """Takes singletons out of the sizes and sums until there are none. Gives the levels that keep rows."""
    suspects = [np.flatnonzero(size == 1) for size in sizes]
    while any(map(len, suspects)):
        for i, size in enumerate(sizes):
            alone, suspects[i] = np.unique(suspects[i][size[suspects[i]] == 1]), np.empty(0, np.intp)
            codes = [alone if j == i else sums[i, j][alone] for j in range(len(sizes))]
            for j, levels in enumerate(codes):
                np.subtract.at(sizes[j], levels, 1)
                suspects[j] = np.append(suspects[j], levels[sizes[j][levels] == 1])
            for (j, k), total in sums.items():
                np.subtract.at(total, codes[j], codes[k])
    return [size > 0 for size in sizes]
