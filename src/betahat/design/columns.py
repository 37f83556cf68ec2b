"""Which of a table's columns a model reads, and which of them keep their text."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from betahat.data import Rows, Source
from betahat.design.column_uses import column_uses
from betahat.design.design import Design
from betahat.design.levels import are_numbers
from betahat.design.model_terms import ModelTerms, column_map
from betahat.errors import DataError
from betahat.formula.matrices import is_matrix

S = TypeVar("S", bound=Source)


def select_rows(
    model_terms: ModelTerms, source: Source, keys: Sequence[str] = ()
) -> tuple[dict[str, str], Rows]:
    """The table's name for each name in the formula, and those columns, with any that identify groups.

    A column that is used only for its labels may hold codes. One that is also used as a number is a number.
    """
    names = column_map(model_terms.columns, source)
    labels = {*keys, *(names[u.name] for u in model_terms.uses if u.how == "labels" and u.name in names)}
    if labels:
        source = source.keeping_text(
            labels - {names.get(u.name) for u in model_terms.uses if u.how != "labels"}
        )
    return names, source.select(list(dict.fromkeys([*names.values(), *keys])))


def select_rows_again(design: Design, source: Source, key: str) -> Rows:
    """The columns that a design learnt from, as it read them, and another that identifies groups."""
    names = column_map(design.model_terms.columns, source)
    return as_fitted(design, source).keeping_text([key]).select([*dict.fromkeys(names.values()), key])


def new_column_map(
    design: Design, source: Source, predicting: bool, also: Sequence[str] = ()
) -> dict[str, str]:
    keys = [name for factor in design.absorbed for node in factor.variables for name in node.columns()]
    wanted = [*design.model_terms.predictors, *keys] if predicting else design.model_terms.columns
    check_new_data(design, source, wanted)
    return {name: source.find(name) for name in (*wanted, *also) if name not in design.learned}


def check_new_data(design: Design, source: Source, wanted: Sequence[str]) -> None:
    """Refuses a matrix of another width, and a factor that is given as its dummy columns."""
    layout = design.layout
    for node in filter(is_matrix, layout.numeric) if source.matrices else ():
        if (width := len(source.matrices.get(node.text.strip("`"), node.parts))) != len(node.parts):
            raise DataError(
                f"{node.text} has {width:,} columns here, but the model was fitted on {len(node.parts):,}."
            )
    for name in wanted:
        if name in design.learned or source.lookup(name) is not None:
            continue
        for parts, coefficient in zip(layout.parts, layout.names, strict=True):
            if len(parts) == 1 and name in (node := parts[0][0]).columns() and coefficient in source.names:
                levels = layout.coding[node].levels
                example = f', as in {{"{name}": "{levels[parts[0][1]]}"}}' if levels else ""
                raise DataError(
                    f"The new data has {coefficient!r}, which is a coefficient's name. Give it the column "
                    f"{name!r} as the fit's data had it{example}, and the model's columns are made from that."
                )


def select_new_rows(
    design: Design, source: Source, predicting: bool, also: Sequence[str] = ()
) -> tuple[dict[str, str], Rows]:
    """The same in other data than the design learnt from."""
    names = new_column_map(design, source, predicting, also)
    return names, as_fitted(design, source).select(list(dict.fromkeys(names.values())) or source.names[:1])


def as_fitted(design: Design, source: S) -> S:
    """A table in which a column is text if it was when the design learnt from it."""
    text = _seemingly_text(design) if design.text_columns is None else design.text_columns
    found = [column for name in text if (column := source.lookup(name)) is not None]
    return source.keeping_text(text=found) if found else source


def _seemingly_text(design: Design) -> Iterator[str]:
    """For a model file that does not say: the columns with a level, or a comparison, that no number gives."""
    numeric = {use.name for use in design.model_terms.uses if use.how == "numbers"} | set(design.times)
    for node, coding in zip(design.model_terms.variables, design.codings, strict=True):
        for use in column_uses(node):
            labels = use.compared_with or (() if coding.logical else coding.levels)
            if use.name not in numeric and not are_numbers(labels):
                yield use.name
