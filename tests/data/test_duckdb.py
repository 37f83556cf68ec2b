import duckdb
import pandas as pd
import pytest

import betahat as bh


def test_a_relation_is_a_table():
    query = """
        select sin(i) as y, (i / 4)::decimal(9, 2) as x, date '2025-01-01' + (i * i)::int as day,
            (['low', 'high'][1 + i % 2])::enum('low', 'high') as g
        from range(20) as t(i)
    """
    with duckdb.connect() as connection:
        fit, frame = bh.lm("y ~ x + day + g", connection.sql(query)), connection.sql(query).df()
    wanted = bh.lm("y ~ x + day + g", frame.assign(day=(frame["day"] - pd.Timestamp(0)).dt.days))
    assert list(fit.coef)[-1] == "ghigh" and dict(fit.coef) == pytest.approx(dict(wanted.coef))
    assert fit.residuals == pytest.approx(wanted.residuals)
