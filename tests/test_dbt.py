"""Builds the example project, and with it the package, with the real dbt."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.dbt


class Project:
    def __init__(self, folder):
        leftovers = shutil.ignore_patterns("target", "logs", "*.duckdb", "dbt_packages", "package-lock.yml")
        shutil.copytree(ROOT / "dbt_package", folder / "dbt_package")
        self.folder = shutil.copytree(ROOT / "examples/dbt", folder / "examples/dbt", ignore=leftovers)

    def dbt(self, *words):
        command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", *words]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def ask(self, sql):
        with duckdb.connect(self.folder / "shop.duckdb") as without_oddduck:
            return without_oddduck.execute(sql).fetchall()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("dbt"))
    installed = project.dbt("deps")
    assert installed.returncode == 0, installed.stdout + installed.stderr
    return project


def test_the_example_builds_with_an_accepted_finding_until_something_new_happens(project):
    clean = project.dbt("build")
    assert clean.returncode == 0, clean.stdout + clean.stderr
    assert project.ask("SELECT count(outlier_score), count_if(is_outlier) FROM scored_orders") == [(600, 3)]

    typo = project.dbt("build", "--vars", "{typo: true}")
    assert typo.returncode == 1
    assert "FAIL 1 orders_are_usual" in typo.stdout
    [(order, [key])] = project.ask("SELECT order_id, outlier_findings FROM main_dbt_test__audit.orders_are_usual")
    assert (order, "unit_price" in key) == (77, True)

    schema = project.folder / "models/schema.yml"
    schema.write_text(schema.read_text().replace("accept:\n", f"accept:\n              - {json.dumps(key)}\n"))
    assert "PASS orders_are_usual" in project.dbt("test", "--select", "orders").stdout


def test_the_period_test_fails_when_todays_load_is_absent(project):
    late = project.dbt("build", "--select", "visits", "--vars", "{late: true}")
    assert "FAIL 1 todays_visits_are_usual" in late.stdout
    [(reason,)] = project.ask("SELECT outlier_reason FROM main_dbt_test__audit.todays_visits_are_usual")
    assert reason.startswith("row_count is 0;")
