"""The functions of a formula that make a factor, or change its levels. Parameters have R's names."""

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from betahat.data.columns import Factor
from betahat.data.convert import label_of
from betahat.design.contrasts import named_contrast
from betahat.design.levels import match_levels, same_number
from betahat.design.values import (
    Declared,
    Unusable,
    Value,
    as_factor,
    combine,
    flag,
    relabel,
)
from betahat.errors import counted, listing

_MOST_CELLS = 200_000


def _factor(x: Value, levels: Value = None, labels: Value = None, ordered: Value = False) -> Declared:
    """For `labels` alone, the evaluator supplies the `levels` that were learnt."""
    factor = as_factor(x)
    if levels is None and labels is not None:
        raise Unusable("To label the levels in their own order, leave out levels = NULL.")
    if levels is not None:
        wanted = [label_of(level) for level in combine(levels)]
        names = wanted if labels is None else _labels(labels, len(wanted))
        if len(names) != len(wanted):
            raise Unusable(f"It has {counted(len(wanted), 'level')} but {counted(len(names), 'label')}.")
        place = {label: code for code, label in enumerate(wanted)}
        known = tuple(wanted)
        found = [same_number(k, known) for k in factor.labels] if factor.kind == "number" else factor.labels
        factor = relabel(Factor(factor.recode([place.get(k, -1) for k in found]), (), "category"), names)
    kind = "category" if factor.kind == "logical" else factor.kind
    baseline, contrast = (factor.baseline, factor.contrast) if isinstance(factor, Declared) else (None, None)
    return Declared(
        factor.codes,
        factor.labels,
        kind,
        baseline=baseline,
        contrast="poly" if flag(ordered, "ordered") else contrast,
    )


def _labels(labels: Value, count: int) -> list[str]:
    """As in R, a single label is numbered for each level."""
    names = [label_of(label) for label in combine(labels)]
    return [f"{names[0]}{k + 1}" for k in range(count)] if len(names) == 1 < count else names


def with_unknown(x: Value, levels: list[str], labels: Value) -> tuple[Factor, Value, Value]:
    """The arguments of `factor` for learnt levels. Any other keeps its name, to be refused by it."""
    names = _labels(labels, len(levels))
    if len(names) != len(levels):
        raise Unusable(
            f"The column has {counted(len(levels), 'level')}, {listing(levels)}, but there are "
            f"{counted(len(names), 'label')}."
        )
    factor = as_factor(x)
    factor = relabel(factor, list(match_levels("factor()", factor, tuple(levels), False)))
    others = [label for label in factor.labels if label not in levels]
    return factor, (*levels, *others), (*names, *others)


def _interaction(*factors: Value, sep: Value = ".", drop: Value = True, learnt: Any = None) -> Declared:
    """`learnt` has each factor's levels in order. The first factor's vary fastest."""
    flag(drop, "drop")  # a model drops unused levels anyway
    if not isinstance(sep, str):
        raise Unusable('interaction() takes columns, and perhaps text to join their levels, as in sep = "_".')
    codes: Any = 0
    missing: Any = False
    every, stride = [], 1
    for factor, known in zip(map(as_factor, factors), learnt, strict=True):
        labels = match_levels("interaction()", factor, tuple(known), False)
        places = {label: at for at, label in enumerate(dict.fromkeys([*known, *labels]))}
        own = factor.recode(map(places.__getitem__, labels))
        codes, missing, stride = codes + stride * own, missing | (own < 0), stride * len(places)
        every.append(tuple(places))
        if stride > _MOST_CELLS:
            raise Unusable(f"This has over {_MOST_CELLS:,} combinations. To absorb them, write y ~ x | a:b.")
    joined = relabel(Factor(np.where(missing, -1, codes), ()), _joined(tuple(every), sep))
    return Declared(joined.codes, joined.labels, "category")


@lru_cache(maxsize=8)
def _joined(levels: tuple[tuple[str, ...], ...], sep: str) -> list[str]:
    return [sep.join(reversed(cell)) for cell in product(*reversed(levels))]


def _relevel(x: Value, ref: Value) -> Declared:
    if not isinstance(ref, str | float | bool):
        raise Unusable("The reference must be one level, as in ref = 'control'.")
    factor = _factor(x)
    factor.baseline = label_of(ref)
    return factor


def _categorical(x: Value, contrast: Value = None, levels: Value = None) -> Declared:
    """R's C(x, contr.sum), and patsy's C(x, Treatment('level'))."""
    factor = _factor(x, levels)
    if isinstance(contrast, str) and contrast.startswith("contr."):
        factor.contrast = named_contrast(contrast)
        return factor
    return factor if contrast is None else _relevel(factor, contrast)


def _text(change: Callable[[str], str]) -> Callable[[Value], Factor]:
    def changed(x: Value) -> Factor:
        factor = as_factor(x)
        text = Factor(factor.codes, (), "text", factor.doubt)
        return relabel(text, [change(label) for label in factor.labels])

    return changed


def _as_character(x: Value) -> Declared:
    factor = as_factor(x)
    return Declared(factor.codes, factor.labels)


FACTOR_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "factor": _factor,
    "interaction": _interaction,
    "relevel": _relevel,
    "C": _categorical,
    "Treatment": lambda reference=None: reference,
    "tolower": _text(str.lower),
    "toupper": _text(str.upper),
    "trimws": _text(str.strip),
    "as.character": _as_character,
}
