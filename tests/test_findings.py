"""outlier_findings, outlier_cells and accept agree with outliers, and with each other."""

import duckdb
import numpy as np
import pytest
from helpers import flagged_rows, rows, store
from hypothesis import given, settings
from hypothesis import strategies as st

from oddduck.udfs.sqlgen.dialects import DIALECTS

TRIPS = """
CREATE OR REPLACE TABLE t AS
SELECT
    i AS id, 'fleet ' || chr(65 + (hash(i, 1) % 3)::INT) AS fleet,
    TIMESTAMP '2024-01-01' + to_seconds(hash(i, 2) % 9000000) AS began,
    began + to_seconds(200 + hash(i, 3) % 900 + hash(i, 4) % 900) AS ended,
    5 + hash(i, 5) % 2000 / 100 + hash(i, 6) % 2000 / 100 AS fare, 1 + hash(i, 7) % 300 / 100 AS tax,
    round(fare + tax, 2) AS total, 15 + hash(i, 8) % 50 / 10 + hash(i, 9) % 50 / 10 AS temp
FROM range({}) AS r(i);
UPDATE t SET temp = -999 WHERE id % 50 = 1;
UPDATE t SET temp = -40 WHERE id = 2;
UPDATE t SET fare = -fare, tax = -tax, total = -total WHERE id BETWEEN 10 AND 19;
UPDATE t SET total = total + 3 WHERE id IN (20, 21, 51);
UPDATE t SET ended = began - INTERVAL 1 HOUR WHERE id = 30;
UPDATE t SET ended = ended + INTERVAL 1 DAY WHERE id = 31;
"""
PLACEHOLDER, SUM = "placeholder: temp = -999", "formula: total = fare + tax"


@pytest.fixture
def trips(con):
    con.execute(TRIPS.format(3000))


def counts(con, arguments=""):
    return dict(rows(con, f"SELECT finding, sum(row_count) FROM outlier_findings('t'{arguments}) GROUP BY ALL"))


def assert_rules_are_exact(con, arguments="", source="t"):
    """Returns how many findings have one."""
    found = rows(
        con, f"SELECT (finding, severity), row_count, summary, rule FROM outlier_findings('{source}'{arguments})"
    )
    cells = "SELECT outlier_finding, outlier_row, min(outlier_severity) AS gravest"
    cells += f" FROM outlier_cells('{source}'{arguments})"
    grouped = f"SELECT (outlier_finding, gravest), list(outlier_row - 1) FROM ({cells} GROUP BY ALL) GROUP BY ALL"
    places = {key: sorted(own) for key, own in rows(con, grouped)}
    assert {key: count for key, count, _, _ in found} == {key: len(own) for key, own in places.items()}
    for key, count, summary, rule in found:
        assert summary.startswith(f"In {count:,} row") and summary.endswith(".")
        if rule is not None:
            assert [row for (row,) in rows(con, f"SELECT rowid FROM {source} WHERE {rule} ORDER BY 1")] == places[
                key
            ], rule
    return sum(rule is not None for *_, rule in found)


def test_one_cause_is_one_finding(con, trips):
    assert counts(con) == {
        PLACEHOLDER: 60,
        SUM: 3,
        "range: fare too low": 10,
        "range: temp too low": 1,
        "ordering: ended < began": 1,
        "duration: began to ended too long": 1,
    }
    ((columns, summary),) = rows(con, "SELECT columns, summary FROM outlier_findings('t') WHERE row_count = 10")
    assert columns[0] == "fare" and set(columns) == {"fare", "tax", "total"}
    assert "tax and total are off in the same rows" in summary


@pytest.mark.parametrize("arguments", ["", ", per => ['fleet']", f", accept => ['{PLACEHOLDER}']"])
def test_a_rule_selects_exactly_its_rows(con, trips, arguments):
    con.execute("UPDATE t SET temp = 'nan' WHERE id = 70; UPDATE t SET total = 'inf' WHERE id = 72")
    con.execute("UPDATE t SET temp = 90 WHERE id = 73")
    assert assert_rules_are_exact(con, arguments) >= 7


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_rules_are_exact_whatever_errors_meet(con, seed):
    random = np.random.default_rng(seed)
    a, b, c = random.lognormal(3, 0.3, (3, 600)).round(2)
    values = np.array([a, b, (a + b).round(2), c, (c * random.normal(2, 0.05, 600)).round(2)])
    for _ in range(random.integers(1, 6)):
        wrong = random.integers(0, 25, random.choice([1, 4, 20]))
        column = values[random.integers(5)]
        column[wrong] = (
            random.choice([-999, 0, np.nan]) if random.random() < 0.4 else column[wrong] * random.choice([-1, 1.5, 100])
        )
    store(con, **dict(zip("abcde", values, strict=True)))
    assert_rules_are_exact(con)
    assert sorted({row - 1 for (row,) in rows(con, "SELECT outlier_row FROM outlier_cells('t')")}) == flagged_rows(con)


@pytest.mark.parametrize("name", ["taxis", "loans", "ames"])
def test_rules_are_exact_on_real_tables(con, shared, name):
    con.execute(f"CREATE TABLE t AS FROM '{shared}/data/tables/{name}.parquet'")
    assert assert_rules_are_exact(con) >= 1


@pytest.mark.parametrize("dialect", DIALECTS)
def test_rules_come_in_every_dialect(con, trips, dialect):
    import sqlglot

    found = rows(con, f"SELECT row_count, rule FROM outlier_findings('t', dialect => '{dialect}')")
    for count, rule in found:
        back = sqlglot.transpile(f"SELECT count(*) FROM t WHERE {rule}", read=dialect, write="duckdb")[0]
        assert rows(con, back) == [(count,)], rule


def test_keys_stay_across_seeds_added_rows_and_a_model(con, trips):
    keys = set(counts(con))
    con.execute("CREATE TABLE m AS FROM fit_outliers('t')")
    assert counts(con, ", model => 'm'") == counts(con)
    con.execute(TRIPS.format(60_000))
    assert set(counts(con, ", seed => 1")) == set(counts(con, ", seed => 2")) == keys


@pytest.mark.parametrize("call", ["outliers('t'{})", "score_outliers('t', 'm'{})"])
def test_an_accepted_finding_flags_nothing_but_other_errors_stay(con, trips, call):
    con.execute("CREATE TABLE m AS FROM fit_outliers('t')")
    before = flagged_rows(con, call.format(""))
    accepting = call.format(f", accept => ['{PLACEHOLDER}', 'range: fare too low', 'range: temp too high']")
    assert flagged_rows(con, accepting) == [row for row in before if row == 51 or not (row % 50 == 1 or 10 <= row < 20)]
    assert rows(con, f"SELECT outlier_columns[1], len(outlier_details) FROM {accepting} WHERE id = 51") == [
        ("total", 1)
    ]
    assert flagged_rows(con, call.format(f", accept => {list(counts(con))}")) == []


def test_top_keeps_the_first_findings_and_the_strongest_rows(con, trips):
    assert list(counts(con, ", top => 2").items()) == list(counts(con).items())[:2]
    best = rows(con, "SELECT id FROM outliers('t', top => 3)")
    assert list(dict.fromkeys(rows(con, "SELECT id FROM outlier_cells('t', top => 3)"))) == best


def test_cells_name_what_is_wrong_and_not_what_exposes_it(con, trips):
    query = "SELECT outlier_row, outlier_column, outlier_value, outlier_suggestion, outlier_evidence"
    ((total,),) = rows(con, "SELECT total FROM t WHERE id = 51")
    assert sorted(rows(con, f"{query} FROM outlier_cells('t') WHERE id = 51")) == [
        (52, "temp", "-999", None, "placeholder"),
        (52, "total", f"{total:.15g}", f"{total - 3:.4g}", "formula"),
    ]


def test_a_row_that_is_odd_only_as_a_whole_has_no_column(con):
    store(con, **dict(zip("abc", np.random.default_rng(0).normal(size=(3, 1000)), strict=True)))
    found = rows(con, "SELECT outlier_column, outlier_finding FROM outlier_cells('t', contamination => 0.02)")
    assert len(found) == 20 and (None, "overall: far from most rows") in found
    assert sum(counts(con, ", contamination => 0.02").values()) == 20


@pytest.mark.parametrize("function", ["outlier_cells", "outlier_findings"])
@pytest.mark.parametrize("count", [0, 500])
def test_a_clean_or_empty_table_gives_no_row(con, function, count):
    con.execute(f"CREATE TABLE t AS SELECT hash(i) % 1000 / 10 AS x FROM range({count}) AS r(i)")
    assert rows(con, f"FROM {function}('t')") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("accept => 5", "accept must be a list of findings"),
        ("model => 'm', per => ['fleet']", "With model, per is that of the fit"),
        ("model => 't'", "no oddduck model"),
        ("time_column => 'fare'", r"Choose among \['began', 'ended'\]"),
    ],
)
def test_bad_parameters_are_named(con, trips, arguments, message):
    con.execute("CREATE TABLE m AS FROM fit_outliers('t')")
    with pytest.raises(duckdb.InvalidInputException, match=message):
        rows(con, f"FROM outlier_findings('t', {arguments})")


def test_a_rule_compares_times_with_and_without_a_zone_as_the_check_does(con):
    con.execute("""SET TimeZone = 'America/New_York'; CREATE TABLE t AS SELECT
        TIMESTAMP '2024-01-01' + to_minutes((hash(i) % 400000)::INT) AS placed,
        timezone('UTC', placed + to_minutes(if(i = 7, -600, 1 + hash(i, 1) % 600)::INT)) AS shipped
        FROM range(3000) AS r(i)""")
    [(rule,)] = con.sql("SELECT rule FROM outlier_findings('t')").fetchall()
    assert con.sql(f"SELECT rowid FROM t WHERE {rule}").fetchall() == [(7,)]


def test_the_rule_of_a_rate_does_not_overflow(con):
    con.execute("""CREATE TABLE t AS SELECT
        TIMESTAMP '2024-01-01' + to_minutes((hash(i) % 400000)::INT) AS started,
        started + to_seconds((20 + hash(i, 1) % 2000)::INT) AS ended,
        ((900 + hash(i, 2) % 200) * epoch(ended - started))::INTEGER AS bytes
        FROM range(3000) AS r(i)""")
    con.execute("UPDATE t SET ended = started + INTERVAL 30 SECOND, bytes = 1500000 WHERE rowid = 7")
    [(rule,)] = con.sql("SELECT rule FROM outlier_findings('t') WHERE evidence = 'ratio'").fetchall()
    assert con.sql(f"SELECT rowid FROM t WHERE {rule}").fetchall() == [(7,)]


def test_the_rule_of_a_missing_code_spares_a_code_that_reads_like_one(con):
    con.execute("""CREATE TABLE t AS SELECT
        CASE i WHEN 0 THEN 'N/A' WHEN 1 THEN 'NIL' ELSE
            translate(printf('%03d', i % 900), '0123456789', 'ABCDEFGHJK') END AS code,
        hash(i) % 1000 AS amount
        FROM range(3000) AS r(i)""")
    [(rule,)] = con.sql("SELECT rule FROM outlier_findings('t')").fetchall()
    assert con.sql(f"SELECT code FROM t WHERE {rule}").fetchall() == [("N/A",)]
