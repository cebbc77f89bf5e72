"""outliers beside IsolationForest, fit and score."""

import joblib
import numpy as np
from sklearn.ensemble import IsolationForest

from benchmarks.harness import (
    Connection,
    connect,
    duration,
    export,
    header,
    peak_megabytes,
    row,
    seconds,
    shape,
    sql_seconds,
    store,
)

QUERY = "FROM outliers('t')"
SIZES = (
    *((rows, 20) for rows in (1_000, 10_000, 100_000, 1_000_000, 4_000_000)),
    *((1_000, 100), (8_000, 80), (100_000, 100)),
)


def _isolation_forest(con: Connection, scoring_jobs: int = -1) -> None:
    points = export(con)
    with joblib.parallel_config("threading", n_jobs=scoring_jobs):  # the forest's own n_jobs is for fitting alone
        IsolationForest(n_jobs=-1, random_state=0).fit(points).score_samples(points)


def run() -> None:
    con, rng = connect(), np.random.default_rng(0)
    header(
        "size",
        "IsolationForest",
        "outliers",
        "ratio",
        "ratio if it scores on one core",
        "top 100",
        "added MB, ours / peer's",
    )
    for rows, columns in SIZES:
        store(con, rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 4)) @ rng.normal(size=(4, columns)))
        ours, top = sql_seconds(con, QUERY), sql_seconds(con, "FROM outliers('t', top => 100)")
        our_peak = peak_megabytes(lambda: con.sql(QUERY).to_arrow_table())
        theirs, their_peak = (
            seconds(lambda: _isolation_forest(con)),
            peak_megabytes(lambda: _isolation_forest(con)),
        )
        row(
            shape(con),
            duration(theirs),
            duration(ours),
            f"{theirs / ours:.1f}x",
            f"{seconds(lambda: _isolation_forest(con, 1)) / ours:.1f}x",
            duration(top),
            f"{our_peak:.0f} / {their_peak:.0f}",
        )
    _scoring(con, rng)


def _scoring(con: Connection, rng: np.random.Generator) -> None:
    """Score new rows by a model and by a forest that were both fitted beforehand."""
    matrix = rng.normal(size=(2_000_000, 10)) + rng.normal(size=(2_000_000, 4)) @ rng.normal(size=(4, 10))
    store(con, matrix)
    con.execute("CREATE TABLE model AS WITH history AS (FROM t LIMIT 200000) FROM fit_outliers('history')")
    forest = IsolationForest(random_state=0).fit(matrix[:200_000])
    with joblib.parallel_config("threading", n_jobs=-1):
        theirs = seconds(lambda: forest.score_samples(export(con)))
    ours = sql_seconds(con, "FROM score_outliers('t', 'model')")
    print()
    header("size", "a fitted IsolationForest", "score_outliers", "ratio")
    row(shape(con), duration(theirs), duration(ours), f"{theirs / ours:.1f}x")
