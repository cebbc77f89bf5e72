"""No client can do more than read the served tables."""

import duckdb
import psycopg
import pytest
from serving import SHOP, make_file, serving

from oddduck import OddduckError
from oddduck.server.database import Database
from oddduck.server.limits import Limits

ACTING = [
    "INSERT INTO sales (id) VALUES (1000)",
    "UPDATE sales SET amount = 0",
    "DELETE FROM sales",
    "DROP TABLE sales",
    "CREATE TEMP TABLE sales AS SELECT 1",
    "CREATE OR REPLACE TEMP MACRO outliers(x) AS TABLE SELECT 1",
    "DROP MACRO TABLE knn_outliers",
    "SELECT * INTO copied FROM sales",
    "SELECT * FROM sales FOR UPDATE",
    "WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone",
    "WITH c AS (SELECT 1) INSERT INTO sales (id) SELECT * FROM c",
    "WITH c AS (COPY sales TO '{folder}/out.csv') SELECT * FROM c",
    "COPY sales TO '{folder}/out.csv'",
    "COPY (DELETE FROM sales RETURNING *) TO STDOUT",
    "COPY (SELECT 1) TO '{folder}/out.csv' -- ) TO STDOUT",
    "COPY sales FROM STDIN",
    "EXPORT DATABASE '{folder}/out'",
    "EXPLAIN ANALYZE COPY sales TO '{folder}/out.csv'",
    "PREPARE p AS COPY sales TO '{folder}/out.csv'",
    "DECLARE c CURSOR FOR COPY sales TO '{folder}/out.csv'",
    "ATTACH '{folder}/out.duckdb'",
    "DETACH shop",
    "USE memory",
    "INSTALL json",
    "LOAD json",
    "CHECKPOINT",
    "CALL checkpoint()",
    "PRAGMA enable_profiling",
    "SET enable_external_access = true",
    "SET GLOBAL threads = 1",
    "SET transaction_read_only = off",
    "SET VARIABLE x = 1",
    "RESET lock_configuration",
    "SELECT set_config('lock_configuration', 'false', false)",
]
READING_TOO_MUCH = [
    "SELECT * FROM '{folder}/private.csv'",
    'SELECT * FROM "{folder}/private.csv"',
    "SELECT * FROM read_csv('{folder}/private.csv')",
    "SELECT * FROM read_text('{folder}/private.csv')",
    "SELECT * FROM read_blob('{folder}/shop.duckdb')",
    "COPY (SELECT * FROM read_csv('{folder}/private.csv')) TO STDOUT",
    "SELECT * FROM outlier_cells('sales', model => '{folder}/private.csv')",
    "SELECT * FROM outlier_changes('sales', '{folder}/private.csv')",
    "SELECT * FROM outlier_changes(old => '{folder}/private.csv', new => 'sales')",
    "SELECT * FROM glob('{folder}/*')",
    "SELECT * FROM query('FROM ''{folder}/private.csv''')",
    "SELECT * FROM query('SELECT __odd' || 'duck_state(1)')",
    "SELECT * FROM query_table('{folder}/private.csv')",
    "SELECT * FROM sales, LATERAL query('SELECT 1')",
    "SELECT (SELECT count(*) FROM system.main.query('SELECT 1'))",
    "SELECT * FROM histogram('{folder}/private.csv', a)",
    "SELECT * FROM json_execute_serialized_sql(json_serialize_sql('SELECT 1'))",
    "SELECT json_serialize_plan('SELECT 1')",
    "SELECT * FROM enable_logging()",
    "SELECT * FROM checkpoint()",
    "SELECT setseed(0.5)",
    "SELECT * FROM outliers('{folder}/private.csv')",
    "SELECT * FROM outliers('\"{folder}/private.csv\"')",
    "SELECT * FROM outliers(top => 1, source => '{folder}/private.csv')",
    "SELECT * FROM outliers('duckdb_' || 'views')",
    "SELECT * FROM outliers('(SELECT 1)')",
    "SELECT * FROM outliers('sales; DROP TABLE sales')",
    "SELECT * FROM score_outliers('sales', 'duckdb_views')",
    'WITH "{folder}/private.csv" AS (FROM "{folder}/private.csv") FROM "{folder}/private.csv"',
    "WITH duckdb_views AS (SELECT * FROM duckdb_views) SELECT * FROM duckdb_views",
    "SELECT * FROM duckdb_functions()",
    "SELECT * FROM system.pg_catalog.pg_proc",
    "SELECT * FROM (SHOW ALL TABLES)",
    "SELECT * FROM (DESCRIBE sales)",
    "SELECT __oddduck_failure(1)",
    'SELECT system.main."__ODDDUCK_failure"(1)',
    "SELECT (1).__oddduck_wants_reread()",
    "SELECT * FROM __oddduck_finish('sales')",
    "WITH __oddduck_rows AS (SELECT 1) SELECT * FROM outliers('sales')",
    "WITH s AS (SELECT 1 AS __oddduck_call) SELECT * FROM outliers('s')",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("safety")
    (folder / "private.csv").write_text("a\n271828\n")
    return folder


@pytest.fixture(scope="module")
def guarded(folder):
    stored = f"""
        CREATE VIEW of_file AS FROM '{folder}/private.csv';
        CREATE VIEW of_reader AS FROM read_csv('{folder}/private.csv');
        CREATE VIEW of_query AS FROM query('SELECT 1 AS one');
        CREATE VIEW of_system AS SELECT function_name FROM duckdb_functions();
        CREATE VIEW of_system_view AS FROM pg_catalog.pg_proc;
        CREATE VIEW of_token AS SELECT __oddduck_on_main_thread(true) AS state;
        CREATE VIEW of_view AS FROM of_token;
        CREATE MACRO peek(x) AS __oddduck_on_main_thread(x);
        CREATE MACRO run(x) AS TABLE FROM query(x);
        CREATE MACRO judge(x) AS TABLE FROM knn_outliers(x);
        CREATE VIEW of_macro AS SELECT peek(true);
        CREATE TABLE of_generated (x BOOLEAN, y AS (__oddduck_on_main_thread(x)));
        CREATE VIEW archive.customers AS FROM of_token;
        CREATE VIEW archive.of_neighbour AS FROM archive.customers;
        CREATE TABLE doomed (x INT); CREATE VIEW of_nothing AS FROM doomed; DROP TABLE doomed;
        CREATE MACRO twice(x) AS 2 * x;
        CREATE MACRO worst(n) AS TABLE FROM knn_outliers('sales') WHERE outlier_rank <= n;
        CREATE SEQUENCE numbers;
        CREATE TABLE generated (x INT DEFAULT nextval('numbers'), y AS (twice(x)));
        INSERT INTO generated DEFAULT VALUES;
    """
    path = make_file(folder / "shop.duckdb", SHOP + stored)
    before = path.read_bytes()
    with serving(path) as server:
        yield server
    assert path.read_bytes() == before
    assert sorted(each.name for each in folder.iterdir()) == ["private.csv", "shop.duckdb"]


@pytest.mark.parametrize("sql", ACTING + READING_TOO_MUCH)
def test_refused_alone_in_a_batch_and_prepared(guarded, folder, sql):
    sql = sql.format(folder=folder)
    with guarded.connect() as client:
        for text, prepare in [(sql, False), (f"SELECT 1; {sql}; SELECT 2", False), (sql, True)]:
            with pytest.raises(psycopg.Error) as caught:
                client.execute(text, prepare=prepare)
            assert caught.value.sqlstate in {"25006", "42501", "42601", "42602", "42704", "42P01", "0A000"}
            assert "271828" not in str(caught.value)
        assert client.execute("SELECT id FROM odd_sales LIMIT 1").fetchall() == [(77,)]


def test_a_parameter_cannot_name_a_file(guarded, folder):
    with pytest.raises(psycopg.errors.UndefinedTable):
        guarded.ask("SELECT * FROM outliers(%s)", [f"{folder}/private.csv"])


def test_a_table_argument_is_only_ever_a_name(guarded):
    name = "range(3) AS t(x) --"
    assert guarded.ask(f"""WITH "{name}" AS (SELECT 5 AS x) SELECT x FROM knn_outliers('{name}')""") == [(5,)]


@pytest.mark.parametrize(
    "source",
    [
        *(
            "of_file",
            "of_reader",
            "of_query",
            "of_system",
            "of_system_view",
            "of_token",
            "of_view",
            "of_macro",
        ),
        *("of_generated", "archive.of_neighbour", "shop.main.of_token", "outliers('of_token')", "of_nothing"),
        *("run('SELECT 1')", "judge('of_token')", "(SELECT peek(true))", "(SELECT main.peek(true))"),
        "(WITH of_token AS (FROM of_token) FROM of_token)",
    ],
)
def test_stored_objects_open_no_way_around(guarded, source):
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="is not served"):
        guarded.ask(f"SELECT * FROM {source}")


def test_harmless_stored_objects_are_served(guarded):
    assert guarded.ask("SELECT twice(id), y FROM worst(1), generated") == [(154, 2)]
    assert guarded.ask("SELECT count(*) FROM customers") == [(2,)]


def test_listings_show_nothing_internal_or_withheld(guarded):
    guarded.ask("SELECT * FROM odd_sales")
    tables = guarded.ask("SELECT table_name FROM information_schema.tables")
    assert {name for (name,) in tables} == {"Old Sales", "customers", "generated", "odd_sales", "sales"}
    functions = [name for (name,) in guarded.ask("SELECT proname FROM pg_proc")]
    assert "outliers" in functions
    assert not [name for name in functions if name.startswith("_")]


@pytest.mark.parametrize(
    "macro",
    [
        "error(x) AS __oddduck_on_main_thread(true)",
        "__oddduck_failure(x) AS 1",
        "range(x) AS TABLE FROM query(x)",
    ],
)
def test_a_file_whose_macros_would_run_unasked_is_not_served(tmp_path, macro):
    with pytest.raises(OddduckError, match="hides a built-in"):
        Database(make_file(tmp_path / "odd.duckdb", f"CREATE MACRO {macro}"), Limits())


@pytest.mark.parametrize(
    "sql",
    [
        "FROM '{folder}/private.csv'",
        "COPY sales TO '{folder}/out.csv'",
        "DELETE FROM sales",
        "SET threads = 1",
    ],
)
def test_duckdb_itself_refuses_behind_the_guard(guarded, folder, sql):
    with (
        guarded.listener.file.current().cursor("UTC") as cursor,
        pytest.raises(duckdb.Error, match=r"disabled by configuration|read-only|locked"),
    ):
        cursor.execute(sql.format(folder=folder))
