"""Runs of JSON records that are alike, which polars can parse.

polars passes over keys that it does not expect, and converts values of another type. So it is given only
records that a pattern shows to be flat and like some before them. The `json` module reads any other.
"""

import json
from collections.abc import Sequence
from types import NoneType
from typing import Any

import polars as pl

_MOST_KEYS = 200
_SPACE, _SPACE_IN_LINE = r"[ \t\r\n]*", r"[ \t\r]*"
_WHOLE = "-?(?:0|[1-9][0-9]{0,17})"
# A string that escapes half of a surrogate pair is left to the `json` module.
_VALUES: dict[type, tuple[pl.DataType, str]] = {
    NoneType: (pl.Null(), "null"),
    int: (pl.Int64(), _WHOLE),
    float: (pl.Float64(), _WHOLE + r"(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?"),
    bool: (pl.Boolean(), "true|false"),
    str: (pl.String(), r'"(?:[^"\\\x00-\x1f]|\\[^u]|\\u(?:[^dD]|[dD][0-7]))*"'),
}


def records_like(sample: Sequence[Any], text: str, in_array: bool) -> tuple[pl.DataFrame, int] | None:
    """The records that start `text`, each after a comma or on a line of its own, and their length."""
    if any(type(record) is not dict for record in sample):
        return None
    keys = list(max(sample, key=len))
    if not 0 < len(keys) <= _MOST_KEYS or "" in keys:
        return None
    schema, fields, space = {}, [], _SPACE if in_array else _SPACE_IN_LINE
    for key in keys:
        types = {type(record.get(key)) for record in sample} - {NoneType} or {NoneType}
        kind, *others = {float} if types == {int, float} else types
        if others or kind not in _VALUES:
            return None
        schema[key], value = _VALUES[kind]
        names = "|".join(pl.escape_regex(json.dumps(key, ensure_ascii=way)) for way in (True, False))
        fields.append(f"(?:(?:{names}){space}:{space}(?:{value}|null){space},?{space})?")
    record = rf"{space}{',' if in_array else chr(10)}{_SPACE}\{{{space}{''.join(fields)}\}}"
    try:
        if not (taken := len(text) - len(pl.Series([text]).str.replace(f"^(?:{record})*", "")[0])):
            return None
        if in_array:
            frame = pl.read_json(f"[{text[text.index(',') + 1 : taken]}]".encode(), schema=schema)
        else:
            frame = pl.read_ndjson(text[text.index("{") : taken].encode(), schema=schema)
    except pl.exceptions.PolarsError:  # the `json` module will say what is wrong
        return None
    return frame.rechunk(), taken
