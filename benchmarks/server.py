"""`oddduck serve` as psycopg sees it: a repeat against the first call, 20 clients at once."""

import os
import secrets
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

import oddduck
from benchmarks.harness import duration, header, once, row
from benchmarks.interfaces import CALLS, FUNCTIONS, MODEL, ORDERS, sql_call

SIZES = (1_000, 100_000, 1_000_000)
CLIENTS = 20
CHART = "SELECT shop, count(*), max(outlier_score) FROM {} WHERE units > %s GROUP BY shop"


@contextmanager
def serving(rows: int) -> Iterator[tuple[str, int]]:
    """The URL and process id of a server, with the table t and its model m."""
    password = secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        with oddduck.connect(f"{folder}/shop.duckdb") as con:
            con.execute(f"{ORDERS.format(rows)}; {MODEL}; CREATE TABLE few AS FROM t LIMIT 500")
        command = [sys.executable, "-m", "oddduck", "serve", f"{folder}/shop.duckdb", "--port", "0"]
        environment = os.environ | {"ODDDUCK_PASSWORD": password}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield f"{server.stdout.readline().split()[-1]}?password={password}", server.pid
            finally:
                server.terminate()


def _ask(client: psycopg.Connection, sql: str, *values: object) -> float:
    return once(lambda: client.execute(sql, values).fetchall())


def _repeats(client: psycopg.Connection, rows: int) -> None:
    for function in FUNCTIONS:
        _ask(client, CHART.format(f"{function}('t', seed => 1)"), 0)  # loads the kernels
        _gain(function, rows, [_ask(client, CHART.format(f"{function}('t')"), units) for units in range(10)])
    if rows != SIZES[1]:
        for function in [name for name in CALLS if name not in FUNCTIONS]:
            query = CHART if function == "score_outliers" else "SELECT * FROM {} LIMIT 20 OFFSET %s"
            _ask(client, query.format(sql_call(function, "few", "m")), 0)
            _gain(function, rows, [_ask(client, query.format(sql_call(function, "t", "m")), n) for n in range(10)])


def _gain(function: str, rows: int, times: list[float]) -> None:
    first, repeat = times[0], statistics.median(times[1:])
    row(function, f"{rows:,}", duration(first), duration(repeat), f"{first / repeat:.0f}x")


def _crowd(url: str) -> None:
    def dashboard(number: int) -> list[float]:
        with psycopg.connect(url, autocommit=True) as client:
            return [_ask(client, CHART.format("outliers('t', seed => 2)"), units) for units in range(10)]

    header(f"{CLIENTS} clients, 10 charts each", "all done in", "median chart", "slowest chart")
    for title in ("call not yet computed", "call in the cache"):
        times: list[float] = []
        with ThreadPoolExecutor(CLIENTS) as pool:
            total = once(lambda: [*map(times.extend, pool.map(dashboard, range(CLIENTS)))])  # noqa: B023
        row(title, duration(total), duration(statistics.median(times)), duration(max(times)))


def run() -> None:
    header("function", "rows", "first chart", "repeat with another filter", "gain")
    for rows in SIZES:
        with serving(rows) as (url, _), psycopg.connect(url, autocommit=True) as client:
            _repeats(client, rows)
            if rows == SIZES[-1]:
                print()
                _crowd(url)
