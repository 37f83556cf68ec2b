"""Which rows of a batch a model can use, and what cost it the others."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.data import Factor, RowError
from betahat.data.columns import is_missing
from betahat.design.evaluate import Evaluator
from betahat.design.values import Matrix, Value, floats
from betahat.errors import DataError, counted, listing, option
from betahat.formula import Node


@dataclass(slots=True)
class DroppedRows:
    dropped: int = 0
    """Rows with a missing value."""
    weightless: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    """The dropped rows that each column is missing in. A row can count under several."""
    undefined: Counter[str] = field(default_factory=Counter)
    """Those in which an expression has no value though its columns do, like the log of -1."""
    singletons: int = 0
    """Rows that were alone at their level of an absorbed factor."""
    excluded: int = 0
    """Rows outside the subset."""

    def plus(self, other: "DroppedRows") -> "DroppedRows":
        return DroppedRows(
            self.dropped + other.dropped,
            self.weightless + other.weightless,
            self.missing + other.missing,
            self.undefined + other.undefined,
            self.singletons + other.singletons,
            self.excluded + other.excluded,
        )


def absent(value: Value) -> Mask:
    if isinstance(value, Matrix):
        return reduce(np.logical_or, map(absent, value.columns))
    return is_missing(value if isinstance(value, Factor | np.ndarray) else floats(value))


def in_subset(node: Node | None, evaluator: Evaluator) -> Mask | None:
    """A row whose condition is missing is outside it."""
    if node is None:
        return None
    condition = replace(evaluator, exact=False).value(node)
    if not isinstance(condition, Factor) or condition.kind != "logical":
        raise node.place.error(f"{option('subset')} must be true or false in each row, as age > 40 is.")
    included: Mask = condition.codes == 1
    return included


def weights_of(node: Node, evaluator: Evaluator, included: Mask | None = None) -> Floats:
    weights: Floats = floats(evaluator.single(node))
    if included is not None:
        weights = np.where(included, weights, 0.0)
    if (bad := (weights < 0) | (weights == np.inf)).any():
        row = int(bad.argmax())
        raise RowError(
            f"The weight {node.text} is {weights[row]:g} in {{row}}. Weights must be finite and not "
            "negative; a weight of 0 leaves a row out.",
            row,
        )
    return weights


def usable_rows(
    masks: Iterable[tuple[Node, Mask]], weights: Floats | None, included: Mask | None, evaluator: Evaluator
) -> tuple[Indices, DroppedRows]:
    """`masks` say where each of the model's expressions is missing."""
    dropped_rows, size = DroppedRows(), evaluator.size
    usable = np.ones(size, bool) if weights is None else weights != 0
    if included is not None:
        usable &= included
        dropped_rows.excluded = size - int(np.count_nonzero(included))
    counting = int(np.count_nonzero(usable))
    dropped_rows.weightless = size - counting - dropped_rows.excluded
    # All the masks are combined and counted in a few calls, since threads take turns between calls.
    nodes, each = zip(*masks, strict=True)
    gaps = np.frombuffer(b"".join(each), bool).reshape(len(nodes), size)
    gaps = gaps if counting == size else gaps & usable
    bits = np.packbits(gaps, axis=1)
    usable &= ~np.unpackbits(np.bitwise_or.reduce(bits), count=size).view(bool)
    missing, within = dropped_rows.missing, dict[str, Mask]()
    for node, mask, count in zip(nodes, gaps, np.bitwise_count(bits).sum(axis=1).tolist(), strict=True):
        if count and node.kind == "name":
            missing[node.value] = count
        elif count:
            unexplained = mask
            for name in filter(evaluator.columns.__contains__, node.columns()):
                blank = mask & is_missing(evaluator.columns[name])
                within[name] = within[name] | blank if name in within else blank
                missing[name] = max(missing[name], int(np.count_nonzero(within[name])))
                unexplained = unexplained & ~blank
            dropped_rows.undefined[node.text] = int(np.count_nonzero(unexplained))
    dropped_rows.missing = +missing
    dropped_rows.undefined = +dropped_rows.undefined
    kept = np.flatnonzero(usable)
    dropped_rows.dropped = counting - len(kept)
    return kept, dropped_rows


def not_finite(node: Node, value: float, row: int, evaluator: Evaluator) -> RowError:
    problem = f"{node.text} is {'-' if value < 0 else ''}infinite in {{row}}".replace("-inf", "minus inf")
    if node.kind == "name":
        return RowError(f"Column {problem}. Correct the value, or make it missing to leave the row out.", row)
    columns = {name: evaluator.columns.get(name) for name in node.columns()}
    where = [f"{name} is {floats(c)[row]:g}" for name, c in columns.items() if isinstance(c, np.ndarray)]
    advice = "such as log1p(x) for a column with zeros" if "log" in node.text else "or rescale the column"
    return RowError(
        f"{problem}{', where ' if where else ''}{' and '.join(where)}. Remove such rows, "
        f"or use a transform that is finite there, {advice}.",
        row,
    )


class EmptySubset(DataError):
    """No row meets the condition."""


def no_rows(dropped_rows: DroppedRows) -> DataError:
    if dropped_rows.excluded and not (dropped_rows.dropped or dropped_rows.weightless):
        return EmptySubset(
            f"No row meets the condition of {option('subset')}. Check its values and their spelling."
        )
    if not dropped_rows.dropped:
        return DataError(
            "Every weight is 0, so no rows are left." if dropped_rows.weightless else "The data has no rows."
        )
    causes = [
        f"{name!r} is missing in {counted(count, 'row')}"
        for name, count in dropped_rows.missing.most_common()
    ]
    causes += [
        f"{text} is undefined in {counted(count, 'row')}" for text, count in dropped_rows.undefined.items()
    ]
    return DataError(
        f"No rows are left once those with missing values are dropped: {listing(causes)}. "
        "Leave the emptiest columns out of the formula."
    )
