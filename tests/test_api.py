import gc
import inspect
import subprocess
import sys
from typing import get_args, get_type_hints

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from helpers import rows

import oddduck
from oddduck import OddduckError

RANDOM = np.random.default_rng(0)
TABLE = pa.table({"x": np.append(RANDOM.normal(size=199), 60), "y": RANDOM.normal(size=200)})
CALLS = {
    "outliers": ({"top": 3, "exclude": ["y"]}, ", top => 3, exclude => ['y']"),
    "knn_outliers": ({"k": 2, "metric": "manhattan"}, ", k => 2, metric => 'manhattan'"),
    "lof_outliers": ({"k": 20, "scale": "minmax"}, ", k => 20, scale => 'minmax'"),
    "lesod_outliers": ({"top": 4}, ", top => 4"),
    "cube_outliers": ({"ranges": 3}, ", ranges => 3"),
    "sparse_cubes": ({"ranges": 10, "cubes": None}, ", ranges => 10, cubes => NULL"),
    "equidepth_ranges": ({}, ""),
    "cube_counts": ({"columns": ("x", "y")}, ", columns => ['x', 'y']"),
    "outlier_profile": ({"roles": {"y": "identifier"}}, ", roles => {'y': 'identifier'}"),
    "outlier_cells": ({"accept": ["range: y too low"]}, ", accept => ['range: y too low']"),
    "outlier_findings": ({"dialect": "spark"}, ", dialect => 'spark'"),
    "fit_outliers": ({"seed": np.int64(3)}, ", seed => 3"),
}


def objects(con):
    return rows(con, "SELECT table_catalog, table_name FROM information_schema.tables ORDER BY ALL")


@pytest.fixture
def expected(con):
    con.register("t", TABLE)
    return rows(con, "FROM outliers('t', top => 3)")


@pytest.mark.parametrize("name", CALLS)
def test_each_function_gives_what_sql_gives(con, name):
    parameters, sql = CALLS[name]
    con.register("t", TABLE)
    found, wanted = getattr(oddduck, name)(TABLE, **parameters), con.sql(f"FROM {name}('t'{sql})")
    assert (found.columns, found.types) == (wanted.columns, wanted.types)
    assert repr(found.fetchall()) == repr(wanted.fetchall()) != "[]"


def test_typed_parameters_are_those_of_the_macros(con):
    macros = "SELECT function_name, parameters FROM duckdb_functions() WHERE database_name = 'temp'"
    public = {name: set(parameters[1:]) - {"old"} for name, parameters in rows(con, macros) if name[0] != "_"}
    assert public.keys() == {*CALLS, "outlier_changes", "period_outliers", "score_outliers"}
    for name in public:
        [typed] = get_args(get_type_hints(getattr(oddduck, name))["parameters"])
        named = inspect.signature(getattr(oddduck, name)).parameters.keys() & {"model"}
        assert typed.__annotations__.keys() | named == public[name], name


@pytest.mark.parametrize(
    "make",
    [
        pa.Table.to_pandas,
        pl.from_arrow,
        lambda table: pl.from_arrow(table).lazy(),
        lambda table: table.to_batches()[0],
        lambda table: table.to_reader(max_chunksize=7),
        pyarrow.dataset.dataset,
        lambda table: pyarrow.dataset.dataset(table).scanner(),
        lambda table: duckdb.connect().from_arrow(table),
    ],
    ids=["pandas", "polars", "lazy", "batch", "stream", "dataset", "scanner", "relation"],
)
def test_every_kind_of_data_gives_the_same_rows(con, expected, make):
    assert oddduck.outliers(make(TABLE), top=3).fetchall() == expected
    assert oddduck.outliers(make(TABLE), top=3, connection=con).fetchall() == expected


def test_paths_names_and_own_relations(con, expected, tmp_path):
    path = tmp_path / "it's [1].parquet"
    pq.write_table(TABLE, path)
    pq.write_table(TABLE.slice(0, 9), tmp_path / "it's 1.parquet")  # what the name would match as a glob
    for data in (path, str(path), "t", con.sql("FROM t")):
        assert oddduck.outliers(data, top=3, connection=con).fetchall() == expected
    assert oddduck.outliers(str(path), top=3).fetchall() == expected


def test_a_foreign_relation_keeps_its_types():
    relation = duckdb.connect().sql(
        """SELECT range * 1.5 AS "a ""b", 340282366920938463463374607431768211455::UHUGEINT AS huge,
            '10:00:00+02'::TIMETZ AS zoned, 'on'::ENUM('off', 'on') AS state, INTERVAL 400 YEAR AS long,
            '00000000-0000-0000-0000-000000000001'::UUID AS u,
            {n: [170141183460469231731687303715884105727]} AS s
        FROM range(12)"""
    )
    found = oddduck.knn_outliers(relation).project("* EXCLUDE (outlier_score, outlier_rank, outlier_columns)")
    assert (found.columns, found.types) == (relation.columns, relation.types)
    as_text = "COLUMNS(*)::VARCHAR"
    assert found.project(as_text).fetchall() == relation.project(as_text).fetchall()


def test_the_result_outlives_its_input_and_is_not_run_again(expected):
    frame = TABLE.to_pandas()
    result = oddduck.outliers(frame, top=3)
    frame.loc[:, "x"] = 0.0
    del frame
    gc.collect()
    assert result.fetchall() == expected == result.fetchall()
    assert result.filter("x = 60").project("outlier_rank").fetchall() == [(1,)]


def test_nothing_is_left_on_the_callers_connection(con, tmp_path):
    pl.from_arrow(TABLE).write_csv(tmp_path / "t.csv")
    pl.from_arrow(TABLE).write_json(tmp_path / "t.json")
    with duckdb.connect(tmp_path / "t.duckdb") as other:
        other.from_arrow(TABLE).create("t")
    before = objects(con), rows(con, "SHOW DATABASES")
    for data in (TABLE, TABLE.to_reader(), *(tmp_path / f"t.{kind}" for kind in ("csv", "json", "duckdb"))):
        assert len(oddduck.outliers(data, connection=con)) == 200
        with pytest.raises(OddduckError):
            oddduck.outliers(data, connection=con, columns=["z"])
    assert (objects(con), rows(con, "SHOW DATABASES")) == before


def test_it_joins_the_callers_transaction_and_needs_no_writing(tmp_path):
    with duckdb.connect(tmp_path / "d.duckdb") as con:
        con.begin()
        con.from_arrow(TABLE).create("t")
        assert len(oddduck.outliers("t", connection=con)) == 200
        con.commit()
    with duckdb.connect(tmp_path / "d.duckdb", read_only=True) as con:
        assert len(oddduck.outliers("t", connection=con)) == 200


def test_a_model_is_passed_like_any_data(tmp_path):
    model = oddduck.fit_outliers(TABLE.slice(0, 199))
    model.to_parquet(str(tmp_path / "model.parquet"))
    for form in (model, model.to_arrow_table(), tmp_path / "model.parquet"):
        scored = oddduck.score_outliers(pd.DataFrame({"x": [0.1, 1e4], "y": [0.0, 0.0]}), form)
        assert scored.project("is_outlier").fetchall() == [(False,), (True,)]
        [(finding,)] = oddduck.outlier_findings(TABLE, model=form).project("finding").fetchall()
        assert oddduck.outlier_cells(TABLE, model=form).project("outlier_row").fetchall() == [(200,)]
        assert not oddduck.score_outliers(TABLE, form, accept=[finding]).filter("is_outlier").fetchall()


@pytest.mark.parametrize(
    ("data", "parameters", "message"),
    [
        (TABLE, {"colums": ["x"]}, "outliers has no parameter 'colums'. Did you mean 'columns'?"),
        (TABLE, {'a") FROM t; --': 1}, "outliers has no parameter"),
        (TABLE, {"top": 0}, "top must be a whole number from 1 up, not 0."),
        ([1, 2], {}, "data must be a DataFrame, an array, an Arrow table, a relation or a path, not list."),
        (pa.chunked_array([[1, 2]]), {}, "not ChunkedArray."),
        ("absent.csv", {}, "There is no file absent.csv."),
    ],
)
def test_errors_have_a_one_line_cause(data, parameters, message):
    with pytest.raises(OddduckError) as caught:
        oddduck.outliers(data, **parameters)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_sql_callers_get_the_same_message(con):
    con.register("t", TABLE)
    with pytest.raises(OddduckError) as ours:
        oddduck.outliers("t", connection=con, columns=["xx"])
    with pytest.raises(duckdb.Error) as theirs:
        rows(con, "FROM outliers('t', columns => ['xx'])")
    assert str(theirs.value) == f"Invalid Input Error: {ours.value}"


def test_for_cursors_gives_each_cursor_the_functions(con):
    con.from_arrow(TABLE).create("t")
    assert rows(oddduck.for_cursors(con).cursor(), "SELECT x FROM outliers('t', top => 1)") == [(60,)]


def test_importing_is_light():
    heavy = {"click", "jinja2", "matplotlib", "numba", "rich", "sqlglot"}
    script = f"import sys, oddduck; oddduck.connect(); print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120) == "[]\n"


def test_a_rollback_between_two_calls_does_no_harm():
    con, data = duckdb.connect(), pa.table({"x": [0.5, 1, 2, 10]})
    con.begin()
    first = oddduck.knn_outliers(data, connection=con, k=1).fetchall()
    con.rollback()
    for _ in range(2):
        assert oddduck.knn_outliers(data, connection=con, k=1).fetchall() == first
