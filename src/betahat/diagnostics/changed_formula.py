"""A fit's formula, with one part of it changed."""

from betahat import formula
from betahat.model.fitted_model import FittedModel


def with_response(model: FittedModel, response: str) -> str:
    return f"{response} ~ {_right_side(model)}"


def with_term(model: FittedModel, term: str) -> str:
    terms = model.design.terms
    if terms.absorbed:
        effects = f" | {' + '.join(terms.absorbed_labels)}"
        return f"{terms.written_out().removesuffix(effects)} + {term}{effects}"
    return f"{terms.response.text} ~ {_right_side(model)} + {term}"


def with_intercept(model: FittedModel) -> str:
    terms = model.design.terms
    return f"{terms.response.text} ~ {' + '.join([*terms.labels, *(node.text for node in terms.offsets)])}"


def _right_side(model: FittedModel) -> str:
    terms, parsed = model.design.terms, formula.parse(model.specification.formula)
    written = terms.written_out()[len(f"{terms.response.text} ~ ") :]
    return parsed.predictors.text if formula.has_dot(parsed) else written
