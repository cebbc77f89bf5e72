"""A call inside a larger query gives what its stored result would."""

import duckdb
import pytest
from helpers import rows

SHAPES = [
    "SELECT count(*) FROM {0}",
    "SELECT id, outlier_score FROM {0} WHERE id = 77 OR outlier_score > 1",
    "SELECT id, outlier_score FROM {0} LIMIT 5 OFFSET 20",
    "SELECT id, outlier_score FROM {0} UNION ALL SELECT id, outlier_score FROM {0}",
    "SELECT id, outlier_score FROM few LEFT JOIN {0} USING (id)",
    "SELECT id FROM few WHERE id IN (SELECT id FROM {0} WHERE outlier_score > 0.1)",
    "WITH c AS NOT MATERIALIZED (FROM {0}) SELECT id, b.outlier_score FROM c JOIN c AS b USING (id) ORDER BY 1 LIMIT 9",
    "WITH c AS (FROM {0}) SELECT id, (SELECT max(outlier_score) FROM c WHERE c.id <= few.id) FROM few",
    "PIVOT (SELECT g, outlier_score FROM {0}) ON g USING max(outlier_score)",
    "PREPARE p AS SELECT id, outlier_score FROM {0} WHERE id < $1; EXECUTE p(5); EXECUTE p(900)",
]
CORRELATED = [
    "SELECT id FROM t WHERE EXISTS (FROM {0} AS o WHERE o.id = t.id AND outlier_score > 0.1)",
    "SELECT id FROM (SELECT 5 AS id) AS one WHERE EXISTS (FROM {0} AS o WHERE o.id = one.id)",
    "SELECT id, best FROM few, LATERAL (SELECT max(outlier_score) AS best FROM {0} AS o WHERE o.g = few.id % 3)",
]


@pytest.fixture(
    params=[
        "outliers('t')",
        "knn_outliers('t', top => 40, per => ['g'])",
        "lof_outliers('t')",
        "score_outliers('t', 'm')",
    ]
)
def call(con, request):
    con.execute(f"""
        SET memory_limit = '600MB'; SET max_temp_directory_size = '0MB';
        CREATE TABLE t AS SELECT i AS id, sin(i) AS a, a + cos(7 * i) / 9 AS b, i % 3 AS g FROM range(3000) r(i);
        CREATE TABLE few AS SELECT i * 131 AS id FROM range(20) r(i);
        CREATE TABLE m AS FROM fit_outliers('t');
        CREATE TABLE stored AS FROM {request.param}""")
    return request.param


def assert_as_if_stored(con, shape, call):
    found, expected = (sorted(map(repr, rows(con, shape.format(source)))) for source in (call, "stored"))
    assert found == expected, shape


def test_a_call_is_a_table(con, call):
    for shape in SHAPES:
        assert_as_if_stored(con, shape, call)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_correlated_subquery_works_or_says_what_to_do(con, call, threads):
    con.execute(f"SET threads = {threads}")
    for shape in CORRELATED:
        if duckdb.__version__.startswith("1."):
            assert_as_if_stored(con, shape, call)
        else:
            with pytest.raises(duckdb.Error, match="Call it in a WITH clause"):
                rows(con, shape.format(call))
        assert_as_if_stored(con, "WITH found AS (FROM {0}) " + shape.format("found"), call)
