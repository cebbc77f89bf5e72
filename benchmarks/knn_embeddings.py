"""knn_outliers on a FLOAT[384] column, beside faiss's flat index."""

import faiss
import numpy as np
import pyarrow as pa

from benchmarks.harness import Connection, connect, duration, header, row, seconds, sql_seconds

ROWS, WIDTH, K = 20_000, 384, 10


def _faiss(con: Connection) -> np.ndarray:
    points = con.sql("FROM t").to_arrow_table()["e"].combine_chunks().flatten().to_numpy().reshape(-1, WIDTH)
    index = faiss.IndexFlatL2(WIDTH)
    index.add(points)
    return np.sqrt(index.search(points, K + 1)[0][:, K])


def run() -> None:
    con, rng = connect(), np.random.default_rng(0)
    noise = rng.normal(size=(ROWS, WIDTH))
    axes = np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]
    spread = noise / np.sqrt(np.arange(10, WIDTH + 10)) @ axes
    tables = {
        "50 topics": rng.normal(size=(50, WIDTH))[rng.integers(0, 50, ROWS)] + noise,
        "unit length, no clusters": spread / np.linalg.norm(spread, axis=1, keepdims=True),
    }
    header(f"{ROWS:,} x {WIDTH}", "faiss", "every row", "ratio", "top 100", "ratio")
    for name, matrix in tables.items():
        lists = pa.FixedSizeListArray.from_arrays(matrix.astype(np.float32).ravel(), WIDTH)
        con.register("arrow", pa.table({"e": lists})).execute("CREATE OR REPLACE TABLE t AS FROM arrow")
        call = f"FROM knn_outliers('t', k => {K}, scale => 'none'"
        every_row, top = sql_seconds(con, f"{call})"), sql_seconds(con, f"{call}, top => 100)")
        found: list[np.ndarray] = []
        peer = seconds(lambda found=found: found.append(_faiss(con)))
        np.testing.assert_allclose(con.sql(f"{call})").fetchnumpy()["outlier_score"], found[0], rtol=1e-4)
        row(name, duration(peer), duration(every_row), f"{peer / every_row:.1f}x", duration(top), f"{peer / top:.1f}x")
