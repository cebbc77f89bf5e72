"""Workbooks, SQLite and PostgreSQL give their values unharmed, and `scan` takes all their tables in one run."""

import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from urllib.parse import quote, urlsplit
from uuid import UUID

import openpyxl
import psycopg
import pytest
from click.testing import CliRunner

import oddduck
from oddduck import File, OddduckError
from oddduck.cli import main
from oddduck.files.reading import read_file
from oddduck.workspace import workspace

ORDERS = [(n, 9000.5 if n == 42 else 40 + n * 37 % 101 / 5) for n in range(1, 301)]
PASSWORD = "hush@hush/hush%hush#hush"


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def read(con):
    def read(path, **options):
        with workspace(con) as space:
            table = read_file(space, File(path, **options))
            read.types, read.notes = space.types(table), space.notes
            return space.rows(f"FROM {table}")

    return read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def filled(connection, mark):
    connection.execute("CREATE TABLE blank (a integer)")
    connection.execute("CREATE TABLE labels (a text)")
    connection.execute("INSERT INTO labels VALUES ('x'), ('x')")
    connection.execute("CREATE TABLE orders (order_id integer, price double precision)")
    connection.cursor().executemany(f"INSERT INTO orders VALUES ({mark}, {mark})", ORDERS)
    connection.commit()


@pytest.fixture(scope="module")
def shop(postgres_url):
    """The URL of a database, for a user with an awkward password."""
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE USER reader PASSWORD '{PASSWORD}'")
        admin.execute("CREATE DATABASE shop OWNER reader")
        admin.execute("CREATE DATABASE kinds OWNER reader")
        admin.execute("ALTER USER reader SET DateStyle = 'SQL, DMY'; ALTER USER reader SET TimeZone = 'Asia/Tokyo'")
    url = f"postgresql://reader:{quote(PASSWORD, safe='')}@127.0.0.1:{urlsplit(postgres_url).port}/shop"
    with psycopg.connect(url) as connection:
        filled(connection, "%s")
    return url


@pytest.fixture(params=["workbook", "sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("shop")
    if request.param == "workbook":
        sheets = {"blank": [], "labels": [["a"], ["x"], ["x"]], "orders": [["order_id", "price"], *ORDERS]}
        return workbook(tmp_path / "shop.xlsx", **sheets)
    with closing(sqlite3.connect(tmp_path / "it's #1?.db")) as connection:
        filled(connection, "?")
    return tmp_path / "it's #1?.db"


def test_scan_takes_every_table_and_notes_those_with_nothing_to_judge(store):
    result = run("scan", store, "--fail-on-outliers")
    assert (result.exit_code, result.stderr) == (1, "")
    blank, labels, orders = result.stdout.split("== ")[1:]
    assert blank == "blank\nNothing to judge: it has no rows.\n\n"
    assert labels.startswith("labels\nNothing to judge")
    assert orders == "orders\n" + run("scan", store, "--table", "ORDERS").stdout
    assert "1 of 300 rows" in orders


def test_an_option_applies_to_the_tables_that_have_its_column(store):
    assert "1 of 300 rows" in run("scan", store, "--column", "PRICE", "--exclude", "a").stdout
    mistyped = run("scan", store, "--column", "prize")
    assert (mistyped.exit_code, "Did you mean 'price'?" in mistyped.stderr) == (2, True)


def test_python_takes_the_same_sources(con, store):
    tables = oddduck.tables(store)
    assert [each.table for each in tables] == ["blank", "labels", "orders"]
    judged = oddduck.outliers(tables[-1], connection=con)
    assert judged.project("order_id, price").fetchall() == ORDERS
    assert judged.filter("is_outlier").project("order_id").fetchall() == [(42,)]
    with pytest.raises(OddduckError, match=r"\['blank', 'labels', 'orders'\].*--table"):
        oddduck.outliers(str(store), connection=con)


def test_a_sheets_cells_keep_their_values(read, tmp_path):
    names = ["n", "x", "zip", "day", "at", "clock", "paid", "thousandths", "typed"]
    rows = [
        (10**15, 1e-12, "01234", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5), time(3, 4), True, 1.234, "1,5"),
        (2, 1 / 3, "90210", date(1955, 3, 17), datetime(2024, 1, 3), time(13, 4, 5), False, 2.345, "2,25"),
    ]
    found = read(workbook(tmp_path / "t.xlsx", one=[names, *rows]))
    assert found == [(*rows[0][:-1], 1.5), (*rows[1][:-1], 2.25)]
    assert (list(read.types), read.notes) == (names, [])


def test_numbers_typed_as_text_follow_the_sheets_other_text(read, tmp_path):
    assert read(workbook(tmp_path / "t.xlsx", one=[["a", "b"], [700, "1,5"], ["1.400", 2]])) == [(700, 1.5), (1400, 2)]


def test_a_sheet_laid_out_for_people_gives_its_table(read, tmp_path):
    body = [("tea", 0.1), ("mug", "#DIV/0!"), ("pot", "n/a"), ("urn", "12.5"), ("cup", 0.2)]
    lines = [["Sales"], [], ["item", "price"], *body, ["Total", 0.1 + 12.5 + 0.2], [], ["Source: the ledger"]]
    found = read(workbook(tmp_path / "t.xlsx", one=[[], *([None, *line] for line in lines)]))
    assert found == [("tea", 0.1), ("mug", None), ("pot", None), ("urn", 12.5), ("cup", 0.2)]
    assert list(read.types) == ["item", "price"]
    for words, note in zip(["starts at line 4", "before line 12", "'#DIV/0!'", "'Total'"], read.notes, strict=True):
        assert words in note


@pytest.mark.parametrize("content", [b"PK\x03\x04 and no more", b"SQLite format 3\0" + b"x" * 200])
def test_a_damaged_file_is_named(read, tmp_path, content):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(OddduckError, match=f"Cannot read {tmp_path}/t"):
        read(tmp_path / "t")


def test_sqlite_columns_may_mix_types_anywhere(read, tmp_path):
    last = (0.1 + 0.2, "late", 1 / 3, 2**62 + 1, b"\xff", "2024-01-02 03:04:05")
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection, connection:
        connection.execute('CREATE TABLE "a ""b" (x integer, late, blanks real, big, bytes, "{}" datetime)')
        connection.executemany(
            'INSERT INTO "a ""b" VALUES (?, ?, ?, ?, ?, ?)', [(1, None, "", 0.5, None, None)] * 3000 + [last]
        )
    before = (tmp_path / "t.db").read_bytes()
    found = read(tmp_path / "t.db")
    assert found == [(1, None, None, 0.5, None, None)] * 3000 + [(*last[:-1], datetime(2024, 1, 2, 3, 4, 5))]
    assert (tmp_path / "t.db").read_bytes() == before


KINDS = {
    "12.50::numeric(10, 2)": Decimal("12.50"),
    "0.1234567890123456789012": Decimal("0.1234567890123456789012"),
    "1.234": 1.234,
    "1234.5::money": 1234.5,
    "0.1::float8 + 0.2": 0.1 + 0.2,
    "9007199254740993": 9007199254740993,
    "7::count": 7,
    "'007'::varchar(9)": "007",
    "'2024-02-01'::date": date(2024, 2, 1),
    "'infinity'::timestamp(3)": datetime.max,
    "'2024-02-01 10:00+02'::timestamptz": datetime(2024, 2, 1, 8, tzinfo=UTC),
    "'10:00'::time": time(10),
    "'1 mon -2 days 03:00'::interval": timedelta(days=28, hours=3),
    f"'{UUID(int=5)}'::uuid": UUID(int=5),
    "'glad'::mood": "glad",
    "'[1]'::jsonb": "[1]",
    "ARRAY[1.5, NULL]::real[]": [1.5, None],
    "ARRAY[[1], [2]]": "[[1],[2]]",
    "'10.0.0.0/8'::cidr": "10.0.0.0/8",
    r"'\xff'::bytea": b"\xff",
}


def test_postgres_values_arrive_unharmed(read, shop):
    url = shop.replace("/shop", "/kinds")
    values = ", ".join(f'{sql} AS "c {place}%"' for place, sql in enumerate(KINDS))
    with psycopg.connect(url) as connection:
        connection.execute(
            f"""CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN count AS integer; CREATE SCHEMA "A b";
            CREATE TABLE "A b"."it's" AS SELECT {values}; INSERT INTO "A b"."it's" DEFAULT VALUES;
            CREATE TABLE parted (n integer) PARTITION BY RANGE (n); CREATE TABLE part PARTITION OF parted DEFAULT;
            CREATE VIEW broken AS SELECT 1 / (n - 50000) AS n FROM generate_series(1, 50000) AS n"""
        )
    assert read(url, table="a b.it's") == [tuple(KINDS.values()), (None,) * len(KINDS)]
    assert [each.table for each in oddduck.tables(url)] == ["A b.it's", "broken", "parted"]
    result = run("scan", url)
    assert (result.exit_code, "division by zero" in result.stderr, "== parted" in result.stdout) == (2, True, True)


@pytest.mark.parametrize(
    "form",
    [
        "postgres://reader:{escaped}@{host}/shop",
        "postgresql+psycopg://reader:{plain}@{host}/shop",
        "postgresql://{host}/shop?user=reader&password={escaped}",
    ],
)
def test_a_password_is_never_shown(shop, form, tmp_path):
    host = shop.rpartition("@")[2].partition("/")[0]
    url = form.format(plain=PASSWORD, escaped=quote(PASSWORD, safe=""), host=host)
    good = run("scan", url, "--table", "orders", "--report", tmp_path / "r.html")
    assert good.exit_code == 0
    shown = [good.output, (tmp_path / "r.html").read_text(), repr(oddduck.tables(url)), run("scan", "x", url).output]
    mistyped_user = url.replace("reader", "reader@cloud")
    for wrong in (
        url,
        mistyped_user,
        url.replace("/shop", "/absent"),
        url.replace("hush", "hushed"),
        url.replace("/shop", "/%zz"),
    ):
        result = run("scan", wrong, "--table", "absent")
        assert result.exit_code == 2
        with pytest.raises(OddduckError) as caught:
            oddduck.outliers(wrong)
        shown += [result.output, *traceback.format_exception(caught.value), repr(caught.value.__context__)]
    assert [each for each in shown if "hush" in each] == []
