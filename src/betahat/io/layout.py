"""How a delimited file is laid out: its encoding, its separator, and where its rows start."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import IO

from charset_normalizer import from_bytes

from betahat.errors import DataError, option
from betahat.io.header import HEAD_ROWS, Header, find_header
from betahat.io.options import Options
from betahat.io.separator import split_rows
from betahat.io.storage import LONGEST_ROW, File, check_row_length

_SAMPLE = 1 << 20  # bytes that tell the encoding of a file too large to hold
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LONG_HEAD = 5000  # lines that are looked at, where the first show little but titles and comments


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
    options: Options
    """Its `comment` is "none" where the file shows that rows may start with #."""
    skipped: tuple[int, ...] = ()
    """How many bytes of the stream come before each line that is left out, below the headings."""

    @contextmanager
    def stream(self) -> Iterator[IO[bytes] | IO[str]]:
        with self.file.open() as raw:
            yield raw if self.seekable else io.TextIOWrapper(raw, self.encoding, "replace")


def find_layout(file: File, options: Options) -> CsvLayout:
    encoding = codecs.lookup(options.encoding or _encoding(file)).name
    skip = set(options.skip or ())
    for count in (HEAD_ROWS, _LONG_HEAD):
        lines = _first_lines(file, encoding, (options.header or 0) + count + len(skip))
        kept = ["\n" if line in skip else text for line, text in enumerate(lines, 1)] if skip else lines
        text, separator = "".join(kept).removeprefix("\ufeff"), options.separator
        if declared := re.match(r'"?sep=([\t;|,])"?(?=[\r\n])', text):  # Excel's own convention
            separator, text = separator or declared[1], text[declared.end() :]
        quoted = any(line[0] == '"' for line in lines[-1:])
        split = split_rows(text, separator, options, quoted)
        if len(lines) < count or split.is_table(options):
            break
    indexed = quoted or (split.separator == " " and _has_indented_header(lines))
    header = find_header(split.rows, options, file.name, split.separator, indexed, split.shape)
    above = lines[: header.start - 1]
    seekable = encoding == "utf-8" and not (
        file.compressed or file.temporary or any(line.endswith("\r") for line in lines[: header.start])
    )
    if seekable:
        with file.open() as raw:
            start = sum(len(raw.readline()) for _ in above)
            start += len(codecs.BOM_UTF8) if not above and lines[0].startswith("\ufeff") else 0
    else:
        skipped = "".join(above) or "\ufeff" * lines[0].startswith("\ufeff")
        start = len(skipped.replace("\r\n", "\n").encode())
    cell_bytes = len(text) / len(lines) / len(header.names)
    # Where every row starts with #, as colours and order numbers do, nothing was commented out.
    firsts = (row[0] for row in header.below if "".join(row[1:] or row).strip())
    if (
        not options.comment
        and header.below
        and all(c.startswith("#") or c in options.missing for c in firsts)
    ):
        options = replace(options, comment="none")
    layout = CsvLayout(file, encoding, split.separator, header, start, seekable, cell_bytes, options)
    return replace(layout, skipped=_line_starts(layout, skip)) if skip else layout


def _first_lines(file: File, encoding: str, count: int) -> list[str]:
    lines: list[str] = []
    size = 0
    with file.open() as raw:
        stream = io.TextIOWrapper(raw, encoding, "replace", newline="")
        try:
            for line in islice(iter(partial(stream.readline, LONGEST_ROW + 1), ""), count):
                lines.append(line)
                if (size := size + len(line)) > LONGEST_ROW:
                    check_row_length(file.name, len(line))
                    break
        except UnicodeError:
            raise _not_text(file) from None
    return lines


def _has_indented_header(lines: list[str]) -> bool:
    """Whether some line, with one word fewer than the next, starts to the right of that one's first."""
    return any(
        len(words := lower.split()) == len(upper.split()) + 1 > 1
        and upper[: lower.index(words[0]) + len(words[0])].isspace()
        for upper, lower in pairwise(lines)
    )


def _line_starts(layout: CsvLayout, wanted: set[int]) -> tuple[int, ...]:
    starts, place = [], 0
    with layout.stream() as stream:
        for line in range(1, max(wanted) + 1):
            if not (text := stream.readline(LONGEST_ROW + 1)):
                raise DataError(
                    f"{option('skip')} names line {max(wanted)}, but {layout.file.name} ends above it."
                )
            check_row_length(layout.file.name, len(text))
            starts += [place] if line in wanted and place >= layout.start else []
            place += len(text.encode(errors="replace") if isinstance(text, str) else text)
    return tuple(starts)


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


def _not_text(file: File) -> DataError:
    return DataError(
        f"{file.name} is not a workbook, a Parquet file, or text in UTF-8, UTF-16 or Windows-1252. "
        f"Save it as CSV or, if it is text, give {option('encoding', 'utf-16-le')} or whichever it is in."
    )
