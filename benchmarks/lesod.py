"""lesod_outliers beside PyOD's SOD, and its growth above sample_size."""

import numpy as np
from pyod.models.sod import SOD

from benchmarks.harness import (
    connect,
    duration,
    export,
    header,
    once,
    row,
    seconds,
    shape,
    sql_seconds,
    store,
)

QUERY = "FROM lesod_outliers('t')"


def run() -> None:
    con, rng = connect(), np.random.default_rng(0)
    store(con, rng.normal(size=(2000, 50)))
    ours, theirs = sql_seconds(con, QUERY), seconds(lambda: SOD().fit(export(con)))
    header("size", "SOD", "lesod_outliers", "ratio")
    row(shape(con), duration(theirs), duration(ours), f"{theirs / ours:.1f}x")
    print()
    header("size", "lesod_outliers", "for each row")
    for rows in (10_000, 40_000, 160_000):
        store(con, rng.normal(size=(rows, 10)))
        taken = once(lambda: con.sql(QUERY).to_arrow_table())
        row(shape(con), duration(taken), f"{taken / rows * 1e6:.0f} µs")
