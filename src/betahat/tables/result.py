"""The base of everything that betahat prints."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from betahat.atomic import atomic_write, files_read
from betahat.errors import BetahatError, check_choice
from betahat.tables import html, latex, markdown, records, text
from betahat.tables.document import Element, Table

FORMATS = ("text", "json", "csv", "markdown", "html", "latex")
OFFICE_FORMATS = {"docx": "to_word", "xlsx": "to_excel"}
"""The formats that are files and not text, by their suffixes, and the method that writes each."""


class Result(ABC):
    """The base of every result. It prints as text, shows as HTML in a notebook, and can be pickled.

    A subclass gives its `blocks`, and perhaps `facts`. Every rendering follows from those.
    """

    @abstractmethod
    def blocks(self) -> Iterable[Element]:
        """What a reader sees, in order.

        Returns
        -------
        iterable of Table, Heading, Paragraph, Preformatted and Notes
            Raw values and plain text, from which every format is written.

        Examples
        --------
        >>> import betahat as bh
        >>> from betahat.tables import Table
        >>> fit = bh.lm("body_mass_g ~ sex", "example:penguins")
        >>> [block.name for block in fit.blocks() if isinstance(block, Table) and block.name]
        ['coefficients']
        """

    def facts(self) -> Mapping[str, Any]:
        """What JSON holds besides the named tables and the notes.

        Returns
        -------
        mapping
            Numbers and words by name, at full precision.

        Examples
        --------
        >>> import betahat as bh
        >>> bh.lm("body_mass_g ~ sex", "example:penguins").facts()["n"]
        333
        """
        return {}

    def render(self, format: str = "text") -> str:
        """The result in a format, as the command line's `--format` writes it.

        Parameters
        ----------
        format : {"text", "json", "csv", "markdown", "html", "latex"}, default "text"
            JSON and CSV hold every digit. The others are rounded as R rounds.

        Returns
        -------
        str
            Without a final newline.

        Raises
        ------
        BetahatError
            If `format` is none of these.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ sex", "example:penguins")
        >>> fit.render() == str(fit)
        True
        """
        if isinstance(format, str) and format in OFFICE_FORMATS:
            raise BetahatError(
                f'{format} is not text. Write it with {OFFICE_FORMATS[format]}("table.{format}").'
            )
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
        return writers[format](_shown(self.blocks()))

    def to_markdown(self) -> str:
        """The printout as GitHub's Markdown, with pipe tables.

        Returns
        -------
        str
            The same as `render("markdown")`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ sex", "example:penguins")
        >>> "| sexmale" in fit.to_markdown()
        True
        """
        return self.render("markdown")

    def to_html(self) -> str:
        """The printout as a fragment of HTML.

        Returns
        -------
        str
            The same as `render("html")`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ sex", "example:penguins")
        >>> "</table>" in fit.to_html()
        True
        """
        return self.render("html")

    def to_latex(self) -> str:
        """The printout as a fragment of LaTeX, which needs no packages and fits the page.

        Returns
        -------
        str
            The same as `render("latex")`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ sex", "example:penguins")
        >>> "{tabular}" in fit.to_latex()
        True
        """
        return self.render("latex")

    def to_csv(self) -> str:
        """The main table as CSV, at full precision and without the notes.

        Returns
        -------
        str
            The same as `render("csv")`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ sex", "example:penguins")
        >>> [line.split(",")[0] for line in fit.to_csv().splitlines()]
        ['term', '(Intercept)', 'sexmale']
        """
        return self.render("csv")

    def to_json(self) -> str:
        """The numbers, tables and notes as JSON, at full precision. NaN and infinity are null.

        Returns
        -------
        str
            The same as `render("json")`.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ sex", "example:penguins")
        >>> import json
        >>> round(json.loads(fit.to_json())["coefficients"][1]["estimate"], 1)
        683.4
        """
        return self.render("json")

    def to_word(self, path: str | os.PathLike[str]) -> None:
        """Write the printout as a Word document, with tables that can be edited.

        Parameters
        ----------
        path : path
            It ends in .docx. The file is written whole or not at all.

        Raises
        ------
        BetahatError
            If the file cannot be written, or the tables have more than 100,000 cells.

        Examples
        --------
        >>> import betahat as bh
        >>> bh.lm("body_mass_g ~ sex", "example:penguins").to_word("fit.docx")
        """
        self._write_office(path, "docx")

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write the printout as an Excel workbook, whose numbers show rounded and hold every digit.

        Further sheets have the numbers that the printout leaves out or has only in sentences.

        Parameters
        ----------
        path : path
            It ends in .xlsx. The file is written whole or not at all.

        Raises
        ------
        BetahatError
            If the file cannot be written, betahat has read data from it, or a sheet cannot hold the result.

        Examples
        --------
        >>> import betahat as bh
        >>> bh.lm("body_mass_g ~ sex", "example:penguins").to_excel("fit.xlsx")
        """
        self._write_office(path, "xlsx")

    def _write_office(self, path: str | os.PathLike[str], format: str) -> None:
        suffix = PurePath(path).suffix[1:].lower() if isinstance(path, str | os.PathLike) else None
        if suffix != format:
            other = f" For .{suffix}, use {OFFICE_FORMATS[suffix]}()." if suffix in OFFICE_FORMATS else ""
            given = type(path).__name__ if suffix is None else repr(os.fspath(path))
            raise BetahatError(
                f"{OFFICE_FORMATS[format]}() takes a path that ends in .{format}, not {given}.{other}"
            )
        with atomic_write(path, files_read()) as file:
            file.write(encoded(self, format))

    def _repr_html_(self) -> str:
        return self.render("html")

    def __repr__(self) -> str:
        return self.render("text")

    def __init_subclass__(cls) -> None:
        # @dataclass would replace an inherited __repr__, but leaves a class's own alone.
        super().__init_subclass__()
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]


def encoded(result: Result, format: str, encoding: str = "utf-8") -> bytes:
    """The contents of a file in any format. The libraries for Word and Excel are slow to import."""
    if format == "docx":
        from betahat.tables import word

        return word.render(_shown(result.blocks()))
    if format == "xlsx":
        from betahat.tables import excel

        return excel.render(result.blocks(), result.facts())
    return f"{result.render(format)}\n".encode(encoding, "backslashreplace")


def _shown(blocks: Iterable[Element]) -> Iterator[Element]:
    return (b for b in blocks if not isinstance(b, Table) or any(column.shown for column in b.columns))
