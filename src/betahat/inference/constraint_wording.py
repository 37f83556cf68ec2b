"""Constraints in a model's own terms: what a user's text means, and the words for it."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from betahat.errors import BetahatError, command_flags
from betahat.inference.constraints import Constraint, parse, squeezed, starts_with
from betahat.model.fitted_model import FittedModel
from betahat.model.predictor_summary import declared_column


def read_constraints(
    model: FittedModel, constraints: Sequence[Any], estimate: Callable[[Constraint], float]
) -> list[Constraint]:
    """A term's name alone stands for all its coefficients. `estimate` gives that of a linear combination."""
    texts = [text for item in constraints for text in (item if isinstance(item, list | tuple) else [item])]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise BetahatError('Give each constraint as text, as in test(fit, "x = 1", "a = b").')
    return [constraint for text in texts for constraint in _read(model, estimate, text)]


def _read(model: FittedModel, estimate: Callable[[Constraint], float], text: str) -> list[Constraint]:
    layout, typed = model.design.layout, squeezed(text)
    for label, span in zip(map(squeezed, model.design.terms.labels), layout.spans, strict=True):
        if typed in (label, f"{label}=0") and label not in map(squeezed, layout.names):
            return [Constraint({place: Fraction(1)}, Fraction(0)) for place in span]
    return parse(text, layout.names, estimate, partial(_on_baseline, model))


def _on_baseline(model: FittedModel, text: str) -> str | None:
    """What to ask instead, if the text begins with the name that a baseline's coefficient would have."""
    layout = model.design.layout
    for node in layout.factors:
        baseline, other = layout.coding[node].levels[:2]
        dummies = layout.coding[node].contrast == "treatment" and node.text + other in layout.names
        if dummies and starts_with(text, node.text + baseline):
            column = node.value if node.kind == "name" else declared_column(node) or node.text
            constraint = f'"{node.text}{other} = 0"'
            calls = (f"test(fit, {constraint})", f'means(fit, "{column}")')
            compare, means = (constraint, "betahat means") if command_flags() else calls
            return (
                f"{baseline} is the baseline of {node.text}, so it has no coefficient: the others are "
                f"differences from it. To compare {other} with it, use {compare}. "
                f"For its own mean, use {means}."
            )
    return None


def subject_of(model: FittedModel, constraint: Constraint) -> str:
    layout = model.design.layout
    text = constraint.combination(layout.names)
    if constraint.nonlinear or list(constraint.multiples.values()) != [1]:
        return text
    parts = layout.parts[next(iter(constraint.multiples))]
    if not parts:
        return "the intercept"
    node = parts[0][0]
    columns, terms = set(node.columns()), model.design.terms.terms
    sharing = (term for term in terms if any(not columns.isdisjoint(other.columns()) for other in term))
    is_slope = len(parts) == 1 and layout.coding[node].width == 1 and len(list(sharing)) == 1
    return f"the {'slope' if is_slope else 'coefficient'} of {text}"
