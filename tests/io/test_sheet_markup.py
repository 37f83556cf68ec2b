import io

import numpy as np
import pytest
import xlsxwriter

from betahat.io.sheet_markup import CellRange, WorkbookMarkup


@pytest.mark.parametrize("width", [1, 3, 26, 29, 54])
@pytest.mark.parametrize("inline", [False, True])
def test_one_odd_cell_among_thousands_of_plain_rows(width, inline):
    rows = 12_000 // width
    wide, timed, formula = map(
        int, np.random.default_rng(width).choice(rows // 2, 3, replace=False) + rows // 2
    )
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"constant_memory": inline}) as book:
        sheet, clock, bold = (
            book.add_worksheet("a"),
            book.add_format({"num_format": "h:mm"}),
            book.add_format({"bold": True}),
        )
        for row in range(rows):
            sheet.write_row(row, 0, ["text", *range(width - 1)], bold if row % 2 else None)
            if row == wide:
                sheet.write(row, width, 1)
            elif row == timed:
                sheet.write(row, 0, 0.5, clock)
            elif row == formula:
                sheet.write_formula(row, 0, "=1+1")
        sheet.write_blank(rows + 5, 0, None, bold)
    markup = WorkbookMarkup(stream.getvalue(), "a.xlsx").sheet("a")
    assert (markup.filled, markup.bottom, markup.right) == (
        rows * width + 1,
        (rows, 1),
        (wide + 1, width + 1),
    )
    assert markup.durations == [(CellRange(timed + 1, 1, timed + 1, 1), 43_200)]
    assert markup.uncalculated == [CellRange(formula + 1, 1, formula + 1, 1)]
