"""Long integers, unusual keys, dates in text, and roles that the user gives."""

import sys

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from helpers import column, rows, run_python, scores

import oddduck

KNN = "FROM knn_outliers('t', k => 1, scale => 'none', columns => ['x'])"
LONG = 1234567890123456789
LONG_TYPES = ["BIGINT", "UBIGINT", "HUGEINT", "DECIMAL(19,0)"]


def profile(con, more=""):
    return {name: (role, why) for name, role, why in rows(con, f"FROM outlier_profile('t'{more})")}


def texts(con, values):
    con.register("t", pa.table({"x": pa.array(values, pa.string()), "y": np.sin(np.arange(len(values)))}))


@pytest.mark.parametrize("sql_type", [*LONG_TYPES, "VARCHAR"])
@pytest.mark.parametrize("name", ["shop", "shop_id"])
def test_three_long_ids_are_three_values(con, sql_type, name):
    con.execute(f"""CREATE TABLE t AS SELECT i AS id, ({LONG} + i % 3)::{sql_type} AS {name},
        100 * if(i = 30, 2, i % 3) + sin(i) AS sales FROM range(900) r(i)""")
    assert profile(con)[name][0] not in ("constant", "identifier", "number")
    assert rows(con, "SELECT id FROM outliers('t', top => 1)") == [(30,)]
    assert len(rows(con, f"FROM knn_outliers('t', per => ['{name}'], top => 1) WHERE outlier_rank = 1")) >= 3


@pytest.mark.parametrize("sql_type", LONG_TYPES)
def test_long_integers_keep_their_differences(con, sql_type):
    con.execute(f"CREATE TABLE t AS SELECT ({LONG} + d)::{sql_type} AS x FROM unnest([0, 1, 3, NULL, 7, 100]) r(d)")
    np.testing.assert_array_equal(scores(con, KNN), [1, 1, 2, np.nan, 4, 93])


@pytest.mark.parametrize(
    "key",
    ["{a: g, b: to_days(g)}", "g::VARCHAR::BLOB", "MAP {g: 'a'}", "g::VARIANT", "('POINT(1 ' || g || ')')::GEOMETRY"],
)
def test_a_rule_selects_a_group_of_any_type(con, key):
    con.execute(f"""CREATE TABLE t AS SELECT sin(i) AS x, cos(i * i) AS y, {key} AS key
        FROM (SELECT i, (i % 2)::INTEGER AS g FROM range(50) r(i))""")
    rule, count = rows(con, "SELECT rule, row_count FROM sparse_cubes('t', per => 'key', dims => 2, ranges => 3)")[0]
    assert rows(con, f"SELECT count(*) FROM t WHERE {rule}") == [(count,)]


def test_one_long_integer_is_a_constant(con):
    con.execute(f"CREATE TABLE t AS SELECT {LONG} AS shop, sin(i) AS x FROM range(50) r(i)")
    assert profile(con)["shop"][0] == "constant"


def test_whole_numbers_on_both_sides_of_a_thousand(con):
    texts(con, ["987", "1,002", "12", "2,500"])
    np.testing.assert_array_equal(scores(con, KNN), [15, 15, 975, 1498])


@pytest.mark.parametrize("values", [["987", "1500", "1,002"], ["2", "1,125"]])
def test_a_mark_with_two_sensible_readings_is_refused(con, values):
    texts(con, values)
    with pytest.raises(duckdb.Error, match="decimals or for thousands"):
        rows(con, KNN)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%-m/%-d/%Y %I:%M %p",
        "%d-%m-%Y %H:%M",
        "%m-%d-%Y",
        "%d.%m.%Y",
        "%d-%b-%Y",
        "%d %b %Y",
        "%-d %B %Y",
        "%b %d, %Y",
        "%B %-d, %Y",
        "%d/%m/%y",
        "%-d-%b-%y",
        "%Y.%m.%d",
        "%m/%d/%Y, %H:%M",
        "%Y-%m-%d %I:%M %p",
    ],
)
def test_text_that_holds_dates_is_read_as_dates(con, form):
    con.execute(f"""CREATE TABLE written AS SELECT sin(i) AS y,
            strftime(TIMESTAMP '2021-01-01' + to_minutes(i * i * 37), '{form}') AS x FROM range(200) r(i);
        CREATE TABLE typed AS SELECT y, strptime(x, '{form}') AS x FROM written;
        INSERT INTO typed VALUES (0, NULL), (0, NULL); INSERT INTO written VALUES (0, 'soon'), (0, '2021-02-30')""")
    for call in ("knn_outliers('{}', scale => 'none')", "cube_outliers('{}', dims => 2)"):
        found, expected = (scores(con, "FROM " + call.format(table)) for table in ("written", "typed"))
        np.testing.assert_array_equal(found, expected)
    cubes = rows(con, "SELECT rule, row_count FROM sparse_cubes('written', dims => 2)")
    assert oddduck.search_cubes(con, "written", dims=2).select("rule, row_count").fetchall() == cubes
    for rule, count in cubes[:3]:
        assert rows(con, f"SELECT count(*) FROM written WHERE {rule}") == [(count,)]


@pytest.mark.parametrize("stray", [None, "2024-02-30", "2024-03-01 25:00", "17/03/2024"])
def test_a_stray_text_changes_no_other_date(con, stray):
    texts(con, ["2024-03-01", "2024-03-01 00:01", "2024-03-01T00:01:02.5", stray])
    np.testing.assert_array_equal(scores(con, KNN), [60, 2.5, 2.5, np.nan])


def test_zones_are_taken_to_utc(con):
    texts(con, ["2024-03-01T12:00:00+02:00", "2024-03-01 10:00:07Z", "2024-03-01T05:01:00-0500"])
    con.execute("SET TimeZone = 'Asia/Kolkata'")
    np.testing.assert_array_equal(scores(con, KNN), [7, 7, 53])


@pytest.mark.parametrize(
    "values",
    [
        [f"01/{month:02}/2024" for month in range(1, 13)] * 3,
        [f"01/{month:02}/2024" for month in range(1, 13)] * 3 + ["13/01/2024"],
        [f"{day}/03/2024" for day in range(1, 29)] + [f"03/{day}/2024" for day in range(1, 29)],
    ],
)
def test_the_order_of_day_and_month_is_not_guessed(con, values):
    texts(con, values)
    assert "whether the day or the month comes first" in profile(con)["x"][1]
    with pytest.raises(duckdb.Error, match="whether the day or the month comes first"):
        rows(con, "FROM outliers('t', roles => {'x': 'time'})")


def test_versions_stay_text(con):
    texts(con, ["1.2.3", "1.2.10", "1.10.11"] * 5)
    assert "dates" not in profile(con)["x"][1]


def test_a_model_reads_dates_as_its_training_rows_wrote_them(con):
    con.execute("""CREATE TABLE t AS SELECT strftime(DATE '2020-01-01' + i::INTEGER, '%d/%m/%Y') AS x, sin(i) AS y
            FROM range(900) r(i);
        CREATE TABLE m AS FROM fit_outliers('t');
        CREATE TABLE new AS FROM (VALUES ('03/04/2021', 0.1::DOUBLE), ('03/04/1021', 0.1)) v(x, y)""")
    assert column(con, "FROM score_outliers('new', 'm')", "is_outlier") == [False, True]


@pytest.mark.parametrize(
    "roles", ["{'Store_ID': 'number', 'size': 'category'}", "MAP {'store_id': 'NUMBER', 'size': 'code'}"]
)
def test_roles_settle_the_features(con, roles):
    con.execute("CREATE TABLE t AS SELECT i * i AS store_id, i % 7 AS size, sin(i) AS x FROM range(300) r(i)")
    expected = scores(con, "FROM knn_outliers('t', columns => ['store_id', 'x'])")
    np.testing.assert_array_equal(scores(con, f"FROM knn_outliers('t', roles => {roles})"), expected)


def test_roles_from_python_and_in_the_database(con):
    con.execute("CREATE TABLE t AS SELECT '00' || i % 90 AS zip, cos(i) AS noise, sin(i) AS x FROM range(300) r(i)")
    roles = {"zip": "number", "noise": "identifier"}
    cubes = oddduck.sparse_cubes("t", connection=con, dims=2, roles=roles).fetchall()
    assert {name for cube in cubes for name in cube[0]} == {"zip", "x"}
    assert oddduck.search_cubes(con, "t", dims=2, roles=roles).fetchall() == cubes


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("roles => {'kin': 'number'}", "roles names 'kin'.*Did you mean 'kind'"),
        ("roles => {'x': 'categry'}", "Did you mean 'category'"),
        ("roles => {'x': 3}", "the role 3"),
        ("roles => ['x']", "roles must be a role for each"),
        ("roles => {'kind': 'number'}", "neither a number nor a date"),
        ("roles => {'x': 'identifier'}, columns => ['x']", "would leave it out"),
    ],
)
def test_bad_roles_name_their_fault(con, parameters, message):
    con.execute("CREATE TABLE t AS SELECT sin(i) AS x, ['a', 'b'][1 + i % 2] AS kind FROM range(50) r(i)")
    with pytest.raises(duckdb.InvalidInputException, match=message):
        rows(con, f"FROM outliers('t', {parameters})")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_long_free_text_is_not_kept():
    printed = run_python("""
        import re, oddduck
        con = oddduck.connect()
        con.execute("SET memory_limit = '200MB'; SET threads = 2")
        for count in (10_000, 40_000):
            con.execute(f'''CREATE OR REPLACE VIEW v AS
                SELECT if(i = 9, 99, sin(i)) AS x, repeat(md5(i::VARCHAR) || ' ', 300) AS note
                FROM range({count}) r(i)''')
            assert con.sql("SELECT max(x) FROM outliers('v', top => 5)").fetchall() == [(99,)]
            print(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])""")
    small, large = map(int, printed.split())
    assert large - small < 250_000  # kB; the further text alone is 300,000
