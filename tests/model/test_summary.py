import csv
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from betahat.model.summary import Summary
from betahat.tables import Column, Table, numbers, text

CASES = [
    json.loads(line) for line in (Path(__file__).parents[1] / "oracle/summary.jsonl").read_text().splitlines()
]


def floats(texts):
    return np.array([np.nan if text == "NA" else float(text) for text in texts])


def lines(printed):
    kept = [line.expandtabs().rstrip() for line in printed if line.strip()]
    # Beside an exponent of three digits, R sometimes pads a column with a space that nothing needs.
    return [line.split() for line in kept] if re.search(r"e[-+]\d{3}", "".join(kept)) else kept


def summary_of(case):
    arrays = {
        key: floats(case[key]) for key in ("estimate", "std_error", "statistic", "p_value", "residuals")
    }
    return Summary(
        formula="y ~ .",
        conf_low=arrays["estimate"] - 2 * arrays["std_error"],
        conf_high=arrays["estimate"] + 2 * arrays["std_error"],
        aliased=np.array(case["aliased"], bool),
        f_df=(case["df_model"], case["df_resid"]),
        **arrays,
        **dict(zip(("rse", "r2", "adj_r2", "f", "f_p_value"), floats(case["scalars"]), strict=True)),
        **{
            k: case[k]
            for k in ("terms", "weights", "residual_rows", "n", "n_dropped", "df_resid", "df_model")
        },
    )


def anova_text(anova):
    df, sum_sq, mean_sq, f, p = map(floats, anova["columns"])
    columns = [
        Column("", anova["terms"]),
        Column("Df", df, numbers.decimals(0)),
        Column("Sum Sq", sum_sq, numbers.zapped()),
        Column("Mean Sq", mean_sq, numbers.zapped()),
        Column("F value", f, numbers.statistics(5)),
        Column("Pr(>F)", p, numbers.p_values(4), stars=True),
    ]
    return text.render([Table(columns, nan="")])


@pytest.mark.parametrize("case", CASES)
def test_text_is_what_r_prints(case):
    assert lines(str(summary_of(case)).splitlines()[2:]) == lines(case["text"])


@pytest.mark.parametrize("anova", [case["anova"] for case in CASES[6:] if case["anova"]])
def test_anova_columns_are_what_r_prints(anova):
    assert lines(anova_text(anova).splitlines()) == lines(anova["text"])


@pytest.fixture
def mean_only():
    return summary_of(CASES[2])


def test_text_names_what_r_has_no_line_for(mean_only):
    summary = replace(
        mean_only, weights="w", covariance="HC3", residuals_sampled=100_000, notes=["One.", "Two."]
    )
    assert str(summary).startswith("Call:\nlm(formula = y ~ ., weights = w)\n\nWeighted Residuals:\n")
    assert "The quartiles are from a sample of 100,000 rows." in summary
    assert "Standard errors: HC3\nResidual standard error: 6.076" in summary
    assert repr(summary).endswith("freedom\n\nNote: One.\nNote: Two.")


def test_intervals_are_shown_on_request(mean_only):
    assert "%" not in mean_only
    shown = replace(mean_only, show_intervals=True, level=0.999)
    assert (
        "Pr(>|t|)    0.05 % 99.95 %\n(Intercept)    7.950      2.148   3.701  0.00765 **  3.654  12.246"
        in shown
    )


def test_csv_and_json_hold_every_digit(mean_only):
    (row,) = csv.DictReader(io.StringIO(mean_only.to_csv()))
    assert list(row) == ["term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    assert float(row["std_error"]) == mean_only.std_error[0]
    document = json.loads(replace(mean_only, glance={"aic": np.float64(1.5)}).to_json())
    assert document["coefficients"][0]["conf_low"] == mean_only.conf_low[0]
    assert (document["n"], document["f"], document["aic"], document["f_df"]) == (8, None, 1.5, [0, 7])


def test_a_model_without_coefficients_has_an_empty_table():
    summary = summary_of(CASES[0])
    assert json.loads(summary.to_json())["coefficients"] == []
    assert summary.to_html().count("<table") == 1  # the residuals
    assert summary.to_csv() == "term,estimate,std_error,statistic,p_value,conf_low,conf_high"
