import copy
import json
import random
import re

import duckdb
import numpy as np
import pytest
from helpers import column, flagged_rows, load, rows, run_python, store

from oddduck.udfs.models.storage import FORMAT_VERSION
from oddduck.udfs.models.storage.parts import Part, parts_of, rows_of

SALES = """SELECT i AS id, 'r' || i % 3 AS region, ['card', 'cash'][1 + i % 2] AS method, 1 + hash(i) % 9 AS units,
    units * (20 + i % 3 * 10) + hash(i * 7) % 100 / 100 AS total, DATE '2024-01-01' + (i % 300)::INTEGER AS day,
    [sin(i), cos(i * 3)]::FLOAT[2] AS place FROM range({}) AS r(i)"""
VERDICT = "id, outlier_score, is_outlier"


@pytest.fixture
def sales(con):
    con.execute(f"CREATE TABLE sales AS {SALES.format(900)}; UPDATE sales SET total = total * 100 WHERE id = 5")
    con.execute("CREATE TABLE m AS FROM fit_outliers('sales', per => ['region'])")


def scored(con, select, model="m", wanted=VERDICT):
    return rows(con, f"WITH batch AS ({select}) SELECT {wanted} FROM score_outliers('batch', '{model}')")


@pytest.mark.parametrize("per", ["NULL", "['region']"])
@pytest.mark.parametrize("count", [900, 90_000])
def test_flags_its_own_table_as_outliers_does(con, per, count):
    con.execute(
        f"CREATE TABLE t AS SELECT *, 2024 AS constant FROM ({SALES.format(count)});"
        "UPDATE t SET total = -total WHERE id = 5"
    )
    con.execute(f"CREATE TABLE m AS FROM fit_outliers('t', per => {per}, seed => 3)")
    wanted = "id, outlier_columns, [(each.finding, each.peer_count) FOR each IN outlier_details]"
    expected = rows(con, f"SELECT {wanted} FROM outliers('t', per => {per}, seed => 3) WHERE is_outlier")
    assert rows(con, f"SELECT {wanted} FROM score_outliers('t', 'm') WHERE is_outlier") == expected
    assert [row[0] for row in expected] == [5]


def test_a_constant_is_kept(con):
    load(con, [5] * 20, "history")
    load(con, [5, 1e6])
    con.execute("CREATE TABLE m AS FROM fit_outliers('history', columns => ['c00'])")
    assert column(con, "FROM score_outliers('t', 'm')", "is_outlier") == [False, True]
    load(con, np.c_[[5] * 20, np.sin(range(20))], "history")
    load(con, [[5, 0], [1e6, 0]])
    con.execute("CREATE OR REPLACE TABLE m AS FROM fit_outliers('history')")
    assert column(con, "FROM score_outliers('t', 'm')", "is_outlier") == [False, True]


def test_copies_in_a_batch_do_not_hide_each_other(con):
    load(con, np.arange(1, 21), "history")
    con.execute("CREATE TABLE m AS FROM fit_outliers('history', columns => ['c00'])")
    alone, copies = (scored(con, f"SELECT 1000 AS c00, 0 AS id FROM range({count})") for count in (1, 20))
    assert copies == alone * 20
    assert alone[0][2]


def test_a_row_scores_alike_in_any_batch(con, sales):
    expected = scored(con, "FROM sales")
    assert sorted(scored(con, "FROM sales ORDER BY hash(id)")) == expected
    for row in (0, 5, 899):
        assert scored(con, f"FROM sales WHERE id = {row}") == [expected[row]]


def test_columns_match_by_name(con, sales):
    reordered = """SELECT place::DOUBLE[] AS place, 'new' AS extra, day, total AS TOTAL, units::DOUBLE AS units,
        method, region, id"""
    assert scored(con, reordered + " FROM sales") == scored(con, "FROM sales")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("* RENAME (total AS totals)", "needs column 'total', which these rows lack. Did you mean 'totals'"),
        ("* EXCLUDE (region)", "needs column 'region'"),
        ("* REPLACE (total > 0 AS total)", "'total' is BOOLEAN, but the model was fitted on DOUBLE"),
        ("* REPLACE (1 AS day)", "'day' is INTEGER, but the model was fitted on DATE"),
        ("* REPLACE ([1]::FLOAT[1] AS place)", r"needs 'place\[2\]'"),
        ("* REPLACE ([1]::FLOAT[] AS place)", r"needs 'place\[2\]'"),
    ],
)
def test_a_missing_or_retyped_column_is_an_error(con, sales, change, message):
    with pytest.raises(duckdb.InvalidInputException, match=message):
        scored(con, f"SELECT {change} FROM sales")


def test_text_in_another_notation_is_flagged(con):
    con.execute("CREATE TABLE t AS SELECT i || '.5' AS x FROM range(30) r(i); CREATE TABLE m AS FROM fit_outliers('t')")
    assert scored(con, "SELECT unnest(['7.5', '15,00']) AS x", wanted="is_outlier") == [(False,), (True,)]


@pytest.mark.parametrize("name", ["region", "method"])
def test_what_is_unseen_is_scored_and_said(con, sales, name):
    ((score, reason),) = scored(
        con,
        f"SELECT * REPLACE ('brand new' AS {name}) FROM sales LIMIT 1",
        wanted="outlier_score, outlier_reason",
    )
    assert np.isfinite(score)
    assert name in reason and "'brand new'" in reason


def test_contamination_is_a_quota(con):
    load(con, np.random.default_rng(0).normal(size=(2000, 3)), g=np.arange(2000) % 4 == 0)
    flagged = "SELECT count_if(is_outlier) FROM {} GROUP BY g ORDER BY g"
    assert rows(con, flagged.format("outliers('t', contamination => 0.07, per => ['g'])")) == [(105,), (35,)]
    assert rows(con, flagged.format("outliers('t', contamination => 0.01, per => ['g'], top => 9)")) == [
        (9,),
        (5,),
    ]
    con.execute("CREATE TABLE m AS FROM fit_outliers('t', contamination => 0.07, per => ['g'])")
    assert rows(con, flagged.format("score_outliers('t', 'm')")) == [(105,), (35,)]


def test_the_model_does_not_depend_on_row_order(con):
    con.execute(f"CREATE TABLE t AS {SALES.format(60_000)}; CREATE TABLE u AS FROM t ORDER BY hash(id)")
    checksum = "SELECT texts FROM fit_outliers('{}', per => ['method'], seed => {}) WHERE part = 'checksum'"
    assert (
        rows(con, checksum.format("t", 0)) == rows(con, checksum.format("u", 0)) == rows(con, checksum.format("u", 1))
    )


def test_survives_parquet_shuffling_and_a_new_process(con, sales, tmp_path):
    con.execute(
        f"COPY (FROM m ORDER BY hash(part)) TO '{tmp_path}/m.parquet'; COPY sales TO '{tmp_path}/sales.parquet'"
    )
    query = f"SELECT {VERDICT} FROM score_outliers('sales.parquet', 'm.parquet')"
    printed = run_python(f"import oddduck; print(oddduck.connect().sql({query!r}).fetchall())", cwd=tmp_path)
    assert printed.strip() == str(scored(con, "FROM sales"))


def test_a_model_holds_no_training_row_and_no_rare_text(con):
    random = np.random.default_rng(0)
    names = np.array([f"Patient {index:04}x" for index in range(2000)])
    clinic = np.array(["north"] * 1000 + ["south"] * 996 + ["hideaway"] * 4)
    illness = np.array(["scurvy"] * 4 + ["cold"] * 1000 + ["flu"] * 996)
    values = random.lognormal(3, 0.5, (3, 2000)) + np.c_[[0, 0, 1000]]
    store(
        con,
        name=names,
        clinic=clinic,
        illness=illness,
        secret=["hunter2"] * 2000,
        **dict(zip("abc", values, strict=True)),
    )
    for per in ("NULL", "['clinic']"):
        model = con.sql(f"FROM fit_outliers('t', per => {per})").to_arrow_table()
        texts = " ".join(model["texts"].combine_chunks().flatten().to_pylist())
        assert not any(word in texts for word in ("Patient", "hideaway", "scurvy", "hunter2"))
        numbers = [
            *model["numbers"].combine_chunks().flatten().to_pylist(),
            *map(float, re.findall(r"\d+\.\d+", texts)),
        ]
        mantissas = np.frexp(np.array(numbers))[0]  # a scale may have halved or doubled a value
        assert not np.isin(np.frexp(values)[0], mantissas).any()


def test_too_few_rows_to_hide_give_a_model_that_judges_nothing(con):
    load(con, [[1.5, 7.25], [2.5, 9.75]])
    con.execute("CREATE TABLE m AS FROM fit_outliers('t')")
    assert rows(con, "SELECT DISTINCT outlier_score, is_outlier FROM score_outliers('t', 'm')") == [(None, False)]
    assert not rows(con, "FROM m WHERE len(numbers) > 2 OR texts::VARCHAR SIMILAR TO '.*(7[.]25|9[.]75).*'")


def test_new_rows_need_no_identifier(con, sales):
    wanted = "outlier_score, is_outlier"
    assert scored(con, "SELECT * EXCLUDE (id) FROM sales", wanted=wanted) == scored(con, "FROM sales", wanted=wanted)


def test_many_groups_share_a_detector_and_keep_their_own_ranges(con):
    random = np.random.default_rng(0)
    sensor = np.arange(30_000) % 300
    level = (1 + sensor) * random.normal(100, 1, 30_000)
    level[7] *= 1.3
    store(con, sensor=sensor, level=level, noise=random.normal(size=30_000))
    con.execute("CREATE TABLE m AS FROM fit_outliers('t', per => ['sensor'])")
    for call in ("outliers('t', per => ['sensor'])", "score_outliers('t', 'm')"):
        assert flagged_rows(con, call) == [7]
        assert rows(con, f"SELECT outlier_details[1].peer_count FROM {call} WHERE is_outlier") == [(99,)]
    con.execute("CREATE OR REPLACE TABLE m AS FROM fit_outliers('t', per => ['sensor'], contamination => 0.05)")
    assert rows(con, "SELECT DISTINCT count_if(is_outlier) FROM score_outliers('t', 'm') GROUP BY sensor") == [(5,)]


def rewritten(con, change):
    """Registers the model m with its parts changed, and a checksum that vouches for that."""
    con.register("changed", rows_of(change(parts_of(con.table("m").to_arrow_table())), FORMAT_VERSION))


def test_a_kind_that_a_model_lacks_is_empty_and_a_newer_one_is_refused(con, sales):
    def without_formulas(parts):
        kept = {key: part for key, part in parts.items() if not key[0].startswith("evidence/formula")}
        assert len(kept) < len(parts)
        return kept

    rewritten(con, without_formulas)
    assert scored(con, "FROM sales WHERE id = 5", "changed", "outlier_details[1].evidence") == [("range",)]
    rewritten(
        con, lambda parts: parts | {("evidence/range", 1): parts["evidence/range", 1]._replace(numbers=np.array([9.0]))}
    )
    with pytest.raises(duckdb.InvalidInputException, match="version 9 of the evidence 'range'"):
        scored(con, "FROM sales", "changed")
    rewritten(con, lambda parts: parts | {("evidence/aura", 1): parts["evidence/range", 1]})
    with pytest.raises(duckdb.InvalidInputException, match="the kind 'aura', which this oddduck lacks"):
        scored(con, "FROM sales", "changed")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE m SET format_version = 4", "format version 4, and this oddduck reads up to 3. Upgrade"),
        ("UPDATE m SET format_version = NULL", "damaged"),
        ("DELETE FROM m WHERE group_number = 2", "damaged .rows are missing or changed"),
        ("DELETE FROM m WHERE part = 'checksum'", "damaged .'checksum' is missing"),
        ("UPDATE m SET numbers = [0] WHERE part = 'thresholds'", "damaged"),
        ("UPDATE m SET numbers = NULL", "damaged"),
        ("UPDATE m SET part = NULL WHERE part = 'groups'", "damaged"),
        ("UPDATE m SET group_number = NULL", "damaged"),
        ("INSERT INTO m FROM m", "stand twice"),
        ("ALTER TABLE m DROP numbers", "damaged"),
        ("ALTER TABLE m ALTER numbers TYPE VARCHAR", "damaged"),
        ("DELETE FROM m", "no oddduck model"),
        ("CREATE OR REPLACE TABLE m AS FROM sales", "no oddduck model"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(con, sales, damage, message):
    con.execute(damage)
    with pytest.raises(duckdb.InvalidInputException, match=message):
        scored(con, "FROM sales")


def test_a_fuzzed_model_with_a_valid_checksum_scores_or_is_refused(con, sales):
    rng, refused = random.Random(0), 0
    original = parts_of(con.table("m").to_arrow_table())
    odd_numbers = [0, -1, 1, 2, 77, 2**31, 1e300, np.nan, np.inf]
    for _ in range(300):
        name = rng.choice(sorted(original))
        numbers, texts = copy.deepcopy(original[name])
        if texts and rng.random() < 0.9:
            place = rng.randrange(len(texts))
            token = rng.choice(list(re.finditer(r'-?\d[\d.e+-]*|"\w+"|true|false|null', texts[place])))
            other = rng.choice([*map(json.dumps, odd_numbers), "null", "[]", "{}", '"x"', "true"])
            texts[place] = texts[place][: token.start()] + other + texts[place][token.end() :]
        elif len(numbers) and rng.random() < 0.8:
            numbers[rng.randrange(len(numbers))] = rng.choice(odd_numbers)
        else:
            numbers = numbers[1:]
        con.register("fuzzed", rows_of(original | {name: Part(numbers, texts)}, FORMAT_VERSION))
        try:
            found = scored(con, "FROM sales LIMIT 30", "fuzzed")
        except duckdb.InvalidInputException as error:
            assert "model" in str(error) and "unexpectedly" not in str(error) and "UDF" not in str(error), (name, error)
            refused += 1
        else:
            assert len(found) == 30 and not any(score != score for _, score, _ in found)
    assert 0 < refused < 300


@pytest.mark.parametrize("per", ["NULL", "['kind']"])
@pytest.mark.parametrize("collation", ["nocase", "noaccent", "nocase.noaccent"])
def test_new_rows_need_the_collation_of_the_training_rows(con, collation, per):
    con.execute(f"""
        CREATE TABLE plain AS SELECT ['Café', 'Bar'][1 + i % 2] AS kind, sin(i) AS x FROM range(400) r(i);
        CREATE VIEW collated AS SELECT kind COLLATE {collation} AS kind, x FROM plain""")
    for fitted, other in [("plain", "collated"), ("collated", "plain")]:
        con.execute(f"CREATE OR REPLACE TABLE m AS FROM fit_outliers('{fitted}', per => {per})")
        assert rows(con, f"SELECT count(outlier_reason) FROM score_outliers('{fitted}', 'm')") == [(0,)]
        with pytest.raises(duckdb.Error, match=f"Column 'kind' has the collation .*{collation}"):
            rows(con, f"FROM score_outliers('{other}', 'm')")
