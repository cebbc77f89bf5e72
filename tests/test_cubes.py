"""sparse_cubes and cube_outliers with exact search."""

import re

import cube_reference as reference
import duckdb
import numpy as np
import pytest
from cube_reference import call, messy_matrix, selected
from helpers import column, load, rows, scores
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from oddduck.udfs.cubes import exact
from oddduck.udfs.errors import size_text

SEEDS = st.integers(0, 10**6)


def assert_same_cubes(con, found, wanted, names, offset=0):
    assert [(each[0], each[2]) for each in found] == [
        ([names[index] for index in columns], len(inside)) for columns, inside, *_ in wanted
    ]
    assert [each[3:] for each in found] == [pytest.approx(cube[2:], abs=1e-9) for cube in wanted]
    for each, cube in list(zip(found, wanted, strict=True))[:8]:
        assert selected(con, each[1]) == [row + offset for row in cube[1]]


@given(
    SEEDS,
    st.integers(1, 300),
    st.integers(4, 7),
    st.integers(2, 4),
    st.sampled_from([2, 3, 5, 9, 40]),
    st.sampled_from([1, 7, None]),
    st.sampled_from([0, 0.01]),
)
def test_exact_search_equals_brute_force(con, seed, count, width, dims, ranges, cubes, infinities):
    matrix = messy_matrix(seed, count, width, infinities=infinities)
    names = load(con, matrix)
    found = rows(con, call("sparse_cubes", columns=names, dims=dims, ranges=ranges, cubes=cubes, method="exact"))
    assert_same_cubes(con, found, reference.sparse_cubes(matrix, dims, ranges, cubes), names)


@settings(max_examples=15)
@given(SEEDS, st.integers(2, 4), st.sampled_from([0, 0.01]))
def test_pruning_equals_brute_force(con, seed, dims, infinities):
    matrix = messy_matrix(seed, 1100, 4, infinities=infinities)
    matrix[:, 3] = matrix[:, seed % 3] + (seed % 2) * matrix[:, 3] / 5
    names = load(con, matrix)
    found = rows(con, call("sparse_cubes", columns=names, dims=dims, ranges=3, prune=True))
    assert_same_cubes(con, found, reference.pruned_cubes(matrix, dims, 3)[:20], names)


def test_near_copies_do_not_crowd_out_a_hole_of_three_columns(con):
    matrix = np.random.default_rng(0).random((40_000, 12))
    matrix[:, 1] = matrix[:, 0] + matrix[:, 1]
    matrix[:, 2] = 2 * matrix[:, 1]
    is_in_hole = (matrix[:, 3:6] < 0.17).all(axis=1)
    load(con, matrix[~is_in_hole])
    hole = ["c03", "c04", "c05"]
    assert hole not in column(con, call("sparse_cubes", prune=False), "columns")
    found = column(con, call("sparse_cubes"), "columns")
    assert {tuple(each) for each in found[: found.index(hole)]} == {("c00", "c01")}


def test_a_source_that_goes_to_disk_gives_the_same_rows(con, monkeypatch):
    load(con, messy_matrix(6, 200_000, 4, infinities=0.0001), g=np.arange(200_000) % 3)
    calls = [call(name, per=["g"], top=5) for name in ("cube_outliers", "lof_outliers")]
    expected = [repr(rows(con, each)) for each in calls]
    monkeypatch.setattr("oddduck.udfs.bridge.source._MOST_FEATURE_BYTES_HELD", 6_000_000)
    assert [repr(rows(con, each)) for each in calls] == expected


@pytest.mark.parametrize("dims", [2, 3, 4, 5])
@pytest.mark.parametrize("cubes", [10, None])
def test_a_search_split_into_many_tasks_equals_brute_force(con, monkeypatch, dims, cubes):
    monkeypatch.setattr(exact, "_MOST_TASK_STEPS", 3000)
    monkeypatch.setattr(exact, "_MOST_LEADS", 3)
    con.execute("SET threads = 4")
    matrix = messy_matrix(dims, 500, 8)
    names = load(con, matrix)
    found = rows(con, call("sparse_cubes", columns=names, dims=dims, ranges=3, cubes=cubes))
    assert_same_cubes(con, found, reference.sparse_cubes(matrix, dims, 3, cubes), names)


@given(SEEDS, st.integers(1, 200), st.integers(2, 3), st.sampled_from([3, None]))
def test_a_row_scores_by_the_sparsest_cube_that_holds_it(con, seed, count, dims, cubes):
    matrix = messy_matrix(seed, count, 3, nulls=0.4, infinities=0.01)
    names = load(con, matrix)
    wanted, columns = np.zeros(count), [None] * count
    for cube_columns, inside, _, sparsity in reversed(reference.sparse_cubes(matrix, dims, 3, cubes)):
        for row in inside:
            wanted[row], columns[row] = -sparsity, [names[index] for index in cube_columns]
    wanted[np.isnan(matrix).all(axis=1)] = np.nan
    for row in np.flatnonzero(np.isinf(matrix).any(axis=1)):
        wanted[row], columns[row] = np.inf, [names[index] for index in np.flatnonzero(np.isinf(matrix[row]))]
    found = con.sql(call("cube_outliers", columns=names, dims=dims, ranges=3, cubes=cubes)).to_arrow_table()
    np.testing.assert_allclose(np.array(found["outlier_score"].to_pylist(), float), wanted, atol=1e-9)
    assert found["outlier_columns"].to_pylist() == columns
    rules = found["outlier_rule"].to_pylist()
    assert [rule is not None for rule in rules] == list((wanted > 0) & np.isfinite(wanted))
    assert all(row in selected(con, rules[row]) for row in range(min(count, 20)) if rules[row])


@pytest.mark.parametrize("method", ["exact", "genetic"])
@pytest.mark.parametrize("prune", [True, False])
def test_each_group_is_judged_alone(con, method, prune):
    sizes = [1, 2, 63, 64, 65, 100, 130, 2100, 3]
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    matrix = messy_matrix(1, len(groups), 5, infinities=0.001)
    matrix[groups == 5, 1] = 7
    settings = {"columns": load(con, matrix, g=groups), "method": method, "restarts": 0, "generations": 2}
    settings["prune"] = prune
    together = rows(con, call("sparse_cubes", per=["g"], **settings))
    together_scores = scores(con, call("cube_outliers", per=["g"], **settings))
    assert [each[-1] for each in together] == sorted(each[-1] for each in together)
    assert {len(each[1]) for each in together} == ({2} if prune else {2, 3})
    for group in range(len(sizes)):
        con.execute(f"CREATE OR REPLACE TABLE one AS FROM t WHERE g = {group}")
        alone = rows(con, call("sparse_cubes", "one", **settings))
        wanted = [(group, columns, f'"g" = {group} AND {rule}', *rest) for columns, rule, *rest in alone]
        assert [each for each in together if each[0] == group] == wanted
        alone_scores = scores(con, call("cube_outliers", "one", **settings))
        np.testing.assert_array_equal(together_scores[groups == group], alone_scores)


def test_top_keeps_each_groups_best_ranks(con):
    names = load(con, messy_matrix(2, 900, 4), g=np.arange(900) % 3)
    everything = call("cube_outliers", columns=names, per=["g"])
    best = rows(con, call("cube_outliers", columns=names, per=["g"], top=4))
    assert len(best) >= 12
    assert sorted(best, key=str) == sorted(rows(con, f"{everything} WHERE outlier_rank <= 4"), key=str)


@pytest.mark.parametrize("method", ["exact", "genetic"])
def test_order_of_rows_and_columns_and_threads_change_nothing(con, method):
    load(con, messy_matrix(3, 3000, 6))
    con.execute("CREATE TABLE shuffled AS SELECT c05, c02, c04, c00, c01, c03 FROM t ORDER BY hash(t)")
    con.execute("SET threads = 1")
    first = rows(con, call("sparse_cubes", method=method, restarts=1))
    con.execute("SET threads = 8")
    assert len(first) == 20
    assert rows(con, call("sparse_cubes", "shuffled", method=method, restarts=1)) == first


def test_scores_stay_on_their_rows_at_a_million_rows(con):
    con.execute("SET threads = 8")
    con.execute("""CREATE TABLE t AS SELECT i, hash(i) % 1000 AS x, x + hash(i, 1) % 300 AS y
        FROM range(1000000) AS r(i)""")
    con.execute(f"CREATE TABLE scored AS {call('cube_outliers', columns=['x', 'y'])}")
    assert rows(con, "SELECT count(*) FROM scored WHERE rowid = i") == [(1_000_000,)]
    cubes = rows(con, call("sparse_cubes", columns=["x", "y"]))
    assert cubes
    for _, rule, count, _, sparsity in cubes:
        query = f"SELECT count(*), min(outlier_score), max(outlier_score) FROM scored WHERE {rule}"
        assert rows(con, query) == [(count, -sparsity, -sparsity)]
    assert rows(con, "SELECT count(*) FROM scored WHERE outlier_score > 0") == [(sum(each[2] for each in cubes),)]


def test_no_cube_owes_its_sparsity_to_ties(con):
    a, b, c = np.random.default_rng(0).random((3, 20_000))
    names = load(con, np.column_stack([a, b, np.ones_like(a), np.where(c < 0.9, 0, c)]))
    for dims in (None, 2):
        found = rows(con, call("sparse_cubes", columns=names, dims=dims))
        assert -3.5 < found[0][-1] < 0
        assert not any("c02" in each[0] for each in found)


@pytest.mark.parametrize(("count", "width", "dims"), [(1115, 3, 2), (1116, 3, 3), (5000, 2, 2), (30, 4, 2)])
def test_default_dims(con, count, width, dims):
    load(con, np.random.default_rng(0).random((count, width)))
    assert {len(each) for each in column(con, call("sparse_cubes", prune=False), "columns")} == {dims}


def test_sources_without_any_cube(con):
    load(con, [1.5, 2.5, np.nan, 9.5])
    assert rows(con, call("sparse_cubes")) == []
    assert column(con, call("cube_outliers")) == [0, 0, None, 0]
    con.execute("DELETE FROM t")
    assert rows(con, call("sparse_cubes", per=["c00"])) == rows(con, call("cube_outliers", top=3)) == []


def test_per_columns_come_first_in_their_own_types(con):
    load(con, messy_matrix(4, 200, 2))
    con.execute("CREATE TABLE u AS SELECT *, (rowid % 2)::HUGEINT AS \"Shop's\", 'a' AS rule FROM t")
    found = con.sql("FROM sparse_cubes('u', per => ['SHOP''S', 'rule'])")
    assert found.columns == ["Shop's", "columns", "rule", "row_count", "expected", "sparsity"]
    assert list(map(str, found.types)) == ["HUGEINT", "VARCHAR[]", "VARCHAR", "BIGINT", "DOUBLE", "DOUBLE"]
    assert {each[0] for each in found.fetchall()} == {0, 1}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"dims": 7, "method": "exact"}, r"exact search over 1\.3e\+15 cubes.*method => 'genetic'"),
        ({"method": "genetic", "population": 10_000, "generations": 100_000}, "would not finish"),
        ({"dims": 4, "cubes": None}, "Ask for fewer with cubes"),
        ({"dims": 3, "columns": ["c00", "c01"]}, "dims => 3 needs that many columns, and there are 2"),
        ({"ranges": 1}, "ranges must be a whole number from 2"),
        ({"cubes": 0}, "cubes must be"),
        ({"crossover": "uniform"}, "'optimized', 'two_point'"),
        ({"range_mutation": 2}, "from 0 to 1"),
        ({"local_search": "yes"}, "true or false"),
        ({"dialect": "oracle"}, "'postgres'"),
    ],
)
def test_refusals(con, parameters, message):
    con.execute("SET memory_limit = '2GB'")
    load(con, np.random.default_rng(0).random((100, 100)))
    with pytest.raises(duckdb.Error, match=message):
        rows(con, call("sparse_cubes", **parameters))


@pytest.mark.parametrize(("threads", "megabytes"), [(1, 100), (2, 200)])
def test_a_refusal_of_bitsets_names_the_size_that_is_over_the_limit(con, threads, megabytes):
    con.execute(f"SET threads = {threads}; SET memory_limit = '{megabytes * 0.8}MB'")
    con.execute("CREATE VIEW t AS SELECT i / 3 AS x, i / 7 AS y FROM range(400000) AS r(i)")
    with pytest.raises(duckdb.Error, match=re.escape(f"bitsets of 400,000 rows need {size_text(megabytes * 1e6)},")):
        rows(con, call("sparse_cubes", ranges=1000))


def test_elki_values(con, shared):
    path = shared / "data/elki/three_clusters.parquet"
    found = con.sql(call("cube_outliers", path, columns=["x", "y", "z"], dims=2, ranges=8, cubes=None)).df()
    assert found.outlier_score[found.id == 945].item() == pytest.approx(2.862640213982, abs=1e-11)
    assert roc_auc_score(found.label, found.outlier_score) == pytest.approx(0.90077778, abs=1e-8)
