"""Real drivers do the same work on the server and on a real PostgreSQL, and get the same."""

import asyncio
import json
import os
import shutil
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

import adbc_driver_postgresql.dbapi as adbc
import asyncpg
import psycopg
import pytest
from helpers import require

NODE_MODULES = Path(__file__).parents[2] / ".venv" / "node" / "node_modules"
NAMES = "constraint_column_names"
FACTS = "SELECT * FROM facts ORDER BY id"


def assert_alike(twins, work):
    ours, theirs = (list(work(url)) for url in twins)
    assert len(ours) == len(theirs)
    for one, other in zip(ours, theirs, strict=True):
        assert one == other
        assert one


@pytest.mark.parametrize("style", ["UseServerSidePrepare=1", "UseServerSidePrepare=0;UseDeclareFetch=1;Fetch=2"])
def test_odbc(twins, style):
    require(shutil.which("odbcinst") or shutil.which("isql"), "unixODBC")
    import pyodbc

    require("PostgreSQL Unicode" in pyodbc.drivers(), "psqlODBC")

    def work(url):
        parts = urlsplit(url)
        address = f"Server={parts.hostname};Port={parts.port};Database=oddduck;Uid=oddduck;Pwd={parts.password}"
        with closing(pyodbc.connect(f"Driver=PostgreSQL Unicode;{address};{style}")) as connection:
            cursor = connection.cursor()
            yield [row[:4] for row in cursor.tables(schema="public")]
            yield [row[:11] for row in cursor.columns("stock")]
            yield [tuple(row) for row in cursor.primaryKeys("stock")]
            yield [tuple(row) for row in cursor.foreignKeys(foreignTable="stock")]
            yield [tuple(row) for row in cursor.foreignKeys(table="shops")]
            yield [row[:10] for table in ("shops", "stock") for row in cursor.statistics(table)]
            yield [row[0] for row in cursor.getTypeInfo()]
            yield [tuple(row) for row in cursor.execute(FACTS)]
            sql = "SELECT item, {fn UCASE(item)} FROM stock WHERE cost > ? AND seen < ? AND item = ? AND shop < ?"
            yield [tuple(row) for row in cursor.execute(sql, Decimal("2.6"), datetime(2025, 1, 1), "tea", 5)]

    assert_alike(twins, work)


def test_asyncpg(twins):
    async def work(url):
        async with asyncpg.create_pool(url, min_size=1, max_size=1) as pool:  # it resets the connection after each use
            found = [await pool.fetch(FACTS)]
            for condition, value in [
                ("qty = $1", 7),
                ("price > $1", Decimal("2.495")),
                ("weight + $1 > 3", 0.75),
                ("id = ANY($1)", [1, 3]),
                ("label = ANY($1::text[])", ["a"]),
                ("day BETWEEN $1 AND '2024-02-01'", date(2024, 1, 1)),
                ("instant < $1", datetime(2024, 3, 10, tzinfo=UTC)),
                ("stamp + $1 > '2024-01-01'", timedelta(days=70)),
                ("clock IN ($1, '00:00')", time(12)),
                ("$1", True),
                ("left(note, $1) = 'Or'", 2),
            ]:
                found.append(await pool.fetch(f"SELECT id FROM facts WHERE {condition} ORDER BY id", value))
            found.append(
                await pool.fetch(
                    "SELECT ARRAY[price, 1 / 8.0], ARRAY[day], qty / 3.0 FROM facts ORDER BY id LIMIT $1",
                    1,
                )
            )
            async with pool.acquire() as connection, connection.transaction(isolation="repeatable_read", readonly=True):
                found.append([row async for row in connection.cursor(FACTS, prefetch=2)])
        return [[tuple(row) for row in rows] for rows in found]

    assert_alike(twins, lambda url: asyncio.run(work(url)))


def test_adbc(twins):
    def work(url):
        with adbc.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute(FACTS)
            yield cursor.fetch_arrow_table()
            cursor.execute("SELECT id FROM facts WHERE false")
            yield cursor.fetch_arrow_table().schema
            cursor.execute("SELECT item, cost FROM stock WHERE shop = $1 AND item = $2", [1, "tea"])
            yield cursor.fetchall()
            yield connection.adbc_get_table_schema("stock")
            yield connection.adbc_get_table_schema("Old Stock", db_schema_filter="archive")
            objects = connection.adbc_get_objects(catalog_filter="oddduck", db_schema_filter="public")
            [[schema]] = objects.read_all()["catalog_db_schemas"].to_pylist()
            for table in sorted(schema["db_schema_tables"], key=lambda table: table["table_name"]):
                # The driver asks for none of these in order.
                keys = [key | {NAMES: set(key[NAMES])} for key in sorted(table["table_constraints"], key=str)]
                yield table | {"table_columns": sorted(table["table_columns"], key=str), "table_constraints": keys}

    assert_alike(twins, work)


def test_node_postgres(twins):
    require(shutil.which("node") and (NODE_MODULES / "pg").is_dir(), "npm install --prefix .venv/node pg")

    def work(url):
        command = ["node", Path(__file__).with_name("node_client.js"), url]
        done = subprocess.run(
            command, env=os.environ | {"NODE_PATH": str(NODE_MODULES)}, capture_output=True, text=True
        )
        assert done.stderr == ""
        return json.loads(done.stdout)

    assert_alike(twins, work)


@pytest.mark.parametrize("options", ["", "(FORMAT csv, HEADER)", "CSV", "(FORMAT binary)"])
def test_copy_to_the_client(twins, options):
    def work(url):
        with psycopg.connect(url) as client:
            for source in (f"({FACTS})", "shops", "public.stock (item, cost)", "(SELECT E'a\\n\\t\"b,', '')"):
                with client.cursor().copy(f"COPY {source} TO STDOUT {options}") as copy:
                    yield b"".join(copy)

    assert_alike(twins, work)
