"""Where the records of delimited text begin and end.

polars parses quickly, but pads short rows, overlooks long ones and loses its place at a stray quote. So it
is given only blocks that are known to be regular. The `csv` module has the last word on any other.
"""

import csv
import io
import re
from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np

from betahat.arrays import Array
from betahat.io.shape import Row, Shape, line_after

_QUOTE, _NEWLINE, _RETURN, _SPACE, _TAB = b'"\n\r \t'
# polars would try to decompress a block that happens to start like zlib, gzip or zstd.
_COMPRESSED = (b"x\x01", b"x^", b"x\x9c", b"x\xda", b"\x1f\x8b", b"(\xb5/\xfd")
_BLANK = " \t\n\xa0\0\x1a"
_STRETCH = 1 << 19  # bytes that are compared at a time, to stay in the cache


class BrokenRecord(Exception):
    """Has the record's line within the text, what is wrong, and the rows above it."""


def records(text: str, separator: str, empty: bool = False) -> list[Row]:
    """The rows that are not empty, unless those are asked for too."""
    # A last line that comes out as a row of its own shows that every quote was closed.
    reader = csv.reader(
        io.StringIO(text.removesuffix("\n") + "\n.", newline=None), delimiter=separator, skipinitialspace=True
    )
    # Only quotes make a row of several lines.
    starts = (reader.line_num + 1 for _ in count()) if '"' in text else count(1)
    read: list[Row] = []
    try:
        read.extend(zip(starts, reader, strict=False))
        line, last = read.pop()
        problem = None if last == ["."] else "has a quote that is never closed"
    except csv.Error:
        line = line_after(read[-1]) if read else 1
        problem = "has a quote that is never closed, or an enormous cell"
    rows = [
        row
        for row in read
        if empty or ((cells := row[1]) and (cells[0].strip(_BLANK) or "".join(cells).strip(_BLANK)))
    ]
    if problem:
        raise BrokenRecord(line, problem, rows)
    return rows


def single_spaced(text: bytes) -> bytes:
    """Each run of spaces and tabs between cells as one space, and none at the ends of a line."""
    cuts = [0]
    while cuts[-1] < len(text):
        cuts.append(text.find(b"\n", cuts[-1] + _STRETCH) + 1 or len(text))
    return b"".join(_single_spaced_lines(text[start:stop]) for start, stop in pairwise(cuts))


def _single_spaced_lines(text: bytes) -> bytes:
    if b"\xa0" in text:  # as web pages pad columns. A no-break space alone parts thousands or words
        text = re.sub(rb"(?<! )(?= *\xc2\xa0)(?:\xc2\xa0| ){2,}", b" ", text)
    codes = np.frombuffer(text + b"\n", np.uint8)
    ends = (codes == _NEWLINE) | (codes == _RETURN)
    blank = (codes == _SPACE) | (codes == _TAB)
    if b'"' in text:  # quotes pair up within a line, so that a stray one does no harm beyond it
        quotes = np.flatnonzero(codes == _QUOTE)
        lines = np.flatnonzero(ends).searchsorted(quotes)
        rank = np.arange(len(quotes)) - lines.searchsorted(lines)
        opening = np.flatnonzero((rank[:-1] % 2 == 0) & (lines[1:] == lines[:-1]))
        edges = np.zeros(len(codes), bool)
        edges[quotes[opening]] = edges[quotes[opening + 1]] = True
        blank &= ~np.logical_xor.accumulate(edges)
    kept = ~blank
    kept[1:] |= ~(blank | ends)[:-1]  # the first of a run stays, unless it starts its line
    codes = np.where(blank, np.uint8(_SPACE), codes) if b"\t" in text else codes
    spaced = bytes(codes.compress(kept).data).replace(b" \n", b"\n")[:-1]
    return spaced.replace(b" \r", b"\r") if b"\r" in text else spaced


def last_boundary(text: bytes, separator: bytes) -> int:
    """Where the last whole record of `text` ends, or 0. `text` begins outside quotes."""
    end = text.rfind(b"\n") + 1
    while end and (opening := _open_quote(text, end, separator)) is not None:
        end = text.rfind(b"\n", 0, opening) + 1
    return end


def outside_quotes(text: bytes, separator: bytes, width: int) -> int | None:
    """A place that is outside quotes, in text from the middle of a file; None if it does not show one."""
    if b'"' not in text:  # then it is either rows, or part of one long cell
        end = text[-(_STRETCH >> 4) :]
        lines = (single_spaced(end) if separator == b" " else end).split(b"\n")[1:-1]
        return (
            0 if lines and width > 1 and all(line.count(separator) == width - 1 for line in lines) else None
        )
    # This quote closes a cell or is an inch mark. One at the start of a line or a cell could open or close.
    found = re.search(rb'"(?<=[^"\n\t %s]")[^"]' % re.escape(separator), text)
    return found.start() + 1 if found else None


def are_rows(lines: Sequence[str], separator: str, shape: Shape) -> bool:
    """Whether the lines of one record would be rows, but for a stray quote that joins them."""
    fit = [_is_row([cell.strip('" ') for cell in line.split(separator)], shape) for line in lines]
    return sum(fit) > 1 and (fit[0] or fit[-1])


def _is_row(cells: list[str], shape: Shape) -> bool:
    figures, words = shape.compare(cells)
    return len(cells) == shape.width and not words and bool(figures or not shape.figures)


def _open_quote(text: bytes, end: int, separator: bytes) -> int | None:
    """The quote that opened the cell which `end` is inside, if it is inside one.

    An even run of quotes changes nothing. An odd run at the start of a cell opens or closes one. Any other
    odd run closes a cell or is an inch mark, so no cell is open after it and the search can stop.
    """
    last, inside = None, False
    while (stop := text.rfind(b'"', 0, end) + 1) > 0:
        end = stop - 1
        while end and text[end - 1] == _QUOTE:
            end -= 1
        if (stop - end) % 2:
            before = end
            while before and text[before - 1 : before] == b" " != separator:
                before -= 1
            if before and text[before - 1] not in (b" \t\n" if separator == b" " else separator + b"\n"):
                break
            last, inside = end if last is None else last, not inside
    return last if inside else None


def regular_ends(text: bytes, separator: bytes, width: int) -> Array | None:
    """Where the rows end, if each has `width` cells, not all empty, and quotes stand only around cells.

    `text` ends with a newline. The work is done on one bit for each byte.
    """
    if text.startswith(_COMPRESSED):
        return None
    codes = np.frombuffer(text, np.uint8)
    quoted = b'"' in text
    separators, newlines, *quotes = _find(codes, separator + (b'\n"' if quoted else b"\n"))
    if quoted:
        inside = _running_parity(quotes[0])
        edges = separators | newlines | quotes[0]
        if (quotes[0] & inside & ~_after(edges)).any():
            return None
        closed = _after(quotes[0] & ~inside)
        closed[0] &= ~np.uint64(1)
        if inside[-1] >> 63 or (codes[_places(closed & ~edges)] != _RETURN).any():
            return None
        if (within := newlines & inside).any():
            # Two lines of one record that each have a row's separators may be rows that a quote swallowed.
            lines = _places(newlines)
            full = np.diff(_count_before(separators, lines), prepend=0) == width - 1
            broken = (within[lines >> 6] >> (lines & 63).astype(np.uint64) & np.uint64(1)).astype(bool)
            record: Array = np.cumsum(~broken) - ~broken
            if (np.diff(record[full]) == 0).any():
                return None
        separators &= ~inside
        newlines &= ~inside
    ends = _places(newlines)
    if not np.array_equal(_count_before(separators, ends), np.arange(1, len(ends) + 1) * (width - 1)):
        return None
    lengths = np.diff(ends, prepend=-1) - (codes[ends - 1] == _RETURN)
    return ends if (lengths > width).all() else None


def _find(codes: Array, wanted: bytes) -> Array:
    """For each wanted byte, words whose bits say where it stands."""
    found = np.zeros((len(wanted), -(-len(codes) // 64) * 8), np.uint8)
    for start in range(0, len(codes), _STRETCH):
        for bits, byte in zip(found, wanted, strict=True):
            packed = np.packbits(codes[start : start + _STRETCH] == byte, bitorder="little")
            bits[start // 8 : start // 8 + len(packed)] = packed
    return found.view("<u8")


def _places(words: Array) -> Array:
    """The places of the bits that are set."""
    octets = words.view(np.uint8)
    some = np.flatnonzero(octets != 0)
    bits = np.flatnonzero(np.unpackbits(octets[some], bitorder="little").view(bool))
    places: Array = some[bits >> 3] * 8 + (bits & 7)
    return places


def _count_before(words: Array, places: Array) -> Array:
    """How many bits are set before each place: those up to the end of its word, less those after it."""
    word, bit = places >> 6, (places & 63).astype(np.uint64)
    through = np.cumsum(np.bitwise_count(words), dtype=np.intp)[word]
    counts: Array = through - np.bitwise_count(words[word] >> bit)
    return counts


def _after(words: Array) -> Array:
    """Every bit moved on by one place, and the first place set."""
    moved: Array = words << 1
    moved[1:] |= words[:-1] >> 63
    moved[0] |= 1
    return moved


def _running_parity(words: Array) -> Array:
    """Set from each odd-numbered bit up to the next bit (Langdale and Lemire's prefix XOR)."""
    parity = words.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << shift
    parity[1:] ^= -np.bitwise_xor.accumulate(parity[:-1] >> 63)
    return parity
