"""Spark with one worker against two, and what a billion rows would cost at those rates."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb

from oddduck.spark import fit_outliers, score_outliers
from tests.spark.local_cluster import local_cluster

ROWS, COLUMNS, FILES, REPEATS = 4_000_000, 10, 8, 3


def run(rows: int = ROWS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), rows)
        timings = {workers: _timed(workers, folder) for workers in (1, 2)}
    print("| workers | fit | score | scored a second | speed-up | scoring a billion | worker-hours |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for workers, (fit, score) in timings.items():
        billion = score * 1e9 / rows
        print(
            f"| {workers} | {fit:.1f} s | {score:.1f} s | {rows / score:,.0f} | {timings[1][1] / score:.2f} "
            f"| {billion / 60:,.0f} min | {workers * billion / 3600:.2f} |"
        )
    print(
        f"\n{rows:,} rows of {COLUMNS} doubles in Parquet, after a warm-up; scoring is the best of {REPEATS} "
        "runs, and its output is discarded. A worker is an executor with one task at a time, in a JVM and "
        f"a Python process; all share this machine's {os.cpu_count()} cores with the driver. The last two "
        "columns scale the measured time in proportion to the rows."
    )


def _write(folder: Path, rows: int) -> None:
    """Columns that follow one hidden factor, with a broken value in every 10,000th row."""
    related = [f"hash(i) / 2e19 + hash(i * {2 * n + 3}) / 1e20 AS x{n}" for n in range(1, COLUMNS)]
    columns = ", ".join(["hash(i) / 2e19 + 3 * (i % 10000 = 0)::INTEGER AS x0", *related])
    for part in range(FILES):
        query = f"SELECT {columns} FROM range({part * rows // FILES}, {(part + 1) * rows // FILES}) AS r(i)"
        duckdb.sql(query).write_parquet(str(folder / f"{part}.parquet"))


def _timed(workers: int, folder: str) -> tuple[float, float]:
    with local_cluster(workers) as spark:
        data = spark.read.parquet(folder)
        model = fit_outliers(data)
        scoring = score_outliers(data, model).write.format("noop").mode("overwrite")
        scoring.save()
        return _seconds(lambda: fit_outliers(data)), min(_seconds(scoring.save) for _ in range(REPEATS))


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
