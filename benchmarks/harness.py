"""What the timing sections share: tables, clocks and printing."""

import ctypes
import subprocess
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import duckdb
import numpy as np
import psutil
import pyarrow as pa

import oddduck

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SPLITS = {"held out": DATA / "untuned", "tuning": DATA}  # no setting is chosen on the first
SPEED_SETS = ("cover", "http", "shuttle", "aloi", "campaign", "mnist")
Connection = duckdb.DuckDBPyConnection


def connect() -> Connection:
    return oddduck.connect().execute("SET enable_progress_bar = false")


def store(con: Connection, matrix: np.ndarray) -> None:
    """Make a [row, column] matrix the table t."""
    con.register("matrix", pa.table({f"c{index}": values for index, values in enumerate(matrix.T)}))
    con.execute("CREATE OR REPLACE TABLE t AS FROM matrix").unregister("matrix")


def speed_sets(con: Connection) -> Iterable[str]:
    """Make each speed set the table t in turn."""
    if not DATA.is_dir():
        print("The speed sets need ../shared/data.\n")
        return
    for name in SPEED_SETS:
        con.execute(
            "CREATE OR REPLACE TABLE t AS SELECT * EXCLUDE (label) FROM read_parquet(?)",
            [f"{DATA}/adbench/{name}.parquet"],
        )
        yield name


def export(con: Connection) -> np.ndarray:
    """The table t as a peer gets it."""
    return np.column_stack(list(con.sql("FROM t").fetchnumpy().values()))


def shape(con: Connection) -> str:
    rows, columns = con.table("t").shape
    return f"{rows:,} x {columns}"


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds(work: Callable[[], object]) -> float:
    """The best of up to seven runs, or fewer once they have taken three seconds. The first may be cold."""
    times = [once(work), once(work)]
    while len(times) < 7 and sum(times[1:]) < 3:
        times.append(once(work))
    return min(times)


def sql_seconds(con: Connection, query: str) -> float:
    """The whole statement, from its text to its fetched result."""
    return seconds(lambda: con.sql(query).to_arrow_table())


def peak_megabytes(work: Callable[[], object]) -> float:
    """How far the process's memory rises during `work`, sampled every millisecond."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)  # or what earlier runs freed would be used again unseen
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(0.001):
            samples.append(process.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        work()
    finally:
        done.set()
        sampler.join()
    return (max(samples) - samples[0]) / 1e6


def in_new_process(code: str, **options: object) -> str:
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def geometric_mean(ratios: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(ratios)))))


def duration(taken: float) -> str:
    return f"{taken * 1e3:.0f} ms" if taken < 1 else f"{taken:.2f} s" if taken < 10 else f"{taken:,.0f} s"


def header(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")
