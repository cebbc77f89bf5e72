"""10,000 groups of 100 rows, beside the same rows as one group."""

import numpy as np

from benchmarks.harness import connect, duration, header, row, sql_seconds, store


def _compare(title: str, whole: float, grouped: float) -> None:
    row(title, duration(whole), duration(grouped), f"{grouped / whole:.2f}")


def run() -> None:
    con = connect()
    store(con, np.random.default_rng(0).normal(size=(1_000_000, 5)))
    con.execute("CREATE OR REPLACE TABLE t AS SELECT *, rowid % 10000 AS g FROM t")
    header("function, on 1,000,000 x 5", "one group", "10,000 groups", "ratio")
    for function in ("knn_outliers", "lof_outliers", "cube_outliers", "lesod_outliers", "outliers"):
        whole, grouped = (sql_seconds(con, f"FROM {function}('t', {how} => ['g'])") for how in ("exclude", "per"))
        _compare(function, whole, grouped)
    for how in ("exclude", "per"):
        con.execute(f"CREATE TABLE model_{how} AS FROM fit_outliers('t', {how} => ['g'])")
    con.execute("CREATE TABLE sorted AS FROM t ORDER BY g")
    for title, table in [("score_outliers", "t"), ("score_outliers, rows in group order", "sorted")]:
        queries = (f"FROM score_outliers('{table}', 'model_{how}')" for how in ("exclude", "per"))
        _compare(title, *(sql_seconds(con, query) for query in queries))
