"""How a delimited file is laid out: its encoding, its separator, and where its rows start."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import IO

from charset_normalizer import from_bytes

from betahat.errors import DataError
from betahat.io.header import HEAD_ROWS, Header, Row, commonest_width, find_header
from betahat.io.options import Options, option
from betahat.io.records import BrokenRecord, records
from betahat.io.storage import File

_SAMPLE = 1 << 20  # bytes that tell the encoding of a file too large to hold
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = "\t;|,"  # the first wins a tie, since commas turn up in cells most often


@dataclass(frozen=True)
class Layout:
    file: File
    encoding: str
    separator: str
    header: Header
    start: int
    """How many bytes of the stream come before the rows."""
    seekable: bool
    """Whether the stream is the file itself, so that each worker can read its own part."""
    cell_bytes: float

    @contextmanager
    def stream(self) -> Iterator[IO[bytes] | IO[str]]:
        with self.file.open() as raw:
            yield raw if self.seekable else io.TextIOWrapper(raw, self.encoding, "replace")


def find_layout(file: File, options: Options) -> tuple[Layout, list[list[str]]]:
    """The layout, and the first rows below the header."""
    encoding = codecs.lookup(options.encoding or _encoding(file)).name
    with file.open() as raw:
        decoded = io.TextIOWrapper(raw, encoding, "replace", newline="")
        try:
            lines = list(islice(decoded, (options.header or 0) + HEAD_ROWS))
        except UnicodeError:
            raise _not_text(file) from None
    text = "".join(lines).removeprefix("\ufeff")
    if text.count("\0") > len(text) // 4:
        raise _not_text(file)
    separator = options.separator
    if declared := re.match(r'"?sep=([\t;|,])"?(?=[\r\n])', text):  # Excel's own convention
        separator, text = separator or declared[1], text[declared.end() :]
    separator, rows = _split(text, separator, options.header or 1)
    header = find_header(
        rows, options.header, "line", file.name, quoted=any(line[0] == '"' for line in lines[-1:])
    )
    body = [row for _, row in rows[header.index + 1 :]]
    above = "".join(lines[: header.line + "".join(rows[header.index][1]).count("\n")])
    seekable = (
        encoding == "utf-8"
        and not (file.compressed or file.temporary or "\ufffd" in above)
        and not lines[0].endswith("\r")
    )
    start = len((above if seekable else re.sub("\r\n", "\n", above)).encode())
    cell_bytes = len(text) / len(lines) / len(header.names)
    return Layout(file, encoding, separator, header, start, seekable, cell_bytes), body


def _encoding(file: File) -> str:
    with file.open() as stream:
        sample = stream.read(_SAMPLE if isinstance(file.place, str) or file.compressed else -1)
        if stream.read(1) and (end := sample.rfind(b"\n")) > 0:
            sample = sample[: end + end % 2]  # not in the middle of a character
    # Figures and symbols look like noise beside prose, so neither its threshold nor its ranking is of use.
    matches = from_bytes(
        sample, cp_isolation=_ENCODINGS, steps=1, chunk_size=32, threshold=10, preemptive_behaviour=False
    )
    if not matches:
        raise _not_text(file)
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def _split(text: str, separator: str | None, first_line: int) -> tuple[str, list[Row]]:
    """The separator that gives the most rows one width, and those rows."""
    if separator:
        return separator, _rows(text, separator, first_line)
    splits = [(mark, _rows(text, mark, first_line)) for mark in _SEPARATORS if mark in text]
    best = max(splits, key=lambda split: _agreement(split[1]), default=None)
    if best and _agreement(best[1]):
        return best
    spaced = _rows(text, " ", first_line)  # as R's write.table leaves it
    return (
        (" ", spaced)
        if _agreement(spaced) >= max(len(spaced) - 1, 1)
        else (",", _rows(text, ",", first_line))
    )


def _rows(text: str, separator: str, first_line: int) -> list[Row]:
    rows: list[Row] = []
    with suppress(BrokenRecord):  # the text may end inside a cell; a real fault is met again in its block
        rows.extend(row for row in records(text, separator) if row[0] >= first_line)
    return rows


def _agreement(rows: list[Row]) -> int:
    """How many rows have the commonest width, if that is more than one cell."""
    cells = [row for _, row in rows]
    width = commonest_width(cells[len(cells) // 2 :]) if cells else 1
    return sum(len(row) == width for row in cells) if width > 1 else 0


def _not_text(file: File) -> DataError:
    return DataError(
        f"{file.name} is not a workbook, a Parquet file, or text in UTF-8, UTF-16 or Windows-1252. "
        f"Save it as CSV or, if it is text, give its encoding, as in {option('encoding', 'utf-16-le')}."
    )
