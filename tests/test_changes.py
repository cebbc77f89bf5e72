"""outlier_changes, between two loads of made-up orders."""

import duckdb
import pytest
from helpers import rows
from hypothesis import given, settings
from hypothesis import strategies as st

import oddduck


@pytest.fixture(scope="module")
def shop():
    with oddduck.connect() as con:
        con.execute("""
            CREATE TABLE orders AS
            SELECT
                i AS order_id,
                ['Spain', 'France', 'Italy', 'O''Land'][1 + (hash(i, 1) % 4)::INT] AS country,
                (hash(i, 2) % 5)::INT AS till,
                round(exp(2 + hash(i, 3) % 1000 / 500), 2) AS amount,
                if(hash(i, 4) % 3 = 0, 0, 1 / (1 + hash(i, 5) % 5000) * 1e6) AS refund,
                if(hash(i, 6) % 10 > 0, 'u' || hash(i, 7) % 200000 || '@example.com', NULL) AS email,
                hash(i, 8) % 10 = 0 AS is_gift
            FROM range(15000) AS r(i);
            CREATE VIEW history AS FROM orders WHERE order_id < 10000;
            CREATE VIEW batch AS FROM orders WHERE order_id >= 10000
        """)
        yield con


def changes(con, new, options="", shown="finding, severity", old="FROM history"):
    return rows(con, f"WITH a AS ({new}), b AS ({old}) SELECT {shown} FROM outlier_changes('a', 'b'{options})")


def changed(column, value):
    return f"SELECT * REPLACE ({value} AS {column}) FROM batch"


@settings(max_examples=12)
@given(st.integers(0, 99), st.sampled_from([1, 3, 30, 300, 7000]), st.booleans())
def test_two_samples_of_any_sizes_give_no_rows(shop, seed, size, is_new):
    shuffled = f"FROM orders ORDER BY hash(order_id, {seed})"
    few, rest = f"{shuffled} LIMIT {size}", f"{shuffled} OFFSET {size}"
    assert changes(shop, few if is_new else rest, old=rest if is_new else few) == []


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("FROM batch", []),
        ("FROM batch LIMIT 0", [("row count", "error")]),
        (changed("amount", "NULL::DOUBLE"), [("nulls: amount", "error")]),
        (changed("amount", "amount * 100"), [("level: amount", "error")]),
        (changed("amount", "amount * 1.609"), [("level: amount", "warning")]),
        (changed("amount", "amount / 1.609"), [("level: amount", "warning")]),
        (changed("amount", "-amount"), [("signs: amount", "error"), ("level: amount", "warning")]),
        (changed("amount", "'inf'::DOUBLE"), [("infinity: amount", "error")]),
        (changed("amount", "if(order_id = 12345, 1e9, amount)"), []),
        (changed("refund", "if(order_id = 12345, 1e12, refund)"), []),
        (changed("country", "replace(country, 'Spain', 'ES')"), [("labels: country", "error")]),
        (changed("is_gift", "NOT is_gift"), [("labels: is_gift", "warning")]),
        (changed("order_id", "order_id - order_id % 2"), [("repeated keys: order_id", "error")]),
        (changed("till", "till::BIGINT"), [("retyped column: till", "warning")]),
        (changed("till", "till::VARCHAR"), [("retyped column: till", "error")]),
        (
            "SELECT * EXCLUDE (till), 1 AS tip FROM batch",
            [("dropped column: till", "error"), ("added column: tip", "warning")],
        ),
        ("SELECT amount AS AMOUNT, * EXCLUDE (amount) FROM batch", []),
    ],
)
def test_each_change_is_the_only_one_listed(shop, new, expected):
    assert changes(shop, new) == expected


def test_the_values_are_those_of_plain_sql(shop):
    new = changed("email", "if(order_id % 2, email, NULL)")
    share = "SELECT format('{{:.1f}}%', 100 * avg((email IS NULL)::INT)).replace('.0%', '%') FROM ({})"
    [(before,)], [(after,)] = rows(shop, share.format("FROM history")), rows(shop, share.format(new))
    summary = f"email is NULL in {after} of the rows; the old table has {before}."
    assert changes(shop, new, shown="column_name, old_value, new_value, summary") == [("email", before, after, summary)]


@pytest.mark.parametrize("broken", ["\"country\" = 'O''Land'", '"till" = 3'])
def test_the_segment_selects_the_broken_rows(shop, broken):
    found = changes(shop, changed("amount", f"if({broken}, 60, 1) * amount"), shown="DISTINCT segment, severity")
    assert found == [(broken, "error")]


def test_a_table_of_few_different_rows_is_compared_too(con):
    table = (
        "SELECT ['a', 'b', 'c'][1 + i % 3] AS shop, (1 + i % 2) * if(shop = 'b', {}, 1) AS units FROM range(60000) r(i)"
    )
    found = changes(con, table.format(100), shown="finding, segment", old=table.format(1))
    assert ("level: units", "\"shop\" = 'b'") in found


def test_a_doubled_load_and_one_repeat_of_a_unique_key(shop):
    assert ("repeated rows", "error") in changes(shop, "FROM batch UNION ALL FROM batch")
    once = changed("order_id", "if(order_id = 12345, 12346, order_id)")
    assert changes(shop, once) == []
    assert changes(shop, once, ", roles => {'order_id': 'unique'}") == [("repeated keys: order_id", "error")]


@pytest.mark.parametrize(
    ("options", "left"),
    [
        (", accept => ['dropped column: till']", "level: amount"),
        (", exclude => 'TILL'", "level: amount"),
        (", columns => ['amount']", "level: amount"),
        (", columns => ['till']", "dropped column: till"),
        (", roles => {'amount': 'code'}", "dropped column: till"),
        (", min_severity => 'error'", "dropped column: till"),
    ],
)
def test_parameters_choose_what_is_listed(shop, options, left):
    new = "SELECT * EXCLUDE (till) REPLACE (2 * amount AS amount) FROM batch"
    assert changes(shop, new, options, "finding") == [(left,)]


def test_too_few_rows_are_a_note(shop):
    assert changes(shop, "FROM batch", old="FROM history LIMIT 0") == []
    assert changes(shop, "FROM batch LIMIT 9", ", min_severity => 'note'", "severity, score") == [("note", None)]


@pytest.mark.parametrize(
    ("options", "words"),
    [(", accept => 'levle: amount'", "Did you mean 'level: amount'"), (", exclude => 'tll'", "Did you mean 'till'")],
)
def test_unknown_names_are_refused(shop, options, words):
    with pytest.raises(duckdb.Error, match=words):
        changes(shop, "FROM batch", options)


def test_columns_of_any_type_are_taken(con):
    table = """SELECT [i] AS list, {a: i} AS struct, NULL AS nothing, i::HUGEINT AS huge, i % 5 * 1e300 AS vast,
        md5(i::VARCHAR)::UUID AS uuid, 'a'::ENUM('a') AS enum, 'x'::BLOB AS "a ""b", 1 AS rows FROM range(200) r(i)"""
    assert changes(con, table, old=table) == []


def test_python_takes_two_frames(shop):
    new, old = (shop.sql(each).to_arrow_table() for each in (changed("amount", "amount * 100"), "FROM history"))
    assert oddduck.outlier_changes(new, old, exclude=["email"]).project("finding").fetchall() == [("level: amount",)]
