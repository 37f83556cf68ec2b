"""The base of everything that betahat prints."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

from betahat.errors import check_choice
from betahat.tables import html, latex, markdown, records, text
from betahat.tables.document import Element, Table

FORMATS = ("text", "json", "csv", "markdown", "html", "latex")


class Result(ABC):
    """A subclass gives its `blocks`, and perhaps `facts`. Every rendering follows from those."""

    @abstractmethod
    def blocks(self) -> Iterable[Element]:
        """What a reader sees, in order."""

    def facts(self) -> Mapping[str, Any]:
        """What JSON holds besides the named tables and the notes."""
        return {}

    def render(self, format: str = "text") -> str:
        """The result as text, json, csv, markdown, html or latex, without a final newline."""
        check_choice("format", format, FORMATS)
        if format == "json":
            return records.render_json(self.blocks(), self.facts())
        if format == "csv":
            return records.render_csv(self.blocks(), self.facts())
        writers = {
            "text": text.render,
            "markdown": markdown.render,
            "html": html.render,
            "latex": latex.render,
        }
        shown = (b for b in self.blocks() if not isinstance(b, Table) or any(c.shown for c in b.columns))
        return writers[format](shown)

    def to_markdown(self) -> str:
        return self.render("markdown")

    def to_html(self) -> str:
        return self.render("html")

    def to_latex(self) -> str:
        return self.render("latex")

    def to_csv(self) -> str:
        return self.render("csv")

    def to_json(self) -> str:
        return self.render("json")

    def _repr_html_(self) -> str:
        return self.render("html")

    def __repr__(self) -> str:
        return self.render("text")

    def __init_subclass__(cls) -> None:
        # @dataclass would replace an inherited __repr__, but leaves a class's own alone.
        super().__init_subclass__()
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]
