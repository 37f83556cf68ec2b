"""Absorbed effects on a Dask cluster."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle.features import panel

import betahat as bh

DATA = panel(3)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + school | worker", {"vcov": "HC1", "weights": "w"}),
        ("y ~ x * a + z | worker + firm", {"cluster": ["firm", "year"], "contrasts": {"a": "sum"}}),
        ("y ~ poly(x, 2) | worker + region:year + shift", {"cluster": "worker", "subset": "year > 2001"}),
        ("I(y + 1e7 * worker) ~ x | worker + year", {"vcov": "HC3"}),
    ],
)
def test_workers_give_the_answers_of_memory(formula, options, client):
    data = dd.from_pandas(DATA.to_pandas(), npartitions=3)
    worker = client.cluster.workers[0].state
    before = worker.executed_count
    fit, expected = bh.lm(formula, data, client=client, **options), bh.lm(formula, DATA, **options)
    assert worker.executed_count > before
    assert (fit.n, fit.df_resid) == (expected.n, expected.df_resid)
    for name in ("coef", "se", "within_r2", "residuals"):
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-9, atol=1e-10)
    effects = np.asarray(expected.effects("worker"))
    assert_allclose(fit.effects("worker"), effects, rtol=1e-9, atol=1e-14 * np.abs(effects).max())


@pytest.mark.parametrize("formula", ["y ~ x | worker", "y ~ x + factor(year)"])
def test_workers_read_a_large_file_whose_columns_may_hold_codes(formula, client, tmp_path):
    data = pl.concat([DATA.select("y", "x", "worker", "year")] * 20).with_columns(note=pl.lit("n" * 10_000))
    data.write_csv(path := tmp_path / "large.csv")
    worker = client.cluster.workers[0].state
    before = worker.executed_count
    assert_allclose(bh.lm(formula, path, client=client).coef, bh.lm(formula, data).coef, rtol=1e-10)
    assert worker.executed_count > before


def test_the_levels_are_sent_once_for_a_pass_however_many_its_tasks(client, monkeypatch):
    rng = np.random.default_rng(5)
    data = pl.DataFrame({"y": rng.normal(size=200_000), "x": rng.normal(size=200_000)})
    data = data.with_columns(unit=rng.permutation(200_000) // 2)
    submit, sent = client.submit, []

    def counting(function, *arguments, **keywords):
        pieces = [piece for each in arguments for piece in (each if isinstance(each, list) else [each])]
        sent[-1] += sum(len(piece) for piece in pieces if isinstance(piece, bytes))
        return submit(function, *arguments, **keywords)

    monkeypatch.setattr(client, "submit", counting)
    for partitions in (2, 12):
        sent.append(0)
        fit = bh.lm("y ~ x | unit", dd.from_pandas(data.to_pandas(), partitions), client=client, vcov="HC1")
        assert_allclose(fit.se, bh.lm("y ~ x | unit", data, vcov="HC1").se, rtol=1e-9)
    assert 100_000 * 8 < sent[1] < 1.2 * sent[0]
