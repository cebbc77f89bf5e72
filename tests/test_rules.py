"""A rule selects exactly its cube's rows, whatever the types, and all three ways of counting agree."""

import duckdb
import pytest
import sqlglot
from cube_reference import call
from helpers import rows

from oddduck.api.cube_search import search_cubes

# Each rises strictly with n, which runs from 0 to 39.
RISING = {
    "tinyint": "(n - 20)::TINYINT",
    "bigint beyond doubles": "-9223372036854775808 + n",
    "ubigint": "(18446744073709551576 + n)::UBIGINT",
    "hugeint": "'-170141183460469231731687303715884105728'::HUGEINT + n",
    "uhugeint": "'340282366920938463463374607431768211416'::UHUGEINT + n::UHUGEINT",
    "bignum": "('1' || repeat('0', 50) || (n + 10))::BIGNUM",
    "float": "(n / 7 - 2)::FLOAT",
    "double": "(n - 20) / 7",
    "neighbouring doubles": "1 + n * pow(2, -52)",
    "extreme doubles": "pow(10, n * 15 - 300)",
    "decimal": "(n * 0.25 - 5)::DECIMAL(5, 2)",
    "tiny decimal": "(n * 0.000000001)::DECIMAL(18, 9)",
    "wide decimal": "('12345678901234567890.1234567890123456' || (n + 10))::DECIMAL(38, 18)",
    "date": "DATE '2020-02-20' + n::INT",
    "ancient date": "DATE '0001-01-01' + (n::INT - 20) * 200",
    "far date": "DATE '9999-01-01' + n::INT * 200",
    "timestamp": "TIMESTAMP '2500-01-01' + to_microseconds(n)",
    "timestamp_s": "(TIMESTAMP '2020-01-01' + to_seconds(n * 10))::TIMESTAMP_S",
    "timestamp_ms": "(TIMESTAMP '1969-12-31 23:59:59' + to_milliseconds(n * 50))::TIMESTAMP_MS",
    "timestamp_ns": "make_timestamp_ns(1700000000000000000 + n)",
    "timestamptz over a clock change": "TIMESTAMPTZ '2021-11-07 04:00:00+00' + to_minutes(n * 5)",
    "timestamptz before zones": "TIMESTAMPTZ '1850-01-01 00:00:00+00' + to_seconds(n)",
    "time": "CASE n WHEN 39 THEN TIME '24:00:00' ELSE TIME '10:00:00' + to_milliseconds(n * 250) END",
    "time_ns": "('10:00:00.0000000' || (n + 10))::TIME_NS",
    "timetz": "format('{:02}:{:02}:00+{:02}', 5 + n % 3, n, n % 3)::TIMETZ",
    "interval": "CASE n % 2 WHEN 0 THEN to_days(n::INT * 20) ELSE to_hours(n * 480) END",
    "long interval": "to_years(5000) + to_microseconds(n)",
    "float array": "[n / 7]::FLOAT[1]",
    "bigint array": "[9223372036854775000 + n]::BIGINT[1]",
    "decimal array": "[n * 0.1]::DECIMAL(4, 1)[1]",
    "list": "[n / 7]",
}
ALSO_IN_MEMORY = {
    "hugeint array": "[n]::HUGEINT[1]",
    "plain text": "(n * 0.5)::VARCHAR",
    "text with thousands": "format('{:,.2f}', n * 100.5::DOUBLE)",
    "text with decimal commas": "replace((n * 1.5)::VARCHAR, '.', ',') || ' €'",
    "accounting text": "CASE WHEN n < 20 THEN '($' || (20 - n) || '.5)' ELSE '$' || n END",
    "enum of numbers": f"(n + 1)::VARCHAR::ENUM({', '.join(repr(str(n)) for n in range(40, 0, -1))})",
}
KEYS = [
    r"['it''s', 'a\b', '', NULL]",
    "['a' || chr(0) || 'b', 'a', '${x}', '\"; --']",
    "['0.1', 'nan', '-inf', NULL]::DOUBLE[]",
    "[0.0::DOUBLE, -(0.0::DOUBLE), 1e300, 1e-300]",
    "[0.1, 0.2, 1e30, NULL]::FLOAT[]",
    "[true, false, NULL, NULL]",
    "[1.50, -0.01, 0, NULL]",
    "['2020-01-01', 'infinity', '0044-03-15 (BC)', NULL]::DATE[]",
    "['2021-11-07 05:30:00+00', '2021-11-07 06:30:00+00', NULL, NULL]::TIMESTAMPTZ[]",
    "['1 day', '24 hours', '1 month', NULL]::INTERVAL[]",
    "['12:00:00+01', '11:00:00+00', NULL, NULL]::TIMETZ[]",
    "[170141183460469231731687303715884105727, 170141183460469231731687303715884105726, 0, NULL]",
    "['b', 'a', 'a', NULL]::ENUM('b', 'a')[]",
    "[md5('a')::UUID, md5('b')::UUID, NULL, NULL]",
    r"['\x00\xff'::BLOB, 'a'::BLOB, NULL, NULL]",
    "[{a: 1, b: 'x, y'}, {a: 1, b: NULL}, NULL, NULL]",
    "[['a'], ['a', 'b'], [], NULL]",
]


def make(con, x="n", key="[1, 1, 1, 1]"):
    con.execute(f"""
        SET TimeZone = 'America/New_York';
        CREATE TABLE base AS SELECT
            i, CASE WHEN i % 17 > 0 THEN (hash(i) % 40)::BIGINT END AS n,
            (hash(i) % 40 + hash(-i) % 50)::INT AS y, ({key})[i % 4 + 1] AS g
        FROM range(400) AS r(i);
        CREATE TABLE t AS SELECT i, {x} AS x, y, g FROM base WHERE n IS NOT NULL;
        INSERT INTO t SELECT i, NULL, y, g FROM base WHERE n IS NULL
    """)


def members(con, rule, table="t"):
    return rows(con, f"SELECT i FROM {table} WHERE {rule} ORDER BY i")


def assert_rules_hold(con, **parameters):
    """The rules select as many rows as were counted, and search_cubes finds the same."""
    query = call("sparse_cubes", cubes=None, **parameters)
    as_text = "SELECT regexp_replace(COLUMNS(*)::VARCHAR, '^-0[.]0$', '0.0') FROM result"  # one key, two texts
    found = rows(con, f"SELECT rule, row_count, sparsity {query}")
    assert found
    assert [len(members(con, rule)) for rule, *_ in found] == [count for _, count, _ in found]
    searched, in_memory = search_cubes(con, "t", cubes=None, **parameters), con.sql(query)
    assert searched.types == in_memory.types
    assert searched.query("result", as_text).fetchall() == in_memory.query("result", as_text).fetchall()
    return found


@pytest.mark.parametrize("name", RISING | ALSO_IN_MEMORY)
def test_every_type_gives_the_cubes_of_its_order(con, name):
    make(con, (RISING | ALSO_IN_MEMORY)[name])
    found = assert_rules_hold(con, columns=["x", "y"])
    con.execute("SET TimeZone = 'Asia/Kathmandu'")
    plain = rows(con, call("sparse_cubes", "base", columns=["n", "y"], cubes=None))
    assert [members(con, each[0]) for each in found] == [members(con, each[1], "base") for each in plain]
    if name in RISING:
        counted = rows(con, f"SELECT rule, row_count, sparsity {call('cube_counts', columns=['x', 'y'])}")
        assert [each[1:] for each in counted[: len(found)]] == [each[1:] for each in found]
        assert [members(con, each[0]) for each in counted[: len(found)]] == [members(con, each[0]) for each in found]
        assert [each[0] for each in counted[: len(found)]] == [each[0] for each in found]


@pytest.mark.parametrize(
    "x",
    [
        "n > 25",
        "CASE n % 9 WHEN 0 THEN 'nan'::DOUBLE WHEN 1 THEN -(0.0::DOUBLE) WHEN 2 THEN 0 ELSE n END",
        "CASE n WHEN 3 THEN 'inf'::FLOAT WHEN 4 THEN '-inf' WHEN 5 THEN 'nan' ELSE n END",
        "CASE n WHEN 3 THEN 'infinity'::DATE ELSE DATE '2020-01-01' + n::INT END",
        "CASE n WHEN 3 THEN '-infinity'::TIMESTAMPTZ ELSE to_timestamp(n) END",
        "CASE n WHEN 3 THEN 'NA' WHEN 4 THEN 'nan' WHEN 5 THEN '' WHEN 6 THEN '.' ELSE n::VARCHAR END",
        "CASE n WHEN 3 THEN 'Inf' WHEN 4 THEN 'oops' WHEN 5 THEN '1_0' ELSE n::VARCHAR END",
        "to_months((n % 3)::INT) + to_days((20 - n)::INT) + to_hours(n % 5 * 12 - 24)",
        "format('{:02}:00:00+{:02}', 5 + n % 3 + n // 8, n % 3)::TIMETZ",
    ],
)
def test_ties_gaps_and_infinities(con, x):
    make(con, x)
    found = assert_rules_hold(con, columns=["i", "x", "y"])
    if "VARCHAR" not in x:
        counted = rows(con, call("cube_counts", columns=["x", "y"]))
        assert [len(members(con, each[0])) for each in counted] == [each[1] for each in counted]
        assert {each[1:] for each in found} >= {(each[1], each[3]) for each in counted if each[3] < 0}


@pytest.mark.parametrize("key", KEYS)
def test_group_keys(con, key):
    make(con, key=key)
    found = assert_rules_hold(con, columns=["x", "y"], per=["g"], ranges=2)
    scored = call("cube_outliers", columns=["x", "y"], per=["g"], ranges=2, cubes=None)
    by_rule = dict(rows(con, f"SELECT outlier_rule, list_sort(list(row(i))) {scored} GROUP BY ALL"))
    assert [by_rule[rule] for rule, *_ in found] == [members(con, rule) for rule, *_ in found]


@pytest.mark.parametrize("name", ['a "b"', "select", "größe; --", "x[1]", "ranges", "v0", "k0", "text", "tile"])
def test_awkward_names(con, name):
    make(con)
    con.execute(f"""ALTER TABLE t RENAME x TO "{name.replace('"', '""')}" """)
    found = assert_rules_hold(con, columns=[name, "y"], per=["g"])
    assert found[0][0].endswith(rows(con, call("cube_counts", columns=[name, "y"]))[0][0])


PORTABLE = ["float", "double", "extreme doubles", "wide decimal", "date", "timestamp"]


@pytest.mark.parametrize("dialect", ["postgres", "spark", "snowflake", "bigquery"])
def test_other_dialects_select_the_same_rows_when_translated_back(con, dialect):
    make(con, key=KEYS[0])
    for name in [*PORTABLE, "timestamptz over a clock change", "text with thousands"]:
        x = (RISING | ALSO_IN_MEMORY)[name]
        con.execute(f'CREATE OR REPLACE TABLE u AS SELECT i, {x} AS "X x", y, g FROM base')
        settings = {"columns": ["X x", "y"], "per": ["g"], "cubes": 2}
        ours, theirs = (
            rows(con, "SELECT rule " + call("sparse_cubes", "u", dialect=each, **settings))
            for each in ("duckdb", dialect)
        )
        for (own,), (foreign,) in zip(ours, theirs, strict=True):
            back = sqlglot.transpile(foreign, read=dialect, write="duckdb")[0]
            if not (dialect == "bigquery" and name == "wide decimal"):  # sqlglot reads BIGNUMERIC with 5 decimals
                assert members(con, back, "u") == members(con, own, "u"), foreign


def test_a_type_that_a_dialect_lacks_is_refused(con):
    make(con, RISING["time"])
    with pytest.raises(duckdb.Error, match="Column 'x' has type TIME, which spark lacks"):
        rows(con, call("sparse_cubes", dialect="spark"))


@pytest.mark.parametrize(
    ("dialect", "element"),
    [("postgres", '"x"[1]'), ("spark", "`x`[0]"), ("snowflake", '"x"[0]'), ("bigquery", "`x`[0]")],
)
def test_array_elements_are_counted_as_the_dialect_counts(con, dialect, element):
    make(con, RISING["float array"])
    assert rows(con, call("sparse_cubes", exclude=["i"], dialect=dialect))[0][1].startswith(f"{element} BETWEEN")


def test_a_value_that_a_dialect_cannot_hold_is_refused(con):
    make(con, RISING["timestamp_ns"])
    with pytest.raises(duckdb.Error, match=r"holds 2023-11-14 22:13:20\.0000000\d+, which postgres cannot"):
        rows(con, call("sparse_cubes", columns=["x", "y"], dialect="postgres"))
