"""lesod_outliers against brute force, and its rules for input and parameters."""

import math
import runpy

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import column, load, rows, scores
from hypothesis import given
from hypothesis import strategies as st
from lesod_brute_force import lesod

import oddduck
from oddduck.udfs.columns.matrix import matrix_of
from oddduck.udfs.columns.sampling import sample_rows
from oddduck.udfs.lesod import scores as step_two
from oddduck.udfs.lesod import stack
from oddduck.udfs.lesod.plan import judge, plan
from oddduck.udfs.runtime.work import Work, working


def run(con, matrix, parameters="", **more_columns):
    """(scores, subspaces as a mask, the whole result)."""
    names = load(con, matrix, **more_columns)
    result = con.sql(f"FROM lesod_outliers('t', columns => {names} {parameters})").to_arrow_table().to_pydict()
    mask = np.array([[name in (chosen or ()) for name in names] for chosen in result["outlier_subspace"]])
    return np.array(result["outlier_score"], float), mask, result


def assert_matches(found, expected):
    np.testing.assert_array_equal(found[1], expected[1] >= 0)
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-9, atol=1e-12)


KINDS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "uniform": lambda random, shape: random.random(shape),
    "binary": lambda random, shape: random.integers(0, 2, shape) * 1.0,
    "grid": lambda random, shape: random.integers(0, 9, shape) / 10,
    "mostly zero": lambda random, shape: random.normal(size=shape) * (random.random(shape) < 0.15),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape) ** 3,
    "tight clusters": lambda random, shape: random.normal(size=shape) * 1e-6 + random.integers(0, 2, (shape[0], 1)),
    "fill value": lambda random, shape: np.vstack((random.normal(size=shape)[1:], np.full(shape[1], 1e30))),
}


def test_worked_example(con):
    found, _, result = run(con, [[0, 5], [1, 3], [2, 9], [4, 4], [7, 4.5], [20, 6]], ", k => 2")
    expected = [0.69941177, 0.86067865, 13.16308116, 0.70480786, 0.84362655, 294.25019763]
    np.testing.assert_allclose(found, expected, atol=1e-8, rtol=0)
    assert result["outlier_subspace"] == [["c00"], ["c01"], ["c01"], ["c00"], ["c00"], ["c00", "c01"]]
    assert result["outlier_rank"] == [6, 3, 2, 5, 4, 1]


@pytest.mark.parametrize("shape", [(200, 2), (100, 11)])
@pytest.mark.parametrize("kind", KINDS)
def test_equals_brute_force(con, kind, shape):
    matrix = KINDS[kind](np.random.default_rng(1), shape)
    if kind == "fill value":  # every row ties with every other, which brute force is slow at
        matrix = matrix[-70:]
    assert_matches(run(con, matrix), lesod(matrix))


@pytest.mark.parametrize("width", [1e-4, 1e-7, 1e-10])
def test_clusters_too_tight_for_single_precision(con, width):
    random = np.random.default_rng(15)
    matrix = random.normal(size=(330, 6)) * width + random.choice([0, 0.7, 1], (330, 1))
    assert_matches(run(con, matrix, ", k => 6"), lesod(matrix, 6))


@given(st.sampled_from(list(KINDS)), st.integers(2, 40), st.integers(1, 5), st.integers(0, 999), st.data())
def test_any_k_with_nulls_and_infinities(con, kind, complete, columns, seed, data):
    random = np.random.default_rng(seed)
    damaged = KINDS[kind](random, (8, columns)) * 2
    spoilt = random.random(damaged.shape) < 0.4
    damaged[spoilt] = random.choice([np.nan, np.nan, np.nan, np.inf, -np.inf], spoilt.sum())
    matrix = random.permutation(np.vstack((KINDS[kind](random, (complete, columns)), damaged)))
    k = data.draw(st.integers(1, complete - 1))
    assert_matches(run(con, matrix, f", k => {k}"), lesod(matrix, k))


@pytest.mark.parametrize("name", ["arrhythmia", "breast_diagnostic", "diabetes", "glass", "ionosphere"])
def test_equals_the_reference_code(con, shared, name):
    reference = runpy.run_path(str(shared / "methods" / "lesod_reference.py"))["lesod"]
    table = pq.read_table(shared / "data" / "lesod" / f"{name}.parquet").drop_columns("label")
    matrix = np.column_stack(table.columns).astype(float)
    (found, mask, _), (expected, expected_mask) = run(con, matrix), reference(matrix)
    np.testing.assert_array_equal(mask, expected_mask)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "tight clusters"])
def test_rows_outside_the_sample_are_exact_against_it(con, kind, monkeypatch):
    monkeypatch.setattr(stack, "_VALUES_PER_BLOCK", 1)  # several blocks
    matrix = KINDS[kind](np.random.default_rng(2), (300, 3))
    sample = sample_rows(matrix.T, 70, 5)
    assert_matches(run(con, matrix, ", sample_size => 70, seed => 5"), lesod(matrix, reference=sample))


def test_the_seed_matters_only_to_a_sample(con):
    matrix = np.random.default_rng(3).normal(size=(200, 3))
    exact = run(con, matrix, ", sample_size => NULL")[0]
    np.testing.assert_array_equal(run(con, matrix, ", sample_size => 200, seed => 7")[0], exact)
    assert (run(con, matrix, ", sample_size => 99, seed => 7")[0] != run(con, matrix, ", sample_size => 99")[0]).any()


@pytest.mark.parametrize("sample_size", [5000, 300])
@pytest.mark.parametrize("kind", ["normal", "grid", "mostly zero", "tight clusters"])
def test_row_order_and_threads_change_no_bit(con, kind, sample_size):
    random = np.random.default_rng(4)
    matrix, order = KINDS[kind](random, (2500, 4)), random.permutation(2500)
    con.execute("SET threads = 1")
    first = run(con, matrix, f", sample_size => {sample_size}")
    con.execute("SET threads = 8")
    second = run(con, matrix[order], f", sample_size => {sample_size}")
    np.testing.assert_array_equal(second[0], first[0][order])
    np.testing.assert_array_equal(second[1], first[1][order])


@pytest.mark.parametrize("unit", [1e-300, 1e300, 4e307])
def test_units_change_nothing(con, unit):
    matrix = np.random.default_rng(5).normal(size=(100, 2))
    assert_matches(run(con, matrix * [unit, 1]), lesod(matrix))


@pytest.mark.parametrize("sampled", [True, False])
def test_a_far_value_ranks_first_in_the_sample_or_not(con, sampled):
    values = np.random.default_rng(6).normal(size=50_000)
    values[123] = 100
    seed = next(seed for seed in range(200) if (123 in sample_rows(values[None], 5000, seed)) == sampled)
    load(con, values)
    query = f"SELECT c00, outlier_rank, outlier_columns FROM lesod_outliers('t', top => 1, seed => {seed})"
    assert rows(con, query) == [(100, 1, ["c00"])]


def test_a_value_ranks_first_when_the_sample_is_constant(con):
    load(con, np.append(np.zeros(300_000), 9))
    assert rows(con, "SELECT c00 FROM lesod_outliers('t', columns => ['c00'], top => 1)") == [(9,)]


def test_values_vastly_beyond_the_reference_rows_score_finitely_and_in_order(con):
    matrix = np.random.default_rng(7).normal(size=(200, 2)) * 1e-100
    matrix[:4] = [[1e300, np.nan], [-1e-20, np.nan], [1e-80, np.nan], [np.nan, 1e-97]]
    found, _, result = run(con, matrix)
    assert np.isfinite(found).all()
    assert result["outlier_rank"][:4] == [1, 2, 3, 4]


def test_rows_without_values_or_with_infinities(con):
    matrix = np.vstack(([[np.nan, np.nan], [1, -np.inf], [np.nan, 50]], np.arange(20).reshape(10, 2) ** 1.5))
    result = run(con, matrix)[2]
    assert result["outlier_score"][:2] == [None, math.inf]
    assert result["outlier_rank"][:2] == [None, 1]
    assert result["outlier_subspace"][:2] == result["outlier_columns"][:2] == [None, ["c01"]]
    assert "c00" not in result["outlier_subspace"][2]


@pytest.mark.parametrize("parameters", ["", ", k => 4", ", sample_size => 25"])
def test_each_group_is_judged_alone(con, parameters):
    random = np.random.default_rng(8)
    groups = random.permutation(np.repeat(np.arange(9), [30, 30, 30, 31, 12, 12, 70, 3, 1]))
    matrix = np.round(random.normal(size=(len(groups), 3)) * (1 + groups[:, None]), 1)
    matrix[groups == 1, 0] = 7
    matrix[np.flatnonzero(groups == 3)[0], 1] = np.nan
    found, mask, _ = run(con, matrix, f", per => ['g'] {parameters}", g=groups)
    for group in range(9):
        inside = groups == group
        if inside.sum() <= (4 if "k" in parameters else 1):
            assert np.isnan(found[inside]).all()
        else:
            alone = run(con, matrix[inside], parameters)
            np.testing.assert_array_equal(found[inside], alone[0])
            np.testing.assert_array_equal(mask[inside], alone[1])


def test_top_gives_each_groups_best_rows(con):
    random = np.random.default_rng(9)
    load(con, random.normal(size=(6000, 2)), g=np.arange(6000) % 60)
    query = "SELECT c00, outlier_score, outlier_rank, outlier_subspace FROM lesod_outliers('t', per => ['g']{})"
    expected = rows(con, query.format("") + " WHERE outlier_rank <= 3 ORDER BY outlier_rank, outlier_score DESC")
    assert len(expected) == 180
    assert rows(con, query.format(", top => 3")) == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("top", "sample_size"), [(1, 5000), (12, 5000), (7, 150), (400, 150), (10**18, 150)])
def test_top_skips_no_row_that_belongs_there(con, kind, top, sample_size, monkeypatch):
    monkeypatch.setattr(stack, "_VALUES_PER_BLOCK", 2000)
    names = load(con, KINDS[kind](np.random.default_rng(14), (1200, 4)), place=np.arange(1200))
    query = f"FROM lesod_outliers('t', columns => {names}, sample_size => {sample_size}"
    best = f") WHERE outlier_rank <= {top} AND outlier_score > 0 ORDER BY outlier_rank, place"
    assert rows(con, f"{query}, top => {top})") == rows(con, query + best)


def test_explanations_name_the_clear_margins_of_the_best_rows(con):
    matrix = np.random.default_rng(10).normal(size=(150, 12))
    matrix[:, 0] = np.arange(150) % 2  # chosen only by equality
    matrix[0, [7, 3]] = 9, -5
    _, mask, result = run(con, matrix, ", explain => 20")
    margins = np.nan_to_num(lesod(matrix)[1], nan=-1)
    assert mask[:, 0].all()
    assert result["outlier_columns"][0][:2] == ["c07", "c03"]
    for named, rank, margin in zip(result["outlier_columns"], result["outlier_rank"], margins, strict=True):
        clear = [f"c{index:02}" for index in np.argsort(-margin)[:5] if margin[index] >= margin.max() / 10]
        assert named == (clear if rank <= 20 else None)


def test_tiny_and_constant_tables(con):
    load(con, np.empty((0, 2)))
    assert column(con, "FROM lesod_outliers('t')") == []
    assert run(con, [[1.0]])[2]["outlier_score"] == [None]
    np.testing.assert_allclose(run(con, [[1.0], [3.0]])[0], math.log(2))
    load(con, np.full(9, 5.0))
    assert list(scores(con, "FROM lesod_outliers('t')")) == [0] * 9
    assert column(con, "FROM lesod_outliers('t')", "outlier_subspace") == [[]] * 9
    assert column(con, "FROM lesod_outliers('t', top => 3)") == []


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("columns => ['c00'], k => 10", "k = 10 needs 11 rows .* there are 10"),
        ("columns => ['c00', 'c01'], k => 3", r"Only 1 of 10 rows .* exclude => \['c01'\]"),
        ("columns => ['c00', 'c01']", r"exclude => \['c01'\]"),
        ("k => 5, sample_size => 5", "needs a sample_size above it"),
        ("k => 0", "k must be a whole number from 1"),
        ("sample_size => 1", "sample_size must be a whole number from 2"),
    ],
)
def test_requests_that_cannot_be_met(con, parameters, message):
    load(con, np.column_stack((np.arange(10) ** 1.5, [0.5] + [np.nan] * 9)))
    with pytest.raises(duckdb.Error, match=message):
        rows(con, f"FROM lesod_outliers('t', {parameters})")


def test_an_exact_run_that_cannot_finish_is_refused(con):
    load(con, np.random.default_rng(11).normal(size=(300_000, 10)))
    with pytest.raises(duckdb.Error, match=r"300,000 rows of 10 columns .* steps.*smaller sample_size"):
        rows(con, "FROM lesod_outliers('t', sample_size => NULL)")


def test_an_exact_run_beyond_memory_is_refused():
    with oddduck.connect(config={"memory_limit": "100MB", "threads": 2}) as con:
        load(con, np.random.default_rng(12).normal(size=60_000))
        with pytest.raises(duckdb.Error, match=r"60,000 rows .* memory_limit"):
            rows(con, "FROM lesod_outliers('t', sample_size => NULL)")


def test_long_searches_pause_for_checkpoints_and_go_on_where_they_stopped(monkeypatch):
    values = np.random.default_rng(13).normal(size=(24, 3000))
    planned, starts = plan(matrix_of(values), None, None, 0), []
    monkeypatch.setattr(step_two, "checkpoint", lambda: starts.append(True))
    paused = judge(values, planned).scores
    assert len(starts) > 3
    with working(Work(threads=8)):  # other pauses, if any
        np.testing.assert_array_equal(judge(values, planned).scores, paused)
