"""Past a stated limit comes a refusal that gives the size. The cube and LESOD limits stand with their tests."""

import duckdb
import numpy as np
import pytest
from helpers import load, rows


def test_too_many_groups_for_a_model_each(con):
    con.execute("SET memory_limit = '300MB'; CREATE TABLE t AS SELECT i AS g, sin(i) AS x FROM range(100001) AS r(i)")
    with pytest.raises(duckdb.InvalidInputException, match="more than 100,000 groups"):
        rows(con, "FROM outliers('t', per => ['g'])")


def test_too_many_rows_to_rank_them_all(con, monkeypatch):
    monkeypatch.setattr("oddduck.udfs.functions.judging._ROWS_ALWAYS_RANKED", 0)
    con.execute("SET memory_limit = '200MB'; CREATE VIEW t AS SELECT sin(i) AS x FROM range(1e12::BIGINT) AS r(i)")
    with pytest.raises(duckdb.InvalidInputException, match=r"Ranking every row .* first 4,\d+,\d+ rows .* with top"):
        rows(con, "FROM outliers('t')")


def test_a_neighbour_search_is_refused_by_how_well_its_boxes_prune(con, monkeypatch):
    monkeypatch.setattr("oddduck.udfs.neighbors.search.MOST_COMPARISONS", 1e9)
    load(con, np.random.default_rng(0).normal(size=(30_000, 2)))
    assert rows(con, "SELECT count(outlier_score) FROM knn_outliers('t')") == [(30_000,)]
    with pytest.raises(duckdb.InvalidInputException, match="30,000 rows of 2 columns needs about"):
        rows(con, "FROM knn_outliers('t', method => 'nested_loop')")


def test_too_many_neighbours_to_hold(con):
    con.execute("SET memory_limit = '200MB'; CREATE TABLE t AS SELECT sin(i) AS x FROM range(100000) AS r(i)")
    with pytest.raises(duckdb.InvalidInputException, match="5,000 neighbours for each of 100,000 rows"):
        rows(con, "FROM lof_outliers('t', k => 5000)")
