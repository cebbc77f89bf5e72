"""period_outliers, on orders that come every day but Sunday."""

from datetime import date, datetime, timedelta

import duckdb
import pytest
from helpers import rows
from hypothesis import given
from hypothesis import strategies as st

import oddduck

WEDNESDAY = datetime(2024, 2, 21)
LAST = datetime(2024, 3, 23)
THAT_DAY = f"placed::DATE = '{WEDNESDAY:%F}'"
YESTERDAY_AGAIN = f"""
    FROM orders WHERE NOT {THAT_DAY} UNION ALL
    SELECT * REPLACE (order_id + 1000 AS order_id, placed + INTERVAL 1 DAY AS placed) FROM orders
    WHERE placed::DATE = '2024-02-20'"""


@pytest.fixture(scope="module")
def shop():
    with oddduck.connect() as con:
        con.execute("""
            CREATE TABLE orders AS
            SELECT
                day * 1000 + i AS order_id,
                TIMESTAMP '2024-01-01 08:00' + to_days(day::INT) + to_seconds(hash(day, i, 1) % 36000) AS placed,
                if(i % 2, 'north', 'south') AS shop,
                if(hash(day, i, 2) % 100 < 5, 'Malta',
                    ['Spain', 'France', 'Italy'][1 + (hash(day, i, 3) % 3)::INT]) AS country,
                round(exp(2 + hash(day, i, 4) % 1000 / 500), 2) AS amount,
                hash(day, i, 5) % 1000 / 50 - 10 AS margin,
                if(hash(day, i, 6) % 10 > 0, 'u' || hash(day, i) || '@example.com', NULL) AS email,
                hash(day, i, 7) % 10 = 0 AS is_gift,
                strftime(DATE '2024-01-01' + day::INT, '%Y-%m') AS booked_in,
                month(DATE '2024-01-01' + day::INT) AS month
            FROM range(83) AS days(day), range(1000) AS numbers(i)
            WHERE day % 7 < 6 AND i < if(day % 7 = 5, 300, 600) + day + hash(day) % 60
        """)
        yield con


def flagged(con, source="FROM orders", options="", shown="period, outlier_columns, outlier_reason"):
    return rows(con, f"WITH t AS ({source}) SELECT {shown} FROM period_outliers('t'{options}) WHERE is_outlier")


def changed(column, value):
    return f"SELECT * REPLACE (if({THAT_DAY}, {value}, {column}) AS {column}) FROM orders"


def test_ordinary_days_closed_sundays_and_new_months_are_not_flagged(shop):
    assert flagged(shop) == []


@pytest.mark.parametrize(
    ("source", "column", "finding", "words"),
    [
        (
            f"FROM orders WHERE NOT {THAT_DAY}",
            "row_count",
            "empty period",
            "row_count is 0; Wednesdays around 2024-02-21",
        ),
        (f"FROM orders WHERE NOT {THAT_DAY} OR order_id % 4 < 2", "row_count", "row count", "row_count is 3"),
        (f"FROM orders WHERE NOT {THAT_DAY} OR hour(placed) < 15", "row_count", "partial period", "rows end at 14:5"),
        (f"FROM orders UNION ALL FROM orders WHERE {THAT_DAY}", "row_count", "repeated rows", "about 50"),
        (changed("amount", "NULL"), "amount", "nulls: amount", "amount is NULL in 100% of the rows"),
        (changed("amount", "'NaN'"), "amount", "nulls: amount", "amount is NULL in 100% of the rows"),
        (changed("email", "if(order_id % 2, email, NULL)"), "email", "nulls: email", "email is NULL in 5"),
        (changed("amount", "'inf'"), "amount", "infinity: amount", "amount is infinite in 100% of the rows"),
        (YESTERDAY_AGAIN, "row_count", "repeated period", "rows repeat those of 2024-02-20"),
        (changed("amount", "amount * 100"), "amount", "level: amount", "amount is typically 2,0"),
        (changed("amount", "-amount"), "amount", "signs: amount", "amount is 0 or less in 100%"),
        (changed("margin", "margin * 10"), "margin", "spread: margin", "standard deviation of 5"),
        (changed("country", "replace(country, 'Malta', 'MT')"), "country", "labels: country", "while 'MT' is new"),
        (changed("is_gift", "NOT is_gift"), "is_gift", "labels: is_gift", "is_gift is true in "),
        (changed("order_id", "order_id // 2"), "order_id", "repeated keys: order_id", "order_id repeats in about"),
    ],
)
def test_a_broken_day_is_the_only_one_flagged(shop, source, column, finding, words):
    [(period, columns, reason)] = flagged(shop, source)
    assert (period, columns[0]) == (WEDNESDAY, column)
    assert words in reason
    assert reason not in [found[2] for found in flagged(shop, source, f", accept => ['{finding}']")]


def test_the_band_of_a_reason_holds_the_days_it_speaks_of(shop):
    shown = "outlier_details[1].low, outlier_details[1].high"
    [(low, high)] = flagged(shop, f"FROM orders WHERE NOT {THAT_DAY}", shown=shown)
    [(hidden,)] = rows(shop, f"SELECT count(*) FROM orders WHERE {THAT_DAY}")
    assert 0.8 * hidden < low <= hidden <= high < 1.2 * hidden


def test_accept_and_exclude_silence_one_fault_and_not_another(shop):
    source = f"SELECT * REPLACE (if({THAT_DAY}, NULL, email) AS email) FROM ({changed('amount', 'amount * 100')})"
    assert sorted(flagged(shop, source)[0][1]) == ["amount", "email"]
    for option in ("accept => ['nulls: email']", "exclude => ['EMAIL']", "columns => ['amount']"):
        assert [found[:2] for found in flagged(shop, source, f", {option}")] == [(WEDNESDAY, ["amount"])]


def test_until_notices_absent_loads_however_long_they_stay_away(shop):
    days = [LAST + timedelta(days) for days in range(1, 61)]
    assert flagged(shop, options=f", until => DATE '{days[0]:%F}'") == []  # a Sunday
    found = flagged(shop, options=f", until => '{days[-1]:%F}'", shown="period")
    assert found == [(day,) for day in days if day.weekday() < 6]


def test_until_leaves_out_later_rows(shop):
    assert rows(shop, "SELECT max(period) FROM period_outliers('orders', until => '2024-02-21 09:00')") == [
        (WEDNESDAY,)
    ]


@pytest.mark.parametrize("days", [8, 400])
def test_a_table_of_one_row_a_day_misses_its_row(con, days):
    source = f"SELECT DATE '2024-01-01' + i::INT AS day FROM range({days}) AS r(i)"
    today = datetime(2024, 1, 1) + timedelta(days)
    assert flagged(con, source, f", until => '{today}'", "period") == [(today,)]


def test_rare_events_may_leave_days_empty(con):
    source = "SELECT DATE '2024-01-01' + (hash(i) % 300)::INT AS day, i % 20 AS shop FROM range(12000) AS r(i)"
    assert len(flagged(con, source, ", per => ['shop']")) <= 3


def test_each_group_is_judged_and_ranked_alone(shop):
    source = f"FROM orders WHERE NOT ({THAT_DAY} AND shop = 'south')"
    assert flagged(shop, source, ", per => ['shop']", "shop, period, outlier_rank") == [("south", WEDNESDAY, 1)]
    best = rows(shop, f"WITH t AS ({source}) SELECT shop FROM period_outliers('t', per => 'shop', top => 1)")
    assert best == [("south",), ("north",)]


@pytest.mark.parametrize("placeholder", ["1970-01-01", "9999-12-31"])
def test_rows_dated_far_away_are_flagged_and_hide_nothing(shop, placeholder):
    dated = f"SELECT * REPLACE (if(order_id = 5, '{placeholder}', placed) AS placed) FROM orders WHERE NOT {THAT_DAY}"
    found = dict(flagged(shop, dated, shown="period, outlier_columns"))
    assert found == {datetime.fromisoformat(placeholder): ["placed"], WEDNESDAY: ["row_count"]}


@given(
    st.sampled_from(["hour", "day", "week", "month", "quarter", "year"]),
    st.lists(st.tuples(st.none() | st.integers(-25, 25), st.sampled_from([None, 1.5, 2.0])), min_size=1, max_size=30),
)
def test_periods_and_counts_are_those_of_a_plain_join(shop, every, events):
    values = ", ".join(f"({step}, {key})" for step, key in events).replace("None", "NULL")
    shop.execute(f"""
        CREATE OR REPLACE TABLE events AS
        SELECT TIMESTAMP '1970-01-01 00:30' + step::INT * INTERVAL 1 {every} AS happened, key::DECIMAL(4, 1) AS key
        FROM (VALUES {values}) AS v(step, key)""")
    expected = f"""
        WITH dated AS (SELECT key, date_trunc('{every}', happened) AS period FROM events WHERE happened IS NOT NULL)
        SELECT keys.key, periods.period, count(dated.period)
        FROM (SELECT DISTINCT key FROM dated) AS keys
        CROSS JOIN (
            SELECT unnest(generate_series(min(period), max(period), INTERVAL 1 {every})) AS period FROM dated
        ) AS periods
        LEFT JOIN dated ON dated.key IS NOT DISTINCT FROM keys.key AND dated.period = periods.period
        GROUP BY ALL ORDER BY ALL"""
    found = f"SELECT key, period, row_count FROM period_outliers('events', every => '{every}', per => ['key'])"
    assert rows(shop, found) == rows(shop, expected)


def test_the_order_of_rows_and_columns_plays_no_part(shop):
    def result(source):
        return rows(
            shop,
            f"WITH t AS ({source}) SELECT period, round(outlier_score, 6), outlier_reason FROM period_outliers('t')",
        )

    assert result("FROM orders") == result("SELECT margin, * EXCLUDE (margin) FROM orders ORDER BY hash(order_id)")


def test_days_follow_the_sessions_time_zone(con):
    con.execute(
        "SET TimeZone = 'America/New_York'; CREATE TABLE t AS SELECT TIMESTAMPTZ '2024-03-02 03:00:00+00' AS seen"
    )
    assert rows(con, "SELECT period FROM period_outliers('t')") == [(datetime(2024, 3, 1),)]


def test_columns_of_any_type_and_content_are_taken(con):
    con.execute("""
        CREATE TABLE t AS
        SELECT (DATE '2024-01-01' + (i // 5)::INT)::VARCHAR AS "the ""day", [i] AS list, {a: i} AS struct,
            NULL AS nothing, NULL::VARCHAR AS no_text, NULL::DOUBLE AS no_number, i::HUGEINT AS huge,
            i % 5 * 1e300 AS vast, 'inf'::FLOAT AS endless, md5(i::VARCHAR)::UUID AS uuid, 'a'::ENUM('a') AS enum,
            INTERVAL 1 DAY AS length, 'x'::BLOB AS blob, 0.1 AS period
        FROM range(200) AS r(i)""")
    found = "SELECT count(*), count_if(is_outlier) FROM period_outliers('t', 'The \"Day')"
    assert rows(con, found) == [(40, 0)]


def test_no_rows_give_no_periods(shop):
    assert rows(shop, "WITH t AS (FROM orders LIMIT 0) FROM period_outliers('t')") == []


@pytest.mark.parametrize(
    "source",
    ["FROM orders LIMIT 0", "FROM orders WHERE placed > '2024-03-01'", "SELECT NULL::DATE AS placed, shop FROM orders"],
)
@pytest.mark.parametrize("per", ["NULL", "'shop'"])
def test_a_table_without_rows_up_to_until_fails(shop, source, per):
    found = flagged(shop, source, f", until => '2024-02-21', per => {per}", "period, row_count, outlier_severity")
    assert found == [(WEDNESDAY, 0, "error")]


@pytest.mark.parametrize("other", ["NULL", "strftime(placed, '%d/%m/%y')", "'infinity'"])
def test_a_last_load_without_times_is_flagged(shop, other):
    source = f"SELECT * REPLACE (if(placed > '{LAST}', {other}, placed::VARCHAR) AS placed) FROM orders"
    [(lost,)] = rows(shop, f"SELECT count(*) FROM orders WHERE placed > '{LAST}'")
    [(period, reason)] = flagged(shop, source, ", 'placed'", "period, outlier_reason")
    assert period == LAST - timedelta(1)
    assert f"placed is NULL or no date in {lost} rows" in reason
    assert flagged(shop, source, ", 'placed', accept => 'nulls: placed'") == []


def test_too_little_history_scores_null_and_says_why(shop):
    query = """WITH t AS (FROM orders WHERE placed < '2024-01-10')
        SELECT DISTINCT outlier_score, outlier_rank, is_outlier, outlier_severity, outlier_reason
        FROM period_outliers('t', min_severity => '{}')"""
    reason = "It cannot be judged yet: that takes 12 days with rows."
    assert rows(shop, query.format("warning")) == [(None, None, False, "note", reason)]
    assert rows(shop, query.format("note")) == [(None, None, True, "note", reason)]


def test_clock_changes_raise_no_alarm_but_an_outage_does(con):
    con.execute("SET TimeZone = 'America/New_York'")
    source = """SELECT to_timestamp(1704085200 + 120 * i) AS seen FROM range(30 * 24 * 330) AS r(i)
        WHERE date_trunc('hour', seen) <> '2024-06-05 02:00'"""
    assert flagged(con, source, ", every => 'hour'", "period") == [(datetime(2024, 6, 5, 2),)]


@pytest.mark.parametrize("skip", ["[DATE '2024-02-21']", "'2024-02-21'", "(SELECT list(TIMESTAMP '2024-02-21 10:00'))"])
def test_skip_excuses_one_day_and_no_other(shop, skip):
    source = f"FROM orders WHERE NOT {THAT_DAY} AND placed::DATE <> '2024-03-06'"
    assert flagged(shop, source, f", skip => {skip}, min_severity => 'note'", "period") == [(datetime(2024, 3, 6),)]


def test_nothing_is_learned_from_a_skipped_day(shop):
    query = "WITH t AS ({}) SELECT * EXCLUDE (row_count) FROM period_outliers('t', skip => ['2024-02-21'])"
    without = rows(shop, query.format(f"FROM orders WHERE NOT {THAT_DAY}"))
    assert rows(shop, query.format(changed("amount", "-amount"))) == without
    assert [row[1] for row in without if row[0] == WEDNESDAY] == [None]


def test_a_skipped_date_covers_all_its_hours(shop):
    query = "SELECT period::DATE, count(*) FROM period_outliers('orders', every => 'hour', skip => ['2024-02-21'])"
    assert rows(shop, f"{query} WHERE outlier_score IS NULL GROUP BY ALL") == [(WEDNESDAY.date(), 24)]


@pytest.mark.parametrize(
    ("source", "severity"),
    [
        (f"FROM orders WHERE NOT {THAT_DAY}", "error"),
        (f"FROM orders WHERE NOT {THAT_DAY} OR order_id % 3 = 0", "error"),
        (f"FROM orders WHERE NOT {THAT_DAY} OR order_id % 3 > 0", "warning"),
        (f"FROM orders UNION ALL FROM orders WHERE {THAT_DAY}", "error"),
        (changed("amount", "amount * 100"), "error"),
        (changed("amount", "amount * 1.6"), "warning"),
        (changed("amount", "if(order_id % 9, amount, NULL)"), "error"),
        (changed("email", "NULL"), "error"),
        (changed("email", "if(order_id % 2, email, NULL)"), "warning"),
    ],
)
def test_min_severity_says_what_flags(shop, source, severity):
    found = f"""WITH t AS ({source}) SELECT period, outlier_severity, is_outlier
        FROM period_outliers('t', min_severity => 'error') WHERE outlier_severity IS NOT NULL"""
    assert rows(shop, found) == [(WEDNESDAY, severity, severity == "error")]


@pytest.mark.parametrize(
    ("source", "segment"),
    [
        (changed("amount", "if(country = 'Spain', 60, 1) * amount"), "\"country\" = 'Spain'"),
        (changed("amount", "if(is_gift, NULL, amount)"), '"is_gift" = true'),
        (changed("margin", "if(shop = 'north', 60, 1) * margin"), "\"shop\" = 'north'"),
        (f"FROM orders WHERE NOT ({THAT_DAY} AND shop = 'south')", "\"shop\" = 'south'"),
        (changed("amount", "60 * amount"), None),
        (changed("amount", "if(hash(order_id) % 3, 1, 60) * amount"), None),
        (f"FROM orders WHERE NOT {THAT_DAY} OR hash(order_id) % 2 = 0", None),
    ],
)
def test_the_segment_is_the_label_that_was_broken(shop, source, segment):
    [(segments, reason)] = flagged(shop, source, shown="[each.segment for each in outlier_details], outlier_reason")
    assert set(segments) - {None} == {segment} - {None}
    assert (f"mostly where {segment}".replace('"', "") in reason) if segment else "mostly" not in reason


def test_columns_that_move_together_are_one_event(shop):
    lost = f"{THAT_DAY} AND hash(order_id) % 2 = 0"
    source = f"SELECT * REPLACE (if({lost}, NULL, amount) AS amount, if({lost}, NULL, margin) AS margin) FROM orders"
    [(_, columns, reason)] = flagged(shop, source)
    assert columns == ["amount", "margin"]
    assert reason.endswith("have 0%; margin moves with it.")


@pytest.mark.parametrize(("value", "words"), [("51002", "order_id repeats in"), ("NULL", "order_id is NULL in")])
def test_one_fault_in_a_unique_column_is_an_error(shop, value, words):
    source = f"SELECT * REPLACE (if(order_id = 51001, {value}, order_id) AS order_id) FROM orders"
    assert flagged(shop, source) == []
    options = ", roles => {'ORDER_ID': 'unique'}, min_severity => 'error'"
    [(period, _, reason)] = flagged(shop, source, options)
    assert (period, words in reason) == (WEDNESDAY, True)


def test_a_group_sees_its_own_repeats(shop):
    source = changed("order_id", "if(shop = 'north' AND order_id % 20 = 1, order_id + 2, order_id)")
    assert flagged(shop, source, ", per => 'shop'", "shop, period, outlier_columns") == [
        ("north", WEDNESDAY, ["order_id"])
    ]


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("SELECT amount FROM orders", "", "no date or timestamp column"),
        ("SELECT *, placed AS paid FROM orders", "", r"one of \['placed', 'paid'\]"),
        ("FROM orders", ", time_column => 'plcaed'", "Did you mean 'placed'"),
        ("FROM orders", ", time_column => 'amount'", "has type DOUBLE"),
        ("FROM orders", ", time_column => 'country'", "No value of time_column 'country'"),
        ("SELECT strftime(placed, '%d/%m/%y') AS day FROM orders", ", 'day'", "year first. Convert it with strptime"),
        ("FROM orders", ", until => '21/02/24'", "until must be a date"),
        ("FROM orders", ", until => 20240221", "until must be a date"),
        ("FROM orders", ", skip => ['Easter']", "skip must be a list of dates"),
        ("FROM orders", ", accept => ['nulls: amuont']", "Did you mean 'nulls: amount'"),
        ("FROM orders", ", accept => ['empty periods']", "Did you mean 'empty period'"),
        ("FROM orders", ", min_severity => 'fatal'", "min_severity must be one of"),
        ("FROM orders", ", every => 'fortnight'", "every must be one of"),
        ("FROM orders", ", until => 'soon'", "until must be a date or a timestamp, not 'soon'"),
        ("FROM orders", ", per => ['shpo']", "Did you mean 'shop'"),
        ("SELECT *, shop AS period FROM orders", ", per => ['period']", "Rename"),
        ("FROM orders", ", every => 'minute', until => '2100-01-01'", "at most 10,000,000 rows"),
    ],
)
def test_what_cannot_be_done_is_named(shop, source, options, words):
    with pytest.raises(duckdb.Error, match=words):
        flagged(shop, f"FROM ({source}) LIMIT 50", options)


def test_python_gives_the_periods_and_draws_them(shop):
    frame = shop.sql(changed("amount", "NULL")).to_arrow_table()
    result = oddduck.period_outliers(frame, until=date(2024, 3, 25), skip=[date(2024, 1, 2)])
    counts, lanes = oddduck.plot_periods(result).axes
    assert counts.get_title("left") == "2 of 85 periods flagged"
    assert [each.get_text() for each in lanes.get_yticklabels()] == ["amount", "row_count"]
    assert len(oddduck.plot_periods(result, where="NOT is_outlier").axes) == 1
    with pytest.raises(oddduck.OddduckError, match="Pass the result of period_outliers"):
        oddduck.plot_periods(frame)


def test_a_real_shop_has_few_flags_on_trading_days_and_none_on_saturdays(con, shared):
    found = f"""
        SELECT avg(is_outlier::INT) FILTER (row_count > 0), count_if(is_outlier AND dayname(period) = 'Saturday')
        FROM period_outliers('{shared}/data/tables/retail.parquet')"""
    [(share, saturdays)] = rows(con, found)
    assert 0 < share <= 0.03
    assert saturdays == 0
