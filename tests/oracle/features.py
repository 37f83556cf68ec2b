"""Random models with options, absorbed effects, means and slopes, answered by R.

    python tests/oracle/features.py                 rewrites features.jsonl, the answers that the tests use
    python tests/oracle/features.py KIND 1000 SEED  compares fresh cases with R, and prints disagreements

KIND is fitting, after or absorbed. Both need `Rscript` with jsonlite, fixest, sandwich, emmeans and car.
The stored answers are from R 4.5.3 and fixest 0.14.
"""

import json
import random
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import betahat as bh

HERE = Path(__file__).parent

NUMBERS = ["x", "z", "u", "log(u)", "I(x^2)", "poly(u, 2)", "scale(z)", "ns(u, 3)"]
FACTORS = ["a", "b", "g", "t", "factor(k)"]
NEWER = [
    *["interaction(a, b)", 'interaction(b, k, sep = "_")', "interaction(t, b)", "ordered(k)", "ordered(g)"],
    *["C(g, contr.sum)", "C(a, contr.helmert)", "C(factor(k), contr.poly)", "factor(k, ordered = TRUE)"],
    *['factor(b, labels = c("N", "Y"))', 'factor(k, levels = c(4, 2, 3, 1), labels = c("p", "q", "q", "r"))'],
    *['factor(k, labels = "dose")', 'ordered(a, levels = c("low", "mid", "High"))', "cbind(z, log(u))"],
    *["poly(u, v, degree = 2)", "poly(u, v, degree = 3)", "poly(x, z, degree = 2, raw = TRUE)"],
]
SUBSETS = [
    *["x > 4", 'a != "mid"', "k != 2", "k %in% c(1, 3, 4)", "t", "!t | z > 0", "u > median(u)", "y > 4"],
    *['g != "g1" & u < 4.5', "!is.na(x)", "abs(z) < 1", 'a %in% c("low", "High")', "u > mean(u) - sd(u)"],
]
CHANGES = [
    *[". ~ . + {new}", ". ~ . - {old}", "~ . * {new}", "log(.) ~ .", ". ~ {new} + .", ". ~ .^2", "v ~ . - 1"],
    *[". ~ . - {old} + {new}", ". ~ .:{new}", ". ~ . + 1", ". ~ {new}/.", "I(. - v) ~ . + offset(u)"],
]
KEYS = ["worker", "firm", "year", "region", "region:year", "firm:year", "shift"]
CLUSTERS = ["worker", "firm", "year", "region", "shift"]


@cache
def table(seed, rows=None):
    """Uses `random`, whose stream is stable across versions."""
    rng = random.Random(seed)
    gaps, size = rows is None and seed % 3, rows or (120, 300)[seed % 2]

    def draw(make, missing=0.0):
        return [None if gaps and rng.random() < missing else make() for _ in range(size)]

    return pl.DataFrame(
        {
            "y": draw(lambda: round(rng.lognormvariate(1.6, 0.4), 3), 0.02),
            "x": draw(lambda: round(rng.gauss(5, 2), 3), 0.03),
            "z": draw(lambda: round(rng.gauss(0.3, 1), 3), 0.02),
            "u": draw(lambda: round(rng.uniform(0.5, 5), 3)),
            "v": draw(lambda: round(rng.uniform(20, 30), 3)),
            "k": draw(lambda: rng.randint(1, 4)),
            "a": draw(lambda: rng.choice(["low", "mid", "High"]), 0.03),
            "b": draw(lambda: rng.choice(["no", "yes"])),
            "t": draw(lambda: rng.random() < 0.5, 0.02),
            "g": draw(lambda: f"g{rng.randint(1, (5, 8)[seed % 2])}"),
            "w": draw(lambda: round(rng.uniform(0.2, 3), 2), 0.02),
        }
    )


@cache
def panel(seed):
    """Workers stay for a few years, some for only one, and move between the firms of their own island."""
    rng, rows = random.Random(seed), []
    islands, firms, moving = rng.choice([1, 1, 1, 3]), rng.choice([4, 12]), rng.choice([0, 0.1, 0.5, 1])
    for worker in range(rng.choice([25, 60])):
        firm, ability, school = rng.randrange(firms), rng.gauss(0, 1), rng.randint(8, 18)
        for year in sorted(rng.sample(range(2001, 2008), rng.choice([1, 2, 4, 6]))):
            firm = rng.randrange(firms) if rng.random() < moving else firm
            place, x = firm + firms * (worker % islands), rng.gauss(ability, 1)
            rows.append(
                {
                    "worker": worker,
                    "firm": f"f{place}",
                    "year": year,
                    "region": place // 2,
                    "shift": rng.choice("pqr"),
                    "school": school,
                    "x": round(x, 3),
                    "z": None if rng.random() < 0.03 else round(rng.gauss(50, 3), 3),
                    "a": rng.choice(["low", "mid", "High"]),
                    "w": round(rng.uniform(0.2, 3), 2),
                    "y": round(x + ability + place % 3 + rng.gauss(0, 1), 3),
                }
            )
    rng.shuffle(rows)
    return pl.DataFrame(rows)


def _joined(rng, terms):
    return terms[0] + "".join(rng.choices([" + ", " * ", ":"], [6, 3, 1])[0] + term for term in terms[1:])


def _options(rng, terms):
    coded = [term for term in terms if term in FACTORS and rng.random() < 0.6]
    return {
        "contrasts": {term: rng.choice(["sum", "helmert", "poly", "treatment"]) for term in coded},
        "subset": rng.choice(SUBSETS) if rng.random() < 0.5 else None,
        "weights": rng.choice([None, None, "w", "1/u^2"]),
    }


def fitting_case(rng):
    terms = [
        rng.choice(NUMBERS),
        *rng.sample(FACTORS, rng.randint(0, 2)),
        *rng.sample(NEWER, rng.randint(0, 1)),
    ]
    rng.shuffle(terms)
    case = {"formula": f"y ~ {_joined(rng, terms)}{rng.choice(['', '', '', ' - 1'])}", **_options(rng, terms)}
    if rng.random() < 0.35:
        case["formula"] = case["formula"].replace(":", " + ")  # so that `old` is one of its terms
        new = rng.choice([term for term in NUMBERS + FACTORS if term not in terms])
        case["change"] = rng.choice(CHANGES).format(old=rng.choice(terms), new=new)
    return case


def after_case(rng):
    factors, number = rng.sample(["a", "b", "g"], rng.randint(1, 2)), rng.choice(NUMBERS)
    terms = [*factors, number]
    rng.shuffle(terms)
    return {
        "formula": f"y ~ {terms[0]}" + "".join(rng.choice([" + ", " * "]) + term for term in terms[1:]),
        "factor": factors[0],
        "by": factors[1] if factors[1:] and rng.random() < 0.5 else None,
        "along": next(name for name in "uzx" if name in number),
        **_options(rng, terms),
    }


def absorbed_case(rng):
    right = rng.choice(["x", "x + z", "x * z", "x + a", "x * a", "x + school", "x + I(x^2) + log(z)"])
    errors = [{}, {"vcov": "HC1"}, {"cluster": rng.sample(CLUSTERS, 1)}, {"cluster": rng.sample(CLUSTERS, 2)}]
    absorbed, weights = rng.sample(KEYS, rng.choice([1, 2, 2, 3])), rng.choice([None, "w"])
    return {"formula": f"y ~ {right}", "absorbed": absorbed, "weights": weights, **rng.choice(errors)}


def _lm(case):
    options = {name: case[name] for name in ("subset", "contrasts", "weights") if name in case}
    fit = bh.lm(case["formula"], table(case["seed"]), **options)
    return fit.update(case["change"]) if "change" in case else fit


def fitting(case, expected):
    fit = _lm(case)
    scaled = fit.tidy(standardize=True).filter(pl.col("term") != "(Intercept)")["std_estimate"]
    found = {"coef": fit.coef, "se": fit.se, "std_estimate": scaled}
    if "upper" in expected and fit.coef:
        found["upper"] = fit.predict(table(-1, 4), "prediction")["upper"]
    return fit, found


def after(case, expected):
    fit = _lm(case)
    means, influence = bh.means(fit, case["factor"], by=case.get("by")), bh.influence(fit)
    pairs, slope = means.pairs().table, bh.slopes(fit, case["along"]).table
    return fit, {
        "means": means.table["estimate"],
        "means_se": means.table["std_error"],
        "pairs": pairs["estimate"].abs().sort(),
        "pairs_p": pairs["p_value"].sort(),
        "power": bh.boxcox(fit).power,
        "slope": slope["estimate"],
        "slope_se": slope["std_error"],
        "cooks_d": influence.table["cooks_d"][:5],
        "dffits": influence.table["dffits"][:5],
        "dfbetas": influence.dfbetas.select(list(fit.coef)).row(0),
    }


def absorbed(case, expected):
    data, options = panel(case["seed"]), {n: case[n] for n in ("weights", "vcov", "cluster") if n in case}
    fit = bh.lm(f"{case['formula']} | {' + '.join(case['absorbed'])}", data, **options)
    found = {name: getattr(fit, name) for name in ("coef", "se", "r2", "within_r2", "aic")}
    if "effects" in expected:
        found["effects"] = np.sort(fit.effects())
    if "new_rows" in expected:
        new = data[[row - 1 for row in expected["new_rows"]]].with_columns(pl.col("x") + 1)
        found["fit"] = fit.predict(new)
        if "upper" in expected:
            found["upper"] = fit.predict(new, "prediction")["upper"]
    return fit, found


KINDS = {
    "fitting": (fitting_case, fitting),
    "after": (after_case, after),
    "absorbed": (absorbed_case, absorbed),
}
# R finds the power by a search, and the studentised range by quadrature, each to about this.
_ROUGH = {"power": 1e-3, "pairs_p": 1e-6}


def check(case):
    """Asserts that betahat gives R's answer, and returns the names of what was compared."""
    expected = case["expected"]
    with warnings.catch_warnings(action="ignore", category=bh.BetahatWarning):
        fit, found = KINDS[case["kind"]][1](case, expected)
    assert list(fit.coef) == expected.get("names", list(fit.coef)), (list(fit.coef), expected["names"])
    assert [fit.n, fit.df_resid] == expected["n"] + expected["df"], (
        fit.n,
        fit.df_resid,
        expected["n"],
        expected["df"],
    )
    compared = [name for name in found if name in expected] if fit.df_resid >= 3 else []
    for name in compared:
        theirs = np.array(expected[name], float)
        least = _ROUGH.get(name, 1e-8 * np.nanmax(np.abs(theirs), initial=1e-3))
        np.testing.assert_allclose(np.ravel(found[name]).astype(float), theirs, 1e-6, least, err_msg=name)
    return compared


def random_cases(kind, count, seed):
    rng = random.Random(seed)
    cases = ({"kind": kind, "seed": rng.randrange(100), **KINDS[kind][0](rng)} for _ in range(count))
    return [{name: value for name, value in case.items() if value not in (None, {})} for case in cases]


def answered(cases):
    with tempfile.TemporaryDirectory() as folder:
        tables, lines = {"new.csv": table(-1, 4)}, []
        for case in cases:
            make = panel if case["kind"] == "absorbed" else table
            tables[name := f"{make.__name__}{case['seed']}.csv"] = make(case["seed"])
            lines.append(json.dumps(case | {"data": name, "new": "new.csv"}) + "\n")
        for name, frame in tables.items():
            frame.write_csv(Path(folder, name), null_value="NA")
        Path(folder, "cases.jsonl").write_text("".join(lines))
        command = ["Rscript", HERE / "features.R", folder]
        printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, encoding="utf-8").stdout
    pairs = zip(cases, printed.splitlines(), strict=True)
    return [case | {"expected": json.loads(line)} for case, line in pairs]


def compare(cases):
    tally = Counter()
    for case in answered(cases):
        asked = {name: value for name, value in case.items() if name != "expected"}
        if "error" in case["expected"]:
            tally[f"R refused: {case['expected']['error'][0][:60]}"] += 1
            continue
        try:
            tally.update(["agree", *check(case)])
        except Exception as problem:
            tally["disagree"] += 1
            print(json.dumps(asked), " ".join(repr(problem).replace("\\n", " ").split())[:500])
    print(dict(tally))


if __name__ == "__main__":
    if sys.argv[1:]:
        compare(random_cases(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
    else:
        drawn = answered([case for kind in KINDS for case in random_cases(kind, 30, 0)])
        kept = (json.dumps(case) + "\n" for case in drawn if "error" not in case["expected"])
        (HERE / "features.jsonl").write_text("".join(kept), encoding="utf-8")
