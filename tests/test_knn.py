import duckdb
import numpy as np
import pytest
from helpers import column, load, rows, scores
from hypothesis import given, settings
from hypothesis import strategies as st
from neighbour_reference import METRICS, SCALES, SHAPES, kth_distances, make_table
from sklearn.metrics import roc_auc_score

from oddduck.udfs.neighbors import duplicates

METHODS = ["nested_loop", "index", "partition"]


@pytest.mark.parametrize("shape", SHAPES)
@given(st.data())
def test_equals_brute_force(con, shape, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    count, width = rng.choice([12, 70, 300, 600]), rng.choice([1, 2, 3, 7, 26])
    matrix = make_table(rng, shape, count, width)
    if rng.random() < 0.4:
        matrix[count // 2 :][rng.random((count - count // 2, width)) < 0.3] = np.nan
        matrix[-1, 0] = rng.choice([np.inf, -np.inf, 1])
    k = min(rng.choice([1, 3, 10, 17, 70]), count // 2 - 1)
    scale, metric, method = rng.choice(SCALES), rng.choice(METRICS), rng.choice(METHODS)
    names = load(con, matrix, id=np.arange(count))
    call = f"""FROM knn_outliers('t', k => {k}, scale => '{scale}', metric => '{metric}', method => '{method}',
        columns => {names}"""

    found = scores(con, call + ")")
    np.testing.assert_allclose(found, kth_distances(matrix, k, scale, metric), rtol=1e-9)

    top = rng.choice([1, 5, 40])
    best = con.sql(f"{call}, top => {top})").select("id, outlier_score, outlier_rank").fetchall()
    ranks = 1 + (found > found[:, None]).sum(axis=1)
    expected = [(row, found[row], ranks[row]) for row in np.argsort(ranks, kind="stable") if found[row] > 0]
    assert best == [each for each in expected if each[2] <= top]


@pytest.mark.parametrize("shape", [*SHAPES, "clusters"])
@settings(max_examples=8)
@given(st.integers(0, 2**32))
def test_the_screen_of_wide_tables_changes_nothing(con, monkeypatch, shape, seed):
    rng = np.random.default_rng(seed)
    count, width = rng.choice([90, 700]), rng.choice([48, 49, 131])
    matrix = make_table(rng, shape, count, width)
    matrix[rng.random(count) < 0.02] *= 30  # beyond the codes' radius
    matrix[rng.random(count) < 0.02, 0] = np.nan
    groups = rng.choice(3, count, p=[0.005, 0.3, 0.695])
    names = load(con, matrix, g=groups)
    k, scale, top = rng.choice([1, 10, 20]), rng.choice(SCALES), rng.choice(["NULL", "5"])
    call = f"FROM knn_outliers('t', k => {k}, scale => '{scale}', top => {top}, per => ['g'], columns => {names})"
    found = []
    for least_rows in (1, np.inf):
        monkeypatch.setattr("oddduck.udfs.neighbors.index._LEAST_ROWS_TO_SCREEN", least_rows)
        found.append(con.sql(call).select("outlier_score, outlier_rank, outlier_columns").fetchall())
    assert found[0] == found[1]


def test_neighbours_closer_together_than_the_screen_can_tell(con):
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(3000, 60))
    # From the origin, a few rows of every leaf lie at the same distance to a millionth.
    matrix = directions / np.linalg.norm(directions, axis=1, keepdims=True) * (1 + 1e-6 * rng.random((3000, 1)))
    matrix[:50] *= 1e-7
    matrix[300:] *= 1.2
    load(con, matrix)
    expected = [np.partition(np.linalg.norm(matrix - point, axis=1), 60)[60] for point in matrix[:200]]
    np.testing.assert_allclose(scores(con, "FROM knn_outliers('t', k => 60, scale => 'none')")[:200], expected, 1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_large_correlated_table_equals_brute_force(con, method):
    rng = np.random.default_rng(1)
    matrix = rng.standard_t(3, (6000, 3)) @ rng.normal(size=(3, 6)) + rng.normal(0, 0.05, (6000, 6))
    load(con, matrix)
    scaled = matrix / matrix.std(axis=0)
    expected = [np.partition(np.linalg.norm(scaled - point, axis=1), 10)[10] for point in scaled]
    np.testing.assert_allclose(scores(con, f"FROM knn_outliers('t', method => '{method}')"), expected, rtol=1e-9)
    best = scores(con, f"FROM knn_outliers('t', method => '{method}', top => 30)")
    np.testing.assert_allclose(best, np.sort(expected)[::-1][:30], rtol=1e-9)


def test_points_too_many_to_hold_twice_give_the_same_answer(con, monkeypatch):
    rng = np.random.default_rng(3)
    load(con, rng.normal(size=(40_000, 5)), g=rng.choice(3, 40_000, p=[0.0001, 0.3, 0.6999]))
    expected = rows(con, "FROM knn_outliers('t', k => 9, per => ['g'])")
    monkeypatch.setattr("oddduck.udfs.neighbors.tree._MOST_BYTES_HELD_TWICE", 0)
    assert rows(con, "FROM knn_outliers('t', k => 9, per => ['g'])") == expected


@given(st.integers(0, 2**32))
def test_each_group_is_judged_alone(con, seed):
    rng = np.random.default_rng(seed)
    groups = rng.choice(5, 400, p=[0.005, 0.02, 0.1, 0.275, 0.6])
    matrix = make_table(rng, rng.choice(SHAPES[:5]), 400, 3) * (1 + groups[:, None])
    matrix[rng.random(matrix.shape) < 0.05] = np.nan
    names = load(con, matrix, g=groups, id=np.arange(400))
    scale, method = rng.choice(SCALES), rng.choice(METHODS)
    call = f"knn_outliers('t', k => 4, per => ['g'], scale => '{scale}', method => '{method}', columns => {names}"
    found = scores(con, f"FROM {call})")
    for group in np.unique(groups):
        np.testing.assert_allclose(found[groups == group], kth_distances(matrix[groups == group], 4, scale), rtol=1e-9)
    ranked = f"""SELECT id, rank() OVER (PARTITION BY g ORDER BY outlier_score DESC) AS place
        FROM {call}) WHERE outlier_score > 0 QUALIFY place <= 3 ORDER BY id"""
    assert rows(con, f"SELECT id, outlier_rank FROM {call}, top => 3) ORDER BY id") == rows(con, ranked)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([0, 1, 2, 10], [1, 1, 1, 8]),
        ([0, 1, 2, np.nan, 10], [1, 1, 1, None, 8]),
        (1.7e9 + np.r_[:7, 20], [1] * 7 + [14]),
        (np.c_[1.7e9 + np.r_[:7, 20], np.full((8, 15), 3.0)], [1] * 7 + [14]),
    ],
)
def test_known_answers(con, method, matrix, expected):
    names = load(con, matrix)
    call = f"FROM knn_outliers('t', k => 1, scale => 'none', method => '{method}', columns => {names})"
    assert column(con, call) == expected


def test_top_keeps_ties(con):
    load(con, np.r_[:8, -100, 107])
    call = "SELECT c00, outlier_score, outlier_rank FROM knn_outliers('t', k => 1, top => 1, scale => 'none')"
    assert rows(con, call) == [(-100, 100, 1), (107, 100, 1)]


def test_one_value_among_many_copies(con):
    load(con, np.r_[np.zeros(300_000), 9])
    found = "SELECT outlier_score, outlier_rank, count(*) FROM knn_outliers('t', scale => 'none') GROUP BY ALL"
    assert sorted(rows(con, found)) == [(0, 2, 300_000), (9, 1, 1)]


def test_rows_are_merged_only_with_equals_in_their_group(monkeypatch):
    values, starts = np.array([[1, 2, 1, np.nan, np.nan, 1, 3, 1]]), np.array([0, 5, 8])
    assert duplicates.first_equals(values, starts).tolist() == [0, 1, 0, 3, 3, 5, 6, 5]
    monkeypatch.setattr(duplicates, "row_hashes", lambda values, seed: np.zeros(values.shape[1], np.uint64))
    assert duplicates.first_equals(values, starts).tolist() == [0, 1, 0, 3, 4, 5, 6, 5]


def test_default_k_shrinks_and_an_explicit_one_does_not(con):
    load(con, [1, 2, 3, 4, 1000])
    assert column(con, "FROM knn_outliers('t', scale => 'none')") == [2, 1, 1, 2, 997]
    assert column(con, "WITH one AS (FROM t LIMIT 1) FROM knn_outliers('one')") == [None]
    with pytest.raises(duckdb.Error, match="k = 5 needs 6 rows"):
        rows(con, "FROM knn_outliers('t', k => 5)")


def test_too_few_complete_rows_names_the_columns(con):
    matrix = np.random.default_rng(0).normal(size=(40, 3))
    matrix[:20, 1] = matrix[21:, 2] = np.nan
    load(con, matrix)
    with pytest.raises(duckdb.Error, match=r"Only 1 of 40 rows .* exclude => \['c01', 'c02'\]"):
        rows(con, "FROM knn_outliers('t')")


def test_columns_name_what_sets_a_row_apart(con):
    matrix = np.random.default_rng(0).normal(size=(2000, 6))
    matrix[5, 2], matrix[6, [4, 1]], matrix[7, [3, 0]], matrix[8, 5] = 30, (20, 15), (np.nan, 25), np.inf
    load(con, matrix)
    found = column(con, "FROM knn_outliers('t', explain => 4)", "outlier_columns")
    assert found[5:9] == [["c02"], ["c04", "c01"], ["c00"], ["c05"]]
    assert sum(each is not None for each in found) == 4


@pytest.mark.parametrize("shape", ["normal", "grid", "binary"])
def test_row_order_and_threads_change_nothing(con, shape):
    rng = np.random.default_rng(2)
    load(con, make_table(rng, shape, 9000, 9), id=np.arange(9000))
    con.execute("CREATE TABLE shuffled AS FROM t ORDER BY hash(id); SET threads = 1")
    expected = rows(con, "FROM knn_outliers('t') ORDER BY id")
    con.execute("SET threads = 5")
    assert rows(con, "FROM knn_outliers('shuffled') ORDER BY id") == expected


@pytest.mark.parametrize("method", METHODS)
def test_agrees_with_elki(con, shared, method):
    found = con.sql(f"""FROM knn_outliers('{shared}/data/elki/three_clusters.parquet', k => 1, scale => 'none',
        method => '{method}', columns => ['x', 'y', 'z'])""").fetchnumpy()
    assert found["outlier_score"][found["id"] == 945] == pytest.approx(0.4793554700168577, rel=1e-12)
    assert roc_auc_score(found["label"], found["outlier_score"]) == pytest.approx(0.99146, abs=1e-4)
