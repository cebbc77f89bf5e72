"""Builds the example project, and with it the package, with the real dbt."""

import json
import re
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

    printed = re.findall(r'^  - ".*"$', typo.stdout, re.MULTILINE)
    assert printed and all("unit_price" in line for line in printed)
    schema = project.folder / "models/schema.yml"
    pasted = "".join(f"{' ' * 12}{line}\n" for line in printed)
    schema.write_text(schema.read_text().replace("accept:\n", f"accept:\n{pasted}"))
    assert "PASS orders_are_usual" in project.dbt("test", "--select", "orders_are_usual").stdout


def test_errors_fail_the_build_and_warnings_only_warn(project):
    quiet = project.dbt("build", "--select", "visits", "--vars", "{quiet: true}")
    assert (quiet.returncode, "WARN 1 todays_visits_are_usual" in quiet.stdout) == (0, True), quiet.stdout
    assert '- "row count"' in quiet.stdout

    broken = project.dbt("build", "--vars", "{late: true, factor: 100}")
    for failure in ("1 todays_visits_are_usual", r"\d+ new_orders_fit_history", "1 new_orders_are_like_the_old"):
        assert re.search(f"FAIL {failure}", broken.stdout), broken.stdout
    assert '- "level: unit_price"' in broken.stdout
    [(reason,)] = project.ask("SELECT outlier_reason FROM main_dbt_test__audit.todays_visits_are_usual")
    assert reason.startswith("row_count is 0;")


LOADS = """
select date '2024-01-01' + (i // 100)::int as day, if(i = 150, 1e6, 10 + hash(i) % 500 / 100) as amount,
    20 + hash(i, 1) % 500 / 100 as weight
from range(5900) as r(i)"""
LOAD_TESTS = """
models:
  - name: loads
    data_tests:
      - oddduck.no_period_outliers: {name: stopped_long_ago}
      - oddduck.no_period_outliers: {name: until_the_last_day, arguments: {until: 2024-02-28}}
      - oddduck.no_period_outliers: {name: until_a_leap_day, arguments: {until: 2024-02-29}}
      - oddduck.no_period_outliers: {name: skipping_it, arguments: {until: 2024-02-29, skip: [2024-02-29]}}
      - oddduck.no_period_outliers: {name: too_early, arguments: {until: 2024-01-05}}
      - oddduck.no_outliers: {name: since_february, arguments: {since: 2024-02-01}}
      - oddduck.no_outliers: {name: since_january, arguments: {since: "date '2024-02-01' - 31", columns: [day, amount]}}
      - oddduck.no_outliers:
          name: by_quota
          arguments: {contamination: 1e-3, columns: amount, seed: "{{ env_var('NO_SUCH_SEED', '7') }}"}
    columns:
      - name: amount
        data_tests: [oddduck.no_outliers: {name: amounts}]
      - name: weight
        data_tests:
          - oddduck.no_outliers: {name: weights}
          - oddduck.no_period_outliers: {name: daily_weights, arguments: {until: 2024-02-28}}
          - oddduck.no_outlier_changes: {name: same_weights, arguments: {old: ref('loads')}}
"""


def test_arguments_as_yaml_gives_them(project):
    (project.folder / "models/loads.sql").write_text(LOADS)
    (project.folder / "models/loads.yml").write_text(LOAD_TESTS)
    built = project.dbt("build", "--select", "loads")
    for file in project.folder.glob("models/loads.*"):
        file.unlink()
    results = json.loads((project.folder / "target/run_results.json").read_text())["results"]
    found = {
        each["unique_id"].split(".")[2]: each["status"] for each in results if each["unique_id"].startswith("test")
    }
    assert found == {
        **dict.fromkeys(["until_the_last_day", "skipping_it", "since_february"], "pass"),
        **dict.fromkeys(["weights", "daily_weights", "same_weights"], "pass"),
        **dict.fromkeys(["stopped_long_ago", "too_early"], "warn"),
        **dict.fromkeys(["until_a_leap_day", "since_january", "by_quota", "amounts"], "fail"),
    }, built.stdout
    assert "No rows have come since 2024-02-28" in built.stdout
