import csv
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import oddduck
from oddduck.cli import findings, main, table
from oddduck.files import writing
from oddduck.udfs.bridge import replay

ADDED = [
    "outlier_score",
    "outlier_rank",
    "outlier_columns",
    "is_outlier",
    "outlier_reason",
    "outlier_details",
    "outlier_severity",
]
needs_terminal = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")


def orders(**more):
    price = np.random.default_rng(0).normal(50, 5, 300).round(2)
    price[41] = 9000.5
    return pa.table({"order_id": np.arange(1, 301), "price": price, "shop": ["north"] * 300} | more)


def run(*words, **options):
    return CliRunner().invoke(main, words, catch_exceptions=False, **options)


def printed_rows(result):
    rows = result.stdout.partition("\nrank ")[2].partition("\n\n")[0]
    return [line.split() for line in rows.splitlines()[2:] if not line.startswith("...")]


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
    assert run("scan", name).stdout == run("scan", "orders.csv").stdout != ""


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


def test_a_row_is_not_named_by_a_card_number():
    cards = ["4111111111111111", "5500005555555559", "4012888888881881"]
    pq.write_table(orders(paid_with=cards * 100).drop_columns("order_id"), "o.parquet")
    printed = run("scan", "o.parquet").stdout
    assert "9000.5" in printed and not any(card in printed for card in cards)


def test_exit_status():
    pyarrow.csv.write_csv(orders().slice(42), "clean.csv")
    assert run("scan", "orders.csv", "--fail-on-outliers").exit_code == 1
    assert run("scan", "clean.csv", "--fail-on-outliers").exit_code == 0
    failed = run("scan", "orders.csv", "--exclude", "prize")
    assert (failed.exit_code, failed.stdout, failed.stderr.count("\n")) == (2, "", 1)
    assert "Did you mean 'price'?" in failed.stderr


def test_the_count_is_not_cut_short_by_top():
    pq.write_table(orders(), "o.parquet")
    assert run("scan", "o.parquet", "--top", "2", "--contamination", "0.1").stdout.startswith("30 of 300")


def with_two_faults(rows=300):
    price, weight = np.random.default_rng(0).normal(50, 5, (2, rows)).round(2)
    price[41], weight[100:108] = 9000.5, -999
    pq.write_table(pa.table({"order_id": range(rows), "price": price, "weight": weight}), "o.parquet")
    return oddduck.outlier_findings("o.parquet").project("finding, severity, summary, rule, accept_keys").fetchall()


@pytest.mark.parametrize("is_spooled", [False, True])
def test_findings_come_first_and_cover_all_rows(monkeypatch, is_spooled):
    found = with_two_faults()
    if is_spooled:
        monkeypatch.setattr(replay, "_MOST_BYTES_HELD", 0)
    summary, *blocks, rows, _ = run("scan", "o.parquet", "--top", "1").stdout.split("\n\n")
    assert summary == "9 of 300 rows flagged (*), in 2 findings."
    assert blocks == [
        f"{key}\n    {severity}: {sentence}\n    WHERE {rule}\n    --accept '{narrow}'"
        for key, severity, sentence, rule, [narrow] in found
    ]
    assert rows.startswith("rank")


def test_accepted_findings_flag_nothing():
    (first, *_), (second, *_) = with_two_faults()
    one = run("scan", "o.parquet", "--fail-on-outliers", "--quiet", "--accept", first)
    assert (one.exit_code, first in one.stdout, second in one.stdout) == (1, False, True)
    both = run("scan", "o.parquet", "--fail-on-outliers", "--accept", first, "--accept", second)
    assert (both.exit_code, both.stdout.splitlines()[0]) == (0, "None of 300 rows flagged.")


def with_each_severity():
    """A placeholder in January, a high price in December, and a code of another form that is in steady use."""
    price, weight = np.random.default_rng(0).normal(50, 5, (2, 3000)).round(2)
    price[2990], weight[100:108] = 95, -999
    day = np.datetime64("2024-01-01") + np.sort(np.random.default_rng(0).integers(0, 360, 3000))
    item = ["POST" if n % 200 == 7 else f"A{10_000 + n * n % 997}" for n in range(3000)]
    pq.write_table(pa.table({"day": day, "price": price, "weight": weight, "item": item}), "o.parquet")


def test_min_severity_says_what_is_listed_and_what_fails():
    with_each_severity()
    found = oddduck.outlier_findings("o.parquet", min_severity="note").project("finding, severity").fetchall()
    assert [severity for _, severity in found] == ["error", "warning", "note"]
    remarks = ["Also 1 warning and 1 note, which --min-severity note lists.", "Also 1 note, which", "\n"]
    for count, ((_, severity), remark) in enumerate(zip(found, remarks, strict=True), 1):
        printed = run("scan", "o.parquet", "--quiet", "--min-severity", severity).stdout
        assert [key for key, _ in found if f"\n{key}\n" in printed] == [key for key, _ in found[:count]]
        assert remark in printed and ("Also" in printed) == (severity != "note")
    gate = "scan", "o.parquet", "--fail-on-outliers", "--since", "2024-06-01"
    assert (run(*gate).exit_code, run(*gate, "--min-severity", "error").exit_code) == (1, 0)


def test_among_several_tables_a_key_or_since_goes_where_it_can_belong():
    with_each_severity()
    with duckdb.connect("two.duckdb") as con:
        con.execute(
            "CREATE TABLE dated AS FROM 'o.parquet'; CREATE TABLE plain AS SELECT price AS cost FROM 'orders.csv'"
        )
    gate = "scan", "two.duckdb", "--fail-on-outliers", "--since", "2025-01-01"
    assert run(*gate).exit_code == 1
    assert run(*gate, "--accept", "range: cost too high").exit_code == 0
    for key, nearest in [("range: costs too high", "cost"), ("rang: cost too high", "range")]:
        refused = run(*gate, "--accept", key)
        assert (refused.exit_code, refused.stderr.count(f"Did you mean '{nearest}'?")) == (2, 1)
    timeless = run(*gate, "--exclude", "day")
    assert (timeless.exit_code, "no table has one" in timeless.stderr) == (2, True)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("key", ["a = 'b c'", "a = '$(echo b) `echo c` \\ \" !'", "a = 'b\n\t\x1b\u202e\\1é'"])
def test_a_printed_key_reaches_a_command_whole(key):
    word = findings._shell_word(key)
    assert word == table.printable(word)
    assert subprocess.check_output(["bash", "-c", f"printf %s {word}"]).decode() == key


@pytest.mark.parametrize("width", [56, 80, 120])
def test_a_terminal_gets_lines_that_fit_and_keys_that_still_paste(monkeypatch, width):
    town = ["Saint Petersburg", "Rio de Janeiro", "Buenos Aires"] * 100
    town[3], town[6], town[9] = "Saint Petresburg", "Saint Petersbrug", "Saint Peterburg"
    pq.write_table(orders(t=town, **{f"constant number {n}": [1] * 300 for n in range(8)}), "o.parquet")
    for module in (table, findings):
        monkeypatch.setattr(module, "terminal_width", lambda: width)
    printed = run("scan", "o.parquet").stdout
    assert max(map(len, printed.splitlines())) <= width
    pasted = [each for each in printed.replace("\\\n", "").splitlines() if each.startswith("    --accept")]
    assert run("scan", "o.parquet", "--fail-on-outliers", *shlex.split(" ".join(pasted))).exit_code == 0


def test_a_reason_says_one_clause_once():
    readings = np.random.default_rng(0).normal(50, 5, (6, 500)).round(2)
    readings[:, 41] *= 1000
    [(reason, details)] = (
        oddduck.outliers(readings.T, top=1).project("outlier_reason, [d.column FOR d IN outlier_details]").fetchall()
    )
    assert sorted(details) == [f"x{n}" for n in range(6)]
    assert reason.startswith(f"{details[0]} is ") and "; also, " not in reason
    assert reason.endswith(f"; {', '.join(details[1:5])} and {details[5]} are off too.")


def test_roles_and_the_time_column_are_passed_on():
    assert "identifier): order_id, price" in run("scan", "orders.csv", "--role", "price=identifier").stdout
    assert "store=category" in run("scan", "orders.csv", "--role", "price").stderr
    assert "time_column is 'at'" in run("scan", "orders.csv", "--time-column", "at").stderr


@pytest.mark.parametrize(
    "words",
    [
        ("scan", "orders.csv", "--output", "./orders.csv"),
        ("scan", "orders.csv", "--report", "orders.csv"),
        ("scan", "orders.csv", "--output", "link.csv"),
        ("scan", "o*.csv", "--output", "orders.csv"),
        ("sql", "FROM 'orders.csv' LIMIT 1", "--output", "orders.csv"),
        ("sql", "FROM orders.csv LIMIT 1", "--output", "orders.csv"),
        ("sql", "/* it's mine */ FROM 'orders.csv' LIMIT 1", "--output", "orders.csv"),
        ("sql", "FROM read_csv('ord' || 'ers.csv') LIMIT 1", "--output", "link.csv"),
        ("sql", "CREATE TABLE t AS FROM 'o*.csv'; FROM t LIMIT 1", "--output", "orders.csv"),
        ("sql", "FROM v LIMIT 1", "--database", "views.duckdb", "--output", "orders.csv"),
        ("sql", "FROM v LIMIT 2", "--file", "views.duckdb", "--table", "v", "--output", "orders.csv"),
        ("sql", "CREATE TABLE t AS FROM orders.csv; CALL truncate_duckdb_logs(); FROM t", "--output", "orders.csv"),
        ("sql", "CALL disable_logging(); FROM orders.csv LIMIT 1", "--output", "orders.csv"),
        ("scan", "views.duckdb", "--output", "orders.csv"),
        ("scan", "views.duckdb", "--report", "orders.csv"),
        ("sql", "FROM orders LIMIT 1", "--file", "orders.csv", "--output", "link.csv"),
    ],
)
def test_the_input_is_never_written_over(folder, words):
    (folder / "link.csv").symlink_to("orders.csv")
    with duckdb.connect("views.duckdb") as con:
        con.execute("CREATE VIEW v AS FROM 'orders.csv'")
    before = (folder / "orders.csv").read_bytes()
    result = run(*words)
    assert (result.exit_code, " input. Choose" in result.stderr) == (2, True)
    assert (folder / "orders.csv").read_bytes() == before


def test_an_earlier_output_that_is_only_mentioned_is_replaced(folder):
    (folder / "out.csv").write_text("earlier")
    assert run("sql", "SELECT 'out.csv' AS a FROM 'orders.csv' LIMIT 1", "--output", "out.csv").exit_code == 0
    assert (folder / "out.csv").read_text() == "a\nout.csv\n"


def spelled(n):
    return {
        "n": str(n),
        "phone": f"+{4915 + n}",
        "v": f"1.{n % 12}",
        "item": f"{11 + n % 5}E2",
        "country": ["NA", "DE"][n % 2],
        "long": f"0.1234567890123456789{n:03}",
        "cost": "¥23.50" if n == 7 else f"-${20 + n % 9}.50",
        "weight": f"{n % 9 - 2} kg",
        "born": f"17/03/{55 + n % 9}",
        "seen": f"2024-01-01T10:{n % 60:02}:00+02:00",
        "label": [" padded ", "u\u0308"][n % 2],
        "failed": "#DIV/0!" if n == 9 else str(n % 7),
        "huge": str(10**30 + n),
        "price": {3: "NA", 41: "9,000.50"}.get(n, f"{50 + n % 11}.50"),
    }


@pytest.mark.parametrize("top", ["0", "3"])
def test_source_columns_come_out_as_they_went_in(top):
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, spelled(0))
        writer.writeheader()
        writer.writerows(map(spelled, range(300)))
    for name in ("out.csv", "out.parquet"):
        assert run("scan", "t.csv", "--top", top, "--output", name, "--column", "price").exit_code == 0
    with open("out.csv", newline="", encoding="utf-8") as file:
        written = list(csv.DictReader(file))
    assert (written[0]["n"], written[0]["is_outlier"]) == ("41", "true")
    assert len(written) == 300 or top != "0"
    for text, typed in zip(written, pq.read_table("out.parquet").to_pylist(), strict=True):
        source = spelled(int(text["n"]))
        assert {name: text[name] for name in source} == source
        source["price"] = None if source["price"] == "NA" else float(source["price"].replace(",", ""))
        source |= {name: Decimal(source[name]) for name in ("n", "long", "huge")}
        assert {name: typed[name] for name in source} == source


@pytest.mark.parametrize(
    "value",
    [
        "170141183460469231731687303715884105727",
        "[12345678901234567890123::UHUGEINT]",
        "'10:00:00+02'::TIMETZ",
        "INTERVAL 1 MICROSECOND",
        "INTERVAL (-1) DAY",
        "INTERVAL 2000 HOUR",
    ],
)
def test_parquet_output_rounds_nothing(value):
    assert run("sql", f"SELECT {value} AS a", "--output", "out.parquet").exit_code == 0
    assert duckdb.sql(f"SELECT a::VARCHAR = ({value})::VARCHAR FROM 'out.parquet'").fetchall() == [(True,)]


def test_ties_do_not_flood_the_terminal():
    pq.write_table(
        pa.table({"n": range(5000), "price": [50.0 + n % 10 for n in range(4950)] + [9e6] * 50}), "t.parquet"
    )
    result = run("scan", "t.parquet", "--top", "5", "--column", "price", "--output", "out.parquet")
    assert len(printed_rows(result)) == 5
    assert "... and 45 more rows in a tie." in result.stdout
    assert len(pq.read_table("out.parquet")) == 50


def test_equal_rows_are_not_listed_behind_the_odd_one():
    pq.write_table(pa.table({"amount": [9.99] * 50_000 + [-9.99]}), "t.parquet")
    result = run("scan", "t.parquet")
    assert result.stdout.startswith("1 of 50,001 rows")
    assert len(printed_rows(result)) == 1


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
    pq.write_table(orders(change=[-1.5] * 300).add_column(0, "=name", [labels]), "t.parquet")
    result = run("scan", "t.parquet", "--top", "0", "--output", "out.csv", color=True)
    assert "\\x1b[2J[bold]\\u202e" in result.stdout
    assert "\x1b[2J" not in result.stdout
    with open("out.csv", newline="", encoding="utf-8") as file:
        written = sorted(csv.DictReader(file), key=lambda row: int(row["order_id"]))
    assert [row["'=name"] for row in written] == [each if each[0] == "\x1b" else f"'{each}" for each in labels]
    assert {row["change"] for row in written} == {"-1.5"}


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("'a;=1+1'", "a;'=1+1"),
        ("""'a;"@b' || chr(10) || ' +c'""", "a;'\"@b\n' +c"),
        ("'\uff1d1+1'", "'\uff1d1+1"),
        ("['a;-b']", "[a;'-b]"),
        ("'a; b=1'", "a; b=1"),
    ],
)
def test_a_formula_is_defused_wherever_a_spreadsheet_may_start_a_cell(value, written):
    run("sql", f"SELECT {value} AS x", "--output", "out.csv")
    with open("out.csv", newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [["x"], [written]]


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


@pytest.mark.parametrize("words", [("sql", "FROM range(10)"), ("--help",)])
def test_failed_printing_is_not_taken_for_flagged_rows(words):
    reading, writing_end = os.pipe()
    os.close(reading)
    closed = subprocess.run(command(*words), stdout=writing_end, stderr=subprocess.PIPE, timeout=120)
    os.close(writing_end)
    assert (closed.returncode, closed.stderr) == (141, b"")
    if os.path.exists("/dev/full"):
        with open("/dev/full", "w") as full:
            failed = subprocess.run(command(*words), stdout=full, stderr=subprocess.PIPE, timeout=120)
        assert (failed.returncode, failed.stderr) == (2, b"Error: Cannot print: No space left on device.\n")


def test_a_closed_pipe_does_not_cost_the_report(folder):
    with duckdb.connect("two.duckdb") as con:
        con.execute("CREATE TABLE early AS FROM 'orders.csv'; CREATE TABLE late AS FROM 'orders.csv'")
    reading, writing_end = os.pipe()
    os.close(reading)
    closed = subprocess.run(command("scan", "two.duckdb", "--report", "r.html"), stdout=writing_end, timeout=120)
    os.close(writing_end)
    page = (folder / "r.html").read_text("utf-8")
    assert (closed.returncode, ">early<" in page, ">late<" in page) == (141, True, True)


@pytest.mark.parametrize("source", ["orders.csv", "two.duckdb"])
def test_ctrl_c_inside_a_udf_is_no_failure(source):
    with duckdb.connect("two.duckdb") as con:
        con.execute("CREATE TABLE early AS FROM 'orders.csv'; CREATE TABLE late AS FROM 'orders.csv'")
    script = """
import signal
from oddduck.cli import main
from oddduck.udfs.bridge import calls
signal.signal(signal.SIGINT, signal.default_int_handler)
calls.watch_for_interrupt = lambda: signal.raise_signal(signal.SIGINT)
main()"""
    done = subprocess.run([sys.executable, "-c", script, "scan", source], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "Interrupted.\n")


def test_cells_of_any_script_line_up():
    query = "SELECT unnest(['a', '東京', 'é', chr(9)]) AS name, unnest([1, 20, 3, 4]) AS n, name AS last"
    assert run("sql", query).stdout.splitlines()[2:] == [
        "a      1  a",
        "東京  20  東京",
        "é      3  é",
        "\\t     4  \\t",
    ]


def test_a_crash_is_not_taken_for_flagged_rows(monkeypatch):
    monkeypatch.setattr(writing, "_inert", lambda space, table: 1 / 0)
    result = run("sql", "SELECT 1", "--output", "out.csv")
    assert (result.exit_code, "ZeroDivisionError" in result.stderr) == (2, True)


def test_a_full_temporary_folder_is_named_as_the_cause():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = subprocess.run(command("scan", "orders.csv"), capture_output=True, text=True, preexec_fn=limit_files)
    assert (done.returncode, done.stderr[:38]) == (2, "Error: Cannot write a temporary copy o")


def test_sigterm_leaves_no_copy_behind(folder):
    (scratch := folder / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command("scan", "/dev/stdin"), stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write((folder / "orders.csv").read_bytes())
        process.stdin.flush()
        while not list(scratch.glob("*/text")):
            assert process.poll() is None
            time.sleep(0.05)
        process.terminate()
        assert process.wait(60) == 143
    assert list(scratch.iterdir()) == []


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
