"""Which of a table's columns a model reads."""

from collections.abc import Sequence

from betahat.data import Rows, Source
from betahat.design.design import Design
from betahat.design.model_terms import ModelTerms, column_map


def select_rows(
    model_terms: ModelTerms, source: Source, keys: Sequence[str] = ()
) -> tuple[dict[str, str], Rows]:
    """The table's name for each name in the formula, and those columns, with any that identify groups."""
    names = column_map(model_terms.columns, source)
    return names, source.select(list(dict.fromkeys([*names.values(), *keys])))


def new_column_map(
    design: Design, source: Source, predicting: bool, also: Sequence[str] = ()
) -> dict[str, str]:
    wanted = design.model_terms.predictors if predicting else design.model_terms.columns
    return {name: source.find(name) for name in (*wanted, *also) if name not in design.learned}


def select_new_rows(
    design: Design, source: Source, predicting: bool, also: Sequence[str] = ()
) -> tuple[dict[str, str], Rows]:
    """The same in other data than the design learnt from."""
    names = new_column_map(design, source, predicting, also)
    return names, source.select(list(dict.fromkeys(names.values())) or source.names[:1])
