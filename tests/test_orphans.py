"""`scan` of a database finds the rows whose foreign key has no match, and is silent where keys are sound."""

import csv
import shlex
import sqlite3
from contextlib import closing

import duckdb
import openpyxl
import psycopg
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import oddduck
from oddduck.cli import main
from oddduck.connection.workspace import workspace
from oddduck.scanning.tables import Scanned, scan_tables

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
            for each in outcome.findings + outcome.unlisted if isinstance(outcome, Scanned) else ():
                if "orphan" in each.key:
                    name = outcome.file.table, each.key.removeprefix("keys: orphan ")
                    found[name] = each.severity, each.row_count, each.rule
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


def test_two_broken_keys_of_a_row_are_both_told_where_nothing_else_can_be_judged(tmp_path):
    schema = """CREATE TABLE things (id BLOB PRIMARY KEY);
        CREATE TABLE links (a BLOB REFERENCES things, b BLOB REFERENCES things);
        INSERT INTO things VALUES (x'41'); INSERT INTO links VALUES (x'41', x'41'), (x'42', x'43'), (x'41', x'44')"""
    path = database(tmp_path / "d.db", schema)
    run("scan", path, "--table", "links", "--output", tmp_path / "out.parquet", "--report", tmp_path / "r.html")
    told = "outlier_columns, [d.value FOR d IN outlier_details], outlier_reason"
    assert duckdb.sql(f"SELECT {told} FROM '{tmp_path}/out.parquet'").fetchall() == [
        (
            ["a", "b"],
            ["B", "C"],
            "a is B, which has no match in things.id; also, b is C, which has no match in things.id.",
        ),
        (["b"], ["D"], "b is D, which has no match in things.id."),
    ]


@pytest.mark.parametrize("name", ["d.db", "d.duckdb"])
def test_a_view_is_a_child_like_any_table_and_a_parent_only_by_its_name(tmp_path, name):
    schema = """CREATE TABLE people (n INTEGER); CREATE TABLE events (n INTEGER, who INTEGER, region TEXT);
        CREATE VIEW customers AS SELECT n AS id FROM people;
        CREATE VIEW orders AS SELECT n AS order_id, who AS customer_id FROM events;
        CREATE VIEW best_regions AS SELECT region, count(*) AS n FROM events WHERE region != 'r0' GROUP BY 1"""
    people, events = [(n,) for n in range(1, 30)], [(n, n % 30, f"r{n % 25}") for n in range(300)]
    path = database(tmp_path / name, schema, people=people, events=events)
    assert counts(path) == {("orders", "customer_id"): ("warning", 10)}


def test_a_workbooks_sheets_refer_to_one_another(tmp_path):
    book = openpyxl.Workbook()
    sheets = {
        "Customers": [["Customers"], [], ["ID", "Age", "Visits"], *([n, 20 + n, n % 7] for n in range(1, 30))],
        "Orders": [["Order", "Customer ID"], *([n, "n/a" if n == 1 else n % 30] for n in range(300))],
    }
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(path := tmp_path / "shop.xlsx")
    [(name, (severity, count, rule))] = orphans(path).items()
    assert (name, severity, count) == (("Orders", "Customer ID"), "warning", 10)
    result = run("sql", f"SELECT count(*) FROM Orders WHERE {rule}", "--file", path, "--table", "Orders")
    assert result.stdout.split()[-1] == "10"


# Each table's number of rows and its columns. One that ends in a table's name and _id refers to it.
RENTALS = {
    "country": (25, "country"),
    "city": (60, "city country_id"),
    "address": (70, "address city_id postal_code"),
    "language": (6, "name"),
    "category": (16, "name"),
    "actor": (40, "first_name last_name"),
    "film": (100, "title language_id original_language_id length"),
    "store": (2, "manager_staff_id address_id"),
    "staff": (2, "first_name address_id store_id"),
    "customer": (59, "store_id first_name address_id"),
    "inventory": (300, "film_id store_id"),
    "rental": (900, "inventory_id customer_id staff_id"),
    "payment": (900, "customer_id staff_id rental_id amount"),
}
RENTAL_VIEWS = """
    CREATE TABLE film_actor AS SELECT actor_id, film_id FROM actor, film WHERE (actor_id + film_id) % 9 = 0;
    CREATE TABLE film_category AS SELECT film_id, 1 + film_id % 16 AS category_id FROM film WHERE film_id > 3;
    CREATE TABLE film_text AS SELECT film_id, title FROM film WHERE film_id > 5;
    CREATE VIEW film_list AS SELECT film_id AS FID, title, name AS category
        FROM film JOIN film_category USING (film_id) JOIN category USING (category_id);
    CREATE VIEW sales_by_film_category AS SELECT category, count(*) AS sales
        FROM film_list WHERE FID % 16 > 0 GROUP BY 1;
    CREATE VIEW customer_list AS SELECT customer_id AS ID, address, city, store_id AS SID
        FROM customer JOIN address USING (address_id) JOIN city USING (city_id)"""


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_sound_rental_database_has_no_orphans(tmp_path, is_declared):
    schema, tables = "", {}
    for table, (count, names) in RENTALS.items():
        parents = {name: name.split("_")[-2] if name.endswith("_id") else None for name in names.split()}
        columns = [
            f"{name} INTEGER REFERENCES {parent}" if parent and is_declared else name
            for name, parent in parents.items()
        ]
        schema += f"CREATE TABLE {table} ({table}_id INTEGER {'PRIMARY KEY' * is_declared}, {', '.join(columns)});"
        tables[table] = [
            (n, *(1 + n * 7 % RENTALS[parent][0] if parent else f"{name} {n % 97}" for name, parent in parents.items()))
            for n in range(1, count + 1)
        ]
    path = database(database(tmp_path / "rentals.db", schema, **tables), RENTAL_VIEWS)
    assert counts(path) == {}
    database(path, "DELETE FROM inventory WHERE inventory_id = 8")
    assert counts(path) == {("rental", "inventory_id"): ("error" if is_declared else "warning", 3)}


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
