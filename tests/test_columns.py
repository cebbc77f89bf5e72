"""Which columns are features, and how their values are read."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from helpers import rows, scores

KNN = "FROM knn_outliers('t', k => 1, scale => 'none', columns => ['x'])"
LEFT_OUT = {"identifier", "free text", "constant", "empty", "unsupported", "excluded", "group", "replaced"}


def profile(con, more=""):
    return {name: (role, why) for name, role, why in rows(con, f"FROM outlier_profile('t'{more})")}


def texts(con, values):
    con.register("t", pa.table({"x": pa.array(values, pa.string())}))


@pytest.mark.parametrize(
    ("name", "expression", "role"),
    [
        ("id", "i * i", "identifier"),
        ("customerID", "(i * 7919) % 100003", "identifier"),
        ("n", "i + 1000", "identifier"),
        ("n", "i * 3", "identifier"),
        ("order_no", "hash(i) % 1000000007", "identifier"),
        ("token", "uuid()", "identifier"),
        ("email", "'user' || i || '@example.com'", "identifier"),
        ("note", "'called about order ' || i", "free text"),
        ("c", "5", "constant"),
        ("c", "if(i % 2 = 0, 'same', NULL)", "constant"),
        ("c", "NULL::DOUBLE", "empty"),
        ("c", "'nan'::DOUBLE", "empty"),
        ("c", "{a: i}", "unsupported"),
        ("c", "[i, i]", "unsupported"),
        ("outlier_score", "sin(i)", "replaced"),
        ("paid", "sin(i)", None),
        ("cents", "hash(i) % 1000000007", None),
        ("price_index", "100 + i % 37", None),
        ("c", "if(i = 3, 9, 0)", None),
        ("c", "'k' || i % 5", None),
        ("store_id", "i % 5", None),
    ],
)
def test_roles(con, name, expression, role):
    con.execute(f"CREATE TABLE t AS SELECT cos(i) AS x, {expression} AS {name} FROM range(500) AS r(i)")
    found = profile(con)[name][0]
    assert found == role if role else found not in LEFT_OUT


def test_named_columns_are_always_used(con):
    con.execute("CREATE TABLE t AS SELECT i AS id, cos(i) AS x, i % 2 AS g, sin(i) AS y FROM range(50) AS r(i)")
    roles = {name: role for name, (role, _) in profile(con, ", columns => ['ID', 'x'], per => ['g']").items()}
    assert (roles["g"], roles["y"]) == ("group", "excluded")
    assert roles["id"] not in LEFT_OUT
    assert set(scores(con, "FROM knn_outliers('t', k => 1, scale => 'none', columns => ['id'])")) == {1}


def test_paper_methods_leave_out_what_they_cannot_measure(con):
    con.execute("""CREATE TABLE t AS SELECT cos(i) AS x, if(i % 3 = 0, sin(i), NULL) AS seldom, 'k' || i % 3 AS kind,
        i % 7 AS shop_id FROM range(90) AS r(i)""")
    only_x = scores(con, "FROM knn_outliers('t', columns => ['x'])")
    np.testing.assert_array_equal(scores(con, "FROM knn_outliers('t')"), only_x)
    assert "more than half NULL" in profile(con)["seldom"][1]
    with pytest.raises(duckdb.Error, match="'kind' is a category"):
        rows(con, "FROM knn_outliers('t', columns => ['kind'])")


@pytest.mark.parametrize(
    ("expression", "unit"),
    [
        *((f"v::{name}", 1) for name in ["TINYINT", "UTINYINT", "UBIGINT", "FLOAT", "BIGNUM", "DECIMAL(38, 10)"]),
        ("v::HUGEINT << 100", 2.0**100),
        ("v::UHUGEINT << 124", 2.0**124),
        ("DATE '2024-02-27' + v", 86400),
        *(
            (f"(TIMESTAMP '2024-01-01' + to_seconds(v))::{name}", 1)
            for name in ["TIMESTAMP_S", "TIMESTAMP_NS", "TIMESTAMPTZ"]
        ),
        ("TIME '10:00' + to_minutes(v)", 60),
        ("('12:00:00-' || lpad(v::VARCHAR, 2, '0'))::TIMETZ", 3600),
        ("to_years(v * 1000)", 360_000 * 86400),
        ("to_hours(v * 1000000)", 3.6e9),
        ("if(v IS NULL, NULL, [v, 0])::INTEGER[2]", 1),
        ("if(v IS NULL, NULL, [v, 0])::FLOAT[]", 1),
        ("v::VARCHAR", 1),
    ],
)
def test_types_are_measured_in_their_own_units(con, expression, unit):
    con.execute(f"CREATE TABLE t AS SELECT {expression} AS x FROM unnest([0, 1, 2, NULL, 10]) AS r(v)")
    np.testing.assert_allclose(scores(con, KNN), unit * np.array([1, 1, 1, np.nan, 8]), rtol=1e-12)


def test_infinite_dates_score_infinity(con):
    con.execute("CREATE TABLE t AS SELECT unnest(['2024-01-01', '2024-01-02', 'infinity', '-infinity'])::DATE AS x")
    assert scores(con, KNN).tolist() == [86400, 86400, np.inf, np.inf]


def test_array_elements_have_names(con):
    con.execute("CREATE TABLE t AS SELECT [sin(i), if(i = 0, 50, cos(i)), i]::FLOAT[3] AS e FROM range(99) AS r(i)")
    assert list(profile(con)) == ["e[1]", "e[2]", "e[3]"]
    call = "SELECT outlier_columns FROM knn_outliers('t', top => 1, "
    assert rows(con, call + "exclude => ['e[3]'])") == rows(con, call + "columns => ['E[2]'])") == [(["e[2]"],)]
    with pytest.raises(duckdb.Error, match="no such column"):
        rows(con, call + "columns => ['e[4]'])")


def test_lists_of_different_lengths_are_refused(con):
    con.execute("CREATE TABLE t AS SELECT range(i + 1) AS x FROM range(3) AS r(i)")
    with pytest.raises(duckdb.Error, match="differ in length"):
        rows(con, KNN)


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["1,5", "2", "1.200,25"], [1.5, 2, 1200.25]),
        (["1,200.00", "3.5", "1,000,000"], [1200, 3.5, 1e6]),
        (["1", "NA", " 7 ", "", "12", "n/a"], [1, np.nan, 7, np.nan, 12, np.nan]),
        (["$1,200.50", "($3.25)", "-$7.00", "4.00-"], [1200.5, -3.25, -7, -4]),
        (["1 200,5", "3,25 €", "12"], [1200.5, 3.25, 12]),
        (["12%", "7.5 %", "(3%)", "0.51"], [12, 7.5, -3, np.nan]),
        (["0.51", "0.2", "0.9", "58%"], [0.51, 0.2, 0.9, np.nan]),
        (["50.1 kg", "7kg", "12", "9 kg", "300 g"], [50.1, 7, 12, 9, np.nan]),
        (["700000", "650000", "12", "7 million"], [7e5, 6.5e5, 12, np.nan]),
        (["10.25", "3.00", "7.10", "60.50 CR"], [10.25, 3, 7.1, np.nan]),
        (["1 day", "3 days", "12 days"], [1, 3, 12]),
        (["1.5", "2.25", "7.75", "15,00"], [1.5, 2.25, 7.75, np.nan]),
        (["1,5", "2,25", "7,75", "15.00"], [1.5, 2.25, 7.75, np.nan]),
        (["987", "1.002", "2.635"], [987, 1.002, 2.635]),
        (["2.635", "1.435"] * 15 + ["7.125", "1,5"], [2.635, 1.435] * 15 + [7.125, np.nan]),
        (["17", "25"] * 15 + ["3", "1,200"], [17, 25] * 15 + [3, np.nan]),
        (["\uff11\uff0e\uff15", "\uff13", "7"], [1.5, 3, 7]),
        (["0.125", "1.250", "2e3", "1E-2"], [0.125, 1.25, 2000, 0.01]),
        (["1.5", "2.5", "9.5", "pending"], [1.5, 2.5, 9.5, np.nan]),
    ],
)
def test_text_with_one_reading_is_read_as_numbers(con, values, numbers):
    con.register("t", pa.table({"x": pa.array(numbers, pa.float64())}))
    expected = scores(con, KNN)
    texts(con, values)
    np.testing.assert_array_equal(scores(con, KNN), expected)
    assert "text that holds numbers" in profile(con)["x"][1]


@pytest.mark.parametrize("function", ["outliers", "knn_outliers", "lof_outliers", "lesod_outliers", "fit_outliers"])
def test_text_with_two_readings_is_refused(con, function):
    values, example = ["1,200", "3,400", "17"], "1,200"
    texts(con, values)
    with pytest.raises(duckdb.Error, match=f"Column 'x' holds numbers as text.*'{example}'.*Convert it"):
        rows(con, f"FROM {function}('t')")


@pytest.mark.parametrize(
    "values",
    [["407 Broadway", "12 Broadway"], ["7 million", "3 million"], ["60.50 CR", "3.10 CR"], ["2 weeks", "3 months"]],
)
def test_a_word_that_is_no_unit_is_not_dropped(con, values):
    texts(con, values * 20)
    assert profile(con)["x"][0] == "category"


@pytest.mark.parametrize("values", [["02134", "90210", "10001"], ["1001", "1002", "10A3"], ["+49 151 234", "+4917"]])
def test_leading_zeros_and_letters_make_a_code(con, values):
    texts(con, values * 20)
    assert "mark it as a code" in profile(con)["x"][1]


@pytest.mark.parametrize(
    "key",
    [
        "i % 2 = 0",
        "{a: i % 2}",
        "[i % 2]",
        "if(i % 2 = 0, NULL, 'a')",
        "to_days(i % 2)",
        "if(i % 2 = 0, 0::DOUBLE * (i - 9), 1)",
    ],
)
def test_any_type_can_be_a_group(con, key):
    con.execute(f"CREATE TABLE t AS SELECT {key} AS g, i::DOUBLE AS x FROM range(20) AS r(i)")
    assert set(scores(con, "FROM knn_outliers('t', k => 1, scale => 'none', per => ['g'])")) == {2}


@pytest.mark.parametrize(
    ("collation", "groups"), [("binary", 4), ("nocase", 2), ("noaccent", 2), ("nocase.noaccent", 1)]
)
def test_groups_follow_the_collation(con, collation, groups):
    con.execute(f"""CREATE TABLE t (g VARCHAR COLLATE "{collation}", x DOUBLE);
        INSERT INTO t SELECT ['e', 'E', 'é', 'É'][1 + i % 4], i * i FROM range(20) AS r(i)""")
    assert len(rows(con, "FROM knn_outliers('t', k => 2, per => ['g'], top => 1)")) == groups


@pytest.mark.parametrize("sql_type", ["FLOAT[10001]", "FLOAT[]"])
def test_too_many_features_are_refused(con, sql_type):
    con.execute(f"CREATE TABLE t AS SELECT range(i, i + 10001)::{sql_type} AS x FROM range(3) AS r(i)")
    with pytest.raises(duckdb.Error, match="10,001 columns and array elements, and the limit is 10,000"):
        rows(con, KNN)


@pytest.mark.parametrize("sql_type", ["DECIMAL(9, 2)", "DECIMAL(18, 5)", "DECIMAL(38, 9)"])
def test_decimals_are_the_doubles_that_duckdb_makes_of_them(con, sql_type):
    con.execute(f"""CREATE TABLE t AS SELECT nullif((i - 200) * i / 100, 0)::{sql_type} AS x FROM range(500) r(i);
        CREATE TABLE doubles AS SELECT x::DOUBLE AS x FROM t""")
    np.testing.assert_array_equal(scores(con, KNN), scores(con, KNN.replace("'t'", "'doubles'")))


def test_nanosecond_timestamps_with_a_zone_are_features(con):
    con.register("t", pa.table({"x": pa.array([0, 10**9, 3 * 10**9], pa.timestamp("ns", "Europe/Paris"))}))
    assert scores(con, KNN).tolist() == [1, 1, 2]
