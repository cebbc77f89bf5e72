"""A translated condition selects the same rows. For Snowflake and BigQuery, only its text can be checked."""

import duckdb
import psycopg
import pytest
from dialect_cases import CONDITIONS, PATTERN_CONDITIONS, ROWS, TEXTS, selected_in_duckdb, selected_texts
from helpers import rows

from oddduck.udfs.sqlgen.dialects import translated, translated_rule


@pytest.fixture(scope="module")
def postgres(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(
            """SET TimeZone = 'America/New_York';
            CREATE TEMP TABLE t (
                n int, x float8, single real, huge numeric, text text, plain timestamp, day date, zoned timestamptz
            )"""
        )
        connection.cursor().executemany(f"INSERT INTO t VALUES ({', '.join(['%s'] * 8)})", duckdb.sql(ROWS).fetchall())
        yield connection


@pytest.mark.parametrize("condition", CONDITIONS)
def test_postgres_selects_the_same_rows(con, postgres, condition):
    found = postgres.execute(f"SELECT n FROM t WHERE {translated(condition, 'postgres')} ORDER BY n").fetchall()
    assert found == selected_in_duckdb(con, condition)


@pytest.mark.parametrize("collation", ["default", "und-x-icu"])
def test_postgres_matches_the_same_texts_in_any_locale(con, postgres, collation):
    postgres.execute("CREATE TEMP TABLE IF NOT EXISTS texts AS SELECT unnest(%s::text[]) AS raw", [TEXTS])
    source = f'(SELECT raw COLLATE "{collation}" AS text FROM texts) AS t'
    for condition in PATTERN_CONDITIONS:
        found = postgres.execute(f"SELECT text FROM {source} WHERE {translated(condition, 'postgres')}")
        assert {text for (text,) in found} == selected_texts(con, condition), condition
    numbers = postgres.execute(f"SELECT {translated('TRY_CAST(text AS DOUBLE)', 'postgres')} FROM {source}")
    assert {number for (number,) in numbers} == {12, 1.2, None}


def first_rule(con, x, dialect):
    con.execute(f"CREATE OR REPLACE TABLE t AS SELECT {x} AS x, n + hash(n) % 90 AS y FROM range(200) AS r(n)")
    return rows(con, f"SELECT rule FROM sparse_cubes('t', columns => ['x', 'y'], dialect => '{dialect}')")[0][0]


def test_snowflake_tries_its_casts_and_gets_no_flag_for_a_position(con):
    assert first_rule(con, "if(n = 5, 'NA', (n * 0.5)::VARCHAR)", "snowflake").startswith('TRY_CAST("x" AS DOUBLE)')
    rule = first_rule(con, "'$' || n * 0.5", "snowflake")
    assert "REGEXP_REPLACE" in rule and "'g'" not in rule


def test_snowflake_gets_a_patterns_flags_as_a_parameter():
    assert translated("regexp_matches(a, '(?i)na')", "snowflake") == "(REGEXP_INSTR(a, 'na', 1, 1, 0, 'i') > 0)"


@pytest.mark.parametrize("x", ["(18446744073709551000 + n)::UBIGINT", "-99999999999999999999999 + n"])
def test_bigquery_gets_no_bare_integer_beyond_64_bits(con, x):
    assert first_rule(con, x, "bigquery").count("' AS BIGNUMERIC)") == 2


def test_an_integer_that_a_dialect_cannot_hold_is_refused(con):
    with pytest.raises(duckdb.Error, match=r"Column 'x' holds 10+\d+, which bigquery cannot"):
        first_rule(con, "('1' || repeat('0', 50) || (n + 100))::BIGNUM", "bigquery")


def test_only_a_rule_that_reads_dates_is_lost_in_translation():
    assert translated_rule("try_strptime(a, ['%d/%m/%Y']) IS NULL", "spark") is None
    assert translated_rule("a = 'try_strptime('", "spark") == "a = 'try_strptime('"
