"""The rows of a comparison: which are shown, in what order, and under what labels."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from betahat.design import Design
from betahat.errors import BetahatError, option, suggest


class ChosenRows(NamedTuple):
    coefficients: Mapping[str, str]
    """The label of each one that is shown, in order. Those with one label share a row."""
    dropped: frozenset[str]
    labels: Mapping[str, str]
    """The user's own, by names as the models write them."""


def chosen_rows(
    designs: Sequence[Design],
    others: Collection[str],
    clusters: Collection[str],
    keep: object,
    drop: object,
    labels: object,
) -> ChosenRows:
    """`others` are the names of the rows below the coefficients."""
    meanings, spellings = coefficients_by_name(designs), _spellings(designs)
    shown = [name for design in designs for name in design.layout.names]
    if keep is not None:
        kept = _known("keep", _listed("keep", keep), list(meanings))
        shown = [coefficient for name in kept for coefficient in meanings[name]]
    dropped = _known("drop", _listed("drop", () if drop is None else drop), [*meanings, *others])
    gone = {coefficient for name in dropped for coefficient in meanings.get(name, ())}
    shown = [name for name in shown if name not in gone]
    if not shown and (keep is not None or gone):
        given = [option(name) for name, value in (("keep", keep), ("drop", drop)) if value is not None]
        raise BetahatError(f"With this {' and '.join(given)}, no coefficient is left to show.")

    variables = [node.text for design in designs for node in (design.terms.response, *design.terms.variables)]
    labels = _checked_labels(labels, [*meanings, *variables, *others, *clusters])
    labels = {other: text for name, text in labels.items() for other in spellings.get(name, ())} | labels
    found: dict[str, str] = {}
    for design in designs:
        found = _labelled(design, labels) | found
    first = {name: next(filter(found.__contains__, spellings[name])) for name in shown}
    coefficients = {name: labels.get(name, found[first[name]]) for name in shown}
    for design in designs:
        _check_distinct({name: coefficients[name] for name in design.layout.names if name in coefficients})
    return ChosenRows(coefficients, frozenset(name for name in dropped if name in others), labels)


def coefficients_by_name(designs: Sequence[Design]) -> dict[str, dict[str, None]]:
    """Those that each term or coefficient stands for, in order."""
    meanings: dict[str, dict[str, None]] = {}
    for design in designs:
        names = design.layout.names
        for name in names:
            meanings.setdefault(name, {})[name] = None
        for term, span in zip(design.terms.labels, design.layout.spans, strict=True):
            meanings.setdefault(term, {}).update(dict.fromkeys(names[at] for at in span))
    for same in _spellings(designs).values():
        if len(same) > 1:
            meanings |= {key: {each: None for name in same for each in meanings[name]} for key in same}
    return meanings


def _spellings(designs: Sequence[Design]) -> dict[str, list[str]]:
    """For each term and coefficient, every order in which the models write its parts: a:b and b:a."""
    by_parts: dict[frozenset[str], dict[str, None]] = {}
    for design in designs:
        layout = design.layout
        for at, name in enumerate(layout.names):
            parts = frozenset(layout.name((part,), layout.contrasted(at)) for part in layout.parts[at])
            by_parts.setdefault(parts, {})[name] = None
        for term, label in zip(design.terms.terms, design.terms.labels, strict=True):
            by_parts.setdefault(frozenset(node.text for node in term), {})[label] = None
    return {name: list(same) for same in by_parts.values() for name in same}


def _listed(keyword: str, given: object) -> list[object]:
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise BetahatError(
            f"{option(keyword)} takes terms or coefficients, as in {option(keyword, ['age', 'sex'])}."
        )
    return [given] if isinstance(given, str) else list(given)


def _known(keyword: str, given: Iterable[object], known: Sequence[str]) -> list[str]:
    """The names as the models write them. Their backticks may be left out."""
    spellings = {name.replace("`", ""): name for name in known} | {name: name for name in known}
    names = []
    for name in given:
        if not isinstance(name, str) or name not in spellings:
            raise BetahatError(
                f"{option(keyword)} names {name!r}, which is no term or coefficient of these models. "
                + suggest(str(name), dict.fromkeys(known))
            )
        names.append(spellings[name])
    return names


def _checked_labels(labels: object, known: Sequence[str]) -> dict[str, str]:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping) or not all(
        isinstance(text, str) and text.strip() for text in labels.values()
    ):
        example = option("labels", {"age": "Age (years)"})
        raise BetahatError(f"{option('labels')} maps names to text that is not blank, as in {example}.")
    return dict(zip(_known("labels", labels, known), labels.values(), strict=True))


def _labelled(design: Design, labels: Mapping[str, str]) -> dict[str, str]:
    """A coefficient's own label, or else one made from those of its term or its variables."""
    layout = design.layout
    found = {name: labels.get(name, name) for name in layout.names}
    for term, span in zip(design.terms.labels, layout.spans, strict=True):
        for at in span:
            if (name := layout.names[at]) in labels:
                continue
            parts = [(part[0].text, layout.name((part,), layout.contrasted(at))) for part in layout.parts[at]]
            levels = [whole.removeprefix(variable) for variable, whole in parts]
            if term in labels:
                found[name] = _with_level(labels[term], ", ".join(filter(None, levels)))
            elif any(variable in labels or whole in labels for variable, whole in parts):
                found[name] = " × ".join(
                    labels.get(whole) or _with_level(labels.get(variable, variable), level)
                    for (variable, whole), level in zip(parts, levels, strict=True)
                )
    return found


def _with_level(label: str, level: str) -> str:
    return f"{label}: {level}" if level else label


def _check_distinct(labels: Mapping[str, str]) -> None:
    first: dict[str, str] = {}
    for name, label in labels.items():
        if first.setdefault(label, name) != name:
            raise BetahatError(
                f"{option('labels')} would call both {first[label]!r} and {name!r} {label!r}, "
                "and one model has both. Give each its own label."
            )
