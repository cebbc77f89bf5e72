"""Severities, and what a gate lets pass: min_severity, accept_keys and since."""

import duckdb
import numpy as np
import pytest
from helpers import flagged_rows, rows, store

COUNT = 3000
PLACEHOLDER, MISSPELT, HEAVY = 5, 2000, 2900
WHOLESALE = list(range(100, 160))


@pytest.fixture
def table(con):
    random = np.random.default_rng(0)
    table = {
        "placed": np.datetime64("2024-01-01") + np.sort(random.integers(0, 300, COUNT)),
        "country": random.choice(["Germany", "France", "Portugal"], COUNT).astype(object),
        "channel": random.choice(["web", "shop"], COUNT).astype(object),
        "amount": random.normal(50, 5, COUNT).round(2),
        "weight": random.normal(70, 5, COUNT).round(1),
    }
    table["placed"][WHOLESALE] = table["placed"][::50]
    table["channel"][WHOLESALE] = "wholesale"
    table["amount"][WHOLESALE] += 400
    table["weight"][[PLACEHOLDER, HEAVY]] = -999, 125
    table["country"][MISSPELT] = "Germnay"
    store(con, **table)
    return table


@pytest.mark.parametrize(
    ("least", "expected"),
    [
        ("error", [PLACEHOLDER, MISSPELT]),
        ("warning", [PLACEHOLDER, MISSPELT, HEAVY]),
        ("note", [PLACEHOLDER, *WHOLESALE, MISSPELT, HEAVY]),
    ],
)
def test_min_severity_says_what_flags_and_what_is_listed(con, table, least, expected):
    assert flagged_rows(con, f"outliers('t', min_severity => '{least}')") == expected
    cells = rows(con, f"SELECT DISTINCT outlier_row - 1 FROM outlier_cells('t', min_severity => '{least}') ORDER BY 1")
    assert [row for (row,) in cells] == expected
    assert rows(con, f"SELECT sum(row_count) FROM outlier_findings('t', min_severity => '{least}')") == [
        (len(expected),)
    ]


def test_a_population_is_a_note_that_names_it(con, table):
    [(summary,)] = rows(
        con, "SELECT summary FROM outlier_findings('t', min_severity => 'note') WHERE severity = 'note'"
    )
    assert summary.endswith("but that is usual where channel is 'wholesale'.")


def test_a_reason_leaves_a_population_out_of_the_range_that_it_quotes(con, table):
    con.execute("UPDATE t SET amount = 450 WHERE rowid = 0")
    [(reason,)] = rows(con, "SELECT outlier_reason FROM outliers('t') LIMIT 1")
    usual = np.delete(table["amount"], [0, PLACEHOLDER, MISSPELT, HEAVY, *WHOLESALE])
    assert reason.endswith(f"range from {usual.min():g} to {usual.max():g}.")


def test_by_default_the_flag_is_a_score_above_four(con, table):
    agree = "is_outlier = (outlier_score > 4) AND is_outlier = coalesce(outlier_severity <> 'note', false)"
    assert rows(con, f"SELECT bool_and({agree}) FROM outliers('t')") == [(True,)]


def test_narrow_keys_silence_their_like_and_nothing_worse(con, table):
    con.execute("SET VARIABLE known = (SELECT flatten(list(accept_keys)) FROM outlier_findings('t'))")
    call = "outliers('t', accept => getvariable('known'))"
    assert flagged_rows(con, call) == []
    table["country"][[10, 11]] = "Germnay", "Protugal"
    table["weight"][[12, 13, 14]] = -999, 123, 900
    store(con, **table)
    assert flagged_rows(con, call) == [11, 14]


def test_accept_holds_under_a_quota(con, table):
    call = "outliers('t', contamination => 0.001, accept => ['placeholder: weight = -999'])"
    assert {PLACEHOLDER, MISSPELT, HEAVY} & set(flagged_rows(con, call)) == {MISSPELT, HEAVY}


@pytest.mark.parametrize(
    ("key", "message"), [("speling: country", "'spelling'"), ("range: wieght too high", "no column 'wieght'")]
)
def test_a_key_that_can_match_nothing_is_an_error(con, table, key, message):
    with pytest.raises(duckdb.Error, match=message):
        rows(con, "FROM outliers('t', accept => [$key])", {"key": key})


def test_rows_before_since_are_never_flagged_and_a_row_without_a_time_is_new(con, table):
    call = f"outliers('t', since => DATE '{table['placed'][MISSPELT] + 1}')"
    assert flagged_rows(con, call) == [HEAVY]
    con.execute(f"UPDATE t SET placed = NULL WHERE rowid = {PLACEHOLDER}")
    assert flagged_rows(con, call) == [PLACEHOLDER, HEAVY]


def test_since_needs_a_time(con, table):
    with pytest.raises(duckdb.Error, match="since needs a date"):
        rows(con, "FROM outliers('t', exclude => ['placed'], since => DATE '2024-05-01')")


def test_any_repeat_or_null_of_a_unique_column_is_an_error(con):
    store(con, ticket=[1, 2, 2, 2, None, 3, 4, 4], amount=np.arange(8.0))
    assert flagged_rows(con, "outliers('t', roles => {'ticket': 'unique'}, min_severity => 'error')") == [
        1,
        2,
        3,
        4,
        6,
        7,
    ]


@pytest.mark.parametrize(("broken", "segment"), [("country = 'c7'", "country = 'c7'"), ("hash(i, 3) % 60 = 0", "")])
def test_a_finding_names_the_small_segment_of_its_rows(con, broken, segment):
    con.execute(f"""
        CREATE TABLE t AS
        SELECT DATE '2024-01-01' + (i // 1000)::INT AS day, 'c' || hash(i, 1) % 60 AS country, i % 2 = 0 AS is_paid,
            (10 + hash(i, 2) % 9973 / 500) * if(i >= 29000 AND {broken}, 100, 1) AS price
        FROM range(30000) AS r(i)""")
    [(summary,)] = con.sql("SELECT summary FROM outlier_findings('t', since => '2024-01-30')").fetchall()
    assert summary.partition(", mostly where ")[2].removesuffix(".") == segment
