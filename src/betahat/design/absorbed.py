"""An absorbed factor: its levels, and which of them each row is at."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from betahat.arrays import Array, Indices, Mask
from betahat.data import Column, Factor
from betahat.data.convert import compact
from betahat.data.key_index import KeyIndex
from betahat.design.evaluate import Evaluator
from betahat.design.levels import match_levels, number_label
from betahat.design.values import Unusable, as_factor, check_identifiers
from betahat.errors import DataError
from betahat.formula import Term


@dataclass(frozen=True, slots=True, eq=False)
class AbsorbedFactor:
    variables: Term
    index: KeyIndex
    """The levels of the rows used."""
    n: int
    """The number of those rows."""

    @property
    def label(self) -> str:
        return ":".join(node.text for node in self.variables)

    def codes(self, evaluator: Evaluator, new: bool) -> Indices:
        """Each row's level, or -1. `new` data may spell its keys in another way than the fit's did."""
        columns = key_columns(self.variables, evaluator)
        if new:
            columns = [
                _like(key, c, node.text)
                for key, c, node in zip(self.index.keys, columns, self.variables, strict=True)
            ]
        return self.index.codes(columns)

    def level_names(self) -> list[str]:
        return level_names(self.index.keys)

    def stored(self) -> dict[str, Any]:
        """For a model file."""
        keys = [
            {"labels": key.labels, "kind": key.kind, "values": key.codes}
            if isinstance(key, Factor)
            else {"dtype": key.dtype.str, "values": key.view(np.int64) if key.dtype.kind in "mM" else key}
            for key in map(_without_unused, self.index.keys)
        ]
        return {"variables": [node.place.typed for node in self.variables], "keys": keys, "n": self.n}

    @staticmethod
    def restored(variables: Term, stored: dict[str, Any]) -> "AbsorbedFactor":
        keys: list[Column] = [
            Factor(np.array(key["values"], np.intp), key["labels"], key["kind"])
            if "labels" in key
            else np.array(key["values"], np.dtype(key["dtype"]))
            for key in stored["keys"]
        ]
        return AbsorbedFactor(variables, KeyIndex(keys), stored["n"])


def key_columns(variables: Term, evaluator: Evaluator) -> list[Column]:
    columns = []
    for node in variables:
        value = replace(evaluator, exact=False).value(node)
        try:
            if not isinstance(value, Factor | np.ndarray):
                raise Unusable("An absorbed factor must be one column.")
            check_identifiers(value.codes if isinstance(value, Factor) else value)
        except Unusable as problem:
            raise evaluator.error(node, problem) from None
        columns.append(value)
    return columns


def level_names(keys: Sequence[Column]) -> list[str]:
    return list(map(":".join, zip(*(as_factor(key).text().tolist() for key in keys), strict=True)))


def unknown_levels(codes: Sequence[Indices]) -> Mask:
    unknown: Mask = reduce(np.logical_or, [some < 0 for some in codes])
    return unknown


def _without_unused(key: Column) -> Column:
    if not isinstance(key, Factor) or key.kind == "logical":
        return key
    return compact(key)


def _whole(key: Array, numbers: Sequence[str | None]) -> Array:
    """Not by way of floats, which would merge large ones. Any other becomes a number that is no key."""
    low, high = int(key.min()), int(key.max())
    other = int(
        np.setdiff1d(np.arange(len(key) + 1), key[(key >= 0) & (key <= len(key))].astype(np.int64))[0]
    )
    values = (int(text) if text and re.fullmatch(r"-?[0-9]{1,20}", text) else other for text in numbers)
    return np.array(
        [v if low <= v <= high else other for v in values], np.uint64 if high >= 2**63 else np.int64
    )


def _like(key: Column, column: Column, name: str) -> Column:
    """A column of new data as the kind that the keys are."""
    if isinstance(key, Factor):
        factor = as_factor(column)
        if factor.labels is key.labels:
            return factor
        return replace(factor, labels=match_levels(name, factor, tuple(key.labels), key.kind == "logical"))
    if isinstance(column, Factor):
        numbers = [*map(number_label, column.labels), None]
        if key.dtype.kind in "iu":
            return _whole(key, numbers).take(column.codes)
        column = np.array([number or "nan" for number in numbers], np.float64).take(column.codes)
    if (key.dtype.kind in "mM" or column.dtype.kind in "mM") and key.dtype.kind != column.dtype.kind:
        raise DataError(
            f"{name} does not hold the kind of values, numbers or dates, that the model was fitted on."
        )
    return column.astype(key.dtype) if key.dtype.kind in "mM" or key.dtype == np.float32 else column
