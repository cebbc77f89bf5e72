"""knn_outliers on tables that trouble neighbour searches."""

import numpy as np

from benchmarks.harness import connect, duration, header, row, sql_seconds, store
from benchmarks.knn_peers import fastest_peer

ROWS = 100_000


def run() -> None:
    con, rng = connect(), np.random.default_rng(0)
    normal = rng.normal(size=(ROWS, 6))
    tables = [
        ("normal", normal, 10),
        ("k = 1", normal, 1),
        ("k = 200", normal, 200),
        (
            "95% duplicates",
            np.where(rng.random((ROWS, 1)) < 0.95, normal[rng.integers(0, 20, ROWS)], normal),
            10,
        ),
        ("binary", (rng.random((ROWS, 24)) < 0.3).astype(float), 10),
        ("sorted", normal[np.argsort(normal[:, 0])], 10),
        ("heavy tails (Cauchy)", rng.standard_cauchy((ROWS, 6)), 10),
        ("one column", normal[:, :1], 10),
        ("small", normal[:2000], 10),
    ]
    header("table", "size", "fastest peer", "its time", "every row", "ratio", "top 100")
    for name, matrix, k in tables:
        store(con, matrix)
        ours, top = (sql_seconds(con, f"FROM knn_outliers('t', k => {k}, top => {top})") for top in ("NULL", 100))
        peer = fastest_peer(con, k)
        size = f"{len(matrix):,} x {matrix.shape[1]}"
        row(
            name,
            size,
            peer,
            duration(peer.seconds),
            duration(ours),
            f"{peer.seconds / ours:.1f}x",
            duration(top),
        )
