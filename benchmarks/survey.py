"""Time every public function at several sizes, through polars, pandas and a Parquet file.

    python -m benchmarks.survey [ROWS ...]

It has no peers. It shows what is slow for its size, or slower through one interface than another.
"""

import sys
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt

import betahat as bh
from benchmarks.samples import as_pandas, sample

FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 + g0"
MOST_REPEATED_ROWS = 100_000  # for the jobs that refit a thousand times


def drawn(figure):
    figure.canvas.draw()
    plt.close(figure)


def jobs(data, rows, folder):
    """Each takes a fresh fit, so that nothing is cached."""
    yield "lm + tidy", lambda fit: bh.lm(FORMULA, data).tidy()
    for options in ({"vcov": "HC3"}, {"vcov": "HAC"}, {"cluster": "g1"}):
        yield f"lm, {next(iter(options.values()))}", lambda fit, o=options: bh.lm(FORMULA, data, **o).tidy()
    yield "summary", str
    yield "residuals", lambda fit: fit.residuals
    yield "augment", lambda fit: fit.augment()
    yield "design_matrix", lambda fit: fit.design_matrix()
    yield "predict", lambda fit: fit.predict(data)
    yield "predict, interval", lambda fit: fit.predict(data, "prediction")
    yield "save + load", lambda fit: (fit.save(folder / "model.json"), bh.load(folder / "model.json"))
    yield "evaluate", lambda fit: bh.evaluate(fit, data).mse
    yield "test", lambda fit: bh.test(fit, "x0 = x1").p_value
    yield "anova, type 3", lambda fit: bh.anova(fit, type=3).table
    yield "vif + cor", lambda fit: (bh.vif(fit), bh.cor(fit).table)
    yield "compare", lambda fit: str(bh.compare(fit, fit))
    yield "check", lambda fit: bh.check(fit).table
    yield "step", lambda fit: bh.step(FORMULA, data).fit
    yield "subsets", lambda fit: bh.subsets(FORMULA, data).table
    yield "cv", lambda fit: bh.cv(fit, seed=1).mse
    yield "cv, leave-one-out", lambda fit: bh.cv(fit, "loo").mse
    yield "lm_by", lambda fit: bh.lm_by("y ~ x0 + x1", data, "g0").tidy()
    if rows <= MOST_REPEATED_ROWS:
        yield "bootstrap", lambda fit: bh.bootstrap(fit, 1000, seed=1).table
        yield "simulate", lambda fit: bh.simulate(fit, reps=1000, seed=1).table
    for name in ("fit", "diagnostics", "added_variable"):
        yield f"plot.{name}", lambda fit, name=name: drawn(getattr(bh.plot, name)(fit))
    yield "report", lambda fit: bh.report(fit, folder / "report.html")


def least_time(job, data):
    times = []
    while len(times) < 20 and sum(times) < 0.3:
        fit = bh.lm(FORMULA, data)
        start = time.perf_counter()
        job(fit)
        times.append(time.perf_counter() - start)
    return min(times)


def main(sizes):
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in sizes:
            frame = sample(rows, 5, levels=(4, 20))
            frame.write_parquet(folder / "data.parquet")
            times = {}
            for data in (frame, as_pandas(frame), folder / "data.parquet"):
                for label, job in jobs(data, rows, folder):
                    times.setdefault(label, []).append(least_time(job, data))
            print(f"\n{f'{rows:,} rows, ms':20}{'polars':>10}{'pandas':>10}{'Parquet':>10}")
            for label, found in times.items():
                print(f"{label:20}" + "".join(f"{1000 * seconds:10.1f}" for seconds in found), flush=True)


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [100, 100_000, 10_000_000])
