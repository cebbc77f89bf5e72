"""search_cubes returns what sparse_cubes does, from GROUP BY counts."""

import re
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest
from cube_reference import call, messy_matrix
from helpers import load, rows
from hypothesis import given, settings
from hypothesis import strategies as st

import oddduck
from oddduck.api import cube_search
from oddduck.api.cube_search import search_cubes
from oddduck.connection.macros import defaults
from oddduck.udfs.functions import cube_counter


def assert_same(con, **parameters):
    found = search_cubes(con, "t", **parameters).fetchall()
    assert found == rows(con, call("sparse_cubes", **parameters))
    return found


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 400), st.integers(2, 4), st.sampled_from([2, 5, 12]), st.booleans())
def test_exact_search(con, seed, count, dims, ranges, is_grouped):
    groups = np.random.default_rng(seed).geometric(0.5, count)
    names = load(con, messy_matrix(seed, count, 5, infinities=0.003), g=groups)
    assert_same(con, columns=names, dims=dims, ranges=ranges, per=["g"] if is_grouped else None, prune=seed % 2 == 0)


@pytest.mark.parametrize("method", ["exact", "genetic"])
@pytest.mark.parametrize(("crossover", "per"), [("optimized", None), ("two_point", ["g"])])
def test_one_seed_gives_the_same_cubes_over_many_batches(con, monkeypatch, method, crossover, per):
    monkeypatch.setattr(cube_counter, "_CUBES_PER_QUERY", 5000)
    monkeypatch.setattr(cube_counter, "_MOST_CUBES_HELD", 8000)
    monkeypatch.setattr(cube_counter, "_CASES_PER_QUERY", 10)
    load(con, messy_matrix(5, 1600, 12), g=np.arange(1600) % 4 == 0)
    weak = {"population": 20, "generations": 3, "restarts": 1, "local_search": per is None}
    assert len(assert_same(con, method=method, crossover=crossover, per=per, seed=7, **weak)) >= 15


def test_default_columns_are_those_of_sparse_cubes(con):
    con.execute("""CREATE TABLE t AS SELECT
        i AS serial, i % 50 AS shop_id, (hash(i) % 90)::INT AS age, 1 AS same, NULL::DOUBLE AS nothing,
        CASE WHEN i % 3 = 0 THEN age END AS mostly_null,
        CASE WHEN i % 3 > 0 THEN 'nan'::DOUBLE ELSE age END AS nans,
        'kind ' || i % 3 AS category, lpad(age::VARCHAR, 5, '0') AS postcode, md5(i::VARCHAR) AS digest,
        (i * 7)::VARCHAR AS order_no, i * i AS invoice_number,
        age || CASE WHEN i % 5 = 0 THEN 'B' ELSE '' END AS flat,
        CASE WHEN i % 9 = 0 THEN 'n/a' ELSE (age + i % 7) || ',5' END AS amount, '12' AS same_text,
        DATE '2020-01-01' + age + (i % 11)::INT AS day, i % 7 < 2 AS flag,
        [age + i % 13, 1]::FLOAT[2] AS embedding,
        [i] AS list, {a: i} AS nested, age AS outlier_score, md5(i::VARCHAR)::UUID AS token
        FROM range(600) AS r(i)""")
    used = {name for each in assert_same(con, cubes=None) for name in each[0]}
    assert used == {"age", "amount", "day", "flag", "embedding[1]"}


@pytest.mark.parametrize(
    ("values", "parameters"),
    [
        ("(i % 9 + 1) || ',' || (100 + i)", {}),
        ("CASE i % 2 WHEN 0 THEN i || '.5' ELSE i || ',5' END", {}),
        ("'kind ' || i % 3", {"columns": ["x", "y"]}),
        ("'0' || i", {"columns": ["x", "y"]}),
        ("range(i % 3 + 1)", {"columns": ["x", "y"]}),
        ("'a'", {"exclude": ["y"]}),
        ("i", {"columns": ["xx"]}),
        ("i / 3", {"dims": 3}),
        ("i", {"ranges": 0}),
    ],
)
def test_errors_are_those_of_sparse_cubes(con, values, parameters):
    con.execute(f"CREATE TABLE t AS SELECT {values} AS x, i / 7 AS y FROM range(50) AS r(i)")
    with pytest.raises(oddduck.OddduckError) as ours:
        search_cubes(con, "t", **parameters)
    with pytest.raises(duckdb.Error, match=re.escape(str(ours.value))):
        rows(con, call("sparse_cubes", **parameters))


def test_refusals(con):
    load(con, np.random.default_rng(0).random((50, 40)))
    with pytest.raises(oddduck.OddduckError, match=r"exact search over .* cubes would not finish"):
        search_cubes(con, "t", dims=12, method="exact")
    with pytest.raises(oddduck.OddduckError, match="Did you mean 'dims'"):
        search_cubes(con, "t", dim=2)
    with pytest.raises(oddduck.OddduckError, match="missing"):
        search_cubes(con, "missing")


def test_both_cube_macros_have_the_same_defaults():
    assert defaults("cube_outliers") == defaults("sparse_cubes") | {"top": None}
    assert (defaults("sparse_cubes")["method"], defaults("sparse_cubes")["ranges"]) == ("auto", 5)


def test_read_only_files_frames_and_empty_tables(tmp_path):
    matrix = messy_matrix(0, 300, 3)
    with oddduck.connect(tmp_path / "d.duckdb") as con:
        names = load(con, matrix)
        wanted = rows(con, call("sparse_cubes"))
        con.execute("CREATE TABLE empty AS FROM t LIMIT 0")
    with duckdb.connect(tmp_path / "d.duckdb", read_only=True) as con:
        assert search_cubes(con, "t").fetchall() == wanted
        assert search_cubes(con, pd.DataFrame(matrix, columns=names), columns=tuple(names)).fetchall() == wanted
        empty = search_cubes(con, "empty", per=["c00"])
        assert (empty.fetchall(), str(empty.types[0])) == ([], "DOUBLE")
        assert rows(con, "SELECT table_name FROM information_schema.tables ORDER BY 1") == [
            ("empty",),
            ("t",),
        ]


def test_only_summaries_leave_a_table_that_is_beyond_memory(con, monkeypatch, tmp_path):
    con.execute(f"SET memory_limit = '100MB'; SET threads = 1; SET temp_directory = '{tmp_path}'")
    con.execute("""CREATE VIEW t AS SELECT hash(i) % 1000 / 7 AS x, x + hash(i, 1) % 300 AS y
        FROM range(2000000) AS r(i)""")
    with pytest.raises(duckdb.Error, match="search_cubes"):
        rows(con, call("sparse_cubes"))
    fetched, fetch = [], cube_search._DuckDB.fetch
    monkeypatch.setattr(cube_search._DuckDB, "fetch", lambda *given: fetched.append(fetch(*given)) or fetched[-1])
    _, rule, count, *_ = search_cubes(con, "t").fetchall()[0]
    assert rows(con, f"SELECT count(*) FROM t WHERE {rule}") == [(count,)]
    assert sum(map(len, fetched)) < 50


def test_importing_it_leaves_numba_alone():
    code = "import sys, oddduck.api.cube_search; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
