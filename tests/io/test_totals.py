"""Totals are told by their arithmetic, wherever they stand and whatever they are called."""

import gzip
import io

import numpy as np
import pytest
import xlsxwriter

import betahat as bh

HEAD = "farm,year,x,y,rate\n"
FARMS = "Ash,2024,31,410,13.2\nElm,2024,17,265,15.6\nOak,2024,52,733,14.1\nYew,2024,44,598,13.6\n"
MORE = "Box,2025,23,301,13.1\nFir,2025,38,560,14.7\nBay,2025,12,190,15.8\n"


def fit_of(text, formula="y ~ x", **options):
    return bh.lm(formula, bh.read(io.BytesIO(text.encode()), **options))


def lines(values, labels=None):
    labels = labels or [f"unit {row}" for row in range(len(values))]
    return "".join(f"{label},{x:.10g},{y:.10g}\n" for label, (x, y) in zip(labels, values, strict=True))


@pytest.mark.parametrize(
    "end",
    [
        "Whole county,2024,144,2006,13.9\n",
        "Yhteensä,,144,2006,\n",
        ",,144,2006,\n",
        "County,2024,145,2005,13.9\n",
        "County,2024,144,2000,13.9\n",
        "County,2024,144,2006,13.9\nIn tonnes,,,,\n",
        "County,2024,144,2006,13.9\nIn tonnes\n",
        "County,,144,2006,\nPer farm,,36,501.5,\nLargest,,52,733,\n",
        "County,,144,2006,\nNation,,144,2006,\n",
    ],
)
def test_a_last_total_is_left_out(end):
    fit = fit_of(HEAD + FARMS + end)
    assert dict(fit.coef) == dict(fit_of(HEAD + FARMS).coef)
    assert "totals or averages, from line 6" in fit.notes[0]


def test_columns_outside_the_model_count():
    assert fit_of(HEAD + FARMS + "County,2024,144,2006,13.9\n", "rate ~ 1").n == 4


def test_a_total_among_bare_numbers():
    assert fit_of("x,y\n31,410\n17,265\n52,733\n100,1408\n").n == 3


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        (FARMS + "North,2024,144,2006,13.9\n" + MORE, 6),
        (FARMS + "North,2024,144,2006,13.9\n" + MORE + "South,2025,73,1051,14.4\nBoth,,217,3057,\n", 6),
        ("County,2024,144,2006,13.9\n" + FARMS, 2),
        ("North,2024,144,2006,13.9\n" + FARMS + "South,2025,73,1051,14.4\n" + MORE, 2),
        ("Both,,217,3057,\nNorth,,144,2006,\n" + FARMS + "South,,73,1051,\n" + MORE, 3),
        (FARMS + "North,2024,145,2005,13.9\n" + MORE, 6),
        (FARMS + "North,2024,36,2006,13.9\n" + MORE, 6),
        (MORE + MORE + FARMS + "North,2024,144,2006,13.9\n" + MORE, 12),
        (FARMS + "Mean,,36,501.5,\nSkew,,-0.37,-0.11,\n", 6),
    ],
)
def test_other_totals_are_refused(rows, line):
    with pytest.raises(bh.DataError, match=rf'line {line} .*totals="keep"'):
        fit_of(HEAD + rows)
    assert fit_of(HEAD + rows, totals="keep").n == rows.count("\n")


def test_subtotals_of_two_rows_in_one_column():
    pairs = [(512, 498), (530, 507), (541, 533), (560, 549)]
    rows = (
        f"men,{year},{m}\nwomen,{year},{w}\nboth,{year},{m + w}\n" for year, (m, w) in enumerate(pairs, 2001)
    )
    with pytest.raises(bh.DataError, match="line 4 "):
        fit_of("sex,x,y\n" + "".join(rows))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2, 3], [2, 4, 6]),
        ([10, 20, 30, 40], [123.45, 246.9, 370.35, 493.8]),
        ([1, 2, 3, 4, 5], [2.13, 3.87, 6, 8.2, 9.9]),
        ([0, 0, 0, 4, 0, 0], [0, 0, 0, 7, 0, 0]),
        ([0, 0, 5, 5], [0, 0, 91, 91]),
        ([1, 1, 2, 4, 8, 16], [3, 5, 4, 9, 7, 12]),
        ([20, 30, 50, 80, 130], [50.8, 76.2, 127, 203.2, 330.2]),
        ([10, 40, 50] * 6, list(range(11, 29))),
        ([2**power for power in range(4, 16)], [7, 3, 9, 4, 8, 2, 6, 5, 1, 9, 4, 7]),
        ([100, 50, 25, 12.5, 6.25, 3.125, 1.563, 0.781, 0.391], [91, 85, 70, 52, 33, 20, 11, 6, 4]),
        ([300, 200, 100], [75.3, 50.2, 25.1]),
        ([600, *[2, 3, 1] * 200], [5, *[4, 7, 6, 3] * 150]),
        ([-1, 1, -1, 1, 0], [3, 5, 4, 8, 5]),
    ],
)
def test_chance_sums_are_data(x, y):
    assert fit_of("g,x,y\n" + lines(list(zip(x, y, strict=True)))).n == len(x)


def test_a_sum_too_small_to_be_sure_of_is_refused():
    with pytest.raises(bh.DataError, match="line 5 "):
        fit_of("g,x,y\na,1,2\nb,2,1\nc,3,4\nd,6,7\n")


def test_random_tables_keep_their_rows_and_lose_their_totals():
    random = np.random.default_rng(3)
    for _ in range(40):
        values = random.integers(1, 200, (random.integers(5, 40), 2))
        assert fit_of("g,x,y\n" + lines(values)).n == len(values)
        assert fit_of("g,x,y\n" + lines([*values, values.sum(axis=0)])).n == len(values)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("place", ["nowhere", "end", "top", "middle", "every 50", "every 1500"])
def test_streamed_files(place, pack, streaming, tmp_path):
    values = np.random.default_rng(4).uniform(1, 90, (6000, 2)).round(1)
    total = [values.sum(axis=0)]
    groups = np.split(values, 120 if place == "every 50" else 4)
    rows = {
        "nowhere": values,
        "end": [*values, *total],
        "top": [*total, *values],
        "middle": [*values[:3300], values[:3300].sum(axis=0), *values[3300:]],
    }.get(place, [row for group in groups for row in (*group, group.sum(axis=0))])
    (path := tmp_path / "a.csv").write_bytes(pack(("g,x,y\n" + lines(rows)).encode()))
    if line := {"top": 2, "middle": 3302, "every 50": 52, "every 1500": 1502}.get(place):
        with pytest.raises(bh.DataError, match=f"line {line} "):
            bh.lm("y ~ x", path)
    else:
        assert bh.lm("y ~ x", path).coef["x"] == pytest.approx(np.polyfit(*values.T, 1)[0], rel=1e-9)


def test_a_workbook_with_subtotals(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for row, line in enumerate((HEAD + FARMS + "North,,144,2006,\n" + MORE).splitlines()):
            sheet.write_row(row, 0, line.split(","))
    with pytest.raises(bh.DataError, match="row 6 of sheet"):
        bh.lm("y ~ x", tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "text",
    [
        'g,x,y\na,3,"$1,200"\nb,5,$950\nc,4,"$2,100.50"\nd,12,"$4,250.50"\n',
        "g;x;y\na;3;1.200\nb;5;950\nc;4;2.100,5\nd;12;4.250,5\n",
    ],
)
def test_formatted_totals(text):
    assert fit_of(text).n == 3


def test_subtotals_that_neither_end_of_a_large_file_shows():
    groups = np.random.default_rng(5).uniform(1, 90, (300, 200, 2)).round(1)
    rows = [row for group in groups for row in (*group, group.sum(axis=0))]
    with pytest.raises(bh.DataError, match="line 202 "):
        fit_of("g,x,y\n" + lines(rows[:-1]))


@pytest.mark.parametrize("terms", [3, 8, 40])
def test_one_modest_subtotal_deep_in_a_large_file(terms):
    values = np.random.default_rng(6).uniform(40, 90, (60_000, 2)).round(1)
    rows = np.insert(values, 31_000, values[31_000 - terms : 31_000].sum(axis=0), axis=0)
    with pytest.raises(bh.DataError, match="line 31002 "):
        fit_of("g,x,y\n" + lines(rows))


@pytest.mark.parametrize("size", [800, 70_000])
@pytest.mark.parametrize("terms", [range(-6, 0), range(-300, 0), range(40)])
def test_one_labelled_subtotal_deep_among_larger_rows(size, terms):
    values = np.random.default_rng(4).lognormal(4, 1, (size, 2)).round(2)
    values[[50, 90]] *= 900
    at = size // 2
    total = lines([values[at + terms.start : at + terms.stop].sum(axis=0)], ["Subtotal"])
    with pytest.raises(bh.DataError, match=f"line {at + 2} of .* adds up"):
        fit_of("unit,x,y\n" + lines(values[:at]) + total + lines(values[at:]))


def test_subtotals_that_begin_far_down():
    values = np.random.default_rng(5).poisson([300, 2000], (70_000, 2))
    groups = [np.vstack([group, group.sum(axis=0)]) for group in np.split(values[30_000:31_000], 100)]
    with pytest.raises(bh.DataError, match="adds up"):
        fit_of("unit,x,y\n" + lines(np.vstack([values[:30_000], *groups, values[31_000:]])))


@pytest.mark.parametrize("label", ["Total", "Subtotal"])
@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize(("groups", "most"), [(25, 9), (60, 9000), (2000, 9)])
def test_labelled_subtotals_of_tiny_groups_are_refused(label, above, groups, most):
    random, text = np.random.default_rng(groups), "unit,x,y\n"
    for group in range(groups):
        values = random.integers(1, most, (1 + (group % 5 == 4), 2))
        rows, total = lines(values), lines([values.sum(axis=0)], [label])
        text += total + rows if above else rows + total
    with pytest.raises(bh.DataError, match="adds up"):
        fit_of(text)


def test_figures_that_a_category_shares_with_the_row_above_are_data():
    ages, random = np.arange(40, 90).repeat(2), np.random.default_rng(3)
    values = np.column_stack([ages, random.integers(1, 9, 100)])
    assert fit_of("surgery,x,y\n" + lines(values, ["Hip", "Total knee"] * 50)).n == 100


def test_a_category_that_says_total_is_data():
    values = np.random.default_rng(6).poisson([3, 8], (70_000, 2))
    assert fit_of("surgery,x,y\n" + lines(values, ["Total knee", "Partial knee"] * 35_000)).n == 70_000


@pytest.mark.parametrize("seed", range(20))
def test_a_common_label_adds_no_weight_to_chance_sums(seed):
    random = np.random.default_rng(seed)
    rows = zip(random.choice(["Total knee", "Hip"], 900), random.integers(-5, 6, (900, 5)), strict=True)
    text = "surgery,x,y,a,b,c\n" + "".join(",".join([label, *map(str, row)]) + "\n" for label, row in rows)
    assert fit_of(text).n == 900
