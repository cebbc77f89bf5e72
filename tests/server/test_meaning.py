"""A client's SQL means what it does in Postgres."""

import re
from collections import Counter
from decimal import Decimal

import duckdb
import psycopg
import pytest
from postgres_answers import ANSWERS
from serving import make_file, serving

import oddduck


def as_compared(text):
    """Numbers by value: DuckDB does not pad a quotient with zeros."""
    return Decimal(text) if text and re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", text) else text


@pytest.fixture(scope="module")
def client(server):
    with server.connect() as connection:
        yield connection


@pytest.mark.parametrize(("sql", "answer"), ANSWERS)
def test_answers_as_postgres_does(client, sql, answer):
    value = client.execute(f"SELECT {sql}").pgresult.get_value(0, 0)
    assert as_compared(value if value is None else value.decode()) == as_compared(answer)


def test_headings(client):
    sql = """SELECT 1, count(*), 1 AS Foo, 1 AS "Bar", max(id)::text, 1::int, CASE WHEN true THEN 1 END,
        sum(id) / 2, upper('a') FROM sales"""
    names = ["?column?", "count", "foo", "Bar", "max", "int4", "case", "?column?", "upper"]
    assert [column.name for column in client.execute(sql).description] == names
    around_a_star = client.execute("SELECT id + 1, *, lower(name), id FROM customers").description
    assert [column.name for column in around_a_star] == ["?column?", "id", "name", "lower", "id"]


@pytest.mark.parametrize(
    "source",
    [
        "sales",
        "public.sales",
        '"public"."sales"',
        "oddduck.public.SALES",
        'archive."Old Sales"',
        "knn_outliers('public.sales')",
        "public.knn_outliers(sales)",
        """knn_outliers('archive."Old Sales"')""",
        "(WITH sales AS (SELECT * FROM public.sales) SELECT * FROM knn_outliers('sales')) AS inner_query",
    ],
)
def test_names(client, source):
    assert client.execute(f"SELECT count(*) FROM {source}").fetchall() == [(200,)]


def test_columns_can_be_qualified_by_schema(client):
    sql = "SELECT public.odd_sales.id FROM public.odd_sales WHERE odd_sales.outlier_rank = 1"
    assert client.execute(sql).fetchall() == [(77,)]


def test_duckdb_spellings_of_the_documentation_work(client):
    sql = "FROM knn_outliers('sales', top := 1, columns => ['amount'], exclude => '{id}')"
    assert [row[0] for row in client.execute(sql)] == [77]
    assert client.execute("SELECT * EXCLUDE (id) FROM customers WHERE id = 1").fetchall() == [("Ann",)]
    assert client.execute("SELECT list_transform([1, 2], x -> x * 2)").fetchall() == [([2, 4],)]
    assert client.execute("VALUES (1, 'a')").fetchall() == [(1, "a")]
    assert len(client.execute("TABLE customers").fetchall()) == 2


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * EXCLUDE (tags) REPLACE (amount * 2 AS amount) FROM sales ORDER BY id",
        "SELECT min(COLUMNS(*)) FROM customers",
        "SELECT customer, sum(amount), list(id ORDER BY id)[2], max(id, 2) FROM sales GROUP BY ALL",
        "SELECT id + 1 AS next, next * 2 FROM sales QUALIFY row_number() OVER (ORDER BY id) = 3",
        "SELECT list_reverse([1, 2]), ({'a': 7}).a, ('a').upper(), format('{:.2f}', 1.5), if(true, 1, 2)",
        "SELECT sold + INTERVAL (id) HOUR, strftime(sold, '%Y'), date_trunc('weeks', sold) FROM sales WHERE id = 3",
        "SELECT unnest([{'a': 1, 'b': 2}], recursive := true)",
        "SELECT lag(nullif(id, 1) IGNORE NULLS) OVER (ORDER BY id) FROM sales",
        "SELECT * FROM (SELECT customer, amount FROM sales) PIVOT (sum(amount) FOR customer IN (1, 2))",
        "SELECT 1 AS a UNION ALL BY NAME SELECT 2 AS b",
        "SELECT d.column FROM outliers('sales', top => 1) AS o, unnest(o.outlier_details) AS u(d)",
        """SELECT key FROM json_each('{"a": {"b": 1}}', '$.a')""",
    ],
)
def test_duckdb_s_own_syntax_and_functions(client, shop, sql):
    with oddduck.connect(shop, read_only=True) as con:
        assert Counter(map(str, client.execute(sql))) == Counter(map(str, con.execute(sql).fetchall()))


def test_a_batch_keeps_its_statements_as_written(client):
    cursor = client.execute("SELECT {'a': ';'} AS s; -- one; two\n SHOW timezone; /* ; */ SELECT 7 / 2;;")
    assert [each.fetchall() for each in cursor.results()] == [[({"a": ";"},)], [("UTC",)], [(3,)]]


@pytest.mark.parametrize("sql", ["to_char(1.5, '99D9')", "to_char(now(), 'DDth')", "'a' SIMILAR TO 'a' ESCAPE '#'"])
def test_what_cannot_be_translated_is_an_error(client, sql):
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        client.execute(f"SELECT {sql}")


def test_errors_name_their_cause(client):
    with pytest.raises(psycopg.errors.UndefinedTable, match="sails"):
        client.execute("SELECT * FROM outliers('sails')")
    with pytest.raises(psycopg.Error, match="Did you mean 'amount'"):
        client.execute("SELECT * FROM knn_outliers('sales', columns => ARRAY['amuont'])")
    with pytest.raises(psycopg.errors.SyntaxError):
        client.execute("SELECT (1")


def test_the_search_path_finds_other_schemas(server):
    with server.connect(options="-csearch_path=archive") as client:
        sql = """SELECT current_schema(), count(*) FROM "Old Sales" JOIN knn_outliers('Old Sales') USING (id)"""
        assert client.execute(sql).fetchall() == [("archive", 200)]
        assert client.execute('WITH "Old Sales" AS (SELECT 1) SELECT * FROM "Old Sales"').fetchall() == [(1,)]
        visible = "SELECT relname FROM pg_class WHERE pg_table_is_visible(oid)"
        assert client.execute(visible).fetchall() == [("Old Sales",)]
        client.execute("SET search_path TO memory, system, pg_catalog")
        for table in ('"Old Sales"', "duckdb_views"):
            with pytest.raises(psycopg.errors.UndefinedTable):
                client.execute(f"SELECT * FROM {table}")


def test_awkward_names(tmp_path):
    stored = """
        CREATE TABLE "É" AS SELECT 1 AS x; CREATE TABLE "é" AS SELECT 2 AS x;
        CREATE TABLE "a ""b"" AS c" AS SELECT 3 AS x; CREATE VIEW "v AS ""w" (x) AS SELECT 4;
        CREATE SCHEMA public; CREATE TABLE public."select" AS SELECT 5 AS x;
        CREATE TABLE "it's a.b" AS SELECT 6 AS x;
    """
    names = ['"É"', '"é"', '"a ""b"" AS c"', '"v AS ""w"', '"select"', '"it\'s a.b"']
    with serving(make_file(tmp_path / "my shop's.v2.duckdb", stored)) as server, server.connect() as client:
        for x, name in enumerate(names, 1):
            assert client.execute(f"SELECT * FROM {name}, public.{name} AS again").fetchall() == [(x, x)]
            if '""' in name and duckdb.__version__.startswith("1."):
                with pytest.raises(psycopg.errors.InvalidName):
                    client.execute("SELECT x FROM knn_outliers(%s)", [name])
            else:
                assert client.execute("SELECT x FROM knn_outliers(%s)", [name]).fetchall() == [(x,)]
        assert client.execute("WITH columns AS (SELECT 1) SELECT * FROM columns").fetchall() == [(1,)]
        assert len(client.execute("SELECT * FROM pg_class").fetchall()) == len(names)


def test_an_empty_file_is_served(tmp_path):
    with serving(make_file(tmp_path / "memory.duckdb", "")) as server:
        assert server.ask("SELECT count(*) FROM information_schema.columns") == [(0,)]


@pytest.mark.parametrize("binary", [False, True])
def test_types_of_sums_and_numerics(client, binary):
    sql = """SELECT sum(id), sum(id::bigint), sum(id::ubigint), sum(id::hugeint), sum(amount), sum(weight),
        max(weight)::numeric FROM sales"""
    amount = 9000 + sum(10 + i * 37 % 50 for i in range(200) if i != 77)
    row = client.execute(sql, binary=binary).fetchone()
    assert row == (19900, 19900, 19900, 19900, amount, 598, 5)
    assert list(map(type, row)) == [int, Decimal, Decimal, Decimal, Decimal, float, Decimal]
