"""What a row is called, wherever one is singled out."""

from betahat.data import Output
from betahat.model.fitted_model import FittedModel


def row_label(model: FittedModel, row: int) -> str:
    """The name that a pandas index gives the row, or else its number from 1. `row` counts from 0."""
    return label_in(model.output, row)


def label_in(output: Output, row: int) -> str:
    """The same, in any table."""
    index = getattr(output, "index", None)
    return index[row] if index is not None and isinstance(index[row], str) else str(row + 1)
