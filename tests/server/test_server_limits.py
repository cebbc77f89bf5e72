"""Cancel, time-outs, streaming and the other limits: no client can hold up the rest."""

import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import psycopg
import pytest
from serving import eventually, serving

from oddduck.server import limits
from oddduck.udfs.bridge import calls
from oddduck.udfs.functions import knn_outliers
from oddduck.udfs.runtime.work import checkpoint

ENDLESS = "SELECT count(*) FROM range(1000000000000000) AS r(i) WHERE i % 7 = 8 + i"
ENDLESS_ROWS = "SELECT i, repeat('x', 100) FROM range(1000000000000000) AS r(i)"


@pytest.fixture
def endless_detection(monkeypatch):
    """Makes knn_outliers work until it is stopped. The events tell that it began, and that it ended."""
    began, ended = threading.Event(), threading.Event()

    def run(source, options):
        list(source.batches())
        began.set()
        try:
            while True:
                checkpoint()
                time.sleep(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(knn_outliers, "run", run)
    return began, ended


def test_cancel_stops_a_detection_and_the_connection_goes_on(client, endless_detection):
    began, ended = endless_detection
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(client.execute, "SELECT * FROM knn_outliers('sales', k => 11)")
        assert began.wait(30)
        client.cancel_safe()
        with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
            running.result(30)
    assert client.execute("SELECT count(*) FROM sales").fetchall() == [(200,)]
    assert ended.wait(30)
    assert not calls.running()


def test_a_vanished_client_s_work_stops(server, endless_detection):
    began, ended = endless_detection
    client = server.connect()
    client.pgconn.send_query_params(b"SELECT * FROM knn_outliers('sales', k => 12)", [])
    assert began.wait(30)
    assert server.ask("SELECT 1") == [(1,)]
    client.close()
    assert ended.wait(30)


def test_a_client_can_shorten_the_time_limit_but_not_lengthen_it(shop, client):
    client.execute("SET statement_timeout = '200ms'")
    with pytest.raises(psycopg.errors.QueryCanceled, match="timeout"):
        client.execute(ENDLESS)
    with serving(shop, statement_seconds=1) as hasty, hasty.connect() as other:
        other.execute("SET statement_timeout = 0")
        with pytest.raises(psycopg.errors.QueryCanceled, match="timeout"):
            other.execute(ENDLESS)
        assert other.execute("SELECT 1").fetchall() == [(1,)]


def test_an_error_after_many_rows_keeps_its_state(client):
    with pytest.raises(psycopg.errors.DivisionByZero):
        client.execute("SELECT 1 / (300000 - i) FROM range(400000) AS r(i)")
    assert len(client.execute("SELECT * FROM range(3) UNION ALL SELECT * FROM range(40000)").fetchall()) == 40003


def test_results_stream(client):
    rows = client.cursor().stream(ENDLESS_ROWS)
    assert [next(rows)[0] for _ in range(5000)] == list(range(5000))
    rows.close()
    assert client.execute("SELECT 1").fetchall() == [(1,)]


def test_a_cursor_is_closed_while_duckdb_s_threads_call_python(client):
    rows = "SELECT i / 7.0, (i % 99 || ' mons')::interval FROM range(1000000000) AS r(i)"
    for _ in range(3):
        client.execute(f"DECLARE c CURSOR WITH HOLD FOR {rows}")
        assert len(client.execute("FETCH 5 FROM c").fetchall()) == 5
        client.execute("CLOSE c")


def test_a_client_that_does_not_read_holds_up_nobody_and_little_memory(shop):
    with serving(shop) as server, server.connect() as stalled:
        stalled.pgconn.send_query(ENDLESS_ROWS.encode())
        assert select.select([stalled.fileno()], [], [], 30)[0]
        [writer] = [each.stream for each in server.listener.connections.values()]
        eventually(lambda: writer.transport.get_write_buffer_size() > 1 << 16)
        for _ in range(10):
            assert server.ask("SELECT count(*) FROM sales") == [(200,)]
        assert writer.transport.get_write_buffer_size() < 3 << 20
        stalled.close()


def test_connections_are_limited_and_silent_ones_do_not_count(shop):
    with serving(shop, connections=2) as server, socket.create_connection(("127.0.0.1", server.port)):
        with server.connect(), server.connect(), pytest.raises(psycopg.OperationalError, match="too many"):
            server.connect()
        eventually(lambda: not server.listener.connections)
        assert server.ask("SELECT 1") == [(1,)]


def test_size_and_depth_are_limited(client):
    text = "x" * limits.MESSAGE_BYTES
    nested = "(" * 5000 + "1" + ")" * 5000
    for sql, values in [(f"SELECT '{text}'", None), ("SELECT %s", [text]), (f"SELECT {nested}", None)]:
        with pytest.raises(psycopg.errors.ProgramLimitExceeded):
            client.execute(sql, values)
    assert client.execute("SELECT length(%s)", [text[1000:]]).fetchall() == [(len(text) - 1000,)]


def test_long_lists_and_chains_are_answered(client):
    listed = ", ".join(f"'{number}'" for number in range(5000))
    chain = "round(" * 12 + "amount" + " / (id - 4), 2) + 1" * 12
    later = "sold::timestamptz" + " + interval '1 day'" * 12
    sql = f"SELECT {chain}, {later} FROM sales WHERE id = 5 AND id IN ({listed})"
    assert client.execute(sql).fetchall() == [(57, datetime(2024, 1, 18, tzinfo=UTC))]


def test_open_cursors_and_prepared_statements_are_limited(client, monkeypatch):
    monkeypatch.setattr(limits, "PREPARED_STATEMENTS", 3)
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="prepared"):
        for number in range(4):
            client.execute(f"SELECT {number}", prepare=True)
    for number in range(limits.OPEN_RESULTS):
        client.execute(f"DECLARE c{number} CURSOR WITH HOLD FOR SELECT 1")
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="cursors"):
        client.execute("DECLARE one_more CURSOR WITH HOLD FOR SELECT 1")


def test_a_failed_cursor_never_looks_finished(client):
    client.execute(f"DECLARE c CURSOR WITH HOLD FOR {ENDLESS}; SET statement_timeout = 300")
    with pytest.raises(psycopg.errors.QueryCanceled):
        client.execute("FETCH ALL FROM c")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
        client.execute("FETCH ALL FROM c")
