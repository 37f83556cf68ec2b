"""Variables that are numbers, but take only a few values: 0 and 1, or the codes of some groups."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from betahat.arrays import Floats
from betahat.design import Chunk
from betahat.formula import Node
from betahat.linalg import high
from betahat.model.fitted_model import FittedModel
from betahat.model.predictor_summary import BINARY
from betahat.parallel import numerics

_GLANCE = 200  # rows


def few_values(values: Floats, most: int) -> Floats:
    """The distinct values in order, or `most` + 1 of them if there are more than `most`."""
    found = np.array(sorted(set(values[: 3 * most].tolist())))  # these nearly always show too many
    if len(found) <= most:
        found = np.union1d(found, values[~np.isin(values, found)])
    return found[: most + 1]


def joined(parts: Iterable[Floats], most: int) -> Floats:
    """The same for the whole, from that of each part."""
    return few_values(np.concatenate(list(parts)), most)


@numerics()
def few_valued(model: FittedModel, most: int) -> dict[Node, list[float]]:
    """The values of the response, and of each column of numbers, if it has at most this many.

    It takes a pass only if a sample leaves one in doubt. A model file knows only its 0/1 predictors.
    """
    if not model.has_rows:
        known = model.known_predictors.levels
        binary = (n for n in model.design.layout.numeric if n.kind == "name" and n.value in known)
        return {node: [0.0, 1.0] for node in binary if known[node.value].labels == BINARY.labels}
    design = model.design
    columns = (node for node in design.layout.numeric if node.kind == "name")
    nodes = [design.terms.response, *(node for node in columns if design.layout.coding[node].width == 1)]
    if sample := next(model.scan.sample(_GLANCE), None):
        nodes = [
            n for n, seen in zip(nodes, _of_chunk(nodes, most, sample), strict=True) if len(seen) <= most
        ]
    if not nodes:
        return {}
    parts = zip(*model.scan.map(partial(_of_chunk, nodes, most)), strict=True)
    found = {node: joined(own, most).tolist() for node, own in zip(nodes, parts, strict=True)}
    return {node: values for node, values in found.items() if len(values) <= most}


def _of_chunk(nodes: Sequence[Node], most: int, chunk: Chunk) -> list[Floats]:
    columns = (high(chunk.frame.evaluator.single(node)[chunk.within]) for node in nodes)
    return [few_values(np.asarray(column, np.float64), most) for column in columns]
