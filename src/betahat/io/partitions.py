"""The columns that folders such as `year=2025` give to the Parquet files below them."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import TypeAlias
from urllib.parse import unquote

Key: TypeAlias = str | bool | int | float | date | None

_ABSENT = ("__HIVE_DEFAULT_PARTITION__", "")


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time


# Values as programs write them. None writes the number 1 as 01, or 1.1 as 1.10, so those are codes.
_TYPES: dict[str, Callable[[str], Key]] = {
    r"0|-?[1-9][0-9]{0,14}": int,
    r"-?(0|[1-9][0-9]{0,14})(\.0|\.[0-9]*[1-9])?|-?[1-9](\.[0-9]+[eE][-+]?|e[-+])[0-9]+|NaN|nan": float,
    r"true|false|True|False": lambda text: text.lower() == "true",
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}": date.fromisoformat,
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:]+(\.[0-9]{1,6}0*)?(Z|[-+][0-9:]+)?": _time,
}


def partition_keys(paths: Sequence[str], root: str | None, words: Collection[str]) -> list[dict[str, Key]]:
    """For each file, the keys in the folders below `root`. Those in `words` are known to be text."""
    found = [_written(path, root) if root else {} for path in paths]
    values: dict[str, dict[str, Key]] = {}
    for key in {key for keys in found for key in keys}:
        texts = {keys[key] for keys in found if key in keys}.difference(_ABSENT)
        values[key] = {text: text for text in texts} if key in words else _typed(texts)
    return [{key: values[key].get(text) for key, text in keys.items()} for keys in found]


def _written(path: str, root: str) -> dict[str, str]:
    folders = (folder.partition("=") for folder in os.path.relpath(path, root).split(os.sep)[:-1])
    return {unquote(key): unquote(value) for key, equals, value in folders if key and equals}


def _typed(texts: Collection[str]) -> dict[str, Key]:
    for pattern, read in _TYPES.items():
        if all(re.fullmatch(pattern, text) for text in texts):
            with suppress(ValueError, OverflowError):  # such as 2025-13-40
                return {text: read(text) for text in texts}
    return {text: text for text in texts}
