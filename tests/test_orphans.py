"""`scan` of a database finds the rows whose foreign key has no match, and is silent where keys are sound."""

import csv
import shlex
import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import oddduck
from oddduck.api.orphans import ORPHAN
from oddduck.api.scanning import Scanned, scan_tables
from oddduck.cli import main
from oddduck.connection.workspace import workspace

CUSTOMERS = "CREATE TABLE customers (id INTEGER PRIMARY KEY, age INTEGER);"
ORDERS = "CREATE TABLE orders (order_id INTEGER PRIMARY KEY, buyer INTEGER REFERENCES customers, day DATE);"


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def database(path, schema, **tables):
    """A SQLite file, or a DuckDB file if its name says so. A table without a schema is made from its header."""
    with closing(duckdb.connect(path) if path.suffix == ".duckdb" else sqlite3.connect(path)) as connection:
        for statement in filter(str.strip, schema.split(";")):
            connection.execute(statement)
        for name, rows in tables.items():
            values = ", ".join(f"({', '.join('NULL' if each is None else repr(each) for each in row)})" for row in rows)
            connection.execute(f"INSERT INTO {name} VALUES {values}")
        connection.commit()
    return path


def orphans(source, **parameters):
    """For each table and key: the severity, the number of rows and the rule."""
    found = {}
    with workspace(function="outliers") as space:
        for outcome in scan_tables(space, oddduck.tables(source), parameters):
            assert isinstance(outcome, Scanned) or not outcome.has_failed, outcome.why
            query = "SELECT finding, severity, row_count, rule FROM {} WHERE finding LIKE '%orphan%'"
            for table in (outcome.findings, outcome.unlisted) if isinstance(outcome, Scanned) else ():
                for key, *facts in space.rows(query.format(table)):
                    found[outcome.file.table, key.removeprefix(ORPHAN)] = tuple(facts)
    return found


def counts(source, **parameters):
    return {name: facts[:2] for name, facts in orphans(source, **parameters).items()}


@pytest.fixture
def shop(tmp_path):
    """Orders 5 and 250 are of a customer who is not there, order 280 of another, and order 9 of nobody."""
    lost = {5: 17, 250: 17, 280: 23, 9: None}
    customers = [(n, 20 + n * 7 % 40) for n in range(40) if n not in (17, 23)]
    orders = [(n, lost.get(n, customers[n * 11 % 38][0]), f"2024-{1 + n // 25:02}-{1 + n % 25:02}") for n in range(300)]
    return database(tmp_path / "shop.db", CUSTOMERS + ORDERS, customers=customers, orders=orders)


def test_orphans_are_told_flagged_and_written(shop, tmp_path):
    result = run("scan", shop, "--fail-on-outliers", "--min-severity", "error")
    assert (result.exit_code, "3 of 300 rows flagged" in result.stdout) == (1, True)
    assert (
        "keys: orphan buyer\n    error: In 3 rows, buyer has no match in customers.id (17, 23), "
        "though it is declared a foreign key.\n"
    ) in result.stdout
    run("scan", shop, "--table", "ORDERS", "--top", "3", "--output", tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="") as file:
        written = list(csv.DictReader(file))
    assert [each["order_id"] for each in written] == ["5", "250", "280"]
    assert {(each["outlier_rank"], each["is_outlier"], each["outlier_severity"]) for each in written} == {
        ("1", "true", "error")
    }
    assert written[2]["outlier_reason"] == "buyer is 23, which has no match in customers.id."


def test_the_rule_runs_through_the_sql_command(shop):
    *_, rule = orphans(shop)["orders", "buyer"]
    result = run("sql", f"SELECT order_id FROM orders WHERE {rule} ORDER BY 1", "--file", shop, "--table", "orders")
    assert result.stdout.split()[2:] == ["5", "250", "280"]
    assert "does not exist" in run("sql", "FROM absent", "--file", shop, "--table", "orders").stderr


def test_the_report_has_them(shop, tmp_path):
    assert "has no match in customers.id" in oddduck.report(shop, tmp_path / "shop.html").read_text("utf-8")


def test_the_printed_keys_accept_these_orphans_and_no_other(shop):
    [line] = [each for each in run("scan", shop).stdout.splitlines() if "--accept 'keys: orphan" in each]
    assert run("scan", shop, "--fail-on-outliers", *shlex.split(line)).exit_code == 0
    database(shop, "DELETE FROM customers WHERE id = 3")
    with closing(sqlite3.connect(shop)) as connection:
        [(newly_lost,)] = connection.execute("SELECT count(*) FROM orders WHERE buyer = 3")
    assert counts(shop, accept=shlex.split(line)[1::2]) == {("orders", "buyer"): ("error", newly_lost)}
    assert counts(shop, accept=["keys: orphan buyer"]) == {}


def test_many_orphans_are_accepted_by_their_number(shop):
    database(shop, "DELETE FROM customers WHERE id < 12")
    assert "--accept 'keys: orphan buyer, up to 100'" in run("scan", shop).stdout
    assert counts(shop, accept=["keys: orphan buyer, up to 100"]) == {}
    database(shop, "DELETE FROM customers")
    assert counts(shop, accept=["keys: orphan buyer, up to 100"]) == {("orders", "buyer"): ("error", 299)}


def test_old_rows_and_columns_left_out_are_not_checked(shop):
    assert counts(shop, since="2024-11-01") == {("orders", "buyer"): ("error", 2)}
    assert counts(shop, exclude=["buyer"]) == counts(shop, columns=["day"]) == {}


PART = st.sampled_from([None, 1, 2, 3]), st.sampled_from([None, "a", "A", "b", ""])


@settings(max_examples=8)
@given(st.lists(st.tuples(*PART), min_size=1, max_size=30), st.sampled_from(["", "COLLATE NOCASE"]))
def test_a_composite_key_agrees_with_sqlites_own_check(tmp_path_factory, rows, collation):
    schema = f"""CREATE TABLE "Parent" (n INTEGER, "its name" TEXT {collation}, PRIMARY KEY ("its name", n));
        CREATE TABLE child (a INTEGER, b TEXT, FOREIGN KEY (b, a) REFERENCES PARENT)"""
    path = database(
        tmp_path_factory.mktemp("keys") / "d.db", schema, parent=[(1, "a"), (2, "b"), (3, None)], child=rows
    )
    severity, count, rule = orphans(path).get(("child", "b, a"), ("error", 0, "0"))
    with closing(sqlite3.connect(path)) as connection:
        expected = sorted(row for _, row, *_ in connection.execute("PRAGMA foreign_key_check"))
        assert sorted(row for (row,) in connection.execute(f"SELECT rowid FROM child WHERE {rule}")) == expected
    assert (severity, count) == ("error", len(expected))


def test_self_references_mixed_types_and_missing_parents(tmp_path):
    schema = """CREATE TABLE staff (id INTEGER PRIMARY KEY, reports_to INTEGER REFERENCES staff (ID));
        CREATE TABLE badges (holder REFERENCES staff, site REFERENCES sites);
        CREATE TABLE alike (holder INTEGER REFERENCES staff)"""
    tables = {"staff": [(1, None), (2, 1), (3, 9)], "badges": [(1, 1), ("2", 1), (3.0, 1), (1.5, 1), ("x", 1)]}
    assert counts(database(tmp_path / "d.db", schema, **tables, alike=[(7,), (7,)])) == {
        ("alike", "holder"): ("error", 2),
        ("badges", "holder"): ("error", 2),
        ("badges", "unchecked: orphans of site"): ("note", 0),
        ("staff", "reports_to"): ("error", 1),
    }


def test_a_secret_is_not_shown(tmp_path):
    schema = "CREATE TABLE keys (k TEXT PRIMARY KEY); CREATE TABLE calls (n INTEGER, api_key TEXT REFERENCES keys)"
    calls = [(n, "hush" if n == 3 else f"key{n % 2}") for n in range(6)]
    printed = run("scan", database(tmp_path / "d.db", schema, keys=[("key0",), ("key1",)], calls=calls)).stdout
    assert "keys: orphan api_key" in printed and "hush" not in printed


MUSIC = """CREATE TABLE Employee (EmployeeId INTEGER, ReportsTo INTEGER);
    CREATE TABLE Customer (CustomerId INTEGER, SupportRepId INTEGER, Country TEXT);
    CREATE TABLE VipCustomer (CustomerId INTEGER, Level INTEGER);
    CREATE TABLE dim_countries (iso TEXT, area INTEGER);
    CREATE TABLE Invoice (id INTEGER, CustomerId INTEGER, LegacyCustomerId INTEGER, Employees INTEGER, ShipTo TEXT)"""


def music(path, lost=()):
    """No key is declared. Many columns overlap in range, and some in name."""
    countries = [f"{first}{second}" for first in "ABCDEF" for second in "UVWXYZ"]
    return database(
        path,
        MUSIC,
        Employee=[(n, n // 3) for n in range(1, 9)],
        Customer=[(n, 3 + n % 7, countries[n % 35]) for n in range(1, 60) if n not in lost],
        VipCustomer=[(n, n % 3) for n in range(1, 55)],
        dim_countries=[(code, n) for n, code in enumerate(countries) if code not in lost],
        Invoice=[(n, 1 + n % 59, 1 + n % 80, 1 + n % 9, countries[n % 36]) for n in range(360)],
    )


@pytest.mark.parametrize("name", ["music.db", "music.duckdb"])
def test_undeclared_keys_are_known_by_names_and_values(tmp_path, name):
    assert counts(music(tmp_path / name)) == {}
    damaged = music(tmp_path / f"damaged {name}", lost=(50, "AV"))
    assert counts(damaged) == {
        ("Customer", "Country"): ("warning", 2),
        ("Invoice", "CustomerId"): ("warning", 6),
        ("Invoice", "ShipTo"): ("warning", 10),
        ("VipCustomer", "CustomerId"): ("warning", 1),
    }


def test_a_table_made_from_the_child_hides_no_orphans(tmp_path):
    path = music(tmp_path / "music.db", lost=[50])
    database(path, "CREATE TABLE spending AS SELECT CustomerId, count(*) AS n FROM Invoice GROUP BY 1")
    assert counts(path)["Invoice", "CustomerId"] == ("warning", 6)


def test_an_undeclared_key_of_two_columns(tmp_path):
    schema = """CREATE TABLE lines (bill INTEGER, line INTEGER, PRIMARY KEY (bill, line));
        CREATE TABLE parcels (bill INTEGER, line INTEGER)"""
    lines = [(bill, line) for bill in range(10) for line in range(bill % 3 + 1)]
    path = database(tmp_path / "d.db", schema, lines=lines, parcels=[*lines, *lines, (0, 2), (None, 7)])
    assert counts(path) == {("parcels", "bill, line"): ("warning", 1)}


def test_a_key_that_duckdb_enforces_is_not_guessed_at(tmp_path):
    schema = """CREATE TABLE people (id INTEGER PRIMARY KEY); CREATE TABLE customers (id INTEGER);
        CREATE TABLE orders (customer_id INTEGER REFERENCES people (id))"""
    ids = [(n,) for n in range(20)]
    assert counts(database(tmp_path / "d.duckdb", schema, people=ids, customers=ids[1:], orders=ids * 2)) == {}


def test_postgres(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute("CREATE USER clerk PASSWORD 'clerk'")
        admin.execute("CREATE DATABASE orphans OWNER clerk")
    url = f"postgresql://clerk:clerk@{postgres_url.rpartition('@')[2].removesuffix('postgres')}orphans"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            """CREATE SCHEMA stock; CREATE EXTENSION citext;
            CREATE TABLE stock.bins (site uuid, n numeric, PRIMARY KEY (site, n)) PARTITION BY HASH (n);
            CREATE TABLE stock.all_bins PARTITION OF stock.bins FOR VALUES WITH (MODULUS 1, REMAINDER 0);
            CREATE TABLE users (name citext PRIMARY KEY); CREATE TABLE hidden (id int PRIMARY KEY);
            INSERT INTO stock.bins VALUES (md5('a')::uuid, 1), (md5('b')::uuid, 2);
            INSERT INTO users VALUES ('Ann'); INSERT INTO hidden VALUES (1);
            CREATE TABLE picks (bin int, site uuid, who citext REFERENCES users, other int REFERENCES hidden);
            INSERT INTO picks SELECT bin, md5('a')::uuid, 'ANN', 1 FROM unnest('{1, 1, 2, NULL}'::int[]) AS bin;
            ALTER TABLE picks ADD FOREIGN KEY (site, bin) REFERENCES stock.bins NOT VALID;
            ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"""
        )
    assert counts(url) == {("picks", "site, bin"): ("error", 1), ("picks", "unchecked: orphans of other"): ("note", 0)}
