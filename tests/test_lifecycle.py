"""Calls that overlap, fail or are cut short."""

import contextlib
import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import psutil
import pytest
from helpers import load, rows, run_python
from threadpoolctl import threadpool_info, threadpool_limits

import oddduck
from oddduck.udfs.bridge import calls

COLUMNS = ", ".join(f"hash(i * 60 + {j}) / 1e19 AS c{j}" for j in range(60))
WIDE = f"CREATE VIEW wide AS SELECT {COLUMNS} FROM range(?) AS r(i)"
# Each would take minutes.
ENDLESS = {
    "knn": (90_000, "FROM knn_outliers('wide', k => 30000)"),
    "lof": (90_000, "FROM lof_outliers('wide', k => 1000, metric => 'manhattan')"),
    "lesod": (100_000, "FROM lesod_outliers('wide')"),
    "exact cubes": (20_000, "FROM sparse_cubes('wide', dims => 5, method => 'exact')"),
    "outliers": (10**11, "FROM outliers('wide', top => 5)"),
}


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "oddduck"]


@pytest.fixture
def t(con):
    load(con, np.random.default_rng(0).normal(size=(5000, 3)), id=np.arange(5000))


@pytest.mark.parametrize(("count", "query"), ENDLESS.values(), ids=ENDLESS)
def test_interrupt_stops_the_work_and_leaves_the_connection_usable(con, count, query):
    con.execute(WIDE.replace("?", str(count)))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(rows, con, query)
        wait_until(lambda: running.done() or calls.running())
        time.sleep(1)  # well into the work
        wait_until(lambda: con.interrupt() or running.done())
        with pytest.raises(duckdb.InterruptException):
            running.result()
    assert rows(con, "WITH t AS (FROM unnest([1, 9])) SELECT count(*) FROM knn_outliers('t')") == [(2,)]
    wait_until(lambda: not workers())


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_the_work_on_any_thread():
    count, query = ENDLESS["knn"]
    printed = run_python(f"""
        import os, signal, threading, time, oddduck
        from oddduck.udfs.bridge import calls

        def press():
            while not calls.running():
                time.sleep(0.01)
            time.sleep(1)
            os.kill(os.getpid(), signal.SIGINT)

        con = oddduck.connect()
        con.execute({WIDE.replace("?", str(count))!r})
        for threads in (1, 8, 8):
            con.execute(f"SET threads = {{threads}}")
            signal.signal(signal.SIGINT, signal.default_int_handler)  # as a notebook does for each cell
            threading.Thread(target=press).start()
            try:
                con.execute({query!r}).fetchall()
            except BaseException as error:
                print("interrupt" in repr(error).lower(), con.execute("SELECT 42").fetchall(), calls.running())
        """)
    assert printed == "True [(42,)] []\n" * 3


def test_a_thousand_queries_leave_memory_flat(con, t):
    queries = [
        "SELECT max(outlier_score) FROM knn_outliers('t')",
        "FROM knn_outliers('t') LIMIT 1",
        "FROM knn_outliers('t', k => 9999)",
        "SELECT if(id = 3000, error('aborted'), outlier_score) FROM knn_outliers('t')",
        "WITH u AS (SELECT if(id = 3000, error('aborted'), c00) AS x FROM t) FROM knn_outliers('u')",
    ]

    def memory_after(count):
        for index in range(count):
            with contextlib.suppress(duckdb.InvalidInputException):
                rows(con, queries[index % len(queries)])
        gc.collect()
        return np.array([len(gc.get_objects()), psutil.Process().memory_info().rss])

    warm = memory_after(100)
    objects, size = memory_after(1000) - warm
    assert objects < 500  # a call that is kept holds dozens
    assert size < 100e6  # the allocator alone moves this by tens of MB
    wait_until(lambda: len(workers()) <= 1)


def test_a_connection_that_is_gone_frees_its_calls():
    con = oddduck.connect()
    con.execute("CREATE TABLE t AS SELECT sin(i) AS x FROM range(9000) AS r(i)")
    with pytest.raises(duckdb.Error, match="aborted"):
        rows(con, "WITH u AS (SELECT if(x > 0.999, error('aborted'), x) AS x FROM t) FROM knn_outliers('u')")
    del con
    gc.collect()
    wait_until(lambda: not workers())


def test_eight_cursors_at_once(con, t):
    functions = ["knn_outliers", "outliers", "cube_outliers", "lesod_outliers"] * 2
    queries = [f"SELECT id, outlier_score FROM {function}('t', top => 20)" for function in functions]
    expected = [rows(con, query) for query in queries]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda query: rows(oddduck.register(con.cursor()), query), queries * 2)) == expected * 2


@pytest.mark.parametrize("threads", [1, 4])
def test_several_calls_in_one_query(con, t, threads):
    con.execute(f"SET threads = {threads}")
    one, two = (rows(con, f"SELECT outlier_score FROM {call}") for call in ("knn_outliers('t')", "outliers('t')"))
    both = (
        "SELECT a.outlier_score, b.outlier_score FROM knn_outliers('t') a JOIN outliers('t') b USING (id) ORDER BY id"
    )
    assert rows(con, both) == [a + b for a, b in zip(one, two, strict=True)]
    twice = "SELECT outlier_score FROM (FROM knn_outliers('t') UNION ALL FROM knn_outliers('t')) ORDER BY id"
    assert rows(con, twice) == [row for row in one for _ in range(2)]
    assert (
        rows(
            con,
            "WITH u AS (FROM outliers('t')) SELECT outlier_score FROM knn_outliers('u', exclude => ['is_outlier'])",
        )
        == one
    )


def test_views_and_prepared_statements_see_new_rows(con, t):
    con.execute("""CREATE TEMP VIEW oddest AS SELECT id FROM knn_outliers('t', top => 1);
        PREPARE again AS SELECT id FROM outliers('t', top => 1)""")
    for new in (5000, 5001):
        con.execute(f"INSERT INTO t VALUES (0, 0, {1000 ** (new - 4999)}, {new})")
        assert rows(con, "FROM oddest") == rows(con, "EXECUTE again") == [(new,)]


def test_a_macro_of_the_users_can_pass_parameters_on(con, t):
    con.execute("CREATE TEMP MACRO oddest(name, n) AS TABLE FROM knn_outliers(name, top => n)")
    assert rows(con, "FROM oddest('t', 3)") == rows(con, "FROM knn_outliers('t', top => 3)")


def test_the_limit_on_numpys_threads_is_lifted(con):
    con.execute("CREATE TABLE t AS SELECT sin(i) AS x, x + sin(i * i) / 9 AS y FROM range(5000) AS r(i)")
    with threadpool_limits(3, "blas"):
        rows(con, "FROM outliers('t'), knn_outliers('t', top => 1)")
        assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {3}
