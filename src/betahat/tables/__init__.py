"""Numbers formatted as R formats them, and results that render themselves in every format.

A result lists its blocks once:

    @dataclass(frozen=True)
    class Means(Result):
        groups: tuple[str, ...]
        means: Floats

        def blocks(self) -> Iterator[Element]:
            columns = [Column("group", self.groups), Column("mean", self.means, label="Mean")]
            yield Table(columns, name="means", caption="Group means:")
            yield Notes(["3 rows were dropped."])
"""

from betahat.tables import numbers
from betahat.tables.document import Column, Element, Equations, Heading, Notes, Paragraph, Preformatted, Table
from betahat.tables.numerals import Numeral
from betahat.tables.records import guard_text, guard_text_column
from betahat.tables.result import FORMATS, Result
from betahat.tables.text import visible

__all__ = [
    "FORMATS",
    "Column",
    "Element",
    "Equations",
    "Heading",
    "Notes",
    "Numeral",
    "Paragraph",
    "Preformatted",
    "Result",
    "Table",
    "guard_text",
    "guard_text_column",
    "numbers",
    "visible",
]
