"""A call is computed once, and never answered from what it no longer means."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from serving import SHOP, make_file, serving

from oddduck.server import settings
from oddduck.udfs.functions import knn_outliers
from oddduck.udfs.runtime.work import checkpoint

STORED = """
CREATE VIEW worst_sale AS SELECT id FROM odd_sales WHERE outlier_rank = 1;
CREATE MACRO noise() AS random();
CREATE VIEW noisy AS SELECT noise() AS x FROM range(50);
CREATE VIEW odd_noise AS FROM knn_outliers('noisy');
CREATE VIEW stamped AS SELECT id, now() AS seen FROM odd_sales;
CREATE MACRO all_sales() AS TABLE FROM sales;
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return make_file(tmp_path_factory.mktemp("cache") / "shop.duckdb", SHOP + STORED)


@pytest.fixture(scope="module")
def server(shop):
    with serving(shop) as running:
        yield running


@pytest.fixture
def runs(monkeypatch):
    """Grows by one whenever knn_outliers really runs."""
    runs, run = [], knn_outliers.run
    monkeypatch.setattr(knn_outliers, "run", lambda *arguments: runs.append(1) or run(*arguments))
    return runs


def test_filters_and_clients_share_one_run(server, runs):
    sql = "SELECT count(*) FROM knn_outliers('sales', k => %s) AS o WHERE o.id < %s"
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda bound: server.ask(sql, [3, bound]), range(20)))
    assert answers == [[(bound,)] for bound in range(20)]
    assert len(runs) == 1
    server.ask(sql, [4, 1])
    assert len(runs) == 2


def test_stored_views_use_the_cache(server, runs):
    for _ in range(3):
        assert server.ask("SELECT id FROM public.odd_sales WHERE amount > 100") == [(77,)]
        assert server.ask("SELECT name FROM worst_sale JOIN sales USING (id) JOIN customers c ON c.id = customer") == [
            ("Bo",)
        ]
    assert len(runs) <= 2


def test_a_cte_is_part_of_the_call(client, runs):
    sql = """WITH base AS (SELECT * FROM sales WHERE id < {}), picked AS (SELECT * FROM base),
        other AS (SELECT {}) SELECT count(*) FROM knn_outliers('picked'), other"""
    for bound, other in [(30, 1), (40, 1), (30, 2)]:
        assert client.execute(sql.format(bound, other)).fetchall() == [(bound,)]
    assert len(runs) == 2


@pytest.mark.parametrize(
    "sql",
    [
        "WITH sales AS (FROM public.sales LIMIT {}) SELECT count(*) FROM knn_outliers('sales')",
        "WITH odd_sales AS (FROM sales LIMIT {}) SELECT count(*) FROM odd_sales",
        "WITH sales AS (FROM public.sales LIMIT {}), s AS (FROM all_sales()) SELECT count(*) FROM knn_outliers('s')",
        "WITH s AS (FROM sales LIMIT 9) FROM (WITH s AS (FROM s LIMIT {}) SELECT count(*) FROM knn_outliers('s')) t",
        "WITH a AS (FROM knn_outliers('sales') LIMIT {}) SELECT count(*) FROM knn_outliers('a')",
        """WITH RECURSIVE b(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM b WHERE x < {})
            SELECT count(*) FROM knn_outliers('b', columns => ['x'])""",
    ],
)
def test_names_keep_their_meaning(client, sql):
    for count in (5, 6, 5):
        assert client.execute(sql.format(count)).fetchall() == [(count,)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM odd_noise",
        "SELECT * FROM knn_outliers('noisy')",
        "SELECT * FROM stamped",
        "WITH s AS (SELECT amount, current_date AS day FROM sales) SELECT * FROM knn_outliers('s')",
        "WITH s AS (SELECT * FROM sales TABLESAMPLE BERNOULLI (50)) SELECT * FROM knn_outliers('s')",
    ],
)
def test_what_depends_on_chance_or_the_clock_is_run_again(client, runs, sql):
    client.execute(sql)
    client.execute(sql)
    assert len(runs) == 2


def test_the_time_zone_is_part_of_the_call(client):
    sql = """WITH s AS (SELECT amount, hour(sold AT TIME ZONE 'UTC') AS h FROM sales)
        SELECT DISTINCT h FROM knn_outliers('s')"""
    assert client.execute(sql).fetchall() == [(0,)]
    client.execute("SET timezone = 'Asia/Tokyo'")
    assert client.execute(sql).fetchall() == [(9,)]


def test_asking_for_columns_runs_nothing(client, runs):
    for ending in ("LIMIT 0", "WHERE 1 = 0"):
        assert len(client.execute(f"SELECT * FROM knn_outliers('sales', k => 9) {ending}").description) == 9
    assert not runs


def test_a_waiting_client_takes_over_from_a_cancelled_one(server, monkeypatch):
    began, run = threading.Event(), knn_outliers.run

    def endless_at_first(source, options):
        if began.is_set():
            return run(source, options)
        list(source.batches())
        began.set()
        while True:
            checkpoint()
            time.sleep(0.01)

    monkeypatch.setattr(knn_outliers, "run", endless_at_first)
    sql = "SELECT count(*) FROM knn_outliers('sales', k => 7)"
    with server.connect() as first, ThreadPoolExecutor(2) as pool:
        cancelled = pool.submit(first.execute, sql)
        assert began.wait(30)
        waiting = pool.submit(server.ask, sql)
        first.cancel_safe()
        assert isinstance(cancelled.exception(30), psycopg.errors.QueryCanceled)
        assert waiting.result(30) == [(200,)]


def test_the_cache_is_bounded(shop, runs):
    sql = "WITH s AS (SELECT sin(i) AS x FROM range({}) r(i)) SELECT count(*) FROM knn_outliers('s', k => {})"
    with serving(shop, cache_megabytes=1) as small, small.connect() as client:
        for k, runs_so_far in [(1, 1), (2, 2), (1, 2), (3, 3), (1, 3), (2, 4)]:  # two fit
            assert client.execute(sql.format(6000, k)).fetchall() == [(6000,)]
            assert len(runs) == runs_so_far
        for _ in range(2):
            assert client.execute(sql.format(20_000, 1)).fetchall() == [(20_000,)]
        with small.listener.file.current().cursor("UTC") as cursor:
            kept = cursor.execute("SELECT estimated_size FROM duckdb_tables() WHERE schema_name = 'results'")
            assert kept.fetchall() == [(6000,), (6000,)]


def test_a_file_moved_into_place_is_served_at_once(tmp_path):
    path = make_file(tmp_path / "shop.duckdb")
    with serving(path) as server, server.connect() as client:
        assert client.execute("SELECT id FROM odd_sales LIMIT 1", prepare=True).fetchall() == [(77,)]
        make_file(tmp_path / "next.duckdb", SHOP.replace("i = 77", "i = 42")).replace(path)
        assert client.execute("SELECT id FROM odd_sales LIMIT 1", prepare=True).fetchall() == [(42,)]


@pytest.mark.parametrize(
    ("begin", "is_repeatable"),
    [
        ("BEGIN", False),
        ("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", True),
        ("START TRANSACTION; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", True),
        ("SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ; COMMIT; BEGIN", True),
        ("SET default_transaction_isolation = 'repeatable read'; BEGIN", True),
    ],
)
def test_a_repeatable_transaction_keeps_to_its_file(tmp_path, begin, is_repeatable):
    path = make_file(tmp_path / "shop.duckdb")
    with serving(path) as server, server.connect() as client:
        for statement in begin.split(";"):
            client.execute(statement)
        client.execute("SELECT count(*) FROM customers")
        make_file(tmp_path / "next.duckdb", SHOP.replace("i = 77", "i = 42")).replace(path)
        sql = "SELECT id FROM odd_sales LIMIT 1"
        assert server.ask(sql) == [(42,)]
        assert client.execute(sql).fetchall() == [(77 if is_repeatable else 42,)]
        client.execute("COMMIT")
        assert client.execute(sql).fetchall() == [(42,)]


@pytest.mark.parametrize("today", ["current_date", "now()::date", "(localtimestamp - interval '0 mons')::date"])
def test_a_call_until_today_follows_the_calendar(client, monkeypatch, today):
    sql = f"SELECT max(period)::date::text FROM period_outliers('sales', until => {today})"
    for day, seconds in [("2024-04-01", 1711929600), ("2024-04-02", 1712016000)]:
        monkeypatch.setattr(settings.Settings, "transaction_start", lambda self, seconds=seconds: seconds * 10**6)
        assert client.execute(sql).fetchall() == [(day,)]


def test_a_stored_view_until_today_is_not_kept(tmp_path):
    view = "CREATE VIEW loads AS FROM period_outliers('sales', every => 'year', until => current_date)"
    with serving(make_file(tmp_path / "shop.duckdb", SHOP + view)) as server:
        assert server.ask("SELECT max(period) = date_trunc('year', localtimestamp) FROM loads") == [(True,)]
        with server.listener.file.current().cursor("UTC") as cursor:
            assert not cursor.execute("FROM duckdb_tables() WHERE schema_name = 'results'").fetchall()


def test_the_old_table_is_part_of_the_call(client):
    sql = "WITH s AS (SELECT {} FROM sales) SELECT finding FROM outlier_changes('sales', 's', columns => ['amount'])"
    assert client.execute(sql.format("amount")).fetchall() == []
    assert client.execute(sql.format("weight")).fetchall() == [("added column: amount",)]


@pytest.mark.parametrize("call", ["outlier_cells('sales', model => 'm')", "outlier_findings('sales', model => m)"])
def test_the_model_is_part_of_the_call(client, call):
    sql = "WITH s AS (SELECT amount * {} AS amount FROM sales), m AS (FROM fit_outliers('s')) SELECT * FROM {}"
    usual, tiny = (client.execute(sql.format(factor, call)).fetchall() for factor in (1, 0.001))
    assert usual and usual != tiny
