"""Workbooks, SQLite and PostgreSQL give their values unharmed, and `scan` takes all their tables in one run."""

import csv
import sqlite3
import sys
import traceback
import zipfile
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from urllib.parse import quote, urlsplit
from uuid import UUID

import openpyxl
import psycopg
import pytest
from click.testing import CliRunner
from helpers import run_python
from openpyxl.chart import BarChart
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

import oddduck
from oddduck import File, OddduckError
from oddduck.cli import main
from oddduck.connection.workspace import workspace
from oddduck.files.reading import load, read_file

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
        sheets = {
            "empty": [],
            "blank": [["a"]],
            "labels": [["a"], ["x"], ["x"]],
            "orders": [["order_id", "price"], *ORDERS],
        }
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
    assert found == [("tea", "0.1"), ("mug", "#DIV/0!"), ("pot", None), ("urn", "12.5"), ("cup", "0.2")]
    assert list(read.types) == ["item", "price"]
    for words, note in zip(["starts at line 4", "ends at line 10", "'Total'", "'#DIV/0!'"], read.notes, strict=True):
        assert words in note


def test_rows_keep_their_numbers_in_the_sheet(con, tmp_path):
    path = workbook(tmp_path / "t.xlsx", one=[["Sales"], [], ["a", "b", "c"], [1, 2, 3], [], [4, 5, 6]])
    with workspace(con) as space:
        assert load(space, File(path)).lines.tolist() == [4, 6]


def test_last_rows_with_only_a_name_are_rows(read, tmp_path):
    body = [
        ("Acme", 1),
        ("Bolt", 2),
        ("Cogs", 3),
        ("Dyne", 4),
        ("Eddy", 5),
        ("Bank of New York", None),
        ("Zed Inc.", None),
    ]
    assert read(workbook(tmp_path / "t.xlsx", one=[["name", "n"], *body, ["Source: the ledger"]])) == body


def test_a_header_may_be_a_row_of_dates(read, tmp_path):
    rows = [["shop", date(2024, 1, 1), date(2024, 2, 1)], ["a", 1, 2], ["b", 3, 4]]
    assert read(workbook(tmp_path / "t.xlsx", one=rows)) == [("a", 1, 2), ("b", 3, 4)]
    assert list(read.types) == ["shop", "2024-01-01", "2024-02-01"]


@pytest.mark.parametrize("kind", ["workbook", "sqlite"])
@pytest.mark.parametrize("copies", [1, 50])
def test_a_stored_number_is_not_read_again_as_text(read, tmp_path, kind, copies):
    values, path = [2.635, 1.435] * copies + ["1,5"], tmp_path / "t"
    if kind == "workbook":
        workbook(path, one=[["a"], *([value] for value in values)])
    else:
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("CREATE TABLE t (a real)")
            connection.executemany("INSERT INTO t VALUES (?)", [[value] for value in values])
    *numbers, (slip,) = read(path)
    assert ([float(number) for (number,) in numbers], slip) == (values[:-1], "1,5")
    assert run("scan", path, "--top", 0, "--output", tmp_path / "out.csv").exit_code == 0
    with (tmp_path / "out.csv").open() as written:
        assert sorted(row["a"] for row in csv.DictReader(written)) == sorted(map(str, values))


CLOCKS = [(timedelta(hours=25), time(3, 4, 5)), (timedelta(hours=-2), time(0)), (timedelta(seconds=1.5), time(23))]


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_durations_and_times_are_no_dates(read, tmp_path, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    rows = [
        (*row, day) for row, day in zip(CLOCKS, [date(1905, 1, 2), date(1950, 1, 2), date(2024, 1, 2)], strict=True)
    ]
    for row in [["took", "at", "born"], *rows]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == rows


def test_times_in_an_opendocument_sheet(read, tmp_path):
    rows = [("PT25H00M00S", "PT03H04M05S"), ("-PT02H00M00S", "PT00H00M00S"), ("PT00H00M01.5S", "PT23H00M00S")]
    cell = '<table:table-cell office:value-type="time" office:time-value="{}"/>'
    body = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="one">{body}</table:table>')
    assert read(tmp_path / "t.ods", header=False) == CLOCKS


def test_a_chart_is_no_table(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "t.xlsx", one=[["a"], [1]]))
    book.create_chartsheet("chart").add_chart(BarChart())
    book.save(tmp_path / "t.xlsx")
    assert [each.table for each in oddduck.tables(tmp_path / "t.xlsx")] == ["one"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_stray_space_far_below_takes_no_memory(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "near.xlsx", one=[[f"c{n}" for n in range(30)], list(range(30))]))
    book.active.cell(1_048_576, 1, " ")
    book.save(tmp_path / "far.xlsx")
    printed = run_python(f"""
        import re
        from oddduck import File
        from oddduck.files.reading import read_file
        from oddduck.connection.workspace import workspace
        for name in ("near", "far"):
            with workspace(function="outliers") as space:
                assert space.rows("FROM " + read_file(space, File(f"{tmp_path}/{{name}}.xlsx"))) == [tuple(range(30))]
            print(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])""")
    near, far = map(int, printed.split())
    assert far - near < 100_000  # kB; room for the blank cells alone is 1,000,000


def test_a_workbook_with_a_password_is_named_so(read, tmp_path):
    (tmp_path / "t.xlsx").write_bytes(b"\xd0\xcf\x11\xe0".ljust(1024) + "EncryptedPackage".encode("utf-16-le"))
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        sealed = "<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>"
        archive.writestr("META-INF/manifest.xml", sealed)
    for name in ("t.xlsx", "t.ods"):
        with pytest.raises(OddduckError, match="protected by a password"):
            read(tmp_path / name)


def test_sqlite_needs_neither_its_applications_collation_nor_utf8(read, tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection, connection:
        connection.create_collation("own", lambda a, b: (a > b) - (a < b))
        connection.execute("CREATE TABLE t (a text COLLATE own, n integer COLLATE own)")
        connection.execute("CREATE INDEX i ON t (n)")
        connection.execute("INSERT INTO t VALUES ('Köln', 1), (CAST(x'4bf66c6e' AS text), 2), (NULL, 3), ('', 4)")
    assert read(tmp_path / "t.db") == [("Köln", 1), ("K\ufffdln", 2), (None, 3), (None, 4)]
    assert "not UTF-8" in read.notes[0]


@pytest.mark.skipif(sys.platform != "linux", reason="gives up root's right to write anywhere")
def test_sqlite_in_wal_mode_is_read_in_a_read_only_folder():
    printed = run_python("""
        import os, sqlite3, tempfile
        from oddduck import File
        from oddduck.files.reading import read_file
        from oddduck.connection.workspace import workspace
        with tempfile.TemporaryDirectory() as folder, workspace(function="outliers") as space:
            connection = sqlite3.connect(f"{folder}/t.db")
            connection.executescript("PRAGMA journal_mode = wal; CREATE TABLE t AS SELECT 7 AS a")
            read_file(space, File(f"{folder}/t.db"))  # loads the driver while it can be reached
            connection.close()
            os.chmod(folder, 0o555)
            user = os.getuid()
            os.setresuid(user or 65534, user or 65534, user)
            print(space.value("FROM " + read_file(space, File(f"{folder}/t.db"))), len(os.listdir(folder)))
            os.setresuid(user, user, user)""")
    assert printed.split() == ["7", "1"]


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
    "8::tally": 8,
    "ARRAY[1.5]::price[]": [Decimal("1.50")],
    "ARRAY[1.5, 2]::numeric[]": [1.5, 2],
    "ARRAY[0.1234567890123456789012]": "[0.1234567890123456789012]",
    "'1 day 02:00'::interval day to second(3)": timedelta(hours=26),
    "'2:00'::interval hour to minute": timedelta(hours=2),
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
            CREATE DOMAIN tally AS count; CREATE DOMAIN price AS numeric(9, 2);
            CREATE TABLE "A b"."it's" AS SELECT {values}; INSERT INTO "A b"."it's" DEFAULT VALUES;
            CREATE TABLE parted (n integer, "N" integer) PARTITION BY RANGE (n);
            CREATE TABLE part PARTITION OF parted DEFAULT; INSERT INTO parted VALUES (1, 2);
            CREATE VIEW broken AS SELECT 1 / (n - 50000) AS n FROM generate_series(1, 50000) AS n"""
        )
    assert read(url, table="a b.it's") == [tuple(KINDS.values()), (None,) * len(KINDS)]
    assert [each.table for each in oddduck.tables(url)] == ["A b.it's", "broken", "parted"]
    assert (read(url, table="part"), list(read.types)) == ([(1, 2)], ["n", "N_1"])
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
