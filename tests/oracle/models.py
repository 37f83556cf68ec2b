"""Random formulas on simulated tables, answered by R.

    python tests/oracle/models.py            rewrites models.jsonl, the answers that the tests use
    python tests/oracle/models.py 3000 SEED  compares that many fresh cases with R, and prints disagreements

Both need `Rscript` with jsonlite on PATH. The stored answers are from R 4.5.3.
"""

import json
import random
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import betahat as bh

HERE = Path(__file__).parent

PLAIN = ["x", "z", "u", "a", "b", "t", "factor(k)"]
FANCY = [
    *["log(u)", "sqrt(u)", "I(x^2)", "I(x * z)", "I(1/u)", "exp(-x/10)", "log(u, 2)", "log1p(u)", "abs(z)"],
    *[
        "poly(u, 2)",
        "poly(u, 1)",
        "poly(x, 3, raw = TRUE)",
        "poly(u, degree = 3)",
        "scale(z)",
        "day",
        "`my var`",
    ],
    *["ns(u, 3)", "ns(x, df = 2)", "bs(u, df = 5)", "bs(z, degree = 1, df = 3)", "ns(u, knots = c(2, 3.5))"],
    *["cut(u, 3)", "cut(u, c(0, 2, Inf))", "cut(k, c(1, 2, 4), include.lowest = TRUE)", "I(x > 5)", "many"],
    *[
        'relevel(a, ref = "mid")',
        'I(a == "low")',
        "ifelse(z > 0, x, u)",
        "pmax(z, 0)",
        "pmin(x, u)",
        "I(k%%2)",
    ],
    *[
        'ifelse(x > 5, "big", "Small")',
        'I(a %in% c("low", "mid"))',
        "I(x > 4 & z < 1)",
        "tolower(a)",
        "sin(x)",
    ],
]
KEPT = [
    "y ~ x:z + z:a",
    "y ~ 0 + x:a + b",
    "y ~ a:b - 1",
    "y ~ (a + b + x)^3 - a:b",
    "y ~ a/b/x",
    "y ~ (x + z) %in% (a + b)",
    "y ~ x - (1 - z)",
    "y ~ -x + z - 0",
    "y ~ y + x",
    "y ~ 0",
    "y ~ u + (x - x)/z",
    "y ~ cut(u, c(0, 2, Inf))",
    "y ~ . - many - w",
    "log(u) ~ (. - many - w - day - k - y - `my var`)^2",
    "t ~ x + a",
    "I(y > 5) ~ x",
    "y ~ x + offset(z) + offset(log(u))",
    "y ~ many * x",
    "y ~ many + many:b + x:many",
    "y ~ log(z)",
    "y ~ I(-x^2) + I(2^-z) + I(1e5 * u) + I(0.00010 * k)",
    "y ~ ns(tied, df = 4)",
    "y ~ bs(tied, df = 6)",
    "y ~ ns(u, df = 4, intercept = TRUE) - 1",
    "y ~ bs(u, df = 5, Boundary.knots = c(0, 10))",
    "y ~ ns(u, df = 3, Boundary.knots = c(1, 4))",
    "y ~ ns(u, knots = quantile(u, c(0.3, 0.6)))",
    "y ~ scale(u, center = FALSE) + scale(k, scale = FALSE)",
    "y ~ cut(u * 1000, 4) + cut(z, c(-Inf, 0, Inf), right = FALSE)",
    'y ~ cut(u, c(0, 2, 9), labels = c("lo", "hi"))',
    'y ~ factor(k, levels = c(3, 1, 2)) + factor(b, levels = c("yes", "no"), labels = c("Y", "N"))',
    "y ~ factor(round(u)/2) + I(x%/%3) + I(!t)",
    "y ~ marks",
    "y ~ poly(u, 3, raw = T) + cos(2 * pi * z)",
    'y ~ I(day > "2024-06-01") + as.numeric(day)',
]


def table(seed, rows, gaps):
    """Uses `random`, whose stream is stable across versions."""
    rng = random.Random(seed)

    def draw(make, missing=0.0):
        return [None if gaps and rng.random() < missing else make() for _ in range(rows)]

    marks = ["<18", "18-30", ">65", "_x", "b c", "B-a", "bb", "Éa", "ez", "(none)", "a.1"]
    columns = {
        "y": draw(lambda: round(rng.gauss(5, 2), 3), 0.02),
        "x": draw(lambda: round(rng.gauss(5, 2), 3), 0.03),
        "z": draw(lambda: round(rng.gauss(0.3, 1), 3), 0.02),
        "u": draw(lambda: round(rng.uniform(0.5, 5), 3)),
        "my var": draw(lambda: round(rng.uniform(-1, 1), 3)),
        "tied": draw(lambda: max(0.0, round(rng.gauss(0.5, 1), 2))),
        "k": draw(lambda: rng.randint(1, 4)),
        "a": draw(lambda: rng.choice(["low", "mid", "High"]), 0.03),
        "b": draw(lambda: rng.choice(["no", "yes"])),
        "t": draw(lambda: rng.random() < 0.4, 0.02),
        "many": draw(lambda: f"m{rng.randint(1, 11)}"),
        "marks": draw(lambda: rng.choice(marks)),
        "day": draw(lambda: f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"),
        "w": draw(lambda: round(rng.uniform(0.2, 3), 2), 0.02),
    }
    return pl.DataFrame(columns).with_columns(pl.col("day").str.to_date())


def training(seed):
    return table(seed, (150, 80, 400)[seed % 3], gaps=seed % 4 != 3)


def new_rows():
    return table(-1, 4, gaps=False)


def random_formula(rng):
    names = rng.sample(PLAIN, 3) + rng.sample(FANCY, rng.randint(0, 2))

    def expression(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(names)
        left, right = expression(depth - 1), expression(depth - 1)
        shapes = [
            "{} + {}",
            "({}):({})",
            "({}) * ({})",
            "({})/({})",
            "({}) %in% ({})",
            "({} + {})^2",
            "{} - {}",
        ]
        return rng.choices(shapes, [5, 2, 2, 1, 1, 1, 1])[0].format(left, right)

    return (
        f"y ~ {rng.choice(names)} + {expression(rng.randint(1, 3))}{rng.choice(['', '', '', ' - 1', ' + 0'])}"
    )


def answers(cases):
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            case["data"] = f"{case['seed']}.csv"
        tables = {f"{seed}.csv": training(seed) for seed in {case["seed"] for case in cases}}
        for name, frame in {**tables, "new.csv": new_rows()}.items():
            frame.write_csv(Path(folder, name), null_value="NA")
        Path(folder, "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
        command = ["Rscript", HERE / "models.R", folder]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True, encoding="utf-8").stdout


def check(case):
    """Asserts that betahat gives R's answer, or refuses what R refuses."""
    try:
        fit = bh.lm(case["formula"], training(case["seed"]), weights="w" if case["weighted"] else None)
    except bh.BetahatError as error:
        assert "error" in case, error
        return
    assert "error" not in case, case["error"]
    assert list(fit.coef) == case["names"], (list(fit.coef), case["names"])
    assert fit.n == case["n"], (fit.n, case["n"])
    coef, se = np.array(case["coef"], float), np.array(case["se"], float)
    np.testing.assert_array_equal(np.isnan(np.asarray(fit.coef)), np.isnan(coef))
    if fit.df_resid < 3:
        return
    np.testing.assert_allclose(fit.se, se, rtol=1e-6)
    np.testing.assert_allclose((np.asarray(fit.coef) - coef) / np.hypot(coef, se), se * 0, atol=1e-6)
    np.testing.assert_allclose([fit.rss, fit.aic], [case["rss"], case["aic"]], rtol=1e-8)
    if "(Intercept)" in fit.coef:
        np.testing.assert_allclose(fit.r2, case["r2"], rtol=1e-7, atol=1e-12)
    # R takes cut()'s breaks from the new rows, and a model without columns ignores those rows.
    if fit.coef and case["fit"] and "cut(u, 3)" not in case["formula"] and "* 1000" not in case["formula"]:
        with warnings.catch_warnings(action="ignore", category=bh.BetahatWarning):
            predicted = fit.predict(new_rows(), "confidence")
        for name in ("fit", "upper"):
            np.testing.assert_allclose(predicted[name], np.array(case[name], float), rtol=1e-5, atol=1e-7)


def random_cases(count, seed, tables):
    rng = random.Random(seed)
    return [
        {"formula": random_formula(rng), "seed": rng.randrange(tables), "weighted": rng.random() < 0.25}
        for _ in range(count)
    ]


if __name__ == "__main__":
    if len(sys.argv) == 1:
        cases = [{"formula": formula, "seed": 0, "weighted": False} for formula in KEPT]
        (HERE / "models.jsonl").write_text(answers(cases + random_cases(100, 0, 4)), encoding="utf-8")
        sys.exit()
    count, failed = int(sys.argv[1]), 0
    for case in map(json.loads, answers(random_cases(count, int(sys.argv[2]), 200)).splitlines()):
        try:
            check(case)
        except Exception as problem:
            failed += 1
            print(case["formula"], case["seed"], case["weighted"], case.get("error", ""), repr(problem)[:300])
    print(f"{count - failed} agree, {failed} disagree")
