"""A column that the model does not use, read after the fit: that of the folds, or of the clusters."""

from betahat.data import Column, Factor
from betahat.design import Chunk, Scan
from betahat.design.values import Unusable, check_identifiers
from betahat.errors import DataError
from betahat.model.fit import Fit


def with_column(fit: Fit, scan: Scan, name: str) -> tuple[Scan, str]:
    """A scan whose batches hold this column too, and the table's spelling of it.

    Unless it is `scan` itself, it reads the table as it is now, with the model's columns so that they line
    up. The caller must then check that those still hold the rows that were fitted.
    """
    column_map = scan.coder.column_map
    if name in column_map:
        return scan, column_map[name]
    source = fit.data.source.reopened()
    name = source.find(name)
    if name in column_map.values():
        return scan, name
    if any(source.lookup(column) != column for column in column_map.values()):
        raise changed(name)
    return Scan(scan.coder, source.select([*dict.fromkeys(column_map.values()), name])), name


def identifiers(chunk: Chunk, name: str) -> Column:
    """That column, in a chunk's rows."""
    column = chunk.frame.batch.columns[name][chunk.within]
    try:
        check_identifiers(column.codes if isinstance(column, Factor) else column)
    except Unusable as problem:
        raise DataError(f"Cannot group rows by {name!r}. {problem}") from None
    return column


def changed(name: str) -> DataError:
    return DataError(
        f"The data has changed since the model was fitted, so column {name!r} no longer belongs to the fit's "
        "rows. Fit the model again."
    )
