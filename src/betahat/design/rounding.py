"""How long a combination of a model's columns could be from rounding in the data alone.

Each source column is nudged by its own precision, and the change in the combination is measured on a sample.
The powers of one column therefore move together, as they do when it is rounded: a cubic in years fits, while
`end - start` is aliased however large the two are.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from betahat.arrays import Array, Floats
from betahat.data import Batch
from betahat.design.evaluate import resolve
from betahat.design.frame import Chunk
from betahat.design.scan import Scan
from betahat.design.values import floats
from betahat.formula import Node
from betahat.linalg import NOWHERE

_FIFTEEN_DIGITS = 5e-15  # what a spreadsheet or R leaves of a number that it writes to a file
_FUNCTION = 2.0**-50  # the error of log, poly and the like, which have no extended precision
_SAMPLE_ROWS = 512


class Rounding:
    """The `noise` of a design's columns. It looks at the data only when a column is in doubt."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._chunk: Chunk | None = None

    def __call__(self, combinations: Floats, norms: Floats) -> Floats:
        layout = self._scan.design.layout
        chunk = self._chunk = self._chunk or self._sample()
        sizes = np.abs(combinations) * norms[:, None]
        involved = (sizes > 1e-9 * sizes.max(axis=0)).any(axis=1)
        relative = np.zeros(layout.size)
        places: dict[str, list[int]] = {}
        inexact = {node for node in layout.numeric if self._rounds(node)}
        for piece in layout.pieces:
            columns = piece.places[piece.places != NOWHERE]
            nodes = [layout.slots[slot][0] for slot in piece.numbers]
            relative[columns] = 0 if inexact.isdisjoint(nodes) else _FUNCTION
            for name in (
                {name for node in nodes for name in node.columns()} if involved[columns].any() else ()
            ):
                places.setdefault(name, []).extend(columns.tolist())
        noise = np.zeros(combinations.shape[1])
        for name, columns in places.items():
            values = chunk.frame.evaluator.columns.get(name)
            if not isinstance(values, np.ndarray):
                continue
            precision = _precision(values)
            if columns == [layout.plain.get(name)]:
                relative[columns] += precision
            else:
                nodes = [n for n in layout.numeric if name in n.columns() and (precision or n in inexact)]
                change = _change(chunk, name, nodes, precision or 2.0**-52, combinations)
                noise += change * norms[layout.dense[0]]
        return noise + relative @ sizes

    def _sample(self) -> Chunk:
        """Usable rows, even where they are too rare to be in a sample."""
        scan = self._scan
        if chunk := next(scan.sample(_SAMPLE_ROWS, exact=True), None):
            return chunk
        batch = next(scan.map(_first_rows))
        return next(scan.coder.frame(batch, exact=True).chunks())

    def _rounds(self, node: Node) -> bool:
        """Whether a variable is more than the arithmetic that extended precision covers."""
        learned = self._scan.design.learned
        for part in node.walk():
            if (
                part.kind == "call"
                and resolve(part).function != "I"
                and list(learned.get(part.text, ())) != ["degree"]
            ):
                return True
            if part.labels == ("^",) and not (
                isinstance(part.parts[1].value, float) and part.parts[1].value % 1 == 0
            ):
                return True
        return False


def _first_rows(chunk: Chunk) -> Batch:
    batch = chunk.frame.batch
    return batch.take(np.arange(batch.size)[chunk.within][:_SAMPLE_ROWS])


def _precision(column: Array) -> float:
    """The relative rounding of a column's values. Whole numbers that its type can tell apart are exact."""
    single = column.dtype.kind == "f" and column.dtype.itemsize < 8
    step = float(np.finfo(column.dtype if single else np.float64).eps)
    values = floats(column)
    if not ((values % 1 > 0) | (np.abs(values) * step > 2)).any():
        return 0.0
    return max(step, _FIFTEEN_DIGITS)


def _change(chunk: Chunk, name: str, nodes: list[Node], precision: float, combinations: Floats) -> Floats:
    """The root mean square change in each combination when one column shrinks by `precision`."""
    before, frame = chunk.block, copy(chunk.frame)
    evaluator = frame.evaluator
    nudged = replace(
        evaluator, columns={**evaluator.columns, name: floats(evaluator.columns[name]) * (1 - precision)}
    )
    layout = frame.design.layout
    moved = {node: nudged.numeric(node) for node in nodes}
    frame.numbers = [
        moved[node][k] if node in moved else old
        for (node, k), old in zip(layout.slots, frame.numbers, strict=True)
    ]
    after = frame.block(chunk.within, before.rows)
    original = before.expanded()
    change = after.expanded() - original
    change[before.places] += after.low - before.low  # type: ignore[operator]
    # A jump, as at the threshold of an ifelse, is no rounding; nor is leaving a function's domain.
    change[~(np.abs(change) <= 0.01 * np.abs(original).max(axis=1, keepdims=True))] = 0.0
    squares = np.square(combinations.T @ change)
    mean: Floats = np.sqrt(np.average(squares, axis=1, weights=before.weights))
    return mean
