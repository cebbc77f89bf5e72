"""Every figure in a reason is checked against SQL over the source."""

import numpy as np
import pyarrow as pa
import pytest
from helpers import load, rows

from oddduck.udfs.sqlgen.literals import quoted

SHOP = """
CREATE TABLE t AS
SELECT i AS id, ['north', 'o''south', 'east'][1 + k % 3] AS "re""gion", 'city ' || chr(65 + k::INT) AS city,
    (TIMESTAMP '2024-01-01' + to_seconds(a * 2e7)) AS placed, i % 2 = 0 AS "select",
    round(10 + 90 * b, 2)::DECIMAL(9, 2) AS price, 1 + (5 * c)::INT AS quantity,
    price::DOUBLE * quantity AS total,
    (20 + 10 * sin(a * 9) + 3 * d + 2 * (k % 3))::FLOAT AS warmth,
    CASE WHEN i % 7 > 0 THEN round(exp(3 * e) * (1 + 5 * (i % 2)), 1) END AS weight,
    [d, (3 * d + e / 20) % 1]::DOUBLE[2] AS place, to_minutes((30 * k + 20 * c)::INT) AS wait,
    TIME '22:00' + to_minutes((200 * b + 20 * e)::INT) AS closing,
    replace((50 * d + c)::DECIMAL(5, 2)::VARCHAR, '.', ',') AS fee
FROM draws;
UPDATE t SET total = total * 1.5 WHERE id % 500 = 1;
UPDATE t SET warmth = warmth - 14 WHERE id % 500 = 2;
UPDATE t SET "re""gion" = 'north' WHERE id % 500 = 3;
UPDATE t SET place = [place[1], (place[2] + 0.5) % 1] WHERE id % 500 = 4;
UPDATE t SET weight = -999 WHERE id % 500 = 5;
UPDATE t SET quantity = NULL WHERE id = 6;
UPDATE t SET city = 'Atlantis' WHERE id = 7;
UPDATE t SET wait = INTERVAL 9 HOUR WHERE id = 8;
UPDATE t SET fee = '7316,25' WHERE id = 9;
"""
NUMBERS = {
    "place[1]": "place[1]",
    "place[2]": "place[2]",
    "fee": "replace(fee, ',', '.')::DOUBLE",
    **{name: f"epoch({name})" for name in ("placed", "wait", "closing")},
}


def shop(con, size):
    random = np.random.default_rng(0)
    draws = dict(zip("abcde", random.random((5, size)), strict=True))
    con.register("draws", pa.table(draws | {"i": np.arange(size), "k": random.integers(0, 12, size)}))
    con.execute(SHOP)


def check_against_sql(con, row_id, detail):
    """Count the unflagged peers, and those of them that match, in the table itself."""
    name, evidence, low, high = detail["column"], detail["evidence"], detail["low"], detail["high"]
    number = NUMBERS.get(name, f"{quoted(name)}::DOUBLE")
    peers = f"FROM found WHERE ({detail['peer_group'] or 'true'}) AND id <> {row_id} AND NOT is_outlier"
    own = f"FROM found WHERE id = {row_id}"
    assert rows(con, f"SELECT count(*) {peers}") == [(detail["peer_count"],)], detail
    if evidence == "formula" and detail["formula"]:
        miss = "ln({} / ({}))" if detail["formula"].startswith("exp(") else "{} - ({})"
        residual = miss.format(number, detail["formula"])
        bounds = [rows(con, f"SELECT {miss.format(repr(end), detail['formula'])} {own}")[0][0] for end in (low, high)]
        assert rows(con, f"SELECT min({residual}), max({residual}) {peers}") == [pytest.approx(bounds, abs=1e-6)]
    elif evidence == "hole" and low is not None:
        inside = f"{number} >= '{low!r}' AND {number} < '{high!r}'"
        assert rows(con, f"SELECT count_if({inside}) {peers}") == [(detail["matching"],)], detail
    elif evidence in ("range", "peers", "overall", "placeholder") and low is not None and low <= high:
        assert rows(con, f"SELECT min({number}), max({number}) {peers}") == [pytest.approx((low, high))], detail


@pytest.mark.parametrize(("size", "per"), [(4000, "NULL"), (4000, "['select']"), (90, "NULL"), (60_000, "NULL")])
def test_every_figure_agrees_with_sql(con, size, per):
    shop(con, size)
    con.execute(f"CREATE TABLE found AS FROM outliers('t', per => {per}, explain => 200)")
    query = "SELECT id, outlier_reason, outlier_columns, outlier_details FROM found WHERE outlier_reason IS NOT NULL"
    kinds = set()
    for row_id, reason, columns, details in rows(con, f"{query} AND (id < 1100 OR NOT is_outlier)"):
        assert all(name in reason or name == "placed" for name in columns), reason  # a time is told by its date
        assert reason.removeprefix("Far from most rows overall: ").startswith((columns[0], "Nothing stands out"))
        for detail in details:
            kinds.add(detail["evidence"])
            assert not detail["sampled"]
            assert f"{detail['column']} is {detail['value']}" in reason
            if detail["peer_count"]:
                assert f"{detail['peer_count']:,}" in reason
                check_against_sql(con, row_id, detail)
    assert kinds >= {"peers", "formula", "placeholder"} | ({"range", "hole", "rarity"} if size > 90 else set())


def test_the_sentence(con):
    month = np.repeat([1, 5], 1200)
    temp = np.where(month == 1, 10, 60) + np.random.default_rng(0).binomial(20, 0.5, 2400)
    temp[-1] = 13
    con.register("t", pa.table({"month": month, "temp": temp}))
    low, high = temp[1200:-1].min(), temp[1200:-1].max()
    assert rows(con, "SELECT outlier_reason FROM outliers('t', top => 1)") == [
        (f"temp is 13; the other 1,199 rows with month = 5 range from {low} to {high}.",)
    ]


def test_copies_are_left_out_of_the_expected_range(con):
    load(con, [*range(100), *range(100), 5000, 5000, 5000])
    assert rows(con, "SELECT DISTINCT outlier_reason FROM outliers('t') WHERE is_outlier") == [
        ("c00 is 5000; the other 200 rows (flagged ones aside) range from 0 to 99.",)
    ]


def test_figures_are_of_all_rows_and_not_of_the_sample(con):
    values = np.random.default_rng(0).normal(size=60_000)
    load(con, [*values, 50])
    (((detail,),),) = rows(con, "SELECT outlier_details FROM outliers('t', top => 1)")
    assert (detail["peer_count"], detail["low"], detail["high"]) == (60_000, values.min(), values.max())


def test_a_value_is_quoted_as_the_source_has_it(con):
    con.execute(
        "CREATE TABLE t AS SELECT if(i = 0, '$9,999.5', '$' || (10 + i % 40) || '.25') AS fee FROM range(400) r(i)"
    )
    ((reason,),) = rows(con, "SELECT outlier_reason FROM outliers('t', top => 1)")
    assert reason.startswith("fee is '$9,999.5'")


def test_new_rows_are_compared_with_the_training_rows(con):
    con.execute("CREATE TABLE history AS SELECT ['a', 'b'][1 + i % 2] AS kind, i % 50 / 2 AS x FROM range(200) r(i)")
    con.execute("CREATE TABLE m AS FROM fit_outliers('history')")
    con.execute("CREATE TABLE t AS FROM (VALUES ('z', 10.0::DOUBLE), ('a', 1e4)) v(kind, x)")
    assert rows(con, "SELECT is_outlier, outlier_reason FROM score_outliers('t', 'm')") == [
        (True, "kind is 'z', which is unseen in the 200 training rows."),
        (True, "x is 10000; the 200 training rows range from 0 to 24.5."),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_prediction_of_zero_shows_no_rounding_error(con, seed):
    first, second = np.random.default_rng(seed).integers(-900, 900, (2, 2000)) / 10
    second[0] = -first[0]
    total = np.round(first + second, 1)
    total[0] = 7
    con.register("t", pa.table({"first": first, "second": second, "total": total}))
    ((reason,),) = rows(con, "SELECT outlier_reason FROM outliers('t', top => 1)")
    assert reason.startswith("total is 7") and " predict 0 (going by" in reason
