"""Text columns that are probably not meant as categories. `factor(column)` takes any of them as typed."""

import json
from collections.abc import Callable
from functools import partial
from typing import NoReturn, TypeAlias

import numpy as np

from betahat.data import Batch, Factor, RowError, Rows
from betahat.design.evaluate import Evaluator
from betahat.design.levels import NUMBER
from betahat.design.values import Declared
from betahat.errors import DataError
from betahat.formula import Node

Refuse: TypeAlias = Callable[[Node, str, str], None]
"""Raises a message about the first cell in which an expression has some label."""

_NEARLY_ALL = 0.8


def applies(factor: Factor) -> bool:
    return factor.kind == "text" and not isinstance(factor, Declared)


def all_different(node: Node, example: str) -> DataError:
    return DataError(
        f"Column {node.text} has different text in every row, such as {example!r}, so it would fit every row "
        f"exactly and explain nothing. Leave it out, as in y ~ . - {node.text}, or write factor({node.text})."
    )


def check_numbers(node: Node, factor: Factor, refuse: Refuse | None) -> None:
    numeric = [bool(NUMBER.fullmatch(label)) for label in factor.labels]
    cells = factor.recode(numeric)
    if np.count_nonzero(cells == 1) < _NEARLY_ALL * max(1, int(np.count_nonzero(cells >= 0))):
        return
    as_typed = f"or write factor({node.text}) to take the values as categories."
    if all(numeric):
        label = factor.labels[0]
        message = (
            f"holds numbers as text, such as {label!r} in {{row}}. Write as.numeric({node.text}), {as_typed}"
        )
    else:
        label = factor.labels[numeric.index(False)]
        message = (
            f"is nearly all numbers, but has {label!r} in {{row}}. Correct it or make it missing, {as_typed}"
        )
    _refuse(node, label, f"Column {node.text} {message}", refuse)


def refuse_alike(node: Node, factor: Factor, alike: tuple[str, str], refuse: Refuse | None) -> None:
    rare, usual = sorted(
        alike, key=lambda label: np.count_nonzero(factor.codes == factor.labels.index(label))
    )
    shown: Callable[[str], str] = repr
    # A formula's text takes JSON's escapes, which also show what the eye cannot tell apart.
    merge = f"ifelse({node.text} == {json.dumps(rare)}, {json.dumps(usual)}, {node.text})"
    if rare.lower() == usual.lower():
        how, merge = "letter case", f"tolower({node.text})"
    elif rare.casefold().removesuffix(".") == usual.casefold().removesuffix(".") and rare[-1:] != usual[-1:]:
        how = "a full stop at the end"
    else:
        how, shown = "how Unicode spells them", ascii
    message = (
        f"Column {node.text} has both {shown(usual)} and, in {{row}}, {shown(rare)}, which differ only in "
        f"{how}. Write {merge} to merge them, or factor({node.text}) to keep them apart."
    )
    _refuse(node, rare, message, refuse)


def _refuse(node: Node, label: str, message: str, refuse: Refuse | None) -> NoReturn:
    if refuse is not None:
        refuse(node, label, message)
    raise DataError(message)


def refuse_cell(
    evaluator: Callable[[Batch], Evaluator], rows: Rows, node: Node, label: str, message: str
) -> None:
    for _ in rows.map(partial(_raise_at, evaluator, node, label, message)):
        pass


def _raise_at(
    evaluator: Callable[[Batch], Evaluator], node: Node, label: str, message: str, batch: Batch
) -> None:
    factor = evaluator(batch).value(node)
    if label in factor.labels and (cells := factor.codes == factor.labels.index(label)).any():
        raise RowError(message, int(cells.argmax()))
