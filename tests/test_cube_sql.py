"""equidepth_ranges and cube_counts, the two functions in plain SQL."""

import cube_reference as reference
import duckdb
import numpy as np
import pytest
from cube_reference import call, messy_matrix, selected
from helpers import column, load, rows
from hypothesis import given, settings
from hypothesis import strategies as st

from oddduck.udfs.cubes.ranges import cut

CASES = st.integers(0, 10**6), st.integers(1, 200), st.sampled_from([2, 3, 5, 30])


@settings(max_examples=20)
@given(*CASES)
def test_ranges_equal_brute_force_and_those_in_memory(con, seed, count, tiles):
    matrix = messy_matrix(seed, count, 3, infinities=0.01)
    names = load(con, matrix)
    finite = matrix[~np.isinf(matrix).any(axis=1)]
    wanted = []
    for name, values in zip(names, finite.T, strict=True):
        codes = np.array(reference.ranges_of(values.tolist(), tiles), float)
        for code in np.unique(codes[~np.isnan(codes)]):
            inside = values[codes == code]
            wanted.append((name, code + 1, inside.min(), inside.max(), len(inside)))
    query = "SELECT * REPLACE (low::DOUBLE AS low, high::DOUBLE AS high) " + call("equidepth_ranges", ranges=tiles)
    assert rows(con, query) == wanted
    table = cut(matrix.T.copy(), np.array([0, count]), tiles)
    assert [
        (names[index], slot + 1, *matrix[table.ends[index, slot], index], table.ranges.depths[index, slot])
        for index, slot in zip(*np.nonzero(table.ranges.depths), strict=True)
    ] == wanted


@settings(max_examples=20)
@given(*CASES)
def test_counts_equal_brute_force_and_those_in_memory(con, seed, count, tiles):
    matrix = messy_matrix(seed, count, 3, infinities=0.01)
    names = load(con, matrix)
    counted = rows(con, call("cube_counts", columns=names, ranges=tiles))
    if wanted := reference.all_cubes(matrix, 3, tiles):
        assert [each[1:] for each in counted] == [
            pytest.approx((len(inside), expected, sparsity), abs=1e-9) for _, inside, expected, sparsity in wanted
        ]
        assert selected(con, counted[-1][0]) == wanted[-1][1]
        searched = rows(con, call("sparse_cubes", columns=names, dims=3, ranges=tiles, cubes=None))
        assert [each[1:] for each in searched] == [each for each in counted if each[-1] < 0]


@pytest.fixture
def mixed(con):
    con.execute("""CREATE TABLE t AS SELECT
        i AS id, 1 AS same, 'a' || i AS text, [i, -i]::INT[2] AS "It's", [i] AS list, {a: i} AS nested,
        i % 2 = 0 AS column_name, i AS outlier_score, i::VARIANT AS anything
        FROM range(10) AS r(i)""")


def names(con, **parameters):
    return list(dict.fromkeys(column(con, call("equidepth_ranges", **parameters), "column_name")))


def test_columns_are_chosen_by_type_alone(con, mixed):
    assert names(con) == ["column_name", "id", "It's[1]", "It's[2]", "same"]
    assert names(con, exclude=["ID", "column_name"]) == ["It's[1]", "It's[2]", "same"]
    assert names(con, columns=["list", "SAME"]) == ["list[1]", "same"]
    query = "FROM equidepth_ranges('t', columns => ['it''s'], exclude => ['IT''S[1]'])"
    assert set(column(con, query, "column_name")) == {"It's[2]"}


def test_a_constant_column_is_one_range(con, mixed):
    assert rows(con, call("cube_counts", columns=["same"])) == [('"same" BETWEEN 1 AND 1', 10, 10, 0)]


def test_an_empty_source_gives_no_rows(con, mixed):
    con.execute("DELETE FROM t")
    assert rows(con, call("equidepth_ranges")) == rows(con, call("cube_counts", columns=["id"])) == []


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "needs columns"),
        ({"columns": []}, "columns is empty"),
        ({"columns": ["sane"]}, "Did you mean 'same'"),
        ({"columns": ["id"], "exclude": ["txt"]}, "exclude names 'txt'"),
        ({"columns": ["id[1]"]}, "no such column"),
        ({"columns": ["text"]}, "type VARCHAR"),
        ({"columns": ["id"], "exclude": ["ID"]}, "both columns and exclude"),
        ({"columns": ["id"], "ranges": 1}, "ranges must be"),
        ({"columns": ["id"], "ranges": 2.5}, "ranges must be"),
        ({"columns": ["id"], "ranges": None}, "not NULL"),
    ],
)
def test_refusals(con, mixed, parameters, message):
    with pytest.raises(duckdb.Error, match=message):
        rows(con, call("cube_counts", **parameters))
