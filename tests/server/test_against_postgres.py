"""Each query gives the value that a real PostgreSQL gives, or a clear error."""

import itertools
import os
import re
from decimal import Decimal

import psycopg
import pytest
from comparing import answer, same_rows
from generated_queries import queries
from hypothesis import given
from hypothesis import strategies as st
from tricky_queries import ANSWERED, REFUSED

# With more seeds, expect a few differences of Postgres's own making: the corr of a constant, a stddev cut short.
SEEDS = int(os.environ.get("ODDDUCK_QUERY_SEEDS", "4"))
CLEAR_ERRORS = "0A", "22", "42"  # not supported, a bad value, a bad query


@pytest.fixture(scope="module")
def clients(twins):
    options = {"autocommit": True, "prepare_threshold": None}
    with psycopg.connect(twins[0], **options) as ours, psycopg.connect(twins[1], **options) as theirs:
        yield ours, theirs


def answers(clients, sql, zone="America/New_York"):
    for client in clients:
        client.execute(f"SET TIME ZONE '{zone}'")
    return [answer(client, sql) for client in clients]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_generated_queries(clients, seed):
    compared = refused = 0
    for zone, sql in queries(seed, 250):
        ours, theirs = answers(clients, sql, zone)
        if isinstance(ours, Exception):
            assert ours.sqlstate.startswith(CLEAR_ERRORS), (sql, ours)
            refused += not isinstance(theirs, Exception)
        elif not isinstance(theirs, Exception):
            assert same_rows(ours, theirs), (zone, sql, ours.rows, theirs.rows)
            compared += 1
    assert compared > 200 and refused < 6


@pytest.mark.parametrize("sql", ANSWERED)
def test_the_very_text_names_and_types(clients, sql):
    ours, theirs = answers(clients, sql)
    assert not isinstance(theirs, Exception), theirs
    assert ours == theirs


@pytest.mark.parametrize("sql", REFUSED)
def test_a_clear_error_where_the_value_would_differ(clients, sql):
    ours, _ = answers(clients, sql)
    assert isinstance(ours, psycopg.Error) and ours.sqlstate.startswith(CLEAR_ERRORS), ours


@pytest.mark.parametrize(
    "sql",
    [
        *("1 / 0", "1.0 / 0", "1 % 0", "weight / 0 FROM facts", "2147483647 + 1", "'2.5'::int", "ln(0)", "sqrt(-1)"),
        *("label::int FROM facts", "'2 moons'::interval", "substr('a', 1, -1)", "'nothing'::regclass"),
    ],
)
def test_errors_have_postgres_s_state(clients, sql):
    ours, theirs = answers(clients, f"SELECT {sql}")
    assert ours.sqlstate == theirs.sqlstate


@pytest.mark.parametrize(
    "zone", ["'GMT-05:30'", "'+02:00'", "'utc+3'", "-7", "'5.5'", "INTERVAL '+02:00' HOUR TO MINUTE", "'europe/oslo'"]
)
def test_a_connection_s_zone(clients, zone):
    for client in clients:
        client.execute(f"SET TIME ZONE {zone}")
    sql = "SELECT current_setting('TimeZone'), instant, extract(hour FROM stamp::timestamptz) FROM facts WHERE id < 4"
    assert answer(clients[0], sql) == answer(clients[1], sql)


def test_binary_values_are_the_same_bytes(clients):
    sql = """SELECT *, -rate * 1e6, price / 7, 1e-9 * id, ARRAY[price, NULL], ARRAY[label], ARRAY[span],
        '{}'::int[], doc::jsonb, 'a'::char(2), 'infinity'::date,
        md5(label)::uuid, label::bytea, 'NaN'::numeric FROM facts ORDER BY id"""
    ours, theirs = (answer(client, sql, binary=True) for client in clients)
    assert list(itertools.chain(*ours.rows)) == list(itertools.chain(*theirs.rows))


def test_quotients_have_postgres_s_digits(clients):
    def decimals(digits):
        wholes = st.integers(1 - 10**digits, 10**digits - 1)
        return st.builds(lambda whole, scale: f"{Decimal(f'{whole}e-{scale}'):f}::numeric", wholes, st.integers(0, 37))

    numbers = decimals(2) | decimals(9) | decimals(37)

    @given(
        st.lists(st.tuples(numbers, numbers.filter(lambda text: re.search("[1-9]", text))), min_size=10, max_size=10)
    )
    def check(pairs):
        sql = "SELECT " + ", ".join(f"({dividend}) / ({divisor})" for dividend, divisor in pairs)
        assert answer(clients[0], sql) == answer(clients[1], sql)

    check()


@pytest.mark.parametrize("start", [12, 999_999_999_999_990, 9_007_199_254_740_990, -1_700_000_000_000_000_000])
@pytest.mark.parametrize("divisor", ["1000.0", "1e6", "1e9", "1024.0", "2.5", "7.0", "(n - n + 100.0)"])
def test_a_quotient_chooses_postgres_s_rows_or_is_refused(clients, start, divisor):
    source = f"(SELECT n, {start}::bigint + n AS big FROM generate_series(0, 20) AS g(n)) AS t"
    [[middle]] = answer(clients[1], f"SELECT big / {divisor} FROM {source} WHERE n = 3").rows
    for sql in [
        f"SELECT n FROM {source} WHERE big / {divisor} = {middle.decode()} ORDER BY n",
        f"SELECT n FROM {source} WHERE big / {divisor} > {middle.decode()} ORDER BY n",
        f"SELECT min(n) FROM {source} GROUP BY big / {divisor} ORDER BY 1",
        f"SELECT min(n) FROM {source} GROUP BY round(big / {divisor}, 2) ORDER BY 1",
        f"SELECT min(n) FROM (SELECT n, big / {divisor} AS q FROM {source}) AS u GROUP BY q ORDER BY 1",
    ]:
        ours, theirs = answers(clients, sql)
        if isinstance(ours, psycopg.Error):
            assert "too many digits" in str(ours) and abs(start) > 12 and divisor[0] in "7(" and "round" not in sql
        else:
            assert ours == theirs, sql


@pytest.mark.parametrize("options", ["HEADER false", "HEADER 'off', FORMAT csv", "FORMAT csv, HEADER 1", "HEADER"])
def test_copy_has_a_header_if_asked(clients, options):
    def copied(client):
        with client.cursor().copy(f"COPY (SELECT id FROM facts ORDER BY id) TO STDOUT ({options})") as copy:
            return b"".join(copy)

    assert copied(clients[0]) == copied(clients[1])


@pytest.mark.parametrize("operator", "*/")
def test_a_scaled_interval_has_postgres_s_parts(clients, operator):
    sql = f"""SELECT make_interval(0, n % 109 - 54, 0, n % 401 - 98, 0, 0, n * 7919 % 100003 / 1000.0::float8)
        {operator} (CASE WHEN n % 2 = 0 THEN n % 120 + 1 ELSE (n % 1801 - 900.5) / 100 END)::float8
        FROM generate_series(1, 20000) AS g(n) ORDER BY n"""
    assert answer(clients[0], sql) == answer(clients[1], sql)
