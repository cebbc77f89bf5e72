"""Spark finds the cubes that DuckDB finds, and their rules select the same rows in Spark."""

import pytest
from pyspark.sql import functions as f

import oddduck
from oddduck import OddduckError
from oddduck.spark import search_cubes

RELATED = """
    SELECT
        i AS id,
        ['it''s', 'a\\b ${x}', NULL][1 + i % 3] AS "shop.name",
        hash(i, 1) % 1000 / 7 AS a,
        CASE i % 97 WHEN 0 THEN NULL WHEN 1 THEN 'nan' WHEN 2 THEN 'inf'
            ELSE a + hash(i, 2) % 60 END AS "`b` c",
        DATE '2024-01-01' + (a + hash(i, 3) % 90)::INTEGER AS day,
        (a + hash(i, 4) % 90)::INTEGER || ',5' AS amount
    FROM range(1500) AS r(i)
"""
EVERY_TYPE = """
    SELECT
        n > 40 AS flag,
        (n - 50)::TINYINT AS "select",
        9007199254740993 + n AS big,
        (n / 7)::FLOAT AS single,
        (n - 50) / 7 * 1e300 AS huge,
        n / 7 * 1e-300 AS tiny,
        (n / 8)::DECIMAL(30, 12) AS money,
        DATE '1969-12-01' + n AS day,
        TIMESTAMP '2024-03-31 01:00:00.000001' + to_minutes(n * 7) AS local,
        TIMESTAMPTZ '2024-03-31 01:00:00.5+00' + to_minutes(n * 7) AS instant,
        n || '.25' AS plain_text,
        CASE WHEN n = 3 THEN 'NA' WHEN n < 20 THEN '($' || n || ',000.50)'
            ELSE '$' || n || ',000.50' END AS marked_text,
        [n / 3, -n / 3] AS vector
    FROM (SELECT ((i + hash(i) % 40) % 100)::INTEGER AS n FROM range(400) AS r(i))
"""


def assert_rules_select_their_rows(data, cubes):
    assert cubes
    counted = data.select([f.count_if(f.expr(cube["rule"])) for cube in cubes]).first()
    assert [(cube["rule"], count) for cube, count in zip(cubes, counted, strict=True)] == [
        (cube["rule"], cube["row_count"]) for cube in cubes
    ]


def found_alike(con, spark, table, **parameters):
    found = search_cubes(spark, table, **parameters).toArrow().to_pylist()
    expected = oddduck.sparse_cubes("t", connection=con, dialect="spark", **parameters)
    assert found == expected.to_arrow_table().to_pylist()
    return found


def test_an_exact_search_by_group_leaves_the_session_as_it_was(con, spark, both):
    data = both(RELATED).cache()
    views = spark.catalog.listTables()
    cubes = found_alike(con, spark, data, per=["shop.name"], dims=2, ranges=3, cubes=None)
    assert len({cube["shop.name"] for cube in cubes}) == 3
    assert_rules_select_their_rows(data, cubes)
    assert spark.catalog.listTables() == views and data.storageLevel.useMemory


def test_near_copies_are_pruned_alike(con, spark, both):
    data = both(RELATED)
    settings = {"columns": ["a", "day", "`b` c"], "per": ["shop.name"], "dims": 3, "ranges": 3, "prune": True}
    assert 2 in {len(cube["columns"]) for cube in found_alike(con, spark, data, **settings)}


def test_a_genetic_search_of_a_named_view(con, spark, both):
    both(RELATED).createOrReplaceTempView("related")
    columns = ["a", "day", "`b` c"]
    found_alike(con, spark, "related", columns=columns, dims=2, method="genetic", restarts=1, generations=3)


def test_every_type_is_searched_alike_and_its_rules_run(con, spark, both):
    data = both(EVERY_TYPE).coalesce(1).cache()
    cubes = found_alike(con, spark, data, columns=data.columns, dims=2, ranges=3, cubes=150)
    assert len({name for cube in cubes for name in cube["columns"]}) == len(data.columns) + 1
    assert_rules_select_their_rows(data, cubes)


def test_rules_over_intervals_run_though_spark_cannot_search_them(con, spark):
    seconds = "(id * 7919 - 500000)"
    data = spark.range(200, numPartitions=1).selectExpr(
        "(id + id % 50) / 3 AS x", f"make_dt_interval(0, 0, 0, {seconds}) AS wait"
    )
    con.execute(
        f"CREATE TABLE t AS SELECT (id + id % 50) / 3 AS x, "
        f"make_timestamp({seconds} * 1000000) - make_timestamp(0) AS wait FROM range(200) AS r(id)"
    )
    cubes = oddduck.sparse_cubes("t", connection=con, dialect="spark", dims=2, ranges=3)
    assert_rules_select_their_rows(data, cubes.to_arrow_table().to_pylist())
    with pytest.raises(OddduckError, match="interval column 'wait'"):
        search_cubes(spark, data)


def test_no_rows_give_no_cubes(spark):
    found = search_cubes(spark, spark.sql("SELECT 1.5 AS x, DATE '2024-01-01' AS g WHERE false"), per=["g"])
    assert found.count() == 0 and found.dtypes[0] == ("g", "date")


def test_a_search_that_cannot_be_made_says_why(spark):
    with pytest.raises(OddduckError, match="nowhere"):
        search_cubes(spark, "nowhere")
    with pytest.raises(OddduckError, match="Did you mean 'dims'"):
        search_cubes(spark, spark.range(3), dim=2)
