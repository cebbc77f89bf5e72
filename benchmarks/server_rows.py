"""Rows a second through `oddduck serve` and through a real PostgreSQL that holds the same table."""

from collections.abc import Callable
from functools import partial

import adbc_driver_postgresql.dbapi as adbc
import psutil
import psycopg

from benchmarks.harness import header, row, seconds
from benchmarks.server import serving
from tests import real_postgres

ROWS = 1_000_000
TABLE = """CREATE TABLE t (
    order_id BIGINT, shop TEXT, payment TEXT, placed TIMESTAMP, units NUMERIC, price NUMERIC(9, 2),
    total NUMERIC(12, 2), kilograms FLOAT8
)"""
RESULTS = {
    "1 column": "order_id",
    "8 columns": "*",
    "instants, arrays and quotients": "placed::timestamptz, ARRAY[shop, payment], total / 7",
}


def _copy_table(source: psycopg.Connection, target: psycopg.Connection) -> None:
    target.execute(TABLE)
    with source.cursor().copy("COPY t TO STDOUT") as rows, target.cursor().copy("COPY t FROM STDIN") as table:
        for data in rows:
            table.write(data)
    target.execute("VACUUM ANALYZE t")


def _to_arrow(url: str, sql: str) -> None:
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(sql).fetch_arrow_table()


def _processor_seconds(work: Callable[[], object], server: psutil.Process) -> float:
    before = sum(server.cpu_times()[:2])
    work()
    return sum(server.cpu_times()[:2]) - before


def run() -> None:
    with (
        serving(ROWS) as (our_url, our_process),
        real_postgres.running() as their_url,
        psycopg.connect(our_url, autocommit=True) as ours,
        psycopg.connect(their_url, autocommit=True) as theirs,
    ):
        _copy_table(ours, theirs)
        servers = psutil.Process(our_process), psutil.Process(theirs.info.backend_pid)
        header("result", "format", "rows a second", "PostgreSQL", "time against its", "server's CPU time against its")
        for title, columns in RESULTS.items():
            for binary in (False, True):
                # libpq takes in all the rows, and no Python object is made of them.
                asks = [partial(each.execute, f"SELECT {columns} FROM t", binary=binary) for each in (ours, theirs)]
                times = list(map(seconds, asks))
                our_work, their_work = map(_processor_seconds, asks, servers)
                _report(title, "binary" if binary else "text", times, f"{our_work / their_work:.1f}x")
        times = [seconds(partial(_to_arrow, url, "SELECT * FROM t")) for url in (our_url, their_url)]
        _report("8 columns", "ADBC", times, "")


def _report(title: str, layout: str, times: list[float], work: str) -> None:
    row(title, layout, *(f"{ROWS / each:,.0f}" for each in times), f"{times[0] / times[1]:.1f}x", work)
