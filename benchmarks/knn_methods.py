"""The three neighbour methods and `auto` against each other, for the top 100."""

import numpy as np

from benchmarks.harness import (
    Connection,
    connect,
    duration,
    header,
    row,
    shape,
    speed_sets,
    sql_seconds,
    store,
)

METHODS = ("nested_loop", "index", "partition", "auto")


def cluster_grid(rows: int, columns: int) -> np.ndarray:
    """The paper's data: a 10 x 10 grid of round clusters of radius 4, and 1,000 scattered rows."""
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(rows, columns))
    points = directions * (4 * rng.random(rows) ** (1 / columns) / np.linalg.norm(directions, axis=1))[:, None]
    points[:, :2] += 10 * rng.integers(1, 11, (rows, 2))
    points[:1000] = rng.uniform(0, 110, (1000, columns))
    return rng.permutation(points)


def _compare(con: Connection, name: str) -> None:
    times = [sql_seconds(con, f"FROM knn_outliers('t', top => 100, method => '{method}')") for method in METHODS]
    row(name, shape(con), *map(duration, times), f"{times[-1] / min(times[:-1]):.2f}")


def run() -> None:
    con = connect()
    header("table", "size", *METHODS, "auto / best")
    for rows in (100_000, 1_000_000):
        for columns in (2, 5, 10):
            store(con, cluster_grid(rows, columns))
            _compare(con, "grid")
    for name in speed_sets(con):
        _compare(con, name)
