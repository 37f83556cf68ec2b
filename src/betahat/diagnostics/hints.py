"""Signs that another kind of model was meant, which no test of the residuals would name."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from betahat.errors import listing
from betahat.formula import Node
from betahat.model.fitted_model import FittedModel

MOST_CODES = 10
_ROWS_PER_CODE = 3  # with fewer, any column of whole numbers has few values
_MOST_NAMED = 5


def hints(model: FittedModel, few: Mapping[Node, Sequence[float]]) -> Iterator[str]:
    """`few` has the values of the variables that have few."""
    response = model.design.terms.response
    if len(few.get(response, ())) == 2 and model.solution.n > 2 * _ROWS_PER_CODE:
        beyond = "probabilities outside 0 to 1" if list(few[response]) == [0, 1] else "values beyond both"
        yield (
            f"{response.text} has only two values, so its errors cannot be normal or evenly spread, and the "
            f"fit can predict {beyond}. Logistic regression, which betahat does not fit, is made for such a "
            "response. With robust standard errors, this fit still estimates average differences."
        )
    codes = [node for node in _straight(model) if node in few and _are_codes(few[node], model.solution.n)]
    if len(codes) == 1:
        name, values = codes[0].text, [f"{value:.0f}" for value in few[codes[0]]]
        yield (
            f"{name} has only the values {listing(values)}, and the model takes them as amounts. If they are "
            f"codes for groups, write factor({name})."
        )
    elif codes:
        yield (
            f"{listing([node.text for node in codes], most=_MOST_NAMED)} each hold only a few whole numbers, "
            f"and the model takes them as amounts. If one holds codes for groups, write it as in "
            f"factor({codes[0].text})."
        )


def _straight(model: FittedModel) -> list[Node]:
    """The columns that enter only as they stand. Whoever transforms one means it as an amount."""
    layout = model.design.layout
    uses = Counter(name for node in layout.coding for name in node.columns())
    named = (node for node in layout.numeric if node.kind == "name")
    return [node for node in named if uses[node.value] == 1 and node.value not in model.design.times]


def _are_codes(values: Sequence[float], n: int) -> bool:
    return 2 < len(values) <= n / _ROWS_PER_CODE and all(v.is_integer() and abs(v) < 1e15 for v in values)
