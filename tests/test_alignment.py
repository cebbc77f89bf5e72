"""A result lands on its own row, however the source is cut into chunks and however often it is read."""

import gc
import os
import sys
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import rows
from hypothesis import given, settings
from hypothesis import strategies as st

import oddduck
from oddduck.udfs.bridge import replay
from oddduck.udfs.bridge.call import Call
from oddduck.udfs.runtime import spool

CALLS = [
    "outliers('t')",
    "outliers('t', top => 7)",
    "outliers('t', top => 2, per => ['g'], contamination => 0.001, explain => 3)",
    "knn_outliers('t')",
    "knn_outliers('t', top => 4, per => ['g'])",
    "outlier_cells('t', top => 9)",
    "outlier_cells('t')",
    "outlier_findings('t')",
    "lof_outliers('t')",
    "lesod_outliers('t', sample_size => 200, top => 5)",
    "cube_outliers('t', dims => 2, per => ['g'])",
    "sparse_cubes('t', dims => 2, per => ['g'])",
    "fit_outliers('t')",
    "outlier_profile('t')",
]


def table_of(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    y = x + rng.normal(0, 0.1, count) + rng.uniform(5, 50, count) * (rng.random(count) < 0.003)
    return pa.table({"id": np.arange(count), "g": rng.choice(["a", "b", "c"], count), "x": x, "y": y})


def write_files(folder, sizes):
    table = table_of(sum(sizes))
    for number, (size, stop) in enumerate(zip(sizes, np.cumsum(sizes), strict=True)):
        pq.write_table(table[stop - size : stop], folder / f"{number:02}.parquet")


def hold_at_most(patch, size):
    patch.setattr(replay, "_MOST_BYTES_HELD", size)


def found(con, call):
    return repr(rows(con, f"FROM {call}"))  # in which NaN equals NaN


@pytest.mark.parametrize("call", CALLS)
def test_chunks_that_are_split_merged_and_reordered(con, monkeypatch, call):
    con.from_arrow(table_of(9000)).create("t")
    expected = found(con, call)
    runs = Call.runs

    def shuffled_runs(self):
        chunks = pa.concat_arrays([chunk for run in runs(self) for chunk in run])
        order = np.random.default_rng(0).permutation(len(chunks))
        for run in np.split(order, [1, 40, 5000]):
            yield [chunks.take(part) for part in np.array_split(run, min(len(run), 3))]

    monkeypatch.setattr(Call, "runs", shuffled_runs)
    assert found(con, call) == expected
    hold_at_most(monkeypatch, 0)
    assert found(con, call) == expected


@settings(max_examples=12)
@given(
    sizes=st.lists(st.sampled_from([1, 3, 40, 63, 64, 700, 2047, 2049, 5000]), min_size=2, max_size=12),
    condition=st.sampled_from(["true", "id % 50 = 0 OR id % 5000 < 2500", "x > -1", "g != 'b'"]),
    held=st.sampled_from([0, 100_000, 1 << 30]),
    threads=st.integers(1, 8),
    call=st.sampled_from(CALLS[:7]),
)
def test_files_give_what_one_table_gives(tmp_path_factory, sizes, condition, held, threads, call):
    folder = tmp_path_factory.mktemp("files")
    write_files(folder, [300, *sizes])
    source = f"FROM '{folder}/*.parquet' WHERE {condition}"
    with oddduck.connect() as con, pytest.MonkeyPatch.context() as patch:
        con.execute(f"CREATE TABLE t AS {source}")
        expected = found(con, call)
        con.execute(f"DROP TABLE t; CREATE VIEW t AS {source}; SET threads = {threads}")
        hold_at_most(patch, held)
        assert found(con, call) == expected


def test_the_oddest_row_of_a_file_beyond_the_memory_limit(con, tmp_path):
    con.execute(f"""SET memory_limit = '60MB';
        COPY (
            SELECT i AS id,
                CASE WHEN i = 1400000 THEN 9000 WHEN i BETWEEN 700000 AND 700199 THEN 50 ELSE hash(i) / 1e19 END AS b
            FROM range(1500000) r(i)
        ) TO '{tmp_path}/t.parquet'""")
    [(row, reason)] = rows(con, f"SELECT id, outlier_reason FROM outliers('{tmp_path}/t.parquet', top => 1)")
    assert row == 1_400_000
    assert "9000" in reason.replace(",", "")


def test_a_source_may_come_in_another_order_when_read_again(con, monkeypatch):
    con.from_arrow(table_of(9000)).create("stored")
    con.execute("CREATE VIEW t AS FROM stored ORDER BY random()")
    hold_at_most(monkeypatch, 0)
    assert found(con, "outliers('t', top => 9)") == found(con, "outliers('stored', top => 9)")


def test_rows_that_differ_only_in_an_excluded_column_keep_their_order(con, monkeypatch):
    con.execute("CREATE TABLE t AS SELECT i AS id, if(i % 70000 = 9, 99, sin(i)) AS x FROM range(300000) r(i)")
    hold_at_most(monkeypatch, 0)
    best = rows(con, "SELECT id FROM outliers('t', top => 1, exclude => ['id'])")
    assert best == [(row,) for row in range(9, 300_000, 70_000)]


@pytest.mark.parametrize(
    "source",
    [
        "SELECT if(i = 5, 99, random()) AS x FROM range(300000) r(i)",
        "SELECT if(i = 5, 99, sin(i)) AS x FROM range(300000) r(i) WHERE i = 5 OR random() < 0.99",
    ],
)
def test_a_source_that_changes_between_reads_is_an_error(con, monkeypatch, source):
    con.execute(f"CREATE VIEW t AS {source}")
    hold_at_most(monkeypatch, 0)
    with pytest.raises(duckdb.InvalidInputException, match="when it was read again"):
        rows(con, "SELECT count(*) FROM outliers('t', top => 1)")
    assert rows(con, "SELECT x FROM outliers('t') WHERE outlier_rank = 1") == [(99,)]


@pytest.mark.parametrize("function", ["outliers", "knn_outliers"])
def test_which_tied_rows_are_explained_does_not_depend_on_row_order(con, function):
    con.execute("""CREATE TABLE t AS SELECT i AS id, if(i < 20, 2 * (i % 2) - 1, 0) AS x, i // 2 % 5 AS y
        FROM range(60) r(i)""")
    query = (
        f"WITH u AS (FROM t ORDER BY {{}}) SELECT id, outlier_columns FROM {function}('u', explain => 5) ORDER BY id"
    )
    assert rows(con, query.format("id")) == rows(con, query.format("hash(id)"))


@pytest.mark.parametrize("call", ["outliers('t')", "knn_outliers('t')", "score_outliers('t', 'm')"])
def test_rows_keep_their_order_under_a_positional_join(con, tmp_path, call):
    write_files(tmp_path, [3, 5000, 10, 40, 3000, 63, 2049, 1, 9000, 20])
    con.execute(f"""SET threads = 8; CREATE VIEW t AS FROM '{tmp_path}/*.parquet';
        CREATE TABLE stored AS FROM t; CREATE TABLE m AS FROM fit_outliers('t')""")
    for sides in (f"stored POSITIONAL JOIN {call} AS o", f"{call} AS o POSITIONAL JOIN stored") * 2:
        assert rows(con, f"SELECT count_if(stored.id != o.id) FROM {sides}") == [(0,)]


@pytest.mark.parametrize("call", ["knn_outliers('t')", "score_outliers('t', 'm')"])
def test_rows_keep_their_order_where_duckdb_expects_only_one(con, call):
    con.execute("""SET threads = 4;
        CREATE VIEW t AS SELECT unnest(list(i ORDER BY i)) AS id, unnest(list(sin(i))) AS a FROM range(5000) r(i);
        CREATE TABLE m AS FROM fit_outliers('t')""")
    for _ in range(20):
        assert rows(con, f"SELECT id FROM {call}") == [(each,) for each in range(5000)]


@pytest.mark.skipif(sys.platform != "linux", reason="lists files that have no name")
@pytest.mark.parametrize("query", ["FROM outliers('t', top => 3) LIMIT 1", "FROM outliers('t') LIMIT 1"])
def test_the_spool_is_gone_after_the_query(con, monkeypatch, tmp_path, query):
    con.from_arrow(table_of(9000)).create("t")
    con.execute(f"SET temp_directory = '{tmp_path}/spill'")
    hold_at_most(monkeypatch, 0)
    rows(con, query)
    gc.collect()
    links = [os.path.realpath(each) for each in Path("/proc/self/fd").iterdir()]
    assert not [each for each in links if each.startswith(str(tmp_path))]


def test_a_full_disk_is_named(con, monkeypatch, tmp_path):
    con.from_arrow(table_of(9000)).create("t")
    con.execute(f"SET temp_directory = '{tmp_path}'")
    hold_at_most(monkeypatch, 0)
    monkeypatch.setattr(spool, "_SHARE_OF_FREE_SPACE", 0)
    with pytest.raises(duckdb.InvalidInputException, match=f"temporary file in {tmp_path}: the disk is nearly full"):
        rows(con, "FROM fit_outliers('t')")
