"""`lm` + `tidy` on a file, in a process that is already running."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.fits import coefficients
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import sample


class _Format(NamedTuple):
    suffix: str
    write: Callable[[pl.DataFrame, Path], Any]
    read: Callable[[Path], pl.DataFrame]
    """The quickest reader that Python has."""
    needs: str = "polars"


def _read_stata(path: Path) -> pl.DataFrame:
    import pandas as pd

    return pl.from_pandas(pd.read_stata(path))


_FORMATS = {
    "csv": _Format("csv", pl.DataFrame.write_csv, pl.read_csv),
    "gzip": _Format("csv.gz", partial(pl.DataFrame.write_csv, compression="gzip"), pl.read_csv),
    "parquet": _Format("parquet", pl.DataFrame.write_parquet, pl.read_parquet),
    "feather": _Format("feather", pl.DataFrame.write_ipc, pl.read_ipc),
    "json": _Format("jsonl", pl.DataFrame.write_ndjson, pl.read_ndjson),
    "excel": _Format("xlsx", pl.DataFrame.write_excel, pl.read_excel),
    "stata": _Format(
        "dta", lambda d, path: d.to_pandas().to_stata(path, write_index=False), _read_stata, "pyreadstat"
    ),
}


def _solved(frame: pl.DataFrame) -> Answer:
    columns = frame.drop("y").with_columns(one=1.0)
    return dict(zip(columns.columns, np.linalg.lstsq(columns.to_numpy(), frame["y"])[0], strict=True))


def _fit_file(bench: Bench, format: _Format, rows: int) -> Iterator[Timing]:
    frame, path = sample(bench.rows(rows), 10), bench.scratch / f"table.{format.suffix}"
    format.write(frame, path)
    yield bench.time(
        "betahat",
        lambda: bh.lm("y ~ .", path).tidy(),
        lambda table: coefficients(table["term"], table["estimate"], table["std_error"]),
    )
    alone = bench.time("the reader alone", partial(format.read, path), _solved)
    yield replace(alone, rival=False)
    if bench.has("polars-ds", "polars_ds"):
        import polars_ds

        report = polars_ds.lin_reg_report(*frame.columns[1:], target="y", add_bias=True).alias("report")
        yield bench.time(
            "polars-ds",
            lambda: format.read(path).select(report).unnest("report"),
            lambda table: coefficients(table["features"], table["beta"], table["std_err"]),
        )


_SIZES = [("csv-small", "csv", 400), ("excel-small", "excel", 400), ("parquet-small", "parquet", 400)]
_SIZES += [(name, name, 20_000 if name == "excel" else 300_000) for name in _FORMATS]
WORKLOADS = [
    Workload(
        f"file-{name}",
        f"{rows:,} × 10 from a .{_FORMATS[format].suffix} file",
        2,
        partial(_fit_file, format=_FORMATS[format], rows=rows),
        variant=True,
    )
    for name, format, rows in _SIZES
    if find_spec(_FORMATS[format].needs)
]
