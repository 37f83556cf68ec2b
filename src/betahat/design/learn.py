"""Learning a design from the data: the transforms' states first, then each variable's levels or width.

Levels are first guessed from a sample, which is nearly always right and costs no pass. The fit's own pass
checks the guess; if it was wrong, `survey` finds the levels among the rows that the model uses.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.data import Batch, Factor, Rows
from betahat.data.columns import LOGICAL
from betahat.data.convert import label_of
from betahat.design import doubts
from betahat.design.design import Design
from betahat.design.evaluate import FALLBACKS, Evaluator, resolve
from betahat.design.gaps import Gaps, absent, not_finite, usable_rows, weights_of
from betahat.design.layout import MAX_COLUMNS, Coding
from betahat.design.levels import examine, with_baseline
from betahat.design.scan import renamed
from betahat.design.specification import Specification
from betahat.design.transforms import TRANSFORMS
from betahat.design.values import Declared, Matrix, Unusable, Value, floats, is_date
from betahat.errors import BetahatError, DataError, LimitError, counted, listing, suggest
from betahat.formula import Node
from betahat.linalg import PILOT_COLUMNS

_ONE_COLUMN = Coding(width=1)


@dataclass(slots=True)
class Reading:
    """How to evaluate a specification's expressions on a batch. It holds no data."""

    spec: Specification
    spelling: Mapping[str, str]
    learned: dict[str, Any]

    def evaluator(self, batch: Batch) -> Evaluator:
        return Evaluator(renamed(batch, self.spelling), batch.size, self.learned)


def sample_rows(spec: Specification) -> int:
    """Enough rows for a first look: many for a pilot solve, or with very many columns a few for their means."""
    return 2048 if len(spec.columns) <= PILOT_COLUMNS else 128


def learn_transforms(spec: Specification, spelling: Mapping[str, str], rows: Rows) -> Reading:
    """As in R, a transform learns from all of its column, even rows that another column will cost."""
    reading = Reading(
        spec, spelling, {name: FALLBACKS[name] for name in spec.columns if name not in spelling}
    )
    in_weights = set() if spec.weights is None else {node.text for node in spec.weights.walk()}
    for node in sorted(spec.transforms, key=lambda node: node.text not in in_weights):
        call, evaluator = resolve(node), reading.evaluator(rows.sample(0))
        options = {name: evaluator.value(part) for name, part in call.named.items() if name != "x"}
        weights = None if node.text in in_weights else spec.weights
        values = partial(_on_values, reading, call.named["x"], weights, call.function != "cut")
        try:
            learn = TRANSFORMS[call.function].learn
            reading.learned[node.text] = learn(partial(_pass, rows, values), **options)
        except Unusable as problem:
            raise evaluator.error(node, problem) from None
    return reading


def _pass(rows: Rows, values: Callable[..., Any], work: Callable[[Floats], Any]) -> Iterator[Any]:
    return rows.map(partial(values, work))


def _on_values(
    reading: Reading,
    node: Node,
    weights: Node | None,
    finite: bool,
    work: Callable[[Floats], Any],
    batch: Batch,
) -> Any:
    with np.errstate(all="ignore"):
        evaluator = reading.evaluator(batch)
        values = floats(evaluator.single(node))
        if weights is not None:
            values = np.where(weights_of(weights, evaluator) == 0, np.nan, values)
        if not (usable := np.isfinite(values)).all():
            if finite and (infinite := np.isinf(values)).any():
                row = int(infinite.argmax())
                raise not_finite(node, values[row], row, evaluator)
            values = values[usable]
        return work(values)


def guess(reading: Reading, rows: Rows, reference: Mapping[str, object]) -> Design | None:
    """The design that a sample suggests, or None if it suggests something that only a survey can settle."""
    sample = rows.whole or rows.sample(sample_rows(reading.spec))
    try:
        evaluator = reading.evaluator(sample)
        values = [evaluator.value(node) for node in reading.spec.variables]
        return _design(reading, evaluator, values, reference, None)
    except BetahatError:
        return None


def survey(reading: Reading, rows: Rows, reference: Mapping[str, object]) -> Design:
    """The design, from a pass over every row."""
    variables = reading.spec.variables
    found: list[dict[str, None]] = [{} for _ in variables]
    count, gaps = 0, Gaps()
    for used, lost, labels in rows.map(partial(_survey_batch, reading)):
        count, gaps = count + used, gaps.plus(lost)
        for node, known, more in zip(variables, found, labels, strict=True):
            known.update(dict.fromkeys(more))
            if len(known) > MAX_COLUMNS:
                _refuse_many_levels(node, reading, rows, len(known) == count)
    if not count:
        raise no_rows(gaps)
    evaluator = reading.evaluator(rows.sample(sample_rows(reading.spec)))
    values = [evaluator.value(node) for node in variables]
    refuse = partial(doubts.refuse_cell, reading.evaluator, rows)
    for place, (value, known) in enumerate(zip(values, found, strict=True)):
        if isinstance(value, Factor) and value.kind != "logical":
            ordered = [*(label for label in value.labels if label in known), *known]  # declared order first
            code = {label: code for code, label in enumerate(dict.fromkeys(ordered))}
            codes = value.recode([code.get(label, -1) for label in value.labels])
            values[place] = value = replace(value, codes=codes, labels=list(code))
            if len(code) == count > 1 and doubts.applies(value):
                doubts.check_numbers(variables[place], value, refuse)
                raise doubts.all_different(variables[place], ordered[0])
    return _design(reading, evaluator, values, reference, refuse)


def _survey_batch(reading: Reading, batch: Batch) -> tuple[int, Gaps, list[list[str]]]:
    spec, evaluator = reading.spec, reading.evaluator(batch)
    with np.errstate(all="ignore"):
        values = {node: evaluator.value(node) for node in spec.variables}
        for value in values.values():
            if isinstance(value, Factor) and value.doubt:
                raise DataError(value.doubt)
        weights = None if spec.weights is None else weights_of(spec.weights, evaluator)
        others = {node: evaluator.value(node) for node in spec.required}
        masks = (
            (node, absent(value if isinstance(value, Factor) else evaluator.numeric(node)[0]))
            for node in spec.nodes
            for value in [values.get(node, others.get(node))]
        )
        usable, gaps = usable_rows(masks, weights, evaluator)
    labels = [
        [value.labels[code] for code in value[usable].used().tolist()] if isinstance(value, Factor) else []
        for value in values.values()
    ]
    return len(usable), gaps, labels


def _refuse_many_levels(node: Node, reading: Reading, rows: Rows, all_different: bool) -> None:
    value = reading.evaluator(rows.sample(sample_rows(reading.spec))).value(node)
    if doubts.applies(value):
        doubts.check_numbers(node, value, partial(doubts.refuse_cell, reading.evaluator, rows))
    raise LimitError(
        f"{node.text} has more than {MAX_COLUMNS:,} levels{', a different one in every row' * all_different}, "
        f"and the limit is {MAX_COLUMNS:,} model columns. Leave it out if it identifies rows, or merge levels."
    )


def no_rows(gaps: Gaps) -> DataError:
    if not gaps.dropped:
        return DataError(
            "Every weight is 0, so no rows are left." if gaps.weightless else "The data has no rows."
        )
    causes = [f"{name!r} is missing in {counted(count, 'row')}" for name, count in gaps.missing.most_common()]
    causes += [f"{text} is undefined in {counted(count, 'row')}" for text, count in gaps.undefined.items()]
    return DataError(
        f"No rows are left once those with missing values are dropped: {listing(causes)}. "
        "Leave the emptiest columns out of the formula."
    )


def _design(
    reading: Reading,
    evaluator: Evaluator,
    values: list[Value],
    reference: Mapping[str, object],
    refuse: doubts.Refuse | None,
) -> Design:
    variables = reading.spec.variables
    baselines = _baselines(reference, variables, values) if reference else {}
    codings = []
    for node, value in zip(variables, values, strict=True):
        if isinstance(value, Factor):
            codings.append(
                Coding(_levels(node, value, baselines.get(node), refuse), 0, value.kind == "logical")
            )
        else:
            codings.append(Coding(width=len(value.columns)) if isinstance(value, Matrix) else _ONE_COLUMN)
    times = {
        name: "duration" if column.dtype.kind == "m" else "date" if is_date(column) else "date-time"
        for name, column in evaluator.columns.items()
        if not isinstance(column, Factor) and column.dtype.kind in "mM"
    }
    return Design(reading.spec, reading.learned, tuple(codings), times)


def _levels(
    node: Node, factor: Factor, baseline: str | None, refuse: doubts.Refuse | None
) -> tuple[str, ...]:
    if factor.doubt or len(factor.labels) > MAX_COLUMNS:
        raise DataError(factor.doubt or f"{node.text} has too many levels.")
    levels, alike, numeric = examine(
        LOGICAL if factor.kind == "logical" else tuple(factor.labels), factor.kind
    )
    if doubts.applies(factor):
        if numeric:
            doubts.check_numbers(node, factor, refuse)
        if alike:
            doubts.refuse_alike(node, factor, alike, refuse)
    if len(levels) < 2:
        raise DataError(
            f"{node.text} has only one level, {listing([repr(level) for level in levels])}, in the rows used, "
            "so it cannot explain any difference. Leave it out of the formula."
        )
    if baseline is None and isinstance(factor, Declared):
        baseline = factor.baseline
    if baseline is None:
        return levels
    if baseline not in levels:
        raise DataError(
            f"{node.text} has no level {baseline!r} in the rows used. {suggest(baseline, levels)}"
        )
    return with_baseline(levels, baseline)


def _baselines(
    reference: Mapping[str, object], variables: tuple[Node, ...], values: list[Value]
) -> dict[Node, str]:
    if not isinstance(reference, Mapping):
        raise BetahatError('reference maps columns to levels, as in reference={"sex": "male"}.')
    factors = {n: v for n, v in zip(variables, values, strict=True) if isinstance(v, Factor)}
    baselines = {}
    for name, level in reference.items():
        named = [node for node in factors if name in (node.text, node.kind == "name" and node.value)]
        made = [n for n, factor in factors.items() if n.columns() == [name] and factor.kind != "logical"]
        if not named and not made:
            known = [node.value if node.kind == "name" else node.text for node in factors]
            numeric = any(node.columns() == [name] for node in variables)
            advice = f"To treat it as one, write factor({name})." if numeric else suggest(str(name), known)
            raise BetahatError(
                f"reference names {name!r}, which is not a factor in the model. {advice}".strip()
            )
        baselines.update(dict.fromkeys(named or made, label_of(level)))
    return baselines
