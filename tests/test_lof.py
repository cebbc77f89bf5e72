import math

import duckdb
import numpy as np
import pytest
from helpers import column, load, rows, scores
from hypothesis import given
from hypothesis import strategies as st
from neighbour_reference import METRICS, SCALES, SHAPES, make_table, outlier_factors
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("count", "width", "k"), [(50, 1, 1), (5000, 4, 20), (2600, 30, 10), (400, 3, 150)])
def test_equals_scikit_learn(con, metric, count, width, k):
    matrix = 100 * make_table(np.random.default_rng(0), "normal", count, width)
    load(con, matrix)
    expected = -LocalOutlierFactor(k, metric=metric).fit(matrix).negative_outlier_factor_
    found = scores(con, f"FROM lof_outliers('t', k => {k}, metric => '{metric}', scale => 'none')")
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize("shape", ["normal", "grid", "binary", "copies", "offset", "sorted", "huge", "tiny"])
@given(st.integers(0, 2**32))
def test_equals_brute_force(con, shape, seed):
    rng = np.random.default_rng(seed)
    count, width = rng.choice([12, 70, 300]), rng.choice([1, 2, 3, 7, 26])
    matrix = make_table(rng, shape, count, width)
    if rng.random() < 0.4:
        matrix[count // 2 :][rng.random((count - count // 2, width)) < 0.3] = np.nan
        matrix[-1, 0] = rng.choice([np.inf, -np.inf])
    k = min(rng.choice([1, 3, 10, 17, 70]), count // 2 - 1)
    # Unscaled, whole numbers tie in every precision or in none.
    scale = "none" if shape in ("grid", "binary", "offset") else rng.choice(SCALES)
    metric = "chebyshev" if shape == "offset" else rng.choice(METRICS)
    names = load(con, matrix, id=np.arange(count))
    call = f"FROM lof_outliers('t', k => {k}, scale => '{scale}', metric => '{metric}', columns => {names}"

    found = scores(con, call + ")")
    np.testing.assert_allclose(found, outlier_factors(matrix, k, scale, metric), rtol=1e-9)
    best = f"SELECT id, outlier_score {call}"
    assert sorted(rows(con, f"{best}, top => 5)")) == rows(con, f"{best}) WHERE outlier_rank <= 5")


@given(st.integers(0, 2**32))
def test_each_group_is_judged_alone_with_its_own_k(con, seed):
    rng = np.random.default_rng(seed)
    groups = rng.choice(5, 400, p=[0.005, 0.02, 0.1, 0.275, 0.6])
    matrix = make_table(rng, rng.choice(["normal", "copies"]), 400, 3) * (1 + groups[:, None])
    names = load(con, matrix, g=groups)
    found = scores(con, f"FROM lof_outliers('t', per => ['g'], columns => {names})")
    for group, size in zip(*np.unique(groups, return_counts=True), strict=True):
        expected = outlier_factors(matrix[groups == group], np.clip((size - 1) // 2, 1, 10))
        np.testing.assert_allclose(found[groups == group], expected, rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_is_finite_whatever_the_row_order_and_threads(con, shape):
    load(con, make_table(np.random.default_rng(2), shape, 5000, 7), id=np.arange(5000))
    con.execute("CREATE TABLE shuffled AS FROM t ORDER BY hash(id); SET threads = 1")
    query = "SELECT outlier_score, outlier_columns FROM lof_outliers(?, exclude => ['id']) ORDER BY id"
    expected = rows(con, query, ["t"])
    assert all(0 < score < math.inf for score, _ in expected)
    con.execute("SET threads = 5")
    assert rows(con, query, ["shuffled"]) == expected


def test_a_row_beside_a_pile_of_copies_scores_by_its_size(con):
    found = "SELECT c00, outlier_score FROM lof_outliers('t', columns => ['c00']) GROUP BY ALL ORDER BY ALL"
    for copies in (20, 300_000):
        load(con, np.r_[np.zeros(copies), 9])
        assert rows(con, found) == [(0, 1), (9, pytest.approx(copies / 10))]
    load(con, np.zeros(50))
    assert rows(con, found) == [(0, 1)]


def test_finds_the_row_beside_a_tight_cluster_that_distance_misses(con):
    rng = np.random.default_rng(0)
    load(con, np.r_[rng.normal(0, 0.01, (200, 2)), rng.normal(20, 3, (200, 2)), [[0, 0.5]]])
    assert rows(con, "SELECT c01, outlier_columns FROM lof_outliers('t', top => 1)") == [(0.5, ["c01"])]
    assert 0.5 not in column(con, "FROM knn_outliers('t', top => 100)", "c01")


def test_too_few_rows(con):
    load(con, [1.5, 2, 4])
    assert column(con, "WITH one AS (FROM t LIMIT 1) FROM lof_outliers('one')") == [None]
    assert column(con, "WITH none AS (FROM t LIMIT 0) FROM lof_outliers('none')") == []
    with pytest.raises(duckdb.Error, match="k = 3 needs 4 rows"):
        rows(con, "FROM lof_outliers('t', k => 3)")


# The paper prints 81.61 for Glass, where scikit-learn too gives 86.61.
@pytest.mark.parametrize(
    ("name", "auc"),
    [("arrhythmia", 64.98), ("ionosphere", 86.43), ("breast_diagnostic", 53.19), ("diabetes", 61.95), ("glass", 86.61)],
)
def test_reproduces_the_lof_row_of_the_lesod_paper(con, shared, name, auc):
    data = con.read_parquet(f"{shared}/data/lesod/{name}.parquet")
    data.create_view("t")
    k, features = math.ceil(math.sqrt(len(data))), [each for each in data.columns if each != "label"]
    found = con.sql(f"FROM lof_outliers('t', k => {k}, scale => 'minmax', columns => {features})").fetchnumpy()
    assert 100 * roc_auc_score(found["label"], found["outlier_score"]) == pytest.approx(auc, abs=0.01)
