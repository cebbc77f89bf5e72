"""Builds the example project with the real dbt."""

import shutil
import subprocess
import sys
from pathlib import Path

import duckdb


def test_the_example_builds_and_its_data_test_catches_a_typo(tmp_path):
    leftovers = shutil.ignore_patterns("target", "logs", "*.duckdb")
    project = shutil.copytree(Path(__file__).parents[1] / "examples/dbt", tmp_path / "dbt", ignore=leftovers)

    def build(*options):
        command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", "build", *options]
        return subprocess.run(command, cwd=project, capture_output=True, text=True)

    def ask(sql):
        with duckdb.connect(project / "shop.duckdb") as without_oddduck:
            return without_oddduck.execute(sql).fetchall()

    clean = build()
    assert clean.returncode == 0, clean.stdout + clean.stderr
    assert ask("SELECT count(outlier_score), count_if(is_outlier) FROM scored_orders") == [(600, 0)]

    typo = build("--vars", "{typo: true}")
    assert typo.returncode == 1
    assert "FAIL 1 no_outliers_orders" in typo.stdout
    [(order, reason)] = ask("SELECT order_id, outlier_reason FROM main_dbt_test__audit.no_outliers_orders_order_id")
    assert order == 77
    assert "unit_price" in reason
