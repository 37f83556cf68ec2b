"""How long a combination of a model's columns could be from rounding in the data alone.

Each source column is nudged by its own precision, and the change in the combination is measured on a sample.
The powers of one column therefore move together, as they do when it is rounded: a cubic in years fits, while
`end - start` is aliased however large the two are.
"""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.arrays import Array, Floats
from betahat.data import Batch
from betahat.design.evaluate import resolve
from betahat.design.model_frame import Chunk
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
        self._precisions: dict[str, float] = {}

    def __call__(self, combinations: Floats, norms: Floats) -> Floats:
        layout = self._scan.design.layout
        chunk = self._chunk = self._chunk or self._sample()
        sizes = np.abs(combinations) * norms[:, None]
        involved = (sizes > 1e-9 * sizes.max(axis=0)).any(axis=1)
        relative = np.zeros(layout.size)
        places: dict[str, list[int]] = {}
        inexact = {node for slot in range(len(layout.slots)) if self._rounds(node := layout.slot_node(slot))}
        for piece in layout.pieces:
            columns = piece.places[piece.places != NOWHERE]
            nodes = [layout.slot_node(slot) for slot in piece.numbers]
            relative[columns] = 0 if inexact.isdisjoint(nodes) and not piece.contrasts else _FUNCTION
            for name in (
                {name for node in nodes for name in node.columns()} if involved[columns].any() else ()
            ):
                places.setdefault(name, []).extend(columns.tolist())
        noise = np.zeros(combinations.shape[1])
        sample = chunk.frame.evaluator.columns
        sources = {name: column for name in places if isinstance(column := sample.get(name), np.ndarray)}
        precisions = {name: _precision(column) for name, column in sources.items()}
        hidden = self._hidden([n for n, c in sources.items() if not precisions[n] and c.dtype.kind == "f"])
        for name, precision in precisions.items():
            columns = places[name]
            if columns == [layout.plain.get(name)] or hidden.get(name):
                relative[columns] += precision or hidden.get(name, 0.0)
            elif sources[name].dtype.kind in "fiu":  # times are subtracted and compared exactly
                nodes = [n for n in layout.numeric if name in n.columns() and (precision or self._rounds(n))]
                change = _change(chunk, name, nodes, precision or 2.0**-52, combinations)
                noise += change * norms[layout.dense[0]]
        return noise + relative @ sizes

    def _hidden(self, names: list[str]) -> dict[str, float]:
        """The precision of columns that are whole numbers in the sample, which a sparse one may well be."""
        rows, column_map = self._scan.rows, self._scan.coder.column_map
        unknown = [name for name in names if name not in self._precisions]
        if unknown and (rows.count is None or rows.count > _SAMPLE_ROWS):
            found = rows.map(partial(_precisions, [column_map[name] for name in unknown]))
            self._precisions |= zip(unknown, np.max(list(found), axis=0).tolist(), strict=True)
        return self._precisions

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
                and resolve(part).function not in ("I", "cbind")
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


def _precisions(names: list[str], batch: Batch) -> list[float]:
    return [_precision(np.asarray(batch.columns[name])) for name in names]


def _precision(column: Array) -> float:
    """The relative rounding of a column's values. Whole numbers that its type can tell apart are exact."""
    single = column.dtype.kind == "f" and column.dtype.itemsize < 8
    step = float(np.finfo(column.dtype if single else np.float64).eps)
    values = floats(column)
    if not ((values > np.floor(values)) | (np.abs(values) * step > 2)).any():
        return 0.0
    return max(step, _FIFTEEN_DIGITS)


def _change(chunk: Chunk, name: str, nodes: list[Node], precision: float, combinations: Floats) -> Floats:
    """The root mean square change in each combination when one column shrinks by `precision`."""
    before, frame = chunk.block, copy(chunk.frame)
    evaluator = frame.evaluator
    nudged = replace(
        evaluator, nudged={**evaluator.columns, name: floats(evaluator.columns[name]) * (1 - precision)}
    )
    layout = frame.design.layout
    moved = {node: nudged.numeric(node) for node in nodes}
    frame.numbers = [
        moved[node][k] if node in moved else old
        for (node, k), old in zip(layout.slots, frame.numbers, strict=True)
    ]
    after = frame.block(chunk.within, before.rows)
    assert after.low is not None and before.low is not None
    change = after.expanded() - before.expanded()
    change[before.places] += after.low - before.low
    change[~np.isfinite(change)] = 0.0  # the nudge left a function's domain
    squares = np.square(combinations.T @ change)
    mean: Floats = np.sqrt(np.average(squares, axis=1, weights=before.weights))
    return mean
