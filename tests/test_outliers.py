"""What `outliers` finds, and what it leaves alone."""

import json

import numpy as np
import pyarrow as pa
import pytest
from helpers import column, load, rows, scores


def judge(con, **columns):
    """The result for a table of these columns, as a dict of arrays."""
    con.register("t", pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()}))
    found = con.sql("FROM outliers('t')").to_arrow_table()
    return {name.removeprefix("outlier_"): found[name].to_numpy() for name in found.column_names}


def flagged(found):
    return np.flatnonzero(found["is_outlier"]).tolist()


def profile(con):
    return {name: (role, why) for name, role, why in rows(con, "FROM outlier_profile('t')")}


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.mark.parametrize("values", [[1, 2, 3, 4, 1000], np.array([*range(7), 20]) * 1e-9, [5] * 5 + [6, 500]])
def test_the_far_value_of_a_tiny_table_ranks_first(con, values):
    load(con, values)
    found = scores(con, "FROM outliers('t', columns => ['c00'])")
    assert np.isfinite(found).all()
    assert found[-1] > found[:-1].max()


def test_a_value_beside_a_constant_ranks_above_it(con):
    load(con, [5] * 5 + [6, 500])
    found = scores(con, "FROM outliers('t', columns => ['c00'])")
    assert found[6] > found[5] > found[0] > 0


def test_an_even_run_is_not_flagged(con):
    load(con, range(50))
    assert not any(column(con, "FROM outliers('t', columns => ['c00'])", "is_outlier"))


@pytest.mark.parametrize("seed", range(4))
def test_a_far_value_ranks_first_in_the_sample_or_not(con, random, seed):
    values = random.normal(size=50_000)
    values[123] = 100
    load(con, values)
    assert rows(con, f"SELECT c00, is_outlier FROM outliers('t', top => 1, seed => {seed})") == [(100, True)]


def test_a_model_of_a_constant_flags_only_what_is_far_from_it(con):
    load(con, [5] * 20, "history")
    load(con, [5, 1e6])
    con.execute("CREATE TABLE m AS FROM fit_outliers('history', columns => ['c00'])")
    assert column(con, "FROM score_outliers('t', 'm')", "is_outlier") == [False, True]


def test_copies_in_a_batch_score_as_one_does_alone(con):
    load(con, range(1, 21), "history")
    con.execute("CREATE TABLE m AS FROM fit_outliers('history', columns => ['c00'])")
    results = []
    for copies in (1, 20):
        load(con, [1000] * copies)
        results += rows(con, "SELECT DISTINCT outlier_score, is_outlier FROM score_outliers('t', 'm')")
    assert len(results) == 2
    assert results[0] == results[1]
    assert results[0][1]


def test_one_impossible_cell_beats_a_row_that_is_a_little_high_everywhere(con, random):
    values = random.normal(size=(3000, 40))
    values[0, 17], values[1] = 15, 1.6
    load(con, values)
    assert rows(con, "SELECT c17, outlier_columns FROM outliers('t', top => 1)") == [(15, ["c17"])]


def test_a_row_that_is_far_only_overall_is_flagged(con, random):
    values = random.normal(size=(2000, 384))
    values[5] *= 1.6
    con.register("t", pa.table({"embedding": pa.FixedSizeListArray.from_arrays(values.ravel(), 384)}))
    found = con.sql("FROM outliers('t')").to_arrow_table().to_pydict()
    assert (found["outlier_rank"][5], found["is_outlier"][5]) == (1, True)
    assert sum(found["is_outlier"]) <= 3


def test_a_value_that_is_wrong_for_its_month_is_found(con, random):
    month = random.integers(1, 13, 5000)
    temp = 55 - 25 * np.cos(month / 6 * np.pi) + random.normal(0, 4, 5000)
    month[9], temp[9] = 6, 30
    found = judge(con, month=month, temp=temp, noise=random.normal(size=5000))
    assert flagged(found) == [9]
    assert list(found["columns"][9]) == ["temp", "month"]


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b, c: a + b - c / 20,
        lambda a, b, c: a * b + c,
        lambda a, b, c: a * b / c,
        lambda a, b, c: a * b * c,
    ],
)
def test_a_broken_formula_over_three_columns_is_found(con, random, formula):
    a, b, c, noise = random.lognormal(3, 0.4, (4, 3000)).round(2)
    total = formula(a, b, c).round(2)
    total[:10] *= 1.08
    found = flagged(judge(con, a=a, b=b, c=c, total=total, noise=noise))
    assert found[:10] == list(range(10))
    assert len(found) <= 13  # 0.1% of the clean rows


def test_a_small_difference_of_large_columns_is_a_formula_too(con, random):
    start, length = random.uniform(0, 1e5, 2000), random.uniform(10, 100, 2000)
    end = start + length
    length[3] = 110 - length[3]
    assert flagged(judge(con, start=start, end=end, length=length)) == [3]


def test_a_delivery_before_its_order_is_found(con, random):
    ordered = np.datetime64("2024-01-01") + random.integers(0, 700, 2000).astype("m8[D]")
    delivered = ordered + random.integers(1, 8, 2000).astype("m8[D]")
    delivered[4] = ordered[4] - 30
    assert flagged(judge(con, ordered=ordered, delivered=delivered)) == [4]


@pytest.mark.parametrize("width", [2, 3])
def test_a_row_in_a_hole_is_found_and_its_columns_named(con, random, width):
    values = random.random((5000, 20))
    values[:, width - 1] = (values[:, : width - 1].sum(axis=1) + random.normal(0, 0.02, 5000)) % 1
    values[:3, width - 1] = (values[:3, width - 1] + 0.5) % 1
    names = load(con, values)
    for rank, columns in rows(con, "SELECT outlier_rank, outlier_columns FROM outliers('t')")[:3]:
        assert rank <= 150  # a ROC-AUC of 0.97
        assert sorted(columns) == names[:width]


def test_a_label_that_breaks_a_rule_is_found(con, random):
    city = random.integers(0, 30, 4000)
    country = city % 4
    country[11] = (country[11] + 1) % 4
    found = judge(con, city=[f"c{each}x" for each in city], country=np.array(list("ABCD"))[country])
    assert flagged(found) == [11]
    assert sorted(found["columns"][11]) == ["city", "country"]


def test_a_rare_category_with_values_of_its_own_is_not_wrong(con, random):
    plan = np.array(["basic"] * 3000 + ["plus"] * 1985 + ["enterprise"] * 15)
    fee = np.select([plan == "basic", plan == "plus"], [10, 14], 900) * random.normal(1, 0.1, 5000)
    fee[0] = 900
    assert flagged(judge(con, plan=plan, fee=fee)) == [0]


def test_a_category_seen_once_is_not_flagged(con, random):
    colour = random.choice(["red", "blue"], 3000).astype(object)
    colour[0] = "mauve"
    assert flagged(judge(con, colour=colour, size=random.normal(size=3000))) == []


@pytest.mark.parametrize("name", ["status_code", "x"])
def test_integer_codes_have_no_magnitude(con, random, name):
    codes = random.choice([200, 201, 404, 500, 9001], 4000, p=[0.6, 0.2, 0.1, 0.098, 0.002])
    assert flagged(judge(con, size=random.normal(size=4000), **{name: codes})) == []
    assert profile(con)[name][0] == "code"


def test_times_are_context_unless_they_are_decades_away(con, random):
    seen = np.datetime64("2024-03-01T00:00:00") + random.integers(0, 86_400 * 20, 2000).astype("m8[s]")
    month = np.full(2000, 3)
    seen[0], month[0], seen[1], month[2] = np.datetime64("2025-12-01"), 12, np.datetime64("1900-01-01"), 99
    found = judge(con, seen=seen, month=month, size=random.normal(size=2000))
    assert flagged(found) == [1, 2]
    assert (profile(con)["seen"][0], profile(con)["month"][0]) == ("time", "calendar")


@pytest.mark.parametrize("kind", ["time", "hhmm", "angle"])
def test_clock_times_and_angles_wrap(con, random, kind):
    minutes = random.normal(1380, 25, 3000).astype(int) % 1440
    minutes[0] = 720
    assert 5 < (minutes < 60).sum() < 50
    columns = {
        "time": {"start": pa.array(minutes * 60_000_000, pa.time64("us"))},
        "hhmm": {"start_time": minutes // 60 * 100 + minutes % 60},
        "angle": {"wind_dir": minutes / 4},
    }[kind]
    assert flagged(judge(con, **columns)) == [0]


def test_redundant_columns_count_once(con, random):
    a, b = random.normal(size=(2, 2000))
    a[:2], b[:2] = (2.4, 0), (0, 2.9)
    found = judge(con, b=b, **{f"a{copy}": a * (copy + 1) + copy for copy in range(6)})
    assert found["score"][1] > found["score"][0]
    assert "checked against a0" in profile(con)["a3"][1]


def test_heavy_tails_and_common_zeros_do_not_fill_the_list(con, random):
    income, claim = (
        random.lognormal(10, 1.5, 20_000),
        random.pareto(1.5, 20_000) * (random.random(20_000) < 0.05),
    )
    height = random.normal(170, 8, 20_000)
    height[0] = 250
    found = judge(con, income=income, claim=claim, height=height)
    assert found["rank"][0] == 1
    assert len(flagged(found)) <= 3
    assert "logarithmic" in profile(con)["income"][1]
    assert "zeros" in profile(con)["claim"][1]


def test_a_dropped_sign_is_found_within_an_ordinary_distance(con, random):
    stock = random.integers(0, 1000, 5000)
    stock[0] = -40
    assert flagged(judge(con, stock=stock, size=random.normal(size=5000))) == [0]


def test_common_nulls_are_ignored_and_rare_ones_mentioned(con, random):
    a, b, c = random.normal(size=(3, 4000))
    a[::3], b[1] = np.nan, np.nan
    found = judge(con, a=a, b=b, c=c)
    assert found["rank"][1] <= 20
    assert "b is NULL" in found["reason"][1]
    assert not any("a is NULL" in reason for reason in found["reason"] if reason)
    assert np.isnan(a[found["rank"] <= 100]).mean() < 0.4


@pytest.mark.parametrize(("size", "copies"), [(60, 3), (2000, 5), (2000, 20), (40_000, 200)])
def test_copies_do_not_hide_each_other(con, random, size, copies):
    values = random.normal(50, 5, (2, size))
    values[:, :copies] = [[-999], [50]]
    assert flagged(judge(con, a=values[0], b=values[1])) == list(range(copies))


@pytest.mark.parametrize("kind", ["normal", "lognormal", "poisson"])
def test_clean_tables_are_left_alone(con, random, kind):
    values = random.normal(size=(20_000, 8)) @ random.normal(size=(8, 8)) / 3
    load(
        con,
        {"normal": values, "lognormal": np.exp(values), "poisson": random.poisson(np.exp(values / 2))}[kind],
    )
    assert np.mean(column(con, "FROM outliers('t')", "is_outlier")) <= 0.001


def test_scores_are_comparable_between_groups(con, random):
    group = np.repeat([0, 1, 2], [300, 3000, 3000])
    load(con, random.normal(size=(6300, 3)) * 1000.0 ** group[:, None], g=group)
    found = scores(con, "FROM outliers('t', per => ['g'])")
    quantiles = np.array([np.quantile(found[group == each], [0.5, 0.95]) for each in range(3)])
    assert (quantiles.max(axis=0) < 1.3 * quantiles.min(axis=0)).all()


def test_a_group_scores_as_it_does_alone(con, random):
    group = random.permutation(np.repeat(np.arange(6), [40, 40, 40, 300, 300, 1500]))
    names = load(con, np.exp(random.normal(size=(len(group), 3)) @ random.normal(size=(3, 3)) / 2), g=group)
    together = scores(con, "FROM outliers('t', per => ['g'])")
    for each in range(6):
        alone = f"WITH one AS (FROM t WHERE g = {each}) FROM outliers('one', columns => {names})"
        np.testing.assert_array_equal(scores(con, alone), together[group == each])


@pytest.mark.parametrize("factor", [1e-300, 1e-3, 7, 1e290])
def test_a_unit_changes_nothing(con, random, factor):
    values = np.exp(random.normal(size=(600, 4)) @ random.normal(size=(4, 4)) / 2)
    load(con, values)
    before = scores(con, "FROM outliers('t')")
    load(con, values * [1, factor, 1, factor])
    np.testing.assert_allclose(scores(con, "FROM outliers('t')"), before, rtol=1e-3)


def test_known_wrong_rows_of_real_tables_rank_high(con, shared):
    cases = json.loads((shared / "data/tables/known_rows.json").read_text())
    for table in ("weather", "planes", "airports", "flights"):
        con.execute(f"CREATE OR REPLACE TABLE found AS FROM outliers('{shared}/data/tables/{table}.parquet')")
        ((size, share),) = rows(con, "SELECT count(*), avg(is_outlier::INT) FROM found")
        assert table != "flights" or share <= 0.003
        for case in (case for case in cases if (case["table"], case["kind"]) == (table, "wrong")):
            query = f"SELECT max(outlier_rank), bool_and(is_outlier) FROM found WHERE {case['predicate']}"
            ((worst, is_flagged),) = rows(con, query)
            assert worst <= max(20, size / 500), case
            assert is_flagged or table != "weather"


@pytest.mark.parametrize("stuck", [25, 120])
def test_a_run_of_sentinels_does_not_become_its_own_peer_group(con, random, stuck):
    taken = np.datetime64("2024-01-01T00") + np.arange(8000).astype("m8[h]")
    level = 20 + 10 * np.sin(np.arange(8000) / 900) + random.normal(size=8000)
    level[1000 : 1000 + stuck] = -999
    found = judge(con, taken=taken.astype("M8[s]"), level=level)
    assert set(range(1000, 1000 + stuck)) <= set(flagged(found))
    assert len(flagged(found)) <= stuck + 3


def test_a_formula_that_drifts_still_judges_later_rows(con, random):
    day = np.arange(4000) // 10
    x = random.uniform(0, 100, 4000)
    y = 2 * x + np.sin(day / 20) + random.normal(0, 0.5, 4000)
    con.register("history", pa.table({"date": np.datetime64("2024-01-01") + day, "x": x, "y": y}))
    con.execute("CREATE TABLE m AS FROM fit_outliers('history')")
    con.execute("CREATE TABLE t AS SELECT DATE '2026-01-01' AS date, 50.0 AS x, unnest([100.0, 120.0]) AS y")
    assert column(con, "FROM score_outliers('t', 'm')", "is_outlier") == [False, True]


def test_a_long_sum_blames_its_total(con, random):
    parts = random.lognormal(3, 1, (5, 3000)).round(2)
    total = parts.sum(axis=0)
    total[:2] += [20, -15]
    found = judge(con, total=total, **{f"part{index}": part for index, part in enumerate(parts)})
    assert sorted(np.argsort(found["rank"])[:2]) == [0, 1]
    assert found["columns"][0][0] == "total"


def test_a_value_between_two_clusters_is_found(con, random):
    size = random.choice([0, 100], 3000) + random.normal(0, 2, 3000)
    size[0] = 50
    assert flagged(judge(con, size=size)) == [0]


def test_groups_that_differ_only_in_spread_are_peer_groups(con, random):
    kind = np.array(["calm", "wild"] * 2000)
    change = random.normal(size=4000) * np.where(kind == "calm", 1, 50)
    change[0] = 20
    assert flagged(judge(con, kind=kind, change=change)) == [0]


def test_a_null_that_breaks_a_rule_is_found(con, random):
    status = np.array(["shipped", "open"] * 2000)
    days = np.where(status == "shipped", random.uniform(1, 9, 4000), np.nan)
    days[0] = np.nan
    found = judge(con, status=status, days=days)
    assert flagged(found) == [0]
    assert found["reason"][0] == "days is NULL; the other 1,999 rows with status = 'shipped' have a value."
