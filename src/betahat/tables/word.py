"""Blocks as a Word document."""

import io
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor
from docx.text.paragraph import Paragraph as WordParagraph

from betahat.errors import LimitError
from betahat.tables import panels
from betahat.tables.document import (
    Element,
    Equations,
    Heading,
    Preformatted,
    ShownColumn,
    Table,
    plain_lines,
)
from betahat.tables.numerals import PaddedNumeral, digit_widths
from betahat.tables.text import visible

MOST_CELLS = 100_000

_LINE = 450  # points, which both A4 and Letter have between their margins
_DIGIT = 0.64  # of the type's size. Times needs half, but a reader who lacks it gets a wider font.
_ROOM = 100  # digits, in the smallest type
_SQUEEZE = 1.1
_SIZES = (10, 9, 8)
_MARGINS = 11  # points, in each cell
_KEPT_WHOLE = 40  # rows
_STYLES: dict[type, str] = {Heading: "Heading 2", Preformatted: "Code", Equations: "Code"}


def render(blocks: Iterable[Element]) -> bytes:
    blocks = list(blocks)
    cells = sum(len(c.values) for b in blocks if isinstance(b, Table) for c in b.columns if c.shown)
    if cells > MOST_CELLS:
        raise LimitError(
            f"The result has {cells:,} cells, and a Word document is limited to {MOST_CELLS:,}. "
            "Write it as .xlsx or .csv."
        )
    document = _blank_document()
    for block in blocks:
        _add(document, block)
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _blank_document() -> Document:
    document = docx.Document()
    about = document.core_properties
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    page = document.sections[0]
    page.left_margin = page.right_margin = Inches(1)
    normal = document.styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(10)
    normal.paragraph_format.line_spacing = 1
    normal.paragraph_format.space_before = normal.paragraph_format.space_after = Pt(4)
    document.styles["Heading 2"].font.color.rgb = RGBColor(0, 0, 0)
    code = document.styles.add_style("Code", WD_STYLE_TYPE.PARAGRAPH)
    code.base_style, code.font.name, code.font.size = normal, "Courier New", Pt(9)
    for size in _SIZES:
        style = document.styles.add_style(f"Table {size} pt", WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = normal, Pt(size)
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1)
    return document


def _add(document: Document, block: Element) -> None:
    if not isinstance(block, Table):
        if text := "\n".join(map(visible, plain_lines(block))):
            document.add_paragraph(text, _STYLES.get(type(block)))
        return
    if block.caption:
        document.add_paragraph(visible(block.caption)).paragraph_format.keep_with_next = True
    columns = block.cells()
    widths = list(map(panels.column_width, columns))
    split = panels.side_by_side(widths, columns, _ROOM)
    for panel in split:
        _add_table(document, [columns[at] for at in panel], [widths[at] for at in panel], block.rules)
        # Word joins tables that have no paragraph between them.
        legend = block.legend() if panel is split[-1] else ""
        document.add_paragraph(legend, f"Table {_SIZES[-1]} pt")


def _add_table(
    document: Document, columns: Sequence[ShownColumn], widths: Sequence[int], rules: Collection[int]
) -> None:
    room = _LINE - _MARGINS * len(columns)
    size = next((size for size in _SIZES if sum(widths) * _DIGIT * size <= room * _SQUEEZE), _SIZES[-1])
    digit = min(_DIGIT * size, room / sum(widths))
    style = document.styles[f"Table {size} pt"].style_id
    table = document.add_table(0, len(columns))
    table.autofit = False
    for column, own in zip(table.columns, widths, strict=True):
        column.width = Pt(own * digit + _MARGINS)
    # python-docx has no call for a border or a repeated heading, and looks a style up slowly.
    markup = next(document.element.body.iterchildren(qn("w:tbl"), reversed=True))
    last = len(columns[0].texts) - 1
    for at in range(-1, last + 1):
        row = table.add_row()
        edges = ["top"] * (at == -1 or at in rules) + ["bottom"] * (at in (-1, last))
        with_next = at < last and (last < _KEPT_WHOLE or not columns[0].texts[at + 1])
        for cell, element, column, own in zip(row.cells, markup[-1].tc_lst, columns, widths, strict=True):
            paragraph = cell.paragraphs[0]
            element.p_lst[0].style = style
            if edges:
                borders = OxmlElement("w:tcBorders")
                for edge in edges:
                    borders.append(OxmlElement(f"w:{edge}", {qn("w:val"): "single", qn("w:sz"): "6"}))
                element.get_or_add_tcPr().append(borders)
            if with_next:
                paragraph.paragraph_format.keep_with_next = True
            if at in column.numerals:
                _add_numeral(paragraph, column.numerals[at], own * digit, size)
            else:
                paragraph.add_run(visible(column.label if at < 0 else column.texts[at]).strip(" "))
                if column.numeric:
                    paragraph.alignment = getattr(WD_ALIGN_PARAGRAPH, column.side.upper())
        if at < 0:
            markup[-1].get_or_add_trPr().append(OxmlElement("w:tblHeader"))


def _add_numeral(paragraph: WordParagraph, padded: PaddedNumeral, room: float, size: int) -> None:
    """In a table's cell, text goes to a decimal tab stop without a tab."""
    numeral, before, after = padded
    lead = digit_widths(before + numeral.head) - digit_widths(numeral.tail + numeral.mark + after)
    paragraph.paragraph_format.tab_stops.add_tab_stop(
        Pt((room + lead * size / 2) / 2), WD_TAB_ALIGNMENT.DECIMAL
    )
    paragraph.add_run(numeral.text)
    if numeral.mark:
        paragraph.add_run(numeral.mark).font.superscript = True
