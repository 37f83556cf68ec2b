"""A design from its variables' values: the width of each, or its levels with the baseline first."""

from collections.abc import Mapping

from betahat.data import Factor
from betahat.data.columns import LOGICAL
from betahat.data.convert import label_of
from betahat.design import factor_checks
from betahat.design.contrasts import MOST_POLY_LEVELS
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator
from betahat.design.layout import MAX_COLUMNS, Coding
from betahat.design.levels import are_numbers, examine, same_number, with_baseline
from betahat.design.transform_state import TransformState
from betahat.design.values import Declared, Matrix, Value, is_date
from betahat.errors import BetahatError, DataError, LimitError, listing, option, suggest
from betahat.formula import Node
from betahat.formula.matrices import member_suffixes

_ONE_COLUMN = Coding(width=1)


def coded(
    state: TransformState,
    evaluator: Evaluator,
    values: list[Value],
    reference: Mapping[str, object],
    refuse: factor_checks.Refuse | None,
) -> Design:
    variables = state.model_terms.variables
    factors = {n: v for n, v in zip(variables, values, strict=True) if isinstance(v, Factor)}
    baselines = _by_factor("reference", reference, variables, factors) if reference else {}
    chosen = state.model_terms.contrasts
    contrasts = _by_factor("contrasts", dict(chosen), variables, factors) if chosen else {}
    codings = []
    for node, value in zip(variables, values, strict=True):
        if isinstance(value, Factor):
            levels = _levels(node, value, baselines.get(node), refuse)
            contrast = contrasts.get(node) or (isinstance(value, Declared) and value.contrast) or "treatment"
            if contrast == "poly" and len(levels) > MOST_POLY_LEVELS:
                raise LimitError(
                    f"{node.text} has {len(levels):,} levels, and polynomial contrasts take up to "
                    f"{MOST_POLY_LEVELS}. Use other contrasts, or a spline."
                )
            codings.append(Coding(levels, 0, value.kind == "logical", contrast))
        elif isinstance(value, Matrix):
            codings.append(
                Coding(
                    width=len(value.columns),
                    suffixes=value.suffixes or member_suffixes(node, len(value.columns)),
                )
            )
        else:
            codings.append(_ONE_COLUMN)
    times = {
        name: "duration" if column.dtype.kind == "m" else "date" if is_date(column) else "date-time"
        for name, column in evaluator.columns.items()
        if not isinstance(column, Factor) and column.dtype.kind in "mM"
    }
    return Design(
        state.model_terms,
        state.learned,
        tuple(codings),
        times,
        _text_columns(state, evaluator),
        state.absorbed,
    )


def _text_columns(state: TransformState, evaluator: Evaluator) -> tuple[str, ...]:
    """The columns whose labels the model uses, but for categories that are numbers."""
    text = [
        name
        for name, column in evaluator.columns.items()
        if isinstance(column, Factor)
        and (column.kind == "text" or (column.kind == "category" and not are_numbers(column.labels)))
    ]
    numeric = {use.name for use in state.model_terms.uses if use.how == "numbers"} if text else set()
    return tuple(name for name in text if name not in numeric)


def _levels(
    node: Node, factor: Factor, baseline: str | None, refuse: factor_checks.Refuse | None
) -> tuple[str, ...]:
    if factor.doubt or len(factor.labels) > MAX_COLUMNS:
        raise DataError(factor.doubt or f"{node.text} has too many levels.")
    levels, alike, numeric = examine(
        LOGICAL if factor.kind == "logical" else tuple(factor.labels), factor.kind
    )
    if factor_checks.applies(factor):
        if numeric:
            factor_checks.check_numbers(node, factor, refuse)
        if alike:
            factor_checks.refuse_alike(node, factor, alike, refuse)
    if len(levels) < 2:
        raise DataError(
            f"{node.text} has only one level, {listing([repr(level) for level in levels])}, in the rows "
            "used, so it cannot explain any difference. Leave it out of the formula."
        )
    if baseline is None and isinstance(factor, Declared):
        baseline = factor.baseline
    if baseline is None:
        return levels
    baseline = same_number(baseline, levels)
    if baseline not in levels:
        raise DataError(
            f"{node.text} has no level {baseline!r} in the rows used. {suggest(baseline, levels)}"
        )
    return with_baseline(levels, baseline)


def _by_factor(
    keyword: str, chosen: Mapping[str, object], variables: tuple[Node, ...], factors: Mapping[Node, Factor]
) -> dict[Node, str]:
    """An option's value for each factor that it names, by its text or by its column."""
    found = {}
    for name, level in chosen.items():
        named = [node for node in factors if name in (node.text, node.kind == "name" and node.value)]
        made = [n for n, factor in factors.items() if n.columns() == [name] and factor.kind != "logical"]
        if not named and not made:
            known = [node.value if node.kind == "name" else node.text for node in factors]
            numeric = any(node.columns() == [name] for node in variables)
            advice = f"To treat it as one, write factor({name})." if numeric else suggest(str(name), known)
            raise BetahatError(
                f"{option(keyword)} names {name!r}, which is not a factor in the model. {advice}".strip()
            )
        found.update(dict.fromkeys(named or made, label_of(level)))
    return found
