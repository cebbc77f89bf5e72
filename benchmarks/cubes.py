"""Exact sparse_cubes at 3 dims, beside one GROUP BY for each set of columns."""

import itertools
import math
import random

import numpy as np

from benchmarks.harness import (
    Connection,
    connect,
    duration,
    header,
    once,
    peak_megabytes,
    row,
    shape,
    sql_seconds,
    store,
)

QUERY = "FROM sparse_cubes('t', dims => 3, method => 'exact')"
_SETS_TIMED = 500


def _group_by_seconds(con: Connection) -> float:
    """Cuts the ranges once, then times a random part of the column sets and scales that up."""
    names = con.table("t").columns
    tiles = ", ".join(f"(ntile(5) OVER (ORDER BY {name}))::UTINYINT AS {name}" for name in names)
    cutting = once(lambda: con.execute(f"CREATE OR REPLACE TABLE tiles AS SELECT {tiles} FROM t"))
    chosen = random.Random(0).sample(list(itertools.combinations(names, 3)), _SETS_TIMED)
    queries = [f"SELECT {', '.join(each)}, count(*) FROM tiles GROUP BY ALL" for each in chosen]
    counting = once(lambda: [con.execute(query).fetchall() for query in queries])
    return cutting + counting / _SETS_TIMED * math.comb(len(names), 3)


def run() -> None:
    con, rng = connect(), np.random.default_rng(0)
    header("columns", "size", f"GROUP BY, scaled from {_SETS_TIMED} sets", "sparse_cubes", "ratio", "added MB")
    for rows, columns in [(100_000, 50), (6_600, 166)]:
        noise = rng.normal(size=(rows, columns))
        for name, matrix in [
            ("independent", noise),
            ("correlated", noise + rng.normal(size=(rows, 5)) @ rng.normal(size=(5, columns))),
        ]:
            store(con, matrix)
            ours, peak = sql_seconds(con, QUERY), peak_megabytes(lambda: con.sql(QUERY).fetchall())
            theirs = _group_by_seconds(con)
            row(name, shape(con), duration(theirs), duration(ours), f"{theirs / ours:.0f}x", f"{peak:.0f}")
