"""The CPU time that DuckDB takes to plan a call, which is most of a call's cost on a small, wide table."""

import time

from benchmarks.harness import Connection, connect, duration, header, row

_WIDTHS = (10, 166, 500)
_CALLS = {
    "a bare macro that sends each row as one struct": "bare('t')",
    "knn_outliers": "knn_outliers('t')",
    "outliers, top 100": "outliers('t', top => 100)",
    "fit_outliers": "fit_outliers('t')",
}


def _planning_seconds(con: Connection, call: str) -> float:
    """The least of several runs. EXPLAIN as JSON adds next to nothing."""
    times = []
    for _ in range(15):
        start = time.process_time()
        con.execute(f"EXPLAIN (FORMAT json) FROM {call}").fetchall()
        times.append(time.process_time() - start)
    return min(times)


def run() -> None:
    with connect() as con:
        con.execute("""CREATE MACRO bare(source) AS TABLE
            SELECT *, __oddduck_gather(0, each_row) FROM query_table(source) AS each_row""")
        for width in _WIDTHS:
            columns = ", ".join(f"random() AS c{index}" for index in range(width))
            con.execute(f"CREATE TABLE t{width} AS SELECT {columns} FROM range(3000)")
        header("planning", *(f"{width} columns" for width in _WIDTHS))
        for name, call in _CALLS.items():
            row(name, *(duration(_planning_seconds(con, call.replace("'t'", f"'t{width}'"))) for width in _WIDTHS))
