import json

import pytest
from click.testing import CliRunner

from betahat.cli.app import app


def test_the_cluster_does_the_work(tmp_path, monkeypatch, cluster):
    monkeypatch.setattr("betahat.io.storage.HELD_BYTES", 0)  # a small table is read locally
    (tmp_path / "1.csv").write_text("x,y\n1,2\n2,3\n")
    (tmp_path / "2.csv").write_text("x,y\n3,5\n4,4\n")
    arguments = ["y ~ x", str(tmp_path), "--format", "json", "--scheduler", cluster.scheduler_address]
    done = CliRunner().invoke(app, ["fit", *arguments], catch_exceptions=False)
    assert cluster.workers[0].state.executed_count > 0
    assert [row["estimate"] for row in json.loads(done.stdout)["coefficients"]] == pytest.approx([1.5, 0.8])
