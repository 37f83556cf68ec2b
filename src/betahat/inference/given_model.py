"""The design of a model that is given by its coefficients, whose names say what levels its factors have."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.data import Batch, Factor, Rows
from betahat.data.convert import label_of
from betahat.design import Coder, Design, ModelTerms, Scan
from betahat.design.coding import coded
from betahat.design.dropped_rows import in_subset
from betahat.design.evaluate import Evaluator, resolve
from betahat.design.levels import match_levels, same_number
from betahat.design.transform_state import TransformState, learn_transforms
from betahat.design.values import Declared, Value
from betahat.errors import BetahatError, DataError, listing, option
from betahat.formula import Node

_BASELINE = "(baseline)"  # the label of one that neither the rows nor the coefficients name
_MARKS = 0xF0000  # where the characters for private use start, which stand in for levels


def learnt_from_rows(model_terms: ModelTerms) -> list[str]:
    """The calls whose value in one row depends on the other rows."""
    in_model = {part.text for node in model_terms.nodes for part in node.walk()}
    return [n.text for n in model_terms.transforms if n.text in in_model and not _is_spelt_out(n)]


def _is_spelt_out(node: Node) -> bool:
    function, _, given = resolve(node)
    fixed = {name: Evaluator({}, 0, {}).value(part) for name, part in given.items() if not part.columns()}
    fixed |= {
        name: part.text == "T" for name, part in given.items() if name != "x" and part.text in ("T", "F")
    }
    if function == "interaction":  # it learns only its levels, as any factor does
        return True
    if function in ("poly", "polym"):
        return fixed.get("raw") is True
    if function == "scale":
        return all(fixed.get(name, True) is not True for name in ("center", "scale"))
    if function == "cut":
        return isinstance(fixed.get("breaks"), tuple) and len(fixed["breaks"]) > 1
    return "boundary_knots" in fixed and ("knots" in fixed or "df" not in given)


def check_levels_shown(model_terms: ModelTerms, column_map: Mapping[str, str], rows: Rows) -> None:
    """Coefficients without names leave the levels to the rows, and a few rows may have only one."""
    if rows.whole is None:
        return
    evaluator = learn_transforms(model_terms, column_map, rows).evaluator(rows.whole)
    for node in model_terms.variables:
        value = evaluator.value(node)
        if (
            isinstance(value, Factor)
            and value.kind != "logical"
            and not value.doubt
            and len(_in_subset(model_terms, evaluator, value).used()) == 1
        ):
            raise DataError(
                f"These rows have one level of {node.text}, so a list cannot say which level a coefficient "
                f"is for. Give {option('coef')} by name, as lm prints them: {node.text} and then the level."
            )


def _in_subset(model_terms: ModelTerms, evaluator: Evaluator, factor: Factor) -> Factor:
    included = in_subset(model_terms.subset, evaluator)
    return factor if included is None else factor[np.flatnonzero(included)]


def scan_by_names(
    model_terms: ModelTerms,
    column_map: Mapping[str, str],
    rows: Rows,
    names: Sequence[str],
    reference: Mapping[str, object],
) -> tuple[Scan, list[str]]:
    """The rows coded for coefficients of these names, and a note on each baseline that had to be inferred."""
    state = learn_transforms(model_terms, column_map, rows)
    evaluator = state.evaluator(rows.sample(1))
    values = {node: evaluator.value(node) for node in model_terms.variables}
    factors = {n: v for n, v in values.items() if isinstance(v, Factor) and v.kind != "logical"}
    for node, factor in factors.items():
        if factor.doubt:
            raise DataError(factor.doubt)
        if node.text in names:
            raise DataError(
                f"{option('coef')} has one slope for {node.text}, but it holds labels, not numbers."
            )
    keys = {node: key for node in factors for key in reference if key == node.text or node.columns() == [key]}
    others = {key: level for key, level in reference.items() if key not in keys.values()}

    def design(levels: Mapping[Node, Sequence[str]]) -> Design:
        declared = {node: _with_levels(factors[node], levels[node]) for node in factors}
        return coded(state, evaluator, list((values | declared).values()), others, None)

    marks = {node: (chr(_MARKS + 2 * k), chr(_MARKS + 2 * k + 1)) for k, node in enumerate(factors)}
    named = _named_levels(design(marks), marks, names)
    unnamed: dict[Node, dict[str, None]] = {node: {} for node in factors}
    for found in rows.map(partial(_unnamed_levels, state, {n: tuple(ls) for n, (ls, _) in named.items()})):
        for known, more in zip(unnamed.values(), found, strict=True):
            known.update(dict.fromkeys(more if len(known) < 3 else ()))
    levels, notes = {}, []
    for node, (own, complete) in named.items():
        stated = label_of(reference[keys[node]]) if node in keys else getattr(factors[node], "baseline", None)
        levels[node] = _levels(node, own, complete, list(unnamed[node]), stated)
        if unnamed[node] and stated is None:
            notes.append(
                f"{node.text} = {levels[node][0]!r} has no coefficient, so it is taken as the baseline."
            )
    return Scan(Coder(design(levels), column_map), rows), notes


def _with_levels(factor: Factor, levels: Sequence[str]) -> Value:
    factor = replace(factor, codes=np.arange(len(levels)), labels=levels, kind="category")
    return replace(factor, baseline=None) if isinstance(factor, Declared) else factor


def _named_levels(
    probe: Design, marks: Mapping[Node, tuple[str, str]], names: Collection[str]
) -> dict[Node, tuple[list[str], bool]]:
    """Each factor's levels among the names, and whether the baseline is one of them, and then the first.

    In `probe` each factor has two marks for its levels, so its columns' names are patterns for the real ones.
    """
    any_mark = re.compile("|".join(mark for pair in marks.values() for mark in pair) or "(?!)")
    patterns: dict[str, list[Node]] = {}
    in_full: set[tuple[str, Node]] = set()
    for name, parts in zip(probe.layout.names, probe.layout.parts, strict=True):
        pattern = "(.+?)".join(map(re.escape, any_mark.split(name)))
        patterns[pattern] = [node for node, _ in parts if node in marks]
        in_full |= {(pattern, node) for node in patterns[pattern] if marks[node][0] in name}
        if len(any_mark.findall(name)) != len(patterns[pattern]):
            raise BetahatError(
                f"The contrasts of {listing([node.text for node in patterns[pattern]])} do not name the "
                "levels. Give rows with every level, or pass the fit itself."
            )
    # The most specific pattern wins: groupb is level b of group, and not level roupb of g.
    ordered = sorted(patterns, key=lambda pattern: (bool(patterns[pattern]), -len(pattern)))
    joints = [f":{node.text}" for node in probe.model_terms.variables]
    met: dict[Node, dict[str, bool]] = {node: {} for node in marks}  # whether each level is contrasted
    for name in names:
        for pattern in ordered:
            if match := re.fullmatch(pattern, name, re.DOTALL):
                if not any(joint in level for level in match.groups() for joint in joints):
                    for node, level in zip(patterns[pattern], match.groups(), strict=True):
                        met[node][level] = met[node].get(level, False) or (pattern, node) not in in_full
                break
    complete = {node for _, node in in_full}
    return {node: (sorted(levels, key=levels.__getitem__), node in complete) for node, levels in met.items()}


def _unnamed_levels(
    state: TransformState, named: Mapping[Node, tuple[str, ...]], batch: Batch
) -> list[list[str]]:
    evaluator, found = state.evaluator(batch), []
    for node, levels in named.items():
        factor, known = _in_subset(state.model_terms, evaluator, evaluator.value(node)), set(levels)
        labels = match_levels(node.text, factor, levels, False)
        found.append([labels[code] for code in factor.used().tolist() if labels[code] not in known][:3])
    return found


def _levels(
    node: Node, named: list[str], complete: bool, unnamed: list[str], stated: str | None
) -> list[str]:
    """The baseline first. `unnamed` are the rows' levels that have no coefficient."""
    coef, text = option("coef"), node.text
    if len(named) < 1 + complete:
        raise BetahatError(
            f"{coef} needs a value for each level of {text}{'' if complete else ' but the baseline'}, named "
            f"as lm prints it: {text}{(unnamed or ['LEVEL'])[0]}, for example."
        )
    if stated is not None:
        stated = same_number(stated, (*named, *unnamed))
        if stated in named and not complete:
            raise BetahatError(
                f"{stated!r} is the baseline of {text}, so leave {text}{stated} out of {coef}."
            )
    baseline = None if complete else (unnamed or [_BASELINE])[0] if stated is None else stated
    if lacking := [level for level in unnamed if level != baseline]:
        if baseline is None or stated is not None:
            raise DataError(f"{coef} has no value for {text}{lacking[0]}, a level that the rows have.")
        raise DataError(
            f"The rows have the levels {listing([*map(repr, unnamed[:3])])} of {text}, and {coef} has a "
            f"value for none of them. Only the baseline goes without: add the others, "
            f"as in {text}{lacking[0]}."
        )
    if baseline is None:
        return named
    for level in named:
        if stated is None and level.strip().casefold() == baseline.strip().casefold():
            raise DataError(
                f"The rows have {text} = {baseline!r}, but {coef} has {text}{level}. Spell them alike."
            )
    return [baseline, *named]
