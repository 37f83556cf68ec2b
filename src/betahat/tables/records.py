"""Blocks as CSV and JSON, for programs: raw values at full precision."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from betahat.tables.document import Element, Notes, Table

if TYPE_CHECKING:
    import polars as pl

# Python and polars both read these. A spreadsheet runs what matches the first, unless it is a number.
_FORMULA = r"^(?:[\t\r\n]|\s*[-+=@－＋＝＠])"
_NUMBER = r"^ *[-+][$€£]?[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)? ?[%€]? *$"


def guard_text(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would run it as a formula."""
    return "'" + text if re.match(_FORMULA, text) and not re.fullmatch(_NUMBER, text) else text


def guard_text_column(column: "pl.Expr") -> "pl.Expr":
    """`guard_text` for a polars column of strings or categories. The column keeps its name."""
    import polars as pl

    text = column.cast(pl.String)
    harmless = ~text.str.contains(_FORMULA) | text.str.contains(_NUMBER)
    return pl.when(harmless).then(text).otherwise(pl.lit("'") + text)


def render_csv(blocks: Iterable[Element], facts: Mapping[str, Any]) -> str:
    """The first table that has a name, or else the single numbers and words among the facts, as one row."""
    if table := next((block for block in blocks if isinstance(block, Table) and block.name), None):
        columns = [[column.name, *column.plain()] for column in table.columns]
    else:
        columns = [[name, value] for name, value in single_facts(facts).items()]
    return "\n".join(",".join(map(_field, row)) for row in zip(*columns, strict=True))


def single_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are one number or word."""
    return {name: value for name, value in _plain(facts).items() if not isinstance(value, list | dict)}


def _field(value: Any) -> str:
    if isinstance(value, int | float):
        return "" if math.isnan(value) else repr(value)
    text = "" if value is None else guard_text(str(value))
    # Before Python 3.13 the csv module leaves a carriage return unquoted, and a new cell could start there.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def render_json(blocks: Iterable[Element], facts: Mapping[str, Any]) -> str:
    """The facts, each named table as a list of rows, and the notes."""
    document = dict(facts)
    notes: list[str] = []
    for block in blocks:
        if isinstance(block, Table) and block.name:
            names = [column.name for column in block.columns]
            rows = zip(*(column.plain() for column in block.columns), strict=True)
            document[block.name] = [dict(zip(names, row, strict=True)) for row in rows]
        elif isinstance(block, Notes):
            notes += block.sentences
    return json.dumps(_plain(document | {"notes": notes}), indent=2, allow_nan=False, default=str)


def _plain(value: Any) -> Any:
    """JSON has neither arrays of NumPy's kind, nor NaN, nor infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
