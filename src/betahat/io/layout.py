"""How a delimited file is laid out: its encoding, its separator, and where its rows start."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import IO

from charset_normalizer import from_bytes

from betahat.errors import DataError, option
from betahat.io.header import HEAD_ROWS, Header, Row, commonest_width, find_header
from betahat.io.options import Options
from betahat.io.records import BrokenRecord, records
from betahat.io.storage import LONGEST_ROW, File, check_row_length

_SAMPLE = 1 << 20  # bytes that tell the encoding of a file too large to hold
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = "\t;|,"  # the first wins a tie, since commas turn up in cells most often


@dataclass(frozen=True)
class CsvLayout:
    file: File
    encoding: str
    separator: str
    header: Header
    start: int
    """How many bytes of the stream come before the rows."""
    seekable: bool
    """Whether the stream is the file itself, so that each worker can read its own part."""
    cell_bytes: float
    comment: str | None
    """What a row that starts with # is: "#" a comment, "none" data, or None if that is in doubt."""

    @contextmanager
    def stream(self) -> Iterator[IO[bytes] | IO[str]]:
        with self.file.open() as raw:
            yield raw if self.seekable else io.TextIOWrapper(raw, self.encoding, "replace")


def find_layout(file: File, options: Options) -> tuple[CsvLayout, list[list[str]]]:
    """The layout, and the first rows below the header."""
    encoding = codecs.lookup(options.encoding or _encoding(file)).name
    with file.open() as raw:
        try:
            decoded = io.TextIOWrapper(raw, encoding, "replace", newline="")
            lines = _first_lines(decoded, (options.header or 0) + HEAD_ROWS, file.name)
        except UnicodeError:
            raise _not_text(file) from None
    text = "".join(lines).removeprefix("\ufeff")
    separator = options.separator
    if declared := re.match(r'"?sep=([\t;|,])"?(?=[\r\n])', text):  # Excel's own convention
        separator, text = separator or declared[1], text[declared.end() :]
    separator, rows = _split(text, separator, options.header or 1)
    header = find_header(
        rows, options.header, "line", file.name, quoted=any(line[0] == '"' for line in lines[-1:])
    )
    body = [row for _, row in rows[header.index + 1 :]]
    if separator == " " and header.names[0] == "#" and body and options.comment != "none":
        header = _without_comment_sign(header, body)
    above = lines[: header.line + "".join(rows[header.index][1]).count("\n")]
    seekable = encoding == "utf-8" and not (
        file.compressed or file.temporary or any(line.endswith("\r") for line in above)
    )
    if seekable:
        with file.open() as raw:
            start = sum(len(raw.readline()) for _ in above)
    else:
        start = len("".join(above).replace("\r\n", "\n").encode())
    cell_bytes = len(text) / len(lines) / len(header.names)
    # Where every row starts with #, as colours and order numbers do, nothing was commented out.
    full = [row for row in body if len(row) == len(header.names) and "".join(row[1:]).strip()] or body
    everywhere = all(row[0].startswith("#") or row[0] in options.missing for row in full)
    comment = options.comment or ("none" if everywhere else None)
    return CsvLayout(file, encoding, separator, header, start, seekable, cell_bytes, comment), body


def _first_lines(stream: IO[str], count: int, name: str) -> list[str]:
    lines: list[str] = []
    size = 0
    while len(lines) < count and size <= LONGEST_ROW and (line := stream.readline(LONGEST_ROW + 1)):
        check_row_length(name, len(line))
        lines.append(line)
        size += len(line)
    return lines


def _without_comment_sign(header: Header, body: list[list[str]]) -> Header:
    """Between spaces, the # that makes a comment of the header looks like a column's name."""
    if len(header.names) == commonest_width(body) + 1:
        return replace(header, names=header.names[1:])
    if all(row[0] == str(number) for number, row in enumerate(body, 1)):  # it stands for "number"
        return header
    raise DataError(
        f"The header on line {header.line} of {header.table} starts with #, and the names after it do not "
        f"match the {commonest_width(body)} columns. Write one name for each column or, if # is the first "
        f"column's name, give {option('comment', 'none')}."
    )


def _encoding(file: File) -> str:
    with file.open() as stream:
        sample = stream.read(_SAMPLE if isinstance(file.place, str) or file.compressed else -1)
        if stream.read(1) and (end := sample.rfind(b"\n")) > 0:
            sample = sample[: end + end % 2]  # not in the middle of a character
    # A table is not prose, so what counts is that the bytes are valid, and not how much they look like noise.
    match = from_bytes(
        sample, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=10, preemptive_behaviour=False
    ).best()
    if match is None:
        raise _not_text(file)
    return match.encoding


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
