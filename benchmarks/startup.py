"""A new process: with the kernels cached, and on the very first call."""

import os
import tempfile

from benchmarks.harness import duration, header, in_new_process, once, row, seconds

FIRST_QUERY = """
    import logging, oddduck
    logging.disable()
    con = oddduck.connect()
    con.execute("CREATE TABLE t AS SELECT sin(i) AS x, cos(i * 3) AS y, sin(i * 7) AS z FROM range(1000) AS r(i)")
    con.sql("FROM {}('t')").fetchall()"""


def run() -> None:
    peer = seconds(lambda: in_new_process("from pyod.models.knn import KNN"))
    header(
        "import, register and query 1,000 rows",
        "cached kernels",
        "ratio to importing PyOD's KNN",
        "very first call",
    )
    for function in ("knn_outliers", "lof_outliers", "cube_outliers", "lesod_outliers", "outliers"):
        code = FIRST_QUERY.format(function)
        warm = seconds(lambda code=code: in_new_process(code))
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | {"NUMBA_CACHE_DIR": empty}
            cold = once(lambda code=code, environment=environment: in_new_process(code, env=environment))
        row(function, duration(warm), f"{warm / peer:.2f}", duration(cold))
    print(f"\nImporting PyOD's KNN takes {duration(peer)}.")
