"""A table cut into pieces that each fit a page. Widths are estimates, counted in digits."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from betahat.tables.document import ShownColumn
from betahat.tables.numerals import digit_widths
from betahat.tables.text import visible, width

GAP = 2
"""Between two columns."""

_WIDEST = 36
_WIDEST_HEADING = 16


def column_width(column: ShownColumn) -> int:
    """Text that is wider than this is wrapped."""
    widths = [width(visible(text)) for text in column.texts]
    for at, (numeral, before, after) in column.numerals.items():
        widths[at] = math.ceil(digit_widths(before + numeral.text + numeral.mark + after))
    heading = min(width(visible(column.label)), _WIDEST_HEADING)
    return max(1, heading, min(max(widths, default=0), _WIDEST))


def side_by_side(widths: Sequence[int], columns: Sequence[ShownColumn], room: int) -> list[list[int]]:
    """The columns of each panel. All begin with those that name the rows. Stars stay with their numbers."""
    total = sum(widths) + GAP * len(widths)
    if total <= room or len(columns) == 1:
        return [list(range(len(columns)))]
    names = 1
    while names < len(columns) - 1 and not columns[names].numeric and sum(widths[: names + 1]) < room / 2:
        names += 1
    left = room - sum(widths[:names]) - GAP * names

    def packed(most: int) -> list[list[int]]:
        panels: list[list[int]] = []
        used = 0
        for at in range(names, len(columns)):
            if not panels or (columns[at].label and used + widths[at] + GAP > most):
                panels.append(list(range(names)))
                used = 0
            panels[-1].append(at)
            used += widths[at] + GAP
        return panels

    # The narrowest that are no more in number, so that the last is not left with one column.
    fewest = len(packed(left))
    return packed(bisect_left(range(left), True, key=lambda most: len(packed(most)) <= fewest))


def pages(widths: Sequence[int], columns: Sequence[ShownColumn], room: int) -> Iterator[range]:
    """Even runs of rows, of up to about `room` lines each. A row with no name stays with the one above it."""
    names = columns[0].texts
    heights = [
        max(1, *(math.ceil(width(c.texts[at]) / w) for c, w in zip(columns, widths, strict=True)))
        for at in range(len(names))
    ]
    even = math.ceil(sum(heights) / math.ceil(sum(heights) / room)) if names else room
    start = used = 0
    for at, (name, lines) in enumerate(zip(names, heights, strict=True)):
        if at > start and (used >= even if name else used > room):
            yield range(start, at)
            start, used = at, 0
        used += lines
    yield range(start, len(names))
