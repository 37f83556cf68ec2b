"""The columns that a simulation has to make up: predictors, or a stand-in for the response."""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np

from betahat import formula as formulas
from betahat.arrays import Floats
from betahat.data import Rows, Source
from betahat.data.memory import MemoryRows
from betahat.data.sampling import join
from betahat.design import ModelTerms
from betahat.design.evaluate import FALLBACKS
from betahat.errors import BetahatError, FormulaError, check_count, option, suggest
from betahat.io.opening import Data, open_source

PredictorRanges: TypeAlias = Mapping[str, Sequence[float] | Sequence[str]]

_RANGE = (0.0, 10.0)  # positive, so that log and sqrt can be taken
_STAND_IN = 0.5  # every usual transform of a response is finite here


def made_up_predictors(text: str, n: int, predictors: PredictorRanges, seed: int) -> dict[str, Any]:
    """Predictors for a formula: uniform numbers, or levels in equal shares. The first numbers are sorted."""
    check_count("n", n, 2)
    parsed = _parsed(text)
    if formulas.has_dot(parsed):
        raise BetahatError("With no data, '.' stands for nothing. Name the predictors, as in y ~ x1 + x2.")
    if not isinstance(predictors, Mapping):
        raise BetahatError(
            f'{option("predictors")} maps names to ranges or levels, as in {{"x": (0, 10), "g": ["a", "b"]}}.'
        )
    names = [name for name in parsed.predictors.columns() if name in predictors or name not in FALLBACKS]
    names = [name for name in dict.fromkeys(names) if name not in parsed.response.columns()]
    for name in predictors:
        if name not in names:
            raise BetahatError(f"The formula has no predictor {name!r}. {suggest(str(name), names)}".strip())
    random = np.random.default_rng(seed)
    columns = {name: _column(name, predictors.get(name, _RANGE), n, random) for name in names}
    next((column for column in columns.values() if column.dtype.kind == "f"), np.empty(0)).sort()
    return columns or {"row": np.arange(n)}


def _column(name: str, choice: Any, n: int, random: np.random.Generator) -> Any:
    values = list(choice) if isinstance(choice, list | tuple) else []
    if len(values) > 1 and all(isinstance(value, str) for value in values):
        return random.permutation(np.resize(values, n))
    if len(values) == 2 and all(isinstance(v, Real) for v in values) and 0 < values[1] - values[0] < math.inf:
        return random.uniform(values[0], values[1], n)
    raise BetahatError(
        f"The predictor {name!r} needs a range, such as (0, 10), or two or more levels as text, "
        f"not {choice!r}."
    )


def _parsed(text: str) -> formulas.Formula:
    if not isinstance(text, str):
        raise FormulaError(f'Give a fit, or a formula such as "y ~ x", not {type(text).__name__}.')
    return formulas.parse(text)


def with_response(text: str, data: Data) -> tuple[Source, bool]:
    """The data, with a stand-in for the response if it has none; and whether it had one."""
    source = open_source(data)
    absent = [name for name in _parsed(text).response.columns() if source.lookup(name) is None]
    return (WithColumns(source, dict.fromkeys(absent, _STAND_IN)), False) if absent else (source, True)


def check_no_stand_in(model_terms: ModelTerms, data: Source) -> None:
    """The rows and their weights are settled before any response is drawn."""
    for keyword, node in {"subset": model_terms.subset, "weights": model_terms.weights}.items():
        for name in node.columns() if node else ():
            if name in model_terms.terms.response.columns() and data.lookup(name) is None:
                raise BetahatError(
                    f"{option(keyword)} cannot use {name}, which is yet to be simulated. Use the predictors."
                )


class WithColumns(Source):
    """A table with some columns of numbers added or replaced."""

    def __init__(self, source: Source, added: Mapping[str, Floats | float]) -> None:
        self._source, self._added = source, added
        self.names = (*source.names, *(name for name in added if name not in source.names))
        self.output, self.ignore_case = source.output, source.ignore_case
        self.files, self.index_columns, self.matrices = source.files, source.index_columns, source.matrices

    def keeping_text(self, codes: Collection[str] = (), text: Collection[str] = ()) -> Self:
        codes, text = ([name for name in names if name not in self._added] for names in (codes, text))
        return type(self)(self._source.keeping_text(codes, text), self._added)

    def select(self, names: Sequence[str]) -> Rows:
        rows = self._source.select([n for n in names if n not in self._added] or self._source.names[:1])
        whole = join(rows.first_pass(lambda: list(rows.map(copy))))
        columns = whole.columns | {name: np.full(whole.size, values) for name, values in self._added.items()}
        return MemoryRows(
            {name: columns[name] for name in names}, whole.size, rows.notes, rows.locate, rows.zones
        )
