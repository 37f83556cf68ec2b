"""Runs of JSON records that are alike, which polars can parse.

polars passes over keys that it does not expect, and converts values of another type. So it is given only
records that a pattern shows to be flat and like some before them. The `json` module reads any other.
"""

import io
import json
from collections.abc import Sequence
from types import NoneType
from typing import Any

import polars as pl

_MOST_KEYS = 200
_SPACE = r"[ \t\r\n]*"
_WHOLE = "-?(?:0|[1-9][0-9]{0,17})"
# A string that escapes half of a surrogate pair is left to the `json` module.
_VALUES: dict[type, tuple[pl.DataType, str]] = {
    NoneType: (pl.Null(), "null"),
    int: (pl.Int64(), _WHOLE),
    float: (pl.Float64(), _WHOLE + r"(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?"),
    bool: (pl.Boolean(), "true|false"),
    str: (pl.String(), r'"(?:[^"\\\x00-\x1f]|\\[^u]|\\u(?:[^dD]|[dD][0-7]))*"'),
}


def records_like(sample: Sequence[Any], text: str, separator: str) -> tuple[pl.DataFrame, int] | None:
    """The records that start `text`, each after a separator, and how many characters they take."""
    if any(type(record) is not dict for record in sample):
        return None
    keys = list(max(sample, key=len))
    if not 0 < len(keys) <= _MOST_KEYS or "" in keys:
        return None
    schema, fields = {}, []
    for key in keys:
        types = {type(record.get(key)) for record in sample} - {NoneType} or {NoneType}
        kind, *others = {float} if types == {int, float} else types
        if others or kind not in _VALUES:
            return None
        schema[key], value = _VALUES[kind]
        names = "|".join(pl.escape_regex(json.dumps(key, ensure_ascii=way)) for way in (True, False))
        fields.append(f"(?:(?:{names}){_SPACE}:{_SPACE}(?:{value}|null){_SPACE},?{_SPACE})?")
    record = rf"{_SPACE}{separator}{_SPACE}\{{{_SPACE}{''.join(fields)}\}}"
    try:
        found = pl.Series([text]).str.extract_all(f"{record}|(?s:.+)")[0]
        lines = found[:-1].str.strip_chars_start(" \t\r\n,").str.replace_all("\n", "", literal=True)
        frame = pl.read_ndjson(io.StringIO(lines.str.join("\n")[0]), schema=schema).rechunk()
    except pl.exceptions.PolarsError:  # the `json` module will say what is wrong
        return None
    return (frame, len(text) - len(found[-1])) if frame.height else None
