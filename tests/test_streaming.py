"""A source that Python cannot hold gives the result of one that it can."""

import sys

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from helpers import rows, run_python
from hypothesis import given
from hypothesis import strategies as st

from oddduck.udfs.columns.sampling import row_hashes, sample_rows
from oddduck.udfs.models.sampler import Sampler, Sketch

NOISE = ", ".join(f"hash(i * 11 + {j}) / 1e19 AS x{j}" for j in range(11))
TIGHT = "SET memory_limit = '100MB'; SET threads = 3"
BIG = """CREATE VIEW big AS SELECT i AS id, i % 5 AS g, 'k' || hash(i) % 4 AS kind,
    if(i % 50000 = 7, 50 + i / 1e5, hash(i * 3) / 1e19) AS x, if(i % 3 = 0, NULL, i / 7) AS rising
    FROM range(450000) AS r(i)"""


@pytest.mark.parametrize(
    "query",
    [
        "FROM outliers('big', top => 25)",
        "FROM outliers('big', top => 3, per => ['g'], contamination => 0.00002)",
        "FROM outliers('big', explain => 20) WHERE outlier_reason IS NOT NULL OR id % 9999 = 0",
        "SELECT texts FROM fit_outliers('big', per => ['g']) WHERE part = 'checksum'",
        "FROM outlier_profile('big')",
    ],
)
def test_the_memory_limit_changes_nothing(con, query):
    con.execute(BIG)
    expected = rows(con, query)
    con.execute(TIGHT)
    assert rows(con, query) == expected


def test_a_stream_too_large_to_hold_is_not_silently_cut_short(con):
    table = pa.table({"x": np.random.default_rng(0).random(2_000_000)})
    con.execute(TIGHT)
    con.register("stream", pa.RecordBatchReader.from_batches(table.schema, table.to_batches(10_000)))
    try:
        found = rows(con, "FROM outliers('stream', top => 5)")
    except duckdb.Error as error:  # DuckDB 1.5 cannot read a stream twice
        assert "Store it in a table" in str(error)
    else:
        con.register("whole", table)
        assert found == rows(con, "FROM outliers('whole', top => 5)")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("call", ["outliers('v', top => 10)", "score_outliers('v', 'm') WHERE is_outlier"])
def test_memory_does_not_grow_with_the_rows(call):
    printed = run_python(f"""
        import re, oddduck
        con = oddduck.connect()
        con.execute("{TIGHT}; SET temp_directory = ''")
        for count in (1_000_000, 5_000_000):
            con.execute(f'''CREATE OR REPLACE VIEW v AS
                SELECT {NOISE}, if(i = 9, 99, sin(i)) AS z
                FROM range({{count}}) r(i);
                CREATE OR REPLACE TABLE m AS FROM fit_outliers('v')''')
            assert con.sql("SELECT max(z) FROM {call}").fetchall() == [(99,)]
            print(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])""")
    small, large = map(int, printed.split())
    assert large - small < 250_000  # kB; the further rows alone are 384,000


@given(st.integers(0, 2**32), st.integers(1, 3000), st.integers(1, 400))
def test_the_streamed_sample_is_the_sample_drawn_at_once(seed, count, size):
    rng = np.random.default_rng(seed)
    values = np.floor(rng.pareto(0.3, (2, count)))
    sketch, sampler = Sketch(count, 1), Sampler(2)
    pieces = np.array_split(values[:, rng.permutation(count)], 7, axis=1)
    pieces = [(piece, row_hashes(piece, seed), np.zeros(piece.shape[1], np.int64)) for piece in pieces]
    for _, hashes, groups in pieces:
        sketch.count(hashes, groups)
    for piece, hashes, groups in pieces:
        wanted = sketch.may_be_drawn(hashes, groups, size)
        sampler.keep(hashes[wanted], groups[wanted], np.ones(wanted.sum(), int), piece[:, wanted])
    drawn = sample_rows(values, size, seed)
    assert len(set(drawn)) == min(size, count)
    (sample,) = sampler.samples(size, sketch.populations)
    np.testing.assert_array_equal(sample.values, values[:, drawn])


def test_a_repeated_row_is_drawn_in_proportion():
    values = np.r_[np.zeros(30_000), np.ones(5_000), 2 + np.arange(65_000)][None]
    drawn = values[0, sample_rows(values, 2000, 0)]
    assert [np.mean(drawn == 0), np.mean(drawn == 1)] == pytest.approx([0.3, 0.05], rel=0.06)
