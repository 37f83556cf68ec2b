"""Every public result can be sent to another process, cached, and copied."""

import copy
import pickle

import numpy as np
import polars as pl
import pytest

import betahat as bh
from betahat.tables import FORMATS, Result

FORMULA = "y ~ poly(x, 2) + log(z) + g"


def saved(fit, folder):
    fit.save(folder / "model.json")
    return bh.load(folder / "model.json")


RESULTS = {
    "means": lambda fit, data, folder: bh.means(fit, "g"),
    "pairs": lambda fit, data, folder: bh.means(fit, "g").pairs(),
    "slopes": lambda fit, data, folder: bh.slopes(fit),
    "explain": lambda fit, data, folder: bh.explain(fit),
    "lm": lambda fit, data, folder: fit,
    "lm robust": lambda fit, data, folder: bh.lm(FORMULA, data, weights="1/z", vcov="HC3"),
    "lm clustered": lambda fit, data, folder: bh.lm("y ~ ns(x, 3) + scale(z)", data, cluster="site"),
    "lm summary": lambda fit, data, folder: fit.summary(0.9),
    "load": lambda fit, data, folder: saved(fit, folder),
    "anova": lambda fit, data, folder: bh.anova(fit, type=2),
    "anova nested": lambda fit, data, folder: bh.anova(bh.lm("y ~ g", data), fit),
    "test t": lambda fit, data, folder: bh.test(fit, "gb = 1"),
    "test F": lambda fit, data, folder: bh.test(fit, "gb = 1", "gc = 0"),
    "compare": lambda fit, data, folder: bh.compare(bh.lm("y ~ g", data), fit),
    "evaluate": lambda fit, data, folder: bh.evaluate(fit, data),
    "check": lambda fit, data, folder: bh.check(fit),
    "boxcox": lambda fit, data, folder: bh.boxcox(bh.lm("exp(y) ~ x + g", data)),
    "influence": lambda fit, data, folder: bh.influence(fit),
    "vif": lambda fit, data, folder: bh.vif(fit),
    "cor": lambda fit, data, folder: bh.cor(fit),
    "step": lambda fit, data, folder: bh.step(FORMULA, data),
    "subsets": lambda fit, data, folder: bh.subsets(FORMULA, data),
    "cv": lambda fit, data, folder: bh.cv(fit, 3, seed=1),
    "cv of a search": lambda fit, data, folder: bh.cv(bh.step(FORMULA, data), 3, seed=1),
    "simulate": lambda fit, data, folder: bh.simulate(fit, errors="unequal", reps=20, seed=1),
    "simulate own errors": lambda fit, data, folder: bh.simulate(
        fit, errors=lambda rng, n: rng.laplace(size=n), reps=20, seed=1
    ),
    "lasso": lambda fit, data, folder: bh.lasso(FORMULA, data, seed=1),
    "lasso loaded": lambda fit, data, folder: saved(bh.lasso(FORMULA, data, seed=1), folder),
    "ridge": lambda fit, data, folder: bh.ridge(FORMULA, data, seed=1),
    "pcr": lambda fit, data, folder: bh.pcr(FORMULA, data, seed=1),
    "pls": lambda fit, data, folder: bh.pls(FORMULA, data, seed=1),
    "bootstrap": lambda fit, data, folder: bh.bootstrap(fit, 50, seed=1),
    "lm_by": lambda fit, data, folder: bh.lm_by("y ~ x", data, "g"),
    "lm_by summary": lambda fit, data, folder: bh.lm_by("y ~ x", data, "g", vcov="HC1").summary(),
    "lm_by group": lambda fit, data, folder: bh.lm_by("y ~ x", data, "g")["b"],
    "report": lambda fit, data, folder: bh.report(bh.lm("y ~ x", data)),
}


def table(kind, folder):
    random = np.random.default_rng(0)
    x, z = random.normal(size=60), random.uniform(1, 5, 60)
    frame = pl.DataFrame(
        {
            "x": x,
            "z": z,
            "g": list("abc") * 20,
            "site": np.arange(60) // 5,
            "y": x + z * random.normal(size=60),
        }
    )
    if kind in ("csv", "parquet", "excel"):
        getattr(frame, f"write_{kind}")(path := folder / f"data.{kind}")
        return path
    return {"polars": frame, "pandas": frame.to_pandas(), "lazy": frame.lazy(), "arrow": frame.to_arrow()}[
        kind
    ]


def copies(result):
    return pickle.loads(pickle.dumps(result)), copy.deepcopy(result)


def shown(result):
    return [result.render(format) for format in FORMATS] if isinstance(result, Result) else result.html


def test_every_public_function_is_covered():
    functions = {name for name in bh.__all__ if name.islower()} - {"plot", "read"}
    assert functions <= {name.split()[0] for name in RESULTS}


@pytest.mark.parametrize("name", RESULTS)
def test_a_copy_shows_what_the_result_shows(name, tmp_path):
    data = table("csv", tmp_path)
    result = RESULTS[name](bh.lm(FORMULA, data), data, tmp_path)
    early = copies(result)
    expected = shown(result)  # which fills its caches
    assert all(shown(other) == expected for other in (*early, *copies(result)))


@pytest.mark.parametrize("kind", ["csv", "parquet", "excel", "polars", "pandas", "lazy", "arrow"])
def test_a_copy_of_a_fit_keeps_its_rows(kind, tmp_path):
    fit = bh.lm(FORMULA, table(kind, tmp_path))
    for other in copies(fit):
        assert shown(bh.check(other)) == shown(bh.check(fit))
        assert shown(bh.cv(other, "site")) == shown(bh.cv(fit, "site"))


@pytest.mark.parametrize("formula", ["y ~ (x", "y ~ w", "y ~ I(1 / (x - x))"])
def test_errors_can_be_sent_back_from_a_worker(formula, tmp_path):
    with pytest.raises(bh.BetahatError) as caught:
        bh.lm(formula, table("csv", tmp_path))
    assert {(type(e), str(e)) for e in copies(caught.value)} == {(caught.type, str(caught.value))}
