import gc
import os
import shutil
import sys
from pathlib import Path

import duckdb
import pytest
from helpers import rows, run_python

import oddduck

ROOT = Path(__file__).parents[1]
QUERY = "WITH t AS (FROM unnest([0, 1, 2, 10]) AS r(x)) SELECT x FROM knn_outliers('t', k => 1, top => 1)"
PUBLIC = [
    *("outliers", "knn_outliers", "lof_outliers", "lesod_outliers", "cube_outliers", "sparse_cubes"),
    *("equidepth_ranges", "cube_counts", "outlier_profile", "fit_outliers", "score_outliers", "period_outliers"),
    *("outlier_cells", "outlier_changes", "outlier_findings"),
]


def test_is_idempotent_and_works_on_cursors(con):
    oddduck.register(con)
    cursor = oddduck.register(con.cursor())
    assert rows(con, QUERY) == rows(cursor, QUERY) == [(10,)]


@pytest.mark.parametrize("read_only", [False, True])
def test_leaves_the_file_untouched(tmp_path, read_only):
    path = tmp_path / "shop.duckdb"
    duckdb.connect(path).execute("CREATE TABLE orders AS FROM range(3)").close()
    before = path.read_bytes()
    with oddduck.connect(path, read_only=read_only) as con:
        assert rows(con, QUERY) == [(10,)]
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_survives_a_rollback():
    con = duckdb.connect()
    con.begin()
    assert rows(oddduck.register(con), QUERY) == [(10,)]
    con.rollback()
    assert rows(oddduck.register(con), QUERY) == [(10,)]


def test_outlives_the_first_connection(tmp_path):
    first = oddduck.connect(tmp_path / "shop.duckdb")
    second = oddduck.connect(tmp_path / "shop.duckdb")
    first.close()
    del first
    gc.collect()
    assert rows(second, QUERY) == [(10,)]


def test_each_public_macro_has_a_comment(con):
    comments = dict(rows(con, "SELECT function_name, comment FROM duckdb_functions() WHERE database_name = 'temp'"))
    assert sorted(name for name in comments if not name.startswith("__oddduck_")) == sorted(PUBLIC)
    assert all(comments[name] for name in PUBLIC)


def test_imports_nothing_heavy():
    loaded = run_python("import sys, oddduck; oddduck.connect(); print(*sys.modules)").split()
    assert not {"numba", "matplotlib", "sqlglot", "rich", "click"} & set(loaded)


def test_works_where_nothing_can_be_cached(tmp_path):
    """A file in the way stands for a read-only folder, which would not stop root."""
    package, blocked = tmp_path / "oddduck", tmp_path / "blocked"
    for folder, target in [("extension", ""), ("sql", "sql"), ("udfs", "udfs")]:
        shutil.copytree(ROOT / folder, package / target, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [blocked, *(module.parent / "__pycache__" for module in package.rglob("__init__.py"))]:
        path.touch()
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])
    printed = run_python(
        f"""
        import logging, sys, oddduck
        logging.basicConfig(stream=sys.stdout)
        print(oddduck.__file__, oddduck.connect().sql({QUERY!r}).fetchall())""",
        cwd=tmp_path,
        env=environment,
    )
    assert printed.count("compiling kernels") == 1
    assert f"{package / '__init__.py'} [(10,)]" in printed
