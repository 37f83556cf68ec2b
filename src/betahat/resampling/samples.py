"""The rows of one simulated sample, whose errors are drawn again from the seed."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash
from scipy import special

from betahat.arrays import Floats, Indices
from betahat.data import Batch, Column, Source
from betahat.data.sampling import join
from betahat.data.source import changed
from betahat.design import Chunk, Scan
from betahat.design.dropped_rows import in_subset
from betahat.design.evaluate import Evaluator, resolve
from betahat.design.layout import distinct
from betahat.design.scan import renamed
from betahat.design.values import floats
from betahat.errors import BetahatError
from betahat.formula import Node, parse, quote
from betahat.resampling import error_distributions
from betahat.resampling.repeat import generator

_KEPT_CELLS = 1 << 22  # of a function's errors: 32 MB

_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "I": np.positive,
    "as.numeric": np.positive,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda z: 10.0**z,
    "log1p": np.expm1,
    "exp": np.log,
    "expm1": np.log1p,
    "sqrt": np.square,
    "cbrt": lambda z: z**3,
    "square": np.sqrt,
    "asin": np.sin,
    "asinh": np.sinh,
    "atanh": np.tanh,
    "qlogis": special.expit,
    "qnorm": special.ndtr,
}
# For z = a op b: a from z and b, then b from z and a.
_UNDONE: dict[str, tuple[Callable[..., Floats], Callable[..., Floats]]] = {
    "+": (np.subtract, np.subtract),
    "-": (np.add, lambda z, a: a - z),
    "*": (np.divide, np.divide),
    "/": (np.multiply, lambda z, a: a / z),
    "^": (lambda z, b: np.sign(z) * np.abs(z) ** (1 / b), lambda z, a: np.log(z) / np.log(a)),
}


@dataclass
class SimulatedResponses:
    """Draws a simulation's errors a batch at a time, and can give any sample's response afterwards.

    A user's function may have a generator or other state of its own, so its errors are kept while they are
    few. Past that it is called again, and must repeat itself.
    """

    mean: Floats
    """The true mean of each row used, offset and all."""
    deviations: Floats
    """σ/√w."""
    errors: error_distributions.Errors | None
    """None for a function that was left out of a pickle."""
    trend: Floats
    seed: int
    batch: int
    _kept: list[Floats] = field(default_factory=list)
    _digests: list[tuple[int, int]] = field(default_factory=list)

    def sampler(self) -> error_distributions.Sampler:
        """For the run itself, which calls a function's in order."""
        assert self.errors is not None
        draw = error_distributions.sampler(self.errors, self.trend)

        def recorded(random: np.random.Generator, count: int) -> Floats:
            errors = draw(random, count)
            if not self._digests or (len(self._digests) + 1) * self.batch * len(self.mean) <= _KEPT_CELLS:
                self._kept.append(errors)
            self._digests.append((count, xxhash.xxh3_64_intdigest(errors.data)))
            return errors

        return recorded if callable(self.errors) else draw

    def response(self, sample: int) -> Floats:
        """As modelled, so log(y) and not y, for each row used."""
        batch, place = divmod(sample, self.batch)
        response: Floats = self.mean + self.deviations * self._errors(batch, place + 1)[place]
        return response

    def _errors(self, batch: int, least: int) -> Floats:
        """At least so many samples of a batch."""
        if batch < len(self._kept):
            return self._kept[batch]
        if self.errors is not None:
            draw, random = error_distributions.sampler(self.errors, self.trend), generator(self.seed, batch)
            if not callable(self.errors):
                return draw(random, least)
            count, digest = self._digests[batch]
            if xxhash.xxh3_64_intdigest((errors := draw(random, count)).data) == digest:
                return errors
        why = "a pickle does not hold" if self.errors is None else "other numbers now come from"
        raise BetahatError(
            f"Only the first {len(self._kept) * self.batch:,} samples were kept, and {why} the errors "
            "function. Take one of those, or simulate again with a function that uses only the rng "
            "it is given."
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"errors": None} if callable(self.errors) else {})


class SampleRows:
    """A model's columns, held in memory, into which a simulated response can be put."""

    def __init__(self, scan: Scan) -> None:
        self._design, self._column_map = scan.design, scan.coder.column_map
        self._whole = join(list(scan.rows.map(copy)))
        self._columns = renamed(self._whole, self._column_map)
        self.used: Indices = np.concatenate(list(scan.map(_places)))
        model_terms = scan.design.model_terms
        others = filter(None, (*model_terms.nodes[1:], model_terms.subset))
        self._elsewhere = {name for node in others for name in node.columns()}
        """The columns that more than the response reads."""

    def with_response(self, response: Floats) -> tuple[str, Floats, bool]:
        """A column's name and values, NaN in the unused rows, and whether the formula as it stands reads it.

        It does not if no column would give this response, as none gives a negative sqrt(y).
        """
        model_terms = self._design.model_terms
        node, whole = model_terms.terms.response, np.full(self._whole.size, np.nan)
        whole[self.used] = response
        evaluator = Evaluator(self._columns, len(whole), self._design.learned)
        for name in node.columns():
            if name in self._columns and name not in self._elsewhere:
                values = _solved(node, name, whole, evaluator)
                if values is not None:
                    again = Evaluator(self._columns | {name: values}, len(whole), self._design.learned)
                    gaps = np.abs(floats(again.single(node)) - whole)[self.used]
                    if gaps.max() <= 1e-10 * np.abs(response).max():
                        return name, values, True
        return distinct([*self._columns, node.value if node.kind == "name" else node.text])[-1], whole, False

    def table(self, source: Source, name: str, values: Floats) -> tuple[Batch, Indices]:
        """The columns that the formula and options name, in the data's order, and the rows' places in it."""
        model_terms = self._design.model_terms
        columns: dict[str, Column] = dict(self._columns)
        zones = {n: self._whole.zones[c] for n, c in self._column_map.items() if c in self._whole.zones}
        # A term that is taken away, as in y ~ . - id, must be there too.
        unread = [n for n in model_terms.terms.mentioned if n not in columns and n not in source.matrices]
        if more := {n: c for n in unread if (c := source.lookup(n))}:
            rows = source.select(list(dict.fromkeys(more.values())))
            extra = join(rows.first_pass(lambda: list(rows.map(copy))))
            if extra.size != self._whole.size:
                raise changed()
            columns |= renamed(extra, more)
        if name not in columns:
            columns = {n: c for n, c in columns.items() if n in self._elsewhere or n in more}
        columns[name] = values
        order: Mapping[str | None, int] = {column: place for place, column in enumerate(source.names)}
        names = sorted(columns, key=lambda n: order.get(source.lookup(n), len(order)))
        zones.pop(name, None)
        places = self._learnt_from() if model_terms.transforms else self.used
        return Batch({n: columns[n] for n in names}, len(values), zones=zones).take(places), places

    def _learnt_from(self) -> Indices:
        """`poly` learns from all of the subset, dropped rows too, and the subset learns from every row."""
        model_terms, size = self._design.model_terms, self._whole.size
        subset, learning = model_terms.subset, {node.text for node in model_terms.transforms}
        if subset is None or any(node.text in learning for node in subset.walk()):
            return np.arange(size)
        included = in_subset(subset, Evaluator(self._columns, size, self._design.learned))
        return np.arange(size) if included is None else np.flatnonzero(included)


def formula_for(formula: str, response: str) -> str:
    return f"{quote(response)} ~ {parse(formula).predictors.text}"


def _places(chunk: Chunk) -> Indices:
    return chunk.rows


def _solved(node: Node, name: str, wanted: Floats, evaluator: Evaluator) -> Floats | None:
    """The values of a column at which an expression has the `wanted` ones, by undoing it from the outside."""
    holding = [part for part in node.parts if name in part.columns()]
    if len(holding) != 1:
        return wanted if node.kind == "name" else None
    (inner,) = holding
    if node.kind == "call":
        call = resolve(node)
        if call.function not in _INVERSES or inner is not call.named.get("x"):
            return None
        base = np.log(floats(evaluator.value(call.named["base"]))) if "base" in call.named else 1.0
        wanted = _INVERSES[call.function](wanted * base)
    elif node.kind == "unary" and node.value == "-":
        wanted = -wanted
    elif node.kind == "chain":
        if not set(node.labels) <= set(_UNDONE):
            return None
        at = node.parts.index(inner)
        for symbol, part in zip(node.labels[at:][::-1], node.parts[at + 1 :][::-1], strict=True):
            wanted = _UNDONE[symbol][0](wanted, floats(evaluator.value(part)))
        if at:
            before = Node("chain", node.text, node.place, None, node.parts[:at], node.labels[: at - 1])
            wanted = _UNDONE[node.labels[at - 1]][1](wanted, floats(evaluator.value(before)))
    return _solved(inner, name, wanted, evaluator)
