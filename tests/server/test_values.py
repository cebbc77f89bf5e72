"""Values keep their type and content in both directions, as text and in binary."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from math import inf
from uuid import UUID

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from serving import make_file, serving

import oddduck
from oddduck.server.inventory import Inventory

KEY = UUID("12345678-1234-5678-1234-567812345678")
STORED = [
    ("true", "bool", True),
    ("-5::TINYINT", "int2", -5),
    ("4000000000::UINTEGER", "int8", 4_000_000_000),
    ("18446744073709551615::UBIGINT", "numeric", 2**64 - 1),
    ("170141183460469231731687303715884105727::HUGEINT", "numeric", 2**127 - 1),
    ("-0.05::DECIMAL(38, 30)", "numeric", Decimal("-0.05")),
    ("1.5::FLOAT", "float4", 1.5),
    ("1e-300", "float8", 1e-300),
    ("'-inf'::DOUBLE", "float8", -inf),
    ("'é\"'", "text", 'é"'),
    ("''", "text", ""),
    ("'b'::ENUM('a', 'b')", "text", "b"),
    ("'\\x00\\xFF'::BLOB", "bytea", b"\x00\xff"),
    ("DATE '1969-07-20'", "date", date(1969, 7, 20)),
    ("TIME '01:02:03.5'", "time", time(1, 2, 3, 500_000)),
    ("TIMESTAMP_NS '2024-01-02 03:04:05.123456'", "timestamp", datetime(2024, 1, 2, 3, 4, 5, 123_456)),
    ("TIMESTAMP_S '2024-01-02 03:04:05'", "timestamp", datetime(2024, 1, 2, 3, 4, 5)),
    ("TIMESTAMPTZ '2024-01-02 03:00:00+02'", "timestamptz", datetime(2024, 1, 2, 1, tzinfo=UTC)),
    ("INTERVAL '1 year 2 months 3 days -1.5 seconds'", "interval", timedelta(365 + 60 + 3, -1.5)),
    (f"UUID '{KEY}'", "uuid", KEY),
    ("[1, NULL]", "int4[]", [1, None]),
    ("[]::VARCHAR[]", "text[]", []),
    ("['0.5', 'inf']::DOUBLE[2]", "float8[]", [0.5, inf]),
    ("[1.25]", "numeric[]", [Decimal("1.25")]),
    ("['\\x00'::BLOB]", "bytea[]", [b"\x00"]),
    ("[TIMESTAMPTZ '2024-01-02 03:00:00+02']", "timestamptz[]", [datetime(2024, 1, 2, 1, tzinfo=UTC)]),
    ("[[1], [2, 3]]", "json", [[1], [2, 3]]),
    ("{a: 1, b: ['x']}", "json", {"a": 1, "b": ["x"]}),
    ("{a: '-inf'::DOUBLE, b: '\"NaN'}", "json", {"a": "-Infinity", "b": '"NaN'}),
    ("[{a: 1}]", "json", [{"a": 1}]),
    ("MAP {'k': 2}", "json", {"k": 2}),
    ("'{\"a\": null}'::JSON", "json", {"a": None}),
]
SENT = [
    *(True, 7, -(2**40), 10**30, 0.1, 1e-300, inf, "it's; -- \\ $1 é", b"\x00'\\", KEY, None),
    *(
        Decimal("-12345678901234567890.123456789012345678"),
        Decimal("0.000001"),
        date(2024, 2, 29),
        time(1, 2, 3),
    ),
    *(datetime(2024, 1, 2, 3, 4, 5, 6), datetime(2024, 1, 2, tzinfo=timezone(timedelta(hours=5)))),
    *(
        timedelta(days=-2, seconds=5),
        [1, None, 3],
        [0.5],
        [date(2024, 1, 1)],
        [Decimal("1.5"), Decimal("20.25")],
    ),
]


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    columns = ", ".join(f"{sql} AS c{index}" for index, (sql, _, _) in enumerate(STORED))
    sql = f"CREATE TABLE kinds AS SELECT {columns}; INSERT INTO kinds DEFAULT VALUES"
    with serving(make_file(tmp_path_factory.mktemp("kinds") / "kinds.duckdb", sql)) as server:
        yield server


@pytest.mark.parametrize("binary", [False, True])
def test_stored_values_and_nulls(kinds, binary):
    with kinds.connect() as client:
        cursor = client.execute("SELECT * FROM kinds", binary=binary)
        types = [
            column.type_display.split("(")[0] + "[]" * ("(" in column.type_display and "[" in column.type_display)
            for column in cursor.description
        ]
        assert types == [kind for _, kind, _ in STORED]
        assert cursor.fetchall() == [tuple(value for _, _, value in STORED), (None,) * len(STORED)]


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_parameters_come_back_as_they_went(client, placeholder):
    client.execute("SET TIME ZONE 'America/New_York'")
    assert [client.execute(f"SELECT {placeholder}", [value]).fetchone()[0] for value in SENT] == SENT


def test_any_text_stays_text(client):
    text = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("'\"\\{}, $;"))

    @given(text, st.lists(text | st.none(), max_size=4))
    def check(value, items):
        assert client.execute("SELECT %s, %s::text[]", [value, items]).fetchone() == (value, items)

    check()


def test_parameters_of_calls_and_filters(client):
    sql = """SELECT id FROM knn_outliers(%s, columns => %s, top => %s)
        WHERE sold > %s AND id = ANY(%s) AND tags[1] = ANY(%s) LIMIT %s"""
    values = ["sales", ["amount", "weight"], 3, "2024-01-01", [77, 1000], ["a"], 5]
    for prepare in (False, True, True):
        assert client.execute(sql, values, prepare=prepare).fetchall() == [(77,)]


def test_a_statement_is_described_before_it_has_parameters(client):
    client.pgconn.prepare(b"s", b"SELECT amount, $2::int AS n FROM sales WHERE sold > $1 LIMIT $3")
    client.pgconn.send_describe_prepared(b"s")  # the blocking call would keep the GIL from the server
    [described] = client.wait(psycopg.generators.execute(client.pgconn))
    assert [described.param_type(index) for index in range(described.nparams)] == [1114, 23, 20]
    assert [described.ftype(index) for index in range(described.nfields)] == [1700, 23]


def test_the_time_zone_is_each_connection_s_own(server):
    sql = "SELECT (timestamptz '2024-01-01 23:00:00+00')::date"
    with server.connect(options="-c TimeZone=Asia/Tokyo") as east, server.connect() as utc:
        assert east.execute(sql).fetchone() == (date(2024, 1, 2),)
        assert utc.execute(sql).fetchone() == (date(2024, 1, 1),)
        assert str(east.info.timezone) == "Asia/Tokyo"
        with pytest.raises(psycopg.errors.InvalidParameterValue):
            utc.execute("SET timezone = 'Mars/Olympus'")


with oddduck.connect() as _con:
    FUNCTIONS = sorted(Inventory(_con, "memory").functions)
NEEDED = {"cube_counts": ", columns => ['amount']", "score_outliers": ", 'model'", "outlier_changes": ", 'model'"}
WITH_OPTIONS = [
    "outliers('sales', roles => {'customer': 'number', 'weight': 'category'}, time_column => 'sold', top => 3)",
    "outlier_cells('sales', model => 'model', accept => ['placeholder: amount = -1'])",
    "outliers('sales', since => DATE '2024-03-01', min_severity => 'error')",
    "outlier_findings('sales', model => NULL, dialect => 'postgres')",
    "period_outliers('sales', every => 'year', until => current_date)",
    "period_outliers('sales', skip => ARRAY[DATE '2024-03-01'], min_severity => 'note')",
    "period_outliers('sales', time_column => 'sold', until => DATE '2024-03-31' + 7 / 7, per => ['customer'])",
]


@pytest.mark.parametrize("call", [f"{name}('sales'{NEEDED.get(name, '')})" for name in FUNCTIONS] + WITH_OPTIONS)
def test_every_function_answers_as_in_process(server, shop, call):
    sql = f"WITH model AS (SELECT * FROM fit_outliers('sales')) SELECT * FROM {call}"
    with oddduck.connect(shop, read_only=True) as con:
        expected = con.execute(sql.replace("7 / 7", "1")).fetchall()
    assert expected
    assert server.ask(sql) == server.ask(sql) == expected


def test_roles_and_findings_as_parameters(client):
    profile = "SELECT role FROM outlier_profile('sales', roles => %s) WHERE column_name = 'weight'"
    assert client.execute(profile, ['{"weight": "category"}']).fetchall() == [("category",)]
    findings = [finding for (finding,) in client.execute("SELECT finding FROM outlier_findings('sales')")]
    flagged = "SELECT count(*) FROM outliers('sales', accept => %s) WHERE is_outlier"
    assert client.execute(flagged, [[]]).fetchone() > (0,)
    assert client.execute(flagged, [findings]).fetchone() == (0,)
