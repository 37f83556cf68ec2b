"""What `isolated.py` runs in a process of its own. It imports nothing of betahat."""

import io
import marshal
import sys
from contextlib import suppress
from typing import Any


def _read_arrow(place: str | bytes, reader: str, **options: int) -> Any:
    import arro3.io

    return getattr(arro3.io, reader)(io.BytesIO(place) if isinstance(place, bytes) else place, **options)


def describe_arrow(place: str | bytes, reader: str) -> tuple[str | None, dict[str, list[Any]]]:
    from arro3.core import DataType, dictionary_dictionary

    batches = _read_arrow(place, reader, **({"batch_size": 1} if reader == "read_parquet" else {}))
    schema = batches.schema
    # polars marks its own categoricals, which declare no order.
    coded = [
        field.name
        for field in map(schema.field, range(len(schema)))
        if DataType.is_dictionary(field.type) and not any(key.startswith(b"_PL_") for key in field.metadata)
    ]
    first = next(iter(batches), None) if coded else None
    found = {name: dictionary_dictionary(first[name]).to_pylist() for name in coded} if first else {}
    orders = {name: [label for label in labels if isinstance(label, str)] for name, labels in found.items()}
    return schema.metadata.get(b"pandas", b"").decode(errors="replace"), orders


def try_arrow(place: str | bytes, reader: str) -> None:
    for _ in _read_arrow(place, reader):
        pass


def try_spss(place: str | bytes, encoding: str | None) -> None:
    """Whatever can be raised here, the caller will meet and report when it reads the file itself."""
    with suppress(Exception), io.BytesIO(place) if isinstance(place, bytes) else open(place, "rb") as stream:
        import pyreadstat

        pyreadstat.read_sav(stream, row_limit=1, output_format="dict", encoding=encoding)


if __name__ == "__main__":
    sys.path[:], function, jobs = marshal.load(sys.stdin.buffer)
    for job in jobs:
        marshal.dump(globals()[function](*job), sys.stdout.buffer)
        sys.stdout.buffer.flush()
