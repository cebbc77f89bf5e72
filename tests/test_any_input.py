"""Any mix of types, NULLs, ties and magnitudes gives a sound answer or a clear error."""

import math

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

# Each makes a value of some type from an integer v in -9..9, and the row number i.
VALUES = [
    *(
        f"v::{name}"
        for name in [
            "TINYINT",
            "BIGINT",
            "HUGEINT",
            "FLOAT",
            "DOUBLE",
            "DECIMAL(38, 20)",
            "VARCHAR",
            "BIGNUM",
        ]
    ),
    *(
        "v * 1e300",
        "v * 1e-300",
        "sign(v) * 10.0 ** (v * 33)",
        "v + 1.7e15",
        "sin(i)",
        "exp(i % 30)",
        "5",
        "v > 0",
    ),
    *(
        "if(v = 9, 'inf'::DOUBLE, v)",
        "if(v > 6, 'nan'::DOUBLE, v)",
        "(v + 9)::UHUGEINT << 120",
        "v * 1e18::BIGINT",
    ),
    *("DATE '2024-01-01' + v * 400", "if(v = 9, 'infinity'::DATE, DATE '0001-01-01' + v * 99999)"),
    *(
        "to_timestamp(v * 1e9)",
        "make_timestamp_ns(v::BIGINT)",
        "TIME '12:00' + to_hours(v)",
        "to_months(v * 99)",
    ),
    *(
        "(TIME '12:00' + to_minutes(v))::TIMETZ",
        "chr(v + 105)",
        "'it''s \"' || v",
        "v || ',5'",
        "lpad(abs(v)::VARCHAR, 3, '0')",
    ),
    *(
        "md5(v::VARCHAR)::UUID",
        "v::VARCHAR::BLOB",
        "{a: v}",
        "[v, i]",
        "[v, NULL]::FLOAT[2]",
        "v::VARIANT",
        "NULL",
    ),
    "['low', 'high'][1 + abs(v) % 2]::ENUM('low', 'high')",
]
NAMES = [
    "x",
    "order",
    "a b",
    'q"r',
    "it's",
    "значение",
    "top",
    "per",
    "month",
    "shop_id",
    "angle",
    "e[1]",
    "Row",
    "v",
]
CLEAR_ERRORS = (
    "None of the columns",
    "have no NULL",
    "1e308 times",
    "dims",
)


@st.composite
def tables(draw):
    count = draw(st.sampled_from([1, 2, 3, 9, 40, 300]))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True))
    columns = []
    for salt, name in enumerate(names):
        spread, nulls = draw(st.sampled_from([2, 19])), draw(st.sampled_from([0, 0, 1, 4, 9]))
        # DuckDB 1.5 cannot make a NULL array in a subquery, so that cast comes after it.
        inner, as_array, _ = draw(st.sampled_from(VALUES)).partition("::FLOAT[2]")
        value = f"""(SELECT {inner} FROM (SELECT (hash(i * 7 + {salt}) % {spread})::INTEGER - 9 AS v)
            WHERE hash(i * 11 + {salt}) % 10 >= {nulls}){as_array}"""
        columns.append(value + ' AS "' + name.replace('"', '""') + '"')
    per = names[-1:] if len(names) > 1 and draw(st.booleans()) else None
    return f"SELECT i AS id, {', '.join(columns)} FROM range({count}) AS r(i) ORDER BY i", count, per


@pytest.mark.parametrize("function", ["outliers", "knn_outliers", "lof_outliers", "lesod_outliers", "cube_outliers"])
@given(tables())
def test_no_crash_no_nan_no_lost_row_and_no_part_for_row_order(con, function, table):
    select, count, per = table
    con.execute(f"CREATE OR REPLACE TABLE t AS {select}; CREATE OR REPLACE TABLE u AS FROM t ORDER BY hash(id)")
    query = f"SELECT id, outlier_score, outlier_rank, outlier_columns FROM {function}(?, per => ?)"
    try:
        found = con.execute(query, ["t", per]).fetchall()
    except duckdb.InvalidInputException as error:
        assert any(words in str(error) for words in CLEAR_ERRORS), error
        return
    assert [row[0] for row in found] == list(range(count))
    assert not any(score is not None and (math.isnan(score) or score < 0) for _, score, _, _ in found)
    assert all((score is None) == (rank is None) for _, score, rank, _ in found)
    assert con.execute(query + " ORDER BY id", ["u", per]).fetchall() == found


@given(tables())
def test_any_table_gives_a_model_cells_and_findings(con, table):
    select, count, per = table
    con.execute(f"CREATE OR REPLACE TABLE t AS {select}")
    flagged = con.execute("SELECT id + 1 FROM outliers('t', per => ?) WHERE is_outlier", [per]).fetchall()
    assert (
        con.execute("SELECT DISTINCT outlier_row FROM outlier_cells('t', per => ?) ORDER BY 1", [per]).fetchall()
        == flagged
    )
    for rows, rule in con.execute("SELECT row_count, rule FROM outlier_findings('t', per => ?)", [per]).fetchall():
        assert rule is None or con.execute(f"SELECT count(*) FROM t WHERE {rule}").fetchall() == [(rows,)]
    con.execute("CREATE OR REPLACE TABLE m AS FROM fit_outliers('t', per => ?, contamination => 0.2)", [per])
    found = con.execute("SELECT outlier_score, is_outlier, outlier_reason FROM score_outliers('t', 'm')").fetchall()
    assert len(found) == count
    assert all(score is None or score >= 0 for score, _, _ in found)
    assert all(reason.endswith(".") for _, is_outlier, reason in found if is_outlier)
