import gzip
import io
import json
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.io import json_tables

COLUMNS = {"y": [2.5, None, 1e-300], "n": [1, 2, 3], "g": ["NA", "02134", "Köln"], "ok": [True, None, False]}
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
FRAME = pd.DataFrame(COLUMNS)
SHAPES = {
    "records": json.dumps(RECORDS),
    "indented, with a mark": "\ufeff\r\n" + json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "NaN": json.dumps(RECORDS).replace('"y": null', '"y": NaN'),
    "absent keys": json.dumps([{k: v for k, v in each.items() if v is not None} for each in RECORDS]),
    "lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "indented records in a row": "\n".join(json.dumps(each, indent=1) for each in RECORDS),
    "lists": json.dumps(COLUMNS),
    "wrapped": json.dumps({"meta": {"page": 1}, "tags": ["a"], "results": RECORDS}),
    "wrapped twice": json.dumps({"success": True, "result": {"total": 3, "records": RECORDS}}),
    "rows under a header": json.dumps([list(COLUMNS), *(list(each.values()) for each in RECORDS)]),
    **{way: FRAME.to_json(orient=way) for way in ["columns", "index", "split", "table"]},
}


def table(text, **options):
    return bh.read(io.StringIO(text), **options).to_polars().to_dict(as_series=False)


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(shape):
    assert table(SHAPES[shape]) == COLUMNS


@pytest.mark.parametrize(
    "values, expected",
    [
        (["2025-01-31", None, ""], [date(2025, 1, 31), None, None]),
        (["2025-01-31", "2025-13-01"], ["2025-01-31", "2025-13-01"]),
        (["2025-01-31 10:00:00.5"], [datetime(2025, 1, 31, 10, 0, 0, 500_000)]),
        (["2025-01-31T10:00:00Z", "2025-01-31T11:00:00+01:00"], [datetime(2025, 1, 31, 10, tzinfo=UTC)] * 2),
        ([1, "NA", 2.5], [1, None, 2.5]),
        ([True, "NA", False], [True, None, False]),
        (["1.50", "", "-2", 3], [1.5, None, -2, 3]),
        (["02134", "10001"], ["02134", "10001"]),
        ([1, "many"], ["1", "many"]),
        ([2**62 + 1, 2], [2**62 + 1, 2]),
        ([10**30, 2], [1e30, 2]),
    ],
)
def test_types(values, expected):
    assert table(json.dumps([{"v": value} for value in values])) == {"v": expected}


def test_nested_values_cost_only_their_own_column():
    records = [{"y": y, "car": {"hp": y * y}, "tags": [y] if y else "none"} for y in range(5)]
    source = bh.read(io.StringIO(json.dumps(records)))
    assert bh.lm("y ~ car.hp", source).n == 5
    with pytest.raises(bh.DataError, match="'tags'"):
        bh.lm("y ~ tags", source)


@pytest.mark.parametrize("lines", [False, True])
def test_a_late_record_may_bring_a_key_or_a_fraction(tmp_path, streaming, lines):
    y = np.sin(np.arange(40_000))
    records = [{"y": y[at], "x": at} | ({"z": at % 7} if at > 39_000 else {}) for at in range(len(y))]
    records[-1]["x"] = 0.5
    text = "\n".join(map(json.dumps, records)) if lines else json.dumps(records)
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode(), 1))
    source, frame = bh.read(tmp_path / "a.gz"), pl.DataFrame(records, infer_schema_length=None)
    for formula in ("y ~ x", "y ~ x + z"):
        assert dict(bh.lm(formula, source).coef) == pytest.approx(dict(bh.lm(formula, frame).coef))


@pytest.mark.parametrize(
    "text, message",
    [
        ('[{"x": 1},\n{"x": 2}', "Line 2 .* not valid"),
        ('{"x": 1}\n{"x": 2,}\n{"x": 3}\n', "Line 2 .* not valid"),
        ('[{"x": 1}][{"x": 2}]', "does not end"),
        ('[{"x": 1}, 3]', "record 2"),
        ("[[1, 2], [3, 4]]", "not the columns' names"),
        ('{"x": [1], "y": [1, 2]}', "differ in length"),
        ('{"train": [{"x": 1}], "test": [{"x": 2}]}', "'train' and 'test'"),
        ("[]", "empty"),
        ('```json\n[{"x": 1}]\n```', "Markdown"),
        ("[" * 100_000, "too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(bh.DataError, match=message):
        table(text)


def test_a_value_without_an_end_is_not_held(monkeypatch):
    monkeypatch.setattr(json_tables, "LONGEST_VALUE", 1 << 20)
    with pytest.raises(bh.LimitError, match="JSON Lines"):
        table('{"x": [' + "1," * (1 << 20))


def test_numbers_in_quotes_stay_text_where_they_are_codes():
    source = bh.read(io.StringIO(json.dumps({"y": ["1", "2", "4", "3"], "v": ["1.1", "1.10"] * 2})))
    fit = bh.lm("y ~ factor(v)", source)
    assert dict(fit.coef) == pytest.approx({"(Intercept)": 2.5, "factor(v)1.10": 0})
    assert "The numbers in quotes in 'y' were read as numbers." in fit.notes
    assert fit.predict(source) == pytest.approx(fit.fitted)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding(encoding):
    content = '[{"g": "Köln"}]'.encode(encoding)
    with pytest.raises(bh.DataError, match=f'encoding="{encoding}"'):
        bh.read(io.BytesIO(content))
    assert bh.read(io.BytesIO(content), encoding=encoding).to_polars().item() == "Köln"


@pytest.mark.parametrize("zone", ["", "Z"])
def test_nanoseconds_are_kept_even_if_only_a_later_file_has_them(tmp_path, zone):
    times = ["2025-03-01T09:30:00.25", "2025-03-01T09:30:00.000000001", "2025-03-01T09:30:00.000000002"]
    for at, part in enumerate([times[:1], times[1:]]):
        (tmp_path / f"{at}.json").write_text(json.dumps([{"t": time + zone} for time in part]))
    np.testing.assert_array_equal(bh.read(tmp_path).to_polars()["t"].to_numpy(), np.array(times, "M8[ns]"))


def test_a_distant_time_beside_nanoseconds_is_refused():
    text = json.dumps([{"t": "2025-03-01T09:30:00.000000001"}, {"t": "9999-12-31T00:00:00"}])
    with pytest.raises(bh.DataError, match="9999-12-31"):
        bh.read(io.StringIO(text)).to_polars()


@pytest.mark.parametrize("style", ["lines", "array", "indented"])
def test_long_runs_of_records_lose_nothing_to_the_odd_one(style):
    random = np.random.default_rng(2)
    numbers = random.normal(size=30_000) * 10.0 ** random.integers(-30, 30, 30_000)
    words = ['a "b"', "Köln}", "x\\", "line\nbreak", None]
    records = [
        {"y": y, "n": at, "größe (m)": words[at % 5], "ok": at % 3 == 0} for at, y in enumerate(numbers)
    ]
    odd = [
        {},
        {"n": 2.5},
        {"y": 3, "new": 1},
        {"ok": True, "y": 1e300},
        {"größe (m)": "😀"},
        {"car": {"hp": 9}},
    ]
    for at, record in enumerate(odd, 1):
        records[4000 * at] = record
    text = {
        "lines": "\n".join(map(json.dumps, records)),
        "array": json.dumps(records, ensure_ascii=False),
        "indented": json.dumps(records, indent=1).replace("\n", "\r\n"),
    }[style]
    expected = {key: [record.get(key) for record in records] for key in [*records[0], "new"]}
    assert table(text) == expected | {"car.hp": [record.get("car", {}).get("hp") for record in records]}


@pytest.mark.parametrize("wrong", ['{"x": 1, "y": 2,}', '{"x": 1 "y": 2}', '{"x": 01, "y": 2}'])
def test_a_fault_within_a_long_run_of_records(wrong):
    lines = ['{"x": 1, "y": 2}'] * 20_000
    lines[9000] = wrong
    with pytest.raises(bh.DataError, match=r"Line 9,001 .* not valid"):
        table("\n".join(lines))


def test_a_number_among_text_has_one_spelling_all_through_a_long_file(tmp_path):
    doses = ["none", *[1, 2.5, 1e-7] * 20_000]
    (path := tmp_path / "a.jsonl").write_text("".join(json.dumps({"dose": dose}) + "\n" for dose in doses))
    assert set(bh.read(path).to_polars()["dose"]) == {"none", "1", "2.5", "1e-7"}
