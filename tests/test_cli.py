import csv
import os
import signal
import subprocess
import sys

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from oddduck.cli import main
from oddduck.files import writing

ADDED = [
    "outlier_score",
    "outlier_rank",
    "outlier_columns",
    "is_outlier",
    "outlier_reason",
    "outlier_details",
]
needs_terminal = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")


def orders(**more):
    price = np.random.default_rng(0).normal(50, 5, 300).round(2)
    price[41] = 9000.5
    return pa.table({"order_id": np.arange(1, 301), "price": price, "shop": ["north"] * 300} | more)


def run(*words, **options):
    return CliRunner().invoke(main, words, catch_exceptions=False, **options)


def printed_rows(result):
    return [
        line.split() for line in result.stdout.splitlines() if line[:9].strip()[:1].isdigit() and "flagged" not in line
    ]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyarrow.csv.write_csv(orders(), "orders.csv")
    return tmp_path


def test_scan_prints_the_top_rows_and_what_it_left_out():
    result = run("scan", "orders.csv", "--top", "3")
    first, *others = printed_rows(result)
    assert (result.exit_code, result.stderr, len(others)) == (0, "", 2)
    assert (first[0], first[2], first[3]) == ("1", "*", "42")
    assert "price" in first[4:]
    assert result.stdout.startswith("1 of 300 rows flagged")
    assert "Left out (identifier): order_id\nLeft out (constant): shop\n" in result.stdout


@pytest.mark.parametrize("name", ["o.tsv", "o.parquet", "o.json", "o.duckdb"])
def test_every_format_prints_the_same(name):
    with duckdb.connect("o.duckdb") as con:
        con.from_arrow(orders()).create("o")
        con.execute("COPY o TO 'o.tsv' (DELIMITER '\t'); COPY o TO 'o.parquet'; COPY o TO 'o.json'")
    assert run("scan", name).stdout == run("scan", "orders.csv").stdout


@pytest.mark.parametrize("more", [(), ("--report", "r.html")])
@pytest.mark.parametrize(("top", "count"), [("4", 4), ("0", 300)])
def test_output_holds_the_printed_rows_best_first(folder, top, count, more):
    (folder / "out.parquet").write_text("an earlier output")
    result = run("scan", "orders.csv", "--top", top, "--output", "out.parquet", *more)
    written = pq.read_table("out.parquet")
    assert sorted(written.column_names) == sorted([*orders().column_names, *ADDED])
    assert len(written) == count
    assert written["outlier_rank"].to_pylist() == sorted(written["outlier_rank"].to_pylist())
    printed = [int(row[3 if row[2] == "*" else 2]) for row in printed_rows(result)]
    assert printed == written["order_id"].to_pylist()
    assert sorted(os.listdir()) == ["orders.csv", "out.parquet", *more[1:]]


def test_the_group_shown_is_the_one_named():
    pq.write_table(orders(É=["upper"] * 300, é=["lower"] * 300), "o.parquet")
    [first] = printed_rows(run("scan", "o.parquet", "--per", "É", "--top", "1"))
    assert "upper" in first and "lower" not in first


def test_exit_status():
    pyarrow.csv.write_csv(orders().slice(42), "clean.csv")
    assert run("scan", "orders.csv", "--fail-on-outliers").exit_code == 1
    assert run("scan", "clean.csv", "--fail-on-outliers").exit_code == 0
    failed = run("scan", "orders.csv", "--exclude", "prize")
    assert (failed.exit_code, failed.stdout, failed.stderr.count("\n")) == (2, "", 1)
    assert "Did you mean 'price'?" in failed.stderr


def test_a_count_cut_short_by_top_says_so():
    assert run("scan", "orders.csv", "--top", "2", "--contamination", "0.1").stdout.startswith("At least 2 of")


@pytest.mark.parametrize(
    "words",
    [
        ("scan", "orders.csv", "--output", "./orders.csv"),
        ("scan", "orders.csv", "--report", "orders.csv"),
        ("scan", "orders.csv", "--output", "link.csv"),
        ("scan", "o*.csv", "--output", "orders.csv"),
        ("sql", "FROM 'orders.csv' LIMIT 1", "--output", "orders.csv"),
        ("sql", "FROM orders.csv LIMIT 1", "--output", "orders.csv"),
        ("sql", "FROM orders LIMIT 1", "--file", "orders.csv", "--output", "link.csv"),
    ],
)
def test_the_input_is_never_written_over(folder, words):
    (folder / "link.csv").symlink_to("orders.csv")
    before = (folder / "orders.csv").read_bytes()
    result = run(*words)
    assert (result.exit_code, "is the input" in result.stderr) == (2, True)
    assert (folder / "orders.csv").read_bytes() == before


def test_a_failed_write_leaves_the_earlier_output(folder, monkeypatch):
    (folder / "out.csv").write_text("earlier")
    fails_late = "SELECT if(range < 300000, range, error('no more')) FROM range(400000)"
    monkeypatch.setattr(writing, "_inert", lambda space, table: fails_late)
    assert "no more" in run("scan", "orders.csv", "--output", "out.csv").stderr
    assert (folder / "out.csv").read_text() == "earlier"
    assert sorted(os.listdir()) == ["orders.csv", "out.csv"]


def test_text_stays_text_in_the_terminal_and_in_a_spreadsheet():
    starts = ["=1+1", "@SUM(A1)", "-2+3", "\t=1", "\x1b[2J[bold]\u202e"]
    labels = [f"{starts[n % 5]}{n}" for n in range(300)]
    pq.write_table(orders(**{"=label": labels, "change": [-1.5] * 300}), "t.parquet")
    result = run("scan", "t.parquet", "--top", "0", "--output", "out.csv", color=True)
    assert "\\x1b[2J[bold]\\u202e" in result.stdout
    assert "\x1b[2J" not in result.stdout
    with open("out.csv", newline="", encoding="utf-8") as file:
        written = sorted(csv.DictReader(file), key=lambda row: int(row["order_id"]))
    assert [row["'=label"] for row in written] == [each if each[0] == "\x1b" else f"'{each}" for each in labels]
    assert {row["change"] for row in written} == {"-1.5"}


def test_sql_prints_each_statements_rows():
    query = "CREATE TABLE t AS FROM 'orders.csv'; SELECT price, NULL::TEXT AS n FROM outliers('t', top => 1);"
    assert run("sql", query).stdout == " price  n\n------  ----\n9000.5  NULL\n"
    assert run("sql", "-", input=query).stdout == run("sql", query).stdout
    assert run("sql", "SELECT 1 AS a, 2 AS a").stdout == "a  a_1\n-  ---\n1    2\n"
    assert run("sql", "DESCRIBE 'orders.csv'").stdout.count("\n") == 5
    assert run("sql", "SELECT 1 AS a; SELECT 2 AS b").stdout == "a\n-\n1\n\nb\n-\n2\n"
    assert run("sql", "PIVOT (SELECT 'k' AS a, 7 AS b) ON a USING sum(b)").stdout.split()[::2] == ["k", "7"]
    assert run("sql", "EXPLAIN FROM range(3)").stdout.count("\n") > 3
    assert run("sql", "FROM absent").exit_code == 2


def test_sql_reads_a_database_without_changing_it(folder):
    duckdb.connect("d.duckdb").close()
    assert run("sql", "CREATE TABLE t AS FROM 'orders.csv'", "--database", "d.duckdb").exit_code == 0
    before = (folder / "d.duckdb").read_bytes()
    assert "42" in run("sql", "SELECT order_id FROM outliers('t', top => 1)", "--database", "d.duckdb").stdout
    assert (folder / "d.duckdb").read_bytes() == before
    assert run("sql", "SELECT 1", "--database", "mistyped.duckdb").exit_code == 2
    assert not (folder / "mistyped.duckdb").exists()


def test_sql_reads_a_file_as_scan_does(folder):
    (folder / "My prices.csv").write_text("Prices\n\nitem;price\na;1.200,5\nb;2\n")
    result = run("sql", "SELECT sum(price) FROM my_prices", "--file", "My prices.csv")
    assert result.stdout.split()[-1] == "1202.5"
    assert "line 3" in result.stderr


def command(*words, quiet_seconds=0):
    script = (
        f"from oddduck.api import progress; progress.QUIET_SECONDS = {quiet_seconds}\n"
        "from oddduck.cli import main; main()"
    )
    return [sys.executable, "-c", script, *words]


def test_a_pipe_gets_no_progress_and_no_colour():
    expected = run("scan", "orders.csv").stdout  # first, so that any compiling is over
    done = subprocess.run(command("scan", "orders.csv"), capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == (expected, "")


@needs_terminal
def test_a_terminal_shows_progress_and_ctrl_c_ends_the_work():
    ours, theirs = os.openpty()
    endless = "SELECT sum(hash(range)) FROM range(1000000000000)"
    with subprocess.Popen(
        command("sql", endless, quiet_seconds=0.3),
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: (signal.signal(signal.SIGINT, signal.SIG_DFL), signal.alarm(100)),
    ) as process:
        os.close(theirs)
        shown = b""
        while b"Working" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"Interrupted." not in shown:
            shown += os.read(ours, 4096)
        assert process.wait(60) == 130
    os.close(ours)


def test_the_package_runs_as_a_module():
    shown = subprocess.check_output([sys.executable, "-m", "oddduck", "--help"], text=True, timeout=120)
    assert {"scan", "sql", "serve"} <= set(shown.split())
