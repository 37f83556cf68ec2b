"""What a row is called, wherever one is singled out."""

from betahat.data import Output


def row_label(output: Output, row: int) -> str:
    """The name that a pandas index gives the row, or else its number from 1. `row` counts from 0."""
    index = getattr(output, "index", None)
    return index[row] if index is not None and isinstance(index[row], str) else str(row + 1)
