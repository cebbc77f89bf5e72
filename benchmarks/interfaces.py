"""The functions through SQL, Python and the command line, on mixed-type tables."""

import subprocess
import sys
import tempfile

import oddduck
from benchmarks.harness import Connection, connect, duration, header, once, row, seconds, sql_seconds

ORDERS = """CREATE OR REPLACE TABLE t AS SELECT
    i AS order_id, 'shop ' || hash(i) % 40 AS shop,
    ['card', 'cash', 'voucher'][1 + (hash(i * 3) % 3)::INTEGER] AS payment,
    TIMESTAMP '2024-01-01' + to_seconds(hash(i * 5) % 31536000) AS placed, 1 + hash(i * 7) % 12 AS units,
    round(exp(1 + hash(i * 11) % 3000 / 1000), 2)::DECIMAL(9, 2) AS price, (units * price)::DECIMAL(12, 2) AS total,
    if(hash(i * 13) % 10 = 0, NULL, units * 0.4 + hash(i * 17) % 100 / 50) AS kilograms
FROM range({}) AS r(i)"""
MODEL = "CREATE OR REPLACE TABLE m AS FROM fit_outliers('t')"
FUNCTIONS = ("outliers", "knn_outliers", "lof_outliers", "lesod_outliers", "cube_outliers")

CALLS = {function: {"top": 20} for function in FUNCTIONS} | {
    "outlier_findings": {},
    "outlier_cells": {},
    "period_outliers": {},
    "sparse_cubes": {},
    "equidepth_ranges": {},
    "cube_counts": {"columns": ["units", "price"]},
    "outlier_profile": {},
    "fit_outliers": {},
    "score_outliers": {},
}


def sql_call(function: str, source: str, model: str) -> str:
    named = "".join(f", {name} => {value}" for name, value in CALLS[function].items())
    return f"{function}('{source}', '{model}')" if function == "score_outliers" else f"{function}('{source}'{named})"


def _compare(con: Connection, function: str, rows: int, folder: str) -> None:
    tables = [con.table(name).to_arrow_table() for name in ("tm" if function == "score_outliers" else "t")]
    path = f"{folder}/t.parquet"
    command = [sys.executable, "-m", "oddduck", "sql", f"FROM {sql_call(function, path, f'{folder}/m.parquet')}"]
    if function == "outliers":
        command[3:] = "scan", path, "--top", "20"
    row(
        function,
        f"{rows:,}",
        duration(sql_seconds(con, f"FROM {sql_call(function, 't', 'm')}")),
        duration(seconds(lambda: getattr(oddduck, function)(*tables, **CALLS[function]).to_arrow_table())),
        duration(once(lambda: subprocess.run(command, check=True, capture_output=True))),
    )


def run() -> None:
    con = connect()
    header("function", "rows", "SQL", "Python, from Arrow", "command line, from Parquet")
    with tempfile.TemporaryDirectory() as folder:
        for rows in (1_000, 1_000_000):
            con.execute(
                f"{ORDERS.format(rows)}; {MODEL}; COPY t TO '{folder}/t.parquet'; COPY m TO '{folder}/m.parquet'"
            )
            for function in CALLS:
                _compare(con, function, rows, folder)
