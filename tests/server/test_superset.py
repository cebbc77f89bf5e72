"""Builds charts in a real Apache Superset, which has an environment of its own: `make test-superset`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from serving import PASSWORD


@pytest.mark.skipif("SUPERSET_PYTHON" not in os.environ, reason="runs under make test-superset")
def test_superset_charts_outliers(server, tmp_path):
    url = f"postgresql://oddduck:{PASSWORD}@127.0.0.1:{server.port}/oddduck"
    done = subprocess.run(
        [os.environ["SUPERSET_PYTHON"], Path(__file__).with_name("superset_client.py"), url],
        env=os.environ | {"SUPERSET_HOME": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    seen = json.loads(done.stdout.splitlines()[-1])
    assert seen["tables"] == {"customers": "table", "odd_sales": "view", "sales": "table"}
    assert seen["view_columns"]["outlier_score"] == "DOUBLE PRECISION"
    assert seen["worst"][0]["id"] == 77
    assert "amount" in seen["worst"][0]["outlier_reason"]
    assert [month["count"] for month in seen["by_month"]] == [82, 58, 60]
    assert seen["from_view"] == [{"id": 77}]
    assert seen["sql_lab"][0]["id"] == 77
