"""knn_outliers with top gives the same rows from partitions on disk as from memory."""

import duckdb
import numpy as np
import pytest
from helpers import load, rows
from hypothesis import given, settings
from hypothesis import strategies as st
from neighbour_reference import METRICS, SCALES, SHAPES, make_table

from oddduck.udfs.bridge.call import Call
from oddduck.udfs.columns.scaling import scaling
from oddduck.udfs.functions import knn_outliers, knn_spooled
from oddduck.udfs.neighbors import external
from oddduck.udfs.runtime.work import Lazy


def spooled(con, query, capacity=300):
    """The query's rows, with small batches, small partitions and few candidates, and no way back to memory."""
    runs = Call.runs

    def short_runs(self):
        return (
            [chunk[start : start + 700]] for run in runs(self) for chunk in run for start in range(0, len(chunk), 700)
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Call, "runs", short_runs)
        patch.setattr(knn_outliers, "_MOST_BYTES_HELD", 0)
        patch.setattr(knn_outliers, "_in_memory", None)
        patch.setattr(knn_spooled, "_MOST_ROWS_AT_ONCE", capacity)
        patch.setattr(knn_spooled, "_LEAST_ROWS_PER_NEIGHBOUR", 1)
        patch.setattr(external, "_CANDIDATES_PER_PARTITION", 2)
        patch.setattr(external, "_LEAST_CANDIDATES", 0)
        return rows(con, query)


@pytest.mark.parametrize("shape", [*SHAPES, "clusters"])
@settings(max_examples=12)
@given(st.integers(0, 2**32))
def test_equals_the_search_in_memory(con, shape, seed):
    rng = np.random.default_rng(seed)
    count, width = rng.choice([40, 900, 2500]), rng.choice([1, 2, 3, 7])
    matrix = make_table(rng, shape, count, width)
    if rng.random() < 0.5:
        matrix[count // 2 :][rng.random((count - count // 2, width)) < rng.choice([0.01, 0.4])] = np.nan
        matrix[-2:, 0] = rng.choice([np.inf, -np.inf, 1])
    if rng.random() < 0.3:
        matrix = matrix[np.argsort(matrix[:, 0])]
    groups = rng.choice(6, count, p=[0.001, 0.009, 0.04, 0.05, 0.3, 0.6])
    names = load(con, matrix, g=groups, id=np.arange(count))
    query = f"""FROM knn_outliers('t', columns => {names}, top => {rng.choice([1, 5, 40])},
        k => {rng.choice(["NULL", "1", "3", "17"])}, per => {rng.choice(["NULL", "['g']"])},
        scale => '{rng.choice(SCALES)}', metric => '{rng.choice(METRICS)}', explain => {rng.choice([3, 1000])})"""
    assert repr(spooled(con, query)) == repr(rows(con, query))


@pytest.mark.parametrize("scale", SCALES)
@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_units_do_not_depend_on_how_the_rows_are_split(scale, seed):
    rng = np.random.default_rng(seed)
    values = np.ascontiguousarray(make_table(rng, rng.choice(SHAPES), 500, 4).T)
    values[0, rng.random(500) < 0.8], values[1, rng.random(500) < 0.3] = -3, np.nan
    parts = Lazy(np.ascontiguousarray, np.array_split(values[:, rng.permutation(500)], 7, axis=1))
    np.testing.assert_array_equal(
        scaling(parts, None, scale).half_unit, scaling(values, np.array([0, 500]), scale).half_unit
    )


def test_a_source_beyond_the_memory_limit(con, tmp_path):
    con.execute(f"""SET temp_directory = '{tmp_path}'; CREATE VIEW t AS
        SELECT 9 * (i % 7) + hash(i) / 1e19 AS x, if(i % 50 = 0, NULL, i % 7 % 3 + hash(i, 1) / 1e19) AS y
        FROM range(900000) AS r(i)""")
    expected = rows(con, "FROM knn_outliers('t', top => 20)")
    con.execute("SET memory_limit = '50MB'; SET threads = 2")
    assert rows(con, "FROM knn_outliers('t', top => 20)") == expected
    with pytest.raises(duckdb.InvalidInputException, match="knn_outliers with top"):
        rows(con, "FROM knn_outliers('t')")


def test_too_few_complete_rows_names_the_columns(con):
    matrix = np.random.default_rng(0).normal(size=(1000, 3))
    matrix[:500, 1] = matrix[501:, 2] = np.nan
    load(con, matrix)
    with pytest.raises(duckdb.Error, match=r"Only 1 of 1,000 rows .* exclude => \['c01', 'c02'\]"):
        spooled(con, "FROM knn_outliers('t', top => 3)")


def test_bounds_that_prune_too_little(con, tmp_path, monkeypatch):
    """Every row of a lattice ties for the top."""
    con.execute(f"""SET temp_directory = '{tmp_path}'; SET threads = 2;
        CREATE VIEW t AS SELECT i % 1000 * 0.5 AS x, i // 1000 * 0.5 AS y FROM range(600000) AS r(i)""")
    query = "SELECT count(*) FROM knn_outliers('t', k => 1, top => 5, scale => 'none')"
    monkeypatch.setattr(knn_outliers, "_MOST_BYTES_HELD", 0)
    monkeypatch.setattr(knn_spooled, "_MOST_ROWS_AT_ONCE", 50_000)
    assert rows(con, query) == [(600_000,)]  # memory holds them, so that search takes over
    con.execute("SET memory_limit = '40MB'")
    with pytest.raises(duckdb.InvalidInputException, match=r"too many of the 600,000 rows .* raise the memory_limit"):
        rows(con, query)
